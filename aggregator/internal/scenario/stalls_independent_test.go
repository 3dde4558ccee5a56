package scenario

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// jobSet runs one script on slices s0, s1 and so on, in pods that are named as one JobSet's.
func jobSet(t *testing.T, count int) (*world, [][]*host) {
	t.Helper()
	w, fleet := fleetOf(t, count)
	for i, hosts := range fleet {
		launch("ana", "train.py", hosts...)
		for worker, h := range hosts {
			h.Holders[0].PodNamespace, h.Holders[0].Pod = "ml", fmt.Sprintf("exp-%d-%d-x7k2p", i, worker)
		}
	}
	w.run(time.Minute)
	return w, fleet
}

func TestEachSliceOfAJobSetIsPagedAtItsOwnTime(t *testing.T) {
	t.Parallel()
	for _, count := range []int{2, 3} {
		for _, later := range []time.Duration{5 * time.Minute, 12 * time.Minute} {
			for first := range 2 {
				t.Run(fmt.Sprint(count, " slices, ", later, " after s", first), func(t *testing.T) {
					w, fleet := jobSet(t, count)
					began := w.now
					stallCores(812, fleet[first]...)
					w.run(later)
					stallCores(900, fleet[1-first]...)
					w.run(20 * time.Minute)
					var got []string
					for _, page := range w.pages {
						got = append(got, fmt.Sprint(page.Kind, " ", page.Slice.Name, " ", page.Started.Sub(began).Truncate(time.Minute)))
					}
					testutil.Equal(t, "pages", got, []string{
						fmt.Sprintf("JobStalled s%d 10m0s", first), fmt.Sprintf("JobStalled s%d %v", 1-first, later+10*time.Minute),
					})
				})
			}
		}
	}
}

func TestSlicesOfAJobSetThatHaltTogetherAreOneStall(t *testing.T) {
	t.Parallel()
	w, fleet := jobSet(t, 3)
	drainCores(811, fleet[2]...)
	stallCores(812, fleet[1]...)
	w.run(40 * time.Second)
	stallCores(812, fleet[0]...)
	w.run(30 * time.Minute)
	w.expect("warning JobStalled: train.py (user ana) has stalled on 6 hosts of 3 slices; suspect s2-w-0, s2-w-1")
}

func TestACheckpointOfOneSliceDelaysNoStallOfAnother(t *testing.T) {
	t.Parallel()
	w, fleet := jobSet(t, 2)
	stallCores(812, fleet[0]...)
	w.run(8 * time.Minute)
	drainCores(900, fleet[1]...)
	w.run(130 * time.Second)
	w.wantPages("warning JobStalled", 1)
}

func TestARestartDoesNotStartAStallAnew(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	stallCores(812, hosts...)
	drainCores(811, hosts[1])
	w.run(5 * time.Minute)
	w.restart()
	hosts[3].restartAgent()
	w.run(40 * time.Second)
	why := w.expectWhy("s", "stalled s-w-1")
	testutil.Equal(t, "stalled for", why.Jobs[0].GetStalledSeconds(), 340.0)
	w.run(4*time.Minute + 20*time.Second)
	w.expect()
	w.run(10 * time.Second)
	w.expect("warning JobStalled: train.py (user ana) has stalled on 4 hosts; suspect s-w-1")
}

func TestAJobThatAdvancedDuringARestartStartsAnew(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	stallCores(812, hosts...)
	w.run(9 * time.Minute)
	w.restart()
	stallCores(813, hosts...)
	w.run(9 * time.Minute)
	w.expect()
}

func TestANewAggregatorLearnsHowLongAJobHasStalled(t *testing.T) {
	t.Parallel()
	c, hosts := newCluster(t, 0)
	stallCores(812, hosts...)
	c.run(2 * time.Minute)
	newcomer := c.join("b")
	c.run(30 * time.Second)
	if stalled := c.at(newcomer).expectWhy("s", "stalled").Jobs[0].GetStalledSeconds(); stalled < 148 {
		t.Errorf("stalled for %v s, want 150", stalled)
	}
}

func TestCoresAreComparedByTagAndProgramCounter(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	setTag := func(tag int64, hosts ...*host) {
		for _, h := range hosts {
			for _, core := range h.Cores {
				core.Tag = new(tag)
			}
		}
	}
	stallCores(812, hosts...)
	for tag := range int64(60) {
		setTag(tag, hosts...)
		w.run(time.Second)
	}
	w.expectWhy("s", "advancing")
	setTag(12, hosts[3])
	w.run(time.Minute)
	w.expectWhy("s", "stalled s-w-3")
}

