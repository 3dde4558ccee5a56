// Package cluster is the protocol among aggregators: membership, leases, and the replication of records. It reads
// only the clock that it is given and does no I/O, so a test can simulate any partition instantly.
//
// Aggregators exchange one kind of message, the heartbeat (fleetv1.Pulse). It is unrelated to the heartbeat URL that
// package notify calls.
package cluster

import (
	"log/slog"
	"sync"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/cluster/replica"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// HeartbeatInterval is the time between heartbeats to each peer.
	HeartbeatInterval = 250 * time.Millisecond
	// peerTimeout is how long a peer counts as connected after a round trip. A dead peer's leases then pass on.
	peerTimeout = 2500 * time.Millisecond
	// maxPause is the longest that this process can be frozen without its peers timing it out.
	maxPause = peerTimeout - 4*HeartbeatInterval
	// discoveryTimeout is how long a node looks for its peers before it goes on without them.
	discoveryTimeout = 3 * time.Second
	// syncTimeout is how long it waits for the records of the peers that it found.
	syncTimeout = 30 * time.Second
	// coverageInterval is the least time between two counts of the hosts, as each message from a peer causes a Tick.
	coverageInterval = HeartbeatInterval / 2
)

// Fleet is what a node needs of its aggregator's monitor.
type Fleet interface {
	// Merge puts a peer's records into the replica, and applies them.
	Merge(source uint64, records []*replica.Record) error
	// Coverage returns how much of the fleet this aggregator hears.
	Coverage() Coverage
	// Heard lists the hosts that it hears.
	Heard() *fleetv1.HeardHosts
	// NoteHeardByPeer records which hosts a peer hears.
	NoteHeardByPeer(*fleetv1.HeardHosts)
	SetClusterStatus(Status)
}

// Coverage is how much of the fleet an aggregator hears.
type Coverage struct {
	HearsNATS bool
	// Live counts the hosts that should be reporting, and Heard those that are.
	Live, Heard int
	// Digest is the sum of the keys of the hosts that are heard. Equal digests mean the same hosts.
	Digest uint64
	// ReportsDigest also covers the reports of those hosts that were lately missed.
	// Equal digests mean the same reports.
	ReportsDigest uint64
	// Slice is the one that the aggregator itself runs on, if any.
	Slice string
}

// Status is the state of the cluster, as far as it affects the evaluation of incidents. Its zero value is that of a
// lone aggregator.
type Status struct {
	// Peered says that there is a peer, or has been.
	Peered bool
	// CatchingUp says that peers may know what this aggregator does not know yet.
	CatchingUp bool
	// Ahead counts the peers that should open an incident before it does.
	Ahead int
	// Present names the peers that hear NATS, and so also evaluate the fleet.
	Present []string
	// Missing names the expected peers that do not answer. CutOff says that they are the majority.
	Missing []string
	CutOff  bool
	// PeersHearSame says that each peer in touch gets the same reports, and so sees for itself what follows from them.
	PeersHearSame bool
	// Failovers counts the times that agents had to change server.
	Failovers uint64
}

// Options configure a Node.
type Options struct {
	// Run identifies this start of the aggregator. It is never 0.
	Run           uint64
	Name, Version string
	// The addresses are empty where there is no such listener.
	GossipAddress, RouteAddress string
	// HasSeeds says that the operator named peers to look for.
	HasSeeds bool

	Now     func() time.Time
	Replica *replica.Set
	Fleet   Fleet
	Log     *slog.Logger
	// Send must not block, and may lose the heartbeat.
	Send func(address string, heartbeat *fleetv1.Pulse)
	// DisconnectAgents drops the agents of the embedded NATS server. It is nil if there is none.
	DisconnectAgents func()
}

// Node is one aggregator's side of the protocol. Tick, Receive and Leave must be called from one goroutine. The
// other methods are safe for concurrent use.
type Node struct {
	Options
	started time.Time

	mu sync.Mutex
	// peers is keyed by run.
	peers   map[uint64]*peer
	members memberTable
	// lastSeen is when each member was last connected.
	lastSeen map[string]time.Time
	// coverage is as of lastCoverageAt.
	coverage       Coverage
	lastCoverageAt time.Time
	// wantedLeases maps each lease that this node can hold to the name of its receiver.
	wantedLeases map[string]string
	// requests holds this node's place in the queue for each lease.
	requests map[string]leaseRequest
	// syncingSince is when it began to look for its peers. It is zero once the node is ready.
	syncingSince time.Time
	// lastRegisteredAt is when it last wrote its own member record.
	lastRegisteredAt time.Time
	lastTickAt       time.Time
	// peered is set once there has ever been a peer.
	peered     bool
	leaving    bool
	lastClock  int64
	failovers  uint64
	disconnect disconnectPolicy
	// progress is closed and replaced each time that a peer's heartbeat has been processed.
	progress chan struct{}
}

