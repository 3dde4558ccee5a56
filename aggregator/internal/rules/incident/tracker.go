package incident

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/reliability"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
)

// Settings holds the tracker's delays and the address of the runbook.
type Settings struct {
	// ResolveAfter is how long a fault must be gone before its incident ends.
	ResolveAfter time.Duration
	// GroupChips and GroupHosts are how long the first fault in a slice waits for others.
	GroupChips, GroupHosts time.Duration
	// StalledAfter is how long a job may make no progress before JobStalled opens.
	// BlindAfter is how long NATS may be out of reach before MonitorBlind opens.
	StalledAfter, BlindAfter time.Duration
	// Pace has the delays of JobIdle and JobSlow.
	Pace job.PaceSettings
	// Runbook is a URL, to which the kind is added as a fragment.
	Runbook string
}

// DefaultRunbook is the page that incidents link to, unless the operator names another.
const DefaultRunbook = "https://github.com/fleetmon/fleetmon/blob/main/docs/incidents.md"

// DefaultSettings are the delays that the aggregator ships with.
func DefaultSettings() Settings {
	return Settings{
		ResolveAfter: 30 * time.Second, GroupChips: 200 * time.Millisecond, GroupHosts: 2 * time.Second,
		StalledAfter: 10 * time.Minute, BlindAfter: 15 * time.Second,
		Pace: job.PaceSettings{Baseline: 15 * time.Minute, IdleAfter: 10 * time.Minute, SlowAfter: 10 * time.Minute},
	}
}

// StallShown is how long a job may make no progress before it is shown as stalled, which is sooner than it is paged.
func (s Settings) StallShown() time.Duration { return min(30*time.Second, s.StalledAfter) }

// Tracker finds faults, groups them, and holds the open incidents.
type Tracker struct {
	// Settings may be changed between steps.
	Settings
	// Refusal, if set, says why a host's reports have been refused since a time. It returns "" if none was.
	Refusal func(h *fleet.Host, since time.Time) string
	// Paces must be stored and loaded along with the open incidents.
	Paces Paces
	// Runs may be nil. No JobFailed opens then.
	Runs Runs
	// Outages has the recent outages of machines. It must be stored and shared along with the incidents.
	Outages reliability.Table

	fleet Fleet
	past  Past

	// open holds the groups whose incident has opened, and pending those that still wait to.
	open, pending []*group
	// tracked finds the group, open or pending, that has a subject's fault of one kind.
	tracked map[tracking]*group
	// masked has the faults that are masked by a cause, and when that was last confirmed.
	masked map[tracking]time.Time
	// jobKeys interns the keys of jobs, so that subjects can be compared by pointer.
	jobKeys map[job.Key]*job.Key
	// survey is the latest survey of the fleet. It is nil before the first step.
	survey *survey
	// firstStep is when this tracker began to judge.
	firstStep time.Time
	// lastStepAt is the time of the step before the present one.
	lastStepAt time.Time
	// anyStale says that the last scan found a host that may soon be lost.
	anyStale bool

	// groups counts the open and pending groups of each kind.
	groups map[*kind]int
	// overflowedKind names a kind that has reached its limit.
	overflowedKind string
	// pendingBySlice indexes the pending groups during a scan.
	pendingBySlice map[*fleet.Slice][]*group

	// massSilenceUntil is when the last slice of the latest mass silence was last heard.
	massSilenceUntil time.Time
	// natsOutageUntil is the end of the latest outage of NATS.
	natsOutageUntil time.Time

	// changes has the changes since the last call of TakeChanges.
	changes []Change
	// removed has the ids of the incidents whose stored records are to be deleted.
	removed []string
	// closed has the groups that are over, until the peers have been told.
	closed []*group

	// departures has the members that have left an incident, until their outages are ended.
	departures []departure
	// orphans has the outages that no member stood for at the last search for such.
	orphans            map[reliability.Key]bool
	lastOrphanSearchAt time.Time
}

// tracking is the map key for one subject's fault of one kind.
type tracking struct {
	kind string
	subject
}

