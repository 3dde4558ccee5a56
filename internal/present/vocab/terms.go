package vocab

import (
	"cmp"
	"fmt"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// PositionSource says how a position is known, in words that can follow the coordinates and a comma.
func PositionSource(source fleetv1.CoordSource) string {
	switch source {
	case fleetv1.CoordSource_COORD_SOURCE_GIVEN:
		return "from the coordinates file"
	case fleetv1.CoordSource_COORD_SOURCE_DRIVER:
		return "from the TPU driver"
	case fleetv1.CoordSource_COORD_SOURCE_RUNTIME:
		return "from the job's device ids"
	case fleetv1.CoordSource_COORD_SOURCE_REMEMBERED:
		return "from device ids seen earlier"
	case fleetv1.CoordSource_COORD_SOURCE_INFERRED:
		return "the only position left"
	case fleetv1.CoordSource_COORD_SOURCE_GUESSED:
		return "guessed until a job runs"
	default:
		return "source unknown"
	}
}

// Blame words the blame of a failed run, which is "infrastructure", "job" or empty.
func Blame(blame string) string {
	switch blame {
	case "infrastructure":
		return "infrastructure fault"
	case "job":
		return "job error"
	case "":
		return "cause unknown"
	default:
		return blame
	}
}

// WithUser adds a job's user to its name, if the user is known: "train.py (user ada)".
func WithUser(job, user string) string {
	if user == "" {
		return job
	}
	return job + " (user " + user + ")"
}

// JobVerdict words the verdict on a job that holds chips.
func JobVerdict(verdict string) string {
	switch verdict {
	case "advancing":
		return "making progress"
	case "partial":
		return "on only some of its hosts"
	case "held":
		return "holding its chips, but not computing"
	default:
		return verdict
	}
}

// Change returns the word that follows an incident's kind in a list of events, such as "opened". The stored value
// "masked" marks a symptom of the incident, for which nothing was sent.
func Change(change string) string {
	if change == "masked" {
		return "symptom"
	}
	return change
}

// sourceNames names each source as a sentence does.
var sourceNames = map[fleetv1.Source]string{
	fleetv1.Source_SOURCE_MACHINE:       "the host's uptime",
	fleetv1.Source_SOURCE_PCI:           "the PCI bus",
	fleetv1.Source_SOURCE_HOLDERS:       "the list of processes",
	fleetv1.Source_SOURCE_LIBTPU:        "libtpu's metrics",
	fleetv1.Source_SOURCE_METADATA:      "the cloud's metadata",
	fleetv1.Source_SOURCE_CORES:         "the cores' states",
	fleetv1.Source_SOURCE_LOGS:          "libtpu's logs",
	fleetv1.Source_SOURCE_NOTICES:       "the cloud's notices",
	fleetv1.Source_SOURCE_KUBERNETES:    "the Kubernetes Node",
	fleetv1.Source_SOURCE_TPU_DRIVER:    "the TPU driver",
	fleetv1.Source_SOURCE_COORDS_FILE:   "the coordinates file",
	fleetv1.Source_SOURCE_AIU_SMI:       "aiu-smi",
	fleetv1.Source_SOURCE_LIBTPU_DETAIL: "libtpu's detailed metrics",
	fleetv1.Source_SOURCE_SCRAPE:        "the host's Prometheus endpoints",
	fleetv1.Source_SOURCE_HOST_FACTS:    "the host's load and memory",
	fleetv1.Source_SOURCE_PCI_HEALTH:    "the chips' PCI health",
	fleetv1.Source_SOURCE_KERNEL_LOG:    "the kernel's log",
	fleetv1.Source_SOURCE_POD_LOGS:      "the pods' logs",
	fleetv1.Source_SOURCE_DISK:          "the free disk space",
}

// NotRead says in a sentence that a source could not be read, and why.
func NotRead(status *fleetv1.SourceStatus) string {
	name := cmp.Or(sourceNames[status.GetSource()], Word(status.GetSource()))
	return fmt.Sprintf("%s could not be read (%s)", name, Word(status.GetState()))
}
