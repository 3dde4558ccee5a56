package drawing

import (
	"fmt"
	"strconv"

	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
)

// The gap between two hosts, the extra gap between two cubes, and the margin that holds the axes.
const hostGap, cubeGap, margin = 4, 4, 12

// Plane is the drawing of the chips at one z. Chips that look alike share a path, which keeps a pod's page small.
type Plane struct {
	Z int
	// Width and Height are in the units of the paths.
	Width, Height int
	// Strokes are in the order of drawing.
	Strokes []Stroke
	// Blocks has one entry for each host's position, with x varying fastest.
	Blocks []Block
	Ticks  []Tick
	// Worst is the plane's worst status, and Count is the number of chips that have it.
	Worst viewmodel.Status
	Count int
}

// Stroke is a path and its class.
type Stroke struct{ Class, Path string }

// Block is the place of one host.
type Block struct {
	Origin               grid.Vector
	X, Y, Width, Height  int
	Worst                viewmodel.Status
	Guessed, Highlighted bool
}

// Tick is a number on an axis.
type Tick struct{ X, Y, Value int }

// Picture is a slice, and how to draw it.
type Picture struct {
	viewmodel.Grid
	ColourMode viewmodel.ColourMode
	// Hosts and Chips are the ones to highlight. A host is identified by the origin of its block.
	Hosts, Chips map[grid.Vector]bool
}

// offset is where a coordinate begins along x or y.
func (p Picture) offset(axis, at int) int {
	offset := margin + at*cellSize + at/p.Geometry.Block[axis]*hostGap
	if p.Geometry.HasCubes() {
		offset += at / grid.CubeSide * cubeGap
	}
	return offset
}

// frame is a rectangle around some chips of a plane.
func (p Picture) frame(origin, size grid.Vector, pad int) (x, y, width, height int) {
	x, y = p.offset(0, origin[0])-pad, p.offset(1, origin[1])-pad
	width = p.offset(0, origin[0]+size[0]-1) + cellSize + pad - x
	height = p.offset(1, origin[1]+size[1]-1) + cellSize + pad - y
	return x, y, width, height
}

func rectangle(path []byte, x, y, width, height int) []byte {
	return fmt.Appendf(path, "M%d %dh%dv%dh-%dz", x, y, width, height, width)
}

func circle(path []byte, x, y, radius int) []byte {
	return fmt.Appendf(path, "M%d %da%[3]d %[3]d 0 1 0 %[4]d 0a%[3]d %[3]d 0 1 0-%[4]d 0z",
		x-radius, y, radius, 2*radius)
}

// Plane draws the chips at one z. In a thumbnail a chip is tiny, so each fault gets a ring around it.
func (p Picture) Plane(z int, thumbnail bool) Plane {
	shape := p.Geometry.Shape
	plane := Plane{
		Z:      z,
		Width:  p.offset(0, shape[0]-1) + cellSize + margin/2,
		Height: p.offset(1, shape[1]-1) + cellSize + margin/2,
	}
	plane.Blocks = p.blocks(z)
	plane.add("cube", p.cubes())
	p.outline(&plane, thumbnail)

	var paths [glyphs][]byte
	var highlighted []byte
	for i := range shape[0] * shape[1] {
		at := shape.At(i + z*shape[0]*shape[1])
		cell, x, y := p.Cells[shape.Index(at)], p.offset(0, at[0]), p.offset(1, at[1])
		g := GlyphOf(cell, p.ColourMode)
		path := strconv.AppendInt(append(paths[g], 'M'), int64(x), 10)
		paths[g] = append(strconv.AppendInt(append(path, ' '), int64(y), 10), shapes[g].path...)
		if cell.Status > plane.Worst {
			plane.Worst, plane.Count = cell.Status, 0
		}
		if cell.Status == plane.Worst {
			plane.Count++
		}
		if p.Chips[at] && !thumbnail {
			highlighted = rectangle(highlighted, x, y, cellSize, cellSize)
		}
	}
	for g, path := range paths {
		plane.add("chips "+Glyph(g).Class(), path)
	}
	plane.add("marked", highlighted)
	if thumbnail {
		plane.ringFaults()
	} else {
		plane.Ticks = p.ticks()
	}
	return plane
}

