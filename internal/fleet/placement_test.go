package fleet_test

import (
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/testutil/fakefleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func TestALateReadOfLibtpuKeepsHowThePositionIsKnown(t *testing.T) {
	f := fakefleet.Running(t, 2)
	before := f.Host(0).Placement
	testutil.Equal(t, "at first", before.Source, fleetv1.CoordSource_COORD_SOURCE_RUNTIME)

	f.Each(func(a *fakefleet.Agent) {
		a.Devices = nil
		a.SetSource(fleetv1.Source_SOURCE_LIBTPU, fleetv1.SourceState_SOURCE_STATE_TIMED_OUT)
	}, 0)
	f.Run(3 * time.Second)
	testutil.Equal(t, "while libtpu is late", f.Host(0).Placement, before)

	f.Each((*fakefleet.Agent).EndJob, 0, 1)
	f.Run(time.Second)
	testutil.Equal(t, "after the job", f.Host(0).Placement.Source, fleetv1.CoordSource_COORD_SOURCE_REMEMBERED)
}
