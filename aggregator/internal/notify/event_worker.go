package notify

import (
	"context"
	"slices"
	"time"
)

// pageCheckInterval is how often an event that gives way to a page looks again.
const pageCheckInterval = 250 * time.Millisecond

// eventDelivery is one attempt.
type eventDelivery struct {
	pending      *pendingEvent
	target       *target
	notification notification
	held         *heldLease
}

// run delivers until ctx ends. What is left then stays in the ledger.
func (q *eventQueue) run(ctx, sending context.Context) {
	for ctx.Err() == nil {
		d, wakeAt := q.pick(time.Now())
		if d != nil {
			_, err := d.target.post(sending, d.notification, d.held)
			q.recordAttempt(d, err, time.Now())
			continue
		}
		q.wake.wait(ctx, wakeAt)
	}
}

// pick returns the delivery to attempt now. If there is none, wakeAt is when to look
// again, or zero if that is not known.
func (q *eventQueue) pick(now time.Time) (_ *eventDelivery, wakeAt time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.target == nil {
		return nil, time.Time{}
	}
	if now.Before(q.resumeAt) {
		return nil, q.resumeAt
	}
	// Set this before checking the lease, so that Wake does not miss a lease that arrives in between.
	q.waiting.Store(true)
	holdsLease := q.peers.HoldsLease(q.target.eventLease)
	q.waiting.Store(!holdsLease && len(q.pending) > 0)
	if holdsLease {
		q.leaseHeldAt = now
	}
	p, wakeAt := q.next(holdsLease, now)
	switch {
	case p == nil:
		return nil, wakeAt
	// The lease arrives after the previous holder's receipts.
	case !p.Triggered && q.delivered(p.Event):
		q.remove(p)
		return nil, now
	case q.incidentsWaiting(now):
		return nil, now.Add(pageCheckInterval)
	}
	turn := q.target.eventLimiter.ReserveN(now, 1)
	if wait := turn.DelayFrom(now); wait > 0 {
		turn.CancelAt(now)
		return nil, now.Add(wait)
	}
	d := &eventDelivery{pending: p, target: q.target, notification: eventNotification(p.Event, p.Triggered, now)}
	if !p.Triggered {
		d.held = q.peers.leaseForAttempt(q.target.eventLease, p.backoff == 0)
	}
	return d, time.Time{}
}

// next finds the oldest event that is due, and prefers one that has not failed yet. If
// none is due, wakeAt is when one will be.
// Only this aggregator knows of an alert that it has triggered, so it needs no lease to resolve that.
func (q *eventQueue) next(holdsLease bool, now time.Time) (first *pendingEvent, wakeAt time.Time) {
	for _, p := range q.pending {
		switch {
		case !holdsLease && !p.Triggered:
		case p.backoff == 0:
			return p, time.Time{}
		case p.retryAt.After(now):
			if wakeAt.IsZero() || p.retryAt.Before(wakeAt) {
				wakeAt = p.retryAt
			}
		case first == nil || p.retryAt.Before(first.retryAt):
			first = p
		}
	}
	return first, wakeAt
}

// recordAttempt records the outcome of an attempt. Any failure is retried, as for an incident.
func (q *eventQueue) recordAttempt(d *eventDelivery, err error, now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	p := d.pending
	if err != nil {
		q.counts.Failed.Add(1)
		q.scheduleRetry(d, err, now)
		return
	}
	q.counts.Sent.Add(1)
	if err := q.putReceipt(p.Event, d.target.Type, now); err != nil {
		q.log.Error("cannot record an event", "kind", p.Event.Kind, "error", err)
	}
	if p.Triggered || !d.target.resolvesEvents() {
		q.remove(p)
		return
	}
	p.Triggered, p.retryAt, p.backoff = true, time.Time{}, 0
	if !slices.Contains(q.pending, p) { // it was dropped during the request
		q.add(p)
	}
	q.save(p)
}

// scheduleRetry backs off after a failure. A rate limit pauses all events, and any other failure lets a peer try.
func (q *eventQueue) scheduleRetry(d *eventDelivery, err error, now time.Time) {
	p := d.pending
	q.warn(now, "cannot deliver an event; will keep trying", p, err)
	p.backoff = nextBackoff(p.backoff)
	p.retryAt = now.Add(p.backoff)
	if wait, asked := requestedPause(err); asked {
		q.resumeAt = now.Add(max(p.backoff, wait))
	} else {
		q.peers.YieldLease(d.target.eventLease)
	}
}
