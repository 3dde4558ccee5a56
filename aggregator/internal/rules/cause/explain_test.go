package cause

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/signature"
	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/testutil/fakefleet"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	network     = "fatal_error NETWORK"
	userError   = "fatal_error USER"
	driverError = "slice_failure SLICE_FAILURE_CHIP_DRIVER_ERROR"
	lostWorker  = "slice_failure SLICE_FAILURE_WORKER_UNAVAILABLE"
)

func TestTheStoryOfANetworkError(t *testing.T) {
	tr := newTrial(t, 16)
	tr.log(network, 5).Node = "/dev/vfio/2"
	logged := tr.Clock.Now.Add(500 * time.Millisecond)
	tr.stall(2 * time.Second)
	tr.log("slice_failure")
	tr.Agents[5].LogFaults = tr.Agents[5].LogFaults[:1]
	tr.end()
	e := tr.explain(t)
	testutil.Equal(t, "verdict", brief(e), "failed infrastructure network s-w-5")
	at := tr.Host(5).Slice.Geometry.Chip(tr.Host(5).Placement.Block, 2)
	testutil.Equal(t, "first", e.First, &Finding{
		At: logged, Text: fmt.Sprintf("s-w-5, chip 2 at %v: fatal ICI network error", at), Hosts: []string{"s-w-5"},
		Chip: new(2), Coord: &at, Signature: "fatal_error", Source: "/tmp/tpu_logs/tpu_driver.INFO on s-w-5",
	})
	testutil.Equal(t, "then", story(e)[1:], []string{"15 other hosts lost their session"})
	testutil.Equal(t, "next", e.NextStep, "Relaunch from the last checkpoint. If s-w-5 fails again, have it replaced.")
}

