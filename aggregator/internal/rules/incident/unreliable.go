package incident

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/reliability"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
)

const (
	// massWait is how old a fault must be to count towards a HostUnreliable. By then it is known whether it was the
	// first of a mass event.
	massWait = reliability.MassWindow + time.Minute
	// minSpellLeft is the least time for which one is opened. A peer whose clock is ahead may just have ended it.
	minSpellLeft = time.Hour
)

// findUnreliable finds the hosts of the fleet that are in a spell of failing too often.
func (t *Tracker) findUnreliable(now time.Time) (found map[*fleet.Host]reliability.Spell) {
	t.Outages.Settle()
	for machine, faults := range t.Outages.WithSeveralFaults() {
		spell, had := reliability.LastSpell(faults, now.Add(-massWait))
		// A fault that has yet to count must not leave a gap between this spell and the next.
		latest, _ := reliability.LastSpell(faults, now)
		if !had || !now.Before(latest.Until()) || !latest.Trigger.Start().Equal(spell.Trigger.Start()) {
			continue
		}
		for _, h := range t.fleet.Named(machine.Host) {
			if reliability.MachineOf(h) != machine {
				continue
			}
			if found == nil {
				found = map[*fleet.Host]reliability.Spell{}
			}
			found[h] = spell
		}
	}
	return found
}

func judgeUnreliable(ec *evalContext, s subject) status {
	spell, found := ec.unreliable[s.host]
	return statusOf(found && spell.Until().Sub(ec.Now) >= minSpellLeft, !found)
}

func recordUnreliable(ec *evalContext, s subject) facts {
	spell := ec.unreliable[s.host]
	trigger := fnv.New64a()
	trigger.Write([]byte(spell.Trigger[0].Incident))
	// With its agent's run in the id, a machine that has left the fleet and returns gets a new incident.
	onset := fleet.ReportID{Run: s.host.ReportID().Run, Sequence: trigger.Sum64()}
	f := facts{named: []*fleet.Host{s.host}, onset: onset}
	f.Summary = s.host.Name + " keeps failing: " + countFaults(spell)
	for _, fault := range slices.Backward(spell.Faults[max(0, len(spell.Faults)-maxDetailed):]) {
		f.Evidence = append(f.Evidence, faultName(fault)+" at "+vocab.Instant(fault.Start()))
	}
	f.Evidence = append(f.Evidence, "if it has no other fault, this incident ends at "+vocab.Instant(spell.Until()))
	return f
}

func faultName(f reliability.Fault) string { return f[0].Kind + " " + f[0].Incident }

// countFaults sums up a spell's faults, as in "2 faults in 5 days".
func countFaults(spell reliability.Spell) string {
	const day = 24 * time.Hour
	span := spell.Last().Start().Sub(spell.Faults[0].Start())
	within := vocab.Count(int((span+day-1)/day), "day")
	if span <= 2*day {
		within = fmt.Sprintf("%d h", (span+time.Hour-1)/time.Hour)
	}
	return vocab.Count(len(spell.Faults), "fault") + " in " + within
}

// reassessUnreliable adds a further fault of the host to its open incident.
func reassessUnreliable(ec *evalContext, g *group) {
	m := g.members[0]
	spell, found := ec.unreliable[m.host]
	if !found {
		return
	}
	// A peer whose clock is ahead may have added the next fault already, so the latest need not be on the first line.
	namesLatest := func(line string) bool { return strings.HasPrefix(line, faultName(spell.Last())) }
	if slices.ContainsFunc(m.facts.Evidence, namesLatest) || slices.ContainsFunc(g.opened.Evidence, namesLatest) {
		return
	}
	g.recordFacts(ec)
	g.describe(&g.opened)
	g.savedDigest = 0
	ec.tracker.noteAmended(g, g.opened.Summary, nil)
}

func unreliableEnded(ec *evalContext, s subject) string {
	faults := reliability.Faults(ec.tracker.Outages.Of(reliability.MachineOf(s.host)))
	if len(faults) > 0 && ec.Now.Sub(faults[len(faults)-1].Start()) < reliability.Window {
		return "it no longer has enough recent faults to count as unreliable"
	}
	return "no new fault for " + vocab.Count(int(reliability.Window.Hours()/24), "day")
}

// forgiveFaults gives a host a clean record, as after a repair that kept its identity.
func forgiveFaults(t *Tracker, s subject) { t.Outages.Forgive(reliability.MachineOf(s.host)) }

// adviseReplacement changes an incident's next step if a host that it blames is unreliable, be it only through this
// fault. It cannot wait for massWait, so it goes by what is known of a mass event now.
func (t *Tracker) adviseReplacement(ec *evalContext, g *group) {
	var names []string
	var spell reliability.Spell
	for _, o := range g.ownFaults {
		faults := reliability.Faults(t.Outages.Of(o.Machine))
		found, had := reliability.LastSpell(faults, ec.Now)
		if had && ec.Now.Before(found.Until()) && !slices.Contains(names, o.Host) {
			names, spell = append(names, o.Host), found
		}
	}
	if len(names) == 0 || t.Outages.MassSince(ec.Now.Add(-reliability.MassWindow), t.pendingOutages) {
		return
	}
	advice := fmt.Sprintf("Replace %s rather than reboot it: it has had %s. ", names[0], countFaults(spell))
	if len(names) > 1 {
		advice = fmt.Sprintf("Replace %s rather than reboot them: they keep failing. ", strings.Join(names, ", "))
	}
	switch {
	case g.kind.afterReplacing == "":
		g.opened.NextStep = advice + g.opened.NextStep
	case len(names) < len(g.opened.Hosts):
		g.opened.NextStep = advice + "For the other hosts: " + g.opened.NextStep
	default:
		g.opened.NextStep = advice + g.kind.afterReplacing
	}
}

// pendingOutages iterates over the hosts and slices that are about to get an incident for being down.
func (t *Tracker) pendingOutages(yield func(reliability.Outage) bool) {
	for _, g := range t.pending {
		if g.kind.name != HostLost && g.kind.name != ChipDead && g.kind.name != SliceLost {
			continue
		}
		for _, m := range g.members {
			if !yield(g.outageOf(blame{host: m.host, slice: m.slice}, g.began)) {
				return
			}
		}
	}
}
