package incident

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/inventory"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// causeTime is how long a symptom waits before it looks for its cause. By then a host that went with it is stale.
const causeTime = 5 * time.Second

// cause is what masks a fault. Its zero value is nothing.
type cause struct {
	// group is nil for a cause that is no incident, such as a shutdown.
	group *group
	found bool
}

func causedBy(g *group) cause { return cause{g, g != nil} }

// masking is when a fault was last held back, and when that was last made sure of.
type masking struct{ last, checked time.Time }

// stillMasked spares a fault that was held back the trip through a group, while its cause lasts.
func (t *Tracker) stillMasked(sc *scene, k *kind, s subject) bool {
	key := tracking{k.name, s}
	m, known := t.masked[key]
	switch {
	case !known || k.prompt:
		return false
	case sc.Now.Sub(m.checked) < surveyInterval:
		return true
	case k.mask(sc, s).found:
		t.masked[key] = masking{sc.Now, sc.Now}
		return true
	default:
		// A job needs time to get going again, or to be restarted, once its cause has ended.
		return key.job != nil && sc.Now.Sub(m.last) < t.StalledAfter
	}
}

// dropSymptoms takes out of a group what another fault accounts for, and notes the first of each kind with that fault.
func (t *Tracker) dropSymptoms(sc *scene, g *group) {
	if g.kind.mask == nil {
		return
	}
	t.drop(g, func(m *member) bool {
		c := g.kind.mask(sc, m.subject)
		if !c.found {
			return false
		}
		if by := c.group; by != nil && by.opened.ID != "" && !slices.Contains(by.symptoms, g.kind.name) {
			by.symptoms = append(by.symptoms, g.kind.name)
			text := fmt.Sprintf("held back %s: %s", g.kind.name, g.kind.record(sc, m.subject).Summary)
			t.changes = append(t.changes, Change{Incident: by.opened, What: Masked, Text: text})
		}
		if g.kind.name == HardwareError && c.group != nil && c.group.kind.name != SlicePreempted {
			quarantine(m.host, c.group.opened.ID)
		}
		t.masked[tracking{g.kind.name, m.subject}] = masking{sc.Now, sc.Now}
		if g.kind.explain != nil {
			g.kind.explain(m.subject)
		}
		return true
	})
}

// incidentOf finds the open or gathering incident of a kind that a subject is in, or nil.
func (sc *scene) incidentOf(name string, s subject) *group {
	if g := sc.tracker.tracked[tracking{name, s}]; g != nil && !g.forgotten {
		return g
	}
	return nil
}

// maskByNotice is for what a host may show while the cloud takes it away.
func maskByNotice(sc *scene, s subject) cause {
	if !sc.Warned(s.host) {
		return cause{}
	}
	return cause{sc.incidentOf(SlicePreempted, subject{slice: s.host.Slice}), true}
}

// stoppers are the kinds that stop a job.
var stoppers = []string{SlicePreempted, SliceLost, HostLost, ChipDead, HardwareError, RuntimeError, JobStalled, SliceIncomplete}

// causeAmong finds an open incident that stops the job of a symptom. needs tells whether that job depends on a host.
// A cause that the job has worked through since is none.
func (sc *scene) causeAmong(needs func(*inventory.Host) bool, advanced time.Time) cause {
	for _, g := range sc.tracker.open {
		if g.forgotten || !slices.Contains(stoppers, g.kind.name) {
			continue
		}
		// A lost host may fail in earnest long after its agent did; its incident then turns critical.
		if g.kind.name != HostLost && g.kind.name != SlicePreempted && advanced.After(g.opened.Started.Add(time.Minute)) {
			continue
		}
		for _, m := range g.members {
			if slices.ContainsFunc(sc.hostsOf(m.subject), needs) {
				return causedBy(g)
			}
		}
	}
	return cause{}
}

func (sc *scene) hostsOf(s subject) []*inventory.Host {
	switch {
	case s.host != nil:
		return []*inventory.Host{s.host}
	case s.slice != nil:
		return s.slice.Hosts
	case s.job != nil && sc.jobs.Job(*s.job) != nil:
		return sc.jobs.Job(*s.job).Hosts
	default:
		return nil
	}
}

// recentJobs lists the jobs on a host, or those that ended there a moment ago, perhaps of the fault.
func (sc *scene) recentJobs(h *inventory.Host) []inventory.JobName {
	const justEnded = 3 * time.Minute
	if !h.JobsEnded.IsZero() && h.LastHeard.Sub(h.JobsEnded) > justEnded {
		return nil
	}
	return h.Jobs
}

// needsOf tells which hosts the job of a symptom depends on, and when it last advanced.
func (sc *scene) needsOf(s subject) (needs func(*inventory.Host) bool, advanced time.Time) {
	if s.job != nil {
		j := sc.jobs.Job(*s.job)
		return j.Needs, sc.progress[j].Advanced
	}
	jobs := sc.jobs.On(s.host)
	for _, j := range jobs {
		if sc.progress[j].Advanced.After(advanced) {
			advanced = sc.progress[j].Advanced
		}
	}
	return func(other *inventory.Host) bool {
		for _, j := range jobs {
			if j.Needs(other) {
				return true
			}
		}
		// The job may have died of its error.
		return other == s.host || len(jobs) == 0 && slices.ContainsFunc(sc.recentJobs(s.host), func(name inventory.JobName) bool {
			return (other.Slice == s.host.Slice || name.Link != "") && slices.Contains(sc.recentJobs(other), name)
		})
	}, advanced
}

// awaitCause holds a symptom while something that its job depends on is in doubt. Each doubt ends by itself.
func awaitCause(sc *scene, g *group) bool {
	if sc.Now.Sub(g.began) > sc.Stopped+sc.Lost+sc.GroupHosts {
		return false
	}
	needs, _ := sc.needsOf(g.members[0].subject)
	for _, other := range sc.tracker.gathering {
		isCause := slices.Index(stoppers, other.kind.name)
		if isCause >= 0 && isCause < slices.Index(stoppers, g.kind.name) &&
			slices.ContainsFunc(other.members, func(m *member) bool { return slices.ContainsFunc(sc.hostsOf(m.subject), needs) }) {
			return true
		}
	}
	for _, s := range sc.inventory.Slices {
		if slices.ContainsFunc(s.Hosts, func(h *inventory.Host) bool { return sc.inDoubt(h) && needs(h) }) {
			return true
		}
	}
	return false
}

// inDoubt reports whether a host or one of its chips may be about to be called lost or dead.
func (sc *scene) inDoubt(h *inventory.Host) bool {
	if !sc.Up(h) {
		return sc.stale(h) || sc.is(h, fleetv1.HostState_HOST_STATE_STOPPED) && h.Slice.Live() && !sc.Missed(h)
	}
	return h.Troubled && slices.ContainsFunc(h.Slots, func(slot *inventory.Slot) bool {
		amiss := slot.Amiss() && slot.WasWhole || slot.Fatal.Within(sc.ErrorMemory, sc.Now)
		g := sc.tracker.tracked[tracking{ChipDead, subject{host: h, slot: slot}}]
		return amiss && !slot.Excused && !slot.Virtual && !sc.Warned(h) && (g == nil || g.opened.ID == "")
	})
}
