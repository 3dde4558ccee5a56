// Package listing writes lists as tables for people, and as JSON or CSV for programs. Each list is declared as a
// Listing value, in a file named after it.
package listing

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
)

// Listing describes how to print rows of type T: Columns in a table, and Fields in JSON and CSV.
type Listing[T any] struct {
	Columns []Column[T]
	Fields  []Field[T]
}

// Column is one column of a table.
type Column[T any] struct {
	Header string
	Flags  ColumnFlags
	Cell   func(T) string
}

// ColumnFlags holds a column's options.
type ColumnFlags int

// The options of a column. Without any, it is always shown, aligned left.
const (
	Right ColumnFlags = 1 << iota
	// WideOnly keeps it for -o wide.
	WideOnly
	// UnlessEmpty drops it if no row has anything in it.
	UnlessEmpty
	// HasHints says that its text may suggest a fleetctl command, which must then name the row's cluster.
	HasHints
)

// Field is one key of the JSON, and one column of the CSV. Scripts depend on the keys, so they must never change.
type Field[T any] struct {
	Key string
	// Doc says what the value is, in Markdown. docs/reference/json.md is generated from it.
	Doc   string
	Value func(T) any
}

// Without returns the listing less the columns with these headers.
func (l Listing[T]) Without(headers ...string) Listing[T] {
	l.Columns = slices.DeleteFunc(slices.Clone(l.Columns), func(c Column[T]) bool {
		return slices.Contains(headers, c.Header)
	})
	return l
}

// Table returns the lines of a table: the header, then one for each row.
func (l Listing[T]) Table(rows []T, wide bool) []string {
	var header []string
	var alignment []tw.Align
	cells := make([][]string, len(rows))
	for _, column := range l.Columns {
		hasCell := func(row T) bool { return column.Cell(row) != "" }
		if column.Flags&WideOnly != 0 && !wide || column.Flags&UnlessEmpty != 0 && !slices.ContainsFunc(rows, hasCell) {
			continue
		}
		align := tw.AlignLeft
		if column.Flags&Right != 0 {
			align = tw.AlignRight
		}
		header = append(header, column.Header)
		alignment = append(alignment, align)
		for i, row := range rows {
			cells[i] = append(cells[i], column.Cell(row))
		}
	}

	var text strings.Builder
	table := tablewriter.NewTable(&text,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithPadding(tw.Padding{Right: "  ", Overwrite: true}),
		tablewriter.WithAlignment(alignment),
		tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithHeaderAutoWrap(tw.WrapNone),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
	)
	table.Header(header)
	// These fail only for rows that are not strings, or a writer that fails.
	_ = table.Bulk(cells)
	_ = table.Render()

	var lines []string
	for line := range strings.Lines(text.String()) {
		lines = append(lines, trimPadding(line))
	}
	if len(lines) > 0 {
		lines[0] = theme.Strong(lines[0])
	}
	return lines
}

// tableWithDetails is Table with some more lines below each row. A wide table has none, as it has columns for them.
func (l Listing[T]) tableWithDetails(rows []T, wide bool, details func(T) []string) []string {
	lines := l.Table(rows, wide)
	if wide {
		return lines
	}
	table := []string{lines[0]}
	for i, row := range rows {
		table = append(table, lines[1+i])
		table = append(table, details(row)...)
	}
	return table
}

// wrapText breaks a text into lines of at most width columns. The first starts with prefix, and the rest with indent.
// It breaks only at spaces, so that names and flags stay whole.
func wrapText(prefix, indent, text string, width int) (lines []string) {
	line, empty := prefix, true
	for word := range strings.FieldsSeq(text) {
		switch {
		case empty:
			line, empty = line+word, false
		case ansi.StringWidth(line+" "+word) > width:
			lines = append(lines, line)
			line = indent + word
		default:
			line += " " + word
		}
	}
	return append(lines, line)
}

// trimPadding removes trailing spaces, including those that tablewriter puts before a final colour reset.
func trimPadding(line string) string {
	const reset = "\x1b[0m"
	line = strings.TrimRight(line, " \n")
	if before, found := strings.CutSuffix(line, " "+reset); found {
		return strings.TrimRight(before, " ") + reset
	}
	return line
}

// WriteCSV writes the JSON's keys as a header, then its values. What is missing stays empty.
func (l Listing[T]) WriteCSV(w io.Writer, rows []T) error { return l.writeCSV(w, rows, true) }

func (l Listing[T]) writeCSV(w io.Writer, rows []T, header bool) error {
	records := make([][]string, 1+len(rows))
	for _, field := range l.Fields {
		records[0] = append(records[0], field.Key)
		for i, row := range rows {
			cell, err := csvCell(field.Value(row))
			if err != nil {
				return fmt.Errorf("%s: %w", field.Key, err)
			}
			records[1+i] = append(records[1+i], cell)
		}
	}
	if !header {
		records = records[1:]
	}
	return csv.NewWriter(w).WriteAll(records)
}

func csvCell(value any) (string, error) {
	text, isText := value.(string)
	if !isText {
		encoded, err := appendValue(nil, value)
		if string(encoded) == "null" {
			return "", nil
		}
		return string(encoded), err
	}
	// A spreadsheet would run such text as a formula.
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text, nil
	}
	return text, nil
}
