package scenario

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func twoLinked(t *testing.T) (w *world, a, b []*host) {
	t.Helper()
	w = newWorld(t)
	a, b = linked(w.add(testutil.Pod("a", 4, 4, 1)...)), linked(w.add(testutil.Pod("b", 4, 4, 1)...))
	launch("ana", "train.py", w.hosts...)
	w.run(25 * time.Second)
	return w, a, b
}

func TestACauseMasksItsSymptomsAcrossSlices(t *testing.T) {
	t.Parallel()
	for want, fail := range map[string]func(*world, []*host){
		"critical ChipDead: chip 1 (0000:00:05.0) on s2-w-5 is dead: " +
			"left the PCI bus": func(_ *world, h []*host) { h[37].removeChip(1) },
		"critical HostLost: s2-w-5 has stopped reporting": func(_ *world, h []*host) { stopReports(h[37]) },
		"critical HostLost: the agent on s2-w-5 was stopped, " +
			"but the rest of its slice is still running": func(w *world, h []*host) { w.goodbye(h[37]) },
		"critical SliceLost: all 16 hosts of slice s2 have stopped " +
			"reporting": func(_ *world, h []*host) { stopReports(h[32:48]...) },
		"critical HardwareError: libtpu on s2-w-5 logged a fatal error (HARDWARE) on /dev/vfio/1": func(w *world, h []*host) {
			w.logFatal("HARDWARE", h[37])
			endJob(h[37])
		},
		"info SlicePreempted: slice s2 got a preemption notice": func(w *world, h []*host) {
			h[37].Notices = &fleetv1.Notices{Preempted: true}
			w.run(time.Second)
			stopReports(h[32:48]...)
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			w, hosts := fourSliceJob(t)
			stallCores(812, hosts...)
			raiseGauge("slice", "", hosts...)
			fail(w, hosts)
			w.run(12 * time.Minute)
			w.expect(want)
			masked := w.events("masked")
			testutil.Equal(t, "a stall was held back", slices.ContainsFunc(masked, func(e string) bool { return strings.Contains(e, "JobStalled not sent") }), true)
			testutil.Equal(t, "verdict", read(w, func(v query.View) (*fleetv1.ExplainSliceResponse, error) { return v.Explain("s0") }).Verdict, "broken")
		})
	}
}

func TestAJobThatStaysHungAfterItsCauseIsNews(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	stallCores(812, hosts...)
	hosts[2].removeChip(1)
	w.run(15 * time.Minute)
	hosts[2].Chips = hosts[2].healthy.Chips
	w.run(9 * time.Minute)
	w.expect(chip1LeftBus, "resolved ChipDead: recovered")
	w.run(2 * time.Minute)
	w.expect("warning JobStalled: train.py (user ana) has stalled on 4 hosts; no host is a clear suspect")
}

func TestALostAgentIsAWarningUntilItsJobStalls(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	stopReports(hosts[2])
	w.run(5 * time.Minute)
	first := w.expect("warning HostLost: s-w-2 has stopped reporting")[0]
	w.expectWhy("s", "advancing")
	stallCores(812, hosts...)
	w.run(15 * time.Minute)
	testutil.Equal(t, "id", w.expect(host2Lost)[0].ID, first.ID)
}

func TestAPreemptedSliceDoesNotMaskTheNextRun(t *testing.T) {
	t.Parallel()
	w, a, b := twoLinked(t)
	b[0].Notices = &fleetv1.Notices{Preempted: true}
	w.run(2 * time.Second)
	stopReports(b...)
	endJob(a...)
	w.run(2 * time.Minute)
	launch("ana", "train.py", a...)
	w.run(11 * time.Minute)
	w.pages = nil
	stallCores(812, a...)
	drainCores(811, a[2])
	w.run(11 * time.Minute)
	w.wantPages("warning JobStalled", 1)
	w.expectWhy("a", "stalled a-w-2")
}

func TestADeletedSliceIsNoSuspectOfTheNextRun(t *testing.T) {
	t.Parallel()
	w, a, b := twoLinked(t)
	w.goodbye(b...)
	endJob(a...)
	w.run(2 * time.Minute)
	launch("ana", "train.py", a...)
	w.run(11 * time.Minute)
	stallCores(812, a...)
	drainCores(811, a[2])
	w.run(11 * time.Minute)
	w.pages = nil
	w.expectWhy("a", "stalled a-w-2")
}

func TestALostAgentDoesNotMaskTheJobsDeath(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	stopReports(hosts[0])
	w.run(11 * time.Minute)
	w.wantPages("warning HostLost", 1)
	raiseGauge("slice", "ICI_LINK_DOWN", hosts[2])
	w.run(10 * time.Second)
	endJob(hosts[1:]...)
	w.run(11 * time.Minute)
	w.wantPages("warning RuntimeError", 1)
}

func TestAnErrorWorkedThroughMasksNoOther(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	raiseGauge("slice", "FIRST", hosts[0])
	w.run(10 * time.Second)
	hosts[0].RuntimeErrors = nil
	w.run(20 * time.Minute)
	w.wantPages("warning RuntimeError", 1)
	raiseGauge("slice", "SECOND", hosts[2])
	w.run(7 * time.Second)
	endJob(hosts...)
	w.run(11 * time.Minute)
	w.wantPages("warning RuntimeError", 1)
}

func TestARestartRevivesNoOldCause(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			w, hosts := runningPod(t, 4, 4, 1)
			hosts[0].Chips[1].Functions[0].NodePresent = false
			w.run(11 * time.Minute)
			w.wantPages("critical ChipDead", 1)
			stallCores(812, hosts...)
			drainCores(811, hosts[2])
			w.run(time.Minute)
			if restart {
				w.restart()
			}
			w.run(11 * time.Minute)
			w.wantPages("warning JobStalled", 1)
		})
	}
}

func TestAWithdrawnNoticeMasksNoHardwareError(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	hosts[0].Notices = &fleetv1.Notices{UpcomingStatus: "ONGOING"}
	w.run(time.Minute)
	hosts[0].Notices = &fleetv1.Notices{}
	w.run(10 * time.Minute)
	w.logFatal("HARDWARE", hosts[2])
	endJob(hosts...)
	w.run(10 * time.Minute)
	w.wantPages("critical HardwareError", 1)
	testutil.Equal(t, "check", w.checkVerdict(), "critical")
}
