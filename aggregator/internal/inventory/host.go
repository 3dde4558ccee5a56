package inventory

import (
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/topology"
	"github.com/fleetmon/fleetmon/internal/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Host is one machine: a name and an instance id.
type Host struct {
	Name       string
	InstanceID string
	Slice      *Slice
	Declared
	Placement topology.Placement
	// Slots has one entry for each chip that the host has or should have.
	Slots []*Slot
	// Numbers lists the chips that the runtime reports, ascending.
	Numbers []int

	// Report is the latest one.
	Report                *fleetv1.Report
	FirstHeard, LastHeard time.Time
	// Uptime is how long the host had at least been up when its bus was last read.
	Uptime time.Duration
	// Retired says why the host left the inventory, and is empty until then.
	Retired string

	fromMetadata      bool // its identity came from the metadata service
	chipsExpected     int
	gapsRanked        bool
	bootID            string
	bootHeard         time.Time
	claim, remembered int // blocks
}

// Declared is what one host says about its slice.
type Declared struct {
	AcceleratorType string
	Geometry        grid.Geometry
	// Worker is topology.None if the host has no number.
	Worker int
}

// Mark names one report, the same way on every aggregator.
type Mark struct{ Run, Sequence uint64 }

// Mark names the host's latest report.
func (h *Host) Mark() Mark { return Mark{h.Report.GetAgent().GetId(), h.Report.GetSequence()} }

// Interval is the time between the host's reports, by its own word.
func (h *Host) Interval() time.Duration {
	return time.Duration(h.Report.GetAgent().GetIntervalMs()) * time.Millisecond
}

// Source gives the outcome of one source in the latest report, or nil.
func (h *Host) Source(source fleetv1.Source) *fleetv1.SourceStatus { return statusOf(h.Report, source) }

// Read reports whether a source was read in full for the latest report.
func (h *Host) Read(source fleetv1.Source) bool {
	return h.Source(source).GetState() == fleetv1.SourceState_SOURCE_STATE_OK
}

func statusOf(report *fleetv1.Report, source fleetv1.Source) *fleetv1.SourceStatus {
	for _, status := range report.GetSources() {
		if status.GetSource() == source {
			return status
		}
	}
	return nil
}

func metadataOK(report *fleetv1.Report) bool {
	return statusOf(report, fleetv1.Source_SOURCE_METADATA).GetState() == fleetv1.SourceState_SOURCE_STATE_OK
}

// supersedes spots a report that was overtaken, as can happen when an agent changes server.
func (h *Host) supersedes(report *fleetv1.Report) bool {
	last := h.Mark()
	return report.GetAgent().GetId() == last.Run && report.GetSequence() <= last.Sequence
}

// trustsIdentityOf says whether a report may change the host's identity, slice
// and expected chips. What metadata gave, only metadata changes.
func (h *Host) trustsIdentityOf(report *fleetv1.Report) bool {
	if report.GetGoodbye() {
		return false
	}
	return metadataOK(report) || !h.fromMetadata && (h.InstanceID == "" || report.GetMachine().GetInstanceId() != "")
}

func (h *Host) declare(membership *fleetv1.Membership, chipsExpected int) {
	declared := Declared{membership.GetAcceleratorType(), grid.GeometryOf(membership.GetGeometry()), topology.None}
	if membership != nil && membership.Worker != nil {
		declared.Worker = int(membership.GetWorker())
	}
	if declared != h.Declared {
		h.Declared, h.Slice.membersChanged = declared, true
	}
	h.chipsExpected = chipsExpected
}

func (h *Host) observe(report *fleetv1.Report, now time.Time) {
	h.Report, h.LastHeard = report, now
	machine := report.GetMachine()
	if boot := machine.GetBootId(); h.bootHeard.IsZero() || boot != "" && boot != h.bootID {
		h.bootID, h.bootHeard = boot, now
		for _, slot := range h.Slots {
			slot.reboot()
		}
	}
	if h.Read(fleetv1.Source_SOURCE_PCI) {
		const century = 100 * 365 * 24 * 3600 // keeps a wild value from overflowing
		h.Uptime = max(time.Duration(min(machine.GetUptimeSeconds(), century))*time.Second, now.Sub(h.bootHeard))
		h.observeBus(report.GetChips(), now)
	}
	h.observeHolders(report.GetHolders())
	h.observeRuntime(report.GetDevices())
}
