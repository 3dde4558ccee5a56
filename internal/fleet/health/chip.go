package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// Each confirm value is how far apart two reports must show a sign of a fault before it counts.
	confirmOffBus = 200 * time.Millisecond
	// ConfirmInPlace is 2 s, less a margin for a report that arrives early.
	ConfirmInPlace  = 1900 * time.Millisecond
	confirmUnlisted = time.Minute
	// A function reset blocks the read of a chip's config space for a few seconds.
	confirmUnread = time.Minute
	// On IBM Power, a frozen slot reads as all ones until the kernel's error recovery (EEH) has reset it. The reset may
	// also take the card off the bus for a while.
	confirmOnPower = time.Minute
	// After a boot, chips get this long to appear.
	bootGrace = 2 * time.Minute
	// DriverGrace is how long after a boot a chip may be without a driver.
	DriverGrace = 5 * time.Minute
)

// Chip gives a chip's health, and the reason if that is not OK. A dead chip stays
// dead until a report shows otherwise; any other is unknown while it cannot be seen.
func (c Clock) Chip(h *fleet.Host, slot *fleet.Slot) (fleetv1.Health, string) {
	const unknown = fleetv1.Health_HEALTH_UNSPECIFIED
	switch {
	case slot.Forgotten:
		return unknown, "dead, but an operator told fleetmon to forget it"
	case slot.Excused:
		return unknown, "missing, as --expect-chips allows"
	case c.showsNoFault(h): // as nearly all do
		return fleetv1.Health_HEALTH_OK, ""
	}
	if reason := c.causeOfDeath(h, slot); reason != "" {
		return fleetv1.Health_HEALTH_DEAD, reason
	}
	faults := slot.Faults()
	switch {
	case !c.Up(h):
		return unknown, "host is " + vocab.Word(c.Host(h))
	case !h.Read(fleetv1.Source_SOURCE_PCI):
		return unknown, "the PCI bus could not be read: " + vocab.Word(h.Source(fleetv1.Source_SOURCE_PCI).GetState())
	case faults.Missing.Active() && !slot.WasWhole:
		return unknown, "not on the PCI bus yet"
	case faults.Missing.Active():
		return unknown, "not on the PCI bus; checking again"
	case faults.NodeMissing.Active():
		return unknown, "device node not found"
	case slot.Faulty() && slot.Virtual:
		return unknown, "not answering"
	case slot.Faulty():
		return unknown, "not answering; checking again"
	case faults.Fatal.Within(c.ErrorMemory, c.Now) && !slot.Virtual:
		return unknown, faults.Fatal.Text + "; checking again"
	case faults.Driverless.Active() && h.Uptime < DriverGrace:
		return unknown, "no driver bound yet"
	}
	if reason, _ := c.Degradation(h, slot); reason != "" {
		return fleetv1.Health_HEALTH_DEGRADED, reason
	}
	if faults.Unread.Active() {
		return unknown, "reading its PCI config space hangs"
	}
	return fleetv1.Health_HEALTH_OK, ""
}

func (c Clock) showsNoFault(h *fleet.Host) bool {
	return !h.HasChipSigns && c.Up(h) && h.Read(fleetv1.Source_SOURCE_PCI)
}

// AllChipsOK is a quick test that a host is up, and that Chip would call each of its chips OK. If it fails, they
// may still be.
func (c Clock) AllChipsOK(h *fleet.Host) bool {
	setAside := func(slot *fleet.Slot) bool { return slot.Forgotten || slot.Excused }
	return c.showsNoFault(h) && !slices.ContainsFunc(h.Slots, setAside)
}