// Each case plays a run on 8 hosts. Unless the case ends it, it then ends on all of them at once.
var endings = map[string]struct {
	play func(*trial)
	want string
	// says has parts of the findings, with | between them.
	says string
}{
	"no fault": {want: "ended", play: func(*trial) {}},
	"hosts that end seconds apart": {want: "ended", play: func(tr *trial) {
		tr.end(3)
		tr.stall(5 * time.Second)
		tr.end()
	}},
	"a note": {want: "ended", play: func(tr *trial) { tr.log("peer_unhealthy", 0).Peer = "s-w-1:8471" }},
	"power": {want: "failed infrastructure power s-w-1", says: "fatal power error|7 other hosts released their chips", play: func(tr *trial) {
		tr.log("fatal_error POWER", 1)
	}},
	"hardware among the codes": {want: "failed infrastructure hardware s-w-1", says: "HARDWARE", play: func(tr *trial) {
		tr.log("fatal_error USER,HARDWARE", 1)
	}},
	"a user's error": {want: "failed job program s-w-1", play: func(tr *trial) { tr.log(userError, 1) }},
	"a halted core":  {want: "failed job halt s-w-1", play: func(tr *trial) { tr.log("core_halted", 1) }},
	"out of HBM everywhere": {want: "failed job device_memory", says: "all 8 hosts: out of memory", play: func(tr *trial) {
		tr.log("hbm_oom")
	}},
	"an unknown fatal line": {want: "failed job unknown s-w-2", says: "new_driver.cc:12", play: func(tr *trial) {
		tr.log("unknown_fatal", 2).SourceLine = "new_driver.cc:12"
	}},
	"an operator's signature": {want: "failed infrastructure power s-w-2", says: "s-w-2: brownout", play: func(tr *trial) {
		tr.log("psu", 2).Custom = &fleetv1.CustomSignature{Class: "power", Blame: "infrastructure", Summary: "brownout"}
	}},

	"a network error on all hosts at once": {want: "failed infrastructure network", play: func(tr *trial) { tr.log(network) }},
	"a network error on all hosts, which end apart": {want: "failed infrastructure network", play: func(tr *trial) {
		tr.log(network)
		tr.end(2)
		tr.end()
	}},
	"a network error on one host first": {want: "failed infrastructure network s-w-6", play: func(tr *trial) {
		tr.log(network, 6)
		tr.stall(time.Second)
		tr.log(network, 0, 1, 2, 3, 4, 5, 7)
	}},
	"a network error on all hosts, and a complaint": {want: "failed infrastructure network s-w-4", play: func(tr *trial) {
		tr.log(network)
		tr.log("peer_error", 0).Peer = "s-w-4:8471"
	}},
	"both ends of a link": {want: "failed infrastructure network s-w-2 s-w-3", play: func(tr *trial) {
		tr.log("link_down", 3)
		tr.stall(time.Second)
		tr.log("link_down", 2)
	}},
	"a network error, and later one far away": {want: "failed infrastructure network s-w-1", play: func(tr *trial) {
		tr.log(network, 1)
		tr.stall(time.Second)
		tr.log(network, 5)
	}},
	"a memory error, and errors that follow from it": {want: "failed infrastructure hardware s-w-6", play: func(tr *trial) {
		tr.log("fatal_error HARDWARE", 1, 2)
		tr.stall(time.Second)
		tr.log("hbm_uncorrectable", 6)
	}},
	"secondary software errors before a network error": {want: "failed infrastructure network s-w-6", play: func(tr *trial) {
		tr.log("core_halted", 0)
		tr.log(userError, 1)
		tr.stall(time.Second)
		tr.log(network, 6)
	}},

	"a complaint names the suspect": {
		want: "failed infrastructure hardware s-w-0", says: "s-w-0: slice failure|CHIP_DRIVER_ERROR|reported by s-w-1",
		play: func(tr *trial) {
			tr.log("peer_error", 1).Peer = "s-w-0:8471"
			tr.log(driverError, 1)
		},
	},
	"a complaint by a pod's name": {want: "failed job peer s-w-3", play: func(tr *trial) {
		tr.run.Members[3].Pods = []string{"ml/lm-job-3-x7k2a"}
		tr.log("peer_lost", 0).Peer = "lm-job-3.headless-svc:8471"
	}},
	"a complaint of an unknown host": {want: "failed job peer", says: "naming elsewhere:8471", play: func(tr *trial) {
		tr.log("peer_lost", 0).Peer = "elsewhere:8471"
	}},
	"a complaint of an unknown host, and symptoms": {
		want: "failed job peer", says: "s-w-0: worker stopped answering|7 other hosts lost their session",
		play: func(tr *trial) {
			tr.log("peer_lost", 0).Peer = "elsewhere:8471"
			tr.log(lostWorker)
		},
	},
	"a driver error on all hosts": {want: "failed infrastructure hardware", play: func(tr *trial) { tr.log(driverError) }},
	"a halted core with a driver error": {want: "failed infrastructure hardware s-w-2", says: "halted|DRIVER", play: func(tr *trial) {
		tr.log("core_halted", 2)
		tr.log(driverError)
	}},
	"a user's error with a driver error": {want: "failed job program s-w-2", play: func(tr *trial) {
		tr.log(userError, 2)
		tr.log(driverError)
	}},
	"a user's error while a driver error tears the job down": {want: "failed infrastructure hardware s-w-5", play: func(tr *trial) {
		tr.log("peer_error", 0).Peer = "s-w-5:8471"
		tr.log(driverError)
		tr.log(userError, 2)
	}},
	"a peer whose process exited": {want: "failed job peer s-w-3", says: "after its process exited", play: func(tr *trial) {
		tr.end(3)
		tr.stall(5 * time.Second)
		tr.log("peer_lost", 0).Peer = "s-w-3:8471"
		tr.log("peer_lost", 1).Peer = "s-w-0:8471"
		tr.log("unknown_fatal", 4, 5)
		tr.end()
	}},
	"an exit before the symptoms": {want: "failed job peer s-w-3", says: "process exited before the others", play: func(tr *trial) {
		tr.end(3)
		tr.stall(5 * time.Second)
		tr.log(lostWorker, 0, 1, 2)
		tr.log("core_halted", 4)
		tr.end()
	}},
	"an exit that takes links down": {
		want: "failed job peer s-w-3", says: "process exited before the others|s-w-2: fatal ICI",
		play: func(tr *trial) {
			tr.end(3)
			tr.stall(3 * time.Second)
			tr.log(network, 2)
			tr.log(driverError, 0, 1, 2)
			tr.end()
		},
	},
	"an exit at a link error of its own": {want: "failed infrastructure network s-w-3", play: func(tr *trial) {
		tr.log(network, 3)
		tr.end(3)
		tr.stall(3 * time.Second)
		tr.log(network, 2)
		tr.end()
	}},
	"an exit from a job that was stuck already": {want: "failed infrastructure network s-w-2", play: func(tr *trial) {
		tr.stall(20 * time.Second)
		tr.end(3)
		tr.stall(3 * time.Second)
		tr.log(network, 2)
		tr.end()
	}},
	"an exit one report before a link error": {want: "failed infrastructure network s-w-2", play: func(tr *trial) {
		tr.end(3)
		tr.log(network, 2)
		tr.end()
	}},
	"a missed health check, and a slice failure": {want: "failed job peer s-w-3", says: "health check", play: func(tr *trial) {
		tr.log("peer_unhealthy", 0).Peer = "s-w-3:8471"
		tr.stall(3 * time.Second)
		tr.log(lostWorker)
	}},
	"a missed health check that the job outlived": {want: "failed job peer", play: func(tr *trial) {
		tr.log("peer_unhealthy", 0).Peer = "s-w-3:8471"
		tr.Run(20 * time.Second)
		tr.log(lostWorker)
	}},
	"a peer that was lost": {want: "failed infrastructure host s-w-3", says: "s-w-3: host was lost", play: func(tr *trial) {
		tr.Agents[3].Mute()
		tr.stall(3 * time.Second)
		tr.log("peer_lost", 0).Peer = "s-w-3:8471"
	}},
	"a peer that rebooted, and lost its logs": {want: "failed infrastructure host s-w-3", says: "rebooted", play: func(tr *trial) {
		tr.Agents[3].Mute()
		tr.stall(time.Minute)
		tr.Agents[3].Reboot()
		tr.end(3)
		tr.end()
	}},
	"a line outlasts a reboot": {want: "failed infrastructure power s-w-3", says: "power|rebooted", play: func(tr *trial) {
		tr.log("fatal_error POWER", 3)
		tr.stall(time.Minute)
		tr.Agents[3].Reboot()
		tr.Agents[3].LogFaults = nil
	}},
	"a host that is lost after it let go": {want: "ended", play: func(tr *trial) {
		tr.end()
		tr.Agents[3].Mute()
	}},
	"an agent that died long before": {want: "ended", play: func(tr *trial) {
		tr.Agents[3].Mute()
		tr.Run(90 * time.Second)
	}},
	"an agent that is upgraded just then": {want: "ended", play: func(tr *trial) { tr.Agents[3].Stop() }},
	"a peer that was shut down": {want: "failed infrastructure host s-w-3", play: func(tr *trial) {
		tr.Agents[3].Stop()
		tr.stall(3 * time.Second)
		tr.log("peer_lost", 0).Peer = "s-w-3:8471"
	}},
	"all hosts are lost": {want: "failed infrastructure host", says: "all 8 hosts", play: func(tr *trial) {
		tr.Each((*fakefleet.Agent).Mute)
		tr.run.Ended = tr.Clock.Now
	}},
	"a dead chip": {want: "failed infrastructure hardware s-w-4", says: "s-w-4, chip 1 at|left the PCI bus", play: func(tr *trial) {
		tr.log(network, 3)
		tr.stall(time.Second)
		tr.Agents[4].RemoveChip(1)
	}},

	"a preemption": {want: "preempted preemption", play: func(tr *trial) {
		tr.Agents[0].Preempt()
		tr.Run(20 * time.Second)
		tr.log(network, 1)
	}},
	"a preemption without notice": {want: "preempted preemption", play: func(tr *trial) {
		tr.Each(func(a *fakefleet.Agent) { a.Membership.Preemptible = true })
		tr.Step(time.Second)
		tr.Each((*fakefleet.Agent).Mute)
		tr.run.Ended = tr.Clock.Now
	}},
	"a notice after the end": {want: "ended", play: func(tr *trial) {
		tr.end()
		tr.Run(5 * time.Second)
		tr.Agents[0].Preempt()
	}},
	"a fault long after a notice of maintenance": {want: "failed infrastructure network s-w-1", play: func(tr *trial) {
		tr.Agents[0].AnnounceTermination()
		tr.Run(3 * time.Minute)
		tr.log(network, 1)
	}},

	"a kill as the holder goes": {want: "failed job host_memory s-w-1", says: "out of memory", play: func(tr *trial) {
		tr.kill(1, 0)
	}},
	"a kill of a holder that is slow to exit": {want: "failed job host_memory s-w-1", play: func(tr *trial) {
		tr.kill(1, 0)
		tr.stall(15 * time.Second)
	}},
	"a kill that shows a report late": {want: "failed job host_memory s-w-1", play: func(tr *trial) {
		tr.end()
		tr.kill(1, 0)
	}},
	"a logged kill": {want: "failed job host_memory s-w-1", says: "python3", play: func(tr *trial) {
		tr.kill(1, tr.Agents[1].Holders[0].Pid)
	}},
	"a kill that takes links down": {want: "failed job host_memory s-w-1", play: func(tr *trial) {
		tr.kill(1, 0)
		tr.end(1)
		tr.log("link_down", 0, 2)
		tr.end()
	}},
	"a kill that makes the job hang": {want: "failed job host_memory s-w-1", says: "stall, with programs queued", play: func(tr *trial) {
		tr.kill(1, 999)
		tr.stall(2 * time.Minute)
	}},
	"a kill of another process": {want: "ended", play: func(tr *trial) {
		tr.kill(1, 999)
		tr.kill(2, 0)
		tr.Run(20 * time.Second)
	}},
	"a kill after the end": {want: "ended", play: func(tr *trial) {
		tr.end()
		tr.Run(10 * time.Second)
		tr.kill(1, 0)
	}},

	"a checksum on one chip": {want: "failed infrastructure corruption s-w-1", play: func(tr *trial) {
		tr.log("checksum_mismatch", 1).ChipLabel = "1x1x1_TC0"
		tr.log("checksum_mismatch", 1).ChipLabel = "1x1x1_TC1"
	}},
	"checksums on many chips": {want: "failed job corruption", says: "several chips", play: func(tr *trial) {
		tr.log("checksum_mismatch")
	}},

	"a stall": {want: "failed job hang", play: func(tr *trial) { tr.stall(time.Minute) }},
	"a stall that passed": {want: "ended", play: func(tr *trial) {
		tr.log("megascale_hang BAD_TPU_CHIP", 0).Culprits = []string{"s-w-2"}
		tr.stall(40 * time.Second)
		tr.Each(func(a *fakefleet.Agent) { a.Halted = false })
		tr.Run(20 * time.Second)
	}},
	"a pause": {want: "ended", play: func(tr *trial) {
		tr.Each((*fakefleet.Agent).Pause)
		tr.Run(time.Minute)
	}},
	"a stall with one host out of work": {want: "failed job hang s-w-2", play: func(tr *trial) {
		tr.Agents[2].Pause()
		tr.stall(time.Minute)
	}},
	"a stall after an exit": {want: "failed job peer s-w-2", says: "exited|stall, with programs queued", play: func(tr *trial) {
		tr.end(2)
		tr.stall(time.Minute)
		tr.end()
	}},
	"a long stall with a digest": {want: "failed infrastructure hang s-w-2", says: "bad TPU chip", play: func(tr *trial) {
		tr.stall(time.Second)
		tr.log("megascale_hang BAD_TPU_CHIP", 0).Culprits = []string{"slice0-task2:s-w-2"}
		tr.Step(time.Second)
		tr.Agents[0].LogFaults = nil
		for range 20 {
			tr.Step(2 * time.Minute)
		}
	}},
	"a stall from its input": {want: "failed job hang s-w-3", says: "data input", play: func(tr *trial) {
		tr.stall(time.Minute)
		tr.log("megascale_hang DATA_INPUT_STALL", 0).Culprits = []string{"s-w-3"}
	}},
	"an error gauge": {want: "failed job peer", says: "slice error INTERNAL", play: func(tr *trial) {
		tr.Each((*fakefleet.Agent).RaiseRuntimeError)
		tr.Step(time.Second)
	}},
	"a gauge that blames a chip": {want: "failed infrastructure hardware s-w-1", play: func(tr *trial) {
		tr.Agents[1].RuntimeErrors = []*fleetv1.RuntimeError{{Gauge: "slice", Type: "CHIP_DRIVER_ERROR"}}
		tr.Step(time.Second)
	}},
	"a core's error": {want: "failed job halt s-w-1", says: "core 4: bad", play: func(tr *trial) {
		tr.Agents[1].Cores[0].Error = "bad"
		tr.Step(time.Second)
	}},

	"a fault that the job survived": {want: "ended", says: "but the job kept running", play: func(tr *trial) {
		tr.log(network, 1)
		tr.log("hbm_oom", 2)
		tr.Run(62 * time.Second)
	}},
	"a survived fault that comes again": {want: "failed infrastructure network s-w-1", play: func(tr *trial) {
		line := tr.log(network, 1)
		tr.Run(2 * time.Minute)
		line.FirstUnixMs, line.LastUnixMs, line.EndOffset = line.LastUnixMs, tr.Clock.Now.UnixMilli(), 200
	}},
	"a line of long before the end": {want: "ended", play: func(tr *trial) {
		tr.Each((*fakefleet.Agent).Pause)
		tr.log("hbm_oom", 1)
		tr.Step(time.Second)
		tr.Step(11 * time.Minute)
	}},
	"a line of before the start": {want: "ended", play: func(tr *trial) {
		tr.log(network, 1).LastUnixMs = fakefleet.Start.Add(-10 * time.Second).UnixMilli()
	}},
	"a line soon after the end": {want: "failed infrastructure network s-w-1", play: func(tr *trial) {
		tr.end()
		tr.Run(40 * time.Second)
		tr.log(network, 1)
	}},
	"a line long after the end": {want: "ended", play: func(tr *trial) {
		tr.end()
		tr.Run(61 * time.Second)
		tr.log(network, 1)
	}},
	"a line of the next run": {want: "ended", play: func(tr *trial) {
		tr.end()
		tr.relaunch()
		tr.Run(2 * time.Second)
		tr.log(network, 1)
	}},
	"a line, and a relaunch in the same report": {want: "failed infrastructure network s-w-1", play: func(tr *trial) {
		tr.log(network, 1)
		tr.relaunch()
		tr.Step(time.Second)
		tr.run.Ended = tr.Clock.Now
		tr.Run(90 * time.Second)
	}},
	"a line of the run before": {want: "ended", play: func(tr *trial) {
		tr.log(network, 1)
		tr.run.Started = tr.Clock.Now
		tr.relaunch()
		tr.Run(10 * time.Second)
	}},
	"another user's line that the job disproves": {want: "ended", play: func(tr *trial) {
		tr.log(network, 1).Owner = "mallory"
		tr.Run(4 * time.Second)
	}},
	"another user's line while the job pauses": {want: "ended", play: func(tr *trial) {
		tr.Each((*fakefleet.Agent).Pause)
		tr.log(network, 1).Owner = "mallory"
		tr.Run(time.Minute)
	}},
	"a second launch that finds the device busy": {want: "ended", play: func(tr *trial) { tr.log("device_busy", 1) }},
	"a launch that fails after the end": {want: "ended", play: func(tr *trial) {
		tr.end()
		tr.Run(10 * time.Second)
		tr.log("start_failed")
	}},
	"a failed start": {want: "failed job start s-w-1", play: func(tr *trial) {
		tr.end()
		tr.run.Started = tr.Clock.Now
		tr.relaunch()
		tr.Each((*fakefleet.Agent).Pause)
		tr.Run(5 * time.Second)
		tr.log("device_busy", 1)
		tr.log("start_failed")
		tr.end()
	}},

	"an end that nobody saw": {want: "unknown", play: func(tr *trial) {
		tr.run.Ended, tr.run.Unwatched = tr.Clock.Now, true
		tr.Each((*fakefleet.Agent).EndJob)
		tr.kill(1, 0)
		tr.Agents[2].Reboot()
		tr.Step(20 * time.Minute)
	}},
	"an unseen end that a log explains": {want: "failed infrastructure network s-w-1", play: func(tr *trial) {
		tr.run.Ended, tr.run.Unwatched = tr.Clock.Now, true
		tr.Each((*fakefleet.Agent).EndJob)
		tr.log(network, 1).LastUnixMs += 120_000
		tr.Step(20 * time.Minute)
	}},
}

