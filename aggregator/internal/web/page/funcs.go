package page

import (
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/aggregator/internal/web/drawing"
	"github.com/fleetmon/fleetmon/internal/present/handling"
	"github.com/fleetmon/fleetmon/internal/present/hostlist"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/runtext"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// templateFuncs are the functions that templates can call. Most are shared with top, so that both use the same words.
var templateFuncs = template.FuncMap{
	"word":             vocab.Word,
	"count":            vocab.Count,
	"names":            readout.Names,
	"hostList":         hostlist.Short,
	"lower":            strings.ToLower,
	"hasPrefix":        strings.HasPrefix,
	"text":             readout.Text,
	"number":           readout.Number,
	"instant":          readout.Instant,
	"position":         readout.Position,
	"positionSource":   readout.PositionWithSource,
	"change":           vocab.Change,
	"blame":            vocab.Blame,
	"jobVerdict":       vocab.JobVerdict,
	"notRead":          vocab.NotRead,
	"shape":            readout.Shape,
	"bytes":            readout.Memory,
	"duty":             viewmodel.Duty,
	"memory":           viewmodel.Memory,
	"sliceWord":        viewmodel.SliceWord,
	"sliceStatus":      viewmodel.SliceStatus,
	"sliceType":        viewmodel.SliceType,
	"hostWord":         viewmodel.HostWord,
	"hostStatus":       viewmodel.HostStatus,
	"split":            viewmodel.Split,
	"noLongerAffected": viewmodel.NoLongerAffected,
	"holding":          viewmodel.Holding,
	"holder":           viewmodel.Holder,
	"notice":           viewmodel.Notice,
	"diagnosis":        viewmodel.Diagnosis,
	"difference":       viewmodel.Difference,
	"jobName":          viewmodel.JobName,
	"roughAge":         readout.RoughAge,
	"cordon":           handling.TargetAndCordon,
	"cordonMark":       handling.SliceMark,
	"acknowledgement":  handling.Acknowledgement,
	"silence":          handling.Silence,
	"recovering":       viewmodel.IsRecovering,
	"reading":          readout.ReadingOf,
	"runName":          runtext.Name,
	"runResult":        runtext.Result,
	"runExtent":        runtext.Extent,
	"runFault":         runtext.Fault,
	"runCaveat":        runtext.Caveat,
	"lastRunHeading":   runtext.Heading,
	"unchecked":        runtext.Unchecked,

	"glyph":          func(m viewmodel.Status) drawing.Glyph { return drawing.Glyph(m) },
	"isHostGlyph":    isHostGlyph,
	"incidentStatus": incidentStatus,
	"incidentState":  incidentState,
	"affectedJob":    affectedJob,
	"pieces":         pieces,
	"sentence":       sentence,
	"runTimes":       runTimes,
	"runStatus":      runStatus,
	"runStory":       func(r *fleetv1.Run) []runtext.Step { return runtext.Story(r, time.UTC) },
	"runAge":         func(r *fleetv1.Run) string { return readout.RoughAge(runtext.Duration(r)) },
	"spark":          func(t *fleetv1.Trend) drawing.Plot { return drawing.NewPlot(viewmodel.Series(t), 100) },
	"fact":           func(name string, value any) fact { return fact{name, value} },
	"seconds":        seconds,
	"severityStatus": severityStatus,
	"hours":          roundNumber,
	"roughSeconds":   roughSeconds,
	"between":        between,
}

// fact is a label and its value. The template leaves it out if the value is empty.
type fact struct {
	Name  string
	Value any
}

// isHostGlyph reports whether a glyph shows the state of a chip's host. A bare count of chips beside such a glyph would
// be read as a count of hosts.
func isHostGlyph(g drawing.Glyph) bool {
	return g == drawing.Glyph(viewmodel.Lost) || g == drawing.Glyph(viewmodel.Suspect)
}

// sentence gives a message a capital and a full stop, if it lacks them.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	text = string(unicode.ToUpper(first)) + text[size:]
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}

func seconds(s *float64) string {
	if s == nil {
		return readout.Missing
	}
	return longAge(time.Duration(*s * float64(time.Second)))
}

func roughSeconds(s *float64) string {
	if s == nil {
		return readout.Missing
	}
	// One host of a large fleet can go for longer between failures than a Duration holds.
	if days := *s / day.Seconds(); days >= 100 {
		return roundNumber(days) + " days"
	}
	return readout.RoughAge(time.Duration(*s * float64(time.Second)))
}

func between(from, to *timestamppb.Timestamp) string {
	return longAge(to.AsTime().Sub(from.AsTime()))
}

func longAge(d time.Duration) string {
	if days := int(d.Hours() / 24); days >= 2 {
		return vocab.Count(days, "day")
	}
	return readout.Age(d)
}

// incidentStatus returns the status whose glyph an incident is drawn with.
func incidentStatus(in *fleetv1.Incident) viewmodel.Status {
	switch {
	case in.GetEndedAt() != nil:
		return viewmodel.Free
	case viewmodel.IsRecovering(in):
		return viewmodel.OK
	default:
		return severityStatus(in)
	}
}

// incidentState is "resolved", "recovering", or else an incident's severity.
func incidentState(in *fleetv1.Incident) string {
	switch {
	case in.GetEndedAt() != nil:
		return "resolved"
	case viewmodel.IsRecovering(in):
		return "recovering"
	default:
		return vocab.Word(in.GetSeverity())
	}
}

// affectedJob names an incident's jobs and users, as in "job train.py (user ada)". It is empty if neither is known.
func affectedJob(in *fleetv1.Incident) string {
	if in.GetJob()+in.GetUser() == "" {
		return ""
	}
	return viewmodel.JobName(&fleetv1.Job{Name: in.GetJob(), User: in.GetUser()})
}

// severityStatus is the status of an incident while it is open.
func severityStatus(in *fleetv1.Incident) viewmodel.Status {
	switch in.GetSeverity() {
	case fleetv1.Severity_SEVERITY_CRITICAL:
		return viewmodel.Dead
	case fleetv1.Severity_SEVERITY_WARNING:
		return viewmodel.Degraded
	default:
		return viewmodel.Preempted
	}
}

// runStatus returns the status whose glyph a run is drawn with. Only a failure of the
// infrastructure is drawn as a fault.
func runStatus(r *fleetv1.Run) viewmodel.Status {
	switch outcome := r.GetOutcome(); {
	case outcome == runtext.Running:
		return viewmodel.Busy
	case outcome == runtext.Failed && r.GetBlame() == "infrastructure":
		return viewmodel.Dead
	case outcome == runtext.Failed:
		return viewmodel.Degraded
	case outcome == runtext.Preempted:
		return viewmodel.Preempted
	case outcome == runtext.Ended:
		return viewmodel.Free
	default:
		return viewmodel.Unknown
	}
}
