package action

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/present/vocab"
)

const (
	// MaxDelay is how long after it was due an action may still start.
	MaxDelay = 15 * time.Minute
	// lookBack is how long after its end an incident is still given the record that it lacks.
	lookBack = 24 * time.Hour
	// turnWait is how long each peer that is ahead gets to act. It only spares the cluster rival claims.
	turnWait = 2 * time.Second
	// judgeWait is how long the rules get to judge what has only just arrived, such as a host's first report after a
	// break, or an incident from the other side of a partition. That may end the incident, or give it a silence.
	judgeWait = 3 * time.Second
	// giveUpWait is how long an aggregator leaves to its peers an action that is too late by its own clock.
	giveUpWait = 30 * time.Second
	// MaxConcurrent is how many runs of one action an aggregator has in progress at once.
	MaxConcurrent = 8
)

// arming says since when an action has been configured as it is. Its JSON is part of the stored format.
type arming struct {
	Selection string    `json:"selection"`
	Since     time.Time `json:"since"`
}

// Configure replaces the actions. One that is new, or has other kinds, slices or phase, applies only to what becomes
// due from now on.
func (m *Machine) Configure(specs []Spec, now Time) {
	m.specs = specs
	armed := map[string]arming{}
	for _, spec := range specs {
		armed[spec.Name] = m.self.Armed[spec.Name]
		if armed[spec.Name].Selection != spec.selection() {
			armed[spec.Name] = arming{Selection: spec.selection(), Since: now.Wall.UTC()}
		}
	}
	m.self.Armed = armed
}

// Specs lists the actions.
func (m *Machine) Specs() []Spec { return m.specs }

// Spec finds an action.
func (m *Machine) Spec(name string) (Spec, bool) {
	if i := slices.IndexFunc(m.specs, func(s Spec) bool { return s.Name == name }); i >= 0 {
		return m.specs[i], true
	}
	return Spec{}, false
}

// wait is an occasion that is due, and that this aggregator has not yet seen to its end. Its times are uptimes.
type wait struct {
	since time.Duration
	// attempts counts this aggregator's claims, and retryAt is when it may make the next.
	attempts int
	retryAt  time.Duration
	// obstacle is the last thing that stood in the way.
	obstacle string
}

// newWait starts a wait. What was due a while ago was not known here at the time, so the rules judge it first.
func (m *Machine) newWait(dueAt time.Time) *wait {
	w := &wait{since: m.world.Now.Uptime}
	if m.world.Now.Wall.Sub(dueAt) > judgeWait {
		w.retryAt = w.since + judgeWait
	}
	return w
}

// decide claims or declines each action that is due.
func (m *Machine) decide() {
	clear(m.claimPending)
	for _, r := range m.runs {
		if r.State == Claimed {
			m.claimPending[r.Action] = true
		}
	}
	waiting := map[occasion]*wait{}
	for _, spec := range m.specs {
		// A clock that was set back must not disarm the action.
		if a := m.self.Armed[spec.Name]; a.Since.After(m.world.Now.Wall) {
			m.self.Armed[spec.Name] = arming{Selection: a.Selection, Since: m.world.Now.Wall.UTC()}
		}
		for _, c := range m.world.Cases {
			o := occasion{spec.Name, c.ID, spec.On}
			if !spec.Matches(c.Incident) || !m.due(spec, c) {
				continue
			}
			fault, settled := m.unsettled(spec, c)
			// The wait outlasts a claim, which may yet be withdrawn.
			if !settled || slices.ContainsFunc(m.runsFor(o), func(r Run) bool { return r.State.inProgress() }) {
				waiting[o] = cmp.Or(m.waiting[o], m.newWait(c.dueAt(spec.On)))
			}
			if !settled {
				m.consider(spec, c, fault, waiting[o])
			}
		}
	}
	m.waiting = waiting
}

// due reports whether an incident has reached an action's phase, and is recent enough to be given a record.
func (m *Machine) due(spec Spec, c Case) bool {
	// Hosts that were gone may be back by now.
	if m.waiting[occasion{spec.Name, c.ID, spec.On}] != nil {
		return true
	}
	dueAt := c.dueAt(spec.On)
	if dueAt.IsZero() {
		return false
	}
	return c.open() || m.world.Now.Wall.Sub(c.Ended) < lookBack && !dueAt.Before(m.self.Armed[spec.Name].Since)
}

