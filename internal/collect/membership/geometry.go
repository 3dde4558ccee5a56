package membership

import (
	"cmp"
	"fmt"

	"github.com/fleetmon/fleetmon/internal/accel/tpu"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	"github.com/fleetmon/fleetmon/internal/transport"
)

func resolveGeometry(env tpuEnv, o Overrides, accelerator tpu.Accelerator, chipsOnHost int) (grid.Geometry, error) {
	block, err := statedBlock(env)
	if err != nil {
		return grid.Geometry{}, err
	}
	shape, err := statedShape(env, block)
	if o.Topology != "" {
		given, givenErr := grid.ParseShape(o.Topology)
		if givenErr != nil {
			return grid.Geometry{}, fmt.Errorf("--topology: %w", givenErr)
		}
		if given != shape {
			env = nil // its wrap and twist describe another shape
		}
		shape, err = given, nil
	}
	if err != nil {
		return grid.Geometry{}, err
	}
	if shape == (grid.Vector{}) && accelerator.Generation != nil {
		shape, _ = accelerator.DefaultShape()
	}
	if shape == (grid.Vector{}) {
		return grid.Geometry{}, nil
	}
	if o.AcceleratorType != "" && accelerator.Chips != shape.Volume() {
		return grid.Geometry{}, fmt.Errorf("--accelerator-type: %s has %d chips, but the shape %s has %d",
			o.AcceleratorType, accelerator.Chips, shape.Shape(), shape.Volume())
	}

	g := grid.Geometry{Shape: shape, Block: cmp.Or(block, tpu.DefaultBlock(shape, chipsOnHost))}
	g.Wrap, g.WrapKnown, err = env.booleans("WRAP", "TPU_TOPOLOGY_WRAP")
	if err != nil {
		return grid.Geometry{}, err
	}
	if !g.WrapKnown && accelerator.Generation != nil {
		g.Wrap, g.WrapKnown = accelerator.DefaultWrap(shape)
	}
	twist, _, err := env.booleans("ALT", "TPU_TOPOLOGY_ALT")
	if err != nil {
		return grid.Geometry{}, err
	}
	g.Twisted = twist[0]
	if err := g.Check(); err != nil {
		return grid.Geometry{}, err
	}
	if g.Block.Volume() > transport.MaxChips {
		return grid.Geometry{}, fmt.Errorf("a host block of %s has more than %d chips",
			g.Block.Shape(), transport.MaxChips)
	}
	return g, nil
}

func statedBlock(env tpuEnv) (grid.Vector, error) {
	return env.shape("CHIPS_PER_HOST_BOUNDS", "TPU_CHIPS_PER_HOST_BOUNDS")
}

// chipsWithoutShape is how many chips a host should have when its slice's shape is missing or makes no sense.
// It is 0 if that cannot be told either.
func chipsWithoutShape(env tpuEnv, accelerator tpu.Accelerator, chipsSeen int) int {
	const usualChips = 4
	count := min(accelerator.Chips, usualChips)
	block, _ := statedBlock(env) // zero if it is garbled
	_, contradicted := statedShape(env, block)
	if block.Volume() > 0 && contradicted == nil {
		count = block.Volume()
	}
	// A count below the chips that are present would be taken as the operator's permission for the others to fail.
	if count < chipsSeen || count > transport.MaxChips {
		return 0
	}
	return count
}

// statedShape is the shape that tpu-env gives, outright or as hosts times chips.
func statedShape(env tpuEnv, block grid.Vector) (grid.Vector, error) {
	stated, err := env.shape("TOPOLOGY", "TPU_TOPOLOGY")
	if err != nil {
		return grid.Vector{}, err
	}
	hostKeys := []string{"HOST_BOUNDS", "TPU_HOST_BOUNDS"}
	if key, _ := env.first(hostKeys...); key == "" || block == (grid.Vector{}) {
		// Processes tile the slice too, though they need not be hosts.
		hostKeys = []string{"TPU_PROCESS_BOUNDS"}
		block, err = env.shape("TPU_CHIPS_PER_PROCESS_BOUNDS")
		if err != nil {
			return grid.Vector{}, err
		}
	}
	hosts, err := env.shape(hostKeys...)
	if err != nil {
		return grid.Vector{}, err
	}
	// The bounds come first: they give the order of the axes that libtpu numbers by.
	bounds := hosts.Mul(block)
	if bounds.Volume() != stated.Volume() && bounds.Volume() != 0 && stated.Volume() != 0 {
		return grid.Vector{}, fmt.Errorf("tpu-env: the topology is %s, but the bounds make %s; set --topology",
			stated.Shape(), bounds.Shape())
	}
	return cmp.Or(bounds, stated), nil
}
