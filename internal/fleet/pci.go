package fleet

import (
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/accel"
	"github.com/fleetmon/fleetmon/internal/accel/pairing"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// observePCI updates the host's slots from the chips that a report lists on the PCI bus.
func (h *Host) observePCI(chips []*fleetv1.BusChip, now time.Time) {
	rank := func(slot *Slot) int {
		return slices.IndexFunc(chips, func(c *fleetv1.BusChip) bool { return c.GetPciAddress() == slot.Address })
	}
	h.Slots = slices.DeleteFunc(h.Slots, func(s *Slot) bool { return s.Virtual && rank(s) < 0 })
	for _, chip := range chips {
		if slices.ContainsFunc(h.Slots, func(s *Slot) bool { return s.Address == chip.GetPciAddress() }) {
			continue
		}
		// A new address fills an empty slot first: the chip may only have moved.
		i := slices.IndexFunc(h.Slots, func(s *Slot) bool { return s.Address == "" })
		if i < 0 {
			i = slices.IndexFunc(h.Slots, func(s *Slot) bool { return rank(s) < 0 })
		}
		if i < 0 || chip.GetVirtual() {
			i = len(h.Slots)
			h.Slots = append(h.Slots, &Slot{})
		}
		h.gapsRanked = false // the chip may belong in another gap than this one
		*h.Slots[i] = Slot{
			Address:    chip.GetPciAddress(),
			Kind:       chip.GetKind(),
			Virtual:    chip.GetVirtual(),
			lastNumber: pairing.None,
		}
	}
	// Virtual functions come and go, so no number of chips is expected of a host that has only those.
	if slices.ContainsFunc(h.Slots, func(s *Slot) bool { return s.Address != "" }) {
		h.virtualOnly = !slices.ContainsFunc(h.Slots, func(s *Slot) bool { return s.Address != "" && !s.Virtual })
	}
	h.Slots = slices.DeleteFunc(h.Slots, func(s *Slot) bool { return h.virtualOnly && s.Address == "" })
	// Add empty slots for the expected chips that were never seen. Even if an operator has lowered the expected
	// count, there is a slot for each chip of the host's block. Otherwise the chips' ranks would shift.
	slotsWanted := max(h.chipsExpected, min(h.Geometry.Block.Volume(), transport.MaxChips))
	for !h.virtualOnly && h.chipsExpected > 0 && h.Physical() < slotsWanted {
		h.Slots = append(h.Slots, &Slot{lastNumber: pairing.None})
		h.gapsRanked = false
	}

	complete := true
	for _, slot := range h.Slots {
		var chip *fleetv1.BusChip
		if i := rank(slot); i >= 0 {
			chip = chips[i]
		} else if slot.Kind == "" && len(chips) > 0 {
			slot.Kind = chips[0].GetKind()
		}
		slot.observe(chip, now, h.ReportID())
		inOrder := slot.HasNodes() || slot.Chip != nil && accel.TraitsOf(slot.Kind).OrderedByAddress
		complete = complete && (inOrder || unseen(slot) && !h.gapsRanked)
	}
	// The agent sorts TPUs by device node, so its order can be adopted only when every chip that was seen has one.
	if complete {
		// Chips that were never seen go last, until their true position is known.
		order := func(s *Slot) int {
			if unseen(s) {
				return len(chips)
			}
			return rank(s)
		}
		slices.SortStableFunc(h.Slots, func(a, b *Slot) int { return order(a) - order(b) })
		if !h.Ranked() {
			h.placeSeenSlots(ranksByNode(chips, len(h.Slots)))
		}
	}
	h.updateExcused()
}

// Physical counts the slots that are not for virtual functions.
func (h *Host) Physical() (n int) {
	for _, slot := range h.Slots {
		if !slot.Virtual {
			n++
		}
	}
	return n
}

// updateExcused updates Slot.Excused. An operator says that a chip is gone for good either by forgetting it, or by lowering
// the host's count of expected chips. A lowered count excuses the faulty chips once there are that many healthy ones.
func (h *Host) updateExcused() {
	healthy := 0
	for _, slot := range h.Slots {
		if !slot.Faulty() && !slot.Virtual {
			healthy++
		}
	}
	lowered := h.chipsExpected > 0 && h.chipsExpected != h.Geometry.Block.Volume()
	for _, slot := range h.Slots {
		allowedByCount := lowered && slot.Faulty() && !slot.Virtual && (slot.Excused || healthy >= h.chipsExpected)
		slot.Excused = slot.Forgotten || allowedByCount
	}
}

// observeHolders gives each slot the process that has its chip open.
func (h *Host) observeHolders(holders []*fleetv1.Holder) {
	for _, slot := range h.Slots {
		if slot.Faults().Missing.Active() || !slot.HasNodes() {
			continue // the job may die with the chip, and the incident should still name it
		}
		before := slot.Holder
		slot.Holder = nil
		for _, holder := range holders {
			if slot.AnyFunction(func(f *fleetv1.BusFunction) bool { return slices.Contains(holder.GetNodes(), f.GetNode()) }) {
				slot.Holder = holder
				break
			}
		}
		if slot.Holder != nil && before != nil && slot.Holder.GetPid() != before.GetPid() {
			h.forgetRuntime()
		}
	}
}
