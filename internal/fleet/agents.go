package fleet

import (
	"fmt"
	"slices"
	"time"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// maxEarlierAgents is how many of a host's earlier agents are remembered, in case they report again.
const maxEarlierAgents = 4

// admit reports whether a report should be applied to the host, and keeps track of the host's agents. It rejects a
// report that arrives out of order, which can happen when an agent changes NATS server. If two agents report as one
// host, it accepts only the one that appeared later, until that stops or goes silent. Otherwise the host's chips
// would change with every report.
func (h *Host) admit(report *fleetv1.Report, now time.Time) bool {
	current, next := h.ReportID(), ReportID{report.GetAgent().GetId(), report.GetSequence()}
	if next.Run == current.Run {
		return next.Sequence > current.Sequence
	}
	if i := slices.IndexFunc(h.earlierAgents, func(m ReportID) bool { return m.Run == next.Run }); i >= 0 {
		if next.Sequence <= h.earlierAgents[i].Sequence {
			return false
		}
		h.earlierAgents[i] = next
		if report.GetGoodbye() {
			return false
		}
		timeout := 3 * max(h.Interval(), time.Second)
		currentStillReports := !h.SaidGoodbye && now.Sub(h.LastHeard) < timeout
		if currentStillReports {
			h.Contested.note(now, next, h.describeRival(report), timeout)
			return false
		}
		h.earlierAgents = slices.Delete(h.earlierAgents, i, i+1)
	}
	h.earlierAgents = append(h.earlierAgents[max(0, len(h.earlierAgents)+1-maxEarlierAgents):], current)
	return true
}

// waitedOutAFreeze reports whether a report lay in a socket while this member of a cluster was frozen. Its news would be
// dated now, so an old crash could be blamed on a later run, and the peers would take that over. They have heard the
// host since, and its next report is complete. A goodbye has no next report, so it is kept.
//
// The host's clock need not be right, as only the time between two of its reports is used.
func (inv *Inventory) waitedOutAFreeze(h *Host, report *fleetv1.Report, now time.Time) bool {
	const backlogTime, maxDelay = 5 * time.Second, 3 * time.Second
	if !inv.Shared || now.Sub(inv.ResumedAt) > backlogTime || report.GetGoodbye() {
		return false
	}
	sampled, before := report.GetSampledUnixMs(), h.Report.GetSampledUnixMs()
	if sampled == 0 || before == 0 {
		return false
	}
	dueAt := h.appliedAt.Add(time.UnixMilli(sampled).Sub(time.UnixMilli(before)))
	return now.Sub(dueAt) > maxDelay
}

func (h *Host) describeRival(report *fleetv1.Report) string {
	if boot := report.GetMachine().GetBootId(); boot != h.bootID {
		return fmt.Sprintf("they run on two machines, with the boot ids %s and %s", h.bootID, boot)
	}
	return "they run on one machine"
}

// emitAgentEvents emits an event if the latest report shows that the agent stopped or started, or that the host rebooted.
func (inv *Inventory) emitAgentEvents(h *Host, before *fleetv1.Report, rebooted bool) {
	switch agent := h.Report.GetAgent(); {
	case before == nil: // HostJoined waits until the host's slice is known
	case h.SaidGoodbye:
		inv.emitHostEvent(AgentStopped, h, "the agent shut down cleanly")
	case rebooted:
		inv.emitHostEvent(HostRebooted, h, "rebooted")
	case agent.GetId() != before.GetAgent().GetId():
		inv.emitHostEvent(AgentStarted, h, "the agent started, at version "+agent.GetVersion())
	}
}

// machine identifies one boot of one machine, regardless of its host name. Any sender can claim an instance id and a
// boot id, so it also holds the slice and the host name that the sender's credential is limited to.
type machine struct{ instanceID, bootID, slice, name string }

func (h *Host) machine() machine {
	m := machine{instanceID: h.InstanceID, bootID: h.bootID, slice: h.ConfinedTo()}
	if h.LimitedToHost {
		m.name = h.Name
	}
	return m
}

// clearStopped removes a host from Inventory.stopped. Call it before changing the host's identity, from which the
// map's key is made.
func (inv *Inventory) clearStopped(h *Host) {
	if h.SaidGoodbye && inv.stopped[h.machine()] == h {
		delete(inv.stopped, h.machine())
	}
}

// followRename detects an agent that was restarted under another host name. It records a host that says goodbye, and
// retires that host when the same machine then appears as a new one.
func (inv *Inventory) followRename(h *Host) {
	switch old := inv.stopped[h.machine()]; {
	case h.SaidGoodbye && h.InstanceID != "":
		inv.stopped[h.machine()] = h
	case old != nil && old.SaidGoodbye && h.FirstHeard.After(old.LastHeard):
		inv.retire(old, "renamed to "+h.Name)
	}
}
