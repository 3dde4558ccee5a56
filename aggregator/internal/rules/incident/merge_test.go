package incident_test

import (
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/testutil/fakefleet"
)

// tell merges the incidents that have changed into a peer's tracker.
func (w *tracked) tell(peer *tracked) {
	for _, shared := range w.tracker.TakeShared() {
		if recorded, found := w.past.Find(shared.Incident.ID); found {
			shared.End = recorded.Outcome()
		}
		peer.tracker.Merge(shared, peer.Clock.Now)
	}
}

func TestTwoTrackersThatHearTheSameReportsAgreeOnAnID(t *testing.T) {
	a, b := track(fakefleet.Running(t, 2)), track(fakefleet.Running(t, 2))
	b.Clock.Now = b.Clock.Now.Add(300 * time.Millisecond)
	for _, w := range []*tracked{a, b} {
		killChip(w.Agents[1])
		w.Run(5 * time.Second)
	}
	testutil.Equal(t, "id", b.tracker.Open()[0].ID, a.tracker.Open()[0].ID)
}

func TestOfTwoIncidentsForOneFaultTheEarlierStands(t *testing.T) {
	early, late := track(fakefleet.Running(t, 2)), track(fakefleet.Running(t, 2))
	killChip(early.Agents[1])
	early.Run(10 * time.Second)
	late.Run(5 * time.Second)
	killChip(late.Agents[1])
	late.Run(5 * time.Second)
	want := early.tracker.Open()[0].ID

	late.tell(early)
	early.tell(late)
	for _, w := range []*tracked{early, late} {
		w.Step(time.Second)
		testutil.Equal(t, "open", w.open(), "critical ChipDead s-w-1")
		testutil.Equal(t, "id", w.tracker.Open()[0].ID, want)
		testutil.Equal(t, "the later one", w.changes[len(w.changes)-1].Resolution, "the same fault as incident "+want)
	}
}

func TestAThirdTrackerWaitsToLearnWhyAnIncidentLostItsMembers(t *testing.T) {
	early, late := track(fakefleet.Running(t, 2)), track(fakefleet.Running(t, 2))
	third := track(fakefleet.Running(t, 2))
	killChip(early.Agents[1])
	early.Run(10 * time.Second)
	late.Run(5 * time.Second)
	killChip(late.Agents[1])
	late.Run(5 * time.Second)
	third.Run(10 * time.Second)
	want := early.tracker.Open()[0].ID

	early.tell(late)
	late.tell(third)
	third.Step(time.Second)
	late.Step(time.Second)
	late.tell(third)
	third.Step(time.Second)
	var resolutions []string
	for _, change := range third.changes {
		if change.Resolution != "" {
			resolutions = append(resolutions, change.Resolution)
		}
	}
	testutil.Equal(t, "resolutions", resolutions, []string{"the same fault as incident " + want})
}
