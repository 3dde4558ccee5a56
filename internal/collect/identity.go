package collect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/internal/collect/coordsfile"
	"github.com/fleetmon/fleetmon/internal/collect/kube"
	"github.com/fleetmon/fleetmon/internal/collect/machine"
	"github.com/fleetmon/fleetmon/internal/collect/membership"
	"github.com/fleetmon/fleetmon/internal/collect/metadata"
	"github.com/fleetmon/fleetmon/internal/collect/source"
	"github.com/fleetmon/fleetmon/internal/collect/tpudriver"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// These are the numbers of reports between two reads of the metadata service, and of the Kubernetes Node.
const (
	metadataEvery = 60
	nodeEvery     = 15
)

// maxNodePeriod keeps a long interval between reports from delaying the Node's notices.
const maxNodePeriod = 15 * time.Second

// identityCollector works out which machine the host is, and its place in which slice. It reads the
// metadata service, the Kubernetes Node, tpu_driver and the coordinates file, whose answers must be combined.
type identityCollector struct {
	host      *source.Host
	config    Config
	machineID string

	// Each of these is unset while its source is not in use.
	metadataURL string
	metadata    *source.CachedPoller[metadata.Instance]
	notices     *metadata.NoticeWatcher
	node        *kube.Watcher
	driver      *source.CachedPoller[tpudriver.Info]
	coords      *source.Poller[coordsfile.File]

	coordsAge coordsfile.AgeCheck

	// resolved and resolveErr are cached until the facts differ from resolvedFrom.
	resolvedFrom *membership.Facts
	resolved     membership.Result
	resolveErr   error
}

func newIdentityCollector(host *source.Host, config Config) *identityCollector {
	c := &identityCollector{host: host, config: config, machineID: machine.ID(host.Root)}
	if config.NodeName != "" {
		client := kube.Client{URL: config.KubeURL, Creds: config.KubeCreds, Name: config.NodeName, Dial: host.Dial}
		period := min(nodeEvery*cmp.Or(host.Interval, time.Second), maxNodePeriod)
		c.node = kube.Watch(client.Get, period, host.Urgent)
	}
	if config.TPUDriverAddr != "" {
		read := func(ctx context.Context) (tpudriver.Info, error) { return tpudriver.Read(ctx, config.TPUDriverAddr) }
		c.driver = source.NewCachedPoller(transport.DetailEvery*host.Interval, read)
	}
	if config.CoordsFile != "" {
		c.coords = source.NewPoller(func(context.Context) (coordsfile.File, error) {
			return coordsfile.Read(config.CoordsFile)
		})
	}
	c.openMetadata()
	return c
}

// openMetadata begins to use the metadata service, once its address is given or may be discovered.
func (c *identityCollector) openMetadata() {
	if c.metadata != nil || c.config.MetadataURL == "" && !c.host.Discovering {
		return
	}
	c.metadataURL = cmp.Or(c.config.MetadataURL, metadata.DefaultURL)
	client := metadata.NewClient(c.metadataURL, c.host.Dial)
	c.metadata = source.NewCachedPoller(metadataEvery*c.host.Interval, client.Read)
	c.notices = client.WatchNotices(c.host.Urgent)
}

func (c *identityCollector) Close() {
	if c.notices != nil {
		c.notices.Close()
	}
	if c.node != nil {
		c.node.Close()
	}
}

func (c *identityCollector) Start(ctx context.Context) {
	c.openMetadata()
	c.metadata.Start(ctx)
	c.driver.Start(ctx)
	if c.coords != nil {
		c.coords.Start(ctx)
	}
}

func (c *identityCollector) Collect(sample *source.Sample) {
	c.metadata.Collect(sample.Deadline)
	c.driver.Collect(sample.Deadline)

	facts := membership.Facts{ChipsSeen: c.host.TPUsSeen, Coordinator: c.host.Coordinator}
	var metadataErr error = source.Absent("no --metadata-url, and discovery is off")
	if c.metadata != nil {
		facts.Instance, metadataErr = c.metadata.Value, c.metadata.Err
	}
	var node kube.State
	if c.node != nil {
		var err error
		node, err = c.node.State(sample.Deadline)
		facts.Node = membership.GKEOf(node.Labels)
		sample.AddStatus(fleetv1.Source_SOURCE_KUBERNETES, err)
	}
	if c.driver != nil {
		facts.DriverShape = c.driver.Value.Shape
	}
	c.resolve(facts)
	report := sample.Report
	report.Membership = c.resolved.Membership
	report.ChipsExpected = uint32(c.resolved.ChipsExpected)
	sample.AddStatus(fleetv1.Source_SOURCE_METADATA, cmp.Or(metadataErr, c.resolveErr))

	instanceID := facts.ID
	// The machine id is no substitute while the metadata service merely fails to answer:
	// the host would look like a new machine under its old name.
	if facts.Instance != (metadata.Instance{}) || source.IsAbsent(metadataErr) {
		instanceID = cmp.Or(instanceID, c.machineID)
	}
	report.Machine.InstanceId = plaintext.Clip(instanceID, transport.MaxNameBytes)

	c.collectNotices(sample)
	addNodeNotices(report, node.Notices)
	geometry := grid.GeometryOf(report.GetMembership().GetGeometry())
	c.collectDriver(sample, geometry)
	c.collectCoordsFile(sample, geometry)
}

