package page

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/fleetmon/fleetmon/internal/present/ticket"
	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// withJob gives the job of some hosts a name and a user.
func withJob(reports []*fleetv1.Report) []*fleetv1.Report {
	for _, report := range reports {
		report.Holders[0].Script, report.Holders[0].User = "train.py", "ada"
	}
	return reports
}

// lose stops the reports of the first few hosts, and returns the link to their incident's page.
func (r *rig) lose(hosts int) (link string, comeBack func()) {
	all := r.reports
	r.reports = all[hosts:]
	r.run(15)
	return "/incident?id=" + r.paged[len(r.paged)-1].ID, func() { r.reports = all; r.run(2) }
}

func (r *rig) silence(request *fleetv1.AddSilenceRequest) {
	r.t.Helper()
	request.Duration = durationpb.New(time.Hour)
	_, err := r.monitor.AddSilence(request)
	testutil.Must(r.t, err)
	r.run(1)
}

func TestALostSliceStillNamesItsJob(t *testing.T) {
	r := newRig(t, slices.Concat(withJob(testutil.Pod("solo", 2, 2, 1)), testutil.Pod("other", 2, 2, 1))...)
	r.lose(1)
	r.get("/", ok).says("HostLost critical", "job train.py (user ada)", "solo-w-0", "Slices", "solo lost", "was train.py (ada)")
	r.get("/incidents", ok).says("HostLost", "job train.py (user ada)")
}

func TestAHurtJobComesBeforeALargerIdleSlice(t *testing.T) {
	idle := testutil.Pod("idle", 4, 4, 4)
	for _, report := range idle {
		report.Holders, report.Devices = nil, nil
	}
	small := withJob(testutil.Pod("small", 2, 2, 1))
	r := newRig(t, slices.Concat(small, idle)...)
	r.kill(1, 0)
	r.kill(0, 0)
	r.get("/", ok).says("Slices", "small broken", "idle broken", "Map of small")

	// The job's end makes no difference, as the fault ended it.
	small[0].Holders, small[0].Devices = nil, nil
	r.run(20)
	r.get("/", ok).says("Slices", "small broken", "idle broken", "Map of small")
	r.get("/?at=1s", ok).says("Slices", "small broken", "idle broken", "Map of small")
}

func TestTheTicketIsThatOfFleetctlAndHasEveryHost(t *testing.T) {
	r := newRig(t, testutil.Pod("s", 4, 4, 8)...)
	link, comeBack := r.lose(20)
	check := func() {
		t.Helper()
		details, err := r.history.Incident(t.Context(), r.paged[0].ID)
		testutil.Must(t, err)
		p := r.get(link, ok)
		_, text, _ := strings.Cut(p.html, `<pre id="ticket-text" tabindex="0">`)
		text, _, _ = strings.Cut(text, "</pre>")
		testutil.Equal(t, "the ticket", html.UnescapeString(text), ticket.Text(details))
		for worker := range 20 {
			p.says("INSTANCE OR MACHINE ID", fmt.Sprintf("s-w-%d %[1]d s-%[1]d ", worker), "Affected Host")
		}
	}
	check()
	r.get(link, ok).says("Next step", "s-w-0 address not known ssh s-w-0 Copy", "ssh s-w-2", "17 more hosts")
	r.get("/host?name=s-w-19", ok).says("ssh s-w-19 Copy")
	comeBack()
	r.run(10)
	check()
	r.get(link, ok).says("Ended:").has(0, "ssh")
}

