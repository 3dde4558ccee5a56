package metric

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/internal/accel"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// The names that more than one package needs.
const (
	TensorCoreUtilization      = "tensorcore_utilization"
	MemoryBandwidthUtilization = "memory_bandwidth_utilization"
	SequencerDetail            = "sequencer_state_detailed"
	DriverHost                 = "tpu_driver_host"
	DriverCores                = "tpu_driver_cores"
	AIUSMI                     = "aiu_smi"
)

// Host is all that is known of one host.
type Host struct {
	Report *fleetv1.Report
	// Detail is nil if there is no recent one.
	Detail *fleetv1.Detail
	// StaleNote, if set, says that the report is old. Only metrics that change slowly are then shown.
	StaleNote string
}

// entry declares one metric.
type entry struct {
	name string
	// family, if set, limits the metric to hosts of that family. On others it is listed only if it has rows.
	family *accel.Family
	source fleetv1.Source
	// build makes the table from a report's fields. It is nil if the agent sends the table in its detail message.
	build func(name string, h Host) Table
	// ifEmpty is the note when the source was read and gave no rows.
	ifEmpty string
	// ifEmptyCoversAbsent uses that note also when the source is absent, in place of the source's own reason.
	ifEmptyCoversAbsent bool
	// ifUnused is the note when the agent does not read the source at all.
	ifUnused string
	// showWhenStale keeps the rows of the last report on show while the host does not report.
	showWhenStale bool
}

// catalog lists the metrics in the order in which they are shown. To add a table, add an entry here.
var catalog = slices.Concat(
	[]entry{
		{name: "host", source: fleetv1.Source_SOURCE_HOST_FACTS, build: hostFacts, showWhenStale: true},
		{name: "sources", build: sources, showWhenStale: true},
		{
			name:          "notices",
			family:        accel.TPU,
			source:        fleetv1.Source_SOURCE_NOTICES,
			build:         notices,
			ifEmpty:       "no preemption or maintenance is announced",
			ifUnused:      "the agent reads no metadata service",
			showWhenStale: true,
		},
		{
			name:          "pci",
			source:        fleetv1.Source_SOURCE_PCI,
			build:         functions,
			ifEmpty:       "no accelerator is on the PCI bus",
			showWhenStale: true,
		},
		{
			name:          "pcie_peers",
			family:        accel.Spyre,
			source:        fleetv1.Source_SOURCE_PCI,
			build:         peers,
			showWhenStale: true,
		},
		{
			name:          "holders",
			source:        fleetv1.Source_SOURCE_HOLDERS,
			build:         holders,
			ifEmpty:       "no process holds a chip",
			showWhenStale: true,
		},
		{
			name:    AIUSMI,
			family:  accel.Spyre,
			source:  fleetv1.Source_SOURCE_AIU_SMI,
			ifEmpty: "aiu-smi has printed no row",
		},
		{
			name:    "hbm_usage",
			family:  accel.TPU,
			source:  fleetv1.Source_SOURCE_LIBTPU,
			build:   memory,
			ifEmpty: notServed,
		},
		{
			name:    "duty_cycle_percent",
			family:  accel.TPU,
			source:  fleetv1.Source_SOURCE_LIBTPU,
			build:   duty,
			ifEmpty: notServed,
		},
		{
			name:          "runtime_errors",
			family:        accel.TPU,
			source:        fleetv1.Source_SOURCE_CORES,
			build:         runtimeErrors,
			ifEmpty:       "the runtime reports no error",
			showWhenStale: true,
		},
		{
			name:          "log_faults",
			family:        accel.TPU,
			source:        fleetv1.Source_SOURCE_LOGS,
			build:         logFaults,
			ifEmpty:       "libtpu has logged no fault in the last 30 min",
			showWhenStale: true,
		},
	},
	tpuEntries(
		entry{
			source:              fleetv1.Source_SOURCE_SCRAPE,
			ifEmptyCoversAbsent: true,
			ifEmpty:             "only libtpu's SDK has it, which the agent does not load; on GKE it is read from port 2112",
		},
		TensorCoreUtilization,
		MemoryBandwidthUtilization,
	),
	tpuEntries(
		entry{source: fleetv1.Source_SOURCE_LIBTPU_DETAIL, ifEmpty: notServed},
		"framework",
		"runtime_hbm_utilization",
		"tensorcore_idle_duration",
		"hlo_queue_size",
		"hlo_exec_timing",
		"buffer_transfer_latency",
		"inbound_buffer_transfer_latency",
		"host_to_device_transfer_latency",
		"device_to_host_transfer_latency",
		"collective_e2e_latency",
		"host_compute_latency",
		"grpc_tcp_min_rtt",
		"grpc_tcp_delivery_rate",
	),
	tpuEntries(
		entry{source: fleetv1.Source_SOURCE_CORES, ifEmpty: "the runtime lists none"},
		"core_state",
		"sequencer_state",
		SequencerDetail,
		"queued_programs",
	),
	tpuEntries(
		entry{
			source:   fleetv1.Source_SOURCE_TPU_DRIVER,
			ifEmpty:  "tpu_driver lists none",
			ifUnused: "the agent has no --tpu-driver-addr",
		},
		DriverHost,
		DriverCores,
	),
	tpuEntries(
		entry{
			source:              fleetv1.Source_SOURCE_SCRAPE,
			ifEmptyCoversAbsent: true,
			ifEmpty: "a job serves it on port 9431 once it has a value, " +
				"if ENABLE_ORBAX_PROMETHEUS_TELEMETRY or ENABLE_PYGRAIN_PROMETHEUS_TELEMETRY is true",
		},
		familyNames()...),
)

