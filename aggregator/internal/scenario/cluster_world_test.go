package scenario

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/aggregator/internal/cluster"
	"github.com/fleetmon/fleetmon/aggregator/internal/core"
	"github.com/fleetmon/fleetmon/aggregator/internal/core/coretest"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/event"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/aggregator/internal/state/store"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// testCluster plays a world to a cluster, with the real protocol between its members. The
// world's own aggregator hears everything, and so shows what the cluster should do.
type testCluster struct {
	*world
	members []*member
	runs    uint64
	// cut holds the directions in which nothing passes, and loss is the share of the other heartbeats that are lost.
	cut      map[[2]*member]bool
	loss     float64
	rand     *rand.Rand
	inFlight []func()
	// bytes counts what was sent, and merging is the processor time that its receivers took for it.
	bytes   int
	merging time.Duration
	// records counts those that arrived, by table.
	records map[string]int
	// agentConns holds each agent's server, by subject.
	agentConns map[string]*agentConn
	// paged holds each state of each incident once, whoever came to it first.
	paged *world
	seen  map[string]bool
	// announcements holds those of all members.
	announcements []event.Event
}

// member is one aggregator of a testCluster.
type member struct {
	name    string
	monitor *aggregator
	node    *cluster.Node
	disk    *coretest.Disk
	// A remote member cannot be reached by agents, and one with natsDown has lost an existing NATS.
	down, remote, natsDown bool
	listening              bool
	// onMissed, if set, gets the messages that would have reached it while it is down.
	onMissed func(subject string, data []byte)
	// oldRelease has it speak the protocol of the first release.
	oldRelease bool
	// skew is how far its clock is ahead.
	skew time.Duration
}

// agentConn is an agent's connection to the NATS server of a member.
type agentConn struct {
	member int
	// reconnectsAt is when it has a server again.
	reconnectsAt time.Time
}

// newCluster returns a cluster whose members have heard a busy slice for a while.
func newCluster(t testing.TB, skews ...time.Duration) (*testCluster, []*host) {
	t.Helper()
	w := newWorld(t)
	hosts := w.add(testutil.Pod("s", 4, 4, 2)...)
	launch("ana", "train.py", hosts...)
	return startCluster(w, skews...), hosts
}

// newEmptyCluster returns a cluster without members.
func newEmptyCluster(w *world) *testCluster {
	c := &testCluster{world: w, cut: map[[2]*member]bool{}, rand: rand.New(rand.NewPCG(1, 2)),
		agentConns: map[string]*agentConn{}, paged: &world{t: w.t}, seen: map[string]bool{},
		records: map[string]int{}}
	w.onReport = c.route
	return c
}

// startCluster starts a member for each skew, or else three with true clocks.
func startCluster(w *world, skews ...time.Duration) *testCluster {
	c := newEmptyCluster(w)
	if skews == nil {
		skews = make([]time.Duration, 3)
	}
	for i, skew := range skews {
		c.addMember(&member{name: string(rune('a' + i)), skew: skew})
		c.run(4200 * time.Millisecond) // so that they do their periodic cleanup at different times
	}
	c.run(25*time.Second + time.Second - time.Duration(c.now.Nanosecond()))
	return c
}

func (c *testCluster) join(name string) *member { return c.addMember(&member{name: name}) }

func (c *testCluster) addMember(s *member) *member {
	s.disk = cmp.Or(s.disk, &coretest.Disk{Tables: store.Tables{}})
	c.members = append(c.members, s)
	c.start(s)
	return s
}

// start starts a member on what it has stored. Any earlier run of it is killed.
func (c *testCluster) start(s *member) {
	c.runs++
	now := func() time.Time { return c.now.Add(s.skew) }
	s.monitor = coretest.Resume(core.Options{Name: s.name, Now: now, Settings: c.settings, Storage: s.disk}, s.disk.Tables)
	s.down, s.listening = false, false
	s.node = cluster.New(cluster.Options{
		Run: c.runs, Name: s.name, GossipAddress: s.name, HasSeeds: true, Now: now, Replica: s.monitor.Replica,
		Fleet: countingFleet{s.monitor, c}, Log: slog.New(slog.DiscardHandler),
		Send:             func(address string, pulse *fleetv1.Pulse) { c.sendHeartbeat(s, address, pulse) },
		DisconnectAgents: func() { c.disconnectAgents(s, 500*time.Millisecond) },
	})
	c.disconnectAgents(s, 500*time.Millisecond)
}

// countingFleet counts the records that a member is sent.
type countingFleet struct {
	cluster.Fleet
	c *testCluster
}

func (f countingFleet) Merge(source uint64, records []*fleetv1.Record) error {
	for _, r := range records {
		f.c.records[r.GetTable()]++
	}
	return f.Fleet.Merge(source, records)
}

func (c *testCluster) sendHeartbeat(from *member, address string, pulse *fleetv1.Pulse) {
	pulse, c.bytes = proto.CloneOf(pulse), c.bytes+proto.Size(pulse)
	for _, to := range c.members {
		if to.name == address && !to.down && !c.cut[[2]*member{from, to}] && c.rand.Float64() >= c.loss {
			if from.oldRelease || to.oldRelease { // it neither sets nor reads these
				pulse.PackedRecords, pulse.CaughtUp = nil, nil
				pulse.Standing.ReportsDigest, pulse.Standing.ReadsPackedRecords = 0, false
			}
			c.inFlight = append(c.inFlight, func() {
				began := processorTime()
				testutil.Must(c.t, to.node.Receive(pulse))
				to.node.Tick()
				c.merging += processorTime() - began
			})
		}
	}
}

