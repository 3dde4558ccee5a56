package job

import (
	"cmp"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// freshFor is how long a reading of a core, or an advance of it, counts as current.
const freshFor = 5 * time.Second

// stuckAfter is the longest that the cores of a healthy job stand still with programs queued.
const stuckAfter = 30 * time.Second

// Progress sums up the state of all of a job's cores.
type Progress struct {
	// Up counts the hosts that report, and Read those of them whose cores can be read.
	Up, Read int
	// Advanced is when a core was last seen to advance, and Advancing says that this was just now.
	Advanced  time.Time
	Advancing bool
	// Stuck is since when programs have been queued with no core advancing, or zero.
	Stuck time.Time
	// Onset identifies the report in which the first host's cores stopped. Incident ids are derived from it.
	Onset fleet.ReportID
	// Hung is a host on which libtpu reports a hang, by its gauge or in its log, while no core advances.
	Hung *fleet.Host
	// Lines are the faults that were logged as the job stopped or since, the most telling first.
	Lines []Line
	// Faulted is since when the job has stood still after one of them blamed the infrastructure, or zero.
	Faulted time.Time
	// Busy says that at least one of the job's chips is busy.
	Busy bool
}

// readable reports whether a host is up and has a current reading of its cores.
func readable(c health.Clock, host *fleet.Host) bool {
	return c.Up(host) && len(host.Cores) > 0 && host.LastHeard.Sub(host.CoresRead) <= max(freshFor, 2*host.Interval())
}

// Progress computes the job's progress from those of its hosts that are up.
func (j *Job) Progress(c health.Clock) (p Progress) {
	// still is the latest time at which a core stopped,
	// and queued the earliest since which one has had programs queued.
	var still, queued time.Time
	for _, host := range j.Hosts {
		if !c.Up(host) {
			continue
		}
		p.Up++
		if p.Hung == nil && host.Hung() && len(host.Running()) == 1 {
			p.Hung = host
			p.Onset = cmp.Or(p.Onset, host.ReportID())
		}
		for _, slot := range j.Slots(host) {
			p.Busy = p.Busy || health.Activity(host, slot) == fleetv1.Activity_ACTIVITY_BUSY
		}
		cores := j.cores(host)
		if !readable(c, host) || len(cores) == 0 {
			continue
		}
		p.Read++
		if p.Read == 1 {
			p.Onset = cores[0].Onset
		}
		for i := range cores {
			core := &cores[i]
			if core.Still.After(still) {
				still = core.Still
			}
			if core.Moved && core.Still.After(p.Advanced) {
				p.Advanced = core.Still
				p.Advancing = c.Now.Sub(core.Still) <= max(freshFor, 2*host.Interval())
			}
			if !core.Queued.IsZero() && (queued.IsZero() || core.Queued.Before(queued)) {
				queued = core.Queued
			}
		}
	}
	switch {
	case p.Advancing:
		p.Hung = nil
	case queued.After(still):
		p.Stuck = queued
	case !queued.IsZero():
		p.Stuck = still
	}
	if !p.Advancing && p.Up > 0 {
		p.addLines(j, c.Now)
	}
	return p
}

// StuckFor reports whether the job has been stuck for at least d, or libtpu reports a hang.
// After a fault of the infrastructure it will not get going again, so stuckAfter is then long enough.
func (p Progress) StuckFor(d time.Duration, now time.Time) bool {
	stuckLongEnough := !p.Stuck.IsZero() && now.Sub(p.Stuck) >= d
	stoppedByFault := !p.Faulted.IsZero() && now.Sub(p.Faulted) >= min(d, stuckAfter)
	return stuckLongEnough || stoppedByFault || p.Hung != nil
}
