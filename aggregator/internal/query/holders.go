package query

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/accel/tpu"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/check"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	"github.com/fleetmon/fleetmon/internal/fleet/rows"
	"github.com/fleetmon/fleetmon/internal/present/findings"
	"github.com/fleetmon/fleetmon/internal/present/ticket"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/text/natural"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Holders lists who holds the chips of some slices, and says where that cannot be seen.
func (v View) Holders(of []*fleet.Slice) (groups []*fleetv1.HolderGroup, unchecked []string) {
	survey := job.Find(v.Clock, v.Inventory.AllSlices())
	var notes findings.List
	judged := jobStatusCache{}
	for _, s := range of {
		groups = append(groups, v.holderGroups(s, survey, judged)...)
		groups = append(groups, v.lockHolderGroups(s)...)
		for _, h := range s.Hosts {
			switch up := v.Clock.Up(h); {
			case up && !h.Read(fleetv1.Source_SOURCE_HOLDERS):
				state := h.Source(fleetv1.Source_SOURCE_HOLDERS).GetState()
				notes.Add("not all processes can be seen ("+vocab.Word(state)+")", h.Name)
			case !up && !v.knownDown(h) && (len(h.Running()) == 0 || h.SaidGoodbye):
				notes.Add("the host is "+vocab.Word(v.Clock.Host(h)), h.Name)
			}
		}
	}
	return groups, notes.Lines()
}

// knownDown reports whether a host is known to be shut down. Any other silent host may only be unreachable or
// without its agent, while its processes run on.
func (v View) knownDown(h *fleet.Host) bool {
	return h.Slice.Stopped || v.Clock.Host(h) == fleetv1.HostState_HOST_STATE_PREEMPTED
}

// jobStatusCache holds the status of each job, so that a job is not judged again for each of its hosts.
type jobStatusCache map[*job.Job]jobStatus

type jobStatus struct {
	leftovers map[*fleet.Host]string
	stalled   bool
	// suspects get a row of their own, so that their pids show.
	suspects []*fleet.Host
}

func (all jobStatusCache) of(v View, j *job.Job) jobStatus {
	if _, judged := all[j]; !judged {
		status := jobStatus{leftovers: j.Leftovers(v.Clock)}
		status.stalled = j.Progress(v.Clock).StuckFor(v.Tracker.StallShown(), v.Clock.Now)
		if status.stalled {
			status.suspects = j.Judge(v.Clock, v.Tracker.StallShown()).Suspects
		}
		all[j] = status
	}
	return all[j]
}

// holderGroupKey is what the processes in one row of fleetctl ps have in common.
type holderGroupKey struct {
	user, command, note string
	activity            fleetv1.Activity
	leftover            bool
}

// holderGroups groups the processes that hold the chips of a slice into rows.
func (v View) holderGroups(s *fleet.Slice, survey *job.Survey, judged jobStatusCache) (groups []*fleetv1.HolderGroup) {
	index := map[holderGroupKey]*fleetv1.HolderGroup{}
	chips := map[*fleetv1.HolderGroup][]*fleet.Slot{}
	for _, h := range s.Hosts {
		if v.knownDown(h) || h.SaidGoodbye { // a goodbye lists no holders
			continue
		}
		for _, j := range survey.On(h) {
			slots := slices.DeleteFunc(slices.Clone(j.Slots(h)), func(slot *fleet.Slot) bool {
				return slot.Faulty() || slot.Holder == nil && len(slot.Runtime.Devices) == 0
			})
			key := v.holderGroupKeyOf(j, h, slots, judged.of(v, j))
			g := index[key]
			if g == nil {
				g = &fleetv1.HolderGroup{
					Slice:    s.Label,
					User:     key.user,
					Command:  key.command,
					Activity: key.activity,
					Leftover: key.leftover,
					Note:     key.note,
				}
				index[key] = g
				groups = append(groups, g)
			}
			g.Hosts = append(g.Hosts, h.Name)
			g.Chips += uint32(len(slots))
			v.addProcesses(g, j, h)
			if v.Clock.Up(h) {
				chips[g] = append(chips[g], slots...)
			}
		}
	}
	for _, g := range groups {
		g.Usage = rows.UsageOf(chips[g])
		g.Command = cmp.Or(commandsOf(g), g.Command)
	}
	return groups
}

