package command

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const (
	actionsPeriod = 7 * 24 * time.Hour
	noActions     = "No actions are set up. They are listed in the aggregator's config file."
)

func (a *app) actions() *cobra.Command {
	var since, until string
	cmd := &cobra.Command{
		Use:   "actions",
		Short: "List the aggregator's actions, and what they did",
		Long: `List the actions of the aggregator's config file, and below them their runs, the latest first.
An incident that an action skipped is listed too, with the reason. -o wide adds the end of each
run's output. JSON and CSV have only the runs; for the actions themselves, use actions status.`,
		Example: `  fleetctl actions --since 30d
  fleetctl actions -o json | jq '.[] | select(.state == "failed")'
  fleetctl actions test recreate`,
		Args: onlySubcommands,
		RunE: func(cmd *cobra.Command, _ []string) error {
			period, err := a.period(since, until, time.UTC)
			if err != nil {
				return err
			}
			period = period.OrLast(actionsPeriod, time.Now())
			request := &fleetv1.ListActionsRequest{
				Since: timestampOrNil(period.Since), Until: timestampOrNil(period.Until),
			}
			answers, err := gather(cmd.Context(), a, withArgument(client.Client.Actions, request))
			if err != nil {
				return err
			}
			return a.printActions(answers, since != "" || until != "")
		},
	}
	periodFlags(cmd.Flags(), &since, &until, ", in UTC unless it has a zone (default 7d before the end)")
	cmd.AddCommand(a.actionsStatus(), a.actionsTest(), a.actionsResume())
	return cmd
}

func (a *app) printActions(answers []client.Answer[*fleetv1.ListActionsResponse], periodGiven bool) error {
	type reply = *fleetv1.ListActionsResponse
	for _, warning := range notesOf(answers, reply.GetWarnings) {
		defer a.warn(warning)
	}
	none := noActions
	if actions, clusters := mergeRows(answers, reply.GetActions, byCluster); a.isTable() && len(actions) > 0 {
		none = "No action ran in the last 7 days. --since looks further back."
		if periodGiven {
			none = "No action ran in that period. --since looks further back."
		}
		if err := a.print(append(listing.Actions.In(clusters).Table(actions, a.format == formatWide), "")); err != nil {
			return err
		}
	}
	runs, clusters := mergeRows(answers, reply.GetRuns, latestFirst((*fleetv1.ActionRun).GetTime))
	return printList(a.output, listing.ActionRuns.In(clusters), runs, none)
}

func (a *app) actionsStatus() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "List only the actions, and the state of each",
		Long: `List the actions, each in one of four states: ready; dry run; suspended, because it reached its
limit of runs; or blocked, because the aggregator that answers may not act now. RUNS counts an
action's recent runs against its limit.`,
		Example: `  fleetctl actions status -o json | jq -r '.[] | select(.state == "suspended") | .action'`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			answers, err := gather(cmd.Context(), a, withArgument(client.Client.Actions, &fleetv1.ListActionsRequest{}))
			if err != nil {
				return err
			}
			actions, clusters := mergeRows(answers, (*fleetv1.ListActionsResponse).GetActions, byCluster)
			return printList(a.output, listing.Actions.In(clusters), actions, noActions)
		},
	}
}

func (a *app) actionsTest() *cobra.Command {
	request := &fleetv1.TestActionRequest{}
	cmd := &cobra.Command{
		Use:   "test NAME",
		Short: "Show what an action would run, and run nothing",
		Long: `Show the command, variables and input of an action, or the Nodes that it would mark, and
whether it would run. It is tried on each open incident that matches, or else on an example.`,
		Example:     "  fleetctl actions test recreate\n  fleetctl actions test recreate --incident 3f9a",
		Args:        exactArgs("NAME"),
		Annotations: map[string]string{commandLineOnly: "incident"},
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Name = args[0]
			c, err := a.owner(cmd.Context(), listedSubject("action", args[0], actionNames))
			if err != nil {
				return err
			}
			reply, err := c.TestAction(cmd.Context(), request)
			if err != nil {
				return err
			}
			if a.isTable() {
				return a.printText(listing.ActionPreviewLines(reply))
			}
			return printList(a.output, listing.ActionPreviews, reply.GetPreviews(), "")
		},
	}
	cmd.Flags().StringVar(&request.Incident, "incident", "", "try it on the incident with this `id`, open or past")
	return cmd
}

func (a *app) actionsResume() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume NAME",
		Short: "Let an action run again after it was suspended for running too often",
		Long: `End an action's suspension and reset its count of runs, on every aggregator. It does not run for
the incidents that it skipped while suspended. Those that are still open are listed.`,
		Example: "  fleetctl actions resume recreate",
		Args:    exactArgs("NAME"),
	}
	author := authorFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.owner(cmd.Context(), listedSubject("action", args[0], actionNames))
		if err != nil {
			return err
		}
		reply, err := c.ResumeAction(cmd.Context(), args[0], author())
		if err != nil {
			return err
		}
		defer a.warn(reply.GetWarning())
		lines := []string{reply.GetSummary()}
		if skipped := reply.GetSkippedIncidents(); len(skipped) > 0 {
			const format = "It will not run for these incidents, which are still open: %s."
			lines = append(lines, fmt.Sprintf(format, readout.Names(skipped, 20)))
		}
		return printOne(a.output, listing.ResumedAction, reply, lines)
	}
	return cmd
}

func actionNames(ctx context.Context, c client.Client, _ *cobra.Command, _ []string) ([]string, error) {
	reply, err := c.Actions(ctx, &fleetv1.ListActionsRequest{})
	return namesOf(reply.GetActions(), (*fleetv1.Action).GetName), err
}
