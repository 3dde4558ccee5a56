package incident

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/grid"
	"github.com/fleetmon/fleetmon/internal/health"
	"github.com/fleetmon/fleetmon/internal/inventory"
	"github.com/fleetmon/fleetmon/internal/topology"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// facts is what was known of one subject when its incident opened.
type facts struct {
	host     string
	index    int // of the chip
	onset    inventory.Mark
	summary  string // for an incident with no other subject
	evidence []string
	// cube is empty unless the host is known to be in a cube of cubeHosts hosts.
	cube      string
	cubeHosts int
}

func recordChip(c health.Clock, s subject) facts {
	host, slot := s.host, s.slot
	_, reason := c.Chip(host, slot)
	f := facts{host: host.Name, index: slices.Index(host.Slots, slot), onset: cmp.Or(slot.Missing.Onset, slot.NodeMissing.Onset, slot.Mute.Onset, slot.Condemned.Onset)}
	if slot.Address == "" {
		onBus := len(slices.DeleteFunc(slices.Clone(host.Slots), func(s *inventory.Slot) bool { return s.Chip == nil || s.Virtual }))
		f.summary = fmt.Sprintf("%s has only %d of its %d chips", host.Name, onBus, host.Physical())
		f.evidence = []string{fmt.Sprintf("%s, up for %d min: a chip is %s, and was never seen", introduce(host), int(host.Uptime.Minutes()), reason)}
	} else {
		f.summary = fmt.Sprintf("chip %d (%s) on %s is dead: %s", f.index, slot.Address, host.Name, reason)
		f.evidence = []string{fmt.Sprintf("%s, chip %d: %s at %s", introduce(host), f.index, slot.Kind, slot.Address)}
	}
	f.evidence = slices.Concat(f.evidence, blockOf(host), chipIn(host, f.index))
	if slot.Holder != nil {
		f.evidence = append(f.evidence, heldBy(slot.Holder))
	}
	return f
}

func recordHost(c health.Clock, s subject) facts {
	host := s.host
	f := facts{host: host.Name, onset: host.Mark(), summary: host.Name + " has stopped reporting"}
	sign := "silent, with no goodbye,"
	if host.Report.GetGoodbye() {
		f.summary = "the agent on " + host.Name + " stopped while its slice runs on"
		sign = "stopped"
	}
	f.evidence = []string{
		fmt.Sprintf("%s: %s since %s (%s)", introduce(host), sign, host.LastHeard.UTC().Format(time.RFC3339), c.Now.Sub(host.LastHeard).Round(time.Second)),
	}
	f.evidence = append(f.evidence, blockOf(host)...)
	for _, holder := range host.Report.GetHolders() {
		f.evidence = append(f.evidence, heldBy(holder))
	}
	if g := host.Slice.Geometry; host.Placement.Known() && g.HasCubes() {
		f.cube = grid.CubeOf(g.Chip(host.Placement.Block, 0)).String()
		f.cubeHosts = grid.CubeSide * grid.CubeSide * grid.CubeSide / g.Block.Volume()
	}
	return f
}

func summarizeChips(all []facts) string {
	if len(all) == 1 {
		return all[0].summary
	}
	return fmt.Sprintf("%d chips are dead on %s", len(all), listHosts(all))
}

func summarizeHosts(all []facts) string {
	first := all[0]
	switch {
	case len(all) == 1:
		return first.summary
	case len(all) == first.cubeHosts && !slices.ContainsFunc(all, func(f facts) bool { return f.cube != first.cube }):
		return fmt.Sprintf("all %d hosts of cube %s have stopped reporting", len(all), first.cube)
	default:
		return fmt.Sprintf("%d hosts have stopped reporting: %s", len(all), listHosts(all))
	}
}

