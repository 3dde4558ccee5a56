package page

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetmon/fleetmon/aggregator/internal/web/drawing"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/pagelink"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
)

// maxLargeChips is the largest slice that is drawn at full size. A larger one gets thumbnails, and one plane at full
// size.
const maxLargeChips = 512

// sliceMap is a slice's planes, or the cards of a host that has no coordinates.
type sliceMap struct {
	// Large and Thumbnails hold rows of planes, with a cube's four to a row.
	// Thumbnails is empty if Large has all planes.
	Large, Thumbnails [][]plane
	// PerPlane counts the blocks of a plane, for Page Up and Page Down.
	PerPlane int
	// Cards has the cards by their index, and CardGroups by their place.
	Cards      []*card
	CardGroups []cardGroup

	ModeButtons             []modeButton
	Legend                  []drawing.LegendEntry
	Cubes, Guessed, Stacked bool
	// HighlightLabel says what is highlighted, if anything is.
	HighlightLabel string
	Unplaced       int
}

// modeButton is a link that switches the map's colour mode.
type modeButton struct {
	Name, URL string
	Selected  bool
}

type plane struct {
	drawing.Plane
	// Pixels is the plane's width on a screen that has room for it.
	Pixels  int
	Targets []target
	// URL shows a thumbnail's plane at full size. Selected is set on the one that is shown.
	URL      string
	Selected bool
}

// target is a host's block that the user can hover over, tap or focus.
type target struct {
	drawing.Block
	URL, Details string
	// TabStop is set on the one target that the Tab key stops at.
	TabStop bool
}

// highlights are the hosts and chips that a page is about.
type highlights struct {
	Label        string
	hosts, chips map[grid.Vector]bool
	// cards has the indexes of the chips, for a host without a position.
	cards []int
}

func (m *highlights) addHost(h *viewmodel.Host) {
	if m.hosts == nil {
		m.hosts, m.chips = map[grid.Vector]bool{}, map[grid.Vector]bool{}
	}
	if h.Placed() {
		m.hosts[h.Box.Origin] = true
	}
}

// addChip highlights a chip. addHost must have been called for its host.
func (m *highlights) addChip(h *viewmodel.Host, index int) {
	m.cards = append(m.cards, index)
	if index < h.Box.Size.Volume() {
		m.chips[h.Box.Origin.Add(h.Box.Size.At(index))] = true
	}
}

// newSliceMap returns nil if there is nothing to draw. It takes the colour mode and the plane from the query of here.
func newSliceMap(snap *viewmodel.Snapshot, here pagelink.Address, highlighted highlights) (*sliceMap, error) {
	hasPlanes := snap.Grid.Geometry.Known()
	if host := snap.SheetHost(); !hasPlanes && (host == nil || len(host.Cells) == 0) {
		return nil, nil
	}
	m := &sliceMap{}
	if len(highlighted.hosts)+len(highlighted.cards) > 0 {
		m.HighlightLabel = highlighted.Label
	}
	by, err := m.chooseColouring(here, !hasPlanes)
	if err != nil {
		return nil, err
	}
	if !hasPlanes {
		m.drawCards(snap, here, by, highlighted.cards)
		return m, nil
	}
	picture := drawing.Picture{Grid: snap.Grid, ColourMode: by.mode, Hosts: highlighted.hosts, Chips: highlighted.chips}
	m.Legend = picture.Legend()
	return m, m.drawPlanes(snap, picture, here)
}

// colouring is what a map is coloured by: a sensor if that is set, and otherwise the mode.
type colouring struct {
	name   string
	mode   viewmodel.ColourMode
	sensor *sensor
}

// chooseColouring returns the colouring that an address asks for, and adds a button for each that the map has.
func (m *sliceMap) chooseColouring(here pagelink.Address, withSensors bool) (colouring, error) {
	var all []colouring
	for mode := range viewmodel.ColourModeCount {
		all = append(all, colouring{name: mode.String(), mode: mode})
	}
	if withSensors {
		for _, s := range sensors {
			all = append(all, colouring{name: s.name, sensor: &s})
		}
	}
	asked := cmp.Or(here.Query.Get("by"), all[0].name)
	var names []string
	for _, c := range all {
		names = append(names, c.name)
		m.ModeButtons = append(m.ModeButtons, modeButton{c.name, here.With("by", c.name).String(), c.name == asked})
	}
	if i := slices.Index(names, asked); i >= 0 {
		return all[i], nil
	}
	last := len(names) - 1
	return colouring{}, fmt.Errorf("this map is coloured by %s or %s, not by %q",
		strings.Join(names[:last], ", "), names[last], plaintext.Clip(asked, 100))
}

