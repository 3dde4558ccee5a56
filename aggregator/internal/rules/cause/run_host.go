package cause

import (
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
)

const (
	// clearLead is how much earlier one thing must be than another to count as first. All hosts report at the same
	// instants, so most of a second means one whole report.
	clearLead = 750 * time.Millisecond
	// readDelay is how long after it was written an agent may date a line.
	readDelay = 1500 * time.Millisecond
	// relaunchSpread is how long the rest of a run may take to end, once it has been relaunched on one host.
	relaunchSpread = 30 * time.Second
)

// runHost is one host's part in a run.
type runHost struct {
	Member
	use fleet.Use
	// firstHeld is the first report in which the run held the host's chips, or zero if that is not known.
	firstHeld time.Time
	// lastHeld and releasedAt are the last report in which the run held the host's chips,
	// and the first in which it did not.
	// Both are zero if it was not seen to let go.
	lastHeld, releasedAt time.Time
	// A sign on the host is the run's if it is after from, and not after until.
	from, until time.Time
}

func (s *runHost) released() bool { return !s.releasedAt.IsZero() }

func (s *runHost) covers(t time.Time) bool { return t.After(s.from) && !t.After(s.until) }

func (s *runHost) signs() []fleet.Sign {
	if s.Host == nil {
		return nil
	}
	return s.Host.Signs
}

// holds reports whether the run held the chip at a PCI address, or may have.
func (s *runHost) holds(address string) bool { return !slices.Contains(s.use.OtherChips, address) }

// newRunHost finds when a run let go of a host, and which of the host's signs belong to the runs before and after it.
func newRunHost(r *Run, m Member) *runHost {
	s := &runHost{Member: m, from: r.Started.Add(-readDelay), until: r.Ended.Add(After)}
	signs := s.signs()
	end := findRelease(r, signs)
	switch {
	case end >= 0:
		release := signs[end]
		s.use, s.lastHeld, s.releasedAt = *release.Use, release.First, release.Last
		if r.Unwatched {
			s.until = fleet.Later(s.until, s.releasedAt.Add(After))
		}
		for _, next := range signs[end+1:] {
			if next.Kind == fleet.HoldSign && (!s.use.Shared || isOfJob(next, r.Job)) {
				s.until = fleet.Earlier(s.until, handover(release, next))
				break
			}
		}
		signs = signs[:end]
	case m.Host != nil && slices.ContainsFunc(m.Host.Jobs, r.Job.SameScript):
		s.use = m.Host.UseBy(r.Job)
	}
	s.leaveOutReplicas()

	var previous *fleet.Sign
	for i, sign := range signs {
		if sign.Kind == fleet.ReleaseSign && (!sign.Use.Shared || isOfJob(sign, r.Job)) {
			previous = &signs[i]
		}
		if sign.Kind == fleet.HoldSign && isOfJob(sign, r.Job) && sign.Last.After(s.from) && !sign.Last.After(r.Ended) {
			s.firstHeld = sign.Last
			s.from = fleet.Earlier(s.from, sign.First)
			if previous != nil && sign.First.Sub(previous.Last) < After {
				s.from = handover(*previous, sign)
			}
			break
		}
	}
	return s
}

// leaveOutReplicas narrows the host's use to the run's own pods and chips.
func (s *runHost) leaveOutReplicas() {
	if len(s.OwnChips) == 0 || s.Host == nil {
		return
	}
	s.use.Pods, s.use.OtherChips = s.Pods, nil
	for _, slot := range s.Host.Slots {
		if !slices.Contains(s.OwnChips, slot.Address) {
			s.use.OtherChips = append(s.use.OtherChips, slot.Address)
		}
	}
}

// isOfJob reports whether a hold or a release is of a job. A job whose holders cannot be seen has no name.
func isOfJob(sign fleet.Sign, job fleet.JobName) bool {
	unnamed := fleet.JobName{}
	return sign.Use.Job.SameScript(job) || sign.Use.Job.SameScript(unnamed) ||
		job.SameScript(unnamed) && !sign.Use.Shared
}

// findRelease returns the index of the sign in which a run let go of a host, or -1.
func findRelease(r *Run, signs []fleet.Sign) int {
	found := -1
	for i, sign := range signs {
		if sign.Use == nil || !isOfJob(sign, r.Job) || sign.Last.Before(r.Started) {
			continue
		}
		switch beforeEnd := r.Ended.Sub(sign.Last); {
		case sign.First.Sub(r.Ended) >= clearLead:
			return found
		case sign.Kind == fleet.ReleaseSign && beforeEnd < clearLead && sign.Last.After(r.Started):
			return i
		case sign.Kind == fleet.ReleaseSign:
			found = i
		// The job took the chips again, so the release was that of the run before, or of a worker that was replaced.
		case beforeEnd > relaunchSpread || beforeEnd > sign.Last.Sub(r.Started):
			found = -1
		}
	}
	return found
}

// handover is the time up to which a host's signs belong to the job that let go, and not to the one that came next.
func handover(release, hold fleet.Sign) time.Time {
	if hold.First.Before(release.Last) { // one report showed both
		return hold.Last.Add(readDelay)
	}
	return hold.First
}

// clearlyBefore reports whether a is at least one report earlier than b.
func clearlyBefore(a, b time.Time) bool { return b.Sub(a) >= clearLead }
