package monitor

import (
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/testkit"
)

// BenchmarkPod shows where the time goes with 9,216 chips. A second is 2,304
// reports, which this encodes too, and ten steps.
func BenchmarkPod(b *testing.B) {
	w := newWorld(b)
	w.add(testkit.Pod("s", 16, 24, 24)...)
	w.run(2 * time.Second)
	for _, part := range []struct {
		name string
		run  func()
	}{
		{"second", func() { w.run(time.Second) }},
		{"step", func() { w.monitor.Step() }},
		{"frame", func() { w.frame("") }},
	} {
		b.Run(part.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				part.run()
			}
		})
	}
}
