package daemon

import (
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Runtime is what takes effect only if it is set before Go's runtime starts.
type Runtime struct {
	// Debug is a name=value for GODEBUG, of those that //go:debug refuses. The user's own value for the name wins.
	Debug string
	// MaxProcs is for GOMAXPROCS, and wins over the user's.
	MaxProcs string
	// TimerSlack is how much later Linux may end a sleep. A slack that is not the kernel's default wins.
	TimerSlack time.Duration
}

// Apply starts the program anew, in the same process, unless all is set already. So it must come first in main.
// If that fails it returns, and the program runs at a somewhat higher cost.
func (r Runtime) Apply() {
	changed := false
	if name, _, _ := strings.Cut(r.Debug, "="); name != "" && !strings.Contains(","+os.Getenv("GODEBUG"), ","+name+"=") {
		changed = os.Setenv("GODEBUG", strings.TrimPrefix(os.Getenv("GODEBUG")+","+r.Debug, ",")) == nil
	}
	if r.MaxProcs != "" && r.MaxProcs != os.Getenv("GOMAXPROCS") {
		changed = os.Setenv("GOMAXPROCS", r.MaxProcs) == nil || changed
	}
	// Each thread has a slack of its own, and that of the one which calls Exec is kept.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if r.TimerSlack > 0 {
		changed = setTimerSlack(r.TimerSlack) || changed
	}
	if self, err := os.Executable(); changed && err == nil {
		_ = syscall.Exec(self, os.Args, os.Environ())
	}
}
