package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/internal/collect/reportloop"
	"github.com/fleetmon/fleetmon/internal/daemon/version"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// publisher numbers reports and publishes them to NATS.
type publisher struct {
	link     *transport.Link
	security transport.Security
	log      *slog.Logger
	run      *fleetv1.AgentRun
	sequence uint64
	last     *fleetv1.Report
	// outbox holds the newest report until sendLoop takes it. nats.go blocks its callers while it looks
	// up and dials a server, which can take longer than systemd's watchdog allows the report loop.
	outbox   chan encodedReport
	checkDue chan struct{}
	stopped  chan struct{} // closes when sendLoop has returned

	mu      sync.Mutex
	sendErr error // why the last report did not go out
	failing bool
}

// encodedReport is a report that is ready to send. If err is set, it cannot be sent.
type encodedReport struct {
	subject string
	data    []byte
	err     error
	check   bool // whether to check the server after it
}

func newRun(config Config) *fleetv1.AgentRun {
	return &fleetv1.AgentRun{
		Id:         rand.Uint64(),
		Version:    version.String(),
		IntervalMs: uint32(config.Interval.Milliseconds()),
	}
}

func newPublisher(config Config, security transport.Security) *publisher {
	return &publisher{
		link: transport.Open(transport.Options{
			URLs:     config.NATS,
			Security: security,
			Name:     "fleet-agent",
			Log:      config.Log,
		}),
		security: security,
		log:      config.Log,
		run:      newRun(config),
		outbox:   make(chan encodedReport, 1),
		checkDue: make(chan struct{}, 1),
		stopped:  make(chan struct{}),
		sendErr:  transport.ErrDown,
	}
}

// defaultSlice gives a report with no slice, as when metadata fails, the slice that the
// credential is limited to. NATS would refuse the report under any other subject.
func (p *publisher) defaultSlice(report *fleetv1.Report) {
	if slice := p.security.Slice(); slice != "" && report.GetMembership().GetName() == "" {
		membership := &fleetv1.Membership{Name: slice}
		proto.Merge(membership, report.GetMembership()) // the sampler reuses that message, so it must not change
		report.Membership = membership
	}
}

// publish queues a report and never blocks. A report that is still queued when the next arrives is dropped.
func (p *publisher) publish(report *fleetv1.Report) {
	next := p.encode(report)
	select {
	case <-p.outbox:
		p.recordResult(transport.ErrDown)
	default:
	}
	p.outbox <- next
}

func (p *publisher) encode(report *fleetv1.Report) encodedReport {
	p.sequence++
	report.Agent, report.Sequence = p.run, p.sequence
	p.last = report
	data, err := proto.Marshal(report)
	slice, host := report.GetMembership().GetName(), report.GetMachine().GetName()
	return encodedReport{
		subject: transport.ReportSubject(slice, host),
		data:    data,
		err:     cmp.Or(err, p.security.InScope(slice, host)),
		check:   transport.CheckDue(report),
	}
}

func (p *publisher) sendLoop(ctx context.Context) {
	defer close(p.stopped)
	for {
		select {
		case <-ctx.Done():
			return
		case queued := <-p.outbox:
			p.recordResult(p.send(queued))
			if queued.check {
				select {
				case p.checkDue <- struct{}{}:
				default:
				}
			}
		}
	}
}

func (p *publisher) send(queued encodedReport) error {
	if queued.err != nil {
		return queued.err
	}
	return p.link.Publish(queued.subject, queued.data)
}

// recordResult records the result of a send, and logs when a failure begins and ends. The link logs its own outages.
func (p *publisher) recordResult(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sendErr = err
	switch {
	case err == nil && p.failing:
		p.failing = false
		p.log.Info("publishing reports again")
	case err != nil && !p.failing && !errors.Is(err, transport.ErrDown):
		p.failing = true
		p.log.Error("cannot publish reports", "error", err)
	}
}

// lastError says why reports are not being sent, or returns nil.
func (p *publisher) lastError() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sendErr
}

func (p *publisher) checkLoop(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.checkDue:
			_ = p.link.CheckServer(ctx) // the link acts on a failure itself
		}
	}
}

// sayGoodbye sends the final report, so that an upgrade or a shutdown is not mistaken for a lost host.
func (p *publisher) sayGoodbye() {
	if p.last == nil {
		return
	}
	// Send any queued report first, as the goodbye must be the last message.
	<-p.stopped
	if len(p.outbox) > 0 {
		p.recordResult(p.send(<-p.outbox))
	}
	err := p.send(p.encode(reportloop.Goodbye(p.last, time.Now())))
	err = cmp.Or(err, p.link.Ping(context.Background()))
	if err != nil {
		p.log.Warn("could not say goodbye; this host will count as lost", "error", err)
	} else {
		p.log.Info("reported a clean shutdown")
	}
}
