package page

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"testing"

	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// endJob frees the chips of all hosts, and returns a function that starts the job again.
func (r *rig) endJob() (relaunch func()) {
	var restore []func()
	for _, report := range r.reports {
		devices, holders := report.Devices, report.Holders
		report.Devices, report.Holders = nil, nil
		restore = append(restore, func() {
			report.Devices, report.Holders = devices, holders
			holders[0].Pid++
		})
	}
	r.run(20)
	return func() {
		for _, restoreOne := range restore {
			restoreOne()
		}
		r.run(5)
	}
}

// runLink returns a page's first link to a run.
func (p reply) runLink() string {
	p.t.Helper()
	for _, link := range p.links() {
		if to, err := url.Parse(link); err == nil && path.Clean(to.Path) == "job" {
			return "/job?" + to.RawQuery
		}
	}
	p.t.Fatalf("%s links to no run:\n%s", p.link, p.text())
	return ""
}

func TestARunThatADeadChipEnded(t *testing.T) {
	r := newRig(t, testutil.Pod("s", 4, 4, 1)...)
	r.run(20)
	r.get("/", ok).says("Jobs", "running python3", "List 1 job")
	incident, _ := r.kill(2, 1)
	r.endJob()

	slice := r.get("/slice?name=s",
		ok).says("The last job failed", "(infrastructure fault)", "on 4 hosts", "First fault", "s-w-2", "Next")
	link := slice.runLink()
	testutil.Equal(t, "the incident's run", r.get(incident, ok).says("Affected jobs").runLink(), link)
	run := r.get(link, ok).says("failed", "First fault", "Incidents while it ran", "ChipDead", "s-w-2 suspect", "s-w-0")
	r.followAll(run)
	r.followAll(r.get("/", ok).says("Jobs", "failed", "infrastructure fault", "s-w-2", "1 failed"))

	r.reports = nil
	r.run(20)
	_, err := r.monitor.Forget(&fleetv1.ForgetRequest{Target: &fleetv1.ForgetRequest_Slice{Slice: "s"}})
	testutil.Must(t, err)
	r.followAll(r.get(link, ok).says("s-w-2 suspect").has(0, "./host?").has(0, "./slice?name="))
	testutil.Equal(t, "what the slice's page offers", r.get("/slice?name=s", http.StatusNotFound).runLink(), link)
}

func TestTheListOfRuns(t *testing.T) {
	r := newRig(t, testutil.Pod("s", 2, 2, 1)...)
	r.run(20)
	for range runsShown {
		r.endJob()()
	}
	r.get("/jobs", ok).says("51 jobs since 2025-12-31", "UTC", "running", "ended", "Show all 51").has(runsShown, `<li id="run-`)
	r.get("/jobs?slice=s&all=1", ok).has(runsShown+1, `<li id="run-`)
	r.followAll(r.get("/jobs?outcome=running&since=00:10", ok).says("1 job with the outcome running since 2026-01-01 00:10:00 UTC"))
	r.get("/jobs?user=nobody", ok).says("0 jobs of nobody", "None.")
	r.get("/jobs?slice=t", http.StatusNotFound).says(`No slice is named "t"`)
	r.get("/job?id=zz", http.StatusNotFound).says(`No run has the id "zz"`, "is running")
	for link, want := range map[string]string{
		"/jobs?since=noon": "neither a duration", "/jobs?outcome=ok": "is not one of", "/job": "Give a run's id",
	} {
		r.get(link, http.StatusBadRequest).says(want)
	}
}

func TestTextInRunsStaysText(t *testing.T) {
	for _, text := range []string{`"'><img src=x onerror=f()>{{.}}&amp;`, "javascript:f()", "a/b?c=d#e%2f+"} {
		reports := testutil.Pod(text, 4, 2, 1)
		for _, report := range reports {
			report.Holders[0].User, report.Holders[0].Script = text, text
		}
		r := newRig(t, slices.Clone(reports)...)
		r.run(20)
		r.kill(0, 0)
		r.endJob()
		name := url.QueryEscape(text)
		list := "/jobs?slice=" + name + "&user=" + name
		for _, link := range []string{"/", "/slice?name=" + name, list, r.get(list, ok).runLink()} {
			r.followAll(r.get(link, ok).says(text+" (user "+text+")").has(0, "<img src=x").has(0, "ZgotmplZ"))
		}
	}
}
