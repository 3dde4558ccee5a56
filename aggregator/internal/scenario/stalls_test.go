package scenario

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func fourSliceJob(t *testing.T) (w *world, hosts []*host) {
	t.Helper()
	w = newWorld(t)
	for i := range 4 {
		hosts = append(hosts, linked(w.add(testutil.Pod(fmt.Sprint("s", i), 4, 4, 4)...))...)
	}
	launch("ana", "train.py", hosts...)
	w.run(25 * time.Second)
	return w, hosts
}

func TestOneHostHoldsUpAJobOfFourSlices(t *testing.T) {
	t.Parallel()
	w, hosts := fourSliceJob(t)
	w.expectWhy("s0", "advancing")
	stallCores(812, hosts...)
	drainCores(811, hosts[37])
	w.run(20 * time.Second)
	w.expectWhy("s0", "waiting")
	testutil.Equal(t, "stalled jobs", len(w.frame("").StalledJobs), 0)
	w.run(12 * time.Second)
	for i := range 4 {
		w.expectWhy(fmt.Sprint("s", i), "stalled s2-w-5")
	}
	testutil.Equal(t, "top's suspects", w.frame("").StalledJobs[0].Suspects, []string{"s2-w-5"})
	w.run(9 * time.Minute)
	w.expect()
	w.run(time.Minute)
	page := w.expect("warning JobStalled: train.py (user ana) has stalled on 64 hosts of 4 slices; suspect s2-w-5")[0]
	testutil.Equal(t, "evidence", page.Evidence, []string{
		"programs are queued, and no core has made progress since 2026-01-01T00:00:25Z (10m5s)",
		"63 hosts: last launched program number 812, with programs queued",
		"s2-w-5: last launched program number 811, with nothing queued",
		"64 hosts: at program counter 0x40",
		"suspect s2-w-5 (worker 5) of slice s2: position (2,0,1) to (3,1,1) in the 4x4x4 slice, cube (0,0,0), from the job's device ids",
	})
	expectLine(t, []string{page.NextStep}, "fleetctl why s2 shows")
	testutil.Equal(t, "victims", []any{page.Slice.Name, len(page.OtherSlices), page.Hosts, page.User, page.Job}, []any{"s2", 3, []string{"s2-w-5"}, "ana", "train.py"})

	w.restart()
	w.run(2 * time.Minute)
	w.expect()
	resume(hosts...)
	w.run(time.Minute)
	w.expect("resolved JobStalled: the job is no longer stalled")
}

func TestWhoIsSuspect(t *testing.T) {
	t.Parallel()
	hlo := func(location string, hosts ...*host) {
		for _, h := range hosts {
			for _, core := range h.Cores {
				core.HloLocation = location
			}
		}
	}
	for name, c := range map[string]struct {
		change func([]*host)
		want   string
	}{
		"nobody differs":          {func([]*host) {}, "stalled"},
		"one is a run behind":     {func(h []*host) { stallCores(811, h[3]) }, "stalled s-w-3"},
		"one has nothing queued":  {func(h []*host) { drainCores(812, h[3]) }, "stalled s-w-3"},
		"one core is behind":      {func(h []*host) { *h[3].Cores[2].RunId = 811 }, "stalled s-w-3"},
		"one is ahead":            {func(h []*host) { stallCores(813, h[3]) }, "stalled s-w-3"},
		"half are behind":         {func(h []*host) { stallCores(811, h[4:]...) }, "stalled s-w-4 s-w-5 s-w-6 s-w-7"},
		"the last of a pipeline":  {func(h []*host) { stallCores(811, h[:3]...); stallCores(810, h[3:5]...); drainCores(809, h[6]) }, "stalled s-w-6"},
		"one is at another HLO":   {func(h []*host) { hlo("all-reduce.7", h...); hlo("infeed.1", h[5]) }, "stalled s-w-5"},
		"HLO is still on its way": {func(h []*host) { hlo("all-reduce.7", h[1:]...) }, "stalled"},
		"one has another pc":      {func(h []*host) { *h[6].Cores[0].Pc = 0x99 }, "stalled s-w-6"},
		"the run beats the pc":    {func(h []*host) { *h[6].Cores[0].Pc = 0x99; stallCores(811, h[3]) }, "stalled s-w-3"},
		"each has its own pc": {func(hosts []*host) {
			for i, h := range hosts {
				*h.Cores[0].Pc = int64(i)
			}
		}, "stalled"},
		"a runtime does not answer": {func(h []*host) {
			h[2].Cores, h[2].Devices = nil, nil
			h[2].setSource(fleetv1.Source_SOURCE_LIBTPU, fleetv1.SourceState_SOURCE_STATE_TIMED_OUT)
		}, "stalled s-w-2"},
		"a process has ended":    {func(h []*host) { endJob(h[2]) }, "partial s-w-2"},
		"a leftover is in a way": {func(h []*host) { launch("bo", "old.py", h[2]); drainCores(1, h[2]) }, "partial s-w-2"},
	} {
		t.Run(name, func(t *testing.T) {
			w, hosts := runningPod(t, 2, 4, 4)
			stallCores(812, hosts...)
			c.change(hosts)
			w.run(35 * time.Second)
			if why := w.expectWhy("s", c.want); c.want == "stalled" {
				testutil.Equal(t, "summary",
					why.Summary, "train.py (user ana) has stalled on 8 hosts; no host is a clear suspect")
			}
		})
	}
}

