package ops

import (
	"github.com/fleetmon/fleetmon/aggregator/internal/engine"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/ack"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Acknowledge records who has an open incident. It takes the incident from anyone who had it.
func (c *Commands) Acknowledge(r *fleetv1.AcknowledgeRequest) (*fleetv1.AcknowledgeResponse, error) {
	return run(c, func(tx *engine.Tx) (*fleetv1.AcknowledgeResponse, error) {
		in, err := openIncident(tx.View(), r.GetId(), "acknowledged")
		if err != nil {
			return nil, err
		}
		by, note := engine.CleanAuthor(r.GetAuthor()), engine.CleanComment(r.GetNote())
		reply := &fleetv1.AcknowledgeResponse{}
		had := in.Acknowledgement
		if had.By != by {
			reply.TakenFrom = had.By
		}
		// A repeat, as from a script that tries again, must notify nobody and keep the note.
		repeat := had.By == by && (note == "" || note == had.Note)
		if !repeat {
			tx.Acknowledge(ack.Take(in, by, note, tx.Clock.Now))
		}
		reply.Incident = tx.View().IncidentByID(in.ID)
		return reply, nil
	})
}

// Unacknowledge ends the acknowledgement of an open incident, whoever made it.
func (c *Commands) Unacknowledge(r *fleetv1.UnacknowledgeRequest) (*fleetv1.UnacknowledgeResponse, error) {
	return run(c, func(tx *engine.Tx) (*fleetv1.UnacknowledgeResponse, error) {
		in, err := openIncident(tx.View(), r.GetId(), "unacknowledged")
		if err != nil {
			return nil, err
		}
		if !in.Acknowledged() {
			return nil, preconditionf("incident %s is not acknowledged", in.ID)
		}
		tx.Acknowledge(ack.GiveBack(in, engine.CleanAuthor(r.GetAuthor()), tx.Clock.Now))
		reply := &fleetv1.UnacknowledgeResponse{
			Incident: tx.View().IncidentByID(in.ID), TakenFrom: in.Acknowledgement.By,
		}
		return reply, nil
	})
}

// openIncident finds an open incident by the start of its id. The error for one that is over says that it cannot be
// what the last argument says, such as "silenced".
func openIncident(v query.View, id, what string) (incident.Incident, error) {
	record, err := v.Record(id)
	if err != nil {
		return incident.Incident{}, err
	}
	in := record.Incident
	if in.Ended.IsZero() {
		return in, nil
	}
	const format = "incident %s ended at %s (%s), and only an open one can be %s"
	return in, preconditionf(format, in.ID, vocab.Instant(in.Ended), in.Resolution, what)
}
