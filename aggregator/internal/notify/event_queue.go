package notify

import (
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/cluster/replica"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/event"
)

const (
	// maxEvents is how many events may wait for one receiver.
	maxEvents = 4096
	// standbyRetention is how long an aggregator keeps an event while a peer holds the lease. That peer has
	// dealt with the event by then, perhaps under another key, as it may have grouped the hosts differently.
	standbyRetention = 10 * time.Minute
	// eventKeyMark tells an event's key in the ledger from an incident's. No receiver's name has a slash.
	eventKeyMark = "/event/"
)

// eventRecord is an event that waits for one receiver. Its JSON is part of the stored format.
type eventRecord struct {
	Receiver string      `json:"receiver"`
	Event    event.Event `json:"event"`
	QueuedAt time.Time   `json:"queued_at"`
	// Triggered says that a service which keeps alerts open has accepted the event, and must now have it resolved.
	Triggered bool `json:"triggered,omitempty"`
}

func (r *eventRecord) key() string { return r.Receiver + eventKeyMark + r.Event.ID() }

// pendingEvent is a stored record, together with the delivery state that is kept only in memory.
type pendingEvent struct {
	eventRecord
	retryAt time.Time
	backoff time.Duration
}

func decodeEvent(key string, value []byte) (*pendingEvent, error) {
	e := &pendingEvent{}
	if err := json.Unmarshal(value, &e.eventRecord); err != nil {
		return nil, err
	}
	if e.key() != key {
		return nil, errors.New("it belongs under another key")
	}
	return e, nil
}

// eventQueue holds one receiver's events. It has its own worker, lease and rate
// limit, so that neither a flood of events nor a refused one can hold up a page.
type eventQueue struct {
	name   string
	ledger Ledger
	counts *Counts
	log    *slog.Logger
	wake   signal
	peers  *Peers
	// incidentsWaiting reports whether the receiver's incidents need it now.
	incidentsWaiting func(now time.Time) bool
	// waiting is set while an event is due, but a peer holds the lease.
	waiting atomic.Bool

	mu     sync.Mutex
	target *target // nil once the receiver is removed
	// pending has the oldest first.
	pending []*pendingEvent
	// leaseHeldAt is when this aggregator last had the lease, or started.
	leaseHeldAt time.Time
	// The receiver asked to be left alone until resumeAt.
	resumeAt               time.Time
	warnedAt, overflowedAt time.Time
}

// offer queues an event if a route names it, unless it is queued or has been delivered already.
func (q *eventQueue) offer(e event.Event, now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	same := func(p *pendingEvent) bool { return p.Event.Key == e.Key && e.Repeats(p.Event.Time) }
	if !q.target.takesEvent(e) || slices.ContainsFunc(q.pending, same) || q.delivered(e) {
		return
	}
	p := &pendingEvent{eventRecord: eventRecord{Receiver: q.name, Event: e, QueuedAt: now}}
	q.add(p)
	q.save(p)
	if len(q.pending) > maxEvents {
		q.dropOne(now)
	}
	q.wake.notify()
}

func (q *eventQueue) add(p *pendingEvent) {
	at := len(q.pending)
	for at > 0 && q.pending[at-1].QueuedAt.After(p.QueuedAt) { // the ledger is read in no order
		at--
	}
	q.pending = slices.Insert(q.pending, at, p)
	q.counts.Queued.Add(1)
}

// dropOne drops the oldest event of the user who has the most, so that one user's crash loop costs another nothing.
func (q *eventQueue) dropOne(now time.Time) {
	if now.Sub(q.overflowedAt) >= warnEvery {
		q.overflowedAt = now
		q.log.Error("dropping events: the queue is full")
	}
	owner := func(p *pendingEvent) string { return strings.Join(p.Event.Users, ",") }
	counts, busiest := map[string]int{}, ""
	for _, p := range q.pending {
		if p.Triggered {
			continue
		}
		user := owner(p)
		counts[user]++
		if counts[user] > counts[busiest] {
			busiest = user
		}
	}
	// The event that was just added is not triggered, so there is always one.
	i := slices.IndexFunc(q.pending, func(p *pendingEvent) bool { return !p.Triggered && owner(p) == busiest })
	q.counts.Dropped.Add(1)
	q.remove(q.pending[i])
}

