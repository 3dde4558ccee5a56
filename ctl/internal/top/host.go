package top

import (
	"cmp"
	"strconv"
	"time"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/handling"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// host draws the host level: one host's facts, its chips, and as much about the selected chip as fits.
func (s Screen) host(height int) (p panel) {
	rows, cursor := s.rows()
	chips := s.snapshot().GetSheet().GetChips()
	line := s.snapshot().SheetHost()
	p.add(s.titleRule(s.hostState(line, viewmodel.HostWord(line))))
	facts := append(s.hostFacts(), s.hostProblems()...)
	// The cards get room first, because they show all chips even if the list has to scroll.
	var cards panel
	hasMap := s.snapshot().Grid.Geometry.Known()
	leastList := min(len(chips)+1, 5)
	if room := height - 1 - leastList; !hasMap && room >= 3 && s.pane() != paneHidden {
		cards = s.cards(room)
	}
	p.add(facts[:min(len(facts), max(0, height-1-len(cards.lines)-leastList))]...)
	if len(cards.lines) > 0 && height-len(p.lines)-len(cards.lines) > len(chips)+3 {
		p.add("")
		cards.add("")
	}
	p.addPanel(cards)
	p.addPanel(s.listPanel(s.chipColumns(), rows, cursor, height-len(p.lines), "chip"))
	if len(rows) == 0 || s.pane() == paneHidden {
		return p
	}

	card := chips[rows[cursor].index]
	left := func() int { return height - len(p.lines) - 1 }
	if room := max(left()-preferredChartHeight-1, min(left(), 10)); room >= 3 && hasMap {
		p.add("")
		p.addPanel(s.picture(room, boxOf(card.GetChip())))
	}
	if room := left(); room >= 4 {
		p.add("")
		p.add(s.charts(card, room)...)
	}
	return p
}

func (s Screen) chipSource() source {
	snap := s.snapshot()
	var rows []row
	for i, card := range snap.GetSheet().GetChips() {
		usage := card.GetChip().GetUsage()
		rows = append(rows, row{
			cluster: s.focus.cluster, index: i, key: strconv.Itoa(i), item: card,
			urgency: viewmodel.StatusUrgency(s.chipStatus(card)),
			duty:    viewmodel.Duty(usage), memory: viewmodel.Memory(usage),
			medianDelta: snap.MedianDelta(viewmodel.Duty(usage)),
		})
	}
	return source{rows, func(r *row) []string {
		card := r.item.(*fleetv1.ChipSheet)
		chip := card.GetChip()
		return []string{chip.GetPciAddress(), s.chipStatus(card).String(), chip.GetReason(), viewmodel.Holder(chip)}
	}}
}

func boxOf(chip *fleetv1.Chip) viewmodel.Box {
	if chip.GetCoord() == nil {
		return viewmodel.Box{}
	}
	return viewmodel.Box{Origin: grid.VectorOf(chip.GetCoord()), Size: grid.Vector{1, 1, 1}}
}

func (s Screen) hostFacts() []string {
	h := s.snapshot().GetSheet().GetHost()
	var position, cube, heard string
	if h.GetOrigin() != nil {
		position = readout.PositionWithSource(h.GetOrigin(), h.GetCoordSource())
	}
	if h.GetCube() != nil {
		cube = grid.VectorOf(h.GetCube()).String()
	}
	if h.AgeSeconds != nil {
		heard = readout.Age(time.Duration(h.GetAgeSeconds()*float64(time.Second))) + " ago"
	}
	return widget.Flow(s.Width, fact("worker", number(h.Worker)), fact("position", position), fact("cube", cube),
		fact("last report", heard), fact("agent", h.GetAgentVersion()), fact("instance", h.GetInstanceId()))
}

// hostProblems lists the host's cordons, its incidents' acknowledgements and next steps, the cloud's notice, and the
// failing sources.
func (s Screen) hostProblems() (lines []string) {
	sheet := s.snapshot().GetSheet()
	for _, c := range []*fleetv1.Cordon{sheet.GetHost().GetCordon(), s.snapshot().Slice.GetSlice().GetCordon()} {
		if c != nil {
			lines = append(lines, theme.Notice(widget.Cut(handling.TargetAndCordon(c), s.Width)))
		}
	}
	for _, in := range sheet.GetIncidents() {
		if acknowledged := handling.Acknowledgement(in); acknowledged != "" {
			lines = append(lines, widget.Wrap(theme.Strong("Acknowledged")+" ", acknowledged, s.Width, 2)...)
		}
		if next := listing.AddContext(in.GetNextStep(), s.focused().Name); next != "" {
			lines = append(lines, widget.Wrap(theme.Strong("Next step:")+" ", next, s.Width, 3)...)
		}
	}
	if notice := viewmodel.Notice(sheet.GetHost().GetNotices()); notice != "" {
		lines = append(lines, theme.Notice(notice))
	}
	for _, source := range sheet.GetHost().GetSources() {
		if vocab.Failing(source.GetState()) {
			lines = append(lines, failure(source)+labelled(":", source.GetDetail()))
		}
	}
	return lines
}

func (s Screen) chipColumns() []column {
	sheet := func(r *row) *fleetv1.ChipSheet { return s.snapshot().GetSheet().GetChips()[r.index] }
	of := func(cell func(*fleetv1.Chip) string) func(*row) string {
		return func(r *row) string { return cell(cmp.Or(sheet(r).GetChip(), &fleetv1.Chip{})) }
	}
	type chip = *fleetv1.Chip
	return []column{
		{Header: "CHIP", Cell: func(r *row) string { return r.key }},
		{Header: "PCI", DropRank: 4, Cell: of(func(c chip) string { return readout.Text(c.GetPciAddress()) })},
		{Header: "POSITION", DropRank: 5, Cell: of(coord)},
		{Header: "STATE", Cell: func(r *row) string { return glyphAndWord(s.chipStatus(sheet(r))) }},
		s.dutyColumn(1),
		medianColumn(9),
		{Header: "LAST 5 MIN", DropRank: 6, Cell: func(r *row) string { return s.spark(sheet(r).GetDuty()) }},
		{Header: "MEMORY", DropRank: 7, Right: true, Cell: of(func(c chip) string {
			return memory(c.GetUsage())
		})},
		{Header: "POWER", DropRank: 2, Right: true, Cell: of(func(c chip) string {
			return measure(c.PowerWatts, " W")
		})},
		{Header: "TEMP", DropRank: 2, Right: true, Cell: of(func(c chip) string {
			return measure(c.TemperatureCelsius, celsius)
		})},
		{Header: "PROCESS OR FAULT", DropRank: 3, Cell: func(r *row) string {
			c := sheet(r).GetChip()
			if c.GetReason() == "" {
				return viewmodel.Holder(c)
			}
			return widget.Join(inColourOf(s.chipStatus(sheet(r)), c.GetReason()), viewmodel.Holder(c))
		}},
	}
}

func coord(chip *fleetv1.Chip) string {
	if chip.GetCoord() == nil {
		return ""
	}
	return readout.Position(chip.GetCoord(), chip.GetCoordSource())
}

func memory(u *fleetv1.Usage) string {
	if text := readout.Memory(u); text != readout.Missing {
		return text
	}
	return ""
}
