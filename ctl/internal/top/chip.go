package top

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/accel/spyre"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// chip draws the chip level: one chip, its recent readings and its neighbours.
func (s Screen) chip(height int) (p panel) {
	sheet, index := s.snapshot().GetSheet().GetChips(), s.chipIndex()
	if index >= len(sheet) {
		p.add(s.titleRule(""), theme.Warning("The host no longer has this chip"))
		return p
	}
	card := sheet[index]
	chip, status := cmp.Or(card.GetChip(), &fleetv1.Chip{}), s.chipStatus(card)
	var ids []string
	for _, id := range chip.GetDeviceIds() {
		ids = append(ids, fmt.Sprint(id))
	}
	p.add(s.titleRule(glyphAndWord(status)))
	if chip.GetReason() != "" {
		p.add(inColourOf(status, chip.GetReason()))
	}
	p.add(widget.Fit(s.Width, chip.GetKind(), chip.GetPciAddress(), fact("position", coord(chip)),
		fact("device ids", strings.Join(ids, ",")), chip.GetNode(), fact("NUMA node", number(chip.NumaNode))))
	if chip.Pid != nil {
		p.add(fact("held by", viewmodel.Holder(chip)))
	}

	neighbours, whyNone := s.snapshot().Neighbours(index)
	// The charts take what the neighbours and the map leave.
	var picture panel
	room := height - len(p.lines) - min(len(neighbours)+1, 7) - 1
	if s.pane() != paneHidden && room-preferredChartHeight-1 >= 5 {
		picture = s.picture(room-preferredChartHeight-1, boxOf(chip))
	}
	if len(picture.lines) > 0 {
		room -= len(picture.lines) + 1
	}
	if room > preferredChartHeight {
		room = max(preferredChartHeight, room-max(0, len(neighbours)-6))
	}
	if s.pane() != paneHidden && room >= 3 {
		p.add(s.charts(card, room)...)
	}
	p.add(widget.Rule("neighbours", "", s.Width))
	if len(neighbours) == 0 {
		p.add(theme.Faint("  None: " + whyNone))
	} else {
		rows, cursor := s.rows()
		p.addPanel(s.listPanel(s.neighbourColumns(neighbours), rows, cursor, height-len(p.lines), "neighbour"))
	}
	if len(picture.lines) > 0 && height-len(p.lines) > len(picture.lines) {
		p.add("")
		p.addPanel(picture)
	}
	return p
}

func (s Screen) neighbourSource() source {
	neighbours, _ := s.snapshot().Neighbours(s.chipIndex())
	var rows []row
	for i, n := range neighbours {
		rows = append(rows, row{
			cluster: s.focus.cluster, index: i, key: rowKey(n.Place, strconv.Itoa(n.Chip)),
			urgency: viewmodel.StatusUrgency(n.Status),
			duty:    n.Duty, memory: n.Memory, medianDelta: s.snapshot().MedianDelta(n.Duty),
		})
	}
	return source{rows, func(r *row) []string {
		n := neighbours[r.index]
		return []string{n.Via, n.Place, neighbourHost(n), n.Status.String()}
	}}
}

func (s Screen) neighbourColumns(all []viewmodel.Neighbour) []column {
	of := func(cell func(viewmodel.Neighbour) string) func(*row) string {
		return func(r *row) string { return cell(all[r.index]) }
	}
	return []column{
		{Header: "LINK", Cell: of(func(n viewmodel.Neighbour) string { return n.Via })},
		{Header: "AT", DropRank: 2, Cell: of(func(n viewmodel.Neighbour) string { return n.Place })},
		{Header: "HOST", Cell: func(r *row) string { return s.hostNameCell(r, neighbourHost(all[r.index])) }},
		{Header: "CHIP", Right: true, Cell: of(func(n viewmodel.Neighbour) string {
			if n.Host == nil {
				return readout.Missing
			}
			return strconv.Itoa(n.Chip)
		})},
		{Header: "STATE", Cell: of(func(n viewmodel.Neighbour) string {
			if n.Guessed {
				return readout.GuessMark + " position is a guess"
			}
			return glyphAndWord(n.Status)
		})},
		s.dutyColumn(1),
		medianColumn(4),
		s.memoryColumn(3),
	}
}

func neighbourHost(n viewmodel.Neighbour) string {
	if n.Host == nil {
		return readout.Missing
	}
	return n.Host.GetName()
}

// preferredChartHeight is the height that a chart gets before a map does.
const preferredChartHeight = 9

type plot struct {
	name, now string
	series    []readout.Reading
	top       float64
	style     widget.Style
}

// plots returns a chip's plots, except for quantities of which it has no reading at all.
func plots(card *fleetv1.ChipSheet) (all []plot) {
	chip := cmp.Or(card.GetChip(), &fleetv1.Chip{})
	add := func(name, now string, trend *fleetv1.Trend, top float64, style widget.Style) {
		series := viewmodel.Series(trend)
		if most, known := widget.Peak(series); known || now != "" {
			all = append(all, plot{name, cmp.Or(now, "no reading"), series, math.Ceil(max(top, most)), style})
		}
	}
	var duty string
	if r := viewmodel.Duty(chip.GetUsage()); r.Known {
		duty = r.In("%")
	}
	add("duty", duty, card.GetDuty(), 100, theme.Good)
	totalGiB := float64(viewmodel.MemoryTotal(card)) / (1 << 30)
	add("memory", memory(chip.GetUsage()), card.GetMemory(), totalGiB, theme.Secondary)
	add("power", measure(chip.PowerWatts, " W"), card.GetPower(), spyre.RatedWatts, theme.Accent)
	add("temp", measure(chip.TemperatureCelsius, celsius), card.GetTemperature(), 100, theme.Accent)
	return all
}

// charts draws a chip's recent readings side by side.
func (s Screen) charts(card *fleetv1.ChipSheet, height int) (lines []string) {
	all := plots(card)
	if len(all) == 0 {
		return []string{theme.Faint("The chip has no readings of the last 5 min")}
	}
	const gap, narrowest = 2, 24
	inRow := min(max((s.Width+gap)/(narrowest+gap), 1), len(all))
	rows := (len(all) + inRow - 1) / inRow
	width := (s.Width+gap)/inRow - gap
	for some := range slices.Chunk(all, inRow) {
		var row []string
		for i, p := range some {
			title := widget.Fit(width, fact(p.name, p.now), theme.Faint("last 5 min"))
			row = widget.Beside(row, widget.Chart(title, p.series, p.top, width, height/rows, p.style), i*(width+gap))
		}
		lines = append(lines, row...)
	}
	return lines
}
