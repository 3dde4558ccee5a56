package reliability

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
)

const (
	// MaxOutages bounds the live table. When it is over that, an eighth of it goes.
	MaxOutages = 16384
	// pruneInterval is how often the table is searched for outages that have expired.
	pruneInterval = time.Minute
)

// Table holds the recent outages. Pages depend on it alone, and not on the history. Its zero value is empty.
type Table struct {
	entries   map[Key]*entry
	byMachine map[Machine][]*entry
	// ongoing has the keys of the outages that have not ended.
	ongoing map[Key]bool
	// severalFaults has the faults of each machine that has several, as of the last call of Settle.
	severalFaults map[Machine][]Fault

	// version counts the changes.
	version uint64
	// unsettled has the machines whose outages have changed since the last call of Settle.
	unsettled map[Machine]bool
	// firstNew and lastNew span the starts of the outages that may have made a mass event since then.
	firstNew, lastNew time.Time
	// unshared has the keys that were changed or dropped since the last call of TakeChanges.
	unshared    map[Key]bool
	lastPruneAt time.Time
}

type entry struct {
	Outage
	// version is the table's at the last change.
	version uint64
}

// Put adds an outage, or merges it with the one of the same key.
func (t *Table) Put(o Outage) {
	if t.entries == nil {
		t.entries, t.byMachine, t.ongoing = map[Key]*entry{}, map[Machine][]*entry{}, map[Key]bool{}
		t.severalFaults, t.unsettled, t.unshared = map[Machine][]Fault{}, map[Machine]bool{}, map[Key]bool{}
	}
	e := t.entries[o.Key]
	isNew := e == nil
	switch {
	case e == nil:
		e = &entry{Outage: o.Join(o)}
		t.entries[o.Key] = e
		t.byMachine[o.Machine] = append(t.byMachine[o.Machine], e)
	case e.Join(o) == e.Outage:
		return
	default:
		e.Outage = e.Join(o)
	}
	if e.addsToMass() && (isNew || !e.Mass) {
		t.firstNew, t.lastNew = fleet.Earlier(cmp.Or(t.firstNew, e.Start), e.Start), fleet.Later(t.lastNew, e.Start)
	}
	t.version++
	e.version = t.version
	t.unsettled[o.Machine], t.unshared[o.Key] = true, true
	if e.End.IsZero() {
		t.ongoing[o.Key] = true
	} else {
		delete(t.ongoing, o.Key)
	}
}

// Get finds an outage.
func (t *Table) Get(key Key) (Outage, bool) {
	if e := t.entries[key]; e != nil {
		return e.Outage, true
	}
	return Outage{}, false
}

// Of lists a machine's outages, with and without an excuse, in no order.
func (t *Table) Of(m Machine) (outages []Outage) {
	for _, e := range t.byMachine[m] {
		outages = append(outages, e.Outage)
	}
	return outages
}

// Ongoing lists the keys of the outages that have not ended, in no order.
func (t *Table) Ongoing() []Key { return slices.Collect(maps.Keys(t.ongoing)) }

// ChangedSince lists the outages that have changed since a version, in no order, and gives the present version.
// The version before any change is 0.
func (t *Table) ChangedSince(version uint64) (outages []Outage, present uint64) {
	if version == t.version {
		return nil, version
	}
	for _, e := range t.entries {
		if e.version > version {
			outages = append(outages, e.Outage)
		}
	}
	return outages, t.version
}

// Forgive keeps a machine's faults so far from making it unreliable.
func (t *Table) Forgive(m Machine) {
	for _, o := range t.Of(m) {
		o.Forgiven = true
		t.Put(o)
	}
}

// Settle works out what follows from the outages together: the mass events, and which machines have several faults.
func (t *Table) Settle() {
	if !t.firstNew.IsZero() {
		t.markMassEvents()
	}
	for m := range t.unsettled {
		if faults := slices.DeleteFunc(Faults(t.Of(m)), Fault.Mass); len(faults) > 1 {
			t.severalFaults[m] = faults
		} else {
			delete(t.severalFaults, m)
		}
	}
	clear(t.unsettled)
}

