package listing

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type usage = *fleetv1.ChipHours

// usagePart is one of the parts that add up to a row's chip-hours.
type usagePart struct {
	name string
	// doc describes its JSON key.
	doc   string
	hours func(usage) float64
}

var (
	usageParts = []usagePart{
		{"busy", "The time in which the chips computed.", usage.GetBusyHours},
		{"idle", "The time in which a process held them, and did nothing.", usage.GetIdleHours},
		{"stalled", "The time in which a stalled job held them.", usage.GetStalledHours},
		{"fault", "The time in which a fault kept them from working.", usage.GetFaultHours},
		{"preempted", "The time in which they were preempted.", usage.GetPreemptedHours},
		{"free", "The time in which nobody held them.", usage.GetFreeHours},
		{"unwatched", "The time in which their use is not known.", usage.GetUnwatchedHours},
	}
	// narrowUsageParts has one part in place of the three that incidents cause.
	narrowUsageParts = slices.Replace(slices.Clone(usageParts), 2, 5, usagePart{"lost", "", LostHours})
)

// LostHours returns the chip-hours that were lost to stalls, faults and preemptions.
func LostHours(u *fleetv1.ChipHours) float64 {
	return u.GetStalledHours() + u.GetFaultHours() + u.GetPreemptedHours()
}

// UsageReport is the usage of one cluster, or of several added up. Its Currency is empty unless all prices are in one.
type UsageReport struct {
	*fleetv1.GetUsageResponse
	Clusters Clusters
	// Currencies has the currency of each cluster, which is empty if it has no prices.
	Currencies map[string]string
}

func (r UsageReport) currencyOf(row usage) string { return r.Currencies[r.Clusters[row]] }

// Usage lists chip-hours as JSON or CSV. The figures are not rounded, so that the parts add up to the whole.
func Usage(report UsageReport) Listing[usage] {
	fields := []Field[usage]{
		{"key",
			"The user, run id, slice, type, date or kind of incident that `--by` chooses. It is empty for the " +
				"time that had none.",
			func(u usage) any { return u.GetKey() }},
		{"chip_hours", "All the row's chip-hours. The next seven keys add up to it.",
			func(u usage) any { return u.GetChipHours() }},
	}
	for _, part := range usageParts {
		hours := func(u usage) any { return part.hours(u) }
		fields = append(fields, Field[usage]{part.name + "_hours", part.doc, hours})
	}
	return Listing[usage]{Fields: append(fields, []Field[usage]{
		{"cost", "What they cost, or null without a price.", func(u usage) any {
			if u.Cost == nil {
				return nil
			}
			return math.Round(1e4*u.GetCost()) / 1e4
		}},
		{"currency", "The currency of the cost.", func(u usage) any { return text(report.currencyOf(u)) }},
		{"job", "The job's name, with `--by job`.", func(u usage) any { return text(u.GetJob()) }},
		{"user", "The job's user, with `--by job`.", func(u usage) any { return text(u.GetUser()) }},
	}...)}.In(report.Clusters)
}

// UsageHeading says what was counted, and in which time zone.
func UsageHeading(request *fleetv1.GetUsageRequest, reply OfPeriod, zone *time.Location) []string {
	subject := "Chip-hours"
	if request.GetUser() != "" {
		subject += " of " + request.GetUser()
	}
	if request.GetSlice() != "" {
		subject += " on " + request.GetSlice()
	}
	return periodHeading(subject, reply, zone)
}

