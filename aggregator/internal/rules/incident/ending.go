package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/present/vocab"
)

// peerEndWait is how long an incident that a peer has emptied waits for that peer to end it.
const peerEndWait = 5 * time.Second

// review removes the members that are gone or have been healthy for long enough, so that a
// later fault of theirs is a new incident. It reports whether the incident is over.
func (t *Tracker) review(ec *evalContext, g *group) (over bool) {
	if len(g.unknownMembers) > 0 {
		t.resolveUnknownMembers(g, ec.Now)
	}
	if g.blamedSince.IsZero() || ec.surveyed.Equal(ec.Now) {
		t.recordOutages(ec, g)
	}
	why := "its host, slice or job is no longer in the fleet"
	superseded := g.sameAs != "" && len(g.members) == 0
	if superseded {
		why = duplicateResolution + g.sameAs
	}
	// A peer can share that the last member has left a moment before it shares the end, and only it knows the reason.
	if len(g.members) == 0 && !superseded && !g.forgotten && ec.Now.Sub(g.unknownMembersSince) < peerEndWait {
		return false
	}
	t.drop(g, func(m *member) bool {
		reason := t.reasonToLeave(ec, g, m)
		why = cmp.Or(reason, why)
		return reason != ""
	})
	if len(g.members) == 0 && len(g.unknownMembers) == 0 {
		t.removed = append(t.removed, g.opened.ID)
		t.closed = append(t.closed, g)
		g.opened.Withdrawn = superseded || why == backInTouch
		t.end(g, why, ec.Now)
		return true
	}
	t.addLateKernelLines(ec, g)
	if !g.forgotten && g.kind.reassess != nil && len(g.members) > 0 && ec.surveyed.Equal(ec.Now) {
		g.kind.reassess(ec, g)
	}
	if !g.forgotten && g.opened.Severity < g.kind.Severity && g.kind.escalation != nil && ec.surveyed.Equal(ec.Now) {
		if reason := g.kind.escalation(ec, g); reason != "" {
			t.escalate(g, reason)
		}
	}
	return false
}

// reasonToLeave judges a member again. It says why the member leaves its incident now, or returns "".
func (t *Tracker) reasonToLeave(ec *evalContext, g *group, m *member) string {
	if reason := cmp.Or(m.goneReason(), g.partitionEnded(ec)); reason != "" {
		return reason
	}
	// A peer may have opened the incident, and so has not quarantined the host here.
	if g.kind.quarantines && !g.forgotten && !m.releasedByPeer() && m.host.Unreported {
		t.quarantine(g.kind, m.subject, g.opened.ID, ec.Now)
	}

	status := g.kind.judge(ec, m.subject)
	m.seenFaulty = m.seenFaulty || status == faulty
	if status != healthy || !g.mayCallHealthy(ec, m) {
		m.healthySince = time.Time{}
		if m.releasedByPeer() && !ec.Now.Before(m.releaseAt) {
			return "recovered"
		}
		return ""
	}
	m.healthySince = cmp.Or(m.healthySince, ec.Now)
	if ec.Now.Sub(m.healthySince) < t.ResolveAfter && !g.kind.endsAtOnce && !m.releasedByPeer() {
		return ""
	}
	if g.kind.ended != nil {
		return cmp.Or(g.kind.ended(ec, m.subject), "recovered")
	}
	return "recovered"
}

func (t *Tracker) escalate(g *group, reason string) {
	g.opened.Severity = g.kind.Severity
	g.opened.Evidence = append(slices.Clip(g.opened.Evidence), "now "+vocab.Word(g.kind.Severity)+": "+reason)
	g.unshared = true
	t.changes = append(t.changes, Change{Incident: g.opened, What: Escalated, Text: reason})
}

// end resolves an incident, unless an operator or a peer already has.
func (t *Tracker) end(g *group, why string, now time.Time) {
	if g.forgotten {
		return
	}
	g.opened.Ended, g.opened.Resolution = now, why
	g.unshared = true
	t.changes = append(t.changes, Change{Incident: g.opened, What: Resolved, Text: resolution(g.opened)})
}

func resolution(in Incident) string { return in.Resolution + " (was: " + in.Summary + ")" }

// drop removes from a group the members for which leaves is true.
func (t *Tracker) drop(g *group, leaves func(*member) bool) {
	g.members = slices.DeleteFunc(g.members, func(m *member) bool {
		if !leaves(m) {
			return false
		}
		delete(t.tracked, tracking{g.kind.name, m.subject})
		if g.isOpen() {
			g.noteLeft(m.known)
		}
		if g.isOpen() && m.host != nil {
			t.departures = append(t.departures, departure{g, m})
		}
		return true
	})
}

// Forget ends an open incident, and reports whether there was one. Its faults open no other while they last.
func (t *Tracker) Forget(id, why string, now time.Time) bool {
	i := slices.IndexFunc(t.open, func(g *group) bool { return g.opened.ID == id && !g.forgotten })
	if i < 0 {
		return false
	}
	g := t.open[i]
	t.end(g, why, now)
	g.forgotten, g.explained = true, true
	for _, m := range g.members {
		t.explain(g.kind, m.subject)
		if g.kind.forget != nil {
			g.kind.forget(t, m.subject)
		}
	}
	return true
}