// markMassEvents looks around the new outages. The mark is kept on each outage, so that it outlasts the others.
func (t *Table) markMassEvents() {
	from, to := t.firstNew.Add(-MassWindow), t.lastNew.Add(MassWindow)
	t.firstNew, t.lastNew = time.Time{}, time.Time{}
	var near []*Outage
	for _, e := range t.entries {
		if !e.Start.Before(from) && !e.Start.After(to) && e.addsToMass() {
			near = append(near, &e.Outage)
		}
	}
	for _, o := range inMassEvents(near) {
		if !o.Mass {
			marked := *o
			marked.Mass = true
			t.Put(marked)
		}
	}
}

// WithSeveralFaults iterates over the machines that have several faults of their own, as of the last call of Settle.
func (t *Table) WithSeveralFaults() iter.Seq2[Machine, []Fault] { return maps.All(t.severalFaults) }

// MassSince reports whether the outages that began since a time would be a mass event, together with further ones
// that are not in the table yet.
func (t *Table) MassSince(since time.Time, further iter.Seq[Outage]) bool {
	var c machineCounter
	for o := range further {
		c.add(o)
		if c.isMass() {
			return true
		}
	}
	for _, e := range t.entries {
		if !e.Start.Before(since) && e.addsToMass() {
			c.add(e.Outage)
		}
		if c.isMass() {
			return true
		}
	}
	return false
}

// TakeChanges returns the outages that were added or changed since the last call, and the keys of those dropped.
func (t *Table) TakeChanges() (changed []Outage, dropped []Key) {
	for key := range t.unshared {
		if e := t.entries[key]; e != nil {
			changed = append(changed, e.Outage)
		} else {
			dropped = append(dropped, key)
		}
	}
	clear(t.unshared)
	return changed, dropped
}

// Prune drops the outages that have expired, and the least useful ones if there are too many.
func (t *Table) Prune(now time.Time) {
	if now.Sub(t.lastPruneAt).Abs() >= pruneInterval {
		t.lastPruneAt = now
		t.drop(func(e *entry) bool { return !e.End.IsZero() && !e.Expires().After(now) })
	}
	if len(t.entries) <= MaxOutages {
		return
	}
	t.Settle()
	excess := map[*entry]bool{}
	for _, e := range t.byUsefulness()[MaxOutages-MaxOutages/8:] {
		excess[e] = true
	}
	t.drop(func(e *entry) bool { return excess[e] })
}

// byUsefulness sorts the entries, the most useful first: the machines' own outages, then the others that have not
// ended, then the rest. Within each of these the slices take turns, with their latest first, so that one slice cannot
// push out the others.
func (t *Table) byUsefulness() []*entry {
	type share struct {
		class int
		slice fleet.SliceKey
	}
	class := func(e *entry) int {
		switch {
		case e.isFailure() && !e.Mass:
			return 0
		case e.End.IsZero():
			return 1
		default:
			return 2
		}
	}
	all := slices.SortedFunc(maps.Values(t.entries), func(a, b *entry) int {
		return cmp.Or(compareByStart(b.Outage, a.Outage), cmp.Compare(a.Host, b.Host))
	})
	turns, taken := map[*entry]int{}, map[share]int{}
	for _, e := range all {
		s := share{class(e), e.Slice}
		turns[e] = taken[s]
		taken[s]++
	}
	slices.SortStableFunc(all, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(class(a), class(b)), cmp.Compare(turns[a], turns[b]))
	})
	return all
}

func (t *Table) drop(goes func(*entry) bool) {
	for m, entries := range t.byMachine {
		t.byMachine[m] = slices.DeleteFunc(entries, func(e *entry) bool {
			if !goes(e) {
				return false
			}
			delete(t.entries, e.Key)
			delete(t.ongoing, e.Key)
			t.unsettled[m], t.unshared[e.Key] = true, true
			return true
		})
		if len(t.byMachine[m]) == 0 {
			delete(t.byMachine, m)
		}
	}
}
