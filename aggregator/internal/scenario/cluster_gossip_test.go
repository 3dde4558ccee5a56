package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/cluster/replica"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/state/store"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// jobsSeenBy lists the jobs that took chips on one host, as far as a member knows.
func jobsSeenBy(s *member, host string) (names []string) {
	s.monitor.Read(func(v query.View) {
		for _, sign := range v.Inventory.Named(host)[0].Signs {
			if sign.Kind == fleet.HoldSign {
				names = append(names, sign.Use.Job.Name)
			}
		}
	})
	return names
}

func TestMembersThatHearTheSameSendNoHostsForAJob(t *testing.T) {
	t.Parallel()
	c, hosts := newCluster(t)
	c.run(10 * time.Second)
	clear(c.records)
	endJob(hosts...)
	c.run(5 * time.Second)
	launch("bo", "tune.py", hosts...)
	c.run(5 * time.Second)
	testutil.Equal(t, "hosts sent", c.records[replica.Hosts], 0)
	testutil.Equal(t, "runs are sent", c.records[replica.Runs] > 0, true)

	hosts[2].removeChip(1)
	c.run(2 * time.Second)
	testutil.Equal(t, "a host with a fault is sent", c.records[replica.Hosts] > 0, true)
}

func TestAMemberLearnsOfAJobThatItDidNotHear(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		before, after func(*testCluster, *member)
	}{
		"it lost one report": {
			func(_ *testCluster, s *member) { s.natsDown = true },
			func(c *testCluster, _ *member) { c.heal() },
		},
		"it hears no more": {
			func(_ *testCluster, s *member) { s.natsDown = true },
			func(*testCluster, *member) {},
		},
		"it was frozen": {
			func(_ *testCluster, s *member) { s.down = true },
			func(c *testCluster, _ *member) { c.run(time.Minute); c.heal() },
		},
		"it lost its disk": {
			func(*testCluster, *member) {},
			func(c *testCluster, s *member) { s.disk.Tables = store.Tables{}; c.start(s) },
		},
		"it is of the first release, and lost one report": {
			func(_ *testCluster, s *member) { s.natsDown, s.oldRelease = true, true },
			func(c *testCluster, _ *member) { c.heal() },
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, hosts := newCluster(t)
			a, late := cluster.members[0], cluster.members[2]
			for _, conn := range cluster.agentConns {
				conn.member = 0
			}
			endJob(hosts...)
			cluster.run(15 * time.Second)

			c.before(cluster, late)
			launch("bo", "brief.py", hosts...)
			cluster.run(time.Second)
			endJob(hosts...)
			c.after(cluster, late)
			cluster.run(8 * time.Second)

			want := jobsSeenBy(a, "s-w-5")
			testutil.Equal(t, "the last job", want[len(want)-1], "brief.py")
			testutil.Equal(t, "jobs", jobsSeenBy(late, "s-w-5"), want)
		})
	}
}

func TestReportsThatWaitedOutAFreezeChangeNoRun(t *testing.T) {
	t.Parallel()
	for name, asItFreezes := range map[string]func(*testCluster, []*host){
		"a job starts": func(c *testCluster, hosts []*host) {
			endJob(hosts...)
			c.run(time.Second)
			launch("bo", "brief.py", hosts...)
		},
		"a job crashes": func(c *testCluster, hosts []*host) {
			c.logText(hosts[1], "{F} step.cc:7] Check failed: steps_ > 0")
			endJob(hosts...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, hosts := newCluster(t)
			frozen := c.members[2]
			for _, conn := range c.agentConns {
				conn.member = 0
			}
			var backlog []func()
			frozen.down = true
			frozen.onMissed = func(subject string, data []byte) {
				if !strings.HasSuffix(subject, "-w-0") { // the route from that host's server was closed first
					backlog = append(backlog, func() { frozen.monitor.Receive(subject, data) })
				}
			}
			asItFreezes(c, hosts)
			c.run(3 * time.Second)
			frozen.onMissed = nil // its peers have closed their routes to it
			endJob(hosts...)
			c.run(15 * time.Second)
			launch("ana", "train.py", hosts...)
			c.run(20 * time.Second)
			endJob(hosts...)
			c.run(12 * time.Second)

			c.heal()
			for _, receive := range backlog {
				receive()
			}
			c.step(frozen)
			c.run(2 * time.Minute)
			c.expectSameRuns()
			outcomes := func(w *world) (all []string) {
				for _, r := range w.runRecords() {
					all = append(all, fmt.Sprint(r.JobName, ": ", r.Outcome))
				}
				return all
			}
			testutil.Equal(t, "runs, against those of a lone aggregator", outcomes(c.at(frozen)), outcomes(c.world))
		})
	}
}

func TestARecordIsPassedOnOnlyAroundABrokenLink(t *testing.T) {
	t.Parallel()
	for name, wait := range map[string]time.Duration{"whole": -1, "just broken": 0, "long broken": 10 * time.Second} {
		t.Run(name, func(t *testing.T) {
			c, _ := newCluster(t)
			a, last := c.members[0], c.members[2]
			if wait >= 0 {
				c.partition(a, last)
				c.run(wait)
			}
			id := c.at(a).silence(&fleetv1.AddSilenceRequest{Kind: "JobStalled"}).Silence.Id
			c.run(time.Second)
			testutil.Equal(t, "it has arrived", last.monitor.Replica.Get(replica.Silences, id) != nil, true)
			c.run(5 * time.Second)
			testutil.Equal(t, "copies sent", c.records[replica.Silences], 2)
		})
	}
}

func TestARollingUpgradeLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hosts := w.add(testutil.Pod("s", 4, 4, 2)...)
	c := newEmptyCluster(w)
	for _, name := range []string{"a", "b", "c"} {
		c.addMember(&member{name: name, oldRelease: true})
	}
	c.run(30 * time.Second)
	for i, s := range c.members {
		launch("ana", fmt.Sprint(i, ".py"), hosts...)
		c.run(5 * time.Second)
		s.oldRelease, s.disk.Tables = false, store.Tables{}
		c.start(s)
		c.run(30 * time.Second)
		c.at(s).silence(&fleetv1.AddSilenceRequest{Host: hosts[i].Machine.Name})
		c.run(time.Second)
		c.expectAgreement()
		testutil.Equal(t, "the jobs that "+s.name+" knows of", len(jobsSeenBy(s, "s-w-5")), i+1)
	}
	c.expect()
}
