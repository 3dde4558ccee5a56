package query_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/signature"
	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// runList is runs that a test made up, in the order of their starts.
type runList []*run.Record

func (l runList) All() []*run.Record { return l }

func (l runList) OnlyInHistory() []run.Count { return nil }

func (l runList) AwaitsCount(time.Time) bool { return false }

func (l runList) On(*fleet.Host) []*run.Record { return nil }

func (l runList) Get(id string) *run.Record {
	if i := slices.IndexFunc(l, func(r *run.Record) bool { return r.ID == id }); i >= 0 {
		return l[i]
	}
	return nil
}

// addRun adds a run of ann on all hosts of s, which started and ended so long ago. If it failed, s-w-1 is to blame.
func (m *model) addRun(id string, outcome cause.Outcome, started, ended time.Duration) *run.Record {
	s := m.Inventory.AllSlices()[0]
	r := &run.Record{ID: id, Slices: []fleet.SliceKey{s.Key}, Started: m.Clock.Now.Add(-started)}
	r.User, r.Name, r.Outcome = "ann", "train.py", outcome
	for _, h := range s.Hosts {
		r.Hosts = append(r.Hosts, run.Host{Name: h.Name, Chips: 4})
	}
	if outcome != cause.Running {
		r.Ended = m.Clock.Now.Add(-ended)
	}
	if outcome == cause.Failed {
		r.Blame, r.Cause, r.Suspects = signature.Infrastructure, "link down", []string{"s-w-1"}
		r.First = &cause.Finding{At: r.Ended, Text: "s-w-1: link down"}
	}
	m.runs = append(m.runs, r)
	return r
}

func TestExplainTellsOfTheLastRun(t *testing.T) {
	end := (*agent).EndJob
	const failure = " failed 4m ago (infrastructure fault): s-w-1: link down"
	for name, c := range map[string]struct {
		fault
		outcome    cause.Outcome
		relaunched bool
		// want has the verdict, the diagnosis and the suspects. summary is the end of the summary.
		want, summary string
	}{
		"a failure":    {fault{end, nil, 1}, cause.Failed, false, "idle job_failed [s-w-1]", "; last job" + failure},
		"a clean end":  {fault{end, nil, 1}, cause.Ended, false, "idle idle []", "; last job ended 4m ago (no sign of a fault)"},
		"a preemption": {fault{end, nil, 1}, cause.Preempted, false, "idle job_preempted []", "; last job was preempted 4m ago"},
		"an unseen end": {fault{end,
			nil, 1}, cause.Unknown, false, "idle idle []", "was still running 4m ago (outcome unknown)"},
		"a dead chip": {fault{end, killChip, 5}, cause.Failed, false, "broken dead_chip [s-w-1]", "; last job" + failure},
		"a relaunch": {fault{nil,
			nil, 1}, cause.Failed, true, "advancing healthy []", "; the previous run" + failure},
	} {
		t.Run(name, func(t *testing.T) {
			m := c.play(t)
			m.addRun("aa", c.outcome, time.Hour, 4*time.Minute)
			if c.relaunched {
				m.addRun("bb", cause.Running, 3*time.Minute, 0)
			}
			why, err := m.view().Explain("s")
			testutil.Must(t, err)
			testutil.Equal(t, "verdicts", fmt.Sprint(why.Verdict, " ", why.Diagnosis, " ", why.Suspects), c.want)
			testutil.Equal(t, "last run", why.LastRun.GetId(), "aa")
			if !strings.HasSuffix(why.Summary, c.summary) {
				t.Errorf("the summary is %q", why.Summary)
			}
		})
	}
}

func TestAScreenSaysThatAFreeSlicesJobFailed(t *testing.T) {
	m := fault{(*agent).EndJob, nil, 1}.play(t)
	failed := func() bool { return m.view().Screen(nil, &query.ScreenCache{}).Slices[0].JobFailed }
	m.addRun("aa", cause.Failed, time.Hour, 9*time.Minute)
	testutil.Equal(t, "after a failure", failed(), true)
	m.addRun("bb", cause.Ended, 8*time.Minute, time.Minute)
	testutil.Equal(t, "after a clean end", failed(), false)
}

func TestASliceThatIsGoneKeepsItsRuns(t *testing.T) {
	m := fault{nil, nil, 1}.play(t)
	m.addRun("aa", cause.Failed, 80*time.Hour, 72*time.Hour).Slices[0] = fleet.SliceKey{Project: "p", Zone: "z", Name: "spot-old"}
	for _, name := range []string{"spot-old", "z/spot-old"} {
		why, err := m.view().Explain(name)
		testutil.Must(t, err)
		testutil.Equal(t, "why", []string{why.Verdict, why.LastRun.GetId()}, []string{"gone", "aa"})
		runs, _, err := m.view().ListRuns(&fleetv1.ListRunsRequest{Slice: name})
		testutil.Must(t, err)
		testutil.Equal(t, "runs", len(runs), 1)
	}
	for name, want := range map[string]string{
		"spot-odl": `no slice is named "spot-odl"; did you mean "spot-old", which is no longer in the fleet?`,
		"nothing":  `no slice is named "nothing"; the fleet has s`,
		"s-w-1":    `no slice is named "s-w-1"; s-w-1 is a host of slice s`,
	} {
		_, err := m.view().Explain(name)
		testutil.Equal(t, "why", fmt.Sprint(err), want)
		_, _, err = m.view().ListRuns(&fleetv1.ListRunsRequest{Slice: name})
		testutil.Equal(t, "jobs", fmt.Sprint(err), want)
	}
}

