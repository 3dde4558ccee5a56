package aggregator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/aggregator/internal/cluster"
	"github.com/fleetmon/fleetmon/aggregator/internal/cluster/gossip"
	"github.com/fleetmon/fleetmon/aggregator/internal/core"
	"github.com/fleetmon/fleetmon/aggregator/internal/history"
	"github.com/fleetmon/fleetmon/aggregator/internal/history/catchup"
	"github.com/fleetmon/fleetmon/aggregator/internal/ingest/broker"
	"github.com/fleetmon/fleetmon/internal/creds"
	"github.com/fleetmon/fleetmon/internal/daemon/version"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// leaveTimeout is how long a stopping aggregator waits for its peers to have all that it knows.
const leaveTimeout = time.Second

// peering connects the aggregator to the others. It runs the cluster's node, gossip, and the routes of the NATS server.
type peering struct {
	*cluster.Node
	log  *slog.Logger
	core *core.Core
	// net is nil if a default port was taken, so that the aggregator runs alone.
	net *gossip.Net
	// broker is nil if an existing NATS is used.
	broker *broker.Broker
	// catchUp copies history to and from the peers.
	catchUp *catchup.Link
	// ready closes when the node has first caught up with its peers.
	ready chan struct{}
	// rounds counts the iterations of run, so that the watchdog can tell that it has not hung.
	rounds atomic.Uint64
}

// openPeering opens the listeners for gossip and NATS. It must be closed.
func openPeering(config Config, run uint64, dir *creds.Dir, parts *core.Core, past *history.History) (*peering, error) {
	p := &peering{log: config.Log, core: parts, ready: make(chan struct{})}
	err := p.listen(config, run, dir)
	if _, isCluster := errors.AsType[clusterPortError](err); isCluster && config.clusterOptional {
		config.Log.Warn("no other aggregator can join this one", "error", err)
		config.GossipListen, config.RouteListen = "", ""
		err = p.listen(config, run, dir)
	}
	if err != nil {
		return nil, err
	}

	options := cluster.Options{
		Run: run, Name: config.Name, Version: version.String(), HasSeeds: len(config.Join) > 0,
		Now: time.Now, Replica: parts.Replica, Fleet: parts.Fleet, Log: config.Log, Send: p.send,
	}
	if p.net != nil {
		options.GossipAddress = p.net.Addr()
	}
	if p.net != nil && p.broker != nil {
		options.RouteAddress = advertised(p.broker.RouteAddr(), p.net.Addr(), config.Advertise != "")
		options.DisconnectAgents = p.broker.DisconnectClients
	}
	p.Node = cluster.New(options)
	p.catchUp = catchup.NewLink(catchup.LinkOptions{
		Exchange: past.Exchange(), Run: run, Peers: p.Contacts, Send: p.send, Log: config.Log,
	})
	return p, nil
}

// clusterPortError is a failure of a listener that only peers need.
type clusterPortError struct{ error }

func (e clusterPortError) Unwrap() error { return e.error }

// listen starts the NATS server and gossip, as far as they are configured. It leaves nothing open after an error.
func (p *peering) listen(config Config, run uint64, dir *creds.Dir) (err error) {
	if len(config.NATS) == 0 {
		p.broker, err = broker.Start(broker.Options{
			Name:           fmt.Sprintf("%s-%x", config.Name, run),
			Listen:         config.NATSListen,
			RouteListen:    config.RouteListen,
			RouteAdvertise: config.Advertise,
			Alone:          len(config.Join) == 0,
			Creds:          dir,
			Log:            config.Log,
		})
		if errors.Is(err, broker.ErrRoutePort) {
			return clusterPortError{fmt.Errorf("--route-listen: %w", err)}
		} else if err != nil {
			return fmt.Errorf("--nats-listen: %w", err)
		}
	}
	if config.GossipListen == "" {
		return nil
	}
	options := gossip.Options{
		Run:       run,
		Listen:    config.GossipListen,
		Advertise: config.Advertise,
		Seeds:     config.Join,
		Log:       config.Log,
	}
	if dir != nil {
		options.Keys = dir.GossipKeys
	}
	p.net, err = gossip.Start(options)
	if err != nil {
		p.close()
		return clusterPortError{fmt.Errorf("--gossip-listen: %w", err)}
	}
	return nil
}

