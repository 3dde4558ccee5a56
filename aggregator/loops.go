package aggregator

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/fleetmon/fleetmon/aggregator/internal/monitor"
	"github.com/fleetmon/fleetmon/aggregator/internal/notify"
	"github.com/fleetmon/fleetmon/internal/bus"
	"github.com/fleetmon/fleetmon/internal/plaintext"
	"github.com/fleetmon/fleetmon/internal/vocab"
)

// Each of these adds, at worst, its own length to the time to page.
const (
	judgeInterval = 100 * time.Millisecond
	pingInterval  = 250 * time.Millisecond
)

// receiver hands messages to the monitor, and logs a sample of those it refuses.
func receiver(m *monitor.Monitor, log *slog.Logger) func(subject string, data []byte) {
	sample := &rate.Sometimes{First: 10, Interval: time.Minute}
	return func(subject string, data []byte) {
		if refusal := m.Receive(subject, data); refusal != nil {
			sample.Do(func() {
				log.Warn("dropped a malformed report", "subject", plaintext.Clip(subject, bus.MaxDetailBytes), "reason", refusal.Reason, "error", refusal.Cause)
			})
		}
	}
}

// keepHearing proves, again and again, that a report would arrive if it were sent.
func keepHearing(ctx context.Context, link *bus.Link, m *monitor.Monitor) {
	every(ctx, pingInterval, func() {
		if began := time.Now(); link.Ping(ctx) == nil {
			m.Confirm(began, link.Breaks())
		}
	})
}

func keepJudging(ctx context.Context, m *monitor.Monitor, dispatcher *notify.Dispatcher, log *slog.Logger) {
	every(ctx, judgeInterval, func() {
		for _, in := range m.Step() {
			dispatcher.Update(in)
			log := log.With("incident", in.ID, "kind", in.Kind, "slice", in.Slice.Name)
			if in.Ended.IsZero() {
				log.Warn("incident opened", "severity", vocab.Word(in.Severity), "summary", in.Summary)
			} else {
				log.Info("incident resolved", "resolution", in.Resolution)
			}
		}
	})
}

func every(ctx context.Context, interval time.Duration, work func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		work()
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
