package action

import (
	"strings"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/testutil"
)

const second = time.Second

func expectObstacle(t *testing.T, n *node, part string) {
	t.Helper()
	if got := n.machine.obstacle(); !strings.Contains(got, part) {
		t.Errorf("the obstacle of %s is %q, want one with %q", n.name, got, part)
	}
}

func TestAClusterRunsAnActionOnceAndAllShowIt(t *testing.T) {
	s := newSim(t, 3, reboot())
	s.open("w0")
	s.run(2 * second)
	s.expectRuns("i0 [w0]")
	s.run(time.Minute)
	s.expectRuns("i0 [w0]")
	for _, n := range s.nodes {
		s.expectRecords(n, "i0 succeeded")
	}
}

func TestNeitherOfTwoEqualHalvesActs(t *testing.T) {
	s := newSim(t, 4, reboot())
	s.nodes[2].side, s.nodes[3].side = 1, 1
	s.open("w0")
	s.run(time.Minute)
	s.expectRuns()
	expectObstacle(t, s.nodes[0], "if c, d will not be back")
	s.nodes[2].side = 0
	s.run(5 * second)
	s.expectRuns("i0 [w0]")
}

func TestAMinorityRecordsWhatItMissedUntilItLearnsBetter(t *testing.T) {
	s := newSim(t, 3, reboot())
	a := s.nodes[0]
	a.side = 1
	s.open("w0")
	s.runBy(2*second, MaxDelay+time.Minute)
	s.expectRecords(a, "i0 missed: a could not start it within 15 min: it cannot reach a majority of the aggregators; "+
		"if b, c will not be back, run fleetctl forget member")
	s.expectAlarms(a, "ActionFailed: action reboot was not run for 1 incident")
	a.side = 0
	s.run(5 * second)
	s.expectRuns("i0 [w0]")
	for _, n := range s.nodes {
		s.expectRecords(n, "i0 succeeded")
		s.expectAlarms(n)
	}
}

func TestABlindMemberLeavesItToAPeer(t *testing.T) {
	s := newSim(t, 3, reboot())
	for _, n := range s.nodes {
		n.blind = "it is blind"
	}
	s.open("w0")
	s.run(time.Minute)
	s.expectRuns()
	s.nodes[2].blind = ""
	s.run(5 * second)
	s.expectRuns("i0 [w0]")
	testutil.Equal(t, "run by", s.started[0].Run.By, "c")
}

func TestACrashDuringARunIsReportedAndNotRepeated(t *testing.T) {
	s := newSim(t, 1, reboot())
	s.runTime = time.Hour
	s.open("w0")
	s.run(second)
	s.restart(s.nodes[0])
	s.run(time.Minute)
	s.expectRuns("i0 [w0]")
	const reason = "the aggregator was killed, or crashed, before it saw the end"
	s.expectRecords(s.nodes[0], "i0 unknown: "+reason)
	s.expectAlarms(s.nodes[0], "ActionFailed: action reboot may or may not have run on a, and is not repeated: "+reason)
}

func TestPeersReportTheRunOfASilentMemberUntilItTellsOfTheEnd(t *testing.T) {
	s := newSim(t, 3, reboot())
	s.runTime = 10 * second
	s.open("w0")
	s.run(3 * second)
	s.nodes[0].side = 1
	s.run(presumeAfter + 2*second)
	s.expectRecords(s.nodes[1], "i0 unknown: a stopped answering before it reported the result")
	s.nodes[0].side = 0
	s.run(5 * second)
	s.expectRuns("i0 [w0]")
	s.expectRecords(s.nodes[1], "i0 succeeded")
	s.expectAlarms(s.nodes[1])
}

func TestAClaimThatNeverStartedIsMadeAgainAfterACrash(t *testing.T) {
	s := newSim(t, 3, reboot())
	s.open("w0")
	s.run(tick)
	s.gossip()
	s.expectRecords(s.nodes[0], "i0 starting")
	s.restart(s.nodes[0])
	s.run(10 * second)
	s.expectRuns("i0 [w0]")
	s.expectRecords(s.nodes[1], "i0 succeeded")
}

func TestAMemberThatFrozeAfterItsClaimDoesNotStart(t *testing.T) {
	for name, ticks := range map[string]int{"before the grants": 0, "before the disk": 2} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, 3, reboot())
			a := s.nodes[0]
			c := s.open("w0")
			s.run(time.Duration(ticks) * tick)
			s.gossip()
			s.step(a)
			s.gossip()
			testutil.Equal(t, "starts that wait for the disk", len(a.afterSave.Start), ticks/2)
			a.frozen = true
			s.runBy(2*second, MaxDelay+time.Minute)
			a.frozen = false
			s.run(time.Minute)
			s.expectRuns()
			shown := Shown(s.nodes[1].machine.Runs())
			testutil.Equal(t, "the record", []any{len(shown), shown[0].Incident, shown[0].State}, []any{1, c.ID, Missed})
		})
	}
}

// b and c come back without a. If they no longer counted for a, both sides would be a majority.
func TestMembersThatLeftCountUntilTheyAreForgotten(t *testing.T) {
	s := newSim(t, 3, reboot())
	a := s.nodes[0]
	s.kill(s.nodes[1])
	s.kill(s.nodes[2])
	clear(a.members)
	s.restart(a)
	s.open("w0")
	s.run(time.Minute)
	s.expectRuns()
	a.forgotten["b"], a.forgotten["c"] = true, true
	s.run(judgeWait + second)
	s.expectRuns("i0 [w0]")
}

