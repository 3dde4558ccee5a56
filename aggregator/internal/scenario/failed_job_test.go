package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// crash ends a job on all its hosts, after one of them has logged a fatal error.
func (w *world) crash(errors string, first *host, all []*host) {
	w.logFatal(errors, first)
	endJob(all...)
}

// expectPaged checks the severity and kind of each incident that has reached a warning since the last check.
func (w *world) expectPaged(want ...string) (paged []incident.Incident) {
	w.t.Helper()
	var got []string
	for _, in := range w.pages {
		known := slices.ContainsFunc(paged, func(other incident.Incident) bool { return other.ID == in.ID })
		if in.Severity > fleetv1.Severity_SEVERITY_INFO && in.Ended.IsZero() && !known {
			paged, got = append(paged, in), append(got, in.Kind)
		}
	}
	w.pages = nil
	testutil.Equal(w.t, "paged", got, want)
	return paged
}

func TestAnInfrastructureFailureIsPagedOnce(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	w.crash("NETWORK", hosts[1], hosts)
	w.run(5 * time.Second)
	page := w.expectPaged("JobFailed")[0]
	r := w.expectRunOutcomes("train.py on 4: failed")[0]
	testutil.Equal(t, "page", []any{page.User, page.Job, page.Hosts, page.Run, page.NextStep},
		[]any{"ana", "train.py", []string{"s-w-1"}, r.ID, r.NextStep})
	testutil.Equal(t, "summary", page.Summary, "train.py (user ana) failed (infrastructure fault): "+r.First.Text)
	testutil.Equal(t, "the run's incidents", r.Incidents, []string{page.ID})
	ticket := w.incidentDetails(page.ID)
	testutil.Equal(t, "ticket", []string{ticket.Incident.Run, ticket.Subjects[0].InstanceId}, []string{r.ID, "s-1"})
	w.expectCheck(false, "warning", "incident "+page.ID+", JobFailed: "+page.Summary+
		"; to launch before this incident ends, run fleetctl forget incident "+page.ID)

	w.restart()
	w.run(time.Minute)
	launch("ana", "train.py", hosts...)
	w.run(14 * time.Minute)
	w.expect()
	w.run(2 * time.Minute)
	w.expect("resolved JobFailed: the job has run again for 15 min")
	testutil.Equal(t, "check", w.checkVerdict(), "ok")
}

func TestAJobsOwnFailureIsOnlyInfo(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*world, []*host){
		"a user's error": func(w *world, hosts []*host) { w.logFatal("USER", hosts[1]) },
		"a halted core, and the job ends": func(w *world, hosts []*host) {
			hosts[1].Cores[0].Error = "Core halted unexpectedly"
			w.run(2 * time.Second)
		},
		"a halted core, and the job hangs first": func(w *world, hosts []*host) {
			stallCores(812, hosts...)
			hosts[1].Cores[0].Error = "Core halted unexpectedly"
			w.run(10 * time.Second)
			raiseGauge("slice", "", hosts...)
			w.run(2 * time.Minute)
		},
		"one worker's script crashes": func(w *world, hosts []*host) {
			endJob(hosts[1])
			stallCores(812, hosts...)
			w.run(10 * time.Second)
			raiseGauge("slice", "", without(hosts, hosts[1])...)
			w.run(30 * time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, hosts := runningPod(t, 4, 4, 1)
			fail(w, hosts)
			endJob(hosts...)
			w.run(15 * time.Second)
			open := w.frame("").Incidents
			testutil.Equal(t, "open", []any{len(open), open[0].Kind}, []any{1, "JobFailed"})
			testutil.Equal(t, "check", w.checkVerdict(), "ok")
			w.expectSlices("s ok, 4/4 hosts, 16/16 chips")
			w.run(31 * time.Minute)
			w.expectPaged()
			testutil.Equal(t, "open", len(w.frame("").Incidents), 0)
		})
	}
}

func TestLaterEvidenceEscalatesAFailureUntilItIsFinal(t *testing.T) {
	t.Parallel()
	for delay, want := range map[time.Duration][]string{30 * time.Second: {"JobFailed"}, 70 * time.Second: nil} {
		w, hosts := runningPod(t, 4, 4, 1)
		w.crash("USER", hosts[1], hosts)
		w.run(delay)
		first := w.pages[0]
		w.logFatal("NETWORK", hosts[2])
		w.run(5 * time.Second)
		for _, page := range w.expectPaged(want...) {
			testutil.Equal(t, "id and hosts", []any{page.ID, page.Hosts}, []any{first.ID, []string{"s-w-2"}})
		}
	}
}

