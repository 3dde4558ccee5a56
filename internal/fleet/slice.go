package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/topology"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// SliceKey identifies a slice.
type SliceKey struct {
	Name    string `json:"name"`
	Zone    string `json:"zone,omitempty"`
	Project string `json:"project,omitempty"`
	Cluster string `json:"cluster,omitempty"`
}

// Forms lists the ways to write the key, from the shortest.
func (k SliceKey) Forms() [3]string {
	zoned := cmp.Or(k.Zone, "-") + "/" + k.Name
	full := cmp.Or(k.Project, "-") + "/" + cmp.Or(k.Zone, "-") + "/" + strings.TrimPrefix(k.Cluster+"/", "/") + k.Name
	return [3]string{k.Name, zoned, full}
}

// Slice is a group of hosts whose chips share one grid.
type Slice struct {
	Key SliceKey
	// Label is the shortest form of the key that no other slice has.
	Label string
	// Hosts is sorted by name.
	Hosts []*Host

	// The fields below are updated by Settle.

	// AcceleratorType and Geometry are what most of the hosts declare.
	AcceleratorType string
	Geometry        grid.Geometry
	// Holes lists the blocks that no host is placed in.
	Holes []int

	// RunningSince is when the slice last went from no live host to one. It is zero while there is none.
	RunningSince time.Time
	// WentSilentAt is when it last went from a live host to none. It is zero if that was before the aggregator started.
	WentSilentAt time.Time
	// OldestBoot is the earliest time at which a live host was heard in its present boot.
	OldestBoot time.Time
	// LastHeard is the latest of its hosts'.
	LastHeard time.Time
	// Stopped says that it was shut down: no host is live, and at least half of the last to go said goodbye.
	Stopped bool
	// WasWhole says that all the hosts that its shape calls for were known at some time.
	WasWhole bool
	// ForgottenHosts counts the hosts that an operator has forgotten, and that no new host has replaced.
	ForgottenHosts int
	// Retired says why the slice left the inventory, and is empty until then.
	Retired string

	newNotice      Notice // the latest notice from any host, until Settle passes it to the others
	membersChanged bool
	// reportsChanged says that a report has brought more than readings since the slice was last settled.
	reportsChanged bool
	// numberedBySlice has, for each job, a host whose device ids were last seen to be slice-wide.
	numberedBySlice map[JobName]*Host
	cells           int                 // the volume of the largest shape that a host declares, as counted against MaxCells
	evidence        []topology.Evidence // the input of the last placement, by host
}

// HostsExpected is the number of hosts that the shape calls for, less the forgotten ones. It is never below the
// number of known hosts.
func (s *Slice) HostsExpected() int {
	if !s.Geometry.Known() {
		return len(s.Hosts)
	}
	return max(s.Geometry.Hosts()-s.ForgottenHosts, len(s.Hosts))
}

// WorkersLeft lists the worker numbers of the slice that no host has.
func (s *Slice) WorkersLeft() (left []int) {
	taken := map[int]bool{}
	for _, host := range s.Hosts {
		taken[host.Worker] = true
	}
	for worker := range s.HostsExpected() + s.ForgottenHosts {
		if !taken[worker] {
			left = append(left, worker)
		}
	}
	return left
}

// HostStates gives the state of any host at one instant. Callers pass health.Clock.Host, since this package does not
// judge hosts itself.
type HostStates func(*Host) fleetv1.HostState

// Settle updates what depends on all of a slice's hosts together. It retires hosts that were replaced, passes cloud
// notices on to the whole slice, updates the slice's liveness, and places the hosts in its grid.
func (inv *Inventory) Settle(now time.Time, state HostStates) {
	for _, s := range slices.Clone(inv.Slices) {
		inv.SettleSlice(s, now, state)
	}
}

// SettleChanged is Settle for the slices that reports or peers have changed since they were last settled. What
// changes with time alone waits for the next Settle.
func (inv *Inventory) SettleChanged(now time.Time, state HostStates) {
	for _, s := range slices.Clone(inv.Slices) {
		if s.membersChanged || s.reportsChanged {
			inv.SettleSlice(s, now, state)
		}
	}
}

// SettleSlice is Settle for one slice.
func (inv *Inventory) SettleSlice(s *Slice, now time.Time, state HostStates) {
	s = inv.retireReplaced(s, state)
	s.reportsChanged = false
	s.spreadNotice(now)
	s.updateLiveness(now, state)
	s.place(state)
	if s.Geometry.Known() {
		s.ForgottenHosts = min(s.ForgottenHosts, max(0, s.Geometry.Hosts()-len(s.Hosts)))
		s.WasWhole = s.WasWhole || len(s.Hosts) == s.HostsExpected()
	} else {
		s.ForgottenHosts = 0
	}
}

// Live reports whether any host of the slice was up or stale at the last Settle.
func (s *Slice) Live() bool { return !s.RunningSince.IsZero() }

