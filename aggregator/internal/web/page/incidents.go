package page

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/internal/text/timespec"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// incidentsShown is how many the list of incidents shows, unless it is asked for all.
const incidentsShown = 50

type incidentsBody struct {
	// Selection says which incidents are listed.
	Selection string
	Filters   [][]filterLink
	Days      []incidentDay
	// More links to the longer list, if there is one.
	More string
	// Cut says that even the longest list is not complete.
	Cut bool
}

// incidentDay is the incidents that opened on one day.
type incidentDay struct {
	Date string
	Rows []datedIncident
}

// searchIncidents lists the open and past incidents, the latest first.
func (s *site) searchIncidents(p *pageData) error {
	p.Refresh = slowRefresh
	if err := s.read(p, noScreen); err != nil {
		return err
	}
	request, err := p.incidentsRequest()
	if err != nil {
		return err
	}
	most := incidentsShown
	if p.All {
		most = maxRanked
	}
	request.Limit = uint32(most + 1)
	found, err := s.History.SearchIncidents(p.ctx, request)
	if err != nil {
		return err
	}
	p.Notes = found.GetNotes()
	body := &incidentsBody{
		Selection: selection(request),
		Filters:   [][]filterLink{p.filterLinks("since", "7d", []string{"30d", "90d", "400d"})},
	}
	incidents := found.GetIncidents()
	if len(incidents) > most {
		incidents, body.Cut = incidents[:most], p.All
		if !p.All {
			body.More = p.Here.With("all", "1").String()
		}
	}
	body.Days = byDay(incidents, p.now())
	p.template, p.Title, p.Body = "incidents", "Incidents", body
	return nil
}

// incidentsRequest reads the filters in the page's address.
func (p *pageData) incidentsRequest() (*fleetv1.SearchIncidentsRequest, error) {
	period, err := timespec.ParsePeriod(p.param("since"), p.param("until"), p.now())
	if err != nil {
		return nil, err
	}
	request := &fleetv1.SearchIncidentsRequest{
		Slice: p.param("slice"),
		Host:  p.param("host"),
		Kinds: strings.FieldsFunc(p.param("kind"), func(r rune) bool { return r == ',' }),
		Since: timestamppb.New(period.OrLast(week, p.now()).Since.Time),
	}
	if !period.Until.IsZero() {
		request.Until = timestamppb.New(period.Until.Time)
	}
	return request, nil
}

func selection(r *fleetv1.SearchIncidentsRequest) string {
	parts := []string{"Open or past"}
	for _, filter := range [][2]string{
		{"of the kind", strings.Join(r.GetKinds(), " or ")}, {"of", r.GetHost()}, {"on", r.GetSlice()},
	} {
		if filter[1] != "" {
			parts = append(parts, filter[0]+" "+filter[1])
		}
	}
	text := strings.Join(parts, ", ") + ", since " + utc(r.GetSince().AsTime())
	if r.GetUntil() != nil {
		text += " until " + utc(r.GetUntil().AsTime())
	}
	return text
}

// byDay groups incidents, which are sorted by their start, by its date.
func byDay(incidents []*fleetv1.Incident, now time.Time) (days []incidentDay) {
	for _, in := range incidents {
		date := in.GetStartedAt().AsTime().Format("Monday, 2006-01-02")
		if len(days) == 0 || days[len(days)-1].Date != date {
			days = append(days, incidentDay{Date: date})
		}
		last := &days[len(days)-1]
		last.Rows = append(last.Rows, newDatedIncident(in, now))
	}
	return days
}
