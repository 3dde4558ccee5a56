package cause

import (
	"slices"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	"github.com/fleetmon/fleetmon/internal/signature"
)

// Explain says how a run ended. The result does not depend on the order of its members or incidents.
func Explain(c health.Clock, r Run) Explanation {
	a := analyze(c, r)
	e := Explanation{Outcome: Ended, Unchecked: a.unchecked()}
	v, failed := a.decide()
	switch {
	case failed:
		first, told := a.firstFinding(v)
		e.Outcome, e.Blame, e.Class, e.Cause = Failed, v.blame, v.reason.Class, summaryFor(told, v.summary())
		e.Suspects, e.First, e.Then = names(v.suspects), &first, a.laterFindings(v, told)
		e.NextStep, e.CoveredBy = a.nextStep(v), a.coveringIncident(v)
		if v.first.preemption {
			e.Outcome, e.Blame = Preempted, signature.Nobody
		}
	case r.Unwatched:
		e.Outcome = Unknown
	default:
		survived := where(a.survived, func(e *evidence) bool { return e.Class != HostFailure })
		e.Then = a.findingsByKind(survived, ", but the job kept running")
	}
	if a.lostEvidenceOf(r.Earlier) && (e.Blame != signature.Infrastructure || r.Earlier.Blame != signature.Job) {
		return r.Earlier
	}
	if a.lostNoticeOf(r.Earlier) {
		return r.Earlier
	}
	return e
}

// lostNoticeOf reports whether an earlier explanation rests on a notice that the job stopped for, and that is gone.
// A host that is back, or whose notice was withdrawn, no longer shows it.
func (a *analysis) lostNoticeOf(earlier Explanation) bool {
	stillShown := slices.ContainsFunc(a.evidence, func(e *evidence) bool { return e.preemption })
	if earlier.Outcome != Preempted || earlier.First == nil || stillShown {
		return false
	}
	return slices.ContainsFunc(a.hosts, func(s *runHost) bool {
		return s.released() && !s.releasedAt.After(a.Ended) && slices.Contains(earlier.First.Hosts, s.Name)
	})
}

// lostEvidenceOf reports whether an earlier explanation rests on a host that is no longer known.
func (a *analysis) lostEvidenceOf(earlier Explanation) bool {
	return earlier.First != nil && slices.ContainsFunc(a.hosts, func(s *runHost) bool {
		return s.Host == nil && slices.Contains(earlier.First.Hosts, s.Name)
	})
}

// BlameOfErrors says who is to blame for the latest runtime error on the hosts of a job, which may still be running.
// It returns signature.Nobody if nothing but the error gauges, or a core's unknown message, shows a fault.
func BlameOfErrors(c health.Clock, hosts []*fleet.Host) signature.Blame {
	r, found := runWithLatestError(c, hosts)
	if !found {
		return signature.Nobody
	}
	v, failed := analyze(c, r).decide()
	if !failed {
		return signature.Nobody
	}
	onlySymptom := v.first.Role == signature.Symptom && v.first.Blame == signature.Nobody && !v.first.secondary
	if v.blame == signature.Job && (onlySymptom || v.first.unknownMessage) {
		return signature.Nobody
	}
	return v.blame
}

// runWithLatestError finds the job that had the latest runtime error on some hosts, and when it held that host.
func runWithLatestError(c health.Clock, hosts []*fleet.Host) (r Run, found bool) {
	var signs []fleet.Sign
	at := 0
	for _, h := range hosts {
		r.Members = append(r.Members, Member{Name: h.Name, Host: h})
		for i, sign := range h.Signs {
			if sign.Kind == fleet.RuntimeErrorSign && (signs == nil || sign.Last.After(signs[at].Last)) {
				signs, at = h.Signs, i
				r.Job, _ = h.LastJob()
			}
		}
	}
	if signs == nil {
		return r, false
	}
	erred := signs[at].Last
	r.Ended = c.Now
	for _, sign := range signs {
		if sign.Kind == fleet.HoldSign && !sign.Last.After(erred) {
			r.Started = sign.First
		}
		if sign.Kind == fleet.ReleaseSign && !sign.Last.Before(erred) {
			r.Job, r.Ended = sign.Use.Job, sign.Last
			break
		}
	}
	return r, true
}
