package cause

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/ticket"
	"github.com/fleetmon/fleetmon/internal/signature"
)

// stallTime is how long a job must have been stuck for that to count as its cause. It is when why first shows a stall.
const stallTime = 30 * time.Second

// findStall adds a stall that stood when the run ended.
func (a *analysis) findStall() {
	if a.Unwatched {
		return
	}
	summary := "hang that libtpu reported"
	for _, s := range a.hosts {
		since := fleet.Later(s.use.Stuck, a.advanced)
		lastSeen := fleet.Earlier(cmp.Or(s.use.Read, s.lastHeld), a.Ended)
		stuck := !s.use.Stuck.IsZero() && lastSeen.Sub(since) >= stallTime
		hung := s.use.Hung && lastSeen.Sub(a.advanced) > stopTime
		if stuck {
			summary = "stall, with programs queued and no progress on any core"
		}
		if stuck || hung {
			since = cmp.Or(since, lastSeen)
			a.stalledSince = fleet.Earlier(since, cmp.Or(a.stalledSince, since))
		}
	}
	if a.stalledSince.IsZero() {
		return
	}
	meaning := signature.Meaning{
		Class: signature.Hang, Role: signature.Symptom, Summary: summary,
		Advice: "Relaunch from the last checkpoint. If it hangs again, run " + ticket.WhyCommand(a.sliceLabel()) +
			" and take a stack dump on {host} before you stop it.",
	}
	a.evidence = append(a.evidence, &evidence{Meaning: meaning, at: a.stalledSince, about: a.stallSuspects()})
}

// sliceLabel names a slice of the run. It is empty if none of the run's hosts is still known.
func (a *analysis) sliceLabel() string {
	for _, s := range a.hosts {
		if s.Host != nil {
			return s.Host.Slice.Label
		}
	}
	return ""
}

// stallSuspects returns the hosts that the stall's incident named. Without one, it returns the few that had nothing
// queued while the rest waited.
func (a *analysis) stallSuspects() []*runHost {
	for _, in := range a.Incidents {
		if in.Kind != jobStalled || in.Started.Before(a.stalledSince) {
			continue
		}
		if named := a.hostsWhere(func(s *runHost) bool { return slices.Contains(in.Hosts, s.Name) }); len(named) > 0 {
			return named
		}
	}
	drained := a.hostsWhere(func(s *runHost) bool { return s.use.Read.After(a.stalledSince) && s.use.Stuck.IsZero() })
	if a.widespread(drained) {
		return nil
	}
	return drained
}
