// Package collect takes snapshots of one host. Each source has a package of its
// own below this one, and a collector in registry.go. The sampler runs the collectors
// side by side and joins their results.
package collect

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fleetmon/fleetmon/internal/collect/machine"
	"github.com/fleetmon/fleetmon/internal/collect/pci"
	"github.com/fleetmon/fleetmon/internal/collect/source"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Options say how a sampler will be used.
type Options struct {
	// Interval is the time between samples, which paces the slower sources.
	Interval time.Duration
	// AlwaysHLO asks the job for HLO text whether or not it is stalled.
	AlwaysHLO bool
	// HardwareErrorsFor, if it is over a day, is how old a hardware error in libtpu's logs may be and still be
	// reported.
	HardwareErrorsFor time.Duration
	// Urgent, if set, is called when a change should not wait for the next sample. It must not block.
	Urgent func()
	// WallClock is the host's time of day, which can be set forward or back. It defaults to time.Now.
	WallClock func() time.Time
	// Dial, if set, opens the connections to the metadata service, Kubernetes and libtpu.
	Dial source.Dialer
	// OpenPCIConfig, if set, opens the config file of a PCI function.
	OpenPCIConfig pci.Opener
}

// Sampler reads one host. Sample is for one goroutine, and Detail for one other.
type Sampler struct {
	config   Config
	name     string
	host     *source.Host
	registry []registration

	// incomplete and detailReaders are from the last sample.
	incomplete    bool
	detailReaders atomic.Pointer[[]source.DetailReader]
}

// NewSampler checks the configuration and returns a sampler, which must be closed.
func NewSampler(config Config, options Options) (*Sampler, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	name := config.HostName
	if name == "" {
		name, err = machine.Name(config.HostRoot)
		if err != nil {
			return nil, fmt.Errorf("cannot tell this host's name; set --host-name: %w", err)
		}
	}
	if options.Urgent == nil {
		options.Urgent = func() {}
	}
	if options.WallClock == nil {
		options.WallClock = time.Now
	}
	host := &source.Host{
		Root:        config.HostRoot,
		Interval:    options.Interval,
		Urgent:      options.Urgent,
		WallClock:   options.WallClock,
		Dial:        options.Dial,
		Signatures:  config.Signatures,
		Discovering: config.discovers(false),

		HardwareErrorsFor: options.HardwareErrorsFor,
	}
	return &Sampler{
		config:   config,
		name:     plaintext.Clip(name, transport.MaxNameBytes),
		host:     host,
		registry: newRegistry(host, config, options),
	}, nil
}

// Close ends the collectors' connections and processes.
func (s *Sampler) Close() {
	for _, entry := range s.registry {
		if closer, ok := entry.collector.(interface{ Close() }); ok {
			closer.Close()
		}
	}
}

// Sample reads all sources, and waits for them no longer than timeout. It fills in
// the whole report except for the agent's run and the sequence number.
func (s *Sampler) Sample(ctx context.Context, timeout time.Duration) *fleetv1.Report {
	report := s.sampleOnce(ctx, timeout)
	// The well-known addresses are all Google's, so only a TPU turns discovery on.
	if !s.host.Discovering && s.config.discovers(s.host.TPUsSeen > 0) {
		s.host.Discovering = true
		return s.sampleOnce(ctx, timeout) // the first report lacks the host's identity
	}
	return report
}

// SampleFully is Sample for a program that reads the host only once. Some sources are found
// through others, and aiu-smi takes seconds to start, so it samples until all have been read.
func (s *Sampler) SampleFully(ctx context.Context) *fleetv1.Report {
	began := time.Now()
	for round := 1; ; round++ {
		report := s.Sample(ctx, source.Timeout)
		// The holders of one round give the pods and ports for the next, and those the cores for the third.
		allFound := round >= 3 || round == 2 && len(report.Holders) == 0 || time.Since(began) > source.Timeout
		if allFound && !s.incomplete || time.Since(began) > 15*time.Second || ctx.Err() != nil {
			return report
		}
		if allFound {
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (s *Sampler) sampleOnce(ctx context.Context, timeout time.Duration) *fleetv1.Report {
	report := &fleetv1.Report{
		Machine:       &fleetv1.Machine{Name: s.name, Architecture: runtime.GOARCH},
		SampledUnixMs: s.host.WallClock().UnixMilli(),
	}
	s.startCollectors(ctx, nil)

	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	sample := &source.Sample{Report: report, Deadline: waiting.Done()}
	for _, entry := range s.registry {
		entry.collector.Collect(sample)
		s.startCollectors(ctx, entry.collector)
	}

	slices.SortFunc(report.Sources, func(a, b *fleetv1.SourceStatus) int { return cmp.Compare(a.Source, b.Source) })
	s.incomplete = sample.Incomplete
	s.detailReaders.Store(&sample.DetailReaders)
	return report
}

// startCollectors starts those that wait for the given collector or, if it is nil, for none.
func (s *Sampler) startCollectors(ctx context.Context, after source.Collector) {
	for _, entry := range s.registry {
		if entry.startAfter == after {
			entry.collector.Start(ctx)
		}
	}
}

// Describe describes every source as of the last sample. It is for Sample's goroutine.
func (s *Sampler) Describe() map[fleetv1.Source]source.Description {
	descriptions := map[fleetv1.Source]source.Description{}
	for _, entry := range s.registry {
		for _, description := range entry.collector.Describe() {
			descriptions[description.Source] = description
		}
	}
	return descriptions
}
