package scenario

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/aggregator/internal/cluster/replica"
	"github.com/fleetmon/fleetmon/aggregator/internal/core"
	"github.com/fleetmon/fleetmon/aggregator/internal/core/coretest"
	"github.com/fleetmon/fleetmon/aggregator/internal/engine"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/state/store"
	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func TestADeadChipIsPagedOnceThroughRestarts(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 4, 1)
	h := hosts[2]
	h.removeChip(1)
	endJob(hosts...)
	for _, restart := range []func(){func() {}, h.restartAgent, w.restart} {
		restart()
		w.run(2 * time.Second)
		w.expectSlices("s broken, 4/4 hosts, 15/16 chips")
		w.run(time.Minute)
	}
	w.expect(chip1LeftBus)
	w.expectPlaces("(0,0,0) remembered, (2,0,0) remembered, (0,2,0) remembered, (2,2,0) remembered")
}

func TestARestartNeitherLosesNorRevives(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 4, 1)
	stopReports(hosts[2])
	w.run(time.Minute)
	w.expect(host2Lost)
	w.now = w.now.Add(48 * time.Hour)
	w.restart()
	var states []string
	for _, h := range w.frame("").Hosts {
		states = append(states, h.State.String())
	}
	testutil.Equal(t, "states", strings.ReplaceAll(strings.Join(states, " "), "HOST_STATE_", ""), "STALE STALE LOST STALE")

	// One died meanwhile, and the others are slow to reconnect.
	stopReports(hosts...)
	w.run(15 * time.Second)
	hosts[0].heal()
	hosts[1].heal()
	w.run(time.Minute)
	w.expect("critical HostLost: s-w-3 has stopped reporting")
}

func TestAQuietFleetWritesOnceAMinute(t *testing.T) {
	t.Parallel()
	w, _ := runningPod(t, 4, 4, 1)
	before := w.disk.Writes
	w.run(10 * time.Minute)
	testutil.Equal(t, "writes, with those of how long a young job has worked", w.disk.Writes-before, 2*10)
	w.run(10 * time.Minute)
	before = w.disk.Writes
	w.run(10 * time.Minute)
	testutil.Equal(t, "writes", w.disk.Writes-before, 10)
}

func TestAnAgentInACrashLoopLeavesFewEvents(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 2, 2, 1)
	for range 720 {
		hosts[0].restartAgent()
		w.run(5 * time.Second)
	}
	events := w.events("AgentStarted")
	testutil.Equal(t, "events in an hour", len(events), 25)
	testutil.Equal(t, "the last", events[24], "AgentStarted: s-w-0: the agent started, at version v1 (120 times since 2026-01-01T00:40:30Z)")
}

// worldWithAllIncidents has an open incident of every kind, and something in every table.
func worldWithAllIncidents(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	pod := func(name string) []*host {
		hosts := w.add(testutil.Pod(name, 2, 2, 2)...)
		launch("ana", "train.py", hosts...)
		withHealthFiles(hosts...)
		return hosts
	}
	chips, errs, lost, half, spot, stuck := pod("chips"), pod("errors"), pod("lost"), pod("half"), preemptible(pod("spot")), linked(pod("stuck"))
	w.add(testutil.Pod("short", 2, 2, 2)[0])
	w.run(25 * time.Second)
	w.silence(&fleetv1.AddSilenceRequest{Host: "chips-w-0", Kind: "ChipDead", Author: "ana", Comment: "known"})
	chips[0].removeChip(1)
	*chips[1].Chips[0].Functions[0].LinkWidth = 4
	w.logFatal("HARDWARE", errs[0])
	stopReports(lost[0], lost[1], half[0])
	spot[0].Notices = &fleetv1.Notices{Preempted: true}
	stallCores(5, stuck...)
	drainCores(4, stuck[1])
	w.run(15 * time.Minute)
	raiseGauge("slice", "", errs[1])
	twin := proto.CloneOf(chips[1].Report)
	twin.Agent.Id++
	w.add(twin)
	w.run(10 * time.Second)
	away := pod("away")
	w.logFatal("HARDWARE", away[0])
	w.run(5 * time.Second)
	w.goodbye(away...)
	w.forget(&fleetv1.ForgetRequest{Target: &fleetv1.ForgetRequest_Slice{Slice: "away"}})
	w.monitor.SetOverflows(1)
	w.run(time.Second)
	return w
}

func (w *world) describe() string {
	var text strings.Builder
	for _, in := range w.frame("").Incidents {
		story := w.incidentDetails(in.Id)
		fmt.Fprintf(&text, "%s %s %s %v silenced=%v, %d events, %d traces: %s\n", in.Id, in.Kind,
			in.Slice, in.Hosts, in.Silenced, len(story.Timeline), len(story.Traces), in.Summary)
	}
	w.monitor.Read(func(v query.View) {
		for _, s := range v.Inventory.AllSlices() {
			for _, h := range s.Hosts {
				var jobs []string // worded here, so that format-1.txt does not depend on how messages name a job
				for _, j := range h.Jobs {
					jobs = append(jobs, strings.TrimSuffix(j.Name+" of "+j.User, " of "))
				}
				fmt.Fprintf(&text, "%s %s %s worker %d, block %d, %d chips, %v, barred by %q\n", s.Key.Forms()[2],
					h.Name, h.InstanceID, h.Worker, h.Placement.Block, len(h.Slots), jobs, h.Quarantine.Incident)
			}
		}
		fmt.Fprintln(&text, v.Silences[0].Target(), v.Silences[0].Ends.UTC(), len(v.Events.After(0)), "events")
	})
	return text.String()
}

