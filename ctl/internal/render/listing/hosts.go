package listing

import (
	"math"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type host = *fleetv1.Host

// Hosts lists hosts.
var Hosts = Listing[host]{
	Columns: []Column[host]{
		{"SLICE", 0, host.GetSlice},
		{"HOST", 0, func(h host) string { return readout.Text(h.GetName()) }},
		{"WORKER", Right, func(h host) string { return readout.Number(h.Worker) }},
		{"STATE", 0, func(h host) string { return theme.State(h.GetCondition()) }},
		{"LAST REPORT", Right, age},
		{"POSITION", 0, func(h host) string { return readout.Position(h.GetOrigin(), h.GetCoordSource()) }},
		{"POSITION SOURCE", WideOnly, func(h host) string { return positionSource(h.GetCoordSource()) }},
		{"CUBE", WideOnly, func(h host) string { return readout.Position(h.GetCube(), h.GetCoordSource()) }},
		{"CHIPS", Right, func(h host) string {
			return ChipsOK(h.GetChipsOk(), h.GetChipsDead(), h.GetChipsExpected())
		}},
		{"DUTY", Right, func(h host) string { return readout.Duty(h.GetUsage()) }},
		{"MEMORY", Right, func(h host) string { return readout.Memory(h.GetUsage()) }},
		{"INSTANCE", WideOnly, func(h host) string { return readout.Text(h.GetInstanceId()) }},
		{"AGENT", WideOnly, func(h host) string { return readout.Text(h.GetAgentVersion()) }},
		{"NOTE", UnlessEmpty, hostNotes},
	},
	Fields: append([]Field[host]{
		{"name", "The host's name, or null if it has never reported.", func(h host) any { return text(h.GetName()) }},
		{"slice", "Its slice.", func(h host) any { return h.GetSlice() }},
		{"worker", "Its worker number.", func(h host) any { return h.Worker }},
		{"state", "Its [state](glossary.md#states-of-a-host), which goes only by its reports.",
			func(h host) any { return vocab.Word(h.GetState()) }},
		{"age_seconds", "The time since its last report.", ageSeconds},
		{"instance_id", "The machine's id in the cloud.", func(h host) any { return text(h.GetInstanceId()) }},
		{"agent_version", "The version of its agent.", func(h host) any { return text(h.GetAgentVersion()) }},
		{"origin", "Its position, which is the lowest coordinate of its chips.",
			func(h host) any { return vector(h.GetOrigin()) }},
		{"coord_source", "How the position is [known](glossary.md#positions).",
			func(h host) any { return coordSource(h.GetCoordSource()) }},
		{"cube", "The position of its 4x4x4 cube.", func(h host) any { return vector(h.GetCube()) }},
		{"sources",
			"An object with a key for each source. Each has a `state` (`ok`, `absent`, `denied`, `failed` or " +
				"`timed_out`), and may have a `detail`.",
			sources},
		{"notice", "One of `preempted`, `node_removal`, `maintenance` and `maintenance_planned`, or null.",
			func(h host) any { return text(viewmodel.NoticeKind(h.GetNotices())) }},
		{"chips_expected", "The number of chips that it should have.",
			func(h host) any { return h.GetChipsExpected() }},
		{"chips_ok", "The number of its chips that are ok.", func(h host) any { return h.GetChipsOk() }},
		{"chips_dead", "The number of its chips that are dead.", func(h host) any { return h.GetChipsDead() }},
	}, append(usageFields[host](), []Field[host]{
		{"condition", "Its [condition](glossary.md#states-of-a-host), which tables show as `STATE`.",
			func(h host) any { return vocab.Word(h.GetCondition()) }},
		{"cordoned", "Whether it or its slice is cordoned.", func(h host) any { return h.Cordoned }},
		cordonField[host](),
	}...)...),
}

// positionSource says how a position is known, for a table.
func positionSource(source fleetv1.CoordSource) string {
	if source == fleetv1.CoordSource_COORD_SOURCE_UNSPECIFIED {
		return readout.Missing
	}
	return vocab.PositionSource(source)
}

func age(h host) string {
	if h.AgeSeconds == nil {
		return readout.Missing
	}
	return readout.Age(time.Duration(h.GetAgeSeconds() * float64(time.Second)))
}

func ageSeconds(h host) any {
	if h.AgeSeconds == nil {
		return nil
	}
	return math.Round(h.GetAgeSeconds()*1000) / 1000
}

func sources(h host) any {
	type status struct {
		State  string `json:"state"`
		Detail string `json:"detail,omitempty"`
	}
	all := map[string]status{}
	for _, s := range h.GetSources() {
		all[vocab.Key(s.GetSource())] = status{vocab.Key(s.GetState()), s.GetDetail()}
	}
	return all
}

// hostNotes lists a host's cordon, its notice and its failing sources. It leaves out sources that are merely absent,
// as libtpu is without a job.
func hostNotes(h host) string {
	var notes []string
	if c := h.GetCordon(); c != nil {
		notes = append(notes, briefCordon(c))
	} else if h.GetCordoned() {
		notes = append(notes, "slice cordoned")
	}
	if n := viewmodel.NoticeKind(h.GetNotices()); n != "" {
		notes = append(notes, strings.ReplaceAll(n, "_", " "))
	}
	for _, s := range h.GetSources() {
		if vocab.Failing(s.GetState()) {
			notes = append(notes, vocab.Word(s.GetSource())+" "+vocab.Word(s.GetState()))
		}
	}
	return strings.Join(notes, ", ")
}
