package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/text/natural"
	"github.com/fleetmon/fleetmon/internal/topology"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Inventory is the model of the whole fleet. The package comment says who may change it.
type Inventory struct {
	// Slices is sorted by key.
	Slices []*Slice
	// Limits may be changed at any time.
	Limits
	// Shared says that this aggregator has peers. It may be set at any time. From then on, changes are queued for
	// TakeCopies.
	Shared bool
	// PeersHearSame says that the peers get the same reports. It may be changed at any time. While it is set, a host
	// that changes only in its jobs is not queued, as the peers see that for themselves.
	PeersHearSame bool
	// ResumedAt is when the aggregator last went on after it had been frozen or suspended, or zero.
	ResumedAt time.Time
	// Dirty is set when a report changes more than readings, so that the fleet should be judged again soon. The caller
	// clears it.
	Dirty bool
	// CheckReport, if set, validates the report inside a peer's copy of a host.
	CheckReport func(*fleetv1.Report) error
	// OnRecord, if set, is called with the latest report of each host that is added from storage or from a peer.
	OnRecord func(*fleetv1.Report)

	byName map[string][]*Host
	// stopped holds the hosts whose agents said goodbye, so that a machine that returns under another name is
	// recognised.
	stopped map[machine]*Host
	events  []Event
	// heldEvents holds the events of hosts whose slice is not known yet.
	heldEvents map[*Host][]Event
	// removedKeys holds the keys of the stored records that must be deleted, because their hosts were retired.
	removedKeys              []string
	copies                   []Copy
	absentQuarantines        []absentQuarantine
	absentQuarantinesChanged bool
	used                     usage
	slotDigests              slotDigests
}

// Limits are the settings that decide what is worth remembering.
type Limits struct {
	// MaxTemperature is in degrees Celsius, and 0 for none.
	MaxTemperature float64
	// ErrorMemory is how long an error counts after it was last seen. A sighting within that time is the same error.
	ErrorMemory time.Duration
}

// New returns an empty inventory.
func New() *Inventory {
	return &Inventory{byName: map[string][]*Host{}, stopped: map[machine]*Host{}, heldEvents: map[*Host][]Event{}}
}

// Apply is ApplyFrom for a credential that holds for the whole fleet.
func (inv *Inventory) Apply(report *fleetv1.Report, size int, now time.Time) error {
	return inv.ApplyFrom(transport.Scope{}, report, size, now)
}

// ApplyFrom applies a validated report. scope is that of the sender's credential, size is the report's encoded size,
// and now is when it arrived. Any error is a CapacityError. If a known host cannot move to another slice or shape for
// lack of capacity, the rest of its report is still applied.
func (inv *Inventory) ApplyFrom(scope transport.Scope, report *fleetv1.Report, size int, now time.Time) error {
	host := inv.hostOfReport(report, scope)
	name := report.GetMachine().GetName()
	needed := footprintOf(report, size)
	if host == nil && (report.GetGoodbye() || startsSlowly(report)) {
		return nil
	}
	if host == nil && mayBeLimitedToSlice(scope) {
		if err := inv.capacityForHostName(name, senderInfoOf(report, scope).slice); err != nil {
			return err
		}
	}
	if err := inv.capacityForHost(host, name, needed); err != nil {
		return inv.refuse(err)
	}
	if host != nil && (inv.waitedOutAFreeze(host, report, now) || !host.admit(report, now)) {
		inv.Dirty = true
		return nil
	}
	unannounced := host == nil || host.inProvisionalSlice()
	if host != nil {
		inv.clearStopped(host)
	}
	var err error
	repeat := host != nil && inv.repeats(host, report)
	onlyReadings := repeat && !host.hasOpenSigns && !host.PeerObserved && now.Sub(host.LastHeard) < 2*host.Interval()
	if !repeat && (host == nil || host.trustsIdentityOf(report)) {
		membership := report.GetMembership()
		key := SliceKey{
			Name:    cmp.Or(membership.GetName(), name),
			Zone:    membership.GetZone(),
			Project: membership.GetProject(),
			Cluster: membership.GetCluster(),
		}
		err = inv.refuse(inv.capacityInSlice(host, key, grid.VectorOf(membership.GetGeometry().GetShape())))
		switch {
		case err == nil:
			if host == nil {
				host = &Host{Name: name}
				host.FirstHeard = now
				host.Scope = scope
				host.Unidentified = true
				inv.register(host)
			}
			inv.identify(host, report, key)
		case host == nil:
			return err
		}
	}
	had := host.footprint()
	host.Scope = scope
	host.reportBytes = needed.bytes
	inv.observe(host, report, repeat, now)
	if unannounced && !host.inProvisionalSlice() {
		inv.emitHostEvent(HostJoined, host, "started reporting")
	}
	if !host.awaitsIdentity() {
		inv.releaseHeldEvents(host)
	}
	inv.addUsage(host, had)
	inv.followRename(host)
	if !onlyReadings || host.hasOpenSigns {
		inv.Dirty = true
		host.Slice.reportsChanged = true
	}
	if err != nil {
		host.fastPath = fastPath{} // so that the next report tries the refused change again
	}
	return err
}

