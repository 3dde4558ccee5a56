package top

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetmon/fleetmon/ctl/internal/render/podmap"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/accel"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// cards draws a Spyre host's cards by peer tier, with a line for each PCIe switch under its NUMA node. If that does not
// fit, it drops the readings so that all cards stay visible.
func (s Screen) cards(height int) (p panel) {
	sheet := s.snapshot().GetSheet().GetChips()
	isCard := func(c *fleetv1.ChipSheet) bool { return accel.TraitsOf(c.GetChip().GetKind()).PeerTiers }
	if !slices.ContainsFunc(sheet, isCard) {
		return p
	}
	p = s.cardLines(s.cardWithReadings)
	if len(p.lines) >= height {
		p = s.cardLines(func(i int) string { return s.cardGlyph(i) + " " })
	}
	p.add(theme.Faint("Cards on the same PCIe switch have the fastest links to each other."))
	return p
}

func (s Screen) cardLines(cell func(index int) string) (p panel) {
	groups := s.snapshot().PeerGroups()
	labels := make([]string, len(groups))
	for i, g := range groups {
		node := "NUMA " + cmp.Or(number(g.NUMANode), "?")
		if i > 0 && number(g.NUMANode) == number(groups[i-1].NUMANode) {
			node = strings.Repeat(" ", len(node))
		}
		labels[i] = theme.Faint(
			node + " " + cmp.Or(labelled("switch", widget.Cut(strings.TrimPrefix(g.Switch, "0000:"), 12)), "switch ?"),
		)
		if g.NUMANode == nil && g.Switch == "" {
			labels[i] = theme.Faint("NUMA node not known")
		}
	}
	margin := widget.Width(labels) + 1
	for i, g := range groups {
		var cells []string
		for _, index := range g.Cards {
			cells = append(cells, cell(index))
		}
		width := widget.Width(cells)
		inLine := max(1, (s.Width-margin+1)/width)
		for n, index := range g.Cards {
			click := func(s *Screen, _, _ int) {
				if host := s.snapshot().SheetHost(); host != nil {
					s.clickChip(host, index)
				}
			}
			p.clickAreas = append(p.clickAreas, clickArea{
				left: margin + n%inLine*width, top: len(p.lines) + n/inLine, width: width, height: 1, click: click,
			})
		}
		for some := range slices.Chunk(cells, inLine) {
			p.add(strings.TrimRight(widget.Pad(labels[i], margin)+strings.Join(some, ""), " "))
			labels[i] = ""
		}
	}
	return p
}

func (s Screen) cardGlyph(index int) string {
	card := s.snapshot().GetSheet().GetChips()[index]
	usage := card.GetChip().GetUsage()
	return podmap.CellGlyph(
		s.ColourMode,
		viewmodel.Cell{Status: s.chipStatus(card), Duty: viewmodel.Duty(usage), Memory: viewmodel.Memory(usage)},
	)
}

func (s Screen) cardWithReadings(index int) string {
	sheet := s.snapshot().GetSheet().GetChips()
	chip, status := sheet[index].GetChip(), s.chipStatus(sheet[index])
	readings := inColourOf(status, status.String())
	if status == viewmodel.OK {
		readings = "ok"
	}
	if chip != nil && (chip.PowerWatts != nil || chip.TemperatureCelsius != nil) {
		power, temperature := readout.ReadingOf(chip.PowerWatts), readout.ReadingOf(chip.TemperatureCelsius)
		readings = power.In("W") + " " + temperature.In(celsius)
	}
	label := fmt.Sprintf("%*d", len(strconv.Itoa(len(sheet)-1)), index)
	if s.Level >= HostLevel && index == s.selectedChip() {
		label = theme.Selected(label)
	} else {
		label = theme.Faint(label)
	}
	return label + s.cardGlyph(index) + " " + widget.Pad(readings, 9) + " "
}

func (s Screen) selectedChip() int {
	if s.Level == ChipLevel {
		return s.chipIndex()
	}
	if r, ok := s.selected(); ok {
		return r.index
	}
	return -1
}
