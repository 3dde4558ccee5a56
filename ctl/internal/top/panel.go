package top

import (
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
)

// panel is a part of a frame, or a whole one.
type panel struct {
	lines      []string
	clickAreas []clickArea
	// firstRow and visibleRows say which rows of the current list it shows.
	firstRow, visibleRows int
	// paneLeftOut says that the lower pane gave way to the list.
	paneLeftOut bool
	// hasLatestEvents says that a whole frame had lines to spare, and lists the latest events in them.
	hasLatestEvents bool
}

// clickArea is a rectangle of a panel, and what a click in it does. The click's position counts from its corner.
type clickArea struct {
	left, top, width, height int
	click                    func(s *Screen, x, y int)
}

func (p *panel) add(lines ...string) { p.lines = append(p.lines, lines...) }

// addPanel adds another panel below this one.
func (p *panel) addPanel(other panel) {
	for _, z := range other.clickAreas {
		z.top += len(p.lines)
		p.clickAreas = append(p.clickAreas, z)
	}
	if other.visibleRows > 0 {
		p.firstRow, p.visibleRows = other.firstRow, other.visibleRows
	}
	p.paneLeftOut = p.paneLeftOut || other.paneLeftOut
	p.add(other.lines...)
}

// addClickable adds lines that do one thing wherever they are clicked.
func (p *panel) addClickable(click func(*Screen), lines ...string) {
	area := clickArea{top: len(p.lines), width: widget.Width(lines), height: len(lines)}
	area.click = func(s *Screen, _, _ int) { click(s) }
	p.clickAreas = append(p.clickAreas, area)
	p.add(lines...)
}

// resize cuts or pads the panel to a height.
func (p *panel) resize(height int) {
	p.lines = append(p.lines, make([]string, max(0, height-len(p.lines)))...)[:height]
	for i := range p.clickAreas {
		p.clickAreas[i].height = min(p.clickAreas[i].height, height-p.clickAreas[i].top)
	}
}
