package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/testutil/fakefleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type agent = fakefleet.Agent

// slotLayout gives each slot of a host as <PCI device number>=<runtime id>, with a dash for what is not known.
func slotLayout(f *fakefleet.Fleet, host int) string {
	var slots []string
	for _, slot := range f.Host(host).Slots {
		address, id := "-", "-"
		if slot.Address != "" {
			address = slot.Address[8:10]
		}
		if len(slot.Runtime.Devices) > 0 {
			id = fmt.Sprint(slot.Runtime.Devices[0].GetId())
		}
		slots = append(slots, address+"="+id)
	}
	return strings.Join(slots, " ")
}

func loseChipAndItsID(a *agent) {
	a.RemoveChip(1)
	a.Devices = []*fleetv1.RuntimeDevice{a.Devices[0], a.Devices[2], a.Devices[3]}
}

func TestRuntimeIDsArePairedWithSlots(t *testing.T) {
	for name, c := range map[string]struct {
		// fromTheStart says that the host was never heard without the change.
		fromTheStart bool
		change       func(*agent)
		want         string
	}{
		"all chips":                  {false, func(*agent) {}, "04=4 05=5 06=6 07=7"},
		"no job":                     {false, (*agent).EndJob, "04=- 05=- 06=- 07=-"},
		"a chip leaves the bus":      {false, func(a *agent) { a.RemoveChip(1) }, "04=4 05=5 06=6 07=7"},
		"its id goes too":            {false, loseChipAndItsID, "04=4 05=- 06=6 07=7"},
		"a chip that was never seen": {true, loseChipAndItsID, "04=4 -=- 06=6 07=7"},
		"a chip moves":               {false, func(a *agent) { a.Chips[3].PciAddress = "0000:00:09.0" }, "04=4 05=5 06=6 09=7"},
		"a job on two chips": {true, func(a *agent) {
			a.Holders[0].Nodes = a.Holders[0].Nodes[2:]
			a.Devices = []*fleetv1.RuntimeDevice{{Id: 0}, {Id: 1}}
		}, "04=- 05=- 06=0 07=1"},
	} {
		t.Run(name, func(t *testing.T) {
			f := fakefleet.New(t)
			f.AddSlice("s", 2)
			if !c.fromTheStart {
				f.Step(time.Second)
			}
			c.change(f.Agents[1])
			f.Step(time.Second)
			testutil.Equal(t, "slots", slotLayout(f, 1), c.want)
		})
	}
}

func TestAFailedReadOfTheBusChangesNoSlot(t *testing.T) {
	f := fakefleet.Running(t, 1)
	f.Agents[0].Chips = nil
	f.Agents[0].SetSource(fleetv1.Source_SOURCE_PCI, fleetv1.SourceState_SOURCE_STATE_FAILED)
	f.Step(time.Second)
	testutil.Equal(t, "slots", slotLayout(f, 0), "04=0 05=1 06=2 07=3")
	testutil.Equal(t, "faulty", f.Host(0).Slots[0].Faulty(), false)
}

func TestAForgottenChipIsExcusedOnlyUntilItIsBack(t *testing.T) {
	f := fakefleet.Running(t, 1)
	slot := f.Host(0).Slots[1]
	restore := f.Agents[0].RemoveChip(1)
	f.Step(time.Second)
	testutil.Equal(t, "can be forgotten before it died", slot.CanForget(f.Clock.Now.Add(-time.Millisecond)), false)
	testutil.Equal(t, "can be forgotten", slot.CanForget(f.Clock.Now), true)
	slot.Forget()
	f.Agents[0].Reboot()
	f.Step(time.Second)
	testutil.Equal(t, "excused after a reboot", slot.Excused, true)
	restore()
	f.Step(time.Second)
	testutil.Equal(t, "excused once it is back", slot.Excused, false)
}

func TestOnlyARiseOfAnErrorCountIsAnError(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*agent)
		count  uint64
		want   bool
	}{
		"the count at first sight": {func(*agent) {}, 5, false},
		"a rise":                   {func(*agent) {}, 6, true},
		"a fall":                   {func(*agent) {}, 4, false},
		"after a reboot":           {(*agent).Reboot, 6, false},
		"with a new agent version": {func(a *agent) { a.Agent.Version = "v2" }, 6, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := fakefleet.New(t)
			a := f.AddSlice("s", 1)[0]
			a.Function(0).AerFatal = new(uint64(5))
			f.Step(time.Second)
			c.change(a)
			a.Function(0).AerFatal = &c.count
			f.Step(time.Second)
			testutil.Equal(t, "error", f.Host(0).Slots[0].Faults().Fatal.Active(), c.want)
		})
	}
}
