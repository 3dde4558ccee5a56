package action

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
)

// State says how far a run has got, or why there was none. The values are part of the stored format and of the API.
type State string

// The states of a claim and of what follows from it.
const (
	Claimed   State = "starting"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	// Unknown says that it may have run, and so is not repeated. Its aggregator can still replace this by the truth.
	Unknown State = "unknown"
	// Withdrawn says that the claim's aggregator has not started it, and never will. It is not shown.
	Withdrawn State = "withdrawn"
)

// The states of a record that says why an action was not run.
const (
	DryRun State = "dry_run"
	// Skipped is for a reason that needs nobody's attention, such as a silence.
	Skipped State = "skipped"
	// Refused is for a name that is not safe to hand to a command.
	Refused State = "refused"
	// Missed says that no aggregator was able to run it in time.
	Missed State = "missed"
)

// Outcomes lists the states in which a run that is shown can end.
var Outcomes = []State{Succeeded, Failed, Unknown, DryRun, Skipped, Refused, Missed}

// rank orders the records of one run. The higher replaces the lower.
func (s State) rank() int64 {
	switch s {
	case Claimed, Missed:
		return 1
	case Running:
		return 2
	case Unknown:
		return 3
	default:
		return 4
	}
}

// NeedsAttention reports whether the state is one that opens an incident.
func (s State) NeedsAttention() bool {
	return s == Failed || s == Unknown || s == Refused || s == Missed
}

// declined reports whether the state is that of a decision not to run.
func (s State) declined() bool { return s == DryRun || s == Skipped || s == Refused || s == Missed }

// mayHaveRun reports whether the action has run, or still may. That includes the states of later releases.
func (s State) mayHaveRun() bool { return s != Withdrawn && !s.declined() }

func (s State) inProgress() bool { return s == Claimed || s == Running }

// Run is what an action did for one incident, or why it did nothing. Its JSON is part of the stored format.
type Run struct {
	ID     string `json:"id"`
	Action string `json:"action"`
	On     Phase  `json:"on"`
	Mark   Mark   `json:"mark,omitempty"`
	Fault
	// At is when it was claimed or declined, and By names the aggregator that did so.
	At time.Time `json:"at"`
	By string    `json:"by"`
	Result
	Ended time.Time `json:"ended,omitzero"`
	Claim Claim     `json:"claim,omitzero"`
}

// Result is how a run stands. Its JSON is part of the stored format.
type Result struct {
	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"`
	// ExitCode is set if a command exited by itself.
	ExitCode *int `json:"exit_code,omitempty"`
	// Output is the end of what a command printed, as printable lines.
	Output string `json:"output,omitempty"`
}

// Fault is what a run is about. Its JSON is part of the stored format.
type Fault struct {
	Incident string    `json:"incident"`
	Kind     string    `json:"kind"`
	Started  time.Time `json:"incident_started"`
	// Slices has the incident's slice, and then any others with faulty hosts.
	Slices []fleet.SliceKey `json:"slices"`
	Hosts  []string         `json:"hosts,omitempty"`
	// Whole names the slice or job that has the fault. It is empty if each of the hosts has its own.
	Whole string `json:"whole,omitempty"`
}

// Slice returns the incident's slice.
func (f Fault) Slice() fleet.SliceKey {
	if len(f.Slices) == 0 {
		return fleet.SliceKey{}
	}
	return f.Slices[0]
}

// overlaps reports whether two faults are of one kind, and have a subject in common.
func (f Fault) overlaps(other Fault) bool {
	if f.Kind != other.Kind || f.Whole != other.Whole || !shareAny(f.Slices, other.Slices) {
		return false
	}
	return f.Whole != "" || len(f.Hosts)+len(other.Hosts) == 0 || shareAny(f.Hosts, other.Hosts)
}

func shareAny[T comparable](a, b []T) bool { return len(without(a, b)) < len(a) }

// without returns the items that are not among the others, in a new slice.
func without[T comparable](items, others []T) []T {
	unwanted := make(map[T]bool, len(others))
	for _, other := range others {
		unwanted[other] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return unwanted[item] })
}

// occasion is what an action runs at most once for.
type occasion struct {
	action, incident string
	on               Phase
}

func (r Run) occasion() occasion { return occasion{r.Action, r.Incident, r.On} }

// Shown returns the runs that people should see, the latest first. It leaves out withdrawn claims, and the record of
// an aggregator that declined what another one, on the other side of a partition, has run.
func Shown(runs []Run) []Run {
	ran := map[occasion][]Fault{}
	for _, r := range runs {
		if r.State.mayHaveRun() {
			ran[r.occasion()] = append(ran[r.occasion()], r.Fault)
		}
	}
	shown := slices.DeleteFunc(slices.Clone(runs), func(r Run) bool {
		others := ran[r.occasion()]
		overruled := len(others) > 0 && (r.Mark == "" || slices.ContainsFunc(others, r.overlaps))
		return r.State == Withdrawn || r.State.declined() && overruled
	})
	slices.SortFunc(shown, func(a, b Run) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.ID, b.ID)) })
	return shown
}

// Summary describes the run in a line, without its output.
func (r Run) Summary() string {
	var text string
	switch r.State {
	case Claimed, Running:
		return fmt.Sprintf("action %s started on %s", r.Action, r.By)
	case Succeeded, Failed:
		text = fmt.Sprintf("action %s %s on %s", r.Action, r.State, r.By)
	case Unknown:
		text = fmt.Sprintf("action %s may or may not have run on %s, and is not repeated", r.Action, r.By)
	case Withdrawn:
		text = fmt.Sprintf("action %s had not started on %s after all", r.Action, r.By)
	case DryRun:
		text = fmt.Sprintf("action %s is a dry run", r.Action)
	default:
		text = fmt.Sprintf("action %s was %s", r.Action, r.State)
	}
	if r.ExitCode != nil {
		text += fmt.Sprintf(", with exit code %d", *r.ExitCode)
	}
	if r.Reason != "" {
		text += ": " + r.Reason
	}
	return text
}

// OutputLine returns the output as one line.
func (r Run) OutputLine() string { return strings.ReplaceAll(r.Output, "\n", " | ") }

func idOf(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return fmt.Sprintf("%x", sum[:8])
}
