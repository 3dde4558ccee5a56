package tpulog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/collect/faultlist"
	"github.com/fleetmon/fleetmon/internal/collect/hostio/tail"
	"github.com/fleetmon/fleetmon/internal/collect/source"
	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	name   = "tpu_driver.host.user.log.INFO.1"
	prefix = "E0206 23:21:41.495393    4001 driver.cc:1] "
	ecc    = prefix + "HBM ECC uncorrectable\n"
)

type logs struct {
	*Follower
	t   *testing.T
	dir string
	now time.Time
	// skew is how far the host's clock has been set ahead.
	skew time.Duration
}

func newLogs(t *testing.T) *logs {
	t.Helper()
	root := t.TempDir()
	l := &logs{NewFollower(root), t, filepath.Join(root, Dir), time.Now(), 0}
	testutil.Must(t, os.MkdirAll(filepath.Join(l.dir, "container"), 0o700))
	return l
}

func (l *logs) write(file, text string) {
	f, err := os.OpenFile(filepath.Join(l.dir, file), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	testutil.Must(l.t, err)
	defer f.Close()
	_, err = f.WriteString(text)
	testutil.Must(l.t, err)
}

func (l *logs) read() (Result, error) {
	return l.Read(faultlist.Now{Monotonic: l.now, Wall: l.now.Add(l.skew)})
}

func (l *logs) faults() []*fleetv1.LogFault {
	l.t.Helper()
	result, err := l.read()
	testutil.Must(l.t, err)
	return result.Faults
}

func (l *logs) restartAgent() { l.Follower = NewFollower(l.hostRoot) }

// reset empties the log, and restarts the agent.
func (l *logs) reset() {
	testutil.Must(l.t, os.WriteFile(filepath.Join(l.dir, name), nil, 0o600))
	l.restartAgent()
}

// ages gives how long ago each fault was logged, by the host's clock.
func (l *logs) ages() (ages []time.Duration) {
	l.t.Helper()
	for _, f := range l.faults() {
		ages = append(ages, l.now.Add(l.skew).Sub(time.UnixMilli(f.LastUnixMs)).Round(time.Minute))
	}
	return ages
}

func (l *logs) expect(want ...string) {
	l.t.Helper()
	l.now = l.now.Add(listEvery)
	var got []string
	for _, f := range l.faults() {
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(f.Count, " ", f.Kind, " ", f.Errors, " ", f.Node, " ", f.Location, " ", f.Peer)), " "))
	}
	testutil.Equal(l.t, "faults", got, want)
}

func TestOnlyTheMatchedFieldsAreTaken(t *testing.T) {
	for line, want := range map[string]string{
		"x.cc:779] [/dev/vfio/2 tpu1:pe2:3] vf_id:0 !!!! FATAL ERROR !!!! " +
			"observed errors are: [USER, HARDWARE]. secret": "1 fatal_error USER,HARDWARE /dev/vfio/2 tpu1:pe2:3",
		"!!!! FATAL ERROR !!!! observed errors are: [\x1b[2J secret]":                                                       "1 fatal_error",
		"Session master detected TPU session error from worker w-3:8471. The reporting TPU chip locations are:tpu31:pe4:3,": "1 peer_error tpu31:pe4:3 w-3:8471",
		"A program or fatal error occurred; secret\n  Physical location: tpu3:pe2:2":                                        "1 program_error tpu3:pe2:2",
		"A program or fatal error occurred\nI0101 00:00:00.0 1 a.cc:1] other\nPhysical location: tpu3:pe2:2":                "1 program_error",
		"Detected failure SLICE_FAILURE_CHIP_DRIVER_ERROR in session secret":                                                "1 slice_failure SLICE_FAILURE_CHIP_DRIVER_ERROR",
		"!!!! FATAL ERROR !!!! observed errors are: [User, Hardware]":                                                       "1 fatal_error USER,HARDWARE",
		"!!!! FATAL ERROR !!!! observed errors are: [secret]":                                                               "1 fatal_error",
		"the step failed:\n  HBM ECC uncorrectable":                                                                         "1 hbm_uncorrectable",
		"Wait timeout on sflag": "1 sflag_timeout", "Megascale detects a hang": "1 megascale_hang", "Core halted unexpectedly": "1 core_halted",
		"open(/dev/vfio/0): Device or resource busy": "1 device_busy /dev/vfio/0", "Failed to get global TPU topology": "1 no_topology",
	} {
		l := newLogs(t)
		l.write("container/"+name, prefix+"open(/mnt): Device or resource busy\n"+prefix+line+"\r\n")
		l.expect(want)
	}
}

