package simhost

import (
	"context"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	libtpupb "github.com/fleetmon/fleetmon/proto/tpu/monitoring/runtime"
)

// The metrics that the simulated libtpu serves.
const (
	MemoryTotal = "tpu.runtime.hbm.memory.total.bytes"
	MemoryUsed  = "tpu.runtime.hbm.memory.usage.bytes"
	DutyCycle   = "tpu.runtime.tensorcore.dutycycle.percent"
)

// RuntimeFault is a way for libtpu to misbehave.
type RuntimeFault int

// The faults of libtpu.
const (
	NoFault RuntimeFault = iota
	// Hang takes calls and never answers.
	Hang
	// DieMidReply answers for memory, and drops the connection when asked for
	// duty cycle. Its port then stays closed until the next job.
	DieMidReply
)

type point struct {
	metric string
	id     int
}

// StartJob starts a process that holds all chips and serves their metrics. It
// replaces any that is running.
func (h *Host) StartJob() error {
	if err := h.StopJob(); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", h.LibtpuAddr)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	libtpupb.RegisterRuntimeMetricServiceServer(server, &runtime{host: h, server: server})
	err = h.edit(func(f *files) {
		h.jobs++
		h.runtime, h.fault = server, NoFault
		h.writeJobProcess(f)
	})
	h.serving.Go(func() { _ = server.Serve(listener) }) // it ends with Stop
	return err
}

// StopJob ends the job, if there is one, which closes libtpu's port.
func (h *Host) StopJob() error {
	h.stopRuntime()
	return h.edit(func(f *files) { f.remove(fmt.Sprint("proc/", h.pid())) })
}

func (h *Host) stopRuntime() {
	h.mu.Lock()
	server := h.runtime
	h.runtime = nil
	h.mu.Unlock()
	if server != nil {
		server.Stop()
		h.serving.Wait() // the port is free only once Serve has returned
	}
}

// SetRuntimeFault changes how the running job answers.
func (h *Host) SetRuntimeFault(fault RuntimeFault) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fault = fault
}

// DropPoint leaves one id out of the replies for one metric.
func (h *Host) DropPoint(metric string, id int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.dropped[point{metric, id}] = true
}

// Reading is what the runtime says of one device. No two of a host's are alike,
// so that a reading in the wrong row shows.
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
	return dutyPercent, model.memory/8*7 - int64(id%37)*64*mib, model.memory
}

type runtime struct {
	libtpupb.UnimplementedRuntimeMetricServiceServer
	host   *Host
	server *grpc.Server
}

func (r *runtime) GetRuntimeMetric(ctx context.Context, request *libtpupb.GetRuntimeMetricRequest) (*libtpupb.GetRuntimeMetricResponse, error) {
	name := request.GetMetricName()
	if name != MemoryTotal && name != MemoryUsed && name != DutyCycle {
		return nil, status.Errorf(codes.NotFound, "no metric %s", name)
	}
	points, fault := r.host.points(name)
	dies := fault == DieMidReply && name == DutyCycle
	if dies {
		go r.server.Stop()
	}
	if dies || fault == Hang {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return &libtpupb.GetRuntimeMetricResponse{Metric: &libtpupb.Family{Name: name, Metrics: points}}, nil
}

func (h *Host) points(metric string) (points []*libtpupb.Point, fault RuntimeFault) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, chip := range h.Chips {
		for core, id := range chip.DeviceIDs {
			duty, used, total := h.Reading(id)
			gauge := &libtpupb.Gauge{Value: &libtpupb.Gauge_AsDouble{AsDouble: duty}}
			switch {
			case metric == MemoryTotal:
				gauge.Value = &libtpupb.Gauge_AsInt{AsInt: total}
			case metric == MemoryUsed:
				gauge.Value = &libtpupb.Gauge_AsInt{AsInt: used}
			case h.slice.model.dutyPerChip && core > 0:
				continue
			case h.slice.model.dutyPerChip:
				id /= len(chip.DeviceIDs)
			}
			if !h.offBus[i] && !h.dropped[point{metric, id}] {
				points = append(points, &libtpupb.Point{
					Attribute: &libtpupb.Attribute{Key: "device-id", Value: &libtpupb.AttributeValue{Value: &libtpupb.AttributeValue_IntAttr{IntAttr: int64(id)}}},
					Measure:   &libtpupb.Point_Gauge{Gauge: gauge},
				})
			}
		}
	}
	// libtpu promises no order, so each metric gets its own.
	rand.New(rand.NewPCG(h.slice.Seed, uint64(crc32.ChecksumIEEE([]byte(metric))))).Shuffle(len(points), func(i, j int) {
		points[i], points[j] = points[j], points[i]
	})
	return points, h.fault
}
