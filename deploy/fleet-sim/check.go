package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/signature"
	"github.com/fleetmon/fleetmon/internal/sim/simfleet"
)

// The statuses of a page, and the outcomes of a run.
const (
	firing   = "firing"
	resolved = "resolved"

	running = "running"
	ended   = "ended"
	failed  = "failed"
)

// observation is what fleetmon says of the fleet at one time: fleetctl's jobs, alerts and ps, and the pages so far.
type observation struct {
	runs    []runRow
	alerts  []alertRow
	holders []holderRow
	pages   []simfleet.Page
}

type runRow struct {
	Slices    []string        `json:"slices"`
	StartedAt time.Time       `json:"started_at"`
	EndedAt   time.Time       `json:"ended_at"`
	Chips     int             `json:"chips"`
	Outcome   string          `json:"outcome"`
	Blame     signature.Blame `json:"blame"`
	Class     signature.Class `json:"cause_class"`
	Suspects  []string        `json:"suspects"`
}

func (r runRow) verdict() string {
	return fmt.Sprintf("%s (blame %q, class %q, suspects %v)", r.Outcome, r.Blame, r.Class, r.Suspects)
}

type alertRow struct {
	Kind     string `json:"kind"`
	Severity string `json:"severity"`
	Slice    string `json:"slice"`
	Summary  string `json:"summary"`
}

type holderRow struct {
	Hosts    []string `json:"hosts"`
	Leftover bool     `json:"leftover"`
}

// liveRuns lists the runs, but for those that ended within the simulated week.
func (s simulation) liveRuns(ctx context.Context) (runs []runRow, err error) {
	err = s.read(ctx, &runs, "jobs")
	// The week's last run ends long before the week does, and a time in JSON is rounded down.
	since := s.week.End.Add(-time.Minute)
	return slices.DeleteFunc(runs, func(r runRow) bool { return r.Outcome != running && r.EndedAt.Before(since) }), err
}

func (s simulation) observe(ctx context.Context) (o observation, err error) {
	o.runs, err = s.liveRuns(ctx)
	err = errors.Join(err, s.read(ctx, &o.alerts, "alerts"))
	if slices.ContainsFunc(s.faults, func(f fault) bool { return f.kind.want.leftover }) {
		err = errors.Join(err, s.read(ctx, &o.holders, "ps"))
	}
	return o, err
}

// checkFault returns what is missing from a fault's outcome, or nil.
func (o observation) checkFault(f fault) error {
	want := f.kind.want
	if want.run != "" {
		if err := o.checkRun(f); err != nil {
			return err
		}
	}
	switch {
	case want.pages:
		return o.checkPage(f, firing)
	case want.leftover:
		named := func(h holderRow) bool { return h.Leftover && slices.Equal(h.Hosts, []string{f.host}) }
		if !slices.ContainsFunc(o.holders, named) {
			return errors.New("ps showed no leftover")
		}
	case o.infoAlert(f) == nil:
		return fmt.Errorf("no %s opened as info", want.incident)
	}
	return nil
}

// checkRun checks that exactly one run on the fault's slice failed or was preempted, and how.
func (o observation) checkRun(f fault) error {
	want := runRow{Outcome: f.kind.want.run, Blame: f.kind.want.blame, Class: f.kind.want.class}
	if want.Outcome == failed {
		want.Suspects = []string{f.host}
	}
	var verdicts []string
	for _, r := range o.runs {
		if slices.Contains(r.Slices, f.sliceName) && r.Outcome != running && r.Outcome != ended {
			verdicts = append(verdicts, r.verdict())
		}
	}
	if !slices.Equal(verdicts, []string{want.verdict()}) {
		return fmt.Errorf("want one run %s, but got %v", want.verdict(), verdicts)
	}
	return nil
}

func (o observation) checkPage(f fault, status string) error {
	incident := f.kind.want.incident
	if !slices.ContainsFunc(o.pages, func(page simfleet.Page) bool { return page.Is(status, incident, f.host) }) {
		return fmt.Errorf("no %s %s reached the webhook", status, incident)
	}
	return nil
}

// infoAlert returns the incident of a fault that pages nobody, or nil.
func (o observation) infoAlert(f fault) *alertRow {
	for _, alert := range o.alerts {
		if alert.Kind == f.kind.want.incident && alert.Slice == f.sliceName && alert.Severity == "info" {
			return &alert
		}
	}
	return nil
}

// whereShown says where a fault that pages nobody shows.
func (o observation) whereShown(f fault) string {
	alert := o.infoAlert(f)
	if alert == nil {
		return "fleetctl ps shows a leftover on " + f.host
	}
	return fmt.Sprintf("%s (info, slice %s)\n%s%s", alert.Kind, alert.Slice, logIndent, alert.Summary)
}

// checkHealing returns what is missing after a fault was undone, or nil.
func (o observation) checkHealing(f fault, healedAt time.Time) error {
	if f.kind.healing.relaunches {
		return o.relaunched(f.sliceName, healedAt)
	}
	return o.checkPage(f, resolved)
}

// relaunched checks that a slice has a run that started at or after a time.
func (o observation) relaunched(slice string, since time.Time) error {
	const rounding = 2 * time.Second // a process's start, and a run's in JSON, are in whole seconds
	for _, r := range o.runs {
		if slices.Contains(r.Slices, slice) && r.Outcome == running && r.StartedAt.After(since.Add(-rounding)) {
			return nil
		}
	}
	return errors.New("no new run began")
}

// checkNoExtraPages checks that each page is one that a fault calls for, and that no fault paged for two incidents.
func checkNoExtraPages(pages []simfleet.Page, faults []fault) (err error) {
	unpaged := slices.Clone(faults)
	seen := map[string]bool{}
	for _, page := range pages {
		if seen[page.Labels["incident"]] {
			continue
		}
		seen[page.Labels["incident"]] = true
		i := slices.IndexFunc(unpaged, func(f fault) bool {
			return f.kind.want.pages && page.Is(firing, f.kind.want.incident, f.host)
		})
		if i < 0 {
			extra := fmt.Errorf("no fault calls for this %s: %s", page.Labels["alertname"], page.Annotations["summary"])
			err = errors.Join(err, extra)
			continue
		}
		unpaged = slices.Delete(unpaged, i, i+1)
	}
	return err
}
