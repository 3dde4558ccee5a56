package command

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/internal/present/handling"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func sliceTarget(name string) *fleetv1.CordonTarget {
	return &fleetv1.CordonTarget{Target: &fleetv1.CordonTarget_Slice{Slice: name}}
}

func hostTarget(name string) *fleetv1.CordonTarget {
	return &fleetv1.CordonTarget{Target: &fleetv1.CordonTarget_Host{Host: name}}
}

func (a *app) cordon() *cobra.Command {
	return group(
		&cobra.Command{
			Use:   "cordon",
			Short: "Take a slice or host out of use",
			Long: `A cordon makes check exit 2 and keeps the slice out of slices --ready. It does not stop jobs or
notifications. It stays after a reboot, and ends when the machine is replaced or forgotten.`,
			Example: `  fleetctl cordon slice train --reason 'kept for the demo' --for 1d
  fleetctl cordon host train-w-5 --reason 'slow link, ticket 4711'
  fleetctl cordon list`,
		},
		a.cordonOne("slice SLICE", "Take a slice out of use", "train", sliceTarget),
		a.cordonOne("host HOST", "Take a host, and so its slice, out of use", "train-w-5", hostTarget),
		a.cordonList(),
	)
}

func (a *app) cordonOne(use, short, example string, targetOf func(string) *fleetv1.CordonTarget) *cobra.Command {
	noun, placeholder, _ := strings.Cut(use, " ")
	request := &fleetv1.AddCordonRequest{}
	var duration time.Duration
	cmd := &cobra.Command{
		Use:         use + " --reason TEXT",
		Short:       short,
		Long:        short + ". This replaces any cordon that the " + noun + " has.",
		Example:     fmt.Sprintf("  fleetctl cordon %s %s --reason 'ticket 4711' --for 1d", noun, example),
		Args:        exactArgs(placeholder),
		Annotations: map[string]string{commandLineOnly: "reason for"},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&request.Reason, "reason", "", "a `text` that says why, which check shows")
	durationFlag(flags, &duration, "for", "end the cordon after this `duration`, such as 2h or 7d (default no end)")
	author := authorFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if strings.TrimSpace(request.Reason) == "" {
			return usageError("--reason is required, as in --reason 'ticket 4711'")
		}
		if flags.Changed("for") {
			if duration <= 0 {
				return usageError("--for must be more than 0; leave it out for a cordon with no end")
			}
			request.Duration = durationpb.New(duration)
		}
		request.Target, request.Author = targetOf(args[0]), author()
		c, err := a.owner(cmd.Context(), cordonSubject(request.GetTarget()))
		if err != nil {
			return err
		}
		added, err := c.AddCordon(cmd.Context(), request)
		if err != nil {
			return err
		}
		table := listing.Cordons.Table([]*fleetv1.Cordon{added.GetCordon()}, a.format == formatWide)
		err = printOne(a.output, listing.AddedCordon, added, table)
		for _, old := range added.GetReplaced() {
			fmt.Fprintln(a.messages, "This replaces the earlier cordon. It was", handling.Cordon(old))
		}
		if users := added.GetUsers(); len(users) > 0 {
			fmt.Fprintf(a.messages, "Jobs of %s still run there; a cordon does not stop them.\n",
				readout.Names(users, 8))
		}
		a.warn(added.GetWarning())
		return err
	}
	return cmd
}

func (a *app) cordonList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the cordons",
		Long:    "List the cordons, by slice and host. A * stands for all hosts of a slice.",
		Example: "  fleetctl cordon list -o json | jq -r '.[].slice'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			answers, err := gather(cmd.Context(), a, client.Client.Cordons)
			if err != nil {
				return err
			}
			cordons, clusters := mergeRows(answers, wholeReply, bySlice((*fleetv1.Cordon).GetSlice))
			return printList(a.output, listing.Cordons.In(clusters), cordons, "No cordons.")
		},
	}
}

func (a *app) uncordon() *cobra.Command {
	return group(
		&cobra.Command{
			Use:     "uncordon",
			Short:   "Put a cordoned slice or host back in use",
			Long:    "End a cordon, whoever made it. Ending a slice's cordon does not end those of its hosts.",
			Example: "  fleetctl uncordon slice train\n  fleetctl uncordon host train-w-5",
		},
		a.uncordonOne("slice SLICE", "train", sliceTarget),
		a.uncordonOne("host HOST", "train-w-5", hostTarget),
	)
}

func (a *app) uncordonOne(use, example string, targetOf func(string) *fleetv1.CordonTarget) *cobra.Command {
	noun, placeholder, _ := strings.Cut(use, " ")
	cmd := &cobra.Command{
		Use:     use,
		Short:   "End the cordon of a " + noun,
		Example: fmt.Sprintf("  fleetctl uncordon %s %s", noun, example),
		Args:    exactArgs(placeholder),
	}
	author := authorFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := &fleetv1.RemoveCordonRequest{Target: targetOf(args[0]), Author: author()}
		c, err := a.owner(cmd.Context(), uncordonSubject(request.GetTarget()))
		if err != nil {
			return err
		}
		removed, err := c.RemoveCordon(cmd.Context(), request)
		if err != nil {
			return err
		}
		line := "Ended the cordon of " + handling.Target(removed.GetCordon()) + "."
		err = printOne(a.output, listing.RemovedCordon, removed, []string{line})
		for _, other := range removed.GetRemaining() {
			fmt.Fprintln(a.messages, "fleetctl: note:", handling.TargetAndCordon(other))
		}
		a.warn(removed.GetWarning())
		return err
	}
	return cmd
}
