package incident

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/reliability"
	"github.com/fleetmon/fleetmon/internal/fleet"
)

// SeedOutages adds the outages of the past incidents that have none, which are those of a release that did not record
// them. Such a record has one start and one end for all its hosts, and gives an excuse only as text.
// The outages of an open incident come from its members.
func (t *Tracker) SeedOutages(records iter.Seq2[Incident, Details], now time.Time) {
	known := map[string]bool{}
	all, _ := t.Outages.ChangedSince(0)
	for _, o := range all {
		known[o.Incident] = true
	}
	for in, details := range records {
		k := kindNamed(in.Kind)
		over := !in.Ended.IsZero() && now.Sub(in.Ended) < reliability.Retention
		if !over || known[in.ID] || in.Withdrawn || k == nil || k.blame == nil {
			continue
		}
		for _, o := range t.outagesOfRecord(in, details) {
			if o.Check() == nil {
				t.Outages.Put(o)
			}
		}
	}
}

func (t *Tracker) outagesOfRecord(in Incident, details Details) (outages []reliability.Outage) {
	common := reliability.Outage{Kind: in.Kind, Opened: in.Started, Slice: in.Slice, Start: in.Started, End: in.Started}
	common.Incident = in.ID
	switch in.Kind {
	case SlicePreempted:
		common.Hosts, common.Excuse = len(in.Hosts), cmp.Or(excuseInWords(in.Summary), reliability.Preempted)
		return []reliability.Outage{common}
	case SliceLost:
		common.Hosts, common.Excuse = len(in.Hosts), cmp.Or(excuseInWords(in.Summary), reliability.WholeSlice)
		return []reliability.Outage{common}
	case HostLost, ChipDead:
		common.End = in.Ended
		if in.Resolution == "recovered" {
			common.End = in.Ended.Add(-t.ResolveAfter)
		}
		common.End = fleet.Later(common.End, common.Start)
	}
	for i, name := range in.Hosts {
		o := common
		o.Machine, o.Excuse = t.machineOfRecord(in, details, name), t.excuseOfRecord(in, name)
		if o.Excuse != reliability.Suspect || i < maxDetailed {
			outages = append(outages, o)
		}
	}
	return outages
}

// machineOfRecord identifies a host of a past incident. The record has the instance ids of only the first few.
func (t *Tracker) machineOfRecord(in Incident, details Details, name string) reliability.Machine {
	i := slices.IndexFunc(details.Subjects, func(s Subject) bool { return s.Host == name })
	for _, h := range t.fleet.Named(name) {
		same := i >= 0 && details.Subjects[i].InstanceID == h.InstanceID || i < 0 && h.FirstHeard.Before(in.Started)
		if same && in.Touches(h.Slice.Key) {
			return reliability.MachineOf(h)
		}
	}
	if i < 0 {
		return reliability.Machine{Host: name}
	}
	return reliability.Machine{Host: name, InstanceID: details.Subjects[i].InstanceID}
}

func (t *Tracker) excuseOfRecord(in Incident, host string) reliability.Excuse {
	var line string
	for _, text := range in.Evidence {
		if strings.HasPrefix(text, host+" (") || strings.HasPrefix(text, host+":") {
			line = text
			break
		}
	}
	own := false
	switch in.Kind {
	case ChipDead, ChipDegraded:
		own = true
	case HostLost:
		return cmp.Or(excuseInWords(line), excuseInWords(in.Resolution))
	case HardwareError:
		own = len(in.Hosts) == 1 || in.Origin == host ||
			strings.Contains(line, fleet.UncorrectableMemory) || strings.Contains(line, fleet.FatalPCIeError)
	case JobFailed:
		own = t.Runs != nil && t.Runs.Get(in.Run) != nil && failedOfOwnHardware(t.Runs.Get(in.Run), host)
	}
	if own {
		return reliability.NoExcuse
	}
	return reliability.Suspect
}

// excuseInWords reads an excuse from the text that earlier releases wrote for a lost host or slice.
func excuseInWords(text string) reliability.Excuse {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
	}
	switch {
	case says(" are refused"):
		return reliability.Refused
	case says(": stopped since ", "the slice was stopped", " is being removed "):
		return reliability.Stopped
	case says(": away since ", " from maintenance", " for maintenance"):
		return reliability.Maintenance
	case says("the slice was preempted"):
		return reliability.Preempted
	default:
		return reliability.NoExcuse
	}
}
