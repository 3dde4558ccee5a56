package fleet_test

import (
	"maps"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/testutil/fakefleet"
)

// save applies the inventory's unsaved changes to a store, and returns how many there were.
func save(t *testing.T, f *fakefleet.Fleet, store map[string][]byte) (changes int) {
	t.Helper()
	testutil.Must(t, f.Inventory.Unsaved(f.Clock.Host, func(key string, value []byte) {
		changes++
		store[key] = value
	}))
	maps.DeleteFunc(store, func(_ string, value []byte) bool { return value == nil })
	return changes
}

// memory is what an aggregator knows of a host and could not learn from the host's next report alone.
type memory struct {
	Slots       string
	Missing     []time.Time
	NonFatal    []time.Time
	Jobs        []fleet.JobName
	JobsEnded   time.Time
	NoticeBy    string
	NoticeSince time.Time
	Hardware    fleet.ErrorWindow
	Unreported  bool
	Runtime     string
	Quarantine  fleet.Quarantine
	Stopped     bool
}

func memoryOf(h *fleet.Host) memory {
	m := memory{
		Jobs: h.Jobs, JobsEnded: h.JobsEnded, NoticeBy: h.Notice.By, NoticeSince: h.Notice.First, Hardware: h.Hardware, Unreported: h.Unreported,
		Runtime: h.Runtime.Text, Quarantine: h.Quarantine, Stopped: h.Report.GetGoodbye(),
	}
	for _, slot := range h.Slots {
		m.Slots += slot.Address + " "
		m.Missing = append(m.Missing, slot.Faults().Missing.First)
		m.NonFatal = append(m.NonFatal, slot.Faults().NonFatal.First)
	}
	return m
}

// restart returns a fleet that has loaded a store, and has the same agents and clock as f.
func restart(t *testing.T, f *fakefleet.Fleet, store map[string][]byte) *fakefleet.Fleet {
	t.Helper()
	restarted := f.Fork()
	testutil.Must(t, restarted.Inventory.Load(store, f.Clock.Now, f.Clock.Now))
	return restarted
}

var changesWorthAWrite = map[string]func(*agent){
	"a missing chip":   func(a *agent) { a.RemoveChip(1) },
	"a PCIe error":     func(a *agent) { a.Function(2).AerNonfatal = new(uint64(1)) },
	"another job":      func(a *agent) { a.StartJob("next.py") },
	"the job's end":    (*agent).EndJob,
	"a notice":         (*agent).Preempt,
	"a hardware error": (*agent).LogHardwareError,
	"a runtime error":  (*agent).RaiseRuntimeError,
	"a goodbye":        (*agent).Stop,
}

func TestAHostSurvivesARoundTripThroughItsRecord(t *testing.T) {
	for name, change := range changesWorthAWrite {
		t.Run(name, func(t *testing.T) {
			f, store := fakefleet.Running(t, 1), map[string][]byte{}
			save(t, f, store)
			change(f.Agents[0])
			f.Run(3 * time.Second)
			testutil.Equal(t, "writes", save(t, f, store), 1)

			restarted := restart(t, f, store)
			testutil.Equal(t, "the loaded host", memoryOf(restarted.Host(0)), memoryOf(f.Host(0)))
			testutil.Equal(t, "up before it is heard", restarted.Clock.Up(restarted.Host(0)), false)
			restarted.Step(time.Second)
			testutil.Equal(t, "after its next report", memoryOf(restarted.Host(0)), memoryOf(f.Host(0)))
		})
	}
}

func TestNewReadingsAloneAreNotWritten(t *testing.T) {
	f, store := fakefleet.Running(t, 2), map[string][]byte{}
	testutil.Equal(t, "first writes", save(t, f, store), 2)
	f.Agents[0].SetDuty(10)
	f.Run(time.Minute)
	testutil.Equal(t, "later writes", save(t, f, store), 0)
	f.Inventory.ForgetHost(f.Host(0), "forgotten", f.Clock.Now)
	save(t, f, store)
	testutil.Equal(t, "records once a host is forgotten", len(store), 1)
}

func TestAStallKeepsItsStartAcrossARestart(t *testing.T) {
	f, store := fakefleet.Running(t, 1), map[string][]byte{}
	halted := f.Clock.Now
	f.Agents[0].Stall()
	f.Run(30 * time.Second)
	save(t, f, store)
	restarted := restart(t, f, store)
	restarted.Step(time.Minute)
	testutil.Equal(t, "still since", restarted.Host(0).Cores[0].Still, halted)
}

func TestABadRecordIsRefused(t *testing.T) {
	for _, record := range []string{
		`not JSON`,
		`{"slice": {"name": "s"}}`,
		`{"name": "h", "slice": {"name": "s"}, "worker": -2}`,
		`{"name": "h", "slice": {"name": "s"}, "report": "/w=="}`,
	} {
		if fleet.New().Load(map[string][]byte{"key": []byte(record)}, fakefleet.Start, fakefleet.Start) == nil {
			t.Errorf("loaded %s", record)
		}
	}
}

func TestAChipThatLeftTheBusKeepsItsPlace(t *testing.T) {
	f, store := fakefleet.New(t), map[string][]byte{}
	agent := f.AddSlice("s", 1)[0]
	agent.Chips[2].NumaNode, agent.Chips[2].PcieSwitch = new(uint32(0)), "0000:20:00.0"
	f.Run(3 * time.Second)
	agent.RemoveChip(2)
	f.Run(3 * time.Second)
	check := func(when string, f *fakefleet.Fleet) {
		slot := f.Host(0).Slots[2]
		testutil.Equal(t, when+": off the bus", slot.Chip == nil, true)
		testutil.Equal(t, when+": NUMA node", slot.LastSeen.NumaNode, new(uint32(0)))
		testutil.Equal(t, when+": switch", slot.LastSeen.GetPcieSwitch(), "0000:20:00.0")
	}
	check("at once", f)
	save(t, f, store)
	check("after a restart of the aggregator", restart(t, f, store))
	agent.Reboot()
	f.Run(3 * time.Second)
	check("after a reboot of the host", f)
}
