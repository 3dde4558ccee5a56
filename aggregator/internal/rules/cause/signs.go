package cause

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/signature"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	exitTime     = fleet.ExitTime
	lateSignTime = fleet.LateSignTime
	// startTime is how long after its start a job may still be opening its devices.
	startTime = 5 * time.Minute
)

const (
	readOutput   = "Read the job's own output on {host}."
	reduceMemory = "Make the job use less of the host's memory on {host}, or raise its limit; " +
		"then relaunch from the last checkpoint."
)

// addSigns adds the evidence in a host's logs and gauges.
func (a *analysis) addSigns(s *runHost) {
	signs := s.signs()
	for i := range signs {
		switch sign := &signs[i]; sign.Kind {
		case fleet.LineSign:
			a.addLine(s, sign)
		case fleet.OOMSign:
			a.addKill(s, sign)
		case fleet.RuntimeErrorSign:
			a.addRuntimeError(s, sign)
		default:
		}
	}
}

func (a *analysis) addLine(s *runHost, sign *fleet.Sign) {
	f := sign.Line
	e := &evidence{Meaning: signature.Of(f), at: sign.First, on: s, line: sign, chip: sign.Chip}
	// Of a repeated line, only the first and the last time are known.
	if !s.covers(e.at) || a.workedAfter(e, e.at) >= survivalTime && s.covers(sign.Last) {
		e.at = sign.Last
	}
	if !s.covers(e.at) || !a.isOfRun(e) {
		return
	}
	e.Summary = signature.Summarize(f)
	switch e.Role {
	case signature.Note:
		a.noteWarning(e)
		return
	case signature.OwnFault:
		e.about = []*runHost{s}
		e.local = e.ofInfrastructure() &&
			(sign.Log != signature.Libtpu || e.OpensHardwareError && f.GetKind() != signature.FatalError)
	case signature.Complaint:
		for _, name := range signature.BlamedHosts(f) {
			if named := a.resolve(name, s); named == nil {
				e.unresolved = append(e.unresolved, name)
			} else if !slices.Contains(e.about, named) {
				e.about = append(e.about, named)
			}
		}
		if len(e.about) == 0 {
			e.Role = signature.Symptom
		}
	default:
	}
	if e.OpensHardwareError {
		e.incidents = []string{chipDead, hardwareError}
	}
	a.add(e)
}

// isOfRun reports whether a line from the time of the run is about the run, and not about another process on its host.
func (a *analysis) isOfRun(e *evidence) bool {
	s, sign, f := e.on, e.line, e.line.Line
	pods := s.use.Pods
	if len(pods) == 0 {
		pods = s.Pods
	}
	switch {
	case f.GetPod() != "" && len(pods)+len(s.use.PIDs) > 0:
		return slices.Contains(pods, f.GetPod())
	case sign.Chip != "" && !s.holds(sign.Chip):
		return false
	case e.Class == signature.HostMemory && !e.ofInfrastructure() && sign.Log == signature.Kernel:
		return slices.Contains(s.use.PIDs, f.GetPid()) || a.stoppedAt(e) && !killedAnotherJob(s, f.GetPid())
	// Anyone can write such a file. It is believed only if the job was seen to stop just then.
	case sign.InFileOfAnotherUser(a.Job):
		return !a.Unwatched && !sign.Disproved(a.Job, a.advanced) && e.Class != signature.Start && a.stoppedAt(e)
	case e.Class == signature.Start:
		return a.isOwnFailedStart(e)
	case e.Class == signature.Hang:
		return a.advanced.Sub(sign.Last) <= stopTime
	case s.use.Shared && sign.Chip == "":
		return a.stoppedAt(e)
	default:
		return true
	}
}

// isOwnFailedStart reports whether a failure to start is the run's own. A launch that fails early never holds a chip,
// so its lines fall into the time of the run that was in its way, or that had just ended.
func (a *analysis) isOwnFailedStart(e *evidence) bool {
	if e.on.released() && e.at.Sub(e.on.releasedAt) > lateSignTime {
		return false
	}
	if kind := e.line.Line.GetKind(); kind == signature.DeviceBusy || kind == signature.LockFileHeld {
		return !a.worked() && e.at.Sub(a.Started) < startTime && (!e.on.released() || a.stoppedAt(e))
	}
	return !a.worked() || a.stoppedAt(e)
}

