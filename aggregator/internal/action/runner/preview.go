package runner

import (
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/action"
	"github.com/fleetmon/fleetmon/aggregator/internal/action/command"
	"github.com/fleetmon/fleetmon/aggregator/internal/action/nodemark"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/ticket"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// maxPreviews is how many incidents a test lists.
const maxPreviews = 5

// Test says what an action would do for an incident, or else for the open ones that match, or else for a made-up one.
// It runs nothing and records nothing.
func (r *Runner) Test(request *fleetv1.TestActionRequest) (*fleetv1.TestActionResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	spec, err := r.find(request.GetName())
	if err != nil {
		return nil, err
	}
	var cases []action.Case
	r.Engine.Read(func(v query.View) { cases, err = casesToTest(v, spec, request.GetIncident()) })
	if err != nil {
		return nil, err
	}
	reply := &fleetv1.TestActionResponse{Action: r.describe(spec, r.machine.Marked())}
	for _, c := range cases {
		reply.Previews = append(reply.Previews, r.preview(spec, c))
	}
	if len(cases) == 0 {
		c := example(spec, time.Now())
		// Show what the action would do even if no matching slice could be made up.
		spec.Slices = nil
		preview := r.preview(spec, c)
		preview.Example = true
		reply.Previews = append(reply.Previews, preview)
	}
	return reply, nil
}

func casesToTest(v query.View, spec action.Spec, id string) (cases []action.Case, err error) {
	open := openByID(v)
	if id != "" {
		record, err := v.Record(id)
		if err != nil {
			return nil, err
		}
		return []action.Case{caseOf(v, record, open)}, nil
	}
	for _, record := range v.AllRecords {
		if record.Ended.IsZero() && spec.Matches(record.Incident) && len(cases) < maxPreviews {
			cases = append(cases, caseOf(v, record, open))
		}
	}
	return cases, nil
}

func (r *Runner) preview(spec action.Spec, c action.Case) *fleetv1.ActionPreview {
	p := &fleetv1.ActionPreview{Incident: c.ID, Reason: r.machine.Forecast(spec, c)}
	p.WouldRun = p.Reason == ""
	if spec.Mark != "" {
		marker := nodemark.Marker{Action: spec.Name, Mark: spec.Mark}
		for _, host := range c.Hosts {
			p.Changes = append(p.Changes, marker.Describe(host, c.ID))
		}
		return p
	}
	cmd := command.For(spec, c, c.Hosts, r.home())
	p.Command = cmd.Args
	p.Environment = cmd.Environment
	p.Input = strings.TrimSpace(string(cmd.Input))
	return p
}

func example(spec action.Spec, now time.Time) action.Case {
	slice := exampleSlice(spec.Slices)
	c := action.Case{
		AcceleratorType: "v5p-16",
		Incident: incident.Incident{
			ID: "000000000000", Kind: spec.Kinds[0], Severity: incident.TraitsOf(spec.Kinds[0]).Severity,
			Slice: slice, Hosts: []string{slice.Name + "-w-0", slice.Name + "-w-1"},
			Summary: "a made-up incident", Started: now,
		},
	}
	if spec.On == action.Resolved {
		c.Ended = now
		c.Resolution = "recovered"
	}
	return c
}

// exampleSlice makes up a slice that matches one of the patterns, by filling in its wildcards. It skips patterns with
// character classes or escapes. If none is left, the slice is named "example".
func exampleSlice(patterns []string) fleet.SliceKey {
	fill := strings.NewReplacer("*", "example", "?", "0")
	fallback := fleet.SliceKey{Name: "example", Zone: "example-zone", Project: "example-project"}
	for _, pattern := range patterns {
		name := fill.Replace(pattern)
		parts := strings.Split(name, "/")
		key := fallback
		key.Name = parts[len(parts)-1]
		switch len(parts) {
		case 2:
			key.Zone = parts[0]
		case 3:
			key.Project, key.Zone = parts[0], parts[1]
		case 4:
			key.Project, key.Zone, key.Cluster = parts[0], parts[1], parts[2]
		}
		if forms := key.Forms(); ticket.ShellSafe(parts...) && slices.Contains(forms[:], name) {
			return key
		}
	}
	return fallback
}
