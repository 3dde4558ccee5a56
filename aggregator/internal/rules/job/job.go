// Package job finds the jobs in a fleet, says whether each makes progress, and names the hosts
// that differ from the rest when one is stuck. It reads no clock and does no I/O.
//
// [Find] infers the jobs from the processes that hold chips, and [Job.Progress] sums up what a job's
// cores show. [Job.Judge], [Job.Stragglers] and [Job.Leftovers] draw conclusions from that.
// A [Pace] follows a job over time, to tell when it has gone idle or slowed down.
package job

import (
	"cmp"
	"slices"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
)

// Key identifies a job. Its JSON is part of the stored format.
type Key struct {
	fleet.JobName
	// Slice is the job's slice, or the first of several. A key with any of them finds the job,
	// as the first may drop out.
	Slice fleet.SliceKey `json:"slice,omitzero"`
	// Solo is set for a run that uses a single host of a larger slice, as in a parameter sweep. It names that host.
	Solo string `json:"solo,omitempty"`
	// Host tells apart several runs of one script on one slice. It names the run's first host,
	// but a key with any other of its hosts finds the job too.
	Host string `json:"host,omitempty"`
}

// Job is the set of chip-holding processes with the same user and script, on one slice or on linked slices.
type Job struct {
	Key Key
	// Hosts is sorted by slice and name.
	Hosts  []*fleet.Host
	Slices []*fleet.Slice
	// counts has the number of its hosts in each of Slices.
	counts []int
	// splitOff says that the job is one part of a split: other hosts with this script
	// count as another job. See split.go.
	splitOff bool
	// severalRuns says that its slice has more than one run of the script, and that it is not known which host is in
	// which.
	severalRuns bool
	// whole is the job before it was split, or nil.
	whole *Job
}

// Survey holds the fleet's jobs at one instant.
type Survey struct {
	Jobs  []*Job
	byKey map[Key]*Job
	// bySlice lists the jobs that may need hosts which they are not on. Those that may span slices are under nil.
	bySlice map[*fleet.Slice][]*Job
}

// Find finds the jobs on some slices. A host that has fallen silent stays in its last job.
func Find(c health.Clock, all []*fleet.Slice) *Survey {
	survey := &Survey{byKey: map[Key]*Job{}, bySlice: map[*fleet.Slice][]*Job{}}
	var j *Job
	for _, s := range all {
		for _, host := range s.Hosts {
			for _, name := range host.Running() {
				if key := keyOf(host, name); j == nil || j.Key != key {
					j = survey.findOrAdd(key)
				}
				j.add(host)
			}
		}
	}
	unsplit := survey.Jobs
	survey.Jobs = nil
	for _, j := range unsplit {
		j.severalRuns = j.hasSeveralRuns()
		key := j.Key
		for _, part := range j.split(c) {
			survey.index(part)
			survey.byKey[key] = part
		}
	}
	return survey
}

// index completes a job's key, and makes the job known under each key that finds it.
func (s *Survey) index(j *Job) {
	s.Jobs = append(s.Jobs, j)
	if j.Key.Solo != "" {
		return
	}
	j.Key.Slice = j.Slices[0].Key
	for _, slice := range j.Slices {
		s.byKey[Key{JobName: j.Key.JobName, Slice: slice.Key}] = j
	}
	if j.severalRuns {
		j.Key.Host = j.Hosts[0].Name
		for _, host := range j.Hosts {
			s.byKey[Key{JobName: j.Key.JobName, Slice: host.Slice.Key, Host: host.Name}] = j
		}
	}
	slice := j.Slices[0]
	if j.Key.spansSlices() {
		slice = nil
	}
	s.bySlice[slice] = append(s.bySlice[slice], j)
}

// keyOf returns the key under which Find collects a host's job. It has no slice if the job may span several.
func keyOf(host *fleet.Host, name fleet.JobName) Key {
	switch {
	case host.Numbering == fleet.NumberedByHost && host.Slice.HostsExpected() > 1:
		return Key{JobName: name, Slice: host.Slice.Key, Solo: host.Name}
	case name.Link == "":
		return Key{JobName: name, Slice: host.Slice.Key}
	default:
		return Key{JobName: name}
	}
}

