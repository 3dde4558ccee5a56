// Package metrictest reads metrics for tests.
package metrictest

import (
	"github.com/fleetmon/fleetmon/internal/metric"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Rows gives the values of the metric with this name, or nil if there is none.
func Rows(metrics []*fleetv1.Metric, name string) (rows [][]any) {
	for _, m := range metrics {
		for _, row := range m.GetRows() {
			if m.GetName() == name {
				var values []any
				for _, value := range row.GetValues() {
					values = append(values, metric.Plain(value))
				}
				rows = append(rows, values)
			}
		}
	}
	return rows
}
