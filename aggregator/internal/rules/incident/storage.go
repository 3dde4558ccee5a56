package incident

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/fleet"
)

// groupRecord is an open incident as it is stored.
type groupRecord struct {
	Incident    Incident       `json:"incident"`
	Forgotten   bool           `json:"forgotten,omitempty"`
	Survived    bool           `json:"survived,omitempty"`
	EndedByPeer bool           `json:"lapsing,omitempty"`
	Local       bool           `json:"local,omitempty"`
	Symptoms    []string       `json:"symptoms,omitempty"`
	Members     []memberRecord `json:"members"`
}

// memberRecord is a member as it is stored and shared.
type memberRecord struct {
	reference
	Facts facts `json:"facts"`
}

// reference identifies a subject without pointers, so that it can be stored and sent to peers.
type reference struct {
	Slice      fleet.SliceKey `json:"slice,omitzero"`
	Host       string         `json:"host,omitempty"`
	InstanceID string         `json:"instance_id,omitempty"`
	Slot       int            `json:"slot,omitempty"`
	Address    string         `json:"pci_address,omitempty"`
	Job        job.Key        `json:"job,omitzero"`
}

func (r reference) compare(other reference) int {
	if order := cmp.Or(cmp.Compare(r.Host, other.Host), cmp.Compare(r.Slot, other.Slot)); order != 0 || r == other {
		return order
	}
	return compareJSON(r, other)
}

func (s subject) reference() (r reference) {
	switch {
	case s.host != nil:
		r = reference{
			Slice:      s.host.Slice.Key,
			Host:       s.host.Name,
			InstanceID: s.host.InstanceID,
			Slot:       max(0, slices.Index(s.host.Slots, s.slot)),
		}
		if s.slot != nil {
			r.Address = s.slot.Address
		}
	case s.slice != nil:
		r.Slice = s.slice.Key
	case s.job != nil:
		r.Job = *s.job
	}
	return r
}

// findSubject finds the subject of a reference in the fleet.
func (t *Tracker) findSubject(scope Scope, r reference) (s subject, found bool) {
	switch scope {
	case OfMonitor:
		return s, true
	case OfJobs, OfRuns, OfActions:
		return t.jobSubject(r.Job), true
	case OfSlices:
		slice := t.fleet.Slice(r.Slice)
		return subject{slice: slice}, slice != nil
	}
	for _, host := range t.fleet.Named(r.Host) {
		if host.InstanceID != r.InstanceID || host.Slice.Key != r.Slice {
			continue
		}
		if scope == OfHosts {
			return subject{host: host}, true
		}
		if slot := r.slotOn(host); slot != nil {
			return subject{host: host, slot: slot}, true
		}
	}
	return s, false
}

// slotOn finds the chip by its PCI address, or by its index if either side lacks an address. It returns nil if there
// is none.
func (r reference) slotOn(host *fleet.Host) *fleet.Slot {
	for _, slot := range host.Slots {
		if r.Address != "" && slot.Address == r.Address {
			return slot
		}
	}
	if r.Slot < 0 || r.Slot >= len(host.Slots) {
		return nil
	}
	if slot := host.Slots[r.Slot]; r.Address == "" || slot.Address == "" {
		return slot
	}
	return nil
}

// seed is for the digests by which Unsaved notices changes. They are never stored.
var seed = maphash.MakeSeed()

// Unsaved calls save with the record of each open incident that has changed since the last call, and with nil
// for each that is over. The records refer to hosts and slices, and must be stored along with those.
func (t *Tracker) Unsaved(save func(key string, value []byte)) error {
	for _, id := range t.removed {
		save(id, nil)
	}
	t.removed = nil
	for _, g := range t.open {
		const mix = 31
		digest := maphash.Comparable(seed, [5]any{
			g.opened.Severity, g.endedByPeer, g.forgotten, g.survived, len(g.symptoms),
		})
		for _, m := range g.members {
			digest = digest*mix + maphash.Comparable(seed, m.reference())
		}
		if digest == g.savedDigest {
			continue
		}
		r := groupRecord{
			Incident:    g.opened,
			Forgotten:   g.forgotten,
			Survived:    g.survived,
			EndedByPeer: g.endedByPeer,
			Local:       g.local,
			Symptoms:    g.symptoms,
		}
		for _, m := range g.members {
			r.Members = append(r.Members, memberRecord{m.reference(), m.facts})
		}
		value, err := json.Marshal(r)
		if err != nil {
			return fmt.Errorf("incident %s: %w", g.opened.ID, err)
		}
		g.savedDigest = digest
		save(g.opened.ID, value)
	}
	return nil
}

// Load restores the stored incidents, without recording any change. The fleet must have been loaded first.
func (t *Tracker) Load(records map[string][]byte) error {
	for id, value := range records {
		var r groupRecord
		if err := json.Unmarshal(value, &r); err != nil {
			return fmt.Errorf("incident %q: %w", id, err)
		}
		k := kindNamed(r.Incident.Kind)
		if k == nil { // a later release wrote it
			continue
		}
		g := &group{kind: k, opened: r.Incident, forgotten: r.Forgotten, survived: r.Survived, symptoms: r.Symptoms}
		g.groupSharing = groupSharing{
			unshared: true, endedByPeer: r.EndedByPeer, local: r.Local, explained: r.Forgotten,
		}
		for _, m := range r.Members {
			if s, found := t.findSubject(g.kind.Scope, m.reference); found {
				t.tracked[tracking{g.kind.name, s}] = g
				sharing := memberSharing{known: m.reference}
				g.members = append(g.members, &member{subject: s, facts: m.Facts, memberSharing: sharing})
			}
		}
		t.open = append(t.open, g)
	}
	slices.SortFunc(t.open, compareByStart)
	return nil
}
