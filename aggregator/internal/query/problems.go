package query

import (
	"slices"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/fleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// problems indexes the open incidents, stalled jobs and stragglers by the slices and hosts that they affect.
type problems struct {
	incidents []*fleetv1.Incident
	// worstUnsilenced has, by slice label, the severity of the worst incident that is not silenced.
	worstUnsilenced map[string]fleetv1.Severity
	// namesJob has the labels of the slices with an open warning or critical incident that names a job or a user.
	namesJob    map[string]bool
	sliceAlarms map[string]alarm
	hostAlarms  map[hostName]alarm

	cordons cordonIndex

	stalled  map[*fleet.Slice]bool
	suspects map[*fleet.Host]bool
	// unexplainedStalls has the stalled jobs that no open incident reports or explains.
	unexplainedStalls []*fleetv1.Job

	// withStragglers has the slices of the jobs that have stragglers.
	withStragglers map[*fleet.Slice]bool
	stragglers     map[*fleet.Host]bool
}

func (v View) problems() problems {
	probs := problems{
		incidents:       v.Incidents(v.Inventory.AllSlices()),
		cordons:         v.cordonIndex(),
		worstUnsilenced: map[string]fleetv1.Severity{},
		namesJob:        map[string]bool{},
		sliceAlarms:     map[string]alarm{},
		hostAlarms:      map[hostName]alarm{},
		stalled:         map[*fleet.Slice]bool{},
		suspects:        map[*fleet.Host]bool{},
		withStragglers:  map[*fleet.Slice]bool{},
		stragglers:      map[*fleet.Host]bool{},
	}
	v.addStragglers(&probs)
	members := v.Tracker.Members()
	bySlice := map[string][]*fleetv1.Incident{}
	for _, in := range probs.incidents {
		probs.addAlarms(in, members[in.Id])
		bySlice[in.Slice] = append(bySlice[in.Slice], in)
		if in.Severity >= fleetv1.Severity_SEVERITY_WARNING && in.Job+in.User != "" {
			probs.namesJob[in.Slice] = true
		}
		if !in.Silenced && !incident.TraitsOf(in.Kind).Advisory {
			probs.worstUnsilenced[in.Slice] = max(probs.worstUnsilenced[in.Slice], in.Severity)
		}
	}
	for _, j := range v.Tracker.Stalled() {
		if !j.Progress(v.Clock).StuckFor(v.Tracker.StallShown(), v.Clock.Now) {
			continue
		}
		verdict := j.Judge(v.Clock, v.Tracker.StallShown())
		for _, s := range verdict.Slices {
			probs.stalled[s] = true
		}
		var caused, paged bool
		for _, s := range j.Slices {
			for _, in := range bySlice[s.Label] {
				caused = caused || v.causesStall(in, j)
				paged = paged || isStallOf(in, j)
			}
		}
		// If a known fault caused the stall, the hosts that differ from the rest are not suspects.
		if caused {
			continue
		}
		for _, host := range verdict.Suspects {
			probs.suspects[host] = true
		}
		if !paged {
			m := v.jobMessage(j)
			m.Evidence = nil
			probs.unexplainedStalls = append(probs.unexplainedStalls, m)
		}
	}
	return probs
}

// causesStall reports whether an incident in one of a job's slices explains why the job has stalled.
func (v View) causesStall(in *fleetv1.Incident, j *job.Job) bool {
	traits := incident.TraitsOf(in.Kind)
	// Some kinds, such as a runtime error, stop a job although they do not make its slice broken.
	onlyStopsJobs := in.ClearSince == nil && traits.StopsJobs &&
		traits.Breaks == incident.BreaksNothing && traits.Scope != incident.OfJobs
	if !v.explainsVerdict(in, job.Stalled) && !onlyStopsJobs {
		return false
	}
	return len(in.Hosts) == 0 ||
		slices.ContainsFunc(in.Hosts, func(name string) bool {
			return slices.ContainsFunc(v.Inventory.Named(name), j.Needs)
		})
}

// isStallOf reports whether an incident in one of a job's slices is the JobStalled incident of that job.
func isStallOf(in *fleetv1.Incident, j *job.Job) bool {
	return in.Kind == incident.JobStalled && in.Job == j.Key.Name && in.User == j.Key.User &&
		(j.Key.Solo == "" || slices.Contains(in.Hosts, j.Key.Solo))
}

func touches(in *fleetv1.Incident, s *fleet.Slice) bool {
	return in.Slice == s.Label || slices.Contains(in.OtherSlices, s.Label)
}

// kindsByHost gives the kind of the most severe incident that names each host of a slice.
func (probs problems) kindsByHost(s *fleet.Slice) map[string]string {
	kinds := map[string]string{}
	for _, in := range slices.Backward(probs.incidents) {
		traits := incident.TraitsOf(in.Kind)
		// An idle or slow job is no fault of its hosts.
		ofJobAlone := traits.Scope == incident.OfJobs && in.Severity == fleetv1.Severity_SEVERITY_INFO
		if touches(in, s) && !ofJobAlone && !traits.Advisory {
			for _, name := range in.Hosts {
				kinds[name] = in.Kind
			}
		}
	}
	return kinds
}

// incidentSummary copies the fields of an incident that a one-line listing shows.
func incidentSummary(in *fleetv1.Incident) *fleetv1.Incident {
	return &fleetv1.Incident{
		Id: in.Id, Kind: in.Kind, Severity: in.Severity, Slice: in.Slice, Summary: in.Summary, StartedAt: in.StartedAt,
		ClearSince: in.ClearSince, Silenced: in.Silenced, User: in.User, Job: in.Job, OtherSlices: in.OtherSlices,
		AcknowledgedBy: in.AcknowledgedBy, AcknowledgedAt: in.AcknowledgedAt, Note: in.Note,
		EndedAt: in.EndedAt,
	}
}
