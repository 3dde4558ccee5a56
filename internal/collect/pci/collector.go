package pci

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/fleetmon/fleetmon/internal/accel"
	"github.com/fleetmon/fleetmon/internal/accel/tpu"
	"github.com/fleetmon/fleetmon/internal/collect/source"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// BusCollector adds the chips on the PCI bus to each report.
type BusCollector struct {
	host   *source.Host
	poller *source.Poller[[]*fleetv1.BusChip]
}

// NewBusCollector returns the collector for a host.
func NewBusCollector(host *source.Host) *BusCollector {
	bus := &Bus{Root: host.Root}
	read := func(context.Context) ([]*fleetv1.BusChip, error) { return bus.Read() }
	return &BusCollector{host: host, poller: source.NewPoller(read)}
}

// Start implements source.Collector.
func (c *BusCollector) Start(ctx context.Context) { c.poller.Start(ctx) }

// Collect implements source.Collector.
func (c *BusCollector) Collect(sample *source.Sample) {
	chips := c.poller.Collect(sample.Deadline)
	sample.AddStatus(fleetv1.Source_SOURCE_PCI, chips.Err)
	if chips.Err != nil {
		return
	}
	sample.Report.Chips = chips.Value
	sample.BusRead = true
	c.host.Chips = chips.Value
	for _, chip := range chips.Value {
		if accel.FamilyOf(chip.Kind) == accel.TPU {
			c.host.TPUGeneration = tpu.ByKind(chip.Kind)
			c.host.TPUsSeen = max(c.host.TPUsSeen, len(chips.Value))
		} else {
			c.host.OtherFamilySeen = true
		}
	}
}

// Describe implements source.Collector.
func (c *BusCollector) Describe() []source.Description {
	return []source.Description{{
		Source: fleetv1.Source_SOURCE_PCI,
		Tried:  filepath.Join(c.host.Root, devicesDir),
		Fix:    source.CheckRoot,
		IfRead: explainChips,
	}}
}

func explainChips(o source.Observation, f *source.Finding) {
	if len(o.Chips) == 0 {
		f.Result = "no TPU or Spyre card is on the bus"
		f.Verdict = source.Problem
		f.Advice = "run this on an accelerator host, or " + source.CheckRoot
		return
	}
	f.Result = vocab.Count(len(o.Report.GetChips()), strings.TrimSpace(o.Chips[0].GetKind()+" chip"))
	for _, chip := range o.Chips {
		if chip.GetHealth() != fleetv1.Health_HEALTH_OK {
			f.Result += fmt.Sprintf("; %s is %s: %s", chipName(chip), vocab.Word(chip.GetHealth()), chip.GetReason())
			f.Verdict = source.Problem
			f.Advice = "look for its PCI address in the kernel's log; " +
				"with no driver bound, the VM's image is likely the wrong one"
			if chip.GetPciAddress() == "" {
				f.Advice = "if the host should have fewer chips, check --expect-chips and --topology; else look for " +
					"PCI errors in the kernel's log"
			}
			return
		}
	}
}

// chipName names a chip by its index only if that is known.
func chipName(chip *fleetv1.Chip) string {
	switch {
	case !chip.GetIndexUnknown():
		return fmt.Sprint("chip ", chip.GetIndex())
	case chip.GetPciAddress() != "":
		return "the chip at " + chip.GetPciAddress()
	default:
		return "a chip"
	}
}

// HealthCollector adds the health facts to the chips that a BusCollector has listed.
type HealthCollector struct{ health Health }

// NewHealthCollector returns the collector for a host. openConfig may be nil.
func NewHealthCollector(host *source.Host, openConfig Opener) *HealthCollector {
	return &HealthCollector{health: Health{Root: host.Root, OpenConfig: openConfig}}
}

// Start implements source.Collector. The reads cannot begin until Collect knows the chips.
func (c *HealthCollector) Start(context.Context) {}

// Collect implements source.Collector. A report lists this source only when a read hangs.
func (c *HealthCollector) Collect(sample *source.Sample) {
	if !sample.BusRead {
		return
	}
	// No context can end a read of sysfs.
	err := c.health.Add(context.Background(), sample.Report.Chips, sample.Deadline)
	if err != nil {
		sample.AddStatus(fleetv1.Source_SOURCE_PCI_HEALTH, err)
	}
}

// Describe implements source.Collector.
func (c *HealthCollector) Describe() []source.Description {
	return []source.Description{{
		Source: fleetv1.Source_SOURCE_PCI_HEALTH,
		Tried:  filepath.Join(c.health.Root, devicesDir),
		Fix:    "if this lasts, the chip or its driver hangs: look for its PCI address in the kernel's log",
	}}
}
