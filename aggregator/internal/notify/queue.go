// Package notify delivers incidents to receivers, and keeps trying.
package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/incident"
)

const (
	attemptTimeout = 10 * time.Second
	firstRetry     = 500 * time.Millisecond
	slowestRetry   = 15 * time.Second
	longestWait    = 5 * time.Minute // that a receiver may ask for
	giveUpAfter    = 24 * time.Hour
	maxQueued      = 10_000
	// drainTime is how long a stopping aggregator goes on delivering.
	drainTime = 2 * time.Second
)

// Receiver formats and posts. When and how often is the queue's business.
type Receiver interface {
	Name() string
	Send(context.Context, incident.Incident) error
}

// refused is an answer other than success.
type refused struct {
	status int
	wait   time.Duration
}

func (r *refused) Error() string {
	return fmt.Sprintf("the receiver answered %d %s", r.status, http.StatusText(r.status))
}

// Counts tells what became of notifications, over all queues that share it.
type Counts struct {
	Sent, Failed, Dropped atomic.Uint64
	Queued                atomic.Int64
}

// Queue delivers to one receiver, so that a slow one delays no other. The
// notifications of one incident keep their order, and one that the receiver
// refuses holds up no other incident.
type Queue struct {
	receiver Receiver
	log      *slog.Logger
	counts   *Counts
	wake     chan struct{}

	mu      sync.Mutex
	waiting []*delivery
}

type delivery struct {
	incident    incident.Incident
	queued, due time.Time
	backoff     time.Duration
}

// NewQueue returns a queue, which delivers while Run runs.
func NewQueue(receiver Receiver, counts *Counts, log *slog.Logger) *Queue {
	return &Queue{receiver: receiver, log: log.With("receiver", receiver.Name()), counts: counts, wake: make(chan struct{}, 1)}
}

// Add queues a notification, and never blocks.
func (q *Queue) Add(in incident.Incident) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) >= maxQueued {
		q.counts.Dropped.Add(1)
		q.log.Error("dropped a notification: the queue is full", "incident", in.ID)
		return
	}
	now := time.Now()
	q.waiting = append(q.waiting, &delivery{incident: in, queued: now, due: now})
	q.counts.Queued.Add(1)
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// Run delivers until ctx ends, and then what it can of the rest.
func (q *Queue) Run(ctx context.Context) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() { time.AfterFunc(drainTime, cancel) })

	for {
		next := q.next()
		var due <-chan time.Time
		if next != nil {
			wait := time.Until(next.due)
			if wait <= 0 && sending.Err() == nil {
				q.attempt(sending, next)
				continue
			}
			due = time.After(wait)
		}
		if ctx.Err() != nil {
			if next != nil {
				q.log.Error("stopping with notifications undelivered", "first", next.incident.ID)
			}
			return
		}
		select {
		case <-due:
		case <-q.wake:
		case <-ctx.Done():
		}
	}
}

// next finds the delivery that is due first, among each incident's oldest.
func (q *Queue) next() (first *delivery) {
	q.mu.Lock()
	defer q.mu.Unlock()
	seen := map[string]bool{}
	for _, d := range q.waiting {
		if !seen[d.incident.ID] && (first == nil || d.due.Before(first.due)) {
			first = d
		}
		seen[d.incident.ID] = true
	}
	return first
}

// attempt retries any failure, a 4xx too: a receiver that is set up wrongly gets
// mended, and should then hear what it missed.
func (q *Queue) attempt(ctx context.Context, d *delivery) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	err := q.receiver.Send(ctx, d.incident)
	switch {
	case err == nil:
		q.counts.Sent.Add(1)
		if d.backoff > 0 {
			q.log.Info("delivered a notification after retrying", "incident", d.incident.ID)
		}
	case time.Since(d.queued) >= giveUpAfter:
		q.counts.Dropped.Add(1)
		q.log.Error("gave up on a notification after 24 h", "incident", d.incident.ID, "error", err)
	default:
		q.counts.Failed.Add(1)
		if d.backoff == 0 {
			q.log.Warn("cannot deliver a notification; will keep trying", "incident", d.incident.ID, "error", err)
		}
		d.backoff = min(max(2*d.backoff, firstRetry), slowestRetry)
		wait := d.backoff
		if r, ok := errors.AsType[*refused](err); ok {
			wait = max(wait, min(r.wait, longestWait))
		}
		d.due = time.Now().Add(wait)
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(other *delivery) bool { return other == d })
	q.counts.Queued.Add(-1)
}
