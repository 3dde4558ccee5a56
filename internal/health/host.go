package health

import (
	"time"

	"github.com/fleetmon/fleetmon/internal/inventory"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// stoppedLimit is how long an agent may stay stopped while its slice runs on.
	// It leaves room for an upgrade.
	stoppedLimit = 2 * time.Minute
	// restartLimit takes its place when all the others have booted since, as the
	// hosts of a slice can start many minutes apart.
	restartLimit = 15 * time.Minute
)

// Host gives a host's state. One that reports rarely is given longer.
func (c Clock) Host(h *inventory.Host) fleetv1.HostState {
	switch {
	case h.Report.GetGoodbye():
		return fleetv1.HostState_HOST_STATE_STOPPED
	case c.Now.Sub(h.LastHeard) < max(c.Stale, 2*h.Interval()):
		return fleetv1.HostState_HOST_STATE_UP
	case c.HeardUntil.Before(h.LastHeard.Add(max(c.Lost, 4*h.Interval()))),
		c.HeardUntil.Sub(c.HeardSince) < 2*h.Interval():
		return fleetv1.HostState_HOST_STATE_STALE
	default:
		return fleetv1.HostState_HOST_STATE_LOST
	}
}

// Up reports whether a host's latest report still describes it.
func (c Clock) Up(h *inventory.Host) bool { return c.Host(h) == fleetv1.HostState_HOST_STATE_UP }

// Missed reports whether a host is gone when it should not be: it is lost, or it
// stopped and stayed away while the rest of its slice ran on.
func (c Clock) Missed(h *inventory.Host) bool {
	if state := c.Host(h); state != fleetv1.HostState_HOST_STATE_STOPPED {
		return state == fleetv1.HostState_HOST_STATE_LOST
	}
	s, limit := h.Slice, stoppedLimit
	if s.OldestBoot.After(h.LastHeard) {
		limit = restartLimit
	}
	return !s.RunningSince.IsZero() && min(c.HeardUntil.Sub(h.LastHeard), c.HeardUntil.Sub(s.RunningSince)) >= limit
}

// Slice gives a slice's state.
func (c Clock) Slice(s *inventory.Slice) fleetv1.SliceState {
	var live, lost, broken, degraded bool
	for _, h := range s.Hosts {
		state := c.Host(h)
		live = live || state == fleetv1.HostState_HOST_STATE_UP || state == fleetv1.HostState_HOST_STATE_STALE
		lost = lost || state == fleetv1.HostState_HOST_STATE_LOST
		broken = broken || c.Missed(h)
		degraded = degraded || state != fleetv1.HostState_HOST_STATE_UP
		for _, slot := range h.Slots {
			health, _ := c.Chip(h, slot)
			broken = broken || health == fleetv1.Health_HEALTH_DEAD
			degraded = degraded || health == fleetv1.Health_HEALTH_DEGRADED
		}
	}
	switch {
	case !live && lost:
		return fleetv1.SliceState_SLICE_STATE_LOST
	case !live:
		return fleetv1.SliceState_SLICE_STATE_STOPPED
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
