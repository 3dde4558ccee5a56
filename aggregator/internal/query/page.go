package query

import (
	"slices"

	"github.com/fleetmon/fleetmon/aggregator/internal/state/journal"
	"github.com/fleetmon/fleetmon/internal/fleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// FindHost builds the request for a host's screen. The slice and the instance id are needed only if several hosts
// have that name.
func (v View) FindHost(slice, name, instance string) (*fleetv1.WatchScreenRequest, error) {
	r := &fleetv1.WatchScreenRequest{Slice: slice, Host: name, InstanceId: instance}
	if slice == "" {
		host, err := v.Host(name)
		if err != nil {
			return nil, err
		}
		r.Slice, r.Host = host.Slice.Label, host.Name
	}
	s, err := v.Slice(r.Slice)
	if err != nil {
		return nil, err
	}
	_, err = requestedHost(s, r)
	if err != nil && slices.ContainsFunc(s.Hosts, func(h *fleet.Host) bool { return h.Name == r.Host }) {
		err = &NameError{Noun: "host", Name: r.Host, Hint: "another machine has that name now"}
	}
	return r, err
}

// StillPresent says which of an incident's slice and hosts are still in the fleet.
type StillPresent struct {
	// Slice is the label of the slice. It is empty if the slice is gone, even if another has the same name.
	Slice string
	// Hosts has the instance id of each host that is still there, by name. A new machine with an old name is left out.
	Hosts map[string]string
}

// StillPresent looks up the slice and hosts of an incident.
func (v View) StillPresent(record *journal.IncidentRecord) StillPresent {
	if v.Inventory.Slice(record.Slice) == nil {
		return StillPresent{}
	}
	s := v.Inventory.Slice(record.Slice)
	named := map[string]bool{}
	instanceIDs := map[string][]string{}
	for _, name := range record.Hosts {
		named[name] = true
	}
	for _, subject := range record.Details.AllSubjects() {
		named[subject.Host] = true
		instanceIDs[subject.Host] = append(instanceIDs[subject.Host], subject.InstanceID)
	}
	present := StillPresent{Slice: s.Label, Hosts: map[string]string{}}
	var same, replaced int
	for _, host := range s.Hosts {
		switch ids, known := instanceIDs[host.Name]; {
		case known && !slices.Contains(ids, host.InstanceID):
			replaced++
		case known:
			same++
			fallthrough
		case named[host.Name]:
			present.Hosts[host.Name] = host.InstanceID
		}
	}
	// A record of an earlier release has the instance ids of only the first few hosts. If all those were replaced,
	// assume that the rest were too.
	if replaced > 0 && same == 0 {
		clear(present.Hosts)
	}
	return present
}

// Reach says how to get to the host that a request names: its addresses, and what its ssh command needs. It is nil if
// there is no such host.
func (v View) Reach(r *fleetv1.WatchScreenRequest) *fleetv1.Location {
	s, err := v.Slice(r.GetSlice())
	if err != nil {
		return nil
	}
	h, _ := requestedHost(s, r)
	if h == nil {
		return nil
	}
	return &fleetv1.Location{
		Host: v.Describe(h), Addresses: addressesOf(h),
		Project: s.Key.Project, Zone: s.Key.Zone, SliceName: s.Key.Name, Platform: platformOf(h),
	}
}