// group is the subjects of one incident. It is pending from the first fault until the incident opens.
type group struct {
	kind  *kind
	slice *fleet.Slice
	// began is when its first fault showed.
	began   time.Time
	members []*member
	// opened is the incident, and is zero while the group is pending. It gains the subjects that join,
	// but keeps those that leave, so that the notification of its end names them all.
	opened Incident
	// forgotten hides a group that an operator ended, until its faults are gone too.
	forgotten bool
	// survived says that a job has kept advancing despite the fault, which therefore no longer explains its symptoms.
	survived bool
	// symptoms names the masked faults that are already on its timeline.
	symptoms []string
	// lastBlamedAt is when a RuntimeError was last checked for who is to blame.
	lastBlamedAt time.Time
	// infrastructureBlamedAt is since when the failure of an open JobFailed has been blamed on the infrastructure.
	infrastructureBlamedAt time.Time
	// savedDigest is a hash of what was last stored of it.
	savedDigest uint64

	groupSharing
	groupOutages
}

func (g *group) isOpen() bool { return g.opened.ID != "" }

// member is one subject in a group.
type member struct {
	subject
	facts facts
	// healthySince is zero while it has the fault, or cannot be seen.
	healthySince time.Time
	// downSince is the start of its outage, by the monotonic clock if the fault began in this process.
	downSince time.Time

	memberSharing
}

// NewTracker returns a tracker of a fleet, with nothing open.
func NewTracker(settings Settings, model Fleet, past Past) *Tracker {
	return &Tracker{
		Settings:       settings,
		Paces:          Paces{byJob: map[job.Key]*trackedPace{}, unsaved: map[job.Key]bool{}},
		fleet:          model,
		past:           past,
		groups:         map[*kind]int{},
		pendingBySlice: map[*fleet.Slice][]*group{},
		tracked:        map[tracking]*group{},
		masked:         map[tracking]time.Time{},
		jobKeys:        map[job.Key]*job.Key{},
	}
}

// Step judges the fleet once, and opens, changes and ends incidents. TakeChanges returns the results.
func (t *Tracker) Step(c health.Clock, monitor MonitorStatus) {
	due := func(g *group) bool { return !c.Now.Before(t.dueAt(g)) }
	ec := &evalContext{
		Clock: c, Settings: t.Settings, MonitorStatus: monitor, survey: t.survey, fleet: t.fleet, tracker: t,
	}
	t.firstStep = cmp.Or(t.firstStep, c.Now)
	surveyIsOld := t.survey == nil || c.Now.Sub(t.survey.surveyed) >= surveyInterval
	// A group that is due may page someone, and that needs a survey of this very instant.
	if surveyIsOld || slices.ContainsFunc(t.pending, due) {
		t.resurvey(ec)
	}

	t.open = slices.DeleteFunc(t.open, func(g *group) bool { return t.review(ec, g) })
	t.endOutages(ec.Now)
	t.endOrphans(ec.Now)
	t.countGroups()
	t.scan(ec)
	// Causes open first, so that their symptoms can be noted on their timelines.
	for _, k := range kinds {
		for _, g := range slices.Clone(t.pending) {
			if g.kind != k || !due(g) {
				continue
			}
			done := t.tryOpen(ec, g)
			if done {
				t.pending = slices.DeleteFunc(t.pending, func(other *group) bool { return other == g })
			}
		}
	}
	t.lastStepAt = c.Now
}

// dueAt returns when the wait of a pending group is over.
func (t *Tracker) dueAt(g *group) time.Time { return g.began.Add(g.kind.groupWait(t.Settings)) }

// NextDue returns the first time after the last step at which the wait of a pending group is over, or zero.
func (t *Tracker) NextDue() (next time.Time) {
	for _, g := range t.pending {
		if due := t.dueAt(g); due.After(t.lastStepAt) && (next.IsZero() || due.Before(next)) {
			next = due
		}
	}
	return next
}

