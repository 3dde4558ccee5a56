package query

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fleetmon/fleetmon/aggregator/internal/query/hostdiff"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/check"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	"github.com/fleetmon/fleetmon/internal/present/findings"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/text/natural"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// jobMessage judges a job, and returns the verdict as an API message.
func (v View) jobMessage(j *job.Job) *fleetv1.Job {
	verdict := j.Judge(v.Clock, v.Tracker.StallShown())
	m := &fleetv1.Job{
		Name: j.Key.Name, User: j.Key.User, Hosts: uint32(len(j.Hosts)),
		Verdict: verdict.Word, Summary: verdict.Summary, Suspects: job.Names(verdict.Suspects),
		Evidence: verdict.Evidence,
	}
	for _, s := range j.Slices {
		m.Slices = append(m.Slices, s.Label)
	}
	if !verdict.Stuck.IsZero() {
		m.StalledSeconds = new(v.Clock.Now.Sub(verdict.Stuck).Seconds())
	}
	return m
}

func (v View) stalledJobs() (list []*fleetv1.Job) {
	for _, j := range v.Tracker.Stalled() {
		if j.Progress(v.Clock).StuckFor(v.Tracker.StallShown(), v.Clock.Now) {
			list = append(list, v.jobMessage(j))
		}
	}
	return list
}

// Explain says why a slice's job is stuck, or that it is not. If no job holds the
// slice, it says how the last one ended.
func (v View) Explain(name string) (*fleetv1.ExplainSliceResponse, error) {
	s, err := v.Slice(name)
	if err != nil {
		return v.explainGone(name, err)
	}
	why := &fleetv1.ExplainSliceResponse{Slice: s.Label, Cordons: v.CordonsIn(s)}
	spanned := []*fleet.Slice{s} // s, and the other slices of its jobs
	var jobs []*job.Job
	outOfStep := v.stragglersByJob()
	for _, j := range job.Find(v.Clock, v.Inventory.AllSlices()).Jobs {
		if !slices.Contains(j.Slices, s) && !slices.ContainsFunc(s.Hosts, j.Needs) {
			continue
		}
		if m := v.jobMessage(j); m.GetVerdict() != job.Unknown || s.Live() {
			why.Jobs = append(why.Jobs, m)
			jobs = append(jobs, j)
			addStragglersAsSuspects(m, outOfStep[j.Key])
			addLeftovers(m, j, j.Leftovers(v.Clock))
		}
		for _, other := range j.Slices {
			if !slices.Contains(spanned, other) {
				spanned = append(spanned, other)
			}
		}
	}
	slices.SortStableFunc(why.Jobs, func(a, b *fleetv1.Job) int { return cmp.Compare(jobRank(a), jobRank(b)) })
	why.Incidents = v.Incidents(spanned)
	why.Unchecked = v.unchecked(
		spanned,
		fleetv1.Source_SOURCE_HOLDERS,
		fleetv1.Source_SOURCE_LIBTPU,
		fleetv1.Source_SOURCE_CORES,
		fleetv1.Source_SOURCE_LOGS,
	)

	worst := &fleetv1.Job{}
	if len(why.Jobs) > 0 {
		worst = why.Jobs[0]
	}
	why.Differences, why.Splits = hostdiff.Find(v.Clock, spanned, jobs)
	fault := slices.IndexFunc(why.Incidents, func(in *fleetv1.Incident) bool {
		return v.explainsVerdict(in, worst.GetVerdict())
	})
	switch {
	case fault >= 0:
		in := why.Incidents[fault]
		why.Diagnosis = incident.TraitsOf(in.GetKind()).Diagnosis
		why.Verdict, why.Summary = "broken", in.GetSummary()
		if incident.TraitsOf(in.GetKind()).Scope != incident.OfSlices {
			for _, other := range why.Incidents {
				if other.GetKind() == in.GetKind() && v.explainsVerdict(other, worst.GetVerdict()) {
					why.Suspects = append(why.Suspects, v.suspectsOf(other)...)
				}
			}
			slices.SortFunc(why.Suspects, natural.Compare)
			why.Suspects = slices.Compact(why.Suspects)
		}
	case len(why.Jobs) > 0:
		why.Verdict, why.Summary, why.Suspects = worst.GetVerdict(), worst.GetSummary(), worst.GetSuspects()
	case s.Stopped:
		why.Verdict, why.Summary = "idle", "the slice is stopped"
	case !slices.ContainsFunc(s.Hosts, v.usageUnknown):
		why.Verdict, why.Summary = "idle", "no job is running on the slice"
	default:
		why.Verdict, why.Summary = job.Unknown, "no job was found, but some chips could not be checked"
	}
	if why.Diagnosis == "" {
		v.diagnose(why, spanned, worst)
	}
	why.LogFaults = v.unexplainedLogFaults(spanned)
	v.addLastRun(why, s)
	return why, nil
}

