// Package holders finds the processes that have accelerator nodes, or libtpu's lock file, open.
//
// The only way to tell is to read every process's descriptors, which on a busy host takes a hundred thousand
// system calls. So while every node has a known holder, only those holders are checked. Otherwise a new
// process is scanned at once, and then less and less often, since a job opens its chips soon after it starts.
package holders

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fleetmon/fleetmon/internal/accel/tpu"
	"github.com/fleetmon/fleetmon/internal/collect/pci"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// maxScanInterval is the longest time between two scans of a process's descriptors.
const maxScanInterval = 30 * time.Second

// A descriptor keeps its name, with a suffix, after the node is removed.
var nodeLink = regexp.MustCompile(`^(/dev/(?:accel|vfio/|vfio/noiommu-|vfio/devices/vfio)\d{1,9})(?: \(deleted\))?$`)

var errHidden = fmt.Errorf("other users' processes are hidden in /proc: %w", fs.ErrPermission)

// Found is the result of a Read. The holders are sorted by pid.
type Found struct {
	Holders []*fleetv1.Holder
	// PodAddrs has an address of each holder that has a network of its own.
	PodAddrs []netip.Addr
	// Coordinator is the megascale coordinator of the first holder that has one.
	Coordinator string
	// LockFile is nil if there is none, or if it belongs to the job that holds the chips.
	LockFile *fleetv1.LockFile
}

// Finder finds the holders. It remembers the processes from one Read to the next.
type Finder struct {
	root      string
	processes map[int]*process
	holding   map[int]*process // those of them that have nodes or the lock file open
	lock      lockFile
	nodes     atomic.Pointer[[]string]
	rescan    atomic.Bool
}

type process struct {
	due         time.Time
	wait        time.Duration
	hidden      bool
	open        map[string]string // nodes and the lock file, by descriptor
	name        *name
	description *description
}

// NewFinder returns a finder for the host whose files are under root.
func NewFinder(root string) *Finder {
	return &Finder{root: root, holding: map[int]*process{}}
}

// Rescan makes the next Read look at every process. It is safe to call during a Read.
func (f *Finder) Rescan() { f.rescan.Store(true) }

// SetNodes says which nodes there are to be held. It is safe to call during a Read.
func (f *Finder) SetNodes(nodes []string) { f.nodes.Store(&nodes) }

// Read lists the holders. With an error, there may be more than it lists.
func (f *Finder) Read(now time.Time) (Found, error) {
	scanAll := f.rescan.Swap(false)
	for pid, p := range f.holding {
		for descriptor, node := range p.open {
			if is, _ := f.nodeAt(pid, descriptor); is != node {
				// The process has closed it. A child of the process, or the next job, may have it now.
				scanAll = true
				f.scan(pid, p)
				break
			}
		}
	}
	var err error
	if !f.allHeld() {
		f.lock.refresh(f.root)
		err = f.walk(now, scanAll, f.unknownLockers())
	}
	found := f.found()
	found.LockFile = f.foundLock()
	return found, err
}

func (f *Finder) allHeld() bool {
	nodes := f.nodes.Load()
	if nodes == nil {
		return false
	}
	held := map[string]bool{}
	for _, p := range f.holding {
		for _, node := range p.open {
			held[node] = true
		}
	}
	return !slices.ContainsFunc(*nodes, func(node string) bool { return !held[node] })
}

// walk scans the processes that are due, and those in scanNow.
func (f *Finder) walk(now time.Time, scanAll bool, scanNow []int) error {
	entries, err := names(filepath.Join(f.root, "proc"))
	if err != nil {
		return err
	}
	before := f.processes
	f.processes = make(map[int]*process, len(entries))
	for _, entry := range entries {
		pid, notPID := strconv.Atoi(entry)
		if notPID != nil {
			continue
		}
		p := cmp.Or(before[pid], f.holding[pid])
		if p == nil {
			p = &process{}
		}
		// A holder opens its nodes one after another.
		if due := !now.Before(p.due); due || scanAll || len(p.open) > 0 || slices.Contains(scanNow, pid) {
			f.scan(pid, p)
			if before == nil {
				// Spread the next scans of the processes that were there at the start over the whole interval.
				p.wait = maxScanInterval
				p.due = now.Add(maxScanInterval * time.Duration(1+pid%30) / 30)
			} else if due {
				p.wait = min(p.wait*3/2+time.Second/2, maxScanInterval)
				p.due = now.Add(p.wait)
			}
		}
		f.processes[pid] = p
		if p.hidden {
			err = errHidden
		}
	}
	if slices.Contains(entries, "self") && f.processes[1] == nil {
		return errHidden
	}
	return err
}

// scan reads a process's descriptors. Any error other than a denied permission means that it has just exited.
func (f *Finder) scan(pid int, p *process) {
	p.open = nil
	descriptors, err := names(f.path(pid, "fd"))
	for i := 0; i < len(descriptors) && !errors.Is(err, fs.ErrPermission); i++ {
		var node string
		node, err = f.nodeAt(pid, descriptors[i])
		if node != "" {
			if p.open == nil {
				p.open = map[string]string{}
			}
			p.open[descriptors[i]] = node
		}
	}
	p.hidden = errors.Is(err, fs.ErrPermission)
	if len(p.open) > 0 {
		f.holding[pid] = p
		// Name it now, even if it will not be listed yet. Its parent may be gone by then.
		if p.name == nil {
			p.name = f.nameOf(pid)
		}
	} else {
		p.name, p.description = nil, nil
		delete(f.holding, pid)
	}
}

// nodeAt gives the node of the chip that a descriptor holds, or the path of the lock file, or nothing.
func (f *Finder) nodeAt(pid int, descriptor string) (string, error) {
	target, err := os.Readlink(f.path(pid, "fd/"+descriptor))
	if strings.HasPrefix(target, "/dev/") {
		if match := nodeLink.FindStringSubmatch(target); match != nil {
			return pci.ChipNode(f.root, match[1]), nil
		}
	}
	if f.lock.is(target) {
		return tpu.LockFile, nil
	}
	return "", err
}

// found lists the holders. Each node is listed under its lowest pid only, since a job's
// forked workers inherit its descriptors, and there can be hundreds of them.
func (f *Finder) found() (found Found) {
	taken := map[string]bool{}
	for _, pid := range slices.Sorted(maps.Keys(f.holding)) {
		p := f.holding[pid]
		var nodes []string
		for _, node := range slices.Sorted(maps.Values(p.open)) {
			if node != tpu.LockFile && !taken[node] && len(taken) < transport.MaxHolders {
				taken[node] = true
				nodes = append(nodes, node)
			}
		}
		if len(nodes) == 0 {
			continue
		}
		found.Holders = append(found.Holders, f.holder(pid, p, nodes))
		found.Coordinator = cmp.Or(found.Coordinator, p.description.coordinator)
		if addr := p.description.addr; addr.IsValid() && !slices.Contains(found.PodAddrs, addr) {
			found.PodAddrs = append(found.PodAddrs, addr)
		}
	}
	return found
}

// holder puts a process in the form that reports carry.
func (f *Finder) holder(pid int, p *process, nodes []string) *fleetv1.Holder {
	if p.description == nil {
		p.description = f.describe(pid)
	}
	f.refreshTitle(pid, p.name)
	return p.description.holder(pid, p.name, nodes)
}

func (f *Finder) path(pid int, name string) string {
	return f.root + "/proc/" + strconv.Itoa(pid) + "/" + name
}

func names(dir string) ([]string, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(0)
}
