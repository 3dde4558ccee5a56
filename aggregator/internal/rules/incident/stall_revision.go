package incident

import (
	"slices"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
)

// maxRevisions is the number of amendments from which evidence amends an incident no more, as a host can make it up
// without end.
const maxRevisions = 16

// reassessStall describes an open JobStalled anew if there is new evidence of its cause.
// Its receivers are not paged again, but its later notifications have the new text.
func reassessStall(ec *evalContext, g *group) {
	if g.opened.Amendments >= maxRevisions {
		return
	}
	revised := false
	for _, m := range g.members {
		if !stallHasNews(ec, m) {
			continue
		}
		among := m.facts.Among
		m.facts = g.kind.record(ec, m.subject)
		m.facts.Hosts, m.facts.Among = job.Names(m.facts.named), among
		revised = true
	}
	if !revised {
		return
	}
	g.savedDigest = 0
	next := g.opened
	g.describe(&next)
	// A peer may have seen the evidence first.
	if next.Summary == g.opened.Summary && next.NextStep == g.opened.NextStep &&
		slices.Equal(next.Hosts, g.opened.Hosts) {
		return
	}
	g.opened = next
	var details *Details
	if len(g.members) == 1 { // the facts of any other may be stored ones, which have no hosts to read from
		details = g.details(ec)
	}
	ec.tracker.noteAmended(g, next.Summary, details)
}

// noteAmended records that an open incident has gained something other than a member. With nil details, it keeps
// those that it has.
func (t *Tracker) noteAmended(g *group, text string, details *Details) {
	g.opened.Amendments++
	g.unshared = true
	g.savedDigest = 0
	t.changes = append(t.changes, Change{Incident: g.opened, What: Joined, Text: text, Details: details})
}
