// Package tail reads the lines that are added to log files, through renames and truncations.
// It keeps no file open between reads.
package tail

import (
	"bytes"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/fleetmon/fleetmon/internal/collect/hostio/confine"
)

// Entry is a file as it was last seen. Its name is relative to an os.Root.
type Entry struct {
	Name string
	Info fs.FileInfo
}

// Key identifies a file, and stays the same when the file is renamed.
type Key struct{ device, inode uint64 }

// Key returns the key of the entry's file.
func (e Entry) Key() Key {
	stat := e.Info.Sys().(*syscall.Stat_t)
	return Key{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on macOS
}

// File is a reader's position in one log.
type File struct {
	Entry
	// Offset is the end of the last line that was read. A caller may move it forward to skip a part.
	Offset int64

	// contentID is a hash of the inode and the first line, so it changes when a new file reuses an inode.
	// It is 0 until that line is complete. truncations counts the truncations that did not change it.
	contentID, truncations uint64
}

// Backlog is how many bytes wait to be read.
func (f *File) Backlog() int64 { return f.Info.Size() - f.Offset }

// ID stands for the file's content. It is the same after a rename, and after a restart of the agent.
func (f *File) ID() uint64 { return f.contentID + f.truncations }

// MayHaveNewLines reports whether a file that now has this size and time may hold something unread.
func (f *File) MayHaveNewLines(info fs.FileInfo) bool {
	return info.Size() != f.Offset || !info.ModTime().Equal(f.Info.ModTime())
}

// Open returns the file if it may hold something new, and else nil. restarted says that the file was truncated or
// rewritten, and will be read from its start. The error is fs.ErrNotExist if the name no longer leads to this file.
func (f *File) Open(root *os.Root) (file *os.File, restarted bool, err error) {
	info, err := root.Lstat(f.Name)
	if err != nil || !os.SameFile(info, f.Info) {
		return nil, false, fs.ErrNotExist
	}
	if !f.MayHaveNewLines(info) {
		return nil, false, nil
	}
	file, info, err = confine.Open(root, f.Name)
	if err != nil {
		return nil, false, err
	}
	f.Info = info
	restarted, err = f.checkIdentity(file)
	if err != nil {
		file.Close()
		return nil, false, err
	}
	return file, restarted, nil
}

// checkIdentity starts again at the top of a file that was truncated or rewritten.
func (f *File) checkIdentity(file *os.File) (restarted bool, err error) {
	var start [256]byte
	n, err := file.ReadAt(start[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	var contentID uint64
	if firstLine, _, complete := bytes.Cut(start[:n], []byte("\n")); complete || n == len(start) {
		hash := fnv.New64a()
		fmt.Fprintf(hash, "%d %s", f.Key().inode, firstLine)
		contentID = hash.Sum64()
	}
	switch {
	case f.contentID != 0 && contentID != f.contentID:
		f.Offset, f.truncations, restarted = 0, 0, true
	case f.Backlog() < 0:
		f.Offset, f.truncations, restarted = 0, f.truncations+1, true
	}
	f.contentID = contentID
	return restarted, nil
}

// Read hands each whole line, with its newline, to take. Offset is then at that line's end. A line that is longer
// than the buffer comes in pieces. Read stops at the end of the file, or once it has read limit bytes.
func (f *File) Read(file *os.File, buffer []byte, limit int64, take func(line []byte)) (read int64, err error) {
	for read < limit && f.Backlog() > 0 {
		n, err := file.ReadAt(buffer[:min(int64(len(buffer)), f.Backlog())], f.Offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return read, err
		}
		before := read
		for line := range bytes.Lines(buffer[:n]) {
			if line[len(line)-1] != '\n' && len(line) < len(buffer) {
				break // the rest of it is in the next chunk, or is still to be written
			}
			f.Offset += int64(len(line))
			read += int64(len(line))
			take(line)
		}
		if read == before {
			break
		}
	}
	return read, nil
}
