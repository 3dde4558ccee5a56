package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strconv"
	"time"

	"github.com/fleetmon/fleetmon/internal/bus"
	"github.com/fleetmon/fleetmon/internal/loopback"
	"github.com/fleetmon/fleetmon/internal/plaintext"
)

// Config configures an aggregator. Each field but the last two is the
// fleet-aggregator flag of that name, and its zero value means that flag's default.
type Config struct {
	// Name tells viewers which aggregator they are looking at.
	Name string

	// NATS lists the servers of an existing NATS. Without any, the aggregator runs
	// its own on NATSListen.
	NATS []string
	// These are host:port, where port 0 takes any that is free.
	NATSListen string
	GRPCListen string
	HTTPListen string
	// Listen is the IP address of each listener that is not given its own.
	Listen string
	// Insecure allows listeners and NATS servers that are not on loopback.
	Insecure bool

	// Webhooks lists the URLs that incidents are posted to.
	Webhooks []string

	// StaleAfter and LostAfter are how long a host may be silent.
	StaleAfter time.Duration
	LostAfter  time.Duration
	// ResolveAfter is how long a fault must be gone before its incident ends.
	ResolveAfter time.Duration
	// SettleTime is how long no host becomes lost after the aggregator starts,
	// resumes or reconnects.
	SettleTime time.Duration

	// Log defaults to no logging.
	Log *slog.Logger
	// OnListening, if set, is called once, when all listeners are open.
	OnListening func(Addrs)
}

// Addrs gives the host:port of each listener.
type Addrs struct {
	// NATS is empty when an existing NATS is used.
	NATS string
	GRPC string
	HTTP string
}

// completed checks c and fills in its defaults.
func (c Config) completed() (Config, error) {
	if c.Name == "" {
		c.Name, _ = os.Hostname() // the name is only shown, so it may stay empty
	}
	c.Name = plaintext.Clip(c.Name, bus.MaxNameBytes)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	if len(c.NATS) > 0 && c.NATSListen != "" {
		return c, errors.New("--nats uses an existing NATS and --nats-listen starts one; give only one of them")
	}
	err := cmp.Or(bus.CheckURLs(c.NATS, c.Insecure), c.completeListeners(), c.completeDelays())
	return c, err
}

func (c *Config) completeListeners() error {
	const needsInsecure = "is not on loopback, so anyone who can reach it could read the fleet's state or forge reports; pass --insecure to accept that"
	if c.Listen != "" {
		if _, err := netip.ParseAddr(c.Listen); err != nil {
			return fmt.Errorf("--listen: %q is not an IP address, such as 10.0.0.5 or 0.0.0.0", c.Listen)
		}
		if !c.Insecure && !loopback.Is(c.Listen) {
			return fmt.Errorf("--listen: %s %s", c.Listen, needsInsecure)
		}
	}
	for _, l := range []struct {
		flag, port string
		addr       *string
	}{{"--nats-listen", "4222", &c.NATSListen}, {"--grpc-listen", "7420", &c.GRPCListen}, {"--http-listen", "7421", &c.HTTPListen}} {
		*l.addr = cmp.Or(*l.addr, net.JoinHostPort(cmp.Or(c.Listen, "127.0.0.1"), l.port))
		host, port, _ := net.SplitHostPort(*l.addr)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return fmt.Errorf("%s: %q is not an address such as 127.0.0.1:%s", l.flag, *l.addr, l.port)
		}
		if host == "" && c.Listen != "" {
			*l.addr = net.JoinHostPort(c.Listen, port)
		} else if !c.Insecure && !loopback.Is(host) {
			return fmt.Errorf("%s: %s %s", l.flag, *l.addr, needsInsecure)
		}
	}
	return nil
}

func (c *Config) completeDelays() error {
	for _, d := range []struct {
		flag     string
		value    *time.Duration
		fallback time.Duration
	}{
		{"--stale-after", &c.StaleAfter, 3 * time.Second},
		{"--lost-after", &c.LostAfter, 10 * time.Second},
		{"--resolve-after", &c.ResolveAfter, 30 * time.Second},
		{"--settle-time", &c.SettleTime, 20 * time.Second},
	} {
		if *d.value = cmp.Or(*d.value, d.fallback); *d.value < 0 {
			return fmt.Errorf("%s: %s is negative", d.flag, *d.value)
		}
	}
	if c.LostAfter < c.StaleAfter {
		return fmt.Errorf("--lost-after: %s is less than --stale-after, %s", c.LostAfter, c.StaleAfter)
	}
	return nil
}
