// Package tpulog follows libtpu's logs for the lines that tell of a fault. On v5e
// and later they may be the only sign of a bad chip.
package tpulog

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/bus"
	"github.com/fleetmon/fleetmon/internal/hostread/confine"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// memory is how long a fault is reported. It usually kills the job, so the
	// line is all that is left of it.
	memory = 30 * time.Minute
	// step is the most that one Read takes from one file, and the longest line.
	step = 256 << 10
	// maxBacklog is how far a file may run ahead before its middle is skipped. A
	// fault is mostly the last thing that a job logs.
	maxBacklog = 8 * step
	listEvery  = 3 * time.Second
)

// Follower keeps its place in each log. It is for one goroutine.
type Follower struct {
	hostRoot string
	files    []*file
	listed   time.Time
	listErr  error
	faults   []*sighting
}

type file struct {
	found
	offset int64
	// old is how much of it was written before it was first seen, at times that only its lines tell.
	old int64
	// open is the last fault, while a later line may still add its location.
	open *sighting
}

type sighting struct {
	fault
	count uint32
	last  time.Time
}

// NewFollower returns a follower of the host whose files are under root.
func NewFollower(hostRoot string) *Follower { return &Follower{hostRoot: hostRoot} }

// Read takes one step in each log, and returns the recent faults, also beside an error.
func (f *Follower) Read(now time.Time) ([]*fleetv1.LogFault, error) {
	err := f.advance(now)
	f.faults = slices.DeleteFunc(f.faults, func(s *sighting) bool { return now.Sub(s.last) > memory })
	var faults []*fleetv1.LogFault
	for _, s := range f.faults {
		faults = append(faults, &fleetv1.LogFault{
			Kind: s.kind, Errors: s.errors, Node: s.node, Location: s.location, Peer: s.peer, Count: s.count, LastUnixMs: s.last.UnixMilli(),
		})
	}
	return faults, err
}

// Behind reports whether the last Read left something for the next.
func (f *Follower) Behind() bool {
	return slices.ContainsFunc(f.files, func(log *file) bool { return log.info.Size()-log.offset >= step })
}

func (f *Follower) advance(now time.Time) error {
	root, err := openDir(f.hostRoot)
	if err != nil {
		return err
	}
	defer root.Close()
	if now.Sub(f.listed) >= listEvery {
		f.relist(root, now)
	}
	err = f.listErr
	for _, log := range f.files {
		if readErr := f.readOn(root, log, now); errors.Is(readErr, fs.ErrNotExist) {
			f.listed = time.Time{} // it was renamed or removed
		} else {
			err = cmp.Or(err, readErr)
		}
	}
	return err
}

// relist knows a file by its inode, so one that was renamed is not read twice.
func (f *Follower) relist(root *os.Root, now time.Time) {
	var logs []found
	logs, f.listErr = list(root)
	known := f.files
	f.files, f.listed = nil, now
	for _, log := range logs {
		next := &file{found: log, old: log.info.Size()}
		if i := slices.IndexFunc(known, func(k *file) bool { return os.SameFile(k.info, log.info) }); i >= 0 {
			next, known[i].name = known[i], log.name
		} else if now.Sub(log.info.ModTime()) > memory {
			next.offset = next.old
		}
		f.files = append(f.files, next)
	}
}

func (f *Follower) readOn(root *os.Root, log *file, now time.Time) error {
	if info, err := root.Lstat(log.name); err != nil || !os.SameFile(info, log.info) {
		return fs.ErrNotExist
	} else if info.Size() == log.offset {
		return nil
	}
	opened, info, err := confine.Open(root, log.name)
	if err != nil {
		return err
	}
	defer opened.Close()
	if log.info = info; info.Size() < log.offset {
		log.offset, log.old = 0, 0 // truncated
	}
	log.offset = max(log.offset, info.Size()-maxBacklog)

	chunk := make([]byte, min(step, info.Size()-log.offset))
	n, err := opened.ReadAt(chunk, log.offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for line := range bytes.Lines(chunk[:n]) {
		if line[len(line)-1] != '\n' && len(line) < step {
			break // the rest of it is still to come
		}
		f.take(log, line, now)
		log.offset += int64(len(line))
	}
	return nil
}

func (f *Follower) take(log *file, line []byte, now time.Time) {
	at, stamped := stamp(line, now)
	found, ok := match(line)
	if !ok {
		if stamped {
			log.open = nil
		} else if location := laterLocation(line); location != "" && log.open != nil && log.open.location == "" {
			found, at = log.open.fault, log.open.last
			found.location = location
			f.forget(log.open)
			log.open = f.note(found, at)
		}
		return
	}
	switch {
	case log.offset >= log.old:
		at = now
	case !stamped || at.After(now):
		// After the clock went back, the line's age is unknown. To date it now would make it news at each start.
		if at = log.info.ModTime(); at.Sub(now) > time.Minute {
			log.open = nil
			return
		}
	}
	log.open = f.note(found, at)
}

func (f *Follower) note(found fault, at time.Time) *sighting {
	i := slices.IndexFunc(f.faults, func(s *sighting) bool { return s.fault == found })
	if i < 0 {
		if len(f.faults) == bus.MaxFaults {
			// The latest of the commonest kind makes room, so that a flood hides neither another kind nor its own start.
			f.faults = slices.Delete(f.faults, f.commonest(), f.commonest()+1)
		}
		i, f.faults = len(f.faults), append(f.faults, &sighting{fault: found})
	}
	s := f.faults[i]
	if s.count++; at.After(s.last) {
		s.last = at
	}
	return s
}

func (f *Follower) forget(s *sighting) {
	if s.count--; s.count == 0 {
		f.faults = slices.DeleteFunc(f.faults, func(other *sighting) bool { return other == s })
	}
}

func (f *Follower) commonest() (index int) {
	counts := map[[2]string]int{}
	most := 0
	for i, s := range f.faults {
		key := [2]string{s.kind, s.errors}
		if counts[key]++; counts[key] >= most {
			index, most = i, counts[key]
		}
	}
	return index
}
