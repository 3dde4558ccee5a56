package job

import (
	"math"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
)

// PaceSettings holds the delays after which a job counts as idle or slow.
type PaceSettings struct {
	// Baseline is how long a job must have worked before it can be idle, and the time over which its usual duty cycle
	// is taken.
	Baseline time.Duration
	// IdleAfter is how long it may do nothing, and SlowAfter how long its duty cycle may stay below the usual.
	IdleAfter, SlowAfter time.Duration
}

const (
	// maxLookGap is the longest time between two looks at a job that still counts as watched.
	maxLookGap = 10 * time.Second
	// maxUnseen is the longest time out of sight that a job's idle time and stragglers survive.
	maxUnseen = 10 * time.Minute

	// stragglerInterval is the time between searches for stragglers, as a search reads every chip's history.
	stragglerInterval = 15 * time.Second
	// A host is a steady straggler once this many searches in a row have found it.
	steadySearches = 3
	// A job is back in step once this many searches in a row have found no host.
	clearSearches = 8
)

// Pace follows one launch of a job over time: how long it has worked, how long it has been idle, and whether it has
// slowed down.
type Pace struct {
	Launch Launch
	// Duty follows its duty cycle while it works.
	Duty DutyHistory
	// Worked is for how long it was seen to work.
	Worked time.Duration
	// IdleFor is for how long it was seen to do nothing since it last worked, which was at LastWorked.
	IdleFor    time.Duration
	LastWorked time.Time
	// LastIdle is when it was last seen to do nothing.
	LastIdle time.Time
	// Working and Idle describe the last look. Both are false for a job that is stuck or cannot be seen.
	Working, Idle bool

	lastLookAt   time.Time
	lastSampleAt time.Time
	lastSearchAt time.Time
	// foundInARow counts, for each straggler, the latest searches that found it.
	foundInARow map[*fleet.Host]int
	// clearInARow counts the latest searches that found none.
	clearInARow int
	// stragglerEvidence is from the latest search.
	stragglerEvidence []string
}

// Observe takes one look at the job. It is meant to be called about once a second.
func (p *Pace) Observe(c health.Clock, j *Job, progress Progress, settings PaceSettings) {
	if j.RelaunchedSince(p.Launch) {
		*p = Pace{}
	}
	if p.Launch == (Launch{}) {
		p.Launch = j.Launch()
	}
	watched := c.Now.Sub(p.lastLookAt)
	if watched > maxLookGap {
		watched = 0
	}
	p.lastLookAt = c.Now

	active := progress.Advancing || progress.Busy
	p.Working = active && !progress.StuckFor(stuckAfter, c.Now)
	p.Idle = !active && !progress.StuckFor(0, c.Now) && j.seenWhole(c)
	switch {
	case p.Working:
		p.Worked += watched
		p.IdleFor, p.LastWorked = 0, c.Now
	case p.Idle:
		if c.Now.Sub(p.LastIdle) > maxUnseen {
			p.IdleFor = 0
		}
		p.IdleFor = max(p.IdleFor+watched, j.hostsIdleFor())
		p.LastIdle = c.Now
	case progress.StuckFor(0, c.Now):
		p.IdleFor = 0
	}

	if c.Now.Sub(p.lastSampleAt) >= settings.sampleInterval() {
		p.lastSampleAt = c.Now
		if duty, known := j.duty(c); known {
			p.Duty.add(duty, p.Working, settings)
		}
	}
	if p.Working && len(j.Hosts) >= minCompared && c.Now.Sub(p.lastSearchAt) >= stragglerInterval {
		p.searchStragglers(c, j)
	}
}

// Stragglers lists the hosts that are steadily out of step, in the job's order, with the evidence.
func (p *Pace) Stragglers(j *Job) (hosts []*fleet.Host, evidence []string) {
	if len(p.foundInARow) == 0 {
		return nil, nil
	}
	hosts = slices.DeleteFunc(slices.Clone(j.Hosts), func(h *fleet.Host) bool {
		return p.foundInARow[h] < steadySearches
	})
	if len(hosts) == 0 {
		return nil, nil
	}
	return hosts, p.stragglerEvidence
}

// InStep reports whether no straggler has been found for a while, or the job is too small to have one.
func (p *Pace) InStep(j *Job) bool {
	return p.clearInARow >= clearSearches || len(j.Hosts) < minCompared
}

func (p *Pace) searchStragglers(c health.Clock, j *Job) {
	before := p.foundInARow
	if c.Now.Sub(p.lastSearchAt) > maxUnseen {
		before = nil
	}
	p.lastSearchAt = c.Now
	// A few hosts that work while the rest do nothing are no stragglers: they may be running an evaluation.
	if 2*j.busyHosts(c) <= len(j.Hosts) {
		p.foundInARow = nil
		return
	}
	var found []*fleet.Host
	found, p.stragglerEvidence = j.Stragglers(c)
	p.foundInARow = nil
	if len(found) == 0 {
		p.clearInARow++
		return
	}
	p.clearInARow = 0
	p.foundInARow = map[*fleet.Host]int{}
	for _, host := range found {
		p.foundInARow[host] = before[host] + 1
	}
}

func (j *Job) busyHosts(c health.Clock) (count int) {
	for _, host := range j.Hosts {
		if c.Up(host) &&
			slices.ContainsFunc(j.Slots(host), func(s *fleet.Slot) bool { return s.Load().DutyPercent > 0 }) {
			count++
		}
	}
	return count
}

// seenWhole reports whether any work of the job would show: every host reports the duty cycle of
// each of its chips, and cores that could be read before still can.
func (j *Job) seenWhole(c health.Clock) bool {
	for _, host := range j.Hosts {
		if !c.Up(host) || len(host.Cores) > 0 && !readable(c, host) {
			return false
		}
		read := 0
		for _, slot := range j.Slots(host) {
			switch {
			case slot.Load().HasDuty:
				read++
			case slot.Holder != nil:
				return false
			}
		}
		if read == 0 {
			return false
		}
	}
	return true
}

// hostsIdleFor is for how long all of the job's hosts have been held and idle. Unlike a Pace's own
// count, that is shared with other aggregators.
func (j *Job) hostsIdleFor() time.Duration {
	shortest := time.Duration(math.MaxInt64)
	for _, host := range j.Hosts {
		if !host.IsIdle() || !host.Idle.Held {
			return 0
		}
		shortest = min(shortest, host.Idle.Watched())
	}
	return shortest
}

// duty is the mean duty cycle of the job's chips. It is known if most of its hosts report one.
func (j *Job) duty(c health.Clock) (percent float64, known bool) {
	var hosts, chips int
	for _, host := range j.Hosts {
		if !c.Up(host) {
			continue
		}
		before := chips
		for _, slot := range j.Slots(host) {
			if load := slot.Load(); load.HasDuty && !slot.Faulty() {
				percent += load.DutyPercent
				chips++
			}
		}
		hosts += min(1, chips-before)
	}
	if 2*hosts <= len(j.Hosts) {
		return 0, false
	}
	return percent / float64(chips), true
}
