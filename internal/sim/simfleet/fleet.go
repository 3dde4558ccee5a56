// Package simfleet runs a whole fleet in one process, on loopback: a real
// aggregator, real agents on simulated hosts, and a webhook. The demo and the
// whole-system tests share it.
package simfleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/fleetmon/fleetmon/agent"
	"github.com/fleetmon/fleetmon/aggregator"
	"github.com/fleetmon/fleetmon/internal/sim/heldport"
	"github.com/fleetmon/fleetmon/internal/sim/simhost"
)

// Fleet is a simulated fleet. It is not safe for concurrent use, and must be closed.
type Fleet struct {
	// Addrs is reserved from the start, so the parts can start in any order.
	Addrs  aggregator.Addrs
	Pager  *Pager
	Slices []*simhost.Slice
	Spyre  []*simhost.SpyreHost

	dir        string
	ports      []heldport.Port
	aggregator *program
	agents     map[any]*program // by host
	cables     map[*simhost.Host]*Cable
}

// New makes an empty fleet, with its files in a temporary directory.
func New() (*Fleet, error) {
	dir, err := os.MkdirTemp("", "fleet-sim-")
	if err != nil {
		return nil, err
	}
	f := &Fleet{dir: dir, Pager: NewPager(), agents: map[any]*program{}, cables: map[*simhost.Host]*Cable{}}
	for _, addr := range []*string{&f.Addrs.NATS, &f.Addrs.GRPC, &f.Addrs.HTTP} {
		port, err := heldport.New()
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
		f.ports = append(f.ports, port)
		*addr = port.Addr
	}
	return f, nil
}

// Path returns a path among the fleet's files, which Close removes.
func (f *Fleet) Path(name string) string { return filepath.Join(f.dir, name) }

// AddSlice adds hosts, with no job and no agents yet.
func (f *Fleet) AddSlice(spec simhost.Spec) (*simhost.Slice, error) {
	slice, err := simhost.NewSlice(filepath.Join(f.dir, fmt.Sprint(len(f.Slices))), spec)
	if err == nil {
		f.Slices = append(f.Slices, slice)
	}
	return slice, err
}

// AddSpyreHost adds a host with so many cards, and no workload and no agent yet.
func (f *Fleet) AddSpyreHost(name string, cards int) (*simhost.SpyreHost, error) {
	root := filepath.Join(f.dir, fmt.Sprint("spyre-", len(f.Spyre)))
	host, err := simhost.NewSpyreHost(root, name, simhost.Drawer(cards)...)
	if err == nil {
		f.Spyre = append(f.Spyre, host)
	}
	return host, err
}

// NewAIUSMI writes a stand-in for aiu-smi among the fleet's files.
func (f *Fleet) NewAIUSMI() (simhost.FakeAIUSMI, error) {
	dir, err := os.MkdirTemp(f.dir, "aiu-smi-")
	if err != nil {
		return simhost.FakeAIUSMI{}, err
	}
	return simhost.NewFakeAIUSMI(dir)
}

// StartAggregator starts the aggregator, and returns once it listens. It gets the fleet's webhook, and the fleet's
// addresses where config has none.
func (f *Fleet) StartAggregator(config aggregator.Config) error {
	if len(config.NATS) == 0 {
		config.NATSListen, config.RouteListen = f.Addrs.NATS, "127.0.0.1:0"
	}
	config.GossipListen = cmp.Or(config.GossipListen, "127.0.0.1:0")
	config.GRPCListen = cmp.Or(config.GRPCListen, f.Addrs.GRPC)
	config.HTTPListen = cmp.Or(config.HTTPListen, f.Addrs.HTTP)
	config.Webhooks = append([]string{f.Pager.URL()}, config.Webhooks...)
	listening := make(chan aggregator.Addrs, 1)
	config.OnListening = func(addrs aggregator.Addrs) { listening <- addrs }

	started := start(func(ctx context.Context) error { return aggregator.Run(ctx, config) })
	select {
	case addrs := <-listening:
		f.aggregator = started
		f.Addrs.GRPC, f.Addrs.HTTP = addrs.GRPC, addrs.HTTP
		return nil
	case <-started.done:
		return started.stop()
	}
}

// StopAggregator stops the aggregator, and waits for that.
func (f *Fleet) StopAggregator() error { return f.aggregator.stop() }

// StartAgent points an agent at a host, and at the fleet's NATS through the host's cable.
func (f *Fleet) StartAgent(host *simhost.Host, config agent.Config) error {
	if f.cables[host] == nil {
		cable, err := NewCable(f.Addrs.NATS)
		if err != nil {
			return err
		}
		f.cables[host] = cable
	}
	config.NATS = append(config.NATS, "nats://"+f.cables[host].Addr())
	config.HostRoot, config.MetadataURL = host.Root, host.MetadataURL
	if len(config.LibtpuAddrs) == 0 {
		config.LibtpuAddrs = []string{host.LibtpuAddr}
	}
	f.agents[host] = start(func(ctx context.Context) error { return agent.Run(ctx, config) })
	return nil
}

// StartSpyreAgent points an agent at a Spyre host, and at the fleet's NATS.
func (f *Fleet) StartSpyreAgent(host *simhost.SpyreHost, config agent.Config) {
	config.NATS, config.HostRoot = []string{f.Addrs.NATS}, host.Root
	f.agents[host] = start(func(ctx context.Context) error { return agent.Run(ctx, config) })
}

// StopAgent stops a host's agent cleanly, and waits for that.
func (f *Fleet) StopAgent(host *simhost.Host) error { return f.agents[host].stop() }

// Cable returns the proxy between a host and NATS, once the host's agent has been started.
func (f *Fleet) Cable(host *simhost.Host) *Cable { return f.cables[host] }

// Close stops everything, and removes the fleet's files.
func (f *Fleet) Close() error {
	// Stop the aggregator first, so that stopping the agents pages nobody.
	errs := []error{f.aggregator.stop()}
	for _, running := range f.agents {
		running.cancel()
	}
	for _, cable := range f.cables {
		cable.Close()
	}
	for _, running := range f.agents {
		errs = append(errs, running.stop())
	}
	for _, slice := range f.Slices {
		slice.Close()
	}
	for _, host := range f.Spyre {
		host.Close()
	}
	for _, port := range f.ports {
		port.Release()
	}
	f.Pager.Close()
	return errors.Join(append(errs, os.RemoveAll(f.dir))...)
}

// program is a Run function on a goroutine of its own.
type program struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error // set before done closes
}

func start(run func(context.Context) error) *program {
	ctx, cancel := context.WithCancel(context.Background())
	p := &program{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.err = run(ctx)
	}()
	return p
}

func (p *program) stop() error {
	if p == nil {
		return nil
	}
	p.cancel()
	<-p.done
	return p.err
}
