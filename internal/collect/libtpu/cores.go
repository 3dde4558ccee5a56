package libtpu

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/internal/collect/hostio/rpc"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
	libtpupb "github.com/fleetmon/fleetmon/proto/tpu/monitoring/runtime"
)

const (
	// Producing HLO text slows the job. So it is requested only when no core has advanced
	// for stallTime, once for each stall, and at most once in hloEvery.
	stallTime = 5 * time.Second
	hloEvery  = time.Minute
)

// errorGauges gives each gauge's name in reports.
var errorGauges = map[string]string{
	"slice.error.detected.gauge":     "slice",
	"megascale.error.detected.gauge": "megascale",
}

// Status is the state of a runtime's cores, and its error gauges that are set.
type Status struct {
	Cores  map[int32]*libtpupb.Core
	Errors []*fleetv1.RuntimeError
}

// CoreWatcher reads one port's status, one read at a time.
type CoreWatcher struct {
	Client *Client
	// AlwaysHLO is for a user who has asked for HLO text, and so accepts its cost.
	AlwaysHLO bool

	last           map[int32]*libtpupb.Core
	advancedAt     time.Time
	hloRequestedAt time.Time
	hasStalledText bool
}

// Read reads the cores' states and the error gauges. It returns partial results with an error.
func (w *CoreWatcher) Read(ctx context.Context, now time.Time) (status Status, err error) {
	conn, err := w.Client.connect(false)
	if err != nil {
		return status, err
	}
	gauges := w.Client.supportedOf(ctx, conn, slices.Sorted(maps.Keys(errorGauges)))

	stalled := len(w.last) > 0 && now.Sub(w.advancedAt) >= stallTime
	withHLO := w.AlwaysHLO || stalled && !w.hasStalledText && now.Sub(w.hloRequestedAt) >= hloEvery
	if withHLO {
		w.hloRequestedAt = now
	}
	request := &libtpupb.GetTpuRuntimeStatusRequest{IncludeHloInfo: withHLO}
	call := rpc.Start(ctx, conn, libtpupb.RuntimeMetricService_GetTpuRuntimeStatus_FullMethodName, request)
	gaugesErr := w.Client.fetchEach(ctx, conn, gauges, func(name string, family *libtpupb.Family) {
		status.Errors = append(status.Errors, errorsIn(errorGauges[name], family)...)
	})
	reply := &libtpupb.GetTpuRuntimeStatusResponse{}
	if err := call.Wait(reply); err != nil {
		if rpc.IsUnsupported(err) {
			err = nil
		}
		return status, cmp.Or(w.Client.sourceError(err), gaugesErr)
	}

	status.Cores = reply.GetCoreStates()
	switch {
	case !maps.EqualFunc(w.last, status.Cores, samePosition):
		w.advancedAt, w.hasStalledText = now, false
	case withHLO:
		w.hasStalledText = true
	case w.hasStalledText:
		for id, core := range status.Cores {
			for i, sequencer := range core.GetSequencerInfo() {
				before := w.last[id].GetSequencerInfo()[i]
				sequencer.HloLocation, sequencer.HloDetailedInfo = before.HloLocation, before.HloDetailedInfo
			}
		}
	}
	w.last = status.Cores
	return status, gaugesErr
}

func samePosition(a, b *libtpupb.Core) bool {
	return slices.EqualFunc(a.GetSequencerInfo(), b.GetSequencerInfo(), func(x, y *libtpupb.Sequencer) bool {
		return x.GetRunId() == y.GetRunId() &&
			x.GetTag() == y.GetTag() &&
			x.GetPc() == y.GetPc() &&
			x.GetTracemark() == y.GetTracemark()
	})
}

func errorsIn(gauge string, family *libtpupb.Family) (found []*fleetv1.RuntimeError) {
	for _, point := range family.GetMetrics() {
		if value, _ := gaugeOf(point); value != 0 {
			found = append(found, &fleetv1.RuntimeError{
				Gauge:   gauge,
				Type:    plaintext.Clip(label(point, "type", "error_type"), transport.MaxNameBytes),
				Message: plaintext.Clip(label(point, "error_message"), transport.MaxDetailBytes),
				Session: plaintext.Clip(label(point, "session_id"), transport.MaxNameBytes),

				HostName:  plaintext.Clip(label(point, "host_name"), transport.MaxNameBytes),
				LaunchId:  plaintext.Clip(label(point, "launch_id"), transport.MaxNameBytes),
				StartTime: plaintext.Clip(label(point, "start_time"), transport.MaxNameBytes),
			})
		}
	}
	return found
}

// Add merges in another server's status. Servers may report the same core or error, and the first wins.
func (s *Status) Add(port Status) {
	for id, core := range port.Cores {
		if s.Cores == nil {
			s.Cores = map[int32]*libtpupb.Core{}
		}
		if s.Cores[id] == nil {
			s.Cores[id] = core
		}
	}
	for _, found := range port.Errors {
		repeated := slices.ContainsFunc(s.Errors, func(e *fleetv1.RuntimeError) bool { return proto.Equal(e, found) })
		if !repeated && len(s.Errors) < transport.MaxFaults {
			s.Errors = append(s.Errors, found)
		}
	}
}

// ReportedCores returns the cores that go into every report: the TensorCores, and any other core with an error.
func (s *Status) ReportedCores() (cores []*fleetv1.Core) {
	for _, id := range slices.Sorted(maps.Keys(s.Cores)) {
		core := s.Cores[id]
		tensor := core.GetCoreId().GetCoreOnChip().GetType() == libtpupb.CoreType_CORE_TYPE_TENSOR_CORE
		if id < 0 || !tensor && core.GetErrorMessage() == "" || len(cores) == transport.MaxCores {
			continue
		}
		brief := &fleetv1.Core{
			Id:             uint32(id),
			QueuedPrograms: uint32(len(core.GetQueuedProgramInfo())),
			Error:          plaintext.Clip(core.GetErrorMessage(), transport.MaxDetailBytes),
		}
		if sequencers := core.GetSequencerInfo(); len(sequencers) > 0 {
			first := sequencers[0]
			brief.RunId, brief.Tag, brief.Pc, brief.Tracemark = first.RunId, first.Tag, first.Pc, first.Tracemark
			brief.HloLocation = plaintext.Clip(first.GetHloLocation(), transport.MaxNameBytes)
		}
		cores = append(cores, brief)
	}
	return cores
}
