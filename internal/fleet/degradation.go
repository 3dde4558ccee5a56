package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/accel/pairing"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Baseline holds the earlier readings with which a chip's next report is compared. Its JSON is part of the stored format.
type Baseline struct {
	// Link is the chip's PCIe link as last read, and BestLink the best seen in this boot.
	Link     PCIeLink `json:"link,omitzero"`
	BestLink PCIeLink `json:"best_link,omitzero"`

	FatalCount       counter `json:"fatal_count,omitzero"`
	NonFatalCount    counter `json:"non_fatal_count,omitzero"`
	SharedFatalCount counter `json:"shared_fatal_count,omitzero"`
	// Listed says that the running job has shown the chip's id.
	Listed bool `json:"listed,omitempty"`
}

// PCIeLink is a PCIe link's speed, in GT/s, and its number of lanes.
type PCIeLink struct {
	Speed float32 `json:"speed"`
	Width uint32  `json:"width"`
}

func (l PCIeLink) String() string { return fmt.Sprintf("%g GT/s x%d", l.Speed, l.Width) }

// counter is the last value read of a PCIe error count.
type counter struct {
	Known bool   `json:"known"`
	Value uint64 `json:"value"`
}

// rose stores the sum of a count over the chip's PCI functions, and reports whether it increased. If any function's
// count could not be read, it changes nothing.
func (c *counter) rose(chip *fleetv1.BusChip, count func(*fleetv1.BusFunction) *uint64) bool {
	var sum uint64
	for _, f := range chip.GetFunctions() {
		if count(f) == nil {
			return false
		}
		sum += *count(f)
	}
	before := *c
	*c = counter{true, sum}
	return before.Known && sum > before.Value
}

// observeDegradation looks in the host's latest report for signs of trouble in a chip that may still work.
func (inv *Inventory) observeDegradation(h *Host, s *Slot, now time.Time) {
	reportID := h.ReportID()
	faults := *s.Faults()
	defer s.setFaults(&faults)
	if h.Read(fleetv1.Source_SOURCE_LIBTPU) && len(h.Numbers) > 0 {
		// A faulty chip is expected to drop out of the runtime's list, so that is not a further sign.
		s.Listed = !s.Faulty() && (len(s.Runtime.Devices) > 0 || s.Listed && s.Holder != nil)
		dropped := s.Listed && s.lastNumber != pairing.None && !slices.Contains(h.Numbers, s.lastNumber)
		faults.Unlisted.observe(dropped, now, reportID)
	}
	if !h.Read(fleetv1.Source_SOURCE_PCI) {
		return
	}
	faults.Unread.observe(s.AnyFunction((*fleetv1.BusFunction).GetHealthUnread), now, reportID)
	if faults.Missing.Active() {
		return
	}
	if s.FatalCount.rose(s.Chip, func(f *fleetv1.BusFunction) *uint64 { return f.AerFatal }) {
		faults.Fatal.note(now, reportID, "it had a fatal PCIe error", inv.ErrorMemory)
	}
	if s.SharedFatalCount.rose(s.Chip, func(f *fleetv1.BusFunction) *uint64 { return f.SharedPortAerFatal }) {
		faults.SharedFatal.note(now, reportID, "it or another device on its PCIe root port had a fatal error", inv.ErrorMemory)
	}
	if s.NonFatalCount.rose(s.Chip, func(f *fleetv1.BusFunction) *uint64 { return f.AerNonfatal }) {
		faults.NonFatal.note(now, reportID, "its count of non-fatal PCIe errors is growing", inv.ErrorMemory)
	}
	if f := s.Chip.GetFunctions()[0]; f.GetLinkSpeed() > 0 && f.GetLinkWidth() > 0 && !faults.Unresponsive.Active() {
		s.Link = PCIeLink{f.GetLinkSpeed(), f.GetLinkWidth()}
		s.BestLink = PCIeLink{max(s.BestLink.Speed, s.Link.Speed), max(s.BestLink.Width, s.Link.Width)}
		faults.Slow.observe(s.Link != s.BestLink, now, reportID)
	}
	if s.AnyFunction(func(f *fleetv1.BusFunction) bool { return f.GetDriverStatus() != "" }) {
		lamed := s.AnyFunction(func(f *fleetv1.BusFunction) bool { return f.GetDriverStatus() == "LAMED" })
		faults.Lamed.observe(lamed, now, reportID)
	}
	unbound := s.AnyFunction(func(f *fleetv1.BusFunction) bool { return f.GetDriver() == "" })
	faults.Driverless.observe(unbound && !s.Virtual && !s.HasNodes(), now, reportID)
	tooHot := inv.MaxTemperature > 0 && s.Chip.GetReadings().GetTemperatureCelsius() > inv.MaxTemperature
	faults.Hot.observe(tooHot, now, reportID)
}
