// Command fleet-aggregator hears the agents, serves the fleet's state and pages on faults.
package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/spf13/pflag"

	"github.com/fleetmon/fleetmon/aggregator"
	"github.com/fleetmon/fleetmon/internal/daemon"
)

func main() {
	var c aggregator.Config
	os.Exit(daemon.Program{
		Name: "fleet-aggregator",
		About: `fleet-aggregator hears every fleet-agent, builds each slice's topology, serves it to
fleetctl, and posts dead chips and lost hosts to webhooks. With no flags it runs
its own NATS server, and listens on loopback only.`,
		Flags: func(f *pflag.FlagSet) {
			f.StringArrayVar(&c.Webhooks, "webhook", nil, "post incidents to this `URL`; repeatable")
			f.StringVar(&c.Name, "name", "", "the `name` that viewers see (default: the host name)")
			f.StringSliceVar(&c.NATS, "nats", nil, "use an existing NATS (`URL[,URL]`) and start none")
			f.StringVar(&c.NATSListen, "nats-listen", "", "the `host:port` that agents publish to (default 127.0.0.1:4222)")
			f.StringVar(&c.GRPCListen, "grpc-listen", "", "the `host:port` that fleetctl reads from (default 127.0.0.1:7420)")
			f.StringVar(&c.HTTPListen, "http-listen", "", "the `host:port` of /metrics, /healthz and /readyz (default 127.0.0.1:7421)")
			f.StringVar(&c.Listen, "listen", "", "move all listeners to this `IP` address")
			f.BoolVar(&c.Insecure, "insecure", false, "allow listeners and NATS servers that are not on loopback")
			f.DurationVar(&c.StaleAfter, "stale-after", 0, "hide a host's readings after this much silence (default 3s)")
			f.DurationVar(&c.LostAfter, "lost-after", 0, "count a host as lost after this much silence (default 10s)")
			f.DurationVar(&c.ResolveAfter, "resolve-after", 0, "end an incident once its fault has been gone this long (default 30s)")
			f.DurationVar(&c.SettleTime, "settle-time", 0, "count no host as lost for this long after a start, pause or reconnect (default 20s)")
		},
		Run: func(ctx context.Context, log *slog.Logger) error {
			c.Log = log
			return aggregator.Run(ctx, c)
		},
	}.Main(os.Args[1:]))
}
