package incident

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/topology"
)

func judgeSliceLoss(ec *evalContext, s subject) status {
	hosts := s.slice.Hosts
	if s.slice.Live() {
		stillAwaited := func(h *fleet.Host) bool { return !ec.Up(h) && ec.Awaited(h) }
		isBack := slices.ContainsFunc(hosts, ec.Up) && !slices.ContainsFunc(hosts, stillAwaited)
		return statusOf(false, isBack)
	}
	// A slice of one host, or one whose missing hosts all have a HostLost already, needs no further incident.
	newlyMissed := func(h *fleet.Host) bool {
		hostLost := ec.tracker.tracked[tracking{HostLost, subject{host: h}}]
		return ec.Missed(h) && (hostLost == nil || !hostLost.isOpen())
	}
	lost := len(hosts) > 1 && slices.ContainsFunc(hosts, newlyMissed)
	return statusOf(lost, s.slice.Stopped)
}

// sliceFacts returns the facts that all faults of a slice have in common. It takes the affected hosts.
func sliceFacts(ec *evalContext, hosts []*fleet.Host) facts {
	f := facts{named: hosts, onset: hosts[0].ReportID()}
	for _, host := range hosts {
		for _, name := range ec.recentJobs(host) {
			if !slices.Contains(f.jobs, name) {
				f.jobs = append(f.jobs, name)
			}
		}
	}
	return f
}

func recordSliceLoss(ec *evalContext, s subject) facts {
	slice := s.slice
	f := sliceFacts(ec, slice.Hosts)
	switch refusal := ec.refusal(slice.Hosts[0]); {
	case refusal != "":
		f.Summary = fmt.Sprintf("the reports of slice %s are refused: %s", slice.Label, refusal)
		f.Evidence = []string{"none was accepted " + ec.sinceText(slice.LastHeard)}
	case slices.ContainsFunc(slice.Hosts, ec.UnderNotice):
		f.Summary = fmt.Sprintf("slice %s has not come back from maintenance", slice.Label)
		f.Evidence = []string{"no reports " + ec.sinceText(slice.LastHeard)}
	default:
		f.Summary = fmt.Sprintf("all %d hosts of slice %s have stopped reporting", len(slice.Hosts), slice.Label)
		f.Evidence = []string{"no reports " + ec.sinceText(slice.LastHeard) + ", with no notice from the cloud"}
	}
	if stopped := filterHosts(slice.Hosts, func(h *fleet.Host) bool { return h.SaidGoodbye }); len(stopped) > 0 {
		f.Evidence = append(f.Evidence, vocab.Count(len(stopped), "host")+" shut down cleanly")
	}
	if slice.Hosts[0].Restored {
		f.Evidence = append(f.Evidence, "the aggregator has restarted since, "+
			"and may have missed a clean shutdown while it was down")
	}
	f.Evidence = append(f.Evidence, describeSlice(slice)...)
	return f
}

// perhapsDeleted downgrades the loss of a free slice that went while the aggregator was not listening.
// It may have been shut down in good order, as its goodbyes would have been missed.
func perhapsDeleted(ec *evalContext, g *group) string {
	s := g.members[0].slice
	heardSinceBreak := func(h *fleet.Host) bool { return !h.Restored && h.LastHeard.After(ec.HeardSince) }
	if slices.ContainsFunc(s.Hosts, heardSinceBreak) || !sliceIsFree(s) {
		return ""
	}
	return "the slice was free, and may have been deleted while the aggregator was getting no reports"
}

func describeSlice(s *fleet.Slice) []string {
	if !s.Geometry.Known() {
		return nil
	}
	text := fmt.Sprintf("%s, in %s", vocab.Count(s.Geometry.Shape.Volume(), "chip"), s.Geometry.Shape.Shape())
	if s.AcceleratorType != "" {
		text = s.AcceleratorType + ": " + text
	}
	return []string{text}
}

