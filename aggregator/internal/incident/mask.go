package incident

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/inventory"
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

// stillMasked spares a fault that was held back the trip through a group, while its cause lasts.
func (t *Tracker) stillMasked(sc *scene, k *kind, s subject) bool {
	key := tracking{k.name, s}
	last, known := t.masked[key]
	switch {
	case !known || k.prompt:
		return false
	case sc.Now.Sub(last) < surveyInterval:
		return true
	case k.mask(sc, s).found:
		t.masked[key] = sc.Now
		return true
	default:
		// A job needs time to get going again, or to be restarted, once its cause has ended.
		return key.job != nil && sc.Now.Sub(last) < t.StalledAfter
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
		t.masked[tracking{g.kind.name, m.subject}] = sc.Now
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

// maskByNotice is for what a host may show while the cloud takes it away. A notice that was withdrawn, with no host gone, masks nothing.
func maskByNotice(sc *scene, s subject) cause {
	withdrawn := s.host.LastHeard.Sub(s.host.Warning.Last) > time.Minute
	if !sc.Warned(s.host) || withdrawn && !slices.ContainsFunc(s.host.Slice.Hosts, func(h *inventory.Host) bool { return !sc.Up(h) }) {
		return cause{}
	}
	return cause{sc.incidentOf(SlicePreempted, subject{slice: s.host.Slice}), true}
}
