package page

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/background"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// This file reads the incidents and runs of live pages. What the model has of them is always fresh. What only the
// history's file has comes through a cache.

const (
	// detailsMaxAge is how old an incident's timeline, and the like, may get before it is read again.
	detailsMaxAge = 10 * time.Second
	// detailsGrace is for how long the first viewer waits for them, so that the page behind an alert's link is whole.
	detailsGrace = 500 * time.Millisecond
)

// detailsKey names an incident or a run. It changes when that ends, so that the end shows everywhere at once.
type detailsKey struct {
	id    string
	ended bool
}

// historyCaches is what the live pages have read of the history's file.
type historyCaches struct {
	records     background.Cache[recordKey, record]
	incidents   background.Cache[detailsKey, *fleetv1.GetIncidentResponse]
	runDetails  background.Cache[detailsKey, *fleetv1.GetRunResponse]
	suggestions background.Cache[suggestionsKey, suggestions]
	summaries   background.Cache[string, map[string]string]
	// These are detailsGrace and listWait, unless a test has changed them.
	grace, listWait time.Duration
}

// readDetails gets the details of a live page through a cache.
func readDetails[K comparable, V any](
	s *site, p *pageData, cache *background.Cache[K, V], key K, read func(context.Context) (V, error),
) (V, error) {
	now := s.Frames.Now().UTC()
	return cache.Get(p.ctx, key, background.Request[V]{Now: now, MaxAge: detailsMaxAge, Grace: s.grace, Read: read})
}

// isUnknown reports whether an error says that nothing has a name or an id.
func isUnknown(err error) bool {
	name, isName := errors.AsType[*query.NameError](err)
	return isName && !name.Ambiguous
}

func missingDetails(err error) []string {
	return []string{"only recent records are shown: " + err.Error()}
}

// findIncident returns all that is known of an incident, given the start of its id.
func (s *site) findIncident(p *pageData, prefix string) (*fleetv1.GetIncidentResponse, query.StillPresent, error) {
	details, present, err := s.History.Archive().WithoutFile().Incident(p.ctx, prefix)
	if isUnknown(err) {
		p.Refresh = slowRefresh
		return s.History.Archive().Incident(p.ctx, prefix)
	}
	if err != nil {
		return nil, present, err
	}
	key := detailsKey{prefix, details.GetIncident().GetEndedAt() != nil}
	whole, err := readDetails(s, p, &s.incidents, key, func(ctx context.Context) (*fleetv1.GetIncidentResponse, error) {
		return s.History.Incident(ctx, prefix)
	})
	if _, isName := errors.AsType[*query.NameError](err); isName && !isUnknown(err) {
		return nil, present, err // the file has another whose id starts so
	}
	if err != nil {
		details.Notes = missingDetails(err)
		return details, present, nil
	}
	details.Traces, details.Notes = whole.GetTraces(), whole.GetNotes()
	details.Timeline = union(whole.GetTimeline(), details.GetTimeline(), func(a, b *fleetv1.Event) bool {
		return proto.Equal(a, b)
	})
	details.Earlier = union(details.GetEarlier(), whole.GetEarlier(), sameID)
	details.Runs = union(details.GetRuns(), whole.GetRuns(), sameID)
	return details, present, nil
}

// findRun returns a run with its hosts and incidents, given the start of its id.
func (s *site) findRun(p *pageData, prefix string) (*fleetv1.GetRunResponse, error) {
	details, err := s.History.Archive().WithoutFile().Run(p.ctx, prefix)
	if isUnknown(err) {
		p.Refresh = slowRefresh
		return s.History.RunDetails(p.ctx, prefix)
	}
	if err != nil {
		return nil, err
	}
	key := detailsKey{prefix, details.GetRun().GetEndedAt() != nil}
	whole, err := readDetails(s, p, &s.runDetails, key, func(ctx context.Context) (*fleetv1.GetRunResponse, error) {
		return s.History.RunDetails(ctx, prefix)
	})
	if _, isName := errors.AsType[*query.NameError](err); isName && !isUnknown(err) {
		return nil, err // the file has another whose id starts so
	}
	if err != nil {
		details.Notes = missingDetails(err)
		return details, nil
	}
	details.Notes = whole.GetNotes()
	details.Incidents = union(details.GetIncidents(), whole.GetIncidents(), sameID)
	return details, nil
}

// listWait is how long the list of runs waits for the history's file, before it makes do with the model's runs.
const listWait = 3 * time.Second

// listRuns lists the runs that a request asks for.
func (s *site) listRuns(p *pageData, request *fleetv1.ListRunsRequest) (*fleetv1.ListRunsResponse, error) {
	// With a deadline, a read that waits for its turn at the model would fail early, with an error of its own.
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	defer time.AfterFunc(s.listWait, cancel).Stop()
	found, err := s.History.Runs(ctx, request)
	if err == nil || ctx.Err() == nil {
		return found, err
	}
	found = &fleetv1.ListRunsResponse{Notes: missingDetails(background.ErrPending)}
	err = s.History.Archive().WithoutFile().ListRuns(p.ctx, request, func(page *fleetv1.ListRunsResponse) error {
		proto.Merge(found, page)
		return nil
	})
	return found, err
}

func sameID[M interface{ GetId() string }](a, b M) bool { return a.GetId() == b.GetId() }

// union returns a new list with all of first, and then those of second that first lacks.
func union[M any](first, second []M, same func(a, b M) bool) []M {
	all := slices.Clone(first)
	for _, m := range second {
		if !slices.ContainsFunc(first, func(other M) bool { return same(m, other) }) {
			all = append(all, m)
		}
	}
	return all
}
