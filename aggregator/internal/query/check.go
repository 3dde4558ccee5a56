package query

import (
	"fmt"
	"slices"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/check"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Check says whether a slice is fit to launch a job on. If free is set, a job must also be able to start
// now: the chips and libtpu's lock file must be unused, and no disk full. It looks at the hosts and chips
// themselves, so a dead chip fails the check even if its incident was silenced or forgotten.
func (v View) Check(name string, free bool) (*fleetv1.CheckSliceResponse, error) {
	s, err := v.Slice(name)
	if err != nil {
		return nil, err
	}
	found := v.checker().judge(s, needs{freeChips: free, diskSpace: free})
	v.noteSilences(found, s)
	unchecked := v.unchecked([]*fleet.Slice{s}, check.Sources()...)
	return check.Checker{Clock: v.Clock}.Answer(found, s, unchecked), nil
}

// needs says what a check requires besides health.
type needs struct {
	freeChips, diskSpace bool
	// firstReasonOnly lets the check stop once the slice has failed it.
	firstReasonOnly bool
}

// judge finds what is in the way of a launch. It decides check, slices --ready and idle alike.
func (c *checker) judge(s *fleet.Slice, need needs) *check.Findings {
	found := &check.Findings{}
	c.checkCordons(found, s, c.cordons)
	if !c.Hearing {
		found.Unknown.Add("the aggregator cannot reach NATS", "")
	}
	if n := s.HostsExpected() - len(s.Hosts); n > 0 {
		found.Unknown.Add(fmt.Sprintf("%d of its %d hosts never reported", n, s.HostsExpected()), "")
	}
	hosts := check.Checker{Clock: c.Clock, FreeChips: need.freeChips, DiskSpace: need.diskSpace}
	for _, h := range s.Hosts {
		hosts.Host(found, h)
		if need.firstReasonOnly && !found.Passes() {
			return found
		}
	}
	if need.freeChips {
		c.checkLeftovers(found, s)
	}
	for _, summary := range c.stalls[s.Label] {
		found.Warning.Add(summary, "")
	}
	for _, in := range c.incidents[s.Key] {
		checkIncident(found, in)
	}
	return found
}

func (c *checker) checkLeftovers(found *check.Findings, s *fleet.Slice) {
	// The survey visits the whole fleet, and a slice without a job does not need it.
	if !slices.ContainsFunc(s.Hosts, func(h *fleet.Host) bool { return len(h.Running()) > 0 }) {
		return
	}
	for _, g := range c.holderGroups(s, c.survey(), c.judged) {
		if !g.GetLeftover() {
			continue
		}
		for _, p := range g.GetProcesses() {
			found.Warning.Add(fmt.Sprintf("pid %d looks like a leftover: %s", p.GetPid(), g.GetNote()), p.GetHost())
		}
	}
}

func checkIncident(found *check.Findings, in incident.Incident) {
	switch text := fmt.Sprintf("incident %s, %s: %s", in.ID, in.Kind, in.Summary); {
	// A fault that has only just cleared may be flapping.
	case !in.ClearSince.IsZero() && in.Severity > fleetv1.Severity_SEVERITY_INFO:
		found.Warning.Add(text+" (recovering)", "")
	case incident.TraitsOf(in.Kind).Launch == incident.LaunchWarned && in.Severity > fleetv1.Severity_SEVERITY_INFO:
		if in.Kind == incident.JobFailed {
			text += "; to launch before this incident ends, run fleetctl forget incident " + in.ID
		}
		found.Warning.Add(text, "")
	case incident.TraitsOf(in.Kind).Launch == incident.LaunchBlocked:
		found.Critical.Add(text, "")
	case incident.TraitsOf(in.Kind).Launch == incident.LaunchNoted:
		found.Notes.Add(text, "")
	}
}
