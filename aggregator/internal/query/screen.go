package query

import (
	"cmp"
	"slices"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/condition"
	"github.com/fleetmon/fleetmon/internal/present/packed"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Screen builds what one screen of fleetctl top, or one web page, shows. It never releases the lock,
// so a reader of a large fleet fills the cache first.
func (v View) Screen(r *fleetv1.WatchScreenRequest, cache *ScreenCache) *fleetv1.WatchScreenResponse {
	v = v.WithoutTurns()
	cache.Fill(v)
	probs := v.problems()
	frame := &fleetv1.WatchScreenResponse{
		Overview:    v.overview(),
		StalledJobs: probs.unexplainedStalls,
		Slices:      cache.lines,
		Incidents:   ScreenIncidents(probs.incidents),
	}

	name := r.GetSlice()
	if name == "" {
		if len(frame.Slices) == 0 {
			return frame
		}
		name = frame.Slices[0].Slice.Name
	}
	focus, err := v.Slice(name)
	if err != nil {
		frame.NotFound = err.Error()
		return frame
	}
	frame.Focus = focus.Label
	frame.Hosts, frame.Chips = cache.hostsOf(v, focus, probs)
	host, err := requestedHost(focus, r)
	if err != nil {
		frame.NotFound = err.Error()
	} else if host != nil {
		frame.Sheet = v.hostSheet(host, probs)
	}
	return frame
}

// sortableLine builds as much of a slice's line as SortWorstFirst needs.
func (v View) sortableLine(s *fleet.Slice, m *fleetv1.Slice, probs problems) *fleetv1.ScreenSlice {
	line := &fleetv1.ScreenSlice{Slice: m, Alert: probs.worstUnsilenced[s.Label], Holding: v.holding(s.Hosts...)}
	line.JobHurt = condition.StopsJobs(m.Condition) && (line.Holding != nil || probs.namesJob[s.Label])
	return line
}

func (v View) screenSlice(s *fleet.Slice, m *fleetv1.Slice, probs problems) *fleetv1.ScreenSlice {
	m.Project, m.Zone, m.Holes = "", "", nil
	line := v.sortableLine(s, m, probs)
	line.Stalled = probs.stalled[s]
	for _, host := range s.Hosts {
		for _, slot := range host.Slots {
			line.Kind = cmp.Or(line.Kind, slot.Kind)
			card := v.Card(host, slot)
			if card != nil && card.PowerWatts != nil {
				line.PowerWatts = new(line.GetPowerWatts() + *card.PowerWatts)
			}
			if card != nil && card.TemperatureCelsius != nil {
				line.TemperatureCelsius = new(max(line.GetTemperatureCelsius(), *card.TemperatureCelsius))
			}
		}
	}
	line.Free = line.Holding == nil && m.ChipsBusy == 0 && !slices.ContainsFunc(s.Hosts, v.usageUnknown)
	return line
}

// holding names the first job on some hosts and counts the jobs, or returns nil if there is none. It leaves out
// silent hosts, whose jobs may have ended long ago. But if all are silent, it gives what they last reported, unless
// they are known to be shut down.
func (v View) holding(hosts ...*fleet.Host) *fleetv1.Holding {
	allSilent := !slices.ContainsFunc(hosts, v.Clock.Up)
	var first fleet.JobName
	var others map[fleet.JobName]bool
	found := false
	for _, host := range hosts {
		if !v.Clock.Up(host) && (!allSilent || v.knownDown(host) || host.SaidGoodbye) {
			continue
		}
		for _, name := range host.Running() {
			switch {
			case !found:
				first, found = name, true
			case name == first:
			case others == nil:
				others = map[fleet.JobName]bool{name: true}
			default:
				others[name] = true
			}
		}
	}
	if !found {
		return nil
	}
	return &fleetv1.Holding{Job: first.Name, User: first.User, Jobs: uint32(1 + len(others)), LastSeen: allSilent}
}

// trendMessage converts a trend to its API message. It returns nil for a trend without any reading.
func trendMessage(t *fleet.Trend) (m *fleetv1.Trend) {
	for step := range fleet.TrendSteps {
		if mean, known := t.At(step); known {
			if m == nil {
				m = &fleetv1.Trend{Steps: make([]uint32, fleet.TrendSteps)}
			}
			m.Steps[step] = packed.Tenths(mean)
		}
	}
	return m
}
