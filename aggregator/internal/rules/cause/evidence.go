package cause

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/hostname"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	"github.com/fleetmon/fleetmon/internal/signature"
	"github.com/fleetmon/fleetmon/internal/text/natural"
)

const (
	// survivalTime is how long after a fault a job must still advance to show that the fault did not end it.
	survivalTime = time.Minute
	// stopTime is how long a job may still advance after a fault that stops it at once.
	stopTime = 5 * time.Second
)

// evidence is one fault that was seen around the end of a run.
type evidence struct {
	signature.Meaning
	at time.Time
	// on is the host where it was seen, or nil if it is of the whole run.
	on *runHost
	// about has the hosts where it says that the fault is. unresolved has the names in it that fit no host of the run.
	about      []*runHost
	unresolved []string
	// line is set if it is from a log, and chip is the PCI address of the chip that it names.
	line *fleet.Sign
	chip string

	// local says that no fault on another host can cause it.
	local bool
	// supporting says that it cannot fail a run by itself, but may explain one that failed.
	supporting bool
	// secondary says that it is worded as the host's own fault, but came after another host's.
	secondary bool
	// exit says that it is only the exit of the host's process.
	exit bool
	// unknownMessage says that it is a core's error message which no signature matches.
	unknownMessage bool
	// preemption says that the cloud took the host.
	preemption bool
	// incidents has the kinds of incident that report this very fault, however long ago they opened.
	incidents []string
}

// newEvidence returns evidence of a host's own fault.
func newEvidence(s *runHost, at time.Time, class signature.Class, blame signature.Blame,
	summary, advice string) *evidence {
	meaning := signature.Meaning{Class: class, Blame: blame, Role: signature.OwnFault, Summary: summary, Advice: advice}
	return &evidence{Meaning: meaning, at: at, on: s, about: []*runHost{s}}
}

func (e *evidence) ofInfrastructure() bool { return e.Blame == signature.Infrastructure }

func (e *evidence) isAboutAny(hosts []*runHost) bool {
	return slices.ContainsFunc(e.about, func(s *runHost) bool { return slices.Contains(hosts, s) })
}

// ofMemory reports whether the job ran out of memory, which no other fault causes.
func (e *evidence) ofMemory() bool {
	return e.Blame == signature.Job && (e.Class == signature.HostMemory || e.Class == signature.DeviceMemory)
}

// analysis holds what is known of one run's end.
type analysis struct {
	Run
	clock health.Clock
	// hosts is sorted by name.
	hosts []*runHost
	// advanced is when a core of the run was last seen to advance, and busy when a chip was last seen to be busy.
	advanced, busy time.Time
	// coresRead says that the cores of some host could be read.
	coresRead bool
	// stalledSince is set if the run was stuck when it ended.
	stalledSince time.Time
	// evidence is sorted by time. survived has the faults of the infrastructure that the job worked through.
	evidence, survived []*evidence
	// warnings has the messages that end no job, and name one of its hosts.
	warnings []*evidence

	// resolver is made when it is first needed. resolved caches its answers, as many hosts may name the same one.
	resolver *hostname.Resolver
	resolved map[naming]*runHost
}

// naming is a name in the logs of a slice.
type naming struct {
	name  string
	slice fleet.SliceKey
}

// analyze gathers the evidence of a run's end.
func analyze(c health.Clock, r Run) *analysis {
	a := &analysis{Run: r, clock: c}
	for _, m := range r.Members {
		s := newRunHost(&r, m)
		a.hosts = append(a.hosts, s)
		a.advanced, a.busy = fleet.Later(a.advanced, s.use.Advanced), fleet.Later(a.busy, s.use.Busy)
		a.coresRead = a.coresRead || !s.use.Read.IsZero()
	}
	// A process that is left over may work on after the run's end.
	a.advanced, a.busy = fleet.Earlier(a.advanced, r.Ended), fleet.Earlier(a.busy, r.Ended)
	slices.SortFunc(a.hosts, compareByName)

	a.findStall()
	// What made a job hang counts however long the job was then left hanging.
	windowStart := cmp.Or(a.stalledSince, r.Ended).Add(-Before)
	if r.Unwatched {
		// It is not known which earlier faults the job worked through.
		windowStart = r.Ended.Add(-survivalTime)
	}
	for _, s := range a.hosts {
		s.from = fleet.Later(s.from, windowStart)
		a.addMachineFaults(s)
		a.addSigns(s)
	}
	a.addIncidents()
	a.judgeChecksums()
	a.addWarnings()
	a.addExitsBeforeLinkErrors()
	byTime := func(a, b *evidence) int { return a.at.Compare(b.at) }
	slices.SortStableFunc(a.evidence, byTime)
	slices.SortStableFunc(a.survived, byTime)
	return a
}

