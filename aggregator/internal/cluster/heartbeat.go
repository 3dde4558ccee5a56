package cluster

import (
	"fmt"
	"time"

	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// CheckHeartbeat returns an error if a heartbeat must be refused as a whole.
func CheckHeartbeat(heartbeat *fleetv1.Pulse) error {
	if len(heartbeat.GetStanding().GetTickets()) > maxLeaseRequests {
		return fmt.Errorf("a pulse has more than %d tickets", maxLeaseRequests)
	}
	if len(heartbeat.GetCaughtUp()) > maxPeers {
		return fmt.Errorf("a pulse names more than %d peers", maxPeers)
	}
	return nil
}

// Receive processes a peer's heartbeat. If one of its records is refused, it returns the error and still applies the
// rest.
func (n *Node) Receive(heartbeat *fleetv1.Pulse) (err error) {
	status := heartbeat.GetStanding()
	if heartbeat.GetToRun() != n.Run || status.GetName() == "" {
		return nil
	}
	if err := CheckHeartbeat(heartbeat); err != nil {
		return err
	}
	texts := []*string{&status.Name, &status.Version, &status.Slice, &status.GossipAddress, &status.RouteAddress}
	for _, text := range texts {
		*text = plaintext.Clip(*text, transport.MaxNameBytes)
	}

	n.mu.Lock()
	n.detectPause(n.Now())
	p := n.findOrAddPeer(heartbeat.GetRun(), status.GetGossipAddress())
	if p == nil || p.left {
		n.mu.Unlock()
		return nil
	}
	n.noteReconnection(p, heartbeat, n.Now())
	p.lastReceivedAt = n.Now()
	// Apply a batch only if it leaves no gap. Otherwise its records could depend on a host or a silence that is not
	// known yet.
	contiguous := heartbeat.GetAfter() <= p.applied && heartbeat.GetThrough() > p.applied
	connecting := !p.connected
	n.peered = true
	clusterStatus := n.clusterStatus(n.Now())
	n.mu.Unlock()

	if connecting {
		// This brings our hosts in the replica up to date, which must happen before a heartbeat announces its head.
		n.Fleet.SetClusterStatus(clusterStatus)
	}
	if contiguous {
		if err := unpackRecords(heartbeat); err != nil {
			return err
		}
		if len(heartbeat.GetRecords()) > 0 {
			err = n.Fleet.Merge(p.run, heartbeat.GetRecords())
		}
	}
	if heartbeat.GetHeard() != nil {
		n.Fleet.NoteHeardByPeer(heartbeat.GetHeard())
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	if contiguous {
		n.noteBatchApplied(p, heartbeat)
	}
	if heartbeat.GetClock() >= p.clock {
		n.updatePeerStatus(p, heartbeat)
	}
	close(n.progress)
	n.progress = make(chan struct{})
	return err
}

// updatePeerStatus copies what a heartbeat says of its sender.
func (n *Node) updatePeerStatus(p *peer, heartbeat *fleetv1.Pulse) {
	now, status := n.Now(), heartbeat.GetStanding()
	// A peer that gives a lease up may have sent notifications under it. Wait for its receipts before taking over.
	for lease, number := range p.status.GetTickets() {
		if status.GetTickets()[lease] != number {
			p.awaited = heartbeat.GetHead()
		}
	}
	// Answer at once, so that a new lease request or a new peer takes effect within one round trip.
	firstEcho := p.echo == 0 && heartbeat.GetEcho() != 0
	if p.status == nil || firstEcho || !sameRequests(p.status, status) {
		p.needAck = true
	}
	p.status = status
	p.clock = heartbeat.GetClock()
	p.head = heartbeat.GetHead()
	p.acked = heartbeat.GetApplied()
	p.caughtUp = heartbeat.GetCaughtUp()
	p.skew = time.UnixMilli(status.GetUnixMs()).Sub(now.Round(0))
	p.left = status.GetLeaving()
	if heartbeat.GetEcho() <= n.lastClock {
		p.echo = max(p.echo, heartbeat.GetEcho())
	}
}

// outbound is a heartbeat to be sent once the lock is released.
type outbound struct {
	address   string
	heartbeat *fleetv1.Pulse
	// withHeard asks for the list of heard hosts to be added first.
	withHeard bool
	// packed asks for the records to be compressed first.
	packed bool
}

// dueHeartbeats builds the heartbeats that are to be sent now.
func (n *Node) dueHeartbeats(now time.Time) (outgoing []outbound) {
	for _, p := range n.peers {
		if p.left {
			continue
		}
		// The bare heartbeat goes separately from records, so that a slow,
		// large message does not look like a dead node.
		if p.needAck || now.Sub(p.lastHeartbeatAt) >= HeartbeatInterval*3/4 {
			p.needAck = false
			p.lastHeartbeatAt = now
			outgoing = append(outgoing, outbound{address: p.address, heartbeat: n.heartbeatTo(p, now)})
		}
		if !p.connected {
			continue
		}
		withRecords := n.batchDue(p, now)
		hearsOthers := n.coverage.Digest != p.status.GetHeardDigest()
		withHeard := n.coverage.Heard > 0 && hearsOthers && now.Sub(p.lastHeardListAt) >= heardListInterval
		if !withRecords && !withHeard {
			continue
		}
		message := outbound{address: p.address, heartbeat: n.heartbeatTo(p, now), withHeard: withHeard}
		if withRecords {
			n.addBatch(p, message.heartbeat, now)
			message.packed = p.status.GetReadsPackedRecords()
		}
		if withHeard {
			p.lastHeardListAt = now
		}
		outgoing = append(outgoing, message)
	}
	return outgoing
}

func (n *Node) heartbeatTo(p *peer, now time.Time) *fleetv1.Pulse {
	return &fleetv1.Pulse{
		Run:      n.Run,
		ToRun:    p.run,
		Clock:    n.clock(now),
		Echo:     p.clock,
		Standing: n.ownStatus(now),
		Head:     n.Replica.Head(),
		Applied:  p.applied,
		CaughtUp: n.caughtUp(now),
	}
}

func (n *Node) ownStatus(now time.Time) *fleetv1.Standing {
	s := &fleetv1.Standing{
		Name:          n.Name,
		Version:       n.Version,
		GossipAddress: n.GossipAddress,
		RouteAddress:  n.RouteAddress,
		UnixMs:        now.UnixMilli(),
		Ready:         n.syncingSince.IsZero(),
		HearsNats:     n.coverage.HearsNATS,
		HostsHeard:    uint32(n.coverage.Heard),
		HeardDigest:   n.coverage.Digest,
		ReportsDigest: n.coverage.ReportsDigest,
		Slice:         n.coverage.Slice,
		Tickets:       map[string]uint64{},

		ReadsPackedRecords: true,
	}
	for lease, t := range n.requests {
		s.Tickets[lease] = t.number
	}
	return s
}
