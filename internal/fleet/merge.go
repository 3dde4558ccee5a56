package fleet

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/topology"
	"github.com/fleetmon/fleetmon/internal/transport"
)

// MergeHost merges a peer's copy of a host. If the copy is newer and the host is not up here, the copy replaces it.
// Otherwise the host takes from the copy only what its own reports cannot show.
func (inv *Inventory) MergeHost(value []byte, up func(*Host) bool, now time.Time) error {
	theirs, r, err := decodeHost(value, now)
	if err != nil {
		return err
	}
	h := inv.hostOfCopy(theirs, r.Slice)
	if err := inv.checkPeerCopy(h, theirs, r); err != nil {
		return err
	}
	switch {
	case h == nil:
		h = theirs
		inv.attach(h, r)
		h.shared.key = h.shareKey()
		h.setPeerObserved(r, now)
	case h.olderThan(theirs) && !up(h):
		had := h.footprint()
		inv.overwrite(h, theirs, r, now)
		inv.addUsage(h, had)
	default:
		h.fastPath = fastPath{}
		if h.olderThan(theirs) {
			h.newerCopy = value
		} else if r.Gone && !up(h) && !r.LastHeard.Before(h.reportedAt.Add(-arrivalSkew)) {
			// The peer heard as much as we did, and has already given the host up.
			h.LastHeard = Earlier(h.LastHeard, r.LastHeard)
			h.LostByPeer = !h.SaidGoodbye
		}
		h.merge(theirs)
		peerKnowsLess := theirs.merge(h)
		sameReport := up(h) && h.ReportID() == theirs.ReportID()
		if peerKnowsLess {
			// Their copy may have replaced ours before ours reached them, so send ours again.
			h.shareAgain()
		} else if sameReport && h.shared.key == h.shareKey() && h.shared.digest != (recordDigest{}) {
			// Every aggregator sees a change in the same report. The peer has already shared it, so we need not.
			h.shared.digest = h.digest(h.summary(false), &inv.slotDigests)
		}
	}
	s := h.Slice
	if !s.Geometry.Known() {
		s.presetGeometry()
	} else if h.Geometry != s.Geometry || h.rememberedBlock >= s.Geometry.Hosts() {
		h.rememberedBlock = topology.None
	}
	if s.Key == r.Slice && s.Geometry == r.geometry() {
		peerKnowsLess := s.merge(r)
		if peerKnowsLess {
			h.shareAgain()
		}
	}
	return nil
}

// checkPeerCopy applies to a peer's copy the same limits as to a report. h is the local host, or nil if there is
// none.
func (inv *Inventory) checkPeerCopy(h, theirs *Host, r hostRecord) error {
	if len(theirs.Slots) > MaxSlots || r.ChipsExpected > transport.MaxChips || len(r.Jobs) > transport.MaxHolders ||
		len(r.Addresses) > transport.MaxAddresses {
		return errors.New("it has more chips, jobs or addresses than a host can")
	}
	if inv.CheckReport != nil {
		if err := inv.CheckReport(theirs.Report); err != nil {
			return err
		}
	}
	hostErr := inv.capacityForHost(h, theirs.Name, theirs.footprint())
	sliceErr := inv.capacityInSlice(h, r.Slice, r.Shape)
	return inv.refuse(cmp.Or(hostErr, sliceErr))
}

// merge merges the slice's fields from a peer's copy of one of its hosts. It reports whether the copy knows less than
// we do.
func (s *Slice) merge(r hostRecord) (behind bool) {
	s.WasWhole = s.WasWhole || r.SliceWasWhole
	s.ForgottenHosts = max(s.ForgottenHosts, r.SliceForgottenHosts)
	// The later start wins, because that gives the slice's other hosts the most time to come up.
	if !r.Gone && r.SliceRunning.Sub(s.RunningSince) > 2*arrivalSkew {
		s.RunningSince = r.SliceRunning
	}
	startedLater := s.RunningSince.Sub(r.SliceRunning) > 2*arrivalSkew
	return !r.Gone && (startedLater || s.WasWhole != r.SliceWasWhole || s.ForgottenHosts != r.SliceForgottenHosts)
}

