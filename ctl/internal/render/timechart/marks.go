package timechart

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/runtext"
	"github.com/fleetmon/fleetmon/internal/present/timeline"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// How many runs, and how many incidents, get a label and a line in the list.
const (
	maxListed     = 9
	maxListedWide = 200
)

// group is the runs of a chart, or its incidents.
type group struct {
	// name is "runs" or "incidents".
	name    string
	headers [4]string
	// listed are those with a label, and all includes the rest.
	listed []entry
	all    []timeline.Mark
}

// entry is a run or an incident that has a label, which links its bar to its line in the list.
type entry struct {
	timeline.Mark
	label string
	style widget.Style
	// ending is the glyph at the end of its bar, if it has one.
	ending string
	// cells go under the group's headers: its id, when it started, how long it lasted, and what it is.
	cells [4]string
	text  string
}

func (c chart) maxListed() int {
	if c.Wide {
		return maxListedWide
	}
	return maxListed
}

func (c chart) runs() group {
	g := group{name: "runs", headers: [4]string{"RUN", "STARTED", "RAN", "OUTCOME"}}
	g.all, _ = timeline.RunMarks(c.series, math.MaxInt)
	marks, _ := timeline.RunMarks(c.series, c.maxListed())
	for i, mark := range marks {
		r := mark.Run
		e := entry{Mark: mark, label: letters(i), style: theme.Accent, text: runtext.Name(r)}
		switch r.GetOutcome() {
		case runtext.Failed:
			e.ending = theme.Fault("✗")
		case runtext.Preempted:
			e.ending = theme.Notice("⊘")
		}
		if fault := runtext.Fault(r); fault != "" {
			e.text += ": " + fault
		}
		end := cmp.Or(r.GetEndedAt(), r.GetAsOf(), timestamppb.New(c.until))
		ran := readout.RoughAge(end.AsTime().Sub(r.GetStartedAt().AsTime()))
		e.cells = [4]string{r.GetId(), c.startTime(r.GetStartedAt()), ran, theme.Verdict(r.GetOutcome())}
		g.listed = append(g.listed, e)
	}
	return g
}

// letters returns the label of the run with this index: a to z, and then aa, ab and so on.
func letters(index int) string {
	last := string(rune('a' + index%26))
	if index < 26 {
		return last
	}
	return letters(index/26-1) + last
}

func (c chart) incidents() group {
	g := group{name: "incidents", headers: [4]string{"INCIDENT", "STARTED", "LASTED", "KIND"}}
	g.all, _ = timeline.IncidentMarks(c.series, math.MaxInt)
	marks, _ := timeline.IncidentMarks(c.series, c.maxListed())
	for i, mark := range marks {
		in := mark.Incident
		e := entry{Mark: mark, label: strconv.Itoa(i + 1), style: theme.Warning, text: listing.Summary(in)}
		switch in.GetSeverity() {
		case fleetv1.Severity_SEVERITY_CRITICAL:
			e.style = theme.Fault
		case fleetv1.Severity_SEVERITY_INFO:
			e.style = theme.Notice
		}
		lasted := "open"
		if in.GetEndedAt() != nil {
			lasted = readout.RoughAge(in.GetEndedAt().AsTime().Sub(in.GetStartedAt().AsTime()))
		}
		e.cells = [4]string{in.GetId(), c.startTime(in.GetStartedAt()), lasted, e.style(in.GetKind())}
		g.listed = append(g.listed, e)
	}
	return g
}

// startTime writes a time of day, with the date unless the whole chart is of that date.
func (c chart) startTime(at *timestamppb.Timestamp) string {
	date := func(t time.Time) string { return t.In(c.Zone).Format(time.DateOnly) }
	if date(at.AsTime()) == date(c.since) && date(c.since) == date(c.until) {
		return at.AsTime().In(c.Zone).Format(time.TimeOnly)
	}
	return at.AsTime().In(c.Zone).Format("Jan _2 15:04")
}

