package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/aggregator/internal/web/drawing"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/pagelink"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// usageRowsShown is how many rows a table of usage shows, unless the page is asked for all.
const usageRowsShown = 8

// usageParts are the parts of a chip-hour, in the order in which a bar has them.
var usageParts = []struct {
	name, meaning string
	hours         func(*fleetv1.ChipHours) float64
}{
	{"busy", "A job worked on the chips", (*fleetv1.ChipHours).GetBusyHours},
	{"idle", "A job held the chips, and did nothing", (*fleetv1.ChipHours).GetIdleHours},
	{"stalled", "A job had work queued, and made no progress", (*fleetv1.ChipHours).GetStalledHours},
	{"fault", "The slice could not work because of a fault", (*fleetv1.ChipHours).GetFaultHours},
	{"preempted", "The cloud had taken the hosts", (*fleetv1.ChipHours).GetPreemptedHours},
	{"free", "Nobody held the chips", (*fleetv1.ChipHours).GetFreeHours},
	{"unwatched", "No aggregator could tell what the chips did", (*fleetv1.ChipHours).GetUnwatchedHours},
}

// usageSummary is where a period's chip-hours went.
type usageSummary struct {
	Total usageRow
	// LostHours are those that were stalled, faulty or preempted.
	LostHours             float64
	Days                  []usageRow
	MostInADay            float64
	Users, Causes, Slices usageTable
	// slicesWithLosses are the slices that lost time, the most first.
	slicesWithLosses []*fleetv1.ChipHours
}

type usageTable struct {
	truncatedList[usageRow]
	Heading          string
	Priced, ShowBusy bool
}

// usageRow is some chip-hours, drawn as a bar of their parts.
type usageRow struct {
	Name, URL       string
	Hours           float64
	BusyShare, Cost string
	Parts           []usagePart
	// Details has the name, and a line for each part.
	Details string
}

type usagePart struct {
	drawing.Extent
	Name, Meaning, Class, Share string
	Hours                       float64
}

// sumUpUsage fills in the chip-hours of a page's period.
func (s *site) sumUpUsage(p *pageData, b *weekBody) error {
	by := map[string]*fleetv1.GetUsageResponse{}
	for _, key := range []string{"day", "user", "cause", "slice"} {
		usage, err := s.History.Usage(p.ctx, &fleetv1.GetUsageRequest{
			Since: timestamppb.New(b.period.Since), Until: timestamppb.New(b.period.Until), By: key,
		})
		if err != nil {
			return err
		}
		by[key] = usage
	}
	days, u := by["day"], &b.Usage
	if until := days.GetSimulatedUntil(); until != nil {
		p.Notes = append(p.Notes, vocab.SimulatedNote(until.AsTime()))
	}
	p.Notes = append(p.Notes, days.GetNotes()...)
	total := days.GetTotal()
	u.Total, u.LostHours = newUsageRow("All", total, total.GetChipHours(), days.GetCurrency()), lostHours(total)
	u.Days, u.MostInADay = dayRows(days, b.period), largest(days.GetRows())

	u.Users = p.newUsageTable("User", "no user", by["user"], func(user string) pagelink.Address {
		return b.within(pagelink.Runs("").With("user", user))
	})
	u.Slices = p.newUsageTable("Slice", "no slice", by["slice"], func(slice string) pagelink.Address {
		span := spanOf(b.period.Until.Sub(b.period.Since))
		return pagelink.Chart(slice, "").With("span", span.name).WithTime("until", b.period.Until)
	})
	u.Causes = p.newUsageTable("Cause", "no incident", onlyLosses(by["cause"]), func(kind string) pagelink.Address {
		return b.within(pagelink.Incidents("").With("kind", kind))
	})
	u.Causes.ShowBusy = false
	u.slicesWithLosses = onlyLosses(by["slice"]).GetRows()
	return nil
}

func lostHours(h *fleetv1.ChipHours) float64 {
	return h.GetStalledHours() + h.GetFaultHours() + h.GetPreemptedHours()
}

// onlyLosses cuts some usage down to the time that was lost, and puts the largest loss first. The costs hold only
// for the usage by cause, in which the row without a key has all other time too.
func onlyLosses(usage *fleetv1.GetUsageResponse) *fleetv1.GetUsageResponse {
	losses := &fleetv1.GetUsageResponse{Currency: usage.GetCurrency()}
	for _, row := range usage.GetRows() {
		loss := &fleetv1.ChipHours{
			Key: row.GetKey(), ChipHours: lostHours(row), StalledHours: row.GetStalledHours(),
			FaultHours: row.GetFaultHours(), PreemptedHours: row.GetPreemptedHours(),
		}
		if row.GetKey() != "" {
			loss.Cost = row.Cost
		}
		if loss.ChipHours > 0 {
			losses.Rows = append(losses.Rows, loss)
		}
	}
	slices.SortStableFunc(losses.Rows, func(a, b *fleetv1.ChipHours) int {
		return cmp.Compare(b.ChipHours, a.ChipHours)
	})
	return losses
}

