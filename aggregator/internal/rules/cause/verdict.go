package cause

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/signature"
)

const (
	// localFaultDelay is how much later than its first effects a dead chip or a lost host may be seen.
	localFaultDelay = 30 * time.Second
	// arrivalJitter is how much two hosts' reports of one instant may differ in their time of arrival.
	arrivalJitter = 250 * time.Millisecond
	// linkEndsApart is how far apart the two ends of a link may report that it failed.
	linkEndsApart = time.Second + clearLead
)

// verdict is the cause of a failure.
type verdict struct {
	// first is the evidence of where the failure began.
	first *evidence
	// reason says what sort of failure it was. It differs from first if that cannot tell whom to blame.
	reason *evidence
	blame  signature.Blame
	// similar has first, and the same evidence from other hosts at the same time.
	similar  []*evidence
	suspects []*runHost
}

// decide picks the cause of the run's end. It returns false if there is no sign of a fault.
func (a *analysis) decide() (verdict, bool) {
	if !slices.ContainsFunc(a.evidence, func(e *evidence) bool { return !e.supporting }) {
		return verdict{}, false
	}
	a.demoteSecondaryErrors()
	infrastructure := where(a.evidence, func(e *evidence) bool { return e.ofInfrastructure() })
	ofJob := where(a.evidence, func(e *evidence) bool { return e.Blame == signature.Job && a.stoppedBy(e) })
	named := a.subjectsOf(where(a.evidence, func(e *evidence) bool { return e.Role == signature.Complaint }))
	unexplained := where(infrastructure, func(e *evidence) bool {
		return !slices.ContainsFunc(ofJob[:min(len(ofJob), maxListed)], func(bug *evidence) bool {
			return explains(bug, e, named)
		})
	})

	v := verdict{blame: signature.Infrastructure}
	switch {
	case len(unexplained) == 0:
		v.blame = signature.Job
		v.similar = a.strongest(where(a.evidence, func(e *evidence) bool { return !e.ofInfrastructure() }))
		v.similar = a.orFirstExit(v.similar)
	case slices.ContainsFunc(unexplained, func(e *evidence) bool { return e.Role > signature.Symptom }):
		v.similar = a.strongest(unexplained)
	default:
		// A symptom says that the infrastructure failed, but not where. What blames nobody may say that.
		v.reason = a.strongest(unexplained)[0]
		places := where(a.evidence, func(e *evidence) bool {
			return e.Blame == signature.Nobody && e.Role > signature.Symptom
		})
		if len(places) == 0 {
			places = unexplained
		}
		v.similar = a.strongest(places)
	}
	v.first = v.similar[0]
	v.suspects = a.suspectsOf(&v)
	v.reason = cmp.Or(v.reason, v.first)
	return v, true
}

// explains reports whether a fault of the job accounts for what would otherwise blame the infrastructure.
// named lists the hosts that others complain of.
func explains(bug, e *evidence, named []*runHost) bool {
	switch {
	case e.local && !e.supporting:
		return false
	case e.supporting:
		return bug.Role > signature.Symptom && (bug.ofMemory() || clearlyBefore(bug.at, e.at))
	// A process that is killed, or exits, takes its links down.
	case e.Role == signature.OwnFault:
		return e.Class == signature.Network && (bug.ofMemory() || bug.exit) && e.at.Sub(bug.at) > arrivalJitter
	case clearlyBefore(bug.at, e.at):
		return true
	case clearlyBefore(e.at, bug.at) || bug.Role <= e.Role:
		return false
	default:
		return bug.ofMemory() || len(named) == 0 || bug.isAboutAny(named)
	}
}

