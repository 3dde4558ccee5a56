// Package frames stands between the engine and its readers: top, the web pages, the API's calls and /metrics.
//
// A frame is what has been read of the model in one tick. Each of its parts is built for the first reader that asks,
// in turns and within a budget, and is then shared without the engine's lock. No reader may change a part.
// A command or a change of an incident starts a new frame at once, so an operator always sees what they have done.
package frames

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/engine"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/query/budget"
)

const (
	// Tick is the longest time for which a frame is used.
	Tick = time.Second
	// tickOffset starts a frame between two rounds of reports, which are taken on the second.
	tickOffset = 500 * time.Millisecond
	// releaseAfter is how long the last frame is kept when nobody asks for another. It outlasts a web page's refresh,
	// as the next frame takes over the trends.
	releaseAfter = 3 * time.Second
)

// Engine is what a Source reads.
type Engine interface {
	Version() engine.Version
	ReadInTurns(pause func(), read func(query.View))
}

// Source hands out the parts of the current frame. It is safe for concurrent use.
type Source struct {
	engine Engine
	pause  time.Duration
	// Screens and web pages have a budget of their own, so that those left open delay no call or scrape.
	viewers budget.Budget
	queries budget.Budget

	// mu guards the fields below, and the parts of each frame.
	mu sync.Mutex
	// current is nil while nobody reads.
	current *frame
	release *time.Timer
}

// frame holds the parts that were built in one tick, and at one revision of the model.
type frame struct {
	tick      time.Time
	revisions uint64
	parts     map[any]part
	// next is the frame that replaced this one, or nil.
	next *frame
	// hasLines says that lines has been filled.
	hasLines bool
	// lines is used only within the viewers' budget, which admits one reader at a time.
	lines query.ScreenCache
	// trends are the latest that were built, in this frame or an earlier one.
	trends query.Trends
}

type part struct {
	value any
	// reports is the engine's count of them from before the part was built.
	reports uint64
}

// New returns a source of frames. pause is how long a reader leaves the engine's lock to others between its turns.
func New(e Engine, pause time.Duration) *Source {
	return &Source{engine: e, pause: pause, viewers: budget.New(), queries: budget.New()}
}

// Now returns the time by the engine's clock.
func (s *Source) Now() time.Time { return s.engine.Version().Now }

// frame returns the current frame, and starts a new one if the last is out of date.
func (s *Source) frame() (*frame, engine.Version) {
	s.mu.Lock()
	defer s.mu.Unlock()
	version := s.engine.Version()
	tick := version.Now.Add(-tickOffset).Truncate(Tick)
	last := s.current
	if last != nil && last.tick.Equal(tick) && last.revisions == version.Revisions {
		return last, version
	}
	f := &frame{tick: tick, revisions: version.Revisions, parts: map[any]part{}}
	if last != nil {
		f.trends, last.next = last.trends, f
		s.release.Stop()
	}
	s.current = f
	s.release = time.AfterFunc(releaseAfter, func() { s.drop(f) })
	return f, version
}

func (s *Source) drop(f *frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == f {
		s.current = nil
	}
}

// find returns a part of a frame, if it was built when the engine had applied at least this many reports.
func (s *Source) find(f *frame, key any, reports uint64) (value any, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, found := f.parts[key]
	return p.value, found && p.reports >= reports
}

func (s *Source) keep(f *frame, key any, p part) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.parts[key] = p
}

func (s *Source) readInTurns(read func(query.View)) {
	s.engine.ReadInTurns(func() { time.Sleep(s.pause) }, read)
}

// request asks for a part of a frame.
type request[V any] struct {
	budget budget.Budget
	key    any
	// withAllReports refuses a part that lacks a report which arrived before the request.
	withAllReports bool
	// needsLines says that build uses the frame's lines.
	needsLines bool
	build      func(*frame, query.View) (V, error)
}

// share returns a part of the current frame, and builds it if there is none. An error is not kept.
func share[V any](ctx context.Context, s *Source, r request[V]) (value V, err error) {
	asked, version := s.frame()
	var reports uint64
	if r.withAllReports {
		reports = version.Reports
	}
	foundIn := func(f *frame) bool {
		kept, found := s.find(f, r.key, reports)
		if found {
			value = kept.(V)
		}
		return found
	}
	if foundIn(asked) {
		return value, nil
	}
	waitErr := r.budget.Spend(ctx, func() {
		// While this reader waited, another may have built the part, and a new frame may have begun.
		f, version := s.frame()
		if r.needsLines {
			f = s.frameWithLines(asked, f)
		}
		if foundIn(f) || foundIn(asked) {
			return
		}
		s.readInTurns(func(v query.View) { value, err = r.build(f, v) })
		if err == nil {
			s.keep(f, r.key, part{value, version.Reports})
		}
	})
	return value, cmp.Or(waitErr, err)
}

// Query calls read with the model as it is now, once the budget allows it. Nothing is shared, and no turns are taken.
func (s *Source) Query(ctx context.Context, read func(query.View)) error {
	return s.queries.Spend(ctx, func() {
		s.readInTurns(func(v query.View) { read(v.WithoutTurns()) })
	})
}

// List returns the part with a key, for a call or a scrape. Unlike a viewer's, it is never older than a report that
// arrived before the call, since a script may act on it. Calls between two rounds of reports thus share one.
//
// The key must be comparable, and of a type that is used for no other part. build may take turns.
func List[V any](ctx context.Context, s *Source, key any, build func(query.View) (V, error)) (V, error) {
	return share(ctx, s, request[V]{
		budget:         s.queries,
		key:            key,
		withAllReports: true,
		build:          func(_ *frame, v query.View) (V, error) { return build(v) },
	})
}

// ForViewers is List for a part of a screen or web page, which is built once in a frame. build takes no turns.
func ForViewers[V any](ctx context.Context, s *Source, key any, build func(query.View) (V, error)) (V, error) {
	return share(ctx, s, request[V]{
		budget: s.viewers,
		key:    key,
		build:  func(_ *frame, v query.View) (V, error) { return build(v.WithoutTurns()) },
	})
}
