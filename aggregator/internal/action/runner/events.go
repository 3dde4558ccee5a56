package runner

import (
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/action"
	"github.com/fleetmon/fleetmon/aggregator/internal/engine"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/event"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/state/journal"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	maxEventBytes = 3000
	maxEventHosts = 64
)

// announce puts the changes of runs on their incidents' timelines, and records the resumes.
func (r *Runner) announce(out action.Output) {
	if len(out.Changes)+len(out.Resumed) == 0 {
		return
	}
	r.Engine.Update(func(tx *engine.Tx) {
		for _, change := range out.Changes {
			if change.ForTimeline {
				tx.RecordActionEvent(eventOf(change.Run))
			}
		}
		for _, line := range out.Resumed {
			tx.RecordActionEvent(journal.Event{
				Time: tx.Clock.Now, Kind: event.ActionResumed, Severity: fleetv1.Severity_SEVERITY_INFO,
				Summary: plaintext.Clip(line, maxEventBytes),
			})
		}
	})
}

func eventOf(run action.Run) journal.Event {
	summary := run.Summary()
	if run.Output != "" {
		summary += "; output: " + run.OutputLine()
	}
	at := run.Ended
	if at.IsZero() {
		at = run.At
	}
	e := timelineEvent(run.Fault, at, summary)
	if run.State.NeedsAttention() {
		e.Severity = fleetv1.Severity_SEVERITY_WARNING
	}
	return e
}

func timelineEvent(f action.Fault, at time.Time, summary string) journal.Event {
	return journal.Event{
		Time: at, ID: f.Incident, Kind: f.Kind, Change: incident.Acted, Severity: fleetv1.Severity_SEVERITY_INFO,
		Slice: f.Slice(), Hosts: f.Hosts[:min(len(f.Hosts), maxEventHosts)],
		Summary: plaintext.Clip(summary, maxEventBytes),
	}
}