func (c *identityCollector) resolve(facts membership.Facts) {
	if c.resolvedFrom != nil && *c.resolvedFrom == facts {
		return
	}
	c.resolvedFrom = &facts
	c.resolved, c.resolveErr = membership.Resolve(facts, c.config.overrides())
	c.host.ChipsExpected = c.resolved.ChipsExpected
	c.host.RuntimePorts = membership.Ports(facts.Instance)
}

func (c *identityCollector) collectNotices(sample *source.Sample) {
	if c.notices == nil {
		return
	}
	select {
	case <-c.notices.Ready:
	case <-sample.Deadline:
	}
	var err error
	sample.Report.Notices, err = c.notices.Notices()
	sample.AddStatus(fleetv1.Source_SOURCE_NOTICES, err)
}

func addNodeNotices(report *fleetv1.Report, node kube.Notices) {
	if node == (kube.Notices{}) {
		return
	}
	notices := &fleetv1.Notices{NodeRemoval: node.Removal, NodeMaintenance: node.Maintenance}
	proto.Merge(notices, report.Notices) // earlier reports share that message, so it must not change
	report.Notices = notices
}

func (c *identityCollector) collectDriver(sample *source.Sample, geometry grid.Geometry) {
	if c.driver == nil {
		return
	}
	var err error
	sample.Report.DriverCoords, err = withinOneBlock(c.driver.Value.Coords, geometry)
	sample.AddStatus(fleetv1.Source_SOURCE_TPU_DRIVER, cmp.Or(c.driver.Err, err))
	if c.driver.Err == nil {
		tables := c.driver.Value.Metrics
		sample.AddDetail(func(context.Context) *fleetv1.Detail { return &fleetv1.Detail{Metrics: tables} })
	}
}

func (c *identityCollector) collectCoordsFile(sample *source.Sample, geometry grid.Geometry) {
	if c.coords == nil {
		return
	}
	file := c.coords.Collect(sample.Deadline)
	err := file.Err
	if err == nil {
		err = c.coordsAge.Check(file.Value, sample.Report.Machine, c.host.WallClock())
	}
	if err == nil {
		sample.Report.GivenCoords, err = withinOneBlock(file.Value.Coords, geometry)
	}
	sample.AddStatus(fleetv1.Source_SOURCE_COORDS_FILE, err)
}

// withinOneBlock refuses coordinates that cannot belong to one host. The error shows in their source's status.
func withinOneBlock(coords []grid.Vector, g grid.Geometry) (checked []*fleetv1.Vector, err error) {
	if len(coords) == 0 {
		return nil, nil
	}
	if !g.Known() {
		return nil, source.Absent("the coordinates cannot be used while the slice's shape is not known; " +
			"set --slice and --topology")
	}
	if i := slices.IndexFunc(coords, func(at grid.Vector) bool { return !g.Shape.Contains(at) }); i >= 0 {
		return nil, fmt.Errorf("%v is outside the shape %s", coords[i], g.Shape.Shape())
	}
	for _, at := range coords {
		if g.BlockOf(at) != g.BlockOf(coords[0]) {
			return nil, fmt.Errorf("%v and %v belong to different hosts; list only this host's chips", coords[0], at)
		}
		checked = append(checked, at.Proto())
	}
	return checked, nil
}

func (c *identityCollector) Describe() []source.Description {
	return []source.Description{
		{
			Source:   fleetv1.Source_SOURCE_METADATA,
			Tried:    c.metadataURL,
			Fix:      "check --metadata-url, and on GKE use the host's network; --slice and --topology override what it says",
			IfRead:   explainMembership,
			IfAbsent: source.NormalBecause("only Google Cloud has it; elsewhere --slice and --topology name a slice"),
		},
		{
			Source: fleetv1.Source_SOURCE_NOTICES,
			Tried:  c.metadataURL,
			Fix:    "see the advice for metadata",
			IfRead: explainNotices,
		},
		{
			Source: fleetv1.Source_SOURCE_KUBERNETES,
			Tried:  "node " + c.config.NodeName + " at " + c.config.KubeURL,
			Fix:    "check --node-name, and let the agent's service account get nodes",
		},
		{
			Source: fleetv1.Source_SOURCE_TPU_DRIVER,
			Tried:  c.config.TPUDriverAddr,
			Fix:    "check --tpu-driver-addr; only the old TPU Nodes have this service",
			IfRead: source.CountOf((*fleetv1.Report).GetDriverCoords, "coordinate"),
		},
		{
			Source:   fleetv1.Source_SOURCE_COORDS_FILE,
			Tried:    c.config.CoordsFile,
			Fix:      "write it as docs/reference/sources.md shows",
			IfRead:   source.CountOf((*fleetv1.Report).GetGivenCoords, "coordinate"),
			IfAbsent: source.NormalBecause("a job writes it when it starts"),
		},
	}
}

func explainMembership(o source.Observation, f *source.Finding) {
	m := o.Report.GetMembership()
	f.Result = "not part of a larger slice"
	if m.GetName() != "" {
		f.Result = "slice " + m.GetName()
	}
	if g := grid.GeometryOf(m.GetGeometry()); g.Known() {
		f.Result += ", " + g.Shape.Shape()
	}
}

func explainNotices(o source.Observation, f *source.Finding) {
	f.Result = "nothing announced"
	if n := o.Report.GetNotices(); n != nil {
		f.Result = cmp.Or(n.GetNodeRemoval(), "preemption or maintenance is announced")
		f.Advice = "see fleetctl local --metric notices"
	}
}
