package fleet

import (
	"slices"

	"github.com/fleetmon/fleetmon/internal/accel/pairing"
	"github.com/fleetmon/fleetmon/internal/topology"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// observeRuntime assigns the runtime's devices, with their readings, to the slots. It also notes which block of the
// slice their ids fill.
func (h *Host) observeRuntime(devices []*fleetv1.RuntimeDevice) {
	h.Numbers = h.Numbers[:0]
	h.runtimeBlock = topology.None
	for _, slot := range h.Slots {
		slot.Runtime = pairing.Chip{}
	}
	if h.Source(fleetv1.Source_SOURCE_LIBTPU).GetState() == fleetv1.SourceState_SOURCE_STATE_ABSENT {
		h.forgetRuntime()
	}
	if len(devices) == 0 || len(h.Slots) == 0 {
		return
	}

	chips := pairing.Group(devices, h.Slots[0].Kind, len(h.Slots))
	for _, chip := range chips {
		h.Numbers = append(h.Numbers, chip.Number)
	}
	if h.Geometry.Known() && len(h.Numbers) == h.Geometry.Block.Volume() {
		if block, ok := h.Geometry.BlockHolding(h.Numbers); ok {
			h.runtimeBlock = block
		}
	}

	h.rankUnseenSlots()
	slots := make([]pairing.Slot, len(h.Slots))
	for i, slot := range h.Slots {
		onBus := slot.Chip != nil
		slots[i] = pairing.Slot{Seen: !unseen(slot) || h.gapsRanked, OnBus: onBus, Last: slot.lastNumber}
		if onBus {
			slots[i].Holder = int(slot.Holder.GetPid())
			// Holders are found by device node, so a chip without one is not known to be free.
			slots[i].Free = slot.Holder == nil && slot.HasNodes() && h.Read(fleetv1.Source_SOURCE_HOLDERS)
		}
	}
	for i, at := range pairing.Pair(h.Numbers, slots, h.Geometry) {
		for _, slot := range h.Slots {
			if slot.lastNumber == chips[i].Number {
				slot.lastNumber = pairing.None
			}
		}
		h.Slots[at].Runtime, h.Slots[at].lastNumber = chips[i], chips[i].Number
	}
}

// runtimeIsLate reports whether the latest report lacks the host's position only because libtpu did not answer in time.
func (h *Host) runtimeIsLate() bool {
	return h.runtimeBlock == topology.None &&
		h.Source(fleetv1.Source_SOURCE_LIBTPU).GetState() == fleetv1.SourceState_SOURCE_STATE_TIMED_OUT
}

// forgetRuntime clears what was learned from a job's runtime, since the next job may number its chips and runs
// differently.
func (h *Host) forgetRuntime() {
	h.keepProgress()
	for _, slot := range h.Slots {
		slot.lastNumber = pairing.None
		slot.Listed = false
		faults := *slot.Faults()
		faults.Unlisted = Span{}
		slot.setFaults(&faults)
	}
	h.Cores, h.unreadCores = nil, nil
	h.Numbering = NumberingUnknown
	h.runtimeErrorActive = false
}

// Ranked reports whether each slot's index is its chip's rank, which is its position among the host's chips in order
// of device id. That is not so while a chip that was never seen could belong anywhere among the others.
func (h *Host) Ranked() bool { return h.gapsRanked || !slices.ContainsFunc(h.Slots, unseen) }

func unseen(s *Slot) bool { return s.Address == "" }

// rankUnseenSlots moves the slots of chips that were never seen from the end to
// where the runtime's ids leave gaps, so that the others get their true ranks.
func (h *Host) rankUnseenSlots() {
	if h.Ranked() {
		return
	}
	// A job on just the chips that are left counts them from 0, which shows no gap.
	if slices.Max(h.Numbers) == len(h.Numbers)-1 {
		return
	}
	h.placeSeenSlots(pairing.Ranks(h.Numbers, len(h.Slots), h.Geometry))
}

// placeSeenSlots moves the slots of the chips that were seen to these ranks, and
// the others into the gaps. It does nothing unless there is a rank for each.
func (h *Host) placeSeenSlots(ranks []int) {
	seen := slices.DeleteFunc(slices.Clone(h.Slots), unseen)
	gaps := slices.DeleteFunc(slices.Clone(h.Slots), func(s *Slot) bool { return !unseen(s) })
	if len(ranks) == 0 || len(ranks) != len(seen) {
		return
	}
	h.gapsRanked = true
	for rank := range h.Slots {
		if slices.Contains(ranks, rank) {
			h.Slots[rank], seen = seen[0], seen[1:]
		} else {
			h.Slots[rank], gaps = gaps[0], gaps[1:]
		}
	}
}
