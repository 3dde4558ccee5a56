package libtpu

import (
	"cmp"
	"context"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/internal/metric"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
	libtpupb "github.com/fleetmon/fleetmon/proto/tpu/monitoring/runtime"
)

// slowMetric is one of libtpu's metrics, and the table that it becomes.
type slowMetric struct {
	name, libtpuName string
	table            func(name string, points []*libtpupb.Point) metric.Table
}

func latency(name, stem string) slowMetric {
	return slowMetric{name, "megascale." + stem + ".microsecond.cumulative.distribution", bySize("us")}
}

var slowMetrics = []slowMetric{
	{"runtime_hbm_utilization", "tpu.runtime.hbm.utilization.percent", byDevice("utilization %")},
	{"tensorcore_idle_duration", "tpu.runtime.tensorcore.idle_duration.seconds", byDevice("idle s")},
	{"hlo_queue_size", "hlo.queue.size.gauge", byDevice("size")},
	{"hlo_exec_timing", "hlo.execution.timing.distribution.microseconds", timing},
	latency("buffer_transfer_latency", "dcn_transfer_latencies"),
	latency("inbound_buffer_transfer_latency", "dcn_inbound_transfer_latencies"),
	latency("host_to_device_transfer_latency", "host_to_device_transfer_latencies"),
	latency("device_to_host_transfer_latency", "device_to_host_transfer_latencies"),
	latency("collective_e2e_latency", "collective_end_to_end_latencies"),
	latency("host_compute_latency", "mxla_compute_latencies"),
	latency("grpc_tcp_min_rtt", "grpc_tcp_min_rtt"),
	{"grpc_tcp_delivery_rate", "megascale.grpc_tcp_delivery_rate.Mbps.cumulative.distribution", bySize("Mbps")},
	{"framework", "tpu.runtime.uptime.seconds.gauge", framework},
}

// Points holds one port's slow metrics, by libtpu's name.
type Points map[string][]*libtpupb.Point

// ReadDetail fetches the slow metrics that the runtime supports. It returns partial results with an error.
func (c *Client) ReadDetail(ctx context.Context) (Points, error) {
	conn, err := c.connect(false)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, m := range slowMetrics {
		names = append(names, m.libtpuName)
	}
	points := Points{}
	store := func(name string, family *libtpupb.Family) { points[name] = family.GetMetrics() }
	err = c.fetchEach(ctx, conn, c.supportedOf(ctx, conn, names), store)
	return points, err
}

// Tables joins the slow metrics of several ports. A port may answer for all of the
// host's processes, so a series counts only from the first port that has it.
func Tables(ports []Points) (tables []*fleetv1.Metric) {
	for _, m := range slowMetrics {
		var points []*libtpupb.Point
		owner := map[string]int{}
		for i, port := range ports {
			for _, point := range port[m.libtpuName] {
				key := seriesKey(point)
				if first, seen := owner[key]; !seen || first == i {
					owner[key] = i
					points = append(points, point)
				}
			}
		}
		if len(points) > 0 {
			tables = append(tables, m.table(m.name, points).Metric)
		}
	}
	return tables
}

func seriesKey(point *libtpupb.Point) string {
	value := point.GetAttribute().GetValue()
	parts := []string{textOf(value)}
	for _, attribute := range value.GetKvlistAttr().GetAttributes() {
		parts = append(parts, attribute.GetKey()+"="+textOf(attribute.GetValue()))
	}
	slices.Sort(parts)
	return strings.Join(parts, "\x00")
}

func eachDevice(points []*libtpupb.Point, take func(uint32, *libtpupb.Point)) {
	slices.SortStableFunc(points, func(a, b *libtpupb.Point) int {
		x, _ := deviceOf(a)
		y, _ := deviceOf(b)
		return cmp.Compare(x, y)
	})
	for _, point := range points {
		if id, ok := deviceOf(point); ok {
			take(id, point)
		}
	}
}

// coreType tells apart the rows of a device that has SparseCores too.
func coreType(point *libtpupb.Point) string { return label(point, "core_type") }

