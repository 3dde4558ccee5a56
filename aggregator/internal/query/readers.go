package query

import (
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/reliability"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/aggregator/internal/state/journal"
	"github.com/fleetmon/fleetmon/internal/fleet"
)

// These interfaces are all that a query can call on the model. They leave out every method that changes it.
// The slices, hosts and records that they return are the model's own, as copies would cost too much,
// so a query must not write to their fields.

// InventoryReader reads the fleet's slices and hosts.
type InventoryReader interface {
	// AllSlices lists the slices, sorted by key.
	AllSlices() []*fleet.Slice
	// Slice finds a slice, or returns nil.
	Slice(fleet.SliceKey) *fleet.Slice
	// Named lists the hosts that have a name.
	Named(name string) []*fleet.Host
}

// TrackerReader reads the open incidents and the stalled jobs.
type TrackerReader interface {
	// Open lists the open incidents, the most severe first.
	Open() []incident.Incident
	// Members gives the members of each open incident, by the incident's id.
	Members() map[string][]incident.Member
	// Recovering gives the time of recovery for each outage that only waits for its incident to let it go.
	Recovering() map[reliability.Key]time.Time
	// Stalled lists the jobs that were stalled when the tracker last looked.
	Stalled() []*job.Job
	// StallShown is how long a job may make no progress before it is shown as stalled.
	StallShown() time.Duration
	// BlindTo reports whether a host's silence is attributed to a fault of the monitor.
	BlindTo(h *fleet.Host, now time.Time) bool
}

// RecordReader looks up the records of open and past incidents.
type RecordReader interface {
	// Get finds the record with an id, or returns nil.
	Get(id string) *journal.IncidentRecord
}

// OutageReader reads the recent outages of machines.
type OutageReader interface {
	// ChangedSince lists the outages that have changed since a version, and gives the present version.
	ChangedSince(version uint64) (outages []reliability.Outage, present uint64)
	// Get finds an outage.
	Get(reliability.Key) (reliability.Outage, bool)
	// Ongoing lists the keys of the outages that have not ended.
	Ongoing() []reliability.Key
}

// RunReader reads the runs of jobs.
type RunReader interface {
	// All lists the runs, running and past, in the order of their starts.
	All() []*run.Record
	// Get finds the run with an id, or returns nil.
	Get(id string) *run.Record
	// On lists the runs that hold a host's chips, followed by the last one that let go of them.
	On(*fleet.Host) []*run.Record
	// OnlyInHistory counts the runs of the last day that All lacks.
	OnlyInHistory() []run.Count
	// AwaitsCount reports whether OnlyInHistory may be too low, as the history has yet to count since a restart.
	AwaitsCount(now time.Time) bool
}

// EventReader reads the stored events.
type EventReader interface {
	// After lists the events with a higher serial number, the oldest first.
	After(serial uint64) []journal.Event
	// Last returns the serial number of the latest event, which may have moved to the history.
	Last() uint64
}
