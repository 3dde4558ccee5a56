package query

import (
	"github.com/fleetmon/fleetmon/internal/fleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// sliceCondition sums up a slice in one word: the first case below that applies. All lists, screens, pages and
// metrics show this value, so they cannot disagree.
func (v View) sliceCondition(s *fleet.Slice, probs problems) fleetv1.SliceCondition {
	var quarantined, unknown bool
	for _, h := range s.Hosts {
		if h.Quarantine.Incident != "" &&
			v.hostCondition(h, probs) == fleetv1.HostCondition_HOST_CONDITION_QUARANTINED {
			quarantined = true
		}
		unknown = unknown || v.Clock.Up(h) && (v.chipFaultsOf(h).unknown || h.Unreported)
	}
	state := v.Clock.Slice(s)
	alarm := probs.sliceAlarms[s.Label]
	gone := state == fleetv1.SliceState_SLICE_STATE_PREEMPTED || state == fleetv1.SliceState_SLICE_STATE_STOPPED
	switch {
	case state == fleetv1.SliceState_SLICE_STATE_BROKEN:
		return fleetv1.SliceCondition_SLICE_CONDITION_BROKEN
	case state == fleetv1.SliceState_SLICE_STATE_LOST:
		return fleetv1.SliceCondition_SLICE_CONDITION_LOST
	case quarantined:
		return fleetv1.SliceCondition_SLICE_CONDITION_QUARANTINED
	case alarm == criticalAlarm:
		return fleetv1.SliceCondition_SLICE_CONDITION_CRITICAL
	case probs.stalled[s] && !gone:
		return fleetv1.SliceCondition_SLICE_CONDITION_STALLED
	case state == fleetv1.SliceState_SLICE_STATE_DEGRADED:
		return fleetv1.SliceCondition_SLICE_CONDITION_DEGRADED
	case alarm == warningAlarm:
		return fleetv1.SliceCondition_SLICE_CONDITION_WARNING
	case state == fleetv1.SliceState_SLICE_STATE_PREEMPTED:
		return fleetv1.SliceCondition_SLICE_CONDITION_PREEMPTED
	case state == fleetv1.SliceState_SLICE_STATE_STOPPED:
		return fleetv1.SliceCondition_SLICE_CONDITION_STOPPED
	case probs.withStragglers[s]:
		return fleetv1.SliceCondition_SLICE_CONDITION_STRAGGLER
	case unknown:
		return fleetv1.SliceCondition_SLICE_CONDITION_UNSPECIFIED
	case alarm == recoveringAlarm:
		return fleetv1.SliceCondition_SLICE_CONDITION_RECOVERING
	case state == fleetv1.SliceState_SLICE_STATE_FORMING:
		return fleetv1.SliceCondition_SLICE_CONDITION_FORMING
	case state == fleetv1.SliceState_SLICE_STATE_OK:
		return fleetv1.SliceCondition_SLICE_CONDITION_OK
	default:
		return fleetv1.SliceCondition_SLICE_CONDITION_UNSPECIFIED
	}
}

// hostCondition sums up a host in one word, as sliceCondition does for a slice.
func (v View) hostCondition(h *fleet.Host, probs problems) fleetv1.HostCondition {
	state := v.Clock.Host(h)
	chips := v.chipFaultsOf(h)
	alarm := probs.hostAlarms[hostName{h.Slice.Label, h.Name}]
	switch {
	case state == fleetv1.HostState_HOST_STATE_LOST:
		return fleetv1.HostCondition_HOST_CONDITION_LOST
	case state == fleetv1.HostState_HOST_STATE_PREEMPTED:
		return fleetv1.HostCondition_HOST_CONDITION_PREEMPTED
	case state == fleetv1.HostState_HOST_STATE_STOPPED:
		return fleetv1.HostCondition_HOST_CONDITION_STOPPED
	case chips.dead:
		return fleetv1.HostCondition_HOST_CONDITION_BROKEN
	case h.Quarantine.Incident != "":
		return fleetv1.HostCondition_HOST_CONDITION_QUARANTINED
	case state == fleetv1.HostState_HOST_STATE_STALE:
		return fleetv1.HostCondition_HOST_CONDITION_STALE
	case alarm == criticalAlarm:
		return fleetv1.HostCondition_HOST_CONDITION_CRITICAL
	case probs.suspects[h]:
		return fleetv1.HostCondition_HOST_CONDITION_SUSPECT
	case chips.degraded:
		return fleetv1.HostCondition_HOST_CONDITION_DEGRADED
	case alarm == warningAlarm:
		return fleetv1.HostCondition_HOST_CONDITION_WARNING
	case probs.stragglers[h]:
		return fleetv1.HostCondition_HOST_CONDITION_STRAGGLER
	case chips.unknown || h.Unreported || state != fleetv1.HostState_HOST_STATE_UP:
		return fleetv1.HostCondition_HOST_CONDITION_UNSPECIFIED
	case alarm == recoveringAlarm:
		return fleetv1.HostCondition_HOST_CONDITION_RECOVERING
	default:
		return fleetv1.HostCondition_HOST_CONDITION_UP
	}
}

// chipFaults says which kinds of fault a host's chips have.
type chipFaults struct{ dead, degraded, unknown bool }

// chipFaultsOf finds the kinds of fault among a host's chips, leaving out those that an operator excused. A host
// without any chip counts as unknown.
func (v View) chipFaultsOf(h *fleet.Host) chipFaults {
	found := chipFaults{unknown: len(h.Slots) == 0}
	if v.Clock.AllChipsOK(h) {
		return found
	}
	for _, slot := range h.Slots {
		health, _ := v.Clock.Chip(h, slot)
		found.dead = found.dead || health == fleetv1.Health_HEALTH_DEAD
		found.degraded = found.degraded || health == fleetv1.Health_HEALTH_DEGRADED
		found.unknown = found.unknown || health == fleetv1.Health_HEALTH_UNSPECIFIED && !slot.Excused
	}
	return found
}