func TestSeveralLostHostsAreWordedInThePlural(t *testing.T) {
	for want, lost := range map[string][]int{
		"s-w-1, s-w-2: hosts were lost": {1, 2},
		"all 4 hosts were lost":         {0, 1, 2, 3},
	} {
		tr := newTrial(t, 4)
		for _, i := range lost {
			tr.Agents[i].Mute()
		}
		tr.stall(3 * time.Second)
		tr.end()
		tr.Run(12 * time.Second)
		e := tr.explain(t)
		testutil.Equal(t, "first fault and cause", []string{e.First.Text, e.Cause}, []string{want, "hosts were lost"})
	}
}

func TestTheAdviceForAStallNamesTheSlice(t *testing.T) {
	tr := newTrial(t, 8)
	tr.Agents[2].Pause()
	tr.stall(time.Minute)
	tr.end()
	tr.Run(12 * time.Second)
	testutil.Equal(t, "next", tr.explain(t).NextStep, "Relaunch from the last checkpoint. "+
		"If it hangs again, run fleetctl why s and take a stack dump on s-w-2 before you stop it.")
}

func TestEndings(t *testing.T) {
	for name, test := range endings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := newTrial(t, 8)
			if test.play(tr); tr.run.Ended.IsZero() {
				tr.end()
			}
			tr.Run(12 * time.Second)
			e := tr.explain(t)
			text := strings.Join(story(e), "\n")
			if got := brief(e); got != test.want {
				t.Errorf("got %q, want %q, from:\n%s", got, test.want, text)
			}
			for part := range strings.SplitSeq(test.says, "|") {
				if !strings.Contains(text, part) {
					t.Errorf("the findings lack %q:\n%s", part, text)
				}
			}
			if e.First != nil && (e.NextStep == "" || strings.Contains(e.NextStep, "{host}") || e.Cause == "") {
				t.Errorf("the cause is %q, and the next step %q", e.Cause, e.NextStep)
			}
			t.Logf("%s\n%s", text, e.NextStep)
		})
	}
}

