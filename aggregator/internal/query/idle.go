package query

import (
	"cmp"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/check"
	"github.com/fleetmon/fleetmon/internal/present/findings"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// silentHostGrace is how long a host that fell silent with a job is assumed to be still working. It is limited
// because a lost host may stay lost for days, while the rest of its slice is unused.
const silentHostGrace = 10 * time.Minute

// Idle lists the slices that were seen to do no work for atLeast or longer, those with the most idle chip-hours
// first. unchecked names the slices for which that cannot be told. Stopped and preempted slices are left out.
func (v View) Idle(of []*fleet.Slice, atLeast time.Duration) (idle []*fleetv1.IdleSlice, unchecked []string) {
	var notes findings.List
	c := v.checker()
	for _, s := range of {
		if m, doubt := v.idleSlice(s); doubt != "" {
			notes.Add(doubt, s.Label)
		} else if m != nil && m.GetIdleSeconds() >= atLeast.Seconds() {
			// A slice is usable if it is fit for a launch, whoever holds its chips.
			found := c.judge(s, needs{diskSpace: true})
			m.Usable = found.Passes()
			_, m.Reasons = found.Verdict()
			m.Cordoned = c.cordons.barsSlice(s)
			idle = append(idle, m)
		}
	}
	slices.SortStableFunc(idle, func(a, b *fleetv1.IdleSlice) int {
		return cmp.Compare(b.GetChipHours(), a.GetChipHours())
	})
	return idle, notes.Lines()
}

// idleSlice says how long a slice has been idle, which is the shortest idle time of its hosts. If that cannot be
// told, doubt says why. Both results are empty for a slice that is working or is shut down.
func (v View) idleSlice(s *fleet.Slice) (m *fleetv1.IdleSlice, doubt string) {
	up := slices.DeleteFunc(slices.Clone(s.Hosts), func(h *fleet.Host) bool { return !v.Clock.Up(h) })
	switch {
	case slices.ContainsFunc(up, (*fleet.Host).Working),
		!slices.ContainsFunc(s.Hosts, func(h *fleet.Host) bool { return !v.knownDown(h) }):
		return nil, ""
	case 2*len(up) <= s.HostsExpected():
		return nil, "too few hosts report"
	case slices.ContainsFunc(s.Hosts, func(h *fleet.Host) bool {
		return !v.Clock.Up(h) && h.Idle.Since.IsZero() && len(h.Running()) > 0 &&
			v.Clock.Now.Sub(h.LastHeard) < silentHostGrace
	}):
		return nil, "a host had a job when it stopped reporting"
	}
	m = &fleetv1.IdleSlice{
		Slice: s.Label, AcceleratorType: s.AcceleratorType, Activity: fleetv1.Activity_ACTIVITY_FREE,
		IdleSeconds: math.Inf(1), HostsUnseen: uint32(s.HostsExpected() - len(up)),
	}
	var since, lastHeld time.Time
	for _, h := range up {
		switch {
		case !h.IsIdle() && len(h.Running()) > 0:
			return nil, "held by a process whose duty cycle cannot be read"
		case !h.IsIdle():
			return nil, "fleetmon cannot tell whether a process holds the chips"
		case h.Idle.Held:
			m.Activity = fleetv1.Activity_ACTIVITY_HELD
		}
		m.IdleSeconds = min(m.IdleSeconds, h.Idle.Watched().Seconds())
		if h.Idle.Since.After(since) {
			since = h.Idle.Since
		}
		if name, at := h.LastJob(); at.After(lastHeld) {
			lastHeld = at
			m.LastUser, m.LastCommand = name.User, name.Name
		}
		for _, slot := range h.Slots {
			if check.RunsJobs(slot) {
				m.Chips++
			}
		}
	}
	m.Since = timestamppb.New(since)
	m.ChipHours = float64(m.Chips) * m.IdleSeconds / 3600
	return m, ""
}
