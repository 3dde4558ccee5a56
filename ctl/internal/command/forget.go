package command

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (a *app) forget() *cobra.Command {
	type request = fleetv1.ForgetRequest
	return group(
		&cobra.Command{
			Use:   "forget",
			Short: "Stop watching a slice, host, chip, incident or aggregator",
			Long: `Tell the aggregator that something is gone for good, so that it is no longer reported as
missing. This is refused for what would come back at once, such as a host that still reports.

A forgotten chip or host no longer fails fleetctl check, and a chip that recovers is watched again.
A forgotten incident reopens only if its fault goes away and returns.`,
			Example: "  fleetctl forget slice old-train\n  fleetctl forget chip spyre-3 0000:1a:00.0",
		},
		a.forgetOne("slice SLICE", "Stop watching a slice that was deleted", "old-train", func(args []string) *request {
			return &request{Target: &fleetv1.ForgetRequest_Slice{Slice: args[0]}}
		}),
		a.forgetOne("host HOST", "Stop watching a host; write slice/name where two share the name", "train-w-5",
			func(args []string) *request {
				return &request{Target: &fleetv1.ForgetRequest_Host{Host: args[0]}}
			}),
		a.forgetOne(
			"chip HOST CHIP",
			"Stop watching a chip that was removed, by its index or PCI address",
			"spyre-3 0000:1a:00.0",
			func(args []string) *request {
				return &request{
					Target: &fleetv1.ForgetRequest_Chip{Chip: &fleetv1.ChipName{Host: args[0], Chip: args[1]}},
				}
			},
		),
		a.forgetOne("incident ID", "End an incident that a past error keeps open, such as HardwareError", "3f9a",
			func(args []string) *request {
				return &request{Target: &fleetv1.ForgetRequest_Incident{Incident: args[0]}}
			}),
		a.forgetOne(
			"member NAME",
			"Stop expecting an aggregator that will not be back",
			"agg-2",
			func(args []string) *request {
				return &request{Target: &fleetv1.ForgetRequest_Member{Member: args[0]}}
			},
		),
	)
}

func (a *app) forgetOne(
	use, short, example string, requestFor func(args []string) *fleetv1.ForgetRequest,
) *cobra.Command {
	words := strings.Fields(use)
	cmd := &cobra.Command{
		Use:     use,
		Short:   short,
		Example: "  fleetctl forget " + words[0] + " " + example,
		Args:    exactArgs(words[1:]...),
	}
	author := authorFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := requestFor(args)
		request.Author = author()
		c, err := a.owner(cmd.Context(), forgetSubject(request))
		if err != nil {
			return err
		}
		done, err := c.Forget(cmd.Context(), request)
		if err != nil {
			return err
		}
		defer a.warn(done.GetWarning())
		return printOne(a.output, listing.Forgotten, done, []string{done.GetSummary()})
	}
	return cmd
}

func forgetSubject(request *fleetv1.ForgetRequest) subject {
	switch {
	case request.GetSlice() != "":
		return sliceSubject(request.GetSlice())
	case request.GetIncident() != "":
		return incidentSubject(request.GetIncident())
	case request.GetMember() != "":
		return listedSubject("aggregator", request.GetMember(), memberNames)
	default:
		return hostSubject("", cmp.Or(request.GetHost(), request.GetChip().GetHost()))
	}
}
