package incident

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/set"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/signature"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// cover says whether a run's failure needs a page of its own.
type cover struct {
	// incident is the id of the incident that reports the failure's cause, or "". No JobFailed opens beside one.
	incident string
	// pages says that nothing else will tell anybody who can act on it.
	pages bool
}

// coverOf decides whether another incident covers a run's failure. It takes the first of these that applies:
//
//  1. The incident that package cause found with the evidence, and put on the run's record.
//  2. A failure of the job's own needs no other cover, and pages nobody.
//  3. An open incident that the record has missed.
//  4. One that is about to open.
func (ec *evalContext) coverOf(r *run.Record) cover {
	if r.CoveredBy != "" || !blamesInfrastructure(r) {
		return cover{incident: r.CoveredBy}
	}
	if id := ec.lateCoverOf(r); id != "" {
		return cover{incident: id}
	}
	return cover{pages: !ec.coverMayFollow(r)}
}

// severity is that of a JobFailed for the failure.
func (c cover) severity() fleetv1.Severity {
	if c.pages {
		return warning
	}
	return info
}

// lateCoverOf returns the id of an open incident that covers a failure and is not on the run's record, or "".
// A run's record is final a minute after its end. A host that was shut down gets its incident later than that,
// as may one that is under a notice, or a card on Power.
func (ec *evalContext) lateCoverOf(r *run.Record) string {
	since, suspects := r.Ended, r.Suspects
	if r.Class == signature.Hardware && r.First != nil {
		// The record also misses an incident that opened before its host's slice was known.
		since = r.First.At
		if len(suspects) == 0 { // most hosts have the fault
			suspects = r.First.Hosts
		}
	}
	isSuspect := func(h *fleet.Host) bool {
		return slices.Contains(suspects, h.Name) && slices.Contains(r.Slices, h.Slice.Key)
	}
	for _, g := range ec.tracker.open {
		ofHost := g.kind.name == ChipDead || g.kind.name == HardwareError ||
			g.kind.name == HostLost && len(r.Suspects) > 0 ||
			g.kind.name == ChipDegraded && failedOfChip(r)
		if ofHost && !g.opened.Started.Before(since) && g.anyHost(ec, isSuspect) || g.holdsBackErrorOf(ec, r) {
			return g.opened.ID
		}
	}
	return ""
}

// failedOfChip reports whether a run's first fault is the state of a chip, and not a line in a log.
func failedOfChip(r *run.Record) bool {
	return r.Class == signature.Hardware && r.First != nil && r.First.Signature == ""
}

// holdsBackErrorOf reports whether a run failed of the hardware, and a ChipDead has held back its hardware error.
// The chip may have died before the run began, and on a host that only an earlier run of the job had.
func (g *group) holdsBackErrorOf(ec *evalContext, r *run.Record) bool {
	isHardwareError := func(symptom string) bool { return strings.HasPrefix(symptom, HardwareError) }
	if r.Class != signature.Hardware || g.kind.name != ChipDead || !slices.ContainsFunc(g.symptoms, isHardwareError) {
		return false
	}
	hosts := ec.tracker.Runs.Machines(r.ID)
	among := set.Of(hosts)
	isHeldBack := func(h *fleet.Host) bool { return slices.Contains(g.symptoms, symptomOn(HardwareError, h)) }
	return g.anyHost(ec, func(h *fleet.Host) bool { return among[h] }) || slices.ContainsFunc(hosts, isHeldBack)
}

