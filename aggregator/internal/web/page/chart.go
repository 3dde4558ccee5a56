package page

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/web/background"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/drawing"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/pagelink"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/runtext"
	"github.com/fleetmon/fleetmon/internal/present/timeline"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// chartStops is the most parts of a chart that link to their time.
	chartStops = 120
	// thinnestBar keeps a short incident or run wide enough to see and to point at.
	thinnestBar drawing.Percent = 0.6
	// narrowestLabel is the width from which a bar has its name written on it.
	narrowestLabel drawing.Percent = 8

	maxLaneRows   = 4
	laneRowPixels = 22
)

// chart is the readings of a slice or host over a window, with its runs and incidents.
type chart struct {
	of     subject
	window window

	Spans []filterLink
	// Page has the chart by itself, and waits for the history.
	Page pagelink.Address
	// Pending says that the history has yet to answer, and Problem why it could not.
	Pending bool
	Problem string

	// Period is the window in words.
	Period string
	Plots  []chartPlot
	Lanes  []lane
	Ticks  []tick
	Stops  []stop
	// TabStop is the index of the one stop that the Tab key stops at.
	TabStop int
	// Data is the part of the axis that the plots cover, and Gaps are the parts without any reading.
	Data drawing.Extent
	Gaps []drawing.Extent
	// Cursor is the time that the page shows, if that is in the past.
	Cursor *drawing.Percent
	Notes  []string
}

type chartPlot struct {
	drawing.Plot
	Name, Summary, TopLabel string
}

// lane is the runs or the incidents of a chart.
type lane struct {
	Name string
	// Count says how many there are, and links to their list.
	Count  namedLink
	Bars   []bar
	Pixels int
	// Legend names the colours that its bars have.
	Legend []swatch
}

type swatch struct{ Name, Class string }

// bar is a run or an incident on a time axis.
type bar struct {
	drawing.Extent
	Y                   int
	Label, URL, Details string
	swatch
}

func (p *pageData) newChart(of subject, w window) *chart {
	page := pagelink.Chart(of.slice, of.host).With("span", p.param("span"))
	return &chart{of: of, window: w, Spans: p.spanLinks(w.span), Page: page}
}

// draw fills in the history's answer. A click on the chart leads to the address base, at that time.
func (c *chart) draw(p *pageData, series *fleetv1.GetSeriesResponse, err error, base pagelink.Address) {
	switch {
	case errors.Is(err, background.ErrPending):
		c.Pending = true
		return
	case isUnknown(err) && p.Past == nil:
		c.Problem = "Nothing has been recorded yet."
		return
	case err != nil:
		c.Problem = sentence(err.Error())
		return
	}
	of, w := c.of, c.window
	since, until := timeline.Period(series)
	plots := withoutEmpty(timeline.Plots(series))
	// The axis takes in whole steps, so that no reading is drawn beside its time.
	axis := w.Axis
	if len(series.GetPoints()) > 0 {
		axis = drawing.Axis{Since: fleet.Earlier(w.Since, since), Until: fleet.Later(w.Until, until)}
	}
	c.Period = fmt.Sprintf("%s, in steps of %s", periodText(w.Axis), roundAge(series.GetStep().AsDuration()))
	c.Ticks, c.Data = newTicks(axis), axis.Extent(since, until, 0)
	c.Notes = timeline.Notes(series, time.UTC)
	for _, plot := range plots {
		drawn := drawing.NewPlotUpTo(plot.Values, plot.Top)
		c.Plots = append(c.Plots, chartPlot{drawn, plot.Name, plot.Summary(), plot.Format(plot.Top)})
	}
	if p.Past != nil {
		c.Cursor = new(axis.X(p.Past.At))
	}
	c.addGaps(axis, series, plots)
	c.addStops(axis, series, plots, base, p.now())
	c.TabStop = len(c.Stops) - 1
	if c.Cursor != nil {
		c.TabStop = max(0, slices.IndexFunc(c.Stops, func(s stop) bool { return s.To() >= *c.Cursor }))
	}
	c.addLanes(axis, series, of)
}

// withoutEmpty leaves out the plots that have no reading, such as that of a Spyre card's memory, unless none has any.
func withoutEmpty(plots []timeline.Plot) []timeline.Plot {
	filled := slices.DeleteFunc(slices.Clone(plots), func(plot timeline.Plot) bool {
		return !slices.ContainsFunc(plot.Values, func(r readout.Reading) bool { return r.Known })
	})
	if len(filled) == 0 {
		return plots
	}
	return filled
}

func (c *chart) addGaps(axis drawing.Axis, series *fleetv1.GetSeriesResponse, plots []timeline.Plot) {
	from := axis.Since
	endGap := func(to time.Time) {
		if to.After(from) {
			c.Gaps = append(c.Gaps, axis.Extent(from, to, 0))
		}
	}
	for i, point := range series.GetPoints() {
		if hasReading(plots, i) {
			endGap(point.GetTime().AsTime())
			from = point.GetTime().AsTime().Add(series.GetStep().AsDuration())
		}
	}
	endGap(axis.Until)
}

