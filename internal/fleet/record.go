package fleet

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// hostRecord is a host as it is stored, and as it is sent to peers. Slices have no records of their own, so each
// host's record also holds its slice's state.
type hostRecord struct {
	hostSummary
	Slots      []slotRecord `json:"slots"`
	Jobs       []JobName    `json:"jobs,omitempty"`
	LogOffsets logOffsets   `json:"log_offsets,omitempty"`
	Signs      storedSigns  `json:"signs,omitempty"`
	// The fields below are as of the last write. Most changes to them cause none: see Host.digest.
	LastHeard time.Time     `json:"last_heard"`
	Uptime    time.Duration `json:"uptime_ns"`
	Report    []byte        `json:"report"`
	Idle      IdlePeriod    `json:"rest,omitzero"`
	Addresses []netip.Addr  `json:"addresses,omitempty"`
}

// hostSummary is the comparable part of a record. A change to any of its fields causes a write. Gone says that the
// host was neither up nor stale; the other fields mirror those of Host and Slice.
type hostSummary struct {
	Origin
	Name                string    `json:"name"`
	InstanceID          string    `json:"instance_id"`
	FromMetadata        bool      `json:"from_metadata,omitempty"`
	BootID              string    `json:"boot_id"`
	FirstHeard          time.Time `json:"first_heard"`
	BootHeard           time.Time `json:"boot_heard"`
	Gone                bool      `json:"gone,omitempty"`
	Slice               SliceKey  `json:"slice"`
	SliceRunning        time.Time `json:"slice_running_since,omitzero"`
	SliceWasWhole       bool      `json:"slice_was_whole,omitempty"`
	SliceForgottenHosts int       `json:"slice_waived,omitempty"`

	AcceleratorType string      `json:"accelerator_type,omitempty"`
	Shape           grid.Vector `json:"shape,omitzero"`
	Block           grid.Vector `json:"block,omitzero"`
	Wrap            [3]bool     `json:"wrap,omitzero"`
	WrapKnown       bool        `json:"wrap_known,omitempty"`
	Twisted         bool        `json:"twisted,omitempty"`
	Worker          int         `json:"worker"`
	Remembered      int         `json:"remembered_block"`
	ChipsExpected   int         `json:"chips_expected"`
	VirtualOnly     bool        `json:"guest,omitempty"`
	GapsRanked      bool        `json:"gaps_ranked,omitempty"`
	Preemptible     bool        `json:"preemptible,omitempty"`
	Link            string      `json:"link,omitempty"`

	JobsEnded          time.Time    `json:"jobs_ended,omitzero"`
	Numbering          Numbering    `json:"numbering,omitempty"`
	Notice             Notice       `json:"warning,omitzero"`
	Hardware           ErrorWindow  `json:"hardware_error,omitzero"`
	Node               string       `json:"hardware_node,omitempty"`
	LogFile            string       `json:"hardware_file,omitempty"`
	LogOwner           string       `json:"hardware_owner,omitempty"`
	Unreported         bool         `json:"hardware_unreported,omitempty"`
	LogsWatched        bool         `json:"logs_watched,omitempty"`
	Stall              Stall        `json:"stall,omitzero"`
	RefutedBlock       refutedBlock `json:"refuted_block,omitzero"`
	LoggedUnixMs       int64        `json:"logged_unix_ms,omitempty"`
	Runtime            ErrorWindow  `json:"runtime_error,omitzero"`
	RuntimeErrorActive bool         `json:"runtime_error_stands,omitempty"`
	Quarantine         Quarantine   `json:"quarantine,omitzero"`
}

type slotRecord struct {
	Address   string `json:"address"`
	Kind      string `json:"kind"`
	Virtual   bool   `json:"virtual,omitempty"`
	WasWhole  bool   `json:"was_whole,omitempty"`
	HadNodes  bool   `json:"had_nodes,omitempty"`
	Excused   bool   `json:"excused,omitempty"`
	Forgotten bool   `json:"forgiven,omitempty"`
	Number    int    `json:"number"`
	// Place is set only while the chip is off the bus. Otherwise the host's report has it.
	Place busPlace `json:"place,omitzero"`
	Faults
	Baseline
}

// busPlace is where a chip sits in its host.
type busPlace struct {
	NUMAKnown bool   `json:"numa_known,omitempty"`
	NUMANode  uint32 `json:"numa_node,omitempty"`
	Switch    string `json:"pcie_switch,omitempty"`
}

// chip returns a chip of which only the place is known, or nil if not even that is.
func (p busPlace) chip() *fleetv1.BusChip {
	if p == (busPlace{}) {
		return nil
	}
	chip := &fleetv1.BusChip{PcieSwitch: p.Switch}
	if p.NUMAKnown {
		chip.NumaNode = new(p.NUMANode)
	}
	return chip
}

// savedAs is the key and digest of a host's stored record.
type savedAs struct {
	key    string
	digest recordDigest
}

// coarsen rounds the length of each span down to 0, 2 s or whole minutes, so that an ongoing span does not cause a
// write every second.
func coarsen(spans ...*Span) {
	for _, s := range spans {
		if s.Active() {
			d := s.Last.Sub(s.First)
			s.Last = s.First.Add(max(d.Truncate(time.Minute), min(d.Truncate(2*time.Second), 2*time.Second)))
		}
	}
}

