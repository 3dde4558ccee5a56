package run

import (
	"cmp"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// leftoverWait is how long processes that do no work may outlive the rest of their run. One may still be writing
	// results.
	leftoverWait = 2 * time.Minute
	// failedLeftoverWait is the same for a run that is known to have failed.
	failedLeftoverWait = 3 * time.Second
	// survivalTime is how long a run must work after it lost a host to show that it goes on without it.
	survivalTime = time.Minute
	// goneWait is how long a run outlasts the loss of all its hosts. By then it is known whether the monitor is blind.
	goneWait = 3 * time.Second
	// unknownHostWait is how long a peer's run waits for its hosts to appear in this aggregator's fleet.
	unknownHostWait = time.Minute
)

// memberStates counts the members of a run by their states. It leaves out those that the run has gone on without.
type memberStates struct {
	taken bool
	// holding members are up and hold their chips. letGo members are known not to, and unwatched
	// counts those of them that let go unseen.
	holding, letGo, unwatched int
	// awaited members are not heard, but may be soon. stale counts those of them that fell silent without a goodbye.
	awaited, stale int
	// gone members are lost, preempted or retired. goneUnwatched counts those of them whose jobs could not be seen to
	// the last.
	gone, goneUnwatched int

	// firstLoss is when the first member let go or was last heard, lastLeft when the last one let go,
	// and lastHeard when the last of the silent ones was heard.
	firstLoss, lastLeft, lastHeard time.Time
	// advanced is when the cores of a holding member last advanced. worked also goes by the duty cycle, where no core
	// can be read.
	advanced, worked time.Time
}

// countStates counts the members of a running run, unless all of them hold their chips.
func (t *Tracker) countStates(c health.Clock, r *entry) {
	r.states = memberStates{}
	if !r.removed && r.up(t.steps) != len(r.members) {
		r.states = t.count(c, r)
	}
}

func (t *Tracker) count(c health.Clock, r *entry) memberStates {
	n := memberStates{taken: true}
	holds := func(m *member) bool { return m.attached && m.confirmed && m.machine.Retired == "" && c.Up(m.machine) }
	for _, m := range r.members {
		if m.machine == nil {
			t.bind(m, c.Now)
		}
		if !holds(m) {
			continue
		}
		n.holding++
		n.advanced = fleet.Later(n.advanced, lastAdvance(m.machine))
		if len(m.machine.Cores) == 0 && m.machine.Working() {
			n.worked = fleet.Later(n.worked, m.machine.LastHeard)
		}
	}
	n.worked = fleet.Later(n.worked, n.advanced)
	// The run may be idle now, so remember how far it is known to have come.
	r.survivedUntil = fleet.Later(r.survivedUntil, n.worked.Add(-survivalTime))

	for _, m := range r.members {
		switch {
		case holds(m):
		case !m.attached && !m.Left.IsZero():
			if m.Left.Before(r.survivedUntil) && n.holding > 0 {
				continue
			}
			n.letGo++
			n.firstLoss, n.lastLeft = earlierKnown(n.firstLoss, m.Left), fleet.Later(n.lastLeft, m.Left)
			if m.leftUnwatched {
				n.unwatched++
			}
		case t.isAwaited(c, m):
			n.awaited++
			n.lastHeard = fleet.Later(n.lastHeard, m.lastSeenAt)
			if m.machine == nil || !m.machine.SaidGoodbye {
				n.stale++
			}
		case m.lastSeenAt.Before(r.survivedUntil) && n.holding > 0:
		default:
			n.gone++
			n.firstLoss, n.lastHeard = earlierKnown(n.firstLoss, m.lastSeenAt), fleet.Later(n.lastHeard, m.lastSeenAt)
			if m.machine == nil || !m.confirmed || stoppedWithoutNotice(c, m.machine) {
				n.goneUnwatched++
			}
		}
	}
	return n
}

func stoppedWithoutNotice(c health.Clock, h *fleet.Host) bool {
	return c.Host(h) == fleetv1.HostState_HOST_STATE_STOPPED
}

// isAwaited reports whether a member that is not heard may still hold its chips.
func (t *Tracker) isAwaited(c health.Clock, m *member) bool {
	h := m.machine
	switch {
	case h == nil:
		return m.run.fromPeer && c.Now.Sub(m.run.adoptedAt) < unknownHostWait
	case h.Retired != "":
		return false
	case m.run.fromPeer && c.Now.Sub(m.run.adoptedAt) < c.Lost: // the peer may hear it, and is about to say so
		return true
	}
	switch c.Host(h) {
	case fleetv1.HostState_HOST_STATE_UP, fleetv1.HostState_HOST_STATE_STALE:
		return true
	case fleetv1.HostState_HOST_STATE_STOPPED: // its agent may be in the middle of an upgrade
		return c.HeardUntil.Sub(h.LastHeard) < c.Stopped
	default:
		return !c.UnderNotice(h) && t.Blind != nil && t.Blind(h)
	}
}

