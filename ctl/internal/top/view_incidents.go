package top

import (
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/handling"
	"github.com/fleetmon/fleetmon/internal/present/hostlist"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type incident = *fleetv1.Incident

// incidentView lists the incidents that are open at the time shown. They come with the snapshots.
type incidentView struct{}

func (incidentView) about() viewWords { return viewWords{noun: "incident", scope: "open"} }

func (incidentView) rows(s Screen) (rows []row) {
	var all []incident
	clusterOf := map[incident]int{}
	for cluster := range s.Clusters {
		for _, in := range s.Clusters[cluster].frame().GetIncidents() {
			all, clusterOf[in] = append(all, in), cluster
		}
	}
	for i, in := range viewmodel.MostUrgentFirst(all) {
		cluster := clusterOf[in]
		r := row{cluster: cluster, index: i, rank: -i, key: rowKey(in.GetId(), s.Clusters[cluster].Name), item: in}
		if !in.GetSilenced() && !viewmodel.IsRecovering(in) && in.GetSeverity() != fleetv1.Severity_SEVERITY_INFO {
			r.urgency = 1 + int(in.GetSeverity())
		}
		rows = append(rows, r)
	}
	return rows
}

func (incidentView) orders() []order {
	return []order{
		byRank,
		byNumber("newest first", "AGE", func(in incident) float64 { return float64(in.GetStartedAt().GetSeconds()) }),
		byText("by kind", "KIND", incident.GetKind),
		byText("by slice", "SLICE", incident.GetSlice),
		byText("by user", "USER", incident.GetUser),
	}
}

func (incidentView) columns(s Screen, _ []*row) []column {
	pick := columnsOf(listing.Incidents.Columns)
	return []column{
		{Header: "ID", Cell: cellOf(func(in incident) string { return s.shortID(in.GetId()) })},
		{Header: "KIND", Cell: cellOf(func(in incident) string { return incidentStyle(in)(in.GetKind()) })},
		pick("SEVERITY", 4),
		{Header: "AGE", Right: true, Cell: func(r *row) string {
			return incidentAge(&s.Clusters[r.cluster], r.item.(incident))
		}},
		s.shortened(pick("SLICE", 3)),
		{Header: "HOSTS", DropRank: 2, Cell: cellOf(func(in incident) string { return s.wholeNames(in.GetHosts()) })},
		pick("USER", 5),
		s.shortened(pick("JOB", 6)),
		prose(pick("SUMMARY", 0)),
	}
}

// wholeNames lists hosts in a cell, or only counts them if their names do not fit. It never cuts a name.
func (s Screen) wholeNames(hosts []string) string {
	room := s.Width / 3
	if names := hostlist.Short(hosts, room); widget.LineWidth(names) <= room {
		return names
	}
	return vocab.Count(len(hosts), "host")
}

func (incidentView) subject(s Screen, r *row) subject {
	in := r.item.(incident)
	sub := subject{
		cluster: r.cluster, slice: in.GetSlice(), hosts: in.GetHosts(),
		incidents: []string{in.GetId()}, isIncident: true,
	}
	details, _ := replyTo[*fleetv1.GetIncidentResponse](s, incidentRequest(r.cluster, in.GetId()))
	if len(sub.hosts) == 0 { // a snapshot does not list many hosts, and an older aggregator's lists none
		sub.hosts = details.GetIncident().GetHosts()
	}
	isChipOfHost := func(part *fleetv1.Subject) bool { return part.GetHost() == sub.host() && part.Chip != nil }
	if i := slices.IndexFunc(details.GetSubjects(), isChipOfHost); i >= 0 {
		sub.chip = details.GetSubjects()[i].Chip
	}
	return sub
}

func (v incidentView) details(s Screen, r *row) (title string, lines []string) {
	in := r.item.(incident)
	details, err := replyTo[*fleetv1.GetIncidentResponse](s, incidentRequest(r.cluster, in.GetId()))
	title = widget.Join(theme.Strong(in.GetKind()+" "+in.GetId()), theme.State(in.GetSeverity()), in.GetSlice())
	var job string
	if in.GetJob() != "" || in.GetUser() != "" {
		job = viewmodel.Holding(&fleetv1.Holding{Job: in.GetJob(), User: in.GetUser()})
	}
	lines = withoutEmpty(
		listing.Summary(in),
		labelledLine("Hosts", strings.Join(hostlist.Fold(v.subject(s, r).hosts), ", ")),
		labelledLine("Job", job),
		labelledLine("Acknowledged", handling.Acknowledgement(in)),
	)
	for _, silence := range details.GetSilences() {
		lines = append(lines, labelledLine("Silenced", handling.Silence(silence)))
	}
	lines = append(lines, withoutEmpty(labelledLine("Next step", details.GetIncident().GetNextStep()))...)
	if err != nil {
		lines = append(lines, theme.Warning("Cannot load its details: "+err.Error()))
	}
	for _, evidence := range details.GetIncident().GetEvidence() {
		lines = append(lines, "- "+evidence)
	}
	return title, append(lines, withoutEmpty(labelledLine("Runbook", details.GetIncident().GetRunbook()))...)
}
