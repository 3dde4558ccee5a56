package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/signature"
	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	stalledOnFour = "warning JobStalled: train.py (user ana) has stalled on 4 hosts"
	fromBadChip   = ": hang, likely from a bad TPU chip; suspect "
)

// appendToLog adds a fault to the log of a host's job.
func (w *world) appendToLog(h *host, f *fleetv1.LogFault) {
	f.Count, f.File, f.Owner, f.FileId = 1, "tpu_driver.INFO.1", "ana", 7
	f.EndOffset = uint64(1000 * (len(h.LogFaults) + 1))
	f.LastUnixMs = w.now.Add(h.skew).UnixMilli()
	f.FirstUnixMs = f.LastUnixMs
	h.LogFaults = append(h.LogFaults, f)
}

func (w *world) logDigest(h *host, cause string, culprits ...string) {
	w.appendToLog(h, &fleetv1.LogFault{Kind: signature.HangDigest, Errors: cause, Culprits: culprits})
}

func expectLine(t *testing.T, lines []string, part string) {
	t.Helper()
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, part) }) {
		t.Errorf("no line of %q has %q", lines, part)
	}
}

func TestWhatTheLogsSayOfAStall(t *testing.T) {
	t.Parallel()
	network := func() *fleetv1.LogFault { return &fleetv1.LogFault{Kind: signature.FatalError, Errors: "NETWORK"} }
	for name, c := range map[string]struct {
		play            func(*world, []*host)
		page, why, next string
	}{
		"a bad chip": {
			func(w *world, hosts []*host) { w.logDigest(hosts[0], "BAD_TPU_CHIP", "s-w-2", "slice0-task2:s-w-2") },
			stalledOnFour + fromBadChip + "s-w-2", "stalled s-w-2", "s-w-2",
		},
		"a coordinator whose clock is wrong": {
			func(w *world, hosts []*host) {
				hosts[0].skew = -3 * time.Hour
				w.logDigest(hosts[0], "DATA_INPUT_STALL", "s-w-3:8471")
			},
			stalledOnFour + ": hang, likely from a data input stall; suspect s-w-3", "stalled s-w-3", "input pipeline on s-w-3",
		},
		"no cause": {
			func(w *world, hosts []*host) { w.logDigest(hosts[0], "", "s-w-1") },
			stalledOnFour + "; no host is a clear suspect", "stalled", "digest",
		},
		"cores that disagree": {
			func(w *world, hosts []*host) {
				drainCores(4, hosts[3])
				w.logDigest(hosts[0], "BAD_TPU_CHIP", "s-w-2")
			},
			stalledOnFour + fromBadChip + "s-w-2 (named in the log) and s-w-3 " +
				"(from the state of the cores)", "stalled s-w-2 s-w-3", "s-w-2",
		},
		"an unknown host": {
			func(w *world, hosts []*host) { w.logDigest(hosts[0], "BAD_TPU_CHIP", "far-w-9") },
			stalledOnFour + ": hang, likely from a bad TPU chip; the log names far-w-9, which fleetmon cannot match to a host",
			"stalled", "far-w-9",
		},
		"a network error": {
			func(w *world, hosts []*host) {
				w.appendToLog(hosts[1], network())
				w.appendToLog(hosts[0], &fleetv1.LogFault{Kind: signature.PeerLost, Peer: "s-w-3:8471"})
			},
			stalledOnFour + ": fatal ICI network error; suspect s-w-1", "stalled s-w-1", "s-w-1",
		},
		"a network error on every host": {
			func(w *world, hosts []*host) {
				for _, h := range hosts {
					w.appendToLog(h, network())
				}
			},
			stalledOnFour + ": fatal ICI network error; no host is a clear suspect", "stalled", "Relaunch",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, hosts := runningPod(t, 4, 4, 1)
			stallCores(5, hosts...)
			c.play(w, hosts)
			w.run(45 * time.Second)
			expectLine(t, []string{w.expect(c.page)[0].NextStep}, c.next)
			w.expectWhy("s", c.why)
			w.restart()
			w.run(time.Minute)
			w.expectWhy("s", c.why)
			w.expect()
		})
	}
}

func TestANetworkErrorPagesAlsoIfTheJobThenHasNothingQueued(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(...*host){
		"its queues drain": pauseWork,
		"its runtime no longer answers": func(hosts ...*host) {
			for _, h := range hosts {
				h.Devices, h.Cores = nil, nil
				h.setSource(fleetv1.Source_SOURCE_LIBTPU, fleetv1.SourceState_SOURCE_STATE_TIMED_OUT)
				h.setSource(fleetv1.Source_SOURCE_CORES, fleetv1.SourceState_SOURCE_STATE_TIMED_OUT)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, hosts := runningPod(t, 4, 4, 1)
			stop(hosts...)
			w.appendToLog(hosts[1], &fleetv1.LogFault{Kind: signature.FatalError, Errors: "NETWORK"})
			w.run(45 * time.Second)
			w.expect(stalledOnFour + ": fatal ICI network error; suspect s-w-1")
			w.restart()
			w.run(2 * time.Minute)
			w.expect()
		})
	}
}

