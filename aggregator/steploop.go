package aggregator

import (
	"context"
	"math"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/action/runner"
	"github.com/fleetmon/fleetmon/aggregator/internal/engine"
	"github.com/fleetmon/fleetmon/aggregator/internal/history"
	"github.com/fleetmon/fleetmon/aggregator/internal/notify"
	"github.com/fleetmon/fleetmon/aggregator/internal/web"
)

// stepInterval is the time between steps, unless a pending fault is due at another time.
const stepInterval = 100 * time.Millisecond

// stepLoop steps the engine, publishes its commits and reloads the configuration. Only its
// goroutine tells the dispatcher of incidents, so an older state of one never overtakes a newer.
type stepLoop struct {
	config     Config
	engine     *engine.Engine
	feed       *engine.Feed
	dispatcher *notify.Dispatcher
	site       *web.Site
	peers      *peering
	history    *history.History
	actions    *runner.Runner
}

func (l *stepLoop) run(ctx context.Context) {
	timer := time.NewTimer(stepInterval)
	defer timer.Stop()
	alive := watchdog{onAlive: l.config.OnAlive}
	reloads := l.config.Reload
	for {
		alive.check(time.Now(), l.peers.rounds.Load(), l.status)
		select {
		case <-timer.C:
			pause := stepInterval
			if !l.engine.Idle() {
				pause = l.step()
			}
			timer.Reset(pause)
		case next, open := <-reloads:
			if open {
				l.reload(next)
			} else {
				reloads = nil
			}
		case <-ctx.Done():
			return
		}
	}
}

// step runs one step, publishes its commit, and returns the time until the next.
func (l *stepLoop) step() time.Duration {
	commit := l.engine.Step()
	// That leaves out the wait for the lock. Otherwise a reader's hold would lengthen the pause threefold.
	took := time.Since(commit.At)
	l.feed.Publish(commit)
	untilDue := nothingDue
	if due := l.engine.NextDue(); !due.IsZero() {
		untilDue = time.Until(due)
	}
	return pauseAfter(took, untilDue)
}

// nothingDue stands for the time until a fault is due, when none is pending.
const nothingDue = time.Duration(math.MaxInt64)

// pauseAfter returns the time from a step to the next, which leaves most of the lock's time to reports. Steps are
// longest when hosts look silent, so without a pause an aggregator that had once fallen behind would never catch up.
//
// The next step is put at the time when a fault is due, if a step at the usual time would come too late for that,
// or so shortly before it that the pause would.
func pauseAfter(step, untilDue time.Duration) time.Duration {
	least := min(3*step, time.Second)
	usual := max(stepInterval, least)
	if untilDue < usual+least {
		return max(untilDue, least)
	}
	return usual
}

// resendIncidents hands the dispatcher every incident that a receiver may need to be told of.
// It sends only what has changed.
func (l *stepLoop) resendIncidents() {
	for _, in := range l.engine.Notifiable() {
		l.dispatcher.Update(in)
	}
}

func (l *stepLoop) reload(next Config) {
	merged, needRestart, err := l.config.reloaded(next)
	if err != nil {
		l.config.Log.Error("kept the old configuration", "error", err)
		return
	}
	l.config = merged
	l.engine.Configure(merged.engineSettings())
	l.history.Configure(merged.historySettings())
	l.actions.Configure(merged.actionSettings())
	merged.logActions()
	l.site.SetExternalURL(merged.ExternalURL)
	receivers := merged.notifySettings()
	l.dispatcher.Reconfigure(receivers)
	l.resendIncidents()
	merged.Log.Info("reloaded the configuration", "receivers", len(receivers.Receivers), "routes", len(receivers.Routes))
	if len(needRestart) > 0 {
		merged.Log.Warn("some changes take effect only after a restart", "settings", needRestart)
	}
}
