package frames

import (
	"cmp"
	"context"
	"hash/maphash"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/internal/fleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Screen is what a screen of top, or a web page, shows of a frame.
type Screen struct {
	shared *fleetv1.WatchScreenResponse
	// SliceKeys lists the keys of all slices.
	SliceKeys []fleet.SliceKey
	// TrendsBuiltAt is when the slices' trends were computed.
	TrendsBuiltAt time.Time
	// These are computed at their first call, outside the engine's lock. HostsDigest is a hash of the hosts' lines.
	SlicesWithoutTrends func() []*fleetv1.ScreenSlice
	HostsDigest         func() uint64
}

// Message returns the screen as a message. The caller may set its fields and its overview's. All else is shared.
func (s Screen) Message() *fleetv1.WatchScreenResponse {
	m := s.shared
	return &fleetv1.WatchScreenResponse{
		Overview:    proto.CloneOf(m.Overview),
		Slices:      m.Slices,
		Incidents:   m.Incidents,
		StalledJobs: m.StalledJobs,
		Focus:       m.Focus,
		Hosts:       m.Hosts,
		Chips:       m.Chips,
		Sheet:       m.Sheet,
		NotFound:    m.NotFound,
	}
}

type screenKey struct{ slice, host, instanceID string }

// Screen returns the screen that a request asks for. All who ask for it in one frame get the same.
func (s *Source) Screen(ctx context.Context, r *fleetv1.WatchScreenRequest) (Screen, error) {
	return share(ctx, s, request[Screen]{
		budget:     s.viewers,
		key:        screenKey{r.GetSlice(), r.GetHost(), r.GetInstanceId()},
		needsLines: true,
		build: func(f *frame, v query.View) (Screen, error) {
			return newScreen(s.fillLines(f, v), r, &f.lines), nil
		},
	})
}

// ChooseScreen is Screen for a reader that needs the model to choose its request. The screen then has the slice and
// host that choose has found. Only the lines are shared.
func (s *Source) ChooseScreen(
	ctx context.Context, choose func(query.View) (*fleetv1.WatchScreenRequest, error),
) (screen Screen, err error) {
	asked, _ := s.frame()
	waitErr := s.viewers.Spend(ctx, func() {
		current, _ := s.frame()
		f := s.frameWithLines(asked, current)
		s.readInTurns(func(v query.View) {
			v = s.fillLines(f, v)
			var r *fleetv1.WatchScreenRequest
			r, err = choose(v)
			if err == nil {
				screen = newScreen(v, r, &f.lines)
			}
		})
	})
	return screen, cmp.Or(waitErr, err)
}

// frameWithLines chooses the frame for a viewer that has waited its turn since the frame asked. That is the latest
// frame since then whose lines are built, or else the current one.
//
// The lines of a large fleet can use up the budget until the next frame. If each viewer in the queue then built them
// anew, the last would wait for a minute.
func (s *Source) frameWithLines(asked, current *frame) *frame {
	s.mu.Lock()
	defer s.mu.Unlock()
	chosen := current
	for f := asked; f != nil; f = f.next {
		if f.hasLines {
			chosen = f
		}
	}
	return chosen
}

// fillLines builds a frame's lines in turns, and returns a view that keeps the lock.
func (s *Source) fillLines(f *frame, v query.View) query.View {
	s.mu.Lock()
	f.lines.Trends = f.trends
	s.mu.Unlock()

	f.lines.Fill(v)

	s.mu.Lock()
	defer s.mu.Unlock()
	f.hasLines = true
	for later := f; later != nil; later = later.next {
		later.trends = f.lines.Trends
	}
	return v.WithoutTurns()
}

func newScreen(v query.View, r *fleetv1.WatchScreenRequest, lines *query.ScreenCache) Screen {
	m := v.Screen(r, lines)
	return Screen{
		shared:              m,
		SliceKeys:           v.SliceKeys(),
		TrendsBuiltAt:       lines.Trends.BuiltAt,
		SlicesWithoutTrends: sync.OnceValue(func() []*fleetv1.ScreenSlice { return withoutTrends(m.Slices) }),
		HostsDigest:         sync.OnceValue(func() uint64 { return digest(m.Hosts) }),
	}
}

func withoutTrends(lines []*fleetv1.ScreenSlice) []*fleetv1.ScreenSlice {
	copies := make([]*fleetv1.ScreenSlice, len(lines))
	for i, line := range lines {
		copies[i] = proto.CloneOf(line)
		copies[i].Duty = nil
	}
	return copies
}

var digestSeed = maphash.MakeSeed()

func digest(hosts []*fleetv1.ScreenHost) uint64 {
	// If the lines cannot be encoded, they cannot be sent either.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&fleetv1.WatchScreenResponse{Hosts: hosts})
	return maphash.Bytes(digestSeed, encoded)
}
