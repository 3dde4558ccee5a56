package query

import (
	"slices"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/internal/fleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// jobOfChip finds which of a host's jobs holds a chip, or returns nil.
func jobOfChip(h *fleet.Host, slot *fleet.Slot, jobs []*job.Job) *job.Job {
	if len(jobs) == 0 {
		return nil
	}
	if slot.Holder == nil {
		// The agent may see a runtime without its process. A host that was loaded from a record has neither.
		if len(jobs) == 1 && (len(slot.Runtime.Devices) > 0 || len(h.Report.GetHolders()) == 0) {
			return jobs[0]
		}
		return nil
	}
	if len(jobs) == 1 {
		return jobs[0]
	}
	name := h.JobOf(slot.Holder)
	if i := slices.IndexFunc(jobs, func(j *job.Job) bool { return j.Key.JobName == name }); i >= 0 {
		return jobs[i]
	}
	return nil
}

// runsOn lists the runs that hold a host's chips now.
func (v View) runsOn(h *fleet.Host) []*run.Record {
	return slices.DeleteFunc(v.Runs.On(h), func(r *run.Record) bool { return !r.Ended.IsZero() })
}

// ownerOf says whose time that of a held chip is. A silent host's is nobody's once its run has ended.
func (c *useClassifier) ownerOf(h *fleet.Host, slot *fleet.Slot, j *job.Job, runs []*run.Record) Owner {
	var found *run.Record
	for _, r := range runs {
		if r.SameScript(j.Key.JobName) && (found == nil || hasHolder(r, h, slot.Holder)) {
			found = r
		}
	}
	switch {
	case found != nil:
		return Owner{Run: found.ID, User: found.User, Job: found.Name}
	case c.Clock.Up(h):
		return Owner{User: j.Key.User, Job: j.Key.Name}
	default:
		return Owner{}
	}
}

// hasHolder tells apart the runs of one script on one host, such as the replicas of a model server.
func hasHolder(r *run.Record, h *fleet.Host, holder *fleetv1.Holder) bool {
	pod := holder.GetPodNamespace() + "/" + holder.GetPod()
	return slices.ContainsFunc(r.Hosts, func(member run.Host) bool {
		return member.Name == h.Name && (member.PID == holder.GetPid() || slices.Contains(member.Pods, pod))
	})
}
