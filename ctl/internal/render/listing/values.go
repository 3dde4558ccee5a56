package listing

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// The following functions return the value of a Field. They return nil, which is null in JSON, for what is unknown.

func text(s string) any {
	if s == "" {
		return nil
	}
	return s
}

func vector(v *fleetv1.Vector) any {
	if v == nil {
		return nil
	}
	return grid.VectorOf(v)
}

func coordSource(source fleetv1.CoordSource) any {
	if source == fleetv1.CoordSource_COORD_SOURCE_UNSPECIFIED {
		return nil
	}
	return vocab.Word(source)
}

func instant(t *timestamppb.Timestamp) any {
	if t == nil {
		return nil
	}
	return t.AsTime().Format(time.RFC3339)
}

// nested is a field's value that is itself a list of objects.
type nested[T any] struct {
	listing Listing[T]
	rows    []T
}

func (n nested[T]) MarshalJSON() ([]byte, error) { return n.listing.JSON(n.rows) }

// object is a field's value that is itself an object, or null if it is not present.
type object[T any] struct {
	listing Listing[T]
	row     T
	present bool
}

func (o object[T]) MarshalJSON() ([]byte, error) {
	if !o.present {
		return []byte("null"), nil
	}
	return o.listing.Object(o.row)
}

// fieldsOf adapts the fields of l to a row that contains l's row. part extracts the inner row.
func fieldsOf[T, P any](l Listing[P], part func(T) P) (fields []Field[T]) {
	for _, field := range l.Fields {
		fields = append(fields, Field[T]{field.Key, field.Doc, func(row T) any { return field.Value(part(row)) }})
	}
	return fields
}

// array keeps an empty list from turning into null.
func array[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func usageFields[T interface{ GetUsage() *fleetv1.Usage }]() []Field[T] {
	usage := func(row T) *fleetv1.Usage {
		if u := row.GetUsage(); u != nil {
			return u
		}
		return &fleetv1.Usage{}
	}
	return []Field[T]{
		{"duty_percent", "The mean duty cycle, from 0 to 100.", func(row T) any { return usage(row).DutyPercent }},
		{"memory_used_bytes", "The chip memory in use.", func(row T) any { return usage(row).MemoryUsedBytes }},
		{"memory_total_bytes", "The size of the chip memory.", func(row T) any { return usage(row).MemoryTotalBytes }},
	}
}

func warningField[T interface{ GetWarning() string }]() Field[T] {
	return Field[T]{"warning", "The aggregator's warning, such as that it could not save the change, or null.",
		func(reply T) any { return text(reply.GetWarning()) }}
}
