package incident

import (
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
)

// longIdle reports whether a job that worked for a good while has done nothing for IdleAfter.
func (ec *evalContext) longIdle(pace *job.Pace) bool {
	return pace.Idle && pace.IdleFor >= ec.Pace.IdleAfter && pace.Worked >= ec.Pace.Baseline
}

func judgeIdle(ec *evalContext, s subject) status {
	j, pace, _ := ec.paceOf(JobIdle, s)
	if j == nil {
		return healthy
	}
	workedLately := ec.Now.Sub(pace.LastWorked) < ec.Pace.IdleAfter
	return statusOf(ec.longIdle(pace), workedLately || ec.stuckOrGone(j))
}

// stuckOrGone reports whether a job has stalled or has lost all its hosts. Other kinds of incident report that.
func (ec *evalContext) stuckOrGone(j *job.Job) bool {
	p := ec.progress[j]
	return p.StuckFor(ec.StalledAfter, ec.Now) || p.Up == 0 && !slices.ContainsFunc(j.Hosts, ec.stale)
}

func idleEnded(ec *evalContext, s subject) string {
	switch j, _, _ := ec.paceOf(JobIdle, s); {
	case j == nil || ec.progress[j].Up == 0:
		return "the job ended"
	case ec.stuckOrGone(j):
		return "the job has stalled"
	default:
		return "the job is working again"
	}
}

func recordIdle(ec *evalContext, s subject) facts {
	j, pace, _ := ec.paceOf(JobIdle, s)
	f := paceFacts(j, pace)
	f.Summary = fmt.Sprintf("%s has held %s for %s without using them",
		j.Key, vocab.Count(j.Chips(), "chip"), roughly(pace.IdleFor))
	queued := "nothing is queued"
	if ec.progress[j].Read < len(j.Hosts) {
		queued = "its cores cannot be read"
	}
	f.Evidence = []string{fmt.Sprintf("the duty cycle is 0%% on %s, and %s", vocab.Count(len(j.Hosts), "host"), queued)}
	for _, holder := range j.Hosts[0].Report.GetHolders() {
		if holder.GetPid() == pace.Launch.PID {
			f.Evidence = append(f.Evidence, hostLabel(j.Hosts[0])+": "+heldBy(holder))
		}
	}
	return f
}

// paceFacts returns the facts that an idle job and a slow one have in common.
func paceFacts(j *job.Job, pace *job.Pace) facts {
	// Aggregators see the same launch, but need not agree on the report in which a slowdown began.
	machine := fnv.New64a()
	fmt.Fprintf(machine, "%q %q", j.Hosts[0].Name, j.Hosts[0].InstanceID)
	f := facts{
		Job:      j.Key.String(),
		Launch:   pace.Launch,
		jobs:     []fleet.JobName{j.Key.JobName},
		jobHosts: j.Hosts,
		onset:    fleet.ReportID{Run: machine.Sum64(), Sequence: uint64(pace.Launch.PID)},
	}
	if len(j.Hosts) == 1 {
		f.named = j.Hosts
	}
	return f
}

// summarizeRuns describes several single-host runs of one script, which are in the same state.
func summarizeRuns(state string) func([]facts) string {
	return func(all []facts) string {
		return fmt.Sprintf("%d runs of %s %s, each on its own host: %s", len(all), all[0].Job, state, listHosts(all))
	}
}

// roughly writes a duration in whole minutes, or in seconds if it is shorter than one.
func roughly(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.0f s", d.Seconds())
	}
	return fmt.Sprintf("%.0f min", d.Minutes())
}

// maskByFault finds an open incident that explains why a job is idle or slow: one that stops it, or a degraded chip
// of its hosts.
func maskByFault(ec *evalContext, s subject) cause {
	if c := ec.causeOf(s); c.found {
		return c
	}
	j := ec.jobs.Job(*s.job)
	for _, g := range ec.tracker.open {
		explains := func(m *member) bool {
			return slices.Contains(j.Hosts, m.host) && slices.Contains(j.Slots(m.host), m.slot) &&
				mayExplain(m.host, j.Slices)
		}
		if g.kind.Scope == OfChips && !g.forgotten && slices.ContainsFunc(g.members, explains) {
			return causedBy(g)
		}
	}
	return cause{}
}