func (c *chart) addStops(
	axis drawing.Axis, series *fleetv1.GetSeriesResponse, plots []timeline.Plot, base pagelink.Address, now time.Time,
) {
	points, step := series.GetPoints(), series.GetStep().AsDuration()
	each := (len(points) + chartStops - 1) / chartStops
	for first := 0; first < len(points); first += each {
		end := min(first+each, len(points))
		from, to := points[first].GetTime().AsTime(), points[end-1].GetTime().AsTime().Add(step)
		middle := points[middlePoint(plots, first, end)].GetTime().AsTime().Add(step / 2)
		middle = fleet.Earlier(middle, now).Truncate(time.Second)
		lines := meanReadings(plots, first, end)
		if len(lines) == 0 {
			lines = []string{"No readings"}
		}
		details := utc(middle) + "\n" + strings.Join(lines, "\n")
		c.Stops = append(c.Stops, stop{axis.Extent(from, to, 0), base.At(middle).String(), details})
	}
}

// middlePoint returns the index of the middle one of some points. It counts only those with a reading, if any has.
func middlePoint(plots []timeline.Plot, first, end int) int {
	var known []int
	for i := first; i < end; i++ {
		if hasReading(plots, i) {
			known = append(known, i)
		}
	}
	if len(known) == 0 {
		return (first + end) / 2
	}
	return known[len(known)/2]
}

func hasReading(plots []timeline.Plot, point int) bool {
	return slices.ContainsFunc(plots, func(plot timeline.Plot) bool { return plot.Values[point].Known })
}

// meanReadings has a line for each plot that has a reading among some of its points.
func meanReadings(plots []timeline.Plot, first, end int) (lines []string) {
	for _, plot := range plots {
		var mean readout.Mean
		for _, value := range plot.Values[first:end] {
			mean.Add(value, 1)
		}
		if r := mean.Reading(); r.Known {
			lines = append(lines, plot.Name+" "+plot.Format(r.Value))
		}
	}
	return lines
}

func (c *chart) addLanes(axis drawing.Axis, series *fleetv1.GetSeriesResponse, of subject) {
	add := func(noun string, list pagelink.Address, marks []timeline.Mark, omitted int) {
		l := lane{Name: noun + "s", Count: namedLink{
			vocab.Count(len(marks)+omitted, noun), list.WithTime("since", axis.Since).WithTime("until", axis.Until),
		}}
		if omitted > 0 {
			c.Notes = append(c.Notes, fmt.Sprintf("Only the %d most notable %s are marked.", len(marks), l.Name))
		}
		extents := make([]drawing.Extent, len(marks))
		for i, mark := range marks {
			extents[i] = axis.Extent(mark.Start, mark.End, thinnestBar)
		}
		rowOf, rows := drawing.Rows(extents, maxLaneRows, thinnestBar/2)
		for i, mark := range marks {
			b := newBar(mark)
			b.Extent, b.Y = extents[i], rowOf[i]*laneRowPixels
			if b.Length < narrowestLabel {
				b.Label = ""
			}
			l.Bars = append(l.Bars, b)
			if !slices.Contains(l.Legend, b.swatch) {
				l.Legend = append(l.Legend, b.swatch)
			}
		}
		l.Pixels = rows * laneRowPixels
		c.Lanes = append(c.Lanes, l)
	}
	runs, omitted := timeline.RunMarks(series, maxMarks)
	add("job", pagelink.Runs(of.slice), runs, omitted)
	incidents, omitted := timeline.IncidentMarks(series, maxMarks)
	add("incident", pagelink.Incidents(of.slice).With("host", of.host), incidents, omitted)
}

func newBar(mark timeline.Mark) bar {
	if r := mark.Run; r != nil {
		name := r.GetOutcome()
		if r.GetBlame() != "" {
			name += " (" + vocab.Blame(r.GetBlame()) + ")"
		}
		return bar{
			swatch: swatch{name, drawing.Glyph(runStatus(r)).Class()},
			Label:  runtext.Name(r), URL: pagelink.Run(r.GetId()).String(),
			Details: runtext.Name(r) + "\nIt " + runtext.Result(r) + "\nStarted " + utc(r.GetStartedAt().AsTime()),
		}
	}
	in := mark.Incident
	return bar{
		swatch: severitySwatch(in),
		Label:  in.GetKind(), URL: pagelink.Incident(in.GetId()).String(),
		Details: in.GetKind() + ": " + vocab.Word(in.GetSeverity()) + "\n" + in.GetSummary() +
			"\nOpened " + utc(in.GetStartedAt().AsTime()),
	}
}

func severitySwatch(in *fleetv1.Incident) swatch {
	return swatch{vocab.Word(in.GetSeverity()), drawing.Glyph(severityStatus(in)).Class()}
}

// chartPage shows the chart by itself. It needs no script, and the slice or host may be long gone.
func (s *site) chartPage(p *pageData) error {
	of := subject{p.param("slice"), p.param("host")}
	if of == (subject{}) {
		return errors.New("name a slice or a host, as in history?slice=train or history?host=train-w-5")
	}
	p.Refresh = slowRefresh
	if err := s.read(p, noScreen); err != nil {
		return err
	}
	w, err := p.window(time.Time{})
	if err != nil {
		return err
	}
	r, err := s.readRecord(p.ctx, of, w)
	if err != nil {
		return err
	}
	of = subject{r.series.GetSlice(), r.series.GetHost()}
	name, page := of.slice, pagelink.Slice(of.slice)
	if of.host != "" {
		name, page = of.host, pagelink.Host(of.slice, of.host, "")
	}
	p.Chart = p.newChart(of, w)
	p.Chart.draw(p, r.series, nil, page.With("span", p.param("span")))
	p.template, p.Title = "history", "History of "+name
	p.Crumbs = []namedLink{{name, page.With("at", lastSeen)}}
	return nil
}
