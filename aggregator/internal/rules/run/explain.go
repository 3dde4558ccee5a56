package run

import (
	"reflect"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	"github.com/fleetmon/fleetmon/internal/signature"
)

// explainInterval is how often a run that has just ended is explained again.
const explainInterval = time.Second

// Incident is what a tracker needs of an incident.
type Incident struct {
	cause.Incident
	// Slices has those that its faults are in.
	Slices []fleet.SliceKey
	// OfJob says that it is about a job, and not about hosts. Job then names that job, without its link.
	OfJob bool
	Job   fleet.JobName
}

// NoteIncident tells the tracker that an incident has opened or changed. run is the id of the run that it is about,
// or empty.
func (t *Tracker) NoteIncident(id, run string) {
	t.changedIncidents[id] = true
	if r := t.byID[run]; r != nil {
		t.addIncident(r, id, maxIncidents)
	}
}

// NoteCover records which incident reports the cause of a run's failure, unless one is on record.
func (t *Tracker) NoteCover(run, incident string) {
	if r := t.byID[run]; r != nil && r.CoveredBy == "" {
		r.CoveredBy = incident
		t.addIncident(r, incident, maxIncidents)
		t.amend(r)
	}
}

// addIncident adds an incident to those of a run, unless that has a given number already.
func (t *Tracker) addIncident(r *entry, id string, limit int) {
	if ids := with(r.Incidents, limit, id); len(ids) > len(r.Incidents) {
		r.Incidents = ids
		t.amend(r)
	}
}

// addTouching adds the incidents that touch a run, except those of cards that it did not hold.
func (t *Tracker) addTouching(c health.Clock, r *entry, incidents []cause.Incident) {
	var described cause.Run
	for _, in := range incidents {
		if len(r.Incidents) >= maxOtherIncidents || slices.Contains(r.Incidents, in.ID) {
			continue
		}
		if described.Members == nil {
			described = r.causeInput(r.Ended, r.Tracking.Stage, nil)
		}
		if !cause.IsOfOtherCards(c, described, in) {
			t.addIncident(r, in.ID, maxOtherIncidents)
		}
	}
}

// incidentIndex finds the incidents of a slice. It lasts for one step, and is filled when it is first needed.
type incidentIndex struct {
	list    func(yield func(Incident) bool)
	bySlice map[fleet.SliceKey][]Incident
	// only, if set, has the ids of the incidents to index.
	only map[string]bool
}

// touching lists the incidents that were open during a run or opened soon after, and are about its hosts or its job.
func (x *incidentIndex) touching(r *entry) (found []cause.Incident) {
	if x.bySlice == nil && x.list != nil {
		x.bySlice = map[fleet.SliceKey][]Incident{}
		for in := range x.list {
			if x.only != nil && !x.only[in.ID] {
				continue
			}
			for _, key := range in.Slices {
				x.bySlice[key] = append(x.bySlice[key], in)
			}
		}
	}
	var hosts map[string]bool
	for _, key := range r.Slices {
		for _, in := range x.bySlice[key] {
			endedBefore := !in.Ended.IsZero() && in.Ended.Before(r.Started)
			otherRun := in.OfJob && (!sameScript(in.Job, r.JobName) || !r.running() && in.Started.After(r.Ended))
			if endedBefore || otherRun ||
				slices.ContainsFunc(found, func(f cause.Incident) bool { return f.ID == in.ID }) {
				continue
			}
			if hosts == nil {
				hosts = make(map[string]bool, len(r.members))
				for _, m := range r.members {
					hosts[m.Name] = true
				}
			}
			if len(in.Hosts) == 0 || slices.ContainsFunc(in.Hosts, func(name string) bool { return hosts[name] }) {
				found = append(found, in.Incident)
			}
		}
	}
	return found
}

// frozenAt is when the explanation of a run that has ended becomes final.
func (r *Record) frozenAt() time.Time {
	// An end that was noticed late still gets the time for its hosts' incidents to open.
	wait := 15 * time.Second
	if r.Tracking.Stage == stageUnwatched {
		wait = cause.After
	}
	return fleet.Later(r.Ended.Add(cause.After), r.Tracking.LastSeenAt.Add(wait))
}