// demoteSecondaryErrors makes symptoms of the errors that a process may log only because another has gone.
func (a *analysis) demoteSecondaryErrors() {
	var firstExit time.Time
	for _, s := range a.hosts {
		if s.released() {
			firstExit = fleet.Earlier(s.releasedAt, cmp.Or(firstExit, s.releasedAt))
		}
	}
	complaints := where(a.evidence, func(e *evidence) bool { return e.Role == signature.Complaint })
	named := map[*runHost]bool{}
	for _, s := range a.subjectsOf(complaints) {
		named[s] = true
	}
	for _, e := range a.evidence {
		if e.Role != signature.OwnFault || e.ofInfrastructure() || e.ofMemory() || e.exit || named[e.on] {
			continue
		}
		afterAnothersExit := !firstExit.IsZero() && !e.on.releasedAt.Equal(firstExit) && e.at.Sub(firstExit) > readDelay
		// Many programs abort with a fatal line when they lose a peer.
		abortsOnComplaint := e.Class == signature.Unknown && len(complaints) > 0 &&
			!clearlyBefore(e.at, complaints[0].at)
		if afterAnothersExit || abortsOnComplaint {
			e.Role, e.about, e.secondary = signature.Symptom, nil, true
		}
	}
}

// strongest picks the best evidence of where a failure began, and returns it with the same evidence from the same time.
// The first of them is that of the first host by name, so that the order in which reports arrived does not matter.
func (a *analysis) strongest(all []*evidence) []*evidence {
	if len(all) == 0 {
		return nil
	}
	all = prefer(all, func(e *evidence) bool { return !e.supporting })
	highest := slices.MaxFunc(all, func(a, b *evidence) int { return cmp.Compare(a.Role, b.Role) }).Role
	all = where(all, func(e *evidence) bool { return e.Role == highest })
	all = prefer(all, func(e *evidence) bool { return e.preemption || a.stoppedBy(e) })
	began := all[0].at
	all = prefer(all, func(e *evidence) bool { return e.preemption && e.at.Sub(began) <= stopTime })
	all = prefer(all, func(e *evidence) bool { return e.local && e.at.Sub(began) <= localFaultDelay })
	if highest == signature.Complaint {
		// When one worker goes, the others may also complain of each other.
		exits := a.firstExits()
		all = prefer(all, func(e *evidence) bool { return len(exits) == 1 && e.about[0] == exits[0] })
	}

	began = all[0].at
	together := where(all, func(e *evidence) bool { return !clearlyBefore(began, e.at) })
	best := slices.MinFunc(together, func(a, b *evidence) int {
		return cmp.Or(cmp.Compare(b.detail(), a.detail()), cmp.Compare(a.Summary, b.Summary))
	})
	if best.local {
		together = where(all, func(e *evidence) bool { return e.at.Sub(began) <= localFaultDelay })
	}
	similar := where(together, func(e *evidence) bool { return e.Class == best.Class && e.Blame == best.Blame })
	slices.SortStableFunc(similar, func(a, b *evidence) int {
		return cmp.Or(cmp.Compare(b.detail(), a.detail()), cmp.Compare(a.Summary, b.Summary), compareHosts(a.on, b.on))
	})
	return similar
}

// detail orders evidence of one time by how much it says.
func (e *evidence) detail() int {
	switch {
	case e.exit:
		return -1
	case e.local && e.line == nil:
		return 6
	case e.OpensHardwareError, e.ofMemory():
		return 5
	case e.Blame != signature.Nobody:
		return 4
	case e.Class == signature.Unknown:
		return 0
	case e.line == nil:
		return 1
	case len(e.unresolved) > 0:
		return 3
	default:
		return 2
	}
}

func compareHosts(a, b *runHost) int {
	if a == nil || b == nil {
		return 0
	}
	return compareByName(a, b)
}

// firstExits returns the few hosts that let go of their chips clearly before the rest, if there are such.
func (a *analysis) firstExits() []*runHost {
	released := a.hostsWhere((*runHost).released)
	if len(released) == 0 {
		return nil
	}
	first := slices.MinFunc(released, func(a, b *runHost) int { return a.releasedAt.Compare(b.releasedAt) }).releasedAt
	exits := a.hostsWhere(func(s *runHost) bool { return s.released() && !clearlyBefore(first, s.releasedAt) })
	if a.widespread(exits) || len(exits) == len(a.hosts) {
		return nil
	}
	return exits
}

