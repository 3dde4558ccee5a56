package ticket

import (
	"fmt"
	"regexp"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

var safeWord = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:/-]*$`)

// ShellSafe reports whether all these words can be pasted into a command: no shell would expand them, and no program
// would take one for an option. Names come from hosts and quoting differs between shells, so callers leave an unsafe
// word out instead of quoting it.
func ShellSafe(words ...string) bool {
	for _, word := range words {
		if !safeWord.MatchString(word) {
			return false
		}
	}
	return true
}

// WhyCommand returns the fleetctl why command for a slice. It has SLICE in place of a name that is not safe to paste.
func WhyCommand(slice string) string {
	if !ShellSafe(slice) {
		slice = "SLICE"
	}
	return "fleetctl why " + slice
}

// SSHCommand returns an ssh or gcloud command that is safe to paste. It is empty if the host has neither a safe name
// nor a safe address, or is gone.
func SSHCommand(l *fleetv1.Location) string {
	if l.GetGone() {
		return ""
	}
	host := l.GetHost()
	where := fmt.Sprintf("--zone=%s --project=%s", l.GetZone(), l.GetProject())
	switch known := ShellSafe(l.GetZone(), l.GetProject()); {
	case known && l.GetPlatform() == fleetv1.Platform_PLATFORM_CLOUD_TPU && host != nil && host.Worker != nil &&
		ShellSafe(l.GetSliceName()):
		return fmt.Sprintf("gcloud compute tpus tpu-vm ssh %s --worker=%d %s",
			l.GetSliceName(), host.GetWorker(), where)
	case known && l.GetPlatform() == fleetv1.Platform_PLATFORM_COMPUTE_ENGINE && ShellSafe(host.GetName()):
		return fmt.Sprintf("gcloud compute ssh %s %s", host.GetName(), where)
	}
	for _, target := range append([]string{host.GetName()}, l.GetAddresses()...) {
		if ShellSafe(target) {
			return "ssh " + target
		}
	}
	return ""
}
