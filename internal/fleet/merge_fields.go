package fleet

import (
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/topology"
)

// merge takes from another aggregator's copy of the host the facts that a current report cannot show, such as past
// errors. It reports whether anything changed. It only adds knowledge, so merging an old copy does no harm.
func (h *Host) merge(from *Host) bool {
	result := &mergeResult{}
	if h.rememberedBlock == topology.None && h.Geometry == from.Geometry {
		assign(result, &h.rememberedBlock, from.rememberedBlock)
	}
	newerQuarantine := h.Quarantine.Incident == "" || from.Quarantine.Since.Sub(h.Quarantine.Since) > storedPrecision
	if from.Quarantine.Incident != "" && newerQuarantine {
		assign(result, &h.Quarantine, from.Quarantine)
	}
	if h.mergeHardwareLog(from) {
		result.changed = true
	}
	result.mergeErrorWindow(&h.Runtime, from.Runtime)
	result.mergeIdlePeriod(h, from)
	// Signs do not count as a change. Each aggregator shares its new ones anyway, and may drop old ones at another time.
	h.mergeSigns(from.Signs)
	if h.bootID != from.bootID {
		return result.changed
	}

	if h.mergeStall(from.stall) {
		result.changed = true
	}
	newerNotice := from.Notice.Last.Sub(h.Notice.Last) > storedPrecision
	if newerNotice && (h.Notice.Active() || !h.noticeWithdrawn(from.Notice)) {
		assign(result, &h.Notice, from.Notice)
	}
	// A chip that died before this aggregator first heard the host has no address here.
	peerSawAllChips := len(h.Slots) == len(from.Slots) && !slices.ContainsFunc(from.Slots, unseen)
	if peerSawAllChips && slices.ContainsFunc(h.Slots, unseen) {
		h.Slots = replaceSlots(h.Slots, cloneSlots(from.Slots))
		result.changed = true
	}
	for _, slot := range h.Slots {
		i := slices.IndexFunc(from.Slots, func(s *Slot) bool { return s.Address == slot.Address })
		if i >= 0 && !unseen(slot) {
			result.mergeSlot(slot, from.Slots[i])
		}
	}
	return result.changed
}

// storedPrecision is how far a record may understate the end of a span.
const storedPrecision = time.Minute + 2*arrivalSkew

// mergeResult records whether a merge has changed anything.
type mergeResult struct{ changed bool }

// assign assigns a value, and records whether that was a change.
func assign[T comparable](result *mergeResult, into *T, value T) {
	result.changed = result.changed || *into != value
	*into = value
}

// mergeErrorWindow takes the peer's error if that is later. If it is the same error, it takes its Explained flag.
func (result *mergeResult) mergeErrorWindow(mine *ErrorWindow, theirs ErrorWindow) {
	seenLater := theirs.Last.Sub(mine.Last) > storedPrecision
	newSinceExplained := mine.Explained && theirs.First.Sub(mine.Last) > arrivalSkew
	sameError := mine.Active() && mine.Text == theirs.Text && theirs.First.Sub(mine.First).Abs() <= arrivalSkew
	switch {
	case theirs.Active() && (!mine.Active() || seenLater || newSinceExplained):
		assign(result, mine, theirs)
	case theirs.Explained && sameError:
		assign(result, &mine.Explained, true)
	}
}

func (result *mergeResult) mergeSlot(mine, theirs *Slot) {
	assign(result, &mine.WasWhole, mine.WasWhole || theirs.WasWhole)
	assign(result, &mine.BestLink, PCIeLink{
		Speed: max(mine.BestLink.Speed, theirs.BestLink.Speed),
		Width: max(mine.BestLink.Width, theirs.BestLink.Width),
	})
	ours, peers := *mine.Faults(), theirs.Faults()
	result.mergeCounterRise(&ours.Fatal, mine.FatalCount, peers.Fatal, theirs.FatalCount)
	result.mergeCounterRise(&ours.NonFatal, mine.NonFatalCount, peers.NonFatal, theirs.NonFatalCount)
	result.mergeCounterRise(&ours.SharedFatal, mine.SharedFatalCount, peers.SharedFatal, theirs.SharedFatalCount)
	result.mergeErrorWindow(&ours.Frozen, peers.Frozen)
	mine.setFaults(&ours)
	// If we noticed the fault late, it seems to have begun after the operator forgot the chip. The margin allows for
	// that.
	if theirs.Forgotten && mine.Faulty() && mine.CanForget(peers.Broken().Last.Add(2*storedPrecision)) {
		mine.Forget()
		result.changed = true
	}
}

// mergeCounterRise merges an increase of an error count. For equal counts the earlier sighting wins, because after a
// gap in the reports an old increase looks new.
func (result *mergeResult) mergeCounterRise(mine *ErrorWindow, myCount counter, theirs ErrorWindow, theirCount counter) {
	if myCount == theirCount && theirs.Active() && mine.First.Sub(theirs.Last) > storedPrecision {
		assign(result, mine, theirs)
	} else if !mine.Active() || myCount == theirCount && theirs.Explained {
		result.mergeErrorWindow(mine, theirs)
	}
}

func cloneSlots(slots []*Slot) []*Slot {
	clones := make([]*Slot, len(slots))
	for i, slot := range slots {
		clones[i] = new(*slot)
	}
	return clones
}
