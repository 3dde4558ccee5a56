package cause

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/set"
	"github.com/fleetmon/fleetmon/internal/accel"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	"github.com/fleetmon/fleetmon/internal/signature"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// The kinds of incident that bear on a run's end. Package incident declares them, and imports this one.
const (
	chipDead       = "ChipDead"
	chipDegraded   = "ChipDegraded"
	hardwareError  = "HardwareError"
	runtimeError   = "RuntimeError"
	hostLost       = "HostLost"
	sliceLost      = "SliceLost"
	slicePreempted = "SlicePreempted"
	jobStalled     = "JobStalled"
)

// sameFailureTime is how far apart the signs of one failure may be.
const sameFailureTime = time.Minute

// addIncidents adds the faults that only an incident still records, because the host has since been rebooted or has
// left the fleet.
func (a *analysis) addIncidents() {
	hasOwn := map[*runHost]bool{}
	for _, e := range slices.Concat(a.evidence, a.survived) {
		hasOwn[e.on] = hasOwn[e.on] || slices.Contains(e.incidents, chipDead)
	}
	for _, in := range a.Incidents {
		if in.Kind != chipDead && in.Kind != hardwareError && in.Kind != hostLost {
			continue
		}
		named := set.Of(in.Hosts)
		for _, s := range a.hosts {
			if !named[s.Name] || hasOwn[s] || !s.covers(in.Started) {
				continue
			}
			e := newEvidence(s, in.Started, signature.Hardware, signature.Infrastructure, "dead chip", replaceChip)
			switch {
			case in.Kind == chipDead && len(s.use.OtherChips) == 0:
			case in.Kind == hardwareError && s.Host == nil:
				e.Summary, e.Advice = "hardware error", relaunchOrReplace
			case in.Kind == hostLost && s.Host == nil:
				e.Class, e.Summary, e.Advice = HostFailure, hostWasLost, restoreHost
			default:
				continue
			}
			e.local, e.incidents = in.Kind != hardwareError, []string{in.Kind}
			a.add(e)
		}
	}
}

// coveringIncident returns the id of the incident that has already told someone of a failure, or "".
func (a *analysis) coveringIncident(v verdict) string {
	// An incident that reports the very fault comes first, and then any other that the same failure opened.
	const ofSameFault, ofSameFailure, ofSymptom, unrelated = 0, 1, 2, 3
	withDeadChip := a.hostsWhere(func(s *runHost) bool { return a.hasDeadChipBehind(v, s) })
	relation := func(in Incident) int {
		named := set.Of(in.Hosts)
		names := func(hosts []*runHost) bool {
			return len(named) == 0 || slices.ContainsFunc(hosts, func(s *runHost) bool { return named[s.Name] })
		}
		switch {
		case !in.Ended.IsZero() && in.Ended.Before(v.first.at), in.Started.After(a.Ended.Add(After)) && !a.Unwatched:
			return unrelated
		case slices.Contains(v.first.incidents, in.Kind) && names(v.first.about):
			return ofSameFault
		// A ChipDead may be older than the failure, as later deaths on its hosts join it.
		// It remains the cover if the chip comes back.
		case in.Kind == chipDead && v.blame == signature.Infrastructure && !v.first.preemption &&
			(names(withDeadChip) || in.ID == a.Earlier.CoveredBy):
			return ofSameFailure
		case v.first.preemption, in.Severity < fleetv1.Severity_SEVERITY_WARNING, !names(a.hosts),
			v.first.at.Sub(in.Started) > sameFailureTime, in.Started.Before(a.Started):
			return unrelated
		case in.Kind == runtimeError || in.Kind == jobStalled:
			return ofSymptom
		case v.blame == signature.Infrastructure &&
			slices.Contains([]string{chipDead, hardwareError, hostLost, sliceLost}, in.Kind):
			return ofSameFailure
		default:
			return unrelated
		}
	}
	var best Incident
	closest := unrelated
	for _, in := range a.Incidents {
		r := relation(in)
		order := cmp.Or(cmp.Compare(r, closest), in.Started.Compare(best.Started), cmp.Compare(in.ID, best.ID))
		if r != unrelated && order < 0 {
			best, closest = in, r
		}
	}
	return best.ID
}

// hasDeadChipBehind reports whether a host has a dead chip that is a part of a failure, though it may not come first.
func (a *analysis) hasDeadChipBehind(v verdict, s *runHost) bool {
	if s.Host == nil || !s.Host.HasChipSigns {
		return false
	}
	return slices.ContainsFunc(s.Host.Slots, func(slot *fleet.Slot) bool {
		if state, _ := a.clock.Chip(s.Host, slot); state != fleetv1.Health_HEALTH_DEAD {
			return false
		}
		died := timeOfDeath(slot)
		diedWithFailure := died.After(a.Started.Add(-readDelay)) && died.Sub(v.first.at).Abs() <= sameFailureTime
		// A dead chip's links are down, also for a run that is launched on it later.
		launchedOnIt := died.Before(a.Started) && s.holds(slot.Address) && !a.worked()
		return diedWithFailure || launchedOnIt && v.reason.Class == signature.Network
	})
}

// IsOfOtherCards reports whether an incident is about cards that a run did not hold. A card has no links to others, so
// its fault leaves alone the jobs on the rest of its host. The run may still be running, with a zero Ended.
func IsOfOtherCards(c health.Clock, r Run, in Incident) bool {
	if in.Kind != chipDead && in.Kind != chipDegraded || len(in.Hosts) == 0 {
		return false
	}
	named := set.Of(in.Hosts)
	return !slices.ContainsFunc(r.Members, func(m Member) bool {
		return named[m.Name] && !newRunHost(&r, m).holdsOnlyHealthyCards(c)
	})
}

// holdsOnlyHealthyCards reports whether the run is known to have held some of the host's cards, and those are healthy.
func (s *runHost) holdsOnlyHealthyCards(c health.Clock) bool {
	if s.Host == nil || len(s.use.OtherChips) == 0 {
		return false
	}
	return !slices.ContainsFunc(s.Host.Slots, func(slot *fleet.Slot) bool {
		state, _ := c.Chip(s.Host, slot)
		isCard := accel.TraitsOf(slot.Kind).PeerTiers
		return !isCard || s.holds(slot.Address) && state != fleetv1.Health_HEALTH_OK
	})
}
