package incident

import (
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/signature"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// This file gives the incidents of chips their evidence from the kernel's log.

const (
	// Each line of that evidence starts with one of these three.
	kernelLogged  = "the kernel logged at "
	kernelQuiet   = "the kernel logged no known fault "
	kernelNotRead = "the kernel's log was not read: "

	checkKernelLog = "Check the host's kernel log for the PCI address. "

	// maxKernelLines is how many of the kernel's findings are quoted for one chip.
	maxKernelLines = 4
	// lateKernelLines is for how long after it opens an incident gains findings. No page waits for them.
	lateKernelLines = 2 * time.Minute
)

// kernelEvidence quotes what the kernel logged about a chip, or says why there is nothing to quote.
// It is empty for a host that has no such log, or whose agent is too old to read it.
func kernelEvidence(host *fleet.Host, slot *fleet.Slot) (lines []string) {
	for _, fault := range host.Report.GetKernelFaults() {
		if !isAboutChip(fault, host, slot) || len(lines) == maxKernelLines {
			continue
		}
		line := kernelLogged + vocab.Instant(time.UnixMilli(fault.GetFirstUnixMs())) + ": " +
			signature.Of(fault).Summary
		switch address := fault.GetPciAddress(); address {
		case "":
			line += ", without naming a chip"
		case slot.Address:
		default:
			line += " on " + address
		}
		lines = append(lines, line)
	}
	state := host.Source(fleetv1.Source_SOURCE_KERNEL_LOG).GetState()
	switch {
	case len(lines) > 0 || state == fleetv1.SourceState_SOURCE_STATE_UNSPECIFIED ||
		state == fleetv1.SourceState_SOURCE_STATE_ABSENT:
		return lines
	case state != fleetv1.SourceState_SOURCE_STATE_OK:
		return []string{kernelNotRead + vocab.Word(state)}
	case slot.Address == "":
		return []string{kernelQuiet + "for a missing chip in the last 30 min"}
	default:
		return []string{kernelQuiet + "for " + slot.Address + " in the last 30 min"}
	}
}

// isAboutChip reports whether a fault is, or may be, about a chip. A chip that was never
// seen has no address, so it gets the faults of any address that is not another chip's.
func isAboutChip(fault *fleetv1.LogFault, host *fleet.Host, slot *fleet.Slot) bool {
	address := fault.GetPciAddress()
	switch {
	case address == "":
		return fault.GetKind() == signature.KernelTPUBusError
	case slot.Address == "":
		return !slices.ContainsFunc(host.Slots, func(other *fleet.Slot) bool { return other.Address == address })
	default:
		return address == slot.Address
	}
}

func countStarting(lines []string, prefix string) (n int) {
	for _, line := range lines {
		if strings.HasPrefix(line, prefix) {
			n++
		}
	}
	return n
}

// pointToKernelLog tells the reader to look in the kernel's log only if the evidence does not say what is there.
func pointToKernelLog(_ *evalContext, g *group, into *Incident) {
	unread := func(m *member) bool {
		return countStarting(m.facts.Evidence, kernelLogged)+countStarting(m.facts.Evidence, kernelQuiet) == 0
	}
	into.NextStep = g.kind.nextStep
	if slices.ContainsFunc(g.members, unread) {
		into.NextStep = checkKernelLog + into.NextStep
	}
}

// addLateKernelLines brings a young incident's evidence up to date. The kernel may log after a chip has
// left the bus, and syslog writes its copy later still. In a cluster, the aggregator that opened the incident does
// this.
func (t *Tracker) addLateKernelLines(ec *evalContext, g *group) {
	if g.kind.Scope != OfChips || g.forgotten || g.opener != ec.Aggregator ||
		ec.Now.Sub(g.opened.Started) > lateKernelLines {
		return
	}
	hasNewLines := func(m *member) bool {
		return len(m.host.Report.GetKernelFaults()) > 0 &&
			countStarting(kernelEvidence(m.host, m.slot), kernelLogged) > countStarting(m.facts.Evidence, kernelLogged)
	}
	// Once a member has left, the incident's evidence can no longer be made anew from those that remain.
	if !slices.ContainsFunc(g.members, hasNewLines) || len(g.left) > 0 {
		return
	}

	var before, after Incident
	g.describe(&before)
	var news string
	for _, m := range g.members {
		if hasNewLines(m) {
			lines := kernelEvidence(m.host, m.slot)
			m.facts.Evidence = append(slices.DeleteFunc(slices.Clone(m.facts.Evidence), isKernelEvidence), lines...)
			news = m.host.Name + ": " + lines[len(lines)-1]
		}
	}
	g.describe(&after)
	// The lines after those of the members, as on earlier incidents, stay.
	g.opened.Evidence = slices.Concat(after.Evidence,
		g.opened.Evidence[min(len(before.Evidence), len(g.opened.Evidence)):])
	g.compare(ec)
	g.opened.Amendments++
	g.unshared, g.savedDigest = true, 0
	t.changes = append(t.changes, Change{Incident: g.opened, What: Joined, Text: news})
}

func isKernelEvidence(line string) bool {
	return strings.HasPrefix(line, kernelLogged) || strings.HasPrefix(line, kernelQuiet) ||
		strings.HasPrefix(line, kernelNotRead)
}
