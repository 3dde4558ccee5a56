package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/sim/simfleet/fleettest"
	"github.com/fleetmon/fleetmon/internal/sim/simhost"
	"github.com/fleetmon/fleetmon/internal/testutil"
)

type verdict struct {
	Verdict  string
	Suspects []string
}

// expectCtl waits until fleetctl exits with a code, and prints each of the parts.
func expectCtl(t *testing.T, f fleettest.Fleet, line string, code int, parts ...string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		out, messages, got := f.Ctl(strings.Fields(line)...)
		output := out + messages
		for _, part := range parts {
			if !strings.Contains(output, part) {
				return fmt.Errorf("fleetctl %s: no %q in:\n%s", line, part, output)
			}
		}
		if got != code {
			return fmt.Errorf("fleetctl %s: exit %d:\n%s", line, got, output)
		}
		return nil
	})
}

func TestAHangAcrossSlicesIsPagedWithItsSuspect(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t)
	config := fleettest.Patient
	config.StalledAfter = 6 * time.Second
	testutil.Must(t, f.StartAggregator(config))
	var job []*simhost.Slice
	for _, name := range []string{"left", "right"} {
		slice := f.Slice(simhost.Spec{Name: name, AcceleratorType: "v4-16", Coordinator: "10.0.0.2:8080"})
		testutil.Must(t, slice.StartJob())
		f.Agents(slice.Hosts...)
		job = append(job, slice)
	}
	expectCtl(t, f, "why left", 0, "is making progress on 4 hosts of 2 slices")

	suspect := job[1].Hosts[1]
	for _, slice := range job {
		slice.HaltCores(simhost.Halt{RunID: 812, Queued: 2})
	}
	suspect.HaltCores(simhost.Halt{RunID: 811})
	page := f.AwaitPage("firing", "JobStalled", suspect)
	testutil.Equal(t, "page", []string{page.Labels["slice"], page.Annotations["user"], page.Annotations["job"], page.Annotations["summary"]},
		[]string{"right", simhost.User, "train.py", "train.py (user trainer) has stalled on 4 hosts of 2 slices; suspect right-w-1"})
	fleettest.Await(f, verdict{"stalled", []string{suspect.Name}}, "why", "left")
	expectCtl(t, f, "top --once", 0, "suspect right-w-1")
	// ps gives the suspect a row of its own.
	type holderRow struct{ Hosts []string }
	fleettest.Await(f, []holderRow{{[]string{"right-w-0"}}, {[]string{"right-w-1"}}}, "ps", "right")
	out, _, _ := f.Ctl("ps", "right")
	for _, row := range strings.Split(strings.TrimSpace(out), "\n")[1:] {
		testutil.Equal(t, row, strings.Contains(row, "stalled, and a suspect"), strings.Contains(row, suspect.Name))
	}

	for _, slice := range job {
		slice.ResumeCores()
	}
	f.AwaitPage("resolved", "JobStalled", suspect)
	f.ExpectPages("firing JobStalled right-w-1", "resolved JobStalled right-w-1")
}

func TestAHardwareErrorRefusesTheRelaunch(t *testing.T) {
	f, slice := patientFleet(t, "v6e-16")
	expectCtl(t, f, "check s", 3)
	testutil.Must(t, slice.StartJob())
	f.Agents(slice.Hosts...)
	expectCtl(t, f, "check s", 0)
	expectCtl(t, f, "check s --free", 1, "held by train.py (user trainer)")

	host := slice.Hosts[2]
	testutil.Must(t, host.Log("/dev/vfio/1: !!!! FATAL ERROR !!!! observed errors are: [USER, HARDWARE]"))
	testutil.Must(t, slice.StopJob())
	page := f.AwaitPage("firing", "HardwareError", host)
	id := page.Labels["incident"]
	testutil.Equal(t, "runbook", strings.HasSuffix(page.Annotations["runbook_url"], "/docs/incidents.md#hardwareerror"), true)
	expectCtl(t, f, "check s --free", 2, host.Name, "forget incident "+id)
	expectCtl(t, f, "incident "+id[:6], 0, host.Name, "/dev/vfio/1", "0000:00:05.0", "train.py")

	expectCtl(t, f, "forget incident "+id, 0, "Cleared the hardware error", "no --data-dir")
	expectCtl(t, f, "check s --free --wait 30s", 0)
	f.AwaitPage("resolved", "HardwareError", host)
	f.ExpectPages("firing HardwareError s-w-2", "resolved HardwareError s-w-2")
	expectCtl(t, f, "events --since 1h --host "+host.Name, 0, "HardwareErrorCleared", "resolved")
	expectCtl(t, f, "events --host nobody", 1, `no host is named "nobody"`)
}

