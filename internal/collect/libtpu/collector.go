package libtpu

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/collect/source"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Collector reads the libtpu servers of a host. A job has one for each of its processes.
type Collector struct {
	host      *source.Host
	addrs     []string // from --libtpu-addr
	alwaysHLO bool
	servers   []*server
}

// server is one address at which libtpu may listen.
type server struct {
	addr   string
	client *Client
	usage  *source.Poller[Readings]
	cores  *source.Poller[Status]
	// up says that a runtime is there.
	up bool
	// missed counts the samples in a row that it has not answered in time.
	missed int
}

// MaxMissedSamples is after how many unanswered samples a server counts as gone. One that is only slow
// is still asked for its other readings, but one that never answers may be the address of a deleted pod.
const MaxMissedSamples = 30

func (s *server) observe(usage source.Result[Readings]) {
	if errors.Is(usage.Err, context.DeadlineExceeded) && len(usage.Value) == 0 {
		s.missed++
		s.up = s.up && s.missed < MaxMissedSamples
		return
	}
	s.up = usage.Err == nil || len(usage.Value) > 0
	s.missed = 0
}

// NewCollector returns the collector for a host, which must be closed. Without addrs, it
// tries the usual ports once discovery is on. alwaysHLO is as for a CoreWatcher.
func NewCollector(host *source.Host, addrs []string, alwaysHLO bool) *Collector {
	return &Collector{host: host, addrs: addrs, alwaysHLO: alwaysHLO}
}

// Close ends the connections.
func (c *Collector) Close() {
	for _, s := range c.servers {
		s.client.Close()
	}
}

// Start implements source.Collector.
func (c *Collector) Start(ctx context.Context) {
	c.updateServers(c.candidateAddrs())
	for _, s := range c.servers {
		s.usage.Start(ctx)
		if s.up {
			s.cores.Start(ctx)
		}
	}
}

// candidateAddrs lists where to look for libtpu. The ports of further processes are
// tried only while some chip may be held and has no reading.
func (c *Collector) candidateAddrs() []string {
	host := c.host
	addrs := c.addrs
	if len(addrs) == 0 && host.Discovering {
		ports := []string{DefaultPort}
		mayBeHeld := len(host.Holders) > 0 || host.HoldersErr != nil
		if host.TPUGeneration != nil && mayBeHeld && host.RuntimeDevices < host.TPUsSeen*host.TPUGeneration.Devices {
			ports = append(ports, host.RuntimePorts...)
		}
		for _, port := range ports {
			addrs = append(addrs, net.JoinHostPort("localhost", port), net.JoinHostPort(source.PodHost, port))
		}
	}
	return source.ExpandPods(addrs, host.PodAddrs)
}

// updateServers sets the servers to read: those at addrs, and any other for as long as it is up.
func (c *Collector) updateServers(addrs []string) {
	c.servers = slices.DeleteFunc(c.servers, func(s *server) bool {
		drop := !s.up && !slices.Contains(addrs, s.addr)
		if drop {
			s.client.Close()
		}
		return drop
	})
	for _, addr := range addrs {
		if slices.ContainsFunc(c.servers, func(s *server) bool { return s.addr == addr }) {
			continue
		}
		client := NewClient(addr, c.host.Dial)
		watcher := &CoreWatcher{Client: client, AlwaysHLO: c.alwaysHLO}
		c.servers = append(c.servers, &server{
			addr:   addr,
			client: client,
			usage:  source.NewPoller(client.ReadUsage),
			cores: source.NewPoller(func(ctx context.Context) (Status, error) {
				return watcher.Read(ctx, time.Now())
			}),
		})
	}
}

