package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	jobIsIdle = "info JobIdle: train.py (user ana) has held 16 chips for 10 min without using them"
	jobIsSlow = "info JobSlow: train.py (user ana) has slowed down, from a duty cycle of 90% to 70%"
)

func workAt(duty float64, hosts ...*host) {
	resume(hosts...)
	for _, h := range hosts {
		for _, d := range h.Devices {
			d.DutyPercent = new(duty)
		}
	}
}

func pauseWork(hosts ...*host) {
	workAt(0, hosts...)
	drainCores(7, hosts...)
}

// podWithBaseline is a world whose job has worked at 90% for 16 min.
func podWithBaseline(t *testing.T) (*world, []*host) {
	t.Helper()
	w, hosts := runningPod(t, 4, 4, 1)
	workAt(90, hosts...)
	w.run(16 * time.Minute)
	return w, hosts
}

func TestAnIdleJobIsToldOfThroughRestartsAndBlocksNothing(t *testing.T) {
	t.Parallel()
	w, hosts := podWithBaseline(t)
	pauseWork(hosts...)
	w.run(7 * time.Minute)
	w.restart()
	w.run(170 * time.Second)
	w.expect()
	w.run(90 * time.Second) // a crash loses up to a minute of the idle time
	in := w.expect(jobIsIdle)[0]
	testutil.Equal(t, "user and job", in.User+" "+in.Job, "ana train.py")
	w.expectCheck(false, "ok")
	testutil.Equal(t, "condition", w.frame("").Slices[0].Condition, fleetv1.SliceCondition_SLICE_CONDITION_OK)
	w.restart()
	w.run(2 * time.Minute)
	w.expect()
	workAt(90, hosts...)
	w.run(time.Minute)
	w.expect("resolved JobIdle: the job is working again")
}

func TestARestartEarlyInTheWorkOrInTheIdleTimeDelaysJobIdleLittle(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	workAt(90, hosts...)
	w.run(10 * time.Minute)
	w.restart()
	w.run(7 * time.Minute)
	pauseWork(hosts...)
	w.run(4 * time.Minute)
	w.restart()
	w.run(350 * time.Second)
	w.expect()
	w.run(2 * time.Minute) // a crash loses up to 90 s of the idle time
	w.expect(jobIsIdle)
}

func TestWhatIsNeitherIdleNorSlow(t *testing.T) {
	t.Parallel()
	for name, play := range map[string]func(*world, []*host){
		"a small drop": func(_ *world, hosts []*host) { workAt(78, hosts...) },
		"a checkpoint and then an evaluation": func(w *world, hosts []*host) {
			pauseWork(hosts...)
			w.run(8 * time.Minute)
			workAt(40, hosts...)
			w.run(6 * time.Minute)
			workAt(90, hosts...)
		},
		"an evaluation on one host": func(w *world, hosts []*host) {
			pauseWork(hosts[1:]...)
			w.run(5 * time.Minute)
			workAt(90, hosts...)
		},
		"a host that is out of step now and then": func(w *world, hosts []*host) {
			for range 4 {
				workAt(50, hosts[2])
				w.run(80 * time.Second)
				workAt(90, hosts[2])
				w.run(time.Minute)
			}
		},
		"a slower relaunch": func(_ *world, hosts []*host) {
			launch("ana", "train.py", hosts...)
			workAt(50, hosts...)
		},
		"an idle relaunch": func(_ *world, hosts []*host) {
			launch("ana", "train.py", hosts...)
			pauseWork(hosts...)
		},
		"a chip without a duty cycle": func(_ *world, hosts []*host) {
			pauseWork(hosts...)
			hosts[1].Devices[0].DutyPercent = nil
		},
		"cores that can no longer be read": func(_ *world, hosts []*host) {
			pauseWork(hosts...)
			hosts[1].Cores = nil
			hosts[1].setSource(fleetv1.Source_SOURCE_CORES, fleetv1.SourceState_SOURCE_STATE_TIMED_OUT)
		},
		"a stall": func(w *world, hosts []*host) {
			workAt(20, hosts...)
			stallCores(5, hosts...)
			w.run(11 * time.Minute)
			w.wantPages("warning JobStalled", 1)
		},
		"a degraded chip": func(w *world, hosts []*host) {
			withHealthFiles(hosts...)
			w.run(time.Second)
			*hosts[1].Chips[0].Functions[0].LinkWidth = 4
			workAt(50, hosts...)
			w.run(time.Minute)
			w.wantPages("warning ChipDegraded", 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, hosts := podWithBaseline(t)
			play(w, hosts)
			w.run(12 * time.Minute)
			w.expect()
		})
	}
}

func TestASlowJobKeepsItsBaseline(t *testing.T) {
	t.Parallel()
	w, hosts := podWithBaseline(t)
	w.restart()
	workAt(70, hosts...)
	w.run(9 * time.Minute)
	w.expect()
	w.run(2 * time.Minute)
	w.expect(jobIsSlow)
	w.expectCheck(false, "ok")
	w.restart()
	w.run(20 * time.Minute)
	w.expect()
	workAt(88, hosts...)
	w.run(4 * time.Minute)
	w.expect("resolved JobSlow: the job is back to its usual speed")
}

