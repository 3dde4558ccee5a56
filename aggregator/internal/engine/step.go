package engine

import (
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/silence"
)

const (
	// maxIdle is the longest time between steps. It bounds the delay of changes that come with time
	// alone and page nobody, as when a host goes stale or an incident resolves.
	maxIdle         = 500 * time.Millisecond
	cleanupInterval = time.Second
	// reminderWindow is for how long after an incident's end a receiver may still need to be told of it.
	reminderWindow = 24 * time.Hour
)

// Idle reports whether a step can be skipped, as it would find the same as the last. Most reports bring only readings.
func (e *Engine) Idle() bool {
	tx := e.lock()
	defer e.mu.Unlock()
	now := tx.Clock.Now
	changed := tx.Inventory.Dirty || tx.stepRequested || tx.silencesStale || !tx.pending.Empty() || len(tx.reminders) > 0
	due := now.Sub(e.lastStepAt) >= maxIdle || now.Sub(e.lastCleanupAt) >= cleanupInterval
	return !changed && !due && !tx.Tracker.Pending()
}

// NextDue returns when a pending fault has next waited long enough to open an incident, or zero if none is waiting.
// While the rules are paused, none is due.
func (e *Engine) NextDue() time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.tx.Paused {
		return time.Time{}
	}
	return e.tx.Tracker.NextDue()
}

// Step evaluates the rules, and returns all that has happened since the last step. The caller publishes that to a Feed.
func (e *Engine) Step() Commit {
	tx := e.lock()
	defer e.mu.Unlock()
	now := tx.Clock.Now
	tx.Settle()
	tx.runsStale = tx.runsStale || tx.Inventory.Dirty
	tx.Inventory.Dirty = false
	tx.stepRequested = false
	tx.countOutage(now.Sub(e.lastStepAt))
	e.noticeFreeze(now)
	e.lastStepAt = now

	cleanupDue := now.Sub(e.lastCleanupAt) >= cleanupInterval
	if cleanupDue {
		e.lastCleanupAt = now
		e.cleanUp(tx)
		tx.settledAt = time.Time{} // it may have retired hosts
	}
	tx.evaluate()
	if cleanupDue || len(tx.pending.Incidents) > 0 {
		tx.options.State.Save(tx)
	}
	if len(tx.pending.Incidents) > 0 {
		e.revisions.Add(1)
	}
	return tx.takeCommit()
}

// noticeFreeze tells the model if no step has run for so long that the whole process must have stood still.
func (e *Engine) noticeFreeze(now time.Time) {
	if !e.lastStepAt.IsZero() && now.Sub(e.lastStepAt) > 3*time.Second {
		e.tx.Inventory.ResumedAt = now
	}
}

// cleanUp drops what has expired or is over a limit.
func (e *Engine) cleanUp(tx *Tx) {
	now := tx.Clock.Now
	tx.Inventory.Expire(tx.Clock.HeardUntil)
	e.limits.enforce(tx)
	tx.endSilences("expired", func(s silence.Silence) bool { return !s.Ends.After(now) })
	tx.endSilencesOfEnded()
	// A retirement gives a better reason for the end of a cordon than the cleanup would.
	tx.RecordFleetEvents()
	tx.cleanUpCordons()
	// The hosts of an incident change, and with them whether a silence covers it.
	if len(tx.Silences.All) > 0 {
		tx.silencesStale = true
	}
	if now.Before(tx.historyAwaitedUntil) {
		tx.Events.Trim()
		tx.Records.Trim()
	} else {
		tx.Events.Prune(now)
		tx.Records.Prune(now)
	}
	tx.Runs.Prune(tx.Clock)
	tx.coalescer.Prune(now)
	tx.options.State.Maintain(tx)
}

// evaluate runs the rules on a settled model, and records what they changed.
func (tx *Tx) evaluate() {
	tx.RecordFleetEvents()
	tx.trackRuns()
	if !tx.Paused {
		tx.Tracker.Step(tx.Clock, tx.Status)
	}
	tx.RecordIncidentChanges()
	if tx.silencesStale {
		tx.silencesStale = false
		tx.applySilences()
	}
}

// Notifiable lists the incidents that a receiver may still need to be told of: the open ones, and those that ended within a day.
func (e *Engine) Notifiable() (incidents []incident.Incident) {
	tx := e.lock()
	defer e.mu.Unlock()
	for _, record := range tx.Records.All {
		if record.Ended.IsZero() || tx.Clock.Now.Sub(record.Ended) < reminderWindow {
			incidents = append(incidents, record.Incident)
		}
	}
	return incidents
}
