package run

import (
	"net/netip"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/internal/fleet"
)

// Record describes one run, running or past. Its JSON is part of the stored format.
// Its lists are replaced and never changed in place, so a copy of it stays valid.
type Record struct {
	ID string `json:"id"`
	// Aliases has the ids of the records that turned out to describe this same run.
	Aliases []string `json:"aliases,omitempty"`
	fleet.JobName
	Slices []fleet.SliceKey `json:"slices"`
	// Hosts has every host that took part, sorted by slice and name.
	Hosts   []Host    `json:"hosts"`
	Started time.Time `json:"started"`
	// Ended is zero while it runs. For the outcome cause.Unknown, it is when the run was last seen.
	Ended time.Time `json:"ended,omitzero"`
	cause.Explanation
	// Incidents has the ids of the incidents that touched the run.
	Incidents []string `json:"incidents,omitempty"`

	Tracking Tracking `json:"tracking"`
}

// Host is a host of a run, as it was during the run. Its JSON is part of the stored format.
type Host struct {
	Name       string `json:"name"`
	InstanceID string `json:"instance_id,omitempty"`
	// Slice is an index of Record.Slices.
	Slice  int  `json:"slice,omitempty"`
	Worker *int `json:"worker,omitempty"`
	// Chips is how many of its chips the run held.
	Chips int `json:"chips"`
	// Pods has each pod as namespace/name.
	Pods []string `json:"pods,omitempty"`
	// Addresses has those of the host and of the run's pods on it.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Process is the oldest of the run's processes on the host. It is zero if the agent could see none.
	Process
	// Boot is a hash of the host's boot id, or 0 if that is not known.
	Boot uint32 `json:"boot,omitempty"`
	// Left is when the host let go of its chips. It is zero for a host that was not seen to.
	Left time.Time `json:"left,omitzero"`
}

// Process identifies a process within one boot of its host. Its JSON is part of the stored format.
type Process struct {
	PID uint32 `json:"pid,omitempty"`
	// StartedUnix is by the host's clock, and 0 if it is not known.
	StartedUnix int64 `json:"pid_started,omitempty"`
}

// Tracking is what an aggregator needs to follow a run that it did not see begin. Its JSON is part of the stored
// format.
type Tracking struct {
	// Origin is the holder that the run's id is derived from.
	Origin Origin `json:"origin"`
	// Solo says that the run uses one host of a larger slice on its own, as in a parameter sweep.
	Solo bool `json:"solo,omitempty"`
	// Confined says that one of its hosts has a limited credential, so that it cannot span slices.
	Confined bool `json:"confined,omitempty"`
	// NewHost says that its first host had only just joined the fleet, as those of a flood of made-up names have.
	NewHost bool `json:"new_host,omitempty"`
	// FirstSeenAt is when an aggregator first saw the run.
	FirstSeenAt time.Time `json:"first_seen_at"`
	// LastSeenAt is a time at which the run was still running. Once it has ended, it is when the end was noticed.
	LastSeenAt time.Time `json:"last_seen_at"`

	// The three fields below decide which of two copies of a record is the later. See Record.stamp.

	// Resumes counts the times that the run was taken to have ended, and went on.
	Resumes uint16 `json:"resumes,omitempty"`
	Stage   Stage  `json:"stage,omitempty"`
	// Revision counts the changes to the record.
	Revision uint32 `json:"revision"`
}

// Origin is the first holder that was seen of a run. Its JSON is part of the stored format.
type Origin struct {
	Host       string `json:"host"`
	InstanceID string `json:"instance_id,omitempty"`
	Process
}

// Stage says whether a run has ended, and how well its end is known. Its values are part of the stored format.
type Stage uint8

// The stages. Each says more about the end than the one before.
const (
	stageRunning Stage = iota
	// stageUnwatched is for a run that ended while no aggregator could see its hosts.
	stageUnwatched
	// stageHostsGone is for a run whose hosts were lost or taken away.
	stageHostsGone
	// stageLetGo is for a run whose hosts were seen to let go of their chips.
	stageLetGo
)

// Chips is how many chips the run held.
func (r *Record) Chips() (chips int) {
	for _, h := range r.Hosts {
		chips += h.Chips
	}
	return chips
}

func (r *Record) running() bool { return r.Tracking.Stage == stageRunning }

// What can happen to a run.
const (
	Started = "started"
	Ended   = "ended"
	// Amended says that its name, explanation or incidents changed,
	// or that it goes on after it was taken to have ended.
	Amended = "amended"
)

// Change is one step in the life of a run.
type Change struct {
	Record
	// What is one of the constants above, such as Started.
	What string
	// FromPeer says that another aggregator told of it. It may then have happened long ago.
	FromPeer bool
}
