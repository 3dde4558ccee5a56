package simweek

import (
	"math"
	"time"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// dutyNoise is the standard deviation of a chip's duty cycle, in percent.
const dutyNoise = 1.5

// load is the share of its chips' usual duty cycle that a job has at a time.
func (j *job) load(now time.Time) float64 {
	if j.present {
		return 1
	}
	if j.servesIn == nil {
		hours := float64(now.Unix()) / 3600
		return j.duty * (1 + 0.03*math.Sin(5*hours))
	}
	// Requests peak at 15:00, and are fewest at 03:00. A dip of 15% would open a JobSlow each night.
	local := now.In(j.servesIn)
	hour := float64(local.Hour()) + float64(local.Minute())/60
	return j.duty * (0.945 + 0.055*math.Cos((hour-15)/24*2*math.Pi))
}

// addReadings gives a report the readings of the host's chips and cores.
func (h *host) addReadings(r *fleetv1.Report, now time.Time) {
	var load float64
	if h.job != nil && h.pace == working {
		load = h.job.load(now)
		h.runID++
		h.workedAt = now
	}
	duty := func(usual float64) float64 {
		if load == 0 {
			return 0
		}
		return min(max(usual*load+dutyNoise*h.random.NormFloat64(), 1), 100)
	}
	if h.hasSpyre() {
		r.Chips = cardsWith(h.chips, duty)
	}
	if h.job == nil {
		return
	}
	r.Devices = make([]*fleetv1.RuntimeDevice, len(h.busy.Devices))
	for i, real := range h.busy.Devices {
		device := &fleetv1.RuntimeDevice{Id: real.Id, MemoryTotalBytes: real.MemoryTotalBytes}
		if real.DutyPercent != nil {
			device.DutyPercent = new(duty(*real.DutyPercent))
		}
		if real.MemoryUsedBytes != nil {
			device.MemoryUsedBytes = new(uint64(float64(*real.MemoryUsedBytes) * h.job.memory))
		}
		r.Devices[i] = device
	}
	runID := new(h.runID)
	r.Cores = make([]*fleetv1.Core, len(h.busy.Cores))
	for i, real := range h.busy.Cores {
		r.Cores[i] = &fleetv1.Core{Id: real.Id, RunId: runID, Pc: real.Pc}
		if h.pace != resting {
			r.Cores[i].QueuedPrograms = 2
		}
	}
}

// cardsWith returns Spyre cards with new readings. Their power and temperature follow the load.
func cardsWith(cards []*fleetv1.BusChip, duty func(usual float64) float64) []*fleetv1.BusChip {
	read := make([]*fleetv1.BusChip, len(cards))
	for i, c := range cards {
		busy := duty(88)
		read[i] = &fleetv1.BusChip{
			PciAddress: c.PciAddress, Kind: c.Kind, Functions: c.Functions, FunctionsExpected: c.FunctionsExpected,
			NumaNode: c.NumaNode, PcieSwitch: c.PcieSwitch, Virtual: c.Virtual,
			Readings: &fleetv1.CardReadings{
				BusyPercent: &busy, PowerWatts: new(19.5 + 0.4*busy),
				TemperatureCelsius: new(31 + busy/4 + float64(i%4)),
			},
		}
	}
	return read
}