func TestAnEscalationWaitsForAChipThatIsBeingConfirmedDead(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	w.crash("USER", hosts[1], hosts)
	w.run(20 * time.Second)
	w.logFatal("NETWORK", hosts[2])
	hosts[3].Chips[1].Functions[0].Answers = new(false)
	w.run(time.Minute)
	w.expectPaged("ChipDead")
}

func TestADeadChipCoversTheLinkErrorsOfLaterLaunches(t *testing.T) {
	t.Parallel()
	for errors, want := range map[string][]string{"NETWORK": nil, "POWER": {"JobFailed"}} {
		w, hosts := runningPod(t, 4, 4, 1)
		endJob(hosts...)
		w.run(2 * time.Minute)
		hosts[1].Chips[1].Functions[0].Answers = new(false)
		w.run(5 * time.Minute)
		w.expectPaged("ChipDead")
		launch("ana", "train.py", hosts...)
		stallCores(812, hosts...)
		for _, h := range hosts {
			for _, d := range h.Devices {
				d.DutyPercent = nil
			}
		}
		w.run(5 * time.Second)
		w.crash(errors, hosts[2], hosts)
		w.run(time.Minute)
		w.expectPaged(want...)
	}
}

func TestAChipThatJoinsAnOldIncidentStillCoversAFailureOnceItIsBack(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	hosts[1].Chips[0].Functions[0].Answers = new(false)
	w.run(5 * time.Minute)
	id := w.expectPaged("ChipDead")[0].ID
	hosts[1].Chips[1].Functions[0].Answers = new(false)
	w.crash("NETWORK", hosts[2], hosts)
	w.run(20 * time.Second)
	hosts[1].Chips[1].Functions[0].Answers = new(true)
	w.run(time.Minute)
	testutil.Equal(t, "the amended incident", w.expectPaged("ChipDead")[0].ID, id)
	testutil.Equal(t, "the run's cover", w.runRecords()[0].CoveredBy, id)
}

func TestAFaultWithItsOwnIncidentIsPagedOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// The job ends on all hosts but the second between before and after.
		before, after func(*world, []*host)
		want          string
	}{
		"a hardware error": {before: func(w *world, h []*host) { w.crash("HARDWARE", h[1], h) }, want: "HardwareError"},
		"a dead chip": {before: func(_ *world, h []*host) {
			h[1].removeChip(1)
			endJob(h[1])
		}, want: "ChipDead"},
		"a chip that is found dead later": {before: func(w *world, h []*host) { w.crash("NETWORK", h[1], h) }, after: func(w *world, h []*host) {
			w.run(2 * time.Second)
			h[1].Chips[1].Functions[0].Answers = new(false)
		}, want: "ChipDead"},
		"a lost host":  {before: func(_ *world, h []*host) { stopReports(h[1]) }, want: "HostLost"},
		"a lost slice": {before: func(_ *world, h []*host) { stopReports(h...) }, want: "SliceLost"},
		"a host shut down": {before: func(w *world, h []*host) {
			w.logFatal("NETWORK", h[1])
			w.run(time.Second)
			w.goodbye(h[1])
		}, want: "HostLost"},
		"a dead chip, and then a notice that stands": {before: func(w *world, h []*host) {
			h[1].Chips[1].Functions[0].Answers = new(false)
			endJob(h...)
			w.run(1500 * time.Millisecond)
		}, after: func(w *world, h []*host) {
			w.restart()
			w.natsDown = true
			w.run(10 * time.Second)
			w.natsDown = false
			h[1].Notices = &fleetv1.Notices{MaintenanceEvent: "TERMINATE_ON_HOST_MAINTENANCE"}
		}, want: "ChipDead"},
		"a hardware error that is read late": {before: func(w *world, h []*host) { w.crash("USER", h[1], h) },
			after: func(w *world, h []*host) {
				w.run(20 * time.Second)
				w.logFatal("HARDWARE", h[1])
			}, want: "HardwareError"},
		"an error gauge, long before the end": {before: func(w *world, h []*host) {
			stallCores(812, h...)
			w.logFatal("NETWORK", h[1])
			raiseGauge("slice", "", h...)
			w.run(time.Minute)
			endJob(h...)
		}, want: "RuntimeError"},
		"an error gauge, just before the end": {before: func(w *world, h []*host) {
			w.logFatal("NETWORK", h[1])
			raiseGauge("slice", "", h...)
			w.run(2 * time.Second)
			endJob(h...)
		}, want: "JobFailed"},
		"a stall whose job is killed": {before: func(w *world, h []*host) {
			stallCores(812, h...)
			w.run(11 * time.Minute)
			w.crash("NETWORK", h[1], h)
		}, want: "JobStalled"},
		"a leftover that stands still": {before: func(w *world, h []*host) {
			stallCores(812, h...)
			w.logFatal("NETWORK", h[2])
		}, want: "JobFailed"},
	} {
		t.Run(name, func(t *testing.T) {
			w, hosts := runningPod(t, 4, 4, 1)
			c.before(w, hosts)
			endJob(without(hosts, hosts[1])...)
			if c.after != nil {
				c.after(w, hosts)
			}
			w.run(12 * time.Minute)
			page := w.expectPaged(c.want)[0]
			w.expectRunOutcomes("train.py on 4: failed")
			open := w.frame("").Incidents
			failedIsOpen := slices.ContainsFunc(open, func(in *fleetv1.Incident) bool { return in.Kind == "JobFailed" })
			testutil.Equal(t, "JobFailed is open", failedIsOpen, c.want == "JobFailed")
			noted := slices.ContainsFunc(w.events("masked"), func(e string) bool {
				return strings.HasPrefix(e, page.Kind+" masked: JobFailed not sent")
			})
			testutil.Equal(t, "the failure is on the timeline", noted, c.want != "JobFailed")
		})
	}
}

