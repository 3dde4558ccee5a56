package viewmodel

import (
	"slices"

	"github.com/fleetmon/fleetmon/internal/accel"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Neighbour is a chip that is linked to another, or the position where one should be.
type Neighbour struct {
	// Via names the link: an axis such as "x+", or what two Spyre cards share.
	Via string
	// Place is its coordinates, or a Spyre card's PCI address.
	Place string
	// Host is nil if no host is known to be there.
	Host *Host
	Chip int
	Cell
}

// Neighbours lists the neighbours of the chip with this index in the host sheet. whyNone explains an empty list.
func (s *Snapshot) Neighbours(index int) (list []Neighbour, whyNone string) {
	g := s.Grid.Geometry
	sheet := s.GetSheet().GetChips()
	host := s.SheetHost()
	if host == nil || index >= min(len(sheet), len(host.Cells)) {
		return nil, "the host no longer has this chip"
	}
	chip := sheet[index].GetChip()
	at := grid.VectorOf(chip.GetCoord())
	switch {
	case accel.TraitsOf(chip.GetKind()).PeerTiers:
		return s.peers(host, index), "it is the only card of its host"
	case chip.GetCoord() == nil || !g.Shape.Contains(at):
		return nil, "its position is not known"
	case chip.GetCoordSource() == fleetv1.CoordSource_COORD_SOURCE_GUESSED:
		return nil, "its position is a guess until a job runs"
	}
	for _, next := range g.Neighbours(at) {
		n := Neighbour{Via: direction(g, at, next), Place: next.String(), Cell: s.Grid.Cells[g.Shape.Index(next)]}
		if n.Guessed { // do not name a host on the strength of a guessed position
			n.Cell = Cell{Status: Hole, Guessed: true}
		} else {
			n.Host, n.Chip = s.HostAt(next), g.RankOf(next)
		}
		list = append(list, n)
	}
	return list, "it is the only chip of its slice"
}

// direction names the link from one chip to the next. A twisted link moves along several axes, and is named after the
// axis on which it wraps around.
func direction(g grid.Geometry, from, to grid.Vector) string {
	for axis, name := range []string{"x", "y", "z"} {
		switch step, side := to[axis]-from[axis], g.Shape[axis]; step {
		case 0:
		case 1:
			return name + "+"
		case -1:
			return name + "-"
		case 1 - side:
			return name + "+ wraps"
		case side - 1:
			return name + "- wraps"
		}
	}
	return ""
}

// peers lists the other cards of a Spyre host, the nearest tier first.
func (s *Snapshot) peers(host *Host, index int) (list []Neighbour) {
	sheet := s.GetSheet().GetChips()
	for _, tier := range append(tierNames[:], "unknown") {
		for i, card := range sheet[:min(len(sheet), len(host.Cells))] {
			if i != index && tierOf(sheet[index], card) == tier {
				list = append(list, Neighbour{
					Via:   tier,
					Place: card.GetChip().GetPciAddress(),
					Host:  host,
					Chip:  i,
					Cell:  host.Cells[i],
				})
			}
		}
	}
	return list
}

// tierNames says what the cards of each peer tier share.
var tierNames = [...]string{"same switch", "same NUMA node", "other NUMA node"}

// tierOf names the peer tier of two cards. It is "unknown" if a card's NUMA node is missing, so that a card that was
// never seen is not reported as distant.
func tierOf(a, b *fleetv1.ChipSheet) string {
	onBus := func(c *fleetv1.ChipSheet) *fleetv1.BusChip {
		return &fleetv1.BusChip{PcieSwitch: c.GetPcieSwitch(), NumaNode: numaNode(c)}
	}
	tier := accel.PeerTier(onBus(a), onBus(b))
	if tier > 0 && (numaNode(a) == nil || numaNode(b) == nil) {
		return "unknown"
	}
	return tierNames[tier]
}

func numaNode(c *fleetv1.ChipSheet) *uint32 {
	if c.GetChip() == nil {
		return nil
	}
	return c.GetChip().NumaNode
}

// PeerGroup is the Spyre cards that share a NUMA node and a PCIe switch.
type PeerGroup struct {
	// NUMANode is nil, and Switch empty, where that is not known.
	NUMANode *uint32
	Switch   string
	// Cards holds their indexes in the host sheet.
	Cards []int
}

// PeerGroups groups the cards of the host sheet, ordered by NUMA node.
func (s *Snapshot) PeerGroups() (groups []PeerGroup) {
	node := func(n *uint32) int {
		if n == nil {
			return 1 << 30
		}
		return int(*n)
	}
	for i, card := range s.GetSheet().GetChips() {
		at := slices.IndexFunc(groups, func(p PeerGroup) bool {
			return p.Switch == card.GetPcieSwitch() && node(p.NUMANode) == node(numaNode(card))
		})
		if at < 0 {
			at = len(groups)
			groups = append(groups, PeerGroup{NUMANode: numaNode(card), Switch: card.GetPcieSwitch()})
		}
		groups[at].Cards = append(groups[at].Cards, i)
	}
	slices.SortStableFunc(groups, func(a, b PeerGroup) int { return node(a.NUMANode) - node(b.NUMANode) })
	return groups
}
