package holders

import (
	"bufio"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/fleetmon/fleetmon/internal/accel/tpu"
	"github.com/fleetmon/fleetmon/internal/collect/hostio/sysfile"
	"github.com/fleetmon/fleetmon/internal/collect/machine"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// maxLocksBytes is how much of /proc/locks is read: some thousands of locks.
const maxLocksBytes = 256 << 10

// lockFile is the host's copy of libtpu's lock file, as last seen. The agent never opens it: to test
// the lock by taking it would fail a job that starts in that instant.
type lockFile struct {
	exists bool
	inode  uint64
	uid    uint32
	owner  string
	// realPath is its path with links resolved, which is how a descriptor names it.
	realPath string
}

// refresh brings l up to date.
func (l *lockFile) refresh(root string) {
	path := filepath.Join(root, tpu.LockFile)
	var stat syscall.Stat_t
	if syscall.Lstat(path, &stat) != nil {
		*l = lockFile{}
		return
	}
	if l.exists && l.inode == stat.Ino && l.uid == stat.Uid {
		return
	}
	*l = lockFile{exists: true, inode: stat.Ino, uid: stat.Uid}
	l.owner = plaintext.Clip(machine.UserName(root, strconv.FormatUint(uint64(stat.Uid), 10)), transport.MaxNameBytes)
	// Any user can put a link in the file's place, so only the folder is resolved.
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		l.realPath = filepath.Join(dir, filepath.Base(path))
	}
}

// is reports whether a descriptor's target is the lock file, be it the host's or a container's.
// One that has been removed does not count, as the next job makes a new one.
func (l *lockFile) is(target string) bool {
	return target == tpu.LockFile || target != "" && target == l.realPath
}

func (p *process) hasLockFile() bool {
	for _, path := range p.open {
		if path == tpu.LockFile {
			return true
		}
	}
	return false
}

func (p *process) hasNode() bool {
	for _, path := range p.open {
		if path != tpu.LockFile {
			return true
		}
	}
	return false
}

// unknownLockers lists the processes that may have locked the file, unless one is known to have it open. So an old
// process, such as a notebook, is found as soon as it loads libtpu, and not at its next turn to be scanned.
func (f *Finder) unknownLockers() []int {
	if !f.lock.exists {
		return nil
	}
	for _, p := range f.holding {
		if p.hasLockFile() {
			return nil
		}
	}
	locks, err := sysfile.Open(f.root, "proc/locks")
	if err != nil {
		return nil
	}
	defer locks.Close()
	return lockersOf(f.lock.inode, io.LimitReader(locks, maxLocksBytes))
}

// lockersOf finds an inode's pids in /proc/locks, whose lines are like
// "1: POSIX  ADVISORY  WRITE 555 08:01:1234 0 EOF".
// It ignores the device, which on some file systems is not the one that stat gives.
func lockersOf(inode uint64, locks io.Reader) (pids []int) {
	suffix := ":" + strconv.FormatUint(inode, 10)
	for lines := bufio.NewScanner(locks); lines.Scan(); {
		if fields := strings.Fields(lines.Text()); len(fields) > 5 && strings.HasSuffix(fields[5], suffix) {
			if pid, err := strconv.Atoi(fields[4]); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// foundLock describes the lock file, unless there is none or it belongs to the job that holds the chips.
func (f *Finder) foundLock() *fleetv1.LockFile {
	for _, p := range f.holding {
		if p.hasLockFile() && p.hasNode() {
			return nil
		}
	}
	var holders []*fleetv1.Holder
	for _, pid := range slices.Sorted(maps.Keys(f.holding)) {
		if p := f.holding[pid]; p.hasLockFile() && len(holders) < transport.MaxLockHolders {
			holders = append(holders, f.holder(pid, p, nil))
		}
	}
	if len(holders) == 0 && (!f.lock.exists || f.allHeld()) {
		return nil
	}
	return &fleetv1.LockFile{Owner: f.lock.owner, Holders: holders}
}
