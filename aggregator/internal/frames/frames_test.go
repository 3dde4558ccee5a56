package frames

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/fleetmon/fleetmon/aggregator/internal/core/coretest"
	"github.com/fleetmon/fleetmon/aggregator/internal/engine"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
	"github.com/fleetmon/fleetmon/internal/testutil"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// rig is a source of frames on a real engine. It counts the reads of that.
type rig struct {
	*coretest.Aggregator
	t       testing.TB
	source  *Source
	now     time.Time
	reports []*fleetv1.Report
	reads   atomic.Int64
	// onPause is called between two turns.
	onPause func()
}

func newRig(t testing.TB, slices int, x, y, z int32) *rig {
	t.Helper()
	r := &rig{t: t, now: time.Unix(1e9, 0), onPause: func() {}}
	settings := engine.Settings{Delays: health.DefaultDelays(), Incidents: incident.DefaultSettings()}
	r.Aggregator = coretest.New("", func() time.Time { return r.now }, settings)
	r.source = New(r, 0)
	for i := range slices {
		r.reports = append(r.reports, testutil.Pod(fmt.Sprint("s", i), x, y, z)...)
	}
	r.reportAfter(0, r.reports...)
	return r
}

func (r *rig) ReadInTurns(_ func(), read func(query.View)) {
	r.reads.Add(1)
	r.Engine.ReadInTurns(r.onPause, read)
}

func (r *rig) reportAfter(d time.Duration, reports ...*fleetv1.Report) {
	r.now = r.now.Add(d)
	for _, report := range reports {
		report.Sequence++
		data, err := proto.Marshal(report)
		testutil.Must(r.t, err)
		subject := transport.ReportSubject(report.Membership.Name, report.Machine.Name)
		if refusal := r.Receive(subject, data); refusal != nil {
			r.t.Fatal(refusal.Cause)
		}
	}
	r.Confirm(r.now, 0)
	r.Step()
}

func (r *rig) screen(slice string) Screen {
	screen, err := r.source.Screen(r.t.Context(), &fleetv1.WatchScreenRequest{Slice: slice})
	if err != nil {
		r.t.Error(err)
	}
	return screen
}

type chipsKey struct{}

func (r *rig) chips() []*fleetv1.Chip {
	chips, err := List(r.t.Context(), r.source, chipsKey{}, func(v query.View) ([]*fleetv1.Chip, error) {
		return v.Chips(v.Inventory.AllSlices()), nil
	})
	testutil.Must(r.t, err)
	return chips
}

func TestViewersShareOneReadInEachTick(t *testing.T) {
	r := newRig(t, 1, 4, 4, 1)
	watch := func() int64 {
		var viewers sync.WaitGroup
		for range 20 {
			viewers.Go(func() { r.screen("").Message().Overview.MembersAlive++ })
		}
		viewers.Wait()
		return r.reads.Swap(0)
	}
	testutil.Equal(t, "reads for the first viewers", watch(), 1)
	r.reportAfter(tickOffset-time.Millisecond, r.reports...)
	testutil.Equal(t, "later in the tick", watch(), 0)
	r.reportAfter(time.Millisecond)
	testutil.Equal(t, "in the next tick", watch(), 1)
	testutil.Equal(t, "what the viewers added", r.screen("").Message().Overview.MembersAlive, 0)
}

func TestScreensAndPagesShareLinesAndTheTrendsOutlastAFrame(t *testing.T) {
	r := newRig(t, 2, 4, 4, 1)
	first := r.screen("s0")
	page, err := r.source.ChooseScreen(t.Context(), func(query.View) (*fleetv1.WatchScreenRequest, error) {
		return &fleetv1.WatchScreenRequest{Slice: "s1"}, nil
	})
	testutil.Must(t, err)
	testutil.Equal(t, "the same line", page.Message().Slices[0] == first.Message().Slices[0], true)
	testutil.Equal(t, "the same hosts", page.HostsDigest() == first.HostsDigest(), false)

	r.reportAfter(time.Second, r.reports...)
	next := r.screen("s0")
	testutil.Equal(t, "the same line a second later", next.Message().Slices[0] == first.Message().Slices[0], false)
	testutil.Equal(t, "the same hosts then", next.HostsDigest(), first.HostsDigest())
	testutil.Equal(t, "the trends then", next.TrendsBuiltAt, first.TrendsBuiltAt)
	r.reportAfter(4*time.Second, r.reports...)
	testutil.Equal(t, "the trends after 5 s", r.screen("s0").TrendsBuiltAt, r.now)
}

