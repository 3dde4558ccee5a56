package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/sim/simfleet"
)

// checkEvery is how often the aggregator is asked about a fault whose outcome is still awaited.
const checkEvery = 250 * time.Millisecond

// logIndent lines up the further lines of a log entry with its text.
var logIndent = strings.Repeat(" ", 21)

// scenario plays the faults, and logs their stages and what fleetmon makes of them.
type scenario struct {
	sim    simulation
	out    io.Writer
	faults []*activeFault

	pages       []simfleet.Page
	checkedAt   time.Time
	lastStageAt time.Time
}

// activeFault is a fault and its progress through its stages.
type activeFault struct {
	fault
	target target
	// stages holds those that are still to come. The first is due its delay after lastStageAt.
	stages      []stage
	lastStageAt time.Time
	injectedAt  time.Time
	healedAt    time.Time
	// problem says what is still wrong with the fault's outcome, and healProblem with that of its healing.
	// Once one is nil, it stays nil.
	problem     error
	healProblem error
}

var errNotSeen = errors.New("the aggregator did not answer")

func newScenario(sim simulation) *scenario {
	s := &scenario{sim: sim, out: sim.streams.Out, lastStageAt: time.Now()}
	blockers := map[string]int{}
	for _, f := range sim.faults {
		p := &activeFault{
			fault:       f,
			target:      findTarget(sim.fleet, f, blockers),
			stages:      f.stages(sim.slices[f.slice], sim.heal),
			lastStageAt: s.lastStageAt,
			problem:     errNotSeen,
		}
		if sim.heal > 0 {
			p.healProblem = errNotSeen
		}
		s.faults = append(s.faults, p)
	}
	return s
}

// play runs the scenario until ctx ends or enough returns true.
func (s *scenario) play(ctx context.Context, enough func() bool) (err error) {
	poll(ctx, func() bool {
		for _, p := range s.faults {
			err = errors.Join(err, s.advance(ctx, p))
		}
		s.takePages()
		if s.awaitsOutcome() && time.Since(s.checkedAt) >= checkEvery {
			s.checkOutcomes(ctx)
		}
		return err != nil || enough()
	})
	return err
}

// playInBackground plays the scenario while another program has the terminal, and prints the log after that has exited.
func (s *scenario) playInBackground(ctx context.Context, foreground func(context.Context) error) error {
	var heldLog strings.Builder
	s.out = &heldLog
	ctx, cancel := context.WithCancel(ctx)
	played := make(chan error, 1)
	go func() {
		defer cancel()
		played <- s.play(ctx, never)
	}()
	err := foreground(ctx)
	cancel()
	err = errors.Join(err, <-played)
	fmt.Fprint(s.sim.streams.Out, heldLog.String())
	return err
}

// advance applies a fault's next stage, if it is due. A stage's delay counts from when the one before it was applied,
// so that a busy machine does not run them together.
func (s *scenario) advance(ctx context.Context, p *activeFault) error {
	if len(p.stages) == 0 || time.Since(p.lastStageAt) < p.stages[0].after {
		return nil
	}
	next := p.stages[0]
	if next.needsNewRun && time.Since(p.lastStageAt) < s.sim.timeout {
		seen, err := s.sim.observe(ctx)
		if err != nil || seen.relaunched(p.sliceName, p.injectedAt) != nil {
			return nil //nolint:nilerr // ask again at the next turn
		}
	}
	now := time.Now()
	if p.injectedAt.IsZero() {
		p.injectedAt = now
	}
	if next.heals {
		p.healedAt = now
	}
	s.log(now, "simulated: "+p.describe(next.text))
	err := next.do(p.target)
	p.stages, p.lastStageAt = p.stages[1:], time.Now()
	s.lastStageAt = p.lastStageAt
	return err
}

func (s *scenario) takePages() {
	for _, page := range s.sim.fleet.Pager.Pages()[len(s.pages):] {
		s.pages = append(s.pages, page)
		s.logNotification(page)
	}
}

