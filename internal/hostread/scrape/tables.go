package scrape

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"

	"github.com/fleetmon/fleetmon/internal/metric"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Tables picks the families that fleetmon knows, then those that match one of
// the patterns. A family that several pages have gets the rows of all.
func Tables(pages []Families, patterns []string) (tables []*fleetv1.Metric) {
	series := map[string][]*dto.Metric{}
	for _, page := range pages {
		for name, family := range page {
			series[name] = append(series[name], family.GetMetric()...)
		}
	}
	// take gives the first of the names that has any series.
	take := func(names ...string) (found []*dto.Metric) {
		for _, name := range names {
			if found == nil {
				found = series[name]
			}
			delete(series, name)
		}
		return found
	}

	for _, name := range []string{metric.TensorCoreUtilization, metric.MemoryBandwidthUtilization} {
		if found := take(name+"_node", name); found != nil {
			tables = append(tables, perAccelerator(name, found))
		}
	}
	for _, known := range metric.JobFamilies {
		if found := take(known.Family, known.Family+"_total"); found != nil {
			tables = append(tables, withLabels(known.Name, known.Unit, found))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(series)) {
		chosen := slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := path.Match(pattern, name) // the patterns were checked at the start
			return matched
		})
		if chosen && !metric.Known(name) {
			tables = append(tables, withLabels(name, "", series[name]))
		}
	}
	return tables
}

// perAccelerator reads GKE's label accelerator_id, which ends in the host's own number for the device.
func perAccelerator(name string, series []*dto.Metric) *fleetv1.Metric {
	values := map[int]float64{}
	for _, s := range series {
		id := label(s, "accelerator_id")
		if n, err := strconv.Atoi(id[strings.LastIndex(id, "-")+1:]); err == nil {
			values[n] = scalar(s)
		}
	}
	table := metric.New(name, "index", "utilization %")
	for _, n := range slices.Sorted(maps.Keys(values)) {
		table.Add(n, values[n])
	}
	return table.Metric
}

// maxLabels leaves a table room for its values.
const maxLabels = 16

var quantiles = []float64{0.05, 0.5, 0.95, 0.99}

func withLabels(name, unit string, series []*dto.Metric) *fleetv1.Metric {
	values := []string{"value"}
	switch first := series[0]; {
	case first.Histogram != nil:
		values = []string{"p5", "p50", "p95", "p99"}
	case first.Summary != nil:
		values = []string{"sum", "count"}
	}
	names := map[string]bool{}
	for _, s := range series {
		for _, pair := range s.GetLabel() {
			names[pair.GetName()] = true
		}
	}
	labels := slices.Sorted(maps.Keys(names))
	labels = labels[:min(len(labels), maxLabels)]

	var columns []string
	for _, l := range labels {
		if l = strings.ReplaceAll(l, " ", "_"); slices.Contains(values, l) {
			l = "label_" + l
		}
		columns = append(columns, l)
	}
	for _, v := range values {
		columns = append(columns, v+" "+unit)
	}
	table := metric.New(name, columns...)
	for _, s := range series {
		var row []any
		for _, l := range labels {
			row = append(row, label(s, l))
		}
		switch values[0] {
		case "p5":
			for _, q := range quantiles {
				row = append(row, quantile(s.GetHistogram().GetBucket(), q))
			}
		case "sum":
			summary := cmp.Or(s.GetSummary(), &dto.Summary{})
			row = append(row, summary.SampleSum, summary.SampleCount)
		default:
			row = append(row, scalar(s))
		}
		table.Add(row...)
	}
	return table.Metric
}

func label(s *dto.Metric, name string) string {
	for _, pair := range s.GetLabel() {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}

func scalar(s *dto.Metric) float64 {
	switch {
	case s.Gauge != nil:
		return s.Gauge.GetValue()
	case s.Counter != nil:
		return s.Counter.GetValue()
	case s.Untyped != nil:
		return s.Untyped.GetValue()
	default:
		return math.NaN()
	}
}

// quantile interpolates within a bucket, as tpu-info and Prometheus do. Without
// samples there is none, where tpu-info prints 0.
func quantile(buckets []*dto.Bucket, q float64) float64 {
	buckets = slices.SortedFunc(slices.Values(buckets), func(a, b *dto.Bucket) int { return cmp.Compare(a.GetUpperBound(), b.GetUpperBound()) })
	count := func(b *dto.Bucket) float64 { return max(float64(b.GetCumulativeCount()), b.GetCumulativeCountFloat()) }
	if len(buckets) == 0 || count(buckets[len(buckets)-1]) == 0 {
		return math.NaN()
	}
	rank := q * count(buckets[len(buckets)-1])
	var lower, below float64
	for _, b := range buckets {
		if math.IsInf(b.GetUpperBound(), 1) {
			break
		}
		if count(b) >= rank {
			return lower + (rank-below)/(count(b)-below)*(b.GetUpperBound()-lower)
		}
		lower, below = b.GetUpperBound(), count(b)
	}
	return lower
}
