package simhost

import (
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	libtpupb "github.com/fleetmon/fleetmon/proto/tpu/monitoring/runtime"
)

// The metrics that tests name. The simulated libtpu serves all that tpu-info and GKE read.
const (
	MemoryTotal = "tpu.runtime.hbm.memory.total.bytes"
	MemoryUsed  = "tpu.runtime.hbm.memory.usage.bytes"
	DutyCycle   = "tpu.runtime.tensorcore.dutycycle.percent"
	QueueSize   = "hlo.queue.size.gauge"
)

type point struct {
	metric string
	id     int
}

// DropPoint leaves one id out of the replies for one metric.
func (h *Host) DropPoint(metric string, id int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.dropped[point{metric, id}] = true
}

// SlowDown takes a share of the running job's duty cycle away, from 0 for none to 1 for all.
func (h *Host) SlowDown(share float64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.slowdown = share
}

// Reading returns what the runtime reports for one device. No two devices of a host are alike, so that a test
// notices a reading in the wrong row.
func (h *Host) Reading(id int) (dutyPercent float64, usedBytes, totalBytes int64) {
	model := h.slice.model
	dutyID := id
	if model.dutyPerChip {
		dutyID = id / model.devices
	}
	dutyPercent = 97.25 - float64(dutyID%37)/2
	if h.slice.Lively {
		dutyPercent += 2.5 * math.Sin(float64(time.Now().UnixMilli())/3000+float64(dutyID))
	}
	dutyPercent *= 1 - h.slowdown
	return dutyPercent, model.memory/8*7 - int64(id%37)*64*mib, model.memory
}

type points = []*libtpupb.Point

var metrics = map[string]func(*runtime) points{
	MemoryTotal:                           perDevice(func(h *Host, id int) any { _, _, total := h.Reading(id); return total }),
	MemoryUsed:                            perDevice(func(h *Host, id int) any { _, used, _ := h.Reading(id); return used }),
	DutyCycle:                             dutyCycle,
	"tpu.runtime.hbm.utilization.percent": perDevice(func(_ *Host, id int) any { return 30.25 + float64(id%37) }),
	"tpu.runtime.tensorcore.idle_duration.seconds": perDevice(func(_ *Host, id int) any { return float64(id%37) / 4 }),
	QueueSize: perOrdinal(func(id int) *libtpupb.Point { return gauge(int64(id % 7)) }),
	// A device whose id ends in 3 has run nothing.
	"hlo.execution.timing.distribution.microseconds": perOrdinal(
		func(id int) *libtpupb.Point { return distribution(id, id%10 != 3) },
	),

	"megascale.dcn_transfer_latencies.microsecond.cumulative.distribution":            bySize(1, "4MB+", "8MB+", "8MB+"),
	"megascale.dcn_inbound_transfer_latencies.microsecond.cumulative.distribution":    bySize(2, "8MB+"),
	"megascale.host_to_device_transfer_latencies.microsecond.cumulative.distribution": bySize(3, "8MB+"),
	"megascale.device_to_host_transfer_latencies.microsecond.cumulative.distribution": bySize(4, "8MB+"),
	"megascale.collective_end_to_end_latencies.microsecond.cumulative.distribution":   bySize(5, "8MB+"),
	"megascale.mxla_compute_latencies.microsecond.cumulative.distribution":            bySize(6, "512B+"),
	"megascale.grpc_tcp_min_rtt.microsecond.cumulative.distribution":                  bySize(7, ""),
	"megascale.grpc_tcp_delivery_rate.Mbps.cumulative.distribution":                   bySize(8, ""),

	"tpu.runtime.uptime.seconds.gauge": func(*runtime) points {
		return points{labelled(gauge(int64(3600)), "ml_framework_name", "jax", "ml_framework_version", "0.7.0")}
	},
	"slice.error.detected.gauge": ifStalled(
		"error_message", "simulated: link down", "session_id", "1", "type", "simulated",
	),
	"megascale.error.detected.gauge": hangGauge,
}

func gauge(value any) *libtpupb.Point {
	g := &libtpupb.Gauge{}
	switch v := value.(type) {
	case int64:
		g.Value = &libtpupb.Gauge_AsInt{AsInt: v}
	case float64:
		g.Value = &libtpupb.Gauge_AsDouble{AsDouble: v}
	}
	return &libtpupb.Point{Measure: &libtpupb.Point_Gauge{Gauge: g}}
}

