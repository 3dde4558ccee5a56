package fleet_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/testutil/fakefleet"
)

// takeCopy returns the last of the copies that a fleet has for its peers.
func takeCopy(t *testing.T, f *fakefleet.Fleet) fleet.Copy {
	t.Helper()
	f.Inventory.Shared = true
	save(t, f, map[string][]byte{})
	copies := f.Inventory.TakeCopies()
	if len(copies) == 0 {
		t.Fatal("there is no copy for the peers")
	}
	return copies[len(copies)-1]
}

func merge(t *testing.T, into *fakefleet.Fleet, c fleet.Copy) {
	t.Helper()
	testutil.Must(t, into.Inventory.MergeHost(c.Value, into.Clock.Up, into.Clock.Now))
}

func TestCopiesOfAnUnheardHostMergeInAnyOrder(t *testing.T) {
	source := fakefleet.Running(t, 1)
	copies := []fleet.Copy{takeCopy(t, source)}
	for _, name := range []string{"a PCIe error", "a hardware error", "a missing chip", "a notice", "the job's end", "a goodbye"} {
		changesWorthAWrite[name](source.Agents[0])
		source.Run(3 * time.Second)
		copies = append(copies, takeCopy(t, source))
	}
	testutil.Property(t, func(r *rapid.T) {
		peer := source.Fork()
		repeats := rapid.SliceOfN(rapid.SampledFrom(copies), 0, 3).Draw(r, "repeats")
		for _, c := range rapid.Permutation(append(repeats, copies...)).Draw(r, "order") {
			merge(t, peer, c)
		}
		if diff := cmp.Diff(memoryOf(source.Host(0)), memoryOf(peer.Host(0))); diff != "" {
			r.Fatalf("(-source +peer):\n%s", diff)
		}
	})
}

func TestAHostThatIsHeardLearnsOnlyWhatItsReportsCannotTell(t *testing.T) {
	source := fakefleet.Running(t, 1)
	source.Agents[0].RemoveChip(3)
	source.Agents[0].LogHardwareError()
	source.Run(3 * time.Second)
	source.Inventory.Quarantine(source.Host(0), "id", source.Clock.Now)
	old := takeCopy(t, source)

	// The peer starts after the chip has died and the log is gone, and hears another job.
	peer := source.Fork()
	peer.Agents[0].LogFaults = nil
	peer.Agents[0].StartJob("next.py")
	peer.Step(time.Second)
	merge(t, peer, old)

	host := peer.Host(0)
	testutil.Equal(t, "quarantine", host.Quarantine.Incident, "id")
	testutil.Equal(t, "the dead chip's address", host.Slots[3].Address, "0000:00:07.0")
	testutil.Equal(t, "jobs", fmt.Sprint(host.Running()), "[next.py (user ann)]")
	testutil.Equal(t, "up", peer.Clock.Up(host), true)
}

func TestAPeerThatStartedLaterLearnsTheStartOfAnIdlePeriod(t *testing.T) {
	source := fakefleet.Running(t, 1)
	source.Agents[0].EndJob()
	source.Run(10 * time.Minute)
	peer := source.Fork()
	idle := takeCopy(t, source)
	peer.Step(time.Second)
	merge(t, peer, idle)
	testutil.Equal(t, "idle since", peer.Host(0).Idle.Since, source.Host(0).Idle.Since)
}

func TestARemovalSparesAHostThatWasHeardSince(t *testing.T) {
	for heardSince, want := range map[bool]int{false: 0, true: 1} {
		source, peer := fakefleet.Running(t, 1), fakefleet.Running(t, 1)
		source.Inventory.Shared = true
		source.Inventory.ForgetHost(source.Host(0), "forgotten", source.Clock.Now)
		if heardSince {
			peer.Step(time.Second)
		}
		removal := source.Inventory.TakeCopies()[0]
		testutil.Must(t, peer.Inventory.MergeRemoval(removal.Value, peer.Clock.Up))
		testutil.Equal(t, fmt.Sprint("hosts, if heard since is ", heardSince), len(peer.Inventory.Named("s-w-0")), want)
	}
}
