package accel

import (
	"github.com/fleetmon/fleetmon/internal/accel/spyre"
	"github.com/fleetmon/fleetmon/internal/accel/tpu"
)

// families lists every family. To add one, declare it below and list it here.
var families = []*Family{TPU, Spyre}

// TPU is Google's TPUs, of all generations.
var TPU = &Family{
	Name:          "tpu",
	Vendor:        tpu.PCIVendor,
	UsesSubsystem: true,
	Match: func(device, subsystem uint16) (Model, bool) {
		generation, physical := tpu.ByPCI(device, subsystem)
		if generation == nil {
			return Model{}, false
		}
		model := Model{
			Kind:              generation.Kind,
			Node:              AccelNode,
			Functions:         generation.Functions,
			ReplacedByVirtual: physical,
		}
		if generation.VFIO {
			model.Node = VFIONode
		}
		return model, true
	},
}

// Spyre is IBM's Spyre cards.
var Spyre = &Family{
	Name:   spyre.Kind,
	Vendor: spyre.Vendor,
	Match: func(device, _ uint16) (Model, bool) {
		virtual := device == spyre.VirtualFunction
		return Model{Kind: spyre.Kind, Virtual: virtual}, virtual || device == spyre.PhysicalFunction
	},
	Traits: Traits{NodeOptional: true, OrderedByAddress: true, PeerTiers: true, CardReadings: true},
}
