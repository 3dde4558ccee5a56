package widget

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/readout"
)

// Column is one column of a table.
type Column[T any] struct {
	Header string
	// DropRank says how soon the column is dropped on a narrow screen. Columns without readings go first, then the
	// highest rank. A column of rank 0 is never dropped.
	DropRank int
	// Right aligns the column right, for numbers. An empty cell then shows as missing.
	Right bool
	// Prose marks a last column of sentences. It gets more room, and is cut between words.
	Prose bool
	// Cell returns a row's text. A column that is empty in all rows is left out.
	Cell func(T) string
}

// Table is a scrolling view of a list, with a cursor. Unlike a listing, it fits a width and a height, and formats only
// the visible rows.
type Table[T any] struct {
	Columns []Column[T]
	Rows    []T
	// Cursor is the index of the selected row, or -1 for none.
	Cursor int
	// First is the row that was at the top when the table was last drawn. The table scrolls only as far as it must.
	First int
	// Faint, if set, says which rows to draw without colour and dimmed.
	Faint func(T) bool
}

const (
	columnGap = 2
	// lastWidth is the room kept for the last column, which may be cut. proseWidth is that for one of sentences.
	lastWidth  = 14
	proseWidth = 28
)

// Window returns the first row that the table shows in height lines, and how many it shows.
func (t Table[T]) Window(height int) (first, shown int) {
	shown = len(t.Rows)
	if shown >= height {
		shown = min(shown, max(1, height-2))
	}
	first = min(max(t.First, t.Cursor-shown+1), t.Cursor, len(t.Rows)-shown)
	return max(0, first), shown
}

// Draw returns the header, and as many rows as fit, with the cursor among them. A last line says where they are in the
// list.
func (t Table[T]) Draw(width, height int) []string {
	first, shown := t.Window(height)
	columns := fit(t.cells(t.Rows[first:first+shown]), width)

	lines := make([]string, 1+shown)
	for y := range lines {
		selected := y > 0 && first+y-1 == t.Cursor
		faint := y > 0 && t.Faint != nil && t.Faint(t.Rows[first+y-1])
		var line strings.Builder
		for x, c := range columns {
			text := c.cells[y]
			if faint {
				text = theme.Faint(ansi.Strip(text))
			}
			if x < len(columns)-1 || !c.prose {
				text = c.pad(text, c.width)
			}
			switch {
			case x == 0 && selected:
				text = theme.Strong("▸") + theme.Selected(" "+ansi.Strip(text)+" ")
			case x == 0:
				text = "  " + text + " "
			default:
				text = " " + text + " "
			}
			line.WriteString(text)
		}
		lines[y] = strings.TrimRight(line.String(), " ")
		if len(columns) > 0 && columns[len(columns)-1].prose {
			lines[y] = CutWords(lines[y], width)
		}
	}
	lines[0] = theme.Faint(lines[0])
	if shown < len(t.Rows) && len(lines) < height {
		lines = append(lines, theme.Faint(fmt.Sprintf("  %d-%d of %d", first+1, first+shown, len(t.Rows))))
	}
	return lines
}

type column struct {
	cells           []string // the header first
	width, dropRank int
	prose           bool
	pad             func(string, int) string
}

func (t Table[T]) cells(rows []T) (columns []column) {
	for _, c := range t.Columns {
		made := column{cells: []string{c.Header}, dropRank: c.DropRank, prose: c.Prose, pad: Pad}
		if c.Right {
			made.pad = PadLeft
		}
		known := false
		for _, row := range rows {
			cell := c.Cell(row)
			known = known || strings.TrimSpace(cell) != readout.Missing
			made.width = max(made.width, LineWidth(cell))
			if cell == "" && c.Right {
				cell = readout.Missing
			}
			made.cells = append(made.cells, cell)
		}
		if !known && c.DropRank > 0 {
			made.dropRank = math.MaxInt
		}
		if made.width > 0 {
			made.width = max(made.width, LineWidth(c.Header))
			columns = append(columns, made)
		}
	}
	return columns
}

// fit drops columns, the highest drop rank first, until the rest fit the width.
func fit(columns []column, width int) []column {
	for len(columns) > 0 {
		need, first := 0, 0
		for i, c := range columns {
			switch {
			case i < len(columns)-1:
			case c.prose:
				c.width = min(c.width, proseWidth)
			default:
				c.width = min(c.width, lastWidth)
			}
			need += columnGap + c.width
			if c.dropRank >= columns[first].dropRank {
				first = i
			}
		}
		if need <= width || columns[first].dropRank == 0 {
			break
		}
		columns = slices.Delete(columns, first, first+1)
	}
	return columns
}
