package incident

import (
	runcause "github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/internal/signature"
)

// maskLeftoverStall masks the stall of the processes that a failed run has left behind, if that failure was paged,
// or is known to be the job's own.
func maskLeftoverStall(ec *evalContext, s subject) cause {
	j := ec.jobs.Job(*s.job)
	if ec.tracker.Runs == nil || j == nil {
		return cause{}
	}
	runs := ec.tracker.Runs.On(j.Hosts[0])
	if len(runs) == 0 || runs[0].Outcome != runcause.Failed || !runs[0].SameScript(j.Key.JobName) {
		return cause{}
	}
	g := ec.failureIncidentOf(runs[0])
	if g != nil && g.opened.Severity > info || failedOfKnownBug(runs[0]) {
		return cause{group: g, found: true}
	}
	return cause{}
}

// failedOfKnownBug reports whether a log or the kernel blames a run's failure on the job.
// A run that only hung is blamed on the job too, but for lack of other evidence.
func failedOfKnownBug(r *run.Record) bool {
	logged := r.First != nil && r.First.Signature != "" && r.Class != signature.Hang
	return r.Blame == signature.Job && (logged || r.Class == signature.HostMemory)
}