// lockHolderGroups lists the processes of a slice that hold libtpu's lock file and no chip.
func (v View) lockHolderGroups(s *fleet.Slice) (groups []*fleetv1.HolderGroup) {
	index := map[fleet.JobName]*fleetv1.HolderGroup{}
	for _, h := range s.Hosts {
		if !v.Clock.Up(h) {
			continue
		}
		for _, holder := range check.LockHolders(h) {
			name := h.JobOf(holder)
			g := index[name]
			if g == nil {
				g = &fleetv1.HolderGroup{
					Slice:    s.Label,
					User:     name.User,
					Activity: fleetv1.Activity_ACTIVITY_HELD,
					Usage:    rows.UsageOf(nil),
					Note:     "holds " + tpu.LockFile + ", and no chip",
				}
				index[name] = g
				groups = append(groups, g)
			}
			g.Hosts = slices.Compact(append(g.Hosts, h.Name))
			g.Processes = append(g.Processes, processOf(h, holder))
			age := h.Report.GetSampledUnixMs()/1000 - holder.GetStartedUnix()
			if holder.StartedUnix != nil && age >= 0 {
				g.AgeSeconds = new(max(g.GetAgeSeconds(), float64(age)))
			}
		}
	}
	for _, g := range groups {
		g.Command = commandsOf(g)
	}
	return groups
}

// commandsOf names what a group's processes run. They differ only if they have titles, as the ranks of vLLM do.
func commandsOf(g *fleetv1.HolderGroup) string {
	var commands []string
	for _, p := range g.GetProcesses() {
		commands = append(commands, p.GetCommand())
	}
	slices.SortFunc(commands, natural.Compare)
	return vocab.Some(slices.Compact(commands), 1)
}

func processOf(h *fleet.Host, holder *fleetv1.Holder) *fleetv1.HolderProcess {
	return &fleetv1.HolderProcess{
		Host:    h.Name,
		Pid:     holder.GetPid(),
		Pod:     strings.Trim(holder.GetPodNamespace()+"/"+holder.GetPod(), "/"),
		Command: fleet.CommandOf(holder),
	}
}

func (v View) holderGroupKeyOf(j *job.Job, h *fleet.Host, slots []*fleet.Slot, status jobStatus) holderGroupKey {
	key := holderGroupKey{user: j.Key.User, command: j.Key.Name}
	if !v.Clock.Up(h) {
		key.note = "from its last report; the host is " + vocab.Word(v.Clock.Host(h))
		return key
	}
	for _, slot := range slots {
		key.activity = max(key.activity, health.Activity(h, slot))
	}
	key.note = status.leftovers[h]
	switch {
	case key.note != "":
		key.leftover = true
	case slices.Contains(status.suspects, h):
		key.note = "stalled, and a suspect; see " + ticket.WhyCommand(h.Slice.Label)
	case status.stalled:
		key.note = "stalled; see " + ticket.WhyCommand(h.Slice.Label)
	case key.command == "":
		key.note = "the agent cannot see the process"
	case !slices.ContainsFunc(slots, func(slot *fleet.Slot) bool { return slot.Load().HasDuty }):
		key.note = "no readings, so it may be working"
	}
	return key
}

// addProcesses adds a job's processes on one host to a group, and updates the group's age and idle time. The host
// must already be in g.Hosts.
func (v View) addProcesses(g *fleetv1.HolderGroup, j *job.Job, h *fleet.Host) {
	for _, holder := range h.Report.GetHolders() {
		if h.JobOf(holder) == j.Key.JobName {
			g.Processes = append(g.Processes, processOf(h, holder))
		}
	}
	if age, known := j.Age(h); known && v.Clock.Up(h) {
		g.AgeSeconds = new(max(g.GetAgeSeconds(), age.Seconds()))
	}
	switch idle := h.Idle.Watched().Seconds(); {
	case !v.Clock.Up(h) || !h.IsIdle():
		g.IdleSeconds = nil
	case len(g.Hosts) == 1, g.IdleSeconds != nil && idle < *g.IdleSeconds:
		g.IdleSeconds = &idle
	}
}