func TestAJobThatStartedOnOnlySomeHosts(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 2, 4, 4)
	endJob(hosts...)
	w.run(time.Second)
	w.expectWhy("s", "idle")
	// Their runtimes wait for the others, and serve no metrics yet.
	launch("ana", "train.py", hosts[:3]...)
	for _, h := range hosts {
		h.Devices, h.Cores = nil, nil
	}
	w.run(time.Second)
	why := w.expectWhy("s", "partial s-w-3 s-w-4 s-w-5 s-w-6 s-w-7")
	testutil.Equal(t, "summary", why.Summary, "train.py (user ana) is on only 3 of 8 hosts, "+
		"and is not known to be making progress; suspect s-w-3, s-w-4, s-w-5 and 2 more")
}

func TestSmallJobsOnOneSliceAreJudgedApart(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 2, 4, 4)
	launch("bo", "sweep.py", hosts[:4]...)
	runIndependently(hosts[:4]...)
	launch("cy", "eval.py", hosts[4:6]...)
	launch("ana", "train.py", hosts[6:]...)
	w.run(10 * time.Second)
	stallCores(7, hosts[1], hosts[4])
	drainCores(6, hosts[5])
	w.run(11 * time.Minute)
	w.expect("warning JobStalled: sweep.py (user bo) has stalled on s-w-1",
		"warning JobStalled: eval.py (user cy) has stalled on 2 hosts; suspect s-w-5")

	// The sweep's other runs end, and a fault of another job's host explains nothing.
	endJob(hosts[0], hosts[2], hosts[3], hosts[4], hosts[5])
	hosts[7].removeChip(0)
	launch("bo", "sweep.py", hosts[2])
	runIndependently(hosts[2])
	stallCores(3, hosts[2])
	w.run(11 * time.Minute)
	w.expect("critical ChipDead: chip 0 (0000:00:04.0) on s-w-7 is dead: left the PCI bus", "resolved JobStalled: the job ended",
		"warning JobStalled: sweep.py (user bo) has stalled on s-w-2")
}

func TestTwoJobsOnOneHost(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 2, 2, 1)
	h := hosts[0]
	nodes := h.Holders[0].Nodes
	h.Holders[0].Nodes = nodes[:2]
	h.Holders = append(h.Holders, &fleetv1.Holder{Pid: 99, User: "bo", Script: "eval.py", Nodes: nodes[2:]})
	stallCores(5, h)
	for range 40 {
		*h.Cores[0].RunId++
		w.run(time.Second)
	}
	jobs := w.expectWhy("s", "stalled s-w-0").Jobs
	testutil.Equal(t, "jobs", []string{jobs[0].Summary, jobs[1].Summary},
		[]string{"eval.py (user bo) has stalled on s-w-0", "train.py (user ana) is making progress on s-w-0"})
}

func TestCompilingAndCheckpointsAreNoStall(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	drainCores(0, hosts...)
	w.run(20 * time.Minute)
	w.expectWhy("s", "held")
	// The first program is queued long after the last step, and takes a while.
	stallCores(0, hosts...)
	w.run(20 * time.Second)
	w.expectWhy("s", "waiting")
	resume(hosts...)
	w.run(time.Minute)
	stallCores(900, hosts...)
	drainCores(899, hosts[0])
	w.run(4 * time.Minute)
	resume(hosts...)
	w.run(20 * time.Minute)
	w.expect()
}

