package health

import (
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/inventory"
	"github.com/fleetmon/fleetmon/internal/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// A sign counts once two reports this far apart agree on it.
	confirmOffBus  = 200 * time.Millisecond
	confirmInPlace = 2 * time.Second
	// On Power, a frozen slot reads as all ones until the kernel's EEH has reset it,
	// for which that may also take the card off the bus.
	confirmOnPower = time.Minute
	// After a boot, chips get this long to appear, and then to find their driver.
	bootGrace   = 2 * time.Minute
	driverGrace = 5 * time.Minute
)

// Chip gives a chip's health, and the reason if that is not OK. A dead chip stays
// dead until a report shows otherwise; any other is unknown while it cannot be seen.
func (c Clock) Chip(h *inventory.Host, slot *inventory.Slot) (fleetv1.Health, string) {
	const unknown = fleetv1.Health_HEALTH_UNSPECIFIED
	if slot.Excused {
		return unknown, "missing, as --expect-chips allows"
	}
	if reason := causeOfDeath(h, slot); reason != "" {
		return fleetv1.Health_HEALTH_DEAD, reason
	}
	if state := c.Host(h); state != fleetv1.HostState_HOST_STATE_UP {
		return unknown, hostIs[state]
	}
	switch driverless := !slot.AllFunctions(func(f *fleetv1.BusFunction) bool { return f.GetDriver() != "" }); {
	case !h.Read(fleetv1.Source_SOURCE_PCI):
		return unknown, "PCI bus not read: " + vocab.Word(h.Source(fleetv1.Source_SOURCE_PCI).GetState())
	case slot.Missing.Active() && !slot.WasWhole:
		return unknown, "not on the PCI bus yet"
	case slot.Missing.Active():
		return unknown, "not on the PCI bus; confirming"
	case slot.NodeMissing.Active():
		return unknown, "device node not found"
	case slot.Amiss() && slot.Virtual:
		return unknown, "not answering"
	case slot.Amiss():
		return unknown, "not answering; confirming"
	case slot.AnyFunction(func(f *fleetv1.BusFunction) bool { return f.GetDriverStatus() == "LAMED" }):
		return fleetv1.Health_HEALTH_DEGRADED, "its driver calls it LAMED"
	case slot.HasNodes() || !driverless || slot.Virtual:
		return fleetv1.Health_HEALTH_OK, ""
	case h.Uptime < driverGrace:
		return unknown, "no driver bound yet"
	default:
		return fleetv1.Health_HEALTH_DEGRADED, "no driver bound"
	}
}

var hostIs = map[fleetv1.HostState]string{
	fleetv1.HostState_HOST_STATE_STALE:   "host is stale",
	fleetv1.HostState_HOST_STATE_LOST:    "host is lost",
	fleetv1.HostState_HOST_STATE_STOPPED: "host is stopped",
}

func causeOfDeath(h *inventory.Host, slot *inventory.Slot) string {
	booted, confirm, confirmMissing := h.Uptime >= bootGrace, confirmInPlace, confirmOffBus
	if strings.HasPrefix(h.Report.GetMachine().GetArchitecture(), "ppc64") {
		confirm, confirmMissing = confirmOnPower, confirmOnPower
	}
	switch {
	case slot.Virtual: // it also reads as ones while its card takes it away
		return ""
	case slot.Missing.Lasted(confirmMissing) && (slot.WasWhole || booted):
		if slot.Chip != nil {
			return "one of its PCI functions is off the bus"
		} else if slot.WasWhole {
			return "left the PCI bus"
		}
		return "missing from the PCI bus"
	case slot.Condemned.Lasted(confirmInPlace):
		return "its driver calls it DEAD"
	case slot.Mute.Lasted(confirm):
		return "its PCI config space reads as all ones"
	case !slot.NodeMissing.Lasted(confirm):
		return ""
	// If no chip has a node, the agent more likely cannot see /dev.
	case slot.HadNodes || booted && slices.ContainsFunc(h.Slots, (*inventory.Slot).HasNodes):
		return "device node is gone"
	default:
		return ""
	}
}

// Activity says what a chip was doing at its host's last report.
func Activity(h *inventory.Host, slot *inventory.Slot) fleetv1.Activity {
	switch {
	case slices.ContainsFunc(slot.Runtime.Devices, func(d *fleetv1.RuntimeDevice) bool { return d.GetDutyPercent() > 0 }),
		slot.Chip.GetReadings().GetBusyPercent() > 0:
		return fleetv1.Activity_ACTIVITY_BUSY
	// A runtime that is only slow to answer may well be busy.
	case slot.Holder != nil && h.Source(fleetv1.Source_SOURCE_LIBTPU).GetState() == fleetv1.SourceState_SOURCE_STATE_TIMED_OUT:
		return fleetv1.Activity_ACTIVITY_UNSPECIFIED
	case len(slot.Runtime.Devices) > 0 || slot.Holder != nil && slot.HasNodes():
		return fleetv1.Activity_ACTIVITY_HELD
	// A runtime whose holder cannot be found shows that some processes are out of sight.
	case slot.HasNodes() && h.Read(fleetv1.Source_SOURCE_HOLDERS) && (len(h.Numbers) == 0 || len(h.Report.GetHolders()) > 0):
		return fleetv1.Activity_ACTIVITY_FREE
	default:
		return fleetv1.Activity_ACTIVITY_UNSPECIFIED
	}
}
