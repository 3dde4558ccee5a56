package notify

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"
)

const (
	minBackoff    = 500 * time.Millisecond
	maxBackoff    = 15 * time.Second
	maxRetryAfter = 5 * time.Minute // that a receiver may ask for
	giveUpAfter   = 24 * time.Hour  // from the incident's end
	warnEvery     = 10 * time.Minute
)

// delivery is one attempt.
type delivery struct {
	entry        *entry
	target       *target
	notification notification
	held         *heldLease
}

// run delivers until ctx ends. After that it delivers what is already due, until sending ends.
func (q *queue) run(ctx, sending context.Context) {
	for {
		// Read first, so that whatever was queued before the stop is still seen.
		stopping := ctx.Err() != nil
		d, wakeAt := q.pick(time.Now())
		if d != nil && sending.Err() == nil {
			_, err := d.target.send(sending, d.notification, d.held)
			q.recordAttempt(d, err, time.Now())
			continue
		}
		if stopping {
			q.logUndelivered()
			return
		}
		q.wake.wait(ctx, wakeAt)
	}
}

// pick returns the delivery to attempt now. If there is none, wakeAt is when one is due, or zero if that is not
// known.
func (q *queue) pick(now time.Time) (_ *delivery, wakeAt time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.target == nil {
		return nil, time.Time{}
	}
	if now.Before(q.resumeAt) {
		return nil, q.resumeAt
	}
	var first candidate
	for _, e := range q.entries {
		t := e.asCandidate(q.target.alertsExpire, now)
		switch {
		case t.kind == nothing:
		case t.due.After(now):
			if wakeAt.IsZero() || t.due.Before(wakeAt) {
				wakeAt = t.due
			}
		case first.entry == nil || t.before(first):
			first = t
		}
	}
	if first.entry == nil {
		return nil, wakeAt
	}
	// Set this before checking the lease, so that Wake does not miss a lease that arrives in between.
	q.waiting.Store(true)
	if !q.peers.HoldsLease(q.target.lease) {
		return nil, time.Time{}
	}
	q.waiting.Store(false)
	// The lease arrives after the previous holder's receipts, but Update may not have applied them yet.
	e := first.entry
	removed := q.applyReceipt(e)
	if removed {
		return nil, now
	}
	if e.asCandidate(q.target.alertsExpire, now) != first {
		q.commit(e)
		return nil, now
	}
	e.inFlight = true
	held := q.peers.leaseForAttempt(q.target.lease, e.backoff == 0)
	return &delivery{e, q.target, e.notification(first.kind, now), held}, time.Time{}
}

// needsReceiver reports whether a page or a resolution has yet to have its first attempt,
// or the receiver has asked for a pause.
func (q *queue) needsReceiver(now time.Time) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.target == nil {
		return false
	}
	for _, e := range q.entries {
		if c := e.asCandidate(q.target.alertsExpire, now); c.urgent && !c.due.After(now) {
			return true
		}
	}
	return now.Before(q.resumeAt)
}

// candidate is an entry's next message, with what decides its place in the sending order.
type candidate struct {
	entry *entry
	kind  messageKind
	due   time.Time
	// urgent marks the first attempt at a firing or resolution. It goes before reminders and retries, so that neither
	// can hold up a page.
	urgent bool
}

func (e *entry) asCandidate(alertsExpire bool, now time.Time) candidate {
	s, due := e.next(alertsExpire)
	urgent := s == fire || s == resolve || s == unacknowledge
	if urgent && due.After(now) { // the clock was set back
		due = now
	}
	if e.retryAt.After(due) {
		due = e.retryAt
	}
	return candidate{e, s, due, urgent && e.backoff == 0}
}

func (t candidate) before(other candidate) bool {
	if t.urgent != other.urgent {
		return t.urgent
	}
	return cmp.Or(t.due.Compare(other.due), cmp.Compare(t.entry.order, other.entry.order)) < 0
}

// recordAttempt records the outcome of an attempt. Any failure is retried, a 4xx too: once a misconfigured receiver
// is fixed, it should get what it missed.
func (q *queue) recordAttempt(d *delivery, err error, now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := d.entry
	e.inFlight = false
	switch {
	case q.entries[e.Incident.ID] != e || e.Type != d.target.Type:
		// The entry was dropped meanwhile, or its receiver is now another type of service.
	case err == nil:
		q.counts.Sent.Add(1)
		q.pause = 0
		if e.backoff > 0 && !q.warnedAt.IsZero() {
			q.warnedAt = time.Time{}
			q.log.Info("delivered a notification after retrying", "incident", e.Incident.ID)
		}
		// Record this delivery as later than all that peers have sent, whatever their clocks say.
		r := q.peers.receipt(e.Incident, q.name, e.Type)
		deliveredAt := timeAfter(later(r.NotifiedAt, r.ResolvedAt), now)
		done := e.recordDelivery(d.notification, d.target.alertsExpire, deliveredAt)
		if done {
			q.finish(e)
		} else {
			q.commit(e)
		}
	case d.notification.kind == repeatResolve && now.Sub(e.ResolvedAt) >= repeatResolutionFor:
		q.remove(e)
	case e.ended() && now.Sub(e.Incident.Ended) >= giveUpAfter:
		q.log.Error("gave up on an incident that ended 24 h ago", "incident", e.Incident.ID, "error", err)
		q.drop(e)
	default:
		q.counts.Failed.Add(1)
		q.scheduleRetry(e, err, now)
		removed := q.applyReceipt(e)
		if !removed {
			q.commit(e)
		}
	}
}

// scheduleRetry backs off after a failure. A rate limit pauses the whole receiver, and any other failure lets a peer
// try.
func (q *queue) scheduleRetry(e *entry, err error, now time.Time) {
	if e.backoff == 0 && now.Sub(q.warnedAt) >= warnEvery {
		q.warnedAt = now
		q.log.Warn("cannot deliver a notification; will keep trying", "incident", e.Incident.ID, "error", err)
	}
	e.backoff = nextBackoff(e.backoff)
	e.retryAt = now.Add(e.backoff)
	// A rate limit is about the receiver, not about this message.
	if wait, asked := requestedPause(err); asked {
		q.pause = nextBackoff(q.pause)
		q.resumeAt = now.Add(max(q.pause, wait))
	} else if q.target != nil {
		q.peers.YieldLease(q.target.lease)
	}
}

// requestedPause reports whether a failure is a rate limit, and for how long the receiver asked to be left alone.
func requestedPause(err error) (wait time.Duration, asked bool) {
	r, ok := errors.AsType[*statusError](err)
	if !ok {
		return 0, false
	}
	return min(r.wait, maxRetryAfter), r.status == http.StatusTooManyRequests || r.wait > 0
}

func nextBackoff(backoff time.Duration) time.Duration {
	return min(max(2*backoff, minBackoff), maxBackoff)
}

func (q *queue) logUndelivered() {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := 0
	for _, e := range q.entries {
		n += e.queued
	}
	if n > 0 {
		q.log.Warn("stopping with notifications undelivered", "count", n)
	}
}
