package load

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/internal/sim/simhost"
	"github.com/fleetmon/fleetmon/internal/transport"
	"github.com/fleetmon/fleetmon/internal/transport/tables"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Host is one busy host, whose job advances and whose readings drift.
type Host struct {
	Name string

	mu     sync.Mutex
	report *fleetv1.Report
	// stable is the encoding of the fields of report that advance leaves alone. Set it to nil after changing one.
	stable  []byte
	subject string
	detail  []byte
	// schedule says when the detail message is sent.
	schedule transport.DetailSchedule
	random   *rand.Rand
	// dead is what the exporter says of each chip.
	dead []bool
}

// Hosts makes a copy of t for each simulated host in like, as a new machine of the named slice.
func (t Template) Hosts(slice string, like []*simhost.Host) (hosts []*Host, err error) {
	for _, sim := range like {
		report := proto.CloneOf(t.Report)
		machine := report.Machine
		machine.Name, machine.InstanceId = fmt.Sprint(slice, "-w-", sim.Worker), fmt.Sprint(rand.Uint64())
		machine.BootId = fmt.Sprintf("%016x%020x", rand.Uint64(), rand.Uint64())
		report.Membership.Name, report.Membership.Worker = slice, new(uint32(sim.Worker))
		report.Agent.Id, report.Agent.IntervalMs, report.Sequence = rand.Uint64(), 1000, 0
		for i, chip := range sim.Chips {
			report.Devices[i].Id, report.Cores[i].Id = uint32(chip.DeviceIDs[0]), uint32(chip.DeviceIDs[0])
		}

		facts := proto.CloneOf(t.Detail.Host)
		facts.Addresses = []string{netip.AddrFrom4([4]byte{10, 130, byte(sim.Worker >> 8), byte(sim.Worker)}).String()}
		detail, err := tables.Encode(&fleetv1.Detail{
			Machine: machine, Slice: slice, AgentRun: report.Agent.Id, Sources: t.Detail.Sources, Host: facts, Metrics: t.Detail.Metrics,
		})
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, &Host{
			Name: machine.Name, report: report, detail: detail,
			subject: transport.ReportSubject(slice, machine.Name),
			random:  rand.New(rand.NewPCG(uint64(sim.Worker), 0)), dead: make([]bool, len(report.Chips)),
		})
	}
	return hosts, nil
}

// advance takes the next second's readings. The caller holds the lock.
func (h *Host) advance() {
	r := h.report
	r.Sequence++
	r.SampledUnixMs = time.Now().UnixMilli()
	*r.Machine.UptimeSeconds++
	for _, device := range r.Devices {
		*device.DutyPercent = float64(8500+h.random.IntN(1500)) / 100
		*device.MemoryUsedBytes = 80<<30 + uint64(h.random.IntN(64))<<20
	}
	for _, core := range r.Cores {
		*core.RunId++
		*core.Pc = 4000 + h.random.Int64N(60000)
	}
}

// send publishes the next report, and says whether a detail message and a check of the server are due after it.
func (h *Host) send(link *transport.Link) (detailDue, checkDue bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.advance()
	data, err := h.encode()
	if err == nil {
		err = link.Publish(h.subject, data)
	}
	return h.schedule.Due(h.report), transport.CheckDue(h.report), err
}

// encode returns the report's encoding, which is valid until the next call. Only the fields that advance changes are
// encoded each time, as whole reports would take half a core for ten pods. Protobuf allows any order of fields.
func (h *Host) encode() (data []byte, err error) {
	if h.stable == nil {
		r := proto.CloneOf(h.report)
		r.Machine, r.Sequence, r.SampledUnixMs, r.Devices, r.Cores = nil, 0, 0, nil, nil
		if h.stable, err = proto.Marshal(r); err != nil {
			return nil, err
		}
	}
	r := h.report
	data, err = proto.MarshalOptions{}.MarshalAppend(h.stable, &fleetv1.Report{
		Machine: r.Machine, Sequence: r.Sequence, SampledUnixMs: r.SampledUnixMs, Devices: r.Devices, Cores: r.Cores,
	})
	h.stable = data[:len(h.stable)] // keeps the buffer if it has grown
	return data, err
}

func (h *Host) sendDetail(link *transport.Link) error {
	return link.Publish(transport.DetailSubject(h.report.Membership.Name, h.Name), h.detail)
}

func (h *Host) sayGoodbye(link *transport.Link) error {
	r := h.report
	data, err := proto.Marshal(&fleetv1.Report{
		Machine: r.Machine, Membership: r.Membership, ChipsExpected: r.ChipsExpected, Agent: r.Agent, Sequence: r.Sequence + 1,
		SampledUnixMs: time.Now().UnixMilli(), Goodbye: true,
	})
	if err != nil {
		return err
	}
	return link.Publish(h.subject, data)
}
