package incident

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
)

const (
	// causeWait is how long a symptom waits before its cause is looked for. By then,
	// a host that failed with it is stale.
	causeWait = 5 * time.Second

	// While a host still reports, a notice from the cloud delays all its faults for recentNotice, and
	// after that each new fault for noticeHold. A host that is really being shut down is gone by then.
	recentNotice = time.Minute
	noticeHold   = 10 * time.Second
)

// cause is what masks a fault. Its zero value means that nothing does.
type cause struct {
	// group is nil for a cause that is no incident, such as a shutdown.
	group *group
	found bool
	// delays says that the cause only postpones the fault, which is judged again afterwards.
	// Otherwise the cause explains the fault for good.
	delays bool
}

func causedBy(g *group) cause { return cause{group: g, found: g != nil} }

// stillMasked reports whether a fault that was masked earlier still is. The scan then need not put it in a pending
// group again.
func (t *Tracker) stillMasked(ec *evalContext, k *kind, s subject) bool {
	key := tracking{k.name, s}
	last, known := t.masked[key]
	if !known && s.job != nil && k.mask != nil {
		last, known = t.causeEndedBeforeStart(ec, key)
	}
	if !known {
		return false
	}
	if ec.Now.Sub(last) < surveyInterval {
		return true
	}
	if c := k.mask(ec, s); c.found {
		t.holdBack(ec, k, s, c)
		return true
	}
	// A job needs time to get going again, or to be restarted, once its cause has ended.
	return key.job != nil && ec.Now.Sub(last) < t.StalledAfter
}

// causeEndedBeforeStart finds when the last incident ended that may have masked a stall before this aggregator started.
// Which faults are masked is not stored, so a restart would otherwise cut short the job's time to recover.
func (t *Tracker) causeEndedBeforeStart(ec *evalContext, fault tracking) (ended time.Time, found bool) {
	if ec.Now.Sub(t.firstStep) >= t.StalledAfter {
		return ended, false
	}
	var machines []Subject
	for _, h := range ec.hostsOf(fault.subject) {
		machines = append(machines, Subject{Host: h.Name, InstanceID: h.InstanceID})
	}
	for _, in := range t.past.Earlier(machines) {
		traits := TraitsOf(in.Kind)
		if traits.StopsJobs && traits.Scope != OfJobs && in.Ended.After(ended) && in.Ended.Before(t.firstStep) {
			ended = in.Ended
		}
	}
	if ended.IsZero() || ec.Now.Sub(ended) >= t.StalledAfter {
		return ended, false
	}
	t.masked[fault] = ended
	return ended, true
}

// dropSymptoms removes from a pending group the members whose fault is masked by a cause.
func (t *Tracker) dropSymptoms(ec *evalContext, g *group) {
	if g.kind.mask == nil {
		return
	}
	t.drop(g, func(m *member) bool {
		c := g.kind.mask(ec, m.subject)
		if c.found {
			t.holdBack(ec, g.kind, m.subject, c)
		}
		return c.found
	})
}

// holdBack keeps a fault from opening an incident, and notes it on the timeline of its cause.
func (t *Tracker) holdBack(ec *evalContext, k *kind, s subject, c cause) {
	key := tracking{k.name, s}
	if parent := c.group; parent != nil && parent.isOpen() {
		t.noteSymptom(ec, parent, k, s)
		t.addUserOfSymptom(parent, s)
		if !c.delays {
			t.quarantine(k, s, parent.opened.ID, ec.Now)
		}
	}
	t.masked[key] = ec.Now
	if c.delays || k.errors == 0 {
		return
	}
	t.explain(k, s)
	if k.endsAtOnce { // the error is now explained, so a later one is a new fault
		delete(t.masked, key)
	}
}

// noteSymptom puts a masked fault on the timeline of its cause. It notes each kind once,
// but faults of chips and hardware once for each host, until there are maxDetailed entries.
func (t *Tracker) noteSymptom(ec *evalContext, parent *group, k *kind, s subject) {
	symptom := k.name
	if k.Scope == OfChips || k.quarantines {
		if len(parent.symptoms) < maxDetailed {
			symptom = symptomOn(k.name, s.host)
		} else if slices.Contains(parent.symptoms, symptomOn(k.name, s.host)) {
			return
		}
	}
	if slices.Contains(parent.symptoms, symptom) {
		return
	}
	parent.symptoms = append(parent.symptoms, symptom)
	text := symptomText(k.name, parent, k.record(ec, s).Summary)
	t.changes = append(t.changes, Change{Incident: parent.opened, What: Masked, Text: text})
}

// symptomText says on the timeline of a cause why nothing was sent for one of its symptoms.
func symptomText(kind string, parent *group, summary string) string {
	return fmt.Sprintf("%s not sent, as %s explains it: %s", kind, parent.kind.name, summary)
}

// symptomOn is the entry in group.symptoms for a kind of fault that is noted for each host.
func symptomOn(kind string, h *fleet.Host) string { return kind + " " + h.Name }

// incidentOf finds the open or pending group of a kind that a subject is in. It returns nil if there is none, or it
// is forgotten.
func (ec *evalContext) incidentOf(name string, s subject) *group {
	if g := ec.tracker.tracked[tracking{name, s}]; g != nil && !g.forgotten {
		return g
	}
	return nil
}

// openIncidentOf is like incidentOf, but ignores a pending group.
func (ec *evalContext) openIncidentOf(name string, s subject) *group {
	if g := ec.incidentOf(name, s); g != nil && g.isOpen() {
		return g
	}
	return nil
}

// maskByNotice delays a fault, which began at onset, if it may be a part of a shutdown that the cloud has announced.
// A notice can come an hour early, so it explains only a host that goes away. One that runs on or returns is judged
// as usual.
func maskByNotice(ec *evalContext, h *fleet.Host, onset time.Time) cause {
	if !ec.UnderNotice(h) {
		return cause{}
	}
	shuttingDown := h.LastHeard.Sub(h.Notice.First) < recentNotice || h.LastHeard.Sub(onset) < noticeHold
	runsOn := ec.Up(h) && !shuttingDown
	if ec.Missed(h) || runsOn {
		return cause{}
	}
	return cause{group: ec.incidentOf(SlicePreempted, subject{slice: h.Slice}), found: true, delays: true}
}
