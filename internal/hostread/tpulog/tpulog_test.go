package tpulog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/bus"
	"github.com/fleetmon/fleetmon/internal/hostread/source"
	"github.com/fleetmon/fleetmon/internal/testkit"
)

const (
	name = "tpu_driver.host.user.log.INFO.1"
	ecc  = "HBM ECC uncorrectable\n"
)

type logs struct {
	*Follower
	t   *testing.T
	dir string
	now time.Time
}

func newLogs(t *testing.T) *logs {
	t.Helper()
	root := t.TempDir()
	l := &logs{NewFollower(root), t, filepath.Join(root, Dir), time.Now()}
	testkit.Must(t, os.MkdirAll(filepath.Join(l.dir, "container"), 0o700))
	return l
}

func (l *logs) write(file, text string) {
	f, err := os.OpenFile(filepath.Join(l.dir, file), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	testkit.Must(l.t, err)
	defer f.Close()
	_, err = f.WriteString(text)
	testkit.Must(l.t, err)
}

func (l *logs) expect(want ...string) {
	l.t.Helper()
	l.now = l.now.Add(listEvery)
	faults, err := l.Read(l.now)
	testkit.Must(l.t, err)
	var got []string
	for _, f := range faults {
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(f.Count, " ", f.Kind, " ", f.Errors, " ", f.Node, " ", f.Location, " ", f.Peer)), " "))
	}
	testkit.Equal(l.t, "faults", got, want)
}

func TestOnlyTheMatchedFieldsAreTaken(t *testing.T) {
	for line, want := range map[string]string{
		"x.cc:779] [/dev/vfio/2 tpu1:pe2:3] vf_id:0 !!!! FATAL ERROR !!!! observed errors are: [USER, HARDWARE]. secret":    "1 fatal_error USER,HARDWARE /dev/vfio/2 tpu1:pe2:3",
		"!!!! FATAL ERROR !!!! observed errors are: [\x1b[2J secret]":                                                       "1 fatal_error",
		"Session master detected TPU session error from worker w-3:8471. The reporting TPU chip locations are:tpu31:pe4:3,": "1 peer_error tpu31:pe4:3 w-3:8471",
		"A program or fatal error occurred; secret\n  Physical location: tpu3:pe2:2":                                        "1 program_error tpu3:pe2:2",
		"A program or fatal error occurred\nI0101 00:00:00.0 other\nPhysical location: tpu3:pe2:2":                          "1 program_error",
		"Detected failure SLICE_FAILURE_CHIP_DRIVER_ERROR in session secret":                                                "1 slice_failure SLICE_FAILURE_CHIP_DRIVER_ERROR",
		"Wait timeout on sflag": "1 sflag_timeout", "Megascale detects a hang": "1 megascale_hang", "Core halted unexpectedly": "1 core_halted",
		"open(/dev/vfio/0): Device or resource busy": "1 device_busy /dev/vfio/0", "Failed to get global TPU topology": "1 no_topology",
	} {
		l := newLogs(t)
		l.write("container/"+name, "open(/mnt): Device or resource busy\n"+line+"\r\n")
		l.expect(want)
	}
}

func TestEachLineCountsOnce(t *testing.T) {
	l := newLogs(t)
	l.write(name, ecc+ecc[:5])
	testkit.Must(t, os.Symlink(name, filepath.Join(l.dir, "tpu_driver.INFO")))
	l.write("tpu_driver.host.user.log.ERROR.1", ecc)
	l.expect("1 hbm_uncorrectable")
	l.write(name, ecc[5:])
	l.expect("2 hbm_uncorrectable")

	// It is rotated by renaming, with a last line unread.
	l.write(name, ecc)
	testkit.Must(t, os.Rename(filepath.Join(l.dir, name), filepath.Join(l.dir, name+".old")))
	l.write(name, "a longer line than the fault's\n"+ecc)
	l.expect("4 hbm_uncorrectable")
	testkit.Must(t, os.Truncate(filepath.Join(l.dir, name), 0))
	l.write(name, ecc)
	l.expect("5 hbm_uncorrectable")

	testkit.Must(t, os.RemoveAll(filepath.Join(l.dir, name)))
	l.expect("5 hbm_uncorrectable")
	l.now = l.now.Add(memory)
	l.expect()
}

func TestAnOldFaultIsNoNews(t *testing.T) {
	l := newLogs(t)
	stamped := func(ago time.Duration, text string) string {
		return l.now.Add(-ago).Format("E0102 15:04:05.000000 ") + text
	}
	l.write(name, stamped(2*time.Hour, ecc)+stamped(time.Minute, "Core halted unexpectedly\n"))
	l.write(name+"0", "Wait timeout on sflag\n")
	testkit.Must(t, os.Chtimes(filepath.Join(l.dir, name+"0"), l.now, l.now.Add(-time.Hour)))
	l.expect("1 core_halted")
}

func TestAFloodIsReadInSteps(t *testing.T) {
	l := newLogs(t)
	l.write(name, "Wait timeout on sflag\n"+strings.Repeat("x", 4*maxBacklog)+"\n"+ecc)
	for range maxBacklog/step - 1 {
		l.expect()
		testkit.Equal(t, "behind", l.Behind(), true)
	}
	l.expect("1 hbm_uncorrectable")

	for i := range 10 * bus.MaxFaults {
		l.write(name, fmt.Sprintf("[tpu%d:pe0:0] !!!! FATAL ERROR !!!! observed errors are: [USER]\n", i))
	}
	faults, err := l.Read(l.now)
	testkit.Must(t, err)
	testkit.Equal(t, "kept", []any{len(faults), faults[0].Kind, faults[1].Location}, []any{bus.MaxFaults, "hbm_uncorrectable", "tpu0:pe0:0"})
}

func TestOnlyRegularFilesInsideAreRead(t *testing.T) {
	l, outside := newLogs(t), newLogs(t)
	outside.write(name, ecc)
	testkit.Must(t, os.Symlink(filepath.Join(outside.dir, name), filepath.Join(l.dir, name)))
	testkit.Must(t, os.Symlink(outside.dir, filepath.Join(l.dir, "folder")))
	testkit.Must(t, syscall.Mkfifo(filepath.Join(l.dir, name+"0"), 0o600))
	l.expect()

	testkit.Must(t, os.RemoveAll(l.dir))
	if _, err := l.Read(l.now); !source.IsAbsent(err) {
		t.Errorf("with no folder: %v", err)
	}
	testkit.Must(t, os.Symlink(outside.dir, l.dir))
	if faults, err := l.Read(l.now.Add(time.Minute)); faults != nil || err == nil || source.IsAbsent(err) {
		t.Errorf("with a link for the folder: %v, %v", faults, err)
	}
}

func TestAFileFromTheFutureIsNoNewsUntilItGrows(t *testing.T) {
	l := newLogs(t)
	l.write(name, "Core halted unexpectedly\n")
	testkit.Must(t, os.Chtimes(filepath.Join(l.dir, name), l.now, l.now.Add(24*time.Hour)))
	l.expect()
	l.write(name, "Core halted unexpectedly\n")
	l.expect("1 core_halted")
}
