package listing

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type (
	action    = *fleetv1.Action
	actionRun = *fleetv1.ActionRun
	preview   = *fleetv1.ActionPreview
	resumed   = *fleetv1.ResumeActionResponse
)

// actionState writes the state of an action or of a run, and marks one that needs attention.
func actionState(state string) string {
	switch word := strings.ReplaceAll(state, "_", " "); state {
	case "suspended", "blocked", "failed", "unknown", "refused", "missed":
		return theme.Fault(word)
	default:
		return word
	}
}

// Actions lists the configured actions.
var Actions = Listing[action]{
	Columns: []Column[action]{
		{"ACTION", 0, action.GetName},
		{"STATE", 0, func(a action) string { return actionState(a.GetState()) }},
		{"KINDS", 0, func(a action) string { return strings.Join(a.GetKinds(), ",") }},
		{"WHEN", 0, action.GetOn},
		{"SLICES", 0, func(a action) string { return cmp.Or(strings.Join(a.GetSlices(), ","), "*") }},
		{"RUNS", 0, func(a action) string {
			return fmt.Sprintf("%d of %d in %s",
				a.GetRecentRuns(), a.GetLimit(), vocab.Duration(a.GetPer().AsDuration()))
		}},
		{"DOES", 0, action.GetDoes},
		{"MARKED NODES", UnlessEmpty, func(a action) string {
			if len(a.GetMarkedNodes()) == 0 {
				return ""
			}
			return readout.Names(a.GetMarkedNodes(), 3)
		}},
		{"REASON", UnlessEmpty | HasHints, action.GetReason},
	},
	Fields: []Field[action]{
		{"action", "The action's name.", func(a action) any { return a.GetName() }},
		{"state", "One of `ready`, `dry_run`, `suspended` and `blocked`.", func(a action) any { return a.GetState() }},
		{"reason", "Why it is suspended or blocked.", func(a action) any { return text(a.GetReason()) }},
		{"kinds", "The kinds of incident that it acts on.", func(a action) any { return array(a.GetKinds()) }},
		{"slices", "Its patterns for slices. An empty list means all.",
			func(a action) any { return array(a.GetSlices()) }},
		{"on", "When it runs: `opened`, `gone` or `resolved`.", func(a action) any { return a.GetOn() }},
		{"does", "What it does, in words.", func(a action) any { return a.GetDoes() }},
		{"limit", "How many runs may start within `per_seconds`.", func(a action) any { return a.GetLimit() }},
		{"per_seconds", "The period of its limit.", func(a action) any { return a.GetPer().AsDuration().Seconds() }},
		{"recent_runs", "The runs that count against the limit now.", func(a action) any { return a.GetRecentRuns() }},
		{"suspended_at", "When it was suspended.", func(a action) any { return instant(a.GetSuspendedAt()) }},
		{"marked_nodes", "The Kubernetes Nodes that may have its taint or condition.",
			func(a action) any { return array(a.GetMarkedNodes()) }},
	},
}

