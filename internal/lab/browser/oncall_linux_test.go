package browser

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/google/go-cmp/cmp"

	"github.com/fleetmon/fleetmon/aggregator"
	"github.com/fleetmon/fleetmon/ctl"
	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// faults is what is wrong with the hosts of a test, by name.
type faults struct{ byHost sync.Map }

type fault int

const (
	none fault = iota
	deadChip
	noReports
)

func (f *faults) set(to fault, hosts ...string) {
	for _, host := range hosts {
		f.byHost.Store(host, to)
	}
}

// apply changes a report before it is sent, and says whether to send it.
func (f *faults) apply(r *fleetv1.Report) bool {
	// Many hosts that stop within a second of their first report are taken for made-up names, and dropped.
	const healthyReports = 5
	if r.Sequence <= healthyReports {
		return true
	}
	has, _ := f.byHost.Load(r.Machine.Name)
	if has == deadChip {
		r.Chips = r.Chips[:3]
	}
	return has != noReports
}

// smallSlices is so many that two of their incidents must have ids that start with the same digit.
const smallSlices = 17

func onCallFleet() (reports []*fleetv1.Report) {
	for _, name := range []string{"solo", "calm-a", "calm-b", "twin"} {
		reports = append(reports, testutil.Pod(name, 2, 2, 1)...)
	}
	for i := range smallSlices {
		reports = append(reports, testutil.Pod(fmt.Sprint("small", i), 2, 2, 1)...)
	}
	twin := testutil.Pod("twin", 2, 2, 1)[0]
	twin.Machine.InstanceId, twin.Machine.BootId, twin.Agent.Id = "twin-other", "boot-other", 2
	reports = slices.Concat(reports, testutil.Pod(longName[:58], 4, 4, 8), []*fleetv1.Report{twin})
	for _, r := range reports {
		r.Holders[0].User, r.Holders[0].Script = "ada", "train.py"
	}
	for _, r := range testutil.Pod("idle", 8, 8, 4) {
		r.Holders, r.Devices = nil, nil
		reports = append(reports, r)
	}
	return reports
}

func fleetctl(t testing.TB, args ...string) string {
	t.Helper()
	var out, messages strings.Builder
	if code := ctl.Run(t.Context(), args, ctl.Streams{Out: &out, Err: &messages}); code != 0 {
		t.Fatalf("fleetctl %s: exit %d: %s", args, code, &messages)
	}
	return out.String()
}

// TestANightOnCall works through incidents as someone on call would. Its steps share one fleet, and build on each other.
func TestANightOnCall(t *testing.T) {
	if !inOwnNamespace(t) {
		return
	}
	b := newTab(t)
	var f faults
	delays := aggregator.Config{StaleAfter: 8 * time.Second, LostAfter: 12 * time.Second, ResolveAfter: 20 * time.Second}
	startAggregator(t, delays, onCallFleet(), f.apply)
	b.open(site)
	b.sees("#slices", "idle", "solo")
	awaitPage(t, site+"slice?name=solo", "train.py")
	// These take a while to count as lost.
	f.set(noReports, "solo-w-0")
	for worker := range 20 {
		f.set(noReports, fmt.Sprint(longName[:58], "-w-", worker))
	}

	seeSilences(b, &f)
	seeTheHurtJobFirst(b, &f)
	seeTwoHostsWithOneName(b)
	lost := seeALostSlice(b)
	copyTheTicket(b)
	f.set(none, "solo-w-0")
	seeItRecover(b, lost)
	keepTheFocusAmongManyIncidents(b, &f)
	pasteIDs(b, lost)
	followAnOldLink(b, &f, lost)
}

// incidentOf opens the overview, waits for an open incident that names a host, and returns its page's address.
func (b *tab) incidentOf(host string) string {
	b.t.Helper()
	b.open(site + "?all=1")
	card := fmt.Sprintf(`$$("#open a").find((a) => a.textContent.includes(%q))`, host)
	b.await(card)
	return b.value(card + ".href")
}

func seeSilences(b *tab, f *faults) {
	b.t.Helper()
	f.set(deadChip, "idle-w-9")
	b.open(b.incidentOf("idle-w-9"))
	fleetctl(b.t, "silence", "add", "--slice", "idle", "--kind", "HostLost", "--for", "1h", "--comment", "new cables")
	fleetctl(b.t, "silence", "add", "--slice", "idle", "--kind", "ChipDead", "--for", "1h", "--comment", "bad batch")
	b.sees(".handled", "Silenced by ", " until 20", ": bad batch", "every ChipDead on slice idle")
	b.sees("#timeline", "bad batch")
	testutil.Equal(b.t, "the other silence shows", b.value(`$("main").textContent.includes("new cables")`), "false")
	b.review("silenced")
}

func seeTheHurtJobFirst(b *tab, f *faults) {
	b.t.Helper()
	f.set(deadChip, "small0-w-0")
	b.incidentOf("small0-w-0")
	b.await(`$("#slice-small0").rowIndex < $("#slice-idle").rowIndex && $("#slice-idle").innerText.includes("broken")`)
	b.await(`$("#map h2 a").textContent == $("#slices tbody a").textContent && $("#slices tbody tr").id != "slice-idle"`)
}

func seeTwoHostsWithOneName(b *tab) {
	b.t.Helper()
	for _, instance := range []string{"twin-0", "twin-other"} {
		b.open(site + "slice?name=twin")
		b.sees("#hosts", "instance "+instance)
		b.click(fmt.Sprintf(`#hosts a[href*="instance=%s"]`, instance))
		b.sees("#top", "twin-w-0", instance, "ssh twin-w-0")
	}
	b.open(site + "slice?name=twin")
	b.review("twins")
}