func byDevice(column string) func(string, []*libtpupb.Point) metric.Table {
	return func(name string, points []*libtpupb.Point) metric.Table {
		columns := []string{"device", column}
		if coreType(points[0]) != "" {
			columns = append(columns, "core_type")
		}
		table := metric.New(name, columns...)
		eachDevice(points, func(id uint32, point *libtpupb.Point) {
			if value, ok := gaugeOf(point); ok {
				table.Add(id, value, coreType(point))
			}
		})
		return table
	}
}

func percentileColumns(unit string) []string {
	return []string{"p50 " + unit, "p90 " + unit, "p95 " + unit, "p999 " + unit}
}

func timing(name string, points []*libtpupb.Point) metric.Table {
	table := metric.New(name,
		slices.Concat([]string{"device", "mean us"}, percentileColumns("us"), []string{"core_type"})...)
	eachDevice(points, func(id uint32, point *libtpupb.Point) {
		var h histogram
		var mean any
		h.add(point.GetDistribution())
		if h.count > 0 {
			mean = point.GetDistribution().GetMean()
		}
		table.Add(slices.Concat([]any{id, mean}, h.percentiles(), []any{coreType(point)})...)
	})
	return table
}

// bySize sums the series of each buffer size, in the order that they come.
func bySize(unit string) func(string, []*libtpupb.Point) metric.Table {
	return func(name string, points []*libtpupb.Point) metric.Table {
		var sizes []string
		sums := map[string]*histogram{}
		for _, point := range points {
			size := label(point, "buffer-size", "buffer_size")
			labels := point.GetAttribute().GetValue().GetKvlistAttr().GetAttributes()
			if size == "" && len(labels) > 0 {
				size = labels[0].GetValue().GetStringAttr() // as tpu-info does
			}
			if sums[size] == nil {
				sizes = append(sizes, size)
				sums[size] = &histogram{}
			}
			sums[size].add(point.GetDistribution())
		}
		table := metric.New(name, append([]string{"buffer_size"}, percentileColumns(unit)...)...)
		for _, size := range sizes {
			table.Add(append([]any{size}, sums[size].percentiles()...)...)
		}
		return table
	}
}

func framework(name string, points []*libtpupb.Point) metric.Table {
	table := metric.New(name, "name", "version", "uptime s")
	for _, point := range points {
		var uptime any
		if seconds, ok := gaugeOf(point); ok {
			uptime = seconds
		}
		table.Add(label(point, "ml_framework_name"), label(point, "ml_framework_version"), uptime)
	}
	return table
}

// Tables gives tpu-info's four tables of cores, sequencers and queued programs.
func (s *Status) Tables() []*fleetv1.Metric {
	if len(s.Cores) == 0 {
		return nil
	}
	sequencerColumns := []string{"chip", "core", "pc", "tracemark", "program_id", "run_id", "type"}
	cores := metric.New("core_state", "chip", "core", "type", "xdb_server")
	sequencers := metric.New("sequencer_state", append(sequencerColumns, "tag")...)
	detailed := metric.New(metric.SequencerDetail,
		append(sequencerColumns, "error", "hlo_location", "hlo_details", "tag")...)
	detailed.Note = "reading HLO text slows the job, so the agent asks for it only when no core makes progress"
	queued := metric.New("queued_programs", "chip", "core", "run_id", "launch_id", "fingerprint")
	for _, id := range slices.Sorted(maps.Keys(s.Cores)) {
		core := s.Cores[id]
		chip := cmp.Or(core.GetCoreId(), &libtpupb.CorePlace{}).ChipId
		cores.Add(chip, id, vocab.Word(core.GetCoreId().GetCoreOnChip().GetType()), core.XdbServerRunning)
		for _, q := range core.GetSequencerInfo() {
			row := []any{chip, id, q.Pc, q.Tracemark, q.ProgramId, q.RunId, vocab.Word(q.GetSequencerType())}
			sequencers.Add(append(row, q.Tag)...)
			detailed.Add(append(row, core.ErrorMessage, q.HloLocation, q.HloDetailedInfo, q.Tag)...)
			if q.HloLocation != nil {
				detailed.Note = ""
			}
		}
		for _, program := range core.GetQueuedProgramInfo() {
			queued.Add(chip, id, program.RunId, program.LaunchId, hex.EncodeToString(program.GetProgramFingerprint()))
		}
	}
	return []*fleetv1.Metric{cores.Metric, sequencers.Metric, detailed.Metric, queued.Metric}
}
