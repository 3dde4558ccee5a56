package top

import (
	"fmt"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type chipHours = *fleetv1.ChipHours

// usageGroupings are the values of fleetctl usage --by, in the order in which b goes through them.
var usageGroupings = []string{"user", "slice", "job", "type", "day", "cause"}

// usageView accounts for the chip-hours of the week before the time shown, as fleetctl usage does.
type usageView struct{}

func (usageView) about() viewWords {
	return viewWords{noun: "row", scope: "of chip-hours in the last 7 days", none: "No chip-hours are on record"}
}

func usageReply(s Screen, cluster int) *fleetv1.GetUsageResponse {
	reply, _ := replyTo[*fleetv1.GetUsageResponse](s, s.listRequest(cluster))
	return reply
}

func (usageView) rows(s Screen) (rows []row) {
	for cluster := range s.Clusters {
		for i, u := range usageReply(s, cluster).GetRows() {
			r := row{cluster: cluster, index: i, key: rowKey(u.GetKey(), s.Clusters[cluster].Name), item: u}
			if listing.LostHours(u) > 0 {
				r.urgency = 1
			}
			rows = append(rows, r)
		}
	}
	return rows
}

func (usageView) orders() []order {
	return []order{
		byNumber("by hours", "HOURS", chipHours.GetChipHours),
		byNumber("by idle hours", "IDLE", chipHours.GetIdleHours),
		byNumber("by hours lost to incidents", "", listing.LostHours),
		byName,
	}
}

func (usageView) columns(s Screen, rows []*row) (columns []column) {
	names, figures := listing.UsageColumns(usageGroupings[s.usageBy], itemsOf[chipHours](rows))
	for i, c := range names {
		columns = append(columns, s.shortened(adapt(c, 3*i)))
	}
	for i, c := range figures {
		columns = append(columns, adapt(c, i))
	}
	// The cost gives way first, so that the shares that are shown add up. The pane has it too.
	costOf := func(r *row) string { return cost(s, r) }
	return append(columns, column{Header: "COST", DropRank: len(figures), Right: true, Cell: costOf})
}

// cost writes a row's cost with its currency, as each cluster has its own prices. It is empty without prices.
func cost(s Screen, r *row) string {
	u := r.item.(chipHours)
	if u.Cost == nil {
		return ""
	}
	return fmt.Sprintf("%.2f %s", u.GetCost(), usageReply(s, r.cluster).GetCurrency())
}

func (usageView) subject(s Screen, r *row) subject {
	sub := subject{cluster: r.cluster}
	switch key := r.item.(chipHours).GetKey(); usageGroupings[s.usageBy] {
	case "slice":
		sub.slice = s.Clusters[r.cluster].fullSliceName(key)
	case "job":
		sub.run = key
	}
	return sub
}

// partMeanings explains the parts of the chip-hours.
var partMeanings = map[string]string{
	"busy": "working", "idle": "held by a job that did nothing", "stalled": "held by a stalled job",
	"fault": "the slice had a fault", "preempted": "taken by the cloud", "free": "held by nobody",
	"unwatched": "fleetmon could not tell",
}

func (v usageView) details(s Screen, r *row) (title string, lines []string) {
	reply := usageReply(s, r.cluster)
	title = theme.Strong(s.about(&s.Clusters[r.cluster], v.columns(s, nil)[0].Cell(r)))
	title = widget.Join(title, fact("cost", cost(s, r)))
	lines = listing.UsageHeading(&fleetv1.GetUsageRequest{}, reply, s.zone())
	barWidth := max(6, s.Width/3-20)
	const nameWidth, hoursWidth = 10, 10
	figure := func(part listing.UsagePart) string {
		bar := widget.Bar(readout.Reading{Value: part.Percent, Known: true}, barWidth, theme.Secondary)
		return widget.PadLeft(part.Hours, hoursWidth) + " " + bar
	}
	figureWidth := hoursWidth + barWidth + 6
	heading := widget.PadLeft("this row", figureWidth) + widget.PadLeft("all rows", figureWidth)
	lines = append(lines, theme.Faint(widget.PadLeft(heading, nameWidth+2*figureWidth)))
	totals := listing.UsageParts(reply.GetTotal())
	for i, part := range listing.UsageParts(r.item.(chipHours)) {
		line := widget.Pad(part.Name, nameWidth) + figure(part) + figure(totals[i])
		lines = append(lines, widget.Cut(widget.Join(line, theme.Faint(partMeanings[part.Name])), s.Width))
	}
	return title, lines
}
