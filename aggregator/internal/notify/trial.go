package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const trialKind = "Trial"

// trialTime is longer than any trial takes.
const trialTime = time.Minute

// ErrUnknownReceiver is wrapped by Trial's error for a name that no receiver has.
var ErrUnknownReceiver = errors.New("no such receiver")

// Trial sends a made-up incident and its resolution to one receiver, or with an empty
// name to all at once, whatever the routes say. It reports what each answered.
func (d *Dispatcher) Trial(ctx context.Context, receiver string) ([]*fleetv1.Trial, error) {
	var names []string
	var runs []func() *fleetv1.Trial
	d.mu.Lock()
	for _, t := range d.targets {
		names = append(names, t.Name)
		if q := d.queues[t.Name]; receiver == "" || receiver == t.Name {
			runs = append(runs, func() *fleetv1.Trial { return q.trial(ctx, t) })
		}
	}
	d.mu.Unlock()
	if receiver != "" && len(runs) == 0 {
		return nil, fmt.Errorf("%w: %q; configured: %s",
			ErrUnknownReceiver, receiver, cmp.Or(strings.Join(names, ", "), "none"))
	}

	trials := make([]*fleetv1.Trial, len(runs))
	var group sync.WaitGroup
	for i, run := range runs {
		group.Go(func() { trials[i] = run() })
	}
	group.Wait()
	return trials, nil
}

func (q *queue) trial(ctx context.Context, t *target) *fleetv1.Trial {
	began := time.Now()
	firing := incident.Incident{
		ID: "trial-" + strings.ToLower(rand.Text()[:12]), Kind: trialKind, Severity: fleetv1.Severity_SEVERITY_INFO,
		Started: began,
		Summary: "a test of fleetmon's notifications; nothing is wrong", NextStep: "None.",
	}
	ended := firing
	ended.Ended, ended.Resolution = began, "the test is over"
	stillOpen := false
	if t.keepsAlerts {
		// Queue the resolution before the alert exists, so that not even a crash leaves it open.
		e := q.scheduleResolution(ended, t.Type, began.Add(trialTime))
		defer func() { q.releaseResolution(e, stillOpen) }()
	}

	answer, err := t.send(ctx, notification{Incident: firing, kind: fire, now: began}, nil)
	trial := &fleetv1.Trial{Receiver: t.Name, Type: t.Type, Answer: answer, Seconds: time.Since(began).Seconds()}
	if err != nil {
		stillOpen, trial.Answer = mayHaveArrived(err), cmp.Or(answer, err.Error())
		return trial
	}
	answer, err = t.send(ctx, notification{Incident: ended, kind: resolve, now: time.Now()}, nil)
	if err != nil {
		stillOpen, trial.Answer = true, "it accepted the alert, but not its resolution: "+cmp.Or(answer, err.Error())
		return trial
	}
	trial.Delivered = true
	return trial
}

// scheduleResolution queues a resolution, to be sent no sooner than at. It returns nil if the queue is full.
func (q *queue) scheduleResolution(ended incident.Incident, serviceType string, at time.Time) *entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	hasCapacity := q.ensureCapacity(time.Now())
	if !hasCapacity {
		return nil
	}
	e := q.add(ended, serviceType)
	e.retryAt = at
	q.commit(e)
	return e
}

// releaseResolution makes a scheduled resolution due now if it is needed, and otherwise cancels it.
func (q *queue) releaseResolution(e *entry, needed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case e == nil || q.entries[e.Incident.ID] != e:
	case needed:
		e.retryAt = time.Time{}
		q.wake.notify()
	default:
		q.remove(e)
	}
}
