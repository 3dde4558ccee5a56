package fleet_test

import (
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/testutil/fakefleet"
)

func TestHowMuchOfAnIdlePeriodWasWatched(t *testing.T) {
	nothing := func(*agent) {}
	for name, c := range map[string]struct {
		// After a minute in which the job was seen to do nothing, the next report has this change and comes after this gap.
		change func(*agent)
		gap    time.Duration
		// length is that of the whole period.
		length, watched time.Duration
		idle            bool
	}{
		"the longest watched gap": {nothing, 10 * time.Second, 70 * time.Second, 70 * time.Second, true},
		"an unwatched gap":        {nothing, 11 * time.Second, 71 * time.Second, time.Minute, true},
		"the longest gap":         {nothing, 10 * time.Minute, 11 * time.Minute, time.Minute, true},
		"too long a gap":          {nothing, 10*time.Minute + time.Second, 0, 0, true},
		"the job ends":            {(*agent).EndJob, time.Second, 0, 0, true},
		"another process":         {func(a *agent) { a.Holders[0].Pid++ }, time.Second, 0, 0, true},
		"a duty cycle":            {func(a *agent) { a.SetDuty(1) }, time.Second, 0, 0, false},
		"a core advances":         {func(a *agent) { a.Halted = false }, time.Second, 0, 0, false},
		"an unread duty cycle":    {func(a *agent) { a.Devices[0].DutyPercent = nil }, 11 * time.Second, time.Minute, time.Minute, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := fakefleet.Running(t, 1)
			f.Agents[0].Pause()
			f.Run(61 * time.Second)
			c.change(f.Agents[0])
			f.Step(c.gap)
			period := f.Host(0).Idle
			testutil.Equal(t, "idle", f.Host(0).IsIdle(), c.idle)
			testutil.Equal(t, "length", period.Seen.Sub(period.Since), c.length)
			testutil.Equal(t, "watched", period.Watched(), c.watched)
		})
	}
}

func TestAFreeHostRemembersItsLastJob(t *testing.T) {
	f := fakefleet.Running(t, 1)
	lastSeen := f.Clock.Now
	f.Agents[0].EndJob()
	f.Run(time.Minute)
	job, at := f.Host(0).LastJob()
	testutil.Equal(t, "job", job.String(), "train.py (user ann)")
	testutil.Equal(t, "last held", at, lastSeen)
}
