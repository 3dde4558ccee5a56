package fleet

import (
	"net/netip"
	"time"

	"github.com/fleetmon/fleetmon/internal/topology"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Host is one machine, identified by its name and instance id. Its state has three parts: what its reports showed,
// what was concluded about it, and how it relates to storage and to peers.
type Host struct {
	Name       string
	InstanceID string
	Slice      *Slice

	// Every pass over the fleet asks whether each host is up. The fields that decide it are the last of Persistence and
	// the first of Observations, so that they share a cache line.
	Persistence
	Observations
	Verdicts
}

// Observations is what a host's own reports have shown. It changes when one is applied, or a peer's copy is merged.
type Observations struct {
	Reception
	Identity
	Boot
	Chips
	Work
	Errors
	Evidence
	Idle IdlePeriod

	// These are the blocks of the slice in which three sources put the host: its coordinates file, tpu_driver, and the
	// device ids of its job. Each may be topology.None.
	givenBlock, driverBlock, runtimeBlock int
	// ownNotice spans the reports in which this host itself had a notice from the cloud.
	ownNotice Span
	// hasOpenSigns says that the latest report showed some sign of a fault. The next report then sets Inventory.Dirty.
	hasOpenSigns bool
}

// Reception is what has arrived from a host, and when.
type Reception struct {
	// SaidGoodbye says that the latest report was the last of an agent that stopped cleanly.
	SaidGoodbye           bool
	LastHeard, FirstHeard time.Time
	// Report is the latest one.
	Report *fleetv1.Report
	// Detail is the latest detail message from the current agent, still encoded, or nil.
	Detail      []byte
	DetailHeard time.Time
	// Contested records when a second agent reported as this host while the current one was still reporting.
	Contested ErrorWindow

	// reportedAt is when its latest known report arrived, here or at a peer. LastHeard can be later: a host that is
	// loaded from a record is assumed to have kept reporting.
	reportedAt time.Time
	// appliedAt is when Report arrived.
	appliedAt time.Time
	// reportBytes estimates the memory that Report takes.
	reportBytes int
	// earlierAgents has the last report of each of the host's previous agents.
	earlierAgents []ReportID
	// missed is the latest series of its reports that did not arrive here.
	missed missedReports
}

// Identity is what a host says that it is, and how far that can be relied on.
type Identity struct {
	Origin
	Declared
	// Preemptible says that the cloud may take the host at any time.
	Preemptible bool

	// fromMetadata says that the identity came from the cloud's metadata service.
	fromMetadata bool
	// addresses holds the IP addresses from a stored record or a peer's copy. They are used until a Detail arrives.
	addresses []netip.Addr
}

// Boot describes a host's present boot.
type Boot struct {
	// Uptime is a lower bound on how long the host had been up when its PCI bus was last read.
	Uptime time.Duration

	bootID string
	// bootHeard is when the host was first heard in this boot.
	bootHeard time.Time
}

// Chips describes a host's chips.
type Chips struct {
	// Slots has one entry for each chip that the host has or should have.
	Slots []*Slot
	// Numbers lists the chip numbers that the runtime's device ids stand for, in ascending order.
	Numbers []int
	// HasChipSigns says that a chip was faulty or showed a sign of a fault in the latest report.
	HasChipSigns bool

	chipsExpected int
	// virtualOnly says that the host has only PCI virtual functions, and no physical card.
	virtualOnly bool
	// gapsRanked says that the slots of chips that were never seen have been moved to their true positions in Slots.
	gapsRanked bool
	fastPath   fastPath
}

// Verdicts is what was concluded about a host from the rest of its slice, or from an incident. Settle and the methods
// in annotate.go write it.
type Verdicts struct {
	Placement topology.Placement
	// Notice is the last notice, to this host or another of its slice, that the cloud would take it away.
	Notice Notice
	// Quarantine is set after a hardware error, and stays until an operator lifts it.
	Quarantine Quarantine
	// Retired says why the host left the fleet, and is empty until then.
	Retired string

	// rememberedBlock is the block of the host's last first-hand placement (see topology.Placement.FirstHand), or
	// topology.None.
	rememberedBlock int
	refuted         refutedBlock
}

// Persistence says how a host relates to its stored record and to the peers' copies. Loading, saving and merging
// write it.
type Persistence struct {
	// saved and shared describe the record that was last stored, and the one that the peers were last given.
	saved, shared savedAs

	PeerState
	// Restored says that the host was read from storage, and has not been heard since.
	Restored bool
}

// Declared is what one host says about its slice.
type Declared struct {
	AcceleratorType string
	Geometry        grid.Geometry
	// Worker is topology.None if the host has no number.
	Worker int
}

// ReportID identifies one report, in the same way on every aggregator. Run is the random id that an agent picks when
// it starts, and Sequence counts the reports of that run.
type ReportID struct {
	Run      uint64 `json:"run,string"`
	Sequence uint64 `json:"sequence"`
}

// ReportID names the host's latest report.
func (h *Host) ReportID() ReportID {
	return ReportID{h.Report.GetAgent().GetId(), h.Report.GetSequence()}
}

// Interval is the time between reports that the host's agent declares.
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