func TestEachLineCountsOnce(t *testing.T) {
	l := newLogs(t)
	l.write(name, ecc+ecc[:5])
	testutil.Must(t, os.Symlink(name, filepath.Join(l.dir, "tpu_driver.INFO")))
	l.write("tpu_driver.host.user.log.ERROR.1", ecc)
	l.expect("1 hbm_uncorrectable")
	l.write(name, ecc[5:])
	l.expect("2 hbm_uncorrectable")

	// It is rotated by renaming, with a last line unread.
	l.write(name, ecc)
	testutil.Must(t, os.Rename(filepath.Join(l.dir, name), filepath.Join(l.dir, name+".old")))
	l.write(name, "a longer line than the fault's\n"+ecc)
	l.expect("3 hbm_uncorrectable", "1 hbm_uncorrectable")
	testutil.Must(t, os.Truncate(filepath.Join(l.dir, name), 0))
	l.write(name, ecc)
	all := []string{"3 hbm_uncorrectable", "1 hbm_uncorrectable", "1 hbm_uncorrectable"}
	l.expect(all...)

	testutil.Must(t, os.RemoveAll(filepath.Join(l.dir, name)))
	l.write(name+".old", prefix+"Core halted unexpectedly\n")
	l.expect(append(all, "1 core_halted")...)
	l.now = l.now.Add(faultlist.ListFor)
	l.expect(all...)
	l.now = l.now.Add(faultlist.ListHardwareFor)
	l.expect()
}

func TestOnlyLibtpusFormatCounts(t *testing.T) {
	for _, text := range []string{
		"reminder: grep for HBM ECC uncorrectable",
		"E0206 reminder] HBM ECC uncorrectable",
		"Example 0206 23:21:41 1 a.cc:1] HBM ECC uncorrectable",
		"I0206 23:21:41.495393 1 a.cc:1] starting\nreminder: grep for HBM ECC uncorrectable",
	} {
		l := newLogs(t)
		l.write(name, text+"\n")
		l.expect()
	}
	for _, start := range []string{"F20260206 23:21:41.495393 7 a.cc:1]", "E0000 00:00:1700000000.123456      12 a/b.cc:10]"} {
		l := newLogs(t)
		l.write(name, start+" HBM ECC uncorrectable\n")
		l.expect("1 hbm_uncorrectable")
	}
}

func TestALineKeepsItsIdentity(t *testing.T) {
	l := newLogs(t)
	testutil.Must(t, os.MkdirAll(filepath.Join(l.hostRoot, "etc"), 0o700))
	testutil.Must(t, os.WriteFile(filepath.Join(l.hostRoot, "etc/passwd"), fmt.Appendf(nil, "ada:x:%d:0::/:\n", os.Getuid()), 0o600))
	l.expect()
	l.write("container/"+name+" <b>", "Log file created\n"+ecc)
	first := l.faults()[0]
	testutil.Equal(t, "origin", []any{first.File, first.Owner, int(first.EndOffset)}, []any{"container/" + name + "??b?", "ada", 17 + len(ecc)})

	testutil.Must(t, os.Rename(filepath.Join(l.dir, "container", name+" <b>"), filepath.Join(l.dir, name)))
	l.restartAgent()
	l.skew = -9 * time.Hour
	again := l.faults()[0]
	testutil.Equal(t, "identity", []uint64{again.FileId, again.EndOffset}, []uint64{first.FileId, first.EndOffset})
}

func TestAFileThatIsRewrittenInPlaceIsANewOne(t *testing.T) {
	l := newLogs(t)
	l.write(name, "created at 1\n"+ecc)
	l.expect("1 hbm_uncorrectable")
	testutil.Must(t, os.Truncate(filepath.Join(l.dir, name), 0))
	l.write(name, "created at 2\n"+ecc+"and more\n")
	l.expect("1 hbm_uncorrectable", "1 hbm_uncorrectable")
}

func TestALineThatIsWrittenWhileTheAgentRunsIsNewWhateverItsStamp(t *testing.T) {
	for _, zone := range []time.Duration{-8 * time.Hour, 0, 9 * time.Hour} {
		for _, step := range []time.Duration{-48 * time.Hour, 0, 48 * time.Hour} {
			l := newLogs(t)
			l.expect()
			l.write(name, l.now.Add(zone).Format("E0102 15:04:05.000000")+" 1 a.cc:1] HBM ECC uncorrectable\n")
			l.skew = step
			testutil.Equal(t, "ages", l.ages(), []time.Duration{0})
			l.now, l.skew = l.now.Add(time.Minute), 0
			testutil.Equal(t, "ages", l.ages(), []time.Duration{time.Minute})
		}
	}
}

func TestALineFromBeforeTheAgentStartedIsDatedByItsFile(t *testing.T) {
	for _, lastStamp := range []time.Time{time.Now().Add(-8 * time.Hour), time.Now().Add(9 * time.Hour), time.Date(2027, 1, 1, 0, 0, 30, 0, time.UTC)} {
		l := newLogs(t)
		stamped := func(before time.Duration, text string) string {
			return lastStamp.Add(-before).Format("E0102 15:04:05.000000") + " 1 a.cc:1] " + text + "\n"
		}
		l.write(name, stamped(2*time.Hour, "HBM ECC uncorrectable")+stamped(time.Hour, "Wait timeout on sflag")+
			stamped(time.Minute, "Core halted unexpectedly")+stamped(0, "goodbye"))
		testutil.Must(t, os.Chtimes(filepath.Join(l.dir, name), l.now, l.now.Add(-5*time.Minute)))
		l.write(name+"0", ecc)
		testutil.Must(t, os.Chtimes(filepath.Join(l.dir, name+"0"), l.now, l.now.Add(-25*time.Hour)))
		l.expect("1 hbm_uncorrectable", "1 core_halted")
		testutil.Equal(t, "ages", l.ages(), []time.Duration{125 * time.Minute, 6 * time.Minute})
	}
}