// explainRuns explains the runs that have just ended, and notes the incidents of those and of the running ones.
func (t *Tracker) explainRuns(c health.Clock) {
	anyChanged := len(t.changedIncidents) > 0
	t.incidentNews = incidentIndex{list: t.Incidents, only: t.changedIncidents}
	for _, r := range t.running {
		if r.removed || !r.running() || !r.grown && !anyChanged {
			continue
		}
		index := &t.incidentNews
		if r.grown {
			index, r.grown = &t.incidents, false
		}
		t.addTouching(c, r, index.touching(r))
	}
	for _, r := range t.recent {
		due := anyChanged || c.Now.Sub(r.lastExplainedAt) >= explainInterval
		if due && r.mayBeExplained(c.Now) {
			t.explain(c, r, t.incidents.touching(r))
		}
	}
	clear(t.changedIncidents)
}

// ExplainNow brings a run's explanation up to date with the latest reports, unless it is final.
// Step alone lets it be up to explainInterval old.
func (t *Tracker) ExplainNow(c health.Clock, run string) {
	if r := t.byID[run]; r != nil && r.mayBeExplained(c.Now) && !r.lastExplainedAt.Equal(c.Now) {
		t.explain(c, r, t.incidents.touching(r))
	}
}

// mayBeExplained reports whether a run has ended, and its explanation is not final yet.
func (r *entry) mayBeExplained(now time.Time) bool {
	return !r.removed && !r.running() && !now.After(r.frozenAt())
}

// causeInput describes a run to the package cause, as if it had ended in the given way.
func (r *entry) causeInput(ended time.Time, stage Stage, incidents []cause.Incident) cause.Run {
	q := cause.Run{Job: r.JobName, Started: r.Started, Ended: ended, Incidents: incidents}
	q.Unwatched = stage == stageUnwatched
	if !r.running() {
		q.Earlier = r.Explanation
	}
	q.Members = make([]cause.Member, len(r.members))
	for i, m := range r.members {
		q.Members[i] = cause.Member{
			Name: m.Name, Host: m.machine, Pods: m.Pods, Addresses: m.Addresses, OwnChips: m.ownChips,
		}
	}
	return q
}

// explain explains a run's end again.
//
// Aggregators see the same evidence at slightly different times, and must not keep replacing each other's
// words. So one changes the record only when its own explanation has changed, and never for a weaker one
// unless it takes back what it had found itself.
func (t *Tracker) explain(c health.Clock, r *entry, incidents []cause.Incident) {
	r.lastExplainedAt = c.Now
	t.addTouching(c, r, incidents)
	previous := r.ownExplanation
	next := cause.Explain(c, r.causeInput(r.Ended, r.Tracking.Stage, incidents))
	r.ownExplanation = next
	if next.CoveredBy != "" {
		t.addIncident(r, next.CoveredBy, maxIncidents)
	}
	if reflect.DeepEqual(next, previous) || reflect.DeepEqual(next, r.Explanation) {
		return
	}
	isNews := weight(next) > weight(r.Explanation) || r.CoveredBy == "" && next.CoveredBy != ""
	revisesOwn := previous.Outcome != "" && max(weight(previous), weight(next)) >= weight(r.Explanation)
	if isNews || revisesOwn {
		r.Explanation = next
		t.amend(r)
	}
}

// weight orders explanations by how much evidence they take. Of two copies of a record, the one with more is believed.
func weight(e cause.Explanation) int64 {
	// An aggregator that misses the incident which covers a failure must not make the others page it again.
	if e.CoveredBy != "" {
		return 2*weightOfOutcome(e) + 1
	}
	return 2 * weightOfOutcome(e)
}

func weightOfOutcome(e cause.Explanation) int64 {
	switch {
	case e.Outcome == cause.Preempted:
		return 5
	case e.Outcome == cause.Failed && e.Blame == signature.Infrastructure:
		return 4
	case e.Outcome == cause.Failed:
		return 3
	case e.Outcome == cause.Ended:
		return 2
	case e.Outcome == cause.Unknown:
		return 1
	default:
		return 0
	}
}