// takenByCloud reports whether the cloud has taken a host, or said that it will.
func (ec *evalContext) takenByCloud(h *fleet.Host) bool {
	return ec.preempted(h) || (ec.Up(h) && ec.UnderNotice(h))
}

func judgePreemption(ec *evalContext, s subject) status {
	return statusOf(slices.ContainsFunc(s.slice.Hosts, ec.takenByCloud), !slices.ContainsFunc(s.slice.Hosts, ec.stale))
}

func preemptionEnded(ec *evalContext, s subject) string {
	if slices.ContainsFunc(s.slice.Hosts, ec.Missed) {
		return "hosts have not come back, and now count as lost"
	}
	return "the slice is running"
}

func recordPreemption(ec *evalContext, s subject) facts {
	slice := s.slice
	affected := filterHosts(slice.Hosts, func(h *fleet.Host) bool { return ec.takenByCloud(h) || ec.UnderNotice(h) })
	f := sliceFacts(ec, affected)
	i := slices.IndexFunc(affected, ec.UnderNotice)
	if i < 0 {
		f.Summary = fmt.Sprintf("slice %s was probably preempted", slice.Label)
		f.Evidence = []string{
			"it is preemptible, and none of its hosts has reported " + ec.sinceText(slice.LastHeard) + ", " +
				"with no notice",
		}
	} else {
		notice := affected[i].Notice
		f.onset = notice.Onset
		var what string
		switch {
		case notice.Preemption:
			f.Summary = fmt.Sprintf("slice %s got a preemption notice", slice.Label)
			what = "preemption"
		case notice.Removal != "":
			f.Summary = fmt.Sprintf("slice %s got a notice of removal from its cluster", slice.Label)
			what = "removal (" + notice.Removal + ")"
		default:
			f.Summary = fmt.Sprintf("slice %s got a notice of maintenance that stops its VMs", slice.Label)
			what = "maintenance that stops the VM"
		}
		f.Evidence = []string{fmt.Sprintf("%s saw a notice of %s at %s", notice.By, what, vocab.Instant(notice.First))}
		if !notice.Until.IsZero() {
			f.Evidence = append(f.Evidence, "the maintenance window ends at "+vocab.Instant(notice.Until))
		}
	}
	f.Evidence = append(f.Evidence, describeSlice(slice)...)
	return f
}

func judgeIncomplete(ec *evalContext, s subject) status {
	slice := s.slice
	complete := slice.WasWhole || len(slice.Hosts) >= slice.HostsExpected()
	if complete || slice.Stopped || slices.ContainsFunc(slice.Hosts, ec.takenByCloud) {
		return healthy
	}
	running := slice.Live() && slices.ContainsFunc(slice.Hosts, ec.Up)
	overdue := ec.HeardUntil.Sub(slice.RunningSince) >= ec.Incomplete
	return statusOf(running && overdue, false)
}

func incompleteEnded(_ *evalContext, s subject) string {
	if s.slice.WasWhole {
		return "no host is missing any more"
	}
	return "the slice was stopped or preempted"
}

func recordIncomplete(ec *evalContext, s subject) facts {
	slice := s.slice
	f := sliceFacts(ec, slice.Hosts)
	f.named = nil // the hosts that report are not at fault
	f.onset = fleet.ReportID{Run: f.onset.Run}
	f.Summary = fmt.Sprintf("slice %s has only %d of its %d hosts",
		slice.Label, len(slice.Hosts), slice.HostsExpected())
	f.Evidence = []string{"it has been running " + ec.sinceText(slice.RunningSince)}
	if !slices.ContainsFunc(slice.Hosts, func(h *fleet.Host) bool { return h.Worker == topology.None }) {
		var missing []string
		for _, worker := range slice.WorkersLeft() {
			missing = append(missing, strconv.Itoa(worker))
		}
		f.Evidence = append(f.Evidence, "never reported: worker "+vocab.Some(missing, maxDetailed))
	}
	f.Evidence = append(f.Evidence, describeSlice(slice)...)
	return f
}
