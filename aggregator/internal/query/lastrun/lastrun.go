// Package lastrun chooses which of a slice's past runs fleetctl why shows. That is the last one to end, unless a
// failure would be hidden by a relaunch, or by the other runs on a shared slice.
package lastrun

import (
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/internal/present/runtext"
)

const (
	// ShownFor is how long a failure is shown beside other runs, while no run has taken its place.
	ShownFor = 24 * time.Hour
	// shownOnceReplaced is how long it is shown after a run has taken its place.
	shownOnceReplaced = time.Hour
	// startSlack is by how much a relaunched process may start before the end of the run before it is noticed.
	startSlack = 5 * time.Second
	// maxExamined limits the work on a slice with very many failures.
	maxExamined      = 200
	maxOtherFailures = 8
)

// Choice is the run to show.
type Choice struct {
	// Run is nil if there is nothing to show.
	Run *run.Record
	// Relation is runtext.Last, runtext.Previous or runtext.Other.
	Relation string
	// FailuresInARow counts Run, if it failed, and the failed runs of its job that came directly before it.
	FailuresInARow int
	// OtherFailures has other runs that failed lately beside Run, the latest first.
	OtherFailures []*run.Record
}

// CutShort reports whether a run failed or was preempted.
func CutShort(r *run.Record) bool { return r.Outcome == cause.Failed || r.Outcome == cause.Preempted }

// Choose chooses among the runs of a slice, which are in the order of their starts. sliceHosts is how many hosts the
// slice has, or 0 if that is not known.
func Choose(runs []*run.Record, sliceHosts int, now time.Time) Choice {
	h := history{runs, sliceHosts}
	last := h.lastToEnd()
	choice := Choice{Run: last, Relation: runtext.Last}
	for _, r := range h.cutShortSince(now.Add(-ShownFor)) {
		if r == last || len(choice.OtherFailures) == maxOtherFailures {
			continue
		}
		relation := h.relation(r, now)
		switch {
		case relation == "":
		case choice.Run == nil || !CutShort(choice.Run):
			choice.Run, choice.Relation = r, relation
		case r.Outcome == cause.Failed:
			choice.OtherFailures = append(choice.OtherFailures, r)
		}
	}
	if choice.Run == nil {
		return Choice{}
	}
	_, choice.FailuresInARow = h.failuresInARow(choice.Run)
	return choice
}

// NeededSince returns the time since which a slice's runs must be kept, by their ends, for Choose to tell the same of
// those that were cut short, now and later. found is false if there is no such run to show.
func NeededSince(runs []*run.Record, sliceHosts int, now time.Time) (since time.Time, found bool) {
	h := history{runs, sliceHosts}
	for _, r := range h.cutShortSince(now.Add(-ShownFor)) {
		if h.relation(r, now) == "" {
			continue
		}
		if first, _ := h.failuresInARow(r); !found || first.Started.Before(since) {
			since, found = first.Started, true
		}
	}
	return since, found
}

// history is the runs of one slice, in the order of their starts.
type history struct {
	runs       []*run.Record
	sliceHosts int
}

func isRunning(r *run.Record) bool { return r.Ended.IsZero() }

// lastToEnd returns the run that ended last, or nil if a run is running.
func (h history) lastToEnd() (last *run.Record) {
	for _, r := range h.runs {
		if isRunning(r) {
			return nil
		}
		if last == nil || !r.Ended.Before(last.Ended) {
			last = r
		}
	}
	return last
}

// cutShortSince lists the runs that failed or were preempted after a time, the last to end first.
func (h history) cutShortSince(since time.Time) (found []*run.Record) {
	for _, r := range slices.Backward(h.runs) {
		if CutShort(r) && r.Ended.After(since) {
			found = append(found, r)
		}
	}
	slices.SortStableFunc(found, func(a, b *run.Record) int { return b.Ended.Compare(a.Ended) })
	return found[:min(len(found), maxExamined)]
}

// relation says what a run that was cut short is to the slice now. It is empty if the
// run is no longer worth showing.
func (h history) relation(r *run.Record, now time.Time) string {
	later := h.runs[slices.Index(h.runs, r)+1:]
	next := slices.IndexFunc(later, func(other *run.Record) bool { return h.replaces(other, r) })
	switch {
	case next < 0:
		return runtext.Other
	case now.Sub(r.Ended) > shownOnceReplaced:
		return ""
	case isRunning(later[next]):
		return runtext.Previous
	case slices.ContainsFunc(h.runs, func(other *run.Record) bool { return other != r && ranTogether(other, r) }):
		// In a sweep, the next run on a host is another trial, and no second try.
		return runtext.Other
	default:
		return ""
	}
}

// replaces reports whether a run took the place of one that started before it. A run on the whole slice does so even
// if it has no host in common with the other, since a slice that is made anew may name its hosts differently.
func (h history) replaces(later, earlier *run.Record) bool {
	if isRunning(earlier) || later.Started.Before(earlier.Ended.Add(-startSlack)) {
		return false
	}
	return h.sliceHosts > 0 && len(later.Hosts) >= h.sliceHosts || shareHost(later.Hosts, earlier.Hosts)
}

func ranTogether(a, b *run.Record) bool {
	startedDuring := func(r, other *run.Record) bool {
		return isRunning(other) || r.Started.Before(other.Ended.Add(-startSlack))
	}
	return startedDuring(a, b) && startedDuring(b, a)
}

func shareHost(a, b []run.Host) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	if len(a) == 1 {
		return slices.ContainsFunc(b, func(h run.Host) bool { return h.Name == a[0].Name })
	}
	names := make(map[string]bool, len(a))
	for _, h := range a {
		names[h.Name] = true
	}
	return slices.ContainsFunc(b, func(h run.Host) bool { return names[h.Name] })
}

// failuresInARow counts back from a run, for as long as each run in its place is a failure of the same script and user.
// first is the earliest of them, or the run itself.
func (h history) failuresInARow(r *run.Record) (first *run.Record, count int) {
	if r.Outcome != cause.Failed {
		return r, 0
	}
	count = 1
	for _, earlier := range slices.Backward(h.runs[:slices.Index(h.runs, r)]) {
		if !h.replaces(r, earlier) {
			continue
		}
		if earlier.Outcome != cause.Failed || !earlier.SameScript(r.JobName) {
			break
		}
		count++
		r = earlier
	}
	return r, count
}