func TestViewersThatQueueShareLinesThatOutlastTheirTick(t *testing.T) {
	testutil.WithFakeClock(t, func(t *testing.T) {
		r := newRig(t, 3, 2, 2, 300)
		building := make(chan struct{})
		r.onPause = func() { <-building }
		screens := make([]Screen, 3)
		var viewers sync.WaitGroup
		for i := range screens {
			viewers.Go(func() { screens[i] = r.screen(fmt.Sprint("s", i)) })
		}
		synctest.Wait()
		r.reportAfter(Tick, r.reports...)
		close(building)
		viewers.Wait()
		line := screens[0].Message().Slices[0]
		for i, screen := range screens {
			testutil.Equal(t, "the focus", screen.Message().Focus, fmt.Sprint("s", i))
			testutil.Equal(t, "the same line", screen.Message().Slices[0] == line, true)
		}
		later := r.screen("s0")
		testutil.Equal(t, "the same line for who asks later", later.Message().Slices[0] == line, false)
		testutil.Equal(t, "the same trends", later.TrendsBuiltAt, screens[0].TrendsBuiltAt)
	})
}

func TestAnIncidentAndACommandShowAtOnce(t *testing.T) {
	r := newRig(t, 1, 4, 4, 1)
	sick := r.reports[1]
	sick.Chips = sick.Chips[1:]
	r.reportAfter(tickOffset, sick)
	r.reportAfter(250*time.Millisecond, sick)
	testutil.Equal(t, "incidents before", len(r.screen("").Message().Incidents), 0)
	r.reportAfter(200 * time.Millisecond)
	incidents := r.screen("").Message().Incidents
	testutil.Equal(t, "incidents in the same tick", len(incidents), 1)

	_, err := r.Acknowledge(&fleetv1.AcknowledgeRequest{Id: incidents[0].Id, Author: "ada"})
	testutil.Must(t, err)
	testutil.Equal(t, "who has it, before any step", r.screen("").Message().Incidents[0].AcknowledgedBy, "ada")
}

func TestAListHasEveryReportThatCameBeforeIt(t *testing.T) {
	r := newRig(t, 1, 4, 4, 1)
	r.chips()
	r.chips()
	testutil.Equal(t, "reads with no report between", r.reads.Load(), 1)
	*r.reports[0].Devices[0].DutyPercent = 3
	r.reportAfter(time.Millisecond, r.reports[0])
	testutil.Equal(t, "duty", r.chips()[0].Usage.GetDutyPercent(), 3)
}

func TestAnErrorIsNotKept(t *testing.T) {
	r := newRig(t, 1, 2, 2, 1)
	for _, want := range []error{errors.New("no such slice"), nil} {
		_, err := ForViewers(t.Context(), r.source, "key", func(query.View) (int, error) { return 0, want })
		testutil.Equal(t, "the builder's error", errors.Is(err, want), true)
	}
}

func TestAFrameIsReleasedWhenNobodyLooks(t *testing.T) {
	testutil.WithFakeClock(t, func(t *testing.T) {
		r := newRig(t, 1, 2, 2, 1)
		r.screen("")
		time.Sleep(releaseAfter + time.Millisecond)
		r.source.mu.Lock()
		defer r.source.mu.Unlock()
		testutil.Equal(t, "released", r.source.current == nil, true)
	})
}

