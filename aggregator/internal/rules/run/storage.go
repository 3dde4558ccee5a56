package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
)

// Copy is a run's record as it is sent to other aggregators, or a note that its id was superseded.
type Copy struct {
	ID    string
	Value []byte
	// Stamp orders the copies with one id: the higher one wins.
	Stamp int64
	// Expires is when it need no longer be shared. It is zero while the run lasts.
	Expires    time.Time
	Superseded bool
	// Dropped says that the record was deleted here, though it is valid. The peers decide that for themselves.
	Dropped bool
}

// phase orders the stages in the life of a run, across its resumptions.
func (r *Record) phase() int64 { return int64(r.Tracking.Resumes)<<4 | int64(r.Tracking.Stage) }

// stamp orders the copies of a record without a clock: by phase, then by revision, then by the weight of the
// explanation.
func (r *Record) stamp() int64 {
	return r.phase()<<36 | int64(r.Tracking.Revision)<<4 | weight(r.Explanation)
}

func (r *Record) copyWith(value []byte) Copy {
	c := Copy{ID: r.ID, Value: value, Stamp: r.stamp()}
	if !r.running() {
		c.Expires = r.Ended.Add(sharedFor)
	}
	return c
}

func supersededCopy(id string, now time.Time) Copy {
	return Copy{ID: id, Value: []byte("{}"), Stamp: math.MaxInt64, Expires: now.Add(supersededFor), Superseded: true}
}

// saveInterval is the least time between two writes of a large run whose hosts are joining or leaving.
func (r *Record) saveInterval() time.Duration {
	const perHost, longest = 10 * time.Millisecond, 20 * time.Second
	return min(time.Duration(len(r.Hosts))*perHost, longest)
}

// Unsaved calls save with the record of each run that has changed since the last call, and with nil for
// each that is gone. It also queues the records that changed here for TakeCopies.
func (t *Tracker) Unsaved(now time.Time, save func(key string, value []byte)) error {
	t.publish(false)
	for id, r := range t.unsaved {
		if r != nil && !r.urgent && now.Sub(r.lastSavedAt) < r.saveInterval() {
			continue
		}
		delete(t.unsaved, id)
		if r == nil {
			save(id, nil)
			continue
		}
		if r.unshared {
			r.Tracking.Revision++
			if r.running() {
				r.Tracking.LastSeenAt = r.lastSeenAt()
			}
		}
		value, err := json.Marshal(&r.Record)
		if err != nil {
			return fmt.Errorf("run %s: %w", id, err)
		}
		save(id, value)
		t.setSize(r, len(value))
		if r.unshared && len(value) <= maxSharedBytes {
			t.copies = append(t.copies, r.copyWith(value))
		}
		r.unshared, r.urgent, r.lastSavedAt = false, false, now
	}
	return nil
}

// Hurry makes the next Unsaved hand over every change, also those that could wait.
func (t *Tracker) Hurry() {
	for _, r := range t.unsaved {
		if r != nil {
			r.urgent = true
		}
	}
}

func (r *entry) lastSeenAt() time.Time {
	last := r.Tracking.LastSeenAt
	for _, m := range r.members {
		last = fleet.Later(last, m.lastSeenAt)
	}
	return last
}

// TakeCopies returns the copies that were queued for the peers since the last call.
func (t *Tracker) TakeCopies() []Copy {
	taken := t.copies
	t.copies = nil
	return taken
}

// Load fills an empty tracker from stored records, without recording any change. The fleet must have been loaded first.
func (t *Tracker) Load(values map[string][]byte, now time.Time) error {
	all := make([]*entry, 0, len(values))
	for id, value := range values {
		record, err := decode(id, value)
		if err != nil {
			return fmt.Errorf("run %q: %w", id, err)
		}
		r := &entry{Record: record, adoptedAt: now}
		t.setSize(r, len(value))
		if c := r.copyWith(value); len(value) <= maxSharedBytes && (r.running() || c.Expires.After(now)) {
			t.copies = append(t.copies, c)
		}
		all = append(all, r)
	}
	slices.SortFunc(all, func(a, b *entry) int { return compareByStart(&a.Record, &b.Record) })
	for _, r := range all {
		t.register(r)
		r.startPublished, r.endPublished = true, !r.running()
		// The latest runs to end are never released early. So if none was stored, the history has none to count.
		if !r.running() {
			t.awaitCountUntil = now.Add(maxCountWait)
		}
		stillHeld := func(h Host) bool { return h.Left.IsZero() }
		if r.running() || !now.After(r.frozenAt()) || slices.ContainsFunc(r.Hosts, stillHeld) {
			t.restoreMembers(r, now)
		}
	}
	return nil
}

// decode reads and checks a stored record, or a peer's copy.
func decode(id string, value []byte) (r Record, err error) {
	if err := json.Unmarshal(value, &r); err != nil {
		return r, err
	}
	if r.ID != id {
		return r, errors.New("it has another id")
	}
	return r, r.Check()
}

// Check returns an error if a record lacks what the tracker and its readers rely on.
func (r *Record) Check() error {
	inNoSlice := func(h Host) bool { return h.Slice < 0 || h.Slice >= len(r.Slices) }
	impossible := func(at time.Time) bool { return at.Year() < 1900 || at.Year() > 2200 }
	switch {
	case slices.Contains(r.Aliases, r.ID):
		return errors.New("it has another id")
	case len(r.Hosts) == 0 || slices.ContainsFunc(r.Hosts, inNoSlice):
		return errors.New("it has no host, or a host in none of its slices")
	case r.Tracking.Stage > stageLetGo || r.running() != r.Ended.IsZero():
		return errors.New("it has neither ended nor is running")
	case impossible(r.Started) || !r.running() && impossible(r.Ended):
		return errors.New("it starts or ends at an impossible time")
	default:
		return nil
	}
}

// restoreMembers makes a run's members from its record, unless it has them.
func (t *Tracker) restoreMembers(r *entry, now time.Time) {
	if r.members != nil {
		return
	}
	r.byHost = map[*fleet.Host]*member{}
	for _, h := range r.Hosts {
		m := &member{Host: h, slice: r.Slices[h.Slice], job: r.JobName, lastSeenAt: r.Tracking.LastSeenAt}
		if !r.running() {
			m.lastSeenAt = r.Ended
		}
		m.lastSeenAt = earlierKnown(m.lastSeenAt, now)
		r.add(m)
		t.bind(m, now)
	}
}

// bind looks for a member's host in the fleet, and attaches the member if it may still hold chips there.
func (t *Tracker) bind(m *member, now time.Time) {
	for _, h := range t.fleet.Named(m.Name) {
		sameMachine := h.InstanceID == m.InstanceID || m.InstanceID == ""
		if h.Slice.Key != m.slice || !sameMachine || m.run.byHost[h] != nil {
			continue
		}
		m.machine = h
		m.run.byHost[h] = m
		// A peer may have had the report in which it let go a moment sooner.
		justLeft := m.run.fromPeer && now.Sub(m.Left) < timeMargin
		if m.Left.IsZero() || justLeft {
			t.attach(m, now)
		}
		// A host's record is saved whenever its job ends, so one that still has its job had it when it was last heard.
		if h.Restored && m.run.running() && len(h.Running()) > 0 {
			m.lastSeenAt = fleet.Later(m.lastSeenAt, h.LastHeard)
		}
		return
	}
}
