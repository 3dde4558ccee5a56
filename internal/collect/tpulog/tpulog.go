// Package tpulog follows libtpu's logs for the lines that tell of a fault. On v5e
// and later they may be the only sign of a bad chip.
//
// A line is identified by its file and offset. Time stamps decide nothing about
// a line that is written while the agent runs.
package tpulog

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/collect/faultlist"
	"github.com/fleetmon/fleetmon/internal/collect/hostio/tail"
	"github.com/fleetmon/fleetmon/internal/collect/source"
	"github.com/fleetmon/fleetmon/internal/signature"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// readBudget is the most that one Read takes from all logs together.
	readBudget = 16 << 20
	// maxBacklog is the most of one log that waits to be read. What comes before it is skipped.
	maxBacklog = 256 << 20

	// A folder with up to fewLogs is listed in every Read, and a fuller one every listEvery.
	fewLogs   = 32
	listEvery = 3 * time.Second
)

// Result holds the recent faults in the logs.
type Result struct {
	Faults []*fleetv1.LogFault
	// SkippedBytes is how much was passed over in the last half hour.
	SkippedBytes uint64
}

// Follower reads the logs incrementally. It is for one goroutine.
type Follower struct {
	hostRoot string
	matcher  *signature.Matcher
	faults   faultlist.List
	// chunk is the buffer of all reads. It is nil until the first.
	chunk []byte
	// withMessages lists the logs that were given a messages field, oldest first.
	withMessages []*logFile

	files    map[tail.Key]*logFile
	listedAt time.Time
	listErr  error
	// listedOnce says that some listing was complete, so that a file that appears later was
	// created while the agent ran.
	listedOnce bool

	skippedBytes  uint64
	lastSkippedAt time.Time
	// skippedNew says that some of those bytes were written while the agent ran.
	skippedNew bool
}

// NewFollower returns a follower of the host whose files are under root.
func NewFollower(hostRoot string, custom ...signature.Custom) *Follower {
	return &Follower{hostRoot: hostRoot, matcher: signature.NewMatcher(signature.Libtpu, custom)}
}

// Read reads what is new in each log. Its result is valid even with an error, which
// means that there may be more faults.
func (f *Follower) Read(now faultlist.Now) (Result, error) {
	if now.Monotonic.Sub(f.lastSkippedAt) > faultlist.ListFor {
		f.skippedBytes, f.skippedNew = 0, false
	}
	err := f.readAll(now)
	if f.skippedNew && (err == nil || source.IsAbsent(err)) {
		err = errors.New("a log grew faster than it could be read, and a part of it was skipped")
	}
	return Result{Faults: f.faults.Report(now), SkippedBytes: f.skippedBytes}, err
}

func (f *Follower) readAll(now faultlist.Now) error {
	root, err := openDir(f.hostRoot)
	if source.IsAbsent(err) {
		f.files, f.listedOnce = nil, true
	}
	if err != nil {
		return err
	}
	defer root.Close()

	relisted := len(f.files) <= fewLogs || now.Monotonic.Sub(f.listedAt) >= listEvery
	var due []*logFile
	if relisted {
		due = f.relist(root, now)
	} else {
		due = f.newest()
	}
	// The shortest backlog goes first, so that a flood in one log does not hold up the others.
	slices.SortFunc(due, func(a, b *logFile) int {
		return cmp.Or(cmp.Compare(a.Backlog(), b.Backlog()), cmp.Compare(a.Name, b.Name))
	})

	err = f.listErr
	budget := int64(readBudget)
	for _, log := range due {
		read, readErr := f.readOne(root, log, budget, now.Monotonic)
		budget -= read
		switch {
		case errors.Is(readErr, fs.ErrNotExist): // it was renamed or removed
			f.listedAt = time.Time{}
		case readErr != nil:
			err = cmp.Or(err, readErr)
		case budget <= 0 && log.Backlog() > 0:
			f.listedAt = time.Time{}
			err = cmp.Or(err, tail.ErrBehind)
		}
	}
	return err
}

// relist brings the set of files up to date, and returns those that may hold something new.
func (f *Follower) relist(root *os.Root, now faultlist.Now) (changed []*logFile) {
	var listed []tail.Entry
	listed, f.listErr = list(root)
	f.listedAt = now.Monotonic
	known := f.files
	if f.listErr == nil || known == nil { // else a file that is missing from the list may still be there
		f.files = make(map[tail.Key]*logFile, len(listed))
	}
	seen := map[tail.Key]bool{}
	for _, entry := range listed {
		if seen[entry.Key()] { // a second name for one file
			continue
		}
		seen[entry.Key()] = true
		log := known[entry.Key()]
		if log == nil {
			log = f.startFollowing(entry, now)
		}
		f.files[entry.Key()] = log
		log.Name = entry.Name
		if log.MayHaveNewLines(entry.Info) {
			changed = append(changed, log)
		}
	}
	f.listedOnce = f.listedOnce || f.listErr == nil
	return changed
}

func (f *Follower) startFollowing(entry tail.Entry, now faultlist.Now) *logFile {
	log := &logFile{File: tail.File{Entry: entry}}
	if f.listedOnce {
		return log
	}
	// A file from the future was written before the clock was set back, perhaps a moment ago.
	age := max(0, now.Wall.Round(0).Sub(entry.Info.ModTime()))
	log.history = history{bytes: entry.Info.Size(), endedAt: now.Monotonic.Add(-age)}
	if age > f.faults.Longest() {
		log.Offset = log.history.bytes
	}
	return log
}

// newest returns the few logs that are looked at between two listings of a full folder.
func (f *Follower) newest() []*logFile {
	logs := make([]*logFile, 0, len(f.files))
	for _, log := range f.files {
		logs = append(logs, log)
	}
	slices.SortFunc(logs, func(a, b *logFile) int { return b.Info.ModTime().Compare(a.Info.ModTime()) })
	return logs[:min(len(logs), fewLogs)]
}

func (f *Follower) readOne(root *os.Root, log *logFile, budget int64, now time.Time) (read int64, err error) {
	if f.chunk == nil {
		f.chunk = make([]byte, chunkBytes)
	}
	file, err := log.open(root, f.chunk)
	if file == nil {
		return 0, err
	}
	defer file.Close()

	if excess := log.Backlog() - maxBacklog; excess > 0 {
		log.Offset += excess
		log.messages = nil
		f.skippedBytes += uint64(excess)
		f.lastSkippedAt = now
		f.skippedNew = f.skippedNew || log.Offset > log.history.bytes
	}
	return log.Read(file, f.chunk, budget, func(line []byte) { f.takeLine(log, line, now) })
}
