package command

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/timechart"
	"github.com/fleetmon/fleetmon/internal/present/timeline"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (a *app) history() *cobra.Command {
	var since, until string
	var step time.Duration
	var ascii bool
	cmd := &cobra.Command{
		Use:   "history SLICE|HOST",
		Short: "Chart a slice's or host's duty and memory over time",
		Long: `Chart the duty and memory of a slice or host, and the power and temperature of Spyre cards,
with its runs and incidents. It also works for one that is no longer in the fleet. Write
SLICE/HOST if a name is not unique.
Dots mark a time without readings, which is null in JSON. Times are in your time zone, and UTC in JSON.`,
		Example: `  fleetctl history train
  fleetctl history train-w-5 --since 02:00 --until 03:00
  fleetctl history train --since 7d --step 1h -o csv > train.csv`,
		Args: exactArgs("SLICE|HOST"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("step") && step < time.Second {
				return usageError("--step: must be at least 1s")
			}
			period, err := a.period(since, until, time.Local)
			if err != nil {
				return err
			}
			if period.Since.After(time.Now().Add(clockSkew)) {
				return usageError("--since: %s is in the future", period.Since.Text())
			}
			request := &fleetv1.GetSeriesRequest{
				Name:  args[0],
				Since: timestampOrNil(period.Since),
				Until: timestampOrNil(period.Until),
			}
			if step > 0 {
				request.Step = durationpb.New(step)
			}
			ask := withArgument(client.Client.Series, request)
			series, err := readOne(cmd.Context(), a, strconv.Quote(args[0]), ask)
			if err != nil {
				return withLocalTimes(err)
			}
			return a.printSeries(series, ascii)
		},
	}
	flags := cmd.Flags()
	periodFlags(flags, &since, &until, " (default 1h before the end)")
	durationFlag(flags, &step, "step",
		"give the mean of each `duration`, such as 10s or 1h (default one that suits the period)")
	asciiFlag(cmd, &ascii)
	return cmd
}

func (a *app) printSeries(series *fleetv1.GetSeriesResponse, ascii bool) error {
	// The notes come last, where a tall chart does not push them off the screen.
	defer a.printNotes(timeline.Notes(series, time.Local), time.Local)
	if !a.isTable() || len(series.GetPoints()) == 0 {
		return printList(a.output, listing.Points, series.GetPoints(), "No readings in that period.")
	}
	terminal := theme.Terminal{ASCII: a.prepareToDraw(ascii)}
	lines := timechart.Draw(series, timechart.Options{Width: a.width(), Zone: time.Local, Wide: a.format == formatWide})
	return a.print([]string{terminal.Adapt(strings.Join(lines, "\n"))})
}
