// Package ingest is the aggregator's border. What passes is well formed, within
// limits, and holds only printable text, so later stages need not check again.
package ingest

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/internal/bus"
	"github.com/fleetmon/fleetmon/internal/grid"
	"github.com/fleetmon/fleetmon/internal/plaintext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Reason is the kind of a refusal, and a label value in /metrics.
type Reason string

// The reasons for refusing a report.
const (
	TooLarge     Reason = "too_large"
	Undecodable  Reason = "undecodable"
	Invalid      Reason = "invalid"
	WrongSubject Reason = "wrong_subject"
	TooFast      Reason = "too_fast"
	TooManyNames Reason = "too_many_names"
	NoRoom       Reason = "no_room"
	// FromPeer is for a record that another aggregator sent.
	FromPeer Reason = "from_peer"
)

// Reasons lists them all.
var Reasons = []Reason{TooLarge, Undecodable, Invalid, WrongSubject, TooFast, TooManyNames, NoRoom, FromPeer}

// Refusal says why a report was dropped.
type Refusal struct {
	Reason Reason
	Cause  error
}

// Fields from newer agents are of no use here, and would be kept with the report.
var decoding = proto.UnmarshalOptions{DiscardUnknown: true}

// admit decodes a message. inspect then says where it belongs, and what is wrong with it.
func admit(subject string, size int, decode func() error, inspect func() (string, error)) *Refusal {
	if size > bus.MaxReportBytes {
		return &Refusal{TooLarge, fmt.Errorf("%d bytes; the limit is %d", size, bus.MaxReportBytes)}
	}
	if err := decode(); err != nil {
		return &Refusal{Undecodable, err}
	}
	want, err := inspect()
	if err != nil {
		return &Refusal{Invalid, err}
	}
	// NATS permissions bind a sender to subjects, so the payload must not name another host.
	if subject != want {
		return &Refusal{WrongSubject, fmt.Errorf("the payload belongs on %s", plaintext.Clip(want, bus.MaxDetailBytes))}
	}
	return nil
}

// Check says why no host can have made a report, or returns nil.
func Check(report *fleetv1.Report) error {
	switch {
	case report.GetMachine().GetName() == "":
		return errors.New("no host name")
	case len(report.GetChips()) > bus.MaxChips || report.GetChipsExpected() > bus.MaxChips:
		return fmt.Errorf("more than %d chips", bus.MaxChips)
	case len(report.GetHolders()) > bus.MaxHolders:
		return fmt.Errorf("more than %d holders", bus.MaxHolders)
	case slices.ContainsFunc(report.GetHolders(), func(h *fleetv1.Holder) bool { return len(h.GetNodes()) > bus.MaxNodes }):
		return fmt.Errorf("a holder of more than %d nodes", bus.MaxNodes)
	case max(len(report.GetRuntimeErrors()), len(report.GetLogFaults())) > bus.MaxFaults:
		return fmt.Errorf("more than %d faults", bus.MaxFaults)
	case max(len(report.GetGivenCoords()), len(report.GetDriverCoords())) > bus.MaxChips:
		return fmt.Errorf("more than %d coordinates", bus.MaxChips)
	case len(report.GetSources()) > bus.MaxSources:
		return fmt.Errorf("more than %d sources", bus.MaxSources)
	case int64(report.GetAgent().GetIntervalMs()) > bus.MaxInterval.Milliseconds():
		return fmt.Errorf("an interval above %s", bus.MaxInterval)
	}
	if geometry := report.GetMembership().GetGeometry(); geometry != nil {
		if err := grid.GeometryOf(geometry).Check(); err != nil {
			return err
		}
	}
	return errors.Join(checkChips(report.GetChips()), checkFresh(report))
}

// checkFresh is for the part that a host's reports do not share.
func checkFresh(report *fleetv1.Report) error {
	switch {
	case len(report.GetDevices()) > bus.MaxDevices:
		return fmt.Errorf("more than %d runtime devices", bus.MaxDevices)
	case len(report.GetCores()) > bus.MaxCores:
		return fmt.Errorf("more than %d cores", bus.MaxCores)
	default:
		return checkDevices(report.GetDevices())
	}
}

func checkChips(chips []*fleetv1.BusChip) error {
	for i, chip := range chips {
		if chip.GetPciAddress() == "" || len(chip.GetFunctions()) == 0 || len(chip.GetFunctions()) > bus.MaxFunctions {
			return fmt.Errorf("chip %d lacks a PCI address, or has not 1 to %d functions", i, bus.MaxFunctions)
		}
		if r := chip.GetReadings(); !within(r.GetBusyPercent(), 100) || !within(r.GetPowerWatts(), math.MaxFloat32) || !within(r.GetTemperatureCelsius(), math.MaxFloat32) {
			return fmt.Errorf("chip %d has an impossible reading", i)
		}
		for _, f := range chip.GetFunctions() {
			if !within(float64(f.GetLinkSpeed()), math.MaxFloat32) || !within(float64(f.GetMaxLinkSpeed()), math.MaxFloat32) {
				return fmt.Errorf("chip %d has an impossible link speed", i)
			}
		}
		// Addresses are keys, so cleaning must not make two of them one.
		if plaintext.Clip(chip.GetPciAddress(), bus.MaxNameBytes) != chip.GetPciAddress() {
			return fmt.Errorf("the PCI address of chip %d is not short, printable text", i)
		}
		for j, earlier := range chips[:i] {
			if earlier.GetPciAddress() == chip.GetPciAddress() {
				return fmt.Errorf("chips %d and %d have one PCI address", j, i)
			}
		}
	}
	return nil
}

func checkDevices(devices []*fleetv1.RuntimeDevice) error {
	for i, device := range devices {
		duty := device.GetDutyPercent()
		switch {
		case i > 0 && device.GetId() <= devices[i-1].GetId():
			return errors.New("runtime device ids are not ascending")
		case !within(duty, 100):
			return fmt.Errorf("device %d has a duty cycle of %v%%", device.GetId(), duty)
		case max(device.GetMemoryUsedBytes(), device.GetMemoryTotalBytes()) > bus.MaxMemoryBytes:
			return fmt.Errorf("device %d has an impossible amount of memory", device.GetId())
		}
	}
	return nil
}

// within is false for NaN too.
func within(value, limit float64) bool { return value >= 0 && value <= limit }
