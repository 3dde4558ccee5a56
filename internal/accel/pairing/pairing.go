// Package pairing matches the chips that the runtime numbers with the chips on
// the PCI bus.
//
// Nothing on a host says which is which. Like tpu-info, this package pairs them in order. Unlike tpu-info,
// it keeps the pairing when an id or a chip drops out, and it pairs nothing where it would have to guess.
package pairing

import (
	"slices"

	"github.com/fleetmon/fleetmon/internal/accel/tpu"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// None is the number of a slot that is paired with nothing.
const None = -1

// Chip is one chip as the runtime sees it.
type Chip struct {
	// Number is the device id divided by the devices per chip.
	Number  int
	Devices []*fleetv1.RuntimeDevice
	// Whole says that none of the chip's devices is missing.
	Whole bool
}

// Group gathers devices, which must be sorted by id, into the chips of a host
// with this many slots.
func Group(devices []*fleetv1.RuntimeDevice, kind string, slots int) []Chip {
	perChip := 1
	if gen := tpu.ByKind(kind); gen != nil {
		perChip = gen.Devices
	}
	if len(devices) > slots*3/2 {
		perChip = 2 // v5p can show its two cores apart
	}
	chips := make([]Chip, 0, slots)
	for start, end := 0, 0; start < len(devices); start = end {
		number := int(devices[start].GetId()) / perChip
		for end < len(devices) && int(devices[end].GetId())/perChip == number {
			end++
		}
		chips = append(chips, Chip{Number: number, Devices: devices[start:end], Whole: end-start == perChip})
	}
	return chips
}

// Slot is what is known of one place on the bus.
type Slot struct {
	// Seen is false for a chip that is only expected, whose rank is not known.
	Seen  bool
	OnBus bool
	// Holder is the pid that has the chip, or 0. Free says that it is known that none has.
	Holder int
	Free   bool
	// Last is the number that the slot was last paired with, or None.
	Last int
}

// Pair gives the slot of each of the ascending chip numbers, or nil if it cannot tell.
func Pair(numbers []int, slots []Slot, geometry grid.Geometry) []int {
	ranked := !slices.ContainsFunc(slots, func(s Slot) bool { return !s.Seen })
	held := where(slots, func(s Slot) bool { return s.Holder != 0 })
	if len(numbers) == 0 || ambiguous(numbers, slots, held) {
		return nil
	}
	// These are the candidate pairings, best first. The first nearly always fits, so the others are computed lazily.
	for _, pairing := range [...]func() []int{
		func() []int { return where(slots, func(Slot) bool { return ranked }) },
		func() []int { return asBefore(numbers, slots) },
		func() []int { return held },
		func() []int { return where(slots, func(s Slot) bool { return s.OnBus }) },
		func() []int {
			if !ranked {
				return nil
			}
			return Ranks(numbers, len(slots), geometry)
		},
	} {
		paired := pairing()
		// A job that uses only some of the chips numbers them from 0. So a pairing is wrong if
		// it gives a reading to a chip that the job left free.
		if len(paired) == len(numbers) &&
			(len(held) == 0 || !slices.ContainsFunc(paired, func(i int) bool { return slots[i].Free })) {
			return paired
		}
	}
	return nil
}

// ambiguous reports whether several jobs each number their chips from 0, so that an id could belong to any of them.
func ambiguous(numbers []int, slots []Slot, held []int) bool {
	chips := map[int]int{} // by pid
	most := 0
	for _, i := range held {
		chips[slots[i].Holder]++
		most = max(most, chips[slots[i].Holder])
	}
	return len(chips) > 1 && slices.Max(numbers) < most
}

// Ranks gives each number's rank among all the chips of a host, or nil if it
// cannot tell. The numbers may count the slice's chips or only the host's.
func Ranks(numbers []int, slots int, geometry grid.Geometry) []int {
	var local, inBlock []int
	if len(numbers) > 0 && slices.Max(numbers) < slots {
		local = numbers
	}
	if geometry.Known() && geometry.Block.Volume() == slots {
		if _, ok := geometry.BlockHolding(numbers); ok {
			for _, number := range numbers {
				inBlock = append(inBlock, geometry.RankOf(geometry.Shape.At(number)))
			}
		}
	}
	switch {
	case local == nil:
		return inBlock
	case inBlock == nil || slices.Equal(local, inBlock):
		return local
	default:
		return nil
	}
}

func asBefore(numbers []int, slots []Slot) []int {
	paired := make([]int, len(numbers))
	for i, number := range numbers {
		paired[i] = slices.IndexFunc(slots, func(s Slot) bool { return s.Last == number })
		if paired[i] < 0 {
			return nil
		}
	}
	return paired
}

func where(slots []Slot, match func(Slot) bool) []int {
	found := make([]int, 0, len(slots))
	for i, slot := range slots {
		if match(slot) {
			found = append(found, i)
		}
	}
	return found
}
