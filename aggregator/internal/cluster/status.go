package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/aggregator/internal/cluster/replica"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/text/natural"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// maxSkew is how far apart clocks may be without a warning. Incidents, silences and record expiry depend on them.
const maxSkew = 2 * time.Second

// Count gives how many aggregators are expected, and how many of them are alive.
func (n *Node) Count() (expected, alive int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	alive = len(n.alive())
	return alive + len(n.missing()), alive
}

// Members lists the aggregators, and what is wrong with the cluster.
func (n *Node) Members() *fleetv1.ListMembersResponse {
	coverage := n.Fleet.Coverage()
	n.mu.Lock()
	defer n.mu.Unlock()
	now := n.Now()
	n.coverage = coverage
	alive := append(n.connectedPeers(), &peer{
		run: n.Run, address: n.GossipAddress, status: n.ownStatus(now), lastReceivedAt: now,
	})

	reply := &fleetv1.ListMembersResponse{HostsLive: uint32(coverage.Live), Warnings: n.warnings(alive, now)}
	for _, p := range alive {
		s := p.status
		reply.Members = append(reply.Members, &fleetv1.Member{
			Name:       s.GetName(),
			State:      fleetv1.MemberState_MEMBER_STATE_ALIVE,
			Address:    p.address,
			Version:    s.GetVersion(),
			Self:       p.run == n.Run,
			LastSeen:   timestamppb.New(p.lastReceivedAt),
			Ready:      new(s.GetReady()),
			Hearing:    new(s.GetHearsNats()),
			HostsHeard: new(s.GetHostsHeard()),
			Slice:      s.GetSlice(),
			SendsTo:    n.sendsTo(p, alive),
		})
	}
	for name, e := range n.members {
		if !slices.Contains(n.alive(), name) {
			reply.Members = append(reply.Members, n.absentMember(name, e))
		}
	}
	slices.SortStableFunc(reply.Members, func(a, b *fleetv1.Member) int {
		return natural.Compare(a.GetName(), b.GetName())
	})
	return reply
}

// absentMember describes a member that has failed or left.
func (n *Node) absentMember(name string, e memberRecord) *fleetv1.Member {
	m := &fleetv1.Member{
		Name: name, State: fleetv1.MemberState_MEMBER_STATE_FAILED, Address: e.Address, Version: e.Version,
	}
	if e.Left {
		m.State = fleetv1.MemberState_MEMBER_STATE_LEFT
	}
	if seen := n.lastSeen[name]; !seen.IsZero() {
		m.LastSeen = timestamppb.New(seen)
	}
	return m
}

// sendsTo lists the receivers whose leases p holds.
func (n *Node) sendsTo(p *peer, alive []*peer) (receivers []string) {
	for lease, receiver := range n.wantedLeases {
		number, has := p.status.GetTickets()[lease]
		if has && !slices.ContainsFunc(alive, func(other *peer) bool {
			theirs, has := other.status.GetTickets()[lease]
			return has && before(theirs, other.run, number, p.run)
		}) {
			receivers = append(receivers, receiver)
		}
	}
	slices.SortFunc(receivers, natural.Compare)
	return receivers
}

// warnings lists what is wrong with the cluster. alive must have this node last.
func (n *Node) warnings(alive []*peer, now time.Time) (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if s := n.clusterStatus(now); s.CutOff {
		warn(
			"%s is cut off from most aggregators, so its view may be partial; if %s will not be back, run fleetctl forget member",
			n.Name,
			vocab.Some(s.Missing, 5),
		)
	}
	if n.HasSeeds && !n.peered {
		warn("no aggregator has answered at an address of --join; the log of %s says why", n.Name)
	}
	var hostSlices []string
	for _, p := range alive {
		hostSlices = append(hostSlices, p.status.GetSlice())
	}
	slices.Sort(hostSlices)
	if hostSlices[0] != "" {
		warn(
			"every live aggregator runs on a slice that it watches (%s), and nobody is paged if they go down with it; run one elsewhere",
			vocab.Some(slices.Compact(hostSlices), 5),
		)
	}
	names := n.alive()
	for i, name := range names[1:] {
		if name == names[i] {
			warn("two aggregators are named %s; give each its own --name", name)
		}
	}
	for _, p := range alive[:len(alive)-1] {
		name := p.status.GetName()
		if p.skew.Abs() > maxSkew {
			warn("the clocks of %s and %s are %s apart; run NTP on both", n.Name, name, p.skew.Abs().Round(time.Second))
		}
		if !p.replicating(now) {
			warn("%s answers, but state does not pass between it and %s; open the gossip port for TCP, both ways",
				name, n.Name)
		}
		if (p.status.GetRouteAddress() == "") != (n.RouteAddress == "") {
			warn(
				"of %s and %s, only one runs its own NATS, so they may get reports from different hosts; "+
					"give --nats to all or to none",
				n.Name,
				name,
			)
		} else if heard := int(p.status.GetHostsHeard()); n.coverageDiffers(p, now) {
			warn(
				"%s gets reports from %s and %s from %d; check the network between their NATS servers",
				n.Name,
				vocab.Count(n.coverage.Heard, "host"),
				name,
				heard,
			)
		}
		if lacks := n.receiversMissingFrom(p); len(lacks) > 0 && p.status.GetReady() {
			warn(
				"%s lacks the receiver %s of %s, or has other routes for it; give all aggregators the same configuration",
				name,
				strings.Join(lacks, ", "),
				n.Name,
			)
		}
	}
	return warnings
}

// coverageDiffers reports whether a ready peer has heard other hosts for some time, and a different number of them.
func (n *Node) coverageDiffers(p *peer, now time.Time) bool {
	return int(p.status.GetHostsHeard()) != n.coverage.Heard && p.status.GetReady() &&
		now.Sub(p.lastAgreedAt) > 2*peerTimeout
}

// receiversMissingFrom lists this node's receivers whose leases p has not requested.
func (n *Node) receiversMissingFrom(p *peer) (receivers []string) {
	for lease, receiver := range n.wantedLeases {
		if _, has := p.status.GetTickets()[lease]; !has {
			receivers = append(receivers, receiver)
		}
	}
	slices.SortFunc(receivers, natural.Compare)
	return receivers
}

// The reasons why a member cannot be forgotten.
var (
	ErrUnknown = errors.New("no aggregator")
	ErrAlive   = errors.New("would come back at once, because it still answers; stop it first")
)

// Forget removes a member from the member table. It comes back if it answers again.
func (n *Node) Forget(name string) (summary string, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if slices.Contains(n.alive(), name) {
		return "", fmt.Errorf("aggregator %s %w", name, ErrAlive)
	}
	e, known := n.members[name]
	if !known {
		names := slices.AppendSeq(n.alive(), maps.Keys(n.members))
		slices.Sort(names)
		return "", fmt.Errorf(
			"%w is named %q; the cluster has %s",
			ErrUnknown,
			plaintext.Clip(name, transport.MaxNameBytes),
			vocab.Some(slices.Compact(names), 8),
		)
	}
	return n.forget(name, e), nil
}

func (n *Node) forget(name string, e memberRecord) (summary string) {
	n.putMember(name, e, true, n.Now(), replica.Retention)
	return fmt.Sprintf("Forgot aggregator %s. The cluster no longer waits for it.", name)
}
