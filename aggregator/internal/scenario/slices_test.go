package scenario

import (
	"fmt"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func TestOneHostSeesANoticeAndAllGo(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 8, 8)
	hosts[9].Notices = &fleetv1.Notices{Preempted: true}
	w.run(time.Second)
	stopReports(hosts[9])
	w.run(20 * time.Second)
	hosts[3].removeChip(0)
	w.run(5 * time.Second)
	w.goodbye(hosts[:5]...)
	stopReports(hosts...)
	w.restart()
	w.run(2 * time.Hour)
	w.expect("info SlicePreempted: slice s got a preemption notice")
	w.expectSlices("s preempted, 0/64 hosts, 0/256 chips")

	w.add(asNewMachines(testutil.Pod("s", 4, 8, 8)[:8]...)...)
	w.run(time.Minute)
	w.expect("resolved SlicePreempted: replaced by a new slice of that name")
	w.expectSlices("s forming, 8/64 hosts, 32/256 chips")
}

func TestAPreemptibleSliceThatFallsSilentWasProbablyPreempted(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 4, 1)
	preemptible(hosts)
	w.run(time.Second)
	for _, h := range hosts {
		stopReports(h)
		w.run(2 * time.Second)
	}
	w.run(time.Hour)
	w.expect("info SlicePreempted: slice s was probably preempted")
	for _, h := range hosts {
		h.reboot(60)
		w.run(3 * time.Minute)
	}
	w.expect("resolved SlicePreempted: the slice is running")
	stopReports(hosts[2])
	w.run(time.Minute)
	w.expect(host2Lost)
}

func TestHostsThatStayAwayAfterMaintenanceAreLost(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 4, 1)
	hosts[0].Notices = &fleetv1.Notices{MaintenanceEvent: "TERMINATE_ON_HOST_MAINTENANCE"}
	w.run(10 * time.Minute)
	w.goodbye(hosts...)
	w.run(59 * time.Minute)
	w.expect("info SlicePreempted: slice s got a notice of maintenance that stops its VMs")
	w.run(2 * time.Minute)
	w.expect("critical SliceLost: slice s has not come back from maintenance", "resolved SlicePreempted: hosts have not come back, and now count as lost")
	w.restart()
	w.run(time.Minute)
	w.expect()
}

func TestNoticesThatMaskNothing(t *testing.T) {
	t.Parallel()
	for event, notices := range map[string]*fleetv1.Notices{
		"scheduled maintenance is planned for 2026-01-08T00:00:00Z": {UpcomingType: "SCHEDULED", UpcomingStatus: "PENDING", WindowStart: "2026-01-08T00:00:00Z"},
		"the cloud announced MIGRATE_ON_HOST_MAINTENANCE":           {MaintenanceEvent: "MIGRATE_ON_HOST_MAINTENANCE", UpcomingStatus: "ONGOING"},
	} {
		w, hosts := settledPod(t, 4, 4, 1)
		for _, h := range hosts {
			h.Notices = notices
		}
		w.run(time.Minute)
		stopReports(hosts[2])
		w.run(time.Minute)
		w.expect(host2Lost)
		testutil.Equal(t, "events", w.events("MaintenanceAnnounced"), []string{"MaintenanceAnnounced: 4 hosts: " + event})
	}
}

func TestANoticeMasksOnlyForAWhile(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 4, 1)
	hosts[0].setSource(fleetv1.Source_SOURCE_NOTICES, fleetv1.SourceState_SOURCE_STATE_OK)
	hosts[0].Notices = &fleetv1.Notices{UpcomingStatus: "ONGOING"}
	w.run(time.Minute)
	hosts[0].Notices = nil
	w.run(16 * time.Minute)
	stopReports(hosts[2])
	w.run(time.Minute)
	w.expect("info SlicePreempted: slice s got a notice of maintenance that stops its VMs", "resolved SlicePreempted: the slice is running", host2Lost)
}

func TestASliceThatGoesOverSomeSecondsAndReturnsSlowlyIsOneLoss(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 8, 8)
	for i := range 8 {
		stopReports(hosts[8*i:][:8]...)
		w.run(time.Second)
	}
	w.run(time.Minute)
	w.expect("critical SliceLost: all 64 hosts of slice s have stopped reporting")
	for _, h := range hosts[1:] {
		h.reboot(60)
		w.run(10 * time.Second)
	}
	w.expect()
	w.run(6 * time.Minute)
	w.expect("critical HostLost: s-w-0 has stopped reporting", "resolved SliceLost: the slice is back, though not all of its hosts are")
}

func TestADeletedSliceNeedNotAllSayGoodbye(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 2, 4, 4)
	stopReports(hosts[:2]...)
	w.run(3 * time.Second)
	w.goodbye(hosts[2:]...)
	w.run(time.Hour)
	w.expect()
	w.expectSlices("s stopped, 0/8 hosts, 0/32 chips")
}

func TestASliceOfNamelessNodesIsMadeAnew(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for generation := range 2 {
		reports := testutil.Pod("s", 4, 4, 1)
		for _, r := range reports {
			r.Machine.Name += fmt.Sprint("-", generation)
			r.Membership.Worker, r.Devices = nil, nil
		}
		stopReports(w.hosts...)
		w.run(time.Minute)
		for _, r := range reports {
			w.add(r)
			w.run(time.Minute)
		}
	}
	w.expect("critical SliceLost: all 4 hosts of slice s have stopped reporting", "resolved SliceLost: replaced by a new slice of that name")
	w.expectSlices("s ok, 4/4 hosts, 16/16 chips")
}
