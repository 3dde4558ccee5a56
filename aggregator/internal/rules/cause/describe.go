package cause

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/signature"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// maxListed bounds the hosts that a finding or an explanation lists, and maxNamed those that a sentence names.
	maxListed = 16
	maxNamed  = 3
	// maxOtherFaults bounds the findings that follow the first, apart from those of the hosts that only followed.
	maxOtherFaults = 5
)

func names(hosts []*runHost) []string {
	var list []string
	for _, s := range hosts[:min(len(hosts), maxListed)] {
		list = append(list, s.Name)
	}
	return list
}

// nameHosts names a few hosts, and counts many.
func (a *analysis) nameHosts(hosts []*runHost) string {
	switch {
	case len(hosts) > 1 && len(hosts) == len(a.hosts):
		return fmt.Sprintf("all %d hosts", len(hosts))
	case len(hosts) > maxNamed+1: // "and 1 more" would be as long as the name
		return fmt.Sprintf("%s and %d more", strings.Join(names(hosts[:maxNamed]), ", "), len(hosts)-maxNamed)
	default:
		return strings.Join(names(hosts), ", ")
	}
}

// finding describes one piece of evidence, which is about some hosts. summary says what happened there.
func (a *analysis) finding(e *evidence, hosts []*runHost, summary string) Finding {
	f := Finding{At: e.at, Text: summary, Hosts: names(hosts)}
	chip, label := e.chip, ""
	if e.line != nil {
		f.Signature, f.Source, label = e.line.Line.GetKind(), sourceOf(e), e.line.Line.GetChipLabel()
	}
	if len(hosts) == 0 {
		return f
	}
	place := a.nameHosts(hosts)
	if len(hosts) <= 2 && slices.Contains(e.about, hosts[0]) || len(hosts) == 1 && e.on == hosts[0] {
		if hosts[0] != e.on {
			chip = ""
		}
		f.Chip, f.Coord = findChip(hosts[0].Host, chip, label)
	}
	if name := nameChip(f.Chip, f.Coord); name != "" {
		place = hosts[0].Name + ", " + name
		if len(hosts) == 2 {
			place += ", and " + hosts[1].Name
		}
	}
	worded := summaryFor(hosts, summary)
	f.Text = place + ": " + worded
	if worded != summary && len(hosts) == len(a.hosts) {
		f.Text = fmt.Sprintf("all %d %s", len(hosts), worded) // as in "all 4 hosts were lost"
	}
	if len(e.unresolved) > 0 {
		f.Text += ", naming " + vocab.Some(e.unresolved, maxNamed)
	}
	if e.Role == signature.Complaint && !slices.Contains(hosts, e.on) {
		f.Text += ", reported by " + e.on.Name
	}
	return f
}

// summaryFor puts a summary in the plural, if it has one and is about several hosts.
func summaryFor(hosts []*runHost, summary string) string {
	if plural, ok := pluralSummaries[summary]; ok && len(hosts) > 1 {
		return plural
	}
	return summary
}

// sourceOf says where a line is.
func sourceOf(e *evidence) string {
	switch f := e.line.Line; {
	case e.line.Log == signature.Kernel:
		return "the kernel's log on " + e.on.Name
	case e.line.Log == signature.Pod:
		return "the log of pod " + f.GetPod()
	case f.GetFile() != "":
		return "/tmp/tpu_logs/" + f.GetFile() + " on " + e.on.Name
	default:
		return "/tmp/tpu_logs on " + e.on.Name
	}
}

// summary is the cause in a phrase.
func (v verdict) summary() string {
	switch first := v.first; {
	case v.reason != first && first.Role == signature.OwnFault:
		return first.Summary + "; " + v.reason.Summary
	case v.reason == first && first.Role == signature.Complaint && first.Class == signature.Peer &&
		exitedBy(v.suspects, first.at):
		return first.Summary + " after its process exited"
	default:
		return v.reason.Summary
	}
}

// exitedBy reports whether all of some hosts had let go of their chips at some time.
func exitedBy(hosts []*runHost, at time.Time) bool {
	return len(hosts) > 0 && !slices.ContainsFunc(hosts, func(s *runHost) bool {
		return !s.released() || !clearlyBefore(s.lastHeld, at)
	})
}

// firstFinding describes the evidence of the cause, and returns the hosts that it names.
func (a *analysis) firstFinding(v verdict) (Finding, []*runHost) {
	hosts := a.observersOf(where(v.similar, func(e *evidence) bool {
		return e.preemption || e.Summary == v.first.Summary
	}))
	if v.first.on == nil || v.first.isAboutAny(v.suspects) {
		hosts = v.suspects
	}
	return a.finding(v.first, hosts, v.summary()), hosts
}