// stoppedAt reports whether the run let go of a host, or got stuck, just after something happened there.
func (a *analysis) stoppedAt(e *evidence) bool {
	s := e.on
	if s.released() && s.lastHeld.Sub(e.at) <= exitTime && e.at.Sub(s.releasedAt) <= lateSignTime {
		return a.advanced.Sub(e.at) <= stopTime || s.use.Advanced.Sub(e.at) <= stopTime
	}
	stuckAfter := a.stalledSince.Sub(e.at)
	return !a.stalledSince.IsZero() && stuckAfter <= exitTime && stuckAfter >= -stopTime
}

// killedAnotherJob reports whether a process that the kernel killed was a holder, though not one of the run's.
func killedAnotherJob(s *runHost, pid uint32) bool {
	return slices.ContainsFunc(s.signs(), func(sign fleet.Sign) bool {
		return sign.Kind == fleet.ReleaseSign && slices.Contains(sign.Use.PIDs, pid)
	})
}

// addKill adds a rise in the count of out-of-memory kills. The count does not say which process was killed, so it is
// evidence only if the job stopped just then, and if the kernel's log does not say more.
func (a *analysis) addKill(s *runHost, sign *fleet.Sign) {
	logged := slices.ContainsFunc(s.signs(), func(line fleet.Sign) bool {
		return line.Log == signature.Kernel && signature.Of(line.Line).Class == signature.HostMemory &&
			sign.First.Sub(line.Last) <= lateSignTime && line.Last.Sub(sign.Last) <= lateSignTime
	})
	e := newEvidence(s, sign.Last, signature.HostMemory, signature.Job,
		"out of memory: the kernel killed a process", reduceMemory)
	datedClosely := sign.Last.Sub(sign.First) <= max(survivalTime, 2*s.Host.Interval())
	if !logged && datedClosely && s.covers(e.at) && a.stoppedAt(e) {
		a.add(e)
	}
}

var errorCode = regexp.MustCompile(`\b[A-Z]+(?:_[A-Z]+)+\b`)

// addRuntimeError adds a core's error as a halt of that core, and an error gauge as a symptom.
func (a *analysis) addRuntimeError(s *runHost, sign *fleet.Sign) {
	if !s.covers(sign.Last) {
		return
	}
	const longest = 160
	text := sign.Text
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	e := newEvidence(s, sign.Last, signature.Halt, signature.Nobody, "error on "+text, readOutput)
	if sign.OfCore {
		meaning, known := meaningOfMessage(sign.Text)
		e.unknownMessage = !known
		if known {
			e.Class, e.Blame = meaning.Class, meaning.Blame
		}
	} else {
		e.Class, e.Role, e.Summary, e.about = signature.Peer, signature.Symptom, text, nil
		// The gauge may give the same types of slice failure as the log does.
		if code := errorCode.FindString(sign.Text); code != "" {
			const prefix = "SLICE_FAILURE_"
			typed := signature.Of(&fleetv1.LogFault{
				Kind: signature.SliceFailure, Errors: prefix + strings.TrimPrefix(code, prefix),
			})
			e.Class, e.Blame, e.Advice = typed.Class, typed.Blame, typed.Advice
		}
	}
	a.add(e)
}

var matchers = sync.Pool{New: func() any { return signature.NewMatcher(signature.Libtpu, nil) }}

// meaningOfMessage looks a core's error message up among the signatures of libtpu's log.
func meaningOfMessage(text string) (meaning signature.Meaning, known bool) {
	matcher := matchers.Get().(*signature.Matcher)
	defer matchers.Put(matcher)
	fault, found := matcher.Match([]byte(text))
	if !found {
		return meaning, false
	}
	return signature.Of(fault.Proto()), true
}

// judgeChecksums decides whom mismatched checksums blame. On one chip they point to that chip, and on several to the
// compiler, as chips seldom fail together.
func (a *analysis) judgeChecksums() {
	isMismatch := func(e *evidence) bool { return e.Class == signature.Corruption && e.Blame == signature.Nobody }
	type chip struct {
		host  *runHost
		label string
	}
	chips := map[chip]bool{}
	for _, e := range where(slices.Concat(a.evidence, a.survived), isMismatch) {
		position, _, _ := strings.Cut(e.line.Line.GetChipLabel(), "_")
		chips[chip{e.on, position}] = true
	}
	for _, e := range where(a.evidence, isMismatch) {
		if len(chips) == 1 {
			e.Blame = signature.Infrastructure
			e.Advice = "Relaunch from a checkpoint from before the first mismatch. " +
				"If the chip on {host} fails again, have it replaced."
			continue
		}
		e.Blame = signature.Job
		e.Summary += " on several chips"
		e.Advice = "Mismatches on several chips point to the compiler. Try another version of libtpu, " +
			"and report the operation that the log names."
	}
}
