package simhost

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fleetmon/fleetmon/internal/metric"
	tpudriverpb "github.com/fleetmon/fleetmon/proto/tpu_driver"
)

// These are the services that only some hosts have. Each ends when the slice is closed.

func (h *Host) serveHTTP(addr string, handler http.HandlerFunc) (url string, err error) {
	listener, err := h.listen(addr)
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	h.closers = append(h.closers, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // it ends with Close
	return "http://" + listener.Addr().String(), nil
}

// ServeTelemetry serves, on addr, what GKE's plugin, Orbax and Pygrain would, and
// one family of Google's collector, whose real name is not known.
func (h *Host) ServeTelemetry(addr string) (url string, err error) {
	var page strings.Builder
	for _, family := range []string{"tensorcore_utilization_node", "memory_bandwidth_utilization_node"} {
		fmt.Fprintf(&page, "# TYPE %s gauge\n", family)
		for i := range h.Chips {
			fmt.Fprintf(&page, "%s{accelerator_id=\"%s-%d\",make=\"cloud-tpu\"} %d.5\n",
				family, h.InstanceID, i, len(family)+i)
		}
	}
	page.WriteString("# TYPE ici_link_health gauge\nici_link_health{link=\"x+\"} 0\nici_link_health{link=\"x-\"} 7\n")
	// Python's client writes whole numbers with a decimal point.
	for i, f := range metric.JobFamilies {
		label := `storage_type="gcs"`
		if strings.HasPrefix(f.Name, "pygrain") {
			label = `source="files"`
		}
		switch {
		case f.Unit == "" && i%2 == 0:
			fmt.Fprintf(&page, "# TYPE %[1]s_total counter\n%[1]s_total{%s} %d.0\n", f.Family, label, 3+i)
		case f.Unit == "" || i%3 == 0:
			fmt.Fprintf(&page, "# TYPE %[1]s gauge\n%[1]s{%s} %d.0\n", f.Family, label, 3+i)
		default:
			fmt.Fprintf(&page, "# TYPE %s histogram\n", f.Family)
			for j, bound := range []string{"1", "2.5", "10", "+Inf"} {
				fmt.Fprintf(&page, "%s_bucket{%s,le=%q} %d\n",
					f.Family, label, bound, []int{10 + i, 70 + i, 97 + i, 100 + i}[j])
			}
			fmt.Fprintf(&page, "%[1]s_sum{%[2]s} 400\n%[1]s_count{%[2]s} %d\n", f.Family, label, 100+i)
		}
	}
	url, err = h.serveHTTP(addr, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page.String()) })
	return url + "/metrics", err
}

// ServeTelemetryCollector runs a stand-in for Google's telemetry collector, which serves this Prometheus text, and
// writes the config file that says where. The names of the real collector's metrics are not known.
func (h *Host) ServeTelemetryCollector(page string) error {
	url, err := h.serveHTTP("127.0.0.1:0", func(w http.ResponseWriter, _ *http.Request) {
		h.count("telemetry")
		fmt.Fprint(w, page)
	})
	if err != nil {
		return err
	}
	config := "exporters:\n  prometheus:\n    endpoint: " + strings.TrimPrefix(url, "http://") +
		"\nservice:\n  pipelines:\n    metrics:\n      exporters: [prometheus]"
	return h.edit(func(f *files) { f.replace("etc/ai-telemetry-collector/config.yaml", config) })
}

// Log appends lines to libtpu's log, with the prefix that each of its lines has.
func (h *Host) Log(lines ...string) error { return h.log("E", "driver.cc:1", lines) }

// LogFatal appends a line of the fatal level, from a place in libtpu's source such as "driver.cc:1".
func (h *Host) LogFatal(place, line string) error { return h.log("F", place, []string{line}) }

func (h *Host) log(severity, place string, lines []string) error {
	return h.edit(func(f *files) {
		const name = "tpu_driver.host.user.log.INFO.20260101-000000.4001"
		f.link("tmp/tpu_logs/tpu_driver.INFO", name)
		var text strings.Builder
		for _, line := range lines {
			stamp := time.Now().Format("0102 15:04:05.000000")
			fmt.Fprintf(&text, "%s%s    4001 %s] %s\n", severity, stamp, place, line)
		}
		f.append("tmp/tpu_logs/"+name, text.String())
	})
}

// ServeDriver serves tpu_driver. Calls counts each of its methods under its full path.
func (h *Host) ServeDriver() (addr string, err error) {
	listener, err := h.listen("127.0.0.1:0")
	if err != nil {
		return "", err
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		h.count(method)
		return status.Error(codes.Unimplemented, "")
	}))
	tpudriverpb.RegisterCloudTpuDriverServer(server, driver{host: h})
	h.closers = append(h.closers, server.Stop)
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	return listener.Addr().String(), nil
}

func (h *Host) count(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls[name]++
}

// Called lists the names for which Calls is not 0.
func (h *Host) Called() (names []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name := range h.calls {
		names = append(names, name)
	}
	return names
}

type driver struct {
	tpudriverpb.UnimplementedCloudTpuDriverServer
	host *Host
}

func (d driver) QuerySystemInfo(
	context.Context,
	*tpudriverpb.QuerySystemInfoRequest,
) (*tpudriverpb.QuerySystemInfoResponse, error) {
	d.host.count(tpudriverpb.CloudTpuDriver_QuerySystemInfo_FullMethodName)
	info := &tpudriverpb.SystemInfo{HostId: new(int32(d.host.Worker)), HostCount: new(int32(len(d.host.slice.Hosts)))}
	for _, host := range d.host.slice.Hosts {
		for _, chip := range host.Chips {
			m := &tpudriverpb.Chip{
				HostId: new(int32(host.Worker)),
				ChipCoord: &tpudriverpb.Coordinate{
					X: new(int32(chip.Coord[0])),
					Y: new(int32(chip.Coord[1])),
					Z: new(int32(chip.Coord[2])),
				},
			}
			for _, id := range chip.DeviceIDs {
				m.Core = append(m.Core, &tpudriverpb.Core{
					Id: new(int32(id)), HbmBytesAvailable: &host.slice.model.memory,
				})
			}
			info.TpuChip = append(info.TpuChip, m)
		}
	}
	return &tpudriverpb.QuerySystemInfoResponse{SystemInfo: info}, nil
}
