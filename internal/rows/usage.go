package rows

import (
	"github.com/fleetmon/fleetmon/internal/inventory"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// usage is the load of one chip or of many. Each sum counts its parts, so that
// a missing reading never passes for zero.
type usage struct {
	duty        sum[float64]
	used, total sum[uint64]
}

type sum[T float64 | uint64] struct {
	value T
	parts int
}

func (s *sum[T]) add(value *T) {
	if value != nil {
		s.value += *value
		s.parts++
	}
}

// usageOf joins a chip's devices. Half a chip's reading would pass for the
// whole, so each needs all of them.
func usageOf(slot *inventory.Slot) (u usage) {
	if card := slot.Chip.GetReadings(); card != nil {
		u.duty.add(card.BusyPercent)
	}
	chip := slot.Runtime
	if !chip.Whole {
		return u
	}
	var devices usage
	for _, device := range chip.Devices {
		devices.duty.add(device.DutyPercent)
		devices.used.add(device.MemoryUsedBytes)
		devices.total.add(device.MemoryTotalBytes)
	}
	n := len(chip.Devices)
	if devices.duty.parts == n {
		u.duty = sum[float64]{devices.duty.value / float64(n), 1}
	}
	if devices.used.parts == n {
		u.used = sum[uint64]{devices.used.value, 1}
	}
	if devices.total.parts == n {
		u.total = sum[uint64]{devices.total.value, 1}
	}
	return u
}

// add takes in one chip. Its memory counts only with both readings, so that
// their ratio stays true.
func (u *usage) add(chip usage) {
	if chip.duty.parts > 0 {
		u.duty.add(&chip.duty.value)
	}
	if chip.used.parts > 0 && chip.total.parts > 0 {
		u.used.add(&chip.used.value)
		u.total.add(&chip.total.value)
	}
}

func (u usage) proto() *fleetv1.Usage {
	m := &fleetv1.Usage{}
	if u.duty.parts > 0 {
		m.DutyPercent = new(u.duty.value / float64(u.duty.parts))
	}
	if u.used.parts > 0 {
		m.MemoryUsedBytes = new(u.used.value)
	}
	if u.total.parts > 0 {
		m.MemoryTotalBytes = new(u.total.value)
	}
	return m
}
