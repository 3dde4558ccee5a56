package top

import (
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/hostlist"
	"github.com/fleetmon/fleetmon/internal/present/ticket"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type event = *fleetv1.Event

// eventView lists what happened in the day before the time shown, as fleetctl events does, but with the latest first.
type eventView struct{}

func (eventView) about() viewWords {
	return viewWords{noun: "event", scope: "in the last 24 h", none: "Nothing happened in the last 24 h"}
}

func (eventView) rows(s Screen) (rows []row) {
	for cluster := range s.Clusters {
		reply, _ := replyTo[*fleetv1.ListEventsResponse](s, s.eventsRequest(cluster))
		for i, e := range reply.GetEvents() {
			// An event has no id of its own.
			when := e.GetTime().AsTime().Format(time.RFC3339Nano)
			key := rowKey(when, e.GetId(), e.GetKind(), e.GetChange(), e.GetSlice(), e.GetSummary(),
				s.Clusters[cluster].Name, strings.Join(e.GetHosts(), " "))
			r := row{cluster: cluster, index: -i, key: key, item: e}
			if e.GetSeverity() > fleetv1.Severity_SEVERITY_INFO {
				r.urgency = int(e.GetSeverity())
			}
			rows = append(rows, r)
		}
	}
	return rows
}

func (eventView) orders() []order {
	return []order{
		byNumber("newest first", "TIME", func(e event) float64 { return float64(e.GetTime().AsTime().UnixMicro()) }),
		{name: byWorst.name, header: "SEVERITY", compare: byWorst.compare},
		byText("by kind", "EVENT", event.GetKind),
		byText("by slice", "SLICE", event.GetSlice),
	}
}

func (eventView) columns(s Screen, _ []*row) []column {
	pick := columnsOf(listing.Events.Columns)
	when := pick("TIME", 0)
	if s.Width < 120 { // within a day, the time of day is enough
		when.Cell = cellOf(func(e event) string { return e.GetTime().AsTime().Format(time.TimeOnly) })
	}
	return []column{
		when,
		pick("ID", 5),
		pick("EVENT", 0),
		pick("SEVERITY", 3),
		s.shortened(pick("SLICE", 1)),
		pick("USERS", 4),
		prose(pick("SUMMARY", 0)),
	}
}

func (eventView) subject(s Screen, r *row) subject {
	e := r.item.(event)
	sub := subject{cluster: r.cluster, slice: s.Clusters[r.cluster].fullSliceName(e.GetSlice()), hosts: e.GetHosts()}
	if e.GetId() != "" {
		sub.incidents, sub.isIncident = []string{e.GetId()}, true
	}
	return sub
}

func (eventView) details(s Screen, r *row) (title string, lines []string) {
	e := r.item.(event)
	title = widget.Join(theme.Strong(ticket.EventName(e)), s.timeInFull(e.GetTime().AsTime()))
	return title, withoutEmpty(
		e.GetSummary(),
		labelledLine("Slice", e.GetSlice()),
		labelledLine("Hosts", strings.Join(hostlist.Fold(e.GetHosts()), ", ")),
		labelledLine("Users", strings.Join(e.GetUsers(), ", ")),
		labelledLine("Incident", e.GetId()),
	)
}

// hasRoomForEvents reports whether the lines that a tall screen has to spare below its body should list events.
func (s Screen) hasRoomForEvents(spare int) bool {
	const leastLines = 5
	if s.Height < tallScreen || spare < leastLines || s.reader != nil || s.View == EventsView {
		return false
	}
	// A body that is still loading will need the lines itself.
	return s.connected() && !s.inGap() && !s.isLoading() && s.canShow(s.snapshot())
}

// latestEvents draws as many of the latest events as fit.
func (s Screen) latestEvents(height int) (p panel) {
	var view eventView
	lines := []string{widget.Rule(theme.Strong("latest events"), hint("5", "shows all"), s.Width)}
	answered, loading := 0, false
	for i := range s.Clusters {
		switch c, got := &s.Clusters[i], s.answers[s.eventsRequest(i)]; {
		case got.err != nil && !s.isSilent(c):
			lines = append(lines, s.cannotLoad(c, EventsView, got.err)...)
		case got.err == nil && got.reply != nil:
			answered++
		case !s.isSilent(c):
			loading = true
		}
	}
	rows := pointers(view.rows(s))
	view.orders()[0].sort(rows, false)
	rows = rows[:max(0, min(len(rows), height-len(lines)-1))]
	switch {
	case len(rows) > 0:
		t := table{Columns: s.withClusterColumn(view.columns(s, rows)), Rows: rows, Cursor: -1, Faint: s.isOldRow}
		lines = append(lines, t.Draw(s.Width, len(rows)+1)...)
	case answered == len(s.Clusters):
		lines = append(lines, theme.Faint("  "+view.about().none))
	case loading:
		lines = append(lines, theme.Faint("  loading…"))
	}
	p.addClickable(func(s *Screen) { s.switchTo(EventsView) }, lines...)
	return p
}
