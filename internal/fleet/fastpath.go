package fleet

import (
	"math"
	"slices"
	"time"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// fastPath records that no chip of a host has a fault, or an unexplained sign of one. A report that repeats the last
// one with new readings then cannot change the host's slots or identity, so that work is skipped. Nearly all reports
// are like that. Any other code that changes a slot must reset it.
type fastPath struct {
	enabled bool
	// limits holds the settings under which the chips were found healthy.
	limits Limits
	// slotsDigest caches the digest of the slots. It is zero until that is computed.
	slotsDigest recordDigest
}

// fastPathUnder decides whether the host's next report may take the fast path.
func (h *Host) fastPathUnder(limits Limits, now time.Time) fastPath {
	const ever = math.MaxInt64
	unhealthy := func(s *Slot) bool { return s.Faulty() || s.Forgotten || s.Faults().hasAnySign(ever, now) }
	// If libtpu was read only in part, each report needs the full observeRuntime, which may have to reset the runtime's
	// state.
	whole := len(h.Report.GetDevices()) == 0 || h.Read(fleetv1.Source_SOURCE_LIBTPU)
	return fastPath{enabled: whole && !slices.ContainsFunc(h.Slots, unhealthy), limits: limits}
}

// repeats reports whether a report can take the fast path: the host is healthy, and only its readings are new.
// Ingest reuses the unchanged parts of a host's last report, and reports are immutable, so comparing pointers is enough.
func (inv *Inventory) repeats(h *Host, next *fleetv1.Report) bool {
	if !h.fastPath.enabled || h.fastPath.limits != inv.Limits || next.GetGoodbye() {
		return false
	}
	last := h.Report
	sameIdentity := next.GetMembership() == last.GetMembership() &&
		next.GetAgent() == last.GetAgent() &&
		next.GetChipsExpected() == last.GetChipsExpected() &&
		next.GetMachine().GetInstanceId() == last.GetMachine().GetInstanceId() &&
		next.GetMachine().GetBootId() == last.GetMachine().GetBootId()
	sameState := sameArray(next.GetChips(), last.GetChips()) &&
		sameArray(next.GetHolders(), last.GetHolders()) &&
		sameArray(next.GetSources(), last.GetSources())
	sameID := func(a, b *fleetv1.RuntimeDevice) bool { return a.GetId() == b.GetId() }
	return sameIdentity && sameState && slices.EqualFunc(next.GetDevices(), last.GetDevices(), sameID)
}

// sameArray reports whether two slices are the same elements in memory.
func sameArray[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// renewReadings points each slot at its devices in a new report. It replaces observeRuntime on the fast path.
func (h *Host) renewReadings(devices []*fleetv1.RuntimeDevice) {
	if len(devices) == 0 {
		h.observeRuntime(nil)
		return
	}
	for _, slot := range h.Slots {
		if old := slot.Runtime.Devices; len(old) > 0 {
			first := slices.IndexFunc(devices, func(d *fleetv1.RuntimeDevice) bool { return d.GetId() == old[0].GetId() })
			slot.Runtime.Devices = devices[first : first+len(old)]
		}
	}
}