func TestHostsClocksDoNotDecideWhoWasFirst(t *testing.T) {
	tr := newTrial(t, 4)
	tr.log(network, 2)
	tr.stall(2 * time.Second)
	// This host's clock is an hour behind.
	behind := tr.Agents[0]
	tr.log(network, 0).LastUnixMs -= time.Hour.Milliseconds()
	behind.Mute()
	tr.end()
	behind.Sequence++
	behind.SampledUnixMs = tr.Clock.Now.Add(-time.Hour).UnixMilli()
	testutil.Must(t, tr.Inventory.Apply(behind.Report, 0, tr.Clock.Now))
	e := tr.explain(t)
	testutil.Equal(t, "verdict", brief(e), "failed infrastructure network s-w-2")
	testutil.Equal(t, "the later error", e.Then[0].At.Sub(e.First.At), 2*time.Second)
}

func TestJobsThatShareAHostKeepTheirOwnFaults(t *testing.T) {
	for name, test := range map[string]struct {
		play func(*trial)
		want string
	}{
		"its own chip":        {want: "failed infrastructure network s-w-0", play: func(tr *trial) { tr.log(network).Node = "/dev/vfio/0" }},
		"the other's chip":    {want: "ended", play: func(tr *trial) { tr.log(network).Node = "/dev/vfio/3" }},
		"its own dead chip":   {want: "failed infrastructure hardware s-w-0", play: func(tr *trial) { tr.Agents[0].RemoveChip(0) }},
		"the other's is dead": {want: "ended", play: func(tr *trial) { tr.Agents[0].RemoveChip(3) }},
		"its own pod's log":   {want: "failed infrastructure hardware s-w-0", play: func(tr *trial) { tr.logInPod("ml/mine") }},
		"the other pod's log": {want: "ended", play: func(tr *trial) { tr.logInPod("ml/other") }},
		"the other is killed": {want: "ended", play: func(tr *trial) {
			tr.kill(0, 77)
			tr.Agents[0].Holders = tr.Agents[0].Holders[:1]
			tr.Agents[0].Devices = nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, 1)
			a := tr.Agents[0]
			mine := a.Holders[0]
			other := &fleetv1.Holder{Pid: 77, User: "ann", Script: "serve.py", Nodes: mine.Nodes[2:], PodNamespace: "ml", Pod: "other"}
			mine.Nodes, mine.PodNamespace, mine.Pod, mine.Pid = mine.Nodes[:2], "ml", "mine", 76
			a.Holders = append(a.Holders, other)
			tr.run.Started = tr.Clock.Now
			tr.Run(5 * time.Second)
			test.play(tr)
			a.Holders = a.Holders[1:]
			tr.Step(time.Second)
			tr.run.Ended = tr.Clock.Now
			tr.Run(2 * time.Minute)
			testutil.Equal(t, "verdict", brief(tr.explain(t)), test.want)
		})
	}
}

