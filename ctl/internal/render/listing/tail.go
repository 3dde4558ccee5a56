package listing

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Tail writes an endless list, one batch at a time, with a single header.
type Tail[T any] struct {
	listing       Listing[T]
	widths        []int
	headerWritten bool
}

// Tail starts an endless list. Its columns are at least wide enough for the typical row.
func (l Listing[T]) Tail(typical T) *Tail[T] {
	t := &Tail[T]{listing: l}
	for _, column := range l.Columns {
		t.widths = append(t.widths, ansi.StringWidth(column.Cell(typical)))
	}
	return t
}

// Table returns the next lines. A column never narrows, so later rows line up with earlier ones.
func (t *Tail[T]) Table(rows []T, wide bool) []string {
	if len(rows) == 0 {
		return nil
	}
	padded := Listing[T]{Columns: slices.Clone(t.listing.Columns)}
	for i, column := range t.listing.Columns {
		for _, row := range rows {
			t.widths[i] = max(t.widths[i], ansi.StringWidth(column.Cell(row)))
		}
		// Pad the header to set the column's width. tablewriter would trim spaces, so use underscores and replace them
		// below.
		padded.Columns[i].Header += strings.Repeat("_", max(0, t.widths[i]-len(column.Header)))
	}
	lines := padded.Table(rows, wide)
	if t.headerWritten {
		return lines[1:]
	}
	t.headerWritten = true
	lines[0] = strings.TrimRight(strings.ReplaceAll(lines[0], "_", " "), " ")
	return lines
}

// WriteJSON writes each row as an object on a line of its own.
func (t *Tail[T]) WriteJSON(w io.Writer, rows []T) error {
	for _, row := range rows {
		object, err := t.listing.Object(row)
		if err == nil {
			_, err = fmt.Fprintf(w, "%s\n", object)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// WriteCSV writes the next records.
func (t *Tail[T]) WriteCSV(w io.Writer, rows []T) error {
	header := !t.headerWritten
	t.headerWritten = true
	return t.listing.writeCSV(w, rows, header)
}
