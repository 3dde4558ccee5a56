package query

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/aggregator/internal/query/logparse"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/hostname"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/run"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/readout"
)

// maxEarlierRuns is how many past runs are shown for one name or address that has moved from host to host.
const maxEarlierRuns = 3

// identity is a name or an address that a host or one of its pods has, or had in a run.
type identity struct {
	at place
	// matched is how a match with it is shown.
	matched string
	// Either hostName, pod or addr is set. The pod is given as namespace/name.
	hostName, pod string
	addr          netip.Addr
	// run is nil for what the host has now. instanceID is the host's during the run.
	run        *run.Record
	instanceID string
}

// identitySearch collects the identities that a text may mean. It rules the others out cheaply, as
// there can be a million.
type identitySearch struct {
	addrs map[netip.Addr]bool
	// labels has the first part of each word of the text, in lower case.
	labels map[string]bool
	found  []identity
}

func newIdentitySearch(ids logparse.Identifiers) *identitySearch {
	s := &identitySearch{addrs: map[netip.Addr]bool{}, labels: map[string]bool{}}
	for _, addr := range ids.Addresses {
		s.addrs[addr] = true
	}
	for _, word := range ids.Words {
		s.labels[keyOfName(word)] = true
	}
	return s
}

// keyOfName returns a name's first label. Of a long one it keeps the start, and the last part, which tells the pods of
// a job apart. Kubernetes shortens a long name for a pod between those two.
func keyOfName(name string) string {
	const longest = 48
	label, _, _ := strings.Cut(name, ".")
	if dash := strings.LastIndexByte(label, '-'); dash > longest {
		label = label[:longest] + label[dash:]
	}
	return strings.ToLower(label)
}

// KeysOfRunHost lists the keys of a host's names and addresses in a run. A text can mean the host only if one of
// its KeysOfText is among them. The history stores hashes of them.
func KeysOfRunHost(h run.Host) []string {
	keys := []string{keyOfName(h.Name)}
	for _, pod := range h.Pods {
		name := pod[strings.IndexByte(pod, '/')+1:]
		keys = append(keys, keyOfName(name))
		if dash := strings.LastIndexByte(name, '-'); dash > 0 {
			keys = append(keys, keyOfName(name[:dash]))
		}
	}
	for _, addr := range h.Addresses {
		keys = append(keys, addr.String())
	}
	return keys
}

// KeysOfText lists the keys of the words and addresses in a text.
func KeysOfText(ids logparse.Identifiers) (keys []string) {
	for _, word := range ids.Words {
		keys = append(keys, keyOfName(word))
	}
	for _, addr := range ids.Addresses {
		keys = append(keys, addr.String())
	}
	return keys
}

// mayMeanPod reports whether a word may be a pod's name, with or without its random suffix.
func (s *identitySearch) mayMeanPod(name string) bool {
	dash := strings.LastIndexByte(name, '-')
	return name != "" && s.labels[keyOfName(name)] || dash > 0 && s.labels[keyOfName(name[:dash])]
}

// addPresent adds what a host has now.
func (s *identitySearch) addPresent(h *fleet.Host) {
	at := place{slice: h.Slice, host: h}
	if s.labels[keyOfName(h.Name)] {
		s.found = append(s.found, identity{at: at, matched: "its name", hostName: h.Name})
	}
	var podAddrs [][]byte
	for _, holder := range h.Report.GetHolders() {
		if pod := holder.GetPod(); s.mayMeanPod(pod) {
			s.found = append(s.found, identity{
				at: at, matched: "pod " + pod, pod: holder.GetPodNamespace() + "/" + pod,
			})
		}
		podAddrs = append(podAddrs, holder.GetPodAddress())
	}
	if len(s.addrs) == 0 {
		return
	}
	for _, addr := range h.Addresses() {
		if s.addrs[addr] {
			s.found = append(s.found, identity{at: at, matched: addr.String(), addr: addr})
		}
	}
	// The detail message can be older than the report, so it counts only if the holders give no address themselves.
	if len(podAddrs) > 0 && len(slices.Concat(podAddrs...)) == 0 {
		podAddrs = h.Facts().GetPodAddresses()
	}
	for _, raw := range podAddrs {
		if addr, ok := netip.AddrFromSlice(raw); ok && s.addrs[addr] {
			s.found = append(s.found, identity{at: at, matched: "pod " + addr.String(), addr: addr})
		}
	}
}

