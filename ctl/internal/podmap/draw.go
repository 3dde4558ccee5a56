package podmap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/fleetmon/fleetmon/ctl/internal/look"
	"github.com/fleetmon/fleetmon/internal/grid"
	"github.com/fleetmon/fleetmon/internal/vocab"
)

// Title names the slice and its shape.
func (m *Map) Title() string {
	parts := []string{look.Strong(m.Slice.GetName())}
	if m.Slice.GetAcceleratorType() != "" {
		parts = append(parts, m.Slice.GetAcceleratorType())
	}
	if m.Geometry.Known() {
		parts = append(parts, look.Shape(m.Slice.GetGeometry()))
	}
	parts = append(parts, look.State(m.Slice.GetState()))
	if m.Unplaced > 0 {
		parts = append(parts, look.Warning(vocab.Count(m.Unplaced, "host")+" unplaced until a job runs"))
	}
	return strings.Join(parts, "  ")
}

// Draw returns the z-planes side by side, then a legend. If the chips do not fit
// in width by height, a cell stands for a host, a cube, or all that lies along z.
func (m *Map) Draw(width, height int) []string {
	g := m.Geometry
	if !g.Known() {
		return []string{look.Faint("no map: the slice's shape is not known")}
	}
	scales := []scale{{grid.Vector{1, 1, 1}, ""}, {g.Block, "host"}}
	if g.HasCubes() {
		scales = append(scales, scale{grid.Vector{grid.CubeSide, grid.CubeSide, grid.CubeSide}, "cube"})
	}
	coarsest := scales[len(scales)-1]
	if coarsest.unit[2] < g.Shape[2] {
		coarsest.unit[2], coarsest.name = g.Shape[2], "stack of "+coarsest.name+"s"
	}
	for _, s := range scales {
		if 2*g.Shape.Div(s.unit).Volume()/max(1, width) > height {
			continue // not worth drawing to find out
		}
		d := m.at(s)
		if lines, fits := d.planes(width); fits && len(lines) < height {
			return append(lines, d.legend())
		}
	}
	d := m.at(coarsest)
	lines, _ := d.planes(width)
	return append(lines, d.legend())
}

// scale is how many chips one cell stands for.
type scale struct {
	unit grid.Vector
	name string
}

// drawing is a map at one scale.
type drawing struct {
	scale
	geometry grid.Geometry
	size     grid.Vector
	marks    []mark
	guessed  []bool
}

func (m *Map) at(s scale) drawing {
	size := m.Geometry.Shape.Div(s.unit)
	d := drawing{s, m.Geometry, size, make([]mark, size.Volume()), make([]bool, size.Volume())}
	for i, cell := range m.Cells {
		j := size.Index(m.Geometry.Shape.At(i).Div(s.unit))
		d.marks[j], d.guessed[j] = max(d.marks[j], cell.mark()), d.guessed[j] || cell.Guessed()
	}
	return d
}

// planes sets as many planes in a row as the width takes, and says whether it takes one.
func (d drawing) planes(width int) (lines []string, fits bool) {
	const gap = 2
	planes := make([][]string, d.size[2])
	planeWidth := 0
	for z := range planes {
		planes[z] = d.plane(z)
	}
	for _, line := range planes[len(planes)-1] {
		planeWidth = max(planeWidth, ansi.StringWidth(line))
	}
	for row := range slices.Chunk(planes, max(1, (width+gap)/(planeWidth+gap))) {
		if len(lines) > 0 {
			lines = append(lines, "")
		}
		for y := range row[0] {
			var line strings.Builder
			for _, plane := range row {
				line.WriteString(plane[y] + strings.Repeat(" ", planeWidth+gap-ansi.StringWidth(plane[y])))
			}
			lines = append(lines, strings.TrimRight(line.String(), " "))
		}
	}
	return lines, planeWidth <= width
}

// border is what lies before a cell along an axis.
type border int

const (
	none border = iota
	betweenHosts
	betweenCubes
)

func (d drawing) borderBefore(axis, cell int) border {
	switch chip := cell * d.unit[axis]; {
	case cell == 0:
		return none
	case d.geometry.HasCubes() && d.unit[axis] < grid.CubeSide && chip%grid.CubeSide == 0:
		return betweenCubes
	case d.name == "" && chip%d.geometry.Block[axis] == 0:
		return betweenHosts
	default:
		return none
	}
}

// plane draws one z-plane. The axes are labelled in chips, at any scale.
func (d drawing) plane(z int) []string {
	margin := len(fmt.Sprint(d.geometry.Shape[1]-1)) + 1
	row := func(label string, cubeBorder string, cell func(x int) string, space string) string {
		var line strings.Builder
		line.WriteString(label)
		for x := range d.size[0] {
			switch d.borderBefore(0, x) {
			case betweenCubes:
				line.WriteString(cubeBorder)
			case betweenHosts:
				line.WriteString(space)
			case none:
			}
			line.WriteString(cell(x))
		}
		return line.String()
	}
	indent := strings.Repeat(" ", margin)

	var lines []string
	if d.geometry.Shape[2] > 1 {
		heading := fmt.Sprintf("z=%d", z*d.unit[2])
		if d.unit[2] > 1 {
			heading += fmt.Sprintf("-%d", (z+1)*d.unit[2]-1)
		}
		lines = append(lines, indent+look.Faint(heading))
	}
	lines = append(lines, look.Faint(strings.TrimRight(row(indent, "  ", func(x int) string {
		if x%2 == 1 {
			return "  "
		}
		return fmt.Sprintf("%-2d", x*d.unit[0])
	}, " "), " ")))
	for y := range d.size[1] {
		switch d.borderBefore(1, y) {
		case betweenCubes:
			lines = append(lines, look.Faint(row(indent, "┼─", func(int) string { return "──" }, "─")))
		case betweenHosts:
			lines = append(lines, row(indent, cubeWall, func(int) string { return "  " }, " "))
		case none:
		}
		lines = append(lines, row(look.Faint(fmt.Sprintf("%*d ", margin-1, y*d.unit[1])), cubeWall, func(x int) string {
			i := d.size.Index(grid.Vector{x, y, z})
			if d.guessed[i] {
				return marks[d.marks[i]].glyph + guessMark
			}
			return marks[d.marks[i]].glyph + " "
		}, " "))
	}
	return lines
}

var (
	cubeWall  = look.Faint("│") + " "
	guessMark = look.Faint(look.GuessMark)
)

func (d drawing) legend() string {
	var parts []string
	if d.name != "" {
		parts = append(parts, look.Faint("worst of each "+d.name+":"))
	}
	for m, shown := range marks {
		if slices.Contains(d.marks, mark(m)) {
			parts = append(parts, shown.glyph+" "+shown.meaning)
		}
	}
	if slices.Contains(d.guessed, true) {
		parts = append(parts, guessMark+" guessed")
	}
	return strings.Join(parts, "  ")
}
