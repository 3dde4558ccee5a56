package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/accel/tpu"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/signature"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	// busyLineFresh is for how long a "device busy" line is mentioned.
	busyLineFresh = 10 * time.Minute
	// failedLaunchExit is how long a process that logged such a line may take to exit.
	failedLaunchExit = 10 * time.Second
)

// checkLaunch looks for what would make a launch fail on a host whose chips are healthy and free.
func (c Checker) checkLaunch(found *Findings, h *fleet.Host) {
	if !c.Clock.Up(h) {
		return
	}
	checkDisks(found, h, c.DiskSpace)
	if c.FreeChips {
		checkLockFile(found, h)
		c.checkBusyLines(found, h)
	}
}

// checkDisks refuses a full disk if space is needed, and else only mentions it.
func checkDisks(found *Findings, h *fleet.Host, needed bool) {
	to := &found.Notes
	if needed {
		to = &found.Warning
	}
	for _, disk := range h.Report.GetFullDisks() {
		to.Add(vocab.FullDisk(disk), h.Name)
	}
	if status := h.Source(fleetv1.Source_SOURCE_DISK); needed && status != nil && vocab.Failing(status.GetState()) {
		found.Unknown.Add("fleetmon cannot tell whether the disks are full", h.Name)
	}
}

// checkLockFile refuses a lock file that is held, and mentions one that was left behind.
func checkLockFile(found *Findings, h *fleet.Host) {
	for _, holder := range LockHolders(h) {
		found.Warning.Add(fmt.Sprintf("%s is held by pid %d, %s", tpu.LockFile, holder.GetPid(), processName(holder)), h.Name)
	}
	lock := h.Report.GetLockFile()
	if lock != nil && len(lock.GetHolders()) == 0 && len(h.Running()) == 0 && h.Read(fleetv1.Source_SOURCE_HOLDERS) {
		const format = "the stale lock file %s belongs to user %s; another user's launch may fail until it is removed"
		found.Notes.Add(fmt.Sprintf(format, tpu.LockFile, lock.GetOwner()), h.Name)
	}
}

// processName names a process by its command and its user, as in "train.py (user ada)".
func processName(holder *fleetv1.Holder) string {
	return fleet.JobName{User: holder.GetUser(), Name: fleet.CommandOf(holder)}.String()
}

// LockHolders lists a host's processes that hold libtpu's lock file, and are not part of a job that holds chips there.
func LockHolders(h *fleet.Host) []*fleetv1.Holder {
	return slices.DeleteFunc(slices.Clone(h.Report.GetLockFile().GetHolders()), func(holder *fleetv1.Holder) bool {
		return slices.Contains(h.Running(), h.JobOf(holder))
	})
}

// checkBusyLines mentions a launch that lately found a device busy, unless a holder that the agent saw explains that.
func (c Checker) checkBusyLines(found *Findings, h *fleet.Host) {
	for _, f := range h.Report.GetLogFaults() {
		// Both times are by the host's clock.
		age := time.UnixMilli(h.Report.GetSampledUnixMs()).Sub(time.UnixMilli(f.GetLastUnixMs()))
		if f.GetKind() != signature.DeviceBusy || age.Abs() > busyLineFresh {
			continue
		}
		heldNow := len(h.Report.GetHolders()) > 0
		if slot := h.SlotWithNode(f.GetNode()); slot != nil {
			heldNow = slot.Holder != nil
		}
		heldThen := h.JobsEnded.After(c.Clock.Now.Add(failedLaunchExit - age))
		if heldNow || heldThen {
			continue
		}
		const format = "a launch found %s busy in the last %.0f min, and no process is seen to hold it; " +
			"if the next launch fails too, reboot the host"
		found.Notes.Add(fmt.Sprintf(format, cmp.Or(f.GetNode(), "a device"), busyLineFresh.Minutes()), h.Name)
	}
}
