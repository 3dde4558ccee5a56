package ops

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/engine"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/event"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/silence"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// incidentSilenceLength is the longest that the silence of an incident lasts, if it is given no duration.
const incidentSilenceLength = 30 * 24 * time.Hour

// AddSilence puts a silence in force. What it names must exist,
// so that a mistyped name is an error and not a useless silence.
func (c *Commands) AddSilence(r *fleetv1.AddSilenceRequest) (*fleetv1.AddSilenceResponse, error) {
	return run(c, func(tx *engine.Tx) (*fleetv1.AddSilenceResponse, error) {
		v := tx.View()
		s, err := newSilence(v, r)
		if err != nil {
			return nil, err
		}
		s, err = tx.AddSilence(s)
		if err != nil {
			return nil, err
		}
		reply := &fleetv1.AddSilenceResponse{Silence: v.Silence(s)}
		for _, open := range tx.Tracker.Open() {
			if s.Matches(open) && tx.Silences.Covers(open) {
				reply.Incidents = append(reply.Incidents, open.ID)
			}
		}
		return reply, nil
	})
}

// newSilence makes the silence that a request asks for, with the kind, slice and host looked up.
func newSilence(v query.View, r *fleetv1.AddSilenceRequest) (silence.Silence, error) {
	s := silence.Silence{
		Created: v.Clock.Now,
		Ends:    v.Clock.Now.Add(r.GetDuration().AsDuration()),
		Author:  plaintext.Clip(r.GetAuthor(), transport.MaxNameBytes),
		Comment: engine.CleanComment(r.GetComment()),
	}
	if r.GetIncident() != "" {
		return limitToIncident(v, s, r)
	}
	if r.GetKind() != "" {
		kind, err := findKind(r.GetKind())
		if err != nil {
			return s, err
		}
		s.Kind = kind
	}
	host := r.GetHost()
	if r.GetSlice() != "" {
		slice, err := v.Slice(r.GetSlice())
		if err != nil {
			return s, err
		}
		s.Slice = slice.Key
		if host != "" && !strings.HasPrefix(host, slice.Label+"/") {
			host = slice.Label + "/" + host
		}
	}
	if host != "" {
		found, err := v.Host(host)
		if err != nil {
			return s, err
		}
		s.Slice = found.Slice.Key
		s.Host = found.Name
	}
	if (s.Kind == incident.MonitorBlind || s.Kind == incident.ActionSuspended) && s.Slice.Name != "" {
		return s, fmt.Errorf("%s belongs to no slice or host; silence it by its kind alone", s.Kind)
	}
	return s, nil
}

// limitToIncident makes a silence one for the incident that a request names.
func limitToIncident(v query.View, s silence.Silence, r *fleetv1.AddSilenceRequest) (silence.Silence, error) {
	if r.GetSlice()+r.GetHost()+r.GetKind() != "" {
		return s, errors.New("to silence an incident, give no slice, host or kind")
	}
	in, err := openIncident(v, r.GetIncident(), "silenced")
	if err != nil {
		return s, err
	}
	if r.GetDuration() == nil {
		s.Ends = s.Created.Add(incidentSilenceLength)
	}
	return s.OfIncident(in), nil
}

// findKind returns the proper spelling of a kind of incident or event.
func findKind(name string) (string, error) {
	kinds := incident.KindNames()
	for _, kind := range slices.Concat(kinds, event.KindNames()) {
		if strings.EqualFold(kind, name) {
			return kind, nil
		}
	}
	return "", fmt.Errorf("%q is not a kind of incident; the kinds are %s",
		plaintext.Clip(name, 100), strings.Join(kinds, ", "))
}

// RemoveSilence ends a silence. The open incidents that only it covered are then sent.
func (c *Commands) RemoveSilence(r *fleetv1.RemoveSilenceRequest) (*fleetv1.RemoveSilenceResponse, error) {
	return run(c, func(tx *engine.Tx) (*fleetv1.RemoveSilenceResponse, error) {
		s, err := query.ByID("silence", r.GetId(), tx.Silences.All, func(s silence.Silence) string { return s.ID })
		if err != nil {
			return nil, err
		}
		tx.EndSilence(s.ID, "removed "+engine.By(r.GetAuthor()))
		return &fleetv1.RemoveSilenceResponse{Silence: tx.View().Silence(s)}, nil
	})
}
