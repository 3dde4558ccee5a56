package aggregator

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/engine"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/event"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/state/journal"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// syncTimeout is how long a page waits for the disk.
const syncTimeout = 250 * time.Millisecond

// pagerSink hands incidents to the dispatcher of notifications.
type pagerSink struct {
	disk       interface{ Sync(context.Context) error }
	dispatcher interface{ Update(incident.Incident) }
}

// Apply first waits for the incidents to reach the disk,
// so that one that a receiver has heard of keeps its id after a crash.
func (s pagerSink) Apply(commit engine.Commit) {
	if len(commit.Incidents) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), syncTimeout)
		defer cancel()
		// A bad disk must not hold up a page, and the store logs its own problems.
		_ = s.disk.Sync(ctx)
	}
	for _, in := range slices.Concat(commit.Incidents, commit.Reminders) {
		s.dispatcher.Update(in)
	}
}

// eventSink hands events to the dispatcher. It is a sink of its own, so that a flood of them delays no page.
type eventSink struct {
	dispatcher interface{ Announce(event.Event) }
}

func (s eventSink) Apply(commit engine.Commit) {
	for _, e := range commit.Announcements {
		s.dispatcher.Announce(e)
	}
}

// logSink writes events to the log.
type logSink struct {
	log *slog.Logger
}

func (s logSink) Apply(commit engine.Commit) {
	if commit.Missed > 0 {
		s.log.Warn("the log was too slow, and lacks some events; fleetctl events has them", "steps", commit.Missed)
	}
	for _, e := range commit.Events {
		switch {
		case e.Kind == journal.LimitReached:
			s.log.Warn("reached a limit", "summary", e.Summary)
		case e.Change == "":
			s.log.Debug("event", "kind", e.Kind, "slice", e.Slice.Name, "summary", e.Summary)
		default:
			s.logIncident(e)
		}
	}
}

func (s logSink) logIncident(e journal.Event) {
	log := s.log.With("incident", e.ID, "kind", e.Kind, "slice", e.Slice.Name)
	switch e.Change {
	case incident.Resolved:
		log.Info("incident resolved", "resolution", e.Summary)
	case incident.Masked:
		log.Info("incident explains a symptom", "summary", e.Summary)
	default:
		level := slog.LevelInfo
		if e.Severity > fleetv1.Severity_SEVERITY_INFO {
			level = slog.LevelWarn
		}
		log.Log(context.Background(), level, "incident "+e.Change, "severity", vocab.Word(e.Severity), "summary", e.Summary)
	}
}
