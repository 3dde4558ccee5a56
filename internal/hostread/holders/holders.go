// Package holders finds the processes that have accelerator nodes open.
package holders

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/fleetmon/fleetmon/internal/bus"
	"github.com/fleetmon/fleetmon/internal/hostread/sysfile"
	"github.com/fleetmon/fleetmon/internal/plaintext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// scanEvery is how many reads share one walk of /proc. The others look only at
// the processes that are known to hold something.
const scanEvery = 5

// A descriptor keeps its name, with a suffix, after the node is removed.
var nodeLink = regexp.MustCompile(`^(/dev/(?:accel|vfio/)\d{1,9})(?: \(deleted\))?$`)

var errHidden = fmt.Errorf("other users' processes are hidden in /proc: %w", fs.ErrPermission)

// Finder keeps what it found from one read to the next.
type Finder struct {
	proc      string
	known     []string // pids
	untilScan atomic.Int32
	scanErr   error
}

// NewFinder returns a finder for the host whose files are under root.
func NewFinder(root string) *Finder { return &Finder{proc: filepath.Join(root, "proc")} }

// Rescan makes the next Read walk all of /proc. It is safe to call during a Read.
func (f *Finder) Rescan() { f.untilScan.Store(0) }

// Read lists the holders by pid. With an error, there may be more than it lists.
func (f *Finder) Read() ([]*fleetv1.Holder, error) {
	if f.untilScan.Add(-1) >= 0 {
		// When a holder has gone, its successor may be there already.
		if holders, _ := f.inspect(f.known); len(holders) == len(f.known) {
			return holders, f.scanErr
		}
	}
	f.untilScan.Store(scanEvery - 1)

	pids, err := names(f.proc)
	holders, denied := f.inspect(pids)
	if slices.Contains(pids, "self") && !slices.Contains(pids, "1") {
		denied = errHidden
	}
	f.scanErr = cmp.Or(err, denied)
	f.known = f.known[:0]
	for _, holder := range holders {
		f.known = append(f.known, strconv.Itoa(int(holder.Pid)))
	}
	return holders, f.scanErr
}

func (f *Finder) inspect(pids []string) (holders []*fleetv1.Holder, denied error) {
	for _, name := range pids {
		pid, err := strconv.ParseUint(name, 10, 31)
		if err != nil {
			continue
		}
		nodes, err := openNodes(filepath.Join(f.proc, name, "fd"))
		// Any other error means that the process has just exited.
		if errors.Is(err, fs.ErrPermission) {
			denied = errHidden
		}
		if len(nodes) > 0 {
			program, _ := sysfile.Read(f.proc, name, "comm") // the pid alone is still worth having
			holders = append(holders, &fleetv1.Holder{Pid: uint32(pid), Program: plaintext.Clip(program, bus.MaxNameBytes), Nodes: nodes})
		}
	}
	slices.SortFunc(holders, func(a, b *fleetv1.Holder) int { return cmp.Compare(a.Pid, b.Pid) })
	return firstOfEachNode(holders), denied
}

// firstOfEachNode keeps the lowest pid for each node. A job's forked workers
// inherit its descriptors, and there can be hundreds of them.
func firstOfEachNode(holders []*fleetv1.Holder) []*fleetv1.Holder {
	taken := map[string]bool{}
	return slices.DeleteFunc(holders, func(holder *fleetv1.Holder) bool {
		holder.Nodes = slices.DeleteFunc(holder.Nodes, func(node string) bool {
			drop := taken[node] || len(taken) == bus.MaxHolders
			if !drop {
				taken[node] = true
			}
			return drop
		})
		return len(holder.Nodes) == 0
	})
}

func openNodes(dir string) ([]string, error) {
	descriptors, err := names(dir)
	var nodes []string
	for _, descriptor := range descriptors {
		target, err := os.Readlink(filepath.Join(dir, descriptor))
		if errors.Is(err, fs.ErrPermission) {
			return nodes, err
		}
		if !strings.HasPrefix(target, "/dev/") {
			continue
		}
		if match := nodeLink.FindStringSubmatch(target); match != nil {
			nodes = append(nodes, match[1])
		}
	}
	slices.Sort(nodes)
	return nodes, err
}

func names(dir string) ([]string, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(0)
}
