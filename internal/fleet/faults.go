package fleet

import (
	"cmp"
	"time"
)

// Faults holds the signs of trouble that a chip has shown since its host booted. Its JSON is part of the stored format.
type Faults struct {
	// Missing spans the reads in which the chip, or a function of it, was off the bus.
	Missing Span `json:"missing,omitzero"`
	// NodeMissing spans the reads in which a node that should be there was not.
	NodeMissing Span `json:"node_missing,omitzero"`
	// Unresponsive spans the reads in which its PCI config space read as all ones.
	Unresponsive Span `json:"mute,omitzero"`
	// DriverDead spans the reads in which its driver's status was DEAD.
	DriverDead Span `json:"condemned,omitzero"`

	// Fatal and NonFatal record increases of the PCIe error counts. The first value read is only a baseline.
	Fatal    ErrorWindow `json:"fatal,omitzero"`
	NonFatal ErrorWindow `json:"non_fatal,omitzero"`
	// SharedFatal is a rise of the fatal count of a root port that has other devices below it too.
	SharedFatal ErrorWindow `json:"shared_fatal,omitzero"`
	// Unread spans the reports in which the read of its config space and other health files had not returned.
	Unread Span `json:"unread,omitzero"`
	// Frozen records that the chip repeatedly stopped answering or left the bus, and came back by itself.
	Frozen ErrorWindow `json:"frozen,omitzero"`
	// Slow spans the reports in which its PCIe link was below the best seen in this boot. A link that has always been
	// below its maximum is not a fault.
	Slow Span `json:"slow,omitzero"`
	// Unlisted spans the reports in which the runtime listed other chips, but no longer this one.
	Unlisted Span `json:"unlisted,omitzero"`
	// Lamed spans the reports in which the driver's status was LAMED.
	Lamed Span `json:"lamed,omitzero"`
	// Driverless spans the reports in which no driver was bound.
	Driverless Span `json:"driverless,omitzero"`
	// Hot spans the reports in which the chip was above Limits.MaxTemperature.
	Hot Span `json:"hot,omitzero"`
	// Recoveries holds the times of the last two recoveries from a freeze, the older first.
	Recoveries [2]time.Time `json:"thaws,omitzero"`
}

var noFaults Faults

// Faults returns the chip's faults, for reading only: all healthy chips share one value.
func (s *Slot) Faults() *Faults { return cmp.Or(s.faults, &noFaults) }

// setFaults replaces the chip's faults with a copy of these.
func (s *Slot) setFaults(faults *Faults) {
	s.faults = nil
	if *faults != noFaults {
		s.faults = new(*faults)
	}
}

// Broken is the span in which the chip has been off the bus, without its device node, or dead. It is zero if the chip
// is none of these.
func (f *Faults) Broken() Span { return cmp.Or(f.Missing, f.NodeMissing, f.Unresponsive, f.DriverDead) }

// SignOfDeath returns the span of the strongest sign that the chip is dead. It is zero if there is none.
func (f *Faults) SignOfDeath() Span { return cmp.Or(f.Broken(), f.Fatal.Span) }

// noteRecovery records that a chip is back after a freeze that began at frozenAt. An absence of a minute or more does
// not count, because it was already reported as a dead chip.
func (f *Faults) noteRecovery(frozenAt, now time.Time, reportID ReportID) {
	if now.Sub(frozenAt) >= time.Minute {
		return
	}
	if now.Sub(f.Recoveries[0]) <= time.Hour {
		f.Frozen.note(now, reportID, "its PCI slot froze and recovered three times within an hour", time.Hour)
	}
	f.Recoveries = [2]time.Time{f.Recoveries[1], now}
}

func (f *Faults) hasAnySign(memory time.Duration, now time.Time) bool {
	return f.Slow.Active() || f.Unlisted.Active() || f.Lamed.Active() || f.Driverless.Active() || f.Hot.Active() ||
		f.Unread.Active() || f.SharedFatal.Within(memory, now) ||
		f.Fatal.Within(memory, now) || f.NonFatal.Within(memory, now) || f.Frozen.Within(memory, now)
}
