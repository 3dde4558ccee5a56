package scenario

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/fleetmon/fleetmon/aggregator/internal/engine"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/state/journal"
	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (w *world) silence(r *fleetv1.AddSilenceRequest) *fleetv1.AddSilenceResponse {
	w.t.Helper()
	r.Duration = durationpb.New(time.Hour)
	reply, err := w.monitor.AddSilence(r)
	testutil.Must(w.t, err)
	return reply
}

func (w *world) forget(r *fleetv1.ForgetRequest) {
	w.t.Helper()
	r.Author = "ana"
	_, err := w.monitor.Forget(r)
	testutil.Must(w.t, err)
}

func chipNamed(host, chip string) *fleetv1.ForgetRequest {
	return &fleetv1.ForgetRequest{Target: &fleetv1.ForgetRequest_Chip{Chip: &fleetv1.ChipName{Host: host, Chip: chip}}}
}

func TestASilenceOutlastsARestartAndThenRunsOut(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 4, 1)
	w.silence(&fleetv1.AddSilenceRequest{Slice: "s", Kind: "chipdead"})
	w.restart()
	hosts[2].removeChip(1)
	stopReports(hosts[3])
	w.run(59 * time.Minute)
	w.expect("silenced ChipDead", "critical HostLost: s-w-3 has stopped reporting")
	testutil.Equal(t, "shown as silenced", w.frame("").Incidents[0].Silenced, true)
	w.expectCheck(false, "critical", "s-w-2: chip 1 is dead: left the PCI bus", "s-w-3: the host is lost")
	w.run(2 * time.Minute)
	w.expect(chip1LeftBus)
}

func TestASilenceOfOneHostHidesNoOther(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 4, 1)
	first := w.silence(&fleetv1.AddSilenceRequest{Host: "s-w-1"})
	stopReports(hosts[1:3]...)
	w.run(time.Minute)
	const both = "critical HostLost: 2 hosts have stopped reporting: s-w-1, s-w-2"
	id := w.expect(both)[0].ID
	testutil.Equal(t, "covered", w.silence(&fleetv1.AddSilenceRequest{Slice: "s", Host: "s-w-2"}).Incidents, []string{id})
	_, err := w.monitor.RemoveSilence(&fleetv1.RemoveSilenceRequest{Id: first.Silence.Id[:6]})
	testutil.Must(t, err)
	w.run(time.Second)
	w.expect("silenced HostLost", both)
}

func TestASilenceEndsWithItsMachines(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 4, 1)
	w.silence(&fleetv1.AddSilenceRequest{Slice: "s"})
	stopReports(hosts...)
	w.run(time.Minute)
	fresh := w.add(asNewMachines(testutil.Pod("s", 4, 4, 1)...)...)
	w.run(time.Second)
	fresh[2].removeChip(1)
	w.run(2 * time.Second)
	page := w.expect("silenced SliceLost", "resolved SliceLost: replaced by a new slice of that name", chip1LeftBus)[2]
	testutil.Equal(t, "earlier incidents", len(w.incidentDetails(page.ID).Earlier), 0)
}

