package incident

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
)

// openIncident gives a pending group its incident, and records the change.
func (t *Tracker) openIncident(ec *evalContext, g *group) {
	g.recordFacts(ec)
	g.noteOpened(ec)
	g.opened = Incident{
		ID:       t.newID(ec, g),
		Kind:     g.kind.name,
		Severity: g.kind.Severity,
		NextStep: g.kind.nextStep,
		Runbook:  t.Runbook + "#" + strings.ToLower(g.kind.name),
		Started:  ec.Now,
	}
	g.describe(&g.opened)
	g.compare(ec)
	g.nameAffected(ec)
	g.nameSlices()
	if g.kind.downgrade != nil {
		if reason := g.kind.downgrade(ec, g); reason != "" {
			g.opened.Severity = warning
			g.opened.Evidence = append(g.opened.Evidence, "only a warning, because "+reason)
		}
	}
	details := g.details(ec)
	if earlier := t.earlierIncidents(g); earlier != "" && !g.kind.Advisory {
		g.opened.Evidence = append(g.opened.Evidence, earlier)
	}
	t.quarantineMembers(g, ec.Now)
	t.changes = append(t.changes, Change{Incident: g.opened, What: Opened, Text: g.opened.Summary, Details: details})
}

// recordFacts records the present facts of each member, and sorts the members.
func (g *group) recordFacts(ec *evalContext) {
	for _, m := range g.members {
		m.facts = g.kind.record(ec, m.subject)
		m.known = m.reference()
		m.facts.Hosts = job.Names(m.facts.named)
		m.facts.Among = len(g.members)
	}
	slices.SortFunc(g.members, compareMembers)
}

// compare adds to an incident what its members show together, and what follows from the records of their machines.
func (g *group) compare(ec *evalContext) {
	if g.kind.compare != nil {
		g.kind.compare(ec, g, &g.opened)
	}
	g.blamedSince = ec.Now
	ec.tracker.recordOutages(ec, g)
	ec.tracker.adviseReplacement(ec, g)
}

func (t *Tracker) quarantineMembers(g *group, now time.Time) {
	for _, m := range g.members {
		t.quarantine(g.kind, m.subject, g.opened.ID, now)
	}
}

// newID derives an incident's id from its first member. It hashes what the host sent, so that all aggregators
// that hear the same reports choose the same id. If the id is in use, it hashes again.
func (t *Tracker) newID(ec *evalContext, g *group) string {
	first := g.members[0]
	var name, instance string
	switch {
	case first.facts.run != "":
		name = first.facts.run
	case first.host != nil:
		name, instance = first.host.Name, first.host.InstanceID
	case first.job != nil:
		name = jobNameInID(*first.job)
	case first.slice != nil:
		name = first.slice.Key.Forms()[2]
	default:
		name = vocab.Instant(ec.Now)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q %d %v",
		g.kind.name, name, instance, first.facts.Index, first.facts.onset))
	for {
		id := fmt.Sprintf("%x", sum[:6])
		_, onRecord := t.past.Find(id)
		isOpen := slices.ContainsFunc(t.open, func(other *group) bool { return other.opened.ID == id })
		if !onRecord && !isOpen {
			return id
		}
		sum = sha256.Sum256(sum[:])
	}
}

// jobNameInID is the text that stands for a job in an incident's id. It must not change, or aggregators of different
// releases would give one incident different ids.
func jobNameInID(key job.Key) string {
	name := cmp.Or(key.Name, "an unnamed job")
	if key.User != "" {
		name += " of " + key.User
	}
	return name + key.Solo
}
