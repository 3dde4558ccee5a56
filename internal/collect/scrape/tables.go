package scrape

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"

	"github.com/fleetmon/fleetmon/internal/metric"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Tables picks the families that fleetmon knows, then those that match one of the patterns, and then the
// telemetry collector's. A pattern that matches none becomes an empty table, with the
// pages' error as its note if there is one.
func Tables(pages []Page, pagesErr error, patterns []string) (tables []*fleetv1.Metric) {
	series := join(pages)
	offered := telemetrySeries(pages)
	var unmatched []*fleetv1.Metric
	names := slices.Collect(maps.Keys(series))
	for _, pattern := range patterns {
		matches := func(name string) bool { return metric.Matches(pattern, name) }
		if !slices.ContainsFunc(names, matches) && !metric.Known(pattern) {
			why := cmp.Or(pagesErr, errors.New("no endpoint has such a family"))
			unmatched = append(unmatched, &fleetv1.Metric{
				Name: plaintext.Clip(pattern, transport.MaxNameBytes),
				Note: plaintext.Clip(why.Error(), transport.MaxNameBytes),
			})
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
		if slices.ContainsFunc(patterns, func(pattern string) bool { return metric.Matches(pattern, name) }) &&
			!metric.Known(name) {
			tables = append(tables, withLabels(name, "", series[name]))
			delete(offered, name)
		}
	}
	return slices.Concat(tables, telemetryTables(offered), unmatched)
}

// join lists each family's series. Where several pages have a family, a label tells them apart.
func join(pages []Page) map[string][]*dto.Metric {
	pagesWith := map[string]int{}
	for _, page := range pages {
		for name := range page.Families {
			pagesWith[name]++
		}
	}
	series := map[string][]*dto.Metric{}
	for _, page := range pages {
		for name, family := range page.Families {
			for _, s := range family.GetMetric() {
				if pagesWith[name] > 1 {
					s.Label = append(s.Label, &dto.LabelPair{Name: new("scraped_from"), Value: &page.Endpoint})
				}
				series[name] = append(series[name], s)
			}
		}
	}
	return series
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

// These keep a table within transport.MaxColumns.
const maxLabels, maxQuantiles = 16, 8

var quantiles = []float64{0.05, 0.5, 0.95, 0.99}

func withLabels(name, unit string, series []*dto.Metric) *fleetv1.Metric {
	values := []string{"value"}
	first, shown := series[0], quantiles
	if first.Summary != nil {
		shown = nil
		for _, q := range first.Summary.GetQuantile() {
			shown = append(shown, q.GetQuantile())
		}
		shown = shown[:min(len(shown), maxQuantiles)]
	}
	if first.Histogram != nil || first.Summary != nil {
		values = nil
		for _, q := range shown {
			values = append(values, fmt.Sprintf("p%.6g", 100*q))
		}
		values = append(values, "sum", "count")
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
		l = strings.ReplaceAll(l, " ", "_")
		if slices.Contains(values, l) {
			l = "label_" + l
		}
		columns = append(columns, l)
	}
	for _, v := range values {
		if v != "count" {
			v += " " + unit
		}
		columns = append(columns, v)
	}
	table := metric.New(name, columns...)
	for _, s := range series {
		var row []any
		for _, l := range labels {
			row = append(row, label(s, l))
		}
		switch {
		case first.Histogram != nil:
			histogram := cmp.Or(s.GetHistogram(), &dto.Histogram{})
			for _, q := range shown {
				row = append(row, quantile(histogram.GetBucket(), q))
			}
			row = append(row, histogram.SampleSum, histogram.SampleCount)
		case first.Summary != nil:
			summary := cmp.Or(s.GetSummary(), &dto.Summary{})
			for _, q := range shown {
				value := math.NaN()
				i := slices.IndexFunc(summary.Quantile, func(given *dto.Quantile) bool {
					return given.GetQuantile() == q
				})
				if i >= 0 {
					value = summary.Quantile[i].GetValue()
				}
				row = append(row, value)
			}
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
	buckets = slices.SortedFunc(
		slices.Values(buckets),
		func(a, b *dto.Bucket) int { return cmp.Compare(a.GetUpperBound(), b.GetUpperBound()) },
	)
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