func seeALostSlice(b *tab) (incidentPage string) {
	b.t.Helper()
	incidentPage = b.incidentOf("solo-w-0")
	b.sees("#incident-"+idOf(incidentPage), "HostLost", "job train.py (user ada)")
	b.sees("#slice-solo", "lost", "was train.py (ada)")
	return incidentPage
}

func idOf(incidentPage string) string {
	_, id, _ := strings.Cut(incidentPage, "id=")
	return id
}

// jobAge matches the column of a ticket that says for how long a job has run, which changes each second.
var jobAge = regexp.MustCompile(`(?m) +(RAN  OUTCOME|\w+  running)$`)

func copyTheTicket(b *tab) {
	b.t.Helper()
	permit := proto.BrowserGrantPermissions{Permissions: []proto.BrowserPermissionType{
		proto.BrowserPermissionTypeClipboardReadWrite, proto.BrowserPermissionTypeClipboardSanitizedWrite,
	}}
	testutil.Must(b.t, permit.Call(b.page.Browser()))
	testutil.Must(b.t, proto.EmulationSetFocusEmulationEnabled{Enabled: true}.Call(b.page))
	page, host := b.incidentOf("20 hosts"), longName[:58]+"-w-"
	b.open(page)
	b.review("twenty-hosts")
	b.become(phone, "light")
	b.inSight("#copy-ticket")
	b.value("window.clipboard = navigator.clipboard")
	// The second round is as on plain HTTP, where a page has no clipboard API.
	for _, prepare := range []string{"true", "delete Navigator.prototype.clipboard"} {
		b.value(prepare)
		var copied string
		// The page may be a refresh behind fleetctl.
		testutil.Eventually(b.t, func() error {
			b.tap("#copy-ticket")
			b.sees("#copied", "Copied the ticket")
			copied = jobAge.ReplaceAllString(b.value("clipboard.readText()"), " ")
			printed := jobAge.ReplaceAllString(fleetctl(b.t, "incident", idOf(page)), " ")
			if copied != printed {
				return fmt.Errorf("the ticket (-printed +copied):\n%s", cmp.Diff(printed, copied))
			}
			return nil
		})
		testutil.Equal(b.t, "hosts with an instance id", strings.Count(copied, "  "+longName[:58]+"-"), 2*20)

		b.tap(".command button")
		b.sees("#copied", "Copied the ssh command")
		testutil.Equal(b.t, "the command", b.value("clipboard.readText()"), "ssh "+host+"0")
	}
	b.tap(".reach a")
	b.sees("h1", host+"0", "lost")
	b.await("document.readyState == 'complete'")
	b.review("long-host")
	b.open(site + "slice?name=" + longName[:58])
	b.review("long-slice")
}

func seeItRecover(b *tab, incidentPage string) {
	b.t.Helper()
	b.open(incidentPage)
	b.sees("h1", "recovering")
	b.sees("#next", "Nothing to do now")
	b.await(`!$("#top .dead") && document.title.startsWith("Recovering")`)
	b.shoot("recovering")
	b.open(site + "slice?name=solo")
	b.sees("#open", "recovering for", "Was:")
	b.await(`!$("#open .dead") && !$("#open").innerText.includes("critical")`)
}

func keepTheFocusAmongManyIncidents(b *tab, f *faults) {
	b.t.Helper()
	for i := range smallSlices {
		f.set(deadChip, fmt.Sprint("small", i, "-w-0"))
	}
	b.open(site)
	b.await(fmt.Sprintf(`$$("#slices .dead").length > 2 * %d`, smallSlices))
	b.incidentOf(fmt.Sprint("small", smallSlices-1, "-w-0"))
	b.open(site)
	b.value(`(window.kept = $("#slice-calm-a a")).focus()`)
	f.set(deadChip, "calm-b-w-0")
	b.await(`$("#slice-calm-b").rowIndex < $("#slice-calm-a").rowIndex`)
	testutil.Equal(b.t, "the focus moved down with its row", b.value("document.activeElement === window.kept"), "true")

	b.sees("#open li", "calm-b-w-0")
	b.sees("#open", "Show all")
	b.press(input.Enter)
	b.sees("h1", "calm-a")
	b.open(site)
	b.become(phone, "light")
	b.inSight("#open li")
	b.review("many-incidents")
}

func pasteIDs(b *tab, incidentPage string) {
	b.t.Helper()
	for _, debris := range []string{" ", ")", "]."} {
		b.open(incidentPage + url.QueryEscape(debris))
		b.sees("h1", "HostLost")
	}
	b.open(site + "?all=1")
	digit := b.value(`$$("#open li").map((li) => li.id.at("incident-".length)).find((d, i, all) => all.indexOf(d) < i)`)
	b.open(site + "incident?id=" + digit)
	b.await(`$$("#choices li").filter((li) => /^\w+ \w+: .+ \((still open|resolved .+)\)$/.test(li.textContent)).length >= 2`)
	b.review("which-one")
	b.excuse("404")
}

func followAnOldLink(b *tab, f *faults, incidentPage string) {
	b.t.Helper()
	b.open(incidentPage)
	b.sees("h1", "resolved")
	f.set(deadChip, "solo-w-0")
	b.sees("#open-again", "another is open now", "solo-w-0")
	b.review("old-link")
	b.click("#open-again a")
	b.sees("h1", "ChipDead", "critical")
	for _, page := range []string{"slice?name=solo", "host?name=solo-w-0"} {
		b.open(site + page)
		b.sees("#ended", "HostLost", "resolved")
	}
}
