// Package view presents the fleet, at one instant, as the messages that the API serves.
package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/aggregator/internal/incident"
	"github.com/fleetmon/fleetmon/internal/inventory"
	"github.com/fleetmon/fleetmon/internal/plaintext"
	"github.com/fleetmon/fleetmon/internal/rows"
	"github.com/fleetmon/fleetmon/internal/version"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// View reads live state, so it is valid only inside the call that handed it out.
// The messages that it returns may be kept.
type View struct {
	Aggregator     string
	Hearing        bool
	ReportsRefused uint64
	Inventory      *inventory.Inventory
	Tracker        *incident.Tracker
	rows.At
}

// NameError says that a name matches no slice or host, or several.
type NameError struct {
	Noun      string
	Name      string
	Ambiguous bool
	Choices   []string
}

func (e *NameError) Error() string {
	const shown = 8
	choices := strings.Join(e.Choices[:min(shown, len(e.Choices))], ", ")
	if len(e.Choices) > shown {
		choices += fmt.Sprintf(" and %d more", len(e.Choices)-shown)
	}
	switch name := plaintext.Clip(e.Name, 100); {
	case e.Ambiguous:
		return fmt.Sprintf("several %ss are named %q; use one of %s", e.Noun, name, choices)
	case choices == "":
		return fmt.Sprintf("no %s is named %q; no host has reported yet", e.Noun, name)
	default:
		return fmt.Sprintf("no %s is named %q; the fleet has %s", e.Noun, name, choices)
	}
}

// Select finds the one slice that a name means, or all for the empty name.
func (v View) Select(name string) ([]*inventory.Slice, error) {
	all := v.Inventory.Slices
	if name == "" {
		return all, nil
	}
	matches := slices.DeleteFunc(slices.Clone(all), func(s *inventory.Slice) bool {
		forms := s.Key.Forms()
		return !slices.Contains(forms[:], name)
	})
	if len(matches) == 1 {
		return matches, nil
	}
	err := &NameError{Noun: "slice", Name: name, Ambiguous: len(matches) > 1}
	if !err.Ambiguous {
		matches = all
	}
	for _, s := range matches {
		err.Choices = append(err.Choices, s.Label)
	}
	return nil, err
}

// Incidents lists the open incidents of some slices.
func (v View) Incidents(of []*inventory.Slice) []*fleetv1.Incident {
	var list []*fleetv1.Incident
	for _, open := range v.Tracker.Open() {
		if len(of) < len(v.Inventory.Slices) && !slices.ContainsFunc(of, func(s *inventory.Slice) bool { return s.Key == open.Slice }) {
			continue
		}
		m := &fleetv1.Incident{
			Id: open.ID, Kind: open.Kind, Severity: open.Severity, Slice: open.SliceLabel, Hosts: open.Hosts,
			Summary: open.Summary, Evidence: open.Evidence, NextStep: open.NextStep, StartedAt: timestamppb.New(open.Started),
		}
		if !open.ClearSince.IsZero() {
			m.ClearSince = timestamppb.New(open.ClearSince)
		}
		list = append(list, m)
	}
	return list
}

// worstFirst is the order in which slices deserve attention. In one state, the largest comes first.
var worstFirst = []fleetv1.SliceState{
	fleetv1.SliceState_SLICE_STATE_BROKEN,
	fleetv1.SliceState_SLICE_STATE_LOST,
	fleetv1.SliceState_SLICE_STATE_DEGRADED,
	fleetv1.SliceState_SLICE_STATE_FORMING,
	fleetv1.SliceState_SLICE_STATE_OK,
	fleetv1.SliceState_SLICE_STATE_STOPPED,
}

// Frame is one screen's worth: all slices and incidents, and the hosts and chips
// of the named slice, or of the worst one.
func (v View) Frame(name string) (*fleetv1.WatchResponse, error) {
	frame := &fleetv1.WatchResponse{
		Overview: &fleetv1.Overview{
			Aggregator: v.Aggregator, Version: version.String(), Time: timestamppb.New(v.Clock.Now),
			Hearing: v.Hearing, ReportsRefused: v.ReportsRefused,
		},
		Slices:    v.Slices(v.Inventory.Slices),
		Incidents: v.Incidents(v.Inventory.Slices),
	}
	slices.SortStableFunc(frame.Slices, func(a, b *fleetv1.Slice) int {
		return cmp.Or(cmp.Compare(slices.Index(worstFirst, a.State), slices.Index(worstFirst, b.State)), cmp.Compare(b.ChipsExpected, a.ChipsExpected))
	})
	if name == "" && len(frame.Slices) > 0 {
		name = frame.Slices[0].Name
	}
	focus, err := v.Select(name)
	if err != nil || len(focus) == 0 {
		return frame, err
	}
	frame.Focus, frame.Hosts, frame.Chips = focus[0].Label, v.Hosts(focus), v.Chips(focus)
	return frame, nil
}
