package incident

import (
	"time"

	"github.com/fleetmon/fleetmon/internal/health"
	"github.com/fleetmon/fleetmon/internal/inventory"
	"github.com/fleetmon/fleetmon/internal/spyre"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// subject is what an incident is about: a host, or one chip of it.
type subject struct {
	host *inventory.Host
	slot *inventory.Slot
}

// standing is how a subject stands with respect to one kind of fault.
type standing int

const (
	// unseen neither opens an incident nor ends one.
	unseen standing = iota
	sound
	faulty
)

// kind declares one kind of incident.
type kind struct {
	name    string
	perChip bool
	// group is how long the first fault in a slice waits for others to join it.
	group    time.Duration
	judge    func(health.Clock, subject) standing
	severity func(*inventory.Slice) fleetv1.Severity
	// record takes down the facts of one subject while it is faulty.
	record    func(health.Clock, subject) facts
	summarize func([]facts) string
	nextStep  string
}

var kinds = []*kind{
	{
		name:      "ChipDead",
		perChip:   true,
		group:     200 * time.Millisecond,
		judge:     judgeChip,
		severity:  func(*inventory.Slice) fleetv1.Severity { return fleetv1.Severity_SEVERITY_CRITICAL },
		record:    recordChip,
		summarize: summarizeChips,
		nextStep:  "Check the host's kernel log for the PCI address, and reboot the host. If the chip stays away, have the host replaced or create the slice anew; then resume the job from its last checkpoint.",
	},
	{
		name:      "HostLost",
		group:     2 * time.Second,
		judge:     judgeHost,
		severity:  criticalUnlessFree,
		record:    recordHost,
		summarize: summarizeHosts,
		nextStep:  "Try to reach the host. If it answers, check fleet-agent and its way to NATS. If not, look for a preemption or a repair in the cloud's log, and restart or replace the host.",
	},
}

func judgeChip(c health.Clock, s subject) standing {
	// A silent host masks its chips.
	if !c.Up(s.host) {
		return unseen
	}
	switch verdict, _ := c.Chip(s.host, s.slot); {
	case verdict == fleetv1.Health_HEALTH_DEAD:
		return faulty
	// A chip that is back without its driver has not recovered.
	case verdict == fleetv1.Health_HEALTH_OK, verdict == fleetv1.Health_HEALTH_DEGRADED && s.slot.HasNodes():
		return sound
	default:
		return unseen
	}
}

func judgeHost(c health.Clock, s subject) standing {
	switch {
	case c.Missed(s.host):
		return faulty
	// A slice that was shut down misses none of its stopped hosts.
	case c.Up(s.host), s.host.Slice.Stopped:
		return sound
	default:
		return unseen
	}
}

// criticalUnlessFree spares the pager when no job can be hurt. That takes every
// chip known to be free, the lost host's as it last reported them.
func criticalUnlessFree(s *inventory.Slice) fleetv1.Severity {
	for _, host := range s.Hosts {
		for _, slot := range host.Slots {
			// A function without a node, such as the parent of virtual ones, runs no job.
			if !host.Report.GetGoodbye() && (slot.Chip == nil || slot.HasNodes() || slot.Kind != spyre.Kind) && health.Activity(host, slot) != fleetv1.Activity_ACTIVITY_FREE {
				return fleetv1.Severity_SEVERITY_CRITICAL
			}
		}
	}
	return fleetv1.Severity_SEVERITY_WARNING
}
