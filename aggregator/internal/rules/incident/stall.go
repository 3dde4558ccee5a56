package incident

import (
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/internal/fleet"
)

func judgeStall(ec *evalContext, s subject) status {
	j := ec.jobs.Job(*s.job)
	if j == nil {
		return healthy
	}
	p := ec.progress[j]
	hostsGone := p.Up == 0 && !slices.ContainsFunc(j.Hosts, ec.stale)
	// After a restart it may be unknown whether a logged cause still stands. The job must then be seen to move.
	known := ec.openFacts(JobStalled, s)
	causeMayStand := known.CauseKey != "" && p.Advanced.IsZero() && !j.RelaunchedSince(known.Launch)
	nothingQueued := p.Read == len(j.Hosts) && p.Stuck.IsZero() && !causeMayStand
	return statusOf(p.StuckFor(ec.StalledAfter, ec.Now), p.Advancing || nothingQueued || hostsGone)
}

// maskStall finds what explains a stall: an incident that stops the job, or the failure that left its processes behind.
func maskStall(ec *evalContext, s subject) cause {
	if c := ec.causeOf(s); c.found {
		return c
	}
	return maskLeftoverStall(ec, s)
}

func stallEnded(ec *evalContext, s subject) string {
	if j := ec.jobs.Job(*s.job); j == nil || ec.progress[j].Up == 0 {
		return "the job ended"
	}
	return "the job is no longer stalled"
}

func recordStall(ec *evalContext, s subject) facts {
	v := ec.jobs.Job(*s.job).Judge(ec.Clock, ec.StallShown())
	f := facts{
		named:    v.Suspects,
		jobHosts: ec.jobs.Job(*s.job).Hosts,
		jobs:     []fleet.JobName{s.job.JobName},
		onset:    v.Onset,
		Summary:  v.Summary,
		Evidence: v.Evidence,
		NextStep: v.NextStep,
		CauseKey: v.CauseKey(),
		Launch:   ec.jobs.Job(*s.job).Launch(),
		Job:      s.job.String(),
	}
	// The incident belongs to the slice of the first suspect, as that is where the operator should look.
	f.slice = v.Slices[0]
	if len(v.Suspects) > 0 {
		f.slice = v.Suspects[0].Slice
	}
	const maxSuspectLines = 4
	for _, host := range v.Suspects[:min(len(v.Suspects), maxSuspectLines)] {
		line := "suspect " + hostLabel(host)
		if len(ec.jobs.Job(*s.job).Slices) > 1 {
			line += " of slice " + host.Slice.Label
		}
		f.Evidence = append(f.Evidence, strings.Join(append([]string{line}, blockEvidence(host)...), ": "))
	}
	return f
}

// stallHasNews reports whether the logs of a stalled job name a cause that its incident lacks.
func stallHasNews(ec *evalContext, m *member) bool {
	j := ec.jobs.Job(*m.job)
	if j == nil || !ec.progress[j].StuckFor(ec.StalledAfter, ec.Now) {
		return false
	}
	key := ec.progress[j].CauseKey()
	return key != "" && key != m.facts.CauseKey
}

// mayShareIncident reports whether two subjects of one kind and slice may share an incident.
// Jobs may only if they are single-host runs of the same script, as in a parameter sweep.
func mayShareIncident(a, b subject) bool {
	if a.job == nil {
		return true
	}
	return a.job.Solo != "" && b.job.Solo != "" && a.job.JobName == b.job.JobName
}
