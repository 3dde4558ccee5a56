package viewmodel

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fleetmon/fleetmon/internal/present/hostlist"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// SliceType returns a slice's accelerator type, or else the kind of its chips.
func SliceType(line *fleetv1.ScreenSlice) string {
	return cmp.Or(line.GetSlice().GetAcceleratorType(), line.GetKind())
}

// Holding names the first job, and counts the others. It starts with "was" if the hosts no longer report.
func Holding(h *fleetv1.Holding) string {
	if h == nil {
		return ""
	}
	text := cmp.Or(h.GetJob(), "unnamed job")
	if h.GetUser() != "" {
		text += " (" + h.GetUser() + ")"
	}
	if h.GetJobs() > 1 {
		text += fmt.Sprintf(" +%d", h.GetJobs()-1)
	}
	if h.GetLastSeen() {
		text = "was " + text
	}
	return text
}

// Holder describes the process that holds a chip, if any.
func Holder(chip *fleetv1.Chip) string {
	if chip == nil || chip.Pid == nil {
		return ""
	}
	text := strings.TrimSpace(chip.GetProgram() + " " + chip.GetScript())
	if chip.GetUser() != "" {
		text += " (" + chip.GetUser() + ")"
	}
	text += fmt.Sprint(", pid ", chip.GetPid())
	if chip.GetPod() != "" {
		text += ", pod " + chip.GetPod()
	}
	return text
}

// StatusUrgency is 0 if nothing is wrong, and higher the worse the status is.
func StatusUrgency(m Status) int {
	if !m.NeedsAttention() {
		return 0
	}
	return 2 * int(m)
}

// NoNATSWarning is shown when the aggregator receives nothing from NATS.
const NoNATSWarning = "The aggregator cannot reach NATS, so hosts look stale even if they are healthy"

// PastNoNATSWarning is NoNATSWarning for a view of the past.
const PastNoNATSWarning = "At that time the aggregator could not reach NATS, " +
	"so hosts looked stale even if they were healthy"

// Warnings lists the aggregator's own problems, apart from NoNATSWarning.
func Warnings(overview *fleetv1.Overview) (lines []string) {
	warn := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if alive, expected := overview.GetMembersAlive(), overview.GetMembersExpected(); alive < expected {
		warn("No answer from %d of %d aggregators; fleetctl members says which", expected-alive, expected)
	}
	if problem := overview.GetStorageProblem(); problem != "" {
		warn("The aggregator's state is not being saved: %s", problem)
	}
	if problem := overview.GetHistoryProblem(); problem != "" {
		warn("History is not being recorded: %s", problem)
	}
	if problem := overview.GetPagingProblem(); problem != "" {
		warn("Nobody would be paged by this aggregator: %s", problem)
	}
	if failing := overview.GetFailingReceivers(); len(failing) > 0 {
		warn("Notifications do not reach %s; fleetctl alerts test says why", readout.Names(failing, 3))
	}
	return lines
}

// Diagnosis returns the diagnosis of fleetctl why in words.
func Diagnosis(e *fleetv1.ExplainSliceResponse) string {
	if e.GetDiagnosis() == "partial_start" {
		return "started on only some hosts"
	}
	return cmp.Or(strings.ReplaceAll(e.GetDiagnosis(), "_", " "), vocab.Unknown)
}

// Difference says how some hosts are unlike the rest.
func Difference(d *fleetv1.Difference) string {
	return fmt.Sprintf(
		"%s: %s is %s, where the others have %s",
		hostlist.Short(d.GetHosts(), 60),
		strings.ReplaceAll(d.GetAspect(), "_", " "),
		d.GetValue(),
		d.GetUsual(),
	)
}

// Split describes one group of hosts, for an aspect in which no group is a majority.
func Split(d *fleetv1.Difference) string {
	return fmt.Sprintf("%s is %s on %s",
		strings.ReplaceAll(d.GetAspect(), "_", " "), d.GetValue(), hostlist.Short(d.GetHosts(), 60))
}

// JobName names a job and its user, as far as they are known.
func JobName(j *fleetv1.Job) string {
	return vocab.WithUser("job "+cmp.Or(j.GetName(), "(name unknown)"), j.GetUser())
}
