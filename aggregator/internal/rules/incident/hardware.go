package incident

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
)

const (
	// otherHostsWait gives every other host two reports in which to show that it logged a hardware error too.
	otherHostsWait = 2500 * time.Millisecond
	// sameFailureWindow is how far apart the hardware errors of one failure may be logged.
	sameFailureWindow = time.Minute
)

func judgeHardware(ec *evalContext, s subject) status {
	return statusOf(s.host.HasHardwareError(ec.ErrorMemory, ec.Now), true)
}

// awaitDeadChip holds a group while a chip that may have caused its errors is about to be declared dead.
// A ChipDead incident tells the operator more than the log line does.
func awaitDeadChip(ec *evalContext, g *group) bool {
	if ec.Now.Sub(g.began) >= causeWait {
		return false
	}
	chipMayBeDead := func(h *fleet.Host) bool { return ec.Up(h) && ec.mayBeFailing(h) }
	if slices.ContainsFunc(g.members, func(m *member) bool { return chipMayBeDead(m.host) }) {
		return true
	}
	return slices.ContainsFunc(ec.jointErrorsOf(g.members[0].host).jobHosts, chipMayBeDead)
}

// maskHardware finds what explains a host's hardware error: a notice from the cloud, or a dead chip there or in its
// job.
func maskHardware(ec *evalContext, s subject) cause {
	host := s.host
	if c := maskByNotice(ec, host, host.Hardware.First); c.found {
		return c
	}
	// A chip that died long before the error explains it only if the log line names the chip's device node.
	named := host.SlotWithNode(host.Line.Node)
	namesUnknownNode := named == nil && host.Line.Node != ""
	for _, slot := range host.Slots {
		dead := ec.openIncidentOf(ChipDead, subject{host: host, slot: slot})
		namesIt := named == slot || (namesUnknownNode && slot.Faults().Missing.Active())
		if dead != nil && (namesIt || diedWith(dead, slot, host)) {
			return causedBy(dead)
		}
	}
	// When a chip dies, every host of its job may log a fatal error. But not an error of its own memory or PCIe link.
	if host.HasLocalError() {
		return cause{}
	}
	return causedBy(ec.jointErrorsOf(host).deadChip)
}

// diedWith reports whether the chip in an incident died at about the time that a host logged its error.
func diedWith(dead *group, slot *fleet.Slot, logger *fleet.Host) bool {
	died := cmp.Or(slot.Faults().SignOfDeath().First, dead.opened.Started)
	return died.Sub(logger.Hardware.First).Abs() <= sameFailureWindow
}

func hasMemoryError(h *fleet.Host) bool {
	return strings.HasPrefix(h.Hardware.Text, fleet.UncorrectableMemory)
}

func hasPCIeError(h *fleet.Host) bool {
	return strings.HasPrefix(h.Hardware.Text, fleet.FatalPCIeError)
}

// jointErrors describes the hardware errors that the hosts of one job logged at about one time.
type jointErrors struct {
	// jobHosts lists all hosts of the job, and logged counts those that logged an error at that time.
	jobHosts []*fleet.Host
	logged   int
	// deadChip is the incident of a chip that died on one of those hosts at that time, or nil.
	deadChip *group
}

// jointErrorsKey is the same for hosts that have the same jointErrors.
type jointErrorsKey struct {
	slice  *fleet.Slice
	job    fleet.JobName
	second int64
}

// jointErrorsOf finds what else happened in a host's job at about the time of its hardware error.
func (ec *evalContext) jointErrorsOf(host *fleet.Host) jointErrors {
	if len(host.Jobs) == 0 || host.Numbering == fleet.NumberedByHost {
		return jointErrors{jobHosts: []*fleet.Host{host}, logged: 1}
	}
	key := jointErrorsKey{host.Slice, host.Jobs[0], host.Hardware.First.Unix()}
	joint, known := ec.jointErrors[key]
	if known {
		return joint
	}
	joint.jobHosts = ec.hostsOfRecentJob(host)
	for _, other := range joint.jobHosts {
		if other.Hardware.Active() && other.Hardware.First.Sub(host.Hardware.First).Abs() <= sameFailureWindow {
			joint.logged++
		}
		for _, slot := range other.Slots {
			if joint.deadChip != nil || !other.HasChipSigns {
				break
			}
			dead := ec.openIncidentOf(ChipDead, subject{host: other, slot: slot})
			if dead != nil && diedWith(dead, slot, host) {
				joint.deadChip = dead
			}
		}
	}
	if ec.jointErrors == nil {
		ec.jointErrors = map[jointErrorsKey]jointErrors{}
	}
	ec.jointErrors[key] = joint
	return joint
}

// hostsOfRecentJob lists the hosts, on any slice, that run a host's last job or did so until a moment ago.
func (ec *evalContext) hostsOfRecentJob(host *fleet.Host) (hosts []*fleet.Host) {
	job := host.Jobs[0]
	searched := []*fleet.Slice{host.Slice}
	if job.Link != "" {
		searched = ec.fleet.AllSlices()
	}
	for _, s := range searched {
		for _, other := range s.Hosts {
			if slices.Contains(ec.recentJobs(other), job) && (s == host.Slice || shareJob(host, other)) {
				hosts = append(hosts, other)
			}
		}
	}
	return hosts
}

// failedTogether lets a host join the incident of errors that its slice or its job logged at about the same time.
func failedTogether(open *group, s subject) bool {
	first := open.members[0].host
	for _, m := range open.members {
		if m.host.Hardware.First.Before(first.Hardware.First) {
			first = m.host
		}
	}
	related := first.Slice == s.host.Slice || shareJob(first, s.host)
	return related && s.host.Hardware.First.Sub(first.Hardware.First).Abs() <= sameFailureWindow
}

// shareJob reports whether hosts of two slices last ran the same job.
// A host with a limited credential is not trusted to claim a job on another slice.
func shareJob(a, b *fleet.Host) bool {
	if a.Limited() || b.Limited() {
		return false
	}
	return slices.ContainsFunc(a.Jobs, func(j fleet.JobName) bool { return j.Link != "" && b.Ran(j) })
}

func recordHardware(ec *evalContext, s subject) facts {
	host, line := s.host, s.host.Line
	f := hostFacts(ec, host, host.Hardware.Onset)
	f.jobs = host.Jobs // the error is of the last job, however long ago that ended
	f.Summary = fmt.Sprintf("libtpu on %s logged %s", host.Name, host.Hardware.Text)
	f.Evidence = []string{fmt.Sprintf("%s: %s, at %s",
		hostLabel(host), host.Hardware.Text, vocab.Instant(host.Hardware.First))}
	if line.File != "" {
		f.Evidence = append(f.Evidence, fmt.Sprintf("the line is in /tmp/tpu_logs/%s, a file of %s",
			line.File, line.Owner))
	}
	f.Evidence = append(f.Evidence, blockEvidence(host)...)
	if line.Node != "" {
		f.Summary += " on " + line.Node
	}
	if slot := host.SlotWithNode(line.Node); slot != nil {
		f.chip = slot
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s is %s: %s at %s",
			line.Node, host.ChipName(slot), slot.Kind, slot.Address))
		f.Evidence = append(f.Evidence, chipEvidence(host, slices.Index(host.Slots, slot))...)
	}
	return f
}