func TestAChipThatDiesBeforeItsHolderIsSeen(t *testing.T) {
	for name, test := range map[string]struct {
		// The chip dies this long before the launch. The job then holds the chips from firstHeld on.
		before    time.Duration
		firstHeld int
		want      string
	}{
		"the job takes all other chips":   {0, 1, "failed infrastructure hardware s-w-1"},
		"the job takes only some":         {0, 2, "failed infrastructure network s-w-0"},
		"the job is launched to avoid it": {10 * time.Second, 1, "failed infrastructure network s-w-0"},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, 2)
			tr.end()
			tr.Run(2 * time.Minute)
			tr.Agents[1].RemoveChip(0)
			tr.Run(test.before)
			tr.run.Started = tr.Clock.Now
			tr.relaunch()
			holder := tr.Agents[1].Holders[0]
			holder.Nodes = holder.Nodes[test.firstHeld:]
			tr.Run(3 * time.Second)
			tr.log(network, 0)
			tr.end()
			testutil.Equal(t, "verdict", brief(tr.explain(t)), test.want)
		})
	}
}

func (tr *trial) logInPod(pod string) {
	custom := &fleetv1.CustomSignature{Class: "hardware", Blame: "infrastructure"}
	tr.Agents[0].PodFaults = []*fleetv1.LogFault{tr.write(&fleetv1.LogFault{Kind: "card_failed", Pod: pod, Custom: custom})}
}

