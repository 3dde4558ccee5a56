package run

import (
	"cmp"
	"slices"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
)

// This file makes one run of two records. That is needed when a job's name or link becomes
// known late, and when aggregators have derived a run's id from different hosts.

// uniteLaunch joins a running run with the others that are parts of the same launch.
func (t *Tracker) uniteLaunch(c health.Clock, r *entry) {
	if r.Tracking.Solo || !r.running() {
		return
	}
	others := slices.Clone(t.byLink[r.indexed.link])
	for _, key := range r.Slices {
		others = append(others, t.bySlice[key]...)
	}
	for _, other := range others {
		if other != r && !other.removed && sameLaunch(r, other) {
			r = t.unite(c, r, other)
		}
	}
}

// sameLaunch reports whether two running runs of a slice or a link are parts of one.
func sameLaunch(a, b *entry) bool {
	confined := a.Tracking.Confined || b.Tracking.Confined
	if !sameJob(a.JobName, b.JobName) || confined && !slices.Equal(a.Slices, b.Slices) {
		return false
	}
	if len(a.members)+len(b.members) > maxHosts || a.Started.Sub(b.Started).Abs() > launchWindow {
		return false
	}
	return !a.precedes(b) && !b.precedes(a)
}

// precedes reports whether another run began after r had started to end, or has other processes on one of its hosts.
func (r *entry) precedes(next *entry) bool {
	return slices.ContainsFunc(r.members, func(m *member) bool {
		if theirs := next.byHost[m.machine]; theirs != nil {
			return !theirs.sameAs(m.Process)
		}
		return !m.Left.IsZero() && next.Started.Add(timeMargin).After(m.Left)
	})
}

// unite makes one run of two, and returns it. The id whose first holder started earlier stays. Both that start and
// the id never change, so all aggregators choose the same.
func (t *Tracker) unite(c health.Clock, a, b *entry) *entry {
	if cmp.Or(cmp.Compare(a.Tracking.Origin.StartedUnix, b.Tracking.Origin.StartedUnix), cmp.Compare(a.ID, b.ID)) > 0 {
		a, b = b, a
	}
	t.absorb(c, a, b)
	return a
}

// absorb adds to a run all that another record of it has, and removes that record.
func (t *Tracker) absorb(c health.Clock, r, other *entry) {
	t.restoreMembers(r, c.Now)
	t.restoreMembers(other, c.Now)
	members := other.members
	other.members = nil
	t.remove(other)
	t.copies = append(t.copies, supersededCopy(other.ID, c.Now))
	t.addMissing(r, members)

	wasRunning := r.running()
	t.unindex(r)
	if other.phase() > r.phase() || other.phase() == r.phase() && weight(other.Explanation) > weight(r.Explanation) {
		r.Ended, r.Explanation = other.Ended, other.Explanation
		r.Tracking.Resumes, r.Tracking.Stage = other.Tracking.Resumes, other.Tracking.Stage
		r.Tracking.LastSeenAt = other.Tracking.LastSeenAt
	}
	if unnamed(r.JobName) {
		r.User, r.Name = other.User, other.Name
	}
	r.Link = cmp.Or(r.Link, other.Link)
	r.Tracking.Confined = r.Tracking.Confined || other.Tracking.Confined
	r.Tracking.FirstSeenAt = earlierKnown(r.Tracking.FirstSeenAt, other.Tracking.FirstSeenAt)
	r.Incidents = with(r.Incidents, maxIncidents, other.Incidents...)
	r.startPublished = r.startPublished || other.startPublished
	t.setStart(r, earlierKnown(r.Started, other.Started))
	t.addAliases(r, append([]string{other.ID}, other.Aliases...))
	r.listHosts()
	if r.running() != wasRunning {
		t.enterStage(r)
	} else if r.running() {
		t.index(r)
	}
	t.amend(r)
}

// addAliases lets further ids find a run. Those past the limit do not.
func (t *Tracker) addAliases(r *entry, ids []string) {
	for _, id := range ids {
		if id == r.ID || slices.Contains(r.Aliases, id) || len(r.Aliases) >= maxAliases {
			continue
		}
		r.Aliases = append(slices.Clip(r.Aliases), id)
		t.byID[id] = r
	}
}

// addMissing gives a run those of the members whose hosts it lacks. For the other hosts, it combines what both know.
// It reports whether that added anything to the record.
func (t *Tracker) addMissing(r *entry, members []*member) (added bool) {
	type hostKey struct {
		slice          fleet.SliceKey
		name, instance string
	}
	present := make(map[hostKey]*member, len(r.members))
	for _, m := range r.members {
		present[hostKey{m.slice, m.Name, m.InstanceID}] = m
	}
	for _, m := range members {
		own := cmp.Or(r.byHost[m.machine], present[hostKey{m.slice, m.Name, m.InstanceID}])
		if own == nil {
			r.add(m)
			added = true
			continue
		}
		known := len(own.Pods) + len(own.Addresses)
		own.Pods = with(own.Pods, maxPods, m.Pods...)
		own.Addresses = with(own.Addresses, maxAddresses, m.Addresses...)
		added = added || len(own.Pods)+len(own.Addresses) > known
		t.combine(own, m)
	}
	return added
}

// combine gives a member what this aggregator has seen of the same host under another member, which it replaces.
func (t *Tracker) combine(m, other *member) {
	wasAttached := other.attached
	t.detach(other)
	if m.machine == nil && other.machine != nil {
		m.machine = other.machine
		m.run.byHost[m.machine] = m
	}
	sameHolding := m.sameAs(other.Process) || slices.ContainsFunc(other.others, m.sameAs)
	if !sameHolding || m.confirmed || !other.confirmed {
		if wasAttached && !m.attached && m.Left.IsZero() {
			t.attach(m, other.attachedAt)
			m.lastSeenAt = fleet.Later(m.lastSeenAt, other.lastSeenAt)
		}
		return
	}
	m.confirmed, m.lastSeenAt, m.others, m.addressesRead = true, other.lastSeenAt, other.others, other.addressesRead
	t.detach(m)
	if wasAttached {
		t.attach(m, other.attachedAt)
	} else if m.Left.IsZero() {
		m.Left, m.leftUnwatched = other.Left, other.leftUnwatched
	}
}
