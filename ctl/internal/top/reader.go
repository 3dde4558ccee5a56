package top

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/fleetmon/fleetmon/ctl/internal/render/textreport"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/ticket"
	"github.com/fleetmon/fleetmon/internal/text/timespec"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// reader shows a text that can be scrolled, in place of the view.
type reader struct {
	title string
	// The text is the help, or else the reply to request, or else lines.
	isHelp  bool
	request request
	lines   []string
	// offset is the index of the first line on the screen.
	offset int
	// isForCopying is set once the user has asked for a copy, and copied once the terminal has been sent one.
	isForCopying, copied bool
}

func (s *Screen) openHelp() { s.reader = &reader{title: "keys", isHelp: true} }

func (s *Screen) openReader(title string, r request) {
	s.reader = &reader{title: s.about(&s.Clusters[r.cluster], title), request: r}
}

func (s *Screen) openWhy() {
	if sub := s.subject; sub.slice != "" {
		s.openReader("why "+sub.slice, request{kind: getWhy, cluster: sub.cluster, slice: sub.slice})
	} else {
		s.message = "Select a row that is about a slice, and w says why its job is stuck or how it ended"
	}
}

// openDetails shows all that is known of the selection.
func (s *Screen) openDetails() {
	r, ok := s.selected()
	switch sub := s.subject; {
	case !ok:
	case sub.run != "":
		s.openReader("job "+sub.run, runRequest(sub.cluster, sub.run))
	case sub.isIncident:
		s.openReader("incident "+sub.incidents[0], incidentRequest(sub.cluster, sub.incidents[0]))
	case s.View == SlicesView:
		s.openWhy()
	default:
		title, lines := s.View.records().details(*s, r)
		s.reader = &reader{title: title, lines: lines}
	}
}

// copyTicket shows and copies the ticket of the selection's incident. For a job without one, it is the job's report.
func (s *Screen) copyTicket() {
	switch sub := s.subject; {
	case len(sub.incidents) > 0:
		s.openReader("ticket of incident "+sub.incidents[0], incidentRequest(sub.cluster, sub.incidents[0]))
	case sub.run != "":
		s.openDetails()
	default:
		s.message = "The selection has no incident, so there is no ticket to copy"
		return
	}
	s.reader.isForCopying = true
}

func (s *Screen) copySSHCommand() {
	host := s.sshHost()
	if host == "" {
		s.message = "Select a host first, and x copies its ssh command"
		return
	}
	sub := s.subject
	s.openReader("ssh to "+host, request{kind: getLocation, cluster: sub.cluster, slice: sub.slice, name: host})
	s.reader.isForCopying = true
}

// readerText returns the reader's text. If it has none yet, problem says why.
func (s Screen) readerText() (lines []string, problem string) {
	r := s.reader
	got := s.answers[r.request]
	switch reply := got.reply.(type) {
	case *fleetv1.ExplainSliceResponse:
		return s.withContext(r.request.cluster, textreport.Why(reply, s.zone())), ""
	case *fleetv1.GetIncidentResponse:
		return ticket.Lines(reply, false), ""
	case *fleetv1.GetRunResponse:
		return s.withContext(r.request.cluster, textreport.Run(reply, s.zone(), false)), ""
	case *fleetv1.LocateResponse:
		return sshCommand(reply, r.request.name)
	}
	switch {
	case r.isHelp:
		return s.help(), ""
	case r.request.kind == noRequest:
		return r.lines, ""
	case got.err == nil:
		return nil, "loading…"
	default:
		return nil, "" // readerStatus has the error
	}
}

// sshCommand returns the command for a host. A name can also look like a worker's number, which finds other hosts.
func sshCommand(found *fleetv1.LocateResponse, host string) (lines []string, problem string) {
	i := slices.IndexFunc(found.GetLocations(), func(l *fleetv1.Location) bool { return l.GetHost().GetName() == host })
	if i < 0 || found.GetLocations()[i].GetGone() {
		return nil, "This host is no longer in the fleet."
	}
	if command := ticket.SSHCommand(found.GetLocations()[i]); command != "" {
		return []string{command}, ""
	}
	return nil, "This host has no name or address that is safe to paste into a shell."
}

// takeCopy returns the text for the clipboard, once it has arrived, and only once.
func (s *Screen) takeCopy() (text string, isDue bool) {
	if s.reader == nil || !s.reader.isForCopying || s.reader.copied {
		return "", false
	}
	lines, _ := s.readerText()
	s.reader.copied = len(lines) > 0
	// There is no line break at the end, as a shell would run a pasted command at once.
	return ansi.Strip(strings.Join(lines, "\n")), s.reader.copied
}

// readerStatus returns the lines that stay above the reader's text.
func (s Screen) readerStatus() (lines []string) {
	r := s.reader
	got := s.answers[r.request]
	if got.err != nil {
		lines = s.sentence(theme.Warning, "Cannot load this: "+timespec.Localize(got.err.Error(), s.zone()))
	}
	if s.past() != nil && r.request.kind != noRequest {
		lines = append(lines, theme.Notice("This is as of now, not of the time above."))
	}
	if r.copied {
		const sent = "Sent to the clipboard. If your terminal ignores that, select the text below."
		lines = append(lines, s.sentence(theme.Good, sent)...)
	}
	return lines
}

// readerBody returns the reader's text, folded to the screen's width.
func (s Screen) readerBody() (body []string) {
	lines, problem := s.readerText()
	lines = slices.Concat(lines, withoutEmpty(problem))
	for _, note := range notesOf(s.answers[s.reader.request].reply) {
		lines = append(lines, theme.Faint("Note: "+timespec.Localize(note, s.zone())))
	}
	for _, line := range lines {
		body = append(body, widget.Fold(line, s.Width)...)
	}
	return body
}

func (s Screen) readerPanel(height int) (p panel) {
	status, body := s.readerStatus(), s.readerBody()
	p.visibleRows = max(1, height-1-len(status))
	p.firstRow = max(0, min(s.reader.offset, len(body)-p.visibleRows))
	shown := body[p.firstRow:min(len(body), p.firstRow+p.visibleRows)]
	var position string
	if len(shown) < len(body) {
		position = theme.Faint(fmt.Sprintf("lines %d-%d of %d", p.firstRow+1, p.firstRow+len(shown), len(body)))
	}
	p.add(widget.Rule(theme.Strong(s.reader.title), position, s.Width))
	p.add(status...)
	p.add(shown...)
	return p
}

func (s *Screen) pressInReader(key string) {
	switch key {
	case "esc", "q", "enter", "left", "h", "backspace", "?":
		s.reader = nil
	case "y":
		s.reader.isForCopying, s.reader.copied = true, false
	case "space":
		s.scrollReader(s.pageSize())
	default:
		s.scrollReader(moveOf(key, s.pageSize))
	}
}

func (s *Screen) scrollReader(by int) {
	s.reader.offset = max(0, s.reader.offset+by)
	s.reader.offset = s.draw().firstRow // no further than the text goes
}
