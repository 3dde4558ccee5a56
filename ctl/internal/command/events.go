package command

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (a *app) events() *cobra.Command {
	request := &fleetv1.ListEventsRequest{}
	var follow bool
	var since, until string
	cmd := &cobra.Command{
		Use:   "events [SLICE]",
		Short: "List what happened",
		Long: `List what happened, the oldest first: how incidents opened, changed and ended, and other
events, such as reboots. It also works for a slice or host that is no longer in the fleet.
Times are UTC, also in --since and --until unless they name a zone.

--follow fails if no aggregator answers at first. After that it waits out a restart, and misses
nothing. If it moves to another aggregator of --server, times may step back, and an event that the
two aggregators date more than 10s apart may show twice.`,
		Example: `  fleetctl events train --since 2h
  fleetctl events --host train-w-5 --kind HostRebooted --since 02:00 --until 03:00
  fleetctl events --follow --since 0 -o json | jq .summary`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Slice = firstArg(args)
			if follow && until != "" {
				return usageError("--follow has no end, so it cannot be used with --until")
			}
			period, err := a.period(since, until, time.UTC)
			if err != nil {
				return err
			}
			request.Since = timestampOrNil(period.Since)
			request.Until = timestampOrNil(period.Until)
			if follow {
				a.printNotes(unknownKinds(request.GetKinds()), time.UTC)
				return a.followEvents(cmd.Context(), request)
			}
			answers, err := gather(cmd.Context(), a, withArgument(client.Client.Events, request))
			if err != nil {
				return err
			}
			type reply = *fleetv1.ListEventsResponse
			defer a.printNotes(append(notesOf(answers, reply.GetNotes), unknownKinds(request.GetKinds())...), time.UTC)
			events, clusters := mergeRows(answers, reply.GetEvents, earliestFirst((*fleetv1.Event).GetTime))
			return printList(a.output, listing.Events.In(clusters), events, "No events.")
		},
	}
	flags := cmd.Flags()
	periodFlags(flags, &since, &until, ", in UTC unless it has a zone (default all that is kept)")
	kindFlag(flags, &request.Kinds, "list only the events of this `kind`, such as ChipDead or HostRebooted")
	flags.StringVar(&request.Host, "host", "", "list only the events of the host with this `name`")
	flags.BoolVarP(&follow, "follow", "f", false,
		"keep printing new events until interrupted; as JSON, one line for each event")
	return cmd
}

// unknownKinds warns of each kind that this release does not know. It only warns, as a newer aggregator may know
// the kind. An aggregator of this release refuses it, but one without history would silently list nothing.
func unknownKinds(kinds []string) (notes []string) {
	known := slices.Concat(incidentKinds, eventKinds)
	for _, kind := range kinds {
		if !slices.ContainsFunc(known, func(other string) bool { return strings.EqualFold(other, kind) }) {
			notes = append(notes, fmt.Sprintf("%q is not a kind that this fleetctl knows; check its spelling", kind))
		}
	}
	return notes
}
