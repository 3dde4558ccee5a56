package incident

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/hostname"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/signature"
)

// compareHardware says how many hosts logged an error, and on which of them it most likely began.
func compareHardware(ec *evalContext, g *group, in *Incident) {
	hosts := make([]*fleet.Host, len(g.members))
	for i, m := range g.members {
		hosts[i] = m.host
	}
	if len(hosts) == 1 {
		joint := ec.jointErrorsOf(hosts[0])
		if len(joint.jobHosts) > 1 {
			line := fmt.Sprintf("%d of %d hosts logged such an error", joint.logged, len(joint.jobHosts))
			in.Evidence = append(in.Evidence, line)
		}
		return
	}
	origin, reason := likeliestOrigin(hosts)
	line := "it is not clear which host caused it; one bad host can make the others log an error too"
	in.Origin = ""
	in.NextStep = "Have the host that likely caused it replaced, or else open a support ticket for these hosts. " +
		"fleetctl check fails for each of them until it is replaced, or you run fleetctl forget incident " + in.ID + "."
	if origin != nil {
		in.Origin = origin.Name
		in.Summary += "; likely caused by " + origin.Name
		line = fmt.Sprintf("likely caused by %s: %s", hostLabel(origin), reason)
	}
	in.Evidence = slices.Insert(in.Evidence, 0, line)
}

// likeliestOrigin picks the host on which a failure most likely began, or returns nil.
// It tries the signs from the strongest to the weakest, until exactly one host shows one.
func likeliestOrigin(hosts []*fleet.Host) (origin *fleet.Host, reason string) {
	// All hosts report at the same instants. So a lead of most of a second means a lead of one whole report.
	const clearLead = 750 * time.Millisecond
	first := slices.MinFunc(hosts, func(a, b *fleet.Host) int { return a.Hardware.First.Compare(b.Hardware.First) })
	blamed := blamedPeers(hosts)
	for _, sign := range []struct {
		reason string
		shows  func(*fleet.Host) bool
	}{
		{"it is the only host that logged a memory error", hasMemoryError},
		{"it is the only host that logged a PCIe error", hasPCIeError},
		{"it is the only host with a faulty chip on the PCI bus", hasTroubledChip},
		{"libtpu blames it for the session's failure", func(h *fleet.Host) bool { return blamed[h] }},
		{"it logged its error first", func(h *fleet.Host) bool {
			return h.Hardware.First.Sub(first.Hardware.First) < clearLead
		}},
	} {
		if showing := filterHosts(hosts, sign.shows); len(showing) == 1 {
			return showing[0], sign.reason
		}
	}
	return nil, ""
}

// hasTroubledChip reports whether a chip of the host is faulty, or had PCI errors shortly before the hardware error
// or since.
func hasTroubledChip(h *fleet.Host) bool {
	recent := func(sign fleet.ErrorWindow) bool {
		return sign.Active() && h.Hardware.First.Sub(sign.Last) <= sameFailureWindow
	}
	return slices.ContainsFunc(h.Slots, func(s *fleet.Slot) bool {
		broken := s.Faulty() && !s.Excused
		faults := s.Faults()
		recentErrors := recent(faults.Fatal) || recent(faults.NonFatal) || recent(faults.SharedFatal)
		return broken || faults.Lamed.Active() || recentErrors
	})
}

// blamedPeers finds those of some hosts that the logs in their slices have lately blamed for a failed session.
func blamedPeers(hosts []*fleet.Host) map[*fleet.Host]bool {
	var sliceHosts []*fleet.Host
	seen := map[*fleet.Slice]bool{}
	for _, h := range hosts {
		if !seen[h.Slice] {
			seen[h.Slice] = true
			sliceHosts = append(sliceHosts, h.Slice.Hosts...)
		}
	}
	resolver := sync.OnceValue(func() *hostname.Resolver { return hostname.ForHosts(hosts) })
	blamed := map[*fleet.Host]bool{}
	for _, h := range sliceHosts {
		for _, f := range h.Report.GetLogFaults() {
			ageMs := h.Report.GetSampledUnixMs() - f.GetLastUnixMs()
			if f.GetPeer() == "" || ageMs > 2*sameFailureWindow.Milliseconds() ||
				signature.Of(f).Role != signature.Complaint {
				continue
			}
			if i, found := resolver().Find(f.GetPeer()); found {
				blamed[hosts[i]] = true
			}
		}
	}
	return blamed
}
