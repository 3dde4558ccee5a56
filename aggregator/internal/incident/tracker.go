// Package incident turns verdicts into incidents: one for what fails together,
// open until it has been well for a while. It reads no clock and does no I/O.
package incident

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/health"
	"github.com/fleetmon/fleetmon/internal/inventory"
	"github.com/fleetmon/fleetmon/internal/natural"
)

// Tracker holds the open incidents.
type Tracker struct {
	resolveAfter time.Duration
	open         []*group
	gathering    []*group
	tracked      map[tracking]bool
}

type tracking struct {
	kind *kind
	subject
}

// group is the subjects of one incident, from the first fault on.
type group struct {
	kind    *kind
	slice   *inventory.Slice
	began   time.Time
	members []*member
	// opened is the incident as it was announced. Its resolution repeats that,
	// because receivers match the two by their labels.
	opened Incident
}

type member struct {
	subject
	facts      facts
	soundSince time.Time
}

// NewTracker returns a tracker that ends an incident after this long without its fault.
func NewTracker(resolveAfter time.Duration) *Tracker {
	return &Tracker{resolveAfter: resolveAfter, tracked: map[tracking]bool{}}
}

// Step judges the fleet, and returns the incidents that have just ended or opened.
func (t *Tracker) Step(inv *inventory.Inventory, c health.Clock) (changed []Incident) {
	t.open = slices.DeleteFunc(t.open, func(g *group) bool {
		resolution := t.release(g, c)
		if len(g.members) == 0 {
			g.opened.Ended, g.opened.Resolution = c.Now, resolution
			changed = append(changed, g.opened)
		}
		return len(g.members) == 0
	})

	t.scan(inv, c)
	t.gathering = slices.DeleteFunc(t.gathering, func(g *group) bool {
		if c.Now.Sub(g.began) < g.kind.group {
			return false
		}
		t.drop(g, func(m *member) bool { return m.gone() != "" || g.kind.judge(c, m.subject) != faulty })
		if len(g.members) > 0 {
			g.announce(c)
			t.open = append(t.open, g)
			changed = append(changed, g.opened)
		}
		return true
	})
	return changed
}

// Open lists the open incidents, the most severe and then the oldest first. Each
// speaks only of the subjects that are still in it.
func (t *Tracker) Open() []Incident {
	incidents := make([]Incident, len(t.open))
	for i, g := range t.open {
		incidents[i] = g.opened
		incidents[i].Slice, incidents[i].SliceLabel = g.members[0].host.Slice.Key, g.members[0].host.Slice.Label
		g.describe(&incidents[i])
		if !slices.ContainsFunc(g.members, func(m *member) bool { return m.soundSince.IsZero() }) {
			incidents[i].ClearSince = slices.MaxFunc(g.members, func(a, b *member) int { return a.soundSince.Compare(b.soundSince) }).soundSince
		}
	}
	slices.SortStableFunc(incidents, func(a, b Incident) int { return cmp.Compare(b.Severity, a.Severity) })
	return incidents
}

func (t *Tracker) scan(inv *inventory.Inventory, c health.Clock) {
	for _, s := range inv.Slices {
		for _, k := range kinds {
			for _, host := range s.Hosts {
				if !k.perChip {
					t.consider(k, subject{host: host}, c)
					continue
				}
				for _, slot := range host.Slots {
					t.consider(k, subject{host, slot}, c)
				}
			}
		}
	}
}

func (t *Tracker) consider(k *kind, s subject, c health.Clock) {
	if k.judge(c, s) != faulty || t.tracked[tracking{k, s}] {
		return
	}
	t.tracked[tracking{k, s}] = true
	i := slices.IndexFunc(t.gathering, func(g *group) bool { return g.kind == k && g.slice == s.host.Slice })
	if i < 0 {
		i, t.gathering = len(t.gathering), append(t.gathering, &group{kind: k, slice: s.host.Slice, began: c.Now})
	}
	t.gathering[i].members = append(t.gathering[i].members, &member{subject: s})
}

// release lets go of the members that are gone or have been sound for long
// enough, so that a later fault of theirs is news. It says why the last one left.
func (t *Tracker) release(g *group, c health.Clock) (why string) {
	t.drop(g, func(m *member) bool {
		if gone := m.gone(); gone != "" {
			why = gone
			return true
		}
		if g.kind.judge(c, m.subject) != sound {
			m.soundSince = time.Time{}
			return false
		}
		m.soundSince = cmp.Or(m.soundSince, c.Now)
		why = "recovered"
		if m.host.Report.GetGoodbye() {
			why = "the slice was stopped"
		}
		return c.Now.Sub(m.soundSince) >= t.resolveAfter
	})
	return why
}

func (t *Tracker) drop(g *group, leaves func(*member) bool) {
	g.members = slices.DeleteFunc(g.members, func(m *member) bool {
		left := leaves(m)
		if left {
			delete(t.tracked, tracking{g.kind, m.subject})
		}
		return left
	})
}

// gone says why a subject is no longer part of the fleet, or is empty.
func (s subject) gone() string {
	if s.slot != nil && s.slot.Excused {
		return "the chip is no longer expected"
	}
	return s.host.Retired
}

func (g *group) announce(c health.Clock) {
	for _, m := range g.members {
		m.facts = g.kind.record(c, m.subject)
	}
	slices.SortFunc(g.members, func(a, b *member) int {
		return cmp.Or(natural.Compare(a.host.Name, b.host.Name), cmp.Compare(a.facts.index, b.facts.index))
	})
	// The id rests only on what the host sent, so that every aggregator that
	// hears the same reports finds the same one.
	first := g.members[0]
	id := sha256.Sum256(fmt.Appendf(nil, "%s %q %q %d %v", g.kind.name, first.host.Name, first.host.InstanceID, first.facts.index, first.facts.onset))
	g.opened = Incident{
		ID:       fmt.Sprintf("%x", id[:6]),
		Kind:     g.kind.name,
		Severity: g.kind.severity(first.host.Slice),
		Slice:    first.host.Slice.Key,
		NextStep: g.kind.nextStep,
		Started:  c.Now,
	}
	g.describe(&g.opened)
}

// maxDetailed is how many subjects get their own lines of evidence.
const maxDetailed = 16

func (g *group) describe(into *Incident) {
	all := make([]facts, len(g.members))
	into.Hosts, into.Evidence = nil, nil
	for i, m := range g.members {
		all[i] = m.facts
		into.Hosts = append(into.Hosts, m.host.Name)
		if i < maxDetailed {
			into.Evidence = append(into.Evidence, m.facts.evidence...)
		}
	}
	if more := len(all) - maxDetailed; more > 0 {
		into.Evidence = append(into.Evidence, fmt.Sprintf("and %d more", more))
	}
	into.Hosts = slices.Compact(into.Hosts)
	into.Summary = g.kind.summarize(all)
}
