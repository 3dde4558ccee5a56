package listing

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/hostlist"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/runtext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type (
	run        = *fleetv1.Run
	runFinding = *fleetv1.RunFinding
	runHost    = *fleetv1.RunHost
	runDetails = *fleetv1.GetRunResponse
)

// Runs lists the runs of jobs, as JSON or CSV. RunTable writes their table.
var Runs = Listing[run]{Fields: []Field[run]{
	{"id", "The run's id.", func(r run) any { return r.GetId() }},
	{"name", "The job's script or program.", func(r run) any { return text(r.GetName()) }},
	{"user", "The job's user.", func(r run) any { return text(r.GetUser()) }},
	{"slices", "The slices that it ran on.", func(r run) any { return array(r.GetSlices()) }},
	{"host_count", "The number of its hosts.", func(r run) any { return r.GetHosts() }},
	{"chips", "The number of its chips.", func(r run) any { return r.GetChips() }},
	{"started_at", "When it started.", func(r run) any { return instant(r.GetStartedAt()) }},
	{"ended_at", "When it ended, or null while it runs. For the outcome `unknown`, when it was last seen.",
		func(r run) any { return instant(r.GetEndedAt()) }},
	{"duration_seconds", "For how long it ran.", func(r run) any { return int64(runtext.Duration(r).Seconds()) }},
	{"outcome",
		"One of `running`, `ended` (with no sign of a fault, which does not prove success), `failed`, `preempted` " +
			"and `unknown` (no aggregator saw its end).",
		func(r run) any { return r.GetOutcome() }},
	{"blame", "Either `infrastructure` or `job` if it failed, and otherwise null.",
		func(r run) any { return text(r.GetBlame()) }},
	{"cause", "The cause, as a phrase.", func(r run) any { return text(r.GetCause()) }},
	{"cause_class", "The class of the cause, such as `network`.", func(r run) any { return text(r.GetCauseClass()) }},
	{"suspects", "The hosts that probably caused the failure.", func(r run) any { return array(r.GetSuspects()) }},
	{"incidents", "The ids of the incidents that affected it.", func(r run) any { return array(r.GetIncidents()) }},
	{"first_fault", "The first [finding](#finding), or null.", func(r run) any {
		return object[runFinding]{runFindings, r.GetFirstFault(), r.GetFirstFault() != nil}
	}},
	{"then", "The [findings](#finding) that followed.",
		func(r run) any { return nested[runFinding]{runFindings, r.GetThen()} }},
	{"next_step", "What to do.", func(r run) any { return text(r.GetNextStep()) }},
	{"unchecked", "What could not be checked, and why.", func(r run) any { return array(r.GetUnchecked()) }},
}}

var runFindings = Listing[runFinding]{Fields: []Field[runFinding]{
	{"time", "When it happened.", func(f runFinding) any { return instant(f.GetTime()) }},
	{"text", "The finding in one line, with its hosts and chip.", func(f runFinding) any { return f.GetText() }},
	{"hosts", "Up to 16 of its hosts.", func(f runFinding) any { return array(f.GetHosts()) }},
	{"index", "The chip's index on the first host.", func(f runFinding) any { return f.Chip }},
	{"coord", "The chip's position.", func(f runFinding) any { return vector(f.GetCoord()) }},
	{"signature", "The [signature](signatures.md) of the log message, if it is from one.",
		func(f runFinding) any { return text(f.GetSignature()) }},
	{"source", "Where the evidence is, such as a log file.", func(f runFinding) any { return text(f.GetSource()) }},
}}

// RunDetails is the JSON and CSV output of fleetctl job.
var RunDetails = Listing[runDetails]{Fields: append(fieldsOf(Runs, runDetails.GetRun), []Field[runDetails]{
	{"hosts", "Each [host of the run](#host-of-a-run).",
		func(d runDetails) any { return nested[runHost]{RunHosts, d.GetHosts()} }},
	{"alerts", "Those of its [incidents](#incidents) that are still on record.",
		func(d runDetails) any { return nested[incident]{PastIncidents, d.GetIncidents()} }},
}...)}

