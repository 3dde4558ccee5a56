package command

import (
	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (a *app) ps() *cobra.Command {
	return &cobra.Command{
		Use:   "ps [SLICE]",
		Short: "List the processes that hold chips, and mark leftover ones",
		Long: `List the processes that hold chips, with one row for those that are alike. A leftover process
does no work, and its job has ended on the other hosts, was launched again without it, or has done
nothing for half an hour. -o wide adds pids and pods; JSON and CSV have every host and pid.`,
		Example: "  fleetctl ps\n  fleetctl ps train -o json | jq '.[] | select(.leftover) | .processes[]'",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			answers, err := gather(cmd.Context(), a, withArgument(client.Client.Holders, firstArg(args)))
			if err != nil {
				return err
			}
			type reply = *fleetv1.ListHoldersResponse
			defer a.unchecked(notesOf(answers, reply.GetUnchecked))
			groups, clusters := mergeRows(answers, reply.GetGroups, bySlice((*fleetv1.HolderGroup).GetSlice))
			return printList(a.output, listing.Holders.In(clusters), groups, "No process is known to hold a chip.")
		},
	}
}