func live(state fleetv1.HostState) bool {
	return state == fleetv1.HostState_HOST_STATE_UP || state == fleetv1.HostState_HOST_STATE_STALE
}

func (s *Slice) updateLiveness(now time.Time, state HostStates) {
	s.OldestBoot, s.LastHeard = time.Time{}, time.Time{}
	for _, host := range s.Hosts {
		if live(state(host)) && (s.OldestBoot.IsZero() || host.bootHeard.Before(s.OldestBoot)) {
			s.OldestBoot = host.bootHeard
		}
		if host.LastHeard.After(s.LastHeard) {
			s.LastHeard = host.LastHeard
		}
	}
	if !s.OldestBoot.IsZero() {
		s.RunningSince = cmp.Or(s.RunningSince, now)
	} else if s.Live() {
		s.RunningSince, s.WentSilentAt = time.Time{}, now
	}
	s.Stopped = !s.Live() && s.mostSaidGoodbye(state)
}

// shutdownTime is the longest time between the first and the last host going silent in one shutdown.
const shutdownTime = 2 * time.Minute

// mostSaidGoodbye reports whether at least half of the hosts that went silent last said goodbye. Not all need to,
// because in a large shutdown some hosts lose their network before their agent stops.
func (s *Slice) mostSaidGoodbye(state HostStates) bool {
	last, stopped := 0, 0
	for _, host := range s.Hosts {
		if s.LastHeard.Sub(host.LastHeard) <= shutdownTime {
			last++
			if state(host) == fleetv1.HostState_HOST_STATE_STOPPED {
				stopped++
			}
		}
	}
	return 2*stopped >= last
}

// place updates the slice's geometry and the placements of its hosts, if the evidence has changed.
func (s *Slice) place(state HostStates) {
	newMembers := s.membersChanged
	changed := newMembers
	if newMembers {
		s.membersChanged = false
		s.takeMajority()
		s.evidence = make([]topology.Evidence, len(s.Hosts))
	}
	if !s.Geometry.Known() {
		return
	}
	s.checkGiven(state)
	for i, host := range s.Hosts {
		evidence := topology.Evidence{
			Given:      topology.None,
			Driver:     topology.None,
			Runtime:    topology.None,
			Remembered: host.rememberedBlock,
			Worker:     host.Worker,
		}
		if host.Geometry == s.Geometry && state(host) == fleetv1.HostState_HOST_STATE_UP {
			evidence.Given, evidence.Driver, evidence.Runtime = host.Given(), host.driverBlock, host.runtimeBlock
			// One late read must not change how the position is known, or have the whole slice placed again.
			if last := s.evidence[i].Runtime; !newMembers && last != topology.None && host.runtimeIsLate() {
				evidence.Runtime = last
			}
		}
		changed = changed || evidence != s.evidence[i]
		s.evidence[i] = evidence
	}
	if !changed {
		return
	}

	var placements []topology.Placement
	placements, s.Holes = topology.Place(s.Geometry.Hosts(), s.evidence)
	claimed := make([]bool, s.Geometry.Hosts())
	for i, host := range s.Hosts {
		host.Placement = placements[i]
		if host.Placement.FirstHand() {
			host.rememberedBlock = host.Placement.Block
			claimed[host.Placement.Block] = true
		}
	}
	for _, host := range s.Hosts {
		// A host that is up forgets a block that another host now has. A silent host
		// keeps it, because that is how its replacement is recognised.
		block := host.rememberedBlock
		lostBlock := block != topology.None && claimed[block] && !host.placedAt(block)
		if lostBlock && state(host) == fleetv1.HostState_HOST_STATE_UP {
			host.rememberedBlock = topology.None
		}
	}
}

func (h *Host) placedAt(block int) bool { return h.Placement.Placed() && h.Placement.Block == block }

// takeMajority sets the slice's accelerator type and geometry to what most hosts declare, so that one misconfigured
// host cannot reshape the slice.
func (s *Slice) takeMajority() {
	s.AcceleratorType = mostVoted(s.Hosts, func(h *Host) string { return h.AcceleratorType })
	if geometry := s.mostDeclared(); geometry != s.Geometry {
		s.Geometry = geometry
		s.Holes = nil
		s.WasWhole = false
		for _, host := range s.Hosts {
			host.Placement, host.rememberedBlock = topology.Placement{}, topology.None
		}
	}
}

func (s *Slice) mostDeclared() grid.Geometry {
	return mostVoted(s.Hosts, func(h *Host) grid.Geometry { return h.Geometry })
}

// mostVoted returns the most common value among the hosts. It ignores the zero value, and breaks ties
// deterministically.
func mostVoted[T comparable](hosts []*Host, vote func(*Host) T) (winner T) {
	votes := map[T]int{}
	for _, host := range hosts {
		votes[vote(host)]++
	}
	delete(votes, winner)
	for value, n := range votes {
		if n > votes[winner] || n == votes[winner] && fmt.Sprint(value) < fmt.Sprint(winner) {
			winner = value
		}
	}
	return winner
}
