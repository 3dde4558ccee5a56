package listing

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// These give top the columns of the tables that are not plain listings.

// RunColumns returns the columns of a table of these runs, with their times in zone.
func RunColumns(runs []run, zone *time.Location) []Column[run] { return runColumns(runs, zone, false) }

// UsageColumns returns the columns of a table of chip-hours, without the costs: those that name a row, and those of
// its figures. It leaves out the parts that no row has.
func UsageColumns(by string, rows []usage) (names, figures []Column[usage]) {
	total := &fleetv1.ChipHours{}
	for _, u := range rows {
		proto.Merge(total, u) // only which parts are not 0 matters
	}
	report := UsageReport{GetUsageResponse: &fleetv1.GetUsageResponse{Total: total}}
	figures = usageFigureColumns(usageParts, report, false)
	figures = slices.DeleteFunc(figures, func(c Column[usage]) bool { return c.Flags&WideOnly != 0 })
	return usageKeyColumns(by, nil, false), figures
}

// UsagePart is one of the parts that add up to some chip-hours.
type UsagePart struct {
	Name, Hours string
	Percent     float64
}

// UsageParts splits chip-hours into their parts.
func UsageParts(u *fleetv1.ChipHours) (parts []UsagePart) {
	for _, part := range usageParts {
		percent := 0.0
		if u.GetChipHours() > 0 {
			percent = 100 * part.hours(u) / u.GetChipHours()
		}
		parts = append(parts, UsagePart{part.name, hoursText(part.hours(u)), percent})
	}
	return parts
}
