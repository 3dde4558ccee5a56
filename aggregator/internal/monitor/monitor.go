// Package monitor joins the pure stages, from ingest to view, under one lock.
// It has no goroutines and reads no clock, so a test can play hours in an instant.
package monitor

import (
	"maps"
	"sync"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/ingest"
	"github.com/fleetmon/fleetmon/aggregator/internal/view"
	"github.com/fleetmon/fleetmon/internal/bus"
	"github.com/fleetmon/fleetmon/internal/health"
	"github.com/fleetmon/fleetmon/internal/inventory"
	"github.com/fleetmon/fleetmon/internal/rows"
)

// Options configure a Monitor.
type Options struct {
	Name string
	// Now is the clock. It is read under the lock, so time never runs backwards.
	Now          func() time.Time
	Delays       health.Delays
	SettleTime   time.Duration
	ResolveAfter time.Duration
}

// Monitor is all that an aggregator knows. It is safe for concurrent use.
type Monitor struct {
	options Options

	mu        sync.Mutex
	inventory *inventory.Inventory
	tracker   *incident.Tracker
	hearing   health.Hearing
	counts    Counts
	received  time.Time
	news      chan struct{}
}

// Counts tells what became of the messages received.
type Counts struct {
	Accepted uint64
	Refused  map[ingest.Reason]uint64
}

// New returns a monitor that knows of nothing.
func New(options Options) *Monitor {
	return &Monitor{
		options:   options,
		inventory: inventory.New(),
		tracker:   incident.NewTracker(options.ResolveAfter),
		hearing:   health.Hearing{Settle: options.SettleTime},
		counts:    Counts{Refused: map[ingest.Reason]uint64{}},
		news:      make(chan struct{}),
	}
}

// Receive takes in one message, or counts and returns its refusal.
func (m *Monitor) Receive(subject string, data []byte) *ingest.Refusal {
	if bus.IsDetail(subject) {
		return m.receiveDetail(subject, data)
	}
	report, refusal := ingest.Decode(subject, data)
	m.mu.Lock()
	defer m.mu.Unlock()
	if refusal != nil {
		m.counts.Refused[refusal.Reason]++
		return refusal
	}
	m.counts.Accepted++
	m.received = m.options.Now()
	m.inventory.Apply(report, m.received)
	return nil
}

func (m *Monitor) receiveDetail(subject string, data []byte) *ingest.Refusal {
	detail, refusal := ingest.DecodeDetail(subject, data)
	m.mu.Lock()
	defer m.mu.Unlock()
	if refusal != nil {
		m.counts.Refused[refusal.Reason]++
		return refusal
	}
	m.inventory.ApplyDetail(detail.Host, detail.Run, detail.Encoded, m.options.Now())
	return nil
}

// Confirm notes a round trip to NATS, as health.Hearing describes.
func (m *Monitor) Confirm(began time.Time, breaks uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hearing.Confirm(began, breaks)
}

// Hears reports whether NATS has answered of late.
func (m *Monitor) Hears() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.hearing.Hears(m.options.Now())
}

// Step judges the fleet, and returns the incidents that have just ended or opened.
func (m *Monitor) Step() []incident.Incident {
	m.mu.Lock()
	defer m.mu.Unlock()
	changed := m.tracker.Step(m.inventory, m.settle())
	if len(changed) > 0 {
		close(m.news)
		m.news = make(chan struct{})
	}
	return changed
}

// News returns a channel that closes when an incident next opens or ends.
func (m *Monitor) News() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.news
}

// Read hands a view to read, which holds up all reports until it returns.
func (m *Monitor) Read(read func(view.View)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	v := view.View{Aggregator: m.options.Name, Inventory: m.inventory, Tracker: m.tracker, At: rows.At{Clock: m.settle()}}
	// At the start, reports can be ahead of the first round trip.
	v.Hearing = m.hearing.Hears(v.Clock.Now) || v.Clock.Now.Sub(m.received) < time.Second
	for _, n := range m.counts.Refused {
		v.ReportsRefused += n
	}
	read(v)
}

// Counts returns the counts so far.
func (m *Monitor) Counts() Counts {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Counts{m.counts.Accepted, maps.Clone(m.counts.Refused)}
}

func (m *Monitor) settle() health.Clock {
	clock := health.Clock{Delays: m.options.Delays, Now: m.options.Now(), HeardSince: m.hearing.TrustedSince, HeardUntil: m.hearing.TrustedUntil}
	m.inventory.Settle(clock.Now, clock.Host)
	return clock
}
