package api

import (
	"context"
	"time"

	"google.golang.org/grpc/status"

	"github.com/fleetmon/fleetmon/aggregator/internal/frames"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (s *service) ListEvents(r *fleetv1.ListEventsRequest, stream fleetv1.FleetService_ListEventsServer) error {
	type reply = fleetv1.ListEventsResponse
	ctx := stream.Context()
	send := func(page *reply) error {
		batches := inBatches(page.GetEvents(), func(b []*fleetv1.Event) *reply { return &reply{Events: b} })
		if len(page.GetNotes()) > 0 {
			batches = append(batches, &reply{Notes: page.GetNotes()})
		}
		return sendAll(batches, stream.Send)
	}
	changed := s.Changed()
	events, err := s.History.Archive().Events(ctx, r)
	if err == nil {
		err = events.Past(ctx, send)
	}
	ticker := time.NewTicker(frames.Tick)
	defer ticker.Stop()
	for err == nil && r.GetFollow() {
		if err := stream.Send(&reply{}); err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-changed:
		case <-ctx.Done():
			return statusOf(ctx.Err())
		}
		changed = s.Changed()
		err = events.New(ctx, send)
	}
	return statusOrNil(err)
}

func (s *service) SearchIncidents(
	r *fleetv1.SearchIncidentsRequest, stream fleetv1.FleetService_SearchIncidentsServer,
) error {
	type reply = fleetv1.SearchIncidentsResponse
	return statusOrNil(s.History.Archive().SearchIncidents(stream.Context(), r, func(page *reply) error {
		batches := inBatches(page.GetIncidents(), func(b []*fleetv1.Incident) *reply { return &reply{Incidents: b} })
		if len(page.GetNotes()) > 0 {
			batches = append(batches, &reply{Notes: page.GetNotes()})
		}
		return sendAll(batches, stream.Send)
	}))
}

func sendAll[M any](messages []M, send func(M) error) error {
	for _, message := range messages {
		if err := send(message); err != nil {
			return err
		}
	}
	return nil
}

// statusOrNil is statusOf for an error that may be nil, or may be the status of a failed send.
func statusOrNil(err error) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	return statusOf(err)
}

func (s *service) GetIncident(
	ctx context.Context, r *fleetv1.GetIncidentRequest,
) (*fleetv1.GetIncidentResponse, error) {
	reply, err := s.History.Incident(ctx, r.GetId())
	return reply, statusOrNil(err)
}

func (s *service) ExplainSlice(
	ctx context.Context, r *fleetv1.ExplainSliceRequest,
) (*fleetv1.ExplainSliceResponse, error) {
	reply, err := s.History.Archive().Explain(ctx, r.GetSlice())
	return reply, statusOrNil(err)
}

func (s *service) CheckSlice(ctx context.Context, r *fleetv1.CheckSliceRequest) (*fleetv1.CheckSliceResponse, error) {
	return runQuery(ctx, s, func(v query.View) (*fleetv1.CheckSliceResponse, error) {
		return v.Check(r.GetSlice(), r.GetFree())
	})
}

func (s *service) ListSilences(_ *fleetv1.ListSilencesRequest, stream fleetv1.FleetService_ListSilencesServer) error {
	return serve(stream.Context(), s, func(v query.View) (rows []*fleetv1.Silence, _ error) {
		for _, silence := range v.Silences {
			rows = append(rows, v.Silence(silence))
		}
		return rows, nil
	}, func(batch []*fleetv1.Silence) error {
		return stream.Send(&fleetv1.ListSilencesResponse{Silences: batch})
	})
}
