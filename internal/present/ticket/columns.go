package ticket

import (
	"fmt"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/present/hostlist"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/runtext"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type (
	event    = *fleetv1.Event
	incident = *fleetv1.Incident
	reading  = *fleetv1.Reading
	run      = *fleetv1.Run
	subject  = *fleetv1.Subject
)

var subjectColumns = []column[subject]{
	{"HOST", 0, func(s subject) string { return readout.Text(s.GetHost()) }},
	{"WORKER", right, func(s subject) string { return readout.Number(s.Worker) }},
	{"INSTANCE OR MACHINE ID", 0, func(s subject) string { return readout.Text(s.GetInstanceId()) }},
	{"CHIP", right | unlessEmpty, func(s subject) string { return ofChip(s, readout.Number(s.Chip)) }},
	{"PCI ADDRESS", unlessEmpty, func(s subject) string { return ofChip(s, readout.Text(s.GetPciAddress())) }},
	{"STATUS", unlessEmpty, SubjectStatus},
}

// SubjectStatus says whether a host or chip is still affected by its incident. It is empty once the incident is over.
func SubjectStatus(s *fleetv1.Subject) string {
	if s.GetStatus() == fleetv1.SubjectStatus_SUBJECT_STATUS_UNSPECIFIED {
		return ""
	}
	return vocab.Word(s.GetStatus())
}

// ofChip returns the cell if the subject is a chip, and nothing if it is a whole host.
func ofChip(s subject, cell string) string {
	if s.Chip == nil && s.GetPciAddress() == "" {
		return ""
	}
	return cell
}

var eventColumns = []column[event]{
	{"TIME (UTC)", 0, func(e event) string { return readout.Instant(e.GetTime()) }},
	{"ID", 0, func(e event) string { return readout.Text(e.GetId()) }},
	{"EVENT", 0, EventName},
	{"SUMMARY", 0, func(e event) string {
		if e.GetSilenced() {
			return "(silenced) " + e.GetSummary()
		}
		return e.GetSummary()
	}},
}

// EventName is an event's kind, with what happened to its incident if it has one, as in "ChipDead opened".
func EventName(e *fleetv1.Event) string {
	return strings.TrimSpace(e.GetKind() + " " + vocab.Change(e.GetChange()))
}

var readingColumns = []column[reading]{
	{"TIME (UTC)", 0, func(r reading) string { return r.GetTime().AsTime().Format(time.TimeOnly) }},
	{"DUTY", right, func(r reading) string { return measure(r.DutyPercent, "%") }},
	{"MEMORY", right, func(r reading) string {
		if r.MemoryUsedBytes == nil {
			return readout.Missing
		}
		return fmt.Sprintf("%.2f GiB", float64(r.GetMemoryUsedBytes())/(1<<30))
	}},
}

// sensorColumns follow readingColumns for a Spyre card. A TPU reports neither.
var sensorColumns = []column[reading]{
	{"POWER", right, func(r reading) string { return measure(r.PowerWatts, " W") }},
	{"TEMP", right, func(r reading) string { return measure(r.TemperatureCelsius, " C") }},
}

func measure(value *float64, unit string) string {
	if value == nil {
		return readout.Missing
	}
	return fmt.Sprintf("%.1f%s", *value, unit)
}

var runColumns = []column[run]{
	{"ID", 0, run.GetId},
	{"SLICE", 0, func(r run) string { return hostlist.Short(r.GetSlices(), 24) }},
	{"USER", 0, func(r run) string { return readout.Text(r.GetUser()) }},
	{"JOB", 0, func(r run) string { return readout.Text(r.GetName()) }},
	{"STARTED (UTC)", 0, func(r run) string { return r.GetStartedAt().AsTime().Format("01-02 15:04") }},
	{"RAN", right, func(r run) string { return readout.RoughAge(runtext.Duration(r)) }},
	{"OUTCOME", 0, run.GetOutcome},
}

var earlierColumns = []column[incident]{
	{"ID", 0, incident.GetId},
	{"KIND", 0, incident.GetKind},
	{"OPENED (UTC)", 0, func(i incident) string { return readout.Instant(i.GetStartedAt()) }},
	{"ENDED (UTC)", 0, func(i incident) string { return readout.Instant(i.GetEndedAt()) }},
	{"ACKED BY", unlessEmpty, incident.GetAcknowledgedBy},
	{"SUMMARY", 0, incident.GetSummary},
}
