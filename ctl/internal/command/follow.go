package command

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// backlogWait is how long the past events of one cluster wait for those of the others, to be printed in order.
const backlogWait = 2 * time.Second

// clusterStream is the state of one cluster's stream of events. Reply holds the events that are not yet printed, and
// Err says why the stream is down.
type clusterStream struct {
	client.Answer[[]*fleetv1.Event]
	// started says that the cluster has answered at some time.
	started bool
	// caughtUp says that all its past events have come.
	caughtUp bool
	// ended says that it refused the request, and is not asked again.
	ended bool
}

// follower prints the events of all chosen clusters as they come.
type follower struct {
	output
	stop context.CancelFunc

	// mu guards the rest, and the output.
	mu      sync.Mutex
	streams []*clusterStream
	// holding is true while past events are held back, until every cluster has sent its own.
	holding bool
	// release ends holding after backlogWait.
	release *time.Timer
	// clusters has the cluster of each event that is being printed.
	clusters listing.Clusters
	tail     *listing.Tail[*fleetv1.Event]
	// err is what ended the command, if it was not an interrupt.
	err error
}

// followEvents prints events until ctx ends. It fails if no cluster answers at first. Otherwise it keeps trying those
// that do not.
func (a *app) followEvents(ctx context.Context, request *fleetv1.ListEventsRequest) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	f := newFollower(a.output, a.clusters(), stop)
	var following sync.WaitGroup
	for _, stream := range f.streams {
		following.Go(func() { f.follow(ctx, stream, request) })
	}
	following.Wait()

	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopHolding()
	if f.err == nil && len(f.streams) > 1 {
		for _, stream := range f.streams {
			if !stream.started && stream.Err == nil {
				stream.Err = errors.New("no answer yet")
			}
		}
		_, a.missing, f.err = splitAnswers(f.answers())
	}
	return f.err
}

func newFollower(o output, clusters []client.Cluster, stop context.CancelFunc) *follower {
	f := &follower{output: o, stop: stop, holding: len(clusters) > 1}
	typical := &fleetv1.Event{Id: "5d1c0e7a92b4", Kind: "HardwareError", Change: "resolved", Slice: "a-slice-name"}
	longest := ""
	for _, cluster := range clusters {
		stream := &clusterStream{}
		stream.Cluster = cluster
		f.streams = append(f.streams, stream)
		if len(cluster.Name) > len(longest) {
			longest = cluster.Name
		}
	}
	if longest != "" {
		f.clusters = listing.Clusters{typical: longest}
	}
	f.tail = listing.Events.In(f.clusters).Tail(typical)
	return f
}

// follow reads one cluster's events until ctx ends, or the cluster refuses the request.
func (f *follower) follow(ctx context.Context, stream *clusterStream, request *fleetv1.ListEventsRequest) {
	show := func(events []*fleetv1.Event, notes []string) { f.receive(stream, events, notes) }
	outage := func(err error) { f.markDown(stream, err, false) }
	for {
		err := stream.Follow(ctx, request, show, outage)
		if ctx.Err() != nil {
			return
		}
		_, refused := errors.AsType[client.RequestError](err)
		final := refused || stream.Unusable != nil
		f.markDown(stream, err, final)
		if final {
			return
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
	}
}

func (f *follower) receive(stream *clusterStream, events []*fleetv1.Event, notes []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if stream.Err != nil {
		fmt.Fprintln(f.messages, "fleetctl:", saidBy("connected; following again", stream.Name))
	}
	stream.Err, stream.started = nil, true
	stream.Reply = append(stream.Reply, events...)
	for _, note := range notes {
		f.printNotes([]string{saidBy(note, stream.Name)}, time.UTC)
	}
	if !f.holding {
		f.flush()
		return
	}
	// An aggregator sends an empty batch after the past events.
	if len(events) == 0 && len(notes) == 0 {
		stream.caughtUp = true
	}
	if f.release == nil {
		f.release = time.AfterFunc(backlogWait, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.stopHolding()
		})
	}
	f.stopHoldingIfCaughtUp()
}

// markDown records that a cluster's stream is down. final says that it will not be tried again.
func (f *follower) markDown(stream *clusterStream, err error, final bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	wasUp := stream.Err == nil
	stream.Err, stream.ended = err, final
	mayYetAnswer := func(s *clusterStream) bool { return s.Err == nil || s.started && !s.ended }
	switch {
	case !slices.ContainsFunc(f.streams, mayYetAnswer):
		_, _, all := splitAnswers(f.answers())
		f.fail(all)
		return
	case client.IsNotFound(err): // the slice or host is another cluster's
	case final:
		fmt.Fprintf(f.messages, "fleetctl: %s; its events are left out\n", saidBy(err.Error(), stream.Name))
	case wasUp:
		fmt.Fprintf(f.messages, "fleetctl: %s; still trying\n", saidBy(err.Error(), stream.Name))
	}
	f.stopHoldingIfCaughtUp()
}

// fail ends the command with an error.
func (f *follower) fail(err error) {
	if f.err == nil {
		f.err = err
	}
	f.stop()
}

func (f *follower) answers() (all []client.Answer[[]*fleetv1.Event]) {
	for _, stream := range f.streams {
		all = append(all, stream.Answer)
	}
	return all
}

func (f *follower) stopHoldingIfCaughtUp() {
	if !slices.ContainsFunc(f.streams, func(s *clusterStream) bool { return !s.caughtUp && s.Err == nil }) {
		f.stopHolding()
	}
}

func (f *follower) stopHolding() {
	if f.holding && f.err == nil {
		f.flush()
	}
	f.holding = false
}

// flush prints the events that have come, the oldest first.
func (f *follower) flush() {
	events, clusters := mergeRows(f.answers(), wholeReply, earliestFirst((*fleetv1.Event).GetTime))
	for _, stream := range f.streams {
		stream.Reply = nil
	}
	clear(f.clusters)
	maps.Copy(f.clusters, clusters)

	var err error
	switch {
	case f.format == formatJSON:
		err = f.tail.WriteJSON(f.out, events)
	case f.format == formatCSV:
		err = f.tail.WriteCSV(f.out, events)
	case len(events) > 0:
		err = f.print(f.tail.Table(events, f.format == formatWide))
	}
	if err != nil {
		f.fail(err)
	}
}
