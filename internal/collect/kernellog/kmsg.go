package kernellog

import (
	"bytes"
	"errors"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fleetmon/fleetmon/internal/collect/faultlist"
	"github.com/fleetmon/fleetmon/internal/collect/hostio/sysfile"
	"github.com/fleetmon/fleetmon/internal/collect/hostio/tail"
)

const (
	kmsgFile = "dev/kmsg"
	// kmsgMajor and kmsgMinor are the device's numbers on every Linux.
	kmsgMajor, kmsgMinor = 1, 11

	// retryDeniedEvery is long, as a security module may log each refusal.
	retryDeniedEvery = 30 * time.Second
	// reportOverrunFor is how long the source counts as failed after records were lost.
	reportOverrunFor = time.Minute
)

// kmsg reads /dev/kmsg, which Linux describes in Documentation/ABI/testing/dev-kmsg.
// Below a host root other than /, a pipe or a growing file may stand for the device.
type kmsg struct {
	root string

	// opened is the file that was found, and nil before that. The device and a pipe are read through
	// stream, and a regular file through files.
	opened fs.FileInfo
	stream stream
	files  tail.Set

	denied    error
	deniedAt  time.Time
	overrunAt time.Time
}

func newKmsg(root string) kmsg { return kmsg{root: root, files: tail.Set{MaxBacklog: maxBacklog}} }

func (k *kmsg) close() { k.stream.close() }

// open makes sure that the log can be read. It opens no other device that has taken the log's name.
func (k *kmsg) open(now time.Time) error {
	if k.opened != nil && k.opened.Mode()&fs.ModeCharDevice != 0 {
		return nil
	}
	if k.denied != nil && now.Sub(k.deniedAt) < retryDeniedEvery {
		return k.denied
	}
	name := filepath.Join(k.root, kmsgFile)
	info, err := os.Lstat(name)
	switch {
	case err != nil:
		return err
	case k.opened != nil && os.SameFile(info, k.opened) && info.Mode().Type() == k.opened.Mode().Type():
	case info.Mode().IsRegular():
		err = checkReadable(name)
	case info.Mode()&fs.ModeNamedPipe != 0 || isKmsgDevice(info):
		err = k.stream.open(name)
	case info.Mode().Perm() == 0: // systemd's ProtectKernelLogs puts such a node there
		err = &fs.PathError{Op: "open", Path: name, Err: unix.EACCES}
	default: // some containers link it to their console
		err = &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	if err == nil {
		k.opened = info
	} else if errors.Is(err, fs.ErrPermission) {
		k.denied, k.deniedAt = err, now
	}
	return err
}

// read hands take the kernel's new records. It must follow an open that succeeded.
func (k *kmsg) read(now faultlist.Now, take func(record)) error {
	var parsed kmsgRecord
	locate := func() place { return k.locate(parsed) }
	takeLine := func(line []byte) {
		var ok bool
		if parsed, ok = parseKmsg(line); ok {
			take(record{parsed.text, locate})
		}
	}
	if k.opened.Mode().IsRegular() {
		entries := []tail.Entry{{Name: filepath.Base(kmsgFile), Info: k.opened}}
		takeFromFile := func(_ *tail.File, line []byte) { takeLine(line) }
		return readFiles(&k.files, filepath.Join(k.root, "dev"), entries, time.Time{}, takeFromFile)
	}
	overrun, err := k.stream.read(readBudget, takeLine)
	if overrun {
		k.overrunAt = now.Monotonic
	}
	if err == nil && !k.overrunAt.IsZero() && now.Monotonic.Sub(k.overrunAt) < reportOverrunFor {
		return errors.New("the kernel overwrote some of its log before it was read")
	}
	return err
}

// locate identifies a record by the boot and its sequence number, which both outlast a restart of the agent.
func (k *kmsg) locate(r kmsgRecord) place {
	// If either file cannot be read, the source "machine" reports that.
	bootID, _ := sysfile.Read(k.root, "proc/sys/kernel/random/boot_id")
	uptime, _ := sysfile.Read(k.root, "proc/uptime")
	first, _, _ := strings.Cut(uptime, " ")
	sinceBoot, _ := time.ParseDuration(first + "s")
	hash := fnv.New64a()
	hash.Write([]byte(bootID))
	return place{file: "/" + kmsgFile, fileID: hash.Sum64(), endOffset: r.sequence, age: sinceBoot - r.sinceBoot}
}

// kmsgRecord is a record in the form "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT".
type kmsgRecord struct {
	sequence  uint64
	sinceBoot time.Duration
	text      []byte
}

// parseKmsg accepts only the kernel's own records. A process can write records too, but never with the facility 0.
// It also refuses the lines of keys and values that follow a record, which start with a space.
func parseKmsg(line []byte) (r kmsgRecord, ok bool) {
	prefix, text, ok := bytes.Cut(line, []byte(";"))
	if !ok {
		return r, false
	}
	var numbers [3]uint64
	for i := range numbers {
		var field []byte
		var err error
		field, prefix, _ = bytes.Cut(prefix, []byte(","))
		numbers[i], err = strconv.ParseUint(string(field), 10, 53)
		if err != nil {
			return r, false
		}
	}
	facility := numbers[0] >> 3
	return kmsgRecord{numbers[1], time.Duration(numbers[2]) * time.Microsecond, bytes.TrimSpace(text)}, facility == 0
}