// addPast adds what a host had in a run. placeOf is called only if the text may mean any of it.
func (s *identitySearch) addPast(r *run.Record, h *run.Host, placeOf func(*run.Record, *run.Host) place) {
	add := func(id identity) {
		id.at, id.run, id.instanceID = placeOf(r, h), r, h.InstanceID
		s.found = append(s.found, id)
	}
	if s.labels[keyOfName(h.Name)] && placeOf(r, h).host == nil {
		add(identity{matched: "its name", hostName: h.Name})
	}
	for _, pod := range h.Pods {
		if name := pod[strings.IndexByte(pod, '/')+1:]; s.mayMeanPod(name) {
			add(identity{matched: "pod " + name, pod: pod})
		}
	}
	for _, addr := range h.Addresses {
		if s.addrs[addr] {
			add(identity{matched: addr.String(), addr: addr})
		}
	}
}

// terms lists the addresses and words of the text that mean each identity, by its index.
func (s *identitySearch) terms(words []string) (terms map[int][]string) {
	terms = map[int][]string{}
	candidates := make([]hostname.Candidate, len(s.found))
	for i, id := range s.found {
		candidates[i] = hostname.Candidate{Name: id.hostName, Slice: id.at.gone.slice, Worker: -1}
		if id.at.slice != nil {
			candidates[i].Slice = id.at.slice.Key
		}
		if id.pod != "" {
			candidates[i].Pods = []string{id.pod}
		}
		if id.addr.IsValid() {
			terms[i] = []string{id.addr.String()}
		}
	}
	resolver := hostname.New(candidates)
	for _, word := range words {
		if keyOfName(word) == "" {
			continue
		}
		for _, i := range resolver.FindAll(word) {
			terms[i] = append(terms[i], word)
		}
	}
	return terms
}

// matchIdentities matches hosts by their names and addresses, and by those of their pods: first as they are now, and
// then as they were in each run, the latest first. It returns the words and addresses that led to a host.
func (v View) matchIdentities(s *locator, of []*fleet.Slice, ids logparse.Identifiers) (known map[string]bool) {
	search := v.searchIdentities(of, ids)
	terms := search.terms(ids.Words)

	type match struct {
		term string
		at   place
	}
	known = map[string]bool{}
	present, past := map[match]bool{}, map[match]bool{}
	runsShown := map[string][]*run.Record{}
	for i, id := range search.found {
		for _, term := range terms[i] {
			known[term] = true
			switch m, shown := (match{term, id.at}), runsShown[term]; {
			case id.run == nil:
				present[m] = true
				s.add(id.at, id.matched, false)
			case past[m]: // a later run had it on this host too
			case present[m]:
				past[m] = true
				// A silent host is still listed with the pods of its last report.
				if l := s.found[id.at]; !v.Clock.Up(id.at.host) && !id.run.Ended.IsZero() {
					l.Notes = appendNew(l.Notes, v.runNote(id))
				}
			case slices.Contains(shown, id.run) || len(shown) < maxEarlierRuns:
				past[m] = true
				if !slices.Contains(shown, id.run) {
					runsShown[term] = append(shown, id.run)
				}
				l := s.add(id.at, id.matched, false)
				l.Notes = appendNew(l.Notes, v.runNote(id))
				if h := id.at.host; h != nil && id.instanceID != "" && h.InstanceID != "" && h.InstanceID != id.instanceID {
					l.Notes = appendNew(l.Notes, "the host has been replaced since; it was then instance "+id.instanceID)
				}
			}
		}
	}
	return known
}

// searchIdentities searches the hosts of some slices, and their runs. If those are all slices, it takes in
// the ones that are gone.
func (v View) searchIdentities(of []*fleet.Slice, ids logparse.Identifiers) *identitySearch {
	search := newIdentitySearch(ids)
	wanted := map[fleet.SliceKey]bool{}
	for _, slice := range of {
		wanted[slice.Key] = true
		for _, h := range slice.Hosts {
			search.addPresent(h)
		}
	}
	everywhere := len(of) == len(v.Inventory.AllSlices())
	for _, r := range slices.Backward(v.Runs.All()) {
		for i := range r.Hosts {
			if h := &r.Hosts[i]; everywhere || wanted[r.Slices[h.Slice]] {
				search.addPast(r, h, v.placeInRun)
			}
		}
	}
	return search
}

// placeInRun finds a host of a run in the fleet as it is now.
func (v View) placeInRun(r *run.Record, member *run.Host) place {
	key := r.Slices[member.Slice]
	for _, h := range v.Inventory.Named(member.Name) {
		if h.Slice != nil && h.Slice.Key == key && h.Retired == "" {
			return place{slice: h.Slice, host: h}
		}
	}
	return place{slice: v.Inventory.Slice(key), gone: goneHost{member.Name, key}}
}

// runNote says in which run a host had an identity.
func (v View) runNote(id identity) string {
	note := fmt.Sprintf("as it was in run %s, %s", id.run.ID, id.run.JobName)
	if id.run.Ended.IsZero() {
		return note + ", which is still running"
	}
	return note + ", which ended " + readout.Age(max(0, v.Clock.Now.Sub(id.run.Ended))) + " ago"
}