func (inv *Inventory) register(h *Host) {
	inv.byName[h.Name] = append(inv.byName[h.Name], h)
	inv.used.hosts++
}

// AllSlices lists the slices, sorted by key.
func (inv *Inventory) AllSlices() []*Slice { return inv.Slices }

// Named lists the hosts that have this name. Hosts in different slices or zones can share one.
func (inv *Inventory) Named(name string) []*Host { return inv.byName[name] }

// HasMachine reports whether a machine is in the fleet. An empty instance id stands for any machine of that name.
func (inv *Inventory) HasMachine(name, instanceID string) bool {
	return slices.ContainsFunc(inv.byName[name], func(h *Host) bool {
		return instanceID == "" || h.InstanceID == instanceID
	})
}

// Slice finds a slice, or returns nil.
func (inv *Inventory) Slice(key SliceKey) *Slice {
	if i, found := inv.search(key); found {
		return inv.Slices[i]
	}
	return nil
}

// ApplyDetail stores an encoded detail message on the host whose agent sent it. A detail message does not count as a
// sign of life, so one from an unknown agent run is dropped. Only a host's own agent knows its run id, so no other
// sender can change the host this way.
func (inv *Inventory) ApplyDetail(name string, run uint64, encoded []byte, now time.Time) error {
	for _, host := range inv.byName[name] {
		if host.ReportID().Run != run {
			continue
		}
		if len(encoded) > len(host.Detail) && !inv.hasCapacityForBytes(len(encoded)) {
			return inv.refuse(errBytes)
		}
		inv.used.bytes += len(encoded) - len(host.Detail)
		host.Detail, host.DetailHeard = encoded, now
	}
	return nil
}

// identify updates the host's instance id, slice and declared geometry from a report.
func (inv *Inventory) identify(host *Host, report *fleetv1.Report, key SliceKey) {
	// A host that booted with no chip has not read metadata, so the slice that it was in may only have been a stand-in.
	provisional := host.Unidentified || !host.fromMetadata && metadataOK(report)
	host.fromMetadata = metadataOK(report)
	id := report.GetMachine().GetInstanceId()
	newMachine := host.Slice == nil || id != host.InstanceID
	host.InstanceID = id
	if host.Slice != nil && host.Slice.Key.Name != key.Name {
		host.MovedBy = report.GetAgent().GetId()
	}
	newSlice := host.Slice == nil || host.Slice.Key != key
	if newSlice {
		inv.leave(host, movedAway, provisional)
		inv.join(host, key)
	}
	if newMachine || newSlice {
		inv.resumeQuarantine(host)
	}
	host.declare(report.GetMembership(), int(report.GetChipsExpected()))
	if host.Unidentified {
		host.relinkJobs(report)
		host.Unidentified = lacksIdentity(report)
	}
}

// join adds a host to the slice with this key, and creates the slice if there is none.
func (inv *Inventory) join(host *Host, key SliceKey) {
	i, found := inv.search(key)
	if !found {
		inv.Slices = slices.Insert(inv.Slices, i, &Slice{Key: key})
		inv.relabel(i)
	}
	s := inv.Slices[i]
	at, _ := slices.BinarySearchFunc(s.Hosts, host, CompareHosts)
	s.Hosts = slices.Insert(s.Hosts, at, host)
	s.membersChanged = true
	host.Slice = s
	host.Placement = topology.Placement{}
	host.rememberedBlock = topology.None
}