func TestFindChip(t *testing.T) {
	tr := newTrial(t, 4)
	h := tr.Host(2)
	own := h.Slice.Geometry.Chip(h.Placement.Block, 3)
	label := func(at grid.Vector) string { return fmt.Sprintf("%dx%dx%d_SC1", at[0], at[1], at[2]) }
	testutil.Equal(t, "by address", nameChip(findChip(h, h.Slots[3].Address, "")), fmt.Sprint("chip 3 at ", own))
	testutil.Equal(t, "by label", nameChip(findChip(h, "", label(own))), fmt.Sprint("chip 3 at ", own))
	testutil.Equal(t, "another host's label", nameChip(findChip(tr.Host(0), "", label(own))), "")
	testutil.Equal(t, "a label outside the slice", nameChip(findChip(h, "", "9x9x9_TC0")), "")
	h.Placement.Source = fleetv1.CoordSource_COORD_SOURCE_GUESSED
	testutil.Equal(t, "with a guessed position", nameChip(findChip(h, h.Slots[3].Address, "")), "chip 3")
}

func TestCoveredBy(t *testing.T) {
	const info, warning = fleetv1.Severity_SEVERITY_INFO, fleetv1.Severity_SEVERITY_WARNING
	for name, test := range map[string]struct {
		line, kind, host string
		severity         fleetv1.Severity
		age              time.Duration
		covers           bool
	}{
		"the line's own incident":        {"hbm_uncorrectable", hardwareError, "s-w-1", warning, 0, true},
		"the same error as before":       {"hbm_uncorrectable", hardwareError, "s-w-1", warning, 20 * time.Minute, true},
		"an older error of another sort": {network, hardwareError, "s-w-1", warning, 20 * time.Minute, false},
		"a secondary error on another":   {network, hardwareError, "s-w-2", warning, 0, true},
		"a host outside the run":         {network, hardwareError, "t-w-2", warning, 0, false},
		"a runtime error that paged":     {network, runtimeError, "s-w-0", warning, 0, true},
		"one that nobody was told of":    {network, runtimeError, "s-w-0", info, 0, false},
		"an incident of another kind":    {network, "HostConflict", "s-w-1", warning, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, 4)
			tr.log(test.line, 1)
			tr.end()
			in := Incident{ID: "a1", Kind: test.kind, Severity: test.severity, Hosts: []string{test.host}, Started: tr.Clock.Now.Add(-test.age)}
			tr.run.Incidents = []Incident{in}
			testutil.Equal(t, "covered", tr.explain(t).CoveredBy == "a1", test.covers)
		})
	}
}

