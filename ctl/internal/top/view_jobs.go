package top

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/textreport"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/runtext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type run = *fleetv1.Run

// jobView lists the runs of the day before the time shown, as fleetctl jobs does.
type jobView struct{}

func (jobView) about() viewWords {
	return viewWords{noun: "job", scope: "in the last 24 h", none: "No job ran in the last 24 h"}
}

func (jobView) rows(s Screen) (rows []row) {
	for cluster := range s.Clusters {
		reply, _ := replyTo[*fleetv1.ListRunsResponse](s, s.listRequest(cluster))
		for i, r := range reply.GetRuns() {
			if past := s.past(); past != nil {
				r = asOf(r, past.GetTime())
			}
			rows = append(rows, row{
				cluster: cluster, index: i, key: rowKey(r.GetId(), s.Clusters[cluster].Name), item: r,
				urgency: runUrgency(r),
			})
		}
	}
	return rows
}

// asOf returns a run as it was at a time of the past. One that ended later was still running.
func asOf(r run, at *timestamppb.Timestamp) run {
	if r.GetEndedAt() != nil && !r.GetEndedAt().AsTime().After(at.AsTime()) {
		return r
	}
	return &fleetv1.Run{
		Id: r.GetId(), Name: r.GetName(), User: r.GetUser(), Slices: r.GetSlices(), Hosts: r.GetHosts(),
		Chips: r.GetChips(), StartedAt: r.GetStartedAt(), AsOf: at, Outcome: runtext.Running,
	}
}

func runUrgency(r run) int {
	switch {
	case r.GetOutcome() == runtext.Failed:
		return 2
	case r.GetOutcome() == runtext.Running && len(r.GetIncidents()) > 0:
		return 1
	default:
		return 0
	}
}

func (jobView) orders() []order {
	// A job that has run for days must not sink below those that ended since it started.
	recency := func(r run) float64 {
		if r.GetEndedAt() == nil {
			return 1e12 + float64(r.GetStartedAt().GetSeconds())
		}
		return float64(r.GetEndedAt().GetSeconds())
	}
	return []order{
		byNumber("running first", "", recency),
		byWorst,
		byNumber("newest first", "STARTED", func(r run) float64 { return float64(r.GetStartedAt().GetSeconds()) }),
		byNumber("by chips", "CHIPS", func(r run) float64 { return float64(r.GetChips()) }),
		byText("by user", "USER", run.GetUser),
		byText("by slice", "SLICE", func(r run) string { return strings.Join(r.GetSlices(), " ") }),
	}
}

func (jobView) columns(s Screen, rows []*row) []column {
	pick := columnsOf(listing.RunColumns(itemsOf[run](rows), s.zone()))
	outcome := pick("OUTCOME", 0)
	word := outcome.Cell
	outcome.Cell = func(r *row) string {
		// A hung job is still running, and must not look like a healthy one.
		if in := s.worstIncidentOf(r); in != nil {
			return word(r) + ", " + incidentStyle(in)(in.GetKind())
		}
		return word(r)
	}
	return []column{
		{Header: "ID", Cell: cellOf(func(r run) string { return s.shortID(r.GetId()) })},
		s.shortened(pick("SLICE", 0)),
		pick("USER", 2),
		s.shortened(pick("JOB", 1)),
		pick("HOSTS", 9),
		pick("CHIPS", 7),
		pick("STARTED", 5),
		pick("RAN", 3),
		outcome,
		pick("BLAME", 8),
		{Header: "SUSPECTS", DropRank: 4, Cell: cellOf(func(r run) string { return s.wholeNames(r.GetSuspects()) })},
		prose(pick("CAUSE", 6)),
	}
}

// worstIncidentOf returns the most severe open incident that touches a running job, or nil.
func (s Screen) worstIncidentOf(r *row) incident {
	job := r.item.(run)
	if job.GetOutcome() != runtext.Running || len(job.GetIncidents()) == 0 {
		return nil
	}
	c := &s.Clusters[r.cluster]
	// A run lists the incidents of its hosts. If it has only some of a host's cards, they may be about the others.
	for _, name := range job.GetSlices() {
		line := c.slice(c.fullSliceName(name))
		if isSingleHost(line) && job.GetChips() < line.GetSlice().GetChipsExpected() {
			return nil
		}
	}
	var worst incident
	for _, in := range c.frame().GetIncidents() {
		isWorse := in.GetSeverity() > max(worst.GetSeverity(), fleetv1.Severity_SEVERITY_INFO)
		if isWorse && slices.Contains(job.GetIncidents(), in.GetId()) {
			worst = in
		}
	}
	return worst
}

func (jobView) subject(s Screen, r *row) subject {
	job := r.item.(run)
	sub := subject{cluster: r.cluster, run: job.GetId(), incidents: job.GetIncidents()}
	if len(job.GetSlices()) > 0 {
		sub.slice = job.GetSlices()[0]
	}
	details, _ := replyTo[*fleetv1.GetRunResponse](s, runRequest(r.cluster, job.GetId()))
	isSuspect := func(h *fleetv1.RunHost) bool { return slices.Contains(job.GetSuspects(), h.GetName()) }
	// Only the details say on which of several slices a suspect is.
	switch i := slices.IndexFunc(details.GetHosts(), isSuspect); {
	case i >= 0:
		sub.slice, sub.hosts = details.GetHosts()[i].GetSlice(), job.GetSuspects()
	case len(job.GetSlices()) == 1 && len(job.GetSuspects()) > 0:
		sub.hosts = job.GetSuspects()
	case len(details.GetHosts()) == 1:
		sub.hosts = []string{details.GetHosts()[0].GetName()}
	}
	sub.slice = s.Clusters[r.cluster].fullSliceName(sub.slice)
	if fault := job.GetFirstFault(); len(fault.GetHosts()) > 0 && fault.GetHosts()[0] == sub.host() {
		sub.chip = fault.Chip
	}
	return sub
}

func (jobView) details(s Screen, r *row) (title string, lines []string) {
	job := r.item.(run)
	details, err := replyTo[*fleetv1.GetRunResponse](s, runRequest(r.cluster, job.GetId()))
	if details == nil {
		details = &fleetv1.GetRunResponse{Run: job}
	}
	title = theme.Strong(runtext.Name(job))
	if s.past() != nil {
		title += "  " + theme.Notice("as it is known now")
	}
	if err != nil {
		lines = append(lines, theme.Warning("Cannot load its hosts: "+err.Error()))
	}
	return title, append(lines, withoutEmpty(textreport.Run(details, s.zone(), false)...)...)
}