func TestAGradualSlowdownIsFound(t *testing.T) {
	t.Parallel()
	w, hosts := podWithBaseline(t)
	for duty := 90.0; duty > 68; duty -= 0.5 {
		workAt(duty, hosts...)
		w.run(time.Minute)
	}
	w.wantPages("info JobSlow: train.py (user ana) has slowed down, from a duty cycle of 90% to 74%", 1)
	launch("ana", "train.py", hosts...)
	w.run(time.Minute)
	w.expect("resolved JobSlow: the job ended")
	endJob(hosts...)
	w.run(2 * time.Second)
	testutil.Equal(t, "stored paces", len(w.disk.Tables["paces"]), 0)
}

func TestASteadyStragglerIsNamed(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	workAt(90, hosts...)
	workAt(60, hosts[2])
	w.run(3 * time.Minute)
	in := w.expect("info JobSlow: train.py (user ana) may be running slowly; duty cycle differs on s-w-2")[0]
	testutil.Equal(t, "hosts", in.Hosts, []string{"s-w-2"})
	w.restart()
	w.run(5 * time.Minute)
	w.expect()
	workAt(90, hosts...)
	w.run(4 * time.Minute)
	w.expect("resolved JobSlow: the job is back to its usual speed")
}

func TestAClusterTellsOfASlowJobOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.settings.Incidents.Pace = job.PaceSettings{Baseline: 30 * time.Second, IdleAfter: 20 * time.Second, SlowAfter: 20 * time.Second}
	w.restart()
	hosts := w.add(testutil.Pod("s", 2, 2, 2)...)
	launch("ana", "train.py", hosts...)
	workAt(90, hosts...)
	c := startCluster(w)
	c.run(20 * time.Second)
	workAt(70, hosts...)
	c.run(40 * time.Second)
	testutil.Equal(t, "id", c.expect(jobIsSlow)[0].ID, w.expect(jobIsSlow)[0].ID)

	// A new member never saw the job at its usual pace, and must not take the present one for it.
	c.join("d")
	c.run(10 * time.Second)
	c.members[0].down = true
	c.run(90 * time.Second)
	c.expect()
}

func TestAStallsTicketListsItsHostsWithTheSuspectsFirst(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 4)
	stallCores(5, hosts...)
	drainCores(4, hosts[9])
	raiseGauge("megascale", "HANG_DETECTED", hosts[0])
	w.run(15 * time.Second)
	ticket := w.incidentDetails(w.expect("warning JobStalled: train.py (user ana) has stalled on 16 hosts; suspect s-w-9")[0].ID)
	var listed, traced []string
	for _, s := range ticket.Subjects {
		listed = append(listed, strings.TrimPrefix(s.Host, "s-w-"))
		if s.InstanceId == "" || s.Status != fleetv1.SubjectStatus_SUBJECT_STATUS_AFFECTED {
			t.Errorf("%v lacks its instance id, or is not affected", s)
		}
	}
	for _, trace := range ticket.Traces {
		traced = append(traced, strings.TrimPrefix(trace.Host, "s-w-"))
	}
	testutil.Equal(t, "hosts", strings.Join(listed, " "), "9 0 1 2 3 4 5 6 7 8 10 11 12 13 14 15")
	testutil.Equal(t, "hosts with readings", slices.Compact(traced), listed)

	// A host that only waited has no history of faults.
	hosts[3].removeChip(0)
	w.run(5 * time.Second)
	testutil.Equal(t, "earlier incidents", len(w.incidentDetails(w.pages[0].ID).Earlier), 0)
}

func TestAnIncidentGainsTheUserOfAJobThatItStalls(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	hosts[1].removeChip(0)
	endJob(hosts...)
	w.run(time.Minute)
	testutil.Equal(t, "users", w.pages[0].AllUsers(), []string{"ana"})
	launch("bo", "eval.py", hosts...)
	stallCores(5, hosts...)
	w.run(11 * time.Minute)
	last := w.pages[len(w.pages)-1]
	testutil.Equal(t, "the incident", last.ID, w.pages[0].ID)
	testutil.Equal(t, "users", last.AllUsers(), []string{"ana", "bo"})
}

// addIdleAndSlowJobs shortens the delays, and adds two slices that soon have a JobIdle and a JobSlow.
// It keeps the monitor blind meanwhile, as worldWithAllIncidents left it.
func (w *world) addIdleAndSlowJobs() {
	w.settings.Incidents.Pace = job.PaceSettings{Baseline: 20 * time.Second, IdleAfter: 20 * time.Second, SlowAfter: 20 * time.Second}
	w.monitor.Configure(w.settings)
	idle, slow := w.add(testutil.Pod("idle", 2, 2, 1)...), w.add(testutil.Pod("slow", 2, 2, 1)...)
	launch("ana", "train.py", slices.Concat(idle, slow)...)
	workAt(90, slow...)
	for second := range uint64(70) {
		if second == 30 {
			pauseWork(idle...)
			workAt(70, slow...)
		}
		w.monitor.SetOverflows(2 + second)
		w.run(time.Second)
	}
}
