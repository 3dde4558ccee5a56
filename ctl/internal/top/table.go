package top

import (
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type (
	column = widget.Column[*row]
	table  = widget.Table[*row]
)

// listPanel draws the current list, or a line that says why it is empty. noun names one of its rows.
func (s Screen) listPanel(columns []column, rows []*row, cursor, height int, noun string) (p panel) {
	switch {
	case len(rows) > 0:
	case s.list().Filter != "":
		return panel{lines: []string{theme.Faint("  No " + noun + " matches; Esc clears the filter")}}
	case s.FaultsOnly:
		return panel{lines: []string{theme.Faint("  No " + noun + " has a fault; f shows all")}}
	default:
		return panel{lines: []string{theme.Faint("  No " + noun + " is known")}}
	}
	t := table{Columns: slices.Clone(columns), Rows: rows, Cursor: cursor, First: s.list().First, Faint: s.isOldRow}
	for i, c := range t.Columns {
		if sortedBy := s.order().header; sortedBy != "" && strings.HasPrefix(c.Header, sortedBy) {
			t.Columns[i].DropRank = 0
		}
	}
	p.add(t.Draw(s.Width, height)...)
	p.firstRow, p.visibleRows = t.Window(height)
	shown := rows[p.firstRow:][:p.visibleRows]
	click := func(s *Screen, _, y int) { s.clickRow(shown[y].key) }
	p.clickAreas = []clickArea{{top: 1, width: s.Width, height: len(shown), click: click}}
	return p
}

// isOldRow reports whether a row is out of date while others may not be.
func (s Screen) isOldRow(r *row) bool {
	if s.answers[s.listRequest(r.cluster)].err != nil {
		return true
	}
	return s.severalClusters() && s.isOutOfDate(&s.Clusters[r.cluster])
}

// withClusterColumn adds a second column that names each row's cluster, if there are several.
func (s Screen) withClusterColumn(columns []column) []column {
	if !s.severalClusters() {
		return columns
	}
	return slices.Insert(columns, 1, column{Header: "CLUSTER", Cell: func(r *row) string {
		if s.isOldRow(r) {
			return s.Clusters[r.cluster].Name + " (old)"
		}
		return s.Clusters[r.cluster].Name
	}})
}

// cellOf makes a function of a row's item into a cell.
func cellOf[T any](cell func(T) string) func(*row) string {
	return func(r *row) string { return cell(r.item.(T)) }
}

// adapt turns a column of a list command into one of top.
func adapt[T any](c listing.Column[T], dropRank int) column {
	return column{Header: c.Header, DropRank: dropRank, Right: c.Flags&listing.Right != 0, Cell: cellOf(c.Cell)}
}

// columnsOf returns a function that picks a column of a list command, by the start of its header.
func columnsOf[T any](all []listing.Column[T]) func(header string, dropRank int) column {
	return func(header string, dropRank int) column {
		i := slices.IndexFunc(all, func(c listing.Column[T]) bool { return strings.HasPrefix(c.Header, header) })
		if i < 0 {
			return column{Cell: func(*row) string { return "" }}
		}
		return adapt(all[i], dropRank)
	}
}

func prose(c column) column {
	c.Prose = true
	return c
}

// shortened cuts the names in a column, so that they leave room for the other columns.
func (s Screen) shortened(c column) column {
	whole := c.Cell
	c.Cell = func(r *row) string { return widget.Name(whole(r), max(16, s.Width/5)) }
	return c
}

// fitName shortens a name, so that a narrow screen has room for the row's state.
func (s Screen) fitName(name string) string {
	if s.printed {
		return name
	}
	return widget.Name(name, max(12, s.Width/3))
}

// hostNameCell is fitName for a host. The name of one that needs attention stays whole, and other columns give way.
func (s Screen) hostNameCell(r *row, name string) string {
	if r.urgency > 0 {
		return name
	}
	return s.fitName(name)
}

func (s Screen) spark(duty *fleetv1.Trend) string {
	return widget.Sparkline(viewmodel.Series(duty), 100, s.sparkWidth(), theme.Good)
}

func (s Screen) dutyColumn(dropRank int) column {
	cell := func(r *row) string { return widget.Bar(r.duty, s.barWidth(), theme.Good) }
	return column{Header: "DUTY", DropRank: dropRank, Right: true, Cell: cell}
}

func (s Screen) memoryColumn(dropRank int) column {
	return column{Header: "MEM", DropRank: dropRank, Right: true, Cell: func(r *row) string {
		if s.Width < 130 {
			return widget.PadLeft(r.memory.In("%"), 4)
		}
		return widget.Bar(r.memory, s.barWidth(), theme.Secondary)
	}}
}

const medianHeader = "VS MEDIAN"

func medianColumn(dropRank int) column {
	cell := func(r *row) string { return formatMedianDelta(r.medianDelta) }
	return column{Header: medianHeader, DropRank: dropRank, Right: true, Cell: cell}
}

func (s Screen) barWidth() int { return min(max(s.Width/10, 6), 16) }

func (s Screen) sparkWidth() int {
	// These divide a trend's 60 steps evenly.
	switch {
	case s.Width >= 170:
		return 30
	case s.Width >= 130:
		return 20
	default:
		return 10
	}
}
