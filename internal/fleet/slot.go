package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/accel"
	"github.com/fleetmon/fleetmon/internal/accel/pairing"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Slot is the place of one chip on a host, whether or not the chip is in it.
type Slot struct {
	// Runtime holds the chip's devices in the latest report, if any. Most reports change only this field and the next.
	Runtime pairing.Chip
	recent  *readingRing

	// Address is empty for a chip that is expected and was never seen.
	Address string
	Kind    string
	// Virtual marks a function that may come and go. It has a slot only while it is there.
	Virtual bool
	// Chip is what the last read of the bus showed, or nil if the chip was not there.
	Chip *fleetv1.BusChip
	// LastSeen is Chip, or what that was before the chip left the bus. It is nil for a chip that was never seen. Only
	// its NUMA node and PCIe switch outlast a restart.
	LastSeen *fleetv1.BusChip

	// WasWhole says that all the chip's PCI functions were seen since the host booted, and HadNodes that all its device
	// nodes were.
	WasWhole, HadNodes bool

	// Holder is the process that has the chip open, or nil. For a chip that has lost its device nodes, it is the last
	// one that did.
	Holder *fleetv1.Holder
	// Excused says that the chip is faulty and that an operator has accepted that, either by lowering the
	// host's count of expected chips or by forgetting this chip.
	Excused bool
	// Forgotten says that an operator forgot this chip. It is cleared when the chip is healthy again.
	Forgotten bool
	Baseline

	// faults is nil if all its fields would be zero, as for nearly all chips. That saves a kilobyte for each.
	faults *Faults
	// lastNumber is the chip number that the running job last had for this chip, or pairing.None.
	lastNumber int
}

// AllFunctions reports whether the chip is on the bus and each of its functions matches.
func (s *Slot) AllFunctions(match func(*fleetv1.BusFunction) bool) bool {
	return s.Chip != nil && !slices.ContainsFunc(s.Chip.GetFunctions(), func(f *fleetv1.BusFunction) bool { return !match(f) })
}

// AnyFunction reports whether one of the chip's functions on the bus matches.
func (s *Slot) AnyFunction(match func(*fleetv1.BusFunction) bool) bool {
	return slices.ContainsFunc(s.Chip.GetFunctions(), match)
}

// Faulty reports whether the last read of the bus missed the chip or a part of it, or showed it dead.
func (s *Slot) Faulty() bool {
	return s.faults != nil && s.faults.Broken().Active()
}

// HasNodes reports whether the chip is on the bus with all its device nodes.
func (s *Slot) HasNodes() bool { return s.AllFunctions((*fleetv1.BusFunction).GetNodePresent) }

func (s *Slot) observe(chip *fleetv1.BusChip, now time.Time, reportID ReportID) {
	s.Chip = chip
	s.LastSeen = cmp.Or(chip, s.LastSeen)
	faults := *s.Faults()
	frozenAt := cmp.Or(faults.Unresponsive.First, faults.Missing.First)
	whole := chip != nil && len(chip.GetFunctions()) >= int(chip.GetFunctionsExpected())
	hasNodes := whole && s.HasNodes()
	// A card that is unbound or given to another driver, as for virtual functions, loses its node without any fault.
	namesNoNode := func(f *fleetv1.BusFunction) bool { return f.GetNode() == "" }
	if s.Virtual || accel.TraitsOf(s.Kind).NodeOptional && s.AllFunctions(namesNoNode) {
		s.HadNodes = false
	}
	boundWithNode := func(f *fleetv1.BusFunction) bool { return f.GetDriver() != "" && f.GetNode() != "" }
	nodesExpected := s.HadNodes || whole && s.AllFunctions(boundWithNode)
	faults.Missing.observe(!whole, now, reportID)
	faults.NodeMissing.observe(nodesExpected && !hasNodes && !s.Virtual, now, reportID)
	// If the config space could not be read at all, that does not show that the chip has recovered.
	unresponsive := s.AnyFunction(readsAsOnes)
	configUnread := s.AnyFunction(func(f *fleetv1.BusFunction) bool { return f.Answers == nil })
	if unresponsive || !configUnread {
		faults.Unresponsive.observe(unresponsive, now, reportID)
	}
	if chip == nil || s.AnyFunction(func(f *fleetv1.BusFunction) bool { return f.GetDriverStatus() != "" }) {
		dead := s.AnyFunction(func(f *fleetv1.BusFunction) bool { return f.GetDriverStatus() == "DEAD" })
		faults.DriverDead.observe(dead, now, reportID)
	}
	if s.WasWhole && !frozenAt.IsZero() && !faults.Unresponsive.Active() && !faults.Missing.Active() {
		faults.noteRecovery(frozenAt, now, reportID)
	}
	s.setFaults(&faults)
	s.WasWhole = s.WasWhole || whole
	s.HadNodes = s.HadNodes || hasNodes
	s.Forgotten = s.Forgotten && (s.Faulty() || !hasNodes)
}

func readsAsOnes(f *fleetv1.BusFunction) bool { return f.Answers != nil && !f.GetAnswers() }

// reboot clears what was seen in the previous boot, so that a chip that is slow to come up does not look as if it had
// disappeared.
func (s *Slot) reboot() {
	*s = Slot{
		Address:    s.Address,
		Kind:       s.Kind,
		Virtual:    s.Virtual,
		LastSeen:   s.LastSeen,
		Excused:    s.Excused,
		Forgotten:  s.Forgotten,
		lastNumber: pairing.None,
		recent:     s.recent,
	}
}

// CanForget reports whether the chip has a fault that began no later than at, and has not been forgotten yet.
func (s *Slot) CanForget(at time.Time) bool {
	began := s.Faults().Broken().First
	if !s.Faulty() && !s.Faults().Fatal.Explained {
		began = s.Faults().Fatal.First
	}
	return !s.Forgotten && !began.IsZero() && !began.After(at)
}

// Forget records that an operator accepts that the chip is dead. That lasts until it is seen to be healthy.
func (s *Slot) Forget() {
	s.Forgotten = s.Faulty()
	s.Excused = s.Excused || s.Forgotten
	faults := *s.Faults()
	faults.Fatal.explain()
	s.setFaults(&faults)
}
