package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/set"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/text/natural"
)

// unknownMemberWait is how long a peer's incident waits for its subjects to appear in this aggregator's fleet.
const unknownMemberWait = time.Minute

// Merge updates this tracker's copy of an incident from the record that the aggregators share. It opens one that is
// new here.
func (t *Tracker) Merge(s Shared, now time.Time) {
	k := kindNamed(s.Incident.Kind)
	if k == nil {
		return // a peer of a later release opened it, and goes on judging it
	}
	var g *group
	if i := slices.IndexFunc(t.open, func(g *group) bool { return g.opened.ID == s.Incident.ID }); i >= 0 {
		g = t.open[i]
	} else {
		g = t.groupFromPeer(k, s)
	}
	t.mergeState(g, s, now)
	if slices.Contains(t.open, g) {
		t.mergeMembers(g, s, now)
	}
}

// groupFromPeer makes a group for a peer's incident that is not open here.
// It adds the group to the open ones if there are members left to track.
func (t *Tracker) groupFromPeer(k *kind, s Shared) *group {
	recorded, onRecord := t.past.Find(s.Incident.ID)
	g := &group{kind: k, opened: s.Incident, forgotten: onRecord && !recorded.Ended.IsZero()}
	if !onRecord {
		// Its receivers may not have been told yet. The dispatcher finds that out from the peers' receipts.
		t.changes = append(t.changes, Change{
			Incident:     s.Incident,
			What:         Opened,
			Text:         s.Incident.Summary,
			Details:      s.Details,
			PeerTime:     s.Incident.Started,
			AlreadyEnded: s.ended(),
		})
	}
	stillOpen := !s.ended() && !g.forgotten
	if stillOpen || s.forgottenWithMembers() {
		at, _ := slices.BinarySearchFunc(t.open, g, compareByStart)
		t.open = slices.Insert(t.open, at, g)
	}
	return g
}

func compareByStart(a, b *group) int {
	return cmp.Or(a.opened.Started.Compare(b.opened.Started), cmp.Compare(a.opened.ID, b.opened.ID))
}

// mergeState takes over the shared record's text, severity and end.
func (t *Tracker) mergeState(g *group, s Shared, now time.Time) {
	if !g.forgotten && compareJSON(g.opened, s.Incident) != 0 && s.Incident.Severity >= g.opened.Severity {
		change := Change{Incident: s.Incident, What: Restated, Details: s.Details, PeerTime: now}
		if s.Incident.Severity > g.opened.Severity {
			change.What, change.Text = Escalated, "another aggregator raised its "+
				"severity to "+vocab.Word(s.Incident.Severity)
		} else if s.Incident.Amendments > g.opened.Amendments {
			change.What, change.Text = Joined, s.Incident.Summary
		}
		g.opened = s.Incident
		g.savedDigest = 0 // store it again
		t.changes = append(t.changes, change)
	}
	g.opener = s.Opener
	g.survived = g.survived || s.Survived
	if !s.ended() {
		return
	}
	if !g.forgotten {
		in := s.Incident
		in.setOutcome(s.End)
		g.opened = in
		t.changes = append(t.changes, Change{Incident: in, What: Resolved, Text: resolution(in), PeerTime: in.Ended})
	}
	g.forgotten = true
	g.endedByPeer = !s.Forgotten
}

// mergeMembers adds the members that peers have found, and sets a time to leave for those that peers have seen recover.
func (t *Tracker) mergeMembers(g *group, s Shared, now time.Time) {
	left, known := set.Of(s.Left), set.Of(g.left)
	for _, m := range g.members {
		known[m.known] = true
		// The peer may have seen a recovery that this aggregator has not seen yet.
		// If the member left at once, its fault would open a new incident here.
		if left[m.known] || g.endedByPeer {
			m.releaseAt = cmp.Or(m.releaseAt, now.Add(max(t.ResolveAfter, causeWait)))
		}
		if s.Forgotten && !g.explained {
			t.explain(g.kind, m.subject)
		}
	}
	g.explained = s.Forgotten
	for _, r := range s.Left {
		if !known[r] {
			g.left = append(g.left, r)
		}
	}
	g.unknownMembers = nil
	if !g.endedByPeer {
		g.unknownMembers = slices.DeleteFunc(s.currentMembers(), func(m memberRecord) bool {
			return known[m.reference]
		})
		g.unknownMembersSince = now
		t.resolveUnknownMembers(g, now)
	}
}

// resolveUnknownMembers adds those of a peer's members that have appeared in the fleet.
// It gives up on the others after unknownMemberWait.
func (t *Tracker) resolveUnknownMembers(g *group, now time.Time) {
	before := len(g.members)
	g.unknownMembers = slices.DeleteFunc(g.unknownMembers, func(r memberRecord) bool {
		s, found := t.findSubject(g.kind.Scope, r.reference)
		if !found {
			return false
		}
		claimed := t.claim(g, s, r.reference, now)
		if claimed {
			sharing := memberSharing{known: r.reference, mergedAt: now}
			t.addMembers(g, []*member{{subject: s, facts: r.Facts, memberSharing: sharing}})
		}
		return true
	})
	if len(g.members) > before {
		slices.SortFunc(g.members, compareMembers)
	}
	if now.Sub(g.unknownMembersSince) >= unknownMemberWait {
		for _, r := range g.unknownMembers {
			// The record of a forgotten incident expires only when all its members have left.
			if g.forgotten {
				g.noteLeft(r.reference)
			}
		}
		g.unknownMembers = nil
	}
}

// compareMembers orders members by host name, and then by chip.
func compareMembers(a, b *member) int {
	return cmp.Or(slices.CompareFunc(a.facts.Hosts, b.facts.Hosts, natural.Compare), cmp.Compare(a.facts.Index, b.facts.Index))
}

// claim reports whether a subject is to join g, and if so takes it out of the group that has it now.
// Both sides of a partition may have opened an incident for one fault. The earlier incident then keeps the subject.
func (t *Tracker) claim(g *group, s subject, r reference, now time.Time) bool {
	other := t.tracked[tracking{g.kind.name, s}]
	switch {
	case other == nil:
		return true
	case other == g:
		return false
	case !other.isOpen():
		// The other members of that pending group have another fault, so their wait starts again.
		other.began, other.readyAt = now, time.Time{}
	case g.forgotten:
		return false
	case other.forgotten:
		// An open incident takes the subject from one that has ended.
	case !other.local && compareByStart(other, g) < 0:
		g.noteLeft(r)
		t.supersede(g, other)
		return false
	default:
		t.supersede(other, g)
	}
	t.drop(other, func(m *member) bool { return m.subject == s })
	t.pending = slices.DeleteFunc(t.pending, func(g *group) bool { return len(g.members) == 0 })
	return true
}

// supersede marks one incident as a duplicate of another, which takes on its severity if that is higher.
func (t *Tracker) supersede(loser, winner *group) {
	loser.sameAs = winner.opened.ID
	if loser.opened.Severity > winner.opened.Severity {
		t.escalate(winner, "incident "+loser.opened.ID+", for the same fault, had a higher severity")
	}
}
