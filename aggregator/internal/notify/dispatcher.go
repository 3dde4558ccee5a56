// Package notify sends incidents to receivers. It works from state and not from events: it compares each incident
// with what a receiver was last sent, and sends the difference. So an update may be repeated, and in doubt a
// receiver gets a message twice rather than never.
//
// Events, such as the end of a job, happen once and have no state. They wait in a
// queue of their own, in event_queue.go.
package notify

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/event"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
)

const (
	sweepInterval = time.Minute
	// drainTime is how long a stopping aggregator goes on delivering.
	drainTime = 2 * time.Second
)

// Counts counts the outcomes of notifications, over all receivers.
type Counts struct {
	Sent, Failed, Dropped atomic.Uint64
	Queued                atomic.Int64
}

// Dispatcher delivers to all receivers. It is safe for concurrent use.
type Dispatcher struct {
	ledger Ledger
	peers  *Peers
	counts *Counts
	log    *slog.Logger
	client *http.Client
	// reconfigured tells Run that there may be new queues.
	reconfigured signal
	heartbeat    *heartbeat

	mu sync.Mutex
	// targets is in the order of the settings. queues also has the removed receivers that still have entries.
	targets []*target
	queues  map[string]*queue
}

// NewDispatcher resumes from the saved ledger. The caller must then call Update for every open incident: one that
// gets no update is soon resolved.
func NewDispatcher(
	settings Settings,
	saved map[string][]byte,
	ledger Ledger,
	peers *Peers,
	counts *Counts,
	log *slog.Logger,
) (*Dispatcher, error) {
	client := newClient()
	d := &Dispatcher{
		ledger: ledger, peers: peers, counts: counts, log: log, client: client, reconfigured: newSignal(),
		heartbeat: &heartbeat{log: log, changed: newSignal()}, queues: map[string]*queue{},
	}
	for key, value := range saved {
		if err := d.load(key, value); err != nil {
			// Alerting goes on, and at worst repeats itself.
			log.Error("ignored a damaged record of a notification", "key", key, "error", err)
		}
	}
	if err := d.configure(settings); err != nil {
		return nil, err
	}
	return d, nil
}

// load queues one record of the ledger.
func (d *Dispatcher) load(key string, value []byte) error {
	if strings.Contains(key, eventKeyMark) {
		e, err := decodeEvent(key, value)
		if err == nil {
			d.queue(e.Receiver).events.add(e)
		}
		return err
	}
	e, err := decodeEntry(key, value)
	if err == nil {
		d.queue(e.Receiver).entries[e.Incident.ID] = e
	}
	return err
}

// Update records the current state of an incident. It never waits for a receiver, and repeating it changes nothing.
// The latest call for an incident counts.
func (d *Dispatcher) Update(in incident.Incident) {
	in.Hosts, in.Evidence = slices.Clone(in.Hosts), slices.Clone(in.Evidence)
	in.OtherSlices = slices.Clone(in.OtherSlices)
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, q := range d.queues {
		q.update(in, time.Now())
	}
}

// Announce queues an event for the receivers whose routes name its kind. It never waits for a receiver,
// and repeating it changes nothing.
func (d *Dispatcher) Announce(e event.Event) {
	d.mu.Lock()
	queues := slices.Collect(maps.Values(d.queues))
	d.mu.Unlock()
	for _, q := range queues {
		q.events.offer(e, time.Now())
	}
}

// Wake wakes each queue that was waiting for its lease, and now holds it.
func (d *Dispatcher) Wake() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range d.targets {
		q := d.queues[t.Name]
		if q.waiting.Load() && d.peers.HoldsLease(t.lease) {
			q.wake.notify()
		}
		if q.events.waiting.Load() && d.peers.HoldsLease(t.eventLease) {
			q.events.wake.notify()
		}
	}
}

// Failing names the receivers for which a notification waits to be tried again.
func (d *Dispatcher) Failing() (names []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range d.targets {
		if d.queues[t.Name].failing() {
			names = append(names, t.Name)
		}
	}
	return names
}

// Reconfigure replaces the settings, unless NewDispatcher would refuse them. A new
// receiver or route hears of an open incident at its next Update.
func (d *Dispatcher) Reconfigure(settings Settings) {
	if err := d.configure(settings); err != nil {
		d.log.Error("kept the old receivers", "error", err)
	}
}

func (d *Dispatcher) configure(settings Settings) error {
	targets, err := newTargets(settings, d.client)
	if err != nil {
		return err
	}
	var heartbeatEndpoint *endpoint
	if settings.HeartbeatURL != "" {
		heartbeatEndpoint, err = newEndpoint(d.client, settings.HeartbeatURL, "")
		if err != nil {
			return fmt.Errorf("heartbeat: %w", err)
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	d.targets = targets
	byName := map[string]*target{}
	for _, t := range targets {
		byName[t.Name] = t
		d.queue(t.Name)
	}
	for name, q := range d.queues {
		q.retarget(byName[name], time.Now())
		q.events.retarget(byName[name])
	}
	d.peers.requestLeases(targets)
	d.heartbeat.set(heartbeatEndpoint, settings.HeartbeatInterval)
	d.reconfigured.notify()
	return nil
}

func (d *Dispatcher) queue(name string) *queue {
	if d.queues[name] == nil {
		q := &queue{
			name: name, ledger: d.ledger, peers: d.peers, counts: d.counts, log: d.log.With("receiver", name),
			wake: newSignal(), entries: map[string]*entry{},
		}
		q.events = &eventQueue{
			name: name, ledger: d.ledger, peers: d.peers, counts: d.counts, log: q.log,
			wake: newSignal(), incidentsWaiting: q.needsReceiver, leaseHeldAt: time.Now(),
		}
		d.queues[name] = q
	}
	return d.queues[name]
}

// Run delivers until ctx ends, and then keeps delivering what is due for up to drainTime. It writes to the ledger
// until it returns. The heartbeat URL is called only while alive returns true.
func (d *Dispatcher) Run(ctx context.Context, alive func() bool) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	var workers sync.WaitGroup
	workers.Go(func() { d.heartbeat.run(ctx, alive) })

	began := time.Now()
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	stops := map[*queue]context.CancelFunc{}
	for stopping := false; !stopping; {
		stopping = ctx.Err() != nil
		d.mu.Lock()
		for name, q := range d.queues {
			if stops[q] == nil {
				working, stop := context.WithCancel(ctx)
				stops[q] = stop
				workers.Go(func() { q.run(working, sending) })
				workers.Go(func() { q.events.run(working, sending) })
			}
			unused := q.sweep(began, time.Now())
			noEvents := q.events.sweep(time.Now())
			if unused && noEvents {
				stops[q]()
				delete(stops, q)
				delete(d.queues, name)
			}
		}
		d.mu.Unlock()
		select {
		case <-ticker.C:
		case <-d.reconfigured:
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(drainTime, cancel).Stop()
	workers.Wait()
}

// signal wakes one loop, and never blocks the caller.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait returns at the signal, at the end of ctx, or at a deadline unless that is zero.
func (s signal) wait(ctx context.Context, deadline time.Time) {
	var due <-chan time.Time
	if !deadline.IsZero() {
		due = time.After(time.Until(deadline))
	}
	select {
	case <-due:
	case <-s:
	case <-ctx.Done():
	}
}
