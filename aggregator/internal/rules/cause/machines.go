package cause

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/signature"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// The classes of cause that no log message has.
const (
	// HostFailure is for a host that was lost, rebooted or shut down.
	HostFailure signature.Class = "host"
	// Preemption is for a run whose hosts the cloud took.
	Preemption signature.Class = "preemption"
)

// noticeTime is how soon after a notice of maintenance a job must end to have been stopped for it. Such a notice can
// come an hour early.
const noticeTime = 2 * time.Minute

// These are the summaries of a HostFailure.
const (
	hostWasLost     = "host was lost"
	hostRebooted    = "host rebooted"
	hostWasShutDown = "host or its agent was shut down"
	hostWasRemoved  = "host was removed from the fleet"
)

// pluralSummaries words each of those for several hosts.
var pluralSummaries = map[string]string{
	hostWasLost:     "hosts were lost",
	hostRebooted:    "hosts rebooted",
	hostWasShutDown: "hosts or their agents were shut down",
	hostWasRemoved:  "hosts were removed from the fleet",
}

const (
	relaunchOrReplace = "Relaunch from the last checkpoint. If {host} fails again, have it replaced."
	restoreHost       = "Restart or replace {host}, and relaunch from the last checkpoint."
	replaceChip       = "Reboot {host}, or have it replaced if the chip does not come back. " +
		"Then relaunch from the last checkpoint."
	awaitSlice = "Relaunch from the last checkpoint when the slice is back, or has been recreated."
)

// addMachineFaults adds what happened to a host itself, and to its chips.
func (a *analysis) addMachineFaults(s *runHost) {
	if s.Host == nil {
		return
	}
	a.addNotice(s)
	a.addAbsence(s)
	if !s.Host.HasChipSigns && a.clock.Up(s.Host) {
		return
	}
	// What the chips showed before the cloud took their host is attributed to its shutdown.
	if a.clock.Host(s.Host) == fleetv1.HostState_HOST_STATE_PREEMPTED && !s.Host.LastHeard.After(s.until) {
		return
	}
	for _, slot := range s.Host.Slots {
		if s.holds(slot.Address) || a.lostAtLaunch(s, slot) {
			a.addChipFault(s, slot)
		}
	}
}

// lostAtLaunch reports whether a chip went after the run began, and before any report could show the run holding it.
// The run is taken to have needed that chip if it took all that the host had left.
func (a *analysis) lostAtLaunch(s *runHost, slot *fleet.Slot) bool {
	went := cmp.Or(slot.Faults().Missing, slot.Faults().NodeMissing).First
	if !slot.WasWhole || went.Before(a.Started.Add(-readDelay)) || went.After(s.firstHeld) {
		return false
	}
	leftAlone := func(other *fleet.Slot) bool { return other.HasNodes() && !s.holds(other.Address) }
	return !slices.ContainsFunc(s.Host.Slots, leftAlone)
}

// addNotice adds a notice from the cloud on which the job was stopped before its host went.
func (a *analysis) addNotice(s *runHost) {
	notice, end := s.Host.Notice, cmp.Or(s.releasedAt, a.Ended)
	if !notice.Active() || notice.First.Sub(end) > lateSignTime || notice.Last.Before(s.from) {
		return
	}
	gone := a.clock.Host(s.Host) == fleetv1.HostState_HOST_STATE_PREEMPTED && !s.Host.LastHeard.After(s.until)
	stoppedForIt := end.Sub(notice.First) <= noticeTime ||
		(notice.Preemption || notice.Removal != "") && a.clock.UnderNotice(s.Host)
	if !gone && !stoppedForIt {
		return
	}
	e := preemptionAt(s, notice.First, notice)
	// Maintenance may be announced long before, so the job may have ended by itself while nobody watched.
	e.supporting = a.Unwatched && !s.released() && (!notice.Preemption || notice.First.After(s.Host.LastHeard))
	if end.Sub(notice.First) > noticeTime {
		e.at = fleet.Earlier(end, s.Host.LastHeard)
	}
	// The job may well work on between the notice and its end, so that does not show that it survived.
	if !s.released() && a.advanced.Sub(s.Host.LastHeard) >= survivalTime {
		return
	}
	a.evidence = append(a.evidence, e)
}

