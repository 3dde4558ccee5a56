package textreport

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/handling"
	"github.com/fleetmon/fleetmon/internal/present/hostlist"
	"github.com/fleetmon/fleetmon/internal/present/runtext"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const unchecked = "Could not be checked"

func verdict(slice, word string) string {
	return theme.Strong(slice) + ": " + theme.Verdict(cmp.Or(word, vocab.Unknown))
}

func diagnosis(e *fleetv1.ExplainSliceResponse) string {
	switch word := viewmodel.Diagnosis(e); e.GetDiagnosis() {
	case "healthy":
		return theme.Good(word)
	case "dead_chip", "lost_host", "hardware_error":
		return theme.Fault(word)
	case "partial_start", "straggler", "degraded_chip":
		return theme.Warning(word)
	default:
		return theme.Verdict(word)
	}
}

// Why gives the verdict, then the suspects, the evidence, how hosts differ and what could not be checked. If nothing is
// wrong with a slice that no job holds, the story of its last run takes the verdict's place. Its times are in zone.
func Why(e *fleetv1.ExplainSliceResponse, zone *time.Location) []string {
	var doc document
	lastRunFirst := runtext.ComesFirst(e)
	if lastRunFirst {
		doc = append(doc, theme.Strong(e.GetSlice())+": "+colourByOutcome(e.GetLastRun(), runtext.Headline(e)))
		doc = append(doc, lastRunStory(e, zone)...)
	} else {
		doc = presentVerdict(e)
	}
	var cordons []string
	for _, c := range e.GetCordons() {
		cordons = append(cordons, handling.TargetAndCordon(c))
	}
	doc.section("Cordoned", bullets(cordons)...)
	for _, in := range e.GetIncidents() {
		acknowledged := handling.Acknowledgement(in)
		if isAboutRun(in, e.GetLastRun()) && acknowledged == "" {
			continue // the story says all that it would
		}
		var lines []string
		if summary := listing.Summary(in); lastRunFirst || summary != e.GetSummary() {
			lines = append(lines, summary)
		}
		if acknowledged != "" {
			lines = append(lines, "Acknowledged "+acknowledged)
		}
		heading := fmt.Sprintf("Incident %s: %s, %s", in.GetId(), in.GetKind(), vocab.Word(in.GetSeverity()))
		// Its advice would compete with that of the incident which pages.
		if !pages(in) && slices.ContainsFunc(e.GetIncidents(), pages) {
			doc.section(heading, lines...)
			continue
		}
		// Skip a stall's evidence here, because the job's own section shows the current evidence.
		if !slices.ContainsFunc(e.GetJobs(), func(job *fleetv1.Job) bool { return listing.IsStallOf(in, job) }) {
			lines = append(lines, bullets(in.GetEvidence())...)
		}
		if in.GetNextStep() != "" {
			lines = append(lines, "Next step: "+in.GetNextStep())
		}
		doc.section(heading, lines...)
	}
	for _, job := range e.GetJobs() {
		lines := []string{theme.ByVerdict(job.GetVerdict(), vocab.JobVerdict(job.GetVerdict()))}
		// With a single job, its summary and suspects are already at the top.
		if !strings.HasPrefix(e.GetSummary(), job.GetSummary()) {
			lines[0] += ": " + job.GetSummary()
		}
		if len(e.GetJobs()) > 1 && len(job.GetSuspects()) > 0 {
			lines = append(lines, suspects(job.GetSuspects()))
		}
		heading := fmt.Sprintf(
			"The %s, on %s of %s",
			viewmodel.JobName(job),
			vocab.Count(int(job.GetHosts()), "host"),
			strings.Join(job.GetSlices(), ", "),
		)
		doc.section(heading, append(lines, bullets(job.GetEvidence())...)...)
	}
	if e.GetLastRun() != nil && !lastRunFirst {
		doc.section(runtext.Heading(e), lastRunStory(e, zone)...)
	}
	doc.section("Other jobs that failed recently", bullets(otherFailures(e))...)
	doc.section("Recent faults in the logs", bullets(e.GetLogFaults())...)
	var differences []string
	for _, d := range e.GetDifferences() {
		differences = append(differences, viewmodel.Difference(d))
	}
	doc.section("Hosts that differ from the rest", bullets(differences)...)
	var splits []string
	for _, d := range e.GetSplits() {
		splits = append(splits, viewmodel.Split(d))
	}
	doc.section("Hosts differ, with no majority", bullets(splits)...)
	doc.section(unchecked, bullets(runtext.Unchecked(e))...)
	return doc
}

func presentVerdict(e *fleetv1.ExplainSliceResponse) document {
	doc := document{theme.Strong(e.GetSlice()) + ": " + diagnosis(e)}
	if e.GetSummary() != "" {
		doc = append(doc, e.GetSummary())
	}
	if len(e.GetSuspects()) > 0 {
		doc = append(doc, "", suspects(e.GetSuspects()))
	} else if e.GetVerdict() == "stalled" {
		doc = append(doc, "", "No host is a clear suspect.")
	}
	return doc
}

func pages(in *fleetv1.Incident) bool { return in.GetSeverity() != fleetv1.Severity_SEVERITY_INFO }

func suspects(hosts []string) string {
	return vocab.Count(len(hosts), "suspect") + ": " + theme.Warning(strings.Join(hostlist.Fold(hosts), ", "))
}

// Check gives the verdict, then what is in the way, what could not be checked, and what else is worth knowing.
func Check(c *fleetv1.CheckSliceResponse) []string {
	doc := document{verdict(c.GetSlice(), c.GetVerdict())}
	doc.section("Problems", bullets(c.GetReasons())...)
	doc.section(unchecked, bullets(c.GetUnchecked())...)
	doc.section("Notes", bullets(c.GetNotes())...)
	return doc
}
