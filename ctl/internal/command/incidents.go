package command

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// incidentsPeriod is how far back fleetctl incidents looks by default.
const incidentsPeriod = 7 * 24 * time.Hour

func (a *app) incidents() *cobra.Command {
	request := &fleetv1.SearchIncidentsRequest{}
	var since, until string
	cmd := &cobra.Command{
		Use:   "incidents [SLICE]",
		Short: "List past and open incidents",
		Long: `List the incidents that were open at some time in a period, the latest first. It also works
for a slice or host that is no longer in the fleet. -o wide has one line for each incident.
fleetctl incident ID shows one in full, and fleetctl alerts lists only the open ones.`,
		Example: `  fleetctl incidents train --since 02:00 --until 03:00
  fleetctl incidents --host train-w-5 --since 90d
  fleetctl incidents --kind ChipDead,HardwareError --since 30d -o csv`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			period, err := a.period(since, until, time.Local)
			if err != nil {
				return err
			}
			period = period.OrLast(incidentsPeriod, time.Now())
			request.Slice = firstArg(args)
			request.Since = timestampOrNil(period.Since)
			request.Until = timestampOrNil(period.Until)
			answers, err := gather(cmd.Context(), a, withArgument(client.Client.SearchIncidents, request))
			if err != nil {
				return err
			}
			type reply = *fleetv1.SearchIncidentsResponse
			defer a.printNotes(notesOf(answers, reply.GetNotes), time.Local)
			none := "No incidents since " + period.Since.Text() + ". --since looks further back."
			if request.Until != nil {
				none = "No incidents in that period."
			}
			found, clusters := mergeRows(answers, reply.GetIncidents, latestFirst((*fleetv1.Incident).GetStartedAt))
			if a.isTable() && len(found) > 0 {
				wide := a.format == formatWide
				return a.print(listing.IncidentTable(found, clusters, time.Local, wide, a.textWidth()))
			}
			return printList(a.output, listing.PastIncidents.In(clusters), found, none)
		},
	}
	flags := cmd.Flags()
	periodFlags(flags, &since, &until, " (default 7d before the end)")
	kindFlag(flags, &request.Kinds, "list only the incidents of this `kind`, such as ChipDead")
	flags.StringVar(&request.Host, "host", "", "list only the incidents of the host with this `name`")
	return cmd
}

// kindFlag declares --kind, which may be repeated or have a list.
func kindFlag(flags *pflag.FlagSet, kinds *[]string, usage string) {
	flags.Func("kind", usage+"; separate several with commas", func(text string) error {
		for kind := range strings.SplitSeq(text, ",") {
			kind = strings.TrimSpace(kind)
			if kind == "" {
				return errors.New("want a kind, such as ChipDead")
			}
			*kinds = append(*kinds, kind)
		}
		return nil
	})
}