func TestCommandsThatAreRefused(t *testing.T) {
	t.Parallel()
	w, _ := settledPod(t, 4, 4, 1)
	add := func(r *fleetv1.AddSilenceRequest, d time.Duration) error {
		r.Duration = durationpb.New(d)
		_, err := w.monitor.AddSilence(r)
		return err
	}
	forget := func(r *fleetv1.ForgetRequest) error {
		_, err := w.monitor.Forget(r)
		return err
	}
	_, noID := w.monitor.RemoveSilence(&fleetv1.RemoveSilenceRequest{})
	for _, c := range []struct {
		err  error
		want string
	}{
		{add(&fleetv1.AddSilenceRequest{Slice: "t"}, time.Hour), `no slice is named "t"; the fleet has s`},
		{add(&fleetv1.AddSilenceRequest{Host: "w"}, time.Hour), `no host is named "w"; the fleet has s-w-0, s-w-1, s-w-2, s-w-3`},
		{add(&fleetv1.AddSilenceRequest{Slice: "s-w-1"}, time.Hour), `no slice is named "s-w-1"; s-w-1 is a host of slice s`},
		{add(&fleetv1.AddSilenceRequest{}, time.Hour), "a silence needs a slice, a host or a kind"},
		{add(&fleetv1.AddSilenceRequest{Slice: "s"},
			-time.Hour), "a silence's duration must be above zero, and at most 366 days"},
		{
			add(&fleetv1.AddSilenceRequest{Slice: "s", Kind: "MonitorBlind"}, time.Hour),
			"MonitorBlind belongs to no slice or host; silence it by its kind alone",
		},
		{noID, `no silence has the id ""`},
		{forget(&fleetv1.ForgetRequest{Target: &fleetv1.ForgetRequest_Incident{Incident: "abc"}}), `no incident has the id "abc"`},
		{forget(&fleetv1.ForgetRequest{Target: &fleetv1.ForgetRequest_Slice{}}), "a slice must be named"},
		{
			forget(&fleetv1.ForgetRequest{Target: &fleetv1.ForgetRequest_Slice{Slice: "s"}}),
			"slice s would come back at once, because s-w-0 still reports; stop its agents first, or silence it",
		},
		{
			forget(&fleetv1.ForgetRequest{Target: &fleetv1.ForgetRequest_Host{Host: "s-w-1"}}),
			"host s-w-1 would come back at once, because it still reports; stop its agent first, or silence it",
		},
		{forget(chipNamed("s-w-1", "1")), "chip 1 (0000:00:05.0) on s-w-1 is ok, and only a dead one can be forgotten"},
		{
			forget(chipNamed("s-w-1", "9")),
			`no chip is named "9"; s-w-1 has 0 (0000:00:04.0), 1 (0000:00:05.0), 2 (0000:00:06.0), 3 (0000:00:07.0)`,
		},
	} {
		testutil.Equal(t, "error", fmt.Sprint(c.err), c.want)
	}
	w.monitor.Read(func(v query.View) { testutil.Equal(t, "silences", len(v.Silences), 0) })
}

func TestWhatIsForgottenStaysSo(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 4, 1)
	hosts[2].removeChip(1)
	hosts[2].removeDevice(1)
	stopReports(hosts[3])
	w.run(time.Minute)
	w.pages = nil
	w.forget(chipNamed("s-w-2", "0000:00:05.0"))
	w.forget(&fleetv1.ForgetRequest{Target: &fleetv1.ForgetRequest_Host{Host: "s-w-3"}})
	w.run(time.Second)
	w.expect("resolved ChipDead: the chip is still dead, but an operator told fleetmon to forget it",
		"resolved HostLost: forgotten by ana")
	hosts[2].reboot(0)
	w.restart()
	w.run(time.Hour)
	w.expect()
	w.expectSlices("s ok, 3/3 hosts, 11/16 chips")
	w.expectCheck(false, "ok")
	testutil.Equal(t, "unchecked", w.expectWhy("s", "busy").Unchecked,
		[]string{"s lacks 1 host that an operator removed with fleetctl forget",
			"s-w-2: chip 1 is dead, but an operator told fleetmon to forget it"})

	// A chip that has been well counts again.
	hosts[2].heal()
	w.run(time.Second)
	hosts[2].removeChip(1)
	w.run(3 * time.Second)
	w.expect(chip1LeftBus)

	stopReports(hosts...)
	w.run(time.Minute)
	w.forget(&fleetv1.ForgetRequest{Target: &fleetv1.ForgetRequest_Slice{Slice: "s"}})
	w.run(time.Second)
	w.restart()
	w.expect("critical SliceLost: all 3 hosts of slice s have stopped reporting", "resolved ChipDead: forgotten by ana", "resolved SliceLost: forgotten by ana")
	w.expectSlices()
}

func TestAForgottenIncidentReturnsOnlyWithANewFault(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 4, 1)
	hosts[2].removeChip(1)
	w.run(2 * time.Second)
	first := w.expect(chip1LeftBus)[0]
	w.forget(&fleetv1.ForgetRequest{Target: &fleetv1.ForgetRequest_Incident{Incident: first.ID[:5]}})
	w.run(time.Second)
	w.restart()
	w.run(time.Minute)
	w.expectCheck(false, "critical", "s-w-2: chip 1 is dead: left the PCI bus")
	hosts[2].heal()
	w.run(time.Minute)
	w.expect("resolved ChipDead: forgotten by ana")

	hosts[2].removeChip(1)
	w.run(2 * time.Second)
	second := w.expect(chip1LeftBus)[0]
	testutil.Equal(t, "its past", second.Evidence[len(second.Evidence)-1], "1 earlier incident on the same hardware, the last ChipDead "+first.ID+" at 2026-01-01T00:00:26Z")
	testutil.Equal(t, "earlier", w.incidentDetails(second.ID).Earlier[0].Id, first.ID)
}

