package metric

import (
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/accel"
	"github.com/fleetmon/fleetmon/internal/accel/tpu"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/signature"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// The functions in this file build tables from the fields of a report.

func hostFacts(name string, h Host) Table {
	t := New(name, "name", "instance_id", "slice", "accelerator_type", "addresses", "kernel", "architecture",
		"agent_version", "uptime s", "load_1m", "load_5m", "load_15m", "memory_available B", "memory_total B",
		"disk_available B", "disk_total B")
	machine, membership, facts := h.Report.GetMachine(), h.Report.GetMembership(), h.Detail.GetHost()
	if facts == nil {
		facts = &fleetv1.HostFacts{}
	}
	var load [3]any
	for i, value := range facts.GetLoad()[:min(len(load), len(facts.GetLoad()))] {
		load[i] = value
	}
	t.Add(
		machine.GetName(),
		machine.GetInstanceId(),
		membership.GetName(),
		membership.GetAcceleratorType(),
		strings.Join(facts.GetAddresses(), ","),
		facts.GetKernel(),
		machine.GetArchitecture(),
		h.Report.GetAgent().GetVersion(),
		machine.UptimeSeconds,
		load[0],
		load[1],
		load[2],
		facts.MemoryAvailableBytes,
		facts.MemoryTotalBytes,
		facts.DiskAvailableBytes,
		facts.DiskTotalBytes,
	)
	return t
}

func sources(name string, h Host) Table {
	t := New(name, "source", "state", "detail")
	for _, s := range h.Statuses() {
		t.Add(vocab.Key(s.GetSource()), vocab.Key(s.GetState()), s.GetDetail())
	}
	return t
}

func notices(name string, h Host) Table {
	t := New(name, "preempted", "maintenance_event", "upcoming_type", "upcoming_status", "window_start", "window_end",
		"node_removal", "node_maintenance")
	if n := h.Report.GetNotices(); n != nil {
		t.Add(
			n.GetPreempted(),
			n.GetMaintenanceEvent(),
			n.GetUpcomingType(),
			n.GetUpcomingStatus(),
			n.GetWindowStart(),
			n.GetWindowEnd(),
			n.GetNodeRemoval(),
			n.GetNodeMaintenance(),
		)
	}
	return t
}

func functions(name string, h Host) Table {
	t := New(name, "pci_address", "kind", "virtual", "driver", "node", "node_present", "answers", "driver_status",
		"numa_node", "aer_correctable", "aer_nonfatal", "aer_fatal", "link_speed GT/s", "max_link_speed GT/s",
		"link_width", "max_link_width", "health_unread", "shared_port_aer_fatal")
	for _, chip := range h.Report.GetChips() {
		for _, f := range chip.GetFunctions() {
			t.Add(
				f.GetPciAddress(),
				chip.GetKind(),
				chip.GetVirtual(),
				f.GetDriver(),
				f.GetNode(),
				f.GetNodePresent(),
				f.Answers,
				f.GetDriverStatus(),
				chip.NumaNode,
				f.AerCorrectable,
				f.AerNonfatal,
				f.AerFatal,
				f.LinkSpeed,
				f.MaxLinkSpeed,
				f.LinkWidth,
				f.MaxLinkWidth,
				f.GetHealthUnread(),
				f.SharedPortAerFatal,
			)
		}
	}
	return t
}

// peers lists cards, and virtual functions only where the host shows no card, as on s390x.
func peers(name string, h Host) Table {
	var cards, virtual []*fleetv1.BusChip
	for _, chip := range h.Report.GetChips() {
		switch {
		case !accel.TraitsOf(chip.GetKind()).PeerTiers:
		case chip.GetVirtual():
			virtual = append(virtual, chip)
		default:
			cards = append(cards, chip)
		}
	}
	if len(cards) == 0 {
		cards = virtual
	}
	t := New(name, "pci_address", "numa_node", "tier_0", "tier_1", "tier_2")
	for _, card := range cards {
		var tiers [3][]string
		for _, other := range cards {
			if tier := accel.PeerTier(card, other); other != card {
				tiers[tier] = append(tiers[tier], other.GetPciAddress())
			}
		}
		t.Add(
			card.GetPciAddress(),
			card.NumaNode,
			strings.Join(tiers[0], ","),
			strings.Join(tiers[1], ","),
			strings.Join(tiers[2], ","),
		)
	}
	return t
}

func holders(name string, h Host) Table {
	t := New(name, "node", "pid", "user", "program", "script", "started_at", "namespace", "pod")
	for _, holder := range slices.Concat(h.Report.GetHolders(), h.Report.GetLockFile().GetHolders()) {
		started := ""
		if holder.StartedUnix != nil {
			started = vocab.Instant(time.Unix(holder.GetStartedUnix(), 0))
		}
		nodes := holder.GetNodes()
		if slices.Contains(h.Report.GetLockFile().GetHolders(), holder) {
			nodes = []string{tpu.LockFile}
		}
		for _, node := range nodes {
			t.Add(
				node,
				holder.GetPid(),
				holder.GetUser(),
				holder.GetProgram(),
				holder.GetScript(),
				started,
				holder.GetPodNamespace(),
				holder.GetPod(),
			)
		}
	}
	return t
}

func memory(name string, h Host) Table {
	t := New(name, "device", "used B", "total B")
	for _, d := range h.Report.GetDevices() {
		t.Add(d.GetId(), d.MemoryUsedBytes, d.MemoryTotalBytes)
	}
	return t
}

func duty(name string, h Host) Table {
	t := New(name, "device", "duty_cycle %")
	for _, d := range h.Report.GetDevices() {
		t.Add(d.GetId(), d.DutyPercent)
	}
	return t
}

func runtimeErrors(name string, h Host) Table {
	t := New(name, "from", "core", "type", "message", "session", "host_name", "launch_id", "start_time")
	for _, e := range h.Report.GetRuntimeErrors() {
		t.Add(e.GetGauge(), nil, e.GetType(), e.GetMessage(), e.GetSession(),
			e.GetHostName(), e.GetLaunchId(), e.GetStartTime())
	}
	for _, core := range h.Report.GetCores() {
		if core.GetError() != "" {
			t.Add("core", core.GetId(), nil, core.GetError(), nil, nil, nil, nil)
		}
	}
	return t
}

func logFaults(name string, h Host) Table {
	t := New(name, "kind", "errors", "node", "location", "peer", "count", "last_at", "file", "owner",
		"log", "class", "blame", "summary", "chip_label", "more_locations", "culprits", "source_line",
		"pci_address", "pid", "process", "pod", "first_at")
	add := func(log signature.Log, faults []*fleetv1.LogFault) {
		for _, f := range faults {
			var pid, firstAt any
			if f.GetPid() != 0 {
				pid = f.GetPid()
			}
			if f.GetFirstUnixMs() != 0 {
				firstAt = vocab.Instant(time.UnixMilli(f.GetFirstUnixMs()))
			}
			meaning := signature.Of(f)
			t.Add(f.GetKind(), f.GetErrors(), f.GetNode(), f.GetLocation(), f.GetPeer(), f.GetCount(),
				vocab.Instant(time.UnixMilli(f.GetLastUnixMs())), f.GetFile(), f.GetOwner(),
				string(log), string(meaning.Class), string(meaning.Blame), meaning.Summary, f.GetChipLabel(),
				strings.Join(f.GetMoreLocations(), ","), strings.Join(f.GetCulprits(), ","), f.GetSourceLine(),
				f.GetPciAddress(), pid, f.GetProcess(), f.GetPod(), firstAt)
		}
	}
	add(signature.Libtpu, h.Report.GetLogFaults())
	add(signature.Kernel, h.Report.GetKernelFaults())
	add(signature.Pod, h.Report.GetPodFaults())
	return t
}
