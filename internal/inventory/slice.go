package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/grid"
	"github.com/fleetmon/fleetmon/internal/topology"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// retention is how long a slice stays after its last host fell silent.
const retention = 24 * time.Hour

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

	// The rest is as of the last Settle.

	// AcceleratorType and Geometry are what most of the hosts declare.
	AcceleratorType string
	Geometry        grid.Geometry
	// Holes lists the blocks that no host is placed in.
	Holes []int

	// RunningSince is when the slice last went from no live host to one. It is zero while there is none.
	RunningSince time.Time
	// OldestBoot is the earliest time at which a live host was heard in its present boot.
	OldestBoot time.Time
	// Stopped says that every host said goodbye.
	Stopped bool

	membersChanged bool
	evidence       []topology.Evidence // what the placements were made from
}

// HostsExpected is how many hosts the shape calls for, or have been heard if that is more.
func (s *Slice) HostsExpected() int {
	if !s.Geometry.Known() {
		return len(s.Hosts)
	}
	return max(s.Geometry.Hosts(), len(s.Hosts))
}

// HostStates tells the state of each host at one instant.
type HostStates func(*Host) fleetv1.HostState

// Settle brings up to date what follows from the reports together: it retires
// hosts that were replaced or are long gone, and places the others.
func (inv *Inventory) Settle(now time.Time, state HostStates) {
	for _, s := range slices.Clone(inv.Slices) {
		s.takePulse(now, state)
		inv.expire(s, now)
		inv.retireReplaced(s, state)
		s.place(state)
	}
}

func (s *Slice) takePulse(now time.Time, state HostStates) {
	s.OldestBoot, s.Stopped = time.Time{}, true
	for _, host := range s.Hosts {
		is := state(host)
		s.Stopped = s.Stopped && is == fleetv1.HostState_HOST_STATE_STOPPED
		live := is == fleetv1.HostState_HOST_STATE_UP || is == fleetv1.HostState_HOST_STATE_STALE
		if live && (s.OldestBoot.IsZero() || host.bootHeard.Before(s.OldestBoot)) {
			s.OldestBoot = host.bootHeard
		}
	}
	if s.RunningSince = cmp.Or(s.RunningSince, now); s.OldestBoot.IsZero() {
		s.RunningSince = time.Time{}
	}
}

func (inv *Inventory) expire(s *Slice, now time.Time) {
	if s.RunningSince.IsZero() && !slices.ContainsFunc(s.Hosts, func(h *Host) bool { return now.Sub(h.LastHeard) < retention }) {
		for _, host := range slices.Clone(s.Hosts) {
			inv.retire(host, "silent for 24 h")
		}
	}
}

// retireReplaced retires each silent host in whose place a new one has appeared.
// A host that was heard beside it is a rival, and no successor.
func (inv *Inventory) retireReplaced(s *Slice, state HostStates) {
	var silent []*Host
	var earliest time.Time
	for _, host := range s.Hosts {
		if state(host) != fleetv1.HostState_HOST_STATE_UP {
			if silent = append(silent, host); len(silent) == 1 || host.LastHeard.Before(earliest) {
				earliest = host.LastHeard
			}
		}
	}
	if len(silent) == 0 {
		return
	}
	newcomers := slices.DeleteFunc(slices.Clone(s.Hosts), func(h *Host) bool {
		return !h.FirstHeard.After(earliest) || state(h) != fleetv1.HostState_HOST_STATE_UP
	})
	// With only newcomers up, another shape means that the slice was made anew,
	// and not that one host is set up wrongly.
	anew := len(silent)+len(newcomers) == len(s.Hosts)
	for _, old := range silent {
		if i := slices.IndexFunc(newcomers, func(h *Host) bool { return h.succeeds(old, anew) }); i >= 0 {
			inv.retire(old, "replaced by "+newcomers[i].Name)
		}
	}
}

func (h *Host) succeeds(old *Host, anew bool) bool {
	return h.FirstHeard.After(old.LastHeard) && (h.Name == old.Name ||
		h.Worker == old.Worker && h.Worker != topology.None ||
		h.remembered == old.remembered && h.remembered != topology.None ||
		anew && h.Geometry.Known() && old.Geometry.Known() && h.Geometry.Shape != old.Geometry.Shape)
}

func (s *Slice) place(state HostStates) {
	changed := s.membersChanged
	if changed {
		s.membersChanged = false
		s.elect()
		s.evidence = make([]topology.Evidence, len(s.Hosts))
	}
	if !s.Geometry.Known() {
		return
	}
	for i, host := range s.Hosts {
		evidence := topology.Evidence{Given: topology.None, Driver: topology.None, Claim: topology.None, Remembered: host.remembered, Worker: host.Worker}
		if host.Geometry == s.Geometry && state(host) == fleetv1.HostState_HOST_STATE_UP {
			evidence.Given, evidence.Driver, evidence.Claim = host.given, host.driver, host.claim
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
			host.remembered, claimed[host.Placement.Block] = host.Placement.Block, true
		}
	}
	for _, host := range s.Hosts {
		// A live host forgets a block that went to another. A silent one keeps
		// it, as that is how its successor is recognised.
		if host.remembered != topology.None && claimed[host.remembered] && !host.placedAt(host.remembered) && state(host) == fleetv1.HostState_HOST_STATE_UP {
			host.remembered = topology.None
		}
	}
}

func (h *Host) placedAt(block int) bool { return h.Placement.Placed() && h.Placement.Block == block }

// elect goes by the majority, so that one misconfigured host cannot reshape the slice.
func (s *Slice) elect() {
	types, geometries := map[string]int{}, map[grid.Geometry]int{}
	for _, host := range s.Hosts {
		types[host.AcceleratorType]++
		geometries[host.Geometry]++
	}
	s.AcceleratorType = mostVoted(types)
	if geometry := mostVoted(geometries); geometry != s.Geometry {
		s.Geometry, s.Holes = geometry, nil
		for _, host := range s.Hosts {
			host.Placement, host.remembered = topology.Placement{}, topology.None
		}
	}
}

// mostVoted ignores votes for the zero value, and breaks a tie the same way each time.
func mostVoted[T comparable](votes map[T]int) (winner T) {
	delete(votes, winner)
	for value, n := range votes {
		if n > votes[winner] || n == votes[winner] && fmt.Sprint(value) < fmt.Sprint(winner) {
			winner = value
		}
	}
	return winner
}
