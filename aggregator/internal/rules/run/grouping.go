package run

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
)

// This file decides which run a holding belongs to.

const (
	// timeMargin allows for the time between two reports,
	// and for the start of a process being known only to the second.
	timeMargin = 3 * time.Second
	// launchWindow is how far apart the processes of one launch may start.
	launchWindow = 15 * time.Minute
	// replacementWait is how long a new process waits beside a run that does no work, before it counts as a part of
	// that run.
	replacementWait = 10 * time.Minute
)

// candidate finds the running run that a holding could be a part of, or returns nil.
func (t *Tracker) candidate(g *holding) *entry {
	h := g.host
	if runsAlone(h) {
		return nil
	}
	limited := h.Limited()
	fits := func(r *entry) bool {
		m := r.byHost[h]
		hasRoom := m == nil && len(r.members) < maxHosts || m != nil && !m.attached
		return hasRoom && sameJob(r.JobName, g.job) && (!limited || len(r.Slices) == 1)
	}
	for _, r := range slices.Backward(t.bySlice[h.Slice.Key]) {
		if fits(r) {
			return r
		}
	}
	if limited {
		return nil
	}
	for _, r := range slices.Backward(t.byLink[g.job]) {
		if fits(r) {
			return r
		}
	}
	return nil
}

// mayBeNextRun reports whether a holding could as well be the start of the run after r.
// That shows only when the rest of r either ends or works on.
func (r *entry) mayBeNextRun(g *holding) bool {
	loss := r.states.firstLoss
	startedAfterLoss := !loss.IsZero() && g.started.Add(timeMargin).After(loss)
	return r.byHost[g.host] != nil || startedAfterLoss || g.started.Sub(r.Started) > launchWindow
}

// countWaiting counts for each run the holdings that could be the start of the next.
func (t *Tracker) countWaiting(c health.Clock, arrivals []*holding) {
	for _, r := range t.running {
		r.waiting = 0
	}
	for _, g := range arrivals {
		if r := t.candidate(g); r != nil && r.mayBeNextRun(g) {
			r.waiting++
		}
	}
	for _, r := range t.running {
		if r.waiting == 0 {
			r.waitingSince = time.Time{}
			continue
		}
		r.waitingSince = cmp.Or(r.waitingSince, c.Now)
		if !r.states.taken {
			r.states = t.count(c, r)
		}
	}
}

// admitsWaiting reports whether a run has gone on for long enough beside the waiting holdings for them to be a part
// of it.
func (r *entry) admitsWaiting(now time.Time) bool {
	if r.waitingSince.IsZero() || r.states.holding == 0 {
		return false
	}
	return r.states.worked.Sub(r.waitingSince) >= survivalTime || now.Sub(r.waitingSince) >= replacementWait
}

// place adds each new holding to a run, or starts a run for it, or leaves it waiting.
func (t *Tracker) place(c health.Clock, arrivals []*holding) {
	// The order makes all aggregators that see the same holdings derive a run's id from the same one.
	slices.SortStableFunc(arrivals, func(a, b *holding) int {
		return cmp.Compare(a.oldest().StartedUnix, b.oldest().StartedUnix)
	})
	for _, g := range arrivals {
		switch r := t.candidate(g); {
		case r == nil:
			t.start(c, g)
		case !r.mayBeNextRun(g) || r.admitsWaiting(c.Now):
			t.join(c, r, g)
		}
	}
}

// start begins a run with one holding.
func (t *Tracker) start(c health.Clock, g *holding) {
	h := g.host
	newHost := c.Now.Sub(h.FirstHeard) < newHostAge
	if !t.hasRoomToRun(h.Slice.Key, newHost) {
		t.overflowed = true
		return
	}
	origin := Origin{Host: h.Name, InstanceID: h.InstanceID, Process: g.oldest()}
	r := &entry{byHost: map[*fleet.Host]*member{}}
	r.Record = Record{
		ID:          t.newID(h, origin),
		JobName:     g.job,
		Slices:      []fleet.SliceKey{h.Slice.Key},
		Started:     g.started,
		Explanation: cause.Explanation{Outcome: cause.Running},
		Tracking:    Tracking{Origin: origin, Solo: runsAlone(h), NewHost: newHost, FirstSeenAt: c.Now},
	}
	t.register(r)
	t.join(c, r, g)
	t.amend(r)
}

