package textreport

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/hostlist"
	"github.com/fleetmon/fleetmon/internal/present/runtext"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// hostsShown is how many of a run's hosts are listed, unless all are asked for.
const hostsShown = 32

// Run tells how a run ended, and lists its hosts and incidents. Its times are in zone.
func Run(details *fleetv1.GetRunResponse, zone *time.Location, everyHost bool) []string {
	r := details.GetRun()
	doc := document{theme.Strong("Run "+r.GetId()) + " " + colourByOutcome(r, runtext.Result(r))}
	doc = append(doc, story(r, zone)...)
	doc = append(doc, "")
	add := func(label, value string) {
		if value != "" {
			doc = append(doc, labelled(label, value))
		}
	}
	add("Started", runtext.Instant(r.GetStartedAt(), zone))
	if r.GetOutcome() == runtext.Unknown {
		add("Last seen", runtext.Instant(r.GetEndedAt(), zone))
	} else {
		add("Ended", runtext.Instant(r.GetEndedAt(), zone))
	}
	add("Ran on", vocab.Count(int(r.GetChips()), "chip")+" of "+strings.Join(r.GetSlices(), ", "))
	add("Evidence in", r.GetFirstFault().GetSource())
	doc.section("Hosts", runHosts(details, everyHost)...)
	doc.section("Incidents", runIncidents(details)...)
	doc.section(unchecked, bullets(r.GetUnchecked())...)
	return doc
}

func colourByOutcome(r *fleetv1.Run, text string) string {
	switch r.GetOutcome() {
	case runtext.Failed:
		return theme.Fault(text)
	case runtext.Preempted:
		return theme.Notice(text)
	default:
		return text
	}
}

func labelled(label, text string) string { return fmt.Sprintf("%-13s%s", label, text) }

// story says whose run it was, what its first fault was, what followed and what to do.
func story(r *fleetv1.Run, zone *time.Location) []string {
	lines := []string{runtext.Extent(r)}
	for _, step := range runtext.Story(r, zone) {
		if step.Time != "" {
			step.Text = step.Time + "  " + step.Text
		}
		lines = append(lines, labelled(step.Label, step.Text))
	}
	if caveat := runtext.Caveat(r); caveat != "" {
		lines = append(lines, caveat)
	}
	return lines
}

// lastRunStory gives the lines in which fleetctl why describes a slice's last run. The last line names the commands
// that show more.
func lastRunStory(e *fleetv1.ExplainSliceResponse, zone *time.Location) []string {
	r := e.GetLastRun()
	lines := story(r, zone)
	if note := runtext.SliceNote(e); note != "" {
		lines = append(lines, note)
	}
	commands := []string{"fleetctl job " + r.GetId()}
	for _, in := range e.GetIncidents() {
		if isAboutRun(in, r) {
			commands = append(commands, fmt.Sprintf("fleetctl incident %s (%s)", in.GetId(), in.GetKind()))
		}
	}
	return append(lines, theme.Faint("More: "+strings.Join(commands, ", ")))
}

func isAboutRun(in *fleetv1.Incident, r *fleetv1.Run) bool {
	return in.GetKind() == "JobFailed" && r != nil && in.GetRun() == r.GetId()
}

func otherFailures(e *fleetv1.ExplainSliceResponse) (lines []string) {
	for _, r := range e.GetOtherFailures() {
		lines = append(lines,
			fmt.Sprintf("%s: %s %s: %s", r.GetId(), runtext.Name(r), runtext.Result(r), runtext.Fault(r)))
	}
	return lines
}

func runHosts(details *fleetv1.GetRunResponse, every bool) []string {
	hosts := runtext.SuspectsFirst(details)
	l := listing.RunHosts
	if len(details.GetRun().GetSlices()) < 2 {
		l = l.Without("SLICE")
	}
	if len(hosts) == 0 {
		return []string{"none on record"}
	}
	if every || len(hosts) <= hostsShown {
		return l.Table(hosts, false)
	}
	var rest []string
	for _, host := range hosts[hostsShown:] {
		rest = append(rest, host.GetName())
	}
	more := fmt.Sprintf("and %s, which -o wide lists: %s",
		vocab.Count(len(rest), "more host"), hostlist.Short(rest, 40))
	return append(l.Table(hosts[:hostsShown], false), more)
}

func runIncidents(details *fleetv1.GetRunResponse) (lines []string) {
	for _, in := range details.GetIncidents() {
		state := "open"
		if in.GetEndedAt() != nil {
			state = "resolved"
		}
		lines = append(lines,
			fmt.Sprintf("%s: %s, %s, %s", in.GetId(), in.GetKind(), vocab.Word(in.GetSeverity()), state))
		lines = append(lines, "  "+in.GetSummary())
	}
	for _, id := range details.GetRun().GetIncidents() {
		if !slices.ContainsFunc(details.GetIncidents(), func(in *fleetv1.Incident) bool { return in.GetId() == id }) {
			lines = append(lines, id+": no longer on record")
		}
	}
	return lines
}
