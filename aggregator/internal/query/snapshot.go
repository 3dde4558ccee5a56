package query

import (
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/rows"
	"github.com/fleetmon/fleetmon/internal/topology"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Snapshot is a copy of the whole fleet as plain values. Unlike a View, it stays valid after the lock is released.
type Snapshot struct {
	Slices    []SliceSnapshot
	Incidents []incident.Incident
	Silences  int
	Cordons   int
	// Runs counts the runs that are running, or that ended in the last 24 h.
	Runs map[RunResult]int
	// PastRunsUnknown says that Runs may lack some that have ended, as it does just after a restart.
	PastRunsUnknown bool
}

// SliceSnapshot is a slice in a Snapshot.
type SliceSnapshot struct {
	Key             fleet.SliceKey
	AcceleratorType string
	Geometry        grid.Geometry
	State           fleetv1.SliceState
	Condition       fleetv1.SliceCondition
	HostsExpected   int
	Hosts           []HostSnapshot
	// IdleSeconds is 0 for a slice that works or is gone.
	IdleSeconds float64
	IdleKnown   bool
	// Cordoned says that it has a cordon, or that one of its hosts has.
	Cordoned bool
}

// HostSnapshot is a host in a Snapshot.
type HostSnapshot struct {
	Name, InstanceID      string
	State                 fleetv1.HostState
	Condition             fleetv1.HostCondition
	Worker                int
	Placement             topology.Placement
	Ranked                bool
	FirstHeard, LastHeard time.Time
	// Report is the host's latest report. It is not copied, as nothing changes a report.
	Report *fleetv1.Report
	Chips  []ChipSnapshot
	// Jobs is empty unless the host is up.
	Jobs []fleet.JobName
	// Cordoned says that it has a cordon of its own.
	Cordoned bool
}

// ChipSnapshot is a chip in a Snapshot.
type ChipSnapshot struct {
	Address, Kind string
	rows.Sample
}

// Snapshot copies the fleet. It may release the lock (see Turns). Each slice is then as of one instant.
func (v View) Snapshot() *Snapshot {
	v, probs := v.problemsInTurns()
	c := &Snapshot{
		Incidents: v.Tracker.Open(),
		Silences:  len(v.Silences),
		Cordons:   len(v.Cordons),
		Runs:      v.CountRuns(),

		PastRunsUnknown: v.Runs.AwaitsCount(v.Clock.Now),
	}
	for i, in := range c.Incidents {
		c.Incidents[i] = v.Records.Get(in.ID).Complete(in)
	}
	c.Slices = make([]SliceSnapshot, 0, len(v.Inventory.AllSlices()))
	for v, s := range v.InTurns(v.Inventory.AllSlices()) {
		c.Slices = append(c.Slices, v.sliceSnapshot(s, probs))
	}
	return c
}

func (v View) sliceSnapshot(s *fleet.Slice, probs problems) SliceSnapshot {
	hosts := make([]HostSnapshot, len(s.Hosts))
	for i, h := range s.Hosts {
		hosts[i] = v.hostSnapshot(h, probs)
	}
	idle, doubt := v.idleSlice(s)
	return SliceSnapshot{
		Key:             s.Key,
		AcceleratorType: s.AcceleratorType,
		Geometry:        s.Geometry,
		State:           v.Clock.Slice(s),
		HostsExpected:   s.HostsExpected(),
		Hosts:           hosts,
		IdleSeconds:     idle.GetIdleSeconds(),
		IdleKnown:       doubt == "",
		Condition:       v.sliceCondition(s, probs),
		Cordoned:        probs.cordons.barsSlice(s),
	}
}

func (v View) hostSnapshot(h *fleet.Host, probs problems) HostSnapshot {
	chips := make([]ChipSnapshot, len(h.Slots))
	for i, slot := range h.Slots {
		chips[i] = ChipSnapshot{slot.Address, slot.Kind, v.Sample(h, slot)}
	}
	var jobs []fleet.JobName
	if v.Clock.Up(h) {
		jobs = slices.Clone(h.Running())
	}
	return HostSnapshot{
		Name:       h.Name,
		InstanceID: h.InstanceID,
		State:      v.Clock.Host(h),
		Worker:     h.Worker,
		Placement:  h.Placement,
		Ranked:     h.Ranked(),
		FirstHeard: h.FirstHeard,
		LastHeard:  h.LastHeard,
		Report:     h.Report,
		Chips:      chips,
		Jobs:       jobs,
		Condition:  v.hostCondition(h, probs),
		Cordoned:   probs.cordons.ofHost[h] != nil,
	}
}
