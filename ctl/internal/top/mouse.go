package top

import (
	"github.com/fleetmon/fleetmon/ctl/internal/render/podmap"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
)

// wantsMouse reports whether the terminal should send clicks to top. While it shows text to copy, they stay with the
// terminal, so that dragging selects.
func (s Screen) wantsMouse() bool { return !s.mouseOff && (s.reader == nil || !s.reader.isForCopying) }

// Click handles a click on a frame. It goes by the frame that was drawn, so it hits what the user saw.
func (s *Screen) Click(drawn panel, x, y int) {
	if s.dialog != nil {
		return
	}
	for _, z := range drawn.clickAreas {
		if x >= z.left && x < z.left+z.width && y >= z.top && y < z.top+z.height {
			s.message, s.prompt = "", prompt{}
			z.click(s, x-z.left, y-z.top)
			return
		}
	}
}

// Scroll handles a turn of the wheel: -1 for up, and +1 for down.
func (s *Screen) Scroll(direction int) {
	const linesOfText = 3
	switch {
	case s.dialog != nil:
	case s.reader != nil:
		s.scrollReader(direction * linesOfText)
	default:
		s.move(direction)
	}
}

// clickRow selects a row, or enters it if it was selected.
func (s *Screen) clickRow(key string) {
	if r, ok := s.selected(); ok && r.key == key {
		s.enter()
	} else {
		s.list().Cursor = key
	}
}

// clickMap handles a click on the map of the focused slice.
func (s *Screen) clickMap(options podmap.Options, x, y int) {
	snap := s.snapshot()
	at, found := podmap.ChipAt(snap.Grid, options, x, y)
	if found && snap.HostAt(at) != nil {
		s.clickChip(snap.HostAt(at), snap.Grid.Geometry.RankOf(at))
	}
}

// clickChip selects a chip that was clicked in a picture, or its host. A click on the selected host enters it.
func (s *Screen) clickChip(host *viewmodel.Host, chip int) {
	switch {
	case s.View != SlicesView:
		level := SliceLevel
		if isSingleHost(s.snapshot().Slice) {
			level = HostLevel
		}
		s.leaveFor(SlicesView, level)
		s.Lists[FleetLevel].Cursor = s.sliceKey(s.focus.cluster, s.snapshot().GetFocus())
		s.Lists[SliceLevel].Cursor = ""
	case s.Level == FleetLevel:
		s.openFocus()
	case s.Level == SliceLevel && s.subject.host() == host.GetName():
		s.descend()
	}
	s.Lists[SliceLevel].Filter, s.Lists[HostLevel].Filter = "", ""
	s.selectChip(host, chip)
}
