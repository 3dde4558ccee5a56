package run

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	"github.com/fleetmon/fleetmon/internal/text/natural"
)

// Fleet is what a tracker reads of the model of the fleet.
type Fleet interface {
	// AllSlices lists the slices, sorted by key.
	AllSlices() []*fleet.Slice
	// Named lists the hosts that have a name.
	Named(name string) []*fleet.Host
	// Slice finds a slice, or returns nil.
	Slice(fleet.SliceKey) *fleet.Slice
	// HasMachine reports whether a machine is in the fleet.
	HasMachine(name, instanceID string) bool
}

// Tracker follows the runs of a fleet, and holds their records.
type Tracker struct {
	// Blind, if set, reports whether a host's silence is attributed to a fault of the monitor.
	// Its runs then do not end.
	Blind func(*fleet.Host) bool
	// Incidents, if set, lists the open and past incidents.
	Incidents func(yield func(Incident) bool)

	fleet Fleet
	// all is sorted by start. byID also has each run under its aliases.
	all      []*Record
	byID     map[string]*entry
	byOrigin map[Origin][]*entry
	// running and recent hold the runs that have not ended, and those that ended lately.
	running, recent []*entry
	// heardAgain has the runs that were not seen to end, and of which a member was heard in this step.
	heardAgain []*entry
	// bySlice and byLink find the running runs that a further host could join.
	bySlice map[fleet.SliceKey][]*entry
	byLink  map[fleet.JobName][]*entry
	// runningIn counts the running runs that began on each slice.
	runningIn map[fleet.SliceKey]int
	hosts     map[*fleet.Host]*hostState

	// steps counts the calls of Step.
	steps       uint64
	lastStepAt  time.Time
	lastPruneAt time.Time
	// incidents has all incidents, and incidentNews only those of changedIncidents.
	incidents, incidentNews incidentIndex
	// changedIncidents has the ids of the incidents with which the runs must be matched again.
	changedIncidents map[string]bool
	// overflowed says that a run went unrecorded, as too many are running.
	overflowed bool

	// touched has the runs whose changes are not yet in their records, and unsaved those that are not yet stored.
	touched []*entry
	unsaved map[string]*entry
	changes []Change
	copies  []Copy
	// bytes is the size of all records.
	bytes int

	onlyInHistory []Count
	// releasedEarly counts the runs that ReleaseEarly has dropped.
	releasedEarly int
	// releasedUntil is the latest end among those runs. It is not stored: after a restart, the history counts anew.
	releasedUntil time.Time
	// awaitCountUntil is how long to wait for that count. It is zero once the count has come, or if none is needed.
	awaitCountUntil time.Time
}

// entry is a run with the state that only this aggregator keeps of it.
type entry struct {
	Record
	// members is what Record.Hosts is made from. It is dropped once the record can no longer change.
	members []*member
	byHost  map[*fleet.Host]*member
	indexed indexKeys
	// removed says that the run was dropped, or found to be the same as another.
	removed bool
	// grown says that it has gained a host since it was last matched with all incidents.
	grown bool

	// upCount is how many members were seen to hold their chips in the step upStep.
	upCount int
	upStep  uint64
	// states is as of this step. It is zero if all members hold their chips.
	states memberStates
	// adoptedAt is when the run was loaded, or first came from a peer as running.
	adoptedAt time.Time
	// fromPeer says that a peer has sent a copy of it.
	fromPeer bool
	// survivedUntil is the time up to which it is known to have gone on without the hosts that it lost.
	survivedUntil time.Time
	// goneSince is since when no member has been heard or awaited.
	goneSince time.Time
	// waiting counts the new holdings that may be replacements, or the start of the next run.
	// waitingSince is when the first of them came.
	waiting      int
	waitingSince time.Time

	// ownExplanation is the last that this aggregator made. The record may have a peer's.
	ownExplanation  cause.Explanation
	lastExplainedAt time.Time

	// isTouched says that it is in Tracker.touched, and amended that the sinks must be told of its change.
	isTouched, amended bool
	// startPublished and endPublished say which changes have been recorded.
	startPublished, endPublished bool
	// unshared says that it has changes that the peers lack, and urgent that they must not wait.
	unshared, urgent bool
	lastSavedAt      time.Time
	size             int
	// changes counts the times that its record was published. archived says that the history has the latest.
	changes  uint32
	archived bool
}

// member is a host's part in a run.
type member struct {
	Host
	slice fleet.SliceKey
	run   *entry
	// machine is nil if the host is not in this aggregator's fleet. It may have been retired.
	machine *fleet.Host
	// job is the name under which its holding was last seen.
	job fleet.JobName
	// others has the further processes that are known to belong to the run. See member.follow.
	others []Process
	// ownChips has the PCI addresses of its chips, if the host has run the same script beside it in another pod.
	ownChips []string
	// othersChangedAt is when one of its processes went while another stayed. It is zero once that has been accepted.
	othersChangedAt time.Time

	// attached says that the member is in its host's hostState.
	attached bool
	// lastSeenAt is when it last held chips. confirmed says that this aggregator has seen that itself.
	lastSeenAt time.Time
	confirmed  bool
	// attachedAt is when it was last attached.
	attachedAt time.Time
	// leftUnwatched says that it let go of its chips during a gap in its reports.
	leftUnwatched bool
	// addressesRead says that its addresses were taken from a detail message that was sent during the run.
	addressesRead bool
}