// unsettled returns the part of an incident that has no run or record yet. A command is for the incident as a whole.
// A mark is for each host, also one that joins the incident later.
func (m *Machine) unsettled(spec Spec, c Case) (fault Fault, settled bool) {
	fault = spec.FaultOf(c.Incident)
	for _, r := range m.runsFor(occasion{spec.Name, c.ID, spec.On}) {
		if r.State == Withdrawn {
			continue
		}
		if spec.Mark == "" || r.Mark == "" {
			return fault, true
		}
		fault.Hosts = without(fault.Hosts, r.Hosts)
		if len(fault.Hosts) == 0 {
			return fault, true
		}
	}
	return fault, false
}

// consider takes the next step for an occasion that has no run or record.
func (m *Machine) consider(spec Spec, c Case, fault Fault, w *wait) {
	now := m.world.Now
	obstacle := m.obstacle()
	if c.Outdated {
		obstacle = cmp.Or(obstacle, "it had no reports from the incident's hosts since a restart or a NATS outage")
	}
	if c.Outdated || m.Doubt() != "" {
		w.retryAt = max(w.retryAt, now.Uptime+judgeWait)
	}
	w.obstacle = cmp.Or(obstacle, w.obstacle)
	waited := now.Uptime - w.since
	dueAt := c.dueAt(spec.On)
	late := !dueAt.IsZero() && now.Wall.Sub(dueAt) > MaxDelay
	if joinedLater := len(fault.Hosts) < len(c.Hosts); joinedLater {
		late = waited > MaxDelay
	}
	hasTurn := m.Doubt() == "" && waited >= time.Duration(m.world.Cluster.Ahead)*turnWait
	alone := len(m.self.Roster) == 0
	givesUp := late && (waited >= giveUpWait || hasTurn && alone)
	if !hasTurn && !givesUp {
		return
	}
	switch veto := m.veto(spec, c); {
	case veto.State != "":
		m.decline(spec, fault, veto)
	case givesUp:
		reason := fmt.Sprintf("%s could not start it within %.0f min: %s", m.Name, MaxDelay.Minutes(), w.whyLate())
		m.miss(spec, fault, reason)
	case m.world.NoDisk && alone:
		m.miss(spec, fault, m.Name+" could not start it: "+obstacle)
	case !late && !c.Ending && obstacle == "" && now.Uptime >= w.retryAt && !m.claimPending[spec.Name]:
		m.attempt(spec, c, fault, w)
	}
}

// miss records that an action is too late, unless it has run for the same fault under another id.
func (m *Machine) miss(spec Spec, fault Fault, reason string) {
	if _, earlierRun := m.withoutHandledHosts(spec, fault); earlierRun != nil {
		m.decline(spec, fault, ranFor(earlierRun))
		return
	}
	m.decline(spec, fault, Result{State: Missed, Reason: reason})
}

func ranFor(earlierRun *Run) Result {
	reason := fmt.Sprintf("it has run for incident %s, which is about the same fault", earlierRun.Incident)
	return Result{State: Skipped, Reason: reason}
}

// attempt claims a run, if the action's earlier runs allow that.
func (m *Machine) attempt(spec Spec, c Case, fault Fault, w *wait) {
	switch rest, earlierRun := m.withoutHandledHosts(spec, fault); {
	case earlierRun != nil:
		m.decline(spec, fault, ranFor(earlierRun))
	case m.recentRuns(spec) >= spec.Limit:
		m.trip(spec)
		m.decline(spec, fault, m.veto(spec, c))
	case m.inProgress(spec) >= MaxConcurrent:
		w.obstacle = fmt.Sprintf("%d of its runs were in progress", MaxConcurrent)
		w.retryAt = m.world.Now.Uptime + turnWait
	default:
		w.attempts++
		pause := time.Duration(w.attempts*(1+m.world.Cluster.Ahead)) * turnWait
		w.retryAt = m.world.Now.Uptime + min(pause, time.Minute)
		m.claim(spec, rest)
		m.claimPending[spec.Name] = true
	}
}

func (w *wait) whyLate() string {
	if w.attempts > 0 {
		return cmp.Or(w.obstacle, "too few aggregators could record that it would run; check their disks")
	}
	return cmp.Or(w.obstacle, "it was not running")
}

