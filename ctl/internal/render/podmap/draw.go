package podmap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
)

// Options say how to draw a grid.
type Options struct {
	Width, Height int
	ColourMode    viewmodel.ColourMode
	Zoom          Zoom
	// Selected is highlighted, and stays visible at any zoom.
	Selected viewmodel.Box
}

// Draw returns the z-planes side by side, then a legend. If the chips do not fit,
// a cell stands for a host, a cube or more, and shows the worst of them.
func Draw(g viewmodel.Grid, o Options) []string {
	if !g.Geometry.Known() {
		return []string{theme.Faint("no map: the slice's shape is not known")}
	}
	d := drawing{layout: chooseLayout(g.Geometry, o), Options: o}
	d.cells = d.mergeCells(g.Cells)
	d.allGuessed = allGuessed(g.Cells)
	return append(d.planes(), d.legend())
}

type drawing struct {
	layout
	Options
	cells []viewmodel.Cell
	// allGuessed says that no position is known. The legend then says so once, and no cell is marked.
	allGuessed bool
}

func allGuessed(cells []viewmodel.Cell) bool {
	return !slices.ContainsFunc(cells, func(c viewmodel.Cell) bool { return !c.Guessed && c.Status != viewmodel.Hole })
}

// onlyGuessMark reports whether a cell shows the mark of a guessed position in place of its status. A fault always
// shows.
func (d *drawing) onlyGuessMark(c viewmodel.Cell) bool {
	return c.Guessed && !d.allGuessed && c.Status <= viewmodel.OK
}

// mergeCells combines the chips' cells into one cell for each unit of the layout's scale.
func (l layout) mergeCells(chips []viewmodel.Cell) []viewmodel.Cell {
	if l.name == "" {
		return chips
	}
	cells, begun := make([]viewmodel.Cell, l.size.Volume()), make([]bool, l.size.Volume())
	shape := l.geometry.Shape
	for row := range shape[1] * shape[2] {
		start := l.size.Index(grid.Vector{0, row % shape[1], row / shape[1]}.Div(l.unit))
		for x, state := range chips[row*shape[0]:][:shape[0]] {
			i := start + x/l.unit[0]
			if begun[i] {
				state = worstOf(cells[i], state)
			}
			cells[i], begun[i] = state, true
		}
	}
	return cells
}

// planesInEachRow spreads the planes evenly over as few rows as the width allows.
func (l layout) planesInEachRow(width int) int {
	count, most := l.end[2]-l.first[2], max(1, l.planesInRow(width))
	rows := (count + most - 1) / most
	return (count + rows - 1) / rows
}

// planes draws the planes, in rows.
func (d drawing) planes() (lines []string) {
	inRow := d.planesInEachRow(d.Width)
	for z := d.first[2]; z < d.end[2]; z += inRow {
		if len(lines) > 0 && d.spacing == roomy {
			lines = append(lines, "")
		}
		lines = append(lines, d.rowOfPlanes(z, min(z+inRow, d.end[2]))...)
	}
	return lines
}

// rowOfPlanes draws the planes from first to before end side by side. The axes are labelled in chips at any scale.
func (d drawing) rowOfPlanes(first, end int) (lines []string) {
	indent, width := strings.Repeat(" ", d.margin()), d.planeWidth()
	across := func(label string, part func(z int) (text string, width int)) string {
		var line strings.Builder
		for z := first; z < end; z++ {
			if z == first || d.spacing == roomy {
				line.WriteString(label)
			}
			text, used := part(z)
			line.WriteString(text + strings.Repeat(" ", width+planeGap-used))
		}
		return strings.TrimRight(line.String(), " ")
	}
	same := func(cubeBorder, space string, cell func(x int) string) string {
		text, used := d.row(cubeBorder, space, cell)
		return across(indent, func(int) (string, int) { return text, used })
	}

	if d.geometry.Shape[2] > 1 {
		lines = append(lines, theme.Faint(across(indent, func(z int) (string, int) {
			return d.heading(z), len(d.heading(z))
		})))
	}
	if d.spacing != dense {
		lines = append(lines, theme.Faint(same("  ", " ", d.xLabel)))
	}
	wall := cubeSeparator
	if d.spacing == dense && d.name == "" {
		wall = strings.TrimRight(cubeSeparator, " ")
	} else if d.spacing == dense {
		wall = " "
	}
	for y := d.first[1]; y < d.end[1]; y++ {
		switch border := d.borderBefore(1, y); {
		case d.spacing != roomy:
		case border == betweenCubes:
			lines = append(lines, theme.Faint(same("┼─", "─", func(int) string { return "──" })))
		case border == betweenHosts:
			lines = append(lines, same(wall, " ", func(int) string { return "  " }))
		}
		label := theme.Faint(fmt.Sprintf("%*d ", d.margin()-1, y*d.unit[1]))
		lines = append(lines, across(label, func(z int) (string, int) {
			text, used := d.row(wall, " ", func(x int) string { return d.cell(grid.Vector{x, y, z}) })
			return mergeRuns(text), used
		}))
	}
	return lines
}

// xLabel labels every other column, up to coordinate 99.
func (d *drawing) xLabel(x int) string {
	if chip := x * d.unit[0]; x%2 == 0 && chip < 100 {
		return fmt.Sprintf("%-2d", chip)
	}
	return "  "
}

