package tpulog

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/collect/faultlist"
	"github.com/fleetmon/fleetmon/internal/signature"
	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/testutil/logload"
)

// rereader returns a function that makes a follower read 1 MiB of a load once more, as if it had just been written.
func rereader(t testing.TB, load logload.Load, custom ...signature.Custom) (read func(), lines int) {
	t.Helper()
	root, text := t.TempDir(), load.Lines(1<<20)
	follower, now := NewFollower(root, custom...), faultlist.Now{Monotonic: time.Now(), Wall: time.Now()}
	_, _ = follower.Read(now) // it finds no folder, so the log is a new one
	testutil.Must(t, os.MkdirAll(filepath.Join(root, Dir), 0o700))
	testutil.Must(t, os.WriteFile(filepath.Join(root, Dir, name), text, 0o600))
	return func() {
		for _, log := range follower.files {
			log.Offset = 0
		}
		result, err := follower.Read(now)
		if err != nil || len(result.Faults) > 0 != load.Matches {
			t.Fatalf("%s: %d faults, and the error %v", load.Name, len(result.Faults), err)
		}
	}, bytes.Count(text, []byte("\n"))
}

func TestALineAllocatesNothingUnlessItHasANewWord(t *testing.T) {
	for _, load := range logload.All {
		if load.Name == "distinct-faults" {
			continue
		}
		read, lines := rereader(t, load, signature.Custom{Name: "hot", Pattern: `tray \d+ overheated`})
		if allocations := int(testing.AllocsPerRun(1, read)); allocations > lines/20 {
			t.Errorf("%s: %d allocations for %d lines", load.Name, allocations, lines)
		}
	}
}

// processorTime is the user and system time of this process. Other work on the machine changes it less
// than the time of day.
func processorTime(b *testing.B) time.Duration {
	b.Helper()
	var usage syscall.Rusage
	testutil.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// Each operation reads 1 MiB from a file, so its time is the cost of a second in which a job logs that much.
func BenchmarkRead(b *testing.B) {
	run := func(name string, load logload.Load, custom ...signature.Custom) {
		b.Run(name, func(b *testing.B) {
			read, _ := rereader(b, load, custom...)
			b.ReportAllocs()
			before := processorTime(b)
			for b.Loop() {
				read()
			}
			b.ReportMetric(float64(processorTime(b)-before)/float64(time.Millisecond)/float64(b.N), "cpu-ms/MiB")
		})
	}
	for _, load := range logload.All {
		run(load.Name, load)
	}
	errorLines := logload.All[1]
	run("errors-and-a-pattern-with-long-text", errorLines, signature.Custom{Name: "a", Pattern: `tray \d+ overheated`})
	run("errors-and-a-pattern-with-short-text", errorLines, signature.Custom{Name: "a", Pattern: `tray \d+ hot`})
	run("errors-and-a-pattern-without-text", errorLines, signature.Custom{Name: "a", Pattern: `[x-z]{3}\d`})
}
