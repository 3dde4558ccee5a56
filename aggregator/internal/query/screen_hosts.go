package query

import (
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/packed"
	"github.com/fleetmon/fleetmon/internal/topology"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (v View) screenHosts(s *fleet.Slice, probs problems) ([]*fleetv1.ScreenHost, *fleetv1.ChipColumns) {
	named := probs.kindsByHost(s)
	hosts, chips := make([]*fleetv1.ScreenHost, len(s.Hosts)), &fleetv1.ChipColumns{}
	for i, host := range s.Hosts {
		hosts[i] = v.screenHost(s, i, probs, named[host.Name])
		v.AddChipColumns(chips, host)
	}
	return hosts, chips
}

// screenHost builds the line of a slice's i-th host.
func (v View) screenHost(s *fleet.Slice, i int, probs problems, incidentKind string) *fleetv1.ScreenHost {
	host := s.Hosts[i]
	m := &fleetv1.ScreenHost{
		Name: host.Name, State: v.Clock.Host(host), CoordSource: host.Placement.Source, Chips: uint32(len(host.Slots)),
		Holding: v.holding(host), Incident: incidentKind, Suspect: probs.suspects[host],
		Condition: v.hostCondition(host, probs),
		Failing:   packed.Failing(host.Report.GetSources()), Notices: host.Report.GetNotices(),
		Cordoned: probs.cordons.ofHost[host] != nil,
	}
	if sharesName(s, i) {
		m.InstanceId = host.InstanceID
	}
	if host.Worker != topology.None {
		m.Worker = new(uint32(host.Worker))
	}
	if m.State != fleetv1.HostState_HOST_STATE_UP {
		m.LastHeard = timestampOrNil(host.LastHeard)
	}
	if host.Placement.Placed() {
		m.Block, m.RanksGuessed = new(uint32(host.Placement.Block)), !host.Ranked()
	}
	return m
}

// requestedHost finds the host whose details a request asks for. If the request names none, that is the only host of
// a one-host slice, and otherwise nil.
func requestedHost(s *fleet.Slice, r *fleetv1.WatchScreenRequest) (*fleet.Host, error) {
	if r.GetHost() == "" {
		if len(s.Hosts) == 1 {
			return s.Hosts[0], nil
		}
		return nil, nil
	}
	var names []string
	for _, host := range s.Hosts {
		if host.Name == r.GetHost() && (r.GetInstanceId() == "" || host.InstanceID == r.GetInstanceId()) {
			return host, nil
		}
		names = append(names, host.Name)
	}
	return nil, &NameError{Noun: "host", Name: r.GetHost(), Owner: s.Label, Choices: names}
}

// hostSheet builds the detailed view of one host: its chips, their trends and its incidents.
func (v View) hostSheet(host *fleet.Host, probs problems) *fleetv1.HostSheet {
	m, chips := v.HostAndChips(host)
	m.Condition = v.hostCondition(host, probs)
	v.addCordon(m, host, probs.cordons)
	sheet := &fleetv1.HostSheet{Host: m}
	for i, slot := range host.Slots {
		trend := func(of fleet.Quantity) *fleetv1.Trend {
			trend := fleet.Trend{Of: of, Now: v.Clock.Now}
			trend.Add(slot)
			return trendMessage(&trend)
		}
		chip := chipSheet(chips[i], slot)
		chip.Duty, chip.Memory = trend(fleet.DutyPercent), trend(fleet.MemoryGiB)
		chip.Power, chip.Temperature = trend(fleet.PowerWatts), trend(fleet.TemperatureCelsius)
		sheet.Chips = append(sheet.Chips, chip)
	}
	sheet.Incidents = SheetIncidents(probs.incidents, host)
	return sheet
}

// chipSheet is a chip's part of a sheet, without its trends.
func chipSheet(row *fleetv1.Chip, slot *fleet.Slot) *fleetv1.ChipSheet {
	return &fleetv1.ChipSheet{
		Chip: row, PcieSwitch: slot.LastSeen.GetPcieSwitch(), MemoryTotalBytes: slot.MemoryTotal(),
	}
}

// sharesName reports whether another machine in a slice has the name of its i-th host.
func sharesName(s *fleet.Slice, i int) bool {
	name := s.Hosts[i].Name
	return i > 0 && s.Hosts[i-1].Name == name || i+1 < len(s.Hosts) && s.Hosts[i+1].Name == name
}
