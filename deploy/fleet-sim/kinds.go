package main

import (
	"time"

	"github.com/fleetmon/fleetmon/internal/signature"
	"github.com/fleetmon/fleetmon/internal/sim/simhost"
)

const (
	// stalledAfter replaces the default of ten minutes, so that the demo pages for a hang quickly.
	stalledAfter = 10 * time.Second
	// spreadDelay is the time from a fault to its effect on the other hosts.
	spreadDelay = 2 * time.Second

	resolves = "; its alert resolves in 30 s"
)

// kinds is the table of faults. It has one or more for each class of cause.
var kinds = []kind{
	{
		name: "chip", help: "the chip leaves the PCI bus",
		family: anyFamily, ofChip: true, sharesSlice: true,
		stages:  []stage{{text: "{chip} leaves the PCI bus", do: target.removeChip}},
		healing: chipReturns,
		want:    outcome{incident: "ChipDead", pages: true},
	},
	{
		name: "node", help: "the chip's device node vanishes",
		ofChip: true, sharesSlice: true,
		stages:  []stage{{text: "the device node of {chip} vanishes", do: target.removeNode}},
		healing: chipReturns,
		want:    outcome{incident: "ChipDead", pages: true},
	},
	{
		name: "degraded", help: "the chip's PCIe link slows down",
		ofChip: true, sharesSlice: true,
		prepare: func(_ *options, s *slice) { s.HealthFiles = true },
		stages:  []stage{{text: "the PCIe link of {chip} drops from 8 lanes to 2", do: target.narrowLink}},
		healing: stage{text: "the PCIe link of {chip} has 8 lanes again" + resolves, do: target.restoreLink},
		want:    outcome{incident: "ChipDegraded", pages: true},
	},
	{
		name: "host", help: "the host drops off the network",
		sharesSlice: true,
		stages: []stage{{
			text: "{host} drops off the network; no host counts as lost in the aggregator's first 20 s",
			do:   target.disconnect,
		}},
		healing: stage{text: "{host} is back on the network" + resolves, do: target.reconnect},
		want:    outcome{incident: "HostLost", pages: true},
	},
	{
		name: "preempt", help: "the cloud takes the slice away",
		needsJob: true,
		prepare:  func(_ *options, s *slice) { s.Preemptible = true },
		stages: []stage{
			{text: "the cloud gives notice that it preempts {slice}", do: target.announcePreemption},
			{after: spreadDelay, text: "the job on {slice} is stopped", do: target.stopJob},
			{after: spreadDelay, text: "the hosts of {slice} shut down", do: target.shutDown},
		},
		healing: stage{
			text:       "{slice} boots, and its job is launched again",
			do:         target.bootAndLaunch,
			relaunches: true,
		},
		want: outcome{incident: "SlicePreempted", run: "preempted", class: "preemption"},
	},

	{
		name: "hang", help: "the host falls behind, and its job waits for it",
		needsJob: true,
		prepare:  func(o *options, _ *slice) { o.delays.StalledAfter = stalledAfter },
		stages: []stage{{
			text: "{host} falls behind, and its job waits for it; a stall counts after " + stalledAfter.String() +
				" here, and 10m by default",
			do: target.fallBehind,
		}},
		healing: stage{text: "{host} catches up with its job" + resolves, do: target.unblockJob},
		want:    outcome{incident: "JobStalled", pages: true},
	},
	{
		name: "digest", help: "the job hangs, and Megascale's digest names the host",
		needsJob: true,
		stages: []stage{
			{text: "the job on {slice} hangs, with all its hosts at the same place", do: target.blockJob},
			{
				after: spreadDelay,
				text:  "Megascale's coordinator logs a digest that blames a chip of {host}",
				do:    target.logHangDigest,
			},
		},
		healing: relaunch,
		want:    outcome{incident: "JobStalled", pages: true, class: signature.Hang},
	},

	{
		name: "ici", help: "the chip has a fatal ICI network error",
		ofChip: true, needsJob: true,
		stages:  crash("{chip} has a fatal ICI network error", fatalError("NETWORK"), sessionFails),
		healing: relaunch,
		want:    infrastructureFails(signature.Network),
	},
	{
		name: "power", help: "the chip has a fatal power error",
		ofChip: true, needsJob: true,
		stages:  crash("{chip} has a fatal power error", fatalError("POWER"), sessionFails),
		healing: relaunch,
		want:    infrastructureFails(signature.Power),
	},
	{
		name: "hardware", help: "the chip has a fatal hardware error",
		ofChip: true, needsJob: true,
		stages:  crash("{chip} has a fatal hardware error", fatalError("HARDWARE"), sessionFails),
		healing: relaunch,
		want: outcome{
			incident: "HardwareError", pages: true,
			run: failed, blame: signature.Infrastructure, class: signature.Hardware,
		},
	},
	{
		name: "pcie", help: "the kernel logs a fatal PCIe error of the chip",
		ofChip: true, needsJob: true,
		stages:  crash("the kernel logs a fatal PCIe error of {chip}", target.logPCIeError, sessionFails),
		healing: relaunch,
		want:    infrastructureFails(signature.Hardware),
	},
	{
		name: "checksum", help: "the chip computes data with a wrong checksum",
		ofChip: true, needsJob: true,
		stages:  crash("{chip} computes data with a wrong checksum", target.logChecksumMismatch, workerIsLost),
		healing: relaunch,
		want:    infrastructureFails(signature.Corruption),
	},
	{
		name: "halt", help: "a core of the chip halts on a failed check",
		ofChip: true, needsJob: true,
		stages:  crash("a core of {chip} halts", target.logHalt, workerIsLost),
		healing: relaunch,
		want:    jobFails(signature.Halt),
	},
	{
		name: "program", help: "the job's program causes a fatal error on the chip",
		ofChip: true, needsJob: true,
		stages:  crash("the job's program causes a fatal error on {chip}", fatalError("USER"), workerIsLost),
		healing: relaunch,
		want:    jobFails(signature.Program),
	},
	{
		name: "peer", help: "the host's process exits, and the others miss it",
		needsJob: true, needsPeers: true,
		stages:  crash("the script on {host} raises an exception", logNothing, workerIsLost),
		healing: relaunch,
		want:    jobFails(signature.Peer),
	},
	{
		name: "hbm-oom", help: "the job runs out of the chip's memory",
		ofChip: true, needsJob: true,
		stages:  crash("the job runs out of memory on {chip}", target.logOutOfHBM, workerIsLost),
		healing: relaunch,
		want:    jobFails(signature.DeviceMemory),
	},
	{
		name: "host-oom", help: "the kernel kills the job for lack of memory",
		needsJob: true,
		stages:   crash("{host} runs out of memory", target.logOOMKill, workerIsLost),
		healing:  relaunch,
		want:     jobFails(signature.HostMemory),
	},
	{
		name: "unknown", help: "libtpu logs a fatal line that no signature matches",
		needsJob: true,
		stages: crash("libtpu on {host} fails a check that fleetmon does not know",
			target.logFailedCheck, workerIsLost),
		healing: relaunch,
		want:    jobFails(signature.Unknown),
	},
	{
		name: "start", help: "the job's next launch cannot open the chip",
		ofChip: true, needsJob: true,
		stages: []stage{
			{text: "the job on {slice} ends", do: target.stopJob},
			{after: spreadDelay, text: "the job on {slice} is launched again", do: target.launchAndWait},
			{
				after:       spreadDelay,
				needsNewRun: true,
				text:        "{chip} is busy, and the process there ends",
				do:          target.failToOpen,
			},
			{
				after: spreadDelay, onOtherHosts: true,
				text: "the other hosts of {slice} cannot start a session, and end",
				do:   target.failStart,
			},
		},
		healing: relaunch,
		want:    jobFails(signature.Start),
	},
	{
		name: "leftover", help: "the host's process outlives its job, and blocks the next",
		needsJob: true, needsPeers: true,
		stages: []stage{
			{text: "the job on {slice} ends, but its process on {host} keeps the chips", do: target.leaveProcess},
			{
				after: spreadDelay,
				text:  "the job is launched again, finds the chips of {host} busy, and waits",
				do:    target.launchBesideLeftover,
			},
		},
		healing: stage{
			text: "the leftover on {host} is killed, and the job is launched again",
			do:   target.launchJob, relaunches: true,
		},
		want: outcome{leftover: true},
	},

	{
		name: "ras-hardware", help: "a Spyre card's pod logs a hardware error, and ends",
		family: spyreOnly, ofChip: true, needsJob: true,
		stages: []stage{
			{text: "the pod on {chip} logs a hardware RAS record, and ends", do: podFails(simhost.RASHardware)},
		},
		healing: podRestarts,
		want:    infrastructureFails(signature.Hardware),
	},
	{
		name: "ras-software", help: "a Spyre card's pod logs a software error, and ends",
		family: spyreOnly, ofChip: true, needsJob: true,
		stages: []stage{{
			text: "the pod on {chip} logs a software RAS record, and ends",
			do:   podFails(simhost.RASFatalSoftware),
		}},
		healing: podRestarts,
		want:    jobFails(signature.Program),
	},
}

// The stages that several kinds share.
var (
	sessionFails = stage{
		after: spreadDelay, onOtherHosts: true,
		text: "the other hosts of {slice} lose their session, and end", do: target.failSession,
	}
	workerIsLost = stage{
		after: spreadDelay, onOtherHosts: true,
		text: "the other hosts of {slice} miss a worker, and end", do: target.loseWorker,
	}
	chipReturns = stage{text: "{chip} is back" + resolves, do: target.restoreChip}
	relaunch    = stage{text: "the job on {slice} is launched again", do: target.launchJob, relaunches: true}
	podRestarts = stage{text: "the pod on {chip} starts again", do: target.launchPod, relaunches: true}
)

// crash returns the stages of a fault that one host logs before its process ends. The job's other hosts follow.
func crash(text string, log func(target) error, followers stage) []stage {
	return []stage{{text: text + ", and the process there ends", do: endsAfter(log)}, followers}
}

func infrastructureFails(class signature.Class) outcome {
	return outcome{incident: "JobFailed", pages: true, run: failed, blame: signature.Infrastructure, class: class}
}

func jobFails(class signature.Class) outcome {
	return outcome{incident: "JobFailed", run: failed, blame: signature.Job, class: class}
}
