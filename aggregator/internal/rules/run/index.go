package run

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
)

// This file keeps the tracker's lists and maps of runs.

// register makes a run known under its ids and its origin, and lists it.
func (t *Tracker) register(r *entry) {
	t.byID[r.ID] = r
	for _, alias := range r.Aliases {
		t.byID[alias] = r
	}
	t.byOrigin[r.Tracking.Origin] = append(t.byOrigin[r.Tracking.Origin], r)
	t.list(r)
	t.enterStage(r)
}

// enterStage puts a run among the running or the recent ones. The next publish takes it out of the other list.
func (t *Tracker) enterStage(r *entry) {
	list := &t.recent
	if r.running() {
		list = &t.running
		t.index(r)
	}
	// Only a run that has been published can be in the list already.
	if !r.startPublished || !slices.Contains(*list, r) {
		*list = append(*list, r)
	}
}

// remove forgets a run, and has its stored record deleted.
func (t *Tracker) remove(r *entry) {
	t.unlist(r)
	t.forget(r)
}

// forget is remove without the change to Tracker.all.
func (t *Tracker) forget(r *entry) {
	t.unindex(r)
	for _, m := range r.members {
		t.detach(m)
	}
	for _, id := range append([]string{r.ID}, r.Aliases...) {
		if t.byID[id] == r {
			delete(t.byID, id)
		}
	}
	removeFrom(t.byOrigin, r.Tracking.Origin, r)
	t.bytes -= r.size
	t.unsaved[r.ID] = nil
	r.removed = true
	t.queue(r)
}

func compareByStart(a, b *Record) int {
	return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID))
}

func (t *Tracker) list(r *entry) {
	at, _ := slices.BinarySearchFunc(t.all, &r.Record, compareByStart)
	t.all = slices.Insert(t.all, at, &r.Record)
}

func (t *Tracker) unlist(r *entry) {
	if at, found := slices.BinarySearchFunc(t.all, &r.Record, compareByStart); found {
		t.all = slices.Delete(t.all, at, at+1)
	}
}

func (t *Tracker) setStart(r *entry, started time.Time) {
	t.unlist(r)
	r.Started = started
	t.list(r)
}

// indexKeys are the keys under which a running run is in the tracker's maps. They are empty if it is in none.
type indexKeys struct {
	slices []fleet.SliceKey
	link   fleet.JobName
}

// index lets further hosts find a running run. Call it again when the run's name or slices have changed.
func (t *Tracker) index(r *entry) {
	t.unindex(r)
	r.indexed.slices = r.Slices
	t.runningIn[r.Slices[0]]++
	if r.Tracking.Solo {
		return
	}
	for _, key := range r.Slices {
		t.bySlice[key] = append(t.bySlice[key], r)
	}
	if r.Link != "" && !r.Tracking.Confined {
		r.indexed.link = r.JobName
		t.byLink[r.JobName] = append(t.byLink[r.JobName], r)
	}
}

func (t *Tracker) unindex(r *entry) {
	if len(r.indexed.slices) == 0 {
		return
	}
	first := r.indexed.slices[0]
	t.runningIn[first]--
	if t.runningIn[first] == 0 {
		delete(t.runningIn, first)
	}
	for _, key := range r.indexed.slices {
		removeFrom(t.bySlice, key, r)
	}
	removeFrom(t.byLink, r.indexed.link, r)
	r.indexed = indexKeys{}
}

func removeFrom[K comparable](index map[K][]*entry, key K, r *entry) {
	index[key] = slices.DeleteFunc(index[key], func(other *entry) bool { return other == r })
	if len(index[key]) == 0 {
		delete(index, key)
	}
}
