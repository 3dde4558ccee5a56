package holders

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/fleetmon/fleetmon/internal/testkit"
)

func spawn(t *testing.T, root, pid, program string, open ...string) {
	t.Helper()
	dir := filepath.Join(root, "proc", pid)
	testkit.Must(t, os.MkdirAll(dir+"/fd", 0o700))
	testkit.Must(t, os.WriteFile(dir+"/comm", []byte(program+"\n"), 0o600))
	for i, target := range open {
		testkit.Must(t, os.Symlink(target, fmt.Sprint(dir, "/fd/", i)))
	}
}

func found(t *testing.T, f *Finder) (lines []string) {
	t.Helper()
	holders, err := f.Read()
	testkit.Must(t, err)
	for _, h := range holders {
		lines = append(lines, fmt.Sprint(h.Pid, " ", h.Program, " ", h.Nodes))
	}
	return lines
}

func TestFindsHolders(t *testing.T) {
	root := t.TempDir()
	spawn(t, root, "1", "init", "/dev/null", "/dev/vfio/vfio", "/tmp/dev/accel0")
	spawn(t, root, "90", "train", "/dev/vfio/12", "/dev/vfio/12", "/dev/accel3 (deleted)")
	spawn(t, root, "100", "forked worker", "/dev/vfio/12")
	spawn(t, root, "200", "\x1b[2J\xff", "/dev/vfio/0")
	testkit.Must(t, os.Mkdir(filepath.Join(root, "proc/300"), 0o700)) // it exits during the walk
	testkit.Equal(t, "holders", found(t, NewFinder(root)), []string{"90 train [/dev/accel3 /dev/vfio/12]", `200 \x1b[2J\xff [/dev/vfio/0]`})
}

func TestWalksProcOnlyNowAndThen(t *testing.T) {
	root := t.TempDir()
	spawn(t, root, "1", "init")
	f := NewFinder(root)
	testkit.Equal(t, "at first", found(t, f), nil)
	spawn(t, root, "7", "a", "/dev/accel0")
	for range scanEvery - 1 {
		testkit.Equal(t, "between walks", found(t, f), nil)
	}
	testkit.Equal(t, "at the next walk", found(t, f), []string{"7 a [/dev/accel0]"})

	testkit.Must(t, os.RemoveAll(filepath.Join(root, "proc/7")))
	spawn(t, root, "8", "b", "/dev/accel0")
	testkit.Equal(t, "when a holder has gone", found(t, f), []string{"8 b [/dev/accel0]"})

	spawn(t, root, "9", "c", "/dev/accel1")
	f.Rescan()
	testkit.Equal(t, "on request", found(t, f), []string{"8 b [/dev/accel0]", "9 c [/dev/accel1]"})
}

func TestHiddenProcessesAreDenied(t *testing.T) {
	root := t.TempDir()
	spawn(t, root, "self", "agent")
	f := NewFinder(root)
	for range 2 {
		if _, err := f.Read(); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("got %v", err)
		}
	}
}
