package run

import (
	"slices"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
)

// Snapshot is the record of a run that has ended, as it is handed to the history.
type Snapshot struct {
	Record
	changes uint32
}

// Version orders the records that aggregators have of one run: the higher is the better informed.
func (r *Record) Version() int64 { return r.stamp() }

// Unarchived copies the runs that have ended and that the history may lack, until they have a given number of hosts.
func (t *Tracker) Unarchived(maxHosts int) (snapshots []Snapshot) {
	for _, record := range t.all {
		if record.running() {
			continue
		}
		// Saving a run changes its version, so the history waits for that.
		if r := t.byID[record.ID]; !r.archived && t.unsaved[r.ID] == nil {
			snapshots = append(snapshots, Snapshot{r.Record, r.changes})
			maxHosts -= len(r.Hosts)
		}
		if maxHosts <= 0 {
			break
		}
	}
	return snapshots
}

// NoteArchived records that the history has some snapshots on disk.
func (t *Tracker) NoteArchived(snapshots []Snapshot) {
	for i := range snapshots {
		if r := t.byID[snapshots[i].ID]; r != nil && r.ID == snapshots[i].ID && r.changes == snapshots[i].changes {
			r.archived = true
		}
	}
}

// Release drops the runs that the history has, unless they are still needed.
func (t *Tracker) Release(c health.Clock, needed func(*Record) bool) {
	last := t.lastRuns()
	for _, record := range t.all {
		if r := t.byID[record.ID]; r.archived && !last[record] && r.settled(c) && !needed(record) {
			t.drop(r)
		}
	}
	t.unlistDropped()
}

// ReleaseEarly is Release for runs of the last day, which stay counted in OnlyInHistory. It also takes those that are
// not settled, if the rules have nothing left to do with them.
func (t *Tracker) ReleaseEarly(c health.Clock, needed func(*Record) bool) {
	last := t.lastRuns()
	// On these slices, a run that was cut short stays. Without the later runs, it would seem that none took its place.
	unfinished := map[fleet.SliceKey]bool{}
	isUnfinished := func(key fleet.SliceKey) bool { return unfinished[key] }
	for _, record := range t.all {
		r := t.byID[record.ID]
		unused := r.settled(c) && !r.mayResume() || t.isOver(c, r)
		switch {
		case r.archived && unused && !last[record] && !slices.ContainsFunc(r.Slices, isUnfinished) && !needed(record):
			t.drop(r)
			t.releasedEarly++
			t.releasedUntil = fleet.Later(t.releasedUntil, r.Ended)
			t.onlyInHistory = append(t.onlyInHistory, Count{r.Ended, r.Outcome, r.Blame, 1})
		case r.Outcome == cause.Failed || r.Outcome == cause.Preempted:
			for _, key := range r.Slices {
				unfinished[key] = true
			}
		}
	}
	t.unlistDropped()
}

// wasReleasedEarly reports whether a peer's run, whose id is not known here, ended no later than one that ReleaseEarly
// has dropped. The history then has it, or will get it from a peer's. Taking it back would count it twice.
func (t *Tracker) wasReleasedEarly(theirs *Record) bool {
	isKnown := func(id string) bool { return t.byID[id] != nil }
	return !theirs.running() && !theirs.Ended.After(t.releasedUntil) && !slices.ContainsFunc(theirs.Aliases, isKnown)
}

// lastRuns finds the last run of each slice in the fleet, and the failures in a row that led up to it. Those are
// always kept, as they say how the slice fares.
func (t *Tracker) lastRuns() map[*Record]bool {
	last := map[*Record]bool{}
	// wanting holds the slices whose last runs have yet to be found.
	wanting := map[fleet.SliceKey]bool{}
	for _, s := range t.fleet.AllSlices() {
		wanting[s.Key] = true
	}
	for _, record := range slices.Backward(t.all) {
		if record.running() {
			continue
		}
		for _, key := range record.Slices {
			if wanting[key] {
				last[record] = true
			}
			if record.Outcome != cause.Failed {
				delete(wanting, key)
			}
		}
	}
	return last
}