func TestRunsAreFilteredAndCounted(t *testing.T) {
	m := fault{nil, nil, 1}.play(t)
	m.addRun("a", cause.Running, 90*time.Hour, 0)
	m.addRun("b", cause.Failed, 50*time.Hour, 30*time.Hour)
	m.addRun("c", cause.Failed, 29*time.Hour, 5*time.Hour).User = "bo"
	m.addRun("d", cause.Ended, 2*time.Hour, time.Hour)
	hoursAgo := func(n int) *timestamppb.Timestamp {
		return timestamppb.New(m.Clock.Now.Add(-time.Duration(n) * time.Hour))
	}
	for want, request := range map[string]*fleetv1.ListRunsRequest{
		"dcba of 4": {Slice: "s"},
		"dca of 3":  {Since: hoursAgo(24)},
		"ba of 2":   {Since: hoursAgo(40), Until: hoursAgo(35)},
		"c of 1":    {User: "bo"},
		"cb of 2":   {Outcome: "failed"},
		"d of 4":    {Limit: 1},
	} {
		runs, total, err := m.view().ListRuns(request)
		testutil.Must(t, err)
		var ids string
		for _, r := range runs {
			ids += r.Id
		}
		testutil.Equal(t, request.String(), fmt.Sprint(ids, " of ", total), want)
	}
	_, _, err := m.view().ListRuns(&fleetv1.ListRunsRequest{Outcome: "ok"})
	testutil.Equal(t, "error", fmt.Sprint(err), `the outcome "ok" is not one of running, ended, failed, preempted, unknown`)
	testutil.Equal(t, "counts", m.view().CountRuns(), map[query.RunResult]int{
		{Outcome: cause.Running}: 1, {Outcome: cause.Ended}: 1, {Outcome: cause.Failed, Blame: signature.Infrastructure}: 1,
	})
}

func TestARunAndItsIncidentsNameEachOther(t *testing.T) {
	m := fault{nil, killChip, 5}.play(t)
	record := m.records.All[0]
	failed := m.addRun("ab12", cause.Failed, time.Hour, time.Minute)
	failed.Incidents = []string{"expired", record.ID}
	m.addRun("ab34", cause.Running, time.Minute, 0)
	details := m.view().DescribeRun(failed, nil)
	testutil.Equal(t, "run", []any{details.Run.Id, details.Run.Chips, details.Hosts[3].Slice},
		[]any{"ab12", uint32(16), "s"})
	testutil.Equal(t, "incidents", []any{len(details.Incidents), details.Incidents[0].Kind}, []any{1, "ChipDead"})
	ticket := m.view().DescribeIncident(record, query.Around{})
	testutil.Equal(t, "the incident's runs", []any{len(ticket.Runs), ticket.Runs[0].Id}, []any{1, "ab12"})
}

// This test has real runs, from reports to each view.
func TestAllViewsTellOfAFailedRun(t *testing.T) {
	reports := testutil.Pod("train", 4, 4, 1)
	for _, report := range reports {
		report.Holders[0].User, report.Holders[0].Script = "ada", "train.py"
	}
	f := newStack(t, reports)
	f.hosts[1].LogFaults = []*fleetv1.LogFault{{
		Kind: "fatal_error", Errors: "NETWORK", Node: "/dev/vfio/2", Count: 1, FileId: 1, EndOffset: 100, LastUnixMs: f.now().UnixMilli(),
	}}
	f.run(1)
	f.endJob()
	f.run(250)

	const fault = `train-w-1, chip 2 .*: fatal ICI network error`
	story := []string{`failed 4m ago \(infrastructure fault\)`, `train.py \(user ada\) ran for \d+s on 4 hosts\.`, `First fault .*` + fault, `Next \w`}
	type row struct{ ID, Outcome, Blame string }
	runs := asJSON[[]row](f, "jobs train --since 2025-12-30")
	testutil.Equal(t, "jobs", runs, []row{{runs[0].ID, "failed", "infrastructure"}})
	why := asJSON[struct {
		Verdict, Diagnosis string
		Suspects           []string
		LastRun            row `json:"last_run"`
	}](f, "why train")
	testutil.Equal(t, "why", []any{why.Verdict, why.Diagnosis, why.Suspects, why.LastRun},
		[]any{"idle", "job_failed", []string{"train-w-1"}, runs[0]})
	f.expect("why", f.fleetctl("why train"), append(story, "^train: last job failed")...)
	f.expect("job", f.fleetctl("job "+runs[0].ID[:4]), story...)
	f.expect("top", f.fleetctl("top --once"), `, last job failed`)
	f.expect("the slice's page", f.pageText("/slice?name=train"), story...)
	f.expect("the run's page", f.pageText("/job?id="+runs[0].ID), story...)
	f.expect("the fleet's page", f.pageText("/"), `failed train.py \(user ada\) .*`+fault, "last job failed")
	f.expect("/metrics", f.get(f.metrics, "/metrics"), `fleet_runs\{outcome="failed",blame="infrastructure"\} 1\n`)
}
