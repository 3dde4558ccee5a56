package load

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// StopJob makes the host idle from its next report on. It returns a function that launches the job anew.
func (h *Host) StopJob() (launch func(at time.Time)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.report
	busy := proto.CloneOf(r)
	h.stable = nil
	r.Devices, r.Cores, r.Holders = nil, nil, nil
	// As an agent reports it: libtpu is absent, and so it is not asked for its cores.
	r.Sources = slices.DeleteFunc(proto.CloneOf(r).Sources, func(s *fleetv1.SourceStatus) bool {
		return s.Source == fleetv1.Source_SOURCE_CORES
	})
	for _, s := range r.Sources {
		if s.Source == fleetv1.Source_SOURCE_LIBTPU {
			s.State = fleetv1.SourceState_SOURCE_STATE_ABSENT
		}
	}
	return func(at time.Time) {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, holder := range busy.Holders {
			holder.StartedUnix = new(at.Unix())
		}
		r := h.report
		h.stable = nil
		r.Devices, r.Cores, r.Holders, r.Sources = busy.Devices, busy.Cores, busy.Holders, busy.Sources
	}
}
