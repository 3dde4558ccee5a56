package e2e

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/agent"
	"github.com/fleetmon/fleetmon/aggregator"
	"github.com/fleetmon/fleetmon/internal/simfleet/fleettest"
	"github.com/fleetmon/fleetmon/internal/simhost"
	"github.com/fleetmon/fleetmon/internal/testkit"
)

// BenchmarkTimeToPage takes the chips of a v5p-128 off the bus, one after
// another, and times each to the webhook. All settings are the shipped ones.
func BenchmarkTimeToPage(b *testing.B) {
	f := fleettest.New(b)
	testkit.Must(b, f.StartAggregator(aggregator.Config{}))
	slice := f.Slice(simhost.Spec{Name: "s", AcceleratorType: "v5p-128"})
	testkit.Must(b, slice.StartJob())
	for _, host := range slice.Hosts {
		testkit.Must(b, f.StartAgent(host, agent.Config{}))
	}
	fleettest.Await(f, fleettest.Busy(slice.Hosts...), "chips")

	var times []time.Duration
	phase := rand.New(rand.NewPCG(1, 1))
	for i := 0; b.Loop(); i++ {
		time.Sleep(time.Duration(phase.Int64N(int64(time.Second)))) // any moment between two reports
		began := time.Now()
		testkit.Must(b, slice.Hosts[i%16].RemoveChip(i/16))
		testkit.Eventually(b, func() error {
			if len(f.Pager.Pages()) <= i {
				return errors.New("no page")
			}
			return nil
		})
		times = append(times, f.Pager.Pages()[i].Received.Sub(began))
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds(), "median-s")
	b.ReportMetric(times[len(times)-1].Seconds(), "worst-s")
}
