package action

import (
	"errors"
	"slices"
	"time"
)

// suspended is the reason in the record of a run that a breaker has stopped.
const suspended = "it is suspended, because it reached its limit"

// ErrNotSuspended is the error of a resume that would change nothing.
var ErrNotSuspended = errors.New("is not suspended")

// Breaker is the state of one action's circuit breaker. Its JSON is part of the stored format.
type Breaker struct {
	// Resumes counts the times that an operator has reset it. Runs from before the last do not count towards the limit.
	Resumes int64 `json:"resumes,omitempty"`
	// ResumedBy says who did so last, as in "by ana".
	ResumedBy string `json:"resumed_by,omitempty"`
	// TrippedAt is zero unless the action is suspended.
	TrippedAt time.Time `json:"tripped_at,omitzero"`
}

// Tripped reports whether the action is suspended.
func (b Breaker) Tripped() bool { return !b.TrippedAt.IsZero() }

// writeBreaker stamps a breaker so that a trip replaces the state before it, and a resume replaces the trip.
func (m *Machine) writeBreaker(name string, b Breaker) {
	stamp := 2 * b.Resumes
	if b.Tripped() {
		stamp++
	}
	m.write(encode(breakerKeys+name, stamp, b))
}

func (m *Machine) trip(spec Spec) {
	b := m.breakers[spec.Name]
	b.TrippedAt = m.world.Now.Wall.UTC()
	m.writeBreaker(spec.Name, b)
}

// recentRuns counts the runs of the whole cluster that count towards an action's limit now.
func (m *Machine) recentRuns(spec Spec) int {
	resumes := m.breakers[spec.Name].Resumes
	return len(find(m.byAction[spec.Name], func(r *Run) bool {
		return r.countsAt(m.world.Now.Wall, spec.Per, resumes)
	}))
}

// Resume resets an action's breaker and its count of runs. It returns the open incidents that were skipped while the
// action was suspended. They stay skipped.
func (m *Machine) Resume(name, by string) (skipped []string, err error) {
	b := m.breakers[name]
	if !b.Tripped() {
		return nil, ErrNotSuspended
	}
	for _, r := range find(m.byAction[name], func(r *Run) bool { return r.Reason == suspended }) {
		if c, onRecord := m.cases[r.Incident]; onRecord && c.open() && m.shown(r) {
			skipped = append(skipped, r.Incident)
		}
	}
	slices.Sort(skipped)
	m.writeBreaker(name, Breaker{Resumes: b.Resumes + 1, ResumedBy: by})
	return slices.Compact(skipped), nil
}

// Status is how an action stands.
type Status struct {
	Spec
	Breaker
	RecentRuns int
	// Obstacle says why this aggregator could not start it now.
	Obstacle string
}

// Status returns how an action stands, as of the last step.
func (m *Machine) Status(spec Spec) Status {
	s := Status{Spec: spec, Breaker: m.breakers[spec.Name], RecentRuns: m.recentRuns(spec), Obstacle: m.obstacle()}
	if spec.DryRun {
		s.Obstacle = m.Doubt()
	}
	return s
}
