package command

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (a *app) silence() *cobra.Command {
	return group(&cobra.Command{
		Use:   "silence",
		Short: "Turn off the notifications of a slice, host, kind or incident",
		Long:  "A silence turns notifications off for a time. Its incidents still open and end, marked as silenced.",
		Example: `  fleetctl silence add --slice train --for 2h --comment 'planned repair'
  fleetctl silence list
  fleetctl silence rm 7c1e`,
	}, a.silenceAdd(), a.silenceList(), a.silenceRemove())
}

func (a *app) silenceAdd() *cobra.Command {
	request := &fleetv1.AddSilenceRequest{}
	var duration time.Duration
	cmd := &cobra.Command{
		Use:   "add {--slice S | --host H | --kind K | --incident ID} --for DURATION",
		Short: "Start a silence",
		Long: `Silence the incidents that match all of --slice, --host and --kind that are given. These
are never read from a variable or the config file. An incident on several hosts is silenced only
if all of them are. --incident silences that one incident; without --for, until it ends.
A silence ends early if its host or slice is replaced. It does not keep jobs off a slice;
fleetctl cordon does.`,
		Example: `  fleetctl silence add --host train-w-5 --for 1d --comment 'being replaced'
  fleetctl silence add --slice train --kind JobStalled --for 2h
  fleetctl silence add --incident 3f9a`,
		Args: exactArgs(),
		// The agent's FLEET_SLICE or config file must not decide what is silenced.
		Annotations: map[string]string{commandLineOnly: "slice host kind incident"},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&request.Slice, "slice", "", "the `name` of a slice")
	flags.StringVar(&request.Host, "host", "", "the `name` of a host, or slice/name where two share it")
	flags.StringVar(&request.Kind, "kind", "", "a `kind` of incident, such as JobStalled")
	flags.StringVar(&request.Incident, "incident", "", "the `id` of an open incident, or its start")
	durationFlag(flags, &duration, "for", "the silence's `duration`, such as 30m, 2h or 7d")
	flags.StringVar(&request.Comment, "comment", "", "a `text` that says why")
	author := authorFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range []string{"slice", "host", "kind", "incident"} {
			// An unset shell variable would widen the silence.
			if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
				return usageError("--%s is empty", name)
			}
		}
		switch byMatch, byID := request.Slice+request.Host+request.Kind != "", request.Incident != ""; {
		case !byMatch && !byID:
			return usageError("say what to silence, with --slice, --host, --kind or --incident")
		case byMatch && byID:
			return usageError("--incident cannot be used with --slice, --host or --kind")
		case duration > 0:
			request.Duration = durationpb.New(duration)
		case byMatch || flags.Changed("for"):
			return usageError("--for is required, as in --for 2h")
		}
		request.Author = author()
		c, err := a.clusterToSilence(cmd.Context(), request)
		if err != nil {
			return err
		}
		added, err := c.AddSilence(cmd.Context(), request)
		if err != nil {
			return err
		}
		err = printOne(
			a.output,
			listing.AddedSilence,
			added,
			listing.Silences.Table([]*fleetv1.Silence{added.GetSilence()}, a.format == formatWide),
		)
		if covered := added.GetIncidents(); len(covered) > 0 {
			fmt.Fprintf(a.messages, "It covers %s: %s.\n",
				vocab.Count(len(covered), "open incident"), readout.Names(covered, 8))
		}
		if request.Kind+request.Incident == "" && a.isTable() {
			a.say("A silence does not keep jobs off these hosts. For that, use fleetctl cordon.")
		}
		a.warn(added.GetWarning())
		return err
	}
	return cmd
}

// clusterToSilence returns the client of the cluster that has what a silence names.
func (a *app) clusterToSilence(ctx context.Context, request *fleetv1.AddSilenceRequest) (client.Client, error) {
	switch {
	case request.GetIncident() != "":
		return a.owner(ctx, incidentSubject(request.GetIncident()))
	case request.GetHost() != "":
		return a.owner(ctx, hostSubject(request.GetSlice(), request.GetHost()))
	case request.GetSlice() != "":
		return a.owner(ctx, sliceSubject(request.GetSlice()))
	default:
		return a.onlyCluster("a silence with only --kind")
	}
}

func (a *app) silenceList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the active silences",
		Long:    "List the active silences, in the order in which they end. A * matches anything.",
		Example: "  fleetctl silence list -o json | jq -r '.[].id'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			answers, err := gather(cmd.Context(), a, client.Client.Silences)
			if err != nil {
				return err
			}
			silences, clusters := mergeRows(answers, wholeReply, earliestFirst((*fleetv1.Silence).GetEndsAt))
			return printList(a.output, listing.Silences.In(clusters), silences, "No silences.")
		},
	}
}

func (a *app) silenceRemove() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rm ID",
		Short:   "End a silence",
		Long:    "End a silence now. The start of its id is enough.",
		Example: "  fleetctl silence rm 7c1e",
		Args:    exactArgs("ID"),
	}
	author := authorFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.owner(cmd.Context(), silenceSubject(args[0]))
		if err != nil {
			return err
		}
		removed, err := c.RemoveSilence(cmd.Context(), args[0], author())
		if err != nil {
			return err
		}
		defer a.warn(removed.GetWarning())
		line := "Ended silence " + removed.GetSilence().GetId() + "."
		return printOne(a.output, listing.RemovedSilence, removed, []string{line})
	}
	return cmd
}
