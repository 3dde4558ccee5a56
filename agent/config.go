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
	"github.com/fleetmon/fleetmon/internal/hostread/membership"
)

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

	// These override what the host and its metadata say.
	HostName        string
	Slice           string
	AcceleratorType string
	Topology        string
	ExpectChips     int

	// HostRoot holds the host's sys, proc, dev and etc.
	HostRoot string
	// MetadataURL is the metadata service, without /computeMetadata/v1.
	MetadataURL string
	// LibtpuAddrs lists the host:port of each libtpu metrics server.
	LibtpuAddrs []string
	// Discover is "auto", "on" or "off": whether to try the well-known addresses
	// of those two where none is given. Auto does so only if HostRoot is / and an
	// accelerator is on its PCI bus.
	Discover string

	// Log defaults to no logging, and Stdout to os.Stdout.
	Log    *slog.Logger
	Stdout io.Writer
}

func (c Config) withDefaults() Config {
	if len(c.NATS) == 0 {
		c.NATS = []string{nats.DefaultURL}
	}
	c.Interval = cmp.Or(c.Interval, time.Second)
	c.HostRoot = cmp.Or(c.HostRoot, "/")
	c.Discover = cmp.Or(c.Discover, hostread.DiscoverAuto)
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

func (c Config) sources() hostread.Config {
	return hostread.Config{
		Root:     c.HostRoot,
		HostName: c.HostName,
		Overrides: membership.Overrides{
			Slice: c.Slice, AcceleratorType: c.AcceleratorType, Topology: c.Topology, ExpectChips: c.ExpectChips,
		},
		MetadataURL: c.MetadataURL,
		LibtpuAddrs: c.LibtpuAddrs,
		Discover:    c.Discover,
	}
}
