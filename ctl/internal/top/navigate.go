package top

import (
	"slices"
	"strconv"

	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// backStackEntry is a place that the user left for another view.
type backStackEntry struct {
	from place
	// arrivedAt is the level that the user came to. Esc returns from there, and not from the levels below it.
	arrivedAt Level
}

const maxBackStack = 32

// leaveFor goes to a view and a level, and remembers the way back.
func (s *Screen) leaveFor(view View, level Level) {
	s.backStack = append(s.backStack[max(0, len(s.backStack)-maxBackStack+1):], backStackEntry{s.place, level})
	s.View, s.Level = view, level
}

// switchTo shows a view's list.
func (s *Screen) switchTo(view View) {
	if s.View != view || s.Level != FleetLevel {
		s.leaveFor(view, FleetLevel)
	}
}

// leave clears the filter, or goes back one step.
func (s *Screen) leave() {
	last := len(s.backStack) - 1
	switch list := s.list(); {
	case list.Filter != "":
		list.Filter = ""
	case last >= 0 && s.Level <= s.backStack[last].arrivedAt:
		s.place, s.backStack = s.backStack[last].from, s.backStack[:last]
	case s.Level == FleetLevel:
		list.Cursor = ""
	case s.Level == HostLevel && s.hostName() == "":
		s.Level = FleetLevel
	default:
		s.Level--
	}
}

// enter goes to what the selected row stands for.
func (s *Screen) enter() {
	r, ok := s.selected()
	if !ok {
		return
	}
	s.list().Cursor = r.key
	switch {
	case s.View != SlicesView:
		s.goToSubject()
	case s.Level == FleetLevel:
		s.enterSlice(sliceOf(r))
	case s.Level < ChipLevel:
		s.descend()
	default:
		neighbours, _ := s.snapshot().Neighbours(s.chipIndex())
		if n := neighbours[r.index]; n.Host != nil {
			s.selectChip(n.Host, n.Chip)
		}
	}
}

// openFocus goes to the slice that the focused snapshot is about.
func (s *Screen) openFocus() {
	if snap := s.snapshot(); snap.Slice != nil {
		s.Lists[FleetLevel].Cursor = s.sliceKey(s.focus.cluster, snap.GetFocus())
		s.enterSlice(snap.Slice)
	}
}

// isSingleHost reports whether a slice is one host with no grid, as a Spyre host is. top skips the slice level for it.
func isSingleHost(line *fleetv1.ScreenSlice) bool {
	return line.GetSlice().GetGeometry() == nil && line.GetSlice().GetHostsExpected() == 1
}

func (s *Screen) enterSlice(line *fleetv1.ScreenSlice) {
	s.descend()
	if isSingleHost(line) {
		s.descend()
	}
}

// descend goes down a level.
func (s *Screen) descend() {
	s.Level++
	s.Lists[s.Level].reset("")
}

// reset clears a list's filter and sets its cursor. It keeps the order.
func (l *List) reset(cursor string) { l.Cursor, l.Filter, l.First = cursor, "", 0 }

// selectChip moves the path to a chip of the focused slice.
func (s *Screen) selectChip(host *viewmodel.Host, chip int) {
	if !isSingleHost(s.snapshot().Slice) {
		s.Lists[SliceLevel].Cursor = host.Key
	}
	s.Lists[HostLevel].Cursor, s.Lists[ChipLevel].Cursor = strconv.Itoa(chip), ""
}

// goToSubject goes from a record to its host, with its chip selected. If it has several hosts or none, it goes to the
// slice.
func (s *Screen) goToSubject() {
	sub := s.subject
	line := s.Clusters[sub.cluster].slice(sub.slice)
	switch {
	case sub.slice == "":
		s.openDetails()
		return
	case line == nil:
		s.message = "The fleet has no slice named " + sub.slice + " at the time shown"
		return
	}
	level := SliceLevel
	if sub.host() != "" || isSingleHost(line) {
		level = HostLevel
	}
	s.leaveFor(SlicesView, level)
	var host, chip string
	if len(sub.hosts) > 0 {
		host = rowKey(sub.hosts[0], "")
	}
	switch {
	case sub.chip != nil:
		chip = number(sub.chip)
	case sub.pid != nil:
		chip = pidCursor(sub.pid)
	}
	s.Lists[FleetLevel].Cursor = s.sliceKey(sub.cluster, sub.slice)
	s.Lists[SliceLevel].reset(host)
	s.Lists[HostLevel].reset(chip)
}

// pidCursor is a cursor that stands for the first chip that a process holds.
func pidCursor(pid *uint32) string { return "pid " + number(pid) }

// firstChip returns the row to select on a host, if the cursor names no chip: one that its process holds, or the worst.
func firstChip(rows []*row, cursor string) int {
	isHeld := func(r *row) bool {
		chip := r.item.(*fleetv1.ChipSheet).GetChip()
		return chip != nil && pidCursor(chip.Pid) == cursor
	}
	if i := slices.IndexFunc(rows, isHeld); i >= 0 {
		return i
	}
	return slices.Index(rows, slices.MaxFunc(rows, func(a, b *row) int { return a.urgency - b.urgency }))
}

// showIncident goes to the view of the incidents, and selects one.
func (s *Screen) showIncident(key string) {
	s.switchTo(IncidentsView)
	s.Records[IncidentsView].reset(key)
}

func (c Controls) chipIndex() int {
	index, _ := strconv.Atoi(c.Lists[HostLevel].Cursor)
	return index
}
