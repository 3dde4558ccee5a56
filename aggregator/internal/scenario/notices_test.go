package scenario

import (
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	maintenanceBegins = "info SlicePreempted: slice s got a notice of maintenance that stops its VMs"
	host2Memory       = "critical HardwareError: libtpu on s-w-2 logged an uncorrectable memory error"
)

func announce(notices *fleetv1.Notices, hosts ...*host) {
	for _, h := range hosts {
		h.Notices = notices
	}
}

func terminating() *fleetv1.Notices {
	return &fleetv1.Notices{MaintenanceEvent: "TERMINATE_ON_HOST_MAINTENANCE"}
}

func TestAMemoryErrorOutlastsANotice(t *testing.T) {
	t.Parallel()
	comeBack := func(away time.Duration) func(*world, []*host) {
		return func(w *world, hosts []*host) {
			stopReports(hosts...)
			w.run(time.Minute)
			w.now = w.now.Add(away)
			w.run(time.Minute)
			w.restart()
			w.wantPages("critical HardwareError", 0)
			announce(nil, hosts...)
			for _, h := range hosts {
				h.LogFaults = nil
				h.reboot(200)
			}
		}
	}
	for name, then := range map[string]func(*world, []*host){
		"the notice stands":            func(*world, []*host) {},
		"it is withdrawn":              func(_ *world, hosts []*host) { announce(nil, hosts...) },
		"the hosts reboot":             comeBack(0),
		"they are away for 40 min":     comeBack(40 * time.Minute),
		"they are away for over a day": comeBack(25 * time.Hour),
	} {
		t.Run(name, func(t *testing.T) {
			w, hosts := runningPod(t, 4, 4, 1)
			announce(terminating(), hosts...)
			w.run(5 * time.Second)
			w.logMemoryError(hosts[2])
			w.run(20 * time.Second)
			w.expect(maintenanceBegins)
			testutil.Equal(t, "held back", len(w.events("masked")), 1)
			then(w, hosts)
			w.run(10 * time.Minute)
			w.wantPages(host2Memory, 1)
			announce(nil, hosts...)
			w.run(time.Hour)
			testutil.Equal(t, "check", w.checkVerdict(), "critical")
		})
	}
}

func TestAnEarlyNoticeHoldsAFaultOnlyBriefly(t *testing.T) {
	t.Parallel()
	for page, fault := range map[string]func(*world, *host){
		"critical ChipDead":      func(_ *world, h *host) { h.removeChip(1) },
		"critical HardwareError": (*world).logMemoryError,
		"warning ChipDegraded":   func(_ *world, h *host) { h.Chips[0].Functions[0].DriverStatus = "LAMED" },
		"warning RuntimeError":   func(_ *world, h *host) { raiseGauge("slice", "", h) },
	} {
		t.Run(page, func(t *testing.T) {
			w, hosts := runningPod(t, 4, 4, 1)
			announce(terminating(), hosts...)
			w.run(2 * time.Minute)
			w.expect(maintenanceBegins)
			fault(w, hosts[2])
			w.run(9 * time.Second)
			w.expect()
			w.run(6 * time.Second)
			if page == "warning RuntimeError" {
				w.run(2 * time.Second) // it waits for a cause as well
			}
			w.wantPages(page, 1)
		})
	}
}

func TestAnEarlyNoticeHidesNoStall(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	announce(terminating(), hosts...)
	w.run(2 * time.Minute)
	stallCores(812, hosts...)
	w.run(11 * time.Minute)
	w.wantPages("warning JobStalled", 1)
	w.expectWhy("s", "stalled")
}

func TestChipsThatGoWithTheirHostAreNoFault(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	announce(terminating(), hosts...)
	w.run(50 * time.Minute)
	hosts[2].Chips = nil
	w.run(8 * time.Second)
	stopReports(hosts...)
	w.run(10 * time.Minute)
	w.expect(maintenanceBegins)
}

func TestAWithdrawnNoticeExplainsNoLostHost(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	announce(terminating(), hosts[0])
	w.run(time.Minute)
	announce(nil, hosts[0])
	w.run(2 * time.Minute)
	w.expect(maintenanceBegins, "resolved SlicePreempted: the slice is running")
	w.expectCheck(false, "ok")
	stopReports(hosts[3])
	stallCores(812, hosts...)
	w.run(15 * time.Second)
	w.expect("critical HostLost: s-w-3 has stopped reporting")
}

