package command

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/local"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/textreport"
	"github.com/fleetmon/fleetmon/internal/collect"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// The exit codes of check are those of a Nagios plug-in.
const (
	checkOK = iota
	checkWarning
	checkCritical
	checkUnknown
)

func checkCode(verdict string) int {
	switch verdict {
	case "ok":
		return checkOK
	case "warning":
		return checkWarning
	case "critical":
		return checkCritical
	default:
		return checkUnknown
	}
}

func (a *app) check() *cobra.Command {
	var free bool
	var sources collect.Config
	var wait time.Duration
	cmd := &cobra.Command{
		Use:         "check SLICE",
		Annotations: map[string]string{commandLineOnly: "local"},
		Short:       "Say whether a slice is ready for a job; the exit code has the answer",
		Long: `Say whether a slice is ready for a job, and if not, why. Exit 0 for ok, 1 for a
warning or not free, 2 for critical, and 3 for unknown: no data, no such slice, no
aggregator, or a wrong command line.

With --local and no slice, check only this host, without an aggregator. It then takes the same
flags as fleetctl local, or the agent's own config file with --config.`,
		Example: "  fleetctl check train --free --wait 10m && ./launch.sh\n  sudo fleetctl check --local",
		Args:    checkArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			var cluster string
			ask := func(ctx context.Context) (*fleetv1.CheckSliceResponse, error) {
				found, err := a.checkSlice(ctx, args[0], free)
				cluster = found.Name
				return found.Reply, err
			}
			if isLocal(cmd) {
				checker, err := local.OpenChecker(sources, free)
				if err != nil {
					return err
				}
				defer checker.Close()
				ask = checker.Check
			}
			answer, err := a.awaitOK(cmd.Context(), ask, wait)
			if err != nil {
				return err
			}
			if !isLocal(cmd) {
				a.useCluster(cluster)
			}
			a.exitCode = checkCode(answer.GetVerdict())
			return printOne(a.output, listing.Check, answer, textreport.Check(answer))
		},
	}
	cmd.Flags().BoolVar(&free, "free", false,
		"also require that nobody holds a chip or libtpu's lock file, and that no disk is full")
	durationFlag(cmd.Flags(), &wait, "wait", "ask each second until the slice is ok, for at most this `duration`")
	cmd.Flags().Bool("local", false, "check only this host, without an aggregator")
	a.addSourceFlags(cmd, &sources)
	for _, name := range sourceFlagNames() {
		cmd.Flags().Lookup(name).Hidden = true // the help of local lists them
	}
	return cmd
}

// checkSlice asks the cluster that has a slice for its verdict. If another cluster does not answer, the slice that is
// meant may be there, so the verdict is never ok.
func (a *app) checkSlice(
	ctx context.Context, slice string, free bool,
) (client.Answer[*fleetv1.CheckSliceResponse], error) {
	ask := func(c client.Client, ctx context.Context) (*fleetv1.CheckSliceResponse, error) {
		return c.Check(ctx, slice, free)
	}
	found, missing, err := findOne(ctx, a, named("slice", slice), ask)
	if len(missing) == 0 {
		return found, err
	}
	answer := found.Reply
	for _, f := range missing {
		answer.Unchecked = append(answer.Unchecked, saidBy(f.err.Error(), f.cluster))
	}
	if checkCode(answer.GetVerdict()) == checkOK {
		const format = "the slice is ok in cluster %s, but one of that name may also be in %s; add --context %[1]s"
		answer.Verdict = "unknown"
		answer.Reasons = append(answer.Reasons, fmt.Sprintf(format, found.Name, nameClusters(missing.clusters())))
	}
	return found, nil
}

// isLocal reports whether a command was given --local.
func isLocal(cmd *cobra.Command) bool {
	given, _ := cmd.Flags().GetBool("local") // most commands have no such flag
	return given
}

func sourceFlagNames() (names []string) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	collect.AddFlags(flags, &collect.Config{})
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}

// checkArgs requires either a slice or --local.
func checkArgs(cmd *cobra.Command, args []string) error {
	if isLocal(cmd) {
		if len(args) > 0 {
			return errors.New("check --local checks this host, and takes no slice")
		}
		return nil
	}
	for _, name := range sourceFlagNames() {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is only for check --local; want %s SLICE", name, cmd.CommandPath())
		}
	}
	return exactArgs("SLICE")(cmd, args)
}

// checkFunc checks a slice or this host once.
type checkFunc func(context.Context) (*fleetv1.CheckSliceResponse, error)

// awaitOK polls until the slice is ok or the wait is over, and returns the last answer. It also waits for a slice that
// has not reported yet and for an unreachable aggregator, but not for one that is too old, nor if several clusters
// have the slice.
func (a *app) awaitOK(ctx context.Context, ask checkFunc, wait time.Duration) (*fleetv1.CheckSliceResponse, error) {
	deadline := time.Now().Add(wait)
	var lastState string
	for {
		answer, err := ask(ctx)
		left := time.Until(deadline)
		permanent := errors.Is(err, client.ErrTooOld) || errors.Is(err, errSeveral)
		if checkCode(answer.GetVerdict()) == checkOK || left <= 0 || permanent || ctx.Err() != nil {
			return answer, err
		}
		// Compare only the number of reasons. Their text holds ages and counts, and changes with every answer.
		if state := fmt.Sprint(answer.GetVerdict(), len(answer.GetReasons()), err); state != lastState {
			lastState = state
			fmt.Fprintln(a.messages, "fleetctl: waiting:", waitReason(answer, err))
		}
		select {
		case <-time.After(min(left, time.Second)):
		case <-ctx.Done():
			return nil, errors.New("interrupted while waiting")
		}
	}
}

func waitReason(answer *fleetv1.CheckSliceResponse, err error) string {
	switch {
	case err != nil:
		return err.Error()
	case len(answer.GetReasons()) > 0:
		return answer.GetReasons()[0]
	default:
		return answer.GetVerdict()
	}
}
