package page

import (
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/aggregator/internal/core/coretest"
	"github.com/fleetmon/fleetmon/aggregator/internal/engine"
	"github.com/fleetmon/fleetmon/aggregator/internal/frames"
	"github.com/fleetmon/fleetmon/aggregator/internal/history"
	"github.com/fleetmon/fleetmon/aggregator/internal/history/historytest"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// rig feeds reports to a real engine on a fake clock. It also stands in for the cluster and the receivers.
type rig struct {
	t testing.TB
	// clockMu guards now against the reads that pages leave running in the background.
	clockMu sync.Mutex
	now     time.Time
	monitor *coretest.Aggregator
	history *history.History
	// unrecorded stops the history's samples, as if the aggregator were down.
	unrecorded bool
	reports    []*fleetv1.Report
	paged      []incident.Incident
	starting   bool
	failing    []string
	unpaged    string
}

func (r *rig) Ready() bool                  { return !r.starting }
func (r *rig) Count() (expected, alive int) { return 1, 1 }
func (r *rig) Failing() []string            { return r.failing }

func (r *rig) PagingProblem([]fleet.SliceKey) string { return r.unpaged }

func (r *rig) clock() time.Time {
	r.clockMu.Lock()
	defer r.clockMu.Unlock()
	return r.now
}

// advance moves the clock, with no reports meanwhile.
func (r *rig) advance(by time.Duration) {
	r.clockMu.Lock()
	defer r.clockMu.Unlock()
	r.now = r.now.Add(by)
}

func newRig(t testing.TB, reports ...*fleetv1.Report) *rig {
	t.Helper()
	r := &rig{t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), reports: reports}
	r.monitor = coretest.New("agg-1", r.clock, engine.Settings{
		Delays:    health.Delays{Stale: 3 * time.Second, Lost: 10 * time.Second, Stopped: time.Hour, Incomplete: time.Hour, ErrorMemory: time.Hour},
		Incidents: incident.Settings{ResolveAfter: 5 * time.Second, StalledAfter: time.Hour, BlindAfter: time.Hour, Runbook: "https://docs.example/runbook"},
	})
	r.history = historytest.New(t, historytest.Options(r.monitor.Engine, r.clock))
	r.run(2)
	r.history.Sample()
	return r
}

// handler returns a new handler, with an empty cache and a full budget.
func (r *rig) handler() http.Handler { return r.site().handler() }

func (r *rig) site() *site {
	s := newSite(Sources{Frames: frames.New(r.monitor, 0), History: r.history, Cluster: r, Receivers: r})
	s.grace, s.listWait = time.Minute, time.Minute // a busy machine must not leave a page without its details
	r.t.Cleanup(func() {
		s.records.Wait()
		s.incidents.Wait()
		s.runDetails.Wait()
		s.suggestions.Wait()
		s.summaries.Wait()
	})
	return s
}

func (r *rig) run(seconds int) {
	for range seconds {
		r.advance(time.Second)
		for _, report := range r.reports {
			report.Sequence++
			report.SampledUnixMs = r.now.UnixMilli()
			data, err := proto.Marshal(report)
			testutil.Must(r.t, err)
			if refusal := r.monitor.Receive(transport.ReportSubject(report.Membership.GetName(), report.Machine.Name), data); refusal != nil {
				r.t.Fatal(refusal.Cause)
			}
		}
		r.monitor.Confirm(r.now, 0)
		commit := r.monitor.Step()
		r.paged = append(r.paged, commit.Incidents...)
		if r.now.Unix()%10 == 0 && !r.unrecorded {
			r.history.Sample()
		}
	}
}

// kill takes a chip off the PCI bus, and returns the link to its incident's page.
func (r *rig) kill(host, chip int) (link string, heal func()) {
	report := r.reports[host]
	all := report.Chips
	report.Chips = slices.Delete(slices.Clone(all), chip, chip+1)
	r.run(3)
	return "/incident?id=" + r.paged[len(r.paged)-1].ID, func() { report.Chips = all; r.run(10) }
}

// reply is a page.
type reply struct {
	t          testing.TB
	link, html string
	status     int
}

// fetch asks a handler for a page, and follows redirects.
func fetch(t testing.TB, handler http.Handler, link string) reply {
	t.Helper()
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, link, nil))
	if w.Code == http.StatusFound {
		return fetch(t, handler, strings.TrimPrefix(w.Header().Get("Location"), "."))
	}
	return reply{t, link, w.Body.String(), w.Code}
}

func (r *rig) get(link string, status int) reply {
	r.t.Helper()
	p := fetch(r.t, r.handler(), link)
	if p.status != status {
		r.t.Fatalf("%s: status %d, want %d\n%s", link, p.status, status, p.text())
	}
	return p
}

var tag = regexp.MustCompile(`<[^>]*>`)

// tooltip matches the title of a part of a picture.
var tooltip = regexp.MustCompile(`(<svg[^>]*>|<a [^>]*>)<title>[^<]*`)

func (p reply) text() string {
	text := tag.ReplaceAllString(tooltip.ReplaceAllString(p.html, ""), " ")
	return strings.Join(strings.Fields(html.UnescapeString(text)), " ")
}

// says checks that the page has these texts, in this order.
func (p reply) says(texts ...string) reply {
	p.t.Helper()
	rest := p.text()
	for _, text := range texts {
		var found bool
		_, rest, found = strings.Cut(rest, text)
		if !found {
			p.t.Fatalf("%s lacks %q, or has it too early:\n%s", p.link, text, p.text())
		}
	}
	return p
}

// has checks how often a piece of markup occurs.
func (p reply) has(count int, markup string) reply {
	p.t.Helper()
	testutil.Equal(p.t, p.link+": "+markup, strings.Count(p.html, markup), count)
	return p
}

var reference = regexp.MustCompile(`(?:href|src)="([^"]*)"`)

func (p reply) links() (links []string) {
	for _, match := range reference.FindAllStringSubmatch(p.html, -1) {
		links = append(links, html.UnescapeString(match[1]))
	}
	return links
}
