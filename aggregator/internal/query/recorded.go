package query

import (
	"cmp"
	"slices"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Roster is a fleet of the past of which only the names are known: each slice's key and label, and each host's name
// and instance id. It finds names as the live fleet does.
type Roster []*fleet.Slice

// AllSlices implements InventoryReader.
func (r Roster) AllSlices() []*fleet.Slice { return r }

// Slice implements InventoryReader.
func (r Roster) Slice(key fleet.SliceKey) *fleet.Slice {
	for _, s := range r {
		if s.Key == key {
			return s
		}
	}
	return nil
}

// Named implements InventoryReader.
func (r Roster) Named(name string) (hosts []*fleet.Host) {
	for _, s := range r {
		for _, host := range s.Hosts {
			if host.Name == name {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

// Select is View.Select.
func (r Roster) Select(name string) ([]*fleet.Slice, error) { return View{Inventory: r}.Select(name) }

// SheetHost finds the host of a slice whose sheet a request asks for. It is nil if there is to be no sheet.
func SheetHost(s *fleet.Slice, r *fleetv1.WatchScreenRequest) (*fleet.Host, error) {
	return requestedHost(s, r)
}

// SortWorstFirst puts the lines of slices in the order of a screen: the most urgent first, and then the largest.
func SortWorstFirst(lines []*fleetv1.ScreenSlice) {
	slices.SortStableFunc(lines, func(a, b *fleetv1.ScreenSlice) int {
		return cmp.Or(
			cmp.Compare(viewmodel.SliceUrgency(b), viewmodel.SliceUrgency(a)),
			cmp.Compare(b.Slice.ChipsExpected, a.Slice.ChipsExpected),
		)
	})
}

// maxScreenHosts is the most hosts that a screen names of one incident. It names all of them or none.
const maxScreenHosts = 8

// ScreenIncidents gives incidents as a screen lists them.
func ScreenIncidents(incidents []*fleetv1.Incident) (list []*fleetv1.Incident) {
	for _, in := range incidents {
		brief := incidentSummary(in)
		if len(in.Hosts) <= maxScreenHosts {
			brief.Hosts = in.Hosts
		}
		list = append(list, brief)
	}
	return list
}

// SheetIncidents gives those of some incidents that name a host, as its sheet lists them.
func SheetIncidents(incidents []*fleetv1.Incident, host *fleet.Host) (list []*fleetv1.Incident) {
	for _, in := range incidents {
		if touches(in, host.Slice) && slices.Contains(in.Hosts, host.Name) {
			brief := incidentSummary(in)
			brief.NextStep = in.NextStep
			list = append(list, brief)
		}
	}
	return list
}
