package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Errors is what libtpu has complained of on a host. It outlasts the job, and a reboot.
type Errors struct {
	// Hardware is a log line that blames this host's hardware, and Node the device node that it names, if any.
	Hardware Sign
	Node     string
	// Runtime is an error gauge or a core's error message.
	Runtime Sign
	// Quarantine stands from a hardware error until an operator lifts it.
	Quarantine Quarantine

	loggedUnixMs       int64 // of the latest line taken, by the host's clock
	runtimeErrorStands bool
}

// Hung reports whether libtpu's own hang detector has fired.
func (h *Host) Hung() bool { return slices.ContainsFunc(h.Report.GetRuntimeErrors(), isHang) }

func isHang(e *fleetv1.RuntimeError) bool { return e.GetType() == "HANG_DETECTED" }

func (h *Host) observeErrors(now time.Time, memory time.Duration) {
	h.observeLog(now, memory)
	switch text := runtimeError(h.Report); {
	case text != "" && h.runtimeErrorStands:
		h.Runtime.Last = now
	case text != "":
		h.Runtime.note(now, h.Mark(), text, memory)
		h.runtimeErrorStands = true
	case h.Read(fleetv1.Source_SOURCE_CORES):
		h.runtimeErrorStands = false
	}
}

// sameLine is in milliseconds. An agent that restarts dates the lines that it finds by their stamps, so a little otherwise.
const sameLine = 5000

// inFuture reports whether a line was dated before the host's clock went back by more than an agent remembers lines.
func (h *Host) inFuture(unixMs int64) bool {
	return time.UnixMilli(unixMs).Sub(time.UnixMilli(h.Report.GetSampledUnixMs())) > 30*time.Minute
}

// logged is the date of the latest line taken, or 0 if later lines cannot be told by it. One in
// the future stands while the agent lists such a line, which would else be news when its time came.
func (h *Host) logged() int64 {
	listed := func(f *fleetv1.LogFault) bool { return blamesHardware(f) && h.inFuture(f.GetLastUnixMs()) }
	if h.loggedUnixMs != 0 && h.inFuture(h.loggedUnixMs) && !slices.ContainsFunc(h.Report.GetLogFaults(), listed) {
		return 0
	}
	return h.loggedUnixMs
}

func (h *Host) observeLog(now time.Time, memory time.Duration) {
	seen, first := h.logged(), h.loggedUnixMs == 0
	for _, fault := range h.Report.GetLogFaults() {
		if !blamesHardware(fault) || seen != 0 && fault.GetLastUnixMs() <= seen+sameLine || !first && h.inFuture(fault.GetLastUnixMs()) {
			continue
		}
		h.loggedUnixMs = max(h.logged(), fault.GetLastUnixMs())
		// Only the line's age is taken from the host, whose clock may be off.
		age := max(0, time.UnixMilli(h.Report.GetSampledUnixMs()).Sub(time.UnixMilli(fault.GetLastUnixMs())))
		if age >= memory {
			continue
		}
		if !h.Hardware.Within(memory, now) {
			h.Hardware, h.Node = Sign{}, ""
		}
		h.Hardware.note(now.Add(-age), h.Mark(), describeFault(fault), memory)
		h.Node = cmp.Or(h.Node, fault.GetNode())
	}
}

func blamesHardware(f *fleetv1.LogFault) bool {
	return f.GetKind() == "hbm_uncorrectable" || f.GetKind() == "fatal_error" && slices.Contains(strings.Split(f.GetErrors(), ","), "HARDWARE")
}

func describeFault(f *fleetv1.LogFault) string {
	text := "an uncorrectable memory error"
	if f.GetKind() == "fatal_error" {
		text = fmt.Sprintf("a fatal error (%s)", f.GetErrors())
	}
	if f.GetLocation() != "" {
		text += " at " + f.GetLocation()
	}
	return text
}

func runtimeError(report *fleetv1.Report) string {
	for _, core := range report.GetCores() {
		if core.GetError() != "" {
			return fmt.Sprintf("core %d: %s", core.GetId(), core.GetError())
		}
	}
	for _, e := range report.GetRuntimeErrors() {
		if !isHang(e) {
			return e.GetGauge() + " error" + strings.TrimSuffix(" "+e.GetType(), " ") + strings.TrimSuffix(": "+e.GetMessage(), ": ")
		}
	}
	return ""
}
