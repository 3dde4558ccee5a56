package scenario

import (
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const host2Hardware = "critical HardwareError: libtpu on s-w-2 logged a fatal error (USER,HARDWARE) on /dev/vfio/1"

func TestAHardwareErrorBarsTheHostUntilItIsCleared(t *testing.T) {
	t.Parallel()
	for name, clear := range map[string]func(*world, *host, string){
		"by an operator": func(w *world, _ *host, id string) {
			w.forget(&fleetv1.ForgetRequest{Target: &fleetv1.ForgetRequest_Incident{Incident: id}})
		},
		"by a new machine": func(w *world, h *host, _ string) {
			w.goodbye(h)
			w.run(time.Second)
			endJob(w.add(asNewMachines(testutil.Pod("s", 4, 4, 1)[2])...)...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, hosts := runningPod(t, 4, 4, 1)
			h := hosts[2]
			h.skew = -time.Hour
			w.logFatal("USER", hosts...)
			w.logFatal("USER,HARDWARE", h)
			endJob(hosts...)
			w.run(2600 * time.Millisecond)
			page := w.expect(host2Hardware)[0]
			testutil.Equal(t, "evidence", page.Evidence, []string{
				"s-w-2 (worker 2): a fatal error (USER,HARDWARE), at 2026-01-01T00:00:25Z",
				"the line is in /tmp/tpu_logs/tpu_driver.INFO.1, a file of ana",
				"position (0,2,0) to (1,3,0) in the 4x4 slice, from device ids seen earlier",
				"/dev/vfio/1 is chip 1: tpu-v5p at 0000:00:05.0",
				"the chip is likely at (1,2,0)",
				"1 of 4 hosts logged such an error",
			})
			testutil.Equal(t, "victim", page.User+" "+page.Job, "ana train.py")
			w.expectSlices("s ok, 4/4 hosts, 16/16 chips")

			// Neither agent nor aggregator takes the old line for a new one.
			h.restartAgent()
			h.LogFaults[0].LastUnixMs += 900
			w.restart()
			w.run(29 * time.Minute)
			w.expect()
			w.run(time.Minute)
			w.expect("resolved HardwareError: no further error for 30 min")
			h.reboot(3600)
			w.restart()
			w.run(time.Minute)
			w.expectCheck(true, "critical",
				"s-w-2: libtpu logged a fatal error (USER,HARDWARE) at 2026-01-01T00:00:25Z; replace the host, or run fleetctl forget incident "+page.ID)
			clear(w, h, page.ID)
			w.run(time.Second)
			w.expectCheck(true, "ok")
			w.expect()
		})
	}
}

func TestAUsersErrorBlamesNoHost(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	w.logFatal("USER", hosts[2])
	endJob(hosts...)
	w.run(time.Minute)
	w.expect("info JobFailed: train.py (user ana) failed (job error): " +
		"s-w-2, chip 1 at (1,2,0): fatal error in the job's TPU program (USER)")
	w.expectCheck(true, "ok")
}

func TestADeadChipSpeaksForItsLogLine(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	w.logFatal("HARDWARE", hosts[2])
	w.run(time.Second)
	hosts[2].Chips[1].Functions[0].Answers = new(false)
	w.run(time.Minute)
	hosts[2].Chips[1].Functions[0].Answers = new(true)
	w.run(time.Minute)
	id := w.expect("critical ChipDead: chip 1 (0000:00:05.0) on s-w-2 is dead: "+
		"it does not answer on the PCI bus (config space is all ones)", "resolved ChipDead: recovered")[0].ID
	w.expectCheck(false, "critical", "s-w-2: libtpu logged a fatal error (HARDWARE) at 2026-01-01T00:00:25Z; replace the host, or run fleetctl forget incident "+id)
}

func TestARuntimeErrorOutlastsItsJob(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	stallCores(812, hosts...)
	hosts[1].Cores[0].Error = "DMA timeout"
	w.run(20 * time.Second)
	raiseGauge("slice", "", hosts...)
	w.run(15 * time.Minute)
	endJob(hosts...)
	w.run(29 * time.Minute)
	w.expect("warning RuntimeError: libtpu on s-w-1 reports core 2: DMA timeout")
	w.run(2 * time.Minute)
	w.expect("resolved RuntimeError: no further error for 30 min")
}

func TestErrorsOfASliceThatIsShutDownAreNone(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	for _, h := range hosts {
		w.goodbye(h)
		raiseGauge("slice", "", hosts...)
		w.run(10 * time.Second)
	}
	w.run(5 * time.Minute)
	w.expect()
}

func TestAQuarantineOutlastsANewMachineThatBootsFirst(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	w.logFatal("HARDWARE", hosts[2])
	endJob(hosts...)
	w.run(40 * time.Minute)
	w.pages = nil
	w.goodbye(hosts...)
	w.run(5 * time.Minute)
	endJob(w.add(asNewMachines(testutil.Pod("s", 4, 4, 1)[0])...)...)
	w.run(5 * time.Second)
	for _, h := range hosts[1:] {
		h.LogFaults = nil
		h.reboot(200)
	}
	w.run(time.Minute)
	testutil.Equal(t, "check", w.checkVerdict(), "critical")
}

func TestAQuarantineOutlastsALongStop(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	w.logFatal("HARDWARE", hosts[2])
	endJob(hosts...)
	w.run(time.Minute)
	w.goodbye(hosts...)
	w.run(time.Minute)
	w.now = w.now.Add(25 * time.Hour)
	w.run(time.Minute)
	w.restart()
	w.expectSlices()
	for _, h := range hosts {
		h.LogFaults = nil
		h.reboot(200)
	}
	w.run(time.Minute)
	testutil.Equal(t, "check", w.checkVerdict(), "critical")
}

func TestAClockThatWasFarAheadHidesNoLaterError(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	h := hosts[2]
	h.skew = 24 * time.Hour
	w.logFatalByDate("USER,HARDWARE", h)
	w.run(time.Minute)
	id := w.expect(host2Hardware)[0].ID
	w.forget(&fleetv1.ForgetRequest{Target: &fleetv1.ForgetRequest_Incident{Incident: id}})
	h.skew = 0
	w.run(time.Minute)
	w.wantPages("critical", 0)

	w.logFatalByDate("USER,HARDWARE", h)
	w.run(31 * time.Minute)
	w.expect(host2Hardware, "resolved HardwareError: no further error for 30 min")
}

func TestALineFromTheFutureIsNoNewsWhenItsTimeComes(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 2, 2, 2)
	h := hosts[1]
	h.skew = 2 * time.Hour
	w.logFatalByDate("HARDWARE", h)
	w.run(time.Minute)
	old := h.LogFaults
	h.skew = 0
	w.logFatalByDate("HARDWARE", h)
	h.LogFaults = append(old, h.LogFaults...)
	w.run(130 * time.Minute)
	w.wantPages("critical HardwareError", 1)
}
