package listing

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/internal/present/vocab"
)

// OfPeriod is a reply about a period of the history.
type OfPeriod interface {
	GetSince() *timestamppb.Timestamp
	GetUntil() *timestamppb.Timestamp
	GetSimulatedUntil() *timestamppb.Timestamp
}

// periodHeading gives the subject of a reply with its period, and says if a part of that was simulated.
func periodHeading(subject string, reply OfPeriod, zone *time.Location) []string {
	const layout = "2006-01-02 15:04 MST"
	since, until := reply.GetSince().AsTime().In(zone), reply.GetUntil().AsTime().In(zone)
	lines := []string{fmt.Sprintf("%s from %s to %s", subject, since.Format(layout), until.Format(layout))}
	if simulated := reply.GetSimulatedUntil(); simulated != nil {
		lines = append(lines, vocab.SimulatedNote(simulated.AsTime().In(zone)))
	}
	return lines
}

// timeColumnFormat returns what follows the header of a column of times, and the layout of its cells. The header names
// the zone, unless the clocks were changed between two of the times. Each cell then does.
func timeColumnFormat(times []time.Time, wide bool) (afterHeader, layout string) {
	layout = "01-02 15:04"
	if wide {
		layout = time.DateTime
	}
	var names []string
	for _, t := range times {
		names = append(names, t.Format("MST"))
	}
	names = slices.Compact(names)
	if len(names) == 1 {
		return " (" + names[0] + ")", layout
	}
	return "", layout + " MST"
}
