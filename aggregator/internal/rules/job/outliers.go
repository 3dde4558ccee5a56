package job

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/text/natural"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// corePosition says how far a host's cores have got in their program. Each string joins the cores'
// distinct values, so a host on which a single core differs also differs from the other hosts.
type corePosition struct {
	run, queue, hlo, pc string
	lowestRun           int64
	idle                bool // some core has nothing queued
}

func corePositionOf(cores []fleet.Core) corePosition {
	distinct := func(value func(fleet.Core) string) string {
		var values []string
		for _, core := range cores {
			if v := value(core); v != "" && !slices.Contains(values, v) {
				values = append(values, v)
			}
		}
		slices.SortFunc(values, natural.Compare)
		return strings.Join(values, " and ")
	}
	number := func(format string, value *int64) string {
		if value == nil {
			return ""
		}
		return fmt.Sprintf(format, *value)
	}
	s := corePosition{
		run:       distinct(func(c fleet.Core) string { return number("%d", c.RunId) }),
		pc:        distinct(programCounter),
		hlo:       distinct(func(c fleet.Core) string { return c.GetHloLocation() }),
		lowestRun: math.MaxInt64,
	}
	idle := 0
	for _, core := range cores {
		s.lowestRun = min(s.lowestRun, core.GetRunId())
		if core.GetQueuedPrograms() == 0 {
			idle++
		}
	}
	s.idle = idle > 0
	switch idle {
	case 0:
		s.queue = "programs queued"
	case len(cores):
		s.queue = "nothing queued"
	default:
		s.queue = fmt.Sprintf("nothing queued on %d of %d cores", idle, len(cores))
	}
	return s
}

// programCounter formats a core's program counter. It includes the tag,
// as the same counter means different places in different overlays of a program.
func programCounter(c fleet.Core) string {
	switch {
	case c.Pc == nil:
		return ""
	case c.Tag == nil:
		return fmt.Sprintf("%#x", c.GetPc())
	default:
		return fmt.Sprintf("%d:%#x", c.GetTag(), c.GetPc())
	}
}

func (s corePosition) runAndQueue() string {
	if s.run == "" {
		return "with " + s.queue
	}
	return "last launched program number " + s.run + ", with " + s.queue
}

// comparisons are the ways to describe a position, from the most telling to the least. The first that singles out some
// hosts decides. The program counter comes last, as hosts can wait at several places for one that is stuck.
var comparisons = []func(corePosition) string{
	corePosition.runAndQueue,
	func(s corePosition) string { return prefixed("at HLO ", s.hlo) },
	func(s corePosition) string { return prefixed("at program counter ", s.pc) },
}

func prefixed(prefix, value string) string {
	if value == "" {
		return ""
	}
	return prefix + value
}

// hostGroup is a set of hosts with the same description.
type hostGroup struct {
	description string
	hosts       []*fleet.Host
}

// groupHosts groups hosts by their description, the largest group first. It leaves out a host whose description is
// empty.
func groupHosts(hosts []*fleet.Host, describe func(*fleet.Host) string) (all []hostGroup) {
	index := map[string]int{}
	for _, host := range hosts {
		description := describe(host)
		if description == "" {
			continue
		}
		if _, known := index[description]; !known {
			index[description] = len(all)
			all = append(all, hostGroup{description: description})
		}
		all[index[description]].hosts = append(all[index[description]].hosts, host)
	}
	slices.SortStableFunc(all, func(a, b hostGroup) int { return cmp.Compare(len(b.hosts), len(a.hosts)) })
	return all
}

// describeHosts returns a line of evidence for each set of hosts with the same description.
func describeHosts(hosts []*fleet.Host, describe func(*fleet.Host) string) []string {
	return describeGroups(groupHosts(hosts, describe))
}

func describeGroups(all []hostGroup) (lines []string) {
	const maxLines, maxNames = 8, 3
	for _, group := range all[:min(len(all), maxLines)] {
		who := vocab.Count(len(group.hosts), "host")
		if len(group.hosts) <= maxNames {
			who = strings.Join(Names(group.hosts), ", ")
		}
		lines = append(lines, who+": "+group.description)
	}
	if len(all) > maxLines {
		lines = append(lines, fmt.Sprintf("and %d more groups of hosts", len(all)-maxLines))
	}
	return lines
}

// blameOutliers sets the suspects of a stalled job to the hosts whose cores differ from the rest, and adds the
// evidence.
func (v *Verdict) blameOutliers(c health.Clock, j *Job) {
	var read, unread []*fleet.Host
	positions := map[*fleet.Host]corePosition{}
	for _, host := range j.Hosts {
		if cores := j.cores(host); readable(c, host) && len(cores) > 0 {
			read = append(read, host)
			positions[host] = corePositionOf(cores)
		} else {
			unread = append(unread, host)
		}
	}
	for i, compare := range comparisons {
		all := groupHosts(read, func(h *fleet.Host) string { return compare(positions[h]) })
		v.Evidence = append(v.Evidence, describeGroups(all)...)
		if len(all) < 2 || len(v.Suspects) > 0 {
			continue
		}
		if i == 0 {
			v.Suspects = laggards(read, positions)
		}
		if len(v.Suspects) == 0 {
			v.Suspects = minority(all)
		}
		if len(v.Suspects) > 0 && i > 0 {
			break
		}
	}
	v.Evidence = append(v.Evidence, describeHosts(unread, func(h *fleet.Host) string {
		if c.Up(h) {
			return "the cores cannot be read"
		}
		return "the host is " + vocab.Word(c.Host(h))
	})...)
	// If at least half of the hosts can be read, one that cannot is an outlier too.
	if len(unread) <= len(read) {
		v.Suspects = append(unread, v.Suspects...)
	}
	if len(v.Suspects) == 0 {
		v.blameDeadChips(c, j)
	}
}

// blameDeadChips makes suspects of the hosts with a dead chip. All cores may stand at one place while they wait for it.
func (v *Verdict) blameDeadChips(c health.Clock, j *Job) {
	for _, h := range j.Hosts {
		dead := func(slot *fleet.Slot) bool {
			state, _ := c.Chip(h, slot)
			return state == fleetv1.Health_HEALTH_DEAD
		}
		if slices.ContainsFunc(h.Slots, dead) {
			v.Suspects = append(v.Suspects, h)
		}
	}
	v.Evidence = append(v.Evidence, describeHosts(v.Suspects, func(*fleet.Host) string { return "a chip is dead" })...)
}

// laggards finds the hosts that the others wait for: those at the lowest run, and of those the ones that
// have not queued the next program, if there are any. It returns nil if they are more than half of all.
func laggards(hosts []*fleet.Host, positions map[*fleet.Host]corePosition) []*fleet.Host {
	lowest := int64(math.MaxInt64)
	for _, h := range hosts {
		lowest = min(lowest, positions[h].lowestRun)
	}
	behind := slices.DeleteFunc(slices.Clone(hosts), func(h *fleet.Host) bool {
		return positions[h].lowestRun != lowest
	})
	idle := slices.DeleteFunc(slices.Clone(behind), func(h *fleet.Host) bool { return !positions[h].idle })
	if len(idle) > 0 {
		behind = idle
	}
	if 2*len(behind) > len(hosts) {
		return nil
	}
	return behind
}

// minority lists the hosts outside the largest group, if that group has more than half of all hosts.
func minority(all []hostGroup) (hosts []*fleet.Host) {
	for _, group := range all[1:] {
		hosts = append(hosts, group.hosts...)
	}
	if len(hosts) >= len(all[0].hosts) {
		return nil
	}
	return hosts
}