// Degradation describes the most serious problem of a chip that is not dead, and since when it has had it. The reason
// is empty if there is none.
func (c Clock) Degradation(h *fleet.Host, slot *fleet.Slot) (reason string, since fleet.Span) {
	faults := slot.Faults()
	switch {
	case faults.Lamed.Active():
		return "its driver reports it as impaired (LAMED)", faults.Lamed
	case faults.Driverless.Active():
		return "no driver bound", faults.Driverless
	case faults.Unread.Lasted(confirmUnread):
		return "reading its PCI config space has hung for a minute", faults.Unread
	case faults.Unlisted.Lasted(confirmUnlisted):
		return "the running job no longer lists its device id", faults.Unlisted
	case faults.Slow.Active():
		return fmt.Sprintf("its PCIe link fell from %v to %v", slot.BestLink, slot.Link), faults.Slow
	case faults.Hot.Active():
		celsius := slot.Chip.GetReadings().GetTemperatureCelsius()
		return fmt.Sprintf("it is at %g C, above --max-temperature", celsius), faults.Hot
	case faults.SharedFatal.Within(c.ErrorMemory, c.Now):
		return faults.SharedFatal.Text, faults.SharedFatal.Span
	case faults.NonFatal.Within(c.ErrorMemory, c.Now):
		return faults.NonFatal.Text, faults.NonFatal.Span
	case onPower(h) && !slot.Virtual && faults.Frozen.Within(c.ErrorMemory, c.Now):
		return faults.Frozen.Text, faults.Frozen.Span
	default:
		return "", since
	}
}

func onPower(h *fleet.Host) bool {
	return strings.HasPrefix(h.Report.GetMachine().GetArchitecture(), "ppc64")
}

// causeOfDeath says why a chip is confirmed dead, or returns "" if it is not.
func (c Clock) causeOfDeath(h *fleet.Host, slot *fleet.Slot) string {
	booted := h.Uptime >= bootGrace
	confirm, confirmMissing := ConfirmInPlace, confirmOffBus
	if onPower(h) {
		confirm, confirmMissing = confirmOnPower, confirmOnPower
	}
	faults := slot.Faults()
	switch {
	case slot.Virtual: // a virtual function also reads as all ones while it is being removed
		return ""
	case faults.Missing.Lasted(confirmMissing) && (slot.WasWhole || booted):
		return absence(slot)
	case faults.DriverDead.Lasted(ConfirmInPlace):
		return "its driver reports it as DEAD"
	case faults.Unresponsive.Lasted(confirm):
		return "it does not answer on the PCI bus (config space is all ones)"
	case faults.Fatal.Within(c.ErrorMemory, c.Now) && h.LastHeard.Sub(faults.Fatal.First) >= ConfirmInPlace:
		return faults.Fatal.Text
	case !faults.NodeMissing.Lasted(confirm):
		return ""
	// If no chip has a node, the agent more likely cannot see /dev.
	case slot.HadNodes || booted && slices.ContainsFunc(h.Slots, (*fleet.Slot).HasNodes):
		return "device node is gone"
	default:
		return ""
	}
}

// Activity says what a chip was doing at its host's last report.
func Activity(h *fleet.Host, slot *fleet.Slot) fleetv1.Activity {
	switch {
	case slices.ContainsFunc(slot.Runtime.Devices, func(d *fleetv1.RuntimeDevice) bool { return d.GetDutyPercent() > 0 }),
		slot.Chip.GetReadings().GetBusyPercent() > 0:
		return fleetv1.Activity_ACTIVITY_BUSY
	// A runtime that is only slow to answer may well be busy.
	case slot.Holder != nil && h.Source(fleetv1.Source_SOURCE_LIBTPU).GetState() == fleetv1.SourceState_SOURCE_STATE_TIMED_OUT:
		return fleetv1.Activity_ACTIVITY_UNSPECIFIED
	case len(slot.Runtime.Devices) > 0 || slot.Holder != nil && slot.HasNodes():
		return fleetv1.Activity_ACTIVITY_HELD
	// If a runtime answers but no holder was found, the agent cannot see every process, so the chip is not known to be
	// free.
	case slot.HasNodes() && h.Read(fleetv1.Source_SOURCE_HOLDERS) && (len(h.Numbers) == 0 || len(h.Report.GetHolders()) > 0):
		return fleetv1.Activity_ACTIVITY_FREE
	default:
		return fleetv1.Activity_ACTIVITY_UNSPECIFIED
	}
}

// absence says in what way a chip is off the bus.
func absence(slot *fleet.Slot) string {
	switch {
	case slot.Chip != nil:
		return "one of its PCI functions is missing from the bus"
	case slot.WasWhole:
		return "left the PCI bus"
	case slot.Address == "":
		return "missing from the PCI bus, and was never seen"
	default:
		return "missing from the PCI bus"
	}
}
