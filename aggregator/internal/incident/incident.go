package incident

import (
	"time"

	"github.com/fleetmon/fleetmon/internal/inventory"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Incident is an incident as it stands at one moment. Its JSON is part of the stored format.
type Incident struct {
	ID   string `json:"id"`
	Kind string `json:"kind"`
	// Severity may rise while the incident is open, and never falls.
	Severity fleetv1.Severity `json:"severity"`
	// Slice is zero for an incident of the monitor itself.
	Slice inventory.SliceKey `json:"slice,omitzero"`
	// OtherSlices are the further slices of a job that it touches.
	OtherSlices []inventory.SliceKey `json:"other_slices,omitempty"`
	// SliceLabel is set only by Open, since a label changes when a namesake appears.
	SliceLabel string   `json:"-"`
	Hosts      []string `json:"hosts,omitempty"`
	Summary    string   `json:"summary"`
	Evidence   []string `json:"evidence,omitempty"`
	// User and Job are empty where they are not known.
	User     string `json:"user,omitempty"`
	Job      string `json:"job,omitempty"`
	NextStep string `json:"next_step"`
	// Runbook is the URL of the entry for its kind.
	Runbook  string    `json:"runbook"`
	Started  time.Time `json:"started"`
	Silenced bool      `json:"silenced,omitempty"`
	// ClearSince is set while all is well again, and the incident waits to be sure.
	ClearSince time.Time `json:"-"`
	// Ended and Resolution are set once it is over.
	Ended      time.Time `json:"ended,omitzero"`
	Resolution string    `json:"resolution,omitempty"`
}

// KindNames lists every kind of incident.
func KindNames() []string {
	return []string{
		"ChipDead", "ChipDegraded", "HardwareError", "RuntimeError", "HostLost", "SliceLost",
		"SlicePreempted", "SliceIncomplete", "JobStalled", "HostConflict", "MonitorBlind",
	}
}
