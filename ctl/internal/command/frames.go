package command

import (
	"cmp"
	"context"
	"maps"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type frame = *fleetv1.WatchResponse

func askForFrame(slice string, at *timestamppb.Timestamp) question[frame] {
	return func(c client.Client, ctx context.Context) (frame, error) {
		reply, err := c.Frame(ctx, &fleetv1.WatchRequest{Slice: slice, At: at})
		return reply, explainAtError(at, err)
	}
}

// sliceUrgency holds the viewmodel.SliceUrgency of the slices of several clusters' frames.
type sliceUrgency map[*fleetv1.Slice]int

func (u sliceUrgency) worstFirst(a, b *fleetv1.Slice) int { return cmp.Compare(u[b], u[a]) }

// gatherFrames fetches a frame of each chosen cluster. If there are several, it also ranks their slices as top does.
func (a *app) gatherFrames(
	ctx context.Context, slice string, at *timestamppb.Timestamp,
) ([]client.Answer[frame], sliceUrgency, error) {
	var mu sync.Mutex
	urgency := sliceUrgency{}
	answers, err := gather(ctx, a, func(c client.Client, ctx context.Context) (frame, error) {
		reply, err := askForFrame(slice, at)(c, ctx)
		if err != nil || len(a.chosen) == 1 {
			return reply, err
		}
		// Only a screen says whether a fault has hurt a job.
		screen, err := c.Screen(ctx, &fleetv1.WatchScreenRequest{At: at})
		mu.Lock()
		defer mu.Unlock()
		maps.Copy(urgency, urgencyOf(reply, screen))
		return reply, explainAtError(at, err)
	})
	return answers, urgency, err
}

// urgencyOf ranks the slices of a frame, with what a screen of the same cluster adds about each.
func urgencyOf(f frame, screen *fleetv1.WatchScreenResponse) sliceUrgency {
	lines := map[string]*fleetv1.ScreenSlice{}
	for _, line := range screen.GetSlices() {
		lines[line.GetSlice().GetName()] = line
	}
	urgency := sliceUrgency{}
	for _, slice := range f.GetSlices() {
		line := lines[slice.GetName()]
		ranked := &fleetv1.ScreenSlice{Slice: slice, Alert: line.GetAlert(), JobHurt: line.GetJobHurt()}
		urgency[slice] = viewmodel.SliceUrgency(ranked)
	}
	return urgency
}