// lanes draws a bar for each of a group under the time axis. Bars that would overlap go in separate lanes.
func (c chart) lanes(g group) (lines []string) {
	if len(g.all) == 0 {
		return nil
	}
	// A lane has one cell for each column. A cell that no bar uses is empty.
	lanes := [][]string{make([]string, c.columns)}
	for _, e := range g.listed {
		start, bar := c.bar(e)
		i := slices.IndexFunc(lanes, func(lane []string) bool { return strings.Join(lane[start:], "") == "" })
		if i < 0 {
			i, lanes = len(lanes), append(lanes, make([]string, c.columns))
		}
		copy(lanes[i][start:], bar)
	}
	c.addUnlisted(lanes[0], g)
	name := g.name
	for _, lane := range lanes {
		for i := range lane {
			lane[i] = cmp.Or(lane[i], " ")
		}
		lines = append(lines, widget.PadLeft(theme.Faint(name)+"  ", margin)+strings.Join(lane, ""))
		name = ""
	}
	return lines
}

// addUnlisted draws a thin line in a lane for each mark without a label, so that its time does not look empty.
func (c chart) addUnlisted(lane []string, g group) {
	for _, mark := range g.all {
		if slices.ContainsFunc(g.listed, func(e entry) bool { return e.Mark == mark }) {
			continue
		}
		for i := c.column(mark.Start); i <= c.column(mark.End); i++ {
			lane[i] = cmp.Or(lane[i], theme.Faint("─"))
		}
	}
}

// bar returns the column at which an entry's bar starts, and its cells. The label is always there, however short it is.
func (c chart) bar(e entry) (start int, cells []string) {
	for _, r := range e.label {
		cells = append(cells, theme.Strong(e.style(string(r))))
	}
	ending := e.ending
	if e.EndsLater {
		ending = e.style("▸")
	}
	start = c.column(e.Start)
	for start+len(cells) <= c.column(e.End) {
		cells = append(cells, e.style("━"))
	}
	switch {
	case ending == "":
	case len(cells) > len(e.label):
		cells[len(cells)-1] = ending
	default:
		cells = append(cells, ending)
	}
	return min(start, c.columns-len(cells)), cells
}

// list writes a line for each of a group that has a label, and counts the rest.
func (c chart) list(g group) []string {
	if len(g.listed) == 0 {
		return nil
	}
	rows := [][]string{append([]string{""}, g.headers[:]...)}
	for _, e := range g.listed {
		rows = append(rows, append([]string{theme.Strong(e.style(e.label))}, e.cells[:]...))
	}
	leads := align(rows)
	lines := []string{"", theme.Faint(strings.TrimRight(leads[0], " "))}
	for i, e := range g.listed {
		lines = append(lines, c.withText(leads[1+i], e.text)...)
	}
	if more := len(g.all) - len(g.listed); more > 0 {
		where := "-o wide lists them"
		if c.Wide || len(g.all) > maxListedWide {
			where = "a shorter period lists them"
		}
		lines = append(lines, theme.Faint(fmt.Sprintf("and %d more, drawn as ─; %s", more, where)))
	}
	for i := 0; i < len(lines) && !c.Wide; i++ {
		lines[i] = widget.Cut(lines[i], c.Width)
	}
	return lines
}

// align pads the cells of each column to one width, and joins each row's.
func align(rows [][]string) []string {
	lines := make([]string, len(rows))
	for column := range rows[0] {
		start := widget.Width(lines)
		for i, row := range rows {
			lines[i] = widget.Pad(lines[i], start) + row[column] + "  "
		}
	}
	width := widget.Width(lines)
	for i := range lines {
		lines[i] = widget.Pad(lines[i], width)
	}
	return lines
}

// withText puts a text after the cells of its line, or below them on a narrow screen.
func (c chart) withText(lead, text string) []string {
	const narrowest, mostLines = 28, 4
	switch {
	case c.Wide:
		return []string{lead + text}
	case c.Width-widget.LineWidth(lead) >= narrowest:
		return widget.Wrap(lead, text, c.Width, mostLines)
	default:
		return append([]string{strings.TrimRight(lead, " ")}, widget.Wrap("     ", text, c.Width, mostLines)...)
	}
}
