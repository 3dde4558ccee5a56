package top

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// alert is an incident or a stalled job, as it is shown above every view.
type alert struct {
	prefix, text string
	// names are the hosts in the text, which must stay in sight and whole.
	names []string
	click func(*Screen)
}

// alerts lists the incidents and stalls in about room lines. Silenced, recovering and info incidents come last, so
// that they never push out the ones that page somebody. The view of the incidents has only the stalls here.
func (s Screen) alerts(room int) (p panel) {
	// There can be thousands, so each is formatted only if it is shown.
	var entries, quiet []func() alert
	if s.View != IncidentsView {
		incidents := incidentView{}.rows(s)
		for i := range incidents {
			entry := func() alert { return s.incidentAlert(&incidents[i]) }
			if incidents[i].urgency == 0 {
				quiet = append(quiet, entry)
			} else {
				entries = append(entries, entry)
			}
		}
	}
	for i := range s.Clusters {
		for _, job := range s.Clusters[i].frame().GetStalledJobs() {
			entries = append(entries, func() alert { return s.stallAlert(&s.Clusters[i], job) })
		}
	}
	entries = append(entries, quiet...)
	if len(entries) == 0 && s.View != IncidentsView {
		p.add(theme.Faint(s.noIncidents()))
	}

	shown := make([]alert, min(len(entries), room))
	for i := range shown {
		shown[i] = entries[i]()
	}
	drawn := 0
	for i, lines := range s.alertLines(shown, room-len(entries)) {
		forCount := min(1, len(entries)-i-1)
		if i > 0 && len(p.lines)+len(lines)+forCount > room {
			break
		}
		p.addClickable(shown[i].click, lines...)
		drawn++
	}
	if more := len(entries) - drawn; more > 0 && room > 1 {
		text := fmt.Sprintf("and %d more; press 2 for the list of incidents", more)
		if s.View == IncidentsView {
			text = "and " + vocab.Count(more, "more stalled job")
		}
		p.addClickable(func(s *Screen) { s.switchTo(IncidentsView) }, theme.Faint(text))
	}
	return p
}

// noIncidents says that no incident is open, as far as is known.
func (s Screen) noIncidents() string {
	if _, counted := s.totals(); s.severalClusters() && counted < len(s.Clusters) {
		return "No open incidents in the clusters that answer"
	}
	return "No open incidents"
}

// alertLines draws each alert. It uses the spare lines to wrap the longest onto a second line.
func (s Screen) alertLines(all []alert, spare int) (lines [][]string) {
	longest, prefixWidth := make([]int, len(all)), 0
	for i, a := range all {
		longest[i], prefixWidth = i, max(prefixWidth, widget.LineWidth(a.prefix))
	}
	width := func(i int) int { return widget.LineWidth(all[i].prefix + all[i].text) }
	slices.SortStableFunc(longest, func(a, b int) int { return width(b) - width(a) })
	for i, a := range all {
		if s.Width >= 120 && !s.printed {
			a.prefix = widget.Pad(a.prefix, prefixWidth)
		}
		switch {
		case s.printed:
			lines = append(lines, []string{a.prefix + a.text})
		case slices.Index(longest, i) < spare:
			lines = append(lines, a.draw(s.Width, 2))
		default:
			lines = append(lines, a.draw(s.Width, 1))
		}
	}
	return lines
}

// draw fits the alert in so many lines. If that would cut a host's name off, the names go first, or below.
func (a alert) draw(width, most int) []string {
	lines := widget.Wrap(a.prefix, a.text, width, most)
	for i, line := range lines {
		lines[i] = widget.CutWords(line, width)
	}
	shown := strings.Join(lines, "\n")
	if !slices.ContainsFunc(a.names, func(name string) bool { return !strings.Contains(shown, name) }) {
		return lines
	}
	names := strings.Join(a.names, ", ")
	if widget.LineWidth(a.prefix+names+": ") < width {
		return []string{widget.CutWords(a.prefix+names+": "+a.text, width)}
	}
	return append(lines[:1], widget.Fold("  "+names, width)...)
}

// namedIn returns the hosts that a text names.
func namedIn(text string, hosts []string) []string {
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return !strings.Contains(text, host) })
}

func incidentStyle(in *fleetv1.Incident) widget.Style {
	switch {
	case in.GetSilenced(), viewmodel.IsRecovering(in):
		return theme.Faint
	case in.GetSeverity() == fleetv1.Severity_SEVERITY_CRITICAL:
		return theme.Fault
	case in.GetSeverity() == fleetv1.Severity_SEVERITY_INFO:
		return theme.Notice
	default:
		return theme.Warning
	}
}

// shortID returns as much of an id as the screen has room for. Every command accepts the start of an id.
func (s Screen) shortID(id string) string {
	if runes := []rune(id); s.Width < 120 && !s.printed {
		return string(runes[:min(len(runes), 6)])
	}
	return id
}

// clusterPrefix starts an alert with its cluster's name, if there are several.
func (s Screen) clusterPrefix(c *Cluster) string {
	switch {
	case !s.severalClusters():
		return ""
	case s.isOutOfDate(c):
		return theme.Faint(c.Name+" (old)") + " "
	default:
		return c.Name + " "
	}
}

func (s Screen) incidentAlert(r *row) alert {
	in, c := r.item.(*fleetv1.Incident), &s.Clusters[r.cluster]
	kind, id := incidentStyle(in)(in.GetKind()), theme.Faint(s.shortID(in.GetId()))
	text := listing.Summary(in)
	return alert{
		prefix: fmt.Sprintf("%s%s %s %s  ", s.clusterPrefix(c), kind, id, incidentAge(c, in)),
		text:   text,
		names:  namedIn(text, in.GetHosts()),
		click:  func(s *Screen) { s.showIncident(r.key) },
	}
}

func incidentAge(c *Cluster, in *fleetv1.Incident) string {
	return readout.Age(c.now().Sub(in.GetStartedAt().AsTime()))
}

// stallAlert is for a stalled job. The suspects come before the job's name, which a narrow screen may cut off.
func (s Screen) stallAlert(c *Cluster, job *fleetv1.Job) alert {
	age := readout.Missing
	if job.StalledSeconds != nil {
		age = readout.Age(time.Duration(job.GetStalledSeconds() * float64(time.Second)))
	}
	suspects := "no host is a suspect"
	if n := len(job.GetSuspects()); n > 0 {
		suspects = strings.TrimPrefix(vocab.Count(n, "suspect"), "1 ") + " " + readout.Names(job.GetSuspects(), 3)
	}
	return alert{
		prefix: s.clusterPrefix(c) + theme.Warning("Stalled") + " " + age + "  ",
		text:   fmt.Sprintf("%s: %s; %s", readout.Names(job.GetSlices(), 2), suspects, viewmodel.JobName(job)),
		names:  namedIn(suspects, job.GetSuspects()),
		click:  func(s *Screen) { s.switchTo(JobsView) },
	}
}
