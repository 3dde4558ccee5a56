package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/query/logparse"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/metric"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (w *world) sendDetail(h *host, facts *fleetv1.HostFacts, metrics ...*fleetv1.Metric) {
	data, err := proto.Marshal(&fleetv1.Detail{Machine: h.Machine, Slice: h.Membership.Name, AgentRun: h.Agent.Id, Host: facts, Metrics: metrics})
	testutil.Must(w.t, err)
	if refusal := w.monitor.Receive(transport.DetailSubject(h.Membership.Name, h.Machine.Name), data); refusal != nil {
		w.t.Fatal(refusal.Cause)
	}
}

// expectDiagnosis checks it with the verdict and suspects, as in "straggler advancing s-w-3".
func (w *world) expectDiagnosis(want string) *fleetv1.ExplainSliceResponse {
	w.t.Helper()
	why := read(w, func(v query.View) (*fleetv1.ExplainSliceResponse, error) { return v.Explain("s") })
	testutil.Equal(w.t, "diagnosis", strings.Join(append([]string{why.Diagnosis, why.Verdict}, why.Suspects...), " "), want)
	return why
}

func TestDiagnoses(t *testing.T) {
	for want, befall := range map[string]func(*world, []*host){
		"healthy advancing":           func(*world, []*host) {},
		"degraded_chip advancing":     func(_ *world, all []*host) { all[1].Chips[0].Functions[0].DriverStatus = "LAMED" },
		"idle idle":                   func(_ *world, all []*host) { endJob(all...) },
		"held held":                   func(_ *world, all []*host) { idleJob(all...) },
		"dead_chip broken s-w-1":      func(_ *world, all []*host) { all[1].removeChip(0) },
		"lost_host broken s-w-1":      func(_ *world, all []*host) { stopReports(all[1]); stallCores(9, all...) },
		"lost_host advancing":         func(_ *world, all []*host) { stopReports(all[1]) },
		"lost_host broken":            func(_ *world, all []*host) { stopReports(all...) },
		"hardware_error broken s-w-1": func(w *world, all []*host) { w.logFatal("HARDWARE", all[1]); endJob(all...) },
		"partial_start partial s-w-1": func(_ *world, all []*host) { idleJob(all...); endJob(all[1]) },
		"stalled stalled s-w-1":       func(_ *world, all []*host) { stallCores(9, all...); drainCores(8, all[1]) },
		"straggler advancing s-w-1":   func(_ *world, all []*host) { setDuty(60, all[1]) },
		"straggler advancing s-w-2":   func(_ *world, all []*host) { setDuty(40, without(all, all[2])...) },
	} {
		t.Run(want, func(t *testing.T) {
			w, hosts := runningPod(t, 2, 2, 4)
			befall(w, hosts)
			w.run(100 * time.Second)
			w.expectDiagnosis(want)
		})
	}
}

func TestWhatMakesNoStraggler(t *testing.T) {
	w, hosts := runningPod(t, 2, 2, 4)
	w.run(time.Minute)
	setDuty(10, hosts[1])
	w.run(40 * time.Second)
	w.expectDiagnosis("healthy advancing") // too brief
	setDuty(10, hosts[2])
	w.run(100 * time.Second)
	w.expectDiagnosis("healthy advancing") // half of the job
	setDuty(91, hosts[2])
	for _, d := range hosts[1].Devices {
		d.DutyPercent = nil
	}
	w.run(100 * time.Second)
	w.expectDiagnosis("healthy advancing") // unknown is not 0
}

