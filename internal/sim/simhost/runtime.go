package simhost

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	libtpupb "github.com/fleetmon/fleetmon/proto/tpu/monitoring/runtime"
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
	// HangStatus never answers for core states, and answers the rest.
	HangStatus
	// Stall stops the cores with a program queued, and sets both error gauges.
	Stall
	// Old is an old libtpu: it has only memory and duty cycle, and cannot list its metrics.
	Old
)

// job is the processes that run on a host.
type job struct {
	servers []*grpc.Server
	serving sync.WaitGroup
	pids    []int
}

// StartJob starts a process that holds all chips and serves their metrics at
// LibtpuAddr. It replaces any job that is running.
func (h *Host) StartJob() error { return h.StartProcesses(h.LibtpuAddr) }

// StartProcesses starts a job with one process on each address, which share the
// chips evenly. As libtpu may, the first also answers for the second's.
func (h *Host) StartProcesses(addrs ...string) error { return h.startProcesses(Started, nil, addrs) }

// LaunchJob is like StartJob, but the process starts now, and not at Started.
func (h *Host) LaunchJob() error {
	return h.startProcesses(time.Now().Unix(), nil, []string{h.LibtpuAddr})
}

// LaunchIdleJob is like LaunchJob, but the process gives its chips no work until ResumeCores.
func (h *Host) LaunchIdleJob() error {
	return h.startProcesses(time.Now().Unix(), &Halt{Idle: true}, []string{h.LibtpuAddr})
}

func (h *Host) startProcesses(startedUnix int64, halt *Halt, addrs []string) error {
	if err := h.StopJob(); err != nil {
		return err
	}
	return h.edit(func(f *files) {
		h.jobs++
		h.job, h.fault, h.halt, h.slowdown = &job{}, NoFault, halt, 0
		share := len(h.Chips) / len(addrs)
		for i, addr := range addrs {
			listener, err := h.listen(addr)
			if err != nil {
				f.err = err
				return
			}
			r := &runtime{host: h, server: grpc.NewServer(), from: i * share, to: (i + 1) * share}
			h.slice.writeEnviron(f, h.pid()+i*1000) // first, as an agent reads it once, when it sees the nodes held
			writeProcessSince(f, startedUnix, h.pid()+i*1000, h.Pod, h.nodes(r.from, r.to))
			if i == 0 {
				r.to = min(2*share, len(h.Chips))
			}
			libtpupb.RegisterRuntimeMetricServiceServer(r.server, r)
			h.job.servers = append(h.job.servers, r.server)
			h.job.pids = append(h.job.pids, h.pid()+i*1000)
			h.job.serving.Go(func() { _ = r.server.Serve(listener) }) // it ends with Stop
		}
	})
}

// StopJob ends the job, if there is one, which closes libtpu's ports.
func (h *Host) StopJob() error {
	pids := h.StopRuntime()
	return h.edit(func(f *files) {
		for _, pid := range pids {
			f.remove(fmt.Sprint("proc/", pid))
		}
	})
}

// StopRuntime closes libtpu's ports, but leaves the job's processes holding the chips. It returns their pids.
func (h *Host) StopRuntime() (pids []int) {
	h.mu.Lock()
	running := h.job
	h.mu.Unlock()
	if running == nil {
		return nil
	}
	for _, server := range running.servers {
		server.Stop()
	}
	running.serving.Wait() // a port is free only once Serve has returned
	return running.pids
}

// SetRuntimeFault changes how the running job answers.
func (h *Host) SetRuntimeFault(fault RuntimeFault) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fault = fault
}

// Calls says how often a metric was asked for. "status" counts the calls for core states, and "hlo" those with HLO
// text.
func (h *Host) Calls(name string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.calls[name]
}

// runtime is one process's libtpu, which answers for a range of the host's chips.
type runtime struct {
	libtpupb.UnimplementedRuntimeMetricServiceServer
	host     *Host
	server   *grpc.Server
	from, to int
}

// answer counts a call and replies to it, or blocks until it is cancelled if the fault says so.
func answer[T any](ctx context.Context, r *runtime, name string, reply func(RuntimeFault) (*T, error)) (*T, error) {
	h := r.host
	h.mu.Lock()
	h.calls[name]++
	fault := h.fault
	result, err := reply(fault)
	h.mu.Unlock()

	dies := fault == DieMidReply && name == DutyCycle
	if dies {
		go r.server.Stop()
	}
	if dies || fault == Hang || fault == HangStatus && (name == "status" || name == "hlo") {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return result, err
}

var errOld = status.Error(codes.Unimplemented, "")

func (r *runtime) GetRuntimeMetric(
	ctx context.Context,
	request *libtpupb.GetRuntimeMetricRequest,
) (*libtpupb.GetRuntimeMetricResponse, error) {
	name := request.GetMetricName()
	return answer(ctx, r, name, func(fault RuntimeFault) (*libtpupb.GetRuntimeMetricResponse, error) {
		points := metrics[name]
		if points == nil || r.host.Lacks[name] ||
			fault == Old && name != MemoryTotal && name != MemoryUsed && name != DutyCycle {
			return nil, status.Errorf(codes.NotFound, "no metric %s", name)
		}
		family := &libtpupb.Family{Name: name, Metrics: r.shuffled(name, points(r))}
		return &libtpupb.GetRuntimeMetricResponse{Metric: family}, nil
	})
}

func (r *runtime) ListSupportedMetrics(
	ctx context.Context,
	_ *libtpupb.ListSupportedMetricsRequest,
) (*libtpupb.ListSupportedMetricsResponse, error) {
	return answer(ctx, r, "list", func(fault RuntimeFault) (*libtpupb.ListSupportedMetricsResponse, error) {
		if fault == Old {
			return nil, errOld
		}
		reply := &libtpupb.ListSupportedMetricsResponse{}
		for _, name := range slices.Sorted(maps.Keys(metrics)) {
			if !r.host.Lacks[name] {
				reply.SupportedMetric = append(reply.SupportedMetric, &libtpupb.SupportedMetric{MetricName: name})
			}
		}
		return reply, nil
	})
}

func (r *runtime) GetTpuRuntimeStatus(
	ctx context.Context,
	request *libtpupb.GetTpuRuntimeStatusRequest,
) (*libtpupb.GetTpuRuntimeStatusResponse, error) {
	name := "status"
	if request.GetIncludeHloInfo() {
		name = "hlo"
	}
	return answer(ctx, r, name, func(fault RuntimeFault) (*libtpupb.GetTpuRuntimeStatusResponse, error) {
		if fault == Old {
			return nil, errOld
		}
		return r.coreStates(request.GetIncludeHloInfo()), nil
	})
}

func (r *runtime) eachDevice(visit func(chip, core, id int)) {
	for chip := r.from; chip < r.to; chip++ {
		for core, id := range r.host.Chips[chip].DeviceIDs {
			if !r.host.offBus[chip] {
				visit(chip, core, id)
			}
		}
	}
}