func TestEveryKindOutlastsARestart(t *testing.T) {
	t.Parallel()
	w := worldWithAllIncidents(t)
	crashing := w.add(testutil.Pod("crashing", 2, 2, 1)...)
	w.run(2 * time.Second)
	w.crash("NETWORK", crashing[0], crashing)
	w.makeUnreliable(crashing[0])
	w.addIdleAndSlowJobs()
	w.monitor.Update(func(tx *engine.Tx) {
		tx.SetActionAlarms([]incident.ActionAlarm{
			{Kind: incident.ActionSuspended, Key: "reboot 0", Summary: "action reboot is suspended"},
			{Kind: incident.ActionFailed, Key: "a run", Slice: tx.Inventory.Slices[0].Key, Summary: "action reboot failed"},
		})
	})
	w.run(time.Second)
	open := map[string]bool{}
	for _, in := range w.frame("").Incidents {
		open[in.Kind] = true
	}
	for _, kind := range incident.KindNames() {
		testutil.Equal(t, kind+" is open", open[kind], true)
	}
	before := w.describe()
	w.pages = nil
	w.restart()
	testutil.Equal(t, "what is known", w.describe(), before)
	w.run(12 * time.Minute)
	w.expect("resolved MonitorBlind: recovered")
}

// formatOne holds the records of troubledWorld as the first release of the format wrote them. It must never be made anew.
const formatOne = "testdata/format-1.json"

func formatOneDisk(t *testing.T) *coretest.Disk {
	t.Helper()
	data, err := os.ReadFile(formatOne)
	testutil.Must(t, err)
	var tables map[string]map[string]json.RawMessage
	testutil.Must(t, json.Unmarshal(data, &tables))
	disk := &coretest.Disk{Tables: store.Tables{}}
	for name, table := range tables {
		for key, value := range table {
			disk.Save(store.Record{Table: name, Key: key, Value: value})
		}
	}
	return disk
}

// sharedOne holds the replica that the first release with clusters made of those records. It must never be made anew either.
const sharedOne = "testdata/format-1-replica.json"

func TestWhatALoneAggregatorStoredReachesANewcomer(t *testing.T) {
	t.Parallel()
	w := worldWithAllIncidents(t)
	c := newEmptyCluster(w)
	first := c.addMember(&member{name: "a", disk: formatOneDisk(t)})
	c.join("b")
	c.run(5 * time.Second)
	testutil.Equal(t, "view", c.expectAgreement(), describe(w.monitor))

	// Records of that release still mean the same, from a peer or from the disk.
	data, err := os.ReadFile(sharedOne)
	testutil.Must(t, err)
	var stored map[string][]byte
	testutil.Must(t, json.Unmarshal(data, &stored))
	old := replica.New(nil)
	testutil.Must(t, old.Load(stored))
	records, _ := old.Since(0, 0, math.MaxInt)
	late := c.join("c")
	c.isolate(late)
	testutil.Must(t, late.monitor.Merge(1, records))
	incidents := func(s *member) (lines []string) {
		for _, in := range c.at(s).frame("").Incidents {
			lines = append(lines, fmt.Sprint(in.Id, in.Summary, in.Silenced, len(c.at(s).incidentDetails(in.Id).Traces)))
		}
		return slices.Sorted(slices.Values(lines))
	}
	testutil.Equal(t, "incidents", incidents(late), incidents(first))
}

func TestRecordsOfFormatOneOpenWhole(t *testing.T) {
	t.Parallel()
	w := worldWithAllIncidents(t)
	w.disk = formatOneDisk(t)
	w.pages = nil
	w.restart()
	testutil.Golden(t, "format-1.txt", w.describe())
	w.run(2 * time.Minute)
	w.expect("resolved MonitorBlind: recovered")
	w.add(testutil.Pod("away", 2, 2, 2)...)
	w.run(time.Second)
	testutil.Equal(t, "a barred host that is back", read(w, func(v query.View) (*fleetv1.CheckSliceResponse, error) { return v.Check("away", false) }).Verdict, "critical")
}

func TestAnIncidentOfALaterReleaseIsPassedOver(t *testing.T) {
	t.Parallel()
	w, hosts := settledPod(t, 4, 4, 1)
	hosts[2].removeChip(1)
	w.run(2 * time.Second)
	for _, record := range w.disk.Tables["open"] {
		later := strings.ReplaceAll(string(record), "ChipDead", "NotYetInvented")
		w.disk.Save(store.Record{Table: "open", Key: "later", Value: []byte(later)})
	}
	w.restart()
	w.run(time.Minute)
	w.expect(chip1LeftBus)
}

func TestARecordThatCannotBeReadStopsNoAlert(t *testing.T) {
	t.Parallel()
	for _, table := range []string{"hosts", "open", "incidents", "events", "silences", "monitor"} {
		w, hosts := settledPod(t, 4, 4, 1)
		w.disk.Save(store.Record{Table: table, Key: "hearing", Value: []byte("[")})
		w.monitor = coretest.Resume(core.Options{Now: func() time.Time { return w.now }, Settings: w.settings, Storage: w.disk}, w.disk.Tables)
		testutil.Equal(t, table+" is abandoned", w.disk.Abandoned != nil, true)
		w.run(time.Second)
		hosts[2].removeChip(1)
		w.run(2 * time.Second)
		w.expect(chip1LeftBus)
	}
}

func TestALossDuringADayOfDowntimeIsPaged(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	stopReports(hosts...)
	w.now = w.now.Add(25 * time.Hour)
	w.restart()
	w.run(time.Minute)
	w.wantPages("critical SliceLost", 1)
}
