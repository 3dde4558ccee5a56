package incident

import (
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/fleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// survivalTime is how long after a fault a job must still advance to show that the fault does not stop it.
const survivalTime = time.Minute

// noteSurvivors marks the incidents that a job has survived. It also takes the
// hosts of a silent slice out of their job, once that has advanced without them.
func (t *Tracker) noteSurvivors(ec *evalContext) {
	for _, g := range t.open {
		if g.survived || !g.kind.StopsJobs || ec.Now.Sub(g.opened.Started) < survivalTime {
			continue
		}
		g.survived = g.jobAdvancedDespite(ec)
		g.unshared = g.unshared || g.survived
	}
	for _, j := range ec.jobs.Jobs {
		for _, host := range j.Hosts {
			if !host.Slice.Live() && ec.progress[j].Advanced.Sub(host.Slice.LastHeard) > survivalTime {
				t.fleet.LeaveJobs(host)
			}
		}
	}
}

// jobAdvancedDespite reports whether a job that needs one of the group's hosts has advanced long after the fault.
func (g *group) jobAdvancedDespite(ec *evalContext) bool {
	since := g.opened.Started
	// An aggregator that was away sees old progress as new when it returns. So count from when it learned of the fault.
	if len(g.members) > 0 && g.members[0].mergedAt.After(since) {
		since = g.members[0].mergedAt
	}
	advanced := func(j *job.Job) bool { return ec.progress[j].Advanced.Sub(since) > survivalTime }
	return g.anyHost(ec, func(h *fleet.Host) bool {
		// A preemption opens at the notice, which comes well before the hosts go. So count from when the host went.
		if g.kind.name == SlicePreempted {
			if !ec.preempted(h) {
				return false
			}
			since = h.LastHeard
		}
		return slices.ContainsFunc(ec.jobs.Needing(h), advanced)
	})
}

func (g *group) anyHost(ec *evalContext, match func(*fleet.Host) bool) bool {
	return slices.ContainsFunc(g.members, func(m *member) bool {
		return slices.ContainsFunc(ec.hostsOf(m.subject), match)
	})
}

// causeOf finds an open incident that explains a subject's symptom, because it is on a host that the subject's job
// needs.
func (ec *evalContext) causeOf(s subject) cause {
	needs, key := ec.needsOf(s)
	affected := []*fleet.Slice{ec.sliceOf(s)}
	if s.job != nil {
		affected = ec.jobs.Job(*s.job).Slices
	} else {
		key.slice = s.host.Slice
	}
	if c, known := ec.causes[key]; known {
		return c
	}
	var found cause
	for _, g := range ec.tracker.open {
		match := needs
		switch {
		case g.forgotten || !g.kind.StopsJobs:
			continue
		// A run on a single host waits for no other job, so no other stall explains its own.
		case g.kind.name == JobStalled && s.job != nil && s.job.Solo != "":
			continue
		// At first only the agent may have failed, and the host itself much later.
		// The stall then escalates the HostLost.
		case g.survived && g.kind.name == HostLost && s.job != nil:
			match = func(h *fleet.Host) bool { return dependsOn(ec.jobs.Job(*s.job), h) }
		case g.survived:
			continue
		case g.kind.name == SlicePreempted:
			match = func(h *fleet.Host) bool { return ec.goingAway(h) && needs(h) }
		}
		if g.anyHost(ec, func(h *fleet.Host) bool { return match(h) && mayExplain(h, affected) }) {
			found = causedBy(g)
			break
		}
	}
	if ec.causes == nil {
		ec.causes = map[causeKey]cause{}
	}
	ec.causes[key] = found
	return found
}

// mayExplain reports whether a host's fault may mask a symptom in the affected slices. A host with a limited credential
// may do so only within its own slice. Otherwise it could suppress another's pages by claiming its job and reporting
// a fault.
func mayExplain(h *fleet.Host, affected []*fleet.Slice) bool {
	return !h.Limited() || len(affected) == 1 && affected[0] == h.Slice
}

// goingAway reports whether a host has gone, or has only just had its notice. An older notice does not stop a job.
func (ec *evalContext) goingAway(h *fleet.Host) bool {
	if !ec.Up(h) {
		return true
	}
	return ec.UnderNotice(h) && ec.Now.Sub(h.Notice.First) < recentNotice
}

// dependsOn is like Job.Needs, but is false for every host of a slice that the job is not on.
func dependsOn(j *job.Job, h *fleet.Host) bool {
	return slices.Contains(j.Slices, h.Slice) && j.Needs(h)
}

// hostsOf lists the hosts of a subject. The monitor and a job that has ended have none.
func (ec *evalContext) hostsOf(s subject) []*fleet.Host {
	switch {
	case s.host != nil:
		return []*fleet.Host{s.host}
	case s.slice != nil:
		return s.slice.Hosts
	case s.job != nil && ec.jobs.Job(*s.job) != nil:
		return ec.jobs.Job(*s.job).Hosts
	default:
		return nil
	}
}

// recentJobs lists the jobs that run on a host or have just ended there, as the fault may be what ended them.
func (ec *evalContext) recentJobs(h *fleet.Host) []fleet.JobName {
	const justEnded = 3 * time.Minute
	if !h.JobsEnded.IsZero() && h.LastHeard.Sub(h.JobsEnded) > justEnded {
		return nil
	}
	return h.Jobs
}

// causeKey is equal for symptoms that must have the same cause, such as those on all hosts of one job.
// It lets them share one search.
type causeKey struct {
	subject
	endedJob   fleet.JobName
	runningJob *job.Job
}

// needsOf returns a test for whether a subject's job needs a host, and a key under which to cache what follows from it.
func (ec *evalContext) needsOf(s subject) (needs func(*fleet.Host) bool, key causeKey) {
	if s.job != nil {
		return ec.jobs.Job(*s.job).Needs, causeKey{subject: s}
	}
	running := ec.jobs.On(s.host)
	recent := ec.recentJobs(s.host)
	switch {
	case len(running) == 1:
		return running[0].Needs, causeKey{runningJob: running[0]}
	case len(running) == 0 && len(recent) == 1: // the error may have ended the job
		ended := recent[0]
		ranIt := func(other *fleet.Host) bool {
			withinSpan := other.Slice == s.host.Slice || ended.Link != ""
			return withinSpan && slices.Contains(ec.recentJobs(other), ended)
		}
		return ranIt, causeKey{subject: subject{slice: s.host.Slice}, endedJob: ended}
	default:
		anyNeeds := func(other *fleet.Host) bool {
			return other == s.host || slices.ContainsFunc(running, func(j *job.Job) bool { return j.Needs(other) })
		}
		return anyNeeds, causeKey{subject: s}
	}
}

// awaitCause holds a group of symptoms while a host that their job needs may be about to get an incident of its own.
// It waits at most as long as such an incident can take to open.
func awaitCause(ec *evalContext, g *group) bool {
	if ec.Now.Sub(g.began) > ec.Stopped+ec.Lost+ec.GroupHosts {
		return false
	}
	var suspects []*fleet.Host
	for _, s := range ec.fleet.AllSlices() {
		suspects = append(suspects, filterHosts(s.Hosts, ec.mayBeFailing)...)
	}
	for _, other := range ec.tracker.pending {
		if other.kind.mayCause(g.kind) {
			for _, m := range other.members {
				suspects = append(suspects, ec.hostsOf(m.subject)...)
			}
		}
	}
	checked := map[causeKey]bool{}
	for _, m := range g.members {
		needs, key := ec.needsOf(m.subject)
		if !checked[key] && slices.ContainsFunc(suspects, needs) {
			return true
		}
		checked[key] = true
	}
	return false
}

// mayCause reports whether a kind of fault can explain a kind of symptom.
// Of two symptoms, the one with the narrower scope explains the other.
func (k *kind) mayCause(symptom *kind) bool {
	return k.StopsJobs && (!k.Symptom || k.Scope < symptom.Scope)
}

// mayBeFailing reports whether a host may soon be declared lost, or one of its chips dead.
func (ec *evalContext) mayBeFailing(h *fleet.Host) bool {
	if !ec.Up(h) {
		stoppedAlone := ec.hasState(h, fleetv1.HostState_HOST_STATE_STOPPED) && h.Slice.Live()
		return ec.stale(h) || (stoppedAlone && !ec.Missed(h))
	}
	return h.HasChipSigns && slices.ContainsFunc(h.Slots, func(slot *fleet.Slot) bool {
		brokeSinceBoot := slot.Faulty() && slot.WasWhole
		looksDead := brokeSinceBoot || slot.Faults().Fatal.Within(ec.ErrorMemory, ec.Now)
		if !looksDead || slot.Excused || slot.Virtual {
			return false
		}
		g := ec.tracker.tracked[tracking{ChipDead, subject{host: h, slot: slot}}]
		alreadyOpen := g != nil && g.isOpen()
		return !alreadyOpen && !maskByNotice(ec, h, slot.Faults().SignOfDeath().First).found
	})
}
