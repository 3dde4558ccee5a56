package listing

import (
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type incident = *fleetv1.Incident

// Incidents lists incidents.
var Incidents = Listing[incident]{
	Columns: []Column[incident]{
		{"ID", 0, incident.GetId},
		{"KIND", 0, incident.GetKind},
		{"SEVERITY", 0, func(i incident) string { return theme.State(i.GetSeverity()) }},
		{"SLICE", 0, incident.GetSlice},
		{"SINCE (UTC)", 0, func(i incident) string {
			return i.GetStartedAt().AsTime().Format("01-02 " + time.TimeOnly)
		}},
		{"USER", UnlessEmpty, incident.GetUser},
		{"JOB", UnlessEmpty, incident.GetJob},
		{"SUMMARY", 0, Summary},
		{"EVIDENCE", WideOnly, func(i incident) string { return strings.Join(i.GetEvidence(), "\n") }},
		{
			"NEXT STEP",
			WideOnly | UnlessEmpty,
			func(i incident) string { return strings.TrimSpace(i.GetNextStep() + "\n" + i.GetRunbook()) },
		},
	},
	Fields: []Field[incident]{
		{"id", "The incident's id. A fault that returns gets a new one.", func(i incident) any { return i.GetId() }},
		{"kind", "Its [kind](../incidents.md), such as `ChipDead`.", func(i incident) any { return i.GetKind() }},
		{"severity", "One of `info`, `warning` and `critical`.",
			func(i incident) any { return vocab.Word(i.GetSeverity()) }},
		{"slice", "Its slice. It is empty for an incident of the monitor itself.",
			func(i incident) any { return i.GetSlice() }},
		{"hosts", "The hosts that it is about.", func(i incident) any { return array(i.GetHosts()) }},
		{"summary", "What is wrong, in one line.", func(i incident) any { return i.GetSummary() }},
		{"evidence", "The facts behind it, each as a line of text.",
			func(i incident) any { return array(i.GetEvidence()) }},
		{"next_step", "What to do.", func(i incident) any { return i.GetNextStep() }},
		{"started_at", "When it began.", func(i incident) any { return instant(i.GetStartedAt()) }},
		{"clear_since", "Since when the fault has been gone, while the incident waits to end.",
			func(i incident) any { return instant(i.GetClearSince()) }},
		{"silenced", "Whether its notifications are turned off.", func(i incident) any { return i.GetSilenced() }},
		{"user", "The users of the jobs that it affects, separated by commas.",
			func(i incident) any { return text(i.GetUser()) }},
		{"job", "The names of those jobs, separated by commas.", func(i incident) any { return text(i.GetJob()) }},
		{"other_slices", "The other slices of those jobs.", func(i incident) any { return array(i.GetOtherSlices()) }},
		{"runbook", "The URL of its entry in the runbook.", func(i incident) any { return text(i.GetRunbook()) }},
		{"run", "The id of the run that a `JobFailed` is about.", func(i incident) any { return text(i.GetRun()) }},
		{"acknowledged_by", "Who has acknowledged it, or null.",
			func(i incident) any { return text(i.GetAcknowledgedBy()) }},
		{"acknowledged_at", "When they did.", func(i incident) any { return instant(i.GetAcknowledgedAt()) }},
		{"note", "The note that they left.", func(i incident) any { return text(i.GetNote()) }},
	},
}

// PastIncidents lists incidents that may be over, as JSON or CSV.
var PastIncidents = Listing[incident]{
	Fields: slices.Concat(Incidents.Fields, []Field[incident]{
		{"ended_at", "When it ended, or null while it is open.",
			func(i incident) any { return instant(i.GetEndedAt()) }},
		{"resolution", "How it ended.", func(i incident) any { return text(i.GetResolution()) }},
	}),
}

// IncidentTable returns the table of some open and past incidents, with their times in zone. The wide table has one
// line for each. The narrow one puts an incident's summary below its row, wrapped to the width.
func IncidentTable(incidents []incident, clusters Clusters, zone *time.Location, wide bool, width int) []string {
	l := Listing[incident]{Columns: pastIncidentColumns(incidents, zone, wide)}.In(clusters)
	return l.tableWithDetails(incidents, wide, func(in incident) []string {
		return wrapText("  ", "  ", Summary(in), width)
	})
}

func pastIncidentColumns(incidents []incident, zone *time.Location, wide bool) []Column[incident] {
	opened := func(i incident) time.Time { return i.GetStartedAt().AsTime().In(zone) }
	var times []time.Time
	for _, i := range incidents {
		times = append(times, opened(i))
	}
	inZone, layout := timeColumnFormat(times, wide)
	return []Column[incident]{
		{"ID", 0, incident.GetId},
		{"KIND", 0, incident.GetKind},
		{"SEVERITY", 0, func(i incident) string { return theme.State(i.GetSeverity()) }},
		{"SLICE", 0, func(i incident) string { return readout.Text(i.GetSlice()) }},
		{"OPENED" + inZone, 0, func(i incident) string { return opened(i).Format(layout) }},
		{"LASTED", 0, lasted},
		{"USER", UnlessEmpty, incident.GetUser},
		{"JOB", WideOnly | UnlessEmpty, incident.GetJob},
		{"HOSTS", WideOnly, func(i incident) string { return readout.Names(i.GetHosts(), 4) }},
		{"SUMMARY", WideOnly, Summary},
		{"RESOLUTION", WideOnly | UnlessEmpty, incident.GetResolution},
	}
}

func lasted(i incident) string {
	if i.GetEndedAt() == nil {
		return "open"
	}
	return readout.Age(max(0, i.GetEndedAt().AsTime().Sub(i.GetStartedAt().AsTime())))
}

// Summary returns an incident's one-line summary, with a prefix if it is silenced, acknowledged or recovering.
func Summary(i incident) string {
	summary := i.GetSummary()
	if i.GetClearSince() != nil {
		summary = "(recovering) " + summary
	}
	if by := i.GetAcknowledgedBy(); by != "" {
		summary = "(acked by " + by + ") " + summary
	}
	return markSilenced(summary, i.GetSilenced())
}

func markSilenced(summary string, silenced bool) string {
	if silenced {
		return "(silenced) " + summary
	}
	return summary
}

// IsStallOf reports whether an incident is the stall of this job.
func IsStallOf(in *fleetv1.Incident, job *fleetv1.Job) bool {
	return in.GetKind() == "JobStalled" && in.GetJob() == job.GetName() && in.GetUser() == job.GetUser() &&
		slices.Contains(job.GetSlices(), in.GetSlice()) && slices.Equal(in.GetHosts(), job.GetSuspects())
}