// jobRank orders jobs, the worst first. A job with stragglers comes just before the other jobs that work.
func jobRank(m *fleetv1.Job) int {
	if hasStragglers(m) {
		return 2*slices.Index(job.WorstFirst, job.Busy) - 1
	}
	return 2 * slices.Index(job.WorstFirst, m.GetVerdict())
}

// suspectsOf gives an incident's likeliest origin, or else all of its hosts.
func (v View) suspectsOf(in *fleetv1.Incident) []string {
	if record := v.Records.Get(in.GetId()); record != nil && slices.Contains(in.GetHosts(), record.Origin) {
		return []string{record.Origin}
	}
	return in.GetHosts()
}

// explainsVerdict reports whether an open incident is the reason for the verdict on a slice's worst job.
func (v View) explainsVerdict(in *fleetv1.Incident, verdict string) bool {
	if in.GetClearSince() != nil {
		return false
	}
	switch incident.TraitsOf(in.GetKind()).Breaks {
	case incident.BreaksAlways:
		return true
	case incident.BreaksOnceHostsGo:
		// A notice can come an hour early. Until a host goes, it explains no stall.
		s, err := v.Slice(in.GetSlice())
		allUp := err == nil && !slices.ContainsFunc(s.Hosts, func(h *fleet.Host) bool { return !v.Clock.Up(h) })
		return verdict != job.Advancing && (!allUp || verdict != job.Stalled)
	case incident.BreaksUnlessAdvancing:
		return verdict != job.Advancing
	default:
		return false
	}
}

// usageUnknown reports whether it cannot be seen if a host's chips are in use.
func (v View) usageUnknown(h *fleet.Host) bool {
	return !v.Clock.Up(h) || slices.ContainsFunc(h.Slots, func(slot *fleet.Slot) bool {
		return check.RunsJobs(slot) && health.Activity(h, slot) == fleetv1.Activity_ACTIVITY_UNSPECIFIED
	})
}

// unchecked lists what an answer about some slices could not take into account: hosts that do not report, excused
// chips, and those of the given sources that a host could not read.
func (v View) unchecked(of []*fleet.Slice, sources ...fleetv1.Source) []string {
	var notes findings.List
	if !v.Hearing {
		notes.Add("the aggregator cannot reach NATS", "")
	}
	for _, s := range of {
		if n := s.HostsExpected() - len(s.Hosts); n > 0 {
			notes.Add(fmt.Sprintf("%s of %s never reported", vocab.Count(n, "host"), s.Label), "")
		}
		if s.ForgottenHosts > 0 {
			notes.Add(fmt.Sprintf("%s lacks %s that an operator removed with fleetctl forget",
				s.Label, vocab.Count(s.ForgottenHosts, "host")), "")
		}
		for _, h := range s.Hosts {
			check.Unchecked(&notes, v.Clock, h, sources...)
		}
	}
	return notes.Lines()
}
