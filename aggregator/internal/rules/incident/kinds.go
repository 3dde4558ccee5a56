package incident

import (
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// The names of the kinds of incident.
const (
	ChipDead        = "ChipDead"
	ChipDegraded    = "ChipDegraded"
	HardwareError   = "HardwareError"
	RuntimeError    = "RuntimeError"
	HostLost        = "HostLost"
	SliceLost       = "SliceLost"
	SlicePreempted  = "SlicePreempted"
	SliceIncomplete = "SliceIncomplete"
	JobStalled      = "JobStalled"
	JobIdle         = "JobIdle"
	JobSlow         = "JobSlow"
	JobFailed       = "JobFailed"
	HostConflict    = "HostConflict"
	HostUnreliable  = "HostUnreliable"
	MonitorBlind    = "MonitorBlind"
	ActionSuspended = "ActionSuspended"
	ActionFailed    = "ActionFailed"
)

const (
	info     = fleetv1.Severity_SEVERITY_INFO
	warning  = fleetv1.Severity_SEVERITY_WARNING
	critical = fleetv1.Severity_SEVERITY_CRITICAL
)

// status says whether a subject has one kind of fault.
type status int

const (
	// unknown neither opens an incident nor ends one.
	unknown status = iota
	healthy
	faulty
)

// kind declares one kind of incident.
type kind struct {
	name string
	Traits
	// judge says whether a subject has the fault now.
	judge func(*evalContext, subject) status
	// groupWait is how long the first fault in a slice waits for others to join it.
	groupWait func(Settings) time.Duration
	// record describes the fault of one subject. It is called while the subject is faulty.
	record func(*evalContext, subject) facts
	// nextStep tells the person who is paged what to do. The runbook repeats it.
	nextStep string

	// The fields below are optional.

	// triggers limits the search for new faults to subjects with one of these signals.
	// Without any, every subject is judged in every step.
	triggers signals
	// summarize gives the summary for several subjects. By default that is the first one's, with a count of the others.
	summarize func([]facts) string
	// hold reports whether a group should wait beyond groupWait, for a cause or another subject that is about to show.
	hold func(*evalContext, *group) bool
	// mask finds the cause that a fault is only a symptom of.
	mask func(*evalContext, subject) cause
	// joins reports whether a later fault is a part of an open incident.
	joins func(open *group, s subject) bool
	// compare adds to an incident what only its subjects together can show.
	compare func(*evalContext, *group, *Incident)
	// errors are the past errors that the fault rests on. They are marked as explained when it is masked or forgotten.
	errors fleet.ErrorKinds
	// quarantines says that the fault bars its host from launches, also if it is masked.
	quarantines bool
	// downgrade says why a new incident is only a warning, or returns "".
	downgrade func(*evalContext, *group) string
	// escalation says why such a warning must now have its full severity, or returns "".
	escalation func(*evalContext, *group) string
	// reassess is called for an open incident after each survey, and may amend or escalate it.
	reassess func(*evalContext, *group)
	// ended gives the resolution for a subject that is healthy again. The default is "recovered".
	ended func(*evalContext, subject) string
	// endsAtOnce is for a fault that only ages, and so cannot flap. It ends without the wait of ResolveAfter.
	endsAtOnce bool
	// blame says what a member's fault means for the record of its machines. Without it, the kind is on no record.
	blame func(*evalContext, *group, *member) []blame
	// afterReplacing takes the place of nextStep if the advice is to replace the hosts, as they are unreliable.
	afterReplacing string
	// forget is called for each member when an operator forgets the incident on this aggregator.
	forget func(*Tracker, subject)
	// alone gives each subject an incident of its own.
	alone bool
}

// kinds is in the order of the runbook. A cause comes before its symptoms, so that it is known when they are judged.
var kinds = []*kind{
	{
		name:      MonitorBlind,
		Traits:    Traits{Severity: critical, Scope: OfMonitor, Launch: LaunchByState},
		judge:     judgeMonitor,
		groupWait: after(0),
		record:    recordMonitor,
		nextStep: "Check NATS, and the network between the hosts and this aggregator. " +
			"Until this ends, nobody is paged for a lost host or slice, and other faults may be missed.",
	},
	{
		name: SlicePreempted,
		Traits: Traits{
			Severity: info, Scope: OfSlices, Launch: LaunchByState,
			Diagnosis: "preempted", Breaks: BreaksOnceHostsGo, StopsJobs: true,
		},
		triggers:  hostSilent | cloudNotice,
		judge:     judgePreemption,
		groupWait: groupHosts,
		record:    recordPreemption,
		blame:     blamePreemption,
		ended:     preemptionEnded,
		nextStep: "Nothing is broken. " +
			"When the slice is back, or has been recreated, resume the job from its last checkpoint.",
	},
	{
		name: SliceLost,
		Traits: Traits{
			Severity: critical, Scope: OfSlices, Launch: LaunchByState,
			Diagnosis: "lost_host", Breaks: BreaksAlways, StopsJobs: true,
		},
		triggers:  hostSilent,
		judge:     judgeSliceLoss,
		groupWait: groupHosts,
		record:    recordSliceLoss,
		blame:     blameSliceLoss,
		mask:      maskLoss,
		downgrade: perhapsDeleted,
		ended:     lossEnded,
		nextStep: "Look in the cloud's audit log for a deletion, preemption or outage. " +
			"If the hosts answer, check their connection to NATS. " +
			"If the slice is gone for good, run fleetctl forget slice.",
	},
	{
		name: HostLost,
		Traits: Traits{
			Severity: critical, Scope: OfHosts, Launch: LaunchByState,
			Diagnosis: "lost_host", Breaks: BreaksUnlessAdvancing, StopsJobs: true, OfMachine: true,
		},
		triggers:   hostSilent,
		judge:      judgeHostLoss,
		groupWait:  groupHosts,
		record:     recordHostLoss,
		blame:      blameHostLoss,
		summarize:  summarizeHostLoss,
		hold:       awaitOtherHosts,
		mask:       maskLoss,
		downgrade:  lossHurtsNoJob,
		escalation: lossStallsJob,
		ended:      lossEnded,
		nextStep: "Try to reach the host. If it answers, check fleet-agent and its connection to NATS. " +
			"If not, look for a preemption or a repair in the cloud's audit log, and restart or replace the host.",
		afterReplacing: "First try to reach it: " +
			"if it answers, only fleet-agent or its connection to NATS keeps failing.",
	},
	{
		name: ChipDead,
		Traits: Traits{
			Severity: critical, Scope: OfChips, Launch: LaunchByState,
			Diagnosis: "dead_chip", Breaks: BreaksAlways, StopsJobs: true, OfMachine: true,
		},
		triggers:  chipSigns,
		judge:     judgeDeath,
		groupWait: groupChips,
		record:    recordDeath,
		blame:     blameDeath,
		summarize: summarizeChips("dead"),
		hold:      awaitChips(deathBegan),
		mask:      maskDeath,
		joins:     onSameHost,
		compare:   pointToKernelLog,
		errors:    fleet.FatalChipErrors,
		nextStep: "Reboot the host. " +
			"If the chip does not come back, have the host replaced or recreate the slice. " +
			"Then resume the job from its last checkpoint.",
		afterReplacing: "Then resume the job from its last checkpoint.",
	},
	{
		name:      ChipDegraded,
		Traits:    Traits{Severity: warning, Scope: OfChips, Launch: LaunchByState, OfMachine: true},
		triggers:  chipSigns,
		judge:     judgeDegradation,
		groupWait: groupChips,
		record:    recordDegradation,
		blame:     blameDegradation,
		summarize: summarizeChips("degraded"),
		hold:      awaitChips(degradationBegan),
		mask:      maskDegradation,
		joins:     onSameHost,
		compare:   pointToKernelLog,
		errors:    fleet.LesserChipErrors,
		nextStep: "Make sure that the job has a recent checkpoint, " +
			"and reboot or replace the host when the job next stops.",

		afterReplacing: "Make sure that the job has a recent checkpoint, and wait until it next stops.",
	},
	{
		name: HardwareError,
		Traits: Traits{
			Severity: critical, Scope: OfHosts, Launch: LaunchByState,
			Diagnosis: "hardware_error", Breaks: BreaksUnlessAdvancing, StopsJobs: true, OfMachine: true,
		},
		triggers:    libtpuErrors,
		judge:       judgeHardware,
		groupWait:   after(otherHostsWait),
		record:      recordHardware,
		blame:       blameHardware,
		summarize:   summarizeErrors("hardware errors"),
		hold:        awaitDeadChip,
		mask:        maskHardware,
		joins:       failedTogether,
		compare:     compareHardware,
		errors:      fleet.HardwareErrors,
		quarantines: true,
		ended:       errorEnded,
		endsAtOnce:  true,
		nextStep: "Have the host replaced before the job is launched again; fleetctl check fails until then. " +
			"To use the host as it is, run fleetctl forget incident.",
	},
	{
		name:       RuntimeError,
		Traits:     Traits{Severity: warning, Scope: OfHosts, Launch: LaunchWarned, StopsJobs: true, Symptom: true, OfMachine: true},
		triggers:   libtpuErrors,
		judge:      judgeRuntime,
		groupWait:  after(causeWait),
		record:     recordRuntime,
		blame:      blameNobody,
		summarize:  summarizeErrors("runtime errors"),
		hold:       awaitCause,
		mask:       maskRuntime,
		compare:    downgradeJobsOwnError,
		reassess:   reassessJobsOwnError,
		errors:     fleet.RuntimeErrors,
		ended:      runtimeErrorEnded,
		endsAtOnce: true,
		nextStep: "Read the job's log and /tmp/tpu_logs on the named hosts, and launch the job again. " +
			"If the error comes back on the same host, have that host replaced.",
	},
	{
		name:       JobFailed,
		Traits:     Traits{Severity: warning, Scope: OfRuns, Launch: LaunchWarned, OfMachine: true},
		judge:      judgeFailure,
		groupWait:  after(failureWait),
		record:     recordFailure,
		blame:      blameFailure,
		hold:       awaitOwnIncident,
		compare:    describeFailure,
		reassess:   reassessFailure,
		ended:      failureEnded,
		endsAtOnce: true,
		nextStep: "Run fleetctl job with the run's id to see the first fault. If the infrastructure is to blame, relaunch from the " +
			"last checkpoint, and replace any host that fails again. " +
			"Otherwise read the job's own log on the host that failed first.",
		afterReplacing: "Then relaunch from the last checkpoint.",
	},
	{
		name:      JobStalled,
		Traits:    Traits{Severity: warning, Scope: OfJobs, Launch: LaunchByState, StopsJobs: true, Symptom: true, OfMachine: true},
		triggers:  jobStuck,
		judge:     judgeStall,
		groupWait: after(causeWait),
		record:    recordStall,
		blame:     blameNobody,
		summarize: summarizeRuns("have stalled"),
		hold:      awaitCause,
		mask:      maskStall,
		ended:     stallEnded,
		reassess:  reassessStall,
		nextStep: "Take a stack dump of the job on the suspect hosts, or on any host if none is named. " +
			"Then restart the job from its last checkpoint. fleetctl why SLICE shows its current state.",
	},
	{
		name:      JobIdle,
		Traits:    Traits{Severity: info, Scope: OfJobs, Launch: LaunchAllowed, SameOnset: true},
		triggers:  jobLags,
		judge:     judgeIdle,
		groupWait: after(causeWait),
		record:    recordIdle,
		summarize: summarizeRuns("are idle"),
		mask:      maskByFault,
		ended:     idleEnded,
		nextStep: "If the job is done, or waits for something that will not come, stop it to free its chips. " +
			"fleetctl ps shows its processes.",
	},
	{
		name:      JobSlow,
		Traits:    Traits{Severity: info, Scope: OfJobs, Launch: LaunchAllowed, SameOnset: true},
		triggers:  jobLags,
		judge:     judgeSlow,
		groupWait: after(causeWait),
		record:    recordSlow,
		summarize: summarizeRuns("have slowed down"),
		mask:      maskByFault,
		ended:     slowEnded,
		nextStep: "Check the job's step time and its input pipeline, " +
			"starting with any host whose duty cycle differs. " +
			"fleetctl why SLICE shows how the hosts differ.",
	},
	{
		name:      SliceIncomplete,
		Traits:    Traits{Severity: warning, Scope: OfSlices, Launch: LaunchByState, StopsJobs: true, SameOnset: true},
		triggers:  hostsMissing,
		judge:     judgeIncomplete,
		groupWait: after(0),
		record:    recordIncomplete,
		ended:     incompleteEnded,
		nextStep: "Check that the missing hosts exist, and that fleet-agent runs there and reaches NATS; " +
			"run fleetctl doctor on such a host to find the problem.",
	},
	{
		name:      HostConflict,
		Traits:    Traits{Severity: warning, Scope: OfHosts, Launch: LaunchWarned, SameOnset: true},
		triggers:  hostInConflict,
		judge:     judgeConflict,
		groupWait: after(overlapTime),
		record:    recordConflict,
		summarize: summarizeConflicts,
		nextStep:  "Stop the extra agent, give each host its own --host-name, or correct the coordinates file.",
	},
	{
		name:       HostUnreliable,
		Traits:     Traits{Severity: info, Scope: OfHosts, Launch: LaunchNoted, Advisory: true, SameOnset: true},
		triggers:   failsOften,
		judge:      judgeUnreliable,
		groupWait:  after(0),
		record:     recordUnreliable,
		reassess:   reassessUnreliable,
		ended:      unreliableEnded,
		endsAtOnce: true,
		forget:     forgiveFaults,
		alone:      true,
		nextStep: "Have the host replaced when its job next stops. A reboot is unlikely to help. " +
			"If it has been repaired, run fleetctl forget incident.",
	},
	{
		name:       ActionSuspended,
		Traits:     Traits{Severity: critical, Scope: OfActions, Launch: LaunchAllowed, Advisory: true},
		judge:      judgeAction(ActionSuspended),
		groupWait:  after(0),
		record:     recordAction,
		ended:      endedAs("the action was resumed, or is no longer configured"),
		endsAtOnce: true,
		nextStep: "Run fleetctl actions to see which incidents the action ran for, and which it has skipped since. " +
			"Deal with those incidents by hand, " +
			"and run fleetctl actions resume once it is safe to turn the action back on.",
	},
	{
		name:       ActionFailed,
		Traits:     Traits{Severity: warning, Scope: OfActions, Launch: LaunchAllowed, Advisory: true, SameOnset: true},
		judge:      judgeAction(ActionFailed),
		groupWait:  after(0),
		record:     recordAction,
		ended:      endedAs("it is no longer recent, or its outcome is now known; fleetctl actions has the record"),
		endsAtOnce: true,
		nextStep: "The action is not tried again. Check how far it got, and finish its work by hand. " +
			"fleetctl actions -o wide shows the end of its output.",
	},
}

func groupChips(s Settings) time.Duration { return s.GroupChips }
func groupHosts(s Settings) time.Duration { return s.GroupHosts }

func after(d time.Duration) func(Settings) time.Duration {
	return func(Settings) time.Duration { return d }
}
