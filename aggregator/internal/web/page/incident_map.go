package page

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/aggregator/internal/history/part"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/pagelink"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// beforeFault is the value of at that asks an incident's page for the map from just before the fault.
const beforeFault = "before"

// incidentMap is the map on an incident's page.
type incidentMap struct {
	// Map is nil if there is none, and WhyNone may then say why.
	Map     *sliceMap
	WhyNone string
	// When says which time it shows, and Times link to the others.
	When  string
	Times []filterLink
	// Slice links to the slice's page at that time, if it has one.
	Slice    string
	SliceURL *pagelink.Address
}

// mapIncident draws an incident's slice as it is now, or at the time in the page's address.
func (s *site) mapIncident(p *pageData, body *incidentBody) (m *incidentMap, err error) {
	in := body.GetIncident()
	if in.GetSlice() == "" {
		return nil, nil
	}
	m = &incidentMap{Slice: in.GetSlice(), When: "as it is now"}
	opened := fleet.Earlier(justAfter(in.GetStartedAt()), p.now())
	switch p.param("at") {
	case "":
		if body.Present.Slice == "" {
			m.When, m.WhyNone = "", in.GetSlice()+" was removed from the fleet. Choose an earlier time to see its map."
			break
		}
		m.Slice, m.SliceURL = body.Present.Slice, new(pagelink.Slice(body.Present.Slice))
		m.Map, err = newSliceMap(p.Snapshot, p.Here, body.highlights(p.Snapshot, body.Present.Hosts))
	case beforeFault:
		return nil, redirect{p.Here.At(s.lastHealthyTime(p, in))}
	default:
		err = s.mapPastIncident(p, body, m)
	}
	isPast := p.Past != nil
	isBefore := isPast && p.Past.At.Before(in.GetStartedAt().AsTime())
	m.Times = []filterLink{
		{namedLink{"just before", p.Here.With("at", beforeFault)}, isBefore},
		{namedLink{"as it opened", p.Here.At(opened)}, isPast && p.Past.At.Equal(opened)},
		{namedLink{"now", p.Present()}, !isPast},
	}
	return m, err
}

func (s *site) mapPastIncident(p *pageData, body *incidentBody, m *incidentMap) (err error) {
	if err := s.enterPast(p); err != nil {
		return err
	}
	in, at := body.GetIncident(), p.Past.At
	p.Past.MapOnly = true
	m.SliceURL = new(pagelink.Slice(m.Slice).At(at))
	m.When = longAge(at.Sub(in.GetStartedAt().AsTime())) + " after it opened"
	if early := in.GetStartedAt().AsTime().Sub(at); early > 0 {
		m.When = longAge(early) + " before it opened"
	}
	// The rest of the page is worth reading without the map.
	if err := s.readPast(p, &fleetv1.WatchScreenRequest{Slice: m.Slice}); err != nil {
		m.WhyNone = "There is no map. " + sentence(err.Error())
		return nil
	}
	hosts := map[string]string{}
	for _, name := range in.GetHosts() {
		hosts[name] = ""
	}
	for _, subject := range body.GetSubjects() {
		hosts[subject.GetHost()] = subject.GetInstanceId()
	}
	m.Map, err = newSliceMap(p.Snapshot, p.Here, body.highlights(p.Snapshot, hosts))
	return err
}

// lookBack lists how long before an incident's start to look for its hosts in good health. A fault shows on the map
// some time before its incident opens, and for how long depends on the kind and on the settings.
var lookBack = []time.Duration{
	time.Second, part.SampleInterval, 2 * part.SampleInterval, 4 * part.SampleInterval,
	90 * time.Second, 3 * time.Minute, 6 * time.Minute, 12 * time.Minute, 20 * time.Minute,
}

// lastHealthyTime returns a time shortly before an incident at which its fault did not show yet. If it finds none, it
// returns the second before the incident opened.
func (s *site) lastHealthyTime(p *pageData, in *fleetv1.Incident) time.Time {
	started := in.GetStartedAt().AsTime().Truncate(time.Second)
	for _, early := range lookBack {
		request := &fleetv1.WatchScreenRequest{Slice: in.GetSlice(), At: timestamppb.New(started.Add(-early))}
		frame, err := s.History.Screen(p.ctx, request)
		if err != nil || frame.GetFocus() == "" {
			break
		}
		if looksHealthy(viewmodel.New(frame), in.GetHosts()) {
			return started.Add(-early)
		}
	}
	return started.Add(-lookBack[0])
}

// looksHealthy reports whether no job on a slice is stalled, and nothing is wrong with some of its hosts.
func looksHealthy(snap *viewmodel.Snapshot, hosts []string) bool {
	named := map[string]bool{}
	for _, name := range hosts {
		named[name] = true
	}
	return !snap.Slice.GetStalled() && !slices.ContainsFunc(snap.Hosts, func(h viewmodel.Host) bool {
		return named[h.GetName()] && h.GetCondition() != fleetv1.HostCondition_HOST_CONDITION_UP
	})
}
