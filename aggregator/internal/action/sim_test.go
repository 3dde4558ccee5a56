package action

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/testutil"
)

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

const tick = 500 * time.Millisecond

func reboot() Spec {
	return Spec{
		Name: "reboot", Kinds: []string{incident.ChipDead}, On: Opened, Command: []string{"/bin/reboot-host"},
		Timeout: time.Minute, Limit: 3, Per: time.Hour,
	}
}

// sim is a cluster of machines on a fake clock, with their disks, their replicas and the network between them.
type sim struct {
	t     testing.TB
	now   time.Duration
	specs []Spec
	nodes []*node
	cases []Case
	// started lists what has been executed.
	started []Start
	// result is how each execution ends, after runTime.
	result    Result
	runTime   time.Duration
	processes uint64
	// lose says whether a message is lost. It may be nil.
	lose      func() bool
	unguarded bool
}

type node struct {
	name    string
	machine *Machine // nil while it is down, and for a release without actions
	// oldRelease only passes records on.
	oldRelease, up, frozen bool
	noDisk, diskFails      bool
	hasSeeds, hasMet       bool
	blind                  string
	// side is the side of a partition that it is on.
	side      int
	skew      time.Duration
	startedAt time.Duration

	disk    map[string][]byte
	unsaved []Record
	replica map[string]Record
	// inbox has the records that the machine has yet to be given.
	inbox     []Record
	members   map[string]bool
	forgotten map[string]bool
	// cases, if set, is its own view of the incidents.
	cases []Case
	// afterSave waits for the disk, and running has the time at which each execution ends.
	afterSave AfterSave
	running   map[string]time.Duration
	changes   []Change
}

// newSim returns a cluster whose members have met.
func newSim(t testing.TB, size int, specs ...Spec) *sim {
	t.Helper()
	s := &sim{t: t, specs: specs, result: Result{State: Succeeded, ExitCode: new(0)}}
	for range size {
		s.add().hasSeeds = size > 1
	}
	s.run(aloneAfter + time.Second)
	return s
}

func (s *sim) add() *node {
	n := &node{name: string(rune('a' + len(s.nodes))), hasSeeds: true}
	s.nodes = append(s.nodes, n)
	s.wipe(n)
	return n
}

func (s *sim) time(n *node) Time {
	return Time{Wall: epoch.Add(s.now + n.skew), Uptime: s.now - n.startedAt}
}

func (s *sim) wipe(n *node) {
	n.disk, n.members, n.forgotten = map[string][]byte{}, map[string]bool{}, map[string]bool{}
	n.hasMet = false
	s.restart(n)
}

// kill loses all that is not on the disk.
func (s *sim) kill(n *node) {
	n.machine, n.up, n.frozen = nil, false, false
	n.unsaved, n.inbox, n.afterSave = nil, nil, AfterSave{}
	n.replica, n.running = map[string]Record{}, map[string]time.Duration{}
}

func (s *sim) restart(n *node) {
	s.kill(n)
	n.up, n.startedAt = true, s.now
	if n.oldRelease {
		return
	}
	s.processes++
	var err error
	n.machine, err = Load(Identity{Name: n.name, Process: s.processes}, n.disk, s.time(n))
	testutil.Must(s.t, err)
	n.machine.ignoreRivals = s.unguarded
	n.machine.Configure(s.specs, s.time(n))
}

func (s *sim) configure(specs ...Spec) {
	s.specs = specs
	for _, n := range s.nodes {
		n.machine.Configure(specs, s.time(n))
	}
}

// open opens an incident for some hosts, and returns it so that it can be changed.
func (s *sim) open(hosts ...string) *Case {
	s.cases = append(slices.Grow(s.cases, 100), Case{Incident: incident.Incident{
		ID: fmt.Sprint("i", len(s.cases)), Kind: incident.ChipDead, Slice: fleet.SliceKey{Name: "train"},
		Hosts: hosts, Started: epoch.Add(s.now),
	}})
	return &s.cases[len(s.cases)-1]
}

func (s *sim) linked(a, b *node) bool {
	// Two members that know of no other would form a cluster of their own, once there is one already.
	strangers := !a.hasMet && !b.hasMet && s.now > aloneAfter
	return a != b && a.up && b.up && !a.frozen && !b.frozen && a.side == b.side && !strangers
}

// put merges a record into a replica, as package replica does.
func (n *node) put(r Record) {
	old, known := n.replica[r.Key]
	if !known || r.Stamp > old.Stamp || r.Stamp == old.Stamp && bytes.Compare(r.Value, old.Value) > 0 {
		n.replica[r.Key] = r
		n.inbox = append(n.inbox, r)
	}
}

