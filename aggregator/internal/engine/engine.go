// Package engine holds the model of the fleet under one lock, and is the only way to change it. Reports are applied as
// they come, and each step evaluates the rules and ends in a Commit. Other packages change the model only through a Tx.
//
// An Engine starts no goroutine, does no I/O and is handed its clock, so a test can play hours in an instant.
package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/ingest"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/ack"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cordon"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/silence"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Options configure an Engine. All are required but the name.
type Options struct {
	// Name is the aggregator's.
	Name string
	// Now is the clock. The model reads it under the lock, so that it never sees time run backwards.
	Now func() time.Time
	Settings
	Ingest Ingest
	State  State
}

// Settings are the options that can change while an engine runs.
type Settings struct {
	Delays     health.Delays
	Incidents  incident.Settings
	SettleTime time.Duration
	// MaxTemperature is 0 for no limit.
	MaxTemperature float64
}

// Ingest is what the engine needs of the stage that admits reports. Its methods are called under the lock.
type Ingest interface {
	// CheckReport validates a report that did not come from its host.
	CheckReport(*fleetv1.Report) error
	// Expect announces a host that is known before it has reported here.
	Expect(*fleetv1.Report)
	// LastRefusal says why a host's reports have been refused since a time, or is empty.
	LastRefusal(report *fleetv1.Report, since time.Time) string
	TotalRefused() uint64
	// Waiting counts the messages that are queued for the engine.
	Waiting() int
	// EnableProbation makes new host names wait, after a flood of them.
	EnableProbation()
	// ClearCache frees what is kept for each host.
	ClearCache()
}

// State keeps the model beyond this process. Its methods are called under the lock, and must not wait for I/O.
type State interface {
	// Save takes all that has changed since the last call.
	Save(*Tx)
	// SaveFinal is the Save before a shutdown.
	SaveFinal(*Tx)
	// Maintain does periodic work. It is called about once a second, before the rules are evaluated.
	Maintain(*Tx)
	// SilenceAdded is called for a silence that was added here, and SilenceEnded for one that ends before its time.
	SilenceAdded(silence.Silence)
	SilenceEnded(s silence.Silence, how string)
	// OverrideAdded is called for an override that was made here and changed something.
	OverrideAdded(Override)
	// Acknowledgement finds the latest ack or unack of an incident. PutAcknowledgement offers one that was made here.
	Acknowledgement(id string) (r ack.Record, found bool)
	PutAcknowledgement(ack.Record)
	// CordonChanged is called for a cordon that was added or revised here, CordonEnded for one that was ended here
	// before its time, and CordonRanOut for one that has reached its end.
	CordonChanged(cordon.Cordon)
	CordonEnded(c cordon.Cordon, how string, at time.Time)
	CordonRanOut(cordon.Cordon)
	// KnowsCordon reports whether a cordon has, or lately had, an id.
	KnowsCordon(id string) bool
	// Problem says why nothing can be saved. It is empty when all is well.
	Problem() string
}

// Engine is the single writer of the model. It is safe for concurrent use.
type Engine struct {
	mu sync.Mutex
	tx Tx

	now           func() time.Time
	lastStepAt    time.Time
	lastCleanupAt time.Time
	limits        limiter
	// overflows counts the times that the subscription dropped reports.
	overflows uint64
	// These are the counts of a Version. They rise under the lock, and are read without it.
	reports   atomic.Uint64
	revisions atomic.Uint64
}

// Version tells a reader whether what it has read of the model is still current.
type Version struct {
	Now time.Time
	// Revisions counts the commands, and the steps in which an incident changed.
	Revisions uint64
	// Reports counts the reports that were applied.
	Reports uint64
}

// Version returns the model's version, without waiting for the lock.
func (e *Engine) Version() Version {
	return Version{Now: e.now(), Revisions: e.revisions.Load(), Reports: e.reports.Load()}
}