func TestHostsMayStayAwayUntilTheWindowEnds(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 2, 2, 2)
	announce(&fleetv1.Notices{
		UpcomingStatus: "ONGOING", WindowStart: w.now.Format(time.RFC3339), WindowEnd: w.now.Add(4 * time.Hour).Format(time.RFC3339),
	}, hosts[0])
	w.run(5 * time.Second)
	stopReports(hosts...)
	w.run(time.Hour)
	w.restart()
	w.run(179 * time.Minute)
	w.expect(maintenanceBegins)
	w.run(2 * time.Minute)
	w.wantPages("critical SliceLost: slice s has not come back from maintenance", 1)
}

func TestANodeThatKubernetesTakesAwayPagesNobody(t *testing.T) {
	t.Parallel()
	removal := &fleetv1.Notices{NodeRemoval: "its Node is being deleted"}
	for name, test := range map[string]struct {
		notices       *fleetv1.Notices
		gone          int
		first, atLast string
	}{
		"the pool is scaled down": {removal, 2, "info SlicePreempted: slice s got a notice of removal from its cluster", ""},
		"one node is deleted":     {removal, 1, "info SlicePreempted: slice s got a notice of removal from its cluster", "warning HostLost: s-w-0 was removed"},
		"GKE does maintenance":    {&fleetv1.Notices{NodeMaintenance: true}, 2, maintenanceBegins, "critical SliceLost"},
	} {
		t.Run(name, func(t *testing.T) {
			w, hosts := runningPod(t, 2, 2, 2)
			announce(test.notices, hosts[0])
			w.run(time.Second)
			stopReports(hosts[:test.gone]...)
			w.run(59 * time.Minute)
			w.expect(test.first)
			w.run(5 * time.Minute)
			if test.atLast == "" {
				w.expect()
			} else {
				w.wantPages(test.atLast, 1)
			}
		})
	}
}

func TestCheckTellsOfPlannedMaintenance(t *testing.T) {
	t.Parallel()
	for startsIn, want := range map[time.Duration][]string{
		30 * time.Minute: {"warning", "s-w-0: maintenance starts soon, at 2026-01-01T00:30:25Z"},
		-time.Hour:       {"warning", "s-w-0: a maintenance window has been open since 2025-12-31T23:00:25Z"},
		3 * time.Hour:    {"ok", "s-w-0: maintenance is planned for 2026-01-01T03:00:25Z"},
		-5 * time.Hour:   {"ok"},
	} {
		w, hosts := runningPod(t, 2, 2, 2)
		start := w.now.Add(startsIn).In(time.FixedZone("", -8*3600))
		announce(&fleetv1.Notices{
			UpcomingType: "SCHEDULED", UpcomingStatus: "PENDING",
			WindowStart: start.Format(time.RFC3339), WindowEnd: start.Add(4 * time.Hour).Format(time.RFC3339),
		}, hosts[0])
		w.run(time.Second)
		check := w.check("s")
		testutil.Equal(t, "check", append(append([]string{check.Verdict}, check.Reasons...), check.Notes...), want)
	}
}

func TestAWaveOfPreemptionsIsNoBlindness(t *testing.T) {
	t.Parallel()
	w, fleet := fleetOf(t, 6)
	for _, hosts := range fleet[:3] {
		preemptible(hosts)
	}
	w.run(time.Second)
	for _, hosts := range fleet[:4] {
		stopReports(hosts...)
	}
	w.run(time.Minute)
	w.expect(
		"info SlicePreempted: slice s0 was probably preempted", "info SlicePreempted: slice s1 was probably preempted",
		"info SlicePreempted: slice s2 was probably preempted", "critical SliceLost: all 2 hosts of slice s3 have stopped reporting",
	)
}

func TestBlindnessListsTheSilentSlices(t *testing.T) {
	t.Parallel()
	w, fleet := fleetOf(t, 3)
	preemptible(fleet[0])
	w.run(time.Second)
	for _, hosts := range fleet {
		stopReports(hosts...)
	}
	w.run(time.Minute)
	page := w.expect("critical MonitorBlind: 3 of 3 slices stopped reporting at the same time",
		"info SlicePreempted: slice s0 was probably preempted")[0]
	testutil.Equal(t, "evidence", page.Evidence[0], "silent: s0, s1, s2")
}

func TestASliceThatGoesWhileTheAggregatorRestarts(t *testing.T) {
	t.Parallel()
	for severity, free := range map[string]bool{"warning": true, "critical": false} {
		w, hosts := runningPod(t, 4, 4, 1)
		if free {
			endJob(hosts...)
		}
		w.run(time.Minute)
		stopReports(hosts...)
		w.now = w.now.Add(20 * time.Second)
		w.restart()
		w.run(time.Minute)
		w.expect(severity + " SliceLost: all 4 hosts of slice s have stopped reporting")
	}
}
