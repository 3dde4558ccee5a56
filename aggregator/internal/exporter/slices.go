package exporter

import (
	"math"
	"math/bits"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

var (
	sliceStates     = enumNames(fleetv1.SliceState(0))
	sliceConditions = enumNames(fleetv1.SliceCondition(0))
	healths         = enumNames(fleetv1.Health(0))
	activities      = enumNames(fleetv1.Activity(0))
	sources         = enumNames(fleetv1.Source(0))
)

var sliceFamilies = append([]family[slice]{
	{gauge, "fleet_slice_info", "What and where a slice is.", func(p *textWriter, s *slice) {
		// The labels have a prefix because zone and cluster are common target labels, which would override them.
		l := p.subjectLabels().text("slice_project", s.Key.Project).text("slice_zone", s.Key.Zone).
			text("slice_cluster", s.Key.Cluster).
			text("accelerator_type", s.AcceleratorType)
		if s.Geometry.Known() {
			l = l.vector("shape", s.Geometry.Shape, 'x')
		}
		p.putWithLabels(l, 1)
	}},
	{gauge, "fleet_slice_state", "1 for the state that a slice is in, and 0 for the others.", func(p *textWriter, s *slice) {
		for state := 1; state < len(sliceStates); state++ {
			p.putWithLabels(p.subjectLabels().text("state", sliceStates[state]), boolValue(int(s.State) == state))
		}
	}},
	{gauge, "fleet_slice_condition", "1, with the condition that every view shows for a slice.", func(p *textWriter, s *slice) {
		p.putWithLabels(p.subjectLabels().text("condition", sliceConditions[s.Condition]), 1)
	}},
	{gauge, "fleet_slice_cordoned", "1 if a slice or a host of it is cordoned, and else 0.", func(p *textWriter, s *slice) {
		p.put(boolValue(s.Cordoned))
	}},
	{gauge, "fleet_slice_hosts", "The hosts that a slice should have, by state.", func(p *textWriter, s *slice) {
		counts := make([]int, len(hostStates))
		counts[fleetv1.HostState_HOST_STATE_EXPECTED] = s.HostsExpected - len(s.Hosts)
		for i := range s.Hosts {
			counts[s.Hosts[i].State]++
		}
		putCounts(p, "state", hostStates[1:], counts[1:])
	}},
	{gauge, "fleet_slice_chips", "The chips that a slice should have, by health.", func(p *textWriter, s *slice) {
		counts := s.withMissingChips(s.health)
		putCounts(p, "health", healths, counts[:])
	}},
	{gauge, "fleet_slice_chips_by_activity", "The chips of a slice, by activity.", func(p *textWriter, s *slice) {
		counts := s.withMissingChips(s.activity)
		putCounts(p, "activity", activities, counts[:])
	}},
	{
		gauge,
		"fleet_slice_chips_measured",
		"The chips that have a duty cycle. Weight a mean over slices by this.",
		func(p *textWriter, s *slice) {
			p.put(float64(s.duty.n))
		},
	},
	{gauge, "fleet_slice_idle_seconds", "For how long a slice has done no work, or 0.", func(p *textWriter, s *slice) {
		gone := s.State == fleetv1.SliceState_SLICE_STATE_STOPPED || s.State == fleetv1.SliceState_SLICE_STATE_PREEMPTED
		p.putIf(s.IdleKnown && (!gone || s.IdleSeconds > 0), math.Round(s.IdleSeconds))
	}},
	{gauge, "fleet_slice_incidents_open", "The open incidents that touch a slice, by severity.", func(p *textWriter, s *slice) {
		putCounts(p, "severity", severities[1:], s.incidents[1:])
	}},
	{gauge, "fleet_slice_source_failing_hosts", "The hosts that are up and cannot read a source.", putFailingSources},
}, loadFamilies("fleet_slice_", func(s *slice) *chipTotals { return &s.chipTotals })...)

func putCounts(p *textWriter, label string, words []string, counts []int) {
	for i, word := range words {
		p.putWithLabels(p.subjectLabels().text(label, word), float64(counts[i]))
	}
}

// withMissingChips adds to the unknown count the chips that the shape calls for, but that no host has reported.
func (s *slice) withMissingChips(counts [4]int) [4]int {
	counts[0] += max(0, s.Geometry.Shape.Volume()-s.chips)
	return counts
}

func putFailingSources(p *textWriter, s *slice) {
	var inUse uint64
	var counts [64]int
	for i := range s.Hosts {
		if h := &s.Hosts[i]; h.State == fleetv1.HostState_HOST_STATE_UP {
			used, failing := sourcesOf(h.Report)
			for inUse |= used; failing != 0; failing &= failing - 1 {
				counts[bits.TrailingZeros64(failing)]++
			}
		}
	}
	for source, word := range sources {
		if inUse&(1<<source) != 0 {
			p.putWithLabels(p.subjectLabels().text("source", word), float64(counts[source]))
		}
	}
}

// sourcesOf returns the sources in use and those that fail, as bit sets. Sources that this release does not know
// share bit 0.
func sourcesOf(report *fleetv1.Report) (used, failing uint64) {
	for _, status := range report.GetSources() {
		bit := uint64(1)
		if source := int(status.GetSource()); source > 0 && source < len(sources) {
			bit <<= source
		}
		used |= bit
		switch status.GetState() {
		case fleetv1.SourceState_SOURCE_STATE_DENIED,
			fleetv1.SourceState_SOURCE_STATE_FAILED,
			fleetv1.SourceState_SOURCE_STATE_TIMED_OUT:
			failing |= bit
		}
	}
	return used, failing
}
