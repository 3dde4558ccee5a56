// Package doctor explains why a reading is missing: what was tried, what came
// back, whether that is normal, and what to do. Each collector supplies the words for its own sources.
package doctor

import (
	"github.com/fleetmon/fleetmon/ctl/internal/local"
	"github.com/fleetmon/fleetmon/internal/collect/source"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Finding is the outcome of one check.
type Finding = source.Finding

// The verdicts of a Finding.
const (
	OK      = source.OK
	Normal  = source.Normal
	Problem = source.Problem
)

// Sources explains each source that the host uses.
func Sources(snapshot local.Snapshot, descriptions map[fleetv1.Source]source.Description) (findings []Finding) {
	observation := source.Observation{Report: snapshot.Report, Detail: snapshot.Detail, Chips: snapshot.Chips}
	for _, status := range snapshot.Statuses() {
		findings = append(findings, explainSource(status, descriptions[status.GetSource()], observation))
	}
	return findings
}

func explainSource(
	status *fleetv1.SourceStatus, description source.Description, observation source.Observation,
) Finding {
	f := Finding{
		Check:   vocab.Key(status.GetSource()),
		Tried:   description.Tried,
		Verdict: Problem,
		Advice:  description.Fix,
	}
	var explain source.Explainer
	switch state := status.GetState(); state {
	case fleetv1.SourceState_SOURCE_STATE_OK:
		f.Result, f.Verdict, f.Advice = "read", OK, ""
		explain = description.IfRead
	case fleetv1.SourceState_SOURCE_STATE_ABSENT:
		f.Result = status.GetDetail()
		explain = description.IfAbsent
	default:
		f.Result = vocab.Word(state) + ": " + status.GetDetail()
	}
	if explain != nil {
		explain(observation, &f)
	}
	return f
}
