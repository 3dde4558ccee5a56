package top

import (
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/text/timespec"
)

// warning is a problem of a connection or of an aggregator itself.
type warning struct {
	style widget.Style
	text  string
}

// warnings draws the problems of all clusters. Those that do not answer come first, and several clusters together take
// no more than a quarter of the screen.
func (s Screen) warnings() (lines []string) {
	var own []string
	for i := range s.Clusters {
		c := &s.Clusters[i]
		if problem := s.connectionProblem(c); problem != "" {
			lines = append(lines, s.warningLines(c, warning{theme.Warning, problem})...)
		}
		for _, w := range s.aggregatorProblems(c) {
			own = append(own, s.warningLines(c, w)...)
		}
	}
	lines = append(lines, own...)
	if most := max(2, s.Height/4); s.severalClusters() && len(lines) > most {
		more := "and " + vocab.Count(len(lines)-most+1, "more line") + " of warnings; fleetctl top --once prints all"
		return append(lines[:most-1], theme.Warning(more))
	}
	return lines
}

func (s Screen) warningLines(c *Cluster, w warning) []string {
	if s.past() != nil {
		return s.sentence(w.style, s.about(c, w.text))
	}
	return []string{w.style(s.about(c, w.text))}
}

// connectionProblem says why a cluster's rows are missing or out of date, if they are.
func (s Screen) connectionProblem(c *Cluster) string {
	old := "This view is " + readout.Age(c.Age) + " old"
	if s.severalClusters() {
		old = "No answer, so its rows are " + readout.Age(c.Age) + " old"
	}
	switch {
	case c.Snapshot == nil && c.StreamErr == nil:
		return "No answer yet, so its slices are missing"
	case c.Snapshot == nil:
		return "Its slices are missing: " + c.StreamErr.Error()
	case c.StreamErr == nil && s.isSilent(c):
		return old + ": the aggregator has stopped sending"
	case c.StreamErr == nil, s.past() == nil && s.changingTime(): // the live stream was closed on purpose
		return ""
	case s.past() == nil:
		return old + "; reconnecting: " + c.StreamErr.Error()
	case s.At.IsZero():
		return "Still trying to return to now: " + c.StreamErr.Error()
	case isRefusal(c.StreamErr):
		return "Its rows are of another time: " + timespec.Localize(c.StreamErr.Error(), s.zone())
	default:
		return "Still trying to load " + s.timeInFull(s.At) + ": " + c.StreamErr.Error()
	}
}

// aggregatorProblems lists what a cluster's snapshot says of the aggregator itself.
func (s Screen) aggregatorProblems(c *Cluster) (all []warning) {
	overview := c.frame().GetOverview()
	switch {
	case c.Snapshot == nil || s.inGap(): // a gap's note says only what the body does
		return nil
	case c.past() != nil:
		return s.pastProblems(c)
	case !overview.GetHearing() && !s.isSilent(c):
		all = append(all, warning{theme.Warning, viewmodel.NoNATSWarning})
	}
	for _, text := range viewmodel.Warnings(overview) {
		all = append(all, warning{theme.Warning, text})
	}
	if n := int(overview.GetReportsRefused()); n > 0 {
		text := "The aggregator has refused " + vocab.Count(n, "report") + " from agents; its log says why"
		all = append(all, warning{theme.Faint, text})
	}
	return all
}

// pastProblems is aggregatorProblems for a view of the past.
func (s Screen) pastProblems(c *Cluster) (all []warning) {
	past := c.past()
	if past.GetEarliest() != nil && !past.GetTime().AsTime().After(past.GetEarliest().AsTime()) {
		all = append(all, warning{theme.Notice, "This is the start of the history"})
	}
	if !c.frame().GetOverview().GetHearing() && !c.inGap() {
		all = append(all, warning{theme.Warning, viewmodel.PastNoNATSWarning})
	}
	for _, note := range past.GetNotes() {
		all = append(all, warning{theme.Notice, timespec.Localize(note, s.zone())})
	}
	return all
}
