package top

import (
	"slices"
	"strings"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// subject is what the selection stands for, in whichever view. The keys that explain, copy or change something act on
// it.
type subject struct {
	cluster int
	slice   string
	// hosts are those that it is about. There are none if it is about the whole slice.
	hosts []string
	// chip is the index of a chip of the first host, and pid a process there. Either may be nil.
	chip, pid *uint32
	// incidents holds the ids of the incidents that touch it, the most severe first.
	incidents []string
	// isIncident says that the selection is the first of the incidents itself, or an event of it.
	isIncident bool
	// run is the id of the selected run.
	run string
}

// host returns the host that the subject is about, if there is exactly one.
func (sub subject) host() string {
	if len(sub.hosts) != 1 {
		return ""
	}
	return sub.hosts[0]
}

// sliceSubject returns the subject for a whole slice, or for some of its hosts.
func (s Screen) sliceSubject(cluster int, slice string, hosts ...string) subject {
	sub := subject{cluster: cluster, slice: slice, hosts: hosts}
	frame := s.Clusters[cluster].frame()
	// Only the sheet lists an incident of many hosts as one of this host.
	if frame.GetFocus() == slice && sub.host() != "" && frame.GetSheet().GetHost().GetName() == sub.host() {
		for _, in := range frame.GetSheet().GetIncidents() {
			sub.incidents = append(sub.incidents, in.GetId())
		}
	}
	for _, in := range frame.GetIncidents() {
		onSlice := in.GetSlice() == slice || slices.Contains(in.GetOtherSlices(), slice)
		onHost := sub.host() == "" || len(in.GetHosts()) == 0 || slices.Contains(in.GetHosts(), sub.host())
		if onSlice && onHost && !slices.Contains(sub.incidents, in.GetId()) {
			sub.incidents = append(sub.incidents, in.GetId())
		}
	}
	return sub
}

// pathSubject returns the subject at the level of a slice, a host or a chip.
func (s Screen) pathSubject() subject {
	var hosts []string
	switch {
	case s.Level == SliceLevel:
		if r, ok := s.selected(); ok {
			hosts = []string{s.snapshot().Hosts[r.index].GetName()}
		}
	case s.focus.host != "":
		hosts = []string{s.focus.host}
	case s.Level >= HostLevel && s.canShow(s.snapshot()):
		hosts = []string{s.snapshot().SheetHost().GetName()}
	}
	return s.sliceSubject(s.focus.cluster, s.focus.slice, hosts...)
}

// openIncidents returns those of the subject's incidents that are open.
func (s Screen) openIncidents() (open []*fleetv1.Incident) {
	byID := map[string]*fleetv1.Incident{}
	for _, in := range s.Clusters[s.subject.cluster].frame().GetIncidents() {
		byID[in.GetId()] = in
	}
	for _, id := range s.subject.incidents {
		if in := byID[id]; in != nil {
			open = append(open, in)
		}
	}
	return open
}

// sshHost returns the subject's first host, or the only host of its slice. It is empty if there is neither.
func (s Screen) sshHost() string {
	snap := s.Clusters[s.subject.cluster].Snapshot
	switch {
	case len(s.subject.hosts) > 0:
		return s.subject.hosts[0]
	case snap != nil && snap.GetFocus() == s.subject.slice && len(snap.Hosts) == 1:
		return snap.Hosts[0].GetName()
	default:
		return ""
	}
}

// fullSliceName returns the name under which a cluster lists a slice. An event has only the bare name, which the list
// prefixes with the zone where two slices share it. It returns the name as given unless exactly one slice matches.
func (c *Cluster) fullSliceName(name string) string {
	var matches []string
	for _, line := range c.frame().GetSlices() {
		if listed := line.GetSlice().GetName(); listed == name || strings.HasSuffix(listed, "/"+name) {
			matches = append(matches, listed)
		}
	}
	if len(matches) != 1 {
		return name
	}
	return matches[0]
}
