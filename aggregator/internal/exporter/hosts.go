package exporter

import (
	"math/bits"
	"slices"

	"github.com/fleetmon/fleetmon/internal/topology"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

var (
	hostStates     = enumNames(fleetv1.HostState(0))
	hostConditions = enumNames(fleetv1.HostCondition(0))
	coordSources   = enumNames(fleetv1.CoordSource(0))
)

var hostFamilies = append([]family[host]{
	{gauge, "fleet_host_info", "Which machine a host is, and where it sits.", func(p *textWriter, h *host) {
		l := p.subjectLabels().text("instance_id", h.InstanceID).text("agent_version", h.Report.GetAgent().GetVersion())
		if h.Worker != topology.None {
			l = l.number("worker", h.Worker)
		}
		if g := h.slice.Geometry; h.Placement.Placed() {
			origin := g.Chip(h.Placement.Block, 0)
			l = l.vector("origin", origin, ',').text("coord_source", coordSources[h.Placement.Source])
			if h.Placement.Known() && g.HasCubes() {
				l = l.vector("cube", grid.CubeOf(origin), ',')
			}
		}
		p.putWithLabels(l, 1)
	}},
	{gauge, "fleet_host_holder_info", "The user and command of each job on a host.", func(p *textWriter, h *host) {
		for i, job := range h.Jobs {
			if !slices.ContainsFunc(h.Jobs[:i], job.SameScript) {
				p.putWithLabels(p.subjectLabels().text("user", job.User).text("command", job.Name), 1)
			}
		}
	}},
	{gauge, "fleet_host_state", "1 for the state that a host is in, and 0 for the others.", func(p *textWriter, h *host) {
		// A host that is only expected has no name, and so no series.
		for state := int(fleetv1.HostState_HOST_STATE_UP); state < len(hostStates); state++ {
			p.putWithLabels(p.subjectLabels().text("state", hostStates[state]), boolValue(int(h.State) == state))
		}
	}},
	{gauge, "fleet_host_condition", "1, with the condition that every view shows for a host.", func(p *textWriter, h *host) {
		p.putWithLabels(p.subjectLabels().text("condition", hostConditions[h.Condition]), 1)
	}},
	{
		gauge,
		"fleet_host_last_report_timestamp_seconds",
		"When a host last reported, by the aggregator's clock.",
		func(p *textWriter, h *host) {
			p.put(float64(h.LastHeard.Unix()))
		},
	},
	{gauge, "fleet_host_cordoned", "1 for a host that has a cordon of its own.", func(p *textWriter, h *host) {
		p.putIf(h.Cordoned, 1)
	}},
	{gauge, "fleet_host_chips_dead", "The chips of a host that are known to be dead.", func(p *textWriter, h *host) {
		dead := h.health[fleetv1.Health_HEALTH_DEAD]
		p.putIf(dead > 0 || h.health[fleetv1.Health_HEALTH_UNSPECIFIED] < h.chips, float64(dead))
	}},
	{
		gauge,
		"fleet_host_sources_failing",
		"The sources of a host that are denied, failed or timed out.",
		func(p *textWriter, h *host) {
			_, failing := sourcesOf(h.Report)
			p.putIf(h.State == fleetv1.HostState_HOST_STATE_UP, float64(bits.OnesCount64(failing)))
		},
	},
}, loadFamilies("fleet_host_", func(h *host) *chipTotals { return &h.chipTotals })...)
