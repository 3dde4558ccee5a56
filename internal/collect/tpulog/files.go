package tpulog

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/fleetmon/fleetmon/internal/collect/hostio/confine"
	"github.com/fleetmon/fleetmon/internal/collect/hostio/tail"
	"github.com/fleetmon/fleetmon/internal/collect/source"
)

// Dir is where libtpu writes, below the host's root.
const Dir = "tmp/tpu_logs"

// maxEntries limits the directory entries that are listed, in all folders together.
const maxEntries = 20_000

// openDir opens the log folder. It refuses a symbolic link in its place, which any user could have put there.
func openDir(hostRoot string) (*os.Root, error) {
	dir := filepath.Join(hostRoot, Dir)
	seen, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, source.Absent("there is no /" + Dir)
	} else if err != nil {
		return nil, err
	}
	if seen.IsDir() {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return nil, err
		}
		if opened, err := root.Stat("."); err == nil && os.SameFile(seen, opened) {
			return root, nil
		}
		root.Close()
	}
	return nil, errors.New("/" + Dir + " is not a plain folder")
}

func ownerID(log tail.Entry) uint32 { return log.Info.Sys().(*syscall.Stat_t).Uid }

// list finds the INFO logs in the folder and, as on GKE, one level below. They include the warnings
// and errors. tpu_driver.INFO is usually a link to the current log, which is found under its own name.
func list(root *os.Root) (logs []tail.Entry, err error) {
	budget := maxEntries
	for dirs := []string{"."}; len(dirs) > 0 && budget > 0; dirs = dirs[1:] {
		entries, readErr := confine.ReadDir(root, dirs[0], budget)
		if !errors.Is(readErr, fs.ErrNotExist) && !errors.Is(readErr, io.EOF) {
			err = cmp.Or(err, readErr)
		}
		budget -= len(entries)
		for _, entry := range entries {
			name := path.Join(dirs[0], entry.Name())
			switch {
			case entry.IsDir() && dirs[0] == ".":
				dirs = append(dirs, name)
			case entry.Type().IsRegular() && strings.HasPrefix(entry.Name(), "tpu_driver.") &&
				strings.Contains(entry.Name(), ".INFO"):
				if info, err := root.Lstat(name); err == nil {
					logs = append(logs, tail.Entry{Name: name, Info: info})
				}
			}
		}
	}
	if budget <= 0 {
		err = errors.New("/" + Dir + " holds too many files to read them all")
	}
	return logs, err
}
