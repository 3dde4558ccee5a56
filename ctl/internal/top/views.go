package top

import (
	"slices"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/text/timespec"
)

// View is one of the tabs.
type View int

// The views, in the order of their keys.
const (
	SlicesView View = iota
	IncidentsView
	JobsView
	ProcessesView
	EventsView
	UsageView
	views
)

var viewNames = [views]string{"slices", "incidents", "jobs", "processes", "events", "usage"}

func (v View) String() string { return viewNames[v] }

// recordView is a view that is one flat list, with the selected record in a pane below it. That is every view but the
// one of the slices.
type recordView interface {
	about() viewWords
	// rows returns the records of all clusters.
	rows(Screen) []row
	orders() []order
	columns(Screen, []*row) []column
	subject(Screen, *row) subject
	// details returns the pane's title and lines. The lines may be of any length.
	details(Screen, *row) (title string, lines []string)
}

// viewWords are what the screen says of a view's list.
type viewWords struct {
	// noun names one record, and scope says which records the list has.
	noun, scope string
	// none says that there is no record at all.
	none string
}

// records returns the definition of any view but SlicesView.
func (v View) records() recordView {
	return [views]recordView{
		IncidentsView: incidentView{},
		JobsView:      jobView{},
		ProcessesView: processView{},
		EventsView:    eventView{},
		UsageView:     usageView{},
	}[v]
}

// recordSource returns the current view's list. A filter searches all its columns, also those that do not fit, and its
// hosts.
func (s Screen) recordSource() source {
	view := s.View.records()
	rows := view.rows(s)
	var columns []column
	if s.list().Filter != "" {
		columns = view.columns(s, pointers(rows))
	}
	return source{rows, func(r *row) []string {
		text := slices.Clone(view.subject(s, r).hosts)
		for _, c := range columns {
			text = append(text, c.Cell(r))
		}
		if s.severalClusters() {
			text = append(text, s.Clusters[r.cluster].Name)
		}
		return text
	}}
}

func pointers(rows []row) []*row {
	all := make([]*row, len(rows))
	for i := range rows {
		all[i] = &rows[i]
	}
	return all
}

// itemsOf returns the items of some rows.
func itemsOf[T any](rows []*row) []T {
	items := make([]T, len(rows))
	for i, r := range rows {
		items[i] = r.item.(T)
	}
	return items
}

// records draws the current view: its list, the details of the selected record, and its slice if there is room.
func (s Screen) records(height int) (p panel) {
	const leastDetails = 6
	view := s.View.records()
	words, all := view.about(), len(view.rows(s))
	rows, cursor := s.rows()
	scope := words.scope
	if s.View == UsageView {
		scope += ", by " + usageGroupings[s.usageBy]
	}
	title := theme.Strong(countOf(len(rows), all, words.noun)) + " " + scope
	if all == 0 {
		title = theme.Strong(s.View.String()) // the list may be unknown rather than empty
	}
	p.add(widget.Rule(title, s.listNote(), s.Width))
	p.add(s.listProblems()...)
	if all == 0 {
		p.add(s.whyNoRecords(words)...)
		return p
	}
	room := s.listHeight(height-len(p.lines), len(rows)+1, leastDetails)
	columns := s.withClusterColumn(view.columns(s, rows))
	p.addPanel(s.listPanel(columns, rows, cursor, room, words.noun))

	left := height - len(p.lines)
	p.paneLeftOut = s.pane() == paneHidden || left < 3
	if p.paneLeftOut || len(rows) == 0 {
		return p
	}
	heading, lines := view.details(s, rows[cursor])
	p.add(s.detailsPane(heading, s.withContext(rows[cursor].cluster, lines), left)...)
	left = height - len(p.lines)
	if left >= minPreviewHeight && s.focus.slice != "" {
		p.addPanel(s.preview(left))
	}
	return p
}

// detailsPane draws a title and as many lines as fit. Where some do not, it says how to read all.
func (s Screen) detailsPane(title string, lines []string, height int) []string {
	var folded []string
	for _, line := range lines {
		if len(folded) >= height {
			break
		}
		folded = append(folded, widget.Fold(line, s.Width)...)
	}
	var note string
	if len(folded) >= height {
		folded, note = folded[:height-1], hint("d", "shows all")
	}
	return append([]string{widget.Rule(title, note, s.Width)}, folded...)
}

func (s Screen) whyNoRecords(words viewWords) []string {
	failed := false
	for cluster := range s.Clusters {
		failed = failed || s.answers[s.listRequest(cluster)].err != nil
	}
	switch {
	case s.View == ProcessesView && s.past() != nil:
		const text = "The history has no list of processes. Open a host to see who held its chips then, " +
			"or press n for now."
		return widget.Fold(text, s.Width)
	case s.View == IncidentsView:
		return []string{theme.Faint("  " + s.noIncidents())}
	case s.isLoading():
		return []string{theme.Faint("  loading…")}
	case failed: // the list is unknown, not empty
		return nil
	default:
		return []string{theme.Faint("  " + words.none)}
	}
}

// listProblems says which clusters' lists could not be fetched, and what the others say is missing from theirs.
func (s Screen) listProblems() (lines []string) {
	var notes []string
	for i := range s.Clusters {
		c, got := &s.Clusters[i], s.answers[s.listRequest(i)]
		// The header has already said that a cluster does not answer.
		if got.err != nil && !s.isSilent(c) {
			lines = append(lines, s.cannotLoad(c, s.View, got.err)...)
		}
		for _, note := range notesOf(got.reply) {
			notes = append(notes, theme.Faint(s.about(c, timespec.Localize(note, s.zone()))))
		}
	}
	return append(lines, notes[:min(len(notes), max(1, s.Height/12))]...)
}

// cannotLoad says why a cluster has not sent its part of a view's list.
func (s Screen) cannotLoad(c *Cluster, view View, err error) []string {
	text := "Cannot load the " + view.String() + ": " + timespec.Localize(err.Error(), s.zone())
	return s.sentence(theme.Warning, s.about(c, text))
}

// labelledLine starts a line of a pane with a label. It is empty if there is no text.
func labelledLine(label, text string) string { return labelled(theme.Strong(label+":"), text) }

func withoutEmpty(lines ...string) []string {
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}