func TestWhatABuggyJobLeavesBehindPagesNobody(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	stallCores(812, hosts...)
	w.crash("USER", hosts[1], hosts[1:])
	w.run(45 * time.Minute)
	w.expectPaged()
	w.expectRunOutcomes("train.py on 4: failed")
}

func TestAFailureIsPagedIfItsSuspectNeverGetsAnIncident(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 2, 2, 1)
	hosts[0].reboot(3600)
	// With no device node at all, the chips look faulty for good, but the agent is taken not to see /dev.
	for _, chip := range hosts[0].Chips {
		chip.Functions[0].NodePresent = false
	}
	w.run(3 * time.Minute)
	w.expectPaged("JobFailed")
}

func TestAForgottenFailureStaysForgottenAfterManyIncidents(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 2, 2, 1)
	withHealthFiles(hosts...)
	w.run(time.Second)
	link := hosts[0].Chips[0].Functions[0].LinkWidth
	for range 65 {
		*link = 4
		w.run(4 * time.Second)
		*link = 16
		w.run(70 * time.Second)
	}
	w.wantPages("warning ChipDegraded", 65)
	w.crash("NETWORK", hosts[0], hosts)
	w.run(10 * time.Second)
	id := w.expectPaged("JobFailed")[0].ID
	w.forget(&fleetv1.ForgetRequest{Target: &fleetv1.ForgetRequest_Incident{Incident: id}})
	w.run(time.Minute)
	w.expectPaged()
	testutil.Equal(t, "the run has it", slices.Contains(w.runRecords()[0].Incidents, id), true)
}

func TestACrashLoopIsOneIncident(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	for round := range 12 {
		w.crash("NETWORK", hosts[round%2], hosts)
		if round%3 == 0 {
			w.run(10 * time.Second)
		}
		launch("ana", "train.py", hosts...)
		w.run(3 * time.Minute)
	}
	page := w.expectPaged("JobFailed")[0]
	all := w.runRecords()
	testutil.Equal(t, "runs", len(all), 13)
	testutil.Equal(t, "the run that it now describes", w.incidentDetails(page.ID).Incident.Run, all[11].ID)
	testutil.Equal(t, "the incidents of that run", all[11].Incidents, []string{page.ID})
}

func TestAFailureAfterAForgottenOneIsPaged(t *testing.T) {
	t.Parallel()
	w, hosts := runningPod(t, 4, 4, 1)
	for range 2 {
		w.crash("NETWORK", hosts[1], hosts)
		w.run(10 * time.Second)
		id := w.expectPaged("JobFailed")[0].ID
		w.forget(&fleetv1.ForgetRequest{Target: &fleetv1.ForgetRequest_Incident{Incident: id}})
		launch("ana", "train.py", hosts...)
		w.run(2 * time.Minute)
		w.expectPaged()
		testutil.Equal(t, "check", w.checkVerdict(), "ok")
	}
}