// laterFindings describes what else happened: other faults, and then what the hosts did that only followed.
// told lists the hosts that the first finding names.
func (a *analysis) laterFindings(v verdict, told []*runHost) (later []Finding) {
	isTold := map[*runHost]bool{}
	for _, s := range told {
		isTold[s] = true
	}
	var lostSession, others []*evidence
	for _, e := range a.evidence {
		repeatsFirst := e.Summary == v.first.Summary || e.Summary == v.reason.Summary
		isSliceFailure := e.line != nil && e.line.Line.GetKind() == signature.SliceFailure
		switch {
		case v.first.preemption && e.preemption, e.exit:
		case !isTold[e.on] && (e.Class == signature.Peer || isSliceFailure):
			lostSession = append(lostSession, e)
		case repeatsFirst && (e.Role == signature.Complaint || e.on == nil || isTold[e.on] || v.reason != v.first):
		case e.on == v.first.on && e.line != nil && v.first.line != nil &&
			e.line.Line.GetKind() == v.first.line.Line.GetKind() &&
			e.Role < v.first.Role: // the first lines of a message that was read in parts
		default:
			others = append(others, e)
		}
	}
	later = a.findingsByKind(others, "")

	mentioned := map[*runHost]bool{}
	for _, e := range others {
		if e.Role != signature.Complaint {
			mentioned[e.on] = true
		}
	}
	if hosts := a.observersOf(lostSession); len(hosts) > 0 {
		later = append(later, followers(lostSession[0].at, hosts, "lost its session", "lost their session"))
		for _, s := range hosts {
			mentioned[s] = true
		}
	}
	rest := a.hostsWhere(func(s *runHost) bool { return !isTold[s] && !mentioned[s] && s.released() })
	if len(rest) > 0 && len(told) > 0 {
		first := slices.MinFunc(rest, func(a, b *runHost) int { return a.releasedAt.Compare(b.releasedAt) })
		f := followers(first.releasedAt, rest, "released its chips", "released their chips")
		if len(lostSession) > 0 {
			f.Text = strings.Replace(f.Text, "other", "more", 1)
		}
		later = append(later, f)
	}
	slices.SortStableFunc(later, func(a, b Finding) int {
		return a.At.Truncate(time.Second).Compare(b.At.Truncate(time.Second))
	})
	return later
}

// findingsByKind makes one finding of all evidence with the same words, and adds a suffix to each.
func (a *analysis) findingsByKind(all []*evidence, suffix string) (findings []Finding) {
	for len(all) > 0 && len(findings) < maxOtherFaults {
		summary := all[0].Summary
		same := where(all, func(e *evidence) bool { return e.Summary == summary })
		all = where(all, func(e *evidence) bool { return e.Summary != summary })
		hosts := a.subjectsOf(same)
		if len(hosts) == 0 {
			hosts = a.observersOf(same)
		}
		ofFirstHost := slices.MinFunc(same, func(a, b *evidence) int { return compareHosts(a.on, b.on) })
		f := a.finding(ofFirstHost, hosts, summary+suffix)
		f.At = same[0].at
		findings = append(findings, f)
	}
	return findings
}

func followers(at time.Time, hosts []*runHost, ofOne, ofSeveral string) Finding {
	text := fmt.Sprintf("%d other hosts %s", len(hosts), ofSeveral)
	if len(hosts) == 1 {
		text = "1 other host " + ofOne
	}
	return Finding{At: at, Text: text, Hosts: names(hosts)}
}

// nextStep fills the suspects into the advice of the evidence.
func (a *analysis) nextStep(v verdict) string {
	const placeholder = "{host}"
	advice := v.reason.Advice
	hosts := strings.Join(names(v.suspects), " or ")
	switch {
	case len(v.suspects) > maxNamed:
		hosts = "one of " + a.nameHosts(v.suspects)
	case len(v.suspects) > 0 || !strings.Contains(advice, placeholder):
	case len(v.first.unresolved) > 0:
		hosts = vocab.Some(v.first.unresolved, maxNamed)
	case v.first.Class == HostFailure:
		return "Look in the cloud's audit log for a deletion, a preemption or an outage. " + awaitSlice
	case v.blame == signature.Infrastructure:
		return "Relaunch from the last checkpoint. No host is a clear suspect, so if it fails in this way again, " +
			"have the slice repaired, or recreate it."
	default:
		hosts = "its hosts"
	}
	return strings.ReplaceAll(advice, placeholder, hosts)
}

// unchecked says which hosts' evidence could not be looked at.
func (a *analysis) unchecked() (lines []string) {
	hostsOf := map[string][]*runHost{}
	var reasons []string
	add := func(s *runHost, reason string) {
		if len(hostsOf[reason]) == 0 {
			reasons = append(reasons, reason)
		}
		hostsOf[reason] = append(hostsOf[reason], s)
	}
	for _, s := range a.hosts {
		switch {
		case s.Host == nil:
			add(s, "the host is no longer known")
			continue
		case !s.released() && !a.clock.Heard(s.Host):
			add(s, "the host has not reported since the job last held it")
			continue
		}
		for _, source := range []fleetv1.Source{
			fleetv1.Source_SOURCE_LOGS, fleetv1.Source_SOURCE_KERNEL_LOG, fleetv1.Source_SOURCE_POD_LOGS,
		} {
			if status := s.Host.Source(source); status != nil && vocab.Failing(status.GetState()) {
				add(s, vocab.NotRead(status))
			}
		}
		if s.Host.Report.GetLogBytesSkipped() > 0 {
			add(s, "libtpu's logs grew too fast to read, so a part was skipped")
		}
	}
	for _, reason := range reasons {
		lines = append(lines, a.nameHosts(hostsOf[reason])+": "+reason)
	}
	return lines
}
