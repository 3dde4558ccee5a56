// Package faultlist keeps the recent faults of a log, counts those that repeat, and bounds their number.
package faultlist

import (
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/signature"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// ListFor is how long a fault is reported. It usually kills the job, so the line is all that is left of it.
	ListFor = 30 * time.Minute
	// ListHardwareFor is longer, so that an aggregator that was out of reach still learns of a hardware error.
	// It holds for a hang digest too, since the hang may last for hours.
	ListHardwareFor = 24 * time.Hour
)

// Now is one instant on two clocks.
type Now struct {
	// Monotonic only ever runs forward. Wall is the host's time of day, which also dates its files.
	Monotonic, Wall time.Time
}

// Message is one message of a log that tells of a fault.
type Message struct {
	signature.Fault
	// File and Owner name the log and its user. FileID and EndOffset identify the message, whatever the clock does.
	File, Owner string
	FileID      uint64
	EndOffset   uint64
	// At is when it was written, on the monotonic clock.
	At time.Time
}

// entry counts the messages of one log that tell of the same fault.
type entry struct {
	// Message is the latest of them.
	Message
	count   uint32
	firstAt time.Time
	// previousAt and previousEndOffset are those of the message before the latest, which Amend may need.
	previousAt        time.Time
	previousEndOffset uint64
	// firstByWallClock and lastByWallClock are the times as they were last reported.
	firstByWallClock, lastByWallClock time.Time

	importance importance
	// group is shared by the entries that have the same kind, error codes and owner.
	group *group
}

// List holds at most transport.MaxFaults faults. The zero value is an empty list. It is for one goroutine.
type List struct {
	// HardwareFor, if it is longer than ListHardwareFor, is how long a hardware error is reported.
	HardwareFor time.Duration
	entries     []*entry
}

// Longest is the age past which no message is reported.
func (l *List) Longest() time.Duration { return max(ListHardwareFor, l.HardwareFor) }

func (l *List) expired(m *Message, now time.Time) bool {
	switch age := now.Sub(m.At); {
	case age <= ListFor:
		return false
	case m.Kind == signature.HangDigest:
		return age > ListHardwareFor
	default:
		return age > l.Longest() || !m.Meaning().OpensHardwareError
	}
}

func (l *List) indexOf(m *Message) int {
	return slices.IndexFunc(l.entries, func(e *entry) bool {
		// The entries of a flood mostly differ in the peer or the chip, so comparing those first saves time.
		return e.FileID == m.FileID && e.Peer == m.Peer && e.ChipLabel == m.ChipLabel && e.Fault == m.Fault
	})
}

// Add counts a message, unless it is too old to report. now is on the monotonic clock.
func (l *List) Add(m Message, now time.Time) { l.add(&m, m.At, now) }

// Amend replaces a message that was added earlier, when further lines of it have told more.
func (l *List) Amend(earlier, amended Message, now time.Time) {
	if i := l.indexOf(&earlier); i >= 0 {
		e := l.entries[i]
		e.count--
		if e.count == 0 {
			l.remove(i)
		} else if e.EndOffset == earlier.EndOffset {
			e.At, e.EndOffset = e.previousAt, e.previousEndOffset
		}
	}
	l.add(&amended, earlier.At, now)
}

func (l *List) add(m *Message, startedAt, now time.Time) {
	if l.expired(m, now) {
		return
	}
	if i := l.indexOf(m); i >= 0 {
		e := l.entries[i]
		e.previousAt, e.previousEndOffset = e.At, e.EndOffset
		e.Message = *m
		e.count++
		return
	}
	added := entry{
		Message:    *m,
		count:      1,
		firstAt:    startedAt,
		importance: importanceOf(m.Meaning()),
		group:      l.groupOf(m),
	}
	var slot *entry
	if len(l.entries) < transport.MaxFaults {
		slot = new(entry)
	} else if i := l.toDrop(&added); i >= 0 {
		slot = l.remove(i)
	} else {
		return
	}
	*slot = added
	slot.group.size++
	l.entries = append(l.entries, slot)
}

func (l *List) remove(i int) *entry {
	e := l.entries[i]
	e.group.size--
	l.entries = slices.Delete(l.entries, i, i+1)
	return e
}

// Report drops the faults that have expired, and lists the others.
func (l *List) Report(now Now) (faults []*fleetv1.LogFault) {
	for i, e := range slices.Backward(l.entries) {
		if l.expired(&e.Message, now.Monotonic) {
			l.remove(i)
		}
	}
	for _, e := range l.entries {
		fault := e.Proto()
		fault.Count, fault.File, fault.Owner = e.count, e.File, e.Owner
		fault.FileId, fault.EndOffset = e.FileID, e.EndOffset
		fault.FirstUnixMs = now.unixMs(e.firstAt, &e.firstByWallClock)
		fault.LastUnixMs = now.unixMs(e.At, &e.lastByWallClock)
		faults = append(faults, fault)
	}
	return faults
}

// unixMs converts a time to the wall clock, and keeps the result in reported. The result follows a step of the wall
// clock, but not jitter, since a report that repeats the previous one is cheaper for the aggregator to decode.
func (now Now) unixMs(at time.Time, reported *time.Time) int64 {
	byWallClock := now.Wall.Round(0).Add(-now.Monotonic.Sub(at))
	if byWallClock.Sub(*reported).Abs() > 100*time.Millisecond {
		*reported = byWallClock
	}
	return reported.UnixMilli()
}
