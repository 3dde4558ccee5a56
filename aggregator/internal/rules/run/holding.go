package run

import (
	"cmp"
	"hash/crc32"
	"net/netip"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/topology"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// holding is the processes of one job that hold chips of one host.
type holding struct {
	host *fleet.Host
	job  fleet.JobName
	// holders has the oldest first. It is empty if the runtime answers, but the agent cannot see its process.
	holders []*fleetv1.Holder
	// started is when its oldest process started, by the aggregator's clock. If that is not known,
	// it is when it was seen.
	started time.Time
}

// holdingsOf divides a host's holders into holdings. Pods that run the same script
// are separate jobs, as the replicas of a model server are, unless a link connects them.
func holdingsOf(h *fleet.Host) (all []*holding) {
	holders := slices.SortedFunc(slices.Values(h.Report.GetHolders()), func(a, b *fleetv1.Holder) int {
		return cmp.Or(cmp.Compare(a.GetStartedUnix(), b.GetStartedUnix()), cmp.Compare(a.GetPid(), b.GetPid()))
	})
	for _, holder := range holders {
		job := h.JobOf(holder)
		i := slices.IndexFunc(all, func(other *holding) bool {
			return other.job == job && (job.Link != "" || other.holders[0].GetPod() == holder.GetPod())
		})
		if i >= 0 {
			all[i].holders = append(all[i].holders, holder)
		} else if len(all) < MaxPerHost {
			all = append(all, &holding{
				host: h, job: job, holders: []*fleetv1.Holder{holder}, started: startOf(h, holder),
			})
		}
	}
	if len(holders) == 0 {
		for _, job := range h.Running()[:min(len(h.Running()), MaxPerHost)] {
			all = append(all, &holding{host: h, job: job, started: h.LastHeard})
		}
	}
	return all
}

// startOf gives a process's start by the aggregator's clock. It uses only the process's age, so the host's clock may
// be wrong.
func startOf(h *fleet.Host, holder *fleetv1.Holder) time.Time {
	if holder.GetStartedUnix() == 0 || h.Report.GetSampledUnixMs() == 0 {
		return h.LastHeard
	}
	age := time.UnixMilli(h.Report.GetSampledUnixMs()).Sub(time.Unix(holder.GetStartedUnix(), 0))
	// A clock that was set forward after the agent read the start would make the process older than its host.
	oldest := 10 * 365 * 24 * time.Hour
	if h.Report.GetMachine().GetUptimeSeconds() > 0 && h.Uptime > 0 {
		oldest = min(oldest, h.Uptime)
	}
	return h.LastHeard.Add(-max(0, min(age, oldest)))
}

func processOf(holder *fleetv1.Holder) Process {
	return Process{PID: holder.GetPid(), StartedUnix: holder.GetStartedUnix()}
}

// oldest returns the holding's oldest process, or zero if none can be seen.
func (g *holding) oldest() Process {
	if len(g.holders) == 0 {
		return Process{}
	}
	return processOf(g.holders[0])
}

// sameAs reports whether two sightings are of one process. The kernel's start times can differ by a second between
// reads.
func (p Process) sameAs(other Process) bool {
	startUnknown := p.StartedUnix == 0 || other.StartedUnix == 0
	return p.PID == other.PID &&
		(startUnknown || max(p.StartedUnix-other.StartedUnix, other.StartedUnix-p.StartedUnix) <= 1)
}

// has reports whether a process that was last seen at the given time is in the holding.
func (g *holding) has(p Process, lastSeenAt time.Time) bool {
	return slices.ContainsFunc(g.holders, func(holder *fleetv1.Holder) bool {
		// An agent that restarts after the host's clock was set gives the same process another start.
		// But two processes cannot have had one pid at the same time.
		const margin = 5 * time.Second
		wasThereThen := holder.GetPid() == p.PID && lastSeenAt.Sub(startOf(g.host, holder)) > margin
		return p.sameAs(processOf(holder)) || wasThereThen
	})
}

// continues reports whether the holding is the one that a member had before.
func (g *holding) continues(m *member) bool {
	if boot := bootOf(g.host); boot != m.Boot && boot != 0 && m.Boot != 0 {
		return false
	}
	if m.PID == 0 || len(g.holders) == 0 {
		return sameScript(g.job, m.job)
	}
	present := func(p Process) bool { return g.has(p, m.lastSeenAt) }
	return present(m.Process) || slices.ContainsFunc(m.others, present)
}

func unnamed(job fleet.JobName) bool { return job.User == "" && job.Name == "" }

// sameScript reports whether two jobs have the same user and script, as far as those are known.
func sameScript(a, b fleet.JobName) bool {
	return unnamed(a) || unnamed(b) || a.SameScript(b)
}

// sameJob is like sameScript, and also compares the links, as far as those are known.
func sameJob(a, b fleet.JobName) bool {
	return sameScript(a, b) && (a.Link == "" || b.Link == "" || a.Link == b.Link)
}

func bootOf(h *fleet.Host) uint32 { return crc32.ChecksumIEEE([]byte(h.BootID())) }

// runsAlone reports whether a host's job numbers its chips as if the rest of the slice were not there.
// The first host of a larger job looks the same, until the runtime of another lists its chips.
func runsAlone(h *fleet.Host) bool {
	return h.Numbering == fleet.NumberedByHost && h.Slice.HostsExpected() > 1
}

func (g *holding) holds(slot *fleet.Slot) bool {
	return slot.Holder != nil && slices.ContainsFunc(g.holders, func(holder *fleetv1.Holder) bool {
		return holder.GetPid() == slot.Holder.GetPid()
	})
}

// hasReplicas reports whether another holding on the host has the same user and script.
func (g *holding) hasReplicas() bool {
	return slices.ContainsFunc(g.host.Report.GetHolders(), func(holder *fleetv1.Holder) bool {
		return !slices.Contains(g.holders, holder) && g.host.JobOf(holder).SameScript(g.job)
	})
}

// chips counts the chips of the holding. A job that has its host to itself and cannot be seen is taken to have all.
func (g *holding) chips() (count int) {
	for _, slot := range g.host.Slots {
		if g.holds(slot) {
			count++
		}
	}
	if count == 0 && len(g.host.Running()) == 1 && (len(g.holders) == 0 || len(g.holders[0].GetNodes()) == 0) {
		return len(g.host.Slots)
	}
	return count
}

// acceptAfter is how long a new process must hold chips beside an old one, after another has gone, to be part of its
// run.
const acceptAfter = time.Minute

// follow updates the processes by which a member's holding is recognised, and reports whether its record changed.
//
// When one process goes and another comes, a worker may have been replaced, or the job may be starting again one
// process at a time. So the newcomer counts only once it has run beside an old process for acceptAfter.
func (m *member) follow(g *holding, now time.Time) (changed bool) {
	if len(g.holders) == 0 {
		return false
	}
	gone := func(p Process) bool { return !g.has(p, m.lastSeenAt) }
	if m.PID != 0 && (gone(m.Process) || slices.ContainsFunc(m.others, gone)) {
		m.othersChangedAt = cmp.Or(m.othersChangedAt, now)
		if now.Sub(m.othersChangedAt) < acceptAfter {
			return false
		}
	}
	m.othersChangedAt = time.Time{}
	m.others = nil
	for _, holder := range g.holders[:min(len(g.holders), maxProcesses)] {
		m.others = append(m.others, processOf(holder))
	}
	if m.PID != 0 && !gone(m.Process) {
		return false
	}
	m.Process = g.oldest()
	return true
}

// describe adds to a member what its holding shows, and reports whether that was news. Nothing is ever taken away.
func (m *member) describe(g *holding) (changed bool) {
	h, before := g.host, m.Host
	m.InstanceID = cmp.Or(h.InstanceID, m.InstanceID)
	m.Boot = cmp.Or(bootOf(h), m.Boot)
	m.Chips = max(m.Chips, g.chips())
	if len(m.ownChips) > 0 || g.hasReplicas() {
		for _, slot := range h.Slots {
			if g.holds(slot) {
				m.ownChips = with(m.ownChips, len(h.Slots), slot.Address)
			}
		}
	}
	if m.Worker == nil && h.Worker != topology.None {
		m.Worker = new(h.Worker)
	}
	for _, holder := range g.holders {
		if holder.GetPod() != "" {
			m.Pods = with(m.Pods, maxPods, holder.GetPodNamespace()+"/"+holder.GetPod())
		}
		if addr, ok := netip.AddrFromSlice(holder.GetPodAddress()); ok {
			m.Addresses = with(m.Addresses, maxAddresses, addr.Unmap())
		}
	}
	if !m.addressesRead {
		m.readAddresses(h)
	}
	sameLists := len(m.Pods) == len(before.Pods) && len(m.Addresses) == len(before.Addresses)
	sameMachine := m.InstanceID == before.InstanceID && m.Boot == before.Boot && m.Worker == before.Worker
	return !sameLists || !sameMachine || m.Chips != before.Chips
}

// readAddresses adds the addresses in the host's latest detail message.
func (m *member) readAddresses(h *fleet.Host) {
	m.Addresses = with(m.Addresses, maxAddresses, h.Addresses()...)
	// An earlier message may name the pods of the job before.
	if h.DetailHeard.Before(m.attachedAt) {
		return
	}
	m.addressesRead = true
	// Older agents give the pods' addresses only here, and do not say which is whose.
	if len(m.Pods) == 0 || len(h.Running()) > 1 {
		return
	}
	for _, raw := range h.Facts().GetPodAddresses() {
		if addr, ok := netip.AddrFromSlice(raw); ok {
			m.Addresses = with(m.Addresses, maxAddresses, addr.Unmap())
		}
	}
}

// with returns a list with those of the items that it lacks, up to a limit. It does not change the list that it is
// given.
func with[T comparable](list []T, limit int, items ...T) []T {
	for _, item := range items {
		if len(list) < limit && !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}
