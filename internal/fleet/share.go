package fleet

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Copy is a host's record as it is sent to other aggregators, or a note that the host was removed.
type Copy struct {
	// Key is the same on every aggregator.
	Key string
	// Stamp orders the copies with one key: the later one wins.
	Stamp   time.Time
	Value   []byte
	Removed bool
	// Brief says that the removal is one of very many, and need not be remembered for long.
	Brief bool
	// FirstHand says that the copy is based on reports received here, and that no peer's copy was newer than those.
	FirstHand bool
}

// arrivalSkew is how far apart the times may be at which two aggregators receive one report.
const arrivalSkew = time.Second

// removal says that a machine left the fleet. Its JSON is part of the stored format.
type removal struct {
	Name       string `json:"name"`
	InstanceID string `json:"instance_id"`
	// Slice is the name of the host's slice. A record without one is for any slice.
	Slice string `json:"slice,omitempty"`
	Origin
	// Why is empty if the machine only turned out to have another id.
	Why string `json:"why,omitempty"`
	// Last is the host's last report. A host that has sent another one after Until is not removed.
	Until time.Time `json:"until"`
	Last  ReportID  `json:"last"`
	// Forgotten says that an operator forgot the host, so that its slice expects one host fewer.
	Forgotten bool `json:"waived,omitempty"`

	brief bool
}

// shareKey names the host's record among aggregators.
func (h *Host) shareKey() string {
	if slice := h.ConfinedTo(); slice != "" {
		return fmt.Sprintf("%s %q", h.fleetWideKey(), slice)
	}
	return h.fleetWideKey()
}

func (h *Host) fleetWideKey() string { return fmt.Sprintf("%q %q", h.Name, h.InstanceID) }

// unusedKey returns a Copy that deletes a key that is no longer in use, without retiring any host.
func unusedKey(key string, stamp time.Time) Copy {
	return Copy{Key: key, Stamp: stamp, Value: []byte("{}"), Removed: true}
}

// recordedLastHeard is the time that a record gives for the host's last report.
func (h *Host) recordedLastHeard(summary hostSummary) time.Time {
	if summary.Gone {
		return h.LastHeard
	}
	return h.reportedAt
}

// peersNeed reports whether a host's record has changed, since it was last shared, in a way that the peers may not
// know. A change of its jobs is held back only while the host is up and the peers get its reports.
func (inv *Inventory) peersNeed(h *Host, state fleetv1.HostState, digest recordDigest) bool {
	if !inv.Shared || digest == h.shared.digest {
		return false
	}
	onlyJobs := digest.rest == h.shared.digest.rest
	return !onlyJobs || !inv.PeersHearSame || state != fleetv1.HostState_HOST_STATE_UP
}

// shareAgain has the host's record shared at the next save, even if it has not changed.
func (h *Host) shareAgain() { h.shared.digest = recordDigest{} }

// share queues a host's record for the peers.
func (inv *Inventory) share(h *Host, summary hostSummary, digest recordDigest, value []byte) {
	key, stamp := h.shareKey(), h.recordedLastHeard(summary)
	if h.shared.key != "" && h.shared.key != key {
		inv.copies = append(inv.copies, unusedKey(h.shared.key, stamp))
	}
	h.shared = savedAs{key, digest}
	if summary.Gone {
		stamp = stamp.Add(arrivalSkew)
	}
	// What came from a peer is not sent back, unless this aggregator is the one that found the host lost.
	foundLostHere := summary.Gone && !h.SaidGoodbye
	if !h.LostByPeer && (!h.PeerObserved || foundLostHere) {
		firstHand := !h.Restored && !h.PeerObserved && h.newerCopy == nil
		inv.copies = append(inv.copies, Copy{Key: key, Stamp: stamp, Value: value, FirstHand: firstHand})
	}
}

func (inv *Inventory) shareRemoval(h *Host, r removal) {
	if !inv.Shared {
		return
	}
	r.Name, r.InstanceID, r.Last = h.Name, h.InstanceID, h.ReportID()
	r.Slice, r.Origin = h.Slice.Key.Name, h.Origin
	if r.Until.IsZero() {
		r.Until = h.reportedAt.Add(2 * arrivalSkew)
	}
	value, _ := json.Marshal(r) // it holds nothing that could fail
	inv.copies = append(inv.copies, Copy{Key: h.shareKey(), Stamp: r.Until, Value: value, Removed: true, Brief: r.brief})

	// Also delete any record from before the host was known to be confined to its slice. It has another key, and would
	// bring the host back.
	key := h.fleetWideKey()
	inUse := slices.ContainsFunc(inv.byName[h.Name], func(other *Host) bool { return other.shareKey() == key })
	if !inUse && !r.brief {
		inv.copies = append(inv.copies, unusedKey(key, r.Until))
	}
}

// TakeCopies returns the copies that were queued for the peers since the last call. Call Unsaved first, as that finds
// the changed hosts.
func (inv *Inventory) TakeCopies() []Copy {
	taken := inv.copies
	inv.copies = nil
	return taken
}

// MergeRemoval retires the host that a peer has retired, unless it has been heard since.
func (inv *Inventory) MergeRemoval(value []byte, up func(*Host) bool) error {
	var r removal
	if err := json.Unmarshal(value, &r); err != nil {
		return err
	}
	hosts := inv.byName[r.Name]
	if r.Slice != "" {
		hosts = inv.hostsFor(r.Name, senderInfo{scope: r.Scope, slice: r.Slice, run: r.Last.Run, movedBy: r.MovedBy})
	}
	for _, h := range hosts {
		switch {
		case h.InstanceID != r.InstanceID:
			continue
		case h.ReportID() != r.Last && (up(h) || h.reportedAt.After(r.Until)):
			h.shareAgain() // it has reported since
		default:
			if r.Forgotten {
				h.Slice.ForgottenHosts++
			}
			inv.remove(h, r.Why)
		}
		break
	}
	return nil
}