// send passes on what one member knows to another. Any record may be lost, and so arrive after later ones.
func (s *sim) send(from, to *node) {
	if !s.linked(from, to) {
		return
	}
	to.hasMet = true
	maps.Copy(to.members, from.members)
	to.members[from.name] = !from.oldRelease
	maps.Copy(to.forgotten, from.forgotten)
	for _, key := range slices.Sorted(maps.Keys(from.replica)) {
		if r := from.replica[key]; !bytes.Equal(r.Value, to.replica[key].Value) && (s.lose == nil || !s.lose()) {
			to.put(r)
		}
	}
}

func (s *sim) world(n *node) World {
	w := World{Now: s.time(n), Cases: s.cases, Blind: n.blind, NoDisk: n.noDisk}
	if n.cases != nil {
		w.Cases = n.cases
	}
	w.Cluster = Cluster{
		Members: n.members, Forgotten: func(name string) bool { return n.forgotten[name] },
		Connected: map[uint64]string{}, HasSeeds: n.hasSeeds,
	}
	for i, peer := range s.nodes {
		if !s.linked(n, peer) || !slices.Contains(slices.Collect(maps.Keys(n.members)), peer.name) {
			continue
		}
		process := uint64(1000 + i)
		if peer.machine != nil {
			process = peer.machine.Process
		}
		w.Cluster.Connected[process] = peer.name
		if peer.name < n.name && s.lose == nil {
			w.Cluster.Ahead++
		}
	}
	return w
}

// step is the first half of the runner's loop.
func (s *sim) step(n *node) {
	if n.machine == nil || n.frozen || len(n.afterSave.Start) > 0 {
		return
	}
	for _, r := range n.inbox {
		testutil.Must(s.t, n.machine.Merge(r))
	}
	n.inbox = nil
	for _, id := range slices.Sorted(maps.Keys(n.running)) {
		if s.now >= n.running[id] {
			delete(n.running, id)
			n.machine.Finish(id, s.result, s.time(n))
		}
	}
	n.machine.Step(s.world(n))
	out := n.machine.TakeOutput()
	n.unsaved = append(n.unsaved, out.Save...)
	for _, r := range out.Share {
		n.put(r)
	}
	for _, key := range out.Drop {
		delete(n.replica, key)
	}
	n.changes = append(n.changes, out.Changes...)
	n.afterSave = out.OnceSaved
}

// sync is the second half.
func (s *sim) sync(n *node) {
	if n.machine == nil || n.frozen {
		return
	}
	if !n.diskFails {
		for _, r := range n.unsaved {
			n.disk[r.Key] = r.Stored()
			if r.Value == nil || n.noDisk {
				delete(n.disk, r.Key)
			}
		}
		n.unsaved = nil
		for _, r := range n.afterSave.Share {
			n.put(r)
		}
	}
	for _, start := range n.afterSave.Start {
		if n.diskFails || start.Expired(s.time(n)) {
			n.machine.Finish(start.Run.ID, Result{State: Withdrawn}, s.time(n))
			continue
		}
		s.started = append(s.started, start)
		n.running[start.Run.ID] = s.now + s.runTime
	}
	n.afterSave = AfterSave{}
}

func (s *sim) gossip() {
	for _, from := range s.nodes {
		for _, to := range s.nodes {
			s.send(from, to)
		}
	}
}

func (s *sim) run(d time.Duration) { s.runBy(tick, d) }

func (s *sim) runBy(step, d time.Duration) {
	for end := s.now + d; s.now < end; s.now += step {
		s.gossip()
		for _, n := range s.nodes {
			s.step(n)
			s.sync(n)
		}
	}
}

// expectRuns checks what has been executed, each written as "incident hosts".
func (s *sim) expectRuns(want ...string) {
	s.t.Helper()
	var got []string
	for _, start := range s.started {
		got = append(got, fmt.Sprint(start.Run.Incident, " ", start.Run.Hosts))
	}
	testutil.Equal(s.t, "executions", got, want)
}

// expectRecords checks what a member shows, each written as "incident state: reason", in the order of the incidents.
func (s *sim) expectRecords(n *node, want ...string) {
	s.t.Helper()
	var got []string
	for _, r := range Shown(n.machine.Runs()) {
		line := fmt.Sprint(r.Incident, " ", r.State)
		if r.Reason != "" {
			line += ": " + r.Reason
		}
		got = append(got, line)
	}
	slices.Sort(got)
	testutil.Equal(s.t, "the records of "+n.name, got, want)
}

func (s *sim) expectAlarms(n *node, want ...string) {
	s.t.Helper()
	var got []string
	for _, alarm := range n.machine.Alarms() {
		got = append(got, alarm.Kind+": "+alarm.Summary)
	}
	testutil.Equal(s.t, "the alarms of "+n.name, got, want)
}
