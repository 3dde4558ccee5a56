package page

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/pagelink"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// maxEnded is how many of the incidents that ended last the fleet's page lists.
const maxEnded = 100

type fleetBody struct {
	Open, Ended incidentList
	Slices      truncatedList[*fleetv1.ScreenSlice]
	// Sensors says that a slice has readings of power or temperature.
	Sensors bool
	Runs    recentRuns
	// Map is that of the worst slice.
	Map *sliceMap
}

// incidentList is a list of incidents, and the time from which their ages are counted.
type incidentList struct {
	truncatedList[*fleetv1.Incident]
	Now *timestamppb.Timestamp
}

// maxIncidentRows is how many incidents a list shows, unless it is asked for all.
const maxIncidentRows = 8

// incidents builds a list in the given order.
func (p *pageData) incidents(all []*fleetv1.Incident) incidentList {
	return incidentList{truncate(p, maxIncidentRows, all), p.Snapshot.GetOverview().GetTime()}
}

// urgentFirst builds a list of open incidents.
func (p *pageData) urgentFirst(open []*fleetv1.Incident) incidentList {
	return p.incidents(viewmodel.MostUrgentFirst(open))
}

func (s *site) fleet(p *pageData) error {
	ended, err := s.History.Archive().WithoutFile().EndedIncidents(p.ctx, maxEnded)
	if err != nil {
		return err
	}
	var runs recentRuns
	err = s.read(p, func(v query.View) (_ *fleetv1.WatchScreenRequest, err error) {
		runs, err = findRecentRuns(v, "")
		return nil, err
	})
	if err != nil {
		return err
	}
	r, err := s.addTimeline(p, subject{})
	if err != nil {
		return err
	}
	ended = union(ended, r.ended, sameID)
	return p.showFleet(ended[:min(len(ended), maxEnded)], runs)
}

func (p *pageData) showFleet(ended []*fleetv1.Incident, runs recentRuns) (err error) {
	body := fleetBody{
		Open:   p.urgentFirst(p.Snapshot.GetIncidents()),
		Ended:  p.incidents(ended),
		Slices: truncate(p, 50, p.Snapshot.GetSlices()),
		Runs:   runs,
		Sensors: slices.ContainsFunc(p.Snapshot.GetSlices(), func(line *fleetv1.ScreenSlice) bool {
			return line.PowerWatts != nil || line.TemperatureCelsius != nil
		}),
	}
	p.template, p.Title, p.Body = "fleet", "Fleet", &body
	if n := body.Open.Total; n > 0 {
		p.Title += ": " + vocab.Count(n, "open incident")
	}
	body.Map, err = newSliceMap(p.Snapshot, pagelink.Slice(p.Snapshot.GetFocus()).AtTimeOf(p.Here), highlights{})
	return err
}
