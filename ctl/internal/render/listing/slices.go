package listing

import (
	"fmt"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/handling"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type slice = *fleetv1.Slice

// Slices lists slices.
var Slices = Listing[slice]{
	Columns: []Column[slice]{
		{"SLICE", 0, slice.GetName},
		{"PROJECT", WideOnly, func(s slice) string { return readout.Text(s.GetProject()) }},
		{"ZONE", WideOnly, func(s slice) string { return readout.Text(s.GetZone()) }},
		{"TYPE", 0, func(s slice) string { return readout.Text(s.GetAcceleratorType()) }},
		{"SHAPE", 0, func(s slice) string { return readout.Shape(s.GetGeometry()) }},
		{"STATE", 0, func(s slice) string { return theme.State(s.GetCondition()) }},
		{"HOSTS", Right, func(s slice) string { return fmt.Sprintf("%d/%d", s.GetHostsUp(), s.GetHostsExpected()) }},
		{"CHIPS", Right, func(s slice) string {
			return ChipsOK(s.GetChipsOk(), s.GetChipsDead(), s.GetChipsExpected())
		}},
		{"BUSY", Right | WideOnly, func(s slice) string { return fmt.Sprint(s.GetChipsBusy()) }},
		{"DUTY", Right, func(s slice) string { return readout.Duty(s.GetUsage()) }},
		{"MEMORY", Right, func(s slice) string { return readout.Memory(s.GetUsage()) }},
		{"NOTE", UnlessEmpty, sliceNote},
	},
	Fields: append([]Field[slice]{
		{"name", "The slice's name.", func(s slice) any { return s.GetName() }},
		{"project", "Its project.", func(s slice) any { return text(s.GetProject()) }},
		{"zone", "Its zone.", func(s slice) any { return text(s.GetZone()) }},
		{"accelerator_type", "Its type, such as `v5p-128`.", func(s slice) any { return text(s.GetAcceleratorType()) }},
		{"shape", "Its size in chips.", func(s slice) any { return vector(s.GetGeometry().GetShape()) }},
		{"block", "The size of one host's share of it.",
			func(s slice) any { return vector(s.GetGeometry().GetBlock()) }},
		{"wrap", "Three booleans, which say whether each axis wraps around.", wrap},
		{"twisted", "Whether it is a twisted torus.", twisted},
		{"state", "Its [state](glossary.md#states-of-a-slice), which goes only by its hosts and chips.",
			func(s slice) any { return vocab.Word(s.GetState()) }},
		{"hosts_expected", "The number of hosts that it should have.",
			func(s slice) any { return s.GetHostsExpected() }},
		{"hosts_up", "The number of its hosts that are up.", func(s slice) any { return s.GetHostsUp() }},
		{"chips_expected", "The number of chips that it should have.",
			func(s slice) any { return s.GetChipsExpected() }},
		{"chips_ok", "The number of its chips that are ok.", func(s slice) any { return s.GetChipsOk() }},
		{"chips_dead", "The number of its chips that are dead.", func(s slice) any { return s.GetChipsDead() }},
		{"chips_busy", "The number of its chips that are busy.", func(s slice) any { return s.GetChipsBusy() }},
	}, append(usageFields[slice](), []Field[slice]{
		{"condition", "Its [condition](glossary.md#states-of-a-slice), which tables show as `STATE`.",
			func(s slice) any { return vocab.Word(s.GetCondition()) }},
		{"ready", "Whether `fleetctl check --free` would pass. Null with `--at`.",
			func(s slice) any { return s.Ready }},
		{"cordoned", "Whether it or one of its hosts is cordoned.", func(s slice) any { return s.Cordoned }},
		{"preemptible", "Whether the cloud may preempt it.", func(s slice) any { return s.Preemptible }},
		{"users", "The users whose jobs hold its chips.", sliceUsers},
		cordonField[slice](),
	}...)...),
}

func sliceNote(s slice) string {
	if c := s.GetCordon(); c != nil {
		return briefCordon(c)
	}
	return handling.SliceMark(s)
}

// sliceUsers is null if the aggregator is too old to list them. An empty list would say that nobody holds the slice.
func sliceUsers(s slice) any {
	if s.Preemptible == nil {
		return nil
	}
	return array(s.GetUsers())
}

func wrap(s slice) any {
	if g := grid.GeometryOf(s.GetGeometry()); g.WrapKnown {
		return g.Wrap
	}
	return nil
}

func twisted(s slice) any {
	if wrap(s) == nil {
		return nil
	}
	return s.GetGeometry().GetTwisted()
}

// ChipsOK formats how many chips are ok out of those expected, in the fault colour if any is dead.
func ChipsOK(ok, dead, expected uint32) string {
	count := fmt.Sprintf("%d/%d", ok, expected)
	if dead > 0 {
		return theme.Fault(count)
	}
	return count
}