// ActionRuns lists what the actions did, and why they did not.
var ActionRuns = Listing[actionRun]{
	Columns: []Column[actionRun]{
		{"TIME (UTC)", 0, func(r actionRun) string { return readout.Instant(r.GetTime()) }},
		{"ACTION", 0, actionRun.GetAction},
		{"INCIDENT", 0, actionRun.GetIncident},
		{"KIND", 0, actionRun.GetKind},
		{"SLICE", 0, func(r actionRun) string { return readout.Text(r.GetSlice()) }},
		{"HOSTS", WideOnly, func(r actionRun) string { return readout.Names(r.GetHosts(), 4) }},
		{"AGGREGATOR", WideOnly, actionRun.GetAggregator},
		{"STATE", 0, func(r actionRun) string { return actionState(r.GetState()) }},
		{"EXIT CODE", Right, func(r actionRun) string {
			if r.ExitCode == nil {
				return readout.Missing
			}
			return strconv.Itoa(int(r.GetExitCode()))
		}},
		{"REASON", UnlessEmpty | HasHints, actionRun.GetReason},
		{"OUTPUT", WideOnly, actionRun.GetOutput},
	},
	Fields: []Field[actionRun]{
		{"time", "When the run was started or declined.", func(r actionRun) any { return instant(r.GetTime()) }},
		{"action", "The action's name.", func(r actionRun) any { return r.GetAction() }},
		{"incident", "The id of the incident that it was for.", func(r actionRun) any { return r.GetIncident() }},
		{"state",
			"One of `starting`, `running`, `succeeded`, `failed`, `dry_run`, `skipped`, `unknown` (its aggregator " +
				"stopped answering, and it may have run), `refused` (a name was unsafe) and `missed` (no " +
				"aggregator could start it within 15 minutes).",
			func(r actionRun) any { return r.GetState() }},
		{"exit_code", "The command's exit code, or null unless it exited by itself.", func(r actionRun) any {
			if r.ExitCode == nil {
				return nil
			}
			return r.GetExitCode()
		}},
		{"reason", "Why it failed, or did not run.", func(r actionRun) any { return text(r.GetReason()) }},
		{"output", "The last lines of its output.", func(r actionRun) any { return text(r.GetOutput()) }},
		{"id", "The id of this run of the action.", func(r actionRun) any { return r.GetId() }},
		{"kind", "The incident's kind.", func(r actionRun) any { return r.GetKind() }},
		{"on", "What started it: `opened`, `gone` or `resolved`.", func(r actionRun) any { return r.GetOn() }},
		{"slice", "The incident's slice.", func(r actionRun) any { return text(r.GetSlice()) }},
		{"hosts", "The hosts that it was for.", func(r actionRun) any { return array(r.GetHosts()) }},
		{"aggregator", "The aggregator that ran or declined it.", func(r actionRun) any { return r.GetAggregator() }},
		{"ended_at", "When it ended, or null while it runs.", func(r actionRun) any { return instant(r.GetEndedAt()) }},
	},
}

// ActionPreviews is the JSON and CSV output of actions test.
var ActionPreviews = Listing[preview]{Fields: []Field[preview]{
	{"incident", "The id of the incident that the action was tried on.",
		func(p preview) any { return p.GetIncident() }},
	{"example", "True if no incident matches, and this one is made up.", func(p preview) any { return p.GetExample() }},
	{"would_run", "Whether the action would run.", func(p preview) any { return p.GetWouldRun() }},
	{"reason", "Why it would not run.", func(p preview) any { return text(p.GetReason()) }},
	{"command", "The program and its arguments.", func(p preview) any { return array(p.GetCommand()) }},
	{"environment", "The command's variables, each as `NAME=value`.",
		func(p preview) any { return array(p.GetEnvironment()) }},
	{"input", "The command's standard input, which is JSON, as a string.",
		func(p preview) any { return text(p.GetInput()) }},
	{"changes", "What a Kubernetes action would change, with a line for each Node.",
		func(p preview) any { return array(p.GetChanges()) }},
}}

// ActionPreviewLines is the output of actions test for people.
func ActionPreviewLines(reply *fleetv1.TestActionResponse) (lines []string) {
	a := reply.GetAction()
	for _, p := range reply.GetPreviews() {
		subject := "incident " + p.GetIncident()
		if p.GetExample() {
			lines = append(lines, "No open incident matches this action, so here is an example.")
			subject = "the example"
		}
		if p.GetWouldRun() {
			lines = append(lines, fmt.Sprintf("Action %s would run for %s %s.", a.GetName(), subject, actionTime(a)))
		} else {
			lines = append(lines,
				fmt.Sprintf("Action %s would not run for %s: %s.", a.GetName(), subject, p.GetReason()))
		}
		section := func(title string, items ...string) {
			for _, item := range items {
				lines = append(lines, fmt.Sprintf("  %-11s  %s", title, item))
				title = ""
			}
		}
		if len(p.GetCommand()) > 0 {
			words, _ := json.Marshal(p.GetCommand()) // strings always marshal
			section("command", string(words))
			section("environment", p.GetEnvironment()...)
			section("input", p.GetInput())
		}
		section("sets", p.GetChanges()...)
		lines = append(lines, "")
	}
	return append(lines, "Nothing was run.")
}

// actionTime says at which point in an incident's life an action runs.
func actionTime(a action) string {
	switch a.GetOn() {
	case "gone":
		return "once all its hosts have left the fleet"
	case "resolved":
		return "when it is resolved"
	default:
		return "when it opens"
	}
}

// ResumedAction is the JSON and CSV output of actions resume.
var ResumedAction = Listing[resumed]{Fields: []Field[resumed]{
	{"summary", "What was done, in words.", func(r resumed) any { return r.GetSummary() }},
	{"skipped_incidents", "The open incidents that it skipped while it was suspended.",
		func(r resumed) any { return array(r.GetSkippedIncidents()) }},
	warningField[resumed](),
}}
