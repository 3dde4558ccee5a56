package command

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const noHosts = "No host has reported yet."

func (a *app) hosts() *cobra.Command {
	return listAtCommand(a, listing.Hosts, client.Client.HostsAt, noHosts, &cobra.Command{
		Use:   "hosts [SLICE]",
		Short: "List hosts, with their condition and position in the slice",
		Long: `List hosts, including those that a slice should have and that have never reported.
POSITION is the lowest coordinate of the host's chips; a ~ marks a guess. LAST REPORT is how
long ago the host reported.`,
		Example: `  fleetctl hosts -o json | jq -r '.[] | select(.state == "lost") | .name'
  fleetctl hosts train --at 90m`,
	})
}

func (a *app) chips() *cobra.Command {
	const none = "No host has reported a chip."
	return listAtCommand(a, listing.Chips, client.Client.ChipsAt, none, &cobra.Command{
		Use:   "chips [SLICE]",
		Short: "List chips, with their health, coordinates and readings",
		Long:  "List chips. A - is a reading that is missing or stale; a ~ marks a guessed position.",
		Example: `  fleetctl chips train -o json | jq '.[] | select(.health != "ok")'
  fleetctl chips train --at "2026-01-02 02:14"`,
	})
}

// placed is a host or a chip.
type placed[T any] interface {
	*T
	GetSlice() string
	GetCoordSource() fleetv1.CoordSource
}

// listAtCommand completes cmd as a command that takes an optional slice and --at, and lists rows by their slices.
func listAtCommand[T any, P placed[T]](
	a *app,
	l listing.Listing[*T],
	fetch func(client.Client, context.Context, string, *timestamppb.Timestamp) (client.Rows[*T], error),
	ifEmpty string,
	cmd *cobra.Command,
) *cobra.Command {
	var atText string
	atFlag(cmd, &atText)
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		at, err := a.at(atText)
		if err != nil {
			return err
		}
		answers, err := gather(cmd.Context(), a, func(c client.Client, ctx context.Context) (client.Rows[*T], error) {
			list, err := fetch(c, ctx, firstArg(args), at)
			return list, explainAtError(at, err)
		})
		if err != nil {
			return err
		}
		describePasts(a.output, answers)
		sliceOf := func(row *T) string { return P(row).GetSlice() }
		rows, clusters := mergeRows(answers, client.Rows[*T].GetRows, bySlice(sliceOf))
		err = printList(a.output, l.In(clusters), rows, emptyViewMessage(ifEmpty, answers[0].Reply.Past))
		isGuessed := func(row *T) bool { return P(row).GetCoordSource() == fleetv1.CoordSource_COORD_SOURCE_GUESSED }
		if err == nil && a.isTable() && slices.ContainsFunc(rows, isGuessed) {
			a.say(readout.GuessMark, "marks a position that is guessed until a job runs.")
		}
		return err
	}
	return cmd
}