// retarget applies new settings, or with nil notes that the receiver is gone.
func (q *eventQueue) retarget(t *target) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t != nil && q.target != nil && t.ReceiverSettings == q.target.ReceiverSettings {
		t.eventLimiter = q.target.eventLimiter
	} else { // the new settings may have fixed it, so retry at once
		q.resumeAt = time.Time{}
		for _, p := range q.pending {
			p.retryAt, p.backoff = time.Time{}, 0
		}
	}
	q.target = t
	// A receiver that is gone keeps its events, in case it was removed by mistake.
	if t != nil {
		q.removeAll(func(p *pendingEvent) bool {
			if p.Triggered {
				return !t.resolvesEvents()
			}
			return !t.takesEvent(p.Event)
		})
	}
	q.wake.notify()
}

// sweep removes the events that are too old, and those that a peer has dealt with. It reports whether none is left.
func (q *eventQueue) sweep(now time.Time) (empty bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.target == nil || q.peers.HoldsLease(q.target.eventLease) {
		q.leaseHeldAt = now
	}
	q.removeAll(func(p *pendingEvent) bool {
		age := now.Sub(p.QueuedAt)
		switch {
		case p.Triggered && age < giveUpAfter:
			return false
		case q.delivered(p.Event):
			return true
		case age >= event.MaxAge:
			q.counts.Dropped.Add(1)
			q.warn(now, "gave up on an event", p, nil)
			return true
		default:
			return age >= standbyRetention && q.leaseHeldAt.Before(p.QueuedAt)
		}
	})
	return len(q.pending) == 0
}

func (q *eventQueue) remove(p *pendingEvent) {
	q.removeAll(func(other *pendingEvent) bool { return other == p })
}

func (q *eventQueue) removeAll(match func(*pendingEvent) bool) {
	q.pending = slices.DeleteFunc(q.pending, func(p *pendingEvent) bool {
		if !match(p) {
			return false
		}
		q.counts.Queued.Add(-1)
		q.ledger.Save(p.key(), nil)
		return true
	})
}

func (q *eventQueue) save(p *pendingEvent) {
	value, err := json.Marshal(p.eventRecord)
	if err != nil {
		q.log.Error("cannot record an event", "kind", p.Event.Kind, "error", err)
		return
	}
	q.ledger.Save(p.key(), value)
}

// warn logs a problem, unless one was logged a short while ago.
func (q *eventQueue) warn(now time.Time, message string, p *pendingEvent, err error) {
	if now.Sub(q.warnedAt) >= warnEvery {
		q.warnedAt = now
		q.log.Warn(message, "kind", p.Event.Kind, "event", p.Event.ID(), "error", err)
	}
}

// delivered reports whether any aggregator has delivered an event to this receiver. Its receipt is a
// replicated record without a value, whose stamp is the time of the latest delivered event with that key.
func (q *eventQueue) delivered(e event.Event) bool {
	if q.target == nil {
		return false
	}
	receipt := q.peers.Replica.Get(replica.EventReceipts, receiptKey(e.Key, q.name, q.target.Type))
	return receipt != nil && e.Repeats(time.Unix(0, receipt.GetStamp()))
}

func (q *eventQueue) putReceipt(e event.Event, serviceType string, now time.Time) error {
	return q.peers.Replica.Put(&replica.Record{
		Table: replica.EventReceipts, Key: receiptKey(e.Key, q.name, serviceType),
		Stamp: e.Time.UnixNano(), Expires: now.Add(event.MaxAge + time.Hour).UnixNano(),
	})
}