// advertised returns the address at which peers reach a listener. It has
// gossip's host if always is set, or if the listener is on all interfaces.
func advertised(listener, gossipAddr string, always bool) string {
	host, port, _ := net.SplitHostPort(listener)
	if always || net.ParseIP(host).IsUnspecified() {
		host, _, _ = net.SplitHostPort(gossipAddr)
	}
	return net.JoinHostPort(host, port)
}

func (p *peering) close() {
	if p.net != nil {
		if err := p.net.Close(); err != nil {
			p.log.Warn("cannot stop gossiping", "error", err)
		}
	}
	if p.broker != nil {
		p.broker.Stop()
	}
}

func (p *peering) send(address string, heartbeat *fleetv1.Pulse) {
	message, err := proto.Marshal(heartbeat)
	if err != nil {
		p.log.Error("cannot encode a heartbeat for a peer", "error", err)
		return
	}
	p.net.Send(address, message)
}

// run exchanges heartbeats with the peers until ctx ends, and then leaves the
// cluster. It calls leasesChanged whenever a lease may have passed to another aggregator.
func (p *peering) run(ctx context.Context, leasesChanged func()) {
	var messages <-chan []byte
	var loops sync.WaitGroup
	defer loops.Wait()
	if p.net != nil {
		messages = p.net.Messages()
		loops.Go(func() {
			p.net.Run(ctx, func() (found, sought []string) {
				found, sought, _ = p.Addresses()
				return found, sought
			})
		})
		loops.Go(func() { p.maintainRoutes(ctx) })
		go p.catchUp.Run(ctx) // a shutdown must not wait for the history's disk
	}

	ticker := time.NewTicker(cluster.HeartbeatInterval)
	defer ticker.Stop()
	becomeReady := sync.OnceFunc(func() { close(p.ready) })
	refusals := &rate.Sometimes{First: 3, Interval: time.Minute}
	stop := ctx.Done()
	var leaveDeadline <-chan time.Time // nil until ctx ends
	for {
		p.Tick()
		if p.Ready() {
			becomeReady()
		}
		leasesChanged()
		p.rounds.Add(1)
		if _, awaited, _, _ := p.ReplicationStatus(p.Replica.Head()); leaveDeadline != nil && len(awaited) == 0 {
			p.SendFinalHeartbeats()
			return
		}
		select {
		case <-ticker.C:
			p.discover()
		case <-p.Replica.Changed():
		case message := <-messages:
			if err := p.receive(message); err != nil {
				refusals.Do(func() { p.log.Warn("refused some of what a peer sent", "error", err) })
			}
		case <-stop:
			p.Leave()
			stop = nil
			leaveDeadline = time.After(leaveTimeout)
		case <-leaveDeadline:
			p.SendFinalHeartbeats()
			return
		}
	}
}

func (p *peering) discover() {
	if p.net != nil {
		for run, address := range p.net.Nodes() {
			p.Discover(run, address)
		}
	}
}

func (p *peering) receive(message []byte) error {
	heartbeat := &fleetv1.Pulse{}
	if err := cmp.Or(proto.Unmarshal(message, heartbeat), cluster.CheckHeartbeat(heartbeat)); err != nil {
		p.core.Ingest.CountPeerRefusal()
		return err
	}
	if p.catchUp.Receive(heartbeat) {
		return nil
	}
	return p.Receive(heartbeat)
}

// maintainRoutes keeps the NATS server routed to those of the peers. It needs its own goroutine,
// as a change can take seconds.
func (p *peering) maintainRoutes(ctx context.Context) {
	if p.broker == nil {
		return
	}
	ticker := time.NewTicker(cluster.HeartbeatInterval)
	defer ticker.Stop()
	failures := &rate.Sometimes{Interval: 10 * time.Minute}
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		_, _, routes := p.Addresses()
		if err := p.broker.SetRoutes(routes); err != nil {
			failures.Do(func() { p.log.Error("cannot route to the peers' NATS servers", "error", err) })
		}
	}
}
