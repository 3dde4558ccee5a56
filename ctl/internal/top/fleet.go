package top

import (
	"fmt"
	"math"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// minPreviewHeight is the fewest lines in which a slice's name, map and hosts are worth showing.
const minPreviewHeight = 10

// fleet draws the fleet level: the list of slices, and under it a preview of the selected one.
func (s Screen) fleet(height int) (p panel) {
	count := s.sliceCount()
	if count == 0 && s.past() != nil {
		p.add("", "No host was known at that time.")
		return p
	}
	if count == 0 {
		p.add("", "No host has reported yet.",
			"Start fleet-agent on each host, with --nats pointing at the aggregator.")
		return p
	}
	rows, cursor := s.rows()
	if s.printed {
		cursor = -1
	}
	p.add(s.titleRule(theme.Faint(countOf(len(rows), count, "slice"))))
	room := s.listHeight(height-1, len(rows)+1, minPreviewHeight)
	p.addPanel(s.listPanel(s.sliceColumns(), rows, cursor, room, "slice"))

	left := height - len(p.lines)
	p.paneLeftOut = s.pane() == paneHidden || left < 4
	if !p.paneLeftOut && len(rows) > 0 {
		p.addPanel(s.preview(left))
	}
	return p
}

// countOf writes "18 slices", or "3 of 18 slices" if a filter has left some out.
func countOf(shown, all int, noun string) string {
	text := vocab.Count(all, noun)
	if shown < all {
		return fmt.Sprint(shown, " of ", text)
	}
	return text
}

func (s Screen) sliceCount() (count int) {
	for i := range s.Clusters {
		count += len(s.Clusters[i].frame().GetSlices())
	}
	return count
}

func sliceOf(r *row) *fleetv1.ScreenSlice { return r.item.(*fleetv1.ScreenSlice) }

func (s Screen) sliceSource() source {
	rows := make([]row, 0, s.sliceCount())
	for cluster := range s.Clusters {
		rank := math.MaxInt // it never rises within a cluster, so that the cluster's own order holds
		for i, line := range s.Clusters[cluster].frame().GetSlices() {
			slice := line.GetSlice()
			own := viewmodel.SliceUrgency(line)
			rank = min(rank, own)
			rows = append(rows, row{
				cluster: cluster, index: i, key: s.sliceKey(cluster, slice.GetName()), item: line,
				urgency: max(0, own), rank: rank,
				duty: viewmodel.Duty(slice.GetUsage()), memory: viewmodel.Memory(slice.GetUsage()),
			})
		}
	}
	return source{rows, func(r *row) []string {
		line := sliceOf(r)
		text := []string{line.GetSlice().GetName(), viewmodel.SliceType(line), sliceState(line)}
		text = append(text, viewmodel.Holding(line.GetHolding()))
		text = append(text, line.GetSlice().GetUsers()...)
		if s.severalClusters() {
			text = append(text, s.Clusters[r.cluster].Name)
		}
		return text
	}}
}

// preview draws the focused slice below a list: its name, its map, and its hosts in the room that is left.
func (s Screen) preview(height int) (p panel) {
	snap := s.snapshot()
	if snap.Slice == nil || !s.printed && !s.canShow(snap) {
		if !s.printed {
			p.add(widget.Rule(theme.Strong(s.subject.slice), "", s.Width))
			p.add(s.placeholder()...)
		}
		return p
	}
	name := theme.Strong(s.about(s.focused(), widget.Name(snap.GetFocus(), s.Width/2)))
	if s.severalClusters() && s.isOutOfDate(s.focused()) {
		name = widget.Join(name, theme.Warning("out of date"))
	}
	p.add(widget.Rule(widget.Join(name, s.sliceFacts()), s.zoomNote(), s.Width))

	t := table{Columns: s.hostColumns(), Rows: s.arrange(s.hostSource(), "", byWorst, false), Cursor: -1}
	if isSingleHost(snap.Slice) {
		t.Columns, t.Rows = s.chipColumns(), s.arrange(s.chipSource(), "", byWorst, false)
	}
	drawTable := func(height int) panel {
		if len(t.Rows) == 0 || height < min(3, len(t.Rows)+1) {
			return panel{}
		}
		return panel{lines: t.Draw(s.Width, height)}
	}
	if s.printed {
		const tallestMap, mostHosts = 50, 32
		p.add(s.picture(tallestMap, viewmodel.Box{}).lines...)
		if len(t.Rows) > 0 {
			p.add("")
		}
		p.addPanel(drawTable(mostHosts + 2))
		return p
	}
	p.addPanel(s.pictureAndTable(s.picture(height-1, s.subjectBox()), len(t.Rows), drawTable, height-1))
	return p
}

// subjectBox returns where on the focused slice's map the subject's host is, if it has one.
func (s Screen) subjectBox() viewmodel.Box {
	for i := range s.snapshot().Hosts {
		if h := &s.snapshot().Hosts[i]; h.GetName() == s.subject.host() {
			return h.Box
		}
	}
	return viewmodel.Box{}
}

func (s Screen) sliceColumns() []column {
	type line = *fleetv1.ScreenSlice
	hosts := func(l line) string {
		return fmt.Sprintf("%d/%d", l.GetSlice().GetHostsUp(), l.GetSlice().GetHostsExpected())
	}
	chips := func(l line) string {
		return listing.ChipsOK(l.GetSlice().GetChipsOk(), l.GetSlice().GetChipsDead(), l.GetSlice().GetChipsExpected())
	}
	power := func(l line) string { return measure(l.PowerWatts, " W") }
	temperature := func(l line) string { return measure(l.TemperatureCelsius, celsius) }
	return s.withClusterColumn([]column{
		{Header: "SLICE", Cell: cellOf(func(l line) string { return s.fitName(l.GetSlice().GetName()) })},
		{Header: "TYPE", DropRank: 3, Cell: cellOf(func(l line) string {
			return widget.Cut(viewmodel.SliceType(l), 20)
		})},
		{Header: "SHAPE", DropRank: 8, Cell: cellOf(shape)},
		{Header: "STATE", Cell: cellOf(sliceState)},
		{Header: "HOSTS", DropRank: 1, Right: true, Cell: cellOf(hosts)},
		{Header: "CHIPS", Right: true, Cell: cellOf(chips)},
		s.dutyColumn(2),
		{Header: "LAST 5 MIN", DropRank: 6, Cell: cellOf(func(l line) string { return s.spark(l.GetDuty()) })},
		s.memoryColumn(5),
		{Header: "POWER", DropRank: 7, Right: true, Cell: cellOf(power)},
		{Header: "TEMP", DropRank: 7, Right: true, Cell: cellOf(temperature)},
		{Header: "JOB", DropRank: 4, Cell: cellOf(func(l line) string { return viewmodel.Holding(l.GetHolding()) })},
	})
}