func TestAPreemptionPagesNobody(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t)
	testutil.Must(t, f.StartAggregator(fleettest.Hasty))
	slice := f.Slice(simhost.Spec{Name: "s", AcceleratorType: "v6e-16"})
	testutil.Must(t, slice.StartJob())
	f.Agents(slice.Hosts...)
	fleettest.Await(f, fleettest.Busy(slice.Hosts...), "chips")

	slice.Hosts[1].Announce("preempted", "TRUE")
	type alert struct{ Kind, Severity string }
	fleettest.Await(f, []alert{{"SlicePreempted", "info"}}, "alerts")
	for _, host := range slice.Hosts {
		f.Cable(host).SetPulled(true)
	}
	fleettest.Await(f, []struct{ State string }{{"preempted"}, {"preempted"}, {"preempted"}, {"preempted"}}, "hosts")
	f.AwaitSilence(slice.Hosts[0], 3*fleettest.Hasty.LostAfter)
	fleettest.Await(f, []alert{{"SlicePreempted", "info"}}, "alerts")
	f.ExpectPages()
}

func TestAnOutageOfNATSIsOnePage(t *testing.T) {
	f, slice := twoHosts(t)
	stop := startNATS(t, f.Addrs.NATS)
	config := fleettest.Hasty
	config.NATS, config.BlindAfter = []string{f.Addrs.NATS}, 4*time.Second
	testutil.Must(t, f.StartAggregator(config))
	f.Agents(slice.Hosts...)
	fleettest.Await(f, allUp, "slices")
	stop()
	nobody := &simhost.Host{}
	f.AwaitPage("firing", "MonitorBlind", nobody)
	expectCtl(t, f, "check s", 3, "cannot reach NATS")
	startNATS(t, f.Addrs.NATS)
	f.AwaitPage("resolved", "MonitorBlind", nobody)
	fleettest.Await(f, allUp, "slices")
	f.ExpectPages("firing MonitorBlind ", "resolved MonitorBlind ")
}

func TestAHostileProcessNameStaysText(t *testing.T) {
	f, slice := patientFleet(t, "v6e-4")
	host := slice.Hosts[0]
	testutil.Must(t, host.StartJob())
	script := "=1+1\x1b[31m\n<script><!channel>.py"
	testutil.Must(t, os.WriteFile(filepath.Join(host.Root, "proc", fmt.Sprint(host.PID()), "cmdline"), []byte("python3\x00"+script+"\x00"), 0o600))
	f.Agents(host)
	expectCtl(t, f, "why s", 0, "<script>")
	testutil.Must(t, host.RemoveChip(0))
	page := f.AwaitPage("firing", "ChipDead", host)
	testutil.Equal(t, "control characters in the page", strings.ContainsAny(page.Annotations["job"], "\x1b\n"), false)

	for _, line := range []string{"alerts", "incident " + page.Labels["incident"], "why s", "check s --free"} {
		for _, format := range []string{"table", "wide", "json", "csv"} {
			out, _, _ := f.Ctl(append(strings.Fields(line), "-o", format)...)
			if strings.Contains(out, "\x1b") || strings.Contains(out, "\n<script>") || format == "csv" && strings.Contains(out, ",=1+1") || out == "" {
				t.Errorf("%s -o %s: %q", line, format, out)
			}
		}
	}
}