func TestACancelledJobIsNoRuntimeError(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	raiseGauge("megascale", "CANCELLED", hosts...)
	w.run(time.Minute)
	w.expect()
}

func TestAJobIsOneWhicheverHostIsIdentifiedLast(t *testing.T) {
	t.Parallel()
	for late := range 2 {
		w := newWorld(t)
		hosts := w.add(testutil.Pod("s", 2, 2, 2)...)
		launch("ana", "train.py", hosts...)
		identified := proto.CloneOf(hosts[late].Report)
		hosts[late].loseMetadata()
		w.run(10 * time.Second)
		identified.Sequence = hosts[late].Sequence
		hosts[late].Report = identified
		w.run(20 * time.Second)
		testutil.Equal(t, "jobs", len(w.expectWhy("s", "advancing").Jobs), 1)
		testutil.Equal(t, "job events", slices.Concat(w.events("JobStarted"), w.events("JobEnded")), []string(nil))
	}
}

func TestAJobContradictsAnOldCoordinatesFile(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 4, 1)
	endJob(hosts...)
	for i, origin := range [][2]int32{{2, 0}, {0, 0}, {0, 2}} {
		hosts[i].GivenCoords = []*fleetv1.Vector{{X: origin[0], Y: origin[1]}}
		hosts[i].setSource(fleetv1.Source_SOURCE_COORDS_FILE, fleetv1.SourceState_SOURCE_STATE_OK)
	}
	launch("ana", "small.py", hosts[0]) // it counts from 0 wherever it runs
	w.run(5 * time.Second)
	w.expectPlaces("(2,0,0) given, (0,0,0) given, (0,2,0) given, (2,2,0) remembered")

	launch("ana", "train.py", hosts...)
	w.run(5 * time.Second)
	w.expectPlaces("(0,0,0) runtime, (2,0,0) runtime, (0,2,0) given, (2,2,0) runtime")
	endJob(hosts...)
	w.run(5 * time.Second)
	w.restart()
	w.run(5 * time.Second)
	w.expectPlaces("(0,0,0) remembered, (2,0,0) remembered, (0,2,0) given, (2,2,0) remembered")
	testutil.Equal(t, "source", w.frame("").Hosts[0].Sources[fleetv1.Source_SOURCE_COORDS_FILE-1].Detail,
		"not used: it puts this host at (2,0,0), and the device ids of a job on the whole slice say otherwise")
}

func TestASliceThatAdvancesHidesNoStallUnderTheSameJobName(t *testing.T) {
	t.Parallel()
	w, fleet := fleetOf(t, 2)
	launch("ana", "train.py", linked(slices.Concat(fleet...))...)
	w.run(time.Minute)
	stallCores(812, fleet[1]...)
	w.run(11 * time.Minute)
	w.expect("warning JobStalled: train.py (user ana) has stalled on 2 hosts of s1, separately from its other slices; " +
		"no host is a clear suspect")
}

func TestTwoRunsOfOneScriptOnOneSliceStallApart(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	launch("ana", "sweep.py", hosts...)
	for i, h := range hosts { // two runs on 2x4 chips each
		for chip := range h.Devices {
			id := uint32(4*(i%2) + chip)
			h.Devices[chip].Id, h.Cores[chip].Id = id, id
		}
	}
	w.run(time.Minute)
	stallCores(812, hosts[2])
	drainCores(811, hosts[3])
	w.run(11 * time.Minute)
	w.expect("warning JobStalled: " +
		"sweep.py (user ana) has stalled on 2 hosts, separately from another run of that script; suspect s-w-3")

	stallCores(900, hosts[:2]...)
	w.run(11 * time.Minute)
	w.wantPages("warning JobStalled", 1)
	endJob(hosts[:2]...)
	w.run(15 * time.Minute)
	w.expect("resolved JobStalled: the job ended")
}

func TestARestartLeavesAJobItsTimeToRecoverFromACause(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	chips := slices.Clone(hosts[2].Chips)
	hosts[2].removeChip(1)
	stallCores(812, hosts...)
	w.run(15 * time.Minute)
	hosts[2].Chips = chips
	w.run(time.Minute)
	w.wantPages("resolved ChipDead", 1)
	w.restart()
	w.run(9 * time.Minute)
	w.expect()
	w.run(time.Minute)
	w.wantPages("warning JobStalled", 1)
}