func (h *Host) summary(gone bool) hostSummary {
	g := h.Geometry
	summary := hostSummary{
		Origin: h.Origin,

		Name:                h.Name,
		InstanceID:          h.InstanceID,
		FromMetadata:        h.fromMetadata,
		BootID:              h.bootID,
		FirstHeard:          h.FirstHeard,
		BootHeard:           h.bootHeard,
		Gone:                gone,
		Slice:               h.Slice.Key,
		SliceRunning:        h.Slice.RunningSince,
		SliceWasWhole:       h.Slice.WasWhole,
		SliceForgottenHosts: h.Slice.ForgottenHosts,
		AcceleratorType:     h.AcceleratorType,
		Shape:               g.Shape,
		Block:               g.Block,
		Wrap:                g.Wrap,
		WrapKnown:           g.WrapKnown,
		Twisted:             g.Twisted,
		Worker:              h.Worker,
		Remembered:          h.rememberedBlock,
		ChipsExpected:       h.chipsExpected,
		VirtualOnly:         h.virtualOnly,
		GapsRanked:          h.gapsRanked,
		Preemptible:         h.Preemptible,
		Link:                h.link,
		JobsEnded:           h.JobsEnded,
		Numbering:           h.Numbering,
		Notice:              h.Notice,
		Hardware:            h.Hardware,
		Node:                h.Line.Node,
		LogFile:             h.Line.File,
		LogOwner:            h.Line.Owner,
		Unreported:          h.Unreported,
		LogsWatched:         h.logsWatched,
		Stall:               h.stall,
		RefutedBlock:        h.refuted,
		LoggedUnixMs:        h.loggedUnixMs,
		Runtime:             h.Runtime,
		RuntimeErrorActive:  h.runtimeErrorActive,
		Quarantine:          h.Quarantine,
	}
	coarsen(&summary.Notice.Span, &summary.Runtime.Span)
	return summary
}

func (s *Slot) record() slotRecord {
	r := slotRecord{
		Address:   s.Address,
		Kind:      s.Kind,
		Virtual:   s.Virtual,
		WasWhole:  s.WasWhole,
		HadNodes:  s.HadNodes,
		Excused:   s.Excused,
		Forgotten: s.Forgotten,
		Number:    s.lastNumber,
		Faults:    *s.Faults(),
		Baseline:  s.Baseline,
	}
	if last := s.LastSeen; s.Chip == nil && last != nil {
		r.Place = busPlace{last.NumaNode != nil, last.GetNumaNode(), last.GetPcieSwitch()}
	}
	coarsen(&r.Missing, &r.NodeMissing, &r.Unresponsive, &r.DriverDead)
	coarsen(&r.Fatal.Span, &r.NonFatal.Span, &r.SharedFatal.Span)
	coarsen(&r.Slow, &r.Unlisted, &r.Lamed, &r.Driverless, &r.Hot, &r.Unread)
	return r
}

// Unsaved calls save with the record of each host that has changed since the last call, and with a nil value for each
// that was removed. New readings alone are not a change. It also queues the changed records for TakeCopies.
func (inv *Inventory) Unsaved(state HostStates, save func(key string, value []byte)) error {
	for _, key := range inv.removedKeys {
		save(key, nil)
	}
	inv.removedKeys = nil
	for _, s := range inv.Slices {
		for _, h := range s.Hosts {
			if inv.awaitsSecondReport(h) {
				continue
			}
			hostState := state(h)
			summary := h.summary(!live(hostState))
			digest := h.digest(summary, &inv.slotDigests)
			peersNeedIt := inv.peersNeed(h, hostState, digest)
			if digest == h.saved.digest && !peersNeedIt {
				continue
			}
			value, err := h.encode(summary)
			if err != nil {
				return fmt.Errorf("host %s: %w", h.Name, err)
			}
			if peersNeedIt {
				inv.share(h, summary, digest, value)
			}
			if digest == h.saved.digest {
				continue
			}
			if h.saved.key == "" {
				// The instance id may yet change, and two hosts of one name may both lack it.
				h.saved.key = fmt.Sprintf("%s/%s/%s/%d", h.Name, h.InstanceID, h.bootID, h.FirstHeard.UnixMilli())
			}
			h.saved.digest = digest
			save(h.saved.key, value)
		}
	}
	return nil
}

func (h *Host) encode(summary hostSummary) ([]byte, error) {
	report, err := proto.MarshalOptions{Deterministic: true}.Marshal(h.Report)
	if err != nil {
		return nil, err
	}
	r := hostRecord{
		hostSummary: summary,
		Jobs:        h.Jobs,
		LogOffsets:  h.offsets,
		Signs:       h.Signs,
		LastHeard:   h.recordedLastHeard(summary),
		Uptime:      h.Uptime,
		Report:      report,
	}
	r.Idle, r.Addresses = h.Idle.stored(), h.Addresses()
	for _, slot := range h.Slots {
		r.Slots = append(r.Slots, slot.record())
	}
	return json.Marshal(r)
}
