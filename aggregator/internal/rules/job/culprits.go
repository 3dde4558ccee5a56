package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/hostname"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/signature"
)

// culprits are the hosts that a stalled job's logs blame.
type culprits struct {
	hosts []*fleet.Host
	// unresolved has the names in the logs that belong to no known host of the job.
	unresolved []string
}

// blameLogged adds what the job's logs say of its stall: the cause, the next step and the evidence. It returns the
// hosts that they blame.
func (v *Verdict) blameLogged(j *Job) (found culprits) {
	if len(v.Lines) == 0 {
		return found
	}
	best := v.Lines[0]
	names := hostFinder{job: j}
	var loggers []*fleet.Host
	for _, line := range v.Lines {
		switch {
		case line.weight() < best.weight() && !line.isDigest():
		case line.Role == signature.OwnFault:
			loggers = append(loggers, line.Host)
		case line.Role == signature.Complaint, line.Role == signature.Note:
			for _, name := range signature.BlamedHosts(line.LogFault) {
				found.add(name, names.find(name, line.Host))
			}
		}
	}
	loggers = slices.Compact(loggers)
	// A fault that most hosts log singles out none of them.
	if len(loggers) <= max(1, len(j.Hosts)/2) {
		named := found.hosts
		found.hosts = loggers
		for _, host := range named {
			found.add(host.Name, host)
		}
	}

	// A plain report of a hang only repeats that the job has stalled.
	if best.Class != signature.Hang || best.Role > signature.Symptom {
		v.Cause = best.Summary
	}
	if v.Cause != "" || best.isDigest() {
		who := vocab.Some(slices.Concat(Names(found.hosts), found.unresolved), 3)
		v.NextStep = strings.ReplaceAll(best.Advice, "{host}", cmp.Or(who, "one of its hosts"))
	}
	v.Evidence = append(v.Evidence, describeLines(v.Lines)...)
	return found
}

// add notes a name from a log. host is nil if the name belongs to none.
func (c *culprits) add(name string, host *fleet.Host) {
	switch {
	case host != nil && !slices.Contains(c.hosts, host):
		c.hosts = append(c.hosts, host)
	case host == nil && !slices.Contains(c.unresolved, name):
		c.unresolved = append(c.unresolved, name)
	}
}

// describeLines returns a line of evidence for each set of hosts that logged the same.
func describeLines(lines []Line) []string {
	var groups []hostGroup
	index := map[string]int{}
	for _, line := range lines {
		text := line.describe()
		if _, known := index[text]; !known {
			index[text] = len(groups)
			groups = append(groups, hostGroup{description: text})
		}
		group := &groups[index[text]]
		group.hosts = slices.Compact(append(group.hosts, line.Host))
	}
	return describeGroups(groups)
}

func (l Line) describe() string {
	text := "logged " + l.Summary
	if l.isDigest() {
		text = "logged Megascale's hang report: " + l.Summary
	}
	details := []string{l.GetErrors(), l.GetChipLabel(), l.GetPciAddress()}
	if l.GetKind() == signature.UnknownFatal {
		details = append(details, l.GetSourceLine())
	}
	details = slices.DeleteFunc(details, func(d string) bool { return d == "" })
	if len(details) > 0 {
		text += " (" + strings.Join(details, ", ") + ")"
	}
	if named := signature.BlamedHosts(l.LogFault); len(named) > 0 {
		text += ", naming " + vocab.Some(named, 8)
	}
	return text
}

// hostFinder finds the host that a name in a log means, among all hosts of a job's slices.
type hostFinder struct {
	job   *Job
	hosts []*fleet.Host
	// byName knows only the hosts' names. Most names need no more, and byAnything must decode every host's details.
	byName, byAnything *hostname.Resolver
}

// find looks up a name in the log of a host. It returns nil if the name means no host, or several.
func (f *hostFinder) find(name string, logger *fleet.Host) *fleet.Host {
	if f.byName == nil {
		var candidates []hostname.Candidate
		for _, s := range cmp.Or(f.job.whole, f.job).Slices {
			for _, host := range s.Hosts {
				f.hosts = append(f.hosts, host)
				candidates = append(candidates, hostname.Candidate{Name: host.Name})
			}
		}
		f.byName = hostname.New(candidates)
	}
	if i, found := f.byName.Find(name); found {
		return f.hosts[i]
	}
	if f.byAnything == nil {
		f.byAnything = hostname.ForHosts(f.hosts)
	}
	if i, found := f.byAnything.FindFrom(logger.Slice.Key, name); found {
		return f.hosts[i]
	}
	return nil
}

// nameSuspects puts the culprits before the suspects that the hosts' own state gave, and ends the summary with all
// of them.
func (v *Verdict) nameSuspects(j *Job, logged culprits) {
	if v.Cause != "" {
		v.Summary += ": " + v.Cause
	}
	others := slices.DeleteFunc(v.Suspects, func(h *fleet.Host) bool { return slices.Contains(logged.hosts, h) })
	v.Suspects = slices.Concat(logged.hosts, others)
	switch {
	case v.Word == Stalled && len(j.Hosts) == 1 && len(logged.hosts) == 0:
		v.Suspects = j.Hosts // there is no other
	case len(logged.hosts) > 0 && len(others) > 0:
		how := "from the state of the cores"
		if v.Word == Partial {
			how = "the job is not running there"
		}
		v.Summary += fmt.Sprintf("; suspect %s (named in the log) and %s (%s)",
			vocab.Some(Names(logged.hosts), 3), vocab.Some(Names(others), 3), how)
	case len(v.Suspects) > 0:
		v.Summary += "; suspect " + vocab.Some(Names(v.Suspects), 3)
	case v.Word == Stalled && len(logged.unresolved) == 0:
		v.Summary += "; no host is a clear suspect"
	}
	if len(logged.unresolved) > 0 {
		v.Summary += "; the log names " + vocab.Some(logged.unresolved, 3) + ", which fleetmon cannot match to a host"
	}
}

// gaugeEvidence quotes the labels of libtpu's hang gauge, from the first host that has any.
func (j *Job) gaugeEvidence() []string {
	for _, host := range j.Hosts {
		gauge := host.HangGauge()
		var labels []string
		for _, label := range [][2]string{
			{"host_name", gauge.GetHostName()}, {"launch_id", gauge.GetLaunchId()},
			{"start_time", gauge.GetStartTime()},
		} {
			if label[1] != "" {
				labels = append(labels, label[0]+" "+label[1])
			}
		}
		if len(labels) == 0 {
			continue
		}
		text := "libtpu's hang metric on " + host.Name + " has " + strings.Join(labels, ", ")
		if gauge.GetHostName() != "" {
			text += "; that host may only have reported the hang"
		}
		return []string{text}
	}
	return nil
}
