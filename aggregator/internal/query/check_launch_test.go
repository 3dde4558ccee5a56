package query_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/signature"
	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func fillDisk(a *agent) { a.FullDisks = []*fleetv1.FullDisk{{Path: "/", BytesBelow: 1 << 30}} }

func setTitle(a *agent) { a.Holders[0].Program = "VLLM::EngineCore" }

func leaveLockFile(a *agent) { a.LockFile = &fleetv1.LockFile{Owner: "bo"} }

func holdLockFile(user, script string) func(*agent) {
	return func(a *agent) {
		a.LockFile = &fleetv1.LockFile{Owner: user, Holders: []*fleetv1.Holder{{Pid: 555, User: user, Script: script}}}
	}
}

func logBusy(ago time.Duration) func(*agent) {
	return func(a *agent) {
		a.LogFaults = []*fleetv1.LogFault{
			{Kind: signature.DeviceBusy, Node: "/dev/vfio/0", Count: 1, LastUnixMs: a.SampledUnixMs - ago.Milliseconds()},
		}
	}
}

func TestWhatStopsALaunch(t *testing.T) {
	const full = "s-w-1: the disk at / is full: it has less than 1024 MiB of space left"
	end := (*agent).EndJob
	held := holdLockFile("bo", "prepare.py")
	for name, c := range map[string]struct {
		fault
		free bool
		// reason and note are parts of the only reason and the only note.
		verdict, reason, note string
	}{
		"a full disk":               {fault{end, fillDisk, 1}, true, "warning", full, ""},
		"a full disk, only checked": {fault{nil, fillDisk, 1}, false, "ok", "", full},
		"an unread disk":            {fault{end, failSource(fleetv1.Source_SOURCE_DISK), 1}, true, "unknown", "whether the disks are full", ""},
		"an agent that reads none":  {fault{end, nil, 1}, true, "ok", "", ""},
		"a held lock":               {fault{end, held, 1}, true, "warning", "libtpu_lockfile is held by pid 555, prepare.py (user bo)", ""},
		"a held lock, only checked": {fault{end, held, 1}, false, "ok", "", ""},
		"the lock of a running job": {fault{nil, holdLockFile("ann", "train.py"), 1}, true, "warning", "held by train.py (user ann)", ""},
		"a holder with a title":     {fault{setTitle, nil, 1}, true, "warning", "held by VLLM::EngineCore (user ann)", ""},
		"a stale lock":              {fault{end, leaveLockFile, 1}, true, "ok", "", "stale lock file /tmp/libtpu_lockfile belongs to user bo"},
		"a lock file beside a job":  {fault{nil, leaveLockFile, 1}, true, "warning", "held by train.py", ""},
		"a lock of hidden processes": {
			fault{end, both(leaveLockFile, failSource(fleetv1.Source_SOURCE_HOLDERS)), 1}, true, "unknown", "fleetmon cannot tell", "",
		},
		"busy, with no holder":        {fault{end, logBusy(0), 1}, true, "ok", "", "a launch found /dev/vfio/0 busy"},
		"busy, long ago":              {fault{end, logBusy(0), 601}, true, "ok", "", ""},
		"busy, with a holder":         {fault{nil, logBusy(0), 1}, true, "warning", "held by train.py", ""},
		"busy, before a holder ended": {fault{end, logBusy(time.Minute), 1}, true, "ok", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			check, err := c.play(t).view().Check("s", c.free)
			testutil.Must(t, err)
			testutil.Equal(t, "verdict", check.Verdict, c.verdict)
			expectOnly(t, check.Reasons, c.reason)
			expectOnly(t, check.Notes, c.note)
		})
	}
}

// expectOnly requires a single line that has part, or no line if part is empty.
func expectOnly(t *testing.T, lines []string, part string) {
	t.Helper()
	if len(lines) != min(1, len(part)) || !strings.Contains(strings.Join(lines, ""), part) {
		t.Errorf("got %q, want %q", lines, part)
	}
}

func TestAnIdleSliceWithAFullDiskIsNotUsable(t *testing.T) {
	view := fault{(*agent).EndJob, fillDisk, 5}.play(t).view()
	idle, _ := view.Idle(view.Inventory.AllSlices(), 0)
	testutil.Equal(t, "usable", idle[0].Usable, false)
	expectOnly(t, idle[0].Reasons, "is full")
}

func TestPsShowsWhoHoldsOnlyTheLockFile(t *testing.T) {
	view := fault{(*agent).EndJob, holdLockFile("bo", "prepare.py"), 1}.play(t).view()
	groups, _ := view.Holders(view.Inventory.AllSlices())
	testutil.Equal(t, "rows", len(groups), 1)
	g := groups[0]
	testutil.Equal(t, "row", fmt.Sprintln(g.User, g.Command, g.Hosts, g.Processes[0].Pid, g.Chips, g.Note),
		"bo prepare.py [s-w-1] 555 0 holds /tmp/libtpu_lockfile, and no chip\n")
}