// NewTracker returns a tracker of a fleet, with no runs.
func NewTracker(model Fleet) *Tracker {
	return &Tracker{
		fleet:     model,
		byID:      map[string]*entry{},
		byOrigin:  map[Origin][]*entry{},
		bySlice:   map[fleet.SliceKey][]*entry{},
		byLink:    map[fleet.JobName][]*entry{},
		runningIn: map[fleet.SliceKey]int{},
		hosts:     map[*fleet.Host]*hostState{},
		unsaved:   map[string]*entry{},

		changedIncidents: map[string]bool{},
	}
}

// Due reports whether it is time for a Step even though no report has brought more than readings.
func (t *Tracker) Due(now time.Time) bool {
	return len(t.changedIncidents) > 0 || now.Unix() != t.lastStepAt.Unix()
}

// Step brings the runs up to date with a settled fleet. TakeChanges returns the results.
func (t *Tracker) Step(c health.Clock) {
	t.steps++
	t.lastStepAt = c.Now
	arrivals := t.observe(c)
	t.resumeRuns(c)
	for _, r := range t.running {
		t.countStates(c, r)
	}
	t.countWaiting(c, arrivals)

	t.incidents = incidentIndex{list: t.Incidents}
	for _, r := range t.running {
		t.judgeEnd(c, r)
	}
	t.place(c, arrivals)
	t.explainRuns(c)
	t.publish(false)
}

// All lists the runs, running and recent, in the order of their starts. The caller must not change them.
func (t *Tracker) All() []*Record { return t.all }

// Get finds the run that has an id, or had it once. It returns nil if there is none.
func (t *Tracker) Get(id string) *Record {
	if r := t.byID[id]; r != nil {
		return &r.Record
	}
	return nil
}

// Current iterates over the runs that are running, or ended within the error memory.
func (t *Tracker) Current(yield func(*Record) bool) {
	for _, list := range [][]*entry{t.running, t.recent} {
		for _, r := range list {
			if !yield(&r.Record) {
				return
			}
		}
	}
}

// On lists the runs that hold a host's chips, followed by the last one that let go of them.
func (t *Tracker) On(h *fleet.Host) (runs []*Record) {
	state := t.hosts[h]
	if state == nil {
		return nil
	}
	for _, m := range state.members {
		runs = append(runs, &m.run.Record)
	}
	if last := t.Get(state.lastRun); last != nil && !slices.Contains(runs, last) {
		runs = append(runs, last)
	}
	return runs
}

// Machines lists those hosts of a run that are still known. It returns nil some time after the run has ended.
func (t *Tracker) Machines(id string) (hosts []*fleet.Host) {
	if r := t.byID[id]; r != nil {
		for _, m := range r.members {
			if m.machine != nil {
				hosts = append(hosts, m.machine)
			}
		}
	}
	return hosts
}

// TakeChanges returns what has happened to runs since the last call.
func (t *Tracker) TakeChanges() []Change {
	taken := t.changes
	t.changes = nil
	return taken
}

// touch notes a change that this aggregator made to a run.
func (t *Tracker) touch(r *entry) {
	r.unshared = true
	t.queue(r)
}

// amend is like touch, for a change that the sinks and the peers must hear of at once.
func (t *Tracker) amend(r *entry) {
	r.amended, r.urgent = true, true
	t.touch(r)
}

// queue has the next publish bring a run's record up to date.
func (t *Tracker) queue(r *entry) {
	if !r.isTouched {
		r.isTouched = true
		t.touched = append(t.touched, r)
	}
}

// publish brings the records of the touched runs up to date with their members, and records the changes.
func (t *Tracker) publish(fromPeer bool) {
	if len(t.touched) == 0 {
		return
	}
	t.running = slices.DeleteFunc(t.running, func(r *entry) bool { return r.removed || !r.running() })
	t.recent = slices.DeleteFunc(t.recent, func(r *entry) bool { return r.removed || r.running() })
	for _, r := range t.touched {
		r.isTouched = false
		if r.removed {
			continue
		}
		r.listHosts()
		t.unsaved[r.ID] = r
		r.changes++
		r.archived = false
		tell := func(what string) {
			t.changes = append(t.changes, Change{Record: r.Record, What: what, FromPeer: fromPeer})
			r.amended = false
		}
		if !r.startPublished {
			tell(Started)
		}
		if !r.endPublished && !r.running() {
			tell(Ended)
		}
		if r.amended {
			tell(Amended)
		}
		r.startPublished, r.endPublished = true, !r.running()
	}
	t.touched = nil
}

// listHosts sets the record's hosts and slices from the members, if it still has those.
func (r *entry) listHosts() {
	if len(r.members) == 0 {
		return
	}
	slices.SortStableFunc(r.members, func(a, b *member) int {
		if a.slice != b.slice {
			return natural.Compare(a.slice.Name+" "+a.slice.Forms()[2], b.slice.Name+" "+b.slice.Forms()[2])
		}
		return cmp.Or(natural.Compare(a.Name, b.Name), cmp.Compare(a.InstanceID, b.InstanceID))
	})
	r.Slices, r.Hosts = nil, make([]Host, len(r.members))
	for i, m := range r.members {
		if i == 0 || m.slice != r.members[i-1].slice {
			r.Slices = append(r.Slices, m.slice)
		}
		m.Slice = len(r.Slices) - 1
		r.Hosts[i] = m.Host
	}
}
