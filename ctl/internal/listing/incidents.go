package listing

import (
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/ctl/internal/look"
	"github.com/fleetmon/fleetmon/internal/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type incident = *fleetv1.Incident

// Incidents lists incidents.
var Incidents = Listing[incident]{
	Columns: []Column[incident]{
		{"ID", 0, incident.GetId},
		{"KIND", 0, incident.GetKind},
		{"SEVERITY", 0, func(i incident) string { return look.State(i.GetSeverity()) }},
		{"SLICE", 0, incident.GetSlice},
		{"SINCE (UTC)", 0, func(i incident) string { return i.GetStartedAt().AsTime().Format("01-02 " + time.TimeOnly) }},
		{"SUMMARY", 0, Summary},
		{"EVIDENCE", WideOnly, func(i incident) string { return strings.Join(i.GetEvidence(), "\n") }},
	},
	Fields: []Field[incident]{
		{"id", func(i incident) any { return i.GetId() }},
		{"kind", func(i incident) any { return i.GetKind() }},
		{"severity", func(i incident) any { return vocab.Word(i.GetSeverity()) }},
		{"slice", func(i incident) any { return i.GetSlice() }},
		{"hosts", func(i incident) any { return array(i.GetHosts()) }},
		{"summary", func(i incident) any { return i.GetSummary() }},
		{"evidence", func(i incident) any { return array(i.GetEvidence()) }},
		{"next_step", func(i incident) any { return i.GetNextStep() }},
		{"started_at", func(i incident) any { return instant(i.GetStartedAt()) }},
		{"clear_since", func(i incident) any { return instant(i.GetClearSince()) }},
		{"silenced", func(i incident) any { return i.GetSilenced() }},
	},
}

// Summary is an incident's one line, marked once its fault has gone.
func Summary(i incident) string {
	if i.GetClearSince() != nil {
		return "(recovering) " + i.GetSummary()
	}
	return i.GetSummary()
}