func TestALargeFleetIsReadInTurnsWithTheSameResult(t *testing.T) {
	r := newRig(t, 3, 2, 2, 300)
	for name, build := range map[string]func(query.View) any{
		"slices":   func(v query.View) any { return v.SlicesWithReadiness(v.Inventory.AllSlices()) },
		"hosts":    func(v query.View) any { return v.Hosts(v.Inventory.AllSlices()) },
		"chips":    func(v query.View) any { return v.Chips(v.Inventory.AllSlices())[1199:1201] },
		"snapshot": func(v query.View) any { return v.Snapshot().Slices[2].Hosts[299] },
		"lines": func(v query.View) any {
			var lines query.ScreenCache
			lines.Fill(v)
			return v.Screen(nil, &lines).Slices
		},
	} {
		var atOnce any
		r.Read(func(v query.View) { atOnce = build(v) })
		pauses := 0
		r.onPause = func() { pauses++ }
		inTurns, err := List(t.Context(), r.source, name, func(v query.View) (any, error) { return build(v), nil })
		testutil.Must(t, err)
		testutil.Equal(t, name, inTurns, atOnce, protocmp.Transform())
		testutil.Equal(t, name+": a pause between slices", pauses >= 2, true)
	}
}

func TestAReaderPausesLongerWhileReportsWait(t *testing.T) {
	r := newRig(t, 2, 2, 2, 300)
	pauses := 0
	r.onPause = func() { pauses++ }
	r.chips()
	testutil.Equal(t, "pauses with no queue", pauses, 1)

	r.reportAfter(time.Second, r.reports...)
	for _, report := range r.reports[:100] {
		r.Admit(transport.ReportSubject(report.Membership.Name, report.Machine.Name), 1000)
	}
	pauses = 0
	r.chips()
	testutil.Equal(t, "pauses with a queue that never shrinks", pauses, 10)
}

// BenchmarkFrame gives the time that the parts of a new frame take, and the longest hold of the engine's lock. Each
// chip has 5 min of readings.
func BenchmarkFrame(b *testing.B) {
	for _, fleet := range []struct {
		name    string
		slices  int
		x, y, z int32
	}{{"one-pod", 1, 16, 24, 24}, {"ten-pods", 10, 16, 24, 24}, {"2304-slices", 2304, 2, 2, 1}} {
		b.Run(fleet.name, func(b *testing.B) {
			r := newRig(b, fleet.slices, fleet.x, fleet.y, fleet.z)
			for range 60 {
				r.now = r.now.Add(5 * time.Second)
				r.Update(func(tx *engine.Tx) { // past the wire, which would take most of the time
					for h := range tx.Hosts {
						last := h.Report
						testutil.Must(b, tx.Inventory.Apply(&fleetv1.Report{
							Sequence: last.Sequence + 1, Machine: last.Machine, Membership: last.Membership,
							Agent: last.Agent, Sources: last.Sources, Chips: last.Chips,
							ChipsExpected: last.ChipsExpected, Devices: last.Devices, Holders: last.Holders,
						}, 0, r.now))
					}
				})
			}
			r.Step()
			var trends query.Trends
			for _, part := range []struct {
				name  string
				build func(query.View)
			}{
				{"screen-and-trends", func(v query.View) {
					var lines query.ScreenCache
					lines.Fill(v)
					v.Screen(nil, &lines)
					trends = lines.Trends
				}},
				{"screen", func(v query.View) {
					lines := query.ScreenCache{Trends: trends}
					lines.Fill(v)
					v.Screen(nil, &lines)
				}},
				{"why", func(v query.View) { _, _ = v.WithoutTurns().Explain("s0") }},
				{"holders", func(v query.View) { v.Holders(v.Inventory.AllSlices()[:1]) }},
				{"slices", func(v query.View) { v.SlicesWithReadiness(v.Inventory.AllSlices()) }},
				{"chips", func(v query.View) { v.Chips(v.Inventory.AllSlices()) }},
				{"metrics", func(v query.View) { v.Snapshot() }},
			} {
				b.Run(part.name, func(b *testing.B) {
					b.ReportAllocs()
					var longestSum time.Duration
					for b.Loop() {
						var longest time.Duration
						began := time.Now()
						release := func() {
							longest, began = max(longest, time.Since(began)), time.Now()
						}
						r.Engine.ReadInTurns(release, part.build)
						release()
						longestSum += longest
					}
					b.ReportMetric(1000*longestSum.Seconds()/float64(b.N), "longest-ms")
				})
			}
		})
	}
}
