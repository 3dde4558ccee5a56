package client

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// overlap is how far before the latest event a stream is resumed. Events have no
// serial number, several share one instant, and an aggregator's clock can step back.
const overlap = 10 * time.Minute

// bookmark remembers the latest events of a stream, so that it can be read again
// from before them. It goes only by the aggregator's clock.
type bookmark struct {
	latest time.Time
	recent []*fleetv1.Event
	// repeats counts what the resumed stream will send again. Two events can be alike.
	repeats map[string]int
}

func identity(e *fleetv1.Event) string {
	return fmt.Sprintf("%d %q %q %q %q %q %q", e.GetTime().AsTime().UnixNano(), e.GetId(), e.GetKind(), e.GetChange(), e.GetSlice(), e.GetHosts(), e.GetSummary())
}

// resume returns where a new stream should start, given where the first one did.
func (b *bookmark) resume(since *timestamppb.Timestamp) *timestamppb.Timestamp {
	b.repeats = map[string]int{}
	for _, event := range b.recent {
		b.repeats[identity(event)]++
	}
	if from := b.latest.Add(-overlap); len(b.recent) > 0 && from.After(since.AsTime()) {
		return timestamppb.New(from)
	}
	return since
}

// unseen returns the events of a batch that no earlier stream gave.
func (b *bookmark) unseen(batch []*fleetv1.Event) (fresh []*fleetv1.Event) {
	for _, event := range batch {
		if id := identity(event); b.repeats[id] > 0 {
			b.repeats[id]--
			continue
		}
		fresh = append(fresh, event)
		if at := event.GetTime().AsTime(); at.After(b.latest) {
			b.latest = at
		}
	}
	from := b.latest.Add(-overlap)
	b.recent = slices.DeleteFunc(append(b.recent, fresh...), func(e *fleetv1.Event) bool { return e.GetTime().AsTime().Before(from) })
	return fresh
}