// MergeNewerCopies merges the newer copies that MergeHost set aside because their host was still up here, for each
// host that no longer is.
func (inv *Inventory) MergeNewerCopies(up func(*Host) bool, now time.Time) {
	var copies [][]byte
	for _, s := range inv.Slices {
		for _, h := range s.Hosts {
			if h.newerCopy != nil && !up(h) {
				copies = append(copies, h.newerCopy)
				h.newerCopy = nil
			}
		}
	}
	for _, value := range copies {
		_ = inv.MergeHost(value, up, now) // it was decoded once before
	}
}

// olderThan reports whether a peer's copy is based on a later report than h is.
func (h *Host) olderThan(theirs *Host) bool {
	mine, other := h.ReportID(), theirs.ReportID()
	if mine.Run == other.Run {
		return other.Sequence > mine.Sequence
	}
	return theirs.reportedAt.After(h.reportedAt) &&
		!slices.ContainsFunc(h.earlierAgents, func(m ReportID) bool { return m.Run == other.Run })
}

// setPeerObserved marks a host as known only from a peer's copy. A copy is as old as the host's last change, and not
// its last report. So a host that the peer has not given up counts as heard now.
func (h *Host) setPeerObserved(r hostRecord, now time.Time) {
	h.PeerState = PeerState{PeerObserved: true, LostByPeer: r.Gone && !h.SaidGoodbye}
	if !r.Gone {
		h.LastHeard = now
	}
}

// overwrite replaces a host's state with a peer's newer copy. It updates the Host and its Slots in place, because
// incidents point to them.
func (inv *Inventory) overwrite(h, theirs *Host, r hostRecord, now time.Time) {
	theirs.merge(h)
	old := *h
	inv.clearStopped(h)
	// An identity that came from metadata can be changed only by a copy that also has metadata.
	if old.fromMetadata && !theirs.fromMetadata {
		theirs.InstanceID = old.InstanceID
		theirs.fromMetadata = true
		theirs.Declared = old.Declared
		theirs.chipsExpected = old.chipsExpected
		r.Slice = old.Slice.Key
	}
	theirs.Unidentified = theirs.Unidentified && old.Unidentified
	*h = *theirs
	h.Slice = old.Slice
	h.Placement = old.Placement
	h.FirstHeard = old.FirstHeard
	h.saved, h.shared = old.saved, old.shared
	h.earlierAgents = old.earlierAgents
	h.Slots = replaceSlots(old.Slots, theirs.Slots)
	h.setPeerObserved(r, now)
	if old.reportedAt.After(h.reportedAt) { // a peer has heard it since the copy was made
		h.reportedAt = old.reportedAt
	}
	h.Slice.membersChanged = true
	if h.Slice.Key != r.Slice {
		provisional := old.Unidentified || !old.fromMetadata && h.fromMetadata
		inv.leave(h, movedAway, provisional)
		inv.join(h, r.Slice)
	}
	if !h.awaitsIdentity() {
		inv.releaseHeldEvents(h)
	}
	h.rememberedBlock = theirs.rememberedBlock
	if h.SaidGoodbye {
		inv.followRename(h)
	}
}

// replaceSlots returns the fresh slots, copied into the old Slot values where possible, so that pointers to those
// stay valid and their recent readings are kept. A fresh slot takes the old one with its address, or else one without
// an address.
func replaceSlots(old, fresh []*Slot) []*Slot {
	old, placed := slices.Clone(old), slices.Clone(fresh)
	for _, fits := range []func(was, is *Slot) bool{
		func(was, is *Slot) bool { return was.Address == is.Address },
		func(was, _ *Slot) bool { return unseen(was) },
	} {
		for i, slot := range fresh {
			at := slices.IndexFunc(old, func(was *Slot) bool { return fits(was, slot) })
			if at < 0 || placed[i] != slot {
				continue
			}
			reused := old[at]
			readings := reused.recent
			*reused = *slot
			reused.recent = readings
			placed[i] = reused
			old = slices.Delete(old, at, at+1)
		}
	}
	return placed
}
