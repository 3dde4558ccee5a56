package inventory

import (
	"cmp"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Warning spans the reports with a notice that the cloud is taking a slice away.
// Its JSON is part of the stored format.
type Warning struct {
	Span
	// By is the host that saw the notice.
	By string `json:"by"`
	// Preemption is false for maintenance, after which a host should come back.
	Preemption bool `json:"preemption,omitempty"`
}

// ends reports whether a notice means that the host is about to go. A live migration leaves it running.
func ends(n *fleetv1.Notices) bool {
	event := n.GetMaintenanceEvent()
	return n.GetPreempted() || strings.HasPrefix(event, "TERMINATE") || n.GetUpcomingStatus() == "ONGOING" && !strings.HasPrefix(event, "MIGRATE")
}

func (inv *Inventory) observeNotices(h *Host, before *fleetv1.Notices, now time.Time) {
	notices := h.Report.GetNotices()
	if notices == nil && !h.Read(fleetv1.Source_SOURCE_NOTICES) {
		return
	}
	h.notice.observe(ends(notices), now, h.Mark())
	switch {
	case h.notice.Active():
		h.Warning = Warning{Span: h.notice, By: h.Name, Preemption: notices.GetPreempted() || h.Warning.Preemption}
		h.Slice.warning = h.Warning
	case notices == nil || proto.Equal(notices, before):
	case notices.GetMaintenanceEvent() != "":
		inv.happen(MaintenanceAnnounced, h, "the cloud announced "+notices.GetMaintenanceEvent())
	case notices.GetUpcomingType() != "" || notices.GetWindowStart() != "":
		inv.happen(MaintenanceAnnounced, h, strings.TrimSpace(strings.ToLower(notices.GetUpcomingType())+" maintenance is planned for "+cmp.Or(notices.GetWindowStart(), "a time not given")))
	}
}

// spreadWarning passes the latest notice on, as a slice goes as a whole and not every host gets to
// tell of it. It is not meant for a host that was gone well before, or has booted since.
func (s *Slice) spreadWarning(now time.Time) {
	const justGone = 30 * time.Second
	w := s.warning
	if !w.Active() {
		return
	}
	s.warning = Warning{}
	for _, h := range s.Hosts {
		booted := h.LastHeard.Add(-h.Uptime)
		if !h.notice.Active() && now.Sub(h.LastHeard) < justGone && (h.Uptime == 0 || !booted.After(w.First)) {
			h.Warning = w
		}
	}
}
