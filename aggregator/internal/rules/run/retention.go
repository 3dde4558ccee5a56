package run

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
)

// The limits of the runs that are running. A host that was first heard less than newHostAge ago
// can start a run only below half of MaxRunning, so that made-up hosts cannot keep out real ones.
const (
	MaxRunning        = 1 << 17
	MaxRunningInSlice = 1 << 14
	MaxPerHost        = 32
	newHostAge        = time.Hour
)

// The limits of one record.
const (
	maxHosts     = 1 << 15
	maxPods      = 8
	maxAddresses = 16
	maxProcesses = 16
	maxAliases   = 64
	maxIncidents = 64
	// maxOtherIncidents leaves room for the incidents that explain the run's end.
	maxOtherIncidents = maxIncidents - 8
	// maxSharedBytes is the size of the largest record that is sent to peers.
	maxSharedBytes = 8 << 20
)

const (
	// retention is the longest that a run is kept after its end, even if the history cannot take it.
	retention = 30 * 24 * time.Hour
	// sharedFor is how long after its end it is in the replica. A peer gets older runs from the history.
	sharedFor = 25 * time.Hour
	// supersededFor is how long the replica remembers that an id was superseded.
	supersededFor = 7 * 24 * time.Hour
	// maxBytes bounds the size of all records. Each counts as its JSON and recordOverhead.
	maxBytes       = 128 << 20
	recordOverhead = 1 << 10
	pruneInterval  = 10 * time.Minute
	// retiredKeptFor is how long a run holds on to hosts that have left, after its explanation has become final.
	retiredKeptFor = time.Minute
)

func (t *Tracker) hasRoomToRun(slice fleet.SliceKey, newHost bool) bool {
	limit := MaxRunning
	if newHost {
		limit /= 2
	}
	return len(t.running) < limit && t.runningIn[slice] < MaxRunningInSlice
}

// hasRoomToMerge guards against a peer that does not apply the limits itself.
func (t *Tracker) hasRoomToMerge() bool { return len(t.running) < 2*MaxRunning }

// TakeOverflow reports whether a run has gone unrecorded since the last call, as too many were running.
func (t *Tracker) TakeOverflow() (overflowed bool) {
	overflowed, t.overflowed = t.overflowed, false
	return overflowed
}

func (t *Tracker) setSize(r *entry, encoded int) {
	t.bytes += encoded + recordOverhead - r.size
	r.size = encoded + recordOverhead
}

// settled reports whether a run has ended, and so long ago that no rule looks at it.
func (r *entry) settled(c health.Clock) bool {
	return !r.running() && c.Now.After(r.frozenAt()) && c.Now.Sub(r.Ended) > c.ErrorMemory
}

// mayResume reports whether a host in the fleet may still hold chips for a run that has ended.
func (r *entry) mayResume() bool {
	return slices.ContainsFunc(r.members, func(m *member) bool { return m.attached && m.machine.Retired == "" })
}

// isOver reports whether the rules are done with a run, even if it is not settled: its explanation is final, all its
// machines have left the fleet, and it calls for no JobFailed.
func (t *Tracker) isOver(c health.Clock, r *entry) bool {
	if r.running() || c.Now.Sub(r.frozenAt()) < retiredKeptFor {
		return false
	}
	callsForIncident := r.Outcome == cause.Failed && r.CoveredBy == "" && t.fleet.Slice(r.Slices[0]) != nil
	inFleet := func(h Host) bool { return t.fleet.HasMachine(h.Name, h.InstanceID) }
	return !callsForIncident && !slices.ContainsFunc(r.Hosts, inFleet)
}

// Prune frees what is no longer needed of the runs that have ended, and drops those past the limits of age and size.
func (t *Tracker) Prune(c health.Clock) {
	t.recent = slices.DeleteFunc(t.recent, func(r *entry) bool { return r.settled(c) })
	for _, r := range t.recent {
		t.releaseRetired(c, r)
	}
	if t.bytes <= maxBytes && c.Now.Sub(t.lastPruneAt) < pruneInterval {
		return
	}
	t.lastPruneAt = c.Now
	for _, record := range t.all {
		switch r := t.byID[record.ID]; {
		case !r.settled(c):
		case c.Now.Sub(r.Ended) > retention:
			t.drop(r)
		case !r.mayResume():
			r.members, r.byHost = nil, nil
		}
	}
	if t.bytes > maxBytes {
		t.evict(t.bytes - maxBytes + maxBytes/20)
	}
	t.unlistDropped()
}

// releaseRetired lets go of a run's hosts that have left the fleet, as each holds its last report and its readings.
// The rules look at those of a failed run until it is settled or over.
func (t *Tracker) releaseRetired(c health.Clock, r *entry) {
	if r.members == nil || r.running() || c.Now.Sub(r.frozenAt()) < retiredKeptFor {
		return
	}
	over := t.isOver(c, r)
	if r.Outcome == cause.Failed && !over {
		return
	}
	for _, m := range r.members {
		if m.machine != nil && m.machine.Retired != "" {
			t.detach(m)
			delete(r.byHost, m.machine)
			m.machine = nil
		}
	}
	if over && len(r.byHost) == 0 && !r.isTouched {
		r.members, r.byHost = nil, nil
	}
}

func (t *Tracker) unlistDropped() {
	t.all = slices.DeleteFunc(t.all, func(record *Record) bool { return t.byID[record.ID] == nil })
	t.publish(false)
}

func (t *Tracker) drop(r *entry) {
	t.forget(r)
	t.copies = append(t.copies, Copy{ID: r.ID, Dropped: true})
}

// evict frees some bytes. It takes the oldest runs of the slices whose past runs take the most room, so that a crash
// loop pushes out only its own slice's. The runs of new hosts count as one slice's, so that a flood of names does
// the same.
func (t *Tracker) evict(bytes int) {
	type share struct {
		runs  []*entry
		bytes int
	}
	shares := map[fleet.SliceKey]*share{}
	for _, record := range t.all {
		r := t.byID[record.ID]
		if r == nil || r.running() {
			continue
		}
		key := r.Slices[0]
		if r.Tracking.NewHost && r.Ended.Sub(r.Tracking.FirstSeenAt) < newHostAge {
			key = fleet.SliceKey{}
		}
		if shares[key] == nil {
			shares[key] = &share{}
		}
		shares[key].runs = append(shares[key].runs, r)
		shares[key].bytes += r.size
	}

	// Find the level to which the largest shares must be cut.
	largestFirst := slices.SortedFunc(maps.Values(shares), func(a, b *share) int {
		return cmp.Compare(b.bytes, a.bytes)
	})
	var level, sum int
	for i, s := range largestFirst {
		sum += s.bytes
		level = max(0, sum-bytes) / (i + 1)
		if i+1 < len(largestFirst) && level >= largestFirst[i+1].bytes {
			break
		}
	}
	for _, s := range largestFirst {
		for _, r := range s.runs {
			if s.bytes <= level {
				break
			}
			s.bytes -= r.size
			t.drop(r)
		}
	}
}
