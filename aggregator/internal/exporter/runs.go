package exporter

import (
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/internal/signature"
)

// runResults has a series each from the start, so that a query sees the first failure as a rise.
var runResults = []query.RunResult{
	{Outcome: cause.Running},
	{Outcome: cause.Ended},
	{Outcome: cause.Failed, Blame: signature.Infrastructure},
	{Outcome: cause.Failed, Blame: signature.Job},
	{Outcome: cause.Preempted},
	{Outcome: cause.Unknown},
}

// Runs are a gauge, not a counter, as later evidence can change an outcome. It is counted from the stored and shared
// records, so a restart does not reset it.
var runFamilies = []family[query.Snapshot]{
	{gauge, "fleet_runs", "The runs of jobs that are running, or ended in the last 24 hours.", writeRuns},
}

func writeRuns(p *textWriter, c *query.Snapshot) {
	for _, result := range runResults {
		if c.PastRunsUnknown && result.Outcome != cause.Running {
			continue
		}
		l := p.subjectLabels().text("outcome", string(result.Outcome)).text("blame", string(result.Blame))
		p.putWithLabels(l, float64(c.Runs[result]))
	}
}
