package main

import (
	"errors"
	"fmt"

	"github.com/fleetmon/fleetmon/internal/sim/simhost"
)

// This file has what the hosts of a failing job log. The lines are written out here, and not taken from the
// signatures' samples, so that a mistake in that table shows as a disagreement.

// endsAfter returns a stage's action, in which the target logs its fault and its process ends.
// The other hosts wait for it.
func endsAfter(log func(target) error) func(target) error {
	return func(t target) error {
		t.slice.HaltCores(waitingForPeers)
		return errors.Join(log(t), t.host.StopJob())
	}
}

func logNothing(target) error { return nil }

// label is libtpu's name for a part of the chip, such as 1x2x0_TC0.
func (t target) label(part string) string {
	at := t.host.Chips[t.chip].Coord
	return fmt.Sprintf("%dx%dx%d_%s", at[0], at[1], at[2], part)
}

// location is libtpu's name for the chip's place in its rack.
func (t target) location() string { return fmt.Sprintf("tpu%d:pe0:%d", 100+t.host.Worker, t.chip) }

func fatalError(code string) func(target) error {
	return func(t target) error {
		return t.host.Log(fmt.Sprintf(
			"[%s %s] vf_id:0 !!!! FATAL ERROR !!!! observed errors are: [%s]. Now taking a TPU core dump...",
			t.host.DeviceNode(t.chip), t.location(), code))
	}
}

func (t target) logPCIeError() error { return t.host.LogPCIeError(t.chip) }
func (t target) logOOMKill() error   { return t.host.OOMKill(t.host.PID(), "python3") }

func (t target) logChecksumMismatch() error {
	return t.host.Log(fmt.Sprintf(
		"[XLA_SDC_CHECKER] chip [%s] host [%s] ::> OUTPUT data checksum does not match :: fusion.12",
		t.label("TC0"), t.host.Name))
}

func (t target) logHalt() error {
	return t.host.Log(fmt.Sprintf("%s: [Physical location: %s] INTERNAL: Accelerator device halted prematurely, "+
		"perhaps due to an on-device check-failure. Node 0 halted unexpectedly at tag:pc TensorCoreSequencer:3:0x1a4",
		t.label("TC0"), t.location()))
}

func (t target) logOutOfHBM() error {
	return t.host.Log("RESOURCE_EXHAUSTED: Error allocating device buffer: Attempting to allocate 6.00G. " +
		"That was not possible. There are 3.90G free.; (" + t.label("HBM0") + ")")
}

func (t target) logFailedCheck() error {
	return t.host.LogFatal("transfer_manager.cc:412", "Check failed: pending_transfers_ == 0 (3 vs. 0)")
}

func (t target) logBusyDevice() error {
	return t.host.Log(fmt.Sprintf("TPU initialization failed: open(%s): Device or resource busy",
		t.host.DeviceNode(t.chip)))
}

func (t target) failToOpen() error { return errors.Join(t.logBusyDevice(), t.host.StopJob()) }

// master returns the host that runs libtpu's session master and Megascale's coordinator.
func (t target) master() *simhost.Host { return t.slice.Hosts[0] }

func (t target) logHangDigest() error {
	err := t.onAll(func(host *simhost.Host) error {
		return host.Log("Megascale hang detected: Timed out waiting for 2 graphs to complete at launch_id 813.")
	})
	return errors.Join(err, t.master().Log(fmt.Sprintf(
		"Megascale detects a hang that is likely caused by bad TPU chips on the following hosts.\n"+
			"  The host that have bad TPUs are: %[1]s\n"+
			"  Full error digest:\n"+
			"    Potential cause: Bad TPU chips\n"+
			"    Potential culprit workers: slice0-task%[2]d:%[1]s", t.host.Name, t.host.Worker)))
}

// failOthers has each of the other hosts log a line and end. The master first logs its own lines.
func (t target) failOthers(line string, ofMaster ...string) error {
	return t.onOthers(func(host *simhost.Host) error {
		var err error
		if host == t.master() {
			err = host.Log(ofMaster...)
		}
		return errors.Join(err, host.Log(line), host.StopJob())
	})
}

func sliceFailure(reason string) string {
	return "Detected failure SLICE_FAILURE_" + reason + " in session 5eed5eed5eed5eed; Start failure handling"
}

func (t target) failSession() error {
	return t.failOthers(sliceFailure("CHIP_DRIVER_ERROR"), fmt.Sprintf(
		"Session master detected TPU session error from worker %s:8471. The reporting TPU chip locations are:%s",
		t.host.Name, t.location()))
}

func (t target) loseWorker() error {
	if t.host == t.master() {
		return t.failOthers("Lost connection to the SliceBuilder controller task (normally worker task 0).")
	}
	return t.failOthers(sliceFailure("WORKER_UNAVAILABLE"), fmt.Sprintf(
		"Session manager lost connection from worker with address %s:8471. It has missed 6 health checks.", t.host.Name))
}

func (t target) failStart() error {
	return t.failOthers("MaybeInitializeSliceBuilder failed: INTERNAL: GRPC_ERROR error message: START_SESSION failed.")
}

// podFails returns a stage's action, in which the pod on a Spyre card logs a RAS record and ends.
func podFails(record string) func(target) error {
	return func(t target) error {
		return errors.Join(t.spyre.LogRAS(t.chip, record), t.spyre.StopWorkload(t.chip))
	}
}
