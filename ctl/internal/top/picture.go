package top

import (
	"github.com/fleetmon/fleetmon/ctl/internal/render/podmap"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
)

// picture draws the focused slice's map, or the cards of a host that has no coordinates.
func (s Screen) picture(height int, selected viewmodel.Box) (p panel) {
	switch snap := s.snapshot(); {
	case snap.Grid.Geometry.Known():
		options := podmap.Options{
			Width: s.Width, Height: height, ColourMode: s.ColourMode, Zoom: s.Zoom, Selected: selected,
		}
		p.add(podmap.Draw(snap.Grid, options)...)
		click := func(s *Screen, x, y int) { s.clickMap(options, x, y) }
		p.clickAreas = []clickArea{{width: s.Width, height: len(p.lines), click: click}}
	case snap.GetSheet() != nil && (isSingleHost(snap.Slice) || s.Level >= HostLevel):
		p = s.cards(height)
	}
	return p
}

func (s Screen) zoomNote() string {
	if s.Zoom == podmap.Fit || !s.snapshot().Grid.Geometry.Known() {
		return ""
	}
	return theme.Accent("zoom: " + s.Zoom.String() + " in each cell")
}

// pictureAndTable puts a table of so many rows below a picture. The chart of the slice's recent duty takes the lines
// that they leave, or else the room to the right of the picture.
func (s Screen) pictureAndTable(picture panel, rows int, drawTable func(height int) panel, height int) (p panel) {
	const gap, narrowest, lowest, lowestBelow = 4, 35, 4, 7
	spare := height - len(picture.lines) - 1 - (rows + 1)
	hasChart := s.snapshot().Slice.GetDuty() != nil && s.pane() != paneHidden
	column, tall := widget.Width(picture.lines)+gap, len(picture.lines)+max(0, spare)
	beside := hasChart && spare < lowestBelow && len(picture.lines) > 0 && s.Width-column >= narrowest && tall >= lowest
	if beside {
		picture.lines = widget.Beside(picture.lines, s.dutyChart(s.Width-column, tall), column)
	}
	p.addPanel(picture)
	if len(p.lines) > 0 && height-len(p.lines) > min(rows+1, 8) {
		p.add("")
	}
	p.addPanel(drawTable(height - len(p.lines)))
	if hasChart && !beside && spare >= lowest {
		p.add("")
		p.add(s.dutyChart(s.Width, height-len(p.lines))...)
	}
	return p
}

func (s Screen) dutyChart(width, height int) []string {
	snap := s.snapshot()
	title := widget.Join(theme.Faint("duty, last 5 min"), fact("median chip", snap.MedianDuty.In("%")))
	return widget.Chart(title, viewmodel.Series(snap.Slice.GetDuty()), 100, width, height, theme.Good)
}
