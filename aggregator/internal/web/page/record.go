package page

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/aggregator/internal/web/background"
	"github.com/fleetmon/fleetmon/internal/fleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// chartPoints is the most points that a chart has.
	chartPoints = 360
	// maxMarks is how many incidents, and how many runs, a slider or chart marks.
	maxMarks = 150
)

// subject is what a page is about: a host, a slice, or with neither the fleet.
type subject struct{ slice, host string }

// name is the subject's name as the history takes it.
func (s subject) name() string {
	if s.slice != "" && s.host != "" {
		return s.slice + "/" + s.host
	}
	return s.slice + s.host
}

// record is what the history has of a subject in a window.
type record struct {
	// series is nil for the fleet, which has no chart.
	series *fleetv1.GetSeriesResponse
	// incidents are those in the window, and nearby those just outside it, for the buttons that jump to them.
	incidents, nearby []*fleetv1.Incident
	// ended are those that ended last. Only the live page of the fleet has them.
	ended []*fleetv1.Incident
	// latest are those that opened last, however long ago. Only the page of a slice or host has them.
	latest []*fleetv1.Incident
	// latestKnown says that the history gave them.
	latestKnown bool
}

type recordKey struct {
	subject
	span span
}

// readRecord reads a subject's readings and incidents. If there is an error, the record has whatever came before it.
func (s *site) readRecord(ctx context.Context, of subject, w window) (r record, err error) {
	search := func(since, until time.Time, limit uint32) ([]*fleetv1.Incident, error) {
		found, err := s.History.SearchIncidents(ctx, &fleetv1.SearchIncidentsRequest{
			Slice: of.slice, Host: of.host, Since: timestamppb.New(since), Until: timestamppb.New(until), Limit: limit,
		})
		return found.GetIncidents(), err
	}
	if of == (subject{}) {
		r.incidents, err = search(w.Since, w.Until, maxRanked)
	} else {
		r.series, err = s.History.Series(ctx, &fleetv1.GetSeriesRequest{
			Name: of.name(), Host: of.host != "", MaxPoints: chartPoints,
			Since: timestamppb.New(w.Since), Until: timestamppb.New(w.Until),
		})
		r.incidents = r.series.GetIncidents()
	}
	if err != nil {
		return r, err
	}
	if of != (subject{}) {
		latest, err := latestIncidents(ctx, s.History.Archive(), of, timestamppb.New(w.Until))
		r.latest, r.latestKnown = latest, err == nil
	}
	// Without these, a button is merely not offered.
	r.nearby, _ = search(time.Unix(0, 0), w.Since, 1)
	if !w.endsNow && of != (subject{}) {
		following, _ := search(w.Until, w.Until.AddDate(10, 0, 0), maxRanked)
		r.nearby = append(r.nearby, following...)
	}
	return r, nil
}

// cachedRecord is readRecord for a live page. It never waits.
func (s *site) cachedRecord(p *pageData, of subject, w window) (record, error) {
	request := background.Request[record]{Now: p.now(), MaxAge: 30 * time.Second}
	if w.length > day {
		request.MaxAge = 5 * time.Minute // a chart of days hardly changes in less
	}
	if of != (subject{}) {
		// The chart must not say "0 incidents" for long below the card of a new one.
		for _, in := range p.openIncidents(of) {
			request.ChangedAt = fleet.Later(request.ChangedAt, in.GetStartedAt().AsTime())
		}
	}
	request.Read = func(ctx context.Context) (record, error) {
		r, err := s.readRecord(ctx, of, w)
		if err == nil && of == (subject{}) {
			// The rest would only fill the cache. The latest come first, and are for the button.
			r.nearby = append(r.nearby, r.incidents[:min(len(r.incidents), 2)]...)
			r.incidents = slices.Clone(worstLast(r.incidents))
			r.ended, err = s.History.Archive().EndedIncidents(ctx, maxEnded)
		}
		return r, err
	}
	return s.records.Get(p.ctx, recordKey{of, w.span}, request)
}

// openIncidents lists a subject's incidents in the page's snapshot.
func (p *pageData) openIncidents(of subject) []*fleetv1.Incident {
	if of.host != "" {
		return p.Snapshot.GetSheet().GetIncidents()
	}
	return slices.DeleteFunc(slices.Clone(p.Snapshot.GetIncidents()), func(in *fleetv1.Incident) bool {
		return of.slice != "" && in.GetSlice() != of.slice && !slices.Contains(in.GetOtherSlices(), of.slice)
	})
}

// addTimeline gives a page its slider and, unless it is about the fleet, its chart and its past incidents. It fails
// only for a bad address.
func (s *site) addTimeline(p *pageData, of subject) (record, error) {
	w, err := p.window(p.at())
	if err != nil {
		return record{}, err
	}
	var r record
	if p.Past != nil {
		r, err = s.readRecord(p.ctx, of, w)
	} else {
		r, err = s.cachedRecord(p, of, w)
		// The slider shows an incident as soon as the rest of the page does.
		r.incidents = union(p.openIncidents(of), r.incidents, sameID)
	}
	p.Slider = p.newSlider(w, r)
	if of != (subject{}) {
		p.Chart = p.newChart(of, w)
		p.Chart.draw(p, r.series, err, p.pinned(w))
	}
	if of != (subject{}) && p.Snapshot != nil { // a time without a view gets an error page
		p.Ended = s.endedIncidents(p, of, r)
	}
	return r, nil
}
