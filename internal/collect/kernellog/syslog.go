package kernellog

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/fleetmon/fleetmon/internal/collect/faultlist"
	"github.com/fleetmon/fleetmon/internal/collect/hostio/tail"
)

const syslogFile = "var/log/kern.log"

// syslog reads the copy of the kernel's log that rsyslog keeps.
type syslog struct {
	root  string
	files tail.Set
	// readable says that the file was opened once. Until then a file with nothing new could pass for one that was read.
	readable bool
	// zone is the host's time zone. It is nil until a line needs it.
	zone *time.Location
}

func newSyslog(root string) syslog {
	return syslog{root: root, files: tail.Set{MaxBacklog: maxBacklog}}
}

// read hands take the kernel's new lines. The error is fs.ErrNotExist if there is no such log.
func (s *syslog) read(now faultlist.Now, take func(record)) error {
	name := filepath.Join(s.root, syslogFile)
	var entries []tail.Entry
	var err error
	// The last lines before a rotation are in the older file. The newer may not have been created yet.
	for _, name := range []string{name + ".1", name} {
		var info fs.FileInfo
		if info, err = os.Lstat(name); err == nil && info.Mode().IsRegular() {
			entries = append(entries, tail.Entry{Name: filepath.Base(name), Info: info})
		}
	}
	if len(entries) == 0 || err != nil && !s.readable {
		return cmp.Or(err, fs.ErrNotExist)
	}
	if !s.readable {
		if err := checkReadable(name); err != nil {
			return err
		}
		s.readable = true
	}

	var file *tail.File
	var head []byte
	locate := func() place {
		// No line is newer than its file, also if the time zone is not the one that was assumed.
		age := max(s.ageOf(head, now.Wall), now.Wall.Sub(file.Info.ModTime()))
		return place{file: "/" + syslogFile, fileID: file.ID(), endOffset: uint64(file.Offset), age: age}
	}
	since := now.Wall.Add(-faultlist.ListFor)
	return readFiles(&s.files, filepath.Dir(name), entries, since, func(f *tail.File, line []byte) {
		var text []byte
		var ok bool
		if head, text, ok = parseSyslog(line); ok {
			file = f
			take(record{text, locate})
		}
	})
}

// parseSyslog splits "STAMP HOST kernel: [UPTIME] TEXT", in which the uptime may be missing.
// head has the stamp and the host. Another program's line is refused, even if it quotes the kernel.
func parseSyslog(line []byte) (head, text []byte, ok bool) {
	tag, text, _ := bytes.Cut(line, []byte(": "))
	head, ok = bytes.CutSuffix(tag, []byte("kernel"))
	ok = ok && (len(head) == 0 || head[len(head)-1] == ' ')
	// A kernel may also put the thread in brackets.
	for text = bytes.TrimSpace(text); len(text) > 0 && text[0] == '['; {
		inside, rest, closed := bytes.Cut(text[1:], []byte("]"))
		if !closed || len(bytes.Trim(inside, " .0123456789CT")) > 0 {
			break
		}
		text = bytes.TrimSpace(rest)
	}
	return head, text, ok
}

// ageOf reads a stamp in RFC 3339, or the older kind, which has no year and no zone. It returns 0 for any other.
func (s *syslog) ageOf(head []byte, now time.Time) time.Duration {
	first, _, _ := bytes.Cut(head, []byte(" "))
	if at, err := time.Parse(time.RFC3339, string(first)); err == nil {
		return now.Sub(at)
	}
	at, err := time.Parse(time.Stamp, string(head[:min(len(head), len(time.Stamp))]))
	if err != nil {
		return 0
	}
	if s.zone == nil {
		s.zone = hostZone(s.root)
	}
	// The year is the latest that does not put the line more than a day ahead.
	for year := now.Year() + 1; ; year-- {
		age := now.Sub(time.Date(year, at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), 0, s.zone))
		if age > -24*time.Hour {
			return age
		}
	}
}

// hostZone reads the host's time zone. If it cannot, it returns the agent's own.
func hostZone(root string) *time.Location {
	name := filepath.Join(root, "etc/localtime")
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Size() < 1<<20 {
		data, _ := os.ReadFile(name) // no data is no zone
		if zone, err := time.LoadLocationFromTZData("host", data); err == nil {
			return zone
		}
	}
	return time.Local
}

// readFiles reads the new lines of some files in one folder. It opens nothing if none has changed.
func readFiles(set *tail.Set, dir string, entries []tail.Entry, since time.Time, take func(*tail.File, []byte)) error {
	if !slices.ContainsFunc(entries, set.MayHaveNewLines) {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	_, err = set.Read(root, entries, since, readBudget, take)
	return err
}

func checkReadable(name string) error {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	return file.Close()
}
