package incident

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/inventory"
	"github.com/fleetmon/fleetmon/internal/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// echoTime gives every other host two reports in which to show that it logged a hardware error too.
const echoTime = 2500 * time.Millisecond

func judgeHardware(sc *scene, s subject) standing {
	return verdict(s.host.Hardware.Within(sc.ErrorMemory, sc.Now), true)
}

func judgeRuntime(sc *scene, s subject) standing {
	return verdict(s.host.Runtime.Within(sc.ErrorMemory, sc.Now), true)
}

func explainHardware(s subject) { s.host.Hardware.Explain() }
func explainRuntime(s subject)  { s.host.Runtime.Explain() }

func errorEnded(sc *scene, _ subject) string {
	return fmt.Sprintf("no further sign for %g min", sc.ErrorMemory.Minutes())
}

// awaitOwnChips waits for the verdict on a chip of the host, as that says more than the log.
func awaitOwnChips(sc *scene, g *group) bool {
	return sc.Now.Sub(g.began) < causeTime && slices.ContainsFunc(g.members, func(m *member) bool { return sc.Up(m.host) && sc.inDoubt(m.host) })
}

func maskHardware(sc *scene, s subject) cause {
	if c := maskByNotice(sc, s); c.found {
		return c
	}
	// When one host fails, all of its job may log a hardware error. The log then blames none.
	if n, of := sc.echoes(s.host); of > 1 && 2*n > of {
		return cause{found: true}
	}
	for _, slot := range s.host.Slots {
		if dead := sc.incidentOf(ChipDead, subject{host: s.host, slot: slot}); dead != nil && dead.opened.ID != "" {
			return causedBy(dead)
		}
	}
	return cause{}
}

// echoes counts the hosts that logged a hardware error at about the same time as this one,
// itself included, among those of its job in the slice. For a job of one host, that is the whole slice.
func (sc *scene) echoes(host *inventory.Host) (n, of int) {
	var inJob, inSlice struct{ n, of int }
	for _, other := range host.Slice.Hosts {
		echo := 0
		if other.Hardware.Active() && other.Hardware.Last.Sub(host.Hardware.Last).Abs() <= time.Minute {
			echo = 1
		}
		inSlice.n, inSlice.of = inSlice.n+echo, inSlice.of+1
		if slices.ContainsFunc(sc.recentJobs(other), host.Ran) {
			inJob.n, inJob.of = inJob.n+echo, inJob.of+1
		}
	}
	if inJob.of > 1 {
		return inJob.n, inJob.of
	}
	return inSlice.n, inSlice.of
}

func quarantine(host *inventory.Host, id string) {
	host.Quarantine = inventory.Quarantine{Incident: id, Text: host.Hardware.Text, Since: host.Hardware.First}
}

func recordHardware(sc *scene, s subject) facts {
	host := s.host
	f := about(sc, host, host.Hardware.Onset)
	f.jobs = host.Jobs // the error is of the last job, however long ago that ended
	f.Summary = fmt.Sprintf("libtpu on %s logged %s", host.Name, host.Hardware.Text)
	f.Evidence = append([]string{fmt.Sprintf("%s: %s, at %s", introduce(host), host.Hardware.Text, vocab.Instant(host.Hardware.First))}, blockOf(host)...)
	if host.Node != "" {
		f.Summary += " on " + host.Node
		for i, slot := range host.Slots {
			if slot.AnyFunction(func(f *fleetv1.BusFunction) bool { return f.GetNode() == host.Node }) {
				f.chip = slot
				f.Evidence = append(append(f.Evidence, fmt.Sprintf("%s is chip %d: %s at %s", host.Node, i, slot.Kind, slot.Address)), chipIn(host, i)...)
			}
		}
	}
	if n, of := sc.echoes(host); of > 1 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%d of %d hosts logged such an error", n, of))
	}
	return f
}

func maskRuntime(sc *scene, s subject) cause {
	if c := maskByNotice(sc, s); c.found || s.host.Slice.Stopped {
		return cause{c.group, true}
	}
	return sc.causeOf(s)
}

func recordRuntime(sc *scene, s subject) facts {
	host := s.host
	f := about(sc, host, host.Runtime.Onset)
	f.Summary = fmt.Sprintf("libtpu on %s reports %s", host.Name, host.Runtime.Text)
	f.Evidence = append([]string{fmt.Sprintf("%s, at %s: %s", introduce(host), vocab.Instant(host.Runtime.First), host.Runtime.Text)}, blockOf(host)...)
	return f
}

func summarizeErrors(what string) func([]facts) string {
	return func(all []facts) string {
		return fmt.Sprintf("libtpu reports %s on %d hosts: %s", what, len(all), listHosts(all))
	}
}
