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

var usageGroupings = []string{"user", "job", "slice", "type", "day", "cause"}

func (a *app) usage() *cobra.Command {
	request := &fleetv1.GetUsageRequest{By: "user"}
	var since, until string
	cmd := &cobra.Command{
		Use:   "usage [SLICE]",
		Short: "Show where the chip-hours of a period went",
		Long: `Show where the chip-hours went. Each is busy, idle (held, doing nothing), stalled, fault (its
slice could not work), preempted, free or unwatched (no data). Repeated steps count as busy.
The period is widened to whole hours. Costs show if the aggregator's config file has prices.
The table gives each part as a share of its row, and -o wide gives it in hours.`,
		Example: `  fleetctl usage --since 30d --by slice
  fleetctl usage train --by cause
  fleetctl usage --user ada --by job --since 2026-01-01 --until 2026-02-01 -o csv`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			period, err := a.period(since, until, time.Local)
			if err != nil {
				return err
			}
			request.Slice = firstArg(args)
			request.Since = timestampOrNil(period.Since)
			request.Until = timestampOrNil(period.Until)
			request.TimeZone = localZoneName()
			answers, err := gather(cmd.Context(), a, withArgument(client.Client.Usage, request))
			if err != nil {
				return err
			}
			return a.printUsage(request, mergeUsage(request.GetBy(), answers))
		},
	}
	flags := cmd.Flags()
	periodFlags(flags, &since, &until, " (default 7d before the end)")
	flags.StringVar(&request.User, "user", "", "count only the time of the user with this `name`")
	groupings := strings.Join(usageGroupings, ", ")
	flags.Func("by", "show one row for each `group`: "+groupings+" (default user)", func(text string) error {
		request.By = strings.ToLower(text)
		if !slices.Contains(usageGroupings, request.By) {
			return fmt.Errorf("want one of %s", groupings)
		}
		return nil
	})
	return cmd
}

// printUsage puts the period above a table, and on standard error with the other formats.
func (o output) printUsage(request *fleetv1.GetUsageRequest, reply listing.UsageReport) error {
	defer o.printNotes(reply.GetNotes(), time.Local)
	heading := listing.UsageHeading(request, reply, time.Local)
	if o.isTable() && len(reply.GetRows()) > 0 {
		table := listing.UsageTable(request.GetBy(), reply, o.format == formatWide, o.width())
		return o.print(slices.Concat(heading, []string{""}, table))
	}
	for _, line := range heading {
		fmt.Fprintln(o.messages, "fleetctl:", line)
	}
	const none = "No chip-hours are on record for that period."
	return printList(o, listing.Usage(reply), reply.GetRows(), none)
}
