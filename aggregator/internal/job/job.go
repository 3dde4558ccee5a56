// Package job finds the jobs in a fleet, says how each fares, and names the hosts
// that differ when one is stuck. It reads no clock and does no I/O.
package job

import (
	"slices"

	"github.com/fleetmon/fleetmon/internal/inventory"
)

// Key identifies a job. Its JSON is part of the stored format.
type Key struct {
	inventory.JobName
	// Slice is set if nothing links the job's slice to others.
	Slice inventory.SliceKey `json:"slice,omitzero"`
	// Solo names the host of a run that is one of many alike, each on a host of its own.
	Solo string `json:"solo,omitempty"`
}

// Job is the holders that have one user and script, on one slice or on linked ones.
type Job struct {
	Key Key
	// Hosts is sorted by slice and name.
	Hosts  []*inventory.Host
	Slices []*inventory.Slice
}

// Survey is the fleet's jobs at one instant.
type Survey struct {
	Jobs  []*Job
	byKey map[Key]*Job
}

// Find surveys some slices. A host that has fallen silent stays in its last job.
func Find(of []*inventory.Slice) *Survey {
	survey := &Survey{byKey: map[Key]*Job{}}
	for _, s := range of {
		solo := soloRuns(s)
		var last *Job
		for _, host := range s.Hosts {
			for _, name := range host.Running() {
				key := Key{JobName: name}
				if solo[name] {
					key.Solo = host.Name
				}
				if name.Link == "" || solo[name] {
					key.Slice = s.Key
				}
				if last == nil || last.Key != key {
					last = survey.job(key)
				}
				if last.Hosts = append(last.Hosts, host); !slices.Contains(last.Slices, s) {
					last.Slices = append(last.Slices, s)
				}
			}
		}
	}
	return survey
}

func (s *Survey) job(key Key) *Job {
	j := s.byKey[key]
	if j == nil {
		j = &Job{Key: key}
		s.byKey[key], s.Jobs = j, append(s.Jobs, j)
	}
	return j
}

// soloRuns finds the scripts that run on each of their hosts by itself, as in a sweep.
// Such runs all number their chips from 0, where a job on several hosts has one chip 0.
func soloRuns(s *inventory.Slice) map[inventory.JobName]bool {
	if s.HostsExpected() == 1 {
		return nil
	}
	solo := map[inventory.JobName]bool{}
	for _, host := range s.Hosts {
		for _, name := range host.Running() {
			if so, seen := solo[name]; len(host.Numbers) > 0 && (so || !seen) {
				solo[name] = host.Numbers[0] < len(host.Slots)
			}
		}
	}
	return solo
}

// Job finds a job, or returns nil.
func (s *Survey) Job(key Key) *Job { return s.byKey[key] }

// On lists the jobs of one host.
func (s *Survey) On(host *inventory.Host) (jobs []*Job) {
	for _, name := range host.Running() {
		for _, key := range []Key{{name, host.Slice.Key, host.Name}, {name, host.Slice.Key, ""}, {JobName: name}} {
			if j := s.byKey[key]; j != nil {
				jobs = append(jobs, j)
				break
			}
		}
	}
	return jobs
}

// Needs reports whether a fault of the host would stop the job: the host is in it, or should be.
func (j *Job) Needs(host *inventory.Host) bool {
	if slices.Contains(j.Hosts, host) {
		return true
	}
	if slices.Contains(j.Slices, host.Slice) {
		return j.fills(host.Slice) || host.Ran(j.Key.JobName) && j.Key.Solo == ""
	}
	// A whole slice may have dropped out of it, or never have joined.
	return j.Key.Slice == inventory.SliceKey{} && len(host.Running()) == 0 && (host.Link() == j.Key.Link || host.Ran(j.Key.JobName))
}

// fills reports whether the job is on most of a slice, and so likely meant for all of it.
func (j *Job) fills(s *inventory.Slice) bool { return 2*j.hostsIn(s) > s.HostsExpected() }

func (j *Job) hostsIn(s *inventory.Slice) (n int) {
	for _, host := range j.Hosts {
		if host.Slice == s {
			n++
		}
	}
	return n
}

// cores gives those of a host's cores that the job uses. On a host that it shares, the
// cores are taken to be in the order of their chips; where that fails, none is known.
func (j *Job) cores(host *inventory.Host) []inventory.Core {
	if len(host.Running()) == 1 {
		return host.Cores
	}
	if len(host.Numbers) == 0 || len(host.Cores)%len(host.Numbers) != 0 {
		return nil
	}
	var own []inventory.Core
	perChip := len(host.Cores) / len(host.Numbers)
	for _, slot := range j.slots(host) {
		if rank := slices.Index(host.Numbers, slot.Runtime.Number); rank >= 0 && len(slot.Runtime.Devices) > 0 {
			own = append(own, host.Cores[rank*perChip:][:perChip]...)
		}
	}
	return own
}

func (j *Job) slots(host *inventory.Host) []*inventory.Slot {
	if len(host.Running()) == 1 {
		return host.Slots
	}
	return slices.DeleteFunc(slices.Clone(host.Slots), func(s *inventory.Slot) bool {
		return s.Holder == nil || host.JobOf(s.Holder) != j.Key.JobName
	})
}