func TestAFaultThatTheJobSurvivedDoesNotStallItsCheckpoint(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	w.appendToLog(hosts[1], &fleetv1.LogFault{Kind: signature.FatalError, Errors: "NETWORK"})
	w.logDigest(hosts[0], "BAD_TPU_CHIP", "s-w-2")
	w.run(20 * time.Second)
	pauseWork(hosts...)
	w.run(time.Minute)
	w.restart()
	w.run(6 * time.Minute)
	w.wantPages("warning JobStalled", 0)
}

func TestAFaultOfTheJobIsEvidenceButHastensNoPage(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	stallCores(5, hosts...)
	w.appendToLog(hosts[0], &fleetv1.LogFault{Kind: signature.PeerLost, Peer: "s-w-3:8471"})
	w.run(9 * time.Minute)
	w.expect()
	expectLine(t, w.expectWhy("s", "stalled s-w-3").Jobs[0].Evidence, "naming s-w-3:8471")
}

func TestAnEarlierDigestExplainsNoLaterStall(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]func(*world, []*host){
		"the job went on": func(w *world, hosts []*host) {
			resume(hosts...)
			w.run(time.Minute)
		},
		"the job went on, and the aggregator restarted": func(w *world, hosts []*host) {
			resume(hosts...)
			w.run(time.Minute)
			w.restart()
			w.run(10 * time.Second)
		},
		"it was launched anew": func(w *world, hosts []*host) {
			launch("ana", "train.py", hosts...)
			for _, h := range hosts {
				h.Holders[0].StartedUnix = new(w.now.Unix())
			}
			w.run(time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, hosts := runningPod(t, 4, 4, 1)
			stallCores(5, hosts...)
			w.logDigest(hosts[0], "BAD_TPU_CHIP", "s-w-2")
			w.run(2 * time.Second)
			between(w, hosts)
			stallCores(9, hosts...)
			w.run(time.Minute)
			w.expectWhy("s", "stalled")
			w.wantPages("warning JobStalled", 0)
		})
	}
}

func TestAnotherUsersDigestDoesNotStallAnIdleJob(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	pauseWork(hosts...)
	w.logDigest(hosts[0], "BAD_TPU_CHIP", "s-w-2")
	hosts[0].LogFaults[0].Owner = "eve"
	w.run(time.Minute)
	w.expect()
	w.expectWhy("s", "held")
}

func TestTheCoordinatorNamesAHostOfAnotherSlice(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hosts := linked(w.add(slices.Concat(testutil.Pod("a", 2, 2, 2), testutil.Pod("b", 2, 2, 2))...))
	launch("ana", "train.py", hosts...)
	w.run(25 * time.Second)
	stallCores(5, hosts...)
	w.run(time.Minute)
	w.logDigest(hosts[0], "BAD_TPU_CHIP", "slice1-task1:b-w-1")
	w.run(10 * time.Second)
	in := w.expect(stalledOnFour + " of 2 slices" + fromBadChip + "b-w-1")[0]
	testutil.Equal(t, "slice", in.Slice.Name, "b")
	w.expectWhy("b", "stalled b-w-1")
}

func TestABareTaskOfADigestIsFoundInAJobOfTwoSlices(t *testing.T) {
	t.Parallel()
	for task, want := range map[string]string{"slice0-task1": "b-w-1", "slice1-task1": "a-w-1"} {
		w := newWorld(t)
		hosts := linked(w.add(slices.Concat(testutil.Pod("a", 2, 2, 2), testutil.Pod("b", 2, 2, 2))...))
		launch("ana", "train.py", hosts...)
		w.run(25 * time.Second)
		stallCores(5, hosts...)
		w.logDigest(hosts[2], "BAD_TPU_CHIP", task)
		w.run(10 * time.Second)
		w.expectWhy("a", "stalled "+want)
		endJob(hosts...)
		w.run(5 * time.Second)
		_, verdict, _ := w.firstRun()
		testutil.Equal(t, "run", verdict, "failed infrastructure "+want)
	}
}

func TestADigestAmendsTheIncidentOnceInACluster(t *testing.T) {
	t.Parallel()
	c, hosts := newCluster(t)
	stallCores(5, hosts...)
	raiseGauge("megascale", "HANG_DETECTED", hosts[1])
	gauge := hosts[1].RuntimeErrors[0]
	gauge.HostName, gauge.LaunchId, gauge.StartTime = "s-w-1", "77", "2026-01-01 00:00:40 UTC"
	c.run(20 * time.Second)
	in := c.expect("warning JobStalled: train.py (user ana) has stalled on 8 hosts; no host is a clear suspect")[0]
	expectLine(t, in.Evidence, "host_name s-w-1, launch_id 77, start_time 2026-01-01 00:00:40 UTC")

	c.logDigest(hosts[0], "BAD_TPU_CHIP", "s-w-6")
	c.run(20 * time.Second)
	c.start(c.members[0])
	c.run(20 * time.Second)
	c.expect()
	for _, s := range c.members {
		ticket := c.at(s).incidentDetails(in.ID)
		testutil.Equal(t, "suspects", ticket.Incident.Hosts, []string{"s-w-6"})
		testutil.Equal(t, "the first host", ticket.Subjects[0].Host, "s-w-6")
		expectLine(t, []string{ticket.Incident.NextStep}, "s-w-6")
		testutil.Equal(t, "amendments", len(c.at(s).events("joined")), 1)
	}
}
