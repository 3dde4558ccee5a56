package page

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/internal/present/runtext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// pastFindings is what the history has in place of the verdict of fleetctl why, which is not recorded.
type pastFindings struct {
	// Incidents and Stalled have their evidence.
	Incidents []*fleetv1.Incident
	Stalled   []*fleetv1.Job
	// LastRun is the run that had ended last, if none was running.
	LastRun *fleetv1.Run
}

func (s *site) pastSlice(p *pageData) error {
	name := p.param("name")
	if name == "" {
		return errNoSliceName
	}
	if err := s.readPastWithTimeline(p, subject{slice: name}, ""); err != nil {
		return err
	}
	name = p.Snapshot.GetFocus()
	frame, err := s.History.Frame(p.ctx, &fleetv1.WatchRequest{Slice: name, At: timestamppb.New(p.Past.At)})
	if err != nil {
		return err
	}
	body := &sliceBody{
		Open:    p.urgentFirst(p.openIncidents(subject{slice: name})),
		Runs:    s.pastRuns(p, name),
		Holders: truncate(p, holdersShown, holdersOf(frame.GetChips())),
	}
	body.Then = &pastFindings{
		Incidents: slices.DeleteFunc(frame.GetIncidents(), func(in *fleetv1.Incident) bool {
			return !slices.ContainsFunc(body.Open.Rows, func(shown *fleetv1.Incident) bool { return sameID(in, shown) })
		}),
		Stalled: slices.DeleteFunc(frame.GetStalledJobs(), func(job *fleetv1.Job) bool {
			return !slices.Contains(job.GetSlices(), name)
		}),
		LastRun: lastEnded(body.Runs.Rows),
	}
	return p.showSlice(body)
}

// lastEnded returns the run that ended last. It is nil if there is none, or if one is running.
func lastEnded(runs []*fleetv1.Run) *fleetv1.Run {
	if len(runs) == 0 ||
		slices.ContainsFunc(runs, func(r *fleetv1.Run) bool { return r.GetOutcome() == runtext.Running }) {
		return nil
	}
	return slices.MaxFunc(runs, func(a, b *fleetv1.Run) int {
		return a.GetEndedAt().AsTime().Compare(b.GetEndedAt().AsTime())
	})
}

// holdersOf groups the chips that a process held, by its user and command.
func holdersOf(chips []*fleetv1.Chip) (groups []*fleetv1.HolderGroup) {
	index := map[[2]string]*fleetv1.HolderGroup{}
	for _, chip := range chips {
		if chip.Pid == nil {
			continue
		}
		user, command := chip.GetUser(), cmp.Or(chip.GetScript(), chip.GetProgram())
		g := index[[2]string{user, command}]
		if g == nil {
			g = &fleetv1.HolderGroup{User: user, Command: command}
			index[[2]string{user, command}] = g
			groups = append(groups, g)
		}
		if len(g.Hosts) == 0 || g.Hosts[len(g.Hosts)-1] != chip.GetHost() {
			g.Hosts = append(g.Hosts, chip.GetHost())
		}
		g.Chips++
		g.Activity = max(g.Activity, chip.GetActivity())
	}
	return groups
}
