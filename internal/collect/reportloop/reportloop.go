// Package reportloop decides when an agent samples its host, and what its last report says.
// It knows nothing of NATS, so tests on a fake clock run the same loop as fleet-agent.
package reportloop

import (
	"context"
	"time"

	"github.com/fleetmon/fleetmon/internal/collect"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// maxSourceWait is the longest that a report waits for a source.
	maxSourceWait = 250 * time.Millisecond
	// followUpDelay is when an urgent change, such as of a device node, is reported again: a little
	// after the 200 ms that an aggregator needs to confirm it.
	followUpDelay = 250 * time.Millisecond
	// After a chip leaves the PCI bus, extraReports more come after the follow-up, extraReportDelay apart. The
	// aggregator confirms the fault by the times at which reports arrive. The first report may have queued behind those
	// of a whole fleet, or have shown only that the device node was gone. Without the extra reports, the fault would
	// then stay unconfirmed until the next interval.
	extraReports     = 3
	extraReportDelay = 125 * time.Millisecond
	// aliveInterval is the longest time between two calls of alive, if reports are less frequent than that.
	aliveInterval = 2 * time.Second
)

// Loop takes a report at each interval, two more after an urgent change, and a few more if a chip has left.
type Loop struct {
	interval time.Duration
	changed  chan struct{}
	// lastWasUrgent says that the last report was taken for a change.
	lastWasUrgent bool
	// followUp fires when that change is to be reported again. It is nil while none is.
	followUp <-chan time.Time

	// functions counts the PCI functions of the chips in the last report.
	functions int
	// extraReportsLeft counts the extra reports that are still to be taken.
	extraReportsLeft int
	// extraReport fires when the next of them is due. It is nil until a follow-up has been taken.
	extraReport <-chan time.Time
}

// New returns a loop with this time between regular reports.
func New(interval time.Duration) *Loop {
	return &Loop{interval: interval, changed: make(chan struct{}, 1)}
}

// Urgent asks for a report at once. It never blocks, and is safe for concurrent use.
func (l *Loop) Urgent() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// Run hands each report to publish, until ctx ends. It calls alive after each, and every few seconds between them.
func (l *Loop) Run(ctx context.Context, sampler *collect.Sampler, publish, alive func(*fleetv1.Report)) {
	for ctx.Err() == nil {
		report := sampler.Sample(ctx, min(l.interval/2, maxSourceWait))
		if ctx.Err() != nil {
			return
		}
		publish(report)
		l.noteChips(report)
		l.wait(ctx, func() { alive(report) })
	}
}

// noteChips plans the extra reports if a report has fewer chips, or functions of chips, than the last.
func (l *Loop) noteChips(report *fleetv1.Report) {
	functions := 0
	for _, chip := range report.GetChips() {
		functions += len(chip.GetFunctions())
	}
	if functions < l.functions {
		l.extraReportsLeft = extraReports
	}
	l.functions = functions
}

// wait returns when the next report is due. It calls alive at once, and again while it waits.
func (l *Loop) wait(ctx context.Context, alive func()) {
	if l.lastWasUrgent {
		l.lastWasUrgent = false
		l.followUp = time.After(followUpDelay) // from now, as the sample may have waited for a source
	}
	changed := l.changed
	if l.followUp != nil {
		changed = nil // further changes wait for the follow-up, which bounds the rate of reports
	}
	tick := time.After(untilNextTick(time.Now(), l.interval))
	for {
		alive()
		select {
		case <-time.After(aliveInterval):
			continue
		case <-ctx.Done():
		case <-tick:
		case <-changed:
			l.lastWasUrgent = true
			l.extraReport = nil
		case <-l.followUp:
			l.followUp = nil
			l.extraReport = time.After(extraReportDelay)
		case <-l.extraReport:
			if l.extraReportsLeft == 0 {
				l.extraReport = nil
				continue
			}
			l.extraReportsLeft--
			l.extraReport = time.After(extraReportDelay)
		}
		return
	}
}

// untilNextTick aligns reports to the wall clock, so that a slice is seen at one
// instant and the aggregator wakes once for all of it.
func untilNextTick(now time.Time, interval time.Duration) time.Duration {
	return interval - time.Duration(now.UnixNano())%interval
}

// Goodbye builds the final report of a clean stop. It repeats none of the last report's
// readings, as they would count as a second observation.
func Goodbye(last *fleetv1.Report, now time.Time) *fleetv1.Report {
	return &fleetv1.Report{
		Machine:       last.GetMachine(),
		Membership:    last.GetMembership(),
		ChipsExpected: last.GetChipsExpected(),
		Notices:       last.GetNotices(),
		SampledUnixMs: now.UnixMilli(),
		Goodbye:       true,
	}
}
