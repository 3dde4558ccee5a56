package query

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/accel"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/check"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Use is what a chip's time is spent on.
type Use int

// The uses, in the order in which they are shown and stored.
const (
	UseBusy Use = iota
	// UseIdle is for a chip that is held, and does nothing.
	UseIdle
	UseStalled
	// UseFault is for a chip that cannot work because of a fault of its own or of its slice.
	UseFault
	UsePreempted
	UseFree
	UseUnwatched
	// UseCount is the number of uses.
	UseCount
)

func (u Use) String() string {
	return [UseCount]string{"busy", "idle", "stalled", "fault", "preempted", "free", "unwatched"}[u]
}

// Owner is whose time a chip's is. Each field is empty where it is not known, and all are for a chip that nobody holds.
type Owner struct {
	Run, User, Job string
}

// Spending says how a chip spends its time.
type Spending struct {
	Use Use
	// Cause is the kind of incident that costs the time. Only stalled, fault and preempted time has one.
	Cause string
	Owner
}

// Share counts the chips of a slice that spend their time alike.
type Share struct {
	Spending
	Chips int
}

// Hardware is what a slice's price depends on.
type Hardware struct {
	// Type is the accelerator type, such as v5p-128. For a slice that declares none, it is the same as Kind.
	Type string
	// Kind is that of the chips, such as tpu-v5p or spyre.
	Kind        string
	Preemptible bool
}

// SliceUse puts each chip of a slice in exactly one share.
type SliceUse struct {
	Key fleet.SliceKey
	Hardware
	Shares []Share
}

// ChipUses says how the chips of each slice spend their time. It leaves out the slices that were shut down, and
// names that were heard only for a moment. It may release the lock (see Turns).
func (v View) ChipUses() []SliceUse {
	v = v.beforeWholeFleet()
	all := v.Inventory.AllSlices()
	c := useClassifier{View: v, survey: job.Find(v.Clock, all), jobs: map[*job.Job]*jobUse{}}
	all = slices.DeleteFunc(slices.Clone(all), func(s *fleet.Slice) bool {
		return v.shutDown(s) || heardOnlyBriefly(s)
	})
	for _, j := range c.survey.Jobs {
		c.View = c.next(len(j.Hosts))
		c.job(j)
	}
	c.findOutages(all)
	uses := make([]SliceUse, 0, len(all))
	for v, s := range c.InTurns(all) {
		c.View = v
		if shares := c.shares(s); len(shares) > 0 {
			uses = append(uses, SliceUse{Key: s.Key, Hardware: hardwareOf(s), Shares: shares})
		}
	}
	return uses
}

// shutDown reports whether a slice was stopped or deleted on purpose.
func (v View) shutDown(s *fleet.Slice) bool {
	if s.Live() {
		return false
	}
	removed := slices.ContainsFunc(s.Hosts, func(h *fleet.Host) bool {
		return v.Clock.UnderNotice(h) && h.Notice.Removal != "" && !h.Notice.Preemption
	})
	return removed || v.Clock.Slice(s) == fleetv1.SliceState_SLICE_STATE_STOPPED
}

// heardOnlyBriefly reports whether a slice may be one of a flood of made-up names.
func heardOnlyBriefly(s *fleet.Slice) bool {
	const moment = 5 * time.Second
	return !slices.ContainsFunc(s.Hosts, func(h *fleet.Host) bool {
		heardFor := h.LastHeard.Sub(h.FirstHeard)
		return heardFor >= moment || heardFor > 0 && s.Live()
	})
}

func hardwareOf(s *fleet.Slice) Hardware {
	var found Hardware
	for _, h := range s.Hosts {
		found.Preemptible = found.Preemptible || h.Preemptible
		for _, slot := range h.Slots {
			found.Kind = cmp.Or(found.Kind, slot.Kind)
		}
	}
	found.Type = cmp.Or(s.AcceleratorType, found.Kind)
	return found
}

// useClassifier holds what ChipUses works out once for the whole fleet.
type useClassifier struct {
	View
	survey *job.Survey
	jobs   map[*job.Job]*jobUse
	// hostOutages and sliceOutages have the worst outage of each host and slice that has one.
	hostOutages  map[*fleet.Host]outage
	sliceOutages map[*fleet.Slice]outage
	// incidents is filled in when a stalled job first needs it.
	incidents []*fleetv1.Incident
}

// jobUse is how a job fares.
type jobUse struct {
	job.Progress
	// stall is the kind of incident that explains its stall. It is empty unless the job has stalled.
	stall string
	// outage is the worst on a host that it needs.
	outage outage
}

// blockedByOutage reports whether the job's outage keeps it from working.
// A duty cycle does not prove that it works without a chip or host, since a chip that waits for a peer may show one.
func (j *jobUse) blockedByOutage() bool {
	mayWork := j.outage == quarantineOutage && j.Busy && j.Stuck.IsZero() && j.stall == ""
	return j.outage != noOutage && !j.Advancing && !mayWork
}

func (j *jobUse) untroubled() bool { return j.outage == noOutage && j.stall == "" }

