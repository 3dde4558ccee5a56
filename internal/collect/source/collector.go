package source

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/fleetmon/fleetmon/internal/accel/tpu"
	"github.com/fleetmon/fleetmon/internal/signature"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Collector reads one source, or a few that share a connection. The sampler starts all
// collectors, so that their reads run side by side, and then collects them in the order of
// its registry. It calls every method from one goroutine.
//
// A collector that holds connections or processes also has a method Close(), which the sampler calls last.
type Collector interface {
	// Start begins the reads for the next sample. It must not block; a Poller does the work.
	Start(ctx context.Context)
	// Collect waits for those reads until sample.Deadline, and adds their results to the sample.
	Collect(sample *Sample)
	// Describe has an entry for each source whose status the collector can report.
	Describe() []Description
}

// Host is what the collectors of one host share: its settings, and what each has found out
// for the others. It is only for the sampler's goroutine, so a read must copy what it needs.
type Host struct {
	// Root is the directory that holds the host's sys, proc, dev, etc, tmp and var.
	Root string
	// Interval is the time between samples.
	Interval time.Duration
	// Urgent asks for a sample at once. It never blocks, and any goroutine may call it.
	Urgent func()
	// WallClock is the host's time of day.
	WallClock func() time.Time
	Dial      Dialer
	// Signatures are the operator's own, for all logs.
	Signatures []signature.Custom
	// HardwareErrorsFor, if it is over a day, is how old a hardware error in libtpu's logs may be and still be
	// reported.
	HardwareErrorsFor time.Duration

	// Discovering says that well-known addresses may be tried. The sampler sets it.
	Discovering bool

	// The PCI collector sets these. They are kept when chips leave the bus.
	TPUGeneration   *tpu.Generation // nil until a TPU has been seen
	TPUsSeen        int             // the most that were on the bus at one time
	OtherFamilySeen bool            // whether an accelerator that is not a TPU has been seen
	// Chips is the last list that was read. A read may use its addresses and nodes, which no collector changes.
	Chips []*fleetv1.BusChip

	// The holders collector sets these. All but HoldersErr are kept when a read fails.
	Holders     []*fleetv1.Holder
	PodAddrs    []netip.Addr // of the holders that have a network of their own
	Coordinator string       // the megascale coordinator in a holder's environment
	HoldersErr  error

	// RuntimeDevices is how many devices libtpu listed. Its collector sets it.
	RuntimeDevices int

	// The identity collector sets these.
	ChipsExpected int
	RuntimePorts  []string // that metadata reserves for a job's processes
}

// Sample is one report while it is being built.
type Sample struct {
	// Report holds the results of the collectors that come earlier in the registry.
	Report *fleetv1.Report
	// Deadline closes when the report may wait no longer.
	Deadline <-chan struct{}
	// BusRead says that Report.Chips is the complete list of the chips on the PCI bus.
	BusRead bool
	// Incomplete says that a source is still starting or catching up, so a one-off reader should sample again.
	Incomplete bool
	// DetailReaders are called if a detail message is built before the next sample.
	DetailReaders []DetailReader
}

// DetailReader returns one collector's part of a detail message, and must return when ctx ends.
// It runs on another goroutine, so it may use only values that later samples do not change.
type DetailReader func(ctx context.Context) *fleetv1.Detail

// AddStatus records how the read of a source went.
func (s *Sample) AddStatus(which fleetv1.Source, err error) {
	s.Report.Sources = append(s.Report.Sources, Status(which, err))
}

// AddDetail adds a reader of what is too slow or too bulky for every report.
func (s *Sample) AddDetail(read DetailReader) { s.DetailReaders = append(s.DetailReaders, read) }

// ReadEach reads all targets side by side, and waits for them.
func ReadEach[A, T any](ctx context.Context, targets []A, read func(context.Context, A) (T, error)) []Result[T] {
	results := make([]Result[T], len(targets))
	var reading sync.WaitGroup
	for i, target := range targets {
		reading.Go(func() {
			growStack()
			results[i].Value, results[i].Err = read(ctx, target)
		})
	}
	reading.Wait()
	return results
}

// Values lists the values of results, including the partial values of those that failed.
func Values[T any](results []Result[T]) (values []T) {
	for _, result := range results {
		values = append(values, result.Value)
	}
	return values
}
