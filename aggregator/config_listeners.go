package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/fleetmon/fleetmon/internal/config/loopback"
	"github.com/fleetmon/fleetmon/internal/transport"
)

const (
	gossipPort    = "7946"
	needsInsecure = "is not on loopback, so anyone who can reach it could read the fleet's state or forge reports; " +
		"pass --creds (see fleetctl creds init), or --insecure to accept that"
)

func (c *Config) completeListeners() error {
	if c.Listen != "" {
		if _, err := netip.ParseAddr(c.Listen); err != nil {
			return fmt.Errorf("--listen: %q is not an IP address, such as 10.0.0.5 or 0.0.0.0", c.Listen)
		}
		if !c.mayLeaveLoopback() && !loopback.Is(c.Listen) {
			return fmt.Errorf("--listen: %s %s", c.Listen, needsInsecure)
		}
	}
	if len(c.NATS) > 0 && c.RouteListen != "" {
		return errors.New(
			"--route-listen: this joins the aggregators' own NATS servers, and --nats uses an existing one; give only one of them",
		)
	}
	c.clusterOptional = len(c.Join) == 0 && c.GossipListen+c.RouteListen+c.Advertise == ""
	taken := map[string]string{}
	for _, l := range []struct {
		flag, port string
		addr       *string
	}{
		{"--nats-listen", "4222", &c.NATSListen}, {"--grpc-listen", "7420", &c.GRPCListen},
		{"--http-listen", "7421", &c.HTTPListen},
		{"--gossip-listen", gossipPort, &c.GossipListen}, {"--route-listen", "6222", &c.RouteListen},
	} {
		if (l.addr == &c.NATSListen || l.addr == &c.RouteListen) && len(c.NATS) > 0 {
			continue
		}
		*l.addr = cmp.Or(*l.addr, net.JoinHostPort(cmp.Or(c.Listen, "127.0.0.1"), l.port))
		host, port, _ := net.SplitHostPort(*l.addr)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return fmt.Errorf("%s: %q is not an address such as 127.0.0.1:%s", l.flag, *l.addr, l.port)
		}
		if host == "" && c.Listen != "" {
			*l.addr = net.JoinHostPort(c.Listen, port)
		} else if !c.mayLeaveLoopback() && !loopback.Is(host) {
			return fmt.Errorf("%s: %s %s", l.flag, *l.addr, needsInsecure)
		}
		if other := taken[*l.addr]; other != "" && port != "0" {
			if c.clusterOptional && (l.addr == &c.GossipListen || l.addr == &c.RouteListen) {
				c.GossipListen, c.RouteListen = "", ""
				return nil
			}
			return fmt.Errorf("%s: %s is the address of %s too", l.flag, *l.addr, other)
		}
		taken[*l.addr] = l.flag
	}
	return nil
}

// completeJoin checks Advertise and Join, and adds the default port to Join. Call completeListeners first.
func (c *Config) completeJoin() error {
	gossipHost, _, _ := net.SplitHostPort(c.GossipListen)
	if c.Advertise != "" {
		ip, err := netip.ParseAddr(c.Advertise)
		switch {
		case err != nil || ip.IsUnspecified():
			return fmt.Errorf(
				"--advertise: %q is not an IP address at which other aggregators reach this one, such as 10.0.0.5",
				c.Advertise,
			)
		case !ip.IsLoopback() && !c.mayLeaveLoopback():
			return fmt.Errorf("--advertise: %s %s", ip, needsInsecure)
		}
	}
	seeds := make([]string, 0, len(c.Join)) // a copy, as the caller's slice must not change
	for _, text := range c.Join {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		host, port, err := net.SplitHostPort(text)
		if err != nil {
			host, port = strings.Trim(text, "[]"), gossipPort
		}
		number, err := strconv.ParseUint(port, 10, 16)
		_, notIP := netip.ParseAddr(host)
		switch {
		case err != nil || number == 0 || host == "" || notIP != nil && strings.ContainsAny(host, ":/@ "):
			return fmt.Errorf(
				"--join: %q is not another aggregator's gossip address, such as 10.0.0.6 or agg-2:%s",
				transport.HostsOf([]string{text}),
				gossipPort,
			)
		case !loopback.Is(host) && loopback.Is(cmp.Or(c.Advertise, gossipHost)):
			return fmt.Errorf(
				"--join: %s could not answer, as this aggregator listens only on loopback; pass --listen with its address on the network",
				host,
			)
		}
		seeds = append(seeds, net.JoinHostPort(host, port))
	}
	c.Join = seeds
	return nil
}