func TestHowHostsDiffer(t *testing.T) {
	w, hosts := runningPod(t, 2, 2, 4)
	expect := func(want ...string) {
		t.Helper()
		var got []string
		for _, d := range w.expectDiagnosis("healthy advancing").Differences {
			got = append(got, fmt.Sprintf("%s %v: %s, not %s", d.Aspect, d.Hosts, d.Value, d.Usual))
		}
		testutil.Equal(t, "differences", got, want)
	}
	send := func(h *host, jax, kernel string, disk, memory uint64) {
		other, framework := metric.New("other", "name", "version"), metric.New("framework", "name", "version")
		other.Add("x", h.Machine.Name)
		framework.Add("jax", jax)
		w.sendDetail(h, &fleetv1.HostFacts{Kernel: kernel, DiskAvailableBytes: new(disk << 30), MemoryAvailableBytes: new(memory << 30)}, other.Metric, framework.Metric)
	}
	for i, h := range hosts[:3] { // of the last, nothing is known
		send(h, "0.7.0", "6.8", uint64(80+i), uint64(300-20*i))
	}
	expect()

	send(hosts[0], "0.6.2", "6.8", 80, 9)
	send(hosts[2], "0.7.0", "6.5", 0, 300)
	hosts[3].Agent.Version, hosts[3].skew = "v2", -time.Minute
	w.run(2 * time.Second)
	expect(
		"framework [s-w-0]: jax 0.6.2, not jax 0.7.0", "kernel [s-w-2]: 6.5, not 6.8", "agent_version [s-w-3]: v2, not v1",
		"disk_available [s-w-2]: 0.0 GiB, not 80.0 GiB", "memory_available [s-w-0]: 9.0 GiB, not 280.0 GiB", "clock_offset [s-w-3]: -1m0s, not 0s",
	)
}

func (w *world) expectHolders(want ...string) {
	w.t.Helper()
	var got []string
	w.monitor.Read(func(v query.View) {
		groups, unchecked := v.Holders(v.Inventory.AllSlices())
		for _, g := range groups {
			state := vocab.Word(g.Activity)
			if g.Leftover {
				state = "LEFTOVER"
			}
			got = append(got, strings.TrimSpace(fmt.Sprint(g.User, " ", g.Hosts, " ", g.Chips, " ", state, " ", g.Note)))
		}
		got = append(got, unchecked...)
	})
	testutil.Equal(w.t, "holders", got, want)
}

func (w *world) start(user string, hosts ...*host) {
	launch(user, "train.py", hosts...)
	for _, h := range hosts {
		h.Holders[0].StartedUnix = new(w.now.Unix())
	}
}

func TestHolders(t *testing.T) {
	w, hosts := runningPod(t, 2, 2, 4)
	w.expectHolders("ana [s-w-0 s-w-1 s-w-2 s-w-3] 16 busy")
	stallCores(9, hosts...)
	w.run(time.Minute)
	w.expectHolders("ana [s-w-0 s-w-1 s-w-2 s-w-3] 16 busy stalled; see fleetctl why s")

	idleJob(hosts...)
	w.run(20 * time.Minute) // it compiles
	w.expectHolders("ana [s-w-0 s-w-1 s-w-2 s-w-3] 16 held")
	w.run(11 * time.Minute)
	w.expectHolders("ana [s-w-0 s-w-1 s-w-2 s-w-3] 16 LEFTOVER it has done nothing for half an hour or more")

	w.start("bo", hosts...)
	w.run(2 * time.Second)
	endJob(hosts[0])
	hosts[0].setSource(fleetv1.Source_SOURCE_HOLDERS, fleetv1.SourceState_SOURCE_STATE_DENIED)
	stopReports(hosts[1])
	w.run(15 * time.Second)
	w.expectHolders("bo [s-w-1] 4 unknown from its last report; the host is lost",
		"bo [s-w-2 s-w-3] 8 busy", "s-w-0: not all processes can be seen (denied)")
	w.goodbye(hosts[2])
	w.expectHolders("bo [s-w-1] 4 unknown from its last report; the host is lost", "bo [s-w-3] 4 busy",
		"s-w-0: not all processes can be seen (denied)", "s-w-2: the host is stopped")
}

