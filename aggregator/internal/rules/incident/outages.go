package incident

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/reliability"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
)

// This file keeps Tracker.Outages in step with the open incidents. Every aggregator does so for every incident,
// whoever opened it, and their records merge.

const (
	// blameTime is for how long after a group has changed its blame is looked at again. An excuse may come late.
	blameTime = 2 * recentNotice
	// orphanWait is how long an outage stays open without a member of an incident that could end it.
	orphanWait = 2 * unknownMemberWait
)

// groupOutages is what a group needs to record its outages.
type groupOutages struct {
	// blamedSince is when its blame was first looked at after its last change. It is zero until then.
	blamedSince time.Time
	// ownFaults has the outages that it last counted against their machines.
	ownFaults []reliability.Outage
}

// departure is a member that has left an open incident.
type departure struct {
	group  *group
	member *member
}

// recordOutages puts the members of an open group in the table, if the group has changed of late.
func (t *Tracker) recordOutages(ec *evalContext, g *group) {
	g.blamedSince = cmp.Or(g.blamedSince, ec.Now)
	if g.kind.blame == nil || ec.Now.Sub(g.blamedSince) > blameTime {
		return
	}
	before := g.ownFaults
	g.ownFaults = nil
	suspects := 0
	for _, m := range g.members {
		if m.goneReason() != "" {
			continue
		}
		for _, b := range g.kind.blame(ec, g, m) {
			if b.began.IsZero() {
				continue
			}
			o := g.outageOf(b, ec.Now)
			known, isKnown := t.Outages.Get(o.Key)
			if o.Excuse == reliability.Suspect {
				suspects++
			}
			// A member can fail again before it has left. That says nothing of the outage with which it came.
			failedAgain := isKnown && b.down && o.Start.Sub(known.Start) > ec.Stale
			if failedAgain || !isKnown && o.Excuse == reliability.Suspect && suspects > maxDetailed {
				continue
			}
			t.Outages.Put(o)
			m.downSince = cmp.Or(m.downSince, b.began)
			if o.Excuse == reliability.NoExcuse {
				g.ownFaults = append(g.ownFaults, o)
			}
		}
	}
	t.clearFormerCulprits(g, before)
}

// clearFormerCulprits excuses the machines that later evidence no longer blames for the failure of a group's run.
func (t *Tracker) clearFormerCulprits(g *group, before []reliability.Outage) {
	for _, o := range before {
		if o.Run == "" || o.Run != g.opened.Run {
			continue
		}
		r := t.Runs.Get(o.Run)
		if r != nil && (!slices.Contains(r.Suspects, o.Host) || !failedOfOwnHardware(r, o.Host)) {
			o.Excuse, o.Revision = reliability.Suspect, g.opened.Amendments+1
			t.Outages.Put(o)
		}
	}
}

func (g *group) outageOf(b blame, now time.Time) reliability.Outage {
	o := reliability.Outage{
		Key:      reliability.Key{Incident: g.opened.ID, Run: b.run},
		Kind:     g.kind.name,
		Opened:   g.opened.Started,
		Start:    b.began.UTC(),
		Excuse:   b.excuse,
		Revision: g.opened.Amendments,
	}
	if b.began.After(now) { // a peer's clock is ahead
		o.Start = now.UTC()
	}
	if !b.down {
		o.End = o.Start
	}
	if b.host != nil {
		o.Machine, o.Slice = reliability.MachineOf(b.host), b.host.Slice.Key
	} else {
		o.Slice, o.Hosts = b.slice.Key, len(b.slice.Hosts)
	}
	return o
}

func outageKey(g *group, h *fleet.Host) reliability.Key {
	return reliability.Key{Incident: g.opened.ID, Machine: reliability.MachineOf(h)}
}

// membersOutages returns the keys of the outages that members of open groups can still end.
func (t *Tracker) membersOutages() map[reliability.Key]bool {
	keys := map[reliability.Key]bool{}
	for _, g := range t.open {
		for _, m := range g.members {
			if m.host != nil {
				keys[outageKey(g, m.host)] = true
			}
		}
	}
	return keys
}

// Recovering gives the time of recovery for each outage whose members are all well again, and only wait to leave their
// incident.
func (t *Tracker) Recovering() map[reliability.Key]time.Time {
	recovered, faulty := map[reliability.Key]time.Time{}, map[reliability.Key]bool{}
	for _, g := range t.open {
		for _, m := range g.members {
			if m.host != nil {
				key := outageKey(g, m.host)
				recovered[key] = fleet.Later(recovered[key], m.healthySince)
				faulty[key] = faulty[key] || m.healthySince.IsZero()
			}
		}
	}
	maps.DeleteFunc(recovered, func(key reliability.Key, _ time.Time) bool { return faulty[key] })
	return recovered
}

// endOutages ends the outage of each machine whose last member has left its incident. It ends at the recovery, and
// not after the wait that followed.
func (t *Tracker) endOutages(now time.Time) {
	if len(t.departures) == 0 {
		return
	}
	lasting := t.membersOutages()
	ended := map[reliability.Key]reliability.Outage{}
	for _, d := range t.departures {
		g, m := d.group, d.member
		o, found := t.Outages.Get(outageKey(g, m.host))
		if !found || lasting[o.Key] {
			continue
		}
		end := cmp.Or(m.healthySince, now)
		// Unless the aggregator has restarted, the length is by a clock that is never stepped.
		if m.downSince.Sub(o.Start).Abs() < time.Millisecond {
			end = o.Start.Add(end.Sub(m.downSince))
		}
		o.End = fleet.Later(fleet.Later(end, o.Start), ended[o.Key].End)
		o.Withdrawn = g.sameAs != "" && t.tracked[tracking{g.kind.name, m.subject}] != nil
		ended[o.Key] = o
	}
	t.departures = nil
	for _, o := range ended {
		t.Outages.Put(o)
	}
}

// endOrphans ends the outages that no member stands for, as when a peer has died, or a host went during a restart.
func (t *Tracker) endOrphans(now time.Time) {
	if now.Sub(t.lastOrphanSearchAt) < orphanWait {
		return
	}
	lasting := t.membersOutages()
	orphans := map[reliability.Key]bool{}
	for _, key := range t.Outages.Ongoing() {
		if lasting[key] {
			continue
		}
		if !t.orphans[key] {
			orphans[key] = true
			continue
		}
		o, _ := t.Outages.Get(key)
		in, _ := t.past.Find(key.Incident)
		o.End = fleet.Later(cmp.Or(in.Ended, t.lastOrphanSearchAt), o.Start)
		t.Outages.Put(o)
	}
	t.orphans, t.lastOrphanSearchAt = orphans, now
}

// earlierIncidents describes what else is on the record of the machines that a new incident names, or returns "".
func (t *Tracker) earlierIncidents(g *group) string {
	var last reliability.Outage
	ids := map[string]bool{}
	for _, m := range g.members {
		for _, h := range m.facts.named {
			for _, o := range t.Outages.Of(reliability.MachineOf(h)) {
				if o.Incident == g.opened.ID || o.Withdrawn {
					continue
				}
				ids[o.Incident] = true
				if cmp.Or(o.Opened.Compare(last.Opened), cmp.Compare(o.Incident, last.Incident)) > 0 {
					last = o
				}
			}
		}
	}
	if len(ids) == 0 {
		return ""
	}
	return fmt.Sprintf("%s on the same hardware, the last %s %s at %s",
		vocab.Count(len(ids), "earlier incident"), last.Kind, last.Incident, vocab.Instant(last.Opened))
}
