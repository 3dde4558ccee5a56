package fleet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/internal/topology"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Load fills an empty inventory from the records that Unsaved gave. current is the last time at which the records
// were known to be up to date. A host that was live according to its record is taken to have reported until then,
// since going silent would have caused a write.
func (inv *Inventory) Load(records map[string][]byte, current, now time.Time) error {
	for key, value := range records {
		h, r, err := decodeHost(value, now)
		if err != nil {
			return fmt.Errorf("host %q: %w", key, err)
		}
		if !r.Gone && current.After(r.LastHeard) {
			h.LastHeard = Earlier(current, now)
		}
		h.Restored = true
		h.saved.key = key
		h.Idle.resume(r.LastHeard, h.LastHeard)
		inv.attach(h, r)
		h.Slice.RunningSince = r.SliceRunning
		h.Slice.WasWhole = r.SliceWasWhole
		h.Slice.ForgottenHosts = max(0, r.SliceForgottenHosts)
	}
	for _, s := range inv.Slices {
		s.presetGeometry()
	}
	return nil
}

// presetGeometry sets the slice's geometry ahead of the next Settle. That would otherwise see a change of geometry, and
// clear the hosts' remembered blocks.
func (s *Slice) presetGeometry() {
	s.Geometry = s.mostDeclared()
	for _, h := range s.Hosts {
		if !s.Geometry.Known() || h.rememberedBlock >= s.Geometry.Hosts() {
			h.rememberedBlock = topology.None
		}
	}
}

func (s hostSummary) geometry() grid.Geometry {
	return grid.Geometry{Shape: s.Shape, Block: s.Block, Wrap: s.Wrap, WrapKnown: s.WrapKnown, Twisted: s.Twisted}
}

func (s hostSummary) check() error {
	switch {
	case s.Name == "" || s.Slice.Name == "":
		return errors.New("it has no name")
	case s.Worker < topology.None || s.Remembered < topology.None:
		return errors.New("its place is negative")
	case s.geometry().Known():
		return s.geometry().Check()
	default:
		return nil
	}
}

// decodeHost builds a host from a stored record or a peer's copy. The host is in no slice yet.
func decodeHost(value []byte, now time.Time) (*Host, hostRecord, error) {
	var r hostRecord
	report := &fleetv1.Report{}
	if err := json.Unmarshal(value, &r); err != nil {
		return nil, r, err
	}
	if err := errors.Join(proto.Unmarshal(r.Report, report), r.check()); err != nil {
		return nil, r, err
	}
	// The clock may have been set back since, or be another machine's.
	times := []*time.Time{&r.LastHeard, &r.FirstHeard, &r.BootHeard, &r.SliceRunning, &r.Stall.Still, &r.Stall.Queued}
	for _, t := range times {
		*t = Earlier(*t, now)
	}
	h := r.host(report, now)
	h.adoptSigns(r.Signs)
	h.holders = report.GetHolders()
	for _, s := range r.Slots {
		slot := &Slot{
			Address:    s.Address,
			Kind:       s.Kind,
			Virtual:    s.Virtual,
			WasWhole:   s.WasWhole,
			HadNodes:   s.HadNodes,
			Excused:    s.Excused,
			Forgotten:  s.Forgotten,
			lastNumber: s.Number,
			Baseline:   s.Baseline,
		}
		slot.setFaults(&s.Faults)
		atAddress := func(c *fleetv1.BusChip) bool { return c.GetPciAddress() == s.Address }
		if i := slices.IndexFunc(report.GetChips(), atAddress); i >= 0 {
			slot.Chip = report.GetChips()[i]
		}
		slot.LastSeen = cmp.Or(slot.Chip, s.Place.chip())
		h.Slots = append(h.Slots, slot)
	}
	h.observeHolders(report.GetHolders())
	h.observeRuntime(report.GetDevices())
	return h, r, nil
}

// host builds all of a host but its slots and its place in a slice.
func (r hostRecord) host(report *fleetv1.Report, now time.Time) *Host {
	observed := Observations{
		Reception: Reception{
			Report: report, SaidGoodbye: report.GetGoodbye(), FirstHeard: r.FirstHeard, LastHeard: r.LastHeard,
			reportedAt: r.LastHeard, appliedAt: r.LastHeard,
			reportBytes: footprintOf(report, len(r.Report)).bytes,
		},
		Identity: Identity{
			Origin: r.Origin, Declared: Declared{r.AcceleratorType, r.geometry(), r.Worker}, Preemptible: r.Preemptible,
			fromMetadata: r.FromMetadata, addresses: r.Addresses,
		},
		Boot:  Boot{Uptime: r.Uptime, bootID: r.BootID, bootHeard: r.BootHeard},
		Chips: Chips{chipsExpected: r.ChipsExpected, virtualOnly: r.VirtualOnly, gapsRanked: r.GapsRanked},
		Work: Work{
			Jobs: r.Jobs, JobsEnded: r.JobsEnded, Numbering: r.Numbering,
			link: r.Link, stall: r.Stall, fromRecord: true,
		},
		Errors:      Errors{HardwareLog: r.hardwareLog(), Runtime: r.Runtime, runtimeErrorActive: r.RuntimeErrorActive},
		Idle:        r.Idle.notAfter(now),
		givenBlock:  topology.None,
		driverBlock: topology.None,
	}
	if r.Notice.By == r.Name && announcesShutdown(report.GetNotices()) {
		observed.ownNotice = r.Notice.Span
	}
	verdicts := Verdicts{Notice: r.Notice, Quarantine: r.Quarantine, rememberedBlock: r.Remembered, refuted: r.RefutedBlock}
	return &Host{Name: r.Name, InstanceID: r.InstanceID, Observations: observed, Verdicts: verdicts}
}

func (r hostRecord) hardwareLog() HardwareLog {
	return HardwareLog{
		Hardware: r.Hardware, Line: LogLine{r.Node, r.LogFile, r.LogOwner}, Unreported: r.Unreported,
		offsets: r.LogOffsets.merged(nil), logsWatched: r.LogsWatched, loggedUnixMs: r.LoggedUnixMs,
	}
}

// attach adds a decoded host to the fleet.
func (inv *Inventory) attach(h *Host, r hostRecord) {
	inv.register(h)
	inv.join(h, r.Slice)
	inv.addUsage(h, footprint{})
	if inv.OnRecord != nil {
		inv.OnRecord(h.Report)
	}
	h.rememberedBlock = r.Remembered
	if h.SaidGoodbye {
		inv.followRename(h)
	}
}
