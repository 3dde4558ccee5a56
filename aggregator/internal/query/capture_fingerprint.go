package query

import (
	"encoding/binary"
	"hash/maphash"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/rows"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// fingerprint hashes all that a host's line, its row and its chips' rows are made from, but for the readings.
// A field that is added to those messages must be added here, or the history misses its changes.
func (v View) fingerprint(
	h *hasher, s *fleet.Slice, index int, probs problems, incidentKind string, chips []rows.Sample,
) uint64 {
	host := s.Hosts[index]
	h.bytes = h.bytes[:0]
	h.text(s.Key.Name, s.Key.Zone, s.Key.Project, s.Key.Cluster, s.Label)
	h.text(host.Name, host.InstanceID, host.Report.GetAgent().GetVersion(), incidentKind)
	h.number(int(maphash.Comparable(hashSeed, s.Geometry)))
	h.number(int(v.Clock.Host(host)), int(v.hostCondition(host, probs)), host.Worker)
	h.number(host.Placement.Block, int(host.Placement.Source))
	h.flag(sharesName(s, index), host.Ranked(), probs.suspects[host], v.Clock.Up(host))
	h.flag(probs.cordons.barsHost(host))
	if c := probs.cordons.ofHost[host]; c != nil {
		h.text(c.ID)
	}
	if !v.Clock.Up(host) {
		h.number(int(host.LastHeard.UnixNano()))
	}
	for _, job := range host.Running() {
		h.text(job.Name, job.User, job.Link)
	}
	for _, source := range host.Report.GetSources() {
		h.number(int(source.GetSource()), int(source.GetState()))
		h.text(source.GetDetail())
	}
	if n := host.Report.GetNotices(); n != nil {
		h.flag(n.Preempted, n.NodeMaintenance)
		h.text(n.MaintenanceEvent, n.UpcomingType, n.UpcomingStatus, n.WindowStart, n.WindowEnd, n.NodeRemoval)
	}
	for i, slot := range host.Slots {
		v.hashChip(h, host, slot, &chips[i])
	}
	return maphash.Bytes(hashSeed, h.bytes)
}

func (v View) hashChip(h *hasher, host *fleet.Host, slot *fleet.Slot, sample *rows.Sample) {
	if sample.Health != fleetv1.Health_HEALTH_OK {
		_, reason := v.Clock.Chip(host, slot)
		h.text(reason)
	}
	h.text(slot.Kind, slot.Address)
	h.number(int(sample.Health), int(RecordedActivity(sample.Activity)))
	h.number(int(slot.MemoryTotal()), len(slot.Runtime.Devices))
	h.flag(slot.Excused, slot.HasNodes())
	if chip := slot.Chip; chip != nil {
		h.text(chip.GetFunctions()[0].GetNode())
	}
	if chip := slot.LastSeen; chip != nil {
		h.text(chip.PcieSwitch)
		h.flag(chip.NumaNode != nil)
		h.number(int(chip.GetNumaNode()))
	}
	for _, device := range slot.Runtime.Devices {
		h.number(int(device.GetId()))
	}
	if holder := slot.Holder; holder != nil {
		h.number(int(holder.Pid))
		h.text(holder.Program, holder.User, holder.Script, holder.PodNamespace, holder.Pod)
	}
}

// RecordedActivity is the part of an activity that seldom changes: it takes busy for held.
func RecordedActivity(activity fleetv1.Activity) fleetv1.Activity {
	if activity == fleetv1.Activity_ACTIVITY_BUSY {
		return fleetv1.Activity_ACTIVITY_HELD
	}
	return activity
}

var hashSeed = maphash.MakeSeed()

// hasher collects the values to be hashed, so that two values cannot pass for one.
type hasher struct{ bytes []byte }

func (h *hasher) text(values ...string) {
	collected := h.bytes
	for _, value := range values {
		collected = append(append(collected, value...), 0)
	}
	h.bytes = collected
}

func (h *hasher) number(values ...int) {
	for _, value := range values {
		h.bytes = binary.LittleEndian.AppendUint64(h.bytes, uint64(value))
	}
}

func (h *hasher) flag(values ...bool) {
	for _, value := range values {
		var b byte
		if value {
			b = 1
		}
		h.bytes = append(h.bytes, b)
	}
}
