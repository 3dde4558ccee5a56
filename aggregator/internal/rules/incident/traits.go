package incident

import (
	"slices"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Traits say what a kind of incident means to the rest of the aggregator.
type Traits struct {
	// Severity is the highest that an incident of this kind can have.
	Severity fleetv1.Severity
	// Scope is what its subjects are.
	Scope Scope
	// Launch is what an open one makes fleetctl check say of its slice.
	Launch Launch
	// Diagnosis is the word that fleetctl why gives for a job that it breaks, and Breaks says when it does.
	Diagnosis string
	Breaks    Breaks
	// StopsJobs says that it explains, and so holds back, the symptoms of a job that needs its hosts.
	StopsJobs bool
	// Symptom says that it is itself such a symptom, and waits for a cause before it opens.
	Symptom bool
	// OfMachine says that it belongs in the history of the machines that it names.
	OfMachine bool
	// Advisory says that it is about a host's past or an action, and not about anything that is wrong in the fleet now.
	// It may stay open for weeks, so it has no reminders, touches no run, and marks no host or slice.
	Advisory bool
	// SameOnset says that a fault which returns can have the onset of the earlier one, such as its job's launch.
	// Only the earlier one's record then keeps the two from having one id.
	SameOnset bool
}

// Scope is what the subjects of a kind are.
type Scope int

// The scopes, from the narrowest to the widest.
const (
	OfChips Scope = iota
	OfHosts
	OfSlices
	OfJobs
	// OfRuns is for the runs of a job that have ended.
	OfRuns
	// OfActions is for the aggregator's own actions.
	OfActions
	OfMonitor
)

// Launch says how an open incident bears on a launch.
type Launch int

const (
	// LaunchAllowed is for a kind that stands in the way of no launch.
	LaunchAllowed Launch = iota
	// LaunchByState is for a kind whose fault check reads from the hosts, chips and jobs themselves.
	// So it also fails before the incident opens, and after an operator forgets it.
	LaunchByState
	// LaunchWarned makes check answer warning, unless the incident is only info.
	LaunchWarned
	// LaunchBlocked makes check answer critical.
	LaunchBlocked
	// LaunchNoted makes check mention it, with the same answer.
	LaunchNoted
)

// Breaks says when fleetctl why attributes a job's state to an open incident.
type Breaks int

const (
	// BreaksNothing is for a kind that why only lists.
	BreaksNothing Breaks = iota
	// BreaksAlways is for a kind that leaves its slice broken, however the job fares.
	BreaksAlways
	// BreaksUnlessAdvancing is for a kind that a job may work through.
	BreaksUnlessAdvancing
	// BreaksOnceHostsGo is the same, but does not explain a stall while all hosts of the slice still report.
	BreaksOnceHostsGo
)

// KindNames lists every kind of incident.
func KindNames() []string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.name
	}
	return names
}

// TraitsOf gives the traits of a kind. They are zero for a kind of a later release.
func TraitsOf(name string) Traits {
	if k := kindNamed(name); k != nil {
		return k.Traits
	}
	return Traits{}
}

// kindNamed returns nil for a kind of a later release.
func kindNamed(name string) *kind {
	if i := slices.IndexFunc(kinds, func(k *kind) bool { return k.name == name }); i >= 0 {
		return kinds[i]
	}
	return nil
}
