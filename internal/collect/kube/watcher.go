package kube

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/fleetmon/fleetmon/internal/collect/source"
)

const (
	requestTimeout = 10 * time.Second
	// The autoscaler deletes a node 5 s after it taints it, which a poll every 15 s would mostly
	// miss. So a node that may go soon is polled this many times as often.
	speedUp = 5
	// The wait doubles with each failure in a row, up to this many periods.
	maxBackoff = 8
	// maxRetryAfter caps the header Retry-After, so that one absurd value cannot end the polling.
	maxRetryAfter = 10 * time.Minute
)

// State is what is known of the Node.
type State struct {
	// Labels are the last that were read, also after a failure or the Node's deletion.
	Labels  map[string]string
	Notices Notices
}

// Watcher polls one Node, since a watch would need the right to watch all nodes. It is safe for concurrent use.
type Watcher struct {
	stop    context.CancelFunc
	stopped chan struct{}

	ready      chan struct{} // closes after the first answer or failure
	awaitFirst sync.Once

	mu     sync.Mutex
	state  State
	readAt time.Time // when state was last confirmed; zero until the Node has been seen
	err    error
}

// Watch calls get about once a period, and changed, which must not block,
// whenever the notices change. The watcher must be closed.
func Watch(get func(context.Context) (*Node, error), period time.Duration, changed func()) *Watcher {
	ctx, stop := context.WithCancel(context.Background())
	w := &Watcher{
		stop:    stop,
		stopped: make(chan struct{}),
		ready:   make(chan struct{}),
		err:     fmt.Errorf("no answer yet: %w", context.DeadlineExceeded),
	}
	go func() {
		defer close(w.stopped)
		w.poll(ctx, get, period, changed)
	}()
	return w
}

// Close ends the polls and waits for that.
func (w *Watcher) Close() {
	w.stop()
	<-w.stopped
}

// State returns what is known, beside the last read's error. It leaves out notices that have not been
// confirmed for source.NoticeLifetime. The first call waits for the first read until deadline closes.
func (w *Watcher) State(deadline <-chan struct{}) (State, error) {
	w.awaitFirst.Do(func() {
		select {
		case <-w.ready:
		case <-deadline:
		}
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.readAt) >= source.NoticeLifetime {
		w.state.Notices = Notices{}
	}
	return w.state, w.err
}

func (w *Watcher) poll(
	ctx context.Context, get func(context.Context) (*Node, error), period time.Duration, changed func(),
) {
	markReady := sync.OnceFunc(func() { close(w.ready) })
	backoff := period
	for ctx.Err() == nil {
		request, cancel := context.WithTimeout(ctx, requestTimeout)
		node, err := get(request)
		cancel()
		noticesChanged, err := w.record(node, err)
		markReady()
		if noticesChanged {
			changed()
		}

		var wait time.Duration
		switch {
		case err != nil:
			wait = jitter(max(backoff, requestedWait(err)), 1, 1.5)
			backoff = min(2*backoff, maxBackoff*period)
		case node != nil && node.mayBeRemovedSoon():
			wait, backoff = jitter(period/speedUp, 0.8, 1.2), period
		default:
			wait, backoff = jitter(period, 0.8, 1.2), period
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// record stores the result of one read. It reports whether the notices changed, and
// returns the error if the read counts as a failure.
func (w *Watcher) record(node *Node, err error) (changed bool, failure error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.state.Notices
	switch {
	case err == nil:
		w.state = State{Labels: node.Metadata.Labels, Notices: node.notices()}
	case errors.Is(err, ErrNotFound) && !w.readAt.IsZero():
		// A Node that was never seen may be a mistyped name. That must not count as a removal,
		// which suppresses incidents.
		w.state.Notices.Removal = removalDeleted
	default:
		w.err = err
		return false, err
	}
	w.readAt, w.err = time.Now(), nil
	return w.state.Notices != before, nil
}

func requestedWait(err error) time.Duration {
	later, _ := errors.AsType[RetryLater](err)
	return min(later.After, maxRetryAfter)
}

// jitter scales a wait by a random factor from low to high, so that a slice's agents do not ask in step.
func jitter(wait time.Duration, low, high float64) time.Duration {
	return time.Duration(float64(wait) * (low + (high-low)*rand.Float64()))
}
