// Package timechart draws the output of fleetctl history: the readings of a slice or host over time, with its runs and
// incidents marked on the time axis and listed below it.
package timechart

import (
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/prometheus/common/model"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/timeline"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Options say how to draw.
type Options struct {
	Width int
	// Zone is that of all times.
	Zone *time.Location
	// Wide lists many more runs and incidents, each on one line however long.
	Wide bool
}

const (
	// margin is the width to the left of the plots. It holds the value labels and the axis.
	margin = 11
	// minColumns is the narrowest that the plots get.
	minColumns = 9
	// tickSpacing is the fewest columns from one tick of the time axis to the next.
	tickSpacing = 10
	// gapGlyph marks a column without readings.
	gapGlyph = "·"
)

// chart is a series, and the columns that its period is spread over.
type chart struct {
	Options
	series       *fleetv1.GetSeriesResponse
	since, until time.Time
	columns      int
}

// Draw returns the lines of the chart of a series, which must have a point.
func Draw(series *fleetv1.GetSeriesResponse, o Options) []string {
	o.Width = max(o.Width, margin+minColumns)
	c := chart{Options: o, series: series, columns: o.Width - margin}
	c.since, c.until = timeline.Period(series)

	lines := c.title()
	plots := timeline.Plots(series)
	rows := 7
	if len(plots) > 2 {
		rows = 5
	}
	axis := c.timeAxis()
	for i, plot := range plots {
		lines = append(lines, "")
		lines = append(lines, c.flow([]string{theme.Strong(plot.Name), plot.Summary(), c.gapNote(plot)})...)
		if _, known := widget.Peak(plot.Values); known {
			lines = slices.Concat(lines, c.plot(plot, rows), axis)
		} else if i == len(plots)-1 { // the runs and incidents need an axis
			lines = append(lines, valueAxis("")+theme.Faint(strings.Repeat(gapGlyph, c.columns)))
			lines = append(lines, axis...)
		}
	}
	runs, incidents := c.runs(), c.incidents()
	lines = slices.Concat(lines, c.lanes(runs), c.lanes(incidents), c.list(runs), c.list(incidents))
	for i, line := range lines {
		// Cut off the spaces at the end, which may be inside a colour.
		lines[i] = ansi.Truncate(line, widget.LineWidth(strings.TrimRight(ansi.Strip(line), " ")), "")
	}
	return lines
}

func (c chart) title() []string {
	name := c.series.GetSlice()
	if host := c.series.GetHost(); host != "" && host != name {
		name += " › " + host
	}
	var simulated string
	if until := c.series.GetSimulatedUntil(); until != nil {
		simulated = theme.Notice("simulated")
		if until.AsTime().Before(c.until) {
			simulated = theme.Notice("partly simulated")
		}
	}
	since, until := c.periodWords()
	period := []string{since + " " + until}
	if widget.Width(period) > c.Width {
		period = []string{since, until}
	}
	step := theme.Faint("in steps of " + model.Duration(c.series.GetStep().AsDuration()).String())
	return c.flow(slices.Concat([]string{theme.Strong(widget.Name(name, c.Width))}, period, []string{step, simulated}))
}

// periodWords writes both ends of the period. A date or a zone that they share is written once.
func (c chart) periodWords() (from, to string) {
	since, until := c.since.In(c.Zone), c.until.In(c.Zone)
	clock := "15:04"
	if until.Sub(since) < 30*time.Minute {
		clock = time.TimeOnly
	}
	fromLayout, toLayout := time.DateOnly+" "+clock, clock+" MST"
	if since.Format("MST") != until.Format("MST") {
		fromLayout += " MST"
	}
	if since.Format(time.DateOnly) != until.Format(time.DateOnly) {
		toLayout = time.DateOnly + " " + toLayout
	}
	return since.Format(fromLayout), "to " + until.Format(toLayout)
}

// flow joins pieces in as many lines as the width calls for.
func (c chart) flow(pieces []string) []string {
	lines := widget.Flow(c.Width, pieces...)
	for i, line := range lines {
		lines[i] = widget.Cut(line, c.Width)
	}
	return lines
}

var plotStyles = map[string]widget.Style{
	timeline.Duty:        theme.Good,
	timeline.Memory:      theme.Secondary,
	timeline.Power:       theme.Accent,
	timeline.Temperature: theme.Accent,
}

// plot draws one quantity. rows is odd, so that a row is at half the height.
func (c chart) plot(p timeline.Plot, rows int) (lines []string) {
	labels := map[int]string{0: p.Format(p.Top), rows / 2: p.Format(p.Top / 2), rows - 1: p.Format(0)}
	for i, row := range widget.Area(p.Values, p.Top, c.columns, rows, plotStyles[p.Name]) {
		if i == rows-1 { // only a gap is blank in the lowest row
			row = strings.ReplaceAll(row, " ", gapGlyph)
		}
		lines = append(lines, valueAxis(labels[i])+row)
	}
	return lines
}

// gapNote says for how long a plot has no readings. It also counts gaps that are too short for a column.
func (c chart) gapNote(p timeline.Plot) string {
	var missing time.Duration
	for _, value := range p.Values {
		if !value.Known {
			missing += c.series.GetStep().AsDuration()
		}
	}
	if _, known := widget.Peak(p.Values); !known || missing == 0 {
		return ""
	}
	length := readout.RoughAge(missing)
	if missing < time.Hour && missing%time.Minute != 0 {
		length = readout.Age(missing)
	}
	return theme.Faint(strings.Repeat(gapGlyph, 3) + " no readings for " + length)
}

func valueAxis(label string) string {
	if label == "" {
		return widget.PadLeft(theme.Faint("│"), margin)
	}
	return widget.PadLeft(theme.Faint(widget.Cut(label, margin-2)+" ┤"), margin)
}

// column returns the column that shows a time.
func (c chart) column(t time.Time) int {
	share := float64(t.Sub(c.since)) / float64(max(1, c.until.Sub(c.since)))
	return min(max(int(share*float64(c.columns)+1e-9), 0), c.columns-1)
}

// timeAxis draws the line under a plot, and the labels of its ticks.
func (c chart) timeAxis() []string {
	line := slices.Repeat([]rune{'─'}, c.columns)
	var labels string
	for _, tick := range timeline.Ticks(c.since, c.until, max(2, c.columns/tickSpacing), c.Zone) {
		column := c.column(tick.Time)
		start := min(margin+column-len(tick.Label)/2, c.Width-len(tick.Label))
		if start > len(labels) {
			line[column] = '┬'
			labels = widget.Pad(labels, start) + tick.Label
		}
	}
	return []string{widget.PadLeft(theme.Faint("└"+string(line)), c.Width), labels}
}