const notServed = "this runtime does not serve it"

// tpuEntries copies e for each of several metrics of TPU hosts.
func tpuEntries(e entry, names ...string) (entries []entry) {
	for _, name := range names {
		e.name, e.family = name, accel.TPU
		entries = append(entries, e)
	}
	return entries
}

func familyNames() (names []string) {
	for _, f := range JobFamilies {
		names = append(names, f.Name)
	}
	return names
}

// Known reports whether a name is in the catalog, which includes all of tpu-info's metrics.
func Known(name string) bool {
	return slices.ContainsFunc(catalog, func(e entry) bool { return e.name == name })
}

// Matches reports whether a name fits a pattern such as orbax_*. A malformed pattern matches nothing.
func Matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name)
	return matched
}

// All lists the metrics that this kind of host can have, and then those from
// --scrape-family. A metric that the host lacks has no rows, and a note that says why.
func All(h Host) (all []*fleetv1.Metric) {
	family := h.family()
	sent := map[string]*fleetv1.Metric{}
	for _, m := range h.Detail.GetMetrics() {
		sent[m.GetName()] = m
	}
	for _, e := range catalog {
		m := sent[e.name]
		if e.build != nil {
			m = e.build(e.name, h).Metric
		}
		switch {
		case len(m.GetRows()) == 0 && e.family != nil && e.family != family:
			continue
		case h.StaleNote != "" && (!e.showWhenStale || len(m.GetRows()) == 0):
			m = &fleetv1.Metric{Name: e.name, Note: h.StaleNote}
		case h.StaleNote != "":
			m.Note = "from its last report: " + h.StaleNote
		case len(m.GetRows()) == 0:
			m = &fleetv1.Metric{Name: e.name, Note: cmp.Or(m.GetNote(), e.whyEmpty(h))}
		}
		all = append(all, m)
	}
	for _, m := range h.Detail.GetMetrics() {
		if !Known(m.GetName()) && h.StaleNote == "" {
			all = append(all, m)
		}
	}
	return all
}

func (e entry) whyEmpty(h Host) string {
	status := h.Status(e.source)
	state := status.GetState()
	if state == fleetv1.SourceState_SOURCE_STATE_UNSPECIFIED && e.ifUnused != "" {
		return e.ifUnused
	}
	// Most of libtpu's metrics are missing for the plain reason that no job runs.
	runtime := h.Status(fleetv1.Source_SOURCE_LIBTPU)
	if runtime.GetState() == fleetv1.SourceState_SOURCE_STATE_ABSENT &&
		(e.source == fleetv1.Source_SOURCE_CORES || e.source == fleetv1.Source_SOURCE_LIBTPU_DETAIL) {
		return runtime.GetDetail()
	}
	switch {
	case state == fleetv1.SourceState_SOURCE_STATE_ABSENT && !e.ifEmptyCoversAbsent:
		return status.GetDetail()
	case state > fleetv1.SourceState_SOURCE_STATE_ABSENT:
		return strings.Join([]string{vocab.Word(e.source), vocab.Word(state) + ":", status.GetDetail()}, " ")
	case h.Detail == nil && (e.build == nil || status == nil):
		return "this host has not sent these metrics recently; they come with every tenth report"
	default:
		return e.ifEmpty
	}
}

// family is the family of the host's chips. A host with no chip of another family counts as a TPU host.
func (h Host) family() *accel.Family {
	for _, chip := range h.Report.GetChips() {
		if family := accel.FamilyOf(chip.GetKind()); family != nil && family != accel.TPU {
			return family
		}
	}
	return accel.TPU
}

// Statuses lists the states of all sources that the host uses.
func (h Host) Statuses() []*fleetv1.SourceStatus {
	return slices.Concat(h.Report.GetSources(), h.Detail.GetSources())
}

// Status returns the state of one source, or nil if the host does not use it.
func (h Host) Status(source fleetv1.Source) *fleetv1.SourceStatus {
	for _, status := range h.Statuses() {
		if status.GetSource() == source {
			return status
		}
	}
	return nil
}
