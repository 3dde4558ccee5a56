package command

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
)

func (a *app) contextList() *cobra.Command {
	return &cobra.Command{
		Use:   "contexts",
		Short: "List the clusters of the config file, and whether each answers",
		Long: `List every context of the config file, and the size of its cluster. A * marks those that the
other commands ask. Exit 3 if some do not answer, and 1 if none does. The file lists them so:

  contexts:
    - name: us
      server: [10.0.0.5, 10.0.0.6]
      creds: us-viewer
    - name: eu
      server: 10.1.0.5
  context: us    # optional; without it, commands ask all of them`,
		Example:     "  fleetctl contexts\n  fleetctl contexts -o json | jq -r '.[] | select(.answers | not) | .cluster'",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{noCreds: "yes"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(a.contexts) == 0 {
				return printList(a.output, listing.Contexts, nil,
					"No contexts are set up. fleetctl contexts --help shows how.")
			}
			var clusters []client.Cluster
			for _, entry := range a.contexts {
				a.loadCredsOf(entry)
				clusters = append(clusters, entry.Cluster)
			}
			ask := func(c client.Client, ctx context.Context) (listing.ClusterSize, error) {
				return clusterSize(ctx, c)
			}
			answers := client.AskAll(cmd.Context(), clusters, ask)
			rows := make([]listing.Context, len(answers))
			var failed failures
			for i, answer := range answers {
				entry := a.contexts[i]
				rows[i] = listing.Context{
					Name:    entry.Name,
					Servers: entry.Addrs,
					Chosen:  slices.Contains(a.chosen, entry),
					Size:    answer.Reply,
				}
				if answer.Err != nil {
					rows[i].Problem = answer.Err.Error()
					failed = append(failed, failure{entry.Name, answer.Err})
				}
			}
			if err := printList(a.output, listing.Contexts, rows, ""); err != nil {
				return err
			}
			if a.chosen[0] == &a.direct {
				const format = "fleetctl: note: %s is set, so commands ask %s and no context, unless you give --context\n"
				fmt.Fprintf(a.messages, format, a.serverSetting, a.direct.Addrs[0])
			}
			if len(failed) == len(answers) {
				return failed
			}
			if len(failed) > 0 {
				fmt.Fprintln(a.messages, "fleetctl:", failed)
				a.exitCode = exitPartial
			}
			return nil
		},
	}
}

func clusterSize(ctx context.Context, c client.Client) (size listing.ClusterSize, err error) {
	all, err := c.Slices(ctx, "")
	if err != nil {
		return size, err
	}
	for _, s := range all {
		size.Slices++
		size.Hosts += s.GetHostsExpected()
		size.Chips += s.GetChipsExpected()
	}
	open, err := c.Incidents(ctx, "")
	size.OpenIncidents = uint32(len(open))
	return size, err
}