func TestAnErrorIsFoundOnEitherSideOfABurst(t *testing.T) {
	l := newLogs(t)
	l.expect()
	noise := "I0206 23:21:41.495393 1 a.cc:1] " + strings.Repeat("x", 1000) + "\n"
	l.write(name, ecc+strings.Repeat(noise, (readBudget+chunkBytes)/len(noise)+1000)+ecc)
	l.write(name+"0", prefix+"Core halted unexpectedly\n")
	result, err := l.read()
	testutil.Equal(t, "first read", []any{len(result.Faults), errors.Is(err, tail.ErrBehind)}, []any{2, true})
	l.expect("1 core_halted", "2 hbm_uncorrectable")
}

func TestWhatIsSkippedIsCounted(t *testing.T) {
	for _, whileRunning := range []bool{false, true} {
		l := newLogs(t)
		if whileRunning {
			l.expect()
		}
		l.write(name, "")
		testutil.Must(t, os.Truncate(filepath.Join(l.dir, name), maxBacklog+1000)) // it takes no room on disk
		l.write(name, "\n"+ecc)
		result, err := l.read()
		for errors.Is(err, tail.ErrBehind) {
			result, err = l.read()
		}
		testutil.Equal(t, "result", []any{len(result.Faults), int(result.SkippedBytes), err != nil}, []any{1, 1001 + len(ecc), whileRunning})
		l.now = l.now.Add(faultlist.ListFor)
		l.expect("1 hbm_uncorrectable")
	}
}

func TestEveryLogOfAFullFolderIsFollowed(t *testing.T) {
	l := newLogs(t)
	l.write(name, "the oldest\n")
	testutil.Must(t, os.Chtimes(filepath.Join(l.dir, name), l.now, l.now.Add(-48*time.Hour)))
	for i := range 2 * fewLogs {
		l.write(fmt.Sprint(name, i), "newer\n")
	}
	l.expect()
	l.write(name, ecc)
	for i := range 2 * fewLogs {
		l.write(fmt.Sprint(name, i), "newer still\n")
	}
	l.expect("1 hbm_uncorrectable")
}

func TestAFloodOfFaultsHidesNoOther(t *testing.T) {
	l := newLogs(t)
	l.write(name, ecc)
	for i := range 10 * transport.MaxFaults {
		l.write(name, fmt.Sprintf(prefix+"[tpu%d:pe0:0] !!!! FATAL ERROR !!!! observed errors are: [USER]\n", i))
	}
	faults := l.faults()
	testutil.Equal(t, "kept", []any{len(faults), faults[0].Kind, faults[1].Location}, []any{transport.MaxFaults, "hbm_uncorrectable", "tpu0:pe0:0"})
}

func TestOnlyRegularFilesInsideAreRead(t *testing.T) {
	l, outside := newLogs(t), newLogs(t)
	outside.write(name, ecc)
	testutil.Must(t, os.Symlink(filepath.Join(outside.dir, name), filepath.Join(l.dir, name)))
	testutil.Must(t, os.Symlink(outside.dir, filepath.Join(l.dir, "folder")))
	testutil.Must(t, syscall.Mkfifo(filepath.Join(l.dir, name+"0"), 0o600))
	l.expect()

	testutil.Must(t, os.RemoveAll(l.dir))
	if _, err := l.read(); !source.IsAbsent(err) {
		t.Errorf("with no folder: %v", err)
	}
	testutil.Must(t, os.Symlink(outside.dir, l.dir))
	if result, err := l.read(); result.Faults != nil || err == nil || source.IsAbsent(err) {
		t.Errorf("with a link for the folder: %v, %v", result, err)
	}
}

func TestAFileFromTheFutureMayHaveJustBeenWritten(t *testing.T) {
	l := newLogs(t)
	l.write(name, ecc)
	l.skew = -24 * time.Hour
	testutil.Equal(t, "ages", l.ages(), []time.Duration{0})
}

func TestAStepOfTheClockWithinAFileHidesNoHardwareError(t *testing.T) {
	for _, stamps := range [][2]string{{"0101 00:00:10", "1231 23:00:20"}, {"0301 10:00:00", "0501 10:00:05"}} {
		l := newLogs(t)
		l.write(name, "E"+stamps[0]+" 1 a.cc:1] HBM ECC uncorrectable\nI"+stamps[1]+" 1 a.cc:1] goodbye\n")
		l.expect("1 hbm_uncorrectable")
	}
}