// veto returns the record of an action that must not run for an incident. Its state is empty if the action may run.
func (m *Machine) veto(spec Spec, c Case) Result {
	skip := func(reason string) Result { return Result{State: Skipped, Reason: reason} }
	dueAt := c.dueAt(spec.On)
	switch {
	case c.Withdrawn:
		return skip("the incident was withdrawn: " + c.Resolution)
	case !c.open() && spec.On != Resolved:
		return skip("the incident ended before the action could start")
	case dueAt.IsZero():
		return skip("a host came back before the action could start")
	case dueAt.Before(m.self.Armed[spec.Name].Since):
		return skip("it was triggered before the action was configured")
	}
	return m.standingVeto(spec, c)
}

// standingVeto is the part of veto that does not depend on the incident's phase.
func (m *Machine) standingVeto(spec Spec, c Case) Result {
	skip := func(reason string) Result { return Result{State: Skipped, Reason: reason} }
	switch unsafe := unsafeName(c); {
	case c.Silenced:
		return skip("the incident is silenced")
	case c.Acknowledged():
		return skip("the incident is acknowledged by " + c.Acknowledgement.By)
	case unsafe != "":
		return Result{State: Refused, Reason: unsafe}
	case spec.Mark != "" && len(c.Hosts) == 0:
		return skip("the incident names no host")
	case spec.DryRun && spec.Mark != "":
		return Result{State: DryRun, Reason: fmt.Sprintf("it would set a %s on %s", spec.Mark, vocab.Some(c.Hosts, 8))}
	case spec.DryRun:
		return Result{State: DryRun, Reason: "it would run " + spec.Does()}
	case m.breakers[spec.Name].Tripped():
		return skip(suspended)
	default:
		return Result{}
	}
}

// withoutHandledHosts takes out of a fault the hosts that the action has run for under another incident's id,
// as when both sides of a partition opened one. If nothing is left, it returns such a run.
func (m *Machine) withoutHandledHosts(spec Spec, fault Fault) (rest Fault, earlierRun *Run) {
	earlierRuns := find(m.byAction[spec.Name], func(r *Run) bool {
		return r.Incident != fault.Incident && r.mayBeAbout(fault, spec.On) && !m.precedes(r, fault)
	})
	for _, r := range earlierRuns {
		fault.Hosts = without(fault.Hosts, r.Hosts)
		if fault.Whole != "" || len(fault.Hosts) == 0 {
			return fault, r
		}
	}
	return fault, nil
}

// precedes reports whether a run's incident is known to be about an earlier fault of the same subject. That is so if
// it ended before this one began. It is also so if both are open, since a subject is in only one at a time.
func (m *Machine) precedes(r *Run, fault Fault) bool {
	earlier, onRecord := m.cases[r.Incident]
	if !onRecord || !earlier.Started.Before(fault.Started) {
		return false
	}
	if earlier.open() {
		return m.cases[fault.Incident].open()
	}
	return !earlier.Ended.After(fault.Started)
}

func (m *Machine) inProgress(spec Spec) int {
	own := func(r *Run) bool { return r.Claim.Process == m.Process && r.State.inProgress() }
	return len(find(m.byAction[spec.Name], own))
}

// decline records why an action does not run. All aggregators give that record the same id.
func (m *Machine) decline(spec Spec, fault Fault, result Result) {
	id := idOf(spec.Name, fault.Incident, string(spec.On))
	if spec.Mark != "" {
		id = idOf(id, fault.Hosts)
	}
	run := m.newRun(id, spec, fault)
	run.Result = result
	run.Ended = run.At
	m.writeRun(run)
}

// Forecast says why an action would not run for an incident if it were due now. It is empty if it would.
func (m *Machine) Forecast(spec Spec, c Case) string {
	_, settled := m.unsettled(spec, c)
	earlier := Shown(m.runsFor(occasion{spec.Name, c.ID, spec.On}))
	veto := m.standingVeto(spec, c)
	switch {
	case !spec.Matches(c.Incident):
		return "the incident does not match the action's kinds and slices"
	case settled && len(earlier) > 0:
		return "it is not tried twice for an incident: " + earlier[0].Summary()
	case !c.open() && spec.On != Resolved:
		return "the incident has ended"
	case veto.State == DryRun:
		return "dry-run is set"
	case veto.State != "":
		return veto.Reason
	case m.recentRuns(spec) >= spec.Limit:
		return "it has reached its limit, so it would be suspended"
	case m.obstacle() != "":
		return m.Name + " may not act now: " + m.obstacle()
	default:
		return ""
	}
}

// Busy reports whether a claim of this process awaits its grants, so that the next step should come soon.
func (m *Machine) Busy() bool { return len(m.claims) > 0 }
