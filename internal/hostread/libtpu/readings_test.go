package libtpu

import (
	"encoding/json"
	"errors"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/fleetmon/fleetmon/internal/hostread/source"
	"github.com/fleetmon/fleetmon/internal/testkit"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
	libtpupb "github.com/fleetmon/fleetmon/proto/tpu/monitoring/runtime"
)

type vectors struct {
	Files map[string]struct {
		Metric   string
		Expected json.RawMessage
	}
	Scenarios map[string]struct {
		Usage []struct {
			ID    uint32  `json:"device_id"`
			Used  uint64  `json:"memory_usage"`
			Total uint64  `json:"total_memory"`
			Duty  float64 `json:"duty_cycle_pct"`
		}
	}
}

func readFile(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	testkit.Must(t, err)
	return data
}

func readVectors(t *testing.T) (v vectors) {
	t.Helper()
	testkit.Must(t, json.Unmarshal(readFile(t, "expected.json"), &v))
	return v
}

func readReply(t *testing.T, name string) *libtpupb.Family {
	t.Helper()
	var reply libtpupb.GetRuntimeMetricResponse
	testkit.Must(t, proto.Unmarshal(readFile(t, name), &reply))
	return reply.GetMetric()
}

func TestRequestIsTPUInfos(t *testing.T) {
	ours, err := proto.Marshal(&libtpupb.GetRuntimeMetricRequest{MetricName: memoryTotal})
	testkit.Must(t, err)
	testkit.Equal(t, "request", ours, readFile(t, "request_hbm_total.bin"))
}

func TestHostsReadAsTPUInfoReadsThem(t *testing.T) {
	scenarios := readVectors(t).Scenarios
	testkit.Equal(t, "hosts", slices.Sorted(maps.Keys(scenarios)), []string{"7x", "v3", "v4", "v6e"})
	for generation, scenario := range scenarios {
		readings := Readings{}
		for metric, file := range map[string]string{memoryTotal: "_hbm_total.bin", memoryUsed: "_hbm_usage.bin", dutyCycle: "_duty_cycle.bin"} {
			reply := readReply(t, generation+file)
			testkit.Equal(t, "metric name", reply.GetName(), metric)
			readings.add(metric, reply)
		}
		var want []*fleetv1.RuntimeDevice
		for _, row := range scenario.Usage {
			want = append(want, &fleetv1.RuntimeDevice{Id: row.ID, DutyPercent: &row.Duty, MemoryUsedBytes: &row.Used, MemoryTotalBytes: &row.Total})
		}
		testkit.Equal(t, generation, readings.Devices(generation == "v3"), want, protocmp.Transform())
	}
}

// The agent does not ask for these metrics, but their replies are the same message.
func TestOtherReplies(t *testing.T) {
	perDevice := map[string]string{"v6e_hbm_bandwidth.bin": "percent", "v6e_idle_duration.bin": "seconds"}
	for name, file := range readVectors(t).Files {
		if slices.Contains(metricNames, file.Metric) {
			continue
		}
		reply := readReply(t, name)
		testkit.Equal(t, name, reply.GetName(), file.Metric)
		readings, want := Readings{}, Readings{}
		readings.add(file.Metric, reply)
		// Points under a list of labels must not pass for readings of device 0.
		if key := perDevice[name]; key != "" {
			var rows []map[string]float64
			testkit.Must(t, json.Unmarshal(file.Expected, &rows))
			for _, row := range rows {
				want.put(file.Metric, uint32(row["device_id"]), row[key])
			}
		}
		testkit.Equal(t, name, readings, want)
	}
}

func TestImpossibleValuesAreMissing(t *testing.T) {
	readings := Readings{
		dutyCycle:  {0: math.NaN(), 1: -1, 2: 250, 3: 100.0000001},
		memoryUsed: {0: -1, 1: math.Inf(1), 2: 0},
	}
	testkit.Equal(t, "devices", readings.Devices(false), []*fleetv1.RuntimeDevice{
		{Id: 0}, {Id: 1}, {Id: 2, MemoryUsedBytes: new(uint64(0))}, {Id: 3, DutyPercent: new(100.0)},
	}, protocmp.Transform())
}

func TestMerge(t *testing.T) {
	type result = source.Result[Readings]
	closed := result{Err: source.Absent("closed")}
	merged, err := Merge([]result{closed, {Value: Readings{dutyCycle: {0: 10, 1: 20}}}, {Value: Readings{dutyCycle: {1: 21, 2: 30}}}, closed})
	testkit.Must(t, err)
	testkit.Equal(t, "merged", merged, Readings{dutyCycle: {0: 10, 1: 20, 2: 30}})

	if _, err := Merge([]result{closed, closed}); !source.IsAbsent(err) {
		t.Errorf("all closed: %v", err)
	}
	if _, err := Merge([]result{closed, {}, {Err: errors.New("broken")}}); err == nil || !strings.Contains(err.Error(), "broken") {
		t.Errorf("one broken: %v", err)
	}
}
