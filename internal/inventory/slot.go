package inventory

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/bus"
	"github.com/fleetmon/fleetmon/internal/pairing"
	"github.com/fleetmon/fleetmon/internal/spyre"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Slot is the place of one chip on a host, whether or not the chip is in it.
type Slot struct {
	// Address is empty for a chip that is expected and was never seen.
	Address string
	Kind    string
	// Virtual marks a function that may come and go. It has a slot only while it is there.
	Virtual bool
	// Chip is what the last read of the bus showed, or nil if the chip was not there.
	Chip *fleetv1.BusChip

	// Missing spans the reads in which the chip, or a function of it, was off the bus.
	Missing Span
	// NodeMissing spans the reads in which a node that should be there was not.
	NodeMissing Span
	// Mute spans those in which its config space read as all ones, and Condemned those in which its driver called it dead.
	Mute, Condemned Span
	// WasWhole and HadNodes say what was seen since the host booted.
	WasWhole, HadNodes bool

	// Holder has the chip open. For a chip without nodes, it is the last that had.
	Holder *fleetv1.Holder
	// Runtime has no devices if the latest report had none for this chip.
	Runtime pairing.Chip
	// Excused says that the chip is amiss, and the operator has accepted that: by a
	// lower count of chips, or for this one, which is then Forgiven until it is well.
	Excused, Forgiven bool
	Wear

	lastNumber int
	history    *history
}

// AllFunctions reports whether the chip is on the bus and each of its functions matches.
func (s *Slot) AllFunctions(match func(*fleetv1.BusFunction) bool) bool {
	return s.Chip != nil && !slices.ContainsFunc(s.Chip.GetFunctions(), func(f *fleetv1.BusFunction) bool { return !match(f) })
}

// AnyFunction reports whether one of the chip's functions on the bus matches.
func (s *Slot) AnyFunction(match func(*fleetv1.BusFunction) bool) bool {
	return slices.ContainsFunc(s.Chip.GetFunctions(), match)
}

// Amiss reports whether the last read of the bus missed the chip or a part of it, or showed it dead.
func (s *Slot) Amiss() bool {
	return s.Missing.Active() || s.NodeMissing.Active() || s.Mute.Active() || s.Condemned.Active()
}

// HasNodes reports whether the chip is on the bus with all its device nodes.
func (s *Slot) HasNodes() bool { return s.AllFunctions((*fleetv1.BusFunction).GetNodePresent) }

func (s *Slot) observe(chip *fleetv1.BusChip, now time.Time, mark Mark) {
	s.Chip = chip
	frozen := cmp.Or(s.Mute.First, s.Missing.First)
	whole := chip != nil && len(chip.GetFunctions()) >= int(chip.GetFunctionsExpected())
	hasNodes := whole && s.HasNodes()
	// A card that is unbound or handed to another driver, as for virtual functions, loses its node and is well.
	if s.Virtual || s.Kind == spyre.Kind && s.AllFunctions(func(f *fleetv1.BusFunction) bool { return f.GetNode() == "" }) {
		s.HadNodes = false
	}
	nodesDue := s.HadNodes || whole && s.AllFunctions(func(f *fleetv1.BusFunction) bool { return f.GetDriver() != "" && f.GetNode() != "" })
	s.Missing.observe(!whole, now, mark)
	s.NodeMissing.observe(nodesDue && !hasNodes && !s.Virtual, now, mark)
	// A file that could not be read is no recovery.
	if mute := s.AnyFunction(readsAsOnes); mute || !s.AnyFunction(func(f *fleetv1.BusFunction) bool { return f.Answers == nil }) {
		s.Mute.observe(mute, now, mark)
	}
	if chip == nil || s.AnyFunction(func(f *fleetv1.BusFunction) bool { return f.GetDriverStatus() != "" }) {
		s.Condemned.observe(s.AnyFunction(func(f *fleetv1.BusFunction) bool { return f.GetDriverStatus() == "DEAD" }), now, mark)
	}
	if s.WasWhole && !frozen.IsZero() && !s.Mute.Active() && !s.Missing.Active() {
		s.thaw(frozen, now, mark)
	}
	s.WasWhole, s.HadNodes = s.WasWhole || whole, s.HadNodes || hasNodes
	s.Forgiven = s.Forgiven && (s.Amiss() || !hasNodes)
}

func readsAsOnes(f *fleetv1.BusFunction) bool { return f.Answers != nil && !f.GetAnswers() }

// reboot forgets what held only for the last boot, as chips take a while to come up.
func (s *Slot) reboot() {
	*s = Slot{Address: s.Address, Kind: s.Kind, Virtual: s.Virtual, Excused: s.Excused, Forgiven: s.Forgiven, lastNumber: pairing.None, history: s.history}
}

func (h *Host) observeBus(chips []*fleetv1.BusChip, now time.Time) {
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
			i, h.Slots = len(h.Slots), append(h.Slots, &Slot{})
		}
		*h.Slots[i] = Slot{Address: chip.GetPciAddress(), Kind: chip.GetKind(), Virtual: chip.GetVirtual(), lastNumber: pairing.None}
	}
	// Virtual functions come and go, so a host that has only those is held to no count.
	if slices.ContainsFunc(h.Slots, func(s *Slot) bool { return s.Address != "" }) {
		h.guest = !slices.ContainsFunc(h.Slots, func(s *Slot) bool { return s.Address != "" && !s.Virtual })
	}
	h.Slots = slices.DeleteFunc(h.Slots, func(s *Slot) bool { return h.guest && s.Address == "" })
	// A lowered count leaves the block its size, or the chips' ranks would shift.
	for !h.guest && h.chipsExpected > 0 && h.Physical() < max(h.chipsExpected, min(h.Geometry.Block.Volume(), bus.MaxChips)) {
		h.Slots = append(h.Slots, &Slot{lastNumber: pairing.None})
	}

	complete := true
	for _, slot := range h.Slots {
		var chip *fleetv1.BusChip
		if i := rank(slot); i >= 0 {
			chip = chips[i]
		} else if slot.Kind == "" && len(chips) > 0 {
			slot.Kind = chips[0].GetKind()
		}
		slot.observe(chip, now, h.Mark())
		complete = complete && (slot.HasNodes() || slot.Chip != nil && slot.Kind == spyre.Kind)
	}
	// The agent orders TPUs by node, so its order is final only when all have one.
	if complete {
		slices.SortFunc(h.Slots, func(a, b *Slot) int { return rank(a) - rank(b) })
	}
	h.excuse()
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

// excuse follows a count of expected chips that is below the host's own, which
// is how an operator says that a chip is gone for good.
func (h *Host) excuse() {
	well := 0
	for _, slot := range h.Slots {
		if !slot.Amiss() && !slot.Virtual {
			well++
		}
	}
	lowered := h.chipsExpected > 0 && h.chipsExpected != h.Geometry.Block.Volume()
	for _, slot := range h.Slots {
		slot.Excused = slot.Forgiven || lowered && slot.Amiss() && !slot.Virtual && (slot.Excused || well >= h.chipsExpected)
	}
}

func (h *Host) observeHolders(holders []*fleetv1.Holder) {
	for _, slot := range h.Slots {
		if slot.Missing.Active() || !slot.HasNodes() {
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
