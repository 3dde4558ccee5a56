// Package reliability counts the faults of each machine, and says which machines keep failing. It reads no clock and
// does no I/O.
//
// An outage is one machine's part in one incident. Outages of a machine that overlap, or follow each other closely,
// are one fault. A fault is the machine's own unless it has an excuse, such as a preemption, or began in a mass event.
// The thresholds follow Google's heuristics for flapping TPU machines.
package reliability

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
)

// Retention is how long an outage stays in the live table after its end. A machine is unreliable for a Window after a
// fault, which is judged by the Window before it.
const Retention = 30 * 24 * time.Hour

// Machine identifies a machine. A VM that is created anew is another one. Its JSON is part of the stored format.
type Machine struct {
	Host       string `json:"host,omitempty"`
	InstanceID string `json:"instance_id,omitempty"`
	// ConfinedTo is the slice that its credential is limited to, if any. Without it, such a host could put its faults
	// on the record of a machine in another slice.
	ConfinedTo string `json:"confined_to,omitempty"`
}

// MachineOf identifies a host.
func MachineOf(h *fleet.Host) Machine {
	return Machine{Host: h.Name, InstanceID: h.InstanceID, ConfinedTo: h.ConfinedTo()}
}

// Excuse says why an outage counts against nobody. Its values are part of the stored format.
type Excuse string

const (
	// NoExcuse is for an outage that is the machine's own.
	NoExcuse Excuse = ""
	// Preempted says that the cloud took the machine.
	Preempted Excuse = "preempted"
	// Maintenance says that the cloud had announced work on it.
	Maintenance Excuse = "maintenance"
	// Stopped says that the machine or its agent was shut down in good order.
	Stopped Excuse = "stopped"
	// Refused says that the machine was up, and its reports were refused.
	Refused Excuse = "refused"
	// WholeSlice says that all hosts of a slice went together.
	WholeSlice Excuse = "whole_slice"
	// Suspect says that the machine was only suspected, or followed another into a failure.
	Suspect Excuse = "suspect"
)

// Key identifies an outage. Its JSON is part of the stored format.
type Key struct {
	Incident string `json:"incident"`
	// Run is the id of the run that a fault ended, as one JobFailed can report several.
	Run string `json:"run,omitempty"`
	// Machine is zero for an outage of a whole slice.
	Machine
}

// Text writes the key for the replica. It is part of the stored format.
func (k Key) Text() string {
	return fmt.Sprintf("%s %s %q %q %q", k.Incident, k.Run, k.Host, k.InstanceID, k.ConfinedTo)
}

// Outage is one machine's part in one incident. Its JSON is part of the stored format.
type Outage struct {
	Key
	// Kind is the incident's, and Opened is when that opened.
	Kind   string         `json:"kind"`
	Opened time.Time      `json:"opened"`
	Slice  fleet.SliceKey `json:"slice"`
	// Hosts counts the hosts in an outage of a whole slice.
	Hosts int `json:"hosts,omitempty"`
	// Start is the first sign of the fault. End is zero while the machine is down. It equals Start for a fault that
	// leaves the machine up.
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"`
	// Excuse may change with later evidence. That of the higher Revision stands.
	Excuse   Excuse `json:"excuse,omitempty"`
	Revision int    `json:"revision,omitempty"`
	// Mass says that it began in a mass event.
	Mass bool `json:"mass,omitempty"`
	// Withdrawn says that its incident was the duplicate of another, from the other side of a partition.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Forgiven says that an operator has since forgotten the machine's HostUnreliable.
	Forgiven bool `json:"forgiven,omitempty"`
}

// Join merges two records of one outage, with the same result in any order. The earlier times win, as the aggregator
// with the later one may have been away.
func (o Outage) Join(other Outage) Outage {
	o.Kind = min(o.Kind, other.Kind)
	o.Opened = fleet.Earlier(o.Opened, other.Opened).UTC()
	if o.Slice != other.Slice && fmt.Sprintf("%q", other.Slice) < fmt.Sprintf("%q", o.Slice) {
		o.Slice = other.Slice
	}
	o.Hosts = max(o.Hosts, other.Hosts)
	o.Start = fleet.Earlier(o.Start, other.Start).UTC()
	if o.End.IsZero() || !other.End.IsZero() && other.End.Before(o.End) {
		o.End = other.End
	}
	o.End = o.End.UTC()
	if cmp.Or(cmp.Compare(other.Revision, o.Revision), cmp.Compare(other.Excuse, o.Excuse)) > 0 {
		o.Revision, o.Excuse = other.Revision, other.Excuse
	}
	o.Mass = o.Mass || other.Mass
	o.Withdrawn = o.Withdrawn || other.Withdrawn
	o.Forgiven = o.Forgiven || other.Forgiven
	return o
}

// Expires returns when the outage leaves the live table. It is zero while the machine is down.
func (o Outage) Expires() time.Time {
	if o.End.IsZero() {
		return time.Time{}
	}
	return o.End.Add(Retention)
}

// isFailure reports whether a machine failed in the outage, be it alone or in a mass event.
func (o Outage) isFailure() bool { return o.Host != "" && o.Excuse == NoExcuse && !o.Withdrawn }

func compareByStart(a, b Outage) int {
	return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Incident, b.Incident), cmp.Compare(a.Run, b.Run))
}