func TestCheck(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	w.expectCheck(false, "ok")
	endJob(hosts[1:]...)
	w.run(time.Second)
	w.expectCheck(true, "warning", "s-w-0: held by train.py (user ana)")
	endJob(hosts[0])
	hosts[1].setSource(fleetv1.Source_SOURCE_HOLDERS, fleetv1.SourceState_SOURCE_STATE_DENIED)
	w.run(time.Second)
	w.expectCheck(true, "unknown", "s-w-1: fleetmon cannot tell whether a process holds the chips")
	testutil.Equal(t, "unchecked",
		w.expectWhy("s", "unknown").Unchecked, []string{"s-w-1: the list of processes could not be read (denied)"})
	w.restart()
	w.expectCheck(false, "unknown",
		"the aggregator cannot reach NATS", "s-w-0, s-w-1, s-w-2 and 1 more: the host is stale")
}

func TestTheStoryOfAnIncident(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	h := hosts[2]
	w.run(10 * time.Minute)
	h.Devices[1].DutyPercent = new(12.34)
	w.run(10 * time.Second)
	h.removeChip(1)
	stallCores(812, hosts...)
	w.run(10 * time.Second)
	endJob(hosts...)
	h.reboot(60)
	h.Chips = h.healthy.Chips
	w.run(time.Minute)
	w.restart()

	story := w.incidentDetails(w.expect(chip1LeftBus, "resolved ChipDead: recovered")[0].ID)
	var timeline []string
	for _, e := range story.Timeline {
		timeline = append(timeline, e.Time.AsTime().Format(time.TimeOnly)+" "+e.Summary)
	}
	testutil.Equal(t, "timeline", timeline, []string{
		"00:00:02 4 hosts: started reporting",
		"00:10:36 chip 1 (0000:00:05.0) on s-w-2 is dead: left the PCI bus",
		"00:10:45 JobFailed not sent, as ChipDead explains it: train.py (user ana) failed: dead chip (run " +
			w.runRecords()[0].ID + ")",
		"00:10:47 4 hosts: train.py (user ana) ended",
		"00:10:47 s-w-2: rebooted",
		"00:11:15 recovered (was: chip 1 (0000:00:05.0) on s-w-2 is dead: left the PCI bus)",
	})
	subject, readings := story.Subjects[0], story.Traces[0].Readings
	testutil.Equal(t, "subject", fmt.Sprint(subject.InstanceId, " ", *subject.Worker, " ", subject.PciAddress), "s-2 2 0000:00:05.0")
	last := readings[len(readings)-1]
	testutil.Equal(t, "readings", []any{len(readings), *readings[0].DutyPercent, *last.DutyPercent,
		*last.MemoryUsedBytes >> 30, last.PowerWatts == nil, last.Time.AsTime().Format(time.TimeOnly)},
		[]any{60, 91.0, 12.3, uint64(51), true, "00:10:30"})
}

func TestSilencingTheHostThatIsLeft(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 4, 1)
	stopReports(hosts[1:3]...)
	w.run(time.Minute)
	hosts[1].heal()
	w.run(time.Minute)
	w.pages = nil
	w.silence(&fleetv1.AddSilenceRequest{Host: "s-w-2"})
	w.run(time.Second)
	in := w.frame("").Incidents[0]
	testutil.Equal(t, "silenced", in.Silenced, true)
}

func TestABusyTimelineKeepsWhatIsNearTheStart(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 2, 2, 1)
	for i := range 300 {
		w.monitor.Update(func(tx *engine.Tx) {
			tx.Events.Add(journal.Event{Time: w.now, Slice: tx.Inventory.Slices[0].Key, Summary: fmt.Sprint("event ", i)})
		})
		w.run(time.Second)
	}
	hosts[0].removeChip(1)
	w.run(10 * time.Second)
	timeline := w.incidentDetails(w.pages[0].ID).Timeline
	testutil.Equal(t, "events", len(timeline), 201)
	testutil.Equal(t, "the last before it", timeline[199].Summary, "event 299")
}
