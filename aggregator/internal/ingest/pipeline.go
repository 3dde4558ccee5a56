package ingest

import (
	"sync/atomic"
	"time"

	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Target takes the messages that a Pipeline accepts. An error means that it has no capacity for one.
type Target interface {
	ApplyReport(scope transport.Scope, report *fleetv1.Report, size int) error
	ApplyDetail(Detail) error
}

// Pipeline takes a message through the gate and the decoder, and counts what becomes of it.
// It is safe for concurrent use.
type Pipeline struct {
	now      func() time.Time
	gate     *Gate
	decoder  Decoder
	waiting  atomic.Int64
	accepted atomic.Uint64
	refused  map[Reason]*atomic.Uint64
}

// NewPipeline returns a pipeline that has seen no message.
func NewPipeline(now func() time.Time) *Pipeline {
	p := &Pipeline{now: now, gate: NewGate(now()), refused: map[Reason]*atomic.Uint64{}}
	for _, reason := range Reasons {
		p.refused[reason] = &atomic.Uint64{}
	}
	return p
}

// Admit refuses a message that is part of a flood, going by its subject and size. It never waits for the target.
func (p *Pipeline) Admit(subject string, size int) *Refusal {
	refusal := p.gate.Pass(subject, size, p.now())
	p.count(refusal)
	if refusal == nil {
		p.waiting.Add(1)
	}
	return refusal
}

// Waiting counts the messages that have passed Admit, and have not reached Deliver yet.
func (p *Pipeline) Waiting() int { return int(p.waiting.Load()) }

// Deliver decodes a message that has passed Admit, and hands it to the target.
func (p *Pipeline) Deliver(message transport.Message, target Target) *Refusal {
	p.waiting.Add(-1)
	if transport.IsDetail(message.Subject) {
		refusal := deliverDetail(message, target)
		p.count(refusal)
		return refusal
	}
	if refusal := p.deliverReport(message, target); refusal != nil {
		p.count(refusal)
		p.gate.RecordRefusal(message.Subject, refusal, p.now())
		return refusal
	}
	p.accepted.Add(1)
	return nil
}

func (p *Pipeline) deliverReport(message transport.Message, target Target) *Refusal {
	report, refusal := p.decoder.Decode(message.Subject, message.Data)
	if refusal != nil {
		return refusal
	}
	if err := target.ApplyReport(message.Scope, report, len(message.Data)); err != nil {
		p.decoder.Forget(message.Subject)
		return &Refusal{Reason: NoRoom, Cause: err}
	}
	return nil
}

func deliverDetail(message transport.Message, target Target) *Refusal {
	detail, refusal := DecodeDetail(message.Subject, message.Data)
	if refusal != nil {
		return refusal
	}
	if err := target.ApplyDetail(detail); err != nil {
		return &Refusal{Reason: NoRoom, Cause: err}
	}
	return nil
}

// CheckReport validates a report that did not come through the pipeline, such as one in a peer's record.
func (p *Pipeline) CheckReport(report *fleetv1.Report) error { return Check(report) }

// Expect lets the host of a report through the gate, even during a flood of new names.
func (p *Pipeline) Expect(report *fleetv1.Report) { p.gate.Expect(SubjectOf(report), p.now()) }

// LastRefusal says why the host of a report last had one refused. It is empty if that has not happened since a time.
func (p *Pipeline) LastRefusal(report *fleetv1.Report, since time.Time) string {
	refusal := p.gate.LastRefusal(SubjectOf(report), since)
	if refusal == nil {
		return ""
	}
	return plaintext.Clip(refusal.Cause.Error(), transport.MaxDetailBytes)
}

// EnableProbation makes every new host name wait before it is admitted.
func (p *Pipeline) EnableProbation() { p.gate.EnableProbation(p.now()) }

// ClearCache drops the decoder's copy of each host's last report, which frees those of hosts that are gone.
func (p *Pipeline) ClearCache() { p.decoder.ForgetAll() }

func (p *Pipeline) count(refusal *Refusal) {
	if refusal != nil {
		p.refused[refusal.Reason].Add(1)
	}
}

// CountPeerRefusal counts a message or a record from another aggregator that was refused.
func (p *Pipeline) CountPeerRefusal() { p.refused[FromPeer].Add(1) }

// Counts tells what became of the messages received.
type Counts struct {
	Accepted uint64
	// Refused leaves out the reasons that never applied.
	Refused map[Reason]uint64
}

// Counts returns the counts so far.
func (p *Pipeline) Counts() Counts {
	counts := Counts{Accepted: p.accepted.Load(), Refused: map[Reason]uint64{}}
	for reason, count := range p.refused {
		if n := count.Load(); n > 0 {
			counts.Refused[reason] = n
		}
	}
	return counts
}

// TotalRefused adds up the refusals for all reasons.
func (p *Pipeline) TotalRefused() (total uint64) {
	for _, count := range p.refused {
		total += count.Load()
	}
	return total
}
