package query

import (
	"slices"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/check"
	"github.com/fleetmon/fleetmon/internal/signature"
)

// A fault in a log usually opens an incident, or explains the end of a run. This file shows those that did neither: the
// job worked on, or it died before any report showed it.

// unexplainedLogFaults lists, for why, the recent messages on some slices that no run accounts for.
func (v View) unexplainedLogFaults(of []*fleet.Slice) []string {
	var explained []*run.Record
	for _, r := range v.Runs.All() {
		recent := (r.First != nil || len(r.Then) > 0) && v.Clock.Now.Sub(r.Ended) < v.Clock.ErrorMemory+cause.After
		if recent && slices.ContainsFunc(of, func(s *fleet.Slice) bool { return slices.Contains(r.Slices, s.Key) }) {
			explained = append(explained, r)
		}
	}
	return check.LogFaults(v.Clock, of, func(sign fleet.Sign) bool {
		return !slices.ContainsFunc(explained, func(r *run.Record) bool { return accountsFor(r, sign) })
	})
}

// accountsFor reports whether a run's findings include a line, or the line only follows from its failure.
func accountsFor(r *run.Record, sign fleet.Sign) bool {
	if sign.Last.Before(r.Started) || sign.Last.After(r.Ended.Add(cause.After)) {
		return false
	}
	tells := func(f cause.Finding) bool { return f.Signature == sign.Line.GetKind() }
	if r.First != nil && tells(*r.First) || slices.ContainsFunc(r.Then, tells) {
		return true
	}
	meaning := signature.Of(sign.Line)
	isEcho := meaning.Class == signature.Peer || meaning.Role != signature.OwnFault && meaning.Blame == r.Blame
	return r.First != nil && isEcho && meaning.Class != signature.Start
}
