package command

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/charmbracelet/colorprofile"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/top"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// topFlags are the flags of fleetctl top.
type topFlags struct {
	once, ascii, readOnly bool
	at                    string
	author                func() string
}

func (a *app) top() *cobra.Command {
	var flags topFlags
	cmd := &cobra.Command{
		Use:   "top [SLICE]",
		Short: "Watch the whole fleet, live or as it was, and handle its incidents",
		Long: `Watch the fleet, with the worst first. The keys 1 to 6 show slices, incidents, jobs, processes,
events and usage. Enter goes to a slice, a host and a chip, and w says why a job is stuck. Other
keys acknowledge, silence, cordon, copy a ticket and step through time; ? lists them all.

It opens on the slice that you name, or on the only one. With several contexts it shows all
their clusters in one view. Without a terminal, it prints one frame and exits.`,
		Example: `  fleetctl top
  fleetctl top train
  fleetctl top --at 02:14
  fleetctl top --once --ascii >> handover.txt`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			at, err := a.at(flags.at)
			if err != nil {
				return err
			}
			if a.isTable() {
				return a.showTop(cmd.Context(), firstArg(args), at, flags)
			}
			return a.printFrames(cmd.Context(), firstArg(args), at)
		},
	}
	cmd.Flags().BoolVar(&flags.once, "once", false, "print one frame and exit")
	cmd.Flags().BoolVar(&flags.readOnly, "read-only", false, "turn off the keys that acknowledge, silence and cordon")
	flags.author = authorFlag(cmd)
	asciiFlag(cmd, &flags.ascii)
	atFlag(cmd, &flags.at)
	return cmd
}

func asciiFlag(cmd *cobra.Command, ascii *bool) {
	cmd.Flags().BoolVar(ascii, "ascii", false, "draw with ASCII only, as on a terminal whose locale is not UTF-8")
}

func (a *app) showTop(ctx context.Context, slice string, at *timestamppb.Timestamp, flags topFlags) error {
	ascii := a.prepareToDraw(flags.ascii)
	options := top.Options{
		Slice: slice, Zone: time.Local, ZoneName: localZoneName(), Author: flags.author(), ReadOnly: flags.readOnly,
		In: a.in, Out: a.out, Colours: a.colours, ASCII: ascii,
	}
	if at != nil {
		options.At = at.AsTime()
	}
	if !flags.once && a.interactive() {
		return explainAtError(at, top.Run(ctx, a.clusters(), options))
	}
	clusters, err := a.screensOf(ctx, slice, at)
	if err != nil {
		return err
	}
	for i := range clusters {
		clusters[i].SnapshotAt = options.At
	}
	return a.print(top.Print(clusters, options, a.width()))
}

// screensOf fetches one screen of each cluster. A cluster without the slice still counts for the totals and the
// incidents, but some cluster must have it.
func (a *app) screensOf(ctx context.Context, slice string, at *timestamppb.Timestamp) ([]top.Cluster, error) {
	type screen struct {
		frame   *fleetv1.WatchScreenResponse
		noSlice error
	}
	answers, err := gather(ctx, a, func(c client.Client, ctx context.Context) (s screen, err error) {
		s.frame, err = c.Screen(ctx, &fleetv1.WatchScreenRequest{Slice: slice, At: at})
		if _, refused := errors.AsType[client.RequestError](err); refused && slice != "" && len(a.chosen) > 1 {
			s.noSlice = err
			s.frame, err = c.Screen(ctx, &fleetv1.WatchScreenRequest{At: at})
		}
		return s, explainAtError(at, err)
	})
	if err != nil {
		return nil, err
	}
	var clusters []top.Cluster
	var lacking failures
	for _, answer := range answers {
		clusters = append(clusters, top.Cluster{Name: answer.Name, Snapshot: viewmodel.New(answer.Reply.frame)})
		if answer.Reply.noSlice != nil {
			lacking = append(lacking, failure{answer.Name, answer.Reply.noSlice})
		}
	}
	if len(lacking) == len(answers) {
		return nil, lacking
	}
	for _, missing := range a.missing {
		clusters = append(clusters, top.Cluster{Name: missing.cluster, StreamErr: missing.err})
	}
	return clusters, nil
}

// prepareToDraw applies the environment's wishes for a drawing, and reports whether it must be in ASCII.
func (a *app) prepareToDraw(asciiAsked bool) (ascii bool) {
	// By convention, any value of NO_COLOR turns colour off. colorprofile accepts only values that mean true.
	if os.Getenv("NO_COLOR") != "" {
		a.colours = min(a.colours, colorprofile.ASCII)
	}
	return asciiAsked || a.interactive() && theme.ASCIILocale(os.Getenv)
}
