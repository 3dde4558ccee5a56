package aggregator

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/fleetmon/fleetmon/aggregator/internal/core"
	"github.com/fleetmon/fleetmon/aggregator/internal/ingest"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/transport"
)

// A queue can hold the first reports of as many new hosts as are admitted at once.
// When it is full, messages wait in the subscription.
const (
	queueMessages = ingest.MaxNewNames
	queueBytes    = 64 << 20
)

// intake queues messages between the subscription and the engine, so that a flood is still refused while
// the engine is busy. Otherwise the flood would fill the subscription, and every host's reports would be dropped.
type intake struct {
	pipeline *ingest.Pipeline
	target   ingest.Target
	log      *slog.Logger
	// samples limits the logging of refusals. Each reason has its own, so that a flood hides no other refusal.
	samples          map[ingest.Reason]*rate.Sometimes
	reports, details queue
}

// queue is limited both in messages and in bytes.
type queue struct {
	items chan *queueItem
	bytes *semaphore.Weighted
}

func newQueue() queue {
	return queue{items: make(chan *queueItem, queueMessages), bytes: semaphore.NewWeighted(queueBytes)}
}

// queueItem is a message, or else a marker whose channel is closed when it reaches the head of the queue.
type queueItem struct {
	transport.Message
	reached chan struct{}
}

func newIntake(pipeline *ingest.Pipeline, target ingest.Target, log *slog.Logger) *intake {
	in := &intake{
		pipeline: pipeline,
		target:   target,
		log:      log,
		samples:  map[ingest.Reason]*rate.Sometimes{},
		reports:  newQueue(),
		details:  newQueue(),
	}
	for _, reason := range ingest.Reasons {
		in.samples[reason] = &rate.Sometimes{First: 10, Interval: time.Minute}
	}
	return in
}

// offer queues a message for run, unless it is refused as part of a flood.
func (in *intake) offer(ctx context.Context, m transport.Message) {
	if refusal := in.pipeline.Admit(m.Subject, len(m.Data)); refusal != nil {
		in.logRefusal(m.Subject, refusal)
		return
	}
	q := in.reports
	if transport.IsDetail(m.Subject) {
		q = in.details
	}
	err := q.bytes.Acquire(ctx, int64(len(m.Data)))
	if err == nil {
		q.put(ctx, &queueItem{Message: m})
	}
}

func (q queue) put(ctx context.Context, item *queueItem) {
	select {
	case q.items <- item:
	case <-ctx.Done():
	}
}

// run delivers what is queued, until ctx ends.
func (in *intake) run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for _, q := range []queue{in.reports, in.details} {
		workers.Go(func() {
			for {
				select {
				case item := <-q.items:
					in.deliver(item)
					q.bytes.Release(int64(len(item.Data)))
				case <-ctx.Done():
					return
				}
			}
		})
	}
}

func (in *intake) deliver(item *queueItem) {
	if item.reached != nil {
		close(item.reached)
		return
	}
	if refusal := in.pipeline.Deliver(item.Message, in.target); refusal != nil {
		in.logRefusal(item.Subject, refusal)
	}
}

// caughtUp waits until all reports offered so far have been delivered.
// It does not wait for details, as they do not count as a sign that a host is up.
func (in *intake) caughtUp(ctx context.Context) bool {
	// A longer wait means that the aggregator is not keeping up.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	marker := &queueItem{reached: make(chan struct{})}
	in.reports.put(ctx, marker)
	select {
	case <-marker.reached:
		return true
	case <-ctx.Done():
		return false
	}
}

// logRefusal logs a sample of the refusals.
func (in *intake) logRefusal(subject string, refusal *ingest.Refusal) {
	in.samples[refusal.Reason].Do(func() {
		subject = plaintext.Clip(subject, transport.MaxDetailBytes)
		in.log.Warn("refused a report", "subject", subject, "reason", refusal.Reason, "error", refusal.Cause)
	})
}

// pingInterval is the time between round trips to NATS. At worst,
// it adds its own length to the time to page a lost host.
const pingInterval = 250 * time.Millisecond

// subscribe receives reports until ctx ends. It also makes regular round trips to NATS,
// which prove to the engine that a report would have arrived if a host had sent one.
func subscribe(ctx context.Context, options transport.Options, parts *core.Core) {
	in := newIntake(parts.Ingest, parts.Engine, options.Log)
	var delivering sync.WaitGroup
	defer delivering.Wait()
	delivering.Go(func() { in.run(ctx) })
	options.OnMessage = func(message transport.Message) { in.offer(ctx, message) }
	link := transport.Open(options)
	defer link.Close()
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		began := time.Now()
		if link.Ping(ctx) == nil && in.caughtUp(ctx) {
			parts.Engine.Confirm(began, link.Breaks())
		}
		parts.Engine.SetOverflows(link.Overflows())
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
