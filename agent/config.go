package agent

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetmon/fleetmon/internal/bus"
	"github.com/fleetmon/fleetmon/internal/hostread"
)

// Sources says where a host's sources are, and overrides what they say. Its fields
// are the flags of fleet-agent: HostName, Slice, AcceleratorType, Topology, Job,
// ExpectChips, CoordsFile, HostRoot, Discover, MetadataURL, LibtpuAddrs, Scrape,
// ScrapeFamilies, TPUDriverAddr, NodeName, KubeURL, KubeCreds, AIUSMI and SpyreMetrics.
type Sources = hostread.Config

// Config configures an agent. Each field but the last two is the fleet-agent
// flag of that name, and its zero value means that flag's default.
type Config struct {
	// NATS lists the servers to publish to, one at a time.
	NATS []string
	// Insecure allows servers that are not on loopback.
	Insecure bool
	// Interval is the time between reports.
	Interval time.Duration
	// Once writes one report to Stdout as JSON, and publishes nothing.
	Once bool

	Sources

	// Log defaults to no logging, and Stdout to os.Stdout.
	Log    *slog.Logger
	Stdout io.Writer
}

func (c Config) withDefaults() Config {
	if len(c.NATS) == 0 {
		c.NATS = []string{nats.DefaultURL}
	}
	c.Interval = cmp.Or(c.Interval, time.Second)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	if c.Stdout == nil {
		c.Stdout = os.Stdout
	}
	return c
}

func (c Config) check() error {
	if c.Interval < bus.MinInterval || c.Interval > bus.MaxInterval {
		return fmt.Errorf("--interval: %s is not between %s and %s", c.Interval, bus.MinInterval, bus.MaxInterval)
	}
	return bus.CheckURLs(c.NATS, c.Insecure)
}
