package command

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/top"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (a *app) top() *cobra.Command {
	var once bool
	cmd := &cobra.Command{
		Use:   "top [SLICE]",
		Short: "Watch the whole fleet live",
		Long: `Watch open incidents, stalled jobs, all slices, and the map and hosts of one: the one
you name or choose, or else the worst. Without a terminal, print one frame and exit.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			forPeople := a.format == formatTable || a.format == formatWide
			if forPeople && !once && a.interactive() {
				return top.Run(cmd.Context(), a.client, sliceArg(args), a.in, a.out)
			}
			frame, err := a.client.Frame(cmd.Context(), sliceArg(args))
			switch {
			case err != nil:
				return err
			case forPeople:
				return a.print(top.Screen{View: frame, Width: a.width()}.Lines())
			case a.format == formatJSON:
				return a.printFrame(frame)
			default:
				return printList(a.output, listing.Slices, frame.GetSlices(), noHosts)
			}
		},
	}
	cmd.Flags().BoolVar(&once, "once", false, "print one frame and exit")
	return cmd
}

func (a *app) printFrame(frame *fleetv1.WatchResponse) error {
	overview := frame.GetOverview()
	object := struct {
		Aggregator       string          `json:"aggregator"`
		Time             string          `json:"time"`
		Hearing          bool            `json:"hearing"`
		ReportsRefused   uint64          `json:"reports_refused"`
		Alerts           json.RawMessage `json:"alerts"`
		Slices           json.RawMessage `json:"slices"`
		Focus            *string         `json:"focus"`
		Hosts            json.RawMessage `json:"hosts"`
		Chips            json.RawMessage `json:"chips"`
		StalledJobs      json.RawMessage `json:"stalled_jobs"`
		StorageProblem   *string         `json:"storage_problem"`
		FailingReceivers []string        `json:"failing_receivers"`
	}{
		Aggregator: overview.GetAggregator(), Time: overview.GetTime().AsTime().Format(time.RFC3339),
		Hearing: overview.GetHearing(), ReportsRefused: overview.GetReportsRefused(),
		FailingReceivers: append([]string{}, overview.GetFailingReceivers()...),
	}
	if frame.GetFocus() != "" {
		object.Focus = &frame.Focus
	}
	if overview.GetStorageProblem() != "" {
		object.StorageProblem = &overview.StorageProblem
	}
	var errs [5]error
	object.Alerts, errs[0] = listing.Incidents.JSON(frame.GetIncidents())
	object.Slices, errs[1] = listing.Slices.JSON(frame.GetSlices())
	object.Hosts, errs[2] = listing.Hosts.JSON(frame.GetHosts())
	object.Chips, errs[3] = listing.Chips.JSON(frame.GetChips())
	object.StalledJobs, errs[4] = listing.Jobs.JSON(frame.GetStalledJobs())
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	return a.printJSON(object)
}