// UsageTable returns the rows and their total. It shows each part as a share of its row, or in hours if it is wide.
// If that does not fit the width, it has fewer parts, and a line below gives their hours.
func UsageTable(by string, reply UsageReport, wide bool, width int) []string {
	total := cmp.Or(reply.GetTotal(), &fleetv1.ChipHours{})
	table := func(parts []usagePart) []string {
		columns := slices.Concat(usageKeyColumns(by, total, wide), usageFigureColumns(parts, reply, wide))
		rows := append(slices.Clone(reply.GetRows()), total)
		lines := Listing[usage]{Columns: columns}.In(reply.Clusters).Table(rows, wide)
		lines[len(lines)-1] = theme.Strong(lines[len(lines)-1])
		return lines
	}
	lines := table(usageParts)
	if wide || !slices.ContainsFunc(lines, func(line string) bool { return ansi.StringWidth(line) > width }) {
		return lines
	}
	lines = table(narrowUsageParts)
	if LostHours(total) == 0 {
		return lines
	}
	return append(lines, "", fmt.Sprintf("Lost chip-hours: %s stalled, %s to faults, %s preempted",
		hoursText(total.GetStalledHours()), hoursText(total.GetFaultHours()), hoursText(total.GetPreemptedHours())))
}

func usageKeyColumns(by string, total usage, wide bool) []Column[usage] {
	key := func(u usage) string {
		switch {
		case u == total:
			return "total"
		case u.GetKey() == "":
			return cmp.Or(map[string]string{"user": "(nobody)", "job": "(no run)", "cause": "(none)"}[by], "(unknown)")
		case by == "job" && !wide:
			// The start of an id is enough for fleetctl job.
			return ansi.Truncate(u.GetKey(), 8, "")
		default:
			return u.GetKey()
		}
	}
	if by != "job" {
		return []Column[usage]{{strings.ToUpper(by), 0, key}}
	}
	return []Column[usage]{{"ID", 0, key}, {"JOB", UnlessEmpty, usage.GetJob}, {"USER", UnlessEmpty, usage.GetUser}}
}

func usageFigureColumns(parts []usagePart, reply UsageReport, wide bool) []Column[usage] {
	total := reply.GetTotal()
	columns := []Column[usage]{
		{"HOURS", Right, func(u usage) string { return hoursText(u.GetChipHours()) }},
		{"SHARE", Right | WideOnly, func(u usage) string { return shareText(u.GetChipHours(), total.GetChipHours()) }},
	}
	for _, part := range parts {
		if !wide && part.hours(total) == 0 {
			continue
		}
		columns = append(columns, Column[usage]{strings.ToUpper(part.name), Right, func(u usage) string {
			if wide {
				return hoursText(part.hours(u))
			}
			return shareText(part.hours(u), u.GetChipHours())
		}})
	}
	return append(columns, usageCostColumns(reply, wide)...)
}

// usageCostColumns returns no column if there are no prices. The header names the currency, unless there are several.
func usageCostColumns(reply UsageReport, wide bool) []Column[usage] {
	header := reply.GetCurrency()
	var currencyColumn []Column[usage]
	if header == "" {
		if !slices.ContainsFunc(reply.GetRows(), func(u usage) bool { return reply.currencyOf(u) != "" }) {
			return nil
		}
		header = "COST"
		currencyColumn = []Column[usage]{{"CURRENCY", 0, reply.currencyOf}}
	}
	// Cents matter only in small sums.
	decimals := 2
	if reply.GetTotal().GetCost() >= 1000 && !wide {
		decimals = 0
	}
	cost := Column[usage]{header, Right, func(u usage) string {
		if u.Cost == nil {
			return readout.Missing
		}
		return fmt.Sprintf("%.*f", decimals, u.GetCost())
	}}
	return append([]Column[usage]{cost}, currencyColumn...)
}

func hoursText(hours float64) string {
	switch {
	case hours == 0 || hours >= 1:
		return fmt.Sprintf("%.1f", hours)
	case hours < 0.01:
		return "<0.01"
	default:
		return fmt.Sprintf("%.2f", hours)
	}
}

// shareText never rounds a share to none or all.
func shareText(part, whole float64) string {
	percent := 100 * part / whole
	switch {
	case part == 0 || whole == 0:
		return "0%"
	case percent < 1:
		return "<1%"
	case percent > 99 && part < whole:
		return ">99%"
	default:
		return fmt.Sprintf("%.0f%%", percent)
	}
}
