package incident

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/ticket"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/topology"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// facts is what was known of one subject when its incident opened. Its JSON is part of the stored format.
type facts struct {
	Hosts []string `json:"hosts,omitempty"`
	Index int      `json:"index,omitempty"` // of the chip
	// Summary is for an incident with no other subject.
	Summary  string   `json:"summary"`
	Evidence []string `json:"evidence,omitempty"`
	// Reason is why a chip is faulty. The summary of several subjects omits it, so it then goes on the first line of
	// evidence.
	Reason string `json:"reason,omitempty"`
	Job    string `json:"job,omitempty"`
	// Cube is empty unless the host is known to be in a cube of CubeHosts hosts.
	Cube      string `json:"cube,omitempty"`
	CubeHosts int    `json:"cube_hosts,omitempty"`
	// NextStep takes the place of the kind's. CauseKey stands for what the logs of a stalled job said of its cause.
	NextStep string `json:"next_step,omitempty"`
	CauseKey string `json:"cause_key,omitempty"`
	// Launch is that of a job, and Baseline the usual duty cycle of a slow one.
	Launch   job.Launch `json:"launch,omitzero"`
	Baseline float64    `json:"baseline_percent,omitempty"`
	// Among is how many members the incident had when it opened, or when one last joined.
	Among int `json:"among"`

	// The fields below are not stored. They are needed only when the subject enters an incident.
	named []*fleet.Host // the hosts that the incident names
	chip  *fleet.Slot
	slice *fleet.Slice // the incident's slice, if it differs from sliceOf(subject)
	jobs  []fleet.JobName
	onset fleet.ReportID // the report that first showed the fault
	// jobHosts are all hosts of the subject's job, for its ticket.
	jobHosts []*fleet.Host
	run      string // the id of the run that failed
}

// maxDetailed is how many subjects get their own lines of evidence, and how many chips a trace.
const maxDetailed = 16

// describe sets an incident's hosts, evidence and summary from the facts of the group's members.
func (g *group) describe(into *Incident) {
	all := make([]facts, len(g.members))
	into.Hosts, into.Evidence = nil, nil
	for i, m := range g.members {
		all[i] = m.facts
		into.Hosts = append(into.Hosts, m.facts.Hosts...)
		if i < maxDetailed {
			first := len(into.Evidence)
			into.Evidence = append(into.Evidence, m.facts.Evidence...)
			if len(all) > 1 && m.facts.Reason != "" {
				into.Evidence[first] += "; " + m.facts.Reason
			}
		}
	}
	if more := len(all) - maxDetailed; more > 0 {
		into.Evidence = append(into.Evidence, fmt.Sprintf("and %d more", more))
	}
	into.Hosts = slices.Compact(into.Hosts)
	into.Summary = all[0].Summary
	if len(all) == 1 {
		into.NextStep = cmp.Or(all[0].NextStep, into.NextStep)
	}
	if len(all) > 1 {
		into.Summary = fmt.Sprintf("%s, and %d more", all[0].Summary, len(all)-1)
		if g.kind.summarize != nil {
			into.Summary = g.kind.summarize(all)
		}
	}
}

// nameAffected fills in the slices, users and jobs that the incident affects.
func (g *group) nameAffected(ec *evalContext) {
	var names []fleet.JobName
	for _, m := range g.members {
		for _, name := range g.jobsHurt(ec, m) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	var jobs []string
	for _, name := range names {
		if name.Name != "" {
			jobs = append(jobs, name.Name)
		}
	}
	slices.Sort(jobs)
	g.opened.Job = vocab.Some(slices.Compact(jobs), shownNames)
	g.opened.addUsers(names)

	slice := cmp.Or(g.members[0].facts.slice, ec.sliceOf(g.members[0].subject))
	if slice == nil {
		return
	}
	g.opened.Slice = slice.Key
	g.opened.NextStep = strings.ReplaceAll(g.opened.NextStep, "fleetctl why SLICE", ticket.WhyCommand(slice.Label))
	for _, name := range names {
		if j := ec.jobs.Job(job.Key{JobName: name, Slice: slice.Key}); j != nil {
			for _, s := range j.Slices {
				if !g.opened.Touches(s.Key) {
					g.opened.OtherSlices = append(g.opened.OtherSlices, s.Key)
				}
			}
		}
	}
}

// hostFacts returns the facts that all faults of a single host have in common.
func hostFacts(ec *evalContext, host *fleet.Host, onset fleet.ReportID) facts {
	return facts{named: []*fleet.Host{host}, jobs: ec.recentJobs(host), onset: onset}
}

func listHosts(all []facts) string {
	var names []string
	for _, f := range all {
		names = append(names, f.Hosts...)
	}
	return vocab.Some(slices.Compact(names), 3)
}

// hostLabel gives a host's name, with its worker number if that is known.
func hostLabel(host *fleet.Host) string {
	if host.Worker == topology.None {
		return host.Name
	}
	return fmt.Sprintf("%s (worker %d)", host.Name, host.Worker)
}

func heldBy(holder *fleetv1.Holder) string {
	text := fmt.Sprintf(
		"held by %s, pid %d",
		cmp.Or(strings.TrimSpace(holder.GetProgram()+" "+holder.GetScript()), "an unnamed process"),
		holder.GetPid(),
	)
	if holder.GetUser() != "" {
		text += ", user " + holder.GetUser()
	}
	if holder.GetPod() != "" {
		text += ", pod " + holder.GetPodNamespace() + "/" + holder.GetPod()
	}
	return text
}
