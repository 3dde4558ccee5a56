package fleet

import (
	"cmp"
	"time"

	"github.com/fleetmon/fleetmon/internal/topology"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// observe brings a host up to date with a report. If repeat is set, the report only brings new readings.
func (inv *Inventory) observe(h *Host, report *fleetv1.Report, repeat bool, now time.Time) {
	before, wasRunning := h.Report, h.Running()
	heardBefore := Earlier(cmp.Or(h.LastHeard, now), now)
	h.forgetEarlierAgent(report, now)
	h.noteMissedReports(report, now)
	h.Report, h.SaidGoodbye = report, report.GetGoodbye()
	h.LastHeard, h.reportedAt, h.appliedAt = now, now, now
	h.Restored = false
	h.PeerState = PeerState{}

	h.givenBlock = h.blockAt(report.GetGivenCoords())
	h.driverBlock = h.blockAt(report.GetDriverCoords())
	if h.Given() != h.givenBlock {
		h.Report = h.withRefutation(report)
	}
	inv.observeBoot(h, before, repeat, heardBefore, now)
	h.observeChips(repeat, now)
	if report.GetGoodbye() {
		return
	}

	inv.observeJobs(h, now)
	h.observeNumbering()
	h.observeCores(now)
	h.observeEvidence(before, wasRunning, repeat, heardBefore)
	h.observeIdle(now)
	inv.observeLog(h, now)
	h.observeRuntimeErrors(heardBefore, now, inv.ErrorMemory)
	inv.observeNotices(h, before.GetNotices(), now)
	inv.observeSigns(h, repeat, now)
	for _, slot := range h.Slots {
		slot.recordReadings(now)
	}
}

// forgetEarlierAgent drops what does not carry over to the next report, if that is from another agent or follows a gap.
func (h *Host) forgetEarlierAgent(next *fleetv1.Report, now time.Time) {
	restarted := next.GetAgent().GetId() != h.ReportID().Run
	if restarted {
		h.Detail = nil
	}
	// Another agent version may read the count from another PCIe port, which would look like an increase.
	if next.GetAgent().GetVersion() != h.Report.GetAgent().GetVersion() {
		for _, slot := range h.Slots {
			slot.FatalCount = counter{}
		}
	}
	// A job can disprove a log line only during an unbroken series of reports (see logtrust.go), so the wait starts
	// again.
	if restarted || now.Sub(h.reportedAt) > 3*max(h.Interval(), time.Second) {
		h.LineUnverifiedSince = time.Time{}
	}
}

// observeBoot notices a reboot, and follows the host's uptime.
func (inv *Inventory) observeBoot(h *Host, before *fleetv1.Report, repeat bool, heardBefore, now time.Time) {
	machine := h.Report.GetMachine()
	bootID := machine.GetBootId()
	bootIDChanged := bootID != "" && bootID != h.bootID
	booted := !repeat && (h.bootHeard.IsZero() || bootIDChanged)
	inv.emitAgentEvents(h, before, booted && h.bootID != "")
	if booted && h.bootID != "" {
		announced := h.Notice.Active() && heardBefore.Sub(h.Notice.Last) < signMemory
		h.addSign(Sign{Kind: RebootSign, First: heardBefore, Last: now, Announced: announced})
	}
	if booted {
		h.bootID, h.bootHeard = bootID, now
		h.Notice, h.ownNotice = Notice{}, Span{}
		for _, slot := range h.Slots {
			slot.reboot()
		}
	}
	if h.Read(fleetv1.Source_SOURCE_PCI) {
		const century = 100 * 365 * 24 * 3600 // keeps a wild value from overflowing
		h.Uptime = max(time.Duration(min(machine.GetUptimeSeconds(), century))*time.Second, now.Sub(h.bootHeard))
	}
}

// observeChips gives each slot its chip, its holder and its readings.
func (h *Host) observeChips(repeat bool, now time.Time) {
	if repeat {
		h.renewReadings(h.Report.GetDevices())
		return
	}
	h.fastPath = fastPath{}
	if h.Read(fleetv1.Source_SOURCE_PCI) {
		h.observePCI(h.Report.GetChips(), now)
	}
	h.observeHolders(h.Report.GetHolders())
	h.observeRuntime(h.Report.GetDevices())
}

// observeSigns updates each chip's signs of degradation, and records whether the host has any sign of a fault.
func (inv *Inventory) observeSigns(h *Host, repeat bool, now time.Time) {
	h.HasChipSigns = false
	if !repeat {
		for _, slot := range h.Slots {
			inv.observeDegradation(h, slot, now)
			h.HasChipSigns = h.HasChipSigns || slot.Faulty() || slot.Faults().hasAnySign(inv.ErrorMemory, now)
		}
		h.fastPath = h.fastPathUnder(inv.Limits, now)
	}
	h.hasOpenSigns = h.HasChipSigns || h.ownNotice.Active() ||
		h.HasHardwareError(inv.ErrorMemory, now) || h.Runtime.Within(inv.ErrorMemory, now)
}

// metadataOK reports whether the agent could read the cloud's metadata. On Kubernetes it must also have read its Node
// object, because the labels in metadata may be out of date.
func metadataOK(report *fleetv1.Report) bool {
	const ok = fleetv1.SourceState_SOURCE_STATE_OK
	node := statusOf(report, fleetv1.Source_SOURCE_KUBERNETES)
	return statusOf(report, fleetv1.Source_SOURCE_METADATA).GetState() == ok && (node == nil || node.GetState() == ok)
}

// trustsIdentityOf reports whether a report may change the host's identity, slice and expected chips. An identity
// that came from metadata can be changed only by a report that also has metadata.
func (h *Host) trustsIdentityOf(report *fleetv1.Report) bool {
	if report.GetGoodbye() {
		return false
	}
	losesInstanceID := h.InstanceID != "" && report.GetMachine().GetInstanceId() == ""
	return metadataOK(report) || !h.fromMetadata && !losesInstanceID
}

// declare records what the host says about its slice and its own chips.
func (h *Host) declare(membership *fleetv1.Membership, chipsExpected int) {
	declared := Declared{membership.GetAcceleratorType(), grid.GeometryOf(membership.GetGeometry()), topology.None}
	if membership != nil && membership.Worker != nil {
		declared.Worker = int(membership.GetWorker())
	}
	if declared != h.Declared {
		h.Declared = declared
		h.Slice.membersChanged = true
	}
	h.chipsExpected = chipsExpected
	h.Preemptible = membership.GetPreemptible()
	h.link = linkOf(membership)
}

// blockAt finds the one block that holds all these coordinates, or topology.None.
func (h *Host) blockAt(coords []*fleetv1.Vector) int {
	var numbers []int
	for _, c := range coords {
		at := grid.VectorOf(c)
		if !h.Geometry.Shape.Contains(at) {
			return topology.None
		}
		numbers = append(numbers, h.Geometry.Shape.Index(at))
	}
	if block, ok := h.Geometry.BlockHolding(numbers); ok {
		return block
	}
	return topology.None
}