// resurvey takes a new survey, updates the state that follows from it, and drops map entries that are out of date.
func (t *Tracker) resurvey(ec *evalContext) {
	t.survey = takeSurvey(t.fleet.AllSlices(), ec.Clock)
	ec.survey = t.survey
	t.Paces.observe(ec)
	t.survey.jobSignals = ec.signalsOfJobs()
	if t.survey.massSilence.slices > 0 {
		t.massSilenceUntil = t.survey.massSilence.until
	}
	if ec.NATSOutage >= t.BlindAfter {
		t.natsOutageUntil = ec.Now
	}
	t.noteSurvivors(ec)
	t.survey.failures = t.surveyFailures(ec)
	t.Outages.Prune(ec.Now)
	t.survey.unreliable = t.findUnreliable(ec.Now)
	maps.DeleteFunc(t.masked, func(_ tracking, last time.Time) bool {
		return ec.Now.Sub(last) > t.StalledAfter+time.Minute
	})
	maps.DeleteFunc(t.jobKeys, func(key job.Key, known *job.Key) bool {
		isTracked := func(k *kind) bool { return t.tracked[tracking{k.name, subject{job: known}}] != nil }
		return ec.jobs.Job(key) == nil && !slices.ContainsFunc(kinds, isTracked)
	})
}

// jobSubject returns the subject for a job. Equal keys give equal subjects.
func (t *Tracker) jobSubject(key job.Key) subject {
	if t.jobKeys[key] == nil {
		t.jobKeys[key] = &key
	}
	return subject{job: t.jobKeys[key]}
}

// Pending reports whether an incident may open soon, with no further report.
func (t *Tracker) Pending() bool { return t.anyStale || len(t.pending) > 0 }

// TakeChanges returns what has happened to incidents since the last call.
func (t *Tracker) TakeChanges() []Change {
	taken := t.changes
	t.changes = nil
	return taken
}

// tryOpen opens the incident of a pending group whose groupWait is over. It first removes the members that have
// recovered, are masked or join another incident, which may leave nothing to open. It returns false if the group
// must wait on.
func (t *Tracker) tryOpen(ec *evalContext, g *group) (done bool) {
	t.drop(g, func(m *member) bool { return m.goneReason() != "" || g.kind.judge(ec, m.subject) != faulty })
	if len(g.members) > 0 && g.kind.hold != nil && g.kind.hold(ec, g) {
		return false
	}
	t.dropSymptoms(ec, g)
	t.joinOpenIncidents(ec, g)
	if len(g.members) == 0 {
		return true
	}
	if g.awaitsTurn(ec) {
		return false
	}
	t.absorbPending(ec, g)
	t.openIncident(ec, g)
	t.open = append(t.open, g)
	// The new incident may be a cause, so the cached searches for causes are out of date.
	ec.causes, ec.jointErrors = nil, nil
	return true
}

// Open lists the open incidents, the most severe and then the oldest first. Each
// describes only the subjects that are still in it.
func (t *Tracker) Open() (incidents []Incident) {
	for _, g := range t.open {
		if g.forgotten || len(g.members) == 0 {
			continue
		}
		in := g.opened
		first := g.members[0]
		if first.host != nil && !in.InSeveralSlices {
			in.Slice = first.host.Slice.Key
		}
		someHaveLeft := len(g.members) < first.facts.Among
		if someHaveLeft {
			g.describe(&in)
		}
		allHealthy := !slices.ContainsFunc(g.members, func(m *member) bool { return m.healthySince.IsZero() })
		if allHealthy {
			last := slices.MaxFunc(g.members, func(a, b *member) int { return a.healthySince.Compare(b.healthySince) })
			in.ClearSince = last.healthySince
		}
		incidents = append(incidents, in)
	}
	slices.SortStableFunc(incidents, func(a, b Incident) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), a.Started.Compare(b.Started))
	})
	return incidents
}

// Stalled lists the jobs that were stalled at the last survey, paged or not.
func (t *Tracker) Stalled() (jobs []*job.Job) {
	if t.survey == nil {
		return nil
	}
	for _, j := range t.survey.jobs.Jobs {
		if t.survey.progress[j].StuckFor(t.StallShown(), t.survey.surveyed) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}
