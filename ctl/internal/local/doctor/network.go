package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// NATS checks that an agent with these settings could publish. It publishes nothing itself.
func NATS(urls []string, security transport.Security) Finding {
	f := Finding{Check: "nats", Tried: transport.HostsOf(urls), Result: "it answers", Verdict: OK}
	if err := security.Check(urls); err != nil {
		fail(&f, err.Error(), "give doctor the agent's own --nats and --insecure, or its --config")
	} else if err := transport.Probe(urls, security); err != nil {
		fail(&f, err.Error(), "start fleet-aggregator, or point --nats at it, and open its port 4222 to this host")
	}
	return f
}

// Aggregator checks that an aggregator answers, and that it receives this host's reports.
func Aggregator(ctx context.Context, c client.Client, hostName string) Finding {
	f := Finding{Check: "aggregator", Tried: strings.Join(c.Addrs, ", "), Verdict: Problem}
	hosts, err := c.Hosts(ctx, "")
	hosts = slices.DeleteFunc(hosts, func(h *fleetv1.Host) bool { return h.GetName() != hostName })
	isUp := func(h *fleetv1.Host) bool { return h.GetState() == fleetv1.HostState_HOST_STATE_UP }
	switch {
	case err != nil:
		f.Result = err.Error()
		f.Advice = "start fleet-aggregator, or point --server at it, and open its port 7420 to this host"
	case len(hosts) == 0:
		f.Result = "it answers, but has never had a report from " + hostName
		f.Advice = "start fleet-agent here, with this aggregator's --nats"
	case !slices.ContainsFunc(hosts, isUp):
		f.Result = fmt.Sprintf("it answers, and lists %s as %s", hostName, vocab.Word(hosts[0].GetState()))
		f.Advice = "check that fleet-agent runs here, and read its log"
	default:
		f.Result, f.Verdict = "it answers, and gets reports from "+hostName, OK
	}
	return f
}

// fail turns a finding into a problem.
func fail(f *Finding, result, advice string) {
	f.Result = result
	f.Verdict = Problem
	f.Advice = advice
}
