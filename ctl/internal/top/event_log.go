package top

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// eventOverlap is how far before the previous call the next one starts, as events are recorded a little late.
	eventOverlap = time.Minute
	// eventReloadInterval is how often the whole period is fetched again. That finds the events that an aggregator
	// learnt of later than eventOverlap, as after a partition.
	eventReloadInterval = 5 * time.Minute
)

// eventLog holds a cluster's events of the last listPeriod, so that a call need fetch only the new ones. It is never
// changed in place. The zero value has fetched nothing.
type eventLog struct {
	// events has the oldest first.
	events []event
	// periodNotes came with the whole period, and newNotes with the latest call since.
	periodNotes, newNotes []string
	// By the cluster's clock, loadedAt is when the whole period was fetched, and updatedAt when anything last was.
	loadedAt, updatedAt time.Time
}

// updated returns the log as of now, which is by the cluster's clock. until is nil for the live view.
func (l eventLog) updated(ctx context.Context, c api, now time.Time, until *timestamppb.Timestamp) (eventLog, error) {
	start := now.Add(-listPeriod)
	if now.Before(l.updatedAt) || now.Sub(l.loadedAt) >= eventReloadInterval {
		reply, err := c.Events(ctx, &fleetv1.ListEventsRequest{Since: timestamppb.New(start), Until: until})
		return eventLog{events: reply.GetEvents(), periodNotes: reply.GetNotes(), loadedAt: now, updatedAt: now}, err
	}
	since := l.updatedAt.Add(-eventOverlap)
	reply, err := c.Events(ctx, &fleetv1.ListEventsRequest{Since: timestamppb.New(since), Until: until})
	isEarlier := func(e event) bool { return e.GetTime().AsTime().Before(since) }
	isExpired := func(e event) bool { return e.GetTime().AsTime().Before(start) }
	kept := slices.DeleteFunc(slices.Clone(l.events), func(e event) bool { return isExpired(e) || !isEarlier(e) })
	l.events = slices.Concat(kept, slices.DeleteFunc(reply.GetEvents(), isEarlier))
	l.newNotes, l.updatedAt = reply.GetNotes(), now
	return l, err
}

// reply returns the latest maxListLength events, with the notes.
func (l eventLog) reply() *fleetv1.ListEventsResponse {
	reply := &fleetv1.ListEventsResponse{Events: l.events, Notes: slices.Clone(l.periodNotes)}
	for _, note := range l.newNotes {
		if !slices.Contains(reply.Notes, note) {
			reply.Notes = append(reply.Notes, note)
		}
	}
	if count := len(l.events); count > maxListLength {
		reply.Events, reply.Notes = l.events[count-maxListLength:], append(reply.Notes, truncationNote(count, "events"))
	}
	return reply
}
