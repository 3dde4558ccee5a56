package fleet

import (
	"encoding/binary"
	"hash/fnv"
	"time"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// PeerState is what is known of a host only through other aggregators. The host's next report clears it.
type PeerState struct {
	// newerCopy is a peer's copy that is newer than the last report heard here. See MergeNewerCopies.
	newerCopy []byte

	// PeerObserved says that the latest news of the host came from a peer.
	PeerObserved bool
	// LostByPeer says that a peer that had the same last report has already declared the host lost.
	LostByPeer bool
	// SilentSincePartition says that the host fell silent as the cluster split, and may be heard on the other side.
	SilentSincePartition bool
}

// Key is a hash of the host's identity. It is the same on every aggregator.
func (h *Host) Key() uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(h.Name))
	hash.Write([]byte{0})
	hash.Write([]byte(h.InstanceID))
	if slice := h.ConfinedTo(); slice != "" {
		hash.Write([]byte{0})
		hash.Write([]byte(slice))
	}
	return hash.Sum64()
}

// missedReports is a series of a host's reports that did not arrive.
type missedReports struct {
	// after and before are the sequence numbers of the reports around it.
	after, before uint64
	noticedAt     time.Time
}

// missedReportsMemory is how long missed reports count. That is ample for the peers to learn of them.
const missedReportsMemory = 10 * time.Second

// noteMissedReports notices that reports are missing between a host's latest one and its next.
func (h *Host) noteMissedReports(next *fleetv1.Report, now time.Time) {
	var last uint64 // a new agent counts from 1
	if next.GetAgent().GetId() == h.ReportID().Run {
		last = h.Report.GetSequence()
	}
	if next.GetSequence() <= last+1 {
		return
	}
	// A series that is still remembered is extended, so that a later one that all aggregators miss cannot hide it.
	if now.Sub(h.missed.noticedAt) >= missedReportsMemory {
		h.missed.after = last
	}
	h.missed.before, h.missed.noticedAt = next.GetSequence(), now
}

// MissedReportsKey is a hash of which of the host's reports were lately missed, or 0 if none was. It is the same on
// every aggregator that missed the same.
func (h *Host) MissedReportsKey(now time.Time) uint64 {
	if now.Sub(h.missed.noticedAt) >= missedReportsMemory {
		return 0
	}
	hash := fnv.New64a()
	_ = binary.Write(hash, binary.LittleEndian, []uint64{h.Key(), h.missed.after, h.missed.before}) // a hash takes all
	return hash.Sum64()
}

// NoteHeardByPeer records that a peer got a report from the host at the given time.
func (h *Host) NoteHeardByPeer(at time.Time) {
	// A host that said goodbye stays stopped until a copy with its new agent's report arrives.
	if at.Sub(h.reportedAt) > arrivalSkew && !h.SaidGoodbye {
		h.LastHeard, h.reportedAt = at, at
		h.Restored = false
		h.PeerState = PeerState{PeerObserved: true, newerCopy: h.newerCopy}
	}
}

// BootID names the boot that the host was last heard in.
func (h *Host) BootID() string { return h.bootID }
