package libtpu

import (
	"math"
	"slices"
	"strconv"

	libtpupb "github.com/fleetmon/fleetmon/proto/tpu/monitoring/runtime"
)

func gaugeOf(point *libtpupb.Point) (float64, bool) {
	switch gauge := point.GetGauge().GetValue().(type) {
	case *libtpupb.Gauge_AsDouble:
		return gauge.AsDouble, true
	case *libtpupb.Gauge_AsInt:
		return float64(gauge.AsInt), true
	default:
		return 0, false
	}
}

func textOf(value *libtpupb.AttributeValue) string {
	if number, ok := value.GetValue().(*libtpupb.AttributeValue_IntAttr); ok {
		return strconv.FormatInt(number.IntAttr, 10)
	}
	return value.GetStringAttr()
}

// label finds a point's label under any of these keys. Releases differ in the
// key, and in whether a number comes as text.
func label(point *libtpupb.Point, keys ...string) string {
	for _, attribute := range point.GetAttribute().GetValue().GetKvlistAttr().GetAttributes() {
		if slices.Contains(keys, attribute.GetKey()) {
			return textOf(attribute.GetValue())
		}
	}
	return ""
}

// deviceOf reads the device that a point is about, from its id or its label.
func deviceOf(point *libtpupb.Point) (uint32, bool) {
	if id, ok := point.GetAttribute().GetValue().GetValue().(*libtpupb.AttributeValue_IntAttr); ok {
		return uint32(id.IntAttr), id.IntAttr >= 0 && id.IntAttr <= math.MaxInt32
	}
	id, err := strconv.ParseUint(label(point, "device_ordinal"), 10, 31)
	return uint32(id), err == nil
}

// histogram is a distribution with exponential buckets.
type histogram struct {
	count         int64
	scale, growth float64
	buckets       []int64
}

// add adds a series to the histogram. libtpu gives all series of a metric the same buckets.
func (h *histogram) add(d *libtpupb.Distribution) {
	if h.buckets == nil {
		options := d.GetBucketOptions().GetExponentialBuckets()
		h.scale = options.GetScale()
		h.growth = options.GetGrowthFactor()
		h.buckets = make([]int64, len(d.GetBucketCounts()))
	}
	h.count += d.GetCount()
	for i, n := range d.GetBucketCounts()[:min(len(h.buckets), len(d.GetBucketCounts()))] {
		h.buckets[i] += n
	}
}

// percentiles gives p50, p90, p95 and p999 as tpu-info computes them. Where it
// prints a placeholder of 1, for no samples or a rank below the first bound, they are NaN.
func (h *histogram) percentiles() (values []any) {
	for _, p := range []float64{0.5, 0.9, 0.95, 0.999} {
		rank, below, value := int64(float64(h.count)*p), h.count, math.NaN()
		for i := len(h.buckets) - 1; i > 0 && h.count > 0 && h.scale > 0; i-- {
			below -= h.buckets[i]
			if below <= rank {
				lowerBound := h.scale * math.Pow(h.growth, float64(i-1))
				value = lowerBound * (1 + (h.growth-1)*float64(rank-below)/float64(h.buckets[i]))
				break
			}
		}
		values = append(values, value)
	}
	return values
}