func TestLeftovers(t *testing.T) {
	w, hosts := runningPod(t, 2, 2, 4)
	left, others := hosts[3], hosts[:3]
	w.start("ana", hosts...)
	w.run(16 * time.Minute)
	endJob(others...)
	stallCores(9, left)
	w.run(20 * time.Second)
	w.expectHolders("ana [s-w-3] 4 busy")
	w.run(2 * time.Minute)
	w.expectHolders("ana [s-w-3] 4 LEFTOVER its job has ended on the other hosts")
	check := read(w, func(v query.View) (*fleetv1.CheckSliceResponse, error) { return v.Check("s", true) })
	testutil.Equal(t, "check", check.Reasons[1], "s-w-3: pid 44 looks like a leftover: its job has ended on the other hosts")

	idleJob(left)
	w.start("ana", others...)
	idleJob(others...)
	w.run(15 * time.Second)
	w.expectHolders("ana [s-w-0 s-w-1 s-w-2] 12 held", "ana [s-w-3] 4 LEFTOVER it is older than the rest of its job")
	why := read(w, func(v query.View) (*fleetv1.ExplainSliceResponse, error) { return v.Explain("s") })
	testutil.Equal(t, "suspects", why.Suspects, []string{"s-w-3"})
	testutil.Equal(t, "evidence", why.Jobs[0].Evidence,
		[]string{"s-w-3: its process looks like a leftover: it is older than the rest of its job"})

	w.start("bo", others...)
	idleJob(others...)
	w.run(15 * time.Second)
	w.expectHolders("bo [s-w-0 s-w-1 s-w-2] 12 held",
		"ana [s-w-3] 4 LEFTOVER the rest of its slice now runs another job")
}

func (w *world) expectLocate(text string, want ...string) {
	w.t.Helper()
	var got []string
	w.monitor.Read(func(v query.View) {
		found, err := v.Locate(v.Inventory.AllSlices(), logparse.Parse(text))
		if err != nil {
			got = []string{err.Error()}
		}
		for _, l := range found {
			line := l.Host.Name + ": " + strings.Join(l.Matched, ", ")
			if l.Guessed {
				line += " (guessed)"
			}
			got = append(got, line)
		}
	})
	testutil.Equal(w.t, text, got, want)
}

func TestLocate(t *testing.T) {
	w := newWorld(t)
	hosts := w.add(testutil.Pod("s", 4, 4, 1)...)
	// A worker number is not a position.
	hosts[0].Membership.Worker, hosts[2].Membership.Worker = new(uint32(2)), new(uint32(0))
	hosts[1].Holders[0].Pod = "train-slice-0-1-abcde"
	w.run(25 * time.Second)
	w.expectLocate("10.0.0.1", "no host of s has the address 10.0.0.1; the addresses of 4 hosts are not known")
	for i, h := range hosts {
		w.sendDetail(h, &fleetv1.HostFacts{Addresses: []string{fmt.Sprint("10.0.0.", i)}, PodAddresses: [][]byte{{10, 8, 0, byte(i)}}})
	}
	for text, want := range map[string][]string{
		"10.0.0.1:8471":                      {"s-w-1: 10.0.0.1"},
		"ip=10.8.0.3":                        {"s-w-3: pod 10.8.0.3"},
		"[pod/train-slice-0-1-abcde/jax]":    {"s-w-1: pod train-slice-0-1-abcde"},
		"s-w-2.c.p.internal":                 {"s-w-2: its name"},
		"2":                                  {"s-w-2: process 2", "s-w-1: device 2", "s-w-0: worker 2"},
		"/job:jax_worker/replica:0/task:2 x": {"s-w-0: task 2"},
		"device 13":                          {"s-w-2: device 13"},
		"3,1":                                {"s-w-1: (3,1,0)"},
		"device 16":                          {"no host of s has device 16"},
		"(4,0,0)":                            {"no host of s has a chip at (4,0,0)"},
	} {
		w.expectLocate(text, want...)
	}

	// A lost host's address is the one that is looked for.
	stopReports(hosts[1])
	w.run(15 * time.Second)
	w.restart()
	w.run(time.Second)
	w.expectLocate("10.0.0.1", "s-w-1: 10.0.0.1")
}

