package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleetmon/fleetmon/internal/testutil"
)

func TestCheckFollowsWhatStopsALaunch(t *testing.T) {
	f, slice := patientFleet(t, "v6e-1")
	host := slice.Hosts[0]
	f.Agents(host)
	await := func(wantCode int, part string, args ...string) {
		t.Helper()
		testutil.Eventually(t, func() error {
			if out, messages, code := f.Ctl(args...); code != wantCode || !strings.Contains(out, part) || strings.Contains(out, "secret") {
				return fmt.Errorf("%v exits %d: %s%s", args, code, out, messages)
			}
			return nil
		})
	}
	check := []string{"check", slice.Name, "--free"}
	await(0, "ok", check...)

	testutil.Must(t, host.HoldLockFile())
	await(1, "/tmp/libtpu_lockfile is held by pid 555, train.py (user trainer)", check...)
	await(0, "holds /tmp/libtpu_lockfile, and no chip", "ps")
	testutil.Must(t, host.ReleaseLockFile())
	await(0, "stale lock file", check...)

	testutil.Must(t, host.Log("UNKNOWN: TPU initialization failed: "+
		"open(/dev/vfio/0): Device or resource busy: Device or resource busy; Couldn't open iommu group /dev/vfio/0"))
	await(0, "a launch found /dev/vfio/0 busy", check...)
}