func TestOnlyTheSilencesThatCoverAnIncidentAreShown(t *testing.T) {
	r := newRig(t, testutil.Pod("s", 4, 4, 1)...)
	link, _ := r.kill(0, 0)
	r.silence(&fleetv1.AddSilenceRequest{Slice: "s", Kind: "HostLost", Author: "bo", Comment: "cabling"})
	r.silence(&fleetv1.AddSilenceRequest{Host: "s-w-1", Author: "bo", Comment: "cabling"})
	r.get(link, ok).has(0, "cabling").has(0, "Silenced")

	r.silence(&fleetv1.AddSilenceRequest{Kind: "ChipDead", Author: "ada", Comment: "bad batch"})
	r.get(link, ok).has(0, "cabling").
		says("Silenced by ada until 2026-01-01 01:00:07 UTC: bad batch", "for every ChipDead)", "Timeline", "SilenceAdded", "bad batch")
}

func TestAHostThatIsBackIsPlainlyRecovering(t *testing.T) {
	r := newRig(t, testutil.Pod("s", 4, 4, 1)...)
	link, comeBack := r.lose(1)
	comeBack()
	r.get(link, ok).says("Recovering from HostLost", "HostLost recovering", "Was: s-w-0", "Nothing to do now", "gone for 1s").
		has(0, "state dead").has(0, "<h2>Next step")
	for _, page := range []string{"/", "/slice?name=s", "/host?name=s-w-0"} {
		r.get(page, ok).says("HostLost recovering for 1s", "Was: s-w-0").has(0, "state dead")
	}
}

func TestAnOldLinkLeadsToTheOpenIncident(t *testing.T) {
	r := newRig(t, testutil.Pod("s", 4, 4, 1)...)
	old, heal := r.kill(0, 0)
	heal()
	r.kill(1, 0)
	r.get(old, ok).says("Resolved ChipDead").has(0, "open now")

	open, _ := r.lose(1)
	r.get(old, ok).says("ChipDead resolved", "another is open now: HostLost critical").
		has(1, `<li id="incident-`+strings.TrimPrefix(open, "/incident?id="))
	for _, page := range []string{"/slice?name=s", "/host?name=s-w-0", "/slice?name=s&at=1s"} {
		r.followAll(r.get(page, ok).says("Past incidents ChipDead resolved", "on s-w-0", "All its incidents"))
	}
	r.get("/host?name=s-w-2", ok).says("Past incidents None recently.")
}

func TestAPastedIDMayHaveDebrisOrMeanSeveral(t *testing.T) {
	var reports []*fleetv1.Report
	for i := range 17 { // so that two ids start with the same digit
		reports = append(reports, testutil.Pod(fmt.Sprint("s", i), 2, 2, 1)...)
	}
	r := newRig(t, reports...)
	byDigit := map[string][]string{}
	for i := range reports {
		r.kill(i, 0)
		in := r.paged[len(r.paged)-1]
		byDigit[in.ID[:1]] = append(byDigit[in.ID[:1]], in.ID+" ChipDead: "+in.Summary+" (still open)")
	}
	for digit, lines := range byDigit {
		if len(lines) > 1 {
			slices.Sort(lines)
			r.get("/incident?id="+digit, http.StatusNotFound).says("Which one?").says(lines...)
		}
	}
	in := r.paged[0]
	for _, format := range []string{
		"%s ", " %s\n", "%s)", "[%s].", "<%s|ChipDead>", "incident %s:", "_%s_", "train-w-5 has a dead chip (%s)",
	} {
		r.get("/incident?id="+url.QueryEscape(fmt.Sprintf(format, in.ID)), ok).says(in.Summary)
	}
}

func TestAPastSliceHasItsEvidenceAndProcesses(t *testing.T) {
	reports := withJob(testutil.Pod("s", 4, 4, 1))
	r := newRig(t, reports...)
	r.run(10)
	r.get("/slice?name=s&at=1s", ok).says("No incident was open", "Who held the chips train.py (user ada): busy 16 of the chips, on s-w-[0-3]")
	r.kill(2, 1)
	for _, report := range reports {
		report.Holders, report.Devices = nil, nil
	}
	r.run(40)
	r.get("/slice?name=s&at=1s", ok).
		says("The last job failed", "What was known at that time ChipDead:", r.paged[0].Evidence[0], "No process is on record")
}
