package query_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/query/logparse"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/testutil"
)

func TestLocateFindsHostsThatAreGone(t *testing.T) {
	view := fault{}.play(t).view()
	var runs runList
	for i := range 5 {
		runs = append(runs, &run.Record{
			ID:      fmt.Sprint("r", i),
			JobName: fleet.JobName{User: "bo", Name: "old.py"},
			Slices:  []fleet.SliceKey{{Name: "spot"}},
			Hosts:   []run.Host{{Name: fmt.Sprint("spot-w-", i), Addresses: []netip.Addr{netip.MustParseAddr("10.8.3.4")}}},
			Ended:   view.Clock.Now.Add(-time.Minute),
		})
	}
	view.Runs = runs
	locate := func(text string) (lines []string) {
		found, err := view.Locate(view.Inventory.AllSlices(), logparse.Parse(text))
		testutil.Must(t, err)
		for _, l := range found {
			lines = append(lines, fmt.Sprint(l.Host.Slice, " ", l.Host.Name, " ", l.Gone, " ", l.Notes))
		}
		return lines
	}
	line := func(i int) string {
		const format = "spot spot-w-%d true [as it was in run r%[1]d, old.py (user bo), which ended 1m00s ago this host is no longer in the fleet]"
		return fmt.Sprintf(format, i)
	}
	testutil.Equal(t, "by an address", locate("10.8.3.4"), []string{line(4), line(3), line(2)})
	testutil.Equal(t, "by a name, whose numbers are not those of another slice", locate("spot-w-0: task 1 failed"), []string{line(0)})
}