const movedAway = "its hosts moved to another slice"

// leave takes a host out of its slice. If the slice is then empty, it is retired with the given reason. provisional
// says that the host was in it only because its real slice was not known.
func (inv *Inventory) leave(host *Host, why string, provisional bool) {
	s := host.Slice
	if s == nil {
		return
	}
	if i := slices.Index(s.Hosts, host); i >= 0 {
		s.Hosts = slices.Delete(s.Hosts, i, i+1)
	}
	s.membersChanged = true
	if len(s.Hosts) == 0 {
		s.Retired = why
		inv.emit(Event{Kind: SliceRetired, Slice: s.Key, Text: why, Provisional: provisional})
		i, _ := inv.search(s.Key)
		inv.Slices = slices.Delete(inv.Slices, i, i+1)
		inv.relabel(i - 1)
		inv.relabel(i)
	}
}

// retire takes a host out of the fleet and tells the peers. The reason stays in Host.Retired, for incidents that
// still point to the host.
func (inv *Inventory) retire(host *Host, why string) {
	inv.shareRemoval(host, removal{Why: why})
	inv.remove(host, why)
}

// remove takes a host out of the fleet without telling the peers.
func (inv *Inventory) remove(host *Host, why string) {
	host.Retired = why
	inv.keepQuarantine(host)
	inv.releaseHeldEvents(host)
	inv.emitHostEvent(HostRetired, host, why)
	inv.leave(host, why, host.inProvisionalSlice())
	inv.clearStopped(host)
	if host.saved.key != "" {
		inv.removedKeys = append(inv.removedKeys, host.saved.key)
	}
	inv.byName[host.Name] = slices.DeleteFunc(inv.byName[host.Name], func(h *Host) bool { return h == host })
	if len(inv.byName[host.Name]) == 0 {
		delete(inv.byName, host.Name)
	}
}

// CompareHosts gives the order of the hosts in a slice.
func CompareHosts(a, b *Host) int {
	return cmp.Or(natural.Compare(a.Name, b.Name), cmp.Compare(a.InstanceID, b.InstanceID))
}

// Compare gives the order of the slices in an inventory.
func (k SliceKey) Compare(other SliceKey) int {
	return cmp.Or(
		natural.Compare(k.Name, other.Name),
		cmp.Compare(k.Zone, other.Zone),
		cmp.Compare(k.Project, other.Project),
		cmp.Compare(k.Cluster, other.Cluster),
	)
}

func (inv *Inventory) search(key SliceKey) (int, bool) {
	return slices.BinarySearchFunc(inv.Slices, key, func(s *Slice, key SliceKey) int { return s.Key.Compare(key) })
}

// slicesNamed lists the slices with this name. at is the index in Slices at which one of them is, or would be
// inserted.
func (inv *Inventory) slicesNamed(name string, at int) []*Slice {
	from, to := at, at
	for from > 0 && inv.Slices[from-1].Key.Name == name {
		from--
	}
	for to < len(inv.Slices) && inv.Slices[to].Key.Name == name {
		to++
	}
	return inv.Slices[from:to]
}

// relabel gives slice i, and the other slices of its name, the shortest labels that tell them apart. Slices of one
// name are adjacent in the sorted list.
func (inv *Inventory) relabel(i int) {
	if i < 0 || i >= len(inv.Slices) {
		return
	}
	namesakes := inv.slicesNamed(inv.Slices[i].Key.Name, i)
	for j, s := range namesakes {
		sameZone := func(k int) bool { return k >= 0 && k < len(namesakes) && namesakes[k].Key.Zone == s.Key.Zone }
		switch forms := s.Key.Forms(); {
		case len(namesakes) == 1:
			s.Label = forms[0]
		case !sameZone(j-1) && !sameZone(j+1):
			s.Label = forms[1]
		default:
			s.Label = forms[2]
		}
	}
}