func distribution(seed int, hasSamples bool) *libtpupb.Point {
	d := &libtpupb.Distribution{
		BucketOptions: &libtpupb.Buckets{
			ExponentialBuckets: &libtpupb.ExponentialBuckets{GrowthFactor: 1.5, Scale: 10},
		},
		BucketCounts: make([]int64, 22),
	}
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	for i := 2; i < len(d.BucketCounts) && hasSamples; i++ {
		d.BucketCounts[i] = random.Int64N(4000) / int64(i*i)
		d.Count += d.BucketCounts[i]
		d.Mean = 200.25 + float64(seed)
	}
	return &libtpupb.Point{Measure: &libtpupb.Point_Distribution{Distribution: d}}
}

func withDeviceID(p *libtpupb.Point, id int) *libtpupb.Point {
	p.Attribute = &libtpupb.Attribute{
		Key:   "device-id",
		Value: &libtpupb.AttributeValue{Value: &libtpupb.AttributeValue_IntAttr{IntAttr: int64(id)}},
	}
	return p
}

func labelled(p *libtpupb.Point, keysAndValues ...string) *libtpupb.Point {
	labels := &libtpupb.Labels{}
	for pair := range slices.Chunk(keysAndValues, 2) {
		value := &libtpupb.AttributeValue{Value: &libtpupb.AttributeValue_StringAttr{StringAttr: pair[1]}}
		labels.Attributes = append(labels.Attributes, &libtpupb.Attribute{Key: pair[0], Value: value})
	}
	p.Attribute = &libtpupb.Attribute{
		Value: &libtpupb.AttributeValue{Value: &libtpupb.AttributeValue_KvlistAttr{KvlistAttr: labels}},
	}
	return p
}

func perDevice(value func(*Host, int) any) func(*runtime) points {
	return func(r *runtime) (all points) {
		r.eachDevice(func(_, _, id int) { all = append(all, withDeviceID(gauge(value(r.host, id)), id)) })
		return all
	}
}

func perOrdinal(measure func(id int) *libtpupb.Point) func(*runtime) points {
	return func(r *runtime) (all points) {
		r.eachDevice(func(_, _, id int) {
			all = append(all, labelled(measure(id), "core_type", "tensor_core", "device_ordinal", fmt.Sprint(id)))
		})
		return all
	}
}

func dutyCycle(r *runtime) (all points) {
	r.eachDevice(func(_, core, id int) {
		duty, _, _ := r.host.Reading(id)
		if r.host.halt != nil && r.host.halt.Idle {
			duty = 0
		}
		if model := r.host.slice.model; !model.dutyPerChip {
			all = append(all, withDeviceID(gauge(duty), id))
		} else if core == 0 {
			all = append(all, withDeviceID(gauge(duty), id/model.devices))
		}
	})
	return all
}

func bySize(seed int, sizes ...string) func(*runtime) points {
	return func(*runtime) (all points) {
		for i, size := range sizes {
			all = append(all, distribution(10*seed+i, true))
			if size != "" {
				labelled(all[i], "type", "simulated", "buffer-size", size)
			}
		}
		return all
	}
}

func ifStalled(labels ...string) func(*runtime) points {
	return func(r *runtime) points {
		var set int64
		if r.host.fault == Stall {
			set = 1
		}
		return points{labelled(gauge(set), labels...)}
	}
}

// hangGauge names the host that serves it. Whether a real one names that host or the culprit is not known.
func hangGauge(r *runtime) points {
	return ifStalled(
		"error_type", "HANG_DETECTED",
		"host_name", r.host.Name,
		"launch_id", fmt.Sprint(1000+r.host.jobs),
		"start_time", time.Unix(Started, 0).UTC().Format("2006-01-02 15:04:05 UTC"),
	)(r)
}

// shuffled removes the points named by DropPoint, and gives each metric its own order, as libtpu promises none.
func (r *runtime) shuffled(metric string, all points) points {
	all = slices.DeleteFunc(all, func(p *libtpupb.Point) bool {
		return r.host.dropped[point{metric, int(p.GetAttribute().GetValue().GetIntAttr())}]
	})
	random := rand.New(rand.NewPCG(r.host.slice.Seed, uint64(crc32.ChecksumIEEE([]byte(metric)))))
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}
