package top

import (
	"path"
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/text/timespec"
)

// tallScreen is the height from which the header and the footer have a further line each.
const tallScreen = 30

// draw lays the screen out, in exactly Height lines.
func (s Screen) draw() (frame panel) {
	if s.Width < 1 || s.Height < 1 {
		return frame
	}
	bottom := s.bottom()
	room := s.Height - len(bottom)
	frame = s.overview(room)
	frame.addPanel(s.body(room - len(frame.lines)))
	if spare := room - len(frame.lines); s.hasRoomForEvents(spare) {
		frame.hasLatestEvents = true
		frame.addPanel(s.latestEvents(spare))
	}
	frame.resize(room)
	frame.add(bottom...)
	for i, line := range frame.lines {
		frame.lines[i] = widget.Cut(line, s.Width)
	}
	return frame
}

// text returns a frame as the terminal needs it.
func (s Screen) text(frame panel) string { return s.Terminal.Adapt(strings.Join(frame.lines, "\n")) }

// Print draws the fleet level of some snapshots for a pipe or a file, where nothing has to be cut to fit.
func Print(clusters []Cluster, o Options, width int) []string {
	s := newScreen(clusters, o)
	s.Width, s.Height, s.printed = width, 1<<20, true
	s.Lists[FleetLevel] = List{}
	for i := range slices.Backward(clusters) {
		focus := clusters[i].frame().GetFocus()
		if o.Slice != "" && path.Base(focus) == path.Base(o.Slice) {
			s.Lists[FleetLevel].Cursor = s.sliceKey(i, focus)
		}
	}
	s.refocus()
	frame := s.overview(s.Height)
	frame.addPanel(s.body(s.Height))
	return strings.Split(s.text(frame), "\n")
}

// bottom draws the dialog, if one is open, and the footer. The smallest screens have no footer.
func (s Screen) bottom() []string {
	switch {
	case s.dialog != nil:
		lines := append(s.dialogLines(), s.footer()...)
		return lines[:min(len(lines), s.Height)]
	case s.Height < 3:
		return nil
	default:
		return s.footer()
	}
}

// overview draws the header, the warnings and the incidents. It is the same in every view and at every level, so that
// no problem is missed while looking at one host. room is what it shares with the body.
func (s Screen) overview(room int) (p panel) {
	switch {
	case s.reader != nil && (s.reader.isHelp || !s.connected()):
		return p
	case !s.connected():
		return panel{lines: s.connecting()}
	}
	p.add(s.banner()...)
	if !s.inGap() { // totals of 0 would be false, as nothing is known
		p.addPanel(s.header())
	}
	p.add(s.sentence(theme.Warning, s.message)...)
	p.add(s.warnings()...)
	if !s.inGap() && s.reader == nil {
		p.addPanel(s.alerts(s.alertRoom(room - len(p.lines))))
	}
	return p
}

// alertRoom returns how many lines the incidents above the body may take. They get a sixth of the screen, and what the
// list of slices and its pane can spare.
func (s Screen) alertRoom(room int) int {
	least := max(1, s.Height/6)
	if s.View != SlicesView || s.Level != FleetLevel {
		return least
	}
	const titleAndHeader, comfortablePane = 2, 16
	room -= titleAndHeader + s.sliceCount()
	if s.pane() != paneHidden {
		room -= comfortablePane
	}
	return max(least, room)
}

func (s Screen) body(height int) panel {
	switch {
	case s.reader != nil:
		return s.readerPanel(height)
	case !s.connected():
		return panel{}
	case s.inGap():
		return panel{lines: s.gap()}
	case s.View != SlicesView:
		return s.records(height)
	case s.Level == FleetLevel:
		return s.fleet(height)
	case !s.canShow(s.snapshot()):
		return panel{lines: append([]string{s.titleRule("")}, s.placeholder()...)}
	case s.Level == SliceLevel:
		return s.slice(height)
	case s.Level == HostLevel:
		return s.host(height)
	default:
		return s.chip(height)
	}
}

// placeholder is shown instead of a slice or host that the snapshot does not have.
func (s Screen) placeholder() []string {
	c := s.focused()
	switch problem := timespec.Localize(c.frame().GetNotFound(), s.zone()); {
	case problem == "" && s.isSilent(c):
		return s.sentence(theme.Warning, s.about(c, "This cannot be shown until the aggregator answers"))
	case problem == "":
		return []string{theme.Faint("loading…")}
	case c.past() != nil:
		return s.sentence(theme.Warning, "Not in the fleet at that time: "+problem)
	default:
		return s.sentence(theme.Warning, "Not in the fleet now: "+problem)
	}
}

// titleRule draws the body's heading: the path to it, these facts, and its list's filter and order.
func (s Screen) titleRule(facts string) string {
	var old string
	if s.Level > FleetLevel && s.severalClusters() && s.isOutOfDate(s.focused()) {
		old = theme.Warning("out of date")
	}
	note := s.listNote()
	return widget.Rule(widget.Join(s.breadcrumbs(s.Width-widget.LineWidth(note)-7), old, facts), note, s.Width)
}

// breadcrumbs names the way to the slice, host or chip. To keep a host's name whole, it leaves out the steps
// before it.
func (s Screen) breadcrumbs(width int) string {
	root := "fleet"
	if s.severalClusters() && s.Level > FleetLevel {
		root = s.focused().Name
	}
	steps := []string{root, s.sliceName(), s.hostName(), "chip " + s.Lists[HostLevel].Cursor}[:s.Level+1]
	steps = slices.DeleteFunc(steps, func(name string) bool { return name == "" })
	const between, roomForState = " › ", 10
	fits := func() bool { return widget.LineWidth(strings.Join(steps, between)) <= width-roomForState }
	for len(steps) > 1 && steps[0] != s.hostName() && !fits() {
		steps = steps[1:]
	}
	last := len(steps) - 1
	if last == 0 {
		return theme.Strong(steps[0])
	}
	return theme.Faint(strings.Join(steps[:last], between)+between) + theme.Strong(steps[last])
}

// listNote says how the list is filtered and sorted, unless that is as at the start.
func (s Screen) listNote() string {
	var filter, faults, order string
	list := s.list()
	if list.Filter != "" {
		filter = theme.Accent("/" + widget.Name(list.Filter, 16))
	}
	if s.FaultsOnly {
		faults = theme.Accent("faults only")
	}
	if list.Order != 0 || list.Reverse {
		order = s.order().name
		if list.Reverse {
			order += ", reversed"
		}
		order = theme.Accent(order)
	}
	return widget.Join(filter, faults, order)
}

// listHeight divides the room between a list that would like so many lines and the pane below it. It returns the
// list's share, which is all if the pane is hidden or would be lower than leastPane.
func (s Screen) listHeight(room, wanted, leastPane int) int {
	const leastList = 4
	share := room * 2 / 5
	switch {
	case s.pane() == paneHidden:
		return room
	case wanted <= room-max(share, leastPane), wanted <= room-leastPane && share < 2*leastPane:
		return wanted
	case share >= leastPane:
		return room - share
	case s.pane() == paneShown:
		return min(room, max(leastList, room-leastPane))
	default:
		return room
	}
}
