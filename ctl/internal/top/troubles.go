package top

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/ctl/internal/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/look"
	"github.com/fleetmon/fleetmon/internal/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// incidents puts the silenced ones last, so that they never crowd out one that pages.
func (s Screen) incidents(room int) []string {
	if len(s.View.GetIncidents()) == 0 {
		return []string{look.Faint("No open incidents")}
	}
	var loud, silenced []*fleetv1.Incident
	for _, in := range s.View.GetIncidents() {
		if in.GetSilenced() {
			silenced = append(silenced, in)
		} else {
			loud = append(loud, in)
		}
	}
	incidents, more := clip(append(loud, silenced...), room, "incident")
	var lines []string
	for _, in := range incidents {
		paint := look.Warning
		switch {
		case in.GetSilenced():
			paint = look.Faint
		case in.GetSeverity() == fleetv1.Severity_SEVERITY_CRITICAL:
			paint = look.Fault
		case in.GetSeverity() == fleetv1.Severity_SEVERITY_INFO:
			paint = look.Notice
		}
		age := s.View.GetOverview().GetTime().AsTime().Sub(in.GetStartedAt().AsTime())
		lines = append(lines, fmt.Sprintf("%s %s  %s", paint(in.GetKind()), look.Age(age), listing.Summary(in)))
	}
	return append(lines, more...)
}

// stalledJobs names the suspects before the job, which a narrow screen may cut off.
// A stall that has its own incident has been shown.
func (s Screen) stalledJobs(room int) []string {
	unpaged := slices.DeleteFunc(slices.Clone(s.View.GetStalledJobs()), func(job *fleetv1.Job) bool {
		return slices.ContainsFunc(s.View.GetIncidents(), func(in *fleetv1.Incident) bool { return listing.IsStallOf(in, job) })
	})
	jobs, more := clip(unpaged, room, "stalled job")
	var lines []string
	for _, job := range jobs {
		age := look.Missing
		if job.StalledSeconds != nil {
			age = look.Age(time.Duration(job.GetStalledSeconds() * float64(time.Second)))
		}
		suspects := "no host stands out"
		if n := len(job.GetSuspects()); n > 0 {
			suspects = strings.TrimPrefix(vocab.Count(n, "suspect"), "1 ") + " " + look.Names(job.GetSuspects(), 3)
		}
		lines = append(lines, fmt.Sprintf("%s %s  %s: %s; %s", look.Warning("Stalled"), age, look.Names(job.GetSlices(), 2), suspects, listing.JobName(job)))
	}
	return append(lines, more...)
}
