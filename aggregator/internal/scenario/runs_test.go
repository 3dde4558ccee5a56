package scenario

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// runRecords returns copies of the records of all runs.
func (w *world) runRecords() (all []run.Record) {
	w.monitor.Read(func(v query.View) {
		for _, r := range v.Runs.All() {
			all = append(all, *r)
		}
	})
	return all
}

// expectRunOutcomes checks all runs, as in "train.py on 4: ended".
func (w *world) expectRunOutcomes(want ...string) []run.Record {
	w.t.Helper()
	all := w.runRecords()
	var got []string
	for _, r := range all {
		got = append(got, fmt.Sprintf("%s on %d: %s", r.Name, len(r.Hosts), r.Outcome))
	}
	testutil.Equal(w.t, "runs", got, want)
	return all
}

// expectSameRuns checks that all members show the same runs.
func (c *testCluster) expectSameRuns() {
	c.t.Helper()
	shown := func(s *member) (lines []string) {
		for _, r := range c.at(s).runRecords() {
			slices.Sort(r.Incidents)
			line, err := json.Marshal([]any{r.ID, r.JobName, len(r.Hosts), r.Started, r.Ended, r.Explanation, r.Incidents})
			testutil.Must(c.t, err)
			lines = append(lines, string(line))
		}
		return lines
	}
	for _, s := range c.members[1:] {
		testutil.Equal(c.t, "the runs of "+s.name+", against those of a", shown(s), shown(c.members[0]))
	}
}

func TestARunKeepsItsIDThroughRestarts(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	before := w.expectRunOutcomes("train.py on 4: running")[0]
	endJob(hosts[0]) // the id came from this host
	w.run(2 * time.Minute)
	w.restart()
	for _, h := range hosts {
		h.restartAgent()
	}
	w.run(30 * time.Second)
	endJob(hosts...)
	w.run(2 * time.Second)
	w.restart()
	w.run(2 * time.Minute)
	after := w.expectRunOutcomes("train.py on 4: ended")[0]
	testutil.Equal(t, "id and start", []any{after.ID, after.Started}, []any{before.ID, before.Started})
	w.expect()
}

func TestARunThatEndedUnwatched(t *testing.T) {
	t.Parallel()
	for name, lookAway := range map[string]func(w *world, meanwhile func()){
		"the aggregator was down": func(w *world, meanwhile func()) {
			w.now = w.now.Add(5 * time.Minute)
			meanwhile()
			w.now = w.now.Add(5 * time.Minute)
			w.restart()
		},
		"NATS was down": func(w *world, meanwhile func()) {
			w.natsDown = true
			w.run(5 * time.Minute)
			w.expectRunOutcomes("train.py on 4: running")
			meanwhile()
			w.run(5 * time.Minute)
			w.natsDown = false
		},
	} {
		t.Run(name+", and it was relaunched", func(t *testing.T) {
			w, hosts := runningPod(t, 4, 4, 1)
			lastSeen := w.now
			lookAway(w, func() { launch("ana", "train.py", hosts...) })
			w.run(2 * time.Minute)
			r := w.expectRunOutcomes("train.py on 4: unknown", "train.py on 4: running")[0]
			testutil.Equal(t, "it ends when it was last seen", r.Ended.Before(lastSeen) && lastSeen.Sub(r.Ended) < time.Minute, true)
		})
		t.Run(name+", and a log explains it", func(t *testing.T) {
			w, hosts := runningPod(t, 4, 4, 1)
			lookAway(w, func() { w.crash("NETWORK", hosts[1], hosts) })
			w.run(2 * time.Minute)
			w.expectRunOutcomes("train.py on 4: failed")
			w.wantPages("warning JobFailed", 1)
		})
	}
}

func TestAMassSilenceEndsNoRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, name := range []string{"a", "b", "c"} {
		launch("ana", "train.py", w.add(testutil.Pod(name, 2, 2, 2)...)...)
	}
	w.run(25 * time.Second)
	stopReports(w.hosts...)
	w.run(5 * time.Minute)
	w.wantPages("critical MonitorBlind", 1)
	w.expectRunOutcomes(slices.Repeat([]string{"train.py on 2: running"}, 3)...)
}

func TestALimitedCredentialCannotJoinAnotherSlicesRun(t *testing.T) {
	t.Parallel()
	w := newScopedWorld(t)
	start := func(hosts []*scopedHost) (plain []*host) {
		for _, h := range hosts {
			plain = append(plain, h.host)
		}
		launch("ana", "train.py", linked(plain)...)
		return plain
	}
	start(w.start(fleetCredential, testutil.Pod("blue", 2, 2, 2)...))
	w.run(5 * time.Second)
	red := start(w.start(sliceCredential, testutil.Pod("red", 4, 4, 1)...))
	w.run(25 * time.Second)
	w.crash("NETWORK", red[0], red)
	w.run(time.Minute)
	blue := w.expectRunOutcomes("train.py on 2: running", "train.py on 4: failed")[0]
	testutil.Equal(t, "incidents of blue's run", len(blue.Incidents), 0)
}

func TestAllMembersHaveTheSameRuns(t *testing.T) {
	t.Parallel()
	c, hosts := newCluster(t)
	id := c.at(c.members[0]).expectRunOutcomes("train.py on 8: running")[0].ID
	endJob(hosts[0]) // the id came from this host
	c.run(5 * time.Second)
	late := c.join("d")
	c.start(c.members[1])
	c.run(25 * time.Second)
	c.expectSameRuns()
	testutil.Equal(t, "id", c.at(late).expectRunOutcomes("train.py on 8: running")[0].ID, id)

	c.crash("NETWORK", hosts[3], hosts)
	c.run(15 * time.Second)
	c.paged.wantPages("warning JobFailed", 1)
	c.join("e")
	c.run(10 * time.Second)
	c.expectSameRuns()
	c.paged.wantPages("", 0)
}

