package simhost

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const kmsgFile = "dev/kmsg"

// LogKernel appends messages to the kernel's log, for which a regular file stands in. A host
// has that file only from the first call, so call it with no message to give a host an empty log.
func (h *Host) LogKernel(messages ...string) error {
	return h.edit(func(f *files) { logKernel(f, messages...) })
}

// LogKernel is as that of Host.
func (h *SpyreHost) LogKernel(messages ...string) error {
	f := &files{root: h.Root}
	logKernel(f, messages...)
	return f.err
}

// LogPCIeError logs a fatal PCIe error of a chip, and changes nothing else.
func (h *Host) LogPCIeError(chip int) error {
	return h.editChip(chip, func(f *files, fn function) {
		logKernel(f, fmt.Sprintf("%s %s: AER: PCIe Bus Error: severity=Uncorrectable (Fatal), type=Inaccessible, (Unregistered Agent ID)",
			h.slice.model.driver, fn.address))
	})
}

// OOMKillJob kills the host's job as the kernel does for lack of memory: it counts the kill, logs it, and ends the job.
func (h *Host) OOMKillJob() error {
	return errors.Join(h.OOMKill(h.PID(), "python3"), h.StopJob())
}

// OOMKill counts and logs the kill of any process, and ends none.
func (h *Host) OOMKill(pid int, name string) error {
	return h.edit(func(f *files) {
		h.oomKills++
		writeVMStat(f, h.oomKills)
		logKernel(f, fmt.Sprintf("Out of memory: Killed process %d (%s) total-vm:419430400kB, UID:%d", pid, name, UID))
	})
}

// bootKernel empties the kernel's log, if the host has one, and its count of kills.
func (h *Host) bootKernel(f *files) {
	h.oomKills = 0
	writeVMStat(f, 0)
	if os.Remove(filepath.Join(f.root, kmsgFile)) == nil {
		logKernel(f)
	}
}

func writeVMStat(f *files, oomKills int) {
	f.replace("proc/vmstat",
		fmt.Sprintf("nr_free_pages 78643200\npgfault 123456\noom_kill %d\npgmigrate_success 0", oomKills))
}

// logKernel numbers the records by their place in the file, and stamps them with the tree's uptime.
func logKernel(f *files, messages ...string) {
	earlier, _ := os.ReadFile(filepath.Join(f.root, kmsgFile)) // there is none before the first call
	uptime, _ := os.ReadFile(filepath.Join(f.root, "proc/uptime"))
	seconds, _, _ := bytes.Cut(uptime, []byte(" "))
	sinceBoot, _ := time.ParseDuration(string(seconds) + "s")
	var text strings.Builder
	for i, message := range messages {
		fmt.Fprintf(&text, "3,%d,%d,-;%s\n", 1+bytes.Count(earlier, []byte("\n"))+i, sinceBoot.Microseconds(), message)
	}
	f.append(kmsgFile, text.String())
}
