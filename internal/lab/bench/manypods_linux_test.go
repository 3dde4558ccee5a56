package bench

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/lab/load"
	"github.com/fleetmon/fleetmon/internal/testutil"
)

// scrapeInterval is a third of the shortest that is usual, so that several pages meet a scrape.
const scrapeInterval = 5 * time.Second

// manyPods measures one aggregator with several pods: its cost, and its time to page with and without readers.
func manyPods(t testing.TB, s scale) {
	t.Helper()
	need(t)
	// Ten pods leave little of two cores, so there are fewer real agents than for one pod, and their faults come slower.
	// A host cannot have a second fault while its incident is open, so the three rounds of faults need three at least.
	w := newWork(t, s.acceleratorType, s.topology, max(s.realAgents*3/8, 3))
	count := max(s.faults/2, 1)
	chips := fmt.Sprint(s.pods*w.chips(), " chips")

	part(t, "cost", func(t testing.TB) {
		t.Helper()
		a := startAggregator(t, false)
		pods := a.loadWithPods(t, s, w, 0)
		time.Sleep(s.warmUp)
		_, before := countReports(pods)
		used := a.measure(t, s.window)
		a.profile(t, "many", s.window)
		_, unsent := countReports(pods)
		testutil.Equal(t, "reports that found no connection", unsent-before, 0)
		a.checkQuiet(t)
		for _, agents := range pods {
			agents.Vanish()
		}
		sent, _ := countReports(pods)
		a.checkHeard(t, sent)
		results.atMost(chips+": processor", used.cpu(), 1)
		results.note(chips+": peak memory", used.memory())
		results.note(chips+": reports accepted", fmt.Sprint("all ", sent))
	})

	part(t, "readers", func(t testing.TB) {
		t.Helper()
		a := startAggregator(t, false)
		runAgents(t, w.Hosts, []string{a.nats}, a.agentCreds, nil)
		a.loadWithPods(t, s, w, len(w.Hosts))
		time.Sleep(s.warmUp)
		at := a.awaitHistory(t, s.pods*w.chips())
		a.checkQuiet(t)
		faults := faultsOn(t, w.Hosts, a.pager)
		faults.pause = time.Second
		alone := faults.time(t, count)
		compare := func(readers string) {
			watched := faults.time(t, count)
			for _, p := range []float64{50, 99} {
				work := fmt.Sprint(chips, " with ", readers, ": dead chip to webhook, p", p, " of ", count)
				results.within(work, ms(percentile(watched, p)), "with none", ms(percentile(alone, p)), 1.2)
			}
		}

		var screens []*atomic.Int64
		for i := range s.viewersOfPods {
			_, drawn := startTop(t, a, podName(w, i%s.pods))
			screens = append(screens, drawn)
		}
		stopScraping := inLoops(t, scrapeInterval, a.scrape)
		compare("viewers and a scraper")
		stopQuerying := a.queryInLoops(t, "chips -o json --at "+at)
		began, before := time.Now(), a.cpu(t)
		compare("history queries too")
		cores := (a.cpu(t) - before).Seconds() / time.Since(began).Seconds()
		a.profile(t, "many with readers", s.window)
		scrapes, queries := stopScraping(), stopQuerying()
		awaitDrawing(t, screens...)

		results.note("the readers",
			fmt.Sprintf("%d viewers, %d scrapes, %d history queries", len(screens), scrapes, queries))
		results.note("the aggregator meanwhile", usage{cores, a.measure(t, time.Millisecond).peakMiB})
	})
}

func podName(w work, i int) string {
	if i == 0 {
		return w.Name
	}
	return fmt.Sprint(w.Name, i)
}

// loadWithPods starts the pods one after another, but for the first pod's hosts that have real agents. The hosts
// share connections, as one process cannot hold both ends of so many.
func (a *aggregator) loadWithPods(t testing.TB, s scale, w work, realAgents int) (pods []*load.Agents) {
	t.Helper()
	for i := range s.pods {
		hosts := w.hosts(t, podName(w, i))
		if i == 0 {
			hosts = hosts[realAgents:]
		}
		agents := load.Publish(a.nats, a.security, hosts, s.connectionsOfAPod)
		t.Cleanup(agents.Vanish)
		pods = append(pods, agents)
		a.awaitChips(t, len(pods)*w.chips())
	}
	return pods
}

func countReports(pods []*load.Agents) (sent, unsent uint64) {
	for _, agents := range pods {
		sent, unsent = sent+agents.Sent.Load(), unsent+agents.Unsent.Load()
	}
	return sent, unsent
}
