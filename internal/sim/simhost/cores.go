package simhost

import (
	"cmp"
	"fmt"

	libtpupb "github.com/fleetmon/fleetmon/proto/tpu/monitoring/runtime"
)

// Real run ids do not fit in 32 bits.
const firstRunID = 1 << 40

// Halt is the position at which a host's cores have stopped. Hosts with equal Halts look alike.
type Halt struct {
	RunID, PC int64
	// Tag is the overlay of the program that PC counts within.
	Tag int64
	// Queued is how many programs wait on each core. With none, the job may merely be between steps.
	Queued int
	// HLO is the location that the cores give when asked for HLO text. The default is "all-reduce.1".
	HLO string
	// Idle makes the duty cycle 0, as that of a process that gives its chips no work.
	Idle bool
}

// HaltCores stops the running job's cores, which otherwise advance each time they are read. Unlike Stall, it sets no
// error. Memory does not change, nor does the duty cycle unless the Halt is Idle.
func (h *Host) HaltCores(at Halt) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.halt = &at
}

// ResumeCores undoes HaltCores, as a new job does too.
func (h *Host) ResumeCores() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.halt = nil
}

// HaltCores stops every host at one place. Halting one elsewhere makes it stand out.
func (s *Slice) HaltCores(at Halt) {
	for _, host := range s.Hosts {
		host.HaltCores(at)
	}
}

// ResumeCores lets every host's cores advance again.
func (s *Slice) ResumeCores() {
	for _, host := range s.Hosts {
		host.ResumeCores()
	}
}

// corePosition returns where one core is now. Unless halted, no two are alike, so that a test notices one in the
// wrong row.
func (h *Host) corePosition(id int) Halt {
	if h.halt != nil {
		return *h.halt
	}
	at := Halt{RunID: firstRunID + h.runs, PC: int64(4000+id) + 64*(h.runs%1000), HLO: fmt.Sprint("all-reduce.", id)}
	if h.fault == Stall {
		at.Queued = 1
	}
	return at
}

func (r *runtime) coreStates(withHLO bool) *libtpupb.GetTpuRuntimeStatusResponse {
	h := r.host
	if h.fault != Stall && h.halt == nil {
		h.runs++
	}
	reply := &libtpupb.GetTpuRuntimeStatusResponse{CoreStates: map[int32]*libtpupb.Core{}}
	r.eachDevice(func(chip, _, id int) {
		at := h.corePosition(id)
		sequencer := &libtpupb.Sequencer{
			SequencerType: libtpupb.SequencerType_SEQUENCER_TYPE_TENSOR_CORE,
			Tag:           &at.Tag, Pc: &at.PC, Tracemark: new(int64(7)), ProgramId: new(int64(3)), RunId: &at.RunID,
		}
		core := &libtpupb.Core{
			CoreId: &libtpupb.CorePlace{
				ChipId:     new(int32(chip)),
				CoreOnChip: &libtpupb.CoreOnChip{Type: libtpupb.CoreType_CORE_TYPE_TENSOR_CORE},
			},
			SequencerInfo:    []*libtpupb.Sequencer{sequencer},
			XdbServerRunning: new(chip%2 == 0),
		}
		if withHLO {
			sequencer.HloLocation, sequencer.HloDetailedInfo = new(cmp.Or(at.HLO, "all-reduce.1")), new("simulated")
		}
		for i := range int64(at.Queued) {
			core.QueuedProgramInfo = append(core.QueuedProgramInfo,
				&libtpupb.QueuedProgram{
					RunId:              new(at.RunID + 1 + i),
					LaunchId:           new(int64(id)),
					ProgramFingerprint: []byte{0xab, byte(id)},
				})
		}
		if h.fault == Stall && chip == 0 {
			core.ErrorMessage = new("simulated: core halted")
		}
		reply.CoreStates[int32(id)] = core
	})
	return reply
}