// coverMayFollow reports whether a suspect is about to be paged for, or is beyond repair. It waits for such an incident
// at most as long as that can take to open.
func (ec *evalContext) coverMayFollow(r *run.Record) bool {
	sinceEnd := ec.Now.Sub(r.Tracking.LastSeenAt)
	hosts, suspects := ec.tracker.Runs.Machines(r.ID), ec.suspectsOf(r)
	// A new incident has had this wait in awaitOwnIncident, but one that is open for an earlier run has not.
	if sinceEnd < failureHold && ec.incidentMayFollow(hosts) {
		return true
	}
	if r.Class == signature.Hardware {
		if len(r.Suspects) == 0 { // most hosts have the fault
			suspects = hosts
		}
		// Nobody can repair a machine that the cloud has taken away.
		if !slices.ContainsFunc(suspects, func(h *fleet.Host) bool { return h.Retired == "" }) {
			return true
		}
	}
	mayWait := sinceEnd < ec.Stopped+ec.Lost+ec.GroupHosts+failureHold
	// A notice delays the incidents of its hosts for longer, and a hardware error in a log is sure to get one.
	isDelayed := func(h *fleet.Host) bool {
		return h.Retired == "" && (maskByNotice(ec, h, r.Ended).found || h.Unreported && !h.Hardware.Explained)
	}
	mayFollow := ec.incidentMayFollow(suspects) ||
		failedOfChip(r) && slices.ContainsFunc(suspects, ec.awaitsChipDegraded)
	return mayWait && mayFollow || slices.ContainsFunc(suspects, isDelayed)
}

// awaitsChipDegraded reports whether a host has a degraded chip whose incident has not opened yet.
func (ec *evalContext) awaitsChipDegraded(h *fleet.Host) bool {
	return h.Retired == "" && slices.ContainsFunc(h.Slots, func(slot *fleet.Slot) bool {
		state, _ := ec.Chip(h, slot)
		g := ec.tracker.tracked[tracking{ChipDegraded, subject{host: h, slot: slot}}]
		return state == fleetv1.Health_HEALTH_DEGRADED && (g == nil || !g.isOpen())
	})
}

// awaitOwnIncident holds a failure while one of its run's hosts is about to get an incident that would report the
// cause.
func awaitOwnIncident(ec *evalContext, g *group) bool {
	return ec.holdsFailure(ec.failures[*g.members[0].job].worst, g.began)
}

// holdsFailure reports whether a failure that has waited since some time must wait on for an incident of its hosts.
func (ec *evalContext) holdsFailure(r *run.Record, since time.Time) bool {
	return ec.Now.Sub(since) < failureHold && ec.incidentMayFollow(ec.tracker.Runs.Machines(r.ID))
}

// incidentMayFollow reports whether one of some hosts may soon be declared lost, or found to have a hardware fault.
func (ec *evalContext) incidentMayFollow(hosts []*fleet.Host) bool {
	hosts = filterHosts(hosts, func(h *fleet.Host) bool { return h.Retired == "" })
	// A host that has just been found lost is in no group until the next scan.
	failing := func(h *fleet.Host) bool { return ec.mayBeFailing(h) || ec.Missed(h) }
	if slices.ContainsFunc(hosts, failing) {
		return true
	}
	among := set.Of(hosts)
	ofHosts := func(g *group) bool {
		return g.kind.StopsJobs && !g.kind.Symptom && g.anyHost(ec, func(h *fleet.Host) bool { return among[h] })
	}
	// The survey of the failures does not know of an incident that has opened since.
	justOpened := func(g *group) bool { return !g.opened.Started.Before(ec.surveyed) && ofHosts(g) }
	return slices.ContainsFunc(ec.tracker.pending, ofHosts) || slices.ContainsFunc(ec.tracker.open, justOpened)
}

// noteFailure puts the first failure that an open incident explains on its timeline.
func (t *Tracker) noteFailure(id string, r *run.Record) {
	for _, g := range t.open {
		if g.opened.ID == id && !g.forgotten && !slices.Contains(g.symptoms, JobFailed) {
			g.symptoms = append(g.symptoms, JobFailed)
			text := symptomText(JobFailed, g, fmt.Sprintf("%s failed: %s (run %s)", r.JobName, r.Cause, r.ID))
			t.changes = append(t.changes, Change{Incident: g.opened, What: Masked, Text: text})
		}
	}
}
