package tpu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetmon/fleetmon/internal/topology/grid"
)

// Accelerator is what an accelerator type such as v5p-128 says.
type Accelerator struct {
	*Generation
	Chips int
}

// ParseAccelerator reads an accelerator type.
func ParseAccelerator(text string) (Accelerator, error) {
	prefix, suffix, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "-")
	gen := find(func(g *Generation) bool { return slices.Contains(g.prefixes, prefix) })
	count, err := strconv.Atoi(suffix)
	switch {
	case gen == nil || err != nil || count < 1:
		return Accelerator{}, fmt.Errorf(
			"%q is not an accelerator type such as v3-8, v4-32, v5litepod-16, v5p-128, v6e-16 or tpu7x-16",
			text,
		)
	case count%gen.countPerChip != 0:
		return Accelerator{}, fmt.Errorf("%q: the number counts cores, two to a chip, so it must be even", text)
	case count/gen.countPerChip > grid.MaxChips:
		return Accelerator{}, fmt.Errorf("%q has more than %d chips", text, grid.MaxChips)
	}
	return Accelerator{gen, count / gen.countPerChip}, nil
}

// IsOfType reports whether an accelerator type is the wanted one, such as v5p-128, or of the wanted generation, such
// as v5p. Any spelling of a generation will do, so v5e-16 is v5litepod-16.
func IsOfType(acceleratorType, wanted string) bool {
	generation, size := splitType(acceleratorType)
	wantedGeneration, wantedSize := splitType(wanted)
	return generation == wantedGeneration && (wantedSize == "" || size == wantedSize)
}

// splitType splits an accelerator type into its generation, always in the same spelling, and the rest from its dash.
func splitType(text string) (generation, size string) {
	text = strings.ToLower(strings.TrimSpace(text))
	generation, _, _ = strings.Cut(text, "-")
	size = text[len(generation):]
	if g := find(func(g *Generation) bool { return slices.Contains(g.prefixes, generation) }); g != nil {
		generation = g.Kind
	}
	return generation, size
}

// Type is the accelerator type of a slice of this many chips.
func (g *Generation) Type(chips int) string {
	return fmt.Sprintf("%s-%d", g.prefixes[0], chips*g.countPerChip)
}

var (
	flatShapes = []grid.Vector{
		{1, 1, 1}, {2, 2, 1}, {2, 4, 1}, {4, 4, 1}, {4, 8, 1}, {8, 8, 1},
		{8, 16, 1}, {16, 16, 1}, {16, 32, 1}, {32, 32, 1},
	}
	cubicShapes = []grid.Vector{
		{1, 1, 1}, {2, 2, 1}, {2, 2, 2}, {2, 2, 4}, {2, 4, 4}, {4, 4, 4}, {4, 4, 8}, {4, 4, 12}, {4, 8, 8},
		{8, 8, 8}, {8, 8, 12}, {8, 8, 16}, {8, 16, 16}, {16, 16, 16}, {16, 16, 24},
	}
)

// DefaultShape is the usual shape of the accelerator type. One type can have several
// shapes, so this is used only when nothing else gives one.
func (a Accelerator) DefaultShape() (grid.Vector, bool) {
	shapes := flatShapes
	if a.interconnect == cubic {
		shapes = cubicShapes
	}
	if i := slices.IndexFunc(shapes, func(s grid.Vector) bool { return s.Volume() == a.Chips }); i >= 0 {
		return shapes[i], true
	}
	return grid.Vector{}, false
}

// DefaultWrap says which axes of a shape wrap, where metadata does not.
func (g *Generation) DefaultWrap(shape grid.Vector) (wrap [3]bool, known bool) {
	for axis, side := range shape {
		switch g.interconnect {
		case cubic:
			wrap[axis] = slices.Min(shape[:]) >= grid.CubeSide
		case flatWrapsAt16:
			wrap[axis] = side == 16
		case flatUnknownWrap:
			return wrap, false
		}
	}
	return wrap, true
}

// DefaultBlock is one host's share of a shape, where metadata does not say.
// A 2x4 slice is one host or two, which only the host's own chips can tell.
func DefaultBlock(shape grid.Vector, chipsOnHost int) grid.Vector {
	if shape.Volume() == 1 || shape == (grid.Vector{2, 4, 1}) && chipsOnHost > 4 {
		return shape
	}
	return grid.Vector{2, 2, 1}
}
