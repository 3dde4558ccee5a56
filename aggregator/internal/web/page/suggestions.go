package page

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/pagelink"
	"github.com/fleetmon/fleetmon/internal/present/runtext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// lastSeen is the value of at that asks for a slice or host as it last was, which may be now.
const lastSeen = "last"

// suggestions are what the history has to offer for a name or an id that matches nothing.
type suggestions struct {
	// lastSeen is when a slice or host of that name was last in the fleet, or zero.
	lastSeen  time.Time
	runs      []*fleetv1.Run
	incidents []*fleetv1.Incident
}

type suggestionsKey struct {
	path string
	subject
}

// subject returns the slice or host that the page's address names.
func (p *pageData) subject() subject {
	switch p.Here.Path {
	case "slice":
		return subject{slice: p.param("name")}
	case "host":
		return subject{p.param("slice"), p.param("name")}
	default:
		return subject{}
	}
}

// findSuggestions returns the suggestions for a page that was not found. It has none if the history is slow or broken.
func (s *site) findSuggestions(p *pageData) suggestions {
	key := suggestionsKey{p.Here.Path, p.subject()}
	found, _ := readDetails(s, p, &s.suggestions, key, func(ctx context.Context) (found suggestions, _ error) {
		switch key.path {
		case "incident":
			found.incidents, _ = s.History.Archive().EndedIncidents(ctx, maxChoices)
		case "slice", "job":
			runs, _ := s.History.Runs(ctx, &fleetv1.ListRunsRequest{Slice: key.slice, Limit: maxChoices})
			found.runs = runs.GetRuns()
		}
		if key.subject != (subject{}) {
			found.lastSeen, _ = s.History.LastSeen(ctx, key.name(), key.host != "")
		}
		return found, nil
	})
	return found
}

// redirectToLastSeen leads to the live page of a slice or host, or else to the last time at which it was there.
func (s *site) redirectToLastSeen(p *pageData) error {
	of := p.subject()
	if of == (subject{}) {
		return errors.New("at=last is for the page of a slice or a host")
	}
	var liveErr error
	err := s.read(p, func(v query.View) (*fleetv1.WatchScreenRequest, error) {
		if of.host == "" {
			_, liveErr = v.Slice(of.slice)
		} else {
			_, liveErr = v.FindHost(of.slice, of.host, "")
		}
		return nil, nil
	})
	if err != nil {
		return err
	}
	if !isUnknown(liveErr) {
		return redirect{p.Present()}
	}
	at, err := s.History.LastSeen(p.ctx, of.name(), of.host != "")
	if err != nil {
		return err
	}
	return redirect{p.Here.At(at)}
}

// lastSeenLink leads to the page at here as it was when its slice or host was last in the fleet.
func lastSeenLink(here pagelink.Address, at time.Time) namedLink {
	return namedLink{"See it as it last was, at " + utc(at), here.With("instance", "").With("until", "").At(at)}
}

// summarize describes each of the incidents or runs that the start of an id may mean, by id. It leaves out those that
// the history is too slow to give.
func (s *site) summarize(p *pageData, ambiguous *query.NameError) map[string]string {
	if ambiguous.Noun != "incident" && ambiguous.Noun != "run" {
		return nil
	}
	ids := ambiguous.Choices[:min(len(ambiguous.Choices), maxChoices)]
	key := strings.Join(ids, " ")
	summaries, _ := readDetails(s, p, &s.summaries, key, func(ctx context.Context) (map[string]string, error) {
		lines := map[string]string{}
		for _, id := range ids {
			if ambiguous.Noun == "run" {
				if details, err := s.History.RunDetails(ctx, id); err == nil {
					lines[id] = runLine(details.GetRun())
				}
			} else if details, err := s.History.Incident(ctx, id); err == nil {
				lines[id] = incidentLine(details.GetIncident())
			}
		}
		return lines, nil
	})
	return summaries
}

func runLine(r *fleetv1.Run) string {
	return r.GetId() + " " + runtext.Name(r) + " " + runtext.Result(r)
}

func incidentLine(in *fleetv1.Incident) string {
	when := "still open"
	if end := in.GetEndedAt(); end != nil {
		when = "resolved " + utc(end.AsTime())
	}
	return fmt.Sprintf("%s %s: %s (%s)", in.GetId(), in.GetKind(), in.GetSummary(), when)
}