func (p *activeFault) unsettled() bool { return p.problem != nil || p.healProblem != nil }

func (s *scenario) awaitsOutcome() bool {
	begun := func(p *activeFault) bool { return p.unsettled() && !p.injectedAt.IsZero() }
	return slices.ContainsFunc(s.faults, begun) && time.Since(s.lastStageAt) < s.sim.timeout
}

// checkOutcomes compares what the aggregator says now with what each fault must lead to.
func (s *scenario) checkOutcomes(ctx context.Context) {
	seen, err := s.sim.observe(ctx)
	s.checkedAt = time.Now()
	if err != nil {
		return
	}
	seen.pages = s.pages
	for _, p := range s.faults {
		if p.problem != nil && !p.injectedAt.IsZero() {
			p.problem = seen.checkFault(p.fault)
			if p.problem == nil && !p.kind.want.pages {
				s.log(time.Now(), "no page:   "+seen.whereShown(p.fault))
			}
		}
		if p.healProblem != nil && !p.healedAt.IsZero() {
			p.healProblem = seen.checkHealing(p.fault, p.healedAt)
		}
	}
}

// over reports whether all stages have been applied, and their outcomes have come or are overdue.
func (s *scenario) over() bool {
	return !slices.ContainsFunc(s.faults, func(p *activeFault) bool { return len(p.stages) > 0 }) && !s.awaitsOutcome()
}

// firstFaultsShown reports whether the outcome of each fault has come or is overdue. It leaves out the faults that were
// given a longer delay than the default.
func (s *scenario) firstFaultsShown() bool {
	return !slices.ContainsFunc(s.faults, func(p *activeFault) bool {
		overdue := !p.injectedAt.IsZero() && time.Since(p.lastStageAt) >= s.sim.timeout
		return p.after <= defaultDelay && p.problem != nil && !overdue
	})
}

// verdict returns an error for each fault that fleetmon misjudged.
func (s *scenario) verdict() error {
	s.takePages()
	errs := []error{checkNoExtraPages(s.pages, s.sim.faults)}
	for _, p := range s.faults {
		if p.problem != nil {
			errs = append(errs, fmt.Errorf("%s on %s, %s later: %w", p.kind.name, p.host, s.sim.timeout, p.problem))
		} else if p.healProblem != nil {
			errs = append(errs, fmt.Errorf("%s on %s, %s after it healed: %w",
				p.kind.name, p.host, s.sim.timeout, p.healProblem))
		}
	}
	return errors.Join(errs...)
}

func (s *scenario) logNotification(page simfleet.Page) {
	delay := ""
	for _, p := range s.faults {
		since := p.injectedAt
		if page.Status == resolved {
			since = p.healedAt
		}
		if !since.IsZero() && page.Is(page.Status, p.kind.want.incident, p.host) {
			delay = fmt.Sprintf(", %.1f s later", page.Received.Sub(since).Seconds())
		}
	}
	text := fmt.Sprintf(
		"webhook:   %s %s (%s, slice %s)%s",
		page.Labels["alertname"],
		page.Status,
		page.Labels["severity"],
		page.Labels["slice"],
		delay,
	)
	lines := []string{text, page.Annotations["summary"]}
	if page.Status == firing {
		lines = append(lines, strings.Split(page.Annotations["description"], "\n")...)
	}
	lines = append(lines, page.Link)
	s.log(page.Received, strings.Join(lines, "\n"+logIndent))
}

func (s *scenario) log(at time.Time, text string) {
	fmt.Fprintf(s.out, "%s  %s\n", at.UTC().Format(time.TimeOnly), text)
}

// poll calls done until it returns true or ctx ends, and reports whether it returned true.
func poll(ctx context.Context, done func() bool) bool {
	for !done() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(20 * time.Millisecond):
		}
	}
	return true
}
