package incident

import (
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/reliability"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/signature"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// This file says, for each kind, what a member's fault means for the record of its machines.

// blame is the part of one machine, or of a whole slice, in an incident.
type blame struct {
	// Either host or slice is set.
	host  *fleet.Host
	slice *fleet.Slice
	// began is the first sign of the fault.
	began time.Time
	// down says that the machine is of no use until the member recovers.
	down   bool
	excuse reliability.Excuse
	// run is the id of the run that the machine's own fault ended.
	run string
}

// blameHostLoss counts a silent host against itself, unless its going was announced or asked for.
func blameHostLoss(ec *evalContext, _ *group, m *member) []blame {
	h := m.host
	if ec.Heard(h) {
		return nil
	}
	b := blame{host: h, began: h.LastHeard, down: true}
	// The first host to go in a preemption or a shutdown may have had no time to say so.
	othersFollowed := !h.Slice.Live() && h.Slice.LastHeard.Sub(h.LastHeard) < recentNotice
	switch {
	case ec.refusal(h) != "":
		b.excuse = reliability.Refused
	case ec.UnderNotice(h) && h.Notice.First.Sub(h.LastHeard) < recentNotice:
		b.excuse = excuseOfNotice(h.Notice)
	case h.SaidGoodbye, othersFollowed && h.Slice.Stopped:
		b.excuse = reliability.Stopped
	case othersFollowed && ec.preempted(h):
		b.excuse = reliability.Preempted
	}
	return []blame{b}
}

func excuseOfNotice(n fleet.Notice) reliability.Excuse {
	switch {
	case n.Preemption:
		return reliability.Preempted
	case n.Removal != "":
		return reliability.Stopped
	default:
		return reliability.Maintenance
	}
}

// blameSliceLoss counts against no machine. But the slice's hosts may be a part of a mass event.
func blameSliceLoss(ec *evalContext, _ *group, m *member) []blame {
	s := m.slice
	if s.Live() {
		return nil
	}
	b := blame{slice: s, began: s.LastHeard, excuse: reliability.WholeSlice}
	if i := slices.IndexFunc(s.Hosts, ec.UnderNotice); i >= 0 {
		b.excuse = excuseOfNotice(s.Hosts[i].Notice)
	} else if ec.refusal(s.Hosts[0]) != "" {
		b.excuse = reliability.Refused
	}
	return []blame{b}
}

func blamePreemption(ec *evalContext, g *group, m *member) []blame {
	b := blame{slice: m.slice, began: g.opened.Started, excuse: reliability.Preempted}
	if i := slices.IndexFunc(m.slice.Hosts, ec.UnderNotice); i >= 0 {
		b.excuse = excuseOfNotice(m.slice.Hosts[i].Notice)
	}
	return []blame{b}
}

func blameDeath(ec *evalContext, _ *group, m *member) []blame {
	// A chip that has recovered may still have the sign of a much older error.
	if judgeDeath(ec, m.subject) != faulty {
		return nil
	}
	return []blame{{host: m.host, began: deathBegan(ec, m.subject), down: true}}
}

// blameDegradation counts a fault without downtime, as the chip works.
func blameDegradation(ec *evalContext, _ *group, m *member) []blame {
	return []blame{{host: m.host, began: degradationBegan(ec, m.subject)}}
}

// blameHardware counts a fault without downtime, as the host stays up. One bad host can make the others of its job log
// an error too. So of several, only the origin counts, and any with an error of its own memory or PCIe link.
func blameHardware(_ *evalContext, g *group, m *member) []blame {
	b := blame{host: m.host, began: m.host.Hardware.First}
	if len(g.opened.Hosts) > 1 && g.opened.Origin != m.host.Name && !m.host.HasLocalError() {
		b.excuse = reliability.Suspect
	}
	return []blame{b}
}

// blameNobody notes the hosts that a symptom names as mere suspects.
func blameNobody(_ *evalContext, g *group, m *member) (blames []blame) {
	for _, h := range m.facts.named {
		blames = append(blames, blame{host: h, began: g.opened.Started, excuse: reliability.Suspect})
	}
	return blames
}

// blameFailure counts a run's failure against a host if the first fault was in that host's own hardware.
func blameFailure(ec *evalContext, g *group, m *member) (blames []blame) {
	r := ec.failures[*m.job].worst
	if r == nil || r.ID != g.opened.Run {
		return nil
	}
	for _, h := range ec.suspectsOf(r) {
		if failedOfOwnHardware(r, h.Name) {
			blames = append(blames, blame{host: h, began: r.First.At, run: r.ID})
		} else {
			blames = append(blames, blame{host: h, began: g.opened.Started, excuse: reliability.Suspect})
		}
	}
	return blames
}

// failedOfOwnHardware reports whether a run's first fault was in the hardware of one of its suspects. A link between
// chips is not, as it has two ends.
func failedOfOwnHardware(r *run.Record, suspect string) bool {
	if !blamesInfrastructure(r) || r.Class != signature.Hardware && r.Class != signature.Power || r.First == nil {
		return false
	}
	role := signature.Of(&fleetv1.LogFault{Kind: r.First.Signature}).Role
	return role != signature.Symptom && role != signature.Complaint && slices.Contains(r.First.Hosts, suspect)
}