func largest(rows []*fleetv1.ChipHours) (hours float64) {
	for _, row := range rows {
		hours = max(hours, row.GetChipHours())
	}
	return hours
}

// newUsageTable makes a table of some usage. unnamed is the name of its row without a key.
func (p *pageData) newUsageTable(
	heading, unnamed string, usage *fleetv1.GetUsageResponse, link func(key string) pagelink.Address,
) usageTable {
	table := usageTable{Heading: heading, Priced: usage.GetCurrency() != "", ShowBusy: true}
	shown, whole := truncate(p, usageRowsShown, usage.GetRows()), largest(usage.GetRows())
	table.Total, table.ShowAllURL = shown.Total, shown.ShowAllURL
	for _, hours := range shown.Rows {
		row := newUsageRow(cmp.Or(hours.GetKey(), unnamed), hours, whole, usage.GetCurrency())
		if hours.GetKey() != "" {
			row.URL = link(hours.GetKey()).String()
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// newUsageRow draws some chip-hours on a bar whose full length is whole.
func newUsageRow(name string, h *fleetv1.ChipHours, whole float64, currency string) usageRow {
	row := usageRow{Name: name, Hours: h.GetChipHours(), BusyShare: share(h.GetBusyHours(), h.GetChipHours())}
	if h != nil && h.Cost != nil {
		row.Cost = roundNumber(h.GetCost()) + " " + currency
	}
	lines := []string{name + ": " + roundNumber(row.Hours) + " chip-hours"}
	var hours []float64
	for _, part := range usageParts {
		hours = append(hours, part.hours(h))
	}
	for i, extent := range drawing.Stack(hours, whole) {
		name := usageParts[i].name
		part := usagePart{extent, name, usageParts[i].meaning, "part-" + name, share(hours[i], row.Hours), hours[i]}
		row.Parts = append(row.Parts, part)
		if part.Hours > 0 {
			lines = append(lines, fmt.Sprintf("%s %s (%s)", name, roundNumber(part.Hours), part.Share))
		}
	}
	row.Details = strings.Join(lines, "\n")
	return row
}

// maxDays bounds the days that are drawn, the latest, as a period may start at any time.
const maxDays = 401

// dayRows has a row for each day of a period, also for one without usage.
func dayRows(usage *fleetv1.GetUsageResponse, period drawing.Axis) (rows []usageRow) {
	byDate := map[string]*fleetv1.ChipHours{}
	for _, row := range usage.GetRows() {
		byDate[row.GetKey()] = row
	}
	first := fleet.Later(period.Since, period.Until.Add(-maxDays*day)).UTC().Truncate(day)
	count := int((period.Until.Sub(first) + day - 1) / day)
	whole := largest(usage.GetRows())
	for i := range count {
		date := first.Add(time.Duration(i) * day)
		row := newUsageRow(date.Format("Mon, Jan 2"), byDate[date.Format(time.DateOnly)], whole, usage.GetCurrency())
		row.URL = pagelink.Week().WithTime("since", date).WithTime("until", date.Add(day)).String()
		row.Name = dayLabel(date, i, count)
		rows = append(rows, row)
	}
	return rows
}

// dayLabel names the day with the index i of count. Of many days, it names a few and leaves room after the last.
func dayLabel(date time.Time, i, count int) string {
	const maxNamed, few = 10, 6
	each := count/few + 1
	switch {
	case count <= maxNamed:
		return date.Format("Mon 2")
	case i%each == 0 && i+each <= count:
		return date.Format("Jan 2")
	default:
		return ""
	}
}

// share writes a part of a whole in percent. It never rounds a small part down to nothing, nor a large one up to all.
func share(part, whole float64) string {
	switch percent := 100 * part / whole; {
	case whole <= 0:
		return ""
	case part <= 0:
		return "0%"
	case percent < 0.1:
		return "<0.1%"
	case percent > 99.9 && percent < 100-1e-9:
		return ">99.9%"
	case percent < 10 || percent > 99 && percent <= 99.9:
		return fmt.Sprintf("%.1f%%", percent)
	default:
		return fmt.Sprintf("%.0f%%", percent)
	}
}

// roundNumber writes an amount that is not negative: a small one with a decimal, and a large one in groups of digits.
func roundNumber(amount float64) string {
	switch {
	case amount <= 0:
		return "0"
	case amount < 0.05:
		return "<0.1"
	case amount < 99.95:
		return strconv.FormatFloat(amount, 'f', 1, 64)
	}
	digits := strconv.FormatFloat(math.Round(amount), 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