func TestAnEmptyDiskDoesNotVoteUntilAllHaveToldItWhatRan(t *testing.T) {
	s := newSim(t, 3, reboot())
	a, b, c := s.nodes[0], s.nodes[1], s.nodes[2]
	c.side = 1
	s.open("w0")
	s.run(5 * second)
	s.expectRuns("i0 [w0]")
	// Only a and b know of that run.
	s.wipe(b)
	b.side = 2
	s.run(time.Minute)
	expectObstacle(t, b, "no aggregator has answered at an address of --join")
	b.side = 1
	s.run(time.Minute)
	expectObstacle(t, b, "yet to learn which actions have run from a;")
	expectObstacle(t, c, "no majority can record a run without a, b;")
	s.expectRuns("i0 [w0]")

	a.side = 1
	s.run(5 * second)
	s.kill(a)
	s.open("w1")
	s.run(5 * second)
	s.expectRuns("i0 [w0]", "i1 [w1]")
}

func TestNewMembersMakeNoSecondMajority(t *testing.T) {
	s := newSim(t, 3, reboot())
	s.nodes[2].side = 1
	s.add().side = 1
	s.add().side = 1
	s.run(10 * second)
	s.open("w0")
	s.run(time.Minute)
	s.expectRuns("i0 [w0]")
}

func TestAnOldReleaseCountsAndDoesNotVote(t *testing.T) {
	s := &sim{t: t, specs: []Spec{reboot()}, result: Result{State: Succeeded}}
	for i := range 3 {
		n := s.add()
		n.oldRelease = i > 0
		s.restart(n)
	}
	s.run(10 * second)
	s.open("w0")
	s.run(time.Minute)
	s.expectRuns()
	expectObstacle(t, s.nodes[0], "without b, c; each must be up, upgraded")
	s.nodes[1].oldRelease = false
	s.restart(s.nodes[1])
	s.run(5 * second)
	s.expectRuns("i0 [w0]")
}

func TestNothingRunsWithoutAMajorityOfDisks(t *testing.T) {
	s := newSim(t, 3, reboot())
	s.nodes[1].diskFails = true
	s.nodes[2].noDisk = true
	s.wipe(s.nodes[2])
	s.run(5 * second)
	s.open("w0")
	s.run(time.Minute)
	s.expectRuns()
	s.nodes[1].diskFails = false
	s.run(time.Minute)
	s.expectRuns("i0 [w0]")
}

func TestALoneAggregatorWithoutADiskSaysSoAtOnce(t *testing.T) {
	s := newSim(t, 1, reboot())
	s.nodes[0].noDisk = true
	s.open("w0")
	s.run(second)
	s.expectRuns()
	s.expectRecords(s.nodes[0], "i0 missed: a could not start it: it has no --data-dir, in which to record a run before it starts")
}

func TestTheLimitAndTheBreakerAreTheClusters(t *testing.T) {
	s := newSim(t, 3, reboot())
	for _, host := range []string{"w0", "w1", "w2", "w3"} {
		// Each is left to another member.
		for i, n := range s.nodes {
			n.blind = map[bool]string{true: "it is blind"}[i != len(s.cases)%3]
		}
		s.open(host)
		s.run(10 * second)
	}
	s.expectRuns("i0 [w0]", "i1 [w1]", "i2 [w2]")
	for _, n := range s.nodes {
		n.blind = ""
		s.restart(n)
	}
	s.runBy(time.Minute, 2*time.Hour)
	s.open("w4")
	s.run(10 * second)
	const tripped = " skipped: it is suspended, because it reached its limit"
	for _, n := range s.nodes {
		s.expectRecords(n, "i0 succeeded", "i1 succeeded", "i2 succeeded", "i3"+tripped, "i4"+tripped)
		s.expectAlarms(n, "ActionSuspended: "+
			"action reboot is suspended, because it was triggered more than 3 times within 1h")
	}

	s.cases[3].Ended = epoch.Add(s.now)
	s.run(second)
	skipped, err := s.nodes[2].machine.Resume("reboot", "by ana")
	testutil.Must(t, err)
	testutil.Equal(t, "skipped and open", skipped, []string{"i4"})
	s.run(5 * second)
	_, err = s.nodes[0].machine.Resume("reboot", "by bo")
	testutil.Equal(t, "a second resume fails", err != nil, true)
	s.expectAlarms(s.nodes[0])
	s.open("w5")
	s.run(5 * second)
	s.expectRuns("i0 [w0]", "i1 [w1]", "i2 [w2]", "i5 [w5]")
}

func TestAClockThatJumpsAYearAndBackRepeatsNothing(t *testing.T) {
	s := newSim(t, 1, reboot())
	n := s.nodes[0]
	s.open("w0")
	s.run(second)
	// The incident's record expires meanwhile, and a peer brings it back.
	n.skew, n.cases = 365*24*time.Hour, []Case{}
	s.runBy(time.Minute, 10*time.Minute)
	n.skew, n.cases = 0, nil
	s.run(time.Minute)
	s.expectRuns("i0 [w0]")
	s.expectRecords(n, "i0 succeeded")
}

// Both sides of a partition opened an incident, and someone silenced that of the majority. The rules take a moment
// after the healing to find that the two are one, and to pass the silence on.
func TestASilenceGetsTimeToPassToTheIncidentOfTheOtherSide(t *testing.T) {
	s := newSim(t, 3, reboot())
	a := s.nodes[0]
	a.side = 1
	original := *s.open("w0")
	a.cases = []Case{original}
	s.cases[0].ID, s.cases[0].Silenced = "duplicate", true
	s.run(time.Minute)

	a.side, a.cases = 0, nil
	s.cases = append(s.cases, original)
	s.run(2 * second)
	s.cases[1].Silenced = true
	s.run(10 * second)
	s.expectRuns()
	s.expectRecords(a, "duplicate skipped: the incident is silenced", "i0 skipped: the incident is silenced")
}