// New returns a node that has yet to find its peers. It loads the member table from the replica.
func New(options Options) *Node {
	now := options.Now()
	n := &Node{
		Options:      options,
		started:      now,
		syncingSince: now,
		lastTickAt:   now,
		peers:        map[uint64]*peer{},
		lastSeen:     map[string]time.Time{},
		requests:     map[string]leaseRequest{},
		progress:     make(chan struct{}),
	}
	n.members = loadMembers(options.Replica)
	n.peered = len(n.members) > 0
	n.Fleet.SetClusterStatus(n.clusterStatus(now))
	return n
}

// clock returns the nanoseconds since the start. It never returns a value twice, so that an echo identifies exactly
// one heartbeat.
func (n *Node) clock(now time.Time) int64 {
	n.lastClock = max(int64(now.Sub(n.started)), n.lastClock+1)
	return n.lastClock
}

// Tick does what is due. Call it each HeartbeatInterval, after a change to the replica, and after Receive.
func (n *Node) Tick() {
	n.updateCoverage()

	n.mu.Lock()
	now := n.Now()
	n.detectPause(now)
	n.updatePeers(now)
	n.updateReadiness(now)
	n.register(now)
	n.updateRequests(now)
	disconnect := n.DisconnectAgents != nil && n.disconnect.advance(n.clusterStatus(now).CutOff, n.coverage, now)
	if disconnect {
		n.failovers++
	}
	clusterStatus := n.clusterStatus(now)
	outgoing := n.dueHeartbeats(now)
	n.mu.Unlock()

	n.Fleet.SetClusterStatus(clusterStatus)
	if disconnect {
		n.Log.Warn("cut off from most aggregators, so telling the agents to connect to another one",
			"missing", clusterStatus.Missing)
		n.DisconnectAgents()
	}
	for _, message := range outgoing {
		if message.withHeard {
			message.heartbeat.Heard = n.Fleet.Heard()
		}
		if message.packed {
			packRecords(message.heartbeat)
		}
		n.Send(message.address, message.heartbeat)
	}
}

// updateCoverage counts the hosts again, if that is due. A lone aggregator need not count them.
func (n *Node) updateCoverage() {
	n.mu.Lock()
	now := n.Now()
	due := n.peered && now.Sub(n.lastCoverageAt).Abs() >= coverageInterval
	n.mu.Unlock()
	if !due {
		return
	}
	coverage := n.Fleet.Coverage()

	n.mu.Lock()
	defer n.mu.Unlock()
	n.coverage, n.lastCoverageAt = coverage, now
}

// detectPause makes the node sync again after the process was frozen, because its peers have taken its leases over
// in the meantime.
func (n *Node) detectPause(now time.Time) {
	if now.Sub(n.lastTickAt) > maxPause {
		n.syncingSince = now
		clear(n.requests)
	}
	n.lastTickAt = now
}

// updateReadiness marks the node ready once it has caught up with its peers, or has waited long enough.
func (n *Node) updateReadiness(now time.Time) {
	if n.syncingSince.IsZero() {
		return
	}
	found, caughtUp := false, true
	for _, p := range n.peers {
		found = found || p.connected
		caughtUp = caughtUp && (!p.replicating(now) || p.applied >= p.awaited)
	}
	complete := len(n.missing()) == 0 && (found || !n.HasSeeds && len(n.members) <= 1)
	waited := now.Sub(n.syncingSince)
	if caughtUp && (complete || waited >= discoveryTimeout) || waited >= syncTimeout {
		n.syncingSince = time.Time{}
	}
}

// Ready reports whether the node knows what its peers know, or has found none.
func (n *Node) Ready() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.syncingSince.IsZero()
}

func (n *Node) clusterStatus(now time.Time) Status {
	s := Status{
		Peered: n.peered, Failovers: n.failovers, CatchingUp: !n.syncingSince.IsZero() && (n.peered || n.HasSeeds),
	}
	if s.CatchingUp {
		return s
	}
	s.Ahead = len(n.peersAhead(evaluationLease, now))
	s.Missing = n.missing()
	// In an even split, the half with the alphabetically first name counts as the majority.
	alive := n.alive()
	s.CutOff = len(s.Missing) > len(alive) || len(s.Missing) == len(alive) && s.Missing[0] < alive[0]
	s.PeersHearSame = true
	for _, p := range n.peers {
		if p.replicating(now) && p.status.GetReady() && p.status.GetHearsNats() {
			s.Present = append(s.Present, p.status.GetName())
		}
		if p.mayMissReports(now) {
			s.PeersHearSame = false
		}
	}
	return s
}

// Leave records that this aggregator is stopping. Keep calling Tick until ReplicationStatus shows that the peers
// have that record, and then call SendFinalHeartbeats.
func (n *Node) Leave() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.leaving = true
	n.lastRegisteredAt = time.Time{}
	n.register(n.Now())
}

// SendFinalHeartbeats tells each peer that this node is gone, which hands over all its leases at once.
func (n *Node) SendFinalHeartbeats() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.peers {
		heartbeat := n.heartbeatTo(p, n.Now())
		heartbeat.Standing.Leaving = true
		n.Send(p.address, heartbeat)
	}
}
