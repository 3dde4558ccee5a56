package event

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/cause"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
)

// These are the values of Event.Window.
const (
	// sameMoment allows for aggregators whose clocks differ, or that saw the same thing a little apart.
	sameMoment = time.Minute
	// sameMaintenance is longer, as the hosts of a slice may hear of it minutes apart,
	// and an agent that restarts repeats it.
	sameMaintenance = time.Hour
	// sameStart covers any difference, as a run starts only once.
	sameStart = 365 * 24 * time.Hour
)

// maxUsers bounds the users of one event, as hosts can make up names.
const maxUsers = 256

// Fleet is what events read of the model.
type Fleet interface {
	// Slice finds a slice, or returns nil.
	Slice(fleet.SliceKey) *fleet.Slice
	// Named lists the hosts that have a name.
	Named(name string) []*fleet.Host
}

// OfJournal makes an event of a line of the journal, for the users of its hosts, or of its slice if it names no host.
// It returns false for a kind that is no event, or that an Announcer handles.
func OfJournal(
	model Fleet, kind string, slice fleet.SliceKey, hosts []string, summary string, at time.Time,
) (Event, bool) {
	if !IsKind(kind) || kind == fleet.JobStarted || kind == fleet.JobEnded || kind == fleet.MaintenanceAnnounced {
		return Event{}, false
	}
	return Event{
		Key: keyOf(kind, slice, hosts, summary), Time: at, Window: sameMoment,
		Kind: kind, Slice: slice, Hosts: hosts, Summary: summary, Users: UsersOf(model, slice, hosts, at),
	}, true
}

// UsersOf lists the users of some hosts of a slice, or of the whole slice if no host is named.
func UsersOf(model Fleet, slice fleet.SliceKey, hosts []string, at time.Time) []string {
	if len(hosts) == 0 {
		return usersOn(hostsOf(model, slice), at)
	}
	var concerned []*fleet.Host
	for _, name := range hosts {
		concerned = append(concerned, model.Named(name)...)
	}
	return usersOn(slices.DeleteFunc(concerned, func(h *fleet.Host) bool { return h.Slice.Key != slice }), at)
}

func ofMaintenance(model Fleet, said announcement, hosts []string, at time.Time) Event {
	users := usersOn(hostsOf(model, said.slice), at)
	return Event{
		Key: keyOf(fleet.MaintenanceAnnounced, said.slice, said.text), Time: at, Window: sameMaintenance,
		Kind: fleet.MaintenanceAnnounced, Slice: said.slice, Hosts: hosts, Summary: said.text, Users: users,
	}
}

func hostsOf(model Fleet, key fleet.SliceKey) []*fleet.Host {
	if s := model.Slice(key); s != nil {
		return s.Hosts
	}
	return nil
}

// usersOn lists the users whose jobs run on some hosts. A job that has only just ended
// counts, as the event may be why it did.
func usersOn(hosts []*fleet.Host, at time.Time) (users []string) {
	const justEnded = time.Minute
	for _, h := range hosts {
		if !h.JobsEnded.IsZero() && at.Sub(h.JobsEnded) > justEnded {
			continue
		}
		for _, job := range h.Jobs {
			if job.User != "" && len(users) < maxUsers && !slices.Contains(users, job.User) {
				users = append(users, job.User)
			}
		}
	}
	slices.Sort(users)
	return users
}

func ofRun(kind string, r *run.Record) Event {
	e := Event{Key: keyOf(kind, r.ID), Kind: kind, Run: r.ID, Job: r.Name}
	if len(r.Slices) > 0 {
		e.Slice, e.OtherSlices = r.Slices[0], slices.Clone(r.Slices[1:])
	}
	if r.User != "" {
		e.Users = []string{r.User}
	}
	for _, h := range r.Hosts {
		e.Hosts = append(e.Hosts, h.Name)
	}
	return e
}

func ofStart(r *run.Record) Event {
	e := ofRun(fleet.JobStarted, r)
	e.Time, e.Window = r.Started, sameStart
	e.Summary = fmt.Sprintf("%s started on %s", r.JobName, extent(r))
	return e
}

func ofEnd(r *run.Record) Event {
	e := ofRun(fleet.JobEnded, r)
	e.Time, e.Window = r.Ended, sameMoment
	e.Outcome, e.Blame, e.NextStep = string(r.Outcome), string(r.Blame), r.NextStep
	ran := fmt.Sprintf("after %s on %s", readout.Age(r.Ended.Sub(r.Started)), extent(r))
	switch r.Outcome {
	case cause.Failed:
		e.Summary = fmt.Sprintf("%s failed %s: %s", r.JobName, ran, r.Cause)
		if len(r.Suspects) > 0 {
			e.Summary += "; suspect " + vocab.Some(r.Suspects, 3)
		}
	case cause.Preempted:
		e.Summary = fmt.Sprintf("%s was preempted %s", r.JobName, ran)
	case cause.Ended:
		e.Summary = fmt.Sprintf("%s ended %s, with no sign of a fault", r.JobName, ran)
	default:
		e.Summary = fmt.Sprintf("%s ended while no aggregator was watching; it was last seen %s", r.JobName, ran)
	}
	return e
}

// extent says where a run is, as in "16 hosts of 2 slices".
func extent(r *run.Record) string {
	switch {
	case len(r.Hosts) == 1:
		return r.Hosts[0].Name
	case len(r.Slices) > 1:
		return vocab.Count(len(r.Hosts), "host") + " of " + vocab.Count(len(r.Slices), "slice")
	default:
		return vocab.Count(len(r.Hosts), "host")
	}
}