// add adds a host to the job. The hosts of one slice must be added one after another.
func (j *Job) add(host *fleet.Host) {
	if len(j.Slices) == 0 || j.Slices[len(j.Slices)-1] != host.Slice {
		j.Slices = append(j.Slices, host.Slice)
		j.counts = append(j.counts, 0)
	}
	j.Hosts = append(j.Hosts, host)
	j.counts[len(j.counts)-1]++
}

// spansSlices reports whether the job may run on more than one slice.
func (k Key) spansSlices() bool { return k.Link != "" && k.Solo == "" }

func (s *Survey) findOrAdd(key Key) *Job {
	j := s.byKey[key]
	if j == nil {
		j = &Job{Key: key}
		s.byKey[key] = j
		s.Jobs = append(s.Jobs, j)
	}
	return j
}

// Job finds a job, or returns nil.
func (s *Survey) Job(key Key) *Job {
	if j := s.byKey[key]; j != nil || key.Host == "" {
		return j
	}
	// If the other runs on the slice have ended, the job's key no longer has a Host.
	j := s.byKey[Key{JobName: key.JobName, Slice: key.Slice, Solo: key.Solo}]
	if j == nil || !slices.ContainsFunc(j.Hosts, func(h *fleet.Host) bool { return h.Name == key.Host }) {
		return nil
	}
	return j
}

// On lists the jobs of one host.
func (s *Survey) On(host *fleet.Host) (jobs []*Job) {
	for _, name := range host.Running() {
		key := keyOf(host, name)
		key.Slice = host.Slice.Key
		inRun := key
		inRun.Host = host.Name
		if j := cmp.Or(s.byKey[inRun], s.byKey[key]); j != nil {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// Needing lists the jobs that a fault of the host would stop.
func (s *Survey) Needing(host *fleet.Host) []*Job {
	jobs := s.On(host)
	for _, j := range slices.Concat(s.bySlice[host.Slice], s.bySlice[nil]) {
		if !slices.Contains(jobs, j) && j.Needs(host) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// Needs reports whether a fault of the host would stop the job: the host is in it, or should be.
func (j *Job) Needs(host *fleet.Host) bool {
	switch {
	case j.Key.Solo != "":
		return host == j.Hosts[0]
	case j.severalRuns && j.splitOff:
		return slices.Contains(j.Hosts, host)
	case slices.Contains(j.Slices, host.Slice):
		tookPart := host.Ran(j.Key.JobName) && host.Numbering != fleet.NumberedByHost
		return j.fills(host.Slice) || tookPart
	default: // a whole slice may have dropped out of it, or never have joined
		if !j.Key.spansSlices() || len(host.Running()) > 0 {
			return false
		}
		return host.Link() == j.Key.Link || host.Ran(j.Key.JobName)
	}
}

// fills reports whether the job is on most of a slice, and so likely meant for all of it.
func (j *Job) fills(s *fleet.Slice) bool { return 2*j.hostsIn(s) > s.HostsExpected() }

func (j *Job) hostsIn(s *fleet.Slice) int { return j.counts[slices.Index(j.Slices, s)] }

// cores returns those of a host's cores that the job uses. If several jobs share the host, it assumes
// that the cores are listed in the order of their chips. It returns nil if they cannot be matched to chips.
func (j *Job) cores(host *fleet.Host) []fleet.Core {
	if len(host.Running()) == 1 {
		return host.Cores
	}
	if len(host.Numbers) == 0 || len(host.Cores)%len(host.Numbers) != 0 {
		return nil
	}
	var own []fleet.Core
	perChip := len(host.Cores) / len(host.Numbers)
	for _, slot := range j.Slots(host) {
		if rank := slices.Index(host.Numbers, slot.Runtime.Number); rank >= 0 && len(slot.Runtime.Devices) > 0 {
			own = append(own, host.Cores[rank*perChip:][:perChip]...)
		}
	}
	return own
}

// Slots gives those of a host's chips that the job uses.
func (j *Job) Slots(host *fleet.Host) []*fleet.Slot {
	if len(host.Running()) == 1 {
		return host.Slots
	}
	return slices.DeleteFunc(slices.Clone(host.Slots), func(s *fleet.Slot) bool {
		return s.Holder == nil || host.JobOf(s.Holder) != j.Key.JobName
	})
}

// Chips counts the chips that the job uses.
func (j *Job) Chips() (count int) {
	for _, host := range j.Hosts {
		for _, slot := range j.Slots(host) {
			if slot.Holder != nil || len(slot.Runtime.Devices) > 0 {
				count++
			}
		}
	}
	return count
}
