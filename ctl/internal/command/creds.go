package command

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/internal/config/settings"
	"github.com/fleetmon/fleetmon/internal/creds"
	"github.com/fleetmon/fleetmon/internal/creds/authority"
	"github.com/fleetmon/fleetmon/internal/text/natural"
)

const defaultCA = "fleet-creds"

func (a *app) creds() *cobra.Command {
	return group(&cobra.Command{
		Use:         "creds",
		Short:       "Make, renew and revoke the credentials that --creds takes",
		Long:        "These commands only read and write files. Start with fleetctl creds init.",
		Example:     "  fleetctl creds init\n  fleetctl creds issue --role viewer --name alice",
		Annotations: map[string]string{noCreds: "yes"},
	}, a.credsInit(), a.credsIssue(), a.credsList(), a.credsShow(), a.credsRevoke(), a.credsRotateGossip())
}

// withCA adds --ca, and runs the command on the open CA.
func withCA(cmd *cobra.Command, run func(ca *authority.CA, dir string, args []string) error) *cobra.Command {
	dir := cmd.Flags().String("ca", defaultCA, "the `directory` that creds init made")
	settings.MarkPaths(cmd.Flags(), "ca")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		ca, err := authority.Open(*dir)
		if err != nil {
			return fmt.Errorf("--ca: %w", err)
		}
		return run(ca, *dir, args)
	}
	return cmd
}

func (a *app) credsInit() *cobra.Command {
	return &cobra.Command{
		Use:     "init [DIR]",
		Short:   "Make a fleet's CA, and one credential of each role below it",
		Long:    "Make a fleet's CA in DIR (default " + defaultCA + "), and one credential of each role below it.",
		Example: "  fleetctl creds init\n  fleetctl creds init /secure/fleet-creds",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := cmp.Or(firstArg(args), defaultCA)
			ca, err := authority.Init(dir)
			if err != nil {
				return err
			}
			var records []authority.Record
			for _, role := range creds.Roles {
				issued, err := ca.Issue(authority.Request{Role: role})
				if err != nil {
					return err
				}
				records = append(records, authority.Record{Identity: issued.Identity})
			}
			fmt.Fprintf(a.messages, `Made a CA in %[1]s. Keep it secret, and copy each directory below it to where it is used:

  fleet-aggregator --listen 0.0.0.0 --creds %[2]s
  fleet-agent --nats AGGREGATOR --creds %[3]s
  fleetctl top --server AGGREGATOR --creds %[4]s

The password for browsers and Prometheus is in %[5]s.

`, dir, filepath.Join(dir, "aggregator"), filepath.Join(dir, "agent"), filepath.Join(dir, "operator"),
				filepath.Join(dir, "viewer", creds.TokenFile))
			return printList(a.output, listing.Credentials, records, "")
		},
	}
}

