package top

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// streamUpdate is the result of a query: a snapshot or an error.
type streamUpdate struct {
	cluster  int
	query    Query
	snapshot *viewmodel.Snapshot
	err      error
}

const (
	retryAfter = time.Second
	// streamGap is the least time between two streams. It keeps a held key from opening one for each row that the
	// cursor passes.
	streamGap = 100 * time.Millisecond
)

// runStreams keeps one stream open until ctx ends: first for query, and then for the latest of queries.
func runStreams(ctx context.Context, c client.Client, query Query, queries <-chan Query, send func(streamUpdate)) {
	for ctx.Err() == nil {
		opened := time.Now()
		streaming, stop := context.WithCancel(ctx)
		done := make(chan client.Client)
		answered := make(chan struct{})
		markAnswered := sync.OnceFunc(func() { close(answered) })
		go func(query Query) {
			done <- watch(streaming, c, query, func(update streamUpdate) {
				send(update)
				markAnswered()
			})
		}(query)
		query = nextQuery(ctx, query, queries, answered)
		if ctx.Err() == nil {
			time.Sleep(streamGap - time.Since(opened))
		}
		stop()
		c = <-done
		select {
		case query = <-queries:
		default:
		}
	}
}

// nextQuery waits for the query that replaces current, or for ctx to end. One query for the past replaces another only
// once that is answered. A held key then has one request in flight, and the screen shows the times that it passes.
func nextQuery(ctx context.Context, current Query, queries <-chan Query, answered <-chan struct{}) (next Query) {
	var ready <-chan struct{} // nil until there is a next query
	for {
		select {
		case next = <-queries:
			if current.At.IsZero() || next.At.IsZero() {
				return next
			}
			ready = answered
		case <-ready:
			return next
		case <-ctx.Done():
			return next
		}
	}
}

// watch streams snapshots until ctx ends, and retries after every failure. Of the past it gets only one. It returns the
// client to use for the next stream.
func watch(ctx context.Context, c client.Client, query Query, send func(streamUpdate)) client.Client {
	request := &fleetv1.WatchScreenRequest{Slice: query.Slice, Host: query.Host, InstanceId: query.Instance}
	live := query.At.IsZero()
	if !live {
		request.At = timestamppb.New(query.At)
	}
	for {
		var err error
		c, err = c.WatchScreen(ctx, request, func(frame *fleetv1.WatchScreenResponse) bool {
			send(streamUpdate{query: query, snapshot: viewmodel.New(frame)})
			return live
		})
		if err == nil || ctx.Err() != nil {
			return c
		}
		send(streamUpdate{query: query, err: err})
		select {
		case <-time.After(retryAfter):
		case <-ctx.Done():
			return c
		}
	}
}
