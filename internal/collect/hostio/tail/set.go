package tail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// ErrBehind is the error of a read that used up its budget before the end of the logs.
var ErrBehind = fmt.Errorf("the logs are still being read: %w", context.DeadlineExceeded)

// bufferBytes is the size of one read of a Set, and so its longest line.
const bufferBytes = 64 << 10

// Set follows a few logs that are rotated by renaming.
type Set struct {
	// MaxBacklog is the most of one log that waits to be read. What comes before it is skipped.
	MaxBacklog int64

	files  map[Key]*File
	buffer []byte
}

// Read hands take the new lines of the listed files, in their order, and forgets all other files. A file that
// is new to the set is read from its start, unless it was last written before since.
// Read stops after about limit bytes.
func (s *Set) Read(
	root *os.Root, listed []Entry, since time.Time, limit int64, take func(*File, []byte),
) (read int64, err error) {
	known := s.files
	s.files = make(map[Key]*File, len(listed))
	for _, entry := range listed {
		log := cmp.Or(s.files[entry.Key()], known[entry.Key()])
		if log == nil {
			log = &File{Entry: entry}
			if entry.Info.ModTime().Before(since) {
				log.Offset = entry.Info.Size()
			}
		}
		log.Name = entry.Name
		s.files[entry.Key()] = log
		if !log.MayHaveNewLines(entry.Info) {
			continue
		}
		n, readErr := s.readOne(root, log, limit-read, take)
		read += n
		if !errors.Is(readErr, fs.ErrNotExist) { // else it was just renamed, and the next listing has it
			err = cmp.Or(err, readErr)
		}
	}
	return read, err
}

func (s *Set) readOne(root *os.Root, log *File, limit int64, take func(*File, []byte)) (read int64, err error) {
	file, _, err := log.Open(root)
	if file == nil {
		return 0, err
	}
	defer file.Close()
	if s.buffer == nil {
		s.buffer = make([]byte, bufferBytes)
	}
	log.Offset += max(0, log.Backlog()-s.MaxBacklog)
	read, err = log.Read(file, s.buffer, limit, func(line []byte) { take(log, line) })
	if err == nil && read >= limit && log.Backlog() > 0 {
		err = ErrBehind
	}
	return read, err
}

// MayHaveNewLines reports whether Read would open a listed file.
func (s *Set) MayHaveNewLines(entry Entry) bool {
	log := s.files[entry.Key()]
	return log == nil || log.MayHaveNewLines(entry.Info)
}

// ReleaseBuffer frees the set's memory for reading, and keeps its positions.
func (s *Set) ReleaseBuffer() { s.buffer = nil }
