package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/textreport"
	"github.com/fleetmon/fleetmon/internal/config/settings"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const noIncidents = "No open incidents."

func (a *app) alerts() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alerts [SLICE]",
		Short: "List open incidents, or test the receivers",
		Long: `List open incidents, the most severe first, including silenced ones. -o wide adds
the evidence, the next step and the runbook. For a slice named test, write: alerts -- test`,
		Example: "  fleetctl alerts train -o wide\n  fleetctl alerts -o json | jq '.[] | select(.silenced | not)'",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			answers, err := gather(cmd.Context(), a, withArgument(client.Client.Incidents, firstArg(args)))
			if err != nil {
				return err
			}
			incidents, clusters := mergeRows(answers, wholeReply, mostSevereFirst)
			if a.format == formatWide && len(incidents) > 0 {
				return a.print(textreport.Alerts(incidents, clusters, a.width()))
			}
			return printList(a.output, listing.Incidents.In(clusters), incidents, noIncidents)
		},
	}
	cmd.AddCommand(a.alertsTest())
	return cmd
}

func mostSevereFirst(a, b *fleetv1.Incident) int {
	return cmp.Or(
		cmp.Compare(b.GetSeverity(), a.GetSeverity()),
		a.GetStartedAt().AsTime().Compare(b.GetStartedAt().AsTime()),
	)
}

func (a *app) alertsTest() *cobra.Command {
	return &cobra.Command{
		Use:   "test [RECEIVER]",
		Short: "Send a test notification to each receiver",
		Long: `Have the aggregator send a real test notification to each receiver, or to one, and show what
came back. It can take half a minute. Exit 1 if any failed, or if there is no receiver.`,
		Example: "  fleetctl alerts test\n  fleetctl alerts test on-call -o json",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return exactArgs("[RECEIVER]")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			// A test pages real people, so it goes to several clusters only if the command line names them.
			if len(a.chosen) > 1 && a.origins.Source(cmd.Flags().Lookup("context")) != settings.FromFlag {
				const format = "this sends real notifications; choose from %s with --context, or give --context all"
				return usageError(format, strings.Join(a.chosenNames(), ", "))
			}
			answers, err := gather(cmd.Context(), a, testReceivers(firstArg(args)))
			if err != nil {
				return err
			}
			trials, clusters := mergeRows(answers, wholeReply, byCluster)
			if err := printList(a.output, listing.Trials.In(clusters), trials, ""); err != nil {
				return err
			}
			failed := 0
			for _, trial := range trials {
				if !trial.GetDelivered() {
					failed++
				}
			}
			if failed > 0 {
				return fmt.Errorf("%d of %s failed", failed, vocab.Count(len(trials), "receiver"))
			}
			return nil
		},
	}
}

func testReceivers(receiver string) question[[]*fleetv1.Trial] {
	return func(c client.Client, ctx context.Context) ([]*fleetv1.Trial, error) {
		trials, err := c.TestReceivers(ctx, receiver)
		if err == nil && len(trials) == 0 {
			err = errors.New("the aggregator has no receiver, so nobody is notified of incidents")
		}
		return trials, err
	}
}
