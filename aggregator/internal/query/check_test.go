package query_test

import (
	"strings"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/testutil/fakefleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func TestCheck(t *testing.T) {
	maintenanceIn := func(d time.Duration) func(*agent) {
		start := fakefleet.Start.Add(3*time.Second + d) // the check comes 3 s after the start
		return func(a *agent) { a.Notices = &fleetv1.Notices{WindowStart: start.Format(time.RFC3339)} }
	}
	for name, c := range map[string]struct {
		fault
		free bool
		// reason is a part of the first reason.
		verdict, reason string
	}{
		"a busy slice":              {fault{nil, nil, 1}, false, "ok", ""},
		"a busy slice, wanted free": {fault{nil, nil, 1}, true, "warning", "held by train.py (user ann)"},
		"a free slice":              {fault{(*agent).EndJob, nil, 1}, true, "ok", ""},
		"unseen holders": {fault{(*agent).EndJob,
			failSource(fleetv1.Source_SOURCE_HOLDERS), 1}, true, "unknown", "s-w-1: fleetmon cannot tell"},
		"a chip in doubt":          {fault{nil, killChip, 1}, false, "unknown", "s-w-1: a chip's health is not known"},
		"a dead chip":              {fault{nil, killChip, 2}, false, "critical", "s-w-1: chip 1 is dead"},
		"a degraded chip":          {fault{nil, degradeChip, 1}, false, "warning", "s-w-1: chip 1 is degraded"},
		"a stale host":             {fault{nil, (*agent).Mute, 9}, false, "unknown", "s-w-1: the host is stale"},
		"a lost host":              {fault{nil, (*agent).Mute, 10}, false, "critical", "s-w-1: the host is lost"},
		"a new hardware error":     {fault{nil, (*agent).LogHardwareError, 1}, false, "unknown", "has not opened yet"},
		"a quarantine":             {fault{nil, (*agent).LogHardwareError, 5}, false, "critical", "replace the host"},
		"a runtime error":          {fault{nil, (*agent).RaiseRuntimeError, 6}, false, "warning", "RuntimeError"},
		"a stall":                  {fault{(*agent).Stall, nil, 30}, false, "warning", "has stalled"},
		"a notice":                 {fault{nil, (*agent).Preempt, 1}, false, "critical", "the cloud has announced"},
		"maintenance in two hours": {fault{nil, maintenanceIn(2 * time.Hour), 1}, false, "warning", "maintenance starts soon"},
		"maintenance after that":   {fault{nil, maintenanceIn(2*time.Hour + time.Second), 1}, false, "ok", ""},
		"maintenance now":          {fault{nil, maintenanceIn(0), 1}, false, "warning", "has been open since"},
		"unread logs":              {fault{nil, failSource(fleetv1.Source_SOURCE_LOGS), 1}, false, "unknown", "may hold a hardware error"},
		"unknown over warning":     {fault{degradeChip, (*agent).Mute, 5}, false, "unknown", "the host is stale"},
		"critical over unknown":    {fault{failSource(fleetv1.Source_SOURCE_LOGS), killChip, 2}, false, "critical", "is dead"},
	} {
		t.Run(name, func(t *testing.T) {
			check, err := c.play(t).view().Check("s", c.free)
			testutil.Must(t, err)
			testutil.Equal(t, "verdict", check.Verdict, c.verdict)
			if c.verdict != "ok" && !strings.Contains(check.Reasons[0], c.reason) {
				t.Errorf("the first of %q lacks %q", check.Reasons, c.reason)
			}
		})
	}
}

func TestCheckGoesByTheChipAndNotByItsIncident(t *testing.T) {
	m := fault{nil, killChip, 5}.play(t)
	m.tracker.Forget(m.tracker.Open()[0].ID, "forgotten", m.Clock.Now)
	check, err := m.view().Check("s", false)
	testutil.Must(t, err)
	testutil.Equal(t, "verdict", check.Verdict, "critical")
}

func TestCheckPassesNothingWhileTheAggregatorIsDeaf(t *testing.T) {
	view := fault{}.play(t).view()
	view.Hearing = false
	check, err := view.Check("s", false)
	testutil.Must(t, err)
	testutil.Equal(t, "verdict", check.Verdict, "unknown")
}
