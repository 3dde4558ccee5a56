package listing

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/metric"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type table = *fleetv1.Metric

// MetricNames lists metrics without their values.
var MetricNames = Listing[table]{
	Columns: []Column[table]{
		{"METRIC", 0, table.GetName},
		{"ROWS", Right, func(m table) string { return fmt.Sprint(len(m.GetRows())) }},
		{"NOTE", UnlessEmpty, table.GetNote},
	},
	Fields: []Field[table]{
		{"name", "The metric's name.", func(m table) any { return m.GetName() }},
		{"row_count", "The number of its rows.", func(m table) any { return len(m.GetRows()) }},
		{"note", "Why it has no rows, or where they are from.", func(m table) any { return text(m.GetNote()) }},
	},
}

// WithoutRepeats replaces each note that repeats the previous one with "as above". Dozens of metrics can share a note.
func WithoutRepeats(metrics []*fleetv1.Metric) []*fleetv1.Metric {
	short := slices.Clone(metrics)
	for i, m := range metrics {
		if i > 0 && m.GetNote() != "" && m.GetNote() == metrics[i-1].GetNote() {
			short[i] = &fleetv1.Metric{Name: m.GetName(), Rows: m.GetRows(), Note: theme.Faint("as above")}
		}
	}
	return short
}

// Metrics lists metrics with their values, as JSON.
var Metrics = Listing[table]{Fields: []Field[table]{
	{"name", "The metric's name.", func(m table) any { return m.GetName() }},
	{"note", "Why it has no rows, or where they are from.", func(m table) any { return text(m.GetNote()) }},
	{"columns", "Its columns, each with a `name`, a `unit` and a `caveat`.", func(m table) any {
		columns := []map[string]any{}
		for _, c := range m.GetColumns() {
			columns = append(columns, map[string]any{
				"name":   c.GetName(),
				"unit":   text(c.GetUnit()),
				"caveat": text(c.GetCaveat()),
			})
		}
		return columns
	}},
	{"rows", "Its rows, each as an object with a key for each column.", func(m table) any {
		rows := []map[string]any{}
		for _, row := range m.GetRows() {
			object := map[string]any{}
			for i, c := range m.GetColumns() {
				object[c.GetName()] = valueAt(row, i)
			}
			rows = append(rows, object)
		}
		return rows
	}},
}}

func valueAt(row *fleetv1.Row, column int) any {
	if column >= len(row.GetValues()) {
		return nil
	}
	return metric.Plain(row.GetValues()[column])
}

// MetricValue is one cell of one metric.
type MetricValue struct {
	metric      table
	row, column int
}

// MetricValues lists metrics with one record for each cell, because a CSV file can have only one header.
var MetricValues = Listing[MetricValue]{Fields: []Field[MetricValue]{
	{"metric", "The metric's name.", func(v MetricValue) any { return v.metric.GetName() }},
	{"row", "The row's number, from 0.", func(v MetricValue) any { return v.row }},
	{"column", "The column's name.", func(v MetricValue) any { return v.metric.GetColumns()[v.column].GetName() }},
	{"value", "The cell's value.", func(v MetricValue) any { return valueAt(v.metric.GetRows()[v.row], v.column) }},
	{"unit", "The column's unit.", func(v MetricValue) any { return v.metric.GetColumns()[v.column].GetUnit() }},
}}

// ValuesOf gives the rows for MetricValues.
func ValuesOf(metrics []table) (values []MetricValue) {
	for _, m := range metrics {
		for row := range m.GetRows() {
			for column := range m.GetColumns() {
				values = append(values, MetricValue{m, row, column})
			}
		}
	}
	return values
}

// MetricTables prints a table for each metric that has rows. Then it lists the empty metrics, grouped by the reason.
func MetricTables(metrics []table, wide bool) (lines []string) {
	var reasons []string
	lacking := map[string][]string{}
	for _, m := range metrics {
		if len(m.GetRows()) > 0 {
			lines = append(append(lines, metricTable(m, wide)...), "")
			continue
		}
		lacking[m.GetNote()] = append(lacking[m.GetNote()], m.GetName())
		if len(lacking[m.GetNote()]) == 1 {
			reasons = append(reasons, m.GetNote())
		}
	}
	for _, reason := range reasons {
		names := lacking[reason]
		if len(names) > 3 && !wide {
			names = append(names[:2:2], fmt.Sprintf("%d more", len(names)-2))
		}
		lines = append(lines, theme.Accent(strings.Join(names, ", "))+": "+reason)
	}
	if n := len(lines); n > 0 && lines[n-1] == "" {
		return lines[:n-1]
	}
	return lines
}

func metricTable(m table, wide bool) []string {
	var l Listing[*fleetv1.Row]
	var caveats []string
	for i, c := range m.GetColumns() {
		// Hide a column that is empty in all rows, unless it is a reading, whose absence is worth showing.
		if !wide && c.GetUnit() == "" && c.GetName() != "value" &&
			!slices.ContainsFunc(m.GetRows(), func(r *fleetv1.Row) bool { return valueAt(r, i) != nil }) {
			continue
		}
		column := Column[*fleetv1.Row]{
			strings.ToUpper(c.GetName()),
			Right,
			func(r *fleetv1.Row) string { return withUnit(valueAt(r, i), c.GetUnit()) },
		}
		hasText := func(r *fleetv1.Row) bool {
			_, isText := valueAt(r, i).(string)
			return isText
		}
		if slices.ContainsFunc(m.GetRows(), hasText) {
			column.Flags = 0
		}
		if c.GetCaveat() != "" {
			column.Header += "*"
			caveats = append(caveats, theme.Faint("* "+c.GetName()+": "+c.GetCaveat()))
		}
		l.Columns = append(l.Columns, column)
	}
	title := theme.Accent(m.GetName())
	if m.GetNote() != "" {
		title += "  " + theme.Faint(m.GetNote())
	}
	if len(m.GetRows()) > 1 || len(l.Columns) < 8 {
		return slices.Concat([]string{title}, l.Table(m.GetRows(), wide), caveats)
	}
	// A single row with many columns is easier to read transposed.
	transposed := Listing[Column[*fleetv1.Row]]{Columns: []Column[Column[*fleetv1.Row]]{
		{"NAME", 0, func(c Column[*fleetv1.Row]) string { return strings.ToLower(c.Header) }},
		{"VALUE", 0, func(c Column[*fleetv1.Row]) string { return c.Cell(m.GetRows()[0]) }},
	}}
	return slices.Concat([]string{title}, transposed.Table(l.Columns, wide)[1:], caveats)
}

func withUnit(value any, unit string) string {
	number, isNumber := value.(float64)
	if whole, isWhole := value.(int64); isWhole && unit == "B" {
		number, isNumber = float64(whole), true
	}
	text := fmt.Sprint(value)
	switch {
	case value == nil:
		return readout.Missing
	case isNumber && unit == "B" && number >= 1<<20:
		text, unit = fmt.Sprintf("%.2f", number/(1<<30)), "GiB"
	case isNumber && number == math.Trunc(number) && math.Abs(number) < 1e15 && unit != "%" && unit != "us":
		text = strconv.FormatFloat(number, 'f', 0, 64)
	case isNumber && math.Abs(number) < 1 && number != 0:
		text = strconv.FormatFloat(number, 'g', 3, 64)
	case isNumber:
		text = strconv.FormatFloat(number, 'f', 2, 64)
	}
	if unit == "" || unit == "%" {
		return text + unit
	}
	return text + " " + unit
}
