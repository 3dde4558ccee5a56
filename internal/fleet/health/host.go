package health

import (
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Host gives a host's state.
func (c Clock) Host(h *fleet.Host) fleetv1.HostState {
	if c.Up(h) {
		return fleetv1.HostState_HOST_STATE_UP
	}
	state := c.byItsReports(h)
	switch {
	case state == fleetv1.HostState_HOST_STATE_STALE:
		return state
	case c.UnderNotice(h):
		if c.overdueAfterNotice(h) {
			return fleetv1.HostState_HOST_STATE_LOST
		}
		return fleetv1.HostState_HOST_STATE_PREEMPTED
		// A preemption may leave no time for a notice. It is recognised because it takes the whole slice at once.
	case state == fleetv1.HostState_HOST_STATE_LOST && h.Preemptible && c.lostWithWholeSlice(h):
		return fleetv1.HostState_HOST_STATE_PREEMPTED
	default:
		return state
	}
}

// lostWithWholeSlice reports whether a host's slice went silent without a shutdown, or is only just coming back.
func (c Clock) lostWithWholeSlice(h *fleet.Host) bool {
	return !h.Slice.Live() && !h.Slice.Stopped || c.Awaited(h)
}

// longestWindow bounds the wait for the end of a maintenance window. It is under a day, because after a
// day of silence a slice is retired, and would never have been paged.
const longestWindow = 20 * time.Hour

// overdueAfterNotice reports whether a host that went after a notice should be back by now.
func (c Clock) overdueAfterNotice(h *fleet.Host) bool {
	away := c.HeardUntil.Sub(h.LastHeard)
	if c.HeardUntil.Before(h.Notice.Until) && away < longestWindow {
		return false
	}
	// A node that Kubernetes removed is expected back only if its slice keeps running without it.
	goneForGood := h.Preemptible || h.Notice.Preemption || h.Notice.Removal != "" && !h.Slice.Live()
	sliceRestartedWithoutIt := h.Slice.OldestBoot.After(h.LastHeard) && c.overdue(h)
	return !goneForGood && away >= c.Absent || sliceRestartedWithoutIt
}

// byItsReports gives the state of a host that is not up, without regard to notices and preemption.
func (c Clock) byItsReports(h *fleet.Host) fleetv1.HostState {
	switch {
	case h.SaidGoodbye:
		return fleetv1.HostState_HOST_STATE_STOPPED
	case h.LostByPeer || !h.SilentSincePartition && c.Silent(h):
		return fleetv1.HostState_HOST_STATE_LOST
	default:
		return fleetv1.HostState_HOST_STATE_STALE
	}
}

// Silent reports whether a host has been silent for long enough to be lost. A host with a long report interval gets
// longer.
func (c Clock) Silent(h *fleet.Host) bool { return c.silentFor(h, max(c.Lost, 4*h.Interval())) }

// StaleAfter is how long a host's report stays current. A host with a long report interval gets longer.
func (c Clock) StaleAfter(h *fleet.Host) time.Duration { return max(c.Stale, 2*h.Interval()) }

// Quiet reports whether a host has been silent for StaleAfter while the aggregator could have heard it.
func (c Clock) Quiet(h *fleet.Host) bool { return c.silentFor(h, c.StaleAfter(h)) }

func (c Clock) silentFor(h *fleet.Host, d time.Duration) bool {
	return !c.HeardUntil.Before(h.LastHeard.Add(d)) && c.HeardUntil.Sub(c.HeardSince) >= 2*h.Interval()
}

// Up reports whether this aggregator has itself received a current report from the host.
func (c Clock) Up(h *fleet.Host) bool { return !h.PeerObserved && c.Heard(h) }

// Heard reports whether this aggregator or a peer has received a current report from the host.
func (c Clock) Heard(h *fleet.Host) bool {
	age := c.Now.Sub(h.LastHeard)
	// The first comparison decides for nearly all hosts, and spares a look at the agent's interval.
	return !h.Restored && !h.SaidGoodbye && (age < c.Stale || age < c.StaleAfter(h))
}

// UnderNotice reports whether a notice from the cloud covered the host when it was last heard.
func (c Clock) UnderNotice(h *fleet.Host) bool {
	return h.Notice.Active() && h.LastHeard.Sub(h.Notice.Last) < c.Preemption
}

// Missed reports whether a host is gone when it should not be: it is lost, or it
// stopped and stayed away while the rest of its slice ran on.
func (c Clock) Missed(h *fleet.Host) bool {
	switch c.Host(h) {
	case fleetv1.HostState_HOST_STATE_LOST:
		return !h.Slice.Stopped && !c.Awaited(h)
	case fleetv1.HostState_HOST_STATE_STOPPED:
		return c.overdue(h)
	default:
		return false
	}
}

// Awaited reports whether a host went silent with its whole slice, the slice is now coming back, and the host still
// has time to return.
func (c Clock) Awaited(h *fleet.Host) bool {
	return h.Slice.RunningSince.After(h.LastHeard.Add(c.Lost)) && !c.overdue(h)
}

// overdue reports whether the slice has run without the host for too long. That is
// longer when all the others have booted since, as hosts can start many minutes apart.
func (c Clock) overdue(h *fleet.Host) bool {
	s, limit := h.Slice, c.Stopped
	if s.OldestBoot.After(h.LastHeard) {
		limit = max(limit, c.Incomplete)
	}
	return s.Live() && min(c.HeardUntil.Sub(h.LastHeard), c.HeardUntil.Sub(s.RunningSince)) >= limit
}

// Slice gives a slice's state.
func (c Clock) Slice(s *fleet.Slice) fleetv1.SliceState {
	var preempted, broken, degraded bool
	for _, h := range s.Hosts {
		if c.AllChipsOK(h) {
			continue
		}
		state := c.Host(h)
		preempted = preempted || state == fleetv1.HostState_HOST_STATE_PREEMPTED
		broken = broken || c.Missed(h)
		degraded = degraded || state != fleetv1.HostState_HOST_STATE_UP
		for _, slot := range h.Slots {
			health, _ := c.Chip(h, slot)
			broken = broken || health == fleetv1.Health_HEALTH_DEAD
			degraded = degraded || health == fleetv1.Health_HEALTH_DEGRADED
		}
	}
	switch {
	case preempted:
		return fleetv1.SliceState_SLICE_STATE_PREEMPTED
	case s.Stopped:
		return fleetv1.SliceState_SLICE_STATE_STOPPED
	case !s.Live():
		return fleetv1.SliceState_SLICE_STATE_LOST
	case broken:
		return fleetv1.SliceState_SLICE_STATE_BROKEN
	case degraded:
		return fleetv1.SliceState_SLICE_STATE_DEGRADED
	case len(s.Hosts) < s.HostsExpected():
		return fleetv1.SliceState_SLICE_STATE_FORMING
	default:
		return fleetv1.SliceState_SLICE_STATE_OK
	}
}