// newID derives a run's id from its first holder. It hashes only what the host sent, so that all
// aggregators that hear the same reports choose the same id. If the id is in use, it hashes again.
func (t *Tracker) newID(h *fleet.Host, origin Origin) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "run %q %q %q %q %d %d",
		h.Slice.Key.Name, origin.Host, origin.InstanceID, h.BootID(), origin.PID, origin.StartedUnix))
	for {
		id := fmt.Sprintf("%x", sum[:6])
		if t.byID[id] == nil {
			return id
		}
		sum = sha256.Sum256(sum[:])
	}
}

// join makes a holding a part of a run. It takes the place of the run's earlier holding on that host, if there was one.
func (t *Tracker) join(c health.Clock, r *entry, g *holding) {
	h := g.host
	m := r.byHost[h]
	if m == nil {
		m = &member{Host: Host{Name: h.Name}, slice: h.Slice.Key, machine: h}
		r.add(m)
	}
	m.Process, m.Left, m.others, m.othersChangedAt = Process{}, time.Time{}, nil, time.Time{}
	m.job, m.lastSeenAt = fleet.JobName{}, h.LastHeard
	m.confirmed, m.leftUnwatched, m.addressesRead = true, false, false
	t.attach(m, h.LastHeard)
	t.touch(r)
	if !slices.Contains(r.Slices, m.slice) {
		r.Slices = append(slices.Clip(r.Slices), m.slice)
		t.index(r)
	}
	if r.Started.Sub(g.started) > timeMargin {
		t.setStart(r, g.started)
	}
	t.update(c, m, g)
}

func (r *entry) add(m *member) {
	m.run, r.grown = r, true
	r.members = append(r.members, m)
	if m.machine != nil {
		r.byHost[m.machine] = m
	}
}

// regroup applies what has become known late about a member: its job's name or link, its slice, or whether it runs
// alone.
func (t *Tracker) regroup(c health.Clock, m *member, g *holding) {
	r, h := m.run, g.host
	moved := m.slice != h.Slice.Key
	otherScript := unnamed(m.job) && !sameScript(r.JobName, g.job)
	outOfBounds := h.Limited() && len(r.Slices) > 1
	if len(r.members) > 1 && (moved || otherScript || outOfBounds) {
		t.takeOut(m)
		return
	}
	if len(r.members) > 1 && runsAlone(h) {
		t.splitSweep(r)
		if !m.attached {
			return
		}
	}

	name, tracking := r.JobName, r.Tracking
	if unnamed(name) {
		r.User, r.Name = g.job.User, g.job.Name
	}
	if g.job.Link != m.job.Link {
		r.Link = cmp.Or(g.job.Link, r.Link)
	}
	m.job = g.job
	if moved {
		m.slice = h.Slice.Key
		r.Slices = []fleet.SliceKey{m.slice}
	}
	r.Tracking.Confined = r.Tracking.Confined || h.Limited()
	if len(r.members) == 1 && h.Numbering != fleet.NumberingUnknown {
		r.Tracking.Solo = runsAlone(h)
	}
	if moved || r.JobName != name || r.Tracking != tracking {
		t.index(r)
		t.touch(r)
		r.amended = r.amended || moved || r.JobName != name
		t.uniteLaunch(c, r)
	}
}

// splitSweep takes apart a run whose hosts turn out to run on their own. One host that looks so may be the first of a
// larger job, but two cannot be. The host that the id is derived from stays.
func (t *Tracker) splitSweep(r *entry) {
	alone := slices.DeleteFunc(slices.Clone(r.members), func(m *member) bool {
		return !m.attached || m.machine.Retired != "" || !runsAlone(m.machine)
	})
	// The first host of each slice of a larger job has the numbers from 0.
	inSlice := map[fleet.SliceKey]int{}
	for _, m := range alone {
		inSlice[m.slice]++
	}
	for _, m := range alone {
		if inSlice[m.slice] > 1 && m.Name != r.Tracking.Origin.Host && len(r.members) > 1 {
			t.takeOut(m)
		}
	}
}

// takeOut removes a member that was never a part of its run. Its holding is then placed anew.
func (t *Tracker) takeOut(m *member) {
	r := m.run
	t.detach(m)
	delete(r.byHost, m.machine)
	r.members = slices.DeleteFunc(r.members, func(other *member) bool { return other == m })
	if len(r.Slices) > 1 || len(r.members) == 1 {
		r.listHosts()
		t.index(r)
	}
	// The last member may now be known to run alone.
	if state := t.hosts[r.members[0].machine]; state != nil {
		state.unsettled = true
	}
	t.touch(r)
}