func TestLibtpuReportsAHang(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	raiseGauge("megascale", "HANG_DETECTED", hosts...)
	w.run(time.Minute)
	w.expect() // the gauge is left over, as the cores advance
	stallCores(812, hosts...)
	stallCores(811, hosts[1])
	w.run(15 * time.Second)
	w.expect("warning JobStalled: train.py (user ana) has stalled on 4 hosts; suspect s-w-1")
}

func TestALinkedSliceThatAdvancesHidesNoStall(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var stuck []*host
	// Two plain Jobs, exp-0 and exp-1, name their pods as one JobSet would.
	for i, name := range []string{"well", "stuck"} {
		stuck = w.add(testutil.Pod(name, 4, 4, 1)...)
		launch("ana", "train.py", stuck...)
		for worker, h := range stuck {
			h.Holders[0].PodNamespace, h.Holders[0].Pod = "ml", fmt.Sprintf("exp-%d-%d-x7k2p", i, worker)
		}
	}
	w.run(time.Minute)
	testutil.Equal(t, "slices", w.expectWhy("well", "advancing").Jobs[0].Slices, []string{"stuck", "well"})
	stallCores(812, stuck...)
	w.run(11 * time.Minute)
	page := w.expect("warning JobStalled: train.py (user ana) has stalled on 4 hosts of stuck, " +
		"separately from its other slices; no host is a clear suspect")[0]
	testutil.Equal(t, "slice", page.Slice.Name, "stuck")
}

func TestAJobOnTheFirstTwoHostsIsNoSweep(t *testing.T) {
	t.Parallel()
	for _, on := range [][2]int{{0, 2}, {0, 1}} {
		t.Run(fmt.Sprint(on), func(t *testing.T) {
			w, hosts := runningPod(t, 4, 4, 1)
			endJob(hosts...)
			w.run(time.Minute)
			some := []*host{hosts[on[0]], hosts[on[1]]}
			launch("ana", "train.py", some...)
			stallCores(1, some...)
			w.run(11 * time.Minute)
			w.wantPages("warning JobStalled", 1)
		})
	}
}

func TestAHungJobStaysOneJobWithoutItsDeviceIDs(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	stallCores(812, hosts...)
	drainCores(811, hosts[2])
	w.run(11 * time.Minute)
	w.wantPages("warning JobStalled", 1)
	for _, h := range hosts[2:] {
		h.Devices = nil
		h.setSource(fleetv1.Source_SOURCE_LIBTPU, fleetv1.SourceState_SOURCE_STATE_TIMED_OUT)
	}
	w.run(time.Minute)
	w.wantPages("", 0)
}

func TestASweepThatStallsTogetherIsOneIncident(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 2, 4, 4)
	launch("bo", "sweep.py", hosts...)
	runIndependently(hosts...)
	stallCores(7, hosts[2:]...)
	w.run(11 * time.Minute)
	w.expect("warning JobStalled: 6 runs of sweep.py (user bo) have stalled, each on its own host: " +
		"s-w-2, s-w-3, s-w-4 and 3 more")
}

func TestAPortThatIsSlowNowAndThenDoesNotPutOffAStall(t *testing.T) {
	t.Parallel()
	for first := range 3 {
		w, hosts := runningPod(t, 4, 4, 1)
		stallCores(812, hosts...)
		h := hosts[1]
		for all, i := h.Cores, 0; i < 11; i++ {
			w.run(59 * time.Second)
			h.Cores = slices.Delete(slices.Clone(all), first, first+2)
			h.setSource(fleetv1.Source_SOURCE_CORES, fleetv1.SourceState_SOURCE_STATE_FAILED)
			w.run(time.Second)
			h.Cores = all
			h.setSource(fleetv1.Source_SOURCE_CORES, fleetv1.SourceState_SOURCE_STATE_OK)
		}
		w.wantPages("warning JobStalled", 1)
	}
}

func TestACoreThatIsNoLongerReadIsNotStuck(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 2, 2, 1)
	hosts[0].Cores = hosts[0].Cores[1:]
	hosts[0].setSource(fleetv1.Source_SOURCE_CORES, fleetv1.SourceState_SOURCE_STATE_FAILED)
	drainCores(812, hosts...)
	w.run(15 * time.Minute)
	w.expect()
}
