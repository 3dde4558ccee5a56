package timeline

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/internal/present/runtext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Mark is a run or an incident on a chart's time axis. Exactly one of Run and Incident is set.
type Mark struct {
	Run      *fleetv1.Run
	Incident *fleetv1.Incident
	// Start and End are cut to the chart's period. They can be equal.
	Start, End time.Time
	// EndsLater says that it goes on after the period, as one that is not over does.
	EndsLater bool
}

// RunMarks returns the runs to mark, the oldest first, and how many it left out. If there are more than most, it
// prefers those that failed or were preempted, and then the longest.
func RunMarks(series *fleetv1.GetSeriesResponse, most int) (marks []Mark, omitted int) {
	for _, r := range series.GetRuns() {
		if mark, overlaps := newMark(series, r.GetStartedAt(), r.GetEndedAt()); overlaps {
			mark.Run = r
			marks = append(marks, mark)
		}
	}
	return choose(marks, most, func(m Mark) int {
		return slices.Index([]string{runtext.Preempted, runtext.Failed}, m.Run.GetOutcome())
	})
}

// IncidentMarks is RunMarks for incidents. It prefers the most severe, and then the longest.
func IncidentMarks(series *fleetv1.GetSeriesResponse, most int) (marks []Mark, omitted int) {
	for _, in := range series.GetIncidents() {
		if mark, overlaps := newMark(series, in.GetStartedAt(), in.GetEndedAt()); overlaps {
			mark.Incident = in
			marks = append(marks, mark)
		}
	}
	return choose(marks, most, func(m Mark) int { return int(m.Incident.GetSeverity()) })
}

func newMark(series *fleetv1.GetSeriesResponse, start, end *timestamppb.Timestamp) (m Mark, overlaps bool) {
	since, until := Period(series)
	m = Mark{Start: start.AsTime(), End: end.AsTime()}
	if m.Start.Before(since) {
		m.Start = since
	}
	if end == nil || m.End.After(until) {
		m.End, m.EndsLater = until, true
	}
	overlaps = !m.Start.After(until) && !m.End.Before(since)
	if m.End.Before(m.Start) { // the clock was stepped back
		m.End = m.Start
	}
	return m, overlaps
}

// choose keeps the marks of the highest importance, and sorts them by their start.
func choose(marks []Mark, most int, importance func(Mark) int) (chosen []Mark, omitted int) {
	omitted = max(0, len(marks)-max(0, most))
	if omitted > 0 {
		slices.SortStableFunc(marks, func(a, b Mark) int {
			return cmp.Or(cmp.Compare(importance(b), importance(a)),
				cmp.Compare(b.End.Sub(b.Start), a.End.Sub(a.Start)))
		})
	}
	chosen = marks[:len(marks)-omitted]
	slices.SortStableFunc(chosen, func(a, b Mark) int { return a.Start.Compare(b.Start) })
	return chosen, omitted
}
