package fleet

import (
	"slices"

	"github.com/fleetmon/fleetmon/internal/topology"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// retireReplaced retires each silent host that a new host has replaced. A host that reported at the same time as the
// old one is not its replacement. It returns the slice, which is a new Slice if all its machines were replaced.
func (inv *Inventory) retireReplaced(s *Slice, state HostStates) *Slice {
	var silent []*Host
	for _, host := range s.Hosts {
		if state(host) != fleetv1.HostState_HOST_STATE_UP {
			silent = append(silent, host)
		}
	}
	if len(silent) == 0 || len(silent) == len(s.Hosts) {
		return s
	}
	silent = slices.DeleteFunc(silent, func(old *Host) bool {
		// When two machines report under one name, an operator resolves the conflict by stopping the agent on one of
		// them.
		gaveUpName := old.SaidGoodbye && slices.ContainsFunc(inv.byName[old.Name], func(h *Host) bool {
			return h.Slice == s && h.FirstHeard.Before(old.LastHeard) && state(h) == fleetv1.HostState_HOST_STATE_UP
		})
		if gaveUpName {
			inv.retire(old, "stopped, and another machine now has its name")
		}
		return gaveUpName
	})
	if len(silent) == 0 {
		return s
	}
	byLastHeard := func(a, b *Host) int { return a.LastHeard.Compare(b.LastHeard) }
	earliest := slices.MinFunc(silent, byLastHeard).LastHeard
	latest := slices.MaxFunc(silent, byLastHeard).LastHeard
	newcomers := slices.DeleteFunc(slices.Clone(s.Hosts), func(h *Host) bool {
		return !h.FirstHeard.After(earliest) || state(h) != fleetv1.HostState_HOST_STATE_UP
	})
	// If every host that is up appeared after all the others went silent, a different shape means that the slice was
	// recreated, and not that one host is misconfigured.
	recreated := len(silent)+len(newcomers) == len(s.Hosts) &&
		!slices.ContainsFunc(newcomers, func(h *Host) bool { return !h.FirstHeard.After(latest) })
	// New hosts without a worker number or a block can be recognised as replacements only because the slice would
	// otherwise have too many. Those whose credential is limited to their own name do not count, as they must not
	// affect other hosts.
	unlimited := slices.DeleteFunc(slices.Clone(newcomers), func(h *Host) bool { return h.LimitedToHost })
	replaced := s.Geometry.Known() && len(unlimited) > 0 && len(silent)+len(unlimited) > s.Geometry.Hosts()
	candidatesFor := replacementCandidates(newcomers)
	silent = slices.DeleteFunc(silent, func(old *Host) bool {
		replacement := firstHost(candidatesFor(old), func(h *Host) bool { return h != nil && h.replaces(old, recreated) })
		if replacement != nil {
			replaced = replaced || !replacement.LimitedToHost
			inv.retire(old, replacedBy+replacement.Name)
		}
		return replacement != nil
	})
	allGone := !slices.ContainsFunc(silent, func(h *Host) bool { return live(state(h)) })
	if recreated && (replaced || len(silent) == 0) && allGone {
		return inv.recreateSlice(s, silent)
	}
	return s
}

// replacementCandidates indexes the new hosts, because trying every pair in a large slice would delay all reports. The
// function that it returns lists a few candidates for an old host, some of which may be nil. If the old host has a
// replacement, it is among them. A host whose credential is limited to its name can replace only a host of that name.
func replacementCandidates(newcomers []*Host) func(old *Host) []*Host {
	byName, byWorker, byBlock := map[string]*Host{}, map[int]*Host{}, map[int]*Host{}
	later := func(known, h *Host) *Host {
		if known != nil && !h.FirstHeard.After(known.FirstHeard) {
			return known
		}
		return h
	}
	var shaped []*Host // up to two hosts with different shapes, so that one differs from any old host's
	for _, h := range newcomers {
		byName[h.Name] = later(byName[h.Name], h)
		if h.LimitedToHost {
			continue
		}
		byWorker[h.Worker] = later(byWorker[h.Worker], h)
		byBlock[h.rememberedBlock] = later(byBlock[h.rememberedBlock], h)
		newShape := len(shaped) == 0 || len(shaped) == 1 && shaped[0].Geometry.Shape != h.Geometry.Shape
		if h.Geometry.Known() && newShape {
			shaped = append(shaped, h)
		}
	}
	return func(old *Host) []*Host {
		return append([]*Host{byName[old.Name], byWorker[old.Worker], byBlock[old.rememberedBlock]}, shaped...)
	}
}

// replaces reports whether h has taken the place of an old host. recreated says that the whole slice may have been
// recreated.
func (h *Host) replaces(old *Host, recreated bool) bool {
	sameWorker := h.Worker == old.Worker && h.Worker != topology.None
	sameBlock := h.rememberedBlock == old.rememberedBlock && h.rememberedBlock != topology.None
	reshaped := recreated && h.Geometry.Known() && old.Geometry.Known() && h.Geometry.Shape != old.Geometry.Shape
	return h.FirstHeard.After(old.LastHeard) && (h.Name == old.Name || sameWorker || sameBlock || reshaped)
}

// recreateSlice retires a slice and its remaining old hosts, and moves the new hosts to a new Slice with the same key.
func (inv *Inventory) recreateSlice(s *Slice, old []*Host) *Slice {
	const why = "replaced by a new slice of that name"
	for _, host := range old {
		inv.retire(host, why)
	}
	provisional := !slices.ContainsFunc(s.Hosts, func(h *Host) bool { return !h.inProvisionalSlice() })
	fresh := &Slice{Key: s.Key, Label: s.Label, Hosts: s.Hosts, membersChanged: true}
	for _, host := range fresh.Hosts {
		host.Slice = fresh
	}
	i, _ := inv.search(s.Key)
	inv.Slices[i] = fresh
	s.Hosts = nil
	s.Retired = why
	inv.emit(Event{Kind: SliceRetired, Slice: s.Key, Text: why, Provisional: provisional})
	return fresh
}