// RunHosts lists the hosts of a run.
var RunHosts = Listing[runHost]{
	Columns: []Column[runHost]{
		{"HOST", 0, runHost.GetName},
		{"SLICE", 0, runHost.GetSlice},
		{"WORKER", Right, func(h runHost) string { return readout.Number(h.Worker) }},
		{"CHIPS", Right, func(h runHost) string { return fmt.Sprint(h.GetChips()) }},
		{"INSTANCE", UnlessEmpty, runHost.GetInstanceId},
		{"PODS", UnlessEmpty, func(h runHost) string { return strings.Join(h.GetPods(), ",") }},
		{"ADDRESSES", UnlessEmpty, func(h runHost) string { return strings.Join(h.GetAddresses(), ",") }},
	},
	Fields: []Field[runHost]{
		{"name", "The host's name.", func(h runHost) any { return h.GetName() }},
		{"slice", "Its slice.", func(h runHost) any { return h.GetSlice() }},
		{"worker", "Its worker number.", func(h runHost) any { return h.Worker }},
		{"instance_id", "The machine's id in the cloud.", func(h runHost) any { return text(h.GetInstanceId()) }},
		{"chips", "The number of its chips that the run held.", func(h runHost) any { return h.GetChips() }},
		{"pods", "The run's Kubernetes pods on it.", func(h runHost) any { return array(h.GetPods()) }},
		{"addresses", "Its IP addresses during the run.", func(h runHost) any { return array(h.GetAddresses()) }},
	},
}

// RunTable returns the table of some runs, with their times in zone. The wide table has one line for each run. The
// narrow one gives a run's fault a second line, so that it fits 80 columns with names of the usual length.
func RunTable(runs []run, clusters Clusters, zone *time.Location, wide bool) []string {
	l := Listing[run]{Columns: runColumns(runs, zone, wide)}.In(clusters)
	return l.tableWithDetails(runs, wide, func(r run) []string {
		if runtext.Fault(r) == "" {
			return nil
		}
		return []string{"  " + runtext.BlameAndFault(r)}
	})
}

func runColumns(runs []run, zone *time.Location, wide bool) []Column[run] {
	var times []time.Time
	for _, r := range runs {
		end := cmp.Or(r.GetEndedAt(), r.GetStartedAt())
		times = append(times, r.GetStartedAt().AsTime().In(zone), end.AsTime().In(zone))
	}
	inZone, layout := timeColumnFormat(times, wide)
	return []Column[run]{
		{"ID", 0, run.GetId},
		{"SLICE", 0, func(r run) string { return hostlist.Short(r.GetSlices(), 24) }},
		{"USER", 0, func(r run) string { return readout.Text(r.GetUser()) }},
		{"JOB", 0, func(r run) string { return readout.Text(r.GetName()) }},
		{"HOSTS", Right | WideOnly, func(r run) string { return fmt.Sprint(r.GetHosts()) }},
		{"CHIPS", Right | WideOnly, func(r run) string { return fmt.Sprint(r.GetChips()) }},
		{"STARTED" + inZone, 0, func(r run) string { return r.GetStartedAt().AsTime().In(zone).Format(layout) }},
		{"ENDED" + inZone, WideOnly, func(r run) string {
			if r.GetEndedAt() == nil {
				return readout.Missing
			}
			return r.GetEndedAt().AsTime().In(zone).Format(layout)
		}},
		{"RAN", Right, func(r run) string { return readout.RoughAge(runtext.Duration(r)) }},
		{"OUTCOME", 0, func(r run) string { return theme.Verdict(r.GetOutcome()) }},
		{"BLAME", WideOnly, func(r run) string { return readout.Text(r.GetBlame()) }},
		{"SUSPECTS", WideOnly, func(r run) string { return readout.Text(hostlist.Short(r.GetSuspects(), 40)) }},
		{"CAUSE", WideOnly, func(r run) string { return readout.Text(r.GetCause()) }},
	}
}
