package fleet

import (
	"cmp"
	"time"
)

// This file holds the methods through which incidents write to the model.

// ErrorKinds is a set of the kinds of past error that a host or chip can have.
type ErrorKinds uint

// The kinds of past error.
const (
	// HardwareErrors are lines in libtpu's logs that blame the host's hardware.
	HardwareErrors ErrorKinds = 1 << iota
	// RuntimeErrors are libtpu's error gauges and its cores' error messages.
	RuntimeErrors
	// FatalChipErrors are a chip's fatal PCIe errors.
	FatalChipErrors
	// LesserChipErrors are those that leave a chip degraded.
	LesserChipErrors
)

// Explain marks errors that were seen so far as accounted for, by another fault or by an operator.
// A later one counts again. The slot is needed only for the errors of a chip.
func (*Inventory) Explain(h *Host, slot *Slot, errors ErrorKinds) {
	if errors&HardwareErrors != 0 {
		h.Hardware.explain()
	}
	if errors&RuntimeErrors != 0 {
		h.Runtime.explain()
	}
	if errors&(FatalChipErrors|LesserChipErrors) == 0 {
		return
	}
	faults := *slot.Faults()
	if errors&FatalChipErrors != 0 {
		faults.Fatal.explain()
	}
	if errors&LesserChipErrors != 0 {
		faults.NonFatal.explain()
		faults.SharedFatal.explain()
		faults.Frozen.explain()
	}
	slot.setFaults(&faults)
}

// Quarantine records that an incident has been opened for a host's hardware error, and quarantines the host under
// that incident.
func (*Inventory) Quarantine(h *Host, incident string, now time.Time) {
	// An error that was found or reported late still gets an incident of the usual length.
	if h.Unreported && now.Sub(h.Hardware.Last) > time.Minute {
		h.Hardware.Last = now
	}
	h.Unreported = false
	h.Quarantine = Quarantine{Incident: incident, Text: h.Hardware.Text, Since: h.Hardware.First}
}

// LeaveJobs marks the jobs of a silent host as ended on that host. It is for jobs that have continued without it.
func (*Inventory) LeaveJobs(h *Host) { h.JobsEnded = cmp.Or(h.JobsEnded, h.LastHeard) }
