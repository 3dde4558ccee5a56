package job_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/testutil/fakefleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type agent = fakefleet.Agent

const stalledAfter = 30 * time.Second

func survey(f *fakefleet.Fleet) *job.Survey { return job.Find(f.Clock, f.Inventory.Slices) }

// firstJob returns the job on the first host.
func firstJob(f *fakefleet.Fleet) *job.Job { return survey(f).On(f.Host(0))[0] }

func judge(f *fakefleet.Fleet) job.Verdict { return firstJob(f).Judge(f.Clock, stalledAfter) }

func hideCores(a *agent) {
	a.Cores = nil
	a.SetSource(fleetv1.Source_SOURCE_CORES, fleetv1.SourceState_SOURCE_STATE_FAILED)
}

func reportHang(a *agent) { a.RuntimeErrors = []*fleetv1.RuntimeError{{Type: "HANG_DETECTED"}} }

func TestAVerdictChangesExactlyAtItsDelay(t *testing.T) {
	const stillFresh = 5*time.Second + time.Millisecond
	for name, c := range map[string]struct {
		change        func(*agent)
		delay         time.Duration
		before, after string
	}{
		"halted":                   {(*agent).Stall, stillFresh, job.Advancing, job.Waiting},
		"halted for longer":        {(*agent).Stall, stalledAfter, job.Waiting, job.Stalled},
		"halted, and libtpu hangs": {func(a *agent) { a.Stall(); reportHang(a) }, stillFresh, job.Advancing, job.Stalled},
		"nothing queued":           {(*agent).Pause, stillFresh, job.Advancing, job.Held},
		"nothing queued for long":  {(*agent).Pause, time.Hour, job.Held, job.Held},
		"unread cores":             {hideCores, stillFresh, job.Advancing, job.Busy},
		"unread cores and no duty": {func(a *agent) { a.Pause(); hideCores(a) }, stillFresh, job.Advancing, job.Held},
		"silent hosts":             {(*agent).Mute, 3 * time.Second, job.Advancing, job.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			f := fakefleet.Running(t, 2)
			f.Each(c.change)
			f.Step(c.delay - time.Millisecond)
			testutil.Equal(t, "just before the delay", judge(f).Word, c.before)
			f.Step(time.Millisecond)
			testutil.Equal(t, "at the delay", judge(f).Word, c.after)
		})
	}
}

func TestOneAdvancingHostIsProgress(t *testing.T) {
	f := fakefleet.Running(t, 4)
	f.Each((*agent).Stall, 0, 1)
	f.Agents[2].Mute()
	f.Step(time.Hour)
	testutil.Equal(t, "summary",
		judge(f).Summary, "train.py (user ann) is making progress on 4 hosts, with no reports from 1 of them")
}

func TestAStallAfterAPauseCountsFromWhenProgramsWereQueued(t *testing.T) {
	f := fakefleet.Running(t, 2)
	f.Each((*agent).Pause)
	f.Step(time.Hour)
	f.Agents[1].Cores[0].QueuedPrograms = 1
	f.Step(time.Second)
	testutil.Equal(t, "stuck since", firstJob(f).Progress(f.Clock).Stuck, f.Clock.Now)
}

func TestSuspectsOfAStall(t *testing.T) {
	onCore := func(change func(*fleetv1.Core)) func(*agent) { return func(a *agent) { change(a.Cores[0]) } }
	behind := onCore(func(c *fleetv1.Core) { c.RunId = new(c.GetRunId() - 1) })
	elsewhere := onCore(func(c *fleetv1.Core) { c.Pc = new(int64(7)) })
	for name, c := range map[string]struct {
		change  func(*agent)
		hosts   []int
		verdict string
		want    []string
	}{
		"all alike":                 {func(*agent) {}, nil, job.Stalled, nil},
		"one run behind":            {behind, []int{2}, job.Stalled, []string{"s-w-2"}},
		"half are behind":           {behind, []int{1, 2}, job.Stalled, []string{"s-w-1", "s-w-2"}},
		"most are behind":           {behind, []int{0, 1, 2}, job.Stalled, []string{"s-w-3"}},
		"nothing queued":            {(*agent).Pause, []int{1}, job.Stalled, []string{"s-w-1"}},
		"at another counter":        {elsewhere, []int{3}, job.Stalled, []string{"s-w-3"}},
		"half at another counter":   {elsewhere, []int{2, 3}, job.Stalled, nil},
		"half cannot be read":       {hideCores, []int{1, 2}, job.Stalled, []string{"s-w-1", "s-w-2"}},
		"most cannot be read":       {hideCores, []int{1, 2, 3}, job.Stalled, nil},
		"a silent host":             {(*agent).Mute, []int{1}, job.Stalled, []string{"s-w-1"}},
		"the first to report hangs": {reportHang, []int{1}, job.Stalled, nil},
		"a process has ended":       {(*agent).EndJob, []int{3}, job.Partial, []string{"s-w-3"}},
		"a host has another job":    {func(a *agent) { a.StartJob("other.py") }, []int{3}, job.Partial, []string{"s-w-3"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := fakefleet.Running(t, 4)
			f.Each((*agent).Stall)
			f.Each(c.change, c.hosts...)
			f.Step(time.Second)
			f.Step(stalledAfter)
			verdict := judge(f)
			testutil.Equal(t, "verdict", verdict.Word, c.verdict)
			testutil.Equal(t, "suspects", job.Names(verdict.Suspects), c.want, cmpopts.EquateEmpty())
		})
	}
}

func TestTheHLOLocationSaysMoreThanTheProgramCounter(t *testing.T) {
	f := fakefleet.Running(t, 4)
	f.Each(func(a *agent) { a.Stall(); a.Cores[0].HloLocation = "all-reduce" })
	f.Agents[1].Cores[0].HloLocation = "fusion"
	f.Agents[2].Cores[0].Pc = new(int64(7))
	f.Step(time.Second)
	f.Step(stalledAfter)
	testutil.Equal(t, "suspects", job.Names(judge(f).Suspects), []string{"s-w-1"})
}
