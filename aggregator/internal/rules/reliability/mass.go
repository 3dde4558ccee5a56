package reliability

import (
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
)

// A mass event is the failure of MassHosts machines or more within MassWindow, anywhere in the fleet.
const (
	MassHosts  = 5
	MassWindow = 15 * time.Minute
)

// addsToMass reports whether an outage counts towards a mass event. A wave of preemptions excuses no dead chip, nor do
// the hosts that follow one of their job into a failure excuse that one.
func (o Outage) addsToMass() bool { return o.isFailure() || o.Excuse == WholeSlice && !o.Withdrawn }

// machineCounter counts the machines in some outages, each once. Its zero value is empty.
type machineCounter struct {
	machines map[Machine]bool
	// bySlice counts those machines, and wholeSlices the hosts of the slices that went as a whole.
	bySlice, wholeSlices map[fleet.SliceKey]int
	size                 int
}

func (c *machineCounter) add(o Outage) {
	if c.machines == nil {
		c.machines, c.bySlice, c.wholeSlices = map[Machine]bool{}, map[fleet.SliceKey]int{}, map[fleet.SliceKey]int{}
	}
	before := max(c.bySlice[o.Slice], c.wholeSlices[o.Slice])
	if o.Host == "" {
		c.wholeSlices[o.Slice] = max(c.wholeSlices[o.Slice], o.Hosts)
	} else if !c.machines[o.Machine] {
		c.machines[o.Machine] = true
		c.bySlice[o.Slice]++
	}
	c.size += max(c.bySlice[o.Slice], c.wholeSlices[o.Slice]) - before
}

func (c *machineCounter) isMass() bool { return c.size >= MassHosts }

// inMassEvents returns those of some outages that began in a mass event. All must pass addsToMass. It sorts the list.
func inMassEvents(outages []*Outage) (mass []*Outage) {
	slices.SortFunc(outages, func(a, b *Outage) int { return a.Start.Compare(b.Start) })
	// The window is outages[i:end], and those before taken are already in the result.
	var end, taken int
	for i, first := range outages {
		for end < len(outages) && outages[end].Start.Sub(first.Start) <= MassWindow {
			end++
		}
		if end > taken && formMass(outages[i:end]) {
			mass = append(mass, outages[max(i, taken):end]...)
			taken = end
		}
	}
	return mass
}

func formMass(outages []*Outage) bool {
	if len(outages) < MassHosts && !slices.ContainsFunc(outages, func(o *Outage) bool { return o.Hosts > 0 }) {
		return false
	}
	var c machineCounter
	for _, o := range outages {
		c.add(*o)
		if c.isMass() {
			return true
		}
	}
	return false
}
