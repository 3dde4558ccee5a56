package top

import (
	"fmt"
	"strings"

	"github.com/fleetmon/fleetmon/ctl/internal/render/podmap"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/handling"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
)

// slice draws the slice level: the map, with the selected host highlighted, above the list of hosts.
func (s Screen) slice(height int) (p panel) {
	snap := s.snapshot()
	rows, cursor := s.rows()
	var selected viewmodel.Box
	if len(rows) > 0 {
		selected = snap.Hosts[rows[cursor].index].Box
	}
	p.add(s.titleRule(s.sliceFacts()))
	if usage := snap.Slice.GetSlice().GetUsage(); height >= 12 {
		load := s.load(viewmodel.Duty(usage), viewmodel.Memory(usage))
		p.add(widget.Join(load, fact("job", viewmodel.Holding(snap.Slice.GetHolding())), s.zoomNote()))
	}
	if c := snap.Slice.GetSlice().GetCordon(); c != nil && height >= 12 {
		p.add(theme.Notice(widget.Cut(handling.Cordon(c), s.Width)))
	}
	// The map's height does not depend on the filter, so that it keeps still while one is typed.
	var picture panel
	room := height - len(p.lines) - min(len(snap.Hosts)+1, max(4, height/3))
	if room >= 3 && snap.Grid.Geometry.Known() && s.pane() != paneHidden {
		picture = s.picture(room, selected)
	}
	drawTable := func(height int) panel { return s.listPanel(s.hostColumns(), rows, cursor, height, "host") }
	p.addPanel(s.pictureAndTable(picture, len(snap.Hosts), drawTable, height-len(p.lines)))
	return p
}

func (s Screen) hostSource() source {
	hosts := s.snapshot().Hosts
	rows := make([]row, len(hosts))
	for i := range hosts {
		h := &hosts[i]
		rows[i] = row{
			cluster: s.focus.cluster, index: i, key: h.Key, urgency: viewmodel.HostUrgency(h),
			duty: h.Duty, memory: h.Memory, medianDelta: h.MedianDelta,
		}
	}
	return source{rows, func(r *row) []string {
		h := &hosts[r.index]
		state, job := s.hostState(h, viewmodel.HostWord(h)), viewmodel.Holding(h.GetHolding())
		return []string{h.GetName(), state, h.GetIncident(), hostNote(h), hostPlace(h), job}
	}}
}

func (s Screen) sliceFacts() string {
	line := s.snapshot().Slice
	var unheard, unplaced, failed, cordoned string
	if n := int(line.GetSlice().GetHostsExpected()) - len(s.snapshot().Hosts); n > 0 {
		unheard = theme.Warning(vocab.Count(n, "host") + " never reported")
	}
	if n := s.snapshot().Unplaced; n > 0 {
		unplaced = theme.Warning(vocab.Count(n, "host") + " not on the map")
	}
	if line.GetJobFailed() {
		failed = theme.Warning("last job failed")
	}
	if mark := handling.SliceMark(line.GetSlice()); mark != "" {
		cordoned = theme.Notice(mark)
	}
	verdict := theme.Verdict(viewmodel.SliceWord(line))
	return widget.Join(viewmodel.SliceType(line), shape(line), verdict, cordoned, unheard, unplaced, failed)
}

func (s Screen) hostColumns() []column {
	of := func(cell func(*viewmodel.Host) string) func(*row) string {
		return func(r *row) string { return cell(&s.snapshot().Hosts[r.index]) }
	}
	return []column{
		{Header: "HOST", Cell: func(r *row) string { return s.hostNameCell(r, s.snapshot().Hosts[r.index].GetName()) }},
		{Header: "WORKER", DropRank: 7, Right: true, Cell: of(func(h *viewmodel.Host) string {
			return number(h.Worker)
		})},
		{Header: "STATE", Cell: of(func(h *viewmodel.Host) string {
			return s.hostState(h, vocab.Word(h.GetCondition()))
		})},
		{Header: "CHIPS", DropRank: 1, Cell: of(s.chipStrip)},
		{Header: "POSITION", DropRank: 3, Cell: of(hostPlace)},
		s.dutyColumn(2),
		medianColumn(5),
		s.memoryColumn(4),
		{Header: "NOTE", DropRank: 3, Cell: of(func(h *viewmodel.Host) string {
			return widget.Cut(hostNote(h), max(18, s.Width/5))
		})},
		{Header: "JOB", DropRank: 6, Cell: of(func(h *viewmodel.Host) string {
			return viewmodel.Holding(h.GetHolding())
		})},
	}
}

// chipStrip shows each chip of a host, or only the worst if they are too many.
func (s Screen) chipStrip(h *viewmodel.Host) string {
	const spaced, most = 8, 16
	if len(h.Cells) > most {
		return fmt.Sprintf("%s worst of %d", podmap.Glyph(viewmodel.HostStatus(h)), len(h.Cells))
	}
	glyphs := make([]string, len(h.Cells))
	for i, cell := range h.Cells {
		glyphs[i] = podmap.CellGlyph(s.ColourMode, cell)
	}
	if len(glyphs) > spaced {
		return strings.Join(glyphs, "")
	}
	return strings.Join(glyphs, " ")
}