// orFirstExit replaces symptoms of a missing worker by the exit of a process that came before them, if there was one.
func (a *analysis) orFirstExit(similar []*evidence) []*evidence {
	e := similar[0]
	if e.Role != signature.Symptom || !e.secondary && e.Class != signature.Peer && e.Class != signature.Hang {
		return similar
	}
	// The other hosts may get stuck while a process is still on its way out.
	lastExit := e.at.Add(readDelay)
	if e.Class == signature.Hang && !a.stalledSince.IsZero() {
		lastExit = fleet.Earlier(a.stalledSince.Add(exitTime), a.Ended.Add(-stallTime/2))
	}
	var exits []*evidence
	for _, s := range a.firstExits() {
		if !s.releasedAt.After(lastExit) && a.advanced.Sub(s.releasedAt) < survivalTime {
			exits = append(exits, exitOf(s))
		}
	}
	if len(exits) == 0 {
		return similar
	}
	return exits
}

// suspectsOf returns the hosts where a failure began. If other evidence singles out one of several, it makes that
// host's evidence the verdict's first.
func (a *analysis) suspectsOf(v *verdict) []*runHost {
	first, hosts := v.first, a.subjectsOf(v.similar)
	switch {
	case first.preemption:
		return nil
	case len(a.hosts) == 1:
		return a.hosts
	case first.local && len(hosts) < len(a.hosts):
		return hosts
	case first.Role == signature.Complaint:
		hosts = a.mostNamed(v.similar)
		v.first = prefer(v.similar, func(e *evidence) bool { return slices.Contains(e.about, hosts[0]) })[0]
		return hosts
	case first.Role == signature.Symptom && first.on != nil:
		// The host that notices a missing worker is not that worker.
		if first.Class == signature.Peer || first.Class == signature.Hang || len(first.unresolved) > 0 {
			return a.subjectsOf(where(a.evidence, func(e *evidence) bool { return e.on == nil }))
		}
		hosts = a.observersOf(where(a.evidence, func(e *evidence) bool { return e.Summary == first.Summary }))
	case first.Class == signature.Network && len(a.hosts) > 2:
		if ends := a.linkEnds(first); len(ends) == 2 {
			return ends
		}
	}
	if len(hosts) > 1 {
		named := a.mostNamed(where(a.evidence, func(e *evidence) bool { return e.Role == signature.Complaint }))
		if len(named) == 1 && (a.widespread(hosts) || slices.Contains(hosts, named[0])) && !first.ofMemory() {
			v.first = prefer(v.similar, func(e *evidence) bool { return e.on == named[0] })[0]
			return named
		}
	}
	if a.widespread(hosts) {
		return nil
	}
	return hosts
}

// mostNamed returns the hosts that the most complaints name.
func (a *analysis) mostNamed(complaints []*evidence) []*runHost {
	counts, most := map[*runHost]int{}, 1
	for _, e := range complaints {
		for _, s := range e.about {
			counts[s]++
			most = max(most, counts[s])
		}
	}
	return a.hostsWhere(func(s *runHost) bool { return counts[s] == most })
}

// linkEnds returns the hosts that reported a network fault at about the time of the first, if they may share a link.
func (a *analysis) linkEnds(first *evidence) []*runHost {
	ends := a.subjectsOf(where(a.evidence, func(e *evidence) bool {
		return e.Class == signature.Network && e.Role == signature.OwnFault && e.at.Sub(first.at).Abs() < linkEndsApart
	}))
	if len(ends) == 2 && !mayBeNeighbours(ends[0].Host, ends[1].Host) {
		return nil
	}
	return ends
}
