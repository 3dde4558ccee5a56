package incident

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/accel"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func judgeHostLoss(ec *evalContext, s subject) status {
	host, slice := s.host, s.host.Slice
	// If no host of the slice is left, that is a SliceLost, unless the slice has only this one.
	lost := (slice.Live() || len(slice.Hosts) == 1) && ec.Missed(host)
	goneAsExpected := slice.Stopped || (ec.preempted(host) && ec.UnderNotice(host))
	return statusOf(lost, ec.Up(host) || goneAsExpected)
}

// awaitOtherHosts holds a group for the stale hosts that fell silent together with its first member.
// If no host of the slice is up it waits for all of them, as the whole slice may be lost.
func awaitOtherHosts(ec *evalContext, g *group) bool {
	// jitter allows for reports that arrive a little early or late.
	const jitter = 500 * time.Millisecond
	first := g.members[0].host
	hosts := first.Slice.Hosts
	// A stale host is soon either heard or lost. But during an outage of NATS or a partition it stays stale, so do not
	// wait.
	decidedSoon := func(h *fleet.Host) bool { return ec.stale(h) && !h.SilentSincePartition }
	if ec.NATSOutage > ec.Lost || !slices.ContainsFunc(hosts, decidedSoon) {
		return false
	}
	if !slices.ContainsFunc(hosts, ec.Up) {
		return true
	}
	wentWithFirst := func(h *fleet.Host) bool {
		return ec.stale(h) && h.LastHeard.Sub(first.LastHeard) <= ec.GroupHosts+jitter
	}
	return ec.Now.Sub(g.began) <= ec.Lost && slices.ContainsFunc(hosts, wentWithFirst)
}

func lossEnded(ec *evalContext, s subject) string {
	switch slice := ec.sliceOf(s); {
	case slice.Stopped:
		return "the slice was stopped"
	case s.host != nil && ec.preempted(s.host):
		return "the slice was preempted"
	case s.host == nil && slices.ContainsFunc(slice.Hosts, ec.Missed):
		return "the slice is back, though not all of its hosts are"
	default:
		return ""
	}
}

// lossHurtsNoJob downgrades the loss of hosts if their slice is free, or if all their jobs still advance.
func lossHurtsNoJob(ec *evalContext, g *group) string {
	if sliceIsFree(g.members[0].host.Slice) {
		return "the slice is free"
	}
	for _, m := range g.members {
		mayBeHurt := func(j *job.Job) bool {
			p := ec.progress[j]
			return !p.Advancing || p.Advanced.Sub(m.host.LastHeard) < ec.Lost
		}
		jobs := ec.jobs.On(m.host)
		if len(jobs) == 0 || slices.ContainsFunc(jobs, mayBeHurt) {
			return ""
		}
	}
	return "the job is still making progress, so perhaps only the agent is down"
}

// sliceIsFree reports whether every chip of a slice is known to be free. For a lost host, its last report counts.
func sliceIsFree(s *fleet.Slice) bool {
	for _, host := range s.Hosts {
		if host.SaidGoodbye || lastKnownFree(host) {
			continue
		}
		for _, slot := range host.Slots {
			// A PCI function without a device node, such as the parent of virtual functions, runs no job.
			runsNoJob := slot.Chip != nil && !slot.HasNodes() && accel.TraitsOf(slot.Kind).NodeOptional
			if !runsNoJob && health.Activity(host, slot) != fleetv1.Activity_ACTIVITY_FREE {
				return false
			}
		}
	}
	return true
}

// lastKnownFree reports whether a host was free when that could last be told. Its last report may have lacked the
// holders.
func lastKnownFree(h *fleet.Host) bool {
	return len(h.Running()) == 0 && !h.Idle.Since.IsZero() && !h.Idle.Held
}

// lossStallsJob escalates the loss of hosts once a job that needs one of them has stalled.
func lossStallsJob(ec *evalContext, g *group) string {
	for _, j := range ec.jobs.Jobs {
		if !ec.progress[j].StuckFor(ec.StallShown(), ec.Now) {
			continue
		}
		if slices.ContainsFunc(g.members, func(m *member) bool { return ec.Missed(m.host) && dependsOn(j, m.host) }) {
			return j.Key.String() + " has stalled"
		}
	}
	return ""
}

func recordHostLoss(ec *evalContext, s subject) facts {
	host := s.host
	f := hostFacts(ec, host, host.ReportID())
	f.Summary = host.Name + " has stopped reporting"
	sign := "no reports, and no clean shutdown,"
	switch refusal := ec.refusal(host); {
	case refusal != "":
		f.Summary = "the reports of " + host.Name + " are refused: " + refusal
		sign = "its reports arrive, but are refused (" + refusal + "),"
	case ec.UnderNotice(host) && host.Notice.Removal != "":
		f.Summary = host.Name + " was removed from its cluster, but the rest of its slice is still running"
		sign = "away"
	case ec.UnderNotice(host):
		f.Summary = host.Name + " has not come back from maintenance"
		sign = "away"
	case host.SaidGoodbye:
		f.Summary = "the agent on " + host.Name + " was stopped, but the rest of its slice is still running"
		sign = "stopped"
	}
	f.Evidence = append([]string{hostLabel(host) + ": " + sign + " " + ec.sinceText(host.LastHeard)}, blockEvidence(host)...)
	if host.Restored {
		f.Evidence = append(f.Evidence, "the aggregator has restarted since, "+
			"and may have missed a clean shutdown while it was down")
	}
	for _, holder := range host.Report.GetHolders() {
		f.Evidence = append(f.Evidence, heldBy(holder))
	}
	if g := host.Slice.Geometry; host.Placement.Known() && g.HasCubes() {
		f.Cube = grid.CubeOf(g.Chip(host.Placement.Block, 0)).String()
		f.CubeHosts = grid.CubeSide * grid.CubeSide * grid.CubeSide / g.Block.Volume()
	}
	return f
}

// refusal says why the reports of a host that seems silent are being refused. It returns "" if none is.
func (ec *evalContext) refusal(h *fleet.Host) string {
	if ec.tracker.Refusal == nil {
		return ""
	}
	return ec.tracker.Refusal(h, ec.Now.Add(-ec.StaleAfter(h)))
}

// sinceText formats a past time as "since TIME (DURATION)".
func (ec *evalContext) sinceText(t time.Time) string {
	return fmt.Sprintf("since %s (%s)", vocab.Instant(t), ec.Now.Sub(t).Round(time.Second))
}

func summarizeHostLoss(all []facts) string {
	first := all[0]
	sameCube := !slices.ContainsFunc(all, func(f facts) bool { return f.Cube != first.Cube })
	if sameCube && len(all) == first.CubeHosts {
		return fmt.Sprintf("all %d hosts of cube %s have stopped reporting", len(all), first.Cube)
	}
	return fmt.Sprintf("%d hosts have stopped reporting: %s", len(all), listHosts(all))
}
