package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/event"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/aggregator/internal/state/journal"
	"github.com/fleetmon/fleetmon/internal/fleet"
)

// Commit is all that has happened from one step to the next. Its incidents have been handed to
// the State, but may not be on disk yet. Sinks share it, and must not change it.
type Commit struct {
	// At is when the step got the lock.
	At time.Time
	// Incidents holds each one that opened, escalated or ended, or whose silence or acknowledgement changed.
	Incidents []incident.Incident
	// Runs holds each run that started, ended or was amended.
	Runs   []run.Change
	Events []journal.Event
	// Announcements holds the events that routes can name.
	Announcements []event.Event
	// Reminders holds incidents that have not changed, but whose notifications must be checked again.
	Reminders []incident.Incident
	// Missed counts the commits before this one that a sink did not get, as it was too far behind.
	Missed int
}

// Empty reports whether nothing has happened.
func (c Commit) Empty() bool {
	return len(c.Incidents)+len(c.Runs)+len(c.Events)+len(c.Announcements)+len(c.Reminders) == 0
}

func (tx *Tx) takeCommit() Commit {
	commit := tx.pending
	commit.At = tx.Clock.Now
	commit.Announcements = tx.announcements(commit)
	slices.Sort(tx.reminders)
	for _, id := range slices.Compact(tx.reminders) {
		if in, found := tx.Records.Find(id); found {
			commit.Reminders = append(commit.Reminders, in)
		}
	}
	tx.pending = Commit{}
	tx.reminders = nil
	return commit
}

// addEvent puts an event in the journal and in the next commit.
func (tx *Tx) addEvent(e journal.Event) {
	tx.Events.Add(e)
	tx.pending.Events = append(tx.pending.Events, e)
}

// RecordFleetEvents moves the inventory's new events to the journal, and ends the silences and cordons of retired
// hosts and slices.
func (tx *Tx) RecordFleetEvents() {
	events := tx.Inventory.TakeEvents()
	for _, e := range events {
		if e.Kind == fleet.HostRetired || e.Kind == fleet.SliceRetired {
			tx.endSilencesOfRetired(e)
		}
	}
	tx.reviewCordonsOfRetired(events)
	tx.coalesce(events)
}

// RecordImportedFleetEvents is RecordFleetEvents for changes that were decided elsewhere.
// It leaves the silences alone, as whoever decided has ended the right ones.
func (tx *Tx) RecordImportedFleetEvents() { tx.coalesce(tx.Inventory.TakeEvents()) }

func (tx *Tx) coalesce(events []fleet.Event) {
	for _, e := range events {
		if e.Host != "" {
			e.Users = event.UsersOf(tx.Inventory, e.Slice, []string{e.Host}, tx.Clock.Now)
		}
		tx.coalescer.Add(e, tx.Clock.Now)
		tx.announcer.NoteFleetEvent(e, tx.Clock.Now)
	}
	for _, e := range tx.coalescer.Due(tx.Clock.Now, false) {
		tx.addEvent(e)
	}
}

// RecordIncidentChanges moves the tracker's new changes to the incidents' records, the journal and the next commit.
func (tx *Tx) RecordIncidentChanges() {
	for _, change := range tx.Tracker.TakeChanges() {
		before, _ := tx.Records.Find(change.ID)
		in := tx.withAcknowledgement(change.Incident)
		record := tx.Records.Get(in.ID)
		in.Silenced = in.Silenced || tx.Silences.Covers(in) || record != nil && record.Silenced
		if change.Added != nil && record != nil {
			change.Details = record.Details.With(change.Added)
		}
		if change.What != incident.Masked {
			tx.Records.Put(in, change.Details)
			tx.Runs.NoteIncident(in.ID, in.Run)
			if !change.AlreadyEnded {
				tx.pending.Incidents = append(tx.pending.Incidents, in)
			}
		}
		if change.What != incident.Restated {
			tx.addIncidentEvent(change, in)
		}
		if change.What != incident.Masked {
			tx.noteAcknowledgement(before, in)
		}
	}
}

func (tx *Tx) addIncidentEvent(change incident.Change, in incident.Incident) {
	e := journal.Event{
		Time: cmp.Or(change.PeerTime, tx.Clock.Now), ID: in.ID, Kind: in.Kind, Change: change.What, Severity: in.Severity,
		Slice: in.Slice, OtherSlices: in.OtherSlices, Hosts: in.Hosts, Summary: change.Text, Silenced: in.Silenced,
		Users: in.AllUsers(),
	}
	e.SetInstanceIDs(func(host string) string { return tx.instanceIn(in, host) })
	tx.addEvent(e)
}

// instanceIn returns the instance id of one of an incident's hosts, or "" if it is not known.
func (tx *Tx) instanceIn(in incident.Incident, host string) string {
	if record := tx.Records.Get(in.ID); record != nil {
		for _, subject := range record.Details.Subjects {
			if subject.Host == host {
				return subject.InstanceID
			}
		}
	}
	for _, h := range tx.Inventory.Named(host) {
		// A machine that came later may only have taken the name.
		if in.Touches(h.Slice.Key) && !h.FirstHeard.After(in.Started) {
			return h.InstanceID
		}
	}
	return ""
}
