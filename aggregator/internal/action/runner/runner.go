// Package runner drives the protocol of package action in an aggregator, and carries out what it decides. It has
// goroutines of its own, and holds the engine's lock only to copy, so that nothing here delays a page.
package runner

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"reflect"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/fleetmon/fleetmon/aggregator/internal/action"
	"github.com/fleetmon/fleetmon/aggregator/internal/cluster"
	"github.com/fleetmon/fleetmon/aggregator/internal/cluster/replica"
	"github.com/fleetmon/fleetmon/aggregator/internal/engine"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/state/store"
	"github.com/fleetmon/fleetmon/internal/transport/kubeapi"
)

// Table is the table of the state file that holds the actions' records. It is part of the stored format.
const Table = "actions"

const (
	stepInterval = 250 * time.Millisecond
	// busyInterval is the time between steps while a claim awaits its grants.
	busyInterval = 25 * time.Millisecond
	syncTimeout  = 5 * time.Second
	// stopGrace is how long a stopping aggregator lets its actions go on.
	stopGrace = 5 * time.Second
)

var errStopped = errors.New("it was killed, because the aggregator stopped")

// Disk is what a Runner needs of the state file.
type Disk interface {
	Save(...store.Record)
	Sync(context.Context) error
	Problem() string
}

// Options configure a Runner. All are required but DataDir.
type Options struct {
	DataDir string
	Disk    Disk
	Engine  *engine.Engine
	Node    *cluster.Node
	// Archive is given each run whose state changes. It must not block.
	Archive func(action.Run)
	Log     *slog.Logger
}

// Settings are the options that can change while a Runner runs.
type Settings struct {
	Actions    []action.Spec
	Kubernetes kubeapi.Server
}

// Runner runs an aggregator's actions. Its methods are safe for concurrent use.
type Runner struct {
	Options
	started time.Time
	// executions counts the commands and changes of Nodes that are under way.
	executions sync.WaitGroup

	// mu may be held while the engine's lock is taken, but never the reverse.
	mu       sync.Mutex
	machine  *action.Machine
	settings Settings
	// merged is the last change of the replica that the machine has been given.
	merged   uint64
	refusals rate.Sometimes
	// alarms are those that the engine was last given, if alarmsGiven is set.
	alarms      []incident.ActionAlarm
	alarmsGiven bool
	// keptKinds are the kinds of incident that the engine was last asked to keep.
	keptKinds []string
	// stuckMarks has the alarms about marks that cannot be removed.
	stuckMarks []incident.ActionAlarm
	outcomes   map[Outcome]uint64
}

// Outcome is one way in which the runs of an action end.
type Outcome struct {
	Action string
	State  action.State
}

// New returns a runner that knows what an earlier process stored in Table.
func New(options Options, settings Settings, stored map[string][]byte) *Runner {
	r := &Runner{
		Options: options, started: time.Now(), outcomes: map[Outcome]uint64{},
		refusals: rate.Sometimes{First: 3, Interval: time.Minute},
	}
	var err error
	r.machine, err = action.Load(action.Identity{Name: r.Node.Name, Process: r.Node.Run}, stored, r.now())
	if err != nil {
		r.Log.Error("some of what actions have done cannot be read, so none runs for an earlier incident", "error", err)
	}
	// The history may have lost its last minute.
	for _, run := range r.machine.Runs() {
		r.Archive(run)
	}
	r.Configure(settings)
	return r
}

func (r *Runner) now() action.Time {
	now := time.Now()
	return action.Time{Wall: now.Round(0), Uptime: now.Sub(r.started)}
}

// Configure replaces the settings. A run that has started goes on as it was.
func (r *Runner) Configure(s Settings) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.settings = s
	r.machine.Configure(s.Actions, r.now())
	r.flush()
}

// Run takes steps until ctx ends, and then ends the runs in progress.
func (r *Runner) Run(ctx context.Context) {
	executing, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	var releaser sync.WaitGroup
	releaser.Go(func() { r.releaseMarks(ctx) })
	for ctx.Err() == nil {
		pending, pause := r.step()
		r.runAfterSave(ctx, executing, pending)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	r.mu.Lock()
	r.machine.WithdrawClaims()
	r.flush()
	r.mu.Unlock()
	defer time.AfterFunc(stopGrace, func() { stop(errStopped) }).Stop()
	r.executions.Wait()
	releaser.Wait()
}

func (r *Runner) step() (pending action.AfterSave, pause time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.merge()
	r.keepIncidents()
	r.machine.Step(r.observe(r.settings.Actions))
	pending = r.flush()

	alarms := append(r.machine.Alarms(), r.stuckMarks...)
	if !r.alarmsGiven || !reflect.DeepEqual(alarms, r.alarms) {
		r.alarms, r.alarmsGiven = alarms, true
		r.Engine.Update(func(tx *engine.Tx) { tx.SetActionAlarms(alarms) })
	}
	if r.machine.Busy() {
		return pending, busyInterval
	}
	return pending, stepInterval
}

// merge gives the machine the records that have changed in the replica.
func (r *Runner) merge() {
	var records []*replica.Record
	records, r.merged = r.Node.Replica.Since(r.merged, 0, math.MaxInt)
	for _, record := range records {
		if record.GetTable() != replica.Actions {
			continue
		}
		err := r.machine.Merge(action.Record{Key: record.GetKey(), Stamp: record.GetStamp(), Value: record.GetValue()})
		if err != nil {
			r.refusals.Do(func() { r.Log.Warn("refused some of what a peer sent", "error", err) })
		}
	}
}

// flush does all that the machine has asked for, but for what it returns. The caller holds r.mu.
func (r *Runner) flush() action.AfterSave {
	out := r.machine.TakeOutput()
	saved := make([]store.Record, len(out.Save))
	for i, record := range out.Save {
		saved[i] = store.Record{Table: Table, Key: record.Key, Value: record.Stored()}
	}
	r.Disk.Save(saved...)
	r.share(out.Share)
	for _, key := range out.Drop {
		r.Node.Replica.Drop(replica.Actions, key)
	}
	for _, change := range out.Changes {
		r.Archive(change.Run)
		if change.ForTimeline {
			r.outcomes[Outcome{change.Action, change.State}]++
		}
	}
	r.announce(out)
	return out.OnceSaved
}

func (r *Runner) share(records []action.Record) {
	for _, record := range records {
		shared := &replica.Record{Table: replica.Actions, Key: record.Key, Stamp: record.Stamp, Value: record.Value}
		if err := r.Node.Replica.Put(shared); err != nil {
			r.Log.Error("cannot share a record of the actions", "error", err)
		}
	}
}

// runAfterSave waits for the disk, and then shares the records and starts the runs. Those last as long as executing.
func (r *Runner) runAfterSave(ctx, executing context.Context, pending action.AfterSave) {
	if len(pending.Share)+len(pending.Start) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err := r.Disk.Sync(ctx); err != nil {
		for _, start := range pending.Start {
			r.finish(start, action.Result{State: action.Withdrawn, Reason: "it could not be recorded: " + err.Error()})
		}
		return
	}
	r.share(pending.Share)
	for _, start := range pending.Start {
		r.executions.Go(func() { r.finish(start, r.execute(executing, start)) })
	}
}

func (r *Runner) finish(start action.Start, result action.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.machine.Finish(start.Run.ID, result, r.now())
	r.flush()
}
