package incident

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/accel"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Both kinds judge only the chips of a host that is up, as nothing current is known of any other.

func judgeDeath(ec *evalContext, s subject) status {
	if !ec.Up(s.host) {
		return unknown
	}
	state, _ := ec.Chip(s.host, s.slot)
	// A chip that is back without its driver has not recovered.
	degradedButUsable := state == fleetv1.Health_HEALTH_DEGRADED && s.slot.HasNodes()
	return statusOf(state == fleetv1.Health_HEALTH_DEAD, state == fleetv1.Health_HEALTH_OK || degradedButUsable)
}

func judgeDegradation(ec *evalContext, s subject) status {
	if !ec.Up(s.host) {
		return unknown
	}
	state, _ := ec.Chip(s.host, s.slot)
	if state != fleetv1.Health_HEALTH_DEGRADED {
		return statusOf(false, state == fleetv1.Health_HEALTH_OK)
	}
	_, since := ec.Degradation(s.host, s.slot)
	confirm := health.ConfirmInPlace
	// An operator may unbind a Spyre card to hand it to another driver, so that gets more time.
	if accel.TraitsOf(s.slot.Kind).NodeOptional && since == s.slot.Faults().Driverless {
		confirm = health.DriverGrace
	}
	return statusOf(s.host.LastHeard.Sub(since.First) >= confirm, false)
}

func maskDegradation(ec *evalContext, s subject) cause {
	if dead := ec.incidentOf(ChipDead, s); dead != nil {
		return causedBy(dead)
	}
	return maskByNotice(ec, s.host, degradationBegan(ec, s))
}

func maskDeath(ec *evalContext, s subject) cause { return maskByNotice(ec, s.host, deathBegan(ec, s)) }

func recordDeath(ec *evalContext, s subject) facts {
	host, slot := s.host, s.slot
	f := recordChip(ec, s, "dead", slot.Faults().SignOfDeath().Onset)
	// A chip without an address has never been seen. It is known only from the number of
	// chips that the host should have.
	if slot.Address == "" {
		absent := func(s *fleet.Slot) bool { return s.Chip == nil || s.Virtual }
		onBus := len(slices.DeleteFunc(slices.Clone(host.Slots), absent))
		f.Summary = fmt.Sprintf("%s has only %d of its %d chips", host.Name, onBus, host.Physical())
		f.Evidence[0] = fmt.Sprintf("%s, up for %d min: a chip is %s",
			hostLabel(host), int(host.Uptime.Minutes()), f.Reason)
		f.Reason = ""
	}
	return f
}

func recordDegradation(ec *evalContext, s subject) facts {
	_, since := ec.Degradation(s.host, s.slot)
	return recordChip(ec, s, "degraded", since.Onset)
}

func recordChip(ec *evalContext, s subject, state string, onset fleet.ReportID) facts {
	host, slot := s.host, s.slot
	_, reason := ec.Chip(host, slot)
	f := hostFacts(ec, host, onset)
	f.chip = slot
	f.Index = slices.Index(host.Slots, slot)
	f.Summary = fmt.Sprintf("%s (%s) on %s is %s: %s", host.ChipName(slot), slot.Address, host.Name, state, reason)
	first := fmt.Sprintf("%s, %s: %s at %s", hostLabel(host), host.ChipName(slot), slot.Kind, slot.Address)
	f.Reason = reason
	f.Evidence = slices.Concat([]string{first}, blockEvidence(host), chipEvidence(host, f.Index))
	if slot.Holder != nil {
		f.Evidence = append(f.Evidence, heldBy(slot.Holder))
		f.jobs = []fleet.JobName{host.JobOf(slot.Holder)}
	} else if len(host.Running()) > 0 && slot.HasNodes() {
		f.jobs = nil // the host's jobs use only its other chips
	}
	f.Evidence = append(f.Evidence, kernelEvidence(host, slot)...)
	return f
}

func summarizeChips(state string) func([]facts) string {
	return func(all []facts) string { return fmt.Sprintf("%d chips are %s on %s", len(all), state, listHosts(all)) }
}

// awaitChips returns a hold that waits for other chips of the slice whose fault began within one report of the
// first member's, and is not confirmed yet. A chip that leaves the PCI bus is reported at once, so its group waits
// only for others that left within a moment of it.
func awaitChips(began func(*evalContext, subject) time.Time) func(*evalContext, *group) bool {
	const oneReport, moment = 1100 * time.Millisecond, 300 * time.Millisecond
	return func(ec *evalContext, g *group) bool {
		if ec.Now.Sub(g.began) > oneReport {
			return false
		}
		first := g.members[0].subject
		beganTogether := func(s subject) bool {
			apart := began(ec, s).Sub(began(ec, first)).Abs()
			if first.slot.Faults().Missing.Active() {
				return s.slot.Faults().Missing.Active() && s.slot.WasWhole && !s.slot.Virtual && apart <= moment
			}
			return apart <= oneReport
		}
		return slices.ContainsFunc(first.host.Slice.Hosts, func(h *fleet.Host) bool {
			return h.HasChipSigns && slices.ContainsFunc(h.Slots, func(slot *fleet.Slot) bool {
				s := subject{host: h, slot: slot}
				return beganTogether(s) && ec.tracker.tracked[tracking{g.kind.name, s}] == nil
			})
		})
	}
}

func deathBegan(_ *evalContext, s subject) time.Time { return s.slot.Faults().SignOfDeath().First }

func degradationBegan(ec *evalContext, s subject) time.Time {
	_, since := ec.Degradation(s.host, s.slot)
	return since.First
}
