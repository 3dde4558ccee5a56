package run

import (
	"errors"
	"slices"

	"github.com/fleetmon/fleetmon/internal/fleet/health"
)

// Merge takes in a peer's copy of a run that has won in the replica. It fails for one that is malformed, or finds no
// room.
func (t *Tracker) Merge(c health.Clock, id string, value []byte) error {
	theirs, err := decode(id, value)
	if err != nil {
		return err
	}
	t.publish(false)
	r := t.byID[id]
	switch {
	case r != nil && r.ID != id: // the peer has yet to learn that the id was superseded
		t.copies = append(t.copies, supersededCopy(id, c.Now))
		return nil
	case r == nil && t.wasReleasedEarly(&theirs):
		t.copies = append(t.copies, Copy{ID: id, Dropped: true})
		return nil
	case r == nil && theirs.running() && !t.hasRoomToMerge():
		return errors.New("no room: too many runs are running")
	case r == nil:
		r = &entry{Record: theirs, adoptedAt: c.Now, fromPeer: true}
		r.Aliases = nil
		t.register(r)
		t.restoreMembers(r, c.Now)
		t.queue(r)
	default:
		t.mergeInto(c, r, theirs)
	}
	for _, alias := range theirs.Aliases {
		if other := t.byID[alias]; other != nil && other != r && other.ID == alias {
			t.absorb(c, r, other)
		}
	}
	t.addAliases(r, theirs.Aliases)
	r = t.uniteDuplicates(c, r)
	t.uniteLaunch(c, r)
	t.publish(true)
	return nil
}

// MergeSuperseded drops a run whose id a peer has superseded. Call it after the copies that came with that news, as
// one of them normally names the id as its alias.
func (t *Tracker) MergeSuperseded(id string) {
	if r := t.byID[id]; r != nil && r.ID == id {
		t.remove(r)
		t.publish(true)
	}
}

// mergeInto merges a peer's copy with this aggregator's record of the same id.
func (t *Tracker) mergeInto(c health.Clock, r *entry, theirs Record) {
	unseenEnd := theirs.Tracking.Stage == stageUnwatched || theirs.Tracking.Stage == stageHostsGone
	switch {
	// The replica had forgotten our copy, or has yet to get it.
	case theirs.stamp() < r.stamp():
		t.touch(r)
	// The peer could not hear hosts that are heard here.
	case unseenEnd && r.running() && 2*t.count(c, r).holding > len(r.members):
		r.Tracking.Resumes = theirs.Tracking.Resumes + 1
		r.urgent = true
		t.touch(r)
	// The peer lacks evidence that this aggregator found.
	case theirs.phase() == r.phase() &&
		weight(theirs.Explanation) < min(weight(r.Explanation), weight(r.ownExplanation)):
		r.Tracking.Revision = theirs.Tracking.Revision
		r.urgent = true
		t.touch(r)
	default:
		t.adopt(c, r, theirs)
	}
}

// adopt replaces a record with a peer's. What only this aggregator knew is kept, and sent to the peers again.
func (t *Tracker) adopt(c health.Clock, r *entry, theirs Record) {
	t.restoreMembers(r, c.Now)
	mine, members := r.Record, r.members
	if theirs.Tracking.Solo {
		members = slices.DeleteFunc(members, func(m *member) bool {
			splitOff := m.Name != theirs.Hosts[0].Name
			if splitOff {
				t.detach(m)
			}
			return splitOff
		})
	}
	t.unindex(r)
	t.unlist(r)
	theirs.Aliases, theirs.Tracking.Origin = mine.Aliases, mine.Tracking.Origin
	r.Record, r.members, r.fromPeer = theirs, nil, true
	startedEarlier := theirs.Started.Sub(mine.Started) > timeMargin
	if startedEarlier {
		r.Started = mine.Started
	}
	r.Incidents = with(theirs.Incidents, maxIncidents, mine.Incidents...)
	t.list(r)
	t.restoreMembers(r, c.Now)
	moreHosts := t.addMissing(r, members)
	r.listHosts()

	if r.running() && !mine.running() {
		r.adoptedAt = c.Now
	}
	if r.running() != mine.running() {
		t.enterStage(r)
	} else if r.running() {
		t.index(r)
	}
	r.amended = r.amended || r.JobName != mine.JobName || len(r.Incidents) != len(mine.Incidents) ||
		r.Outcome != mine.Outcome || r.Blame != mine.Blame || r.Cause != mine.Cause ||
		!slices.Equal(r.Suspects, mine.Suspects)
	r.unshared = startedEarlier || moreHosts || len(r.Incidents) > len(theirs.Incidents)
	t.queue(r)
}

// uniteDuplicates joins a run with the records that describe it under other ids, and returns the one that remains.
// Such a record began with a process that the run had at the same time.
func (t *Tracker) uniteDuplicates(c health.Clock, r *entry) *entry {
	for _, h := range r.Hosts {
		for _, other := range slices.Clone(t.byOrigin[Origin{Host: h.Name, InstanceID: h.InstanceID, Process: h.Process}]) {
			if other == r || other.removed || other.Tracking.Solo != r.Tracking.Solo {
				continue
			}
			// A host with a limited credential can copy the name and the process of a host in another slice.
			sameSlice := slices.ContainsFunc(other.Hosts, func(theirs Host) bool {
				return theirs.Name == h.Name && slices.Contains(r.Slices, other.Slices[theirs.Slice])
			})
			if sameSlice && !r.endedBefore(other) && !other.endedBefore(r) {
				r = t.unite(c, r, other)
			}
		}
	}
	return r
}

// endedBefore reports whether a run was seen to end before another was first seen.
func (r *entry) endedBefore(other *entry) bool {
	// The processes of a run whose hosts were only unheard may have gone on, and been found by another aggregator.
	mayHaveGoneOn := r.Tracking.Stage != stageLetGo && r.Tracking.Origin.StartedUnix != 0
	return !r.running() && !mayHaveGoneOn && !r.Ended.After(other.Tracking.FirstSeenAt)
}
