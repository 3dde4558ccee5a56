package run

import (
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/internal/signature"
)

// maxCountWait is how long after a restart the history may take to count its runs. One that is broken never does.
const maxCountWait = time.Minute

// Count is a number of runs that ended in the same way, within a minute of each other.
type Count struct {
	// Ended is when the last of them ended.
	Ended   time.Time
	Outcome cause.Outcome
	Blame   signature.Blame
	Runs    int
}

// OnlyInHistory counts the runs of the last day that the history has, and this tracker has not.
func (t *Tracker) OnlyInHistory() []Count { return t.onlyInHistory }

// AwaitsCount reports whether OnlyInHistory may be too low, as the history has yet to count since a restart.
func (t *Tracker) AwaitsCount(now time.Time) bool { return now.Before(t.awaitCountUntil) }

// Recount prepares for the history to count those runs anew. It returns the ids that the count must leave out, and a
// function that takes the result. That ignores a result if runs were released meanwhile, as it would lack them.
func (t *Tracker) Recount() (ids []string, set func([]Count)) {
	ids = make([]string, 0, len(t.byID))
	for id := range t.byID {
		ids = append(ids, id)
	}
	released := t.releasedEarly
	return ids, func(counts []Count) {
		if t.releasedEarly == released {
			t.onlyInHistory, t.awaitCountUntil = counts, time.Time{}
		}
	}
}