func (c *testCluster) disconnectAgents(s *member, delay time.Duration) {
	for _, h := range c.agentConns {
		if h.member == slices.Index(c.members, s) {
			h.member, h.reconnectsAt = (h.member+1)%len(c.members), c.now.Add(delay)
		}
	}
}

func (c *testCluster) linked(a, b *member) bool {
	return !a.down && !b.down && !c.cut[[2]*member{a, b}] && !c.cut[[2]*member{b, a}]
}

// route takes a report to its agent's server, and one hop further.
func (c *testCluster) route(subject string, data []byte) {
	if c.agentConns[subject] == nil {
		c.agentConns[subject] = &agentConn{member: len(c.agentConns) % 3}
	}
	h := c.agentConns[subject]
	if c.now.Before(h.reconnectsAt) {
		return
	}
	server := c.members[min(h.member, len(c.members)-1)]
	if server.down || server.remote {
		h.member, h.reconnectsAt = (h.member+1)%len(c.members), c.now.Add(3*time.Second)
		return
	}
	for _, s := range c.members {
		if c.linked(server, s) && s.listening && !s.natsDown {
			s.monitor.Receive(subject, data)
		} else if s.down && s.onMissed != nil {
			s.onMissed(subject, data)
		}
	}
}

// partition cuts both ways between a member and others.
func (c *testCluster) partition(s *member, others ...*member) {
	for _, other := range others {
		c.cut[[2]*member{s, other}], c.cut[[2]*member{other, s}] = true, true
	}
}

func (c *testCluster) isolate(s *member) {
	c.partition(s, slices.DeleteFunc(slices.Clone(c.members), func(other *member) bool { return other == s })...)
	s.remote = true
}

func (c *testCluster) heal() {
	clear(c.cut)
	for _, s := range c.members {
		s.remote, s.natsDown, s.down = false, false, false
	}
}

func (c *testCluster) run(d time.Duration) {
	for end := c.now.Add(d); c.now.Before(end); c.now = c.now.Add(200 * time.Millisecond) {
		c.report()
		c.pages = append(c.pages, c.monitor.Step().Incidents...)
		for _, s := range c.members {
			if !s.down {
				c.step(s)
			}
		}
		for n := 0; len(c.inFlight) > 0; n++ {
			if n > 10_000 {
				c.t.Fatal("the members answer each other without end")
			}
			deliver := c.inFlight[0]
			c.inFlight = c.inFlight[1:]
			deliver()
		}
	}
}

func (c *testCluster) step(s *member) {
	for _, other := range c.members {
		if c.linked(s, other) {
			s.node.Discover(other.node.Run, other.name)
		}
	}
	s.listening = s.listening || s.node.Ready()
	if s.listening && !s.natsDown {
		s.monitor.Confirm(c.now.Add(s.skew), 0)
	}
	commit := s.monitor.Step()
	c.announcements = append(c.announcements, commit.Announcements...)
	for _, in := range commit.Incidents {
		if key := fmt.Sprint(in.ID, in.Severity, in.Ended.IsZero(), in.Silenced); !c.seen[key] && !c.seen[fmt.Sprint(in.ID, " ended")] {
			c.seen[key], c.seen[fmt.Sprint(in.ID, " ended")] = true, !in.Ended.IsZero()
			c.paged.pages = append(c.paged.pages, in)
		}
	}
	s.node.Tick()
	testutil.Must(c.t, s.disk.Abandoned)
}

// at returns the world as one member knows it.
func (c *testCluster) at(s *member) *world { return &world{t: c.t, monitor: s.monitor, now: c.now} }

func (c *testCluster) expect(want ...string) []incident.Incident {
	c.t.Helper()
	return c.paged.expect(want...)
}

// expectAgreement checks that all members have one view, and returns it.
func (c *testCluster) expectAgreement() []string {
	c.t.Helper()
	views := map[string][]string{}
	for _, s := range c.members {
		views[s.name] = describe(s.monitor)
	}
	for _, name := range slices.Sorted(maps.Keys(views)) {
		testutil.Equal(c.t, "the view of "+name+", against that of a", views[name], views["a"])
	}
	return views["a"]
}

func describe(m *aggregator) (lines []string) {
	say := func(parts ...any) { lines = append(lines, fmt.Sprintln(parts...)) }
	m.Read(func(v query.View) {
		all := v.Inventory.AllSlices()
		for _, s := range v.Slices(all) {
			say(s.Name, vocab.Word(s.State), s.HostsUp, s.HostsExpected)
		}
		for _, h := range v.Hosts(all) {
			say(h.Name, vocab.Word(h.State), grid.VectorOf(h.Origin))
		}
		for _, chip := range v.Chips(all) {
			say(chip.Host, chip.PciAddress, vocab.Word(chip.Health), grid.VectorOf(chip.Coord))
		}
		for _, in := range v.Incidents(all) {
			say(in.Id, in.Kind, vocab.Word(in.Severity), in.Silenced)
		}
		for _, s := range v.Silences {
			say("silence", s.ID)
		}
	})
	slices.Sort(lines)
	return lines
}