// row draws one line of one plane.
func (d *drawing) row(cubeBorder, space string, cell func(x int) string) (text string, width int) {
	var line strings.Builder
	for x := d.first[0]; x < d.end[0]; x++ {
		switch d.borderBefore(0, x) {
		case betweenCubes:
			line.WriteString(cubeBorder)
		case betweenHosts:
			line.WriteString(space)
		case none:
		}
		line.WriteString(cell(x))
		width += d.gapBefore(x) + d.cellWidth()
	}
	return line.String(), width
}

var (
	cubeSeparator = theme.Faint("│") + " "
	guessMark     = theme.Faint(readout.GuessMark)
)

// These escape codes are used directly, because styling each of a pod's cells with lipgloss is too slow.
const bold, faint, underline, reverse, reset = "\x1b[1m", "\x1b[2m", "\x1b[4m", "\x1b[7m", "\x1b[m"

func (d *drawing) cell(at grid.Vector) string {
	state := d.cells[d.size.Index(at)]
	glyph, after := CellGlyph(d.ColourMode, state), " "
	if d.spacing == dense {
		after = ""
	}
	switch {
	case !state.Guessed || d.allGuessed:
	case d.onlyGuessMark(state):
		glyph = guessMark
	case d.spacing == dense:
		glyph = underline + glyph + reset
	default:
		after = guessMark
	}
	switch {
	case d.selected(at) && d.ColourMode.Reading(state).Known: // in reverse, a full bar would look empty
		return bold + underline + ansi.Strip(glyph) + reset + after
	case d.selected(at) && after == " " && d.selected(at.Add(grid.Vector{1, 0, 0})):
		return reverse + strings.TrimSuffix(glyph, reset) + after + reset
	case d.selected(at):
		return reverse + glyph + reset + after
	case state.Status <= viewmodel.OK && d.ColourMode == viewmodel.ByHealth && d.shaded(at[1]):
		return faint + strings.TrimSuffix(glyph, reset) + reset + after
	default:
		return glyph + after
	}
}

// mergeRuns removes the reset and the repeated style between adjacent cells of the same style. The terminal library
// then has far fewer escape codes to parse.
func mergeRuns(row string) string {
	var out strings.Builder
	out.Grow(len(row))
	for open := ""; ; {
		cell, rest, styled := strings.Cut(row, reset)
		start := max(0, strings.IndexByte(cell, '\x1b'))
		end := start
		for strings.HasPrefix(cell[end:], "\x1b[") {
			end += strings.IndexByte(cell[end:], 'm') + 1
		}
		// Do not extend a reverse or underline style, as it would show on the space between the cells.
		codes := cell[start:end]
		if styled && codes == open && strings.Trim(cell[:start], " ") == "" && !strings.Contains(codes, reverse) &&
			!strings.Contains(codes, underline) {
			out.WriteString(cell[:start])
			out.WriteString(cell[end:])
		} else {
			if open != "" {
				out.WriteString(reset)
			}
			out.WriteString(cell)
		}
		if !styled {
			return out.String()
		}
		open, row = codes, rest
	}
}

func (d *drawing) selected(cell grid.Vector) bool {
	for axis, at := range cell {
		box, unit := &d.Selected, d.unit[axis]
		if box.Size[axis] == 0 || at*unit >= box.Origin[axis]+box.Size[axis] || (at+1)*unit <= box.Origin[axis] {
			return false
		}
	}
	return true
}

// legend explains the symbols that are on the map. The note about cropped cells comes first, so that a narrow screen
// does not cut it off.
func (d drawing) legend() string {
	var seen [viewmodel.StatusCount]bool
	var ramped, guessed bool
	hidden := 0
	cropped := d.first != grid.Vector{} || d.end != d.size
	for i, cell := range d.cells {
		if cropped && !d.shows(d.size.At(i)) {
			if cell.Status >= viewmodel.Degraded {
				hidden++
			}
			continue
		}
		guessed = guessed || cell.Guessed
		if d.onlyGuessMark(cell) {
			continue
		}
		onRamp := d.ColourMode.Reading(cell).Known
		ramped = ramped || onRamp
		seen[cell.Status] = seen[cell.Status] || !onRamp
	}

	var parts []string
	switch {
	case hidden > 0:
		parts = append(parts, theme.Fault(fmt.Sprintf("%d faulty, off screen", hidden)))
	case cropped:
		parts = append(parts, theme.Faint("part of the slice"))
	}
	if d.name != "" {
		shown := [...]string{"worst", "idlest", "fullest"}[d.ColourMode]
		parts = append(parts, theme.Faint(shown+" of each "+d.name+":"))
	}
	if ramped {
		parts = append(parts, d.ColourMode.String()+" 0 "+strings.Join(ramp[:], "")+" 100%")
	}
	for m := range viewmodel.StatusCount {
		if seen[m] {
			parts = append(parts, Glyph(m)+" "+m.String())
		}
	}
	switch {
	case guessed && d.allGuessed:
		parts = append(parts, theme.Faint("all positions are guessed ("+readout.GuessMark+") until a job runs"))
	case guessed:
		parts = append(parts, guessMark+" position guessed")
	}
	if d.ColourMode == viewmodel.ByHealth && d.striped() {
		rows := "cubes"
		if d.name == "" {
			rows = "hosts"
		}
		parts = append(parts, theme.Faint("each stripe is a row of "+rows))
	}
	return strings.Join(parts, "  ")
}
