package exporter

import (
	"strings"
	"testing"

	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/internal/testutil"
)

func TestPastRunsAreAbsentUntilTheyAreCounted(t *testing.T) {
	for unknown, want := range map[bool]int{true: 1, false: len(runResults)} {
		var out strings.Builder
		testutil.Must(t, newFleetSeries(&query.Snapshot{PastRunsUnknown: unknown}).write(&out, false))
		testutil.Equal(t, "series", strings.Count(out.String(), "\nfleet_runs{"), want)
	}
}
