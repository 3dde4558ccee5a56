package run

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/testutil/fakefleet"
)

// past makes the record of a run that lasted a minute.
func past(id, slice string, started time.Time) Record {
	return Record{
		ID: id, Slices: []fleet.SliceKey{{Name: slice}}, Hosts: []Host{{Name: slice + "-w-0", Left: started}},
		Started: started, Ended: started.Add(time.Minute), Explanation: cause.Explanation{Outcome: cause.Ended},
		Tracking: Tracking{Origin: Origin{Host: id}, Stage: stageLetGo, FirstSeenAt: started},
	}
}

func (w *world) merge(r Record) error {
	value, err := json.Marshal(r)
	testutil.Must(w.t, err)
	return w.tracker.Merge(w.Clock, r.ID, value)
}

func TestTheLargestSharesMakeRoom(t *testing.T) {
	w := newWorld(t)
	add := func(id, slice string, age time.Duration, newHost bool) {
		r := past(id, slice, fakefleet.Start.Add(-age))
		r.Tracking.NewHost = newHost
		testutil.Must(t, w.merge(r))
		w.save()
		w.tracker.setSize(w.tracker.byID[id], 1<<20)
	}
	add("too old", "quiet", 31*24*time.Hour, false)
	for i := range 20 {
		add(fmt.Sprint("quiet ", i), "quiet", 20*24*time.Hour, false)
	}
	for i := range 200 {
		add(fmt.Sprint("loop ", i), "loop", time.Duration(300-i)*time.Minute, false)
		add(fmt.Sprint("flood ", i), fmt.Sprint("made-up-", i), time.Duration(300-i)*time.Minute, true)
	}
	w.tracker.Prune(w.Clock)
	w.save()

	kept := map[string]int{}
	for _, r := range w.tracker.All() {
		kept[strings.Fields(r.ID)[0]]++
	}
	testutil.Equal(t, "kept", kept, map[string]int{"quiet": 20, "loop": 50, "flood": 50})
	testutil.Equal(t, "stored", len(w.stored), 120)
	testutil.Equal(t, "the oldest and the latest of the loop", []bool{w.tracker.Get("loop 0") != nil, w.tracker.Get("loop 199") != nil}, []bool{false, true})
}

func TestAMalformedRecordIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Record){
		"it has another id": func(r *Record) { r.Aliases = []string{r.ID} },
		"it has no host, or a host in none of its slices": func(r *Record) { r.Hosts[0].Slice = 1 },
		"it has neither ended nor is running":             func(r *Record) { r.Tracking.Stage = stageRunning },
		"it starts or ends at an impossible time":         func(r *Record) { r.Ended = r.Ended.AddDate(5000, 0, 0) },
	} {
		w, r := newWorld(t), past("a", "s", fakefleet.Start)
		spoil(&r)
		testutil.Equal(t, "error", fmt.Sprint(w.merge(r)), want)
		w.expect()
	}
}

func TestALargeRunIsNotSharedForEachHostThatJoins(t *testing.T) {
	w := idle(t, 400)
	w.Each(train)
	for _, a := range w.Agents[360:] {
		a.EndJob()
	}
	for i := 360; i < 400; i++ {
		w.Each(train, i)
		w.Run(time.Second)
	}
	w.Run(5 * time.Second)
	copies := w.tracker.TakeCopies()
	last, err := decode(copies[0].ID, copies[len(copies)-1].Value)
	testutil.Must(t, err)
	testutil.Equal(t, "copies, and hosts in the last", []int{len(copies), len(last.Hosts)}, []int{11, 400})
}

func TestARunThatWasReleasedEarlyDoesNotComeBackFromAPeer(t *testing.T) {
	w := newWorld(t)
	released, later := past("a", "s", fakefleet.Start.Add(-5*time.Hour)), past("b", "s", fakefleet.Start.Add(-4*time.Hour))
	testutil.Must(t, w.merge(released))
	w.save()
	w.tracker.NoteArchived(w.tracker.Unarchived(10))
	w.tracker.ReleaseEarly(w.Clock, func(*Record) bool { return false })
	w.tracker.TakeChanges()
	w.tracker.TakeCopies()

	testutil.Must(t, w.merge(released))
	testutil.Equal(t, "runs here, and only in the history", []int{len(w.tracker.All()), len(w.tracker.OnlyInHistory())}, []int{0, 1})
	testutil.Equal(t, "copies", w.tracker.TakeCopies(), []Copy{{ID: "a", Dropped: true}})
	w.expectChanges()

	testutil.Must(t, w.merge(later))
	w.expectChanges("started ended", "ended ended")
}

func TestAfterARestartTheCountOfPastRunsIsAwaited(t *testing.T) {
	w := running(t, 1)
	restart := func() *Tracker {
		tracker := NewTracker(w.Inventory)
		testutil.Must(t, tracker.Load(w.stored, w.Clock.Now))
		return tracker
	}
	testutil.Equal(t, "with no past run", restart().AwaitsCount(w.Clock.Now), false)

	w.Each((*agent).EndJob)
	w.Run(10 * time.Second)
	tracker := restart()
	testutil.Equal(t, "with one", tracker.AwaitsCount(w.Clock.Now), true)
	testutil.Equal(t, "if the history is broken", tracker.AwaitsCount(w.Clock.Now.Add(maxCountWait)), false)
	_, set := tracker.Recount()
	set(nil)
	testutil.Equal(t, "once it has counted", tracker.AwaitsCount(w.Clock.Now), false)
}
