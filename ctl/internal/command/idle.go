package command

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (a *app) idle() *cobra.Command {
	atLeast := 30 * time.Minute
	cmd := &cobra.Command{
		Use:   "idle [SLICE]",
		Short: "List the slices that do no work, and the chip-hours lost",
		Long: `List the slices that are free, or held by a process that does nothing, the most chip-hours
first. Only time that an aggregator watched is counted, so the true figures may be higher.
A slice that fleetctl check would not pass is marked as not usable.`,
		Example: `  fleetctl idle --for 2h
  fleetctl idle --for 0 -o json | jq -r '.[] | select(.activity == "free" and .usable) | .slice'`,
		Args: cobra.MaximumNArgs(1),
		// In a config file, the key "for" is the duration of a silence, so it must not apply here.
		Annotations: map[string]string{commandLineOnly: "for"},
		RunE: func(cmd *cobra.Command, args []string) error {
			type reply = *fleetv1.ListIdleResponse
			answers, err := gather(cmd.Context(), a, func(c client.Client, ctx context.Context) (reply, error) {
				return c.Idle(ctx, firstArg(args), atLeast)
			})
			if err != nil {
				return err
			}
			defer a.unchecked(notesOf(answers, reply.GetUnchecked))
			idle, clusters := mergeRows(answers, reply.GetSlices, func(a, b *fleetv1.IdleSlice) int {
				return cmp.Compare(b.GetChipHours(), a.GetChipHours())
			})
			l, none := listing.Idle.In(clusters), "No slice is known to be idle."
			if a.isTable() && len(idle) > 1 {
				return a.print(append(l.Table(idle, a.format == formatWide), "", listing.IdleTotals(idle)))
			}
			if atLeast > 0 {
				none = "No slice is known to have been idle for " + model.Duration(atLeast).String() +
					"; --for 0 lists all that are idle now."
			}
			return printList(a.output, l, idle, none)
		},
	}
	durationFlag(cmd.Flags(), &atLeast, "for", "list only those that have been idle for this `duration` (default 30m)")
	return cmd
}
