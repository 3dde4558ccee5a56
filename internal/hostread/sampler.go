// Package hostread takes snapshots of one host. Each source has a package of its
// own below this one; the sampler runs them side by side and joins what they give.
package hostread

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetmon/fleetmon/internal/bus"
	"github.com/fleetmon/fleetmon/internal/hostread/holders"
	"github.com/fleetmon/fleetmon/internal/hostread/libtpu"
	"github.com/fleetmon/fleetmon/internal/hostread/machine"
	"github.com/fleetmon/fleetmon/internal/hostread/metadata"
	"github.com/fleetmon/fleetmon/internal/hostread/pci"
	"github.com/fleetmon/fleetmon/internal/hostread/source"
	"github.com/fleetmon/fleetmon/internal/plaintext"
	"github.com/fleetmon/fleetmon/internal/tpu"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Sampler reads one host. It is for one goroutine.
type Sampler struct {
	config Config
	name   string

	boot     *source.Poller[machine.Boot]
	bus      *source.Poller[[]*fleetv1.BusChip]
	finder   *holders.Finder
	holders  *source.Poller[[]*fleetv1.Holder]
	clients  []*libtpu.Client
	runtimes []*source.Poller[libtpu.Readings]
	identity identity

	discovering bool
	generation  *tpu.Generation
	chipsSeen   int
	devicesSeen int
}

// NewSampler checks the configuration and returns a sampler, which must be closed.
func NewSampler(config Config) (*Sampler, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	name := config.HostName
	if name == "" {
		var err error
		if name, err = machine.Name(config.Root); err != nil {
			return nil, fmt.Errorf("cannot tell this host's name; set --host-name: %w", err)
		}
	}
	finder := holders.NewFinder(config.Root)
	s := &Sampler{
		config:  config,
		name:    plaintext.Clip(name, bus.MaxNameBytes),
		boot:    source.NewPoller(func(context.Context) (machine.Boot, error) { return machine.ReadBoot(config.Root) }),
		bus:     source.NewPoller(func(context.Context) ([]*fleetv1.BusChip, error) { return pci.Read(config.Root) }),
		finder:  finder,
		holders: source.NewPoller(func(context.Context) ([]*fleetv1.Holder, error) { return finder.Read() }),
		identity: identity{
			overrides: config.Overrides,
			machineID: machine.ID(config.Root),
			readErr:   source.Absent("no --metadata-url, and discovery is off"),
		},
	}
	if config.MetadataURL != "" {
		s.identity.ask(config.MetadataURL)
	}
	for _, addr := range config.LibtpuAddrs {
		s.addRuntime(addr)
	}
	s.discover()
	return s, nil
}

// Close ends the sampler's connections. End the context of its samples first.
func (s *Sampler) Close() {
	for _, client := range s.clients {
		client.Close()
	}
}

func (s *Sampler) addRuntime(addr string) {
	client := libtpu.NewClient(addr)
	s.clients = append(s.clients, client)
	s.runtimes = append(s.runtimes, source.NewPoller(client.Read))
}

// discover adds the well-known addresses once that is allowed, and says if it just did.
func (s *Sampler) discover() bool {
	if s.discovering || !s.config.discovers(s.chipsSeen) {
		return false
	}
	s.discovering = true
	if s.config.MetadataURL == "" {
		s.identity.ask(metadata.DefaultURL)
	}
	if len(s.runtimes) == 0 {
		s.addRuntime(libtpu.DefaultAddr)
	}
	return true
}

// Sample reads all sources, and waits for them no longer than patience. It fills
// in all of a report but what concerns the agent's own run.
func (s *Sampler) Sample(ctx context.Context, patience time.Duration) *fleetv1.Report {
	report := s.sample(ctx, patience)
	if s.discover() {
		// The first chip turned discovery on, so that report lacks the host's identity.
		return s.sample(ctx, patience)
	}
	return report
}

func (s *Sampler) sample(ctx context.Context, patience time.Duration) *fleetv1.Report {
	report := &fleetv1.Report{Machine: &fleetv1.Machine{Name: s.name}, SampledUnixMs: time.Now().UnixMilli()}
	s.boot.Start(ctx)
	s.bus.Start(ctx)
	s.holders.Start(ctx)
	s.identity.start(ctx)
	for _, runtime := range s.runtimes {
		runtime.Start(ctx)
	}

	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	boot := s.boot.Collect(waiting.Done())
	chips := s.bus.Collect(waiting.Done())
	held := s.holders.Collect(waiting.Done())
	s.identity.collect(waiting.Done())
	var ports []source.Result[libtpu.Readings]
	for _, runtime := range s.runtimes {
		ports = append(ports, runtime.Collect(waiting.Done()))
	}

	if boot.Err == nil {
		report.Machine.BootId = plaintext.Clip(boot.Value.ID, bus.MaxNameBytes)
		report.Machine.UptimeSeconds = &boot.Value.UptimeSeconds
	}
	report.Chips, report.Holders = chips.Value, held.Value
	if len(report.Chips) > 0 {
		s.generation = tpu.ByKind(report.Chips[0].Kind)
		s.chipsSeen = max(s.chipsSeen, len(report.Chips))
	}
	readings, runtimeErr := libtpu.Merge(ports)
	// Without the generation, it is not known what the ids of duty cycle count.
	if s.generation != nil {
		report.Devices = readings.Devices(s.generation.DutyPerChip)
	}
	if len(report.Devices) > s.devicesSeen {
		s.finder.Rescan() // a job has started
	}
	s.devicesSeen = len(report.Devices)

	report.Sources = []*fleetv1.SourceStatus{
		source.Status(fleetv1.Source_SOURCE_MACHINE, boot.Err),
		source.Status(fleetv1.Source_SOURCE_PCI, chips.Err),
		source.Status(fleetv1.Source_SOURCE_HOLDERS, held.Err),
		source.Status(fleetv1.Source_SOURCE_LIBTPU, runtimeErr),
		source.Status(fleetv1.Source_SOURCE_METADATA, s.identity.fill(report, s.chipsSeen)),
	}
	return report
}
