// Package podmap lays a slice's chips out by their coordinates, and draws them.
package podmap

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/fleet/condition"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Map is one slice's grid.
type Map struct {
	Slice    *fleetv1.Slice
	Geometry grid.Geometry
	// Positions holds every position, with x varying fastest. It is empty if the shape is not known.
	Positions []Position
	// Unplaced counts the hosts that have reported, and have no position.
	Unplaced int
}

// Position is the host and the chip at one coordinate. Both are nil in a hole.
type Position struct {
	Host *fleetv1.Host
	Chip *fleetv1.Chip
}

// New lays out the slice that a frame is focused on, or returns nil if there is none.
func New(frame *fleetv1.WatchResponse) *Map {
	i := slices.IndexFunc(frame.GetSlices(), func(s *fleetv1.Slice) bool { return s.GetName() == frame.GetFocus() })
	if i < 0 {
		return nil
	}
	m := &Map{Slice: frame.GetSlices()[i]}
	g := grid.GeometryOf(m.Slice.GetGeometry())
	if g.Check() != nil {
		return m
	}
	m.Geometry, m.Positions = g, make([]Position, g.Shape.Volume())
	for _, host := range frame.GetHosts() {
		if origin := grid.VectorOf(host.GetOrigin()); host.GetOrigin() != nil && g.Shape.Contains(origin) {
			for rank := range g.Block.Volume() {
				m.Positions[g.Shape.Index(g.Chip(g.BlockOf(origin), rank))].Host = host
			}
		} else if host.GetState() != fleetv1.HostState_HOST_STATE_EXPECTED {
			m.Unplaced++
		}
	}
	for _, chip := range frame.GetChips() {
		if at := grid.VectorOf(chip.GetCoord()); chip.GetCoord() != nil && g.Shape.Contains(at) {
			m.Positions[g.Shape.Index(at)].Chip = chip
		}
	}
	return m
}

// Title names the slice and its shape.
func (m *Map) Title() string {
	parts := []string{theme.Strong(m.Slice.GetName())}
	if m.Slice.GetAcceleratorType() != "" {
		parts = append(parts, m.Slice.GetAcceleratorType())
	}
	if m.Geometry.Known() {
		parts = append(parts, readout.Shape(m.Slice.GetGeometry()))
	}
	parts = append(parts, theme.State(m.Slice.GetCondition()))
	if m.Unplaced > 0 {
		parts = append(parts, theme.Warning(vocab.Count(m.Unplaced, "host")+" not on the map until a job runs"))
	}
	return strings.Join(parts, "  ")
}

// Draw draws the chips' health, in at most width columns and height lines.
func (m *Map) Draw(width, height int) []string {
	g := viewmodel.Grid{Geometry: m.Geometry, Cells: make([]viewmodel.Cell, len(m.Positions))}
	for i, cell := range m.Positions {
		g.Cells[i] = viewmodel.Cell{Status: viewmodel.Hole, Guessed: cell.Guessed()}
		if cell.Host != nil {
			g.Cells[i].Status = viewmodel.ChipStatus(cell.Host.GetCondition(),
				cell.Chip.GetHealth(), cell.Chip.GetActivity())
		}
	}
	return Draw(g, Options{Width: width, Height: height})
}

// Source returns where the position's coordinates came from.
func (c Position) Source() fleetv1.CoordSource {
	return cmp.Or(c.Chip.GetCoordSource(), c.Host.GetCoordSource())
}

// Guessed reports whether the coordinates are a guess.
func (c Position) Guessed() bool { return c.Source() == fleetv1.CoordSource_COORD_SOURCE_GUESSED }

// WorstFirst orders hosts by how much they need attention, and counts those that need any.
func WorstFirst(hosts []*fleetv1.Host) (sorted []*fleetv1.Host, unhealthy int) {
	rank := func(h *fleetv1.Host) int { return condition.HostRank(h.GetCondition()) }
	sorted = slices.Clone(hosts)
	slices.SortStableFunc(sorted, func(a, b *fleetv1.Host) int { return cmp.Compare(rank(b), rank(a)) })
	for unhealthy < len(sorted) && rank(sorted[unhealthy]) > 0 {
		unhealthy++
	}
	return sorted, unhealthy
}