func TestTheSidesOfAPartitionSettleOnOneID(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func([]*host){"running": func([]*host) {}, "ended": func(hosts []*host) { endJob(hosts...) }} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			hosts := w.add(testutil.Pod("s", 4, 4, 1)...)
			endJob(hosts...)
			c := startCluster(w, 0, 0)
			a, b := c.members[0], c.members[1]
			c.partition(a, b)
			// Both hear NATS, but b misses the first reports of the run, and so derives the id from another host.
			deaf := true
			c.onReport = func(subject string, data []byte) {
				a.monitor.Receive(subject, data)
				if !deaf {
					b.monitor.Receive(subject, data)
				}
			}
			launch("ana", "train.py", hosts[2])
			c.run(time.Second)
			launch("ana", "train.py", without(hosts, hosts[2])...)
			deaf = false
			c.run(10 * time.Second)
			meanwhile(hosts)
			c.run(5 * time.Second)
			ids := []string{c.at(a).runRecords()[0].ID, c.at(b).runRecords()[0].ID}
			testutil.Equal(t, "the ids differ", ids[0] != ids[1], true)

			c.heal()
			c.run(10 * time.Second)
			c.start(b)
			c.run(10 * time.Second)
			c.expectSameRuns()
			r := c.at(b).expectRunOutcomes("train.py on 4: " + name)[0]
			b.monitor.Read(func(v query.View) {
				testutil.Equal(t, "what both ids find", []string{v.Runs.Get(ids[0]).ID, v.Runs.Get(ids[1]).ID}, []string{r.ID, r.ID})
			})
		})
	}
}

func TestAMemberThatWasCutOffEndsNobodysRun(t *testing.T) {
	t.Parallel()
	c, _ := newCluster(t)
	cutOff := c.members[2]
	c.partition(cutOff, c.members[0], c.members[1])
	c.run(time.Minute)
	c.heal()
	c.run(30 * time.Second)
	c.expectSameRuns()
	c.at(cutOff).expectRunOutcomes("train.py on 8: running")
}

func TestMembersAgreeOnRunsAfterRandomTrouble(t *testing.T) {
	t.Parallel()
	for seed := range uint64(runSeeds) {
		r := rand.New(rand.NewPCG(seed, 7))
		w := newWorld(t)
		hosts := w.add(testutil.Pod("s", 4, 4, 1)...)
		c := startCluster(w)
		start := func(some ...*host) {
			launch("ana", "train.py", some...)
			for _, h := range some {
				h.Holders[0].StartedUnix = new(c.now.Unix())
			}
		}
		for range 25 {
			h, s := hosts[r.IntN(len(hosts))], c.members[r.IntN(len(c.members))]
			switch r.IntN(11) {
			case 0, 1:
				start(hosts...)
			case 2:
				start(hosts...)
				runIndependently(hosts...)
			case 3:
				start(h)
			case 4:
				endJob(hosts...)
			case 5:
				c.crash("NETWORK", h, hosts)
			case 6:
				h.silent = !h.silent
			case 7:
				c.start(s)
			case 8:
				c.isolate(s)
			default:
				c.heal()
			}
			c.run(time.Duration(1+r.IntN(40)) * 200 * time.Millisecond)
		}
		c.heal()
		for _, h := range hosts {
			h.silent = false
		}
		endJob(hosts...)
		c.run(100 * time.Second)
		t.Log("seed", seed)
		c.expectSameRuns()
		for _, record := range c.at(c.members[0]).runRecords() {
			testutil.Equal(t, "run "+record.ID+" has ended", record.Ended.IsZero(), false)
		}
	}
}

const runSeeds = 4

func TestADeadCardIsListedOnlyOnTheRunThatHeldIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, kind string
		scripts    []string
		want       []string
	}{
		{"replicas", "spyre", []string{"serve.py", "serve.py", "serve.py"}, []string{"ml/pod-2"}},
		{"different jobs", "spyre", []string{"a.py", "b.py", "c.py"}, []string{"ml/pod-2"}},
		{"linked chips", "tpu-v5p", []string{"a.py", "b.py", "c.py"}, []string{"ml/pod-0", "ml/pod-1", "ml/pod-2"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			h := w.add(testutil.Pod("s", 2, 2, 1)...)[0]
			endJob(h)
			for _, chip := range h.Chips {
				chip.Kind = c.kind
			}
			w.run(10 * time.Second)
			for i, script := range c.scripts {
				h.Holders = append(h.Holders, &fleetv1.Holder{
					Pid: uint32(100 + i), User: "root", Script: script, Nodes: []string{h.Chips[i].Functions[0].Node},
					PodNamespace: "ml", Pod: fmt.Sprint("pod-", i),
				})
			}
			listing := func() (pods []string) {
				for _, r := range w.runRecords() {
					if slices.Contains(r.Incidents, w.pages[0].ID) {
						pods = append(pods, r.Hosts[0].Pods...)
					}
				}
				slices.Sort(pods)
				return pods
			}
			w.run(time.Minute)
			h.removeChip(2)
			w.run(10 * time.Second)
			testutil.Equal(t, "the page", w.pages[0].Kind, "ChipDead")
			testutil.Equal(t, "while they run", listing(), c.want)
			h.Holders = nil
			w.run(2 * time.Minute)
			testutil.Equal(t, "after their end", listing(), c.want)
		})
	}
}
