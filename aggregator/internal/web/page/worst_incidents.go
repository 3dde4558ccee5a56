package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/aggregator/internal/web/drawing"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/pagelink"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// maxRanked is how many incidents, the latest, are looked at for the worst.
	maxRanked = 2000
	// maxCostedSlices is of how many slices, those that lost most, the lost time is traced to incidents.
	maxCostedSlices = 2 * worstShown
)

type worstIncidents struct {
	Problem string
	Notes   []string
	Rows    []datedIncident
	// All links to the whole list.
	All namedLink
}

// datedIncident is an incident in a list that is not about one moment.
type datedIncident struct {
	*fleetv1.Incident
	Lasted time.Duration
	// LostHours estimates the chip-hours that it cost. It is 0 if it cost none, or that is not known.
	LostHours float64
}

func newDatedIncident(in *fleetv1.Incident, now time.Time) datedIncident {
	return datedIncident{Incident: in, Lasted: endOf(in, now).Sub(in.GetStartedAt().AsTime())}
}

// endOf returns when an incident ended, or now if it is open.
func endOf(in *fleetv1.Incident, now time.Time) time.Time {
	if in.GetEndedAt() == nil {
		return now
	}
	return in.GetEndedAt().AsTime()
}

// cause is what the account of chip-hours knows of the reason for a loss.
type cause struct{ slice, kind string }

func (s *site) rankIncidents(p *pageData, b *weekBody) (w worstIncidents) {
	found, err := s.History.SearchIncidents(p.ctx, &fleetv1.SearchIncidentsRequest{
		Since: timestamppb.New(b.period.Since), Until: timestamppb.New(b.period.Until), Limit: maxRanked + 1,
	})
	if err != nil {
		return worstIncidents{Problem: sentence(err.Error())}
	}
	// The top of the page says what is simulated.
	w.Notes = slices.DeleteFunc(found.GetNotes(), func(note string) bool {
		return strings.HasSuffix(note, " is simulated.")
	})
	for _, in := range found.GetIncidents() {
		w.Rows = append(w.Rows, newDatedIncident(in, p.now()))
	}
	w.All = namedLink{"All " + vocab.Count(len(w.Rows), "incident"), b.within(pagelink.Incidents(""))}
	if len(w.Rows) > maxRanked {
		w.All.Name = "All incidents"
		w.Notes = append(w.Notes, fmt.Sprintf("Only the latest %d were ranked.", maxRanked))
	} else {
		shareLosses(w.Rows, s.findLosses(p, b), b.period)
	}
	slices.SortStableFunc(w.Rows, func(a, b datedIncident) int {
		return cmp.Or(
			cmp.Compare(b.LostHours, a.LostHours),
			cmp.Compare(b.GetSeverity(), a.GetSeverity()),
			cmp.Compare(b.Lasted, a.Lasted),
		)
	})
	w.Rows = w.Rows[:min(len(w.Rows), worstShown)]
	return w
}

// findLosses returns the chip-hours that each cause cost in the page's period. It has none if any cannot be read.
func (s *site) findLosses(p *pageData, b *weekBody) map[cause]float64 {
	losses := map[cause]float64{}
	for _, slice := range b.Usage.slicesWithLosses[:min(len(b.Usage.slicesWithLosses), maxCostedSlices)] {
		usage, err := s.History.Usage(p.ctx, &fleetv1.GetUsageRequest{
			Since: timestamppb.New(b.period.Since), Until: timestamppb.New(b.period.Until),
			By: "cause", Slice: slice.GetKey(),
		})
		if err != nil {
			return nil
		}
		for _, row := range usage.GetRows() {
			losses[cause{slice.GetKey(), row.GetKey()}] = lostHours(row)
		}
	}
	return losses
}

// shareLosses sets the incidents' LostHours. The account does not tell apart the incidents of one kind on one slice,
// so those share their loss by how long each lasted within the period.
func shareLosses(incidents []datedIncident, losses map[cause]float64, period drawing.Axis) {
	causes := func(in datedIncident) (all []cause) {
		for _, slice := range append([]string{in.GetSlice()}, in.GetOtherSlices()...) {
			all = append(all, cause{slice, in.GetKind()})
		}
		return all
	}
	seconds := func(in datedIncident) float64 {
		start := in.GetStartedAt().AsTime()
		return max(1, fleet.Earlier(start.Add(in.Lasted), period.Until).Sub(fleet.Later(start, period.Since)).Seconds())
	}
	totals := map[cause]float64{}
	for _, in := range incidents {
		for _, c := range causes(in) {
			totals[c] += seconds(in)
		}
	}
	for i, in := range incidents {
		for _, c := range causes(in) {
			incidents[i].LostHours += losses[c] * seconds(in) / totals[c]
		}
	}
}