func compareByName(a, b *runHost) int {
	if order := natural.Compare(a.Name, b.Name); order != 0 || a.Host == nil || b.Host == nil {
		return order
	}
	return cmp.Or(cmp.Compare(a.Host.Slice.Label, b.Host.Slice.Label),
		cmp.Compare(a.Host.InstanceID, b.Host.InstanceID))
}

// add keeps a piece of evidence, unless the job survived it.
func (a *analysis) add(e *evidence) {
	// While a slice is shut down under a job, its last hosts complain of those that have gone.
	if s := e.on; s.Host != nil && s.Host.Slice.Stopped && !s.released() && e.Role != signature.OwnFault {
		e.supporting = true
	}
	switch {
	case a.workedAfter(e, e.at) < survivalTime:
		a.evidence = append(a.evidence, e)
	case e.ofInfrastructure() || e.Class == signature.Corruption:
		a.survived = append(a.survived, e)
	}
}

// workedAfter is for how long the job was seen to work after some time. Where cores cannot be read, busy chips stand
// for work. But a TPU that waits for a failed one may look busy, so that never clears the infrastructure.
func (a *analysis) workedAfter(e *evidence, at time.Time) time.Duration {
	inPodLog := e.line != nil && e.line.Log == signature.Pod
	if !a.coresRead && (inPodLog || !e.ofInfrastructure()) {
		return a.busy.Sub(at)
	}
	return a.advanced.Sub(at)
}

// stoppedBy reports whether the job was not seen to go on after a fault.
func (a *analysis) stoppedBy(e *evidence) bool { return a.workedAfter(e, e.at) <= stopTime }

// worked reports whether the run was ever seen to use its chips.
func (a *analysis) worked() bool { return fleet.Later(a.advanced, a.busy).After(a.Started) }

// resolve finds the host of the run that a line of one host's log means by a name, or returns nil.
func (a *analysis) resolve(name string, logger *runHost) *runHost {
	if a.resolver == nil {
		candidates := make([]hostname.Candidate, len(a.hosts))
		for i, s := range a.hosts {
			c := hostname.Candidate{Name: s.Name, Worker: -1}
			if s.Host != nil {
				c.Slice, c.Worker = s.Host.Slice.Key, s.Host.Worker
				if len(s.Addresses) == 0 {
					c = hostname.Of(s.Host)
				}
			}
			c.Pods, c.Addresses = slices.Concat(c.Pods, s.Pods, s.use.Pods), slices.Concat(c.Addresses, s.Addresses)
			candidates[i] = c
		}
		a.resolver, a.resolved = hostname.New(candidates), map[naming]*runHost{}
	}
	key := naming{name, logger.Host.Slice.Key}
	named, known := a.resolved[key]
	if !known {
		if i, found := a.resolver.FindFrom(key.slice, name); found {
			named = a.hosts[i]
		}
		a.resolved[key] = named
	}
	return named
}

// where returns the pieces of evidence that match, in their order.
func where(all []*evidence, match func(*evidence) bool) (found []*evidence) {
	for _, e := range all {
		if match(e) {
			found = append(found, e)
		}
	}
	return found
}

// prefer returns the pieces of evidence that match, or all if none does.
func prefer(all []*evidence, match func(*evidence) bool) []*evidence {
	if found := where(all, match); len(found) > 0 {
		return found
	}
	return all
}

// hostsWhere returns the run's hosts that match, sorted by name.
func (a *analysis) hostsWhere(match func(*runHost) bool) (found []*runHost) {
	for _, s := range a.hosts {
		if match(s) {
			found = append(found, s)
		}
	}
	return found
}

// subjectsOf lists the hosts that some evidence is about, and observersOf those on which it was seen.
func (a *analysis) subjectsOf(all []*evidence) []*runHost {
	set := map[*runHost]bool{}
	for _, e := range all {
		for _, s := range e.about {
			set[s] = true
		}
	}
	return a.hostsWhere(func(s *runHost) bool { return set[s] })
}

func (a *analysis) observersOf(all []*evidence) []*runHost {
	set := map[*runHost]bool{}
	for _, e := range all {
		set[e.on] = true
	}
	return a.hostsWhere(func(s *runHost) bool { return set[s] })
}

// widespread reports whether some hosts are too many to be where a fault began.
func (a *analysis) widespread(hosts []*runHost) bool {
	return len(hosts) > 1 && 2*len(hosts) > len(a.hosts)
}
