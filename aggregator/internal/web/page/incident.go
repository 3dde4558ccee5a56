package page

import (
	"errors"
	"slices"

	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/pagelink"
	"github.com/fleetmon/fleetmon/internal/present/ticket"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type incidentBody struct {
	*fleetv1.GetIncidentResponse
	Present query.StillPresent
	Map     *incidentMap
	// OpenAgain has the open incidents of the same hosts, if this one is over.
	OpenAgain incidentList
	// Reach says how to get to its first few hosts, and MoreHosts counts the others.
	Reach     []hostAccess
	MoreHosts int
	Affected  truncatedList[*fleetv1.Subject]
	// Others are the incident's hosts that are not among its subjects.
	Others []string
	// Ticket is the text of fleetctl incident.
	Ticket   string
	Evidence truncatedList[string]
	Plots    truncatedList[tracePlots]
	Events   truncatedList[*fleetv1.Event]
	Before   incidentList
}

type tracePlots struct {
	*fleetv1.ChipTrace
	Plots []plot
}

// LinkTo returns the URL of one of the incident's hosts, or "" if that machine is gone.
func (b *incidentBody) LinkTo(host string) string {
	if instance, there := b.Present.Hosts[host]; there {
		return pagelink.Host(b.Present.Slice, host, instance).String()
	}
	return ""
}

func (s *site) incident(p *pageData) error {
	id := p.id()
	if id == "" {
		return errors.New("give an incident's id or the start of it, as in incident?id=3f9a")
	}
	details, present, err := s.findIncident(p, id)
	if err != nil {
		return err
	}
	body := &incidentBody{GetIncidentResponse: details, Present: present}
	p.Notes = slices.Clone(details.GetNotes()) // they may be the cache's, and a map of the past adds to them
	in := body.GetIncident()
	var openAgain []*fleetv1.Incident
	err = s.read(p, func(v query.View) (*fleetv1.WatchScreenRequest, error) {
		if in.GetEndedAt() == nil {
			body.findHosts(v)
		} else {
			openAgain = successors(in, v.Incidents(v.Inventory.AllSlices()))
		}
		return &fleetv1.WatchScreenRequest{Slice: body.Present.Slice}, nil
	})
	if err != nil {
		return err
	}
	body.OpenAgain, body.Affected = p.urgentFirst(openAgain), truncate(p, 32, body.GetSubjects())
	body.Ticket = ticket.Text(details)
	body.Events, body.Before = truncate(p, 50, body.GetTimeline()), p.incidents(body.GetEarlier())
	body.Others = viewmodel.UndescribedHosts(body.GetIncidentResponse)
	var traces []tracePlots
	for _, trace := range body.GetTraces() {
		if plots := minutesBefore(trace, in.GetStartedAt().AsTime()); len(plots) > 0 {
			traces = append(traces, tracePlots{trace, plots})
		}
	}
	body.Evidence, body.Plots = truncate(p, 12, in.GetEvidence()), truncate(p, 4, traces)
	p.template, p.Title, p.Body = "incident", in.GetKind()+": "+in.GetSummary(), body
	switch {
	case len(openAgain) > 0:
		p.Title = "Another incident is open, after " + p.Title
	case in.GetEndedAt() != nil:
		p.Title = "Resolved " + p.Title
	case viewmodel.IsRecovering(in):
		p.Title = "Recovering from " + p.Title
	}
	body.Map, err = s.mapIncident(p, body)
	if m := body.Map; m != nil && m.SliceURL != nil {
		p.Crumbs = []namedLink{{m.Slice, *m.SliceURL}}
	}
	return err
}

// maxAccessShown is for how many of an incident's hosts its page gives the address and the ssh command.
const maxAccessShown = 3

// findHosts sets Reach and MoreHosts.
func (b *incidentBody) findHosts(v query.View) {
	hosts := b.GetIncident().GetHosts()
	for _, name := range hosts {
		instance, there := b.Present.Hosts[name]
		if !there || len(b.Reach) == maxAccessShown {
			continue
		}
		request := &fleetv1.WatchScreenRequest{Slice: b.Present.Slice, Host: name, InstanceId: instance}
		if location := v.Reach(request); location != nil {
			b.Reach = append(b.Reach, newHostAccess(location))
		}
	}
	b.MoreHosts = len(hosts) - len(b.Reach)
}

// successors picks the open incidents that the reader of a past one may be looking for: those that name one of its
// hosts, and those of its kind and slice if either names no host.
func successors(past *fleetv1.Incident, open []*fleetv1.Incident) []*fleetv1.Incident {
	wasNamed := map[string]bool{}
	for _, host := range past.GetHosts() {
		wasNamed[host] = true
	}
	return slices.DeleteFunc(open, func(in *fleetv1.Incident) bool {
		if in.GetSlice() != past.GetSlice() && !slices.Contains(in.GetOtherSlices(), past.GetSlice()) {
			return true
		}
		if len(wasNamed) == 0 || len(in.GetHosts()) == 0 {
			return in.GetKind() != past.GetKind()
		}
		return !slices.ContainsFunc(in.GetHosts(), func(host string) bool { return wasNamed[host] })
	})
}

// highlights returns the incident's hosts and chips. machines has the instance id of each of its hosts, by name,
// so that a new machine with an old name is not highlighted.
func (b *incidentBody) highlights(snap *viewmodel.Snapshot, machines map[string]string) highlights {
	highlighted := highlights{Label: "this incident"}
	chips := map[string][]int{}
	for _, subject := range b.GetSubjects() {
		if subject.Chip != nil {
			chips[subject.GetHost()] = append(chips[subject.GetHost()], int(subject.GetChip()))
		}
	}
	for i := range snap.Hosts {
		h := &snap.Hosts[i]
		instance, there := machines[h.GetName()]
		if !there || h.GetInstanceId() != "" && h.GetInstanceId() != instance {
			continue
		}
		highlighted.addHost(h)
		for _, index := range chips[h.GetName()] {
			highlighted.addChip(h, index)
		}
	}
	return highlighted
}