func (a *app) credsIssue() *cobra.Command {
	var r authority.Request
	cmd := &cobra.Command{
		Use:   "issue",
		Short: "Write a credential directory, or renew one",
		Long: `Write a directory that --creds takes. Issuing into it again renews it, and keeps its role, name,
scope and addresses. Programs pick up the new files by themselves.`,
		Example: `  fleetctl creds issue --role agent --slice train
  fleetctl creds issue --role operator --name alice
  fleetctl creds issue --out fleet-creds/aggregator`,
		// An agent's FLEET_SLICE or an aggregator's name must not end up in a certificate.
		Annotations: map[string]string{commandLineOnly: "role name slice host address for out"},
		Args:        exactArgs(),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar((*string)(&r.Role), "role", "", "the `role`: agent, viewer, operator or aggregator")
	flags.StringVar(&r.Slice, "slice", "", "let an agent report only for the slice with this `name`")
	flags.StringVar(&r.Host, "host", "", "let an agent report only for the host with this `name`")
	flags.StringVar(&r.Name, "name", "",
		"the `name` to revoke it by, and to record for its changes (default: that of --out)")
	flags.StringSliceVar(&r.Addresses, "address", nil,
		"the names or IPs at which browsers reach an aggregator (`ADDR[,ADDR]`)")
	durationFlag(flags, &r.For, "for", "how long it is valid, as a `duration` such as 90d (default 365d)")
	flags.StringVar(&r.Out, "out", "", "the `directory` to write (default: one below --ca, by name, or role and scope)")
	return withCA(cmd, func(ca *authority.CA, _ string, _ []string) error {
		for _, name := range []string{"slice", "host", "out"} {
			// An empty value, as from an unset shell variable, would otherwise make a credential for the whole fleet.
			if flag := flags.Lookup(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
				return usageError("--%s: the value is empty", name)
			}
		}
		if flags.Changed("for") && r.For < time.Second {
			return usageError("--for: want at least 1s")
		}
		r.Role = creds.Role(strings.ToLower(string(r.Role)))
		issued, err := ca.Issue(r)
		if err != nil {
			return err
		}
		if issued.Replaced == "" {
			fmt.Fprintf(a.messages, "Wrote %s; pass it, or a copy, to --creds.\n", issued.Dir)
		} else {
			fmt.Fprintf(
				a.messages,
				"Renewed %s. Copies of the old one, serial %.12s, still work until they expire or are revoked.\n",
				issued.Dir,
				issued.Replaced,
			)
		}
		return a.printCredential(listing.Credentials, authority.Record{Identity: issued.Identity})
	})
}

func (a *app) printCredential(l listing.Listing[authority.Record], record authority.Record) error {
	return printOne(a.output, l, record, l.Table([]authority.Record{record}, a.format == formatWide))
}

func (a *app) credsList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List every credential that the CA has issued",
		Example: "  fleetctl creds list --ca fleet-creds -o csv",
		Args:    exactArgs(),
	}
	return withCA(cmd, func(ca *authority.CA, _ string, _ []string) error {
		records, err := ca.List()
		if err != nil {
			return err
		}
		slices.SortStableFunc(records, func(a, b authority.Record) int { return natural.Compare(a.Name, b.Name) })
		return printList(a.output, listing.Credentials, records, "This CA has issued nothing.")
	})
}

func (a *app) credsShow() *cobra.Command {
	return &cobra.Command{
		Use:     "show [DIR]",
		Short:   "Show and check a credential directory (default: --creds)",
		Example: "  fleetctl creds show fleet-creds/alice",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := cmp.Or(firstArg(args), a.onlyTarget().credsDir)
			if dir == "" {
				return usageError("want fleetctl creds show DIR")
			}
			id, revoked, problem := creds.Inspect(dir)
			if id.Serial == "" {
				return problem
			}
			record := authority.Record{Identity: id, Revoked: revoked[id.Serial]}
			return errors.Join(a.printCredential(listing.CredentialDir(len(revoked)), record), problem)
		},
	}
}

func (a *app) credsRevoke() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke NAME|SERIAL",
		Short:   "Revoke all credentials with a name, or one by its serial",
		Example: "  fleetctl creds revoke alice",
		Args:    exactArgs("NAME|SERIAL"),
	}
	return withCA(cmd, func(ca *authority.CA, dir string, args []string) error {
		revoked, err := ca.Revoke(args[0])
		if err != nil {
			return err
		}
		fmt.Fprintf(
			a.messages,
			"This takes effect once %s is copied into each aggregator's --creds directory.\n"+
				"The directories directly below %s have it already.\n",
			filepath.Join(dir, creds.CRLFile),
			dir,
		)
		if revoked[0].Role == creds.Aggregator {
			fmt.Fprintln(
				a.messages,
				"Agents and viewers need that file too, to refuse this aggregator. "+
					"It still has the gossip key: run fleetctl creds rotate-gossip.",
			)
		}
		return printList(a.output, listing.Credentials, revoked, "")
	})
}

func (a *app) credsRotateGossip() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate-gossip",
		Short: "Take the next of three steps to a new gossip key",
		Long: "Run this three times, and after each give every aggregator the new " + creds.GossipFile +
			". The aggregators stay connected throughout.",
		Example: "  fleetctl creds rotate-gossip --ca fleet-creds",
		Args:    exactArgs(),
	}
	return withCA(cmd, func(ca *authority.CA, dir string, _ []string) error {
		step, err := ca.RotateGossip()
		if err != nil {
			return err
		}
		did := []string{"a new key is accepted", "the new key is used", "the old key is refused"}[step-1]
		next := []string{"Then run this again.", "Then run this again.", "That is all."}[step-1]
		return a.print([]string{
			fmt.Sprintf("Step %d of 3: %s.", step, did),
			fmt.Sprintf(
				"Copy %s into each aggregator's --creds directory, and wait until each logs \"loaded new gossip keys\". %s",
				filepath.Join(dir, creds.GossipFile),
				next,
			),
		})
	})
}
