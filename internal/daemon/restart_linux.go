package daemon

import (
	"time"

	"golang.org/x/sys/unix"
)

// setTimerSlack reports whether it changed this thread's. The kernel may accept a value and ignore it.
func setTimerSlack(slack time.Duration) bool {
	isDefault := func() bool {
		ns, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
		return err == nil && time.Duration(ns) == 50*time.Microsecond
	}
	return isDefault() && unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0) == nil && !isDefault()
}