func TestEvidenceOutlastsItsHost(t *testing.T) {
	tr := newTrial(t, 4)
	tr.log(network, 1)
	tr.end()
	want := tr.explain(t)

	records := map[string][]byte{}
	testutil.Must(t, tr.Inventory.Unsaved(tr.Clock.Host, func(key string, value []byte) { records[key] = value }))
	restarted := tr.Fork()
	testutil.Must(t, restarted.Inventory.Load(records, tr.Clock.Now, tr.Clock.Now))
	restarted.Agents[1].LogFaults = nil
	restarted.Step(time.Second)
	tr.Fleet = restarted
	for i := range tr.run.Members {
		tr.run.Members[i].Host = restarted.Host(i)
	}
	testutil.Equal(t, "after a restart", story(tr.explain(t)), story(want))

	tr.run.Members[1].Host, tr.run.Earlier = nil, want
	testutil.Equal(t, "without the host", tr.explain(t), want)
}

func TestUnchecked(t *testing.T) {
	tr := newTrial(t, 4)
	tr.Each(func(a *fakefleet.Agent) {
		a.SetSource(fleetv1.Source_SOURCE_KERNEL_LOG, fleetv1.SourceState_SOURCE_STATE_DENIED)
	})
	tr.end()
	testutil.Equal(t, "unchecked", tr.explain(t).Unchecked, []string{"all 4 hosts: the kernel's log could not be read (denied)"})
}

