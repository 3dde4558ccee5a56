// Package viewmodel unpacks a frame of WatchScreen into the model that top and the web page draw from, and holds the
// wording that they share. It checks every count and position in the frame before using it.
package viewmodel

import (
	"math"
	"slices"

	"github.com/fleetmon/fleetmon/internal/present/packed"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Snapshot is the fleet at one instant. It is immutable.
type Snapshot struct {
	*fleetv1.WatchScreenResponse
	Totals Totals

	// Slice is the slice in focus, or nil. The remaining fields describe it.
	Slice *fleetv1.ScreenSlice
	Hosts []Host
	Grid  Grid
	// MedianDuty is the median duty cycle of the slice's chips.
	MedianDuty readout.Reading
	// Unplaced counts the hosts that should have a position and have none.
	Unplaced int
	byBlock  []*Host
}

// Totals are sums and means over the whole fleet.
type Totals struct {
	HostsUp, Hosts, OK, Dead, Busy, Chips uint32
	// Duty and Memory are in percent.
	Duty, Memory readout.Reading
}

// Host is one host of the slice in focus.
type Host struct {
	*fleetv1.ScreenHost
	// Key identifies the host: its name, a line break, and its instance id if another host has the same name.
	Key   string
	Cells []Cell
	// Duty and Memory are means, in percent.
	Duty, Memory readout.Reading
	// MedianDelta is the largest difference, with its sign, between a chip's duty and the slice's median.
	MedianDelta readout.Reading
	// Box is the host's chips on the grid. It is empty if the host has no position.
	Box Box
}

// Placed reports whether the host has a position.
func (h *Host) Placed() bool { return h.Box != Box{} }

// Guessed reports whether the host's position is a guess.
func (h *Host) Guessed() bool { return h.GetCoordSource() == fleetv1.CoordSource_COORD_SOURCE_GUESSED }

// New unpacks a whole frame.
func New(frame *fleetv1.WatchScreenResponse) *Snapshot {
	s := &Snapshot{WatchScreenResponse: frame, Totals: totals(frame.GetSlices())}
	i := slices.IndexFunc(frame.GetSlices(), func(s *fleetv1.ScreenSlice) bool {
		return s.GetSlice().GetName() == frame.GetFocus()
	})
	if i >= 0 {
		s.Slice = frame.GetSlices()[i]
		s.unpackHosts()
		s.place()
	}
	return s
}

func totals(all []*fleetv1.ScreenSlice) (t Totals) {
	var duty, memory readout.Mean
	for _, line := range all {
		s := line.GetSlice()
		t.HostsUp += s.GetHostsUp()
		t.Hosts += s.GetHostsExpected()
		t.Chips += s.GetChipsExpected()
		t.OK += s.GetChipsOk()
		t.Dead += s.GetChipsDead()
		t.Busy += s.GetChipsBusy()
		duty.Add(Duty(s.GetUsage()), float64(max(s.GetChipsOk(), s.GetChipsBusy())))
		memory.Add(Memory(s.GetUsage()), float64(s.GetUsage().GetMemoryTotalBytes()))
	}
	t.Duty, t.Memory = duty.Reading(), memory.Reading()
	return t
}

func (s *Snapshot) unpackHosts() {
	c := s.GetChips()
	count := min(len(c.GetHealth()), len(c.GetActivity()), len(c.GetDuty()), len(c.GetMemory()))
	s.MedianDuty = median(c.GetDuty())
	s.Hosts = make([]Host, len(s.GetHosts()))
	cells := make([]Cell, count)
	next := 0
	for i, m := range s.GetHosts() {
		h := Host{
			ScreenHost: m,
			Key:        m.GetName() + "\n" + m.GetInstanceId(),
			Cells:      cells[next:][:min(int(m.GetChips()), count-next)],
		}
		var duty, memory readout.Mean
		for rank := range h.Cells {
			cell := Cell{
				Status:  ChipStatus(m.GetCondition(), c.Health[next], c.Activity[next]),
				Guessed: h.Guessed() || m.GetRanksGuessed(),
				Duty:    percent(c.Duty[next]),
				Memory:  percent(c.Memory[next]),
			}
			h.Cells[rank] = cell
			next++
			duty.Add(cell.Duty, 1)
			memory.Add(cell.Memory, 1)
			delta := s.MedianDelta(cell.Duty)
			if delta.Known && math.Abs(delta.Value) >= math.Abs(h.MedianDelta.Value) {
				h.MedianDelta = delta
			}
		}
		h.Duty, h.Memory = duty.Reading(), memory.Reading()
		s.Hosts[i] = h
	}
}

// place fills the grid with the cells of the hosts that have a position.
func (s *Snapshot) place() {
	g := grid.GeometryOf(s.Slice.GetSlice().GetGeometry())
	if g.Check() != nil {
		return
	}
	s.Grid = Grid{Geometry: g, Cells: slices.Repeat([]Cell{{Status: Hole}}, g.Shape.Volume())}
	s.byBlock = make([]*Host, g.Hosts())
	offsets := make([]int, g.Block.Volume())
	for rank := range offsets {
		offsets[rank] = g.Shape.Index(g.Block.At(rank))
	}
	for i := range s.Hosts {
		h := &s.Hosts[i]
		if h.Block == nil || int(h.GetBlock()) >= g.Hosts() {
			s.Unplaced++
			continue
		}
		h.Box = Box{Origin: g.Chip(int(h.GetBlock()), 0), Size: g.Block}
		s.byBlock[int(h.GetBlock())] = h
		for rank, offset := range offsets {
			at := &s.Grid.Cells[g.Shape.Index(h.Box.Origin)+offset]
			cell := Cell{Status: ChipStatus(h.GetCondition(), 0, 0), Guessed: h.Guessed()}
			if rank < len(h.Cells) {
				cell = h.Cells[rank]
			}
			// If two hosts were given the same block, show a fault of either.
			if !at.Status.NeedsAttention() || cell.Status > at.Status {
				*at = cell
			}
		}
	}
}

// HostAt finds the host at a position of the grid, or nil in a hole.
func (s *Snapshot) HostAt(position grid.Vector) *Host {
	return s.byBlock[s.Grid.Geometry.BlockOf(position)]
}

// MedianDelta returns how far a duty cycle is above the slice's median.
func (s *Snapshot) MedianDelta(duty readout.Reading) readout.Reading {
	return readout.Reading{Value: duty.Value - s.MedianDuty.Value, Known: duty.Known && s.MedianDuty.Known}
}

// SheetHost returns the host that the frame's sheet is about, or nil. A sheet holds the details of one host.
func (s *Snapshot) SheetHost() *Host {
	if about := s.GetSheet().GetHost(); about != nil {
		for i := range s.Hosts {
			if h := &s.Hosts[i]; h.GetName() == about.GetName() &&
				(h.GetInstanceId() == "" || h.GetInstanceId() == about.GetInstanceId()) {
				return h
			}
		}
	}
	return nil
}

func percent(n uint32) readout.Reading {
	value, known := packed.FromPercent(n)
	return readout.Reading{Value: value, Known: known}
}

// median returns the median of the known values in a column of packed percentages. There are only 101 possible values,
// so it counts them instead of sorting.
func median(column []uint32) readout.Reading {
	var counts [102]int
	for _, n := range column {
		counts[min(n, 101)]++
	}
	known := len(column) - counts[0]
	for n, seen := uint32(1), 0; known > 0; n++ {
		seen += counts[n]
		if 2*seen > known {
			return percent(n)
		}
	}
	return readout.Reading{}
}