// Collect implements source.Collector.
func (c *Collector) Collect(sample *source.Sample) {
	if c.host.OtherFamilySeen && len(c.servers) == 0 {
		return
	}
	var usages []source.Result[Readings]
	var statuses []source.Result[Status]
	var status Status
	var clientsUp []*Client
	for _, s := range c.servers {
		usage := s.usage.Collect(sample.Deadline)
		usages = append(usages, usage)
		if s.up {
			cores := s.cores.Collect(sample.Deadline)
			statuses = append(statuses, cores)
			status.Add(cores.Value)
		}
		s.observe(usage)
		if s.up {
			clientsUp = append(clientsUp, s.client)
		}
	}

	report := sample.Report
	// Only the generation tells whether the ids of duty cycle count chips or devices.
	if generation := c.host.TPUGeneration; generation != nil {
		report.Devices = Merge(usages).Devices(generation.DutyPerChip)
	}
	c.host.RuntimeDevices = len(report.Devices)
	report.Cores = status.ReportedCores()
	report.RuntimeErrors = status.Errors

	noServers := source.Absent("no --libtpu-addr, and discovery is off")
	if len(c.addrs) > 0 {
		noServers = "no process that holds a chip is in a pod"
	}
	sample.AddStatus(fleetv1.Source_SOURCE_LIBTPU, source.CombinedError(usages, noServers))
	if len(statuses) > 0 {
		sample.AddStatus(fleetv1.Source_SOURCE_CORES, source.CombinedError(statuses, nil))
	}
	sample.AddDetail(func(ctx context.Context) *fleetv1.Detail { return readDetail(ctx, clientsUp, status) })
}

func readDetail(ctx context.Context, clients []*Client, status Status) *fleetv1.Detail {
	results := source.ReadEach(ctx, clients, func(ctx context.Context, c *Client) (Points, error) {
		return c.ReadDetail(ctx)
	})
	detail := &fleetv1.Detail{Metrics: slices.Concat(Tables(source.Values(results)), status.Tables())}
	if len(results) > 0 {
		err := source.CombinedError(results, nil)
		detail.Sources = append(detail.Sources, source.Status(fleetv1.Source_SOURCE_LIBTPU_DETAIL, err))
	}
	return detail
}

// Describe implements source.Collector.
func (c *Collector) Describe() []source.Description {
	var addrs []string
	for _, s := range c.servers {
		addrs = append(addrs, s.addr)
	}
	tried := strings.Join(addrs, ", ")
	const fix = "if this lasts, the job is hung or starved of CPU"
	jobEnded := source.NormalBecause("the job has just ended")
	countCores := source.CountOf((*fleetv1.Report).GetCores, "core")
	return []source.Description{
		{
			Source:   fleetv1.Source_SOURCE_LIBTPU,
			Tried:    tried,
			Fix:      fix,
			IfRead:   explainDevices,
			IfAbsent: explainNoRuntime,
		},
		{Source: fleetv1.Source_SOURCE_CORES, Tried: tried, Fix: fix, IfRead: countCores, IfAbsent: jobEnded},
		{Source: fleetv1.Source_SOURCE_LIBTPU_DETAIL, Tried: tried, Fix: fix, IfAbsent: jobEnded},
	}
}

func explainDevices(o source.Observation, f *source.Finding) {
	f.Result = vocab.Count(len(o.Report.GetDevices()), "device")
	if len(o.Report.GetDevices()) == 0 {
		f.Verdict, f.Advice = source.Normal, "a job that is still starting lists no cores"
	}
}

func explainNoRuntime(o source.Observation, f *source.Finding) {
	holders := o.Report.GetHolders()
	switch {
	case f.Tried == "" && len(o.Chips) > 0:
		f.Advice = "set --libtpu-addr, or --discover on"
	case len(holders) > 0:
		f.Result = fmt.Sprintf("the runtime is not answering, though %s (pid %d) holds the chips",
			holders[0].GetProgram(), holders[0].GetPid())
		f.Advice = "the job may still be starting, or use another port: name that with --libtpu-addr. Some " +
			"libtpu releases serve no metrics. The chips are not at fault"
	default:
		f.Verdict, f.Advice = source.Normal, "libtpu answers only while a job runs"
	}
}
