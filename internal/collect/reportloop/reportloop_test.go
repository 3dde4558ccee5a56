package reportloop

import (
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func TestRareReportsStillGiveSignsOfLife(t *testing.T) {
	testutil.WithFakeClock(t, func(t *testing.T) {
		loop, began, signs := New(time.Minute-time.Millisecond), time.Now(), 0
		for range 2 {
			loop.wait(t.Context(), func() { signs++ })
		}
		if took := time.Since(began); took < time.Minute-time.Millisecond || signs < int(took/aliveInterval) {
			t.Errorf("%d signs in %s", signs, took)
		}
	})
}

func TestTicksFallOnTheWallClock(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 7, 300e6, time.UTC)
	testutil.Equal(t, "each second", untilNextTick(at, time.Second), 700*time.Millisecond)
	testutil.Equal(t, "every five", untilNextTick(at, 5*time.Second), 2700*time.Millisecond)
}

func TestOnlyAChipThatHasLeftGetsExtraReports(t *testing.T) {
	withChips := func(count int) *fleetv1.Report {
		report := &fleetv1.Report{}
		for range count {
			report.Chips = append(report.Chips, &fleetv1.BusChip{Functions: []*fleetv1.BusFunction{{}}})
		}
		return report
	}
	const never = time.Hour
	for name, c := range map[string]struct {
		leavesAfter time.Duration
		wantMs      []int64
	}{
		"no chip leaves":                 {never, []int64{0, 250, 1000}},
		"a chip leaves with its node":    {0, []int64{0, 250, 375, 500, 625, 1000}},
		"a chip leaves after its node":   {100 * time.Millisecond, []int64{0, 250, 375, 500, 625, 1000}},
		"a chip leaves without a change": {900 * time.Millisecond, []int64{0, 250, 1000}},
	} {
		testutil.WithFakeClock(t, func(t *testing.T) {
			loop, began := New(time.Second), time.Now()
			loop.noteChips(withChips(4))
			loop.Urgent()
			var reportsMs []int64
			for {
				loop.wait(t.Context(), func() {})
				elapsed := time.Since(began)
				if elapsed >= 2*time.Second {
					break
				}
				reportsMs = append(reportsMs, elapsed.Milliseconds())
				if elapsed >= c.leavesAfter {
					loop.noteChips(withChips(3))
				}
			}
			testutil.Equal(t, name, reportsMs, c.wantMs)
		})
	}
}
