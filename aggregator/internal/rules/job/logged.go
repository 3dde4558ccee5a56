package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/signature"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// faultLead is how long before a job's cores got stuck a fault may have been logged, and still be why they did.
	faultLead = 30 * time.Second
	// hangMemory is how long a hang in the log counts for a job whose cores cannot be read, unless its chips are idle.
	// Nothing shows whether such a job has got going again.
	hangMemory = 10 * time.Minute
)

// Line is a fault in a host's log, written when a job stopped or since.
type Line struct {
	Host *fleet.Host
	*fleetv1.LogFault
	signature.Meaning
	// At is when it was last written, by the aggregator's clock.
	At time.Time
}

// isDigest reports whether the line is the coordinator's verdict on a hang.
func (l Line) isDigest() bool { return l.GetKind() == signature.HangDigest }

// weight says how well a line explains a stall. A fault of the infrastructure on the host that logs it is best. Next
// is a digest with a cause, as the coordinator has heard from every host, and then the others by their role.
func (l Line) weight() int {
	const ownInfrastructure, digestWithCause = 100, 90
	infrastructure := l.Blame == signature.Infrastructure
	switch {
	case l.Role == signature.OwnFault && infrastructure:
		return ownInfrastructure
	case l.isDigest() && l.Role == signature.Complaint:
		return digestWithCause
	case infrastructure:
		return 10*int(l.Role) + 2
	case l.isDigest():
		return 10*int(l.Role) + 1
	default:
		return 10 * int(l.Role)
	}
}

// CauseKey changes when the lines name another cause or other culprits. It is empty if they name none.
func (p Progress) CauseKey() (key string) {
	for i, l := range p.Lines {
		if i == 0 || l.isDigest() {
			key += fmt.Sprintf("%s %s %s %q; ", l.GetKind(), l.GetErrors(), l.GetPeer(), l.GetCulprits())
		}
	}
	return key
}

// addLines finds the lines that belong to the job's present standstill, and what follows from them.
func (p *Progress) addLines(j *Job, now time.Time) {
	var since time.Time
	collect := func(host *fleet.Host, onlyDigests bool) {
		for _, sign := range host.Signs {
			if sign.Kind != fleet.LineSign {
				continue
			}
			if since.IsZero() {
				since = p.standstillBegan(j, now)
			}
			// Any user can write to libtpu's log folder. Another's line must not make an idle job look stalled.
			if p.Stuck.IsZero() && sign.InFileOfAnotherUser(j.Key.JobName) {
				continue
			}
			line := Line{host, sign.Line, signature.Of(sign.Line), sign.Last}
			if (line.isDigest() || !onlyDigests) && p.belongs(line, j, since) {
				p.Lines = append(p.Lines, line)
			}
		}
	}
	for _, host := range j.Hosts {
		collect(host, false)
	}
	for _, host := range j.leftHosts() {
		collect(host, false)
	}
	// The coordinator may be in another part of a job that was split.
	if j.whole != nil && !j.severalRuns && !p.Stuck.IsZero() {
		for _, host := range j.whole.Hosts {
			if !slices.Contains(j.Slices, host.Slice) {
				collect(host, true)
			}
		}
	}
	p.Lines = bestFirst(p.Lines)

	mayWork := len(p.Lines) > 0 && p.mayWork(j)
	for _, line := range p.Lines {
		switch {
		case line.Class == signature.Hang && p.Hung == nil:
			p.Hung = line.Host
			p.Onset = cmp.Or(p.Onset, fleet.ReportID{Run: line.GetFileId(), Sequence: line.GetEndOffset()})
		case line.Blame == signature.Infrastructure && !mayWork:
			p.Faulted = cmp.Or(p.Stuck, p.Faulted, line.At)
		}
	}
}

// standstillBegan is when the job was last known to make progress.
func (p Progress) standstillBegan(j *Job, now time.Time) time.Time {
	// still is the latest time at which a core stopped or was first seen. It is zero after a restart of the aggregator.
	var still, firstHeard, idleSince time.Time
	for _, host := range j.Hosts {
		firstHeard, idleSince = fleet.Later(firstHeard, host.FirstHeard), fleet.Later(idleSince, host.Idle.Since)
		for _, core := range j.cores(host) {
			still = fleet.Later(still, core.Still)
		}
	}
	stopUnseen := p.Advanced.IsZero() && still.Sub(firstHeard) < freshFor
	switch {
	case p.mayWork(j):
		return now.Add(-hangMemory)
	// It was stuck already when this aggregator first saw it, so any line of this launch may be why.
	case stopUnseen && !p.Stuck.IsZero() && now.Sub(p.Stuck) >= freshFor:
		return time.Unix(0, 0)
	default:
		return cmp.Or(still, p.Stuck, idleSince, now)
	}
}

// mayWork reports whether a job may be working unseen: its cores cannot be read, and its chips are busy or have
// never shown anything.
func (p Progress) mayWork(j *Job) bool {
	showsStandstill := func(h *fleet.Host) bool { return len(h.Cores) > 0 || h.IsIdle() }
	return p.Read == 0 && (p.Busy || !slices.ContainsFunc(j.Hosts, showsStandstill))
}

// belongs reports whether a line is of this launch of the job, and of the standstill that began at since.
func (p Progress) belongs(line Line, j *Job, since time.Time) bool {
	lead := freshFor
	if !p.Stuck.IsZero() && line.Class != signature.Hang {
		lead = faultLead
	}
	if line.At.Before(since.Add(-lead)) || len(line.Host.Running()) > 1 {
		return false
	}
	if age, known := j.Age(line.Host); known {
		return !line.At.Before(line.Host.LastHeard.Add(-age))
	}
	// The process has no known age, or has ended. If it runs, what came before the last release of chips is of an
	// earlier run.
	releasedSince := func(s fleet.Sign) bool { return s.Kind == fleet.ReleaseSign && !s.Last.Before(line.At) }
	return len(line.Host.Running()) == 0 || !slices.ContainsFunc(line.Host.Signs, releasedSince)
}

// leftHosts lists the hosts of the job's slices on which its process has ended during this launch.
func (j *Job) leftHosts() (hosts []*fleet.Host) {
	if j.Key.Solo != "" || j.severalRuns {
		return nil
	}
	for i, s := range j.Slices {
		if j.counts[i] == len(s.Hosts) {
			continue
		}
		for _, host := range s.Hosts {
			if len(host.Running()) == 0 && host.Ran(j.Key.JobName) && j.startedBefore(host.JobsEnded) {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

// bestFirst sorts lines by their weight, and keeps only one digest: the latest with a cause, or else the latest.
func bestFirst(lines []Line) []Line {
	slices.SortStableFunc(lines, func(a, b Line) int {
		if a.weight() == b.weight() && a.isDigest() && b.isDigest() {
			return cmp.Or(b.At.Compare(a.At), cmp.Compare(b.GetEndOffset(), a.GetEndOffset()))
		}
		return cmp.Compare(b.weight(), a.weight())
	})
	digests := 0
	return slices.DeleteFunc(lines, func(l Line) bool {
		if l.isDigest() {
			digests++
		}
		return l.isDigest() && digests > 1
	})
}
