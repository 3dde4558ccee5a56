package tpulog

import (
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/fleetmon/fleetmon/internal/collect/faultlist"
	"github.com/fleetmon/fleetmon/internal/collect/machine"
	"github.com/fleetmon/fleetmon/internal/signature"
	"github.com/fleetmon/fleetmon/internal/transport"
)

// maxLogsWithMessages bounds the memory that a folder of thousands of logs takes. Few of them are written at one time.
const maxLogsWithMessages = 2 * fewLogs

// messages is what must be remembered of a log's lines so far, since a message may go on in a later read.
type messages struct {
	assembler *signature.Assembler
	// stamp is that of the latest header, while the lines are from before the agent started.
	stamp []byte
	// latest and digest are the latest fault and the latest hang digest, as the list has them.
	latest, digest faultlist.Message
	// name is the file's name when safeName was made from it.
	name, safeName string
}

// takeLine adds a line's fault, if it has one. Only libtpu's own format counts: a line with a
// header, or one that continues a message. The log's offset must be at the line's end.
func (f *Follower) takeLine(log *logFile, line []byte, now time.Time) {
	if log.messages == nil {
		f.startMessages(log)
	}
	m := log.messages
	if m.assembler.Ignores(line) {
		return
	}
	inHistory := log.Offset <= log.history.bytes
	var h header
	var fault *signature.Fault
	var change signature.Change
	if h.parse(line) {
		if inHistory {
			m.stamp = append(m.stamp[:0], h.stamp...)
		}
		fault, change = m.assembler.Start(h.severity, h.place, h.text)
	} else {
		fault, change = m.assembler.Continue(line)
	}
	if change != signature.Unchanged {
		f.list(log, fault, change, now)
	}
}

// startMessages gives a log the memory of its messages, and takes it from the log that has had it
// longest, if many have.
func (f *Follower) startMessages(log *logFile) {
	if len(f.withMessages) == maxLogsWithMessages {
		f.withMessages[0].messages = nil
		f.withMessages = slices.Delete(f.withMessages, 0, 1)
	}
	f.withMessages = append(f.withMessages, log)
	log.messages = &messages{assembler: signature.NewAssembler(f.matcher)}
}

// list puts the fault that a log's latest line began or amended in the list.
func (f *Follower) list(log *logFile, fault *signature.Fault, change signature.Change, now time.Time) {
	m := log.messages
	if log.owner == "" {
		log.owner = sanitize(machine.UserName(f.hostRoot, strconv.FormatUint(uint64(ownerID(log.Entry)), 10)))
	}
	if m.name != log.Name {
		m.name, m.safeName = log.Name, sanitize(log.Name)
	}
	message := faultlist.Message{
		Fault: *fault, File: m.safeName, Owner: log.owner, FileID: log.ID(), EndOffset: uint64(log.Offset), At: now,
	}
	if log.Offset <= log.history.bytes {
		// The job's time zone is not known, but it is the same in both headers.
		message.At = log.history.endedAt.Add(-between(stampTime(m.stamp), log.history.lastHeaderTime))
	}
	switch change {
	case signature.Amended:
		f.faults.Amend(m.latest, message, now)
	case signature.DigestAmended:
		f.faults.Amend(m.digest, message, now)
	default:
		f.faults.Add(message, now)
	}
	if fault.Kind == signature.HangDigest {
		m.digest = message
	} else {
		m.latest = message
	}
}

var unusualCharacter = regexp.MustCompile(`[^\w.@$/-]`)

// sanitize replaces unusual characters in a name that any user can choose, so that it
// cannot carry arbitrary text off the host.
func sanitize(name string) string {
	name = unusualCharacter.ReplaceAllString(name, "?")
	return name[:min(len(name), transport.MaxNameBytes)]
}
