package query

import (
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// trendsTTL is how long the slices' trends are used. It is a little less than the time between two steps of a trend.
const trendsTTL = 4500 * time.Millisecond

// ScreenCache keeps the lines of all slices, and those of the hosts of the slices in focus, for the screens of one
// frame. Building them visits every chip. Only one reader at a time may use it, and its zero value is ready. The
// messages that it hands out are never changed.
type ScreenCache struct {
	// Trends may be taken over from an earlier cache.
	Trends Trends

	// slices is nil until the lines have been built.
	slices []*fleet.Slice
	lines  []*fleetv1.ScreenSlice
	focus  map[*fleet.Slice]hostLines
}

// Trends holds the duty of each slice over the last minutes. Building it reads every chip's recent readings.
type Trends struct {
	BuiltAt time.Time
	bySlice map[*fleet.Slice]*fleetv1.Trend
}

type hostLines struct {
	hosts []*fleet.Host
	lines []*fleetv1.ScreenHost
	chips *fleetv1.ChipColumns
}

// matches reports whether the slice still has these hosts, each with the same number of chips. A host's sheet is
// never cached, and the viewer must be able to find that host and its chips in the lines.
func (h hostLines) matches(s *fleet.Slice) bool {
	return slices.Equal(h.hosts, s.Hosts) &&
		slices.EqualFunc(h.lines, s.Hosts, func(m *fleetv1.ScreenHost, host *fleet.Host) bool {
			return int(m.Chips) == len(host.Slots)
		})
}

// Fill builds the lines of the slices, unless the cache has them already. It may release the lock (see Turns).
func (c *ScreenCache) Fill(v View) {
	if c.slices != nil && slices.Equal(c.slices, v.Inventory.AllSlices()) {
		return
	}
	if now := v.Clock.Now; now.Sub(c.Trends.BuiltAt).Abs() >= trendsTTL {
		c.Trends = Trends{BuiltAt: now, bySlice: map[*fleet.Slice]*fleetv1.Trend{}}
		for v, s := range v.InTurns(v.Inventory.AllSlices()) {
			c.Trends.bySlice[s] = v.dutyTrend(s, now)
		}
	}
	v, probs := v.Renewed().problemsInTurns()
	failed := v.slicesWithFailedJob()
	*c = ScreenCache{Trends: c.Trends, slices: []*fleet.Slice{}, focus: map[*fleet.Slice]hostLines{}}
	for v, s := range v.InTurns(v.Inventory.AllSlices()) {
		line := v.screenSlice(s, v.sliceRows([]*fleet.Slice{s}, probs)[0], probs)
		line.JobFailed = line.Free && failed[s.Key]
		line.Duty = c.Trends.bySlice[s]
		c.slices = append(c.slices, s)
		c.lines = append(c.lines, line)
	}
	SortWorstFirst(c.lines)
}

// hostsOf returns the lines of a slice's hosts and chips. They are no older than the lines of the slices.
func (c *ScreenCache) hostsOf(v View, s *fleet.Slice, probs problems) ([]*fleetv1.ScreenHost, *fleetv1.ChipColumns) {
	h, kept := c.focus[s]
	if !kept || !h.matches(s) {
		h.hosts = slices.Clone(s.Hosts)
		h.lines, h.chips = v.screenHosts(s, probs)
		c.focus[s] = h
	}
	return h.lines, h.chips
}

// dutyTrend may release the lock (see Turns).
func (v View) dutyTrend(s *fleet.Slice, now time.Time) *fleetv1.Trend {
	duty := fleet.Trend{Of: fleet.DutyPercent, Now: now}
	for i, host := range slices.Clone(s.Hosts) {
		if i > 0 && i%HostsPerTurn == 0 {
			v.next(HostsPerTurn)
		}
		for _, slot := range host.Slots {
			duty.Add(slot)
		}
	}
	return trendMessage(&duty)
}
