package command

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/podmap"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/accel/spyre"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// fewHosts is the largest slice for which the table under the map also lists the healthy hosts.
const fewHosts = 16

func (a *app) podMap() *cobra.Command {
	var atText string
	cmd := &cobra.Command{
		Use:   "map [SLICE]",
		Short: "Draw a slice's chips by their coordinates",
		Long: `Draw a slice, or else the worst one: z-planes side by side, x to the right and y
down, with gaps between hosts and lines between cubes. The hosts are listed below. For
a large slice, only those with a problem are listed, unless -o wide is given.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			at, err := a.at(atText)
			if err != nil {
				return err
			}
			frame, err := a.frameToDraw(cmd.Context(), firstArg(args), at)
			if err != nil {
				return err
			}
			m := podmap.New(frame)
			if m == nil && at != nil {
				return errors.New("there is no slice to draw; none was known at that time")
			}
			if m == nil {
				return errors.New("there is no slice to draw; no host has reported yet")
			}
			positions := make([]int, len(m.Positions))
			for i := range positions {
				positions[i] = i
			}
			switch a.format {
			case formatJSON:
				return a.printMapJSON(m, positions)
			case formatCSV:
				return listing.Cells(m).From(a.cluster).WriteCSV(a.out, positions)
			default:
				picture := m.Draw(a.width(), math.MaxInt)
				if !m.Geometry.Known() && slices.ContainsFunc(frame.GetChips(), isSpyreCard) {
					const text = "no map: Spyre cards have no coordinates; fleetctl top draws them by PCIe switch"
					picture = []string{theme.Faint(text)}
				}
				hosts := a.hostsUnderMap(frame.GetHosts())
				return a.print(slices.Concat([]string{m.Title(), ""}, picture, []string{""}, hosts))
			}
		},
	}
	atFlag(cmd, &atText)
	return cmd
}

func isSpyreCard(chip *fleetv1.Chip) bool { return chip.GetKind() == spyre.Kind }

// frameToDraw fetches the frame of the slice that is named, or else that of the worst slice of all chosen clusters.
func (a *app) frameToDraw(
	ctx context.Context, slice string, at *timestamppb.Timestamp,
) (*fleetv1.WatchResponse, error) {
	var frame *fleetv1.WatchResponse
	var err error
	if slice == "" {
		frame, err = a.worstFrame(ctx, at)
	} else {
		frame, err = readOne(ctx, a, named("slice", slice), askForFrame(slice, at))
	}
	a.describePast(frame.GetOverview().GetPast())
	return frame, err
}

func (a *app) worstFrame(ctx context.Context, at *timestamppb.Timestamp) (*fleetv1.WatchResponse, error) {
	answers, urgency, err := a.gatherFrames(ctx, "", at)
	if err != nil {
		return nil, err
	}
	// A frame lists its worst slice first.
	rank := func(answer client.Answer[*fleetv1.WatchResponse]) []int {
		all := answer.Reply.GetSlices()
		if len(all) == 0 {
			return nil
		}
		return []int{urgency[all[0]], int(all[0].GetChipsExpected())}
	}
	worst := slices.MaxFunc(answers, func(a, b client.Answer[*fleetv1.WatchResponse]) int {
		return slices.Compare(rank(a), rank(b))
	})
	a.useCluster(worst.Name)
	return worst.Reply, nil
}

func (a *app) hostsUnderMap(hosts []*fleetv1.Host) []string {
	wide := a.format == formatWide
	table := listing.Hosts.Without("SLICE", "DUTY", "MEMORY", "INSTANCE", "AGENT")
	hosts, unhealthy := podmap.WorstFirst(hosts)
	if wide || len(hosts) <= fewHosts || unhealthy == len(hosts) {
		return table.Table(hosts, true)
	}
	var lines []string
	if unhealthy > 0 {
		lines = table.Table(hosts[:unhealthy], true)
	}
	healthy := vocab.Count(len(hosts)-unhealthy, "host")
	return append(lines, theme.Faint(healthy+" without a problem; -o wide lists all"))
}

// mapJSON is the JSON output of map. The comments on its fields go into docs/reference/json.md.
type mapJSON struct {
	// The slice's name.
	Slice string `json:"slice"`
	// Its size in chips.
	Shape *grid.Vector `json:"shape"`
	// The size of one host's share of it.
	Block *grid.Vector `json:"block"`
	// Three booleans, which say whether each axis wraps around.
	Wrap *[3]bool `json:"wrap"`
	// Whether it is a twisted torus.
	Twisted *bool `json:"twisted"`
	// The positions at which a host should be, and none is known.
	Holes []grid.Vector `json:"holes"`
	// A [cell](#cell) for each chip's position.
	Cells json.RawMessage `json:"cells"`
	// The slice's condition.
	Condition string `json:"condition"`
	// The name of its cluster. The key is there only with contexts.
	Cluster string `json:"cluster,omitempty"`
}

func (a *app) printMapJSON(m *podmap.Map, positions []int) error {
	cells, err := listing.Cells(m).JSON(positions)
	if err != nil {
		return err
	}
	object := mapJSON{
		Slice:     m.Slice.GetName(),
		Condition: vocab.Word(m.Slice.GetCondition()),
		Holes:     []grid.Vector{},
		Cells:     cells,
		Cluster:   a.cluster,
	}
	if m.Geometry.Known() {
		object.Shape, object.Block = &m.Geometry.Shape, &m.Geometry.Block
	}
	if m.Geometry.WrapKnown {
		object.Wrap, object.Twisted = &m.Geometry.Wrap, &m.Geometry.Twisted
	}
	for _, hole := range m.Slice.GetHoles() {
		object.Holes = append(object.Holes, grid.VectorOf(hole))
	}
	return a.printJSON(object)
}