func (p *Plane) add(class string, path []byte) {
	if len(path) > 0 {
		p.Strokes = append(p.Strokes, Stroke{class, string(path)})
	}
}

func (p Picture) blocks(z int) (blocks []Block) {
	g := p.Geometry
	flat, across := grid.Vector{g.Block[0], g.Block[1], 1}, g.Shape.Div(g.Block)
	for i := range across[0] * across[1] {
		corner := across.At(i).Mul(flat).Add(grid.Vector{0, 0, z})
		b := Block{Origin: g.Chip(g.BlockOf(corner), 0)}
		b.Highlighted = p.Hosts[b.Origin]
		b.X, b.Y, b.Width, b.Height = p.frame(corner, flat, 1)
		for rank := range flat.Volume() {
			cell := p.Cells[g.Shape.Index(corner.Add(flat.At(rank)))]
			b.Worst, b.Guessed = max(b.Worst, cell.Status), b.Guessed || cell.Guessed
		}
		blocks = append(blocks, b)
	}
	return blocks
}

func (p Picture) cubes() (path []byte) {
	if !p.Geometry.HasCubes() {
		return nil
	}
	side := grid.Vector{grid.CubeSide, grid.CubeSide, grid.CubeSide}
	across := p.Geometry.Shape.Div(side)
	for i := range across[0] * across[1] {
		x, y, width, height := p.frame(across.At(i).Mul(side), side, 3)
		path = rectangle(path, x, y, width, height)
	}
	return path
}

// outline draws the hosts' outlines. A thumbnail gets only the guessed and highlighted ones, as the rest would blur the
// chips.
func (p Picture) outline(plane *Plane, thumbnail bool) {
	var known, guessed, highlighted []byte
	for _, b := range plane.Blocks {
		switch {
		case b.Guessed:
			guessed = rectangle(guessed, b.X, b.Y, b.Width, b.Height)
		case b.Worst != viewmodel.Hole && !thumbnail:
			known = rectangle(known, b.X, b.Y, b.Width, b.Height)
		}
		if b.Highlighted {
			highlighted = rectangle(highlighted, b.X-1, b.Y-1, b.Width+2, b.Height+2)
		}
	}
	plane.add("block", known)
	plane.add("guessed", guessed)
	plane.add("marked", highlighted)
}

// ringFaults draws a ring around the plane's worst blocks, unless there are so many that they are obvious.
func (p *Plane) ringFaults() {
	const most, radius = 8, 4 * cellSize
	var rings []byte
	count := 0
	for _, b := range p.Blocks {
		if b.Worst == p.Worst && b.Worst.NeedsAttention() {
			rings = circle(rings, b.X+b.Width/2, b.Y+b.Height/2, radius)
			count++
		}
	}
	if count <= most {
		p.add("ring "+Glyph(p.Worst).Class(), rings)
	}
}

func (p Picture) ticks() (ticks []Tick) {
	const line = margin/2 - 1
	g := p.Geometry
	for x := 0; x < g.Shape[0]; x += g.Block[0] {
		ticks = append(ticks, Tick{p.offset(0, x) + cellSize/2, line, x})
	}
	for y := 0; y < g.Shape[1]; y += g.Block[1] {
		ticks = append(ticks, Tick{line, p.offset(1, y) + cellSize/2, y})
	}
	return ticks
}

// Legend lists the glyphs in use.
func (p Picture) Legend() []LegendEntry {
	drawn := make([]Glyph, len(p.Cells))
	for i, cell := range p.Cells {
		drawn[i] = GlyphOf(cell, p.ColourMode)
	}
	return Percentages.Legend(drawn)
}