// judgeEnd ends a running run, if it is over.
func (t *Tracker) judgeEnd(c health.Clock, r *entry) {
	n := &r.states
	if r.removed || !r.running() || !n.taken {
		return
	}
	if n.holding+n.awaited > 0 || n.letGo >= n.gone {
		r.goneSince = time.Time{}
	}
	over := false
	switch remaining := n.holding + n.awaited; {
	case remaining == 0 && n.letGo < n.gone:
		r.goneSince = cmp.Or(r.goneSince, c.Now)
		over = c.Now.Sub(r.goneSince) >= goneWait || r.waiting > 0
	case remaining == 0:
		over = true
	case r.waiting > remaining: // the job has started again on most of its hosts
		over = n.letGo+n.gone > 0 || !n.working(c.Now)
	case n.letGo < remaining:
	case n.holding == 0: // wait to see whether the silent hosts are lost, as that would be the cause
		over = n.stale == 0 || c.Now.Sub(fleet.Later(n.lastLeft, r.adoptedAt)) > c.Lost
	default:
		over = t.onlyLeftoversRemain(c, r)
	}
	if over {
		t.end(c, r)
	}
}

// working reports whether the holding members do work now.
func (n *memberStates) working(now time.Time) bool {
	const current = 5 * time.Second
	return now.Sub(n.worked) < current
}

// onlyLeftoversRemain reports whether a run is over although some hosts, at most half, still hold their chips.
func (t *Tracker) onlyLeftoversRemain(c health.Clock, r *entry) bool {
	n := &r.states
	if c.Now.Sub(fleet.Later(fleet.Later(n.lastLeft, n.worked), r.adoptedAt)) >= leftoverWait {
		return true
	}
	halfGoesOn := n.letGo == n.holding+n.awaited && n.advanced.Sub(n.lastLeft) > time.Second
	if halfGoesOn || c.Now.Sub(n.lastLeft) < failedLeftoverWait || c.Now.Sub(r.lastExplainedAt) < explainInterval {
		return false
	}
	r.lastExplainedAt = c.Now
	stage, at := n.ending(c.Now)
	outcome := cause.Explain(c, r.causeInput(at, stage, t.incidents.touching(r))).Outcome
	return outcome == cause.Failed || outcome == cause.Preempted
}

// ending says how well the end of a run with these counts is known, and when it was.
func (n *memberStates) ending(now time.Time) (Stage, time.Time) {
	switch {
	case n.letGo+n.gone == 0: // its idle processes were displaced by a new run
		return stageLetGo, now
	case 2*(n.unwatched+n.goneUnwatched) > n.letGo+n.gone:
		return stageUnwatched, fleet.Later(n.lastLeft, n.lastHeard)
	case n.letGo < n.gone+n.awaited:
		return stageHostsGone, fleet.Later(n.lastLeft, n.lastHeard)
	default:
		return stageLetGo, n.lastLeft
	}
}

func (t *Tracker) end(c health.Clock, r *entry) {
	stage, at := r.states.ending(c.Now)
	t.unindex(r)
	r.Tracking.Stage, r.Tracking.LastSeenAt = stage, c.Now
	r.Ended = fleet.Later(at, r.Started)
	r.Explanation, r.ownExplanation, r.lastExplainedAt = cause.Explanation{}, cause.Explanation{}, time.Time{}
	r.goneSince, r.waiting, r.waitingSince = time.Time{}, 0, time.Time{}
	t.enterStage(r)
	t.amend(r)
}

// resumeRuns makes a run go on if it was not seen to end, and its hosts are back with the same processes.
func (t *Tracker) resumeRuns(c health.Clock) {
	for _, r := range t.heardAgain {
		letGo := 0
		back := 0
		for _, m := range r.members {
			switch {
			case !m.attached && !m.Left.IsZero():
				letGo++
			case m.attached && m.confirmed && m.lastSeenAt.After(fleet.Later(r.Tracking.LastSeenAt, m.attachedAt)):
				back++
			}
		}
		if back > letGo && !r.removed {
			r.Tracking.Resumes++
			r.Tracking.Stage, r.Tracking.LastSeenAt = stageRunning, c.Now
			r.Ended, r.Explanation = time.Time{}, cause.Explanation{Outcome: cause.Running}
			t.enterStage(r)
			t.amend(r)
		}
	}
	t.heardAgain = t.heardAgain[:0]
}
