package command

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/internal/present/ticket"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (a *app) reliability() *cobra.Command {
	var since, until string
	cmd := &cobra.Command{
		Use:   "reliability [SLICE]",
		Short: "List the machines that fail most",
		Long: `List the machines that had a fault, the worst first, with their downtime and the
mean time between failures. Outages within 15 min of each other are one fault. Preemptions,
maintenance, clean stops, faults of many hosts at once, and being a suspect are not counted.
A machine is unreliable after 3 faults in 24 h, or 2 in 14 days that are at least 2 h apart.`,
		Example: `  fleetctl reliability
  fleetctl reliability train --since 90d -o wide
  fleetctl reliability -o json | jq -r '.[] | select(.unreliable) | .host'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			period, err := a.period(since, until, time.Local)
			if err != nil {
				return err
			}
			if period.Since.After(time.Now().Add(clockSkew)) {
				return usageError("--since: %s is in the future", period.Since.Text())
			}
			answers, err := gather(cmd.Context(), a, askReliability(&fleetv1.GetReliabilityRequest{
				Slice: firstArg(args),
				Since: timestampOrNil(period.Since),
				Until: timestampOrNil(period.Until),
			}))
			if err != nil {
				return err
			}
			reply, clusters := mergeReliability(answers)
			return a.printReliability(firstArg(args), reply, clusters)
		},
	}
	periodFlags(cmd.Flags(), &since, &until, " (default 30d before the end)")
	return cmd
}

// askReliability asks for the ranking. If the slice that is named is really a host, the error says what to run instead.
func askReliability(request *fleetv1.GetReliabilityRequest) question[*fleetv1.GetReliabilityResponse] {
	return func(c client.Client, ctx context.Context) (*fleetv1.GetReliabilityResponse, error) {
		reply, err := c.Reliability(ctx, request)
		if !client.IsNotFound(err) {
			return reply, err
		}
		hosts, _ := c.Hosts(ctx, "") // if this fails, there is only no hint
		for _, host := range hosts {
			if host.GetName() == request.GetSlice() && ticket.ShellSafe(host.GetName(), host.GetSlice()) {
				const format = "%s is a host, not a slice; run fleetctl reliability %s, " +
					"or fleetctl incidents --host %[1]s --since 30d"
				return nil, client.NotFound(fmt.Sprintf(format, host.GetName(), host.GetSlice()))
			}
		}
		return nil, err
	}
}

// printReliability puts the period and the totals around a table, and on standard error with the other formats.
func (o output) printReliability(slice string, reply *fleetv1.GetReliabilityResponse, clusters listing.Clusters) error {
	heading := listing.ReliabilityHeading(slice, reply, time.Local)
	machines := listing.Reliability(time.Local).In(clusters)
	if !o.isTable() {
		footer := listing.ReliabilityFooter(slice, reply, math.MaxInt)
		for _, line := range slices.Concat(heading, footer) {
			fmt.Fprintln(o.messages, "fleetctl:", line)
		}
		return printList(o, machines, reply.GetMachines(), "")
	}
	lines := slices.Concat(heading, []string{""})
	if len(reply.GetMachines()) > 0 {
		lines = slices.Concat(lines, machines.Table(reply.GetMachines(), o.format == formatWide), []string{""})
	}
	return o.print(append(lines, listing.ReliabilityFooter(slice, reply, o.textWidth())...))
}