// New returns an engine with an empty model.
func New(options Options) *Engine {
	e := &Engine{tx: Tx{options: options}, now: options.Now}
	tx := &e.tx
	tx.Status.Aggregator = options.Name
	tx.Inventory = fleet.New()
	tx.Inventory.CheckReport = options.Ingest.CheckReport
	tx.Inventory.OnRecord = options.Ingest.Expect
	tx.Tracker = incident.NewTracker(options.Incidents, tx.Inventory, &tx.Records)
	tx.Tracker.Refusal = func(h *fleet.Host, since time.Time) string { return options.Ingest.LastRefusal(h.Report, since) }
	tx.Runs = run.NewTracker(tx.Inventory)
	tx.Tracker.Runs = tx.Runs
	tx.Runs.Incidents = tx.incidentsForRuns
	tx.Runs.Blind = func(h *fleet.Host) bool { return tx.Tracker.BlindTo(h, tx.Clock.Now) }
	e.Configure(options.Settings)
	return e
}

// Configure replaces the settings. Open incidents stay open, and are evaluated by the new settings.
func (e *Engine) Configure(s Settings) {
	e.Update(func(tx *Tx) {
		tx.options.Settings = s
		tx.Tracker.Settings = s.Incidents
		tx.Hearing.Settle = s.SettleTime
		tx.Inventory.Limits = fleet.Limits{MaxTemperature: s.MaxTemperature, ErrorMemory: s.Delays.ErrorMemory}
	})
}

// lock takes the lock and reads the clock. The caller must unlock e.mu.
func (e *Engine) lock() *Tx {
	e.mu.Lock()
	e.tx.readClock()
	return &e.tx
}

// ApplyReport takes in a report that arrived in a message of the given size. It fails if there is no capacity for it.
func (e *Engine) ApplyReport(scope transport.Scope, report *fleetv1.Report, size int) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.reports.Add(1)
	e.tx.lastReportAt = e.tx.options.Now()
	e.noticeFreeze(e.tx.lastReportAt)
	return e.tx.Inventory.ApplyFrom(scope, report, size, e.tx.lastReportAt)
}

// ApplyDetail takes in a host's detail message. It fails if there is no capacity for it.
func (e *Engine) ApplyDetail(detail ingest.Detail) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.tx.Inventory.ApplyDetail(detail.Host, detail.Run, detail.Encoded, e.tx.options.Now())
}

// Read calls read with a view of the model. All reports wait until it returns.
//
// The engine first settles the model, so that a reader never sees a report without its consequences.
func (e *Engine) Read(read func(query.View)) {
	tx := e.lock()
	defer e.mu.Unlock()
	tx.settleForReader()
	read(tx.View())
}

// Update calls change under the lock. It neither settles the model before, nor evaluates or saves it afterwards.
func (e *Engine) Update(change func(*Tx)) {
	tx := e.lock()
	defer e.mu.Unlock()
	change(tx)
	tx.settledAt = time.Time{}
}

// Command calls change with a settled model. If that succeeds, the rules are evaluated and the result is handed to
// the State before Command returns. The transitions appear in the commit of the next step.
func (e *Engine) Command(change func(*Tx) error) error {
	tx := e.lock()
	defer e.mu.Unlock()
	defer e.revisions.Add(1)
	tx.Settle()
	if err := change(tx); err != nil {
		return err
	}
	tx.Settle()
	tx.evaluate()
	tx.options.State.Save(tx)
	return nil
}

// Save hands what has changed to the State, without waiting for the next step.
func (e *Engine) Save() {
	tx := e.lock()
	defer e.mu.Unlock()
	tx.Settle()
	tx.options.State.Save(tx)
}

// Flush is the Save before a shutdown. It includes the events that are still being coalesced.
func (e *Engine) Flush() {
	tx := e.lock()
	defer e.mu.Unlock()
	tx.Settle()
	tx.evaluate()
	for _, event := range tx.coalescer.Due(tx.Clock.Now, true) {
		tx.addEvent(event)
	}
	tx.Runs.Hurry()
	tx.options.State.SaveFinal(tx)
}
