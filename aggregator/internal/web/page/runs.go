package page

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/pagelink"
	"github.com/fleetmon/fleetmon/internal/present/runtext"
	"github.com/fleetmon/fleetmon/internal/text/timespec"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// recentRunsShown is how many failed runs, and how many others, the pages of the fleet and of a slice show.
	recentRunsShown = 4
	// runsShown is how many the list of runs shows, and maxRunsShown how many it shows when asked for all.
	runsShown    = 50
	maxRunsShown = 2000
)

// recentRuns is the part of a page about the runs of the last day.
type recentRuns struct {
	// Rows has the latest failed runs, and then the latest others.
	Rows          []*fleetv1.Run
	Total, Failed int
	// AllURL and FailedURL are the whole lists.
	AllURL, FailedURL pagelink.Address
	// Past says that they are instead the runs of the time that the page shows, and Problem why there are none.
	Past    bool
	Problem string
}

func findRecentRuns(v query.View, slice string) (recentRuns, error) {
	recent := recentRuns{AllURL: pagelink.Runs(slice), FailedURL: pagelink.Runs(slice).With("outcome", runtext.Failed)}
	since := timestamppb.New(v.Clock.Now.Add(-runtext.DefaultPeriod))
	var others []*fleetv1.Run
	for _, outcome := range runtext.Outcomes {
		request := &fleetv1.ListRunsRequest{Slice: slice, Since: since, Outcome: outcome, Limit: recentRunsShown}
		runs, total, err := v.ListRuns(request)
		if err != nil {
			return recent, err
		}
		recent.Total += total
		if outcome == runtext.Failed {
			recent.Rows, recent.Failed = runs, total
		} else {
			others = append(others, runs...)
		}
	}
	slices.SortStableFunc(others, func(a, b *fleetv1.Run) int {
		return b.GetStartedAt().AsTime().Compare(a.GetStartedAt().AsTime())
	})
	recent.Rows = append(recent.Rows, others[:min(len(others), recentRunsShown)]...)
	return recent, nil
}

type runsBody struct {
	Runs truncatedList[*fleetv1.Run]
	// Selection says which runs are listed.
	Selection string
	// Filters has a row of links for the outcome, and one for the period.
	Filters [][]filterLink
}

func (s *site) runs(p *pageData) error {
	var body runsBody
	var slice string
	var request *fleetv1.ListRunsRequest
	err := s.read(p, func(v query.View) (_ *fleetv1.WatchScreenRequest, err error) {
		request, err = p.runsRequest(v.Clock.Now.UTC())
		if present, notFound := v.Slice(request.GetSlice()); notFound == nil {
			slice = present.Label
		}
		return nil, err
	})
	if err != nil {
		return err
	}
	found, err := s.listRuns(p, request)
	if err != nil {
		return err
	}
	p.Notes, p.Refresh = found.GetNotes(), slowRefresh
	body.Selection = runtext.Selection(request, time.UTC)
	body.Runs.Rows, body.Runs.Total = found.GetRuns(), int(found.GetTotal())
	if !p.All && body.Runs.Total > len(body.Runs.Rows) {
		body.Runs.ShowAllURL = p.Here.With("all", "1").String()
	}
	body.Filters = [][]filterLink{
		p.filterLinks("outcome", "all", runtext.Outcomes),
		p.filterLinks("since", "24h", []string{"7d", "30d"}),
	}
	p.template, p.Title, p.Body = "runs", "Jobs", &body
	if slice != "" {
		p.Crumbs = []namedLink{{slice, pagelink.Slice(slice)}}
	}
	return nil
}

// runsRequest reads the filters in the page's address.
func (p *pageData) runsRequest(now time.Time) (*fleetv1.ListRunsRequest, error) {
	period, err := timespec.ParsePeriod(p.param("since"), p.param("until"), now)
	if err != nil {
		return nil, err
	}
	request := &fleetv1.ListRunsRequest{
		Slice:   p.param("slice"),
		User:    p.param("user"),
		Outcome: strings.ToLower(p.param("outcome")),
		Since:   timestamppb.New(period.OrLast(runtext.DefaultPeriod, now).Since.Time),
		Limit:   runsShown,
	}
	if !period.Until.IsZero() {
		request.Until = timestamppb.New(period.Until.Time)
	}
	if p.All {
		request.Limit = maxRunsShown
	}
	return request, nil
}

// filterLinks links to this page with each value of one key of its address. The first link, named unset, leaves the
// key out.
func (p *pageData) filterLinks(key, unset string, values []string) (links []filterLink) {
	for _, value := range append([]string{""}, values...) {
		link := namedLink{cmp.Or(value, unset), p.Here.With(key, value)}
		links = append(links, filterLink{link, p.query().Get(key) == value})
	}
	return links
}
