package incident

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	runcause "github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/set"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	"github.com/fleetmon/fleetmon/internal/signature"
)

// The subject of a JobFailed is a user's script on a slice, and not one run of it. So a crash loop is one incident.
// This file finds the failures. failed_job_cover.go says which of them another incident reports, and
// failed_job_text.go has the text for the rest.

const (
	// failureWait is how long a failure waits before it opens an incident. By then a host that fell
	// silent with it is stale, and the lines that were logged with it have arrived.
	failureWait = 3500 * time.Millisecond
	// failureHold is how long it waits at most while a host of the run is about to get an incident of its own.
	failureHold = 8 * time.Second
	// recoveredAfter is how long a later run must last to end the incident. It is longer than a job takes to compile.
	recoveredAfter = 15 * time.Minute
)

// Runs is what incidents need of the runs of jobs.
type Runs interface {
	// Current iterates over the runs that are running, or ended within the error memory.
	Current(yield func(*run.Record) bool)
	// Get finds a run, or returns nil.
	Get(id string) *run.Record
	// On lists the runs that hold a host's chips, followed by the last one that let go of them.
	On(*fleet.Host) []*run.Record
	// Machines lists those hosts of a run that are still known.
	Machines(id string) []*fleet.Host
	// NoteCover records which incident reports the cause of a run's failure, so that this outlasts the incident.
	NoteCover(run, incident string)
	// ExplainNow brings a run's explanation up to date with the latest reports, unless it is final.
	ExplainNow(c health.Clock, run string)
}

// failures are the runs of one job that have failed lately.
type failures struct {
	// worst is the latest one that is blamed on the infrastructure, or else the latest. It is nil if none calls for an
	// incident.
	worst *run.Record
	count int
	// resolution says why the job's incident ends, if worst is nil.
	resolution string
}

func jobKeyOf(r *run.Record) job.Key {
	return job.Key{JobName: fleet.JobName{User: r.User, Name: r.Name}, Slice: r.Slices[0]}
}

func blamesInfrastructure(r *run.Record) bool { return r.Blame == signature.Infrastructure }

// surveyFailures finds the failed runs that call for an incident. It notes the others on the timelines of their causes.
func (t *Tracker) surveyFailures(ec *evalContext) map[job.Key]failures {
	if t.Runs == nil {
		return nil
	}
	var failed []*run.Record
	// A failure is of no more interest if it came before the end of the job's last incident,
	// or before a run that lasted.
	endedAt, recoveredAt := map[job.Key]time.Time{}, map[job.Key]time.Time{}
	for r := range t.Runs.Current {
		// The report that ends a failure's wait, such as that of a host which is back, may also refute its explanation.
		if ec.mayPageNext(r) {
			t.Runs.ExplainNow(ec.Clock, r.ID)
		}
		if r.Outcome == runcause.Failed && ec.Now.Sub(r.Ended) < ec.ErrorMemory {
			failed = append(failed, r)
			endedAt[jobKeyOf(r)] = fleet.Later(endedAt[jobKeyOf(r)], t.endOfJobFailed(r))
		}
	}
	if len(failed) == 0 {
		return nil
	}
	for r := range t.Runs.Current {
		if began := r.Tracking.FirstSeenAt; cmp.Or(r.Ended, ec.Now).Sub(began) >= recoveredAfter {
			recoveredAt[jobKeyOf(r)] = fleet.Later(recoveredAt[jobKeyOf(r)], began)
		}
	}

	found := map[job.Key]failures{}
	for _, r := range failed {
		key := jobKeyOf(r)
		f := found[key]
		switch c := ec.coverOf(r); {
		case c.incident != "":
			t.noteFailure(c.incident, r)
			t.Runs.NoteCover(r.ID, c.incident)
			f.resolution = "incident " + c.incident + " reports its cause"
		case ec.fleet.Slice(key.Slice) == nil:
			f.resolution = "its slice is gone"
		case !r.Ended.After(recoveredAt[key]):
			f.resolution = fmt.Sprintf("the job has run again for %g min", recoveredAfter.Minutes())
		case r.Ended.After(endedAt[key]):
			f.count++
			if f.worst == nil || compareFailures(r, f.worst) > 0 {
				f.worst = r
			}
		}
		found[key] = f
	}
	return found
}

// mayPageNext reports whether a run's failure could page in this step, as its job's JobFailed is pending or only info.
func (ec *evalContext) mayPageNext(r *run.Record) bool {
	if !blamesInfrastructure(r) || r.CoveredBy != "" {
		return false
	}
	g := ec.incidentOf(JobFailed, ec.tracker.jobSubject(jobKeyOf(r)))
	return g != nil && g.opened.Severity < warning
}

// failedJobs lists the jobs that call for an incident and have none, in an order that all aggregators share.
func (ec *evalContext) failedJobs() (keys []job.Key) {
	for key, f := range ec.failures {
		if f.worst != nil && ec.tracker.tracked[tracking{JobFailed, ec.tracker.jobSubject(key)}] == nil {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b job.Key) int { return compareFailures(ec.failures[a].worst, ec.failures[b].worst) })
	return keys
}

func compareFailures(a, b *run.Record) int {
	switch {
	case blamesInfrastructure(a) == blamesInfrastructure(b):
		return cmp.Or(a.Ended.Compare(b.Ended), cmp.Compare(a.ID, b.ID))
	case blamesInfrastructure(a):
		return 1
	default:
		return -1
	}
}

// endOfJobFailed is when the incident that reported a run's failure ended. It is zero if there was none, or it is open.
func (t *Tracker) endOfJobFailed(r *run.Record) (ended time.Time) {
	for _, id := range r.Incidents {
		if in, found := t.past.Find(id); found && in.Kind == JobFailed && !in.Withdrawn {
			ended = fleet.Later(ended, in.Ended)
		}
	}
	return ended
}

func judgeFailure(ec *evalContext, s subject) status {
	worst := ec.failures[*s.job].worst
	if worst == nil {
		return healthy
	}
	// A severity never falls, so a warning ends when only the job's own failures are left.
	g := ec.openIncidentOf(JobFailed, s)
	onlyOwnLeft := g != nil && g.opened.Severity > info && !blamesInfrastructure(worst) &&
		ec.tracker.Runs.Get(g.opened.Run) != worst
	return statusOf(!onlyOwnLeft, true)
}

func failureEnded(ec *evalContext, s subject) string {
	if g := ec.openIncidentOf(JobFailed, s); g != nil && ec.tracker.Runs != nil {
		if r := ec.tracker.Runs.Get(g.opened.Run); r != nil && r.Outcome != runcause.Failed {
			return "later evidence shows that the run did not fail: its outcome is " + string(r.Outcome)
		}
	}
	return cmp.Or(ec.failures[*s.job].resolution,
		fmt.Sprintf("no similar failure for %g min", ec.ErrorMemory.Minutes()))
}

func (ec *evalContext) suspectsOf(r *run.Record) []*fleet.Host {
	named := set.Of(r.Suspects)
	return filterHosts(ec.tracker.Runs.Machines(r.ID), func(h *fleet.Host) bool { return named[h.Name] })
}

// failureIncidentOf finds the open JobFailed of a run's job, or returns nil.
func (ec *evalContext) failureIncidentOf(r *run.Record) *group {
	return ec.openIncidentOf(JobFailed, ec.tracker.jobSubject(jobKeyOf(r)))
}
