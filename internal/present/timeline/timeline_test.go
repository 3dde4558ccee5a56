package timeline

import (
	"math"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func TestTicksAreRoundInTheirZone(t *testing.T) {
	for _, c := range []struct {
		zone, since string
		length      time.Duration
		most        int
		want        string
	}{
		{"UTC", "2026-01-02 02:07:03", time.Hour, 6, "02:10,02:20,02:30,02:40,02:50,03:00"},
		{"UTC", "2026-01-02 02:07:03", 90 * time.Second, 4, "02:07:30,02:08:00,02:08:30"},
		{"UTC", "2026-01-02 13:00:00", day, 4, "18:00,Jan 3,06:00,12:00"},
		{"Asia/Kathmandu", "2026-01-02 02:07:00", 3 * time.Hour, 3, "03:00,04:00,05:00"},
		{"Asia/Kathmandu", "2026-01-02 02:07:00", 30 * time.Minute, 3, "02:10,02:20,02:30"},
		{"Europe/Berlin", "2026-03-29 00:30:00", 3 * time.Hour, 3, "01:00,03:00,04:00"},
		{"Europe/Berlin", "2026-10-25 00:30:00", 4 * time.Hour, 4, "01:00,02:00,02:00,03:00"},
		{"Europe/Berlin", "2026-03-27 12:00:00", 4 * day, 4, "Mar 28,Mar 29,Mar 30,Mar 31"},
		{"UTC", "2026-01-02 12:00:00", 30 * day, 5, "Jan 5,Jan 12,Jan 19,Jan 26"},
		{"UTC", "2026-01-02 12:00:00", 90 * day, 4, "Feb 2026,Mar 2026,Apr 2026"},
		{"UTC", "2026-01-02 12:00:00", 0, 4, ""},
		{"UTC", "2026-01-02 12:00:00", day, 0, ""},
	} {
		zone, err := time.LoadLocation(c.zone)
		testutil.Must(t, err)
		since, err := time.ParseInLocation(time.DateTime, c.since, zone)
		testutil.Must(t, err)
		var labels []string
		for _, tick := range Ticks(since.UTC(), since.Add(c.length), c.most, zone) {
			labels = append(labels, tick.Label)
		}
		testutil.Equal(t, c.zone+" "+c.since, strings.Join(labels, ","), c.want)
	}
}

func minute(n int) *timestamppb.Timestamp {
	return timestamppb.New(time.Date(2026, 1, 2, 2, n, 0, 0, time.UTC))
}

// halfHour covers 02:00 to 02:30, with a gap in the middle.
func halfHour() *fleetv1.GetSeriesResponse {
	return &fleetv1.GetSeriesResponse{Step: durationpb.New(10 * time.Minute), Points: []*fleetv1.Point{
		{Time: minute(0), DutyPercent: new(90.0), MemoryUsedBytes: new(uint64(3 << 29)), MemoryTotalBytes: new(uint64(95 << 30))},
		{Time: minute(10), DutyPercent: new(math.NaN())},
		{Time: minute(20), DutyPercent: new(0.0), PowerWatts: new(612.0)},
	}}
}

func TestPlots(t *testing.T) {
	plots := Plots(halfHour())
	var got []string
	for _, p := range plots {
		got = append(got, p.Name+" to "+p.Format(p.Top)+": "+p.Summary())
	}
	testutil.Equal(t, "plots", got, []string{
		"duty to 100%: mean 45%, from 0% to 90%", "memory to 95 GiB: steady at 1.5 GiB", "power to 800 W: steady at 612 W",
	})
	testutil.Equal(t, "duty", plots[0].Values, []readout.Reading{{Value: 90, Known: true}, {}, {Known: true}})
	empty := Plots(nil)[1]
	testutil.Equal(t, "no memory", []any{empty.Top, empty.Summary()}, []any{1.0, "no readings"})
}

func TestMarksAreCutAndChosen(t *testing.T) {
	series := halfHour()
	series.Runs = []*fleetv1.Run{
		{Id: "before", StartedAt: minute(-20), EndedAt: minute(-10)},
		{Id: "long", StartedAt: minute(-5), EndedAt: minute(15)},
		{Id: "short", StartedAt: minute(16), EndedAt: minute(19)},
		{Id: "failed", StartedAt: minute(20), EndedAt: minute(21), Outcome: "failed"},
	}
	series.Incidents = []*fleetv1.Incident{
		{Id: "info", StartedAt: minute(1), Severity: fleetv1.Severity_SEVERITY_INFO},
		{Id: "open", StartedAt: minute(21), Severity: fleetv1.Severity_SEVERITY_CRITICAL},
	}
	runs, omitted := RunMarks(series, 2)
	testutil.Equal(t, "runs", []any{runs[0].Run.Id, runs[1].Run.Id, omitted}, []any{"long", "failed", 1})
	testutil.Equal(t, "the start", runs[0].Start, minute(0).AsTime())
	incidents, omitted := IncidentMarks(series, 1)
	open := incidents[0]
	testutil.Equal(t, "incidents", []any{open.Incident.Id, open.End, open.EndsLater, omitted},
		[]any{"open", minute(30).AsTime(), true, 1})
}

func TestBanner(t *testing.T) {
	past := &fleetv1.Past{Time: minute(14), Now: minute(504), Simulated: true}
	testutil.Equal(t, "banner", NewBanner(past, time.FixedZone("CET", 3600)).String(),
		"2026-01-02 03:14:00 CET, 8h10m ago, simulated")
}
