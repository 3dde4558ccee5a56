package action

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// ClaimLifetime is how long after its claim a run may still start.
	ClaimLifetime = 10 * time.Second
	// presumeAfter is how long a claimant may be out of reach, or overdue, before its run counts as Unknown.
	presumeAfter = 30 * time.Second
	// sameFaultWindow is how long before an incident's start a run can have been for the same fault.
	sameFaultWindow = 24 * time.Hour
)

// Claim is the part of a run that the protocol needs. Its JSON is part of the stored format.
type Claim struct {
	// Disk and Process identify the claimant.
	Disk    uint64        `json:"disk,string"`
	Process uint64        `json:"process,string"`
	Timeout time.Duration `json:"timeout_ns"`
	// Per and Resumes say which runs count towards the same limit.
	Per     time.Duration `json:"per_ns"`
	Resumes int64         `json:"resumes,omitempty"`
	// Seen lists the runs that the claimant took into account. It is dropped once the run has started.
	Seen []string `json:"seen,omitempty"`
}

// Start is a run that may start.
type Start struct {
	Run  Run
	Spec Spec
	Case Case
	// claimed is when the claim was made.
	claimed Time
}

// Expired reports whether the run must no longer start, as the process has stood still since its claim.
func (s Start) Expired(now Time) bool { return now.Since(s.claimed) > ClaimLifetime }

// countsAt reports whether a run counts towards the limit at a time.
func (r *Run) countsAt(at time.Time, per time.Duration, resumes int64) bool {
	return r.State.mayHaveRun() && r.Claim.Resumes >= resumes && at.Sub(r.At) < per
}

// mayBeAbout reports whether a run may have been for a fault, under another incident's id.
func (r *Run) mayBeAbout(f Fault, on Phase) bool {
	return r.State.mayHaveRun() && r.On == on && f.Started.Sub(r.At) < sameFaultWindow && r.overlaps(f)
}

// runsRelevantTo lists the runs that a claim must take into account. It depends only on the records, so the claimant
// and the voters agree on it.
func (m *Machine) runsRelevantTo(claim *Run) []*Run {
	return find(m.byAction[claim.Action], func(r *Run) bool {
		sameOccasion := r.State.mayHaveRun() && r.occasion() == claim.occasion()
		counts := r.countsAt(claim.At, claim.Claim.Per, claim.Claim.Resumes)
		return r.ID != claim.ID && (sameOccasion || counts || r.mayBeAbout(claim.Fault, claim.On))
	})
}

// rivals lists the runs that a claim should have taken into account, and did not.
func (m *Machine) rivals(claim *Run) []*Run {
	if m.ignoreRivals {
		return nil
	}
	return slices.DeleteFunc(m.runsRelevantTo(claim), func(r *Run) bool {
		return slices.Contains(claim.Claim.Seen, r.ID)
	})
}

func (m *Machine) claim(spec Spec, fault Fault) {
	m.serial++
	run := m.newRun(idOf(m.Process, m.serial), spec, fault)
	run.State = Claimed
	run.Claim = Claim{
		Disk: m.self.Disk, Process: m.Process, Timeout: spec.Timeout, Per: spec.Per,
		Resumes: m.breakers[spec.Name].Resumes,
	}
	for _, r := range m.runsRelevantTo(&run) {
		run.Claim.Seen = append(run.Claim.Seen, r.ID)
	}
	m.claims[run.ID] = m.world.Now
	m.writeRun(run)
}

func (m *Machine) newRun(id string, spec Spec, fault Fault) Run {
	return Run{
		ID: id, Action: spec.Name, On: spec.On, Mark: spec.Mark, Fault: fault, At: m.world.Now.Wall.UTC(), By: m.Name,
	}
}

// advanceClaims starts each claim of this process that a majority has granted, and withdraws each that cannot be.
func (m *Machine) advanceClaims() {
	for _, id := range slices.Sorted(maps.Keys(m.claims)) {
		run := m.runs[id]
		if run == nil {
			delete(m.claims, id)
			continue
		}
		spec, _ := m.Spec(run.Action)
		start := Start{Run: *run, Spec: spec, Case: m.cases[run.Incident], claimed: m.claims[id]}
		rivals := m.rivals(run)
		// Of two claims that know nothing of each other, the one with the lower id waits for the other to give way.
		outranked := slices.ContainsFunc(rivals, func(r *Run) bool { return r.State != Claimed || r.ID < id })
		switch {
		case outranked || !m.stillWanted(start):
			m.end(*run, Result{State: Withdrawn})
		case len(rivals) == 0 && m.grants(id) >= m.majority():
			start.Run.State = Running
			start.Run.Claim.Seen = nil
			delete(m.claims, id)
			m.writeRun(start.Run)
			m.out.OnceSaved.Start = append(m.out.OnceSaved.Start, start)
		}
	}
}

// WithdrawClaims gives up the claims that have not started, so that the peers need not wait for a member that stops.
func (m *Machine) WithdrawClaims() {
	for _, r := range find(m.runs, func(r *Run) bool { return r.State == Claimed && r.Claim.Process == m.Process }) {
		m.end(*r, Result{State: Withdrawn})
	}
}

// stillWanted reports whether all that led to a claim still holds.
func (m *Machine) stillWanted(s Start) bool {
	sameAction := s.Spec.On == s.Run.On && s.Spec.Mark == s.Run.Mark && s.Spec.Matches(s.Case.Incident)
	if !sameAction || s.Run.State != Claimed || s.Expired(m.world.Now) || m.obstacle() != "" {
		return false
	}
	return !s.Case.Ending && !s.Case.Outdated && m.veto(s.Spec, s.Case).State == ""
}

// grants counts the members that grant a claim of this one, itself included.
func (m *Machine) grants(id string) int {
	count := 1
	for name := range m.self.Roster {
		if slices.Contains(m.voters[name].Grants, id) {
			count++
		}
	}
	return count
}

// watch follows a run that another process has in progress. Its times are uptimes.
type watch struct {
	state State
	// since is when it was first seen in that state, and reachedAt when its process last answered.
	since, reachedAt time.Duration
}

// watchOthers declares a run Unknown if its process has died, or has let it go on for too long.
func (m *Machine) watchOthers() {
	now := m.world.Now.Uptime
	maps.DeleteFunc(m.watched, func(id string, w *watch) bool {
		return m.runs[id] == nil || m.runs[id].State != w.state
	})
	for _, r := range find(m.runs, func(r *Run) bool { return r.State.inProgress() && r.Claim.Process != m.Process }) {
		w := m.watched[r.ID]
		if w == nil {
			w = &watch{state: r.State, since: now, reachedAt: now}
			m.watched[r.ID] = w
		}
		// A minority cannot tell a dead claimant from one on the other side.
		if m.Doubt() != "" {
			w.since, w.reachedAt = now, now
		}
		if _, answers := m.world.Cluster.Connected[r.Claim.Process]; answers {
			w.reachedAt = now
		}
		allowed := ClaimLifetime
		if r.State == Running {
			allowed = r.Claim.Timeout
		}
		switch {
		case now-w.reachedAt > presumeAfter:
			m.end(*r, Result{State: Unknown, Reason: fmt.Sprintf("%s stopped answering before it "+
				"reported the result", r.By)})
		case now-w.since > allowed+presumeAfter:
			m.end(*r, Result{State: Unknown, Reason: fmt.Sprintf("%s has not reported the result in time", r.By)})
		}
	}
}
