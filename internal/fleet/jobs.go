package fleet

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Work is what runs on a host.
type Work struct {
	// Jobs lists the jobs that hold its chips. After JobsEnded, it lists those that last did.
	Jobs      []JobName
	JobsEnded time.Time
	// Numbering is how the running job numbers its chips. It is reset when the job ends.
	Numbering Numbering
	// Cores is as of CoresRead, by ascending id.
	Cores     []Core
	CoresRead time.Time

	// unreadCores holds the cores that recent reports lacked, until a report lists all cores. They are not used in any
	// verdict.
	unreadCores map[uint32]Core

	stall Stall
	// fromRecord says that the jobs were loaded from a record or a peer's copy, and that their cores have not been read
	// since.
	fromRecord bool

	link string // see Link
	// jobSet caches the JobSet link of the pod named pod in the slice podSlice, to save a regexp match in every report.
	pod, jobSet string
	podSlice    *Slice
}

// Numbering says whether a job's chip numbers count within the host or within the slice. Its values are part of the
// stored format.
type Numbering int

// A job on one host numbers its chips from 0. In a job on several hosts, only one host has the numbers from 0.
const (
	NumberingUnknown Numbering = iota
	NumberedByHost
	NumberedBySlice
)

// JobName is what the holders of one job have in common. Its JSON is part of the stored format.
type JobName struct {
	// User and Name are empty if the runtime answers, but the agent cannot see its process.
	User string `json:"user,omitempty"`
	Name string `json:"name,omitempty"`
	// Link identifies a job that may span several slices: it is a job name, a coordinator address or a JobSet.
	Link string `json:"link,omitempty"`
}

// String names the job in messages, as in "train.py (user ada)".
func (n JobName) String() string { return vocab.WithUser(cmp.Or(n.Name, "an unnamed job"), n.User) }

// Running lists the jobs that held the host's chips when that was last known.
func (w *Work) Running() []JobName {
	if !w.JobsEnded.IsZero() {
		return nil
	}
	return w.Jobs
}

// Ran reports whether a job is on the host, or was the last there.
func (w *Work) Ran(name JobName) bool { return slices.Contains(w.Jobs, name) }

// Link is the job name or coordinator that the host declares, which connects its slice to others whether or not a job
// runs. It may be empty.
func (w *Work) Link() string { return w.link }

func linkOf(m *fleetv1.Membership) string {
	switch {
	case m.GetJob() != "":
		return "job " + m.GetJob()
	case m.GetCoordinator() != "":
		// A private address is unique only within its project.
		return "coordinator " + m.GetProject() + "/" + m.GetCoordinator()
	default:
		return ""
	}
}

// A JobSet names a pod <set>-<replicated job>-<job index>-<pod index>-<five random characters>.
var jobSetPod = regexp.MustCompile(`^(.+)-\d+-\d+-[a-z0-9]{5}$`)

// JobOf names the job of one of the host's holders.
func (h *Host) JobOf(holder *fleetv1.Holder) JobName {
	name := cmp.Or(holder.GetScript(), holder.GetProgram())
	// The rest of a title changes with each task, and differs from rank to rank.
	if framework, isTitle := frameworkOf(name); isTitle {
		name = framework
	}
	return JobName{User: holder.GetUser(), Name: name, Link: cmp.Or(h.link, h.jobSetOf(holder))}
}

// frameworkOf returns the first part of a process title, such as "ray" for "ray::Actor.method".
func frameworkOf(name string) (framework string, isTitle bool) {
	framework, _, isTitle = strings.Cut(name, "::")
	return framework, isTitle && framework != ""
}

// CommandOf is what a process is shown as: its title if it has one, or else its script or program.
func CommandOf(holder *fleetv1.Holder) string {
	if _, isTitle := frameworkOf(holder.GetProgram()); isTitle {
		return holder.GetProgram()
	}
	return cmp.Or(holder.GetScript(), holder.GetProgram())
}

// jobSetOf gives the link of the JobSet that a holder's pod seems to be in, or "".
func (h *Host) jobSetOf(holder *fleetv1.Holder) string {
	if holder.GetPod() == "" {
		return ""
	}
	if holder.GetPod() == h.pod && h.Slice == h.podSlice {
		return h.jobSet
	}
	match := jobSetPod.FindStringSubmatch(holder.GetPod())
	if match == nil {
		return ""
	}
	return "jobset " + h.Slice.Key.Project + "/" + h.Slice.Key.Cluster + "/" + holder.GetPodNamespace() + "/" + match[1]
}

