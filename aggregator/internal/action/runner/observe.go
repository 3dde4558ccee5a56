package runner

import (
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/action"
	"github.com/fleetmon/fleetmon/aggregator/internal/engine"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/state/journal"
	"github.com/fleetmon/fleetmon/internal/fleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// observe returns the world as it stands. Without actions, it does not look at the fleet.
func (r *Runner) observe(specs []action.Spec) action.World {
	// The time comes first, so that a pause from here on counts against any claim that rests on this view.
	w := action.World{Now: r.now(), NoDisk: r.DataDir == "", DiskProblem: r.Disk.Problem()}
	roster := r.Node.Roster()
	w.Cluster = action.Cluster{
		Members: roster.Members, Forgotten: r.Node.Forgotten, Connected: roster.Connected,
		HasSeeds: r.Node.HasSeeds, CatchingUp: roster.CatchingUp, Ahead: roster.Ahead,
	}
	if len(specs) == 0 {
		return w
	}
	if !r.Engine.Works() {
		w.Blind = "it cannot reach NATS, or has stopped checking the fleet"
	}
	r.Engine.Read(func(v query.View) {
		open := openByID(v)
		for _, in := range open {
			if in.Kind == incident.MonitorBlind {
				w.Blind = "it is missing reports; see incident " + in.ID
			}
		}
		for _, record := range v.AllRecords {
			if slices.ContainsFunc(specs, func(s action.Spec) bool { return slices.Contains(s.Kinds, record.Kind) }) {
				w.Cases = append(w.Cases, caseOf(v, record, open))
			}
		}
	})
	return w
}

// keepIncidents has the engine keep the ended incidents that an action may still be due for.
func (r *Runner) keepIncidents() {
	var kinds []string
	for _, spec := range r.settings.Actions {
		kinds = append(kinds, spec.Kinds...)
	}
	if !slices.Equal(kinds, r.keptKinds) {
		r.keptKinds = kinds
		r.Engine.Update(func(tx *engine.Tx) { tx.ActionKinds = kinds })
	}
}

func openByID(v query.View) map[string]incident.Incident {
	open := map[string]incident.Incident{}
	for _, in := range v.Tracker.Open() {
		open[in.ID] = in
	}
	return open
}

func caseOf(v query.View, record *journal.IncidentRecord, open map[string]incident.Incident) action.Case {
	c := action.Case{
		Incident: record.Incident, AcceleratorType: record.Details.AcceleratorType, Subjects: record.Details.Subjects,
	}
	if !record.Ended.IsZero() {
		return c
	}
	present, tracked := open[record.ID]
	c.Ending = !tracked || !present.ClearSince.IsZero()
	if tracked {
		c.Hosts = present.Hosts
		hosts := hostsOf(v, present)
		c.GoneAt = goneAt(v, present, hosts)
		c.Outdated = slices.ContainsFunc(hosts, func(h *fleet.Host) bool { return h.LastHeard.Before(v.SettlingSince) })
	}
	return c
}

// hostsNamed lists the hosts with a name in some slices.
func hostsNamed(v query.View, name string, in func(fleet.SliceKey) bool) []*fleet.Host {
	return slices.DeleteFunc(slices.Clone(v.Inventory.Named(name)), func(h *fleet.Host) bool {
		return !in(h.Slice.Key)
	})
}

// hostsOf lists an incident's hosts. For an incident of a slice, those are all the slice's hosts.
func hostsOf(v query.View, in incident.Incident) (hosts []*fleet.Host) {
	if slice := v.Inventory.Slice(in.Slice); slice != nil && incident.TraitsOf(in.Kind).Scope == incident.OfSlices {
		return slice.Hosts
	}
	for _, name := range in.Hosts {
		hosts = append(hosts, hostsNamed(v, name, in.Touches)...)
	}
	return hosts
}

// goneAt returns when the last of an incident's hosts left, or zero if one reports or is only stale.
func goneAt(v query.View, in incident.Incident, hosts []*fleet.Host) time.Time {
	if len(hosts) == 0 {
		return time.Time{}
	}
	last := in.Started
	for _, h := range hosts {
		state := v.Clock.Host(h)
		if state == fleetv1.HostState_HOST_STATE_UP || state == fleetv1.HostState_HOST_STATE_STALE {
			return time.Time{}
		}
		if h.LastHeard.After(last) {
			last = h.LastHeard
		}
	}
	return last
}
