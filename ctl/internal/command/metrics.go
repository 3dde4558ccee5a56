package command

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/internal/metric"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// metricSelection holds the flags that choose which metrics to show, and whether to show only their names.
type metricSelection struct {
	patterns []string
	list     bool
	// seen holds the patterns that were valid in an earlier sample. With --streaming, a metric that disappears later is
	// not an error.
	seen map[string]bool
}

func (c *metricSelection) addFlags(flags *pflag.FlagSet) {
	c.seen = map[string]bool{}
	flags.StringSliceVar(
		&c.patterns,
		"metric",
		nil,
		"show the metric with this `name`, or those that match a pattern such as 'orbax_*'; repeatable",
	)
	flags.BoolVar(&c.list, "list", false, "list the metrics, and why any is missing")
}

// pick returns the metrics that match the patterns, in the order of the patterns.
func (c *metricSelection) pick(all []*fleetv1.Metric) (picked []*fleetv1.Metric, err error) {
	if len(c.patterns) == 0 {
		return all, nil
	}
	for _, pattern := range c.patterns {
		found := slices.DeleteFunc(slices.Clone(all), func(m *fleetv1.Metric) bool {
			return !metric.Matches(pattern, m.GetName())
		})
		if len(found) == 0 {
			why, err := whyMissing(pattern, all)
			if err != nil && !c.seen[pattern] {
				return nil, err
			}
			found = []*fleetv1.Metric{{Name: pattern, Note: why}}
		}
		c.seen[pattern] = true
		for _, m := range found {
			if !slices.Contains(picked, m) {
				picked = append(picked, m)
			}
		}
	}
	return picked, nil
}

// whyMissing explains why no metric has this name. It also returns an error if the name may be mistyped.
func whyMissing(name string, all []*fleetv1.Metric) (string, error) {
	if metric.Known(name) {
		return "this host has no such hardware", nil
	}
	for _, m := range all {
		// A --scrape-family that matches nothing is listed under its pattern.
		if len(m.GetRows()) == 0 && metric.Matches(m.GetName(), name) {
			return m.GetNote(), nil
		}
	}
	err := fmt.Errorf("--metric: this host has none named %q; --list shows what it has", name)
	return "the host no longer has it", err
}

func (o output) printMetrics(c *metricSelection, all []*fleetv1.Metric) error {
	picked, err := c.pick(all)
	switch {
	case err != nil:
		return err
	case c.list && o.format == formatTable:
		return printList(o, listing.MetricNames, listing.WithoutRepeats(picked), "")
	case c.list:
		return printList(o, listing.MetricNames, picked, "")
	case o.format == formatJSON:
		return printList(o, listing.Metrics, picked, "")
	case o.format == formatCSV:
		values := listing.ValuesOf(picked)
		if len(values) == 0 {
			fmt.Fprintf(o.messages, "%s: %s\n", picked[0].GetName(), picked[0].GetNote())
		}
		return printList(o, listing.MetricValues, values, "")
	default:
		return o.print(listing.MetricTables(picked, o.format == formatWide))
	}
}

func (a *app) metrics() *cobra.Command {
	var c metricSelection
	cmd := &cobra.Command{
		Use:   "metrics HOST",
		Short: "Show every reading of one host",
		Long: `Show what tpu-info or aiu-smi would show on a host, under the same names, and what they
leave out. Memory, duty cycle, holders and faults are as of the last report; the
rest is sent with every tenth report.`,
		Example: "  fleetctl metrics train-w-5 --metric hlo_exec_timing --metric '*_latency'",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("want one HOST, as fleetctl hosts names it; metrics are chosen with --metric")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			all, err := readOne(cmd.Context(), a, named("host", args[0]), withArgument(client.Client.Metrics, args[0]))
			if err != nil {
				return err
			}
			return a.printMetrics(&c, all)
		},
	}
	c.addFlags(cmd.Flags())
	return cmd
}
