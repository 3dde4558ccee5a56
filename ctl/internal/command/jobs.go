package command

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/textreport"
	"github.com/fleetmon/fleetmon/internal/present/runtext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (a *app) jobs() *cobra.Command {
	request := &fleetv1.ListRunsRequest{}
	var since, until string
	cmd := &cobra.Command{
		Use:   "jobs [SLICE]",
		Short: "List the runs of jobs, and how each ended",
		Long: `List the runs that were running at some time in a period, the latest first. Below a failed
run is its first fault, and whether the job or the infrastructure is to blame. "ended" means no
sign of a fault: fleetmon cannot see exit codes. It also works for a slice that is no longer in
the fleet. Times are in your time zone, and UTC in JSON.`,
		Example: `  fleetctl jobs train --since 7d
  fleetctl jobs --user ada --since 22:00 --until 06:00
  fleetctl jobs --outcome failed -o json | jq -r '.[].suspects[]'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			period, err := a.period(since, until, time.Local)
			if err != nil {
				return err
			}
			period = period.OrLast(runtext.DefaultPeriod, time.Now())
			request.Slice = firstArg(args)
			request.Since = timestampOrNil(period.Since)
			request.Until = timestampOrNil(period.Until)
			answers, err := gather(cmd.Context(), a, withArgument(client.Client.Runs, request))
			if err != nil {
				return err
			}
			type reply = *fleetv1.ListRunsResponse
			defer a.printNotes(notesOf(answers, reply.GetNotes), time.Local)
			runs, clusters := mergeRows(answers, reply.GetRuns, latestFirst((*fleetv1.Run).GetStartedAt))
			if a.isTable() && len(runs) > 0 {
				return a.print(listing.RunTable(runs, clusters, time.Local, a.format == formatWide))
			}
			none := fmt.Sprintf("No runs %s. --since looks further back.", runtext.Selection(request, time.Local))
			return printList(a.output, listing.Runs.In(clusters), runs, none)
		},
	}
	flags := cmd.Flags()
	periodFlags(flags, &since, &until, " (default 24h before the end)")
	flags.StringVar(&request.User, "user", "", "list only the runs of the user with this `name`")
	outcomes := strings.Join(runtext.Outcomes, ", ")
	flags.Func("outcome", "list only the runs with this `outcome`: "+outcomes, func(text string) error {
		request.Outcome = strings.ToLower(text)
		return runtext.CheckOutcome(request.Outcome)
	})
	return cmd
}

func (a *app) job() *cobra.Command {
	return &cobra.Command{
		Use:   "job ID",
		Short: "Show how one run of a job ended, and where it ran",
		Long: `Print one run, running or past: how it ended, the first fault and what followed, what to do,
its hosts with their pods and addresses, and the incidents that affected it. fleetctl jobs lists
the ids, and the start of one is enough. -o wide lists every host of a large run.`,
		Example: "  fleetctl job 7d2e\n  fleetctl job 7d2e -o json | jq -r '.hosts[].pods[]'",
		Args:    exactArgs("ID"),
		RunE: func(cmd *cobra.Command, args []string) error {
			details, err := readOne(cmd.Context(), a, named("run", args[0]), withArgument(client.Client.Run, args[0]))
			if err != nil {
				return err
			}
			a.acceptWholeID(args[0], details.GetRun().GetId())
			defer a.printNotes(details.GetNotes(), time.Local)
			lines := textreport.Run(details, time.Local, a.format == formatWide)
			return printOne(a.output, listing.RunDetails, details, lines)
		},
	}
}
