// Package runtext puts the runs of jobs into words, the same on a terminal and on the web page.
package runtext

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// The outcomes of a run, as the API spells them.
const (
	Running   = "running"
	Ended     = "ended"
	Failed    = "failed"
	Preempted = "preempted"
	Unknown   = "unknown"
)

// Outcomes lists all outcomes.
var Outcomes = []string{Running, Ended, Failed, Preempted, Unknown}

// DefaultPeriod is how far back a list of runs goes, unless it is told otherwise.
const DefaultPeriod = 24 * time.Hour

// CheckOutcome returns an error unless a filter by outcome is empty, or one of Outcomes.
func CheckOutcome(outcome string) error {
	if outcome != "" && !slices.Contains(Outcomes, outcome) {
		return fmt.Errorf("the outcome %q is not one of %s", plaintext.Clip(outcome, 100), strings.Join(Outcomes, ", "))
	}
	return nil
}

// Name names a run's job and user, as far as they are known: "train.py (user ada)".
func Name(r *fleetv1.Run) string {
	return vocab.WithUser(cmp.Or(r.GetName(), "An unnamed job"), r.GetUser())
}

// Duration is how long a run has been running, or ran.
func Duration(r *fleetv1.Run) time.Duration {
	end := cmp.Or(r.GetEndedAt(), r.GetAsOf())
	return max(0, end.AsTime().Sub(r.GetStartedAt().AsTime()))
}

// Result says how and when a run ended, without a subject: "failed 4m ago (infrastructure fault)".
func Result(r *fleetv1.Run) string {
	ago := readout.RoughAge(r.GetAsOf().AsTime().Sub(r.GetEndedAt().AsTime())) + " ago"
	switch r.GetOutcome() {
	case Running:
		return "is running"
	case Ended:
		return "ended " + ago + " (no sign of a fault)"
	case Failed:
		return "failed " + ago + " (" + vocab.Blame(r.GetBlame()) + ")"
	case Preempted:
		return "was preempted " + ago
	case Unknown:
		return "was still running " + ago + " (outcome unknown)"
	default:
		return "ended " + ago + " (" + r.GetOutcome() + ")"
	}
}

// Extent says in a sentence whose run it is, how long it ran and on how many hosts.
func Extent(r *fleetv1.Run) string {
	verb := "ran for"
	switch r.GetOutcome() {
	case Running:
		verb = "has run for"
	case Unknown:
		verb = "ran for at least"
	}
	hosts := vocab.Count(int(r.GetHosts()), "host")
	if len(r.GetSlices()) > 1 {
		hosts += " of " + vocab.Some(r.GetSlices(), 4)
	}
	return fmt.Sprintf("%s %s %s on %s.", Name(r), verb, readout.RoughAge(Duration(r)), hosts)
}

// Caveat says in a sentence what a run's outcome does not tell. It is empty for most outcomes.
func Caveat(r *fleetv1.Run) string {
	switch r.GetOutcome() {
	case Ended:
		return "fleetmon cannot see exit codes, so check the job's own output."
	case Unknown:
		return "No aggregator saw how it ended."
	default:
		return ""
	}
}

// Fault says in a line what ended a run, and where. It is empty if no fault did.
func Fault(r *fleetv1.Run) string { return cmp.Or(r.GetFirstFault().GetText(), r.GetCause()) }

// BlameAndFault is Fault after whose fault it was, if that is known.
func BlameAndFault(r *fleetv1.Run) string {
	if r.GetBlame() == "" {
		return Fault(r)
	}
	return vocab.Blame(r.GetBlame()) + ": " + Fault(r)
}

// Selection says which runs a request asks for: "of ada on train since 2026-01-02 03:00:00 UTC".
func Selection(r *fleetv1.ListRunsRequest, zone *time.Location) string {
	var parts []string
	add := func(word, value string) {
		if value != "" {
			parts = append(parts, word+" "+plaintext.Clean(value))
		}
	}
	add("of", r.GetUser())
	add("on", r.GetSlice())
	add("with the outcome", r.GetOutcome())
	add("since", Instant(r.GetSince(), zone))
	add("until", Instant(r.GetUntil(), zone))
	return strings.Join(parts, " ")
}
