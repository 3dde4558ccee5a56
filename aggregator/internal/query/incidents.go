package query

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/silence"
	"github.com/fleetmon/fleetmon/aggregator/internal/state/journal"
	"github.com/fleetmon/fleetmon/internal/fleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// openIncidents lists the open incidents that affect some slices. An incident of the monitor itself affects all.
func (v View) openIncidents(of []*fleet.Slice) []incident.Incident {
	return slices.DeleteFunc(v.Tracker.Open(), func(in incident.Incident) bool {
		return len(of) < len(v.Inventory.AllSlices()) && in.Slice.Name != "" &&
			!slices.ContainsFunc(of, func(s *fleet.Slice) bool { return in.Touches(s.Key) })
	})
}

// Incidents lists the open incidents of some slices.
func (v View) Incidents(of []*fleet.Slice) (list []*fleetv1.Incident) {
	for _, in := range v.openIncidents(of) {
		list = append(list, v.incidentMessage(in))
	}
	return list
}

func (v View) incidentMessage(in incident.Incident) *fleetv1.Incident {
	return v.converter().Incident(v.Records.Get(in.ID).Complete(in))
}

// Incident converts an incident to its API message.
func (c Converter) Incident(in incident.Incident) *fleetv1.Incident {
	m := &fleetv1.Incident{
		Id:         in.ID,
		Kind:       in.Kind,
		Severity:   in.Severity,
		Slice:      c.label(in.Slice),
		Hosts:      in.Hosts,
		Summary:    in.Summary,
		Evidence:   in.Evidence,
		NextStep:   in.NextStep,
		Runbook:    in.Runbook,
		User:       in.User,
		Job:        in.Job,
		Run:        in.Run,
		Resolution: in.Resolution,
		StartedAt:  timestampOrNil(in.Started),
		ClearSince: timestampOrNil(in.ClearSince),
		EndedAt:    timestampOrNil(in.Ended),
		Silenced:   in.Silenced,

		AcknowledgedBy: in.Acknowledgement.By,
		AcknowledgedAt: timestampOrNil(in.Acknowledgement.At),
		Note:           in.Acknowledgement.Note,
	}
	for _, key := range in.OtherSlices {
		m.OtherSlices = append(m.OtherSlices, c.label(key))
	}
	return m
}

// IncidentByID describes the incident with a whole id, as its receivers know it. It must be on record.
func (v View) IncidentByID(id string) *fleetv1.Incident {
	return v.incidentMessage(v.Records.Get(id).Incident)
}

// timestampOrNil also gives nil for a time that a Timestamp cannot hold. A peer's record or a damaged file may have
// one, and no reply with it could be written as JSON.
func timestampOrNil(t time.Time) *timestamppb.Timestamp {
	timestamp := timestamppb.New(t)
	if t.IsZero() || !timestamp.IsValid() {
		return nil
	}
	return timestamp
}

// Around is what the history knows of the time and the machines of an incident.
type Around struct {
	Events  []journal.Event
	Runs    []*fleetv1.Run
	Earlier []incident.Incident
}

// MaxRelated is how many runs, and how many earlier incidents, the details of an incident list.
const MaxRelated = 20

// DescribeIncident describes an open incident as it is now, and a past one as it was announced. It adds what the
// history knows to what the model does.
func (v View) DescribeIncident(record *journal.IncidentRecord, past Around) *fleetv1.GetIncidentResponse {
	in := record.Incident
	reply := &fleetv1.GetIncidentResponse{
		Incident:        v.incidentMessage(in),
		Project:         in.Slice.Project,
		Zone:            in.Slice.Zone,
		AcceleratorType: record.Details.AcceleratorType,
		Timeline:        v.timeline(in, past.Events),
		Runs:            v.runsTouchedBy(in.ID, past.Runs),
		Earlier:         v.earlier(record, past.Earlier),
	}
	for _, s := range slices.Concat(record.Details.AllSubjects(), record.Details.JobHosts) {
		reply.Subjects = append(reply.Subjects, &fleetv1.Subject{
			Host:       s.Host,
			InstanceId: s.InstanceID,
			Worker:     uint32OrNil(s.Worker),
			Chip:       uint32OrNil(s.Chip),
			PciAddress: s.Address,
		})
	}
	v.addPresentState(reply, record)
	for _, t := range record.Details.Traces {
		trace := &fleetv1.ChipTrace{
			Host: t.Host, Index: uint32(t.Chip), PciAddress: t.Address, MemoryTotalBytes: t.MemoryTotalBytes,
		}
		for _, r := range t.Readings {
			trace.Readings = append(trace.Readings, &fleetv1.Reading{
				Time:               timestampOrNil(r.Time),
				DutyPercent:        r.DutyPercent,
				MemoryUsedBytes:    r.MemoryUsedBytes,
				PowerWatts:         r.PowerWatts,
				TemperatureCelsius: r.TemperatureCelsius,
			})
		}
		reply.Traces = append(reply.Traces, trace)
	}
	return reply
}