func (c *useClassifier) job(j *job.Job) *jobUse {
	if known := c.jobs[j]; known != nil {
		return known
	}
	use := &jobUse{Progress: j.Progress(c.Clock)}
	if use.StuckFor(c.Tracker.StallShown(), c.Clock.Now) {
		use.stall = c.causeOfStall(j)
	}
	c.jobs[j] = use
	return use
}

func (c *useClassifier) causeOfStall(j *job.Job) string {
	if c.incidents == nil {
		c.incidents = append([]*fleetv1.Incident{}, c.Incidents(c.Inventory.AllSlices())...)
	}
	for _, in := range c.incidents {
		if slices.ContainsFunc(j.Slices, func(s *fleet.Slice) bool { return touches(in, s) }) && c.causesStall(in, j) {
			return in.Kind
		}
	}
	return incident.JobStalled
}

// shares classifies the chips of one slice.
func (c *useClassifier) shares(s *fleet.Slice) (shares []Share) {
	indexes := map[Spending]int{}
	add := func(spending Spending, chips int) {
		i, known := len(shares)-1, len(shares) > 0 && shares[len(shares)-1].Spending == spending // as nearly always
		if !known {
			i, known = indexes[spending]
		}
		if !known {
			i = len(shares)
			indexes[spending] = i
			shares = append(shares, Share{Spending: spending})
		}
		shares[i].Chips += chips
	}
	for _, h := range s.Hosts {
		jobs, runs := c.survey.On(h), c.runsOn(h)
		// A silent host stays in its last job, even if that is launched again without it.
		if len(runs) == 0 && !c.Clock.Up(h) {
			jobs = nil
		}
		plain := c.Clock.AllChipsOK(h) && c.sliceOutages[s] == noOutage
		for _, slot := range h.Slots {
			if !check.RunsJobs(slot) && (slot.Excused || !slot.Faulty()) {
				continue
			}
			j := jobOfChip(h, slot, jobs)
			var spending Spending
			if plain && j != nil && c.job(j).untroubled() { // as nearly always
				spending.Use = c.activity(h, slot, j, fleetv1.Health_HEALTH_OK)
			} else {
				spending = c.chip(h, slot, j)
			}
			if j != nil {
				spending.Owner = c.ownerOf(h, slot, j, runs)
			}
			add(spending, 1)
		}
	}
	if unheard := s.HostsExpected() - len(s.Hosts); unheard > 0 {
		add(c.sliceOutages[s].spending(), unheard*s.Geometry.Shape.Volume()/s.Geometry.Hosts())
	}
	return shares
}

// chip classifies one chip. j is the job that holds it, or nil.
func (c *useClassifier) chip(h *fleet.Host, slot *fleet.Slot, j *job.Job) Spending {
	if c.blindTo(h) {
		return Spending{Use: UseUnwatched}
	}
	chipHealth, _ := c.Clock.Chip(h, slot)
	own, ofSlice := c.hostOutages[h], c.sliceOutages[h.Slice]
	switch {
	case chipHealth == fleetv1.Health_HEALTH_DEAD:
		return max(own, deadChipOutage).spending()
	case standsAlone(slot) && own != noOutage && (j == nil || !c.Clock.Up(h)):
		return own.spending()
	case standsAlone(slot):
		// Neither a fault of another card nor one of another host is this card's.
	case j == nil && ofSlice != noOutage:
		return ofSlice.spending()
	case j == nil:
	case c.job(j).blockedByOutage() && ofSlice != noOutage:
		return ofSlice.spending()
	case c.job(j).blockedByOutage():
		return Spending{Use: UseStalled, Cause: c.job(j).outage.spending().Cause}
	case own == preemptionOutage:
		return own.spending()
	}
	if !c.Clock.Up(h) {
		return Spending{Use: UseUnwatched}
	}
	if j != nil && c.job(j).stall != "" {
		return Spending{Use: UseStalled, Cause: c.job(j).stall}
	}
	return Spending{Use: c.activity(h, slot, j, chipHealth)}
}

// activity classifies a chip that nothing keeps from working, as Idle does for a whole host.
func (c *useClassifier) activity(h *fleet.Host, slot *fleet.Slot, j *job.Job, chipHealth fleetv1.Health) Use {
	activity := health.Activity(h, slot)
	if activity == fleetv1.Activity_ACTIVITY_BUSY {
		return UseBusy
	}
	hasDuty := slot.Load().HasDuty
	switch {
	// The cores show work where the duty cycle is missing, or rounds to 0 on all of a job's chips.
	case j != nil && c.job(j).Advancing && h.Working() && (!hasDuty || !c.job(j).Busy):
		return UseBusy
	case chipHealth == fleetv1.Health_HEALTH_UNSPECIFIED:
		return UseUnwatched
	case activity == fleetv1.Activity_ACTIVITY_HELD && hasDuty:
		return UseIdle
	case activity == fleetv1.Activity_ACTIVITY_FREE:
		return UseFree
	default:
		return UseUnwatched
	}
}

// standsAlone reports whether a chip is in no grid, and so can work while others of its slice cannot.
func standsAlone(slot *fleet.Slot) bool { return accel.TraitsOf(slot.Kind).PeerTiers }
