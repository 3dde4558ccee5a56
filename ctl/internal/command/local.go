package command

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/local"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/internal/collect"
	"github.com/fleetmon/fleetmon/internal/config/settings"
	"github.com/fleetmon/fleetmon/internal/metric"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// defaultLocalMetrics are the metrics that local shows under the chips if they have rows: the default views of tpu-info
// and aiu-smi, and every metric that indicates a fault.
var defaultLocalMetrics = []string{
	"holders",
	"notices",
	"runtime_errors",
	"log_faults",
	metric.AIUSMI,
	metric.TensorCoreUtilization,
	"buffer_transfer_latency",
	"inbound_buffer_transfer_latency",
	"host_compute_latency",
	"grpc_tcp_min_rtt",
	"grpc_tcp_delivery_rate",
}

// fastestRate is the shortest interval for --rate, the same as in tpu-info.
const fastestRate = time.Second / 30

func (a *app) local() *cobra.Command {
	var sources collect.Config
	var c metricSelection
	var streaming bool
	rate := time.Second
	cmd := &cobra.Command{
		Use:         "local",
		Annotations: map[string]string{noCreds: "yes"},
		Short:       "Show this host's chips, processes and readings, without an agent",
		Long: `Read this host as fleet-agent would, and show its chips. --metric shows the tables of
fleetctl metrics instead; sequencer_state_detailed asks the job for HLO
text, which slows the job. --config takes the agent's own file.`,
		Example: "  sudo fleetctl local\n  fleetctl local --metric hbm_usage --metric duty_cycle_percent --streaming --rate 0.5",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("local takes no arguments; metrics are chosen with --metric")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, err := local.Open(sources, collect.Options{
				Interval:  max(rate, time.Second),
				AlwaysHLO: slices.Contains(c.patterns, metric.SequencerDetail),
			})
			if err != nil {
				return settings.Invalid{Err: err}
			}
			defer host.Close()
			if streaming {
				return a.stream(cmd.Context(), rate, func(o output) error {
					return o.printLocal(&c, host.Snapshot(cmd.Context()))
				})
			}
			sample := host.Snapshot(cmd.Context())
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			return a.printLocal(&c, sample)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	c.addFlags(flags)
	flags.BoolVar(&streaming, "streaming", false, "refresh until interrupted; as JSON, one line for each refresh")
	flags.Func(
		"rate",
		"with --streaming, the `time` between refreshes, such as 500ms or 0.5 (default 1s)",
		func(text string) (err error) {
			if _, err := strconv.ParseFloat(text, 64); err == nil { // a bare number is in seconds
				text += "s"
			}
			rate, err = time.ParseDuration(text)
			if err != nil || rate < fastestRate {
				return errors.New("want a time of at least 1/30 s, such as 500ms or 0.5")
			}
			return nil
		},
	)
	a.addSourceFlags(cmd, &sources)
	return cmd
}

func (o output) printLocal(c *metricSelection, sample local.Snapshot) error {
	all := metric.All(sample.Host)
	if c.list || len(c.patterns) > 0 {
		return o.printMetrics(c, all)
	}
	err := printList(
		o,
		listing.Chips.Without("HOST"),
		sample.Chips,
		"No TPU chip or Spyre card was found; fleetctl doctor says where it looked.",
	)
	if err != nil || o.format == formatJSON || o.format == formatCSV {
		return err
	}
	shown := slices.DeleteFunc(all, func(m *fleetv1.Metric) bool {
		return len(m.GetRows()) == 0 || !slices.Contains(defaultLocalMetrics, m.GetName())
	})
	for _, status := range sample.Statuses() {
		if vocab.Failing(status.GetState()) {
			shown = append(shown, &fleetv1.Metric{
				Name: vocab.Key(status.GetSource()),
				Note: status.GetDetail() + " (see fleetctl doctor)",
			})
		}
	}
	if len(shown) == 0 {
		return nil
	}
	return o.print(append([]string{""}, listing.MetricTables(shown, o.format == formatWide)...))
}