func listHosts(all []facts) string {
	const shown = 3
	names := make([]string, len(all))
	for i, f := range all {
		names[i] = f.host
	}
	if names = slices.Compact(names); len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func introduce(host *inventory.Host) string {
	if host.Worker == topology.None {
		return host.Name
	}
	return fmt.Sprintf("%s (worker %d)", host.Name, host.Worker)
}

func heldBy(holder *fleetv1.Holder) string {
	text := fmt.Sprintf("held by %s, pid %d", cmp.Or(strings.TrimSpace(holder.GetProgram()+" "+holder.GetScript()), "an unnamed process"), holder.GetPid())
	if holder.GetUser() != "" {
		text += ", user " + holder.GetUser()
	}
	if holder.GetPod() != "" {
		text += ", pod " + holder.GetPodNamespace() + "/" + holder.GetPod()
	}
	return text
}

// blockOf says where a host sits. A guess is left out: in a page it would be taken for a fact.
func blockOf(host *inventory.Host) []string {
	if !host.Slice.Geometry.Known() {
		return nil
	}
	if !host.Placement.Known() {
		return []string{"its position is not known until a job shows its device ids"}
	}
	g, block := host.Slice.Geometry, host.Placement.Block
	origin := g.Chip(block, 0)
	text := fmt.Sprintf("block %v to %v of %s", origin, g.Chip(block, g.Block.Volume()-1), g.Shape.Shape())
	if g.HasCubes() {
		text += fmt.Sprintf(", cube %v", grid.CubeOf(origin))
	}
	return []string{text + ", " + knownBy[host.Placement.Source]}
}

var knownBy = map[fleetv1.CoordSource]string{
	fleetv1.CoordSource_COORD_SOURCE_GIVEN:      "by its coordinates file",
	fleetv1.CoordSource_COORD_SOURCE_DRIVER:     "by tpu_driver",
	fleetv1.CoordSource_COORD_SOURCE_RUNTIME:    "by the job's device ids",
	fleetv1.CoordSource_COORD_SOURCE_REMEMBERED: "by its earlier device ids",
	fleetv1.CoordSource_COORD_SOURCE_INFERRED:   "the only one left",
}

// chipIn says where in its block a dead chip sits, as surely as that is known.
func chipIn(host *inventory.Host, index int) []string {
	g := host.Slice.Geometry
	if !host.Placement.Known() || len(host.Slots) != g.Block.Volume() {
		return nil
	}
	if at, ok := vanishedChip(host); ok {
		lines := []string{fmt.Sprintf("the chip is at %v, whose device id vanished", at)}
		if g.WrapKnown {
			lines = append(lines, "it links to "+neighbours(g, at))
		}
		return lines
	}
	if !host.Ranked() {
		return nil
	}
	return []string{fmt.Sprintf("the chip is likely at %v", g.Chip(host.Placement.Block, index))}
}

// vanishedChip finds the one chip of the host's block that the runtime no longer
// lists, if exactly one chip is amiss on the bus too.
func vanishedChip(host *inventory.Host) (at grid.Vector, ok bool) {
	g := host.Slice.Geometry
	amiss := slices.DeleteFunc(slices.Clone(host.Slots), func(s *inventory.Slot) bool { return !s.Amiss() })
	block, inOne := g.BlockHolding(host.Numbers)
	// At the origin, a job on the three chips that are left would show the same ids.
	renumbered := block == 0 && len(host.Numbers) > 0 && slices.Max(host.Numbers) == len(host.Numbers)-1
	if len(amiss) != 1 || !inOne || renumbered || block != host.Placement.Block || len(host.Numbers) != g.Block.Volume()-1 {
		return at, false
	}
	for rank := range g.Block.Volume() {
		if at = g.Chip(block, rank); !slices.Contains(host.Numbers, g.Shape.Index(at)) {
			break
		}
	}
	return at, true
}

func neighbours(g grid.Geometry, chip grid.Vector) string {
	var names []string
	for _, next := range g.Neighbours(chip) {
		names = append(names, next.String())
	}
	return strings.Join(names, " ")
}