func TestBlameOfErrors(t *testing.T) {
	for name, test := range map[string]struct {
		play func(*trial)
		want signature.Blame
	}{
		"only the gauges": {want: signature.Nobody, play: func(*trial) {}},
		"a halted core":   {want: signature.Job, play: func(tr *trial) { tr.log("core_halted", 1) }},
		"a worker exited": {want: signature.Job, play: func(tr *trial) { tr.end(3) }},
		"a link":          {want: signature.Infrastructure, play: func(tr *trial) { tr.log("link_down", 1) }},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, 4)
			hosts := []*fleet.Host{tr.Host(0), tr.Host(1), tr.Host(2), tr.Host(3)}
			test.play(tr)
			tr.Each((*fakefleet.Agent).RaiseRuntimeError, 0, 1)
			tr.stall(5 * time.Second)
			testutil.Equal(t, "while the job holds on", BlameOfErrors(tr.Clock, hosts), test.want)
			tr.end()
			testutil.Equal(t, "after its end", BlameOfErrors(tr.Clock, hosts), test.want)
		})
	}
}

func BenchmarkExplainAPod(b *testing.B) {
	tr := newTrial(b, 2304)
	tr.log(network, 1000)
	tr.stall(time.Second)
	tr.log(driverError)
	tr.log("peer_error")
	tr.Each(func(a *fakefleet.Agent) { a.LogFaults[len(a.LogFaults)-1].Peer = "s-w-1000:8471" })
	tr.end()
	b.ReportAllocs()
	for b.Loop() {
		if got := brief(Explain(tr.Clock, tr.run)); got != "failed infrastructure network s-w-1000" {
			b.Fatal(got)
		}
	}
}

func TestARunStaysPreemptedWhenItsHostsAreBack(t *testing.T) {
	tr := newTrial(t, 4)
	tr.Each((*fakefleet.Agent).Preempt)
	tr.Run(2 * time.Second)
	tr.end()
	tr.run.Earlier = tr.explain(t)
	tr.Each((*fakefleet.Agent).Reboot)
	tr.Each(func(a *fakefleet.Agent) { a.Notices = nil })
	tr.Run(15 * time.Second)
	testutil.Equal(t, "verdict", brief(tr.explain(t)), "preempted preemption")
	tr.run.Earlier = Explanation{}
	testutil.Equal(t, "without the earlier explanation", brief(tr.explain(t)), "ended")
}