func TestLocateAmongSlices(t *testing.T) {
	w := newWorld(t)
	linked(w.add(testutil.Pod("a", 2, 2, 2)...))
	linked(w.add(testutil.Pod("b", 2, 2, 2)...))
	endJob(w.add(testutil.Pod("c", 4, 4, 1)[:2]...)...)
	w.run(2 * time.Second)
	w.expectLocate("process 1", "a-w-1: process 1", "b-w-1: process 1", "c-w-1: process 1 (guessed)")
	w.expectLocate("process 3", "a-w-1: process 3", "b-w-1: process 3", ": process 3")
	w.expectLocate("task:4", "no host has task 4")
	w.expectLocate("a-w-0 says: task:3 is gone", "a-w-0: its name", "a-w-1: task 3", "b-w-1: task 3")
	w.expectLocate("TpuDevice(id=2, process_index=1, coords=(2,0,0), core_on_chip=0)", "c-w-1: device 2, process 1, (2,0,0) (guessed)")
}

// Each of these holds up the reports while it runs.
func BenchmarkDailyQuestions(b *testing.B) {
	w, hosts := runningPod(b, 16, 24, 24)
	for i, h := range hosts {
		w.sendDetail(h, &fleetv1.HostFacts{Kernel: "6.8", Addresses: []string{fmt.Sprint("10.0.", i/256, ".", i%256)}})
	}
	clues := logparse.Parse("10.0.3.7 lost TpuDevice(id=4, process_index=2, coords=(4,0,0), core_on_chip=0)")
	for name, ask := range map[string]func(query.View){
		"why":    func(v query.View) { _, _ = v.Explain("s") },
		"ps":     func(v query.View) { v.Holders(v.Inventory.AllSlices()) },
		"idle":   func(v query.View) { v.Idle(v.Inventory.AllSlices(), 0) },
		"locate": func(v query.View) { _, _ = v.Locate(v.Inventory.AllSlices(), clues) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				w.monitor.Read(ask)
			}
		})
	}
}

func hideRuntime(hosts ...*host) {
	for _, h := range hosts {
		h.Devices, h.Cores, h.advancing = nil, nil, false
		h.setSource(fleetv1.Source_SOURCE_LIBTPU, fleetv1.SourceState_SOURCE_STATE_ABSENT)
		h.setSource(fleetv1.Source_SOURCE_CORES, fleetv1.SourceState_SOURCE_STATE_ABSENT)
	}
}

func TestWhatMayBeWorkingIsNoLeftover(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		befall func(*world, []*host)
		want   int
	}{
		"no readings":   {func(w *world, rest []*host) { hideRuntime(rest...); w.run(3 * time.Minute) }, 0},
		"a brief pause": {func(w *world, rest []*host) { idleJob(rest...); w.run(12 * time.Second) }, 0},
		"a long one":    {func(w *world, rest []*host) { idleJob(rest...); w.run(3 * time.Minute) }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			w, hosts := runningPod(t, 2, 2, 4)
			endJob(hosts[:2]...)
			w.run(3 * time.Minute)
			test.befall(w, hosts[2:])
			w.monitor.Read(func(v query.View) {
				testutil.Equal(t, "leftovers", len(job.Find(v.Clock, v.Inventory.AllSlices()).Jobs[0].Leftovers(v.Clock)), test.want)
			})
		})
	}
}

func TestAJobWithoutReadingsHasNoDiagnosis(t *testing.T) {
	w, hosts := runningPod(t, 2, 2, 4)
	hideRuntime(hosts...)
	w.run(time.Minute)
	w.expectDiagnosis("unknown held")
}

func TestHostsLostOneAfterAnotherAreAllSuspects(t *testing.T) {
	w, hosts := runningPod(t, 2, 2, 4)
	for _, h := range hosts[:2] {
		killHost(h, hosts)
		w.run(20 * time.Second)
	}
	w.expectDiagnosis("lost_host broken s-w-0 s-w-1")
}

func TestASliceIsNotIdleForTheSilenceOfItsBusyHost(t *testing.T) {
	w, hosts := runningPod(t, 2, 2, 4)
	endJob(hosts[:3]...)
	w.run(2 * time.Minute)
	stopReports(hosts[3])
	w.run(6 * time.Second)
	w.expectIdle(time.Minute, "s: a host had a job when it stopped reporting")
}
