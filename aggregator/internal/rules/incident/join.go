package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/text/natural"
)

// joinOpenIncidents moves each member of a pending group that is a part of an open incident into that incident.
func (t *Tracker) joinOpenIncidents(ec *evalContext, pending *group) {
	k := pending.kind
	if k.joins == nil {
		return
	}
	for _, open := range t.open {
		if open.kind != k || open.forgotten || len(open.members) == 0 {
			continue
		}
		var joining []*member
		t.drop(pending, func(m *member) bool {
			// A member that has left an incident cannot return to it, as the shared record has no way to say so.
			joins := k.joins(open, m.subject) && !slices.Contains(open.left, m.reference())
			if joins {
				joining = append(joining, m)
			}
			return joins
		})
		if len(joining) > 0 {
			t.amend(ec, open, joining)
		}
	}
}

// absorbPending adds to a group that is about to open the related faults from other pending groups,
// which are those of other slices.
func (t *Tracker) absorbPending(ec *evalContext, g *group) {
	k := g.kind
	if k.joins == nil || len(g.members) == 0 {
		return
	}
	for _, other := range t.pending {
		if other == g || other.kind != k {
			continue
		}
		var moving []*member
		t.drop(other, func(m *member) bool {
			stillFaulty := m.goneReason() == "" && k.judge(ec, m.subject) == faulty
			if !stillFaulty || !k.joins(g, m.subject) {
				return false
			}
			if k.mask != nil && k.mask(ec, m.subject).found {
				return false
			}
			moving = append(moving, m)
			return true
		})
		t.addMembers(g, moving)
	}
	t.pending = slices.DeleteFunc(t.pending, func(other *group) bool { return len(other.members) == 0 })
}

func (t *Tracker) addMembers(g *group, members []*member) {
	for _, m := range members {
		t.tracked[tracking{g.kind.name, m.subject}] = g
	}
	g.members = append(g.members, members...)
	g.blamedSince = time.Time{}
}

// nameSlices sets InSeveralSlices and adds to OtherSlices, if the members are in more than one slice.
func (g *group) nameSlices() {
	for _, m := range g.members {
		if m.host == nil || m.host.Slice == g.members[0].host.Slice {
			continue
		}
		g.opened.InSeveralSlices = true
		for _, key := range []fleet.SliceKey{g.members[0].host.Slice.Key, m.host.Slice.Key} {
			if !g.opened.Touches(key) {
				g.opened.OtherSlices = append(slices.Clip(g.opened.OtherSlices), key)
			}
		}
	}
}

// amend adds members to an open incident. Its receivers are not paged again, but its later notifications name them.
func (t *Tracker) amend(ec *evalContext, g *group, joining []*member) {
	added := &group{kind: g.kind, members: joining, opened: g.opened}
	added.recordFacts(ec)
	added.describe(&added.opened)
	added.nameAffected(ec)

	t.addMembers(g, joining)
	slices.SortFunc(g.members, compareMembers)
	for _, m := range g.members {
		m.facts.Among = len(g.members)
	}

	named := g.opened.Hosts
	g.describe(&g.opened)
	g.compare(ec)
	g.nameSlices()
	g.opened.Hosts = slices.Concat(named, g.opened.Hosts)
	slices.SortFunc(g.opened.Hosts, natural.Compare)
	g.opened.Hosts = slices.Compact(g.opened.Hosts)
	g.opened.User, g.opened.Users = added.opened.User, added.opened.Users
	g.opened.Job = cmp.Or(g.opened.Job, added.opened.Job)
	g.opened.Amendments++
	g.unshared = true

	t.quarantineMembers(added, ec.Now)
	t.changes = append(t.changes, Change{
		Incident: g.opened, What: Joined, Text: added.opened.Summary, Added: added.details(ec),
	})
}

// onSameHost lets a further chip join the incident of its host.
func onSameHost(open *group, s subject) bool {
	return slices.ContainsFunc(open.members, func(m *member) bool { return m.host == s.host })
}

// With returns a copy of the details with further subjects and traces, as far as the limits allow.
func (d Details) With(added *Details) *Details {
	d.Subjects, d.MoreSubjects = slices.Clone(d.Subjects), slices.Clone(d.MoreSubjects)
	for _, s := range added.AllSubjects() {
		d.addSubject(s)
	}
	d.Traces = slices.Concat(d.Traces, added.Traces)
	d.Traces = d.Traces[:min(len(d.Traces), maxDetailed)]
	return &d
}