func (m *sliceMap) drawPlanes(snap *viewmodel.Snapshot, picture drawing.Picture, here pagelink.Address) error {
	g := snap.Grid.Geometry
	across := g.Shape.Div(g.Block)
	m.PerPlane, m.Unplaced = across[0]*across[1], snap.Unplaced
	m.Cubes, m.Stacked = g.HasCubes(), g.Shape[2] > 1
	m.Guessed = slices.ContainsFunc(snap.Grid.Cells, func(s viewmodel.Cell) bool { return s.Guessed })

	thumbnails := m.Stacked && g.Shape.Volume() > maxLargeChips
	planes := make([]plane, g.Shape[2])
	for z := range planes {
		planes[z].Plane = picture.Plane(z, thumbnails)
	}
	z, entry := mostUrgent(planes)
	large := planes
	if thumbnails {
		if asked := here.Query.Get("z"); asked != "" {
			n, err := strconv.Atoi(asked)
			if err != nil || n < 0 || n >= len(planes) {
				return fmt.Errorf("%s has the planes 0 to %d, not %q",
					snap.GetFocus(), len(planes)-1, plaintext.Clip(asked, 100))
			}
			z = n
		}
		for i := range planes {
			planes[i].URL = here.With("z", strconv.Itoa(i)).String()
			planes[i].Selected = i == z
			planes[i].Pixels = 84
		}
		m.Thumbnails = slices.Collect(slices.Chunk(planes, grid.CubeSide))
		large = []plane{{Plane: picture.Plane(z, false)}}
		z, entry = mostUrgent(large)
	}
	for i := range large {
		large[i].Pixels = pixels(large[i].Plane, len(large))
		for j, block := range large[i].Blocks {
			t := target{Block: block, TabStop: i == z && j == entry}
			t.URL, t.Details = blockDetails(snap, here, block.Origin)
			large[i].Targets = append(large[i].Targets, t)
		}
	}
	m.Large = slices.Collect(slices.Chunk(large, grid.CubeSide))
	return nil
}

// mostUrgent returns the block with the worst fault, preferring the highlighted ones.
func mostUrgent(planes []plane) (z, block int) {
	best := 0
	for i, p := range planes {
		for j, b := range p.Blocks {
			urgency := viewmodel.StatusUrgency(b.Worst)
			if b.Highlighted {
				urgency += viewmodel.StatusUrgency(viewmodel.StatusCount)
			}
			if urgency > best {
				best, z, block = urgency, i, j
			}
		}
	}
	return z, block
}

// pixels returns a plane's width. It draws the chips of a small slice large, and keeps a large slice on one screen.
func pixels(p drawing.Plane, planes int) int {
	const largest, smallest, room = 3.0, 1.3, 220_000
	scale := largest
	for scale > smallest && scale*scale*float64(p.Width*p.Height*planes) > room {
		scale -= 0.1
	}
	return int(scale * float64(p.Width))
}

// blockDetails returns the URL of the host in a block, and a text with a line for the host and for each of its chips.
func blockDetails(snap *viewmodel.Snapshot, here pagelink.Address, origin grid.Vector) (link, text string) {
	h := snap.HostAt(origin)
	if h == nil {
		return "", origin.String() + "\nNo host is known to be here"
	}
	lines := []string{h.GetName() + ": " + viewmodel.HostWord(h)}
	for rank, cell := range h.Cells[:min(len(h.Cells), h.Box.Size.Volume())] {
		at := "at " + origin.Add(h.Box.Size.At(rank)).String()
		if cell.Guessed {
			at += " (guessed)"
		}
		lines = append(lines, fmt.Sprintf("chip %d %s: %s", rank, at, cellText(cell)))
	}
	if h.GetHolding() != nil {
		lines = append(lines, viewmodel.Holding(h.GetHolding()))
	}
	link = pagelink.Host(snap.GetFocus(), h.GetName(), h.GetInstanceId()).AtTimeOf(here).String()
	return link, strings.Join(lines, "\n")
}

func cellText(cell viewmodel.Cell) string {
	if !cell.Duty.Known && !cell.Memory.Known {
		return cell.Status.String()
	}
	return fmt.Sprintf("%s, duty %s, memory %s", cell.Status, cell.Duty.In("%"), cell.Memory.In("%"))
}
