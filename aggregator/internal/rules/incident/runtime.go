package incident

import (
	"cmp"
	"fmt"
	"time"

	runcause "github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/signature"
)

func judgeRuntime(ec *evalContext, s subject) status {
	return statusOf(s.host.Runtime.Within(ec.ErrorMemory, ec.Now), true)
}

func errorEnded(ec *evalContext, _ subject) string {
	return fmt.Sprintf("no further error for %g min", ec.ErrorMemory.Minutes())
}

// maskRuntime finds what explains a runtime error: the shutdown of its slice, or an incident that stops its job.
func maskRuntime(ec *evalContext, s subject) cause {
	h := s.host
	nearNotice := h.Runtime.First.Sub(h.Notice.First).Abs() < recentNotice
	causedByNotice := ec.UnderNotice(h) && (ec.preempted(h) || nearNotice)
	// A job that is told to stop, or loses its hosts, ends with errors. They add no information.
	if h.Slice.Stopped || causedByNotice {
		return cause{group: ec.incidentOf(SlicePreempted, subject{slice: h.Slice}), found: true}
	}
	return cmp.Or(ec.causeOf(s), maskByFailure(ec, h), maskByNotice(ec, h, h.Runtime.First))
}

// runWithError finds the run in which a host's runtime error began, or returns nil.
func (ec *evalContext) runWithError(h *fleet.Host) *run.Record {
	if ec.tracker.Runs == nil {
		return nil
	}
	began := h.Runtime.First
	var found *run.Record
	for _, r := range ec.tracker.Runs.On(h) {
		// The run that has just let go comes last, and wins over one that was launched straight after it.
		if r.Ended.IsZero() && found == nil || !r.Ended.IsZero() && !began.Before(r.Started) && !began.After(r.Ended) {
			found = r
		}
		if found == nil && began.Sub(r.Ended) < runcause.After { // a leftover process may show it later
			found = r
		}
	}
	return found
}

// maskByFailure masks a runtime error of a run that has failed. JobFailed reports that, with its cause.
func maskByFailure(ec *evalContext, h *fleet.Host) cause {
	r := ec.runWithError(h)
	if r == nil || r.Outcome != runcause.Failed {
		return cause{}
	}
	return cause{group: ec.failureIncidentOf(r), found: true}
}

// blameInterval is how often an error that is blamed on the job is checked again. For a large job, that is costly.
const blameInterval = 5 * time.Second

// blameOfErrors says who is to blame for a group's errors. It is the job only if that holds for each run that has one.
func (ec *evalContext) blameOfErrors(g *group) signature.Blame {
	blame := signature.Job
	checked := map[*run.Record]bool{}
	for _, m := range g.members {
		r := ec.runWithError(m.host)
		if r == nil {
			return signature.Nobody
		}
		if checked[r] {
			continue
		}
		checked[r] = true
		switch found := runcause.BlameOfErrors(ec.Clock, ec.tracker.Runs.Machines(r.ID)); found {
		case signature.Infrastructure:
			return found
		case signature.Nobody:
			blame = found
		}
	}
	return blame
}

// downgradeJobsOwnError makes a new RuntimeError only info, if the job itself is to blame.
func downgradeJobsOwnError(ec *evalContext, g *group, in *Incident) {
	g.lastBlamedAt = ec.Now
	if ec.blameOfErrors(g) == signature.Job {
		in.Severity = info
		in.Evidence = append(in.Evidence, "only info, "+
			"because the evidence points to the job and not to the infrastructure")
		in.NextStep = "Read the job's own log on the host that failed first, and stop the job if it hangs."
	}
}

// reassessJobsOwnError ends such an incident with its run, whose JobFailed takes over. Until then, it
// escalates the incident if the infrastructure turns out to be at fault.
func reassessJobsOwnError(ec *evalContext, g *group) {
	if g.opened.Severity > info {
		return
	}
	allRun := true
	for _, m := range g.members {
		if r := ec.runWithError(m.host); r == nil || !r.Ended.IsZero() {
			ec.tracker.explain(g.kind, m.subject)
			allRun = false
		}
	}
	if !allRun || ec.Now.Sub(g.lastBlamedAt) < blameInterval {
		return
	}
	g.lastBlamedAt = ec.Now
	if ec.blameOfErrors(g) == signature.Infrastructure {
		g.opened.NextStep = g.kind.nextStep
		ec.tracker.escalate(g, "there is a sign of an infrastructure fault")
	}
}

func runtimeErrorEnded(ec *evalContext, s subject) string {
	if g := ec.openIncidentOf(RuntimeError, s); g != nil && g.opened.Severity == info && s.host.Runtime.Explained {
		return "the job ended"
	}
	return errorEnded(ec, s)
}

func recordRuntime(ec *evalContext, s subject) facts {
	host := s.host
	f := hostFacts(ec, host, host.Runtime.Onset)
	f.Summary = fmt.Sprintf("libtpu on %s reports %s", host.Name, host.Runtime.Text)
	line := fmt.Sprintf("%s, at %s: %s", hostLabel(host), vocab.Instant(host.Runtime.First), host.Runtime.Text)
	f.Evidence = append([]string{line}, blockEvidence(host)...)
	return f
}

func summarizeErrors(what string) func([]facts) string {
	return func(all []facts) string {
		return fmt.Sprintf("libtpu reports %s on %d hosts: %s", what, len(all), listHosts(all))
	}
}
