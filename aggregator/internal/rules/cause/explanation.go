// Package cause explains why a run of a job ended, from the evidence on its hosts. It reads no clock and does no I/O.
package cause

import (
	"time"

	"github.com/fleetmon/fleetmon/internal/signature"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
)

// Outcome says how a run ended. Its values are shown to users, and are part of the stored format.
type Outcome string

const (
	// Running says that the run holds chips.
	Running Outcome = "running"
	// Ended says that it let go of its chips with no sign of a fault. Exit codes cannot be seen, so it
	// may not have succeeded.
	Ended Outcome = "ended"
	// Failed says that a fault explains its end.
	Failed Outcome = "failed"
	// Preempted says that the cloud took its hosts.
	Preempted Outcome = "preempted"
	// Unknown says that no aggregator saw its end.
	Unknown Outcome = "unknown"
)

// Explanation says how and why a run ended. Its JSON is part of the stored format.
type Explanation struct {
	Outcome Outcome         `json:"outcome"`
	Blame   signature.Blame `json:"blame,omitempty"`
	Class   signature.Class `json:"class,omitempty"`
	// Cause is a phrase, such as "fatal ICI network error".
	Cause string `json:"cause,omitempty"`
	// Suspects names the hosts where the fault began.
	Suspects []string `json:"suspects,omitempty"`
	// First is the evidence of the cause, and Then is what else happened, the oldest first.
	First    *Finding  `json:"first,omitempty"`
	Then     []Finding `json:"then,omitempty"`
	NextStep string    `json:"next_step,omitempty"`
	// CoveredBy is the id of the incident that already reports the cause, if there is one.
	CoveredBy string `json:"covered_by,omitempty"`
	// Unchecked says what could not be looked at, and why.
	Unchecked []string `json:"unchecked,omitempty"`
}

// Finding is one thing that happened on one or more hosts. Its JSON is part of the stored format.
type Finding struct {
	At time.Time `json:"at"`
	// Text describes the finding in one line, which names its hosts and chip.
	Text string `json:"text"`
	// Hosts has at most 16 names.
	Hosts []string `json:"hosts,omitempty"`
	// Chip is the chip's index on the first host. It and Coord are nil if they are not known.
	Chip  *int         `json:"chip,omitempty"`
	Coord *grid.Vector `json:"coord,omitempty"`
	// Signature names the log message, if the finding is from one.
	Signature string `json:"signature,omitempty"`
	// Source says where the evidence is, such as a log file.
	Source string `json:"source,omitempty"`
}