func (inv *Inventory) observeJobs(h *Host, now time.Time) {
	var buffer [4]JobName // avoids an allocation for each report
	names := buffer[:0]
	for _, holder := range h.Report.GetHolders() {
		h.jobSet = h.jobSetOf(holder)
		h.pod, h.podSlice = holder.GetPod(), h.Slice
		if name := h.JobOf(holder); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	running := h.Running()
	if len(names) == 0 {
		runtime := h.Source(fleetv1.Source_SOURCE_LIBTPU).GetState()
		switch {
		case len(h.Report.GetDevices()) > 0 && len(running) == 0:
			names = append(names, JobName{Link: h.link})
		// Not finding the holders does not end the job if its runtime still lists devices. Nor does failing to read them,
		// unless the runtime is gone too.
		case len(h.Report.GetDevices()) > 0,
			!h.Read(fleetv1.Source_SOURCE_HOLDERS) && runtime != fleetv1.SourceState_SOURCE_STATE_ABSENT:
			return
		}
	}
	if slices.Equal(names, running) {
		return
	}
	inv.noteJobChanges(h, running, names, now)
	h.stall = Stall{}
	h.fromRecord = false
	if len(names) == 0 {
		h.JobsEnded = now
		h.forgetRuntime()
	} else {
		h.Jobs, h.JobsEnded = append([]JobName(nil), names...), time.Time{}
		h.Numbering = NumberingUnknown
	}
}

// noteJobChanges emits events for the jobs that started or ended. A job whose name or link has only just become known
// has done neither.
func (inv *Inventory) noteJobChanges(h *Host, before, after []JobName, now time.Time) {
	among := func(jobs []JobName, j JobName) bool {
		return slices.ContainsFunc(jobs, func(other JobName) bool { return other.User == j.User && other.Name == j.Name })
	}
	wasUnnamed := among(before, JobName{})
	for _, name := range before {
		if !among(after, name) && (!wasUnnamed || len(after) == 0) {
			inv.emitHostEvent(JobEnded, h, name.String()+" ended")
		}
	}
	// A new agent can take a few reports to find a job that was there before it.
	const discovery = 5 * time.Second
	firstReport := !h.FirstHeard.Before(now)
	justFound := firstReport || now.Sub(h.FirstHeard) < discovery && (wasUnnamed || h.Idle.Since.IsZero())
	for _, name := range after {
		if !among(before, name) && !justFound {
			inv.emitHostEvent(JobStarted, h, name.String()+" started")
		}
	}
}

// observeNumbering updates Work.Numbering. Chip numbers from 0 are ambiguous: they may be those of a single-host job,
// or of the first host of a larger job. Such a host takes its numbering from the job's other hosts, in whatever order
// they report.
func (h *Host) observeNumbering() {
	if len(h.Numbers) == 0 {
		return
	}
	switch {
	case slices.Max(h.Numbers) >= len(h.Slots):
		h.Slice.noteNumberedBySlice(h)
	case h.Numbering == NumberedBySlice:
	case slices.ContainsFunc(h.Running(), h.hasPeerNumberedBySlice):
		h.Numbering = NumberedBySlice
	default:
		h.Numbering = NumberedByHost
	}
}

func (s *Slice) noteNumberedBySlice(h *Host) {
	// Entries of jobs that have ended are dropped in bulk. Each report of a running job renews its own.
	if s.numberedBySlice == nil || len(s.numberedBySlice) > 2*len(s.Hosts) {
		s.numberedBySlice = map[JobName]*Host{}
	}
	for _, name := range h.Running() {
		s.numberedBySlice[name] = h
	}
	if h.Numbering == NumberedBySlice {
		return
	}
	h.Numbering = NumberedBySlice
	for _, other := range s.Hosts {
		if other.Numbering == NumberedByHost && slices.ContainsFunc(other.Running(), h.Ran) {
			other.Numbering = NumberedBySlice
		}
	}
}

func (h *Host) hasPeerNumberedBySlice(job JobName) bool {
	other := h.Slice.numberedBySlice[job]
	return other != nil && other.Slice == h.Slice && other.Retired == "" && other.Numbering == NumberedBySlice &&
		slices.Contains(other.Running(), job) && h.LastHeard.Sub(other.LastHeard) < 2*transport.MaxInterval
}