// earlier lists the incidents that the machines of an incident had before it, the latest first.
// A new machine under an old name has none.
func (v View) earlier(of *journal.IncidentRecord, archived []incident.Incident) (list []*fleetv1.Incident) {
	isItsMachine := func(past incident.Subject) bool {
		return slices.ContainsFunc(of.Details.Subjects, func(s incident.Subject) bool {
			return s.Host == past.Host && s.InstanceID == past.InstanceID
		})
	}
	inModel := func(in incident.Incident) bool { return v.Records.Get(in.ID) != nil }
	found := slices.DeleteFunc(slices.Clone(archived), inModel)
	for _, record := range slices.Backward(v.AllRecords) {
		ofMachine := incident.TraitsOf(record.Kind).OfMachine
		if ofMachine && record.Started.Before(of.Started) &&
			slices.ContainsFunc(record.Details.Subjects, isItsMachine) {
			found = append(found, record.Incident)
		}
	}
	slices.SortStableFunc(found, func(a, b incident.Incident) int { return b.Started.Compare(a.Started) })
	for _, in := range found[:min(len(found), MaxRelated)] {
		in.Evidence = nil
		list = append(list, v.incidentMessage(in))
	}
	return list
}

// IncidentMatches reports whether an incident passes all the filters of a request.
func IncidentMatches(in *incident.Incident, r *fleetv1.SearchIncidentsRequest) bool {
	return overlaps(in.Started, in.Ended, r.GetSince(), r.GetUntil()) &&
		(r.GetSlice() == "" || namesOneOf(r.GetSlice(), in.Slice, in.OtherSlices)) &&
		(r.GetHost() == "" || slices.Contains(in.Hosts, r.GetHost())) &&
		(len(r.GetKinds()) == 0 || slices.Contains(r.GetKinds(), in.Kind))
}

// overlaps reports whether something lasted into a period. ended is zero if it goes on, and each bound may be nil.
func overlaps(started, ended time.Time, since, until *timestamppb.Timestamp) bool {
	return (since == nil || ended.IsZero() || !ended.Before(since.AsTime())) &&
		(until == nil || !started.After(until.AsTime()))
}

func namesOneOf(name string, first fleet.SliceKey, others []fleet.SliceKey) bool {
	named := func(key fleet.SliceKey) bool { return key.Name != "" && nameMatches(name, key) }
	return named(first) || slices.ContainsFunc(others, named)
}

func uint32OrNil(n *int) *uint32 {
	if n == nil {
		return nil
	}
	return new(uint32(*n))
}

// Silence converts a silence to its API message.
func (v View) Silence(s silence.Silence) *fleetv1.Silence {
	id := s.Incident()
	if id != "" {
		s.Kind = ""
		if record := v.Records.Get(id); record != nil {
			s.Kind = record.Kind
		}
	}
	return &fleetv1.Silence{
		Id:        s.ID,
		Slice:     v.sliceLabel(s.Slice),
		Host:      s.Host,
		Kind:      s.Kind,
		CreatedAt: timestampOrNil(s.Created),
		EndsAt:    timestampOrNil(s.Ends),
		Author:    s.Author,
		Comment:   s.Comment,
		Incident:  id,
	}
}
