// Command fleet-agent reads a host's accelerators and publishes reports to NATS.
package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"github.com/fleetmon/fleetmon/agent"
	"github.com/fleetmon/fleetmon/internal/daemon"
)

func main() {
	var c agent.Config
	os.Exit(daemon.Program{
		Name: "fleet-agent",
		About: `fleet-agent reads this host's TPU chips and publishes a report to NATS each second.
On a TPU VM it finds the chips, the running job and the slice by itself.`,
		Flags: func(f *pflag.FlagSet) {
			f.StringSliceVar(&c.NATS, "nats", []string{nats.DefaultURL}, "publish to one of these NATS servers (`URL[,URL]`)")
			f.BoolVar(&c.Insecure, "insecure", false, "allow NATS servers that are not on loopback")
			f.DurationVar(&c.Interval, "interval", time.Second, "time between reports")
			f.BoolVar(&c.Once, "once", false, "print one report as JSON and exit, without NATS")
			f.StringVar(&c.HostName, "host-name", "", "this host's `name` (default: the kernel's host name)")
			f.StringVar(&c.Slice, "slice", "", "the slice's `name` (default: from metadata)")
			f.StringVar(&c.AcceleratorType, "accelerator-type", "", "the slice's `type`, such as v5p-128 (default: from metadata)")
			f.StringVar(&c.Topology, "topology", "", "the slice's `shape`, such as 4x4x8 (default: from metadata or the type)")
			f.IntVar(&c.ExpectChips, "expect-chips", 0, "how many chips this host should have (default: from the shape)")
			f.StringVar(&c.HostRoot, "host-root", "/", "read the host's sys, proc, dev and etc under this `directory`")
			f.StringVar(&c.MetadataURL, "metadata-url", "", "the metadata service's base `URL`, without /computeMetadata/v1")
			f.StringSliceVar(&c.LibtpuAddrs, "libtpu-addr", nil, "a libtpu metrics server's `host:port`; repeatable")
			f.StringVar(&c.Discover, "discover", "auto", "try the well-known metadata and libtpu addresses: `auto|on|off`; auto does so if the host root is / and has a TPU")
		},
		Run: func(ctx context.Context, log *slog.Logger) error {
			c.Log = log
			return agent.Run(ctx, c)
		},
	}.Main(os.Args[1:]))
}