func preemptionAt(s *runHost, at time.Time, notice fleet.Notice) *evidence {
	summary := "preempted by the cloud"
	switch {
	case notice.Preemption || !notice.Active():
	case notice.Removal != "":
		summary = "node removed by Kubernetes"
	default:
		summary = "stopped by the cloud for maintenance"
	}
	e := newEvidence(s, at, Preemption, signature.Infrastructure, summary, awaitSlice)
	e.local, e.preemption, e.incidents = true, true, []string{slicePreempted}
	return e
}

// foundPreempted reports whether a host's slice was judged to be preempted while the host was away for a reboot.
func (a *analysis) foundPreempted(s *runHost, reboot fleet.Sign) bool {
	return slices.ContainsFunc(a.Incidents, func(in Incident) bool {
		whileAway := in.Started.After(reboot.First) && !in.Started.After(reboot.Last)
		return in.Kind == slicePreempted && whileAway && slices.Contains(in.Hosts, s.Name)
	})
}

// addAbsence adds a host that went away, or rebooted, while the run held its chips.
func (a *analysis) addAbsence(s *runHost) {
	h := s.Host
	add := func(e *evidence) {
		e.local = true
		// Without a witness, it is not known that the run lasted until the host went.
		e.supporting = e.supporting || a.Unwatched
		if !e.preemption {
			e.incidents = []string{hostLost, sliceLost}
		}
		if !e.at.Before(s.from) {
			a.add(e)
		}
	}
	failure := func(at time.Time, summary, advice string) *evidence {
		return newEvidence(s, at, HostFailure, signature.Infrastructure, summary, advice)
	}
	for _, sign := range h.Signs {
		if sign.Kind != fleet.RebootSign || sign.First.After(cmp.Or(s.lastHeld, a.Ended)) ||
			sign.First.Before(a.Started) {
			continue
		}
		if sign.Announced || a.foundPreempted(s, sign) {
			add(preemptionAt(s, sign.First, fleet.Notice{Span: fleet.Span{First: sign.First}}))
		} else {
			add(failure(sign.First, hostRebooted, relaunchOrReplace))
		}
	}
	if s.released() || h.LastHeard.After(s.until) {
		return
	}
	switch state := a.clock.Host(h); {
	case state == fleetv1.HostState_HOST_STATE_PREEMPTED:
		add(preemptionAt(s, h.LastHeard, h.Notice))
	case state == fleetv1.HostState_HOST_STATE_LOST:
		add(failure(h.LastHeard, hostWasLost, restoreHost))
	// An agent also says goodbye when it is only upgraded, and when a user deletes the slice.
	case state == fleetv1.HostState_HOST_STATE_STOPPED && !h.Slice.Stopped:
		e := failure(h.LastHeard, hostWasShutDown, restoreHost)
		e.supporting = !a.clock.Missed(h) && h.Retired == ""
		add(e)
	case h.Retired != "" && state != fleetv1.HostState_HOST_STATE_STOPPED:
		add(failure(h.LastHeard, hostWasRemoved, relaunchOrReplace))
	}
}

// timeOfDeath is when the strongest sign that a chip is dead was first seen.
func timeOfDeath(slot *fleet.Slot) time.Time {
	return slot.Faults().SignOfDeath().First
}

func (a *analysis) addChipFault(s *runHost, slot *fleet.Slot) {
	var e *evidence
	switch state, reason := a.clock.Chip(s.Host, slot); state {
	case fleetv1.Health_HEALTH_DEAD:
		died := timeOfDeath(slot)
		e = newEvidence(s, died, signature.Hardware, signature.Infrastructure, "dead chip ("+reason+")", replaceChip)
		e.local, e.incidents = true, []string{chipDead}
		if died.Before(a.Started) && !a.worked() {
			// The run was launched on a host that was already broken.
			e.at, e.supporting, e.chip = a.Started, true, slot.Address
			a.add(e)
			return
		}
		// A job that has not worked since may be left waiting for long, with no core to show that it is stuck.
		if died.After(a.Started) && !died.After(s.from) && fleet.Later(a.advanced, a.busy).Sub(died) < survivalTime {
			e.chip = slot.Address
			a.add(e)
			return
		}
	case fleetv1.Health_HEALTH_DEGRADED:
		_, since := a.clock.Degradation(s.Host, slot)
		e = newEvidence(s, since.First, signature.Hardware, signature.Infrastructure,
			"degraded chip ("+reason+")", relaunchOrReplace)
		e.supporting, e.incidents = true, []string{chipDegraded}
		if !a.stoppedAt(e) {
			return
		}
	default:
		return
	}
	e.chip = slot.Address
	if s.covers(e.at) {
		a.add(e)
	}
}
