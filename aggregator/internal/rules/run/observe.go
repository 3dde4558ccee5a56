package run

import (
	"maps"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// hostState is what a tracker keeps of one host.
type hostState struct {
	// members has the attached members. Those of a run that has ended are leftovers,
	// or were on the host when it was lost.
	members []*member
	// matched is how the host looked when its holdings were last matched with the members.
	matched holdingInputs
	// unsettled says that they must be matched again even if it looks the same.
	unsettled bool
	// lastRun is the id of the run that last let go of its chips, and lastProcess that run's oldest process on it.
	lastRun     string
	lastProcess Process
}

// holdingInputs is what a host's holdings depend on. Ingest reuses the unchanged
// parts of a host's last report, so comparing pointers shows that the holders are the same.
type holdingInputs struct {
	holders   **fleetv1.Holder
	jobs      *fleet.JobName
	slice     *fleet.Slice
	numbering fleet.Numbering
	bootID    string
	chips     int
}

func holdingInputsOf(h *fleet.Host) holdingInputs {
	a := holdingInputs{slice: h.Slice, numbering: h.Numbering, bootID: h.BootID(), chips: len(h.Slots)}
	if holders := h.Report.GetHolders(); len(holders) > 0 {
		a.holders = &holders[0]
	}
	if jobs := h.Running(); len(jobs) > 0 {
		a.jobs = &jobs[0]
	}
	return a
}

func (t *Tracker) stateOf(h *fleet.Host) *hostState {
	state := t.hosts[h]
	if state == nil {
		state = &hostState{}
		t.hosts[h] = state
	}
	return state
}

// observe looks at each host that is up, and returns the holdings that belong to no run.
// It allocates nothing for a host whose holders are the same as before.
func (t *Tracker) observe(c health.Clock) (arrivals []*holding) {
	known := 0
	for _, s := range t.fleet.AllSlices() {
		for _, h := range s.Hosts {
			state := t.stateOf(h)
			known++
			if !c.Up(h) {
				continue
			}
			if inputs := holdingInputsOf(h); inputs != state.matched || state.needsMatching(h) {
				state.matched, state.unsettled = inputs, false
				arrivals = append(arrivals, t.match(c, h, state)...)
			}
			for _, m := range state.members {
				if m.confirmed {
					m.lastSeenAt = h.LastHeard
					t.countUp(m.run)
				}
			}
		}
	}
	if known < len(t.hosts) {
		maps.DeleteFunc(t.hosts, func(h *fleet.Host, _ *hostState) bool { return h.Retired != "" })
	}
	return arrivals
}

// needsMatching reports whether a host that looks as before may still have news for its members.
func (state *hostState) needsMatching(h *fleet.Host) bool {
	return state.unsettled || slices.ContainsFunc(state.members, func(m *member) bool {
		if !m.run.running() {
			return m.worksOnAlone()
		}
		newDetail := !m.addressesRead && !h.DetailHeard.Before(m.attachedAt)
		return newDetail || !m.othersChangedAt.IsZero() && h.LastHeard.Sub(m.othersChangedAt) >= acceptAfter
	})
}

// worksOnAlone reports whether a process that was taken for a leftover has gone on working. It then begins a run of
// its own.
func (m *member) worksOnAlone() bool {
	tracking := &m.run.Tracking
	if tracking.Stage == stageRunning || len(m.machine.Running()) != 1 {
		return false
	}
	// In the first report after a gap, lastSeenAt is still old.
	// That lets a run whose hosts were only lost resume instead.
	from := fleet.Later(tracking.LastSeenAt, m.attachedAt).Add(cause.After)
	return m.lastSeenAt.After(from) && lastAdvance(m.machine).After(from)
}

// match compares a host's holdings with its members. It returns the holdings that no member has.
func (t *Tracker) match(c health.Clock, h *fleet.Host, state *hostState) (arrivals []*holding) {
	holdings := holdingsOf(h)
	for _, m := range slices.Clone(state.members) {
		if !m.attached { // its run was joined with another in this loop
			continue
		}
		i := slices.IndexFunc(holdings, func(g *holding) bool { return g.continues(m) })
		switch {
		case i >= 0 && m.worksOnAlone():
			state.lastProcess = holdings[i].oldest()
			t.detach(m)
		case i >= 0:
			m.confirmed = true
			t.update(c, m, holdings[i])
		// A peer may have had the host's report a moment sooner.
		case !m.confirmed && m.run.running() && m.run.fromPeer && h.LastHeard.Sub(m.attachedAt) < c.StaleAfter(h):
			state.unsettled = true
		default:
			t.letGo(c, m, state)
		}
	}
	// The made-up hosts of a flood send one report each, and must not leave a record each.
	heardOnce := !h.LastHeard.After(h.FirstHeard)
	for _, g := range holdings {
		if slices.ContainsFunc(state.members, g.continues) {
			continue
		}
		state.unsettled = true
		// A process that opens its chips again, as a notebook may, starts a new run now.
		if p := g.oldest(); p.PID != 0 && p.sameAs(state.lastProcess) {
			g.started = h.LastHeard
		}
		if !heardOnce {
			arrivals = append(arrivals, g)
		}
	}
	return arrivals
}

// letGo notes that a member no longer holds its chips.
func (t *Tracker) letGo(c health.Clock, m *member, state *hostState) {
	h := m.machine
	t.detach(m)
	state.lastRun, state.lastProcess = m.run.ID, m.Process
	m.leftUnwatched = !m.confirmed || h.LastHeard.Sub(m.lastSeenAt) > max(c.Lost, 4*h.Interval())
	if !m.Left.IsZero() {
		m.leftUnwatched = false // a peer saw it go
		return
	}
	m.Left = h.LastHeard
	if m.leftUnwatched {
		m.Left = m.lastSeenAt
	}
	t.touch(m.run)
}

// update takes in what has become known about a member whose holding goes on.
func (t *Tracker) update(c health.Clock, m *member, g *holding) {
	r := m.run
	hadNoProcess := m.PID == 0
	processChanged := m.follow(g, g.host.LastHeard)
	if !r.running() {
		return
	}
	if described := m.describe(g); described || processChanged {
		t.touch(r)
	}
	// A run that was first seen without its processes was taken to start at that time.
	startedEarlier := hadNoProcess && r.Started.Sub(g.started) > timeMargin
	if startedEarlier {
		t.setStart(r, g.started)
	}
	t.regroup(c, m, g)
	if startedEarlier && !m.run.removed {
		t.uniteLaunch(c, m.run)
	}
}

// attach connects a member with its host.
func (t *Tracker) attach(m *member, at time.Time) {
	state := t.stateOf(m.machine)
	state.members = append(state.members, m)
	state.unsettled = true
	m.attached, m.attachedAt = true, at
}

func (t *Tracker) detach(m *member) {
	if state := t.hosts[m.machine]; state != nil && m.attached {
		state.members = slices.DeleteFunc(state.members, func(other *member) bool { return other == m })
		state.unsettled = true
	}
	m.attached = false
}

// countUp notes that one more member of a run holds its chips in this step.
func (t *Tracker) countUp(r *entry) {
	if r.upStep != t.steps {
		r.upStep, r.upCount = t.steps, 0
		if stage := r.Tracking.Stage; stage == stageUnwatched || stage == stageHostsGone {
			t.heardAgain = append(t.heardAgain, r)
		}
	}
	r.upCount++
}

// up is how many members were seen to hold their chips in a step.
func (r *entry) up(step uint64) int {
	if r.upStep != step {
		return 0
	}
	return r.upCount
}

// lastAdvance is when one of a host's cores was last seen to advance, or zero.
func lastAdvance(h *fleet.Host) (last time.Time) {
	for i := range h.Cores {
		if core := &h.Cores[i]; core.Moved {
			last = fleet.Later(last, core.Still)
		}
	}
	return last
}

// earlierKnown returns the earlier of two times, and ignores one that is zero.
func earlierKnown(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
