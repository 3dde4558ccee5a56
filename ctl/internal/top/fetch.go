package top

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// api is the part of client.Client that top calls besides its streams.
type api interface {
	Runs(context.Context, *fleetv1.ListRunsRequest) (*fleetv1.ListRunsResponse, error)
	Holders(ctx context.Context, slice string) (*fleetv1.ListHoldersResponse, error)
	Events(context.Context, *fleetv1.ListEventsRequest) (*fleetv1.ListEventsResponse, error)
	Usage(context.Context, *fleetv1.GetUsageRequest) (*fleetv1.GetUsageResponse, error)
	Incident(ctx context.Context, id string) (*fleetv1.GetIncidentResponse, error)
	Run(ctx context.Context, id string) (*fleetv1.GetRunResponse, error)
	Explain(ctx context.Context, slice string) (*fleetv1.ExplainSliceResponse, error)
	Locate(ctx context.Context, slice, text string) ([]*fleetv1.Location, error)
	Silences(context.Context) ([]*fleetv1.Silence, error)

	Acknowledge(context.Context, *fleetv1.AcknowledgeRequest) (*fleetv1.AcknowledgeResponse, error)
	Unacknowledge(ctx context.Context, id, author string) (*fleetv1.UnacknowledgeResponse, error)
	AddSilence(context.Context, *fleetv1.AddSilenceRequest) (*fleetv1.AddSilenceResponse, error)
	RemoveSilence(ctx context.Context, id, author string) (*fleetv1.RemoveSilenceResponse, error)
	AddCordon(context.Context, *fleetv1.AddCordonRequest) (*fleetv1.AddCordonResponse, error)
	RemoveCordon(context.Context, *fleetv1.RemoveCordonRequest) (*fleetv1.RemoveCordonResponse, error)
}

const (
	// listPeriod is how far back the jobs and the events go.
	listPeriod = 24 * time.Hour
	// maxListLength is the most jobs or events that are kept of one cluster.
	maxListLength = 2000
)

// fetch makes the call for a request. log holds the events that earlier calls for it got. now is the time by the
// cluster's clock, and zoneName that of the user's days.
func fetch(ctx context.Context, c api, r request, log eventLog, now time.Time, zoneName string) (got answer) {
	var until *timestamppb.Timestamp
	if !r.at.IsZero() {
		now, until = r.at, timestamppb.New(r.at)
	}
	if r.kind == listEvents {
		got.log, got.err = log.updated(ctx, c, now, until)
		got.reply = got.log.reply()
		return got
	}
	got.reply, got.err = fetchWhole(ctx, c, r, now, until, zoneName)
	return got
}

// fetchWhole makes the call for a request whose reply replaces the one before.
func fetchWhole(
	ctx context.Context, c api, r request, now time.Time, until *timestamppb.Timestamp, zoneName string,
) (proto.Message, error) {
	switch r.kind {
	case listRuns:
		since := timestamppb.New(now.Add(-listPeriod))
		reply, err := c.Runs(ctx, &fleetv1.ListRunsRequest{Since: since, Until: until, Limit: maxListLength})
		if int(reply.GetTotal()) > len(reply.GetRuns()) {
			reply.Notes = append(reply.Notes, truncationNote(int(reply.GetTotal()), "jobs"))
		}
		return reply, err
	case listHolders:
		return c.Holders(ctx, "")
	case listUsage:
		return c.Usage(ctx, &fleetv1.GetUsageRequest{Until: until, By: r.name, TimeZone: zoneName})
	case getIncident:
		return c.Incident(ctx, r.name)
	case getRun:
		return c.Run(ctx, r.name)
	case getWhy:
		return c.Explain(ctx, r.slice)
	case getSilences:
		silences, err := c.Silences(ctx)
		return &fleetv1.ListSilencesResponse{Silences: silences}, err
	default:
		locations, err := c.Locate(ctx, r.slice, r.name)
		return &fleetv1.LocateResponse{Locations: locations}, err
	}
}

// truncationNote says that a list is not whole. command is the one that lists all.
func truncationNote(total int, command string) string {
	return fmt.Sprintf("Only the latest %d of %d are shown; fleetctl %s lists all.", maxListLength, total, command)
}
