// Package aggregator is fleet-aggregator: it hears every host's reports, builds
// each slice's topology, serves that view, and pages on what is wrong.
package aggregator

import (
	"context"
	"fmt"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleetmon/fleetmon/aggregator/internal/api"
	"github.com/fleetmon/fleetmon/aggregator/internal/broker"
	"github.com/fleetmon/fleetmon/aggregator/internal/monitor"
	"github.com/fleetmon/fleetmon/aggregator/internal/notify"
	"github.com/fleetmon/fleetmon/aggregator/internal/web"
	"github.com/fleetmon/fleetmon/internal/bus"
	"github.com/fleetmon/fleetmon/internal/health"
	"github.com/fleetmon/fleetmon/internal/settings"
)

// Run serves until ctx ends, and then returns nil. It fails for a bad Config or a
// port that it cannot have, but outlasts any outage of NATS or of a receiver.
func Run(ctx context.Context, config Config) error {
	config, err := config.completed()
	if err != nil {
		return settings.Invalid{Err: err}
	}
	var notifications notify.Counts
	var receivers []notify.ReceiverSettings
	for _, flag := range []struct {
		service string
		urls    []string
	}{{notify.TypeWebhook, config.Webhooks}, {notify.TypeAlertmanager, config.Alertmanagers}} {
		for i, address := range flag.urls {
			if err := notify.CheckURL(address); err != nil {
				return settings.Invalid{Err: fmt.Errorf("--%s: %w", flag.service, err)}
			}
			receivers = append(receivers, notify.ReceiverSettings{Name: fmt.Sprint(flag.service, "-", i+1), Type: flag.service, URL: address})
		}
	}
	dispatcher, err := notify.NewDispatcher(notify.Settings{Receivers: receivers}, nil, noLedger{}, &notifications, config.Log)
	if err != nil {
		return settings.Invalid{Err: err}
	}

	grpcListener, err := net.Listen("tcp", config.GRPCListen)
	if err != nil {
		return fmt.Errorf("--grpc-listen: %w", err)
	}
	defer grpcListener.Close()
	httpListener, err := net.Listen("tcp", config.HTTPListen)
	if err != nil {
		return fmt.Errorf("--http-listen: %w", err)
	}
	defer httpListener.Close()
	addrs := Addrs{GRPC: grpcListener.Addr().String(), HTTP: httpListener.Addr().String()}

	m := monitor.New(monitor.Options{
		Name: config.Name, Now: time.Now, Delays: health.Delays{Stale: config.StaleAfter, Lost: config.LostAfter},
		SettleTime: config.SettleTime, ResolveAfter: config.ResolveAfter,
	})
	options := bus.Options{URLs: config.NATS, Name: "fleet-aggregator " + config.Name, Log: config.Log, OnReport: receiver(m, config.Log)}
	if len(config.NATS) == 0 {
		embedded, err := broker.Start(config.NATSListen, config.Log)
		if err != nil {
			return fmt.Errorf("--nats-listen: %w", err)
		}
		defer embedded.Stop()
		options.InProcess, addrs.NATS = embedded, embedded.Addr().String()
	}
	link := bus.Open(options)
	defer link.Close()

	config.Log.Info("listening", "nats", addrs.NATS, "grpc", addrs.GRPC, "http", addrs.HTTP)
	if len(receivers) == 0 {
		config.Log.Info("no --webhook is set, so incidents show only here and in fleetctl")
	}
	if config.OnListening != nil {
		config.OnListening(addrs)
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return api.Serve(ctx, grpcListener, m) })
	group.Go(func() error { return web.Serve(ctx, httpListener, m, &notifications) })
	group.Go(func() error { keepHearing(ctx, link, m); return nil })
	group.Go(func() error { keepJudging(ctx, m, dispatcher, config.Log); return nil })
	group.Go(func() error { dispatcher.Run(ctx, func() bool { return true }); return nil })
	return group.Wait()
}

// noLedger keeps nothing across a restart.
type noLedger struct{}

func (noLedger) Save(string, []byte) {}
