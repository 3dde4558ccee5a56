package listing

import (
	"cmp"

	"github.com/fleetmon/fleetmon/internal/present/readout"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type (
	silence = *fleetv1.Silence
	added   = *fleetv1.AddSilenceResponse
	removed = *fleetv1.RemoveSilenceResponse
)

// Silences lists silences. A matcher that is not set shows as *, because - means unknown.
var Silences = Listing[silence]{
	Columns: []Column[silence]{
		{"ID", 0, silence.GetId},
		{"SLICE", 0, func(s silence) string { return cmp.Or(s.GetSlice(), "*") }},
		{"HOST", 0, func(s silence) string { return cmp.Or(s.GetHost(), "*") }},
		{"KIND", 0, func(s silence) string { return cmp.Or(s.GetKind(), "*") }},
		{"INCIDENT", UnlessEmpty, silence.GetIncident},
		{"SINCE (UTC)", WideOnly, func(s silence) string { return readout.Instant(s.GetCreatedAt()) }},
		{"UNTIL (UTC)", 0, func(s silence) string { return readout.Instant(s.GetEndsAt()) }},
		{"AUTHOR", 0, func(s silence) string { return readout.Text(s.GetAuthor()) }},
		{"COMMENT", UnlessEmpty, silence.GetComment},
	},
	Fields: []Field[silence]{
		{"id", "The silence's id.", func(s silence) any { return s.GetId() }},
		{"slice", "The slice that it matches, or null for any.", func(s silence) any { return text(s.GetSlice()) }},
		{"host", "The host that it matches, or null for any.", func(s silence) any { return text(s.GetHost()) }},
		{"kind", "The kind of incident that it matches, or null for any.",
			func(s silence) any { return text(s.GetKind()) }},
		{"created_at", "When it was added.", func(s silence) any { return instant(s.GetCreatedAt()) }},
		{"ends_at", "When it ends.", func(s silence) any { return instant(s.GetEndsAt()) }},
		{"author", "Who added it.", func(s silence) any { return text(s.GetAuthor()) }},
		{"comment", "The author's comment.", func(s silence) any { return text(s.GetComment()) }},
		{"incident", "The id of the one incident that it silences, or null.",
			func(s silence) any { return text(s.GetIncident()) }},
	},
}

// AddedSilence is the JSON and CSV output of silence add.
var AddedSilence = Listing[added]{Fields: append(fieldsOf(Silences, added.GetSilence),
	Field[added]{"incidents", "The open incidents that it covers.",
		func(a added) any { return array(a.GetIncidents()) }},
	warningField[added](),
)}

// RemovedSilence is the JSON and CSV output of silence rm.
var RemovedSilence = Listing[removed]{Fields: append(fieldsOf(Silences, removed.GetSilence), warningField[removed]())}
