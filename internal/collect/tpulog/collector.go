package tpulog

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/collect/faultlist"
	"github.com/fleetmon/fleetmon/internal/collect/hostio/tail"
	"github.com/fleetmon/fleetmon/internal/collect/source"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Collector adds the faults in libtpu's logs to each report of a TPU host.
type Collector struct {
	host    *source.Host
	poller  *source.Poller[Result]
	started bool // whether Start began a read for this sample
}

// NewCollector returns the collector for a host.
func NewCollector(host *source.Host) *Collector {
	follower := NewFollower(host.Root, host.Signatures...)
	follower.faults.HardwareFor = host.HardwareErrorsFor
	wallClock := host.WallClock
	read := func(context.Context) (Result, error) {
		return follower.Read(faultlist.Now{Monotonic: time.Now(), Wall: wallClock()})
	}
	return &Collector{host: host, poller: source.NewPoller(read)}
}

// Start implements source.Collector.
func (c *Collector) Start(ctx context.Context) {
	// Expected chips count too, since all of a host's TPUs may have left the bus before the agent started.
	c.started = c.host.TPUGeneration != nil || !c.host.OtherFamilySeen && c.host.ChipsExpected > 0
	if c.started {
		c.poller.Start(ctx)
	}
}

// Collect implements source.Collector.
func (c *Collector) Collect(sample *source.Sample) {
	if !c.started {
		return
	}
	result := c.poller.Collect(sample.Deadline)
	sample.AddStatus(fleetv1.Source_SOURCE_LOGS, result.Err)
	sample.Report.LogFaults = result.Value.Faults
	sample.Report.LogBytesSkipped = result.Value.SkippedBytes
	if errors.Is(result.Err, tail.ErrBehind) {
		sample.Incomplete = true
	}
}

// Describe implements source.Collector.
func (c *Collector) Describe() []source.Description {
	return []source.Description{{
		Source:   fleetv1.Source_SOURCE_LOGS,
		Tried:    filepath.Join(c.host.Root, Dir),
		Fix:      "let the agent read the folder, with CAP_DAC_READ_SEARCH; under systemd, leave PrivateTmp off",
		IfRead:   explainFaults,
		IfAbsent: source.NormalBecause("libtpu makes the folder when a job first runs"),
	}}
}

func explainFaults(o source.Observation, f *source.Finding) {
	var kinds []string
	for _, fault := range o.Report.GetLogFaults() {
		kinds = append(kinds, fault.GetKind())
	}
	f.Result = "no fault in the logs"
	if len(kinds) > 0 {
		slices.Sort(kinds)
		f.Result = "fault lines: " + strings.Join(slices.Compact(kinds), ", ")
		f.Advice = "see fleetctl local --metric log_faults"
	}
}
