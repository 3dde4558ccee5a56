package page

import (
	"errors"

	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/pagelink"
	"github.com/fleetmon/fleetmon/internal/present/packed"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type hostBody struct {
	*fleetv1.Host
	Line *viewmodel.Host
	Open incidentList
	// Reach is empty for the past.
	Reach   hostAccess
	Failing []*fleetv1.SourceStatus
	Cards   []chipCard
	Map     *sliceMap
}

type chipCard struct {
	*fleetv1.Chip
	Status     viewmodel.Status
	Plots      []plot
	Neighbours []viewmodel.Neighbour
	// WhyNone says why it has no neighbours to show.
	WhyNone string
}

var errNoHostName = errors.New("name a host, as in host?name=train-w-5")

func (s *site) host(p *pageData) error {
	var location *fleetv1.Location
	err := s.read(p, func(v query.View) (*fleetv1.WatchScreenRequest, error) {
		q := p.query()
		if q.Get("name") == "" {
			return nil, errNoHostName
		}
		request, err := v.FindHost(q.Get("slice"), q.Get("name"), q.Get("instance"))
		if err == nil {
			location = v.Reach(request)
		}
		return request, err
	})
	if err != nil {
		return err
	}
	of := subject{p.Snapshot.GetFocus(), p.Snapshot.GetSheet().GetHost().GetName()}
	if _, err := s.addTimeline(p, of); err != nil {
		return err
	}
	return p.showHost(newHostAccess(location))
}

func (p *pageData) showHost(r hostAccess) (err error) {
	snap, sheet := p.Snapshot, p.Snapshot.GetSheet()
	body := hostBody{Host: sheet.GetHost(), Line: snap.SheetHost(), Open: p.urgentFirst(sheet.GetIncidents()), Reach: r}
	for _, source := range body.GetSources() {
		if len(packed.Failing([]*fleetv1.SourceStatus{source})) > 0 {
			body.Failing = append(body.Failing, source)
		}
	}
	for i, chip := range sheet.GetChips() {
		card := chipCard{Chip: chip.GetChip(), Plots: lastMinutes(chip, p.Past != nil)}
		card.Status = viewmodel.ChipStatus(body.GetCondition(), card.GetHealth(), card.GetActivity())
		card.Neighbours, card.WhyNone = snap.Neighbours(i)
		body.Cards = append(body.Cards, card)
	}
	p.template, p.Title, p.Body = "host", body.GetName()+": "+viewmodel.HostWord(body.Line), &body
	p.Crumbs = []namedLink{{snap.GetFocus(), pagelink.Slice(snap.GetFocus()).AtTimeOf(p.Here)}}
	highlighted := highlights{Label: "this host"}
	highlighted.addHost(body.Line)
	body.Map, err = newSliceMap(snap, p.Here, highlighted)
	return err
}
