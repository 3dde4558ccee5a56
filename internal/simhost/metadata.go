package simhost

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/grid"
)

const project = "simulated"

func (h *Host) serveMetadata() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	h.MetadataURL = "http://" + listener.Addr().String()
	server := &http.Server{Handler: http.HandlerFunc(h.answer), ReadHeaderTimeout: 10 * time.Second}
	h.metadata = server
	go func() { _ = server.Serve(listener) }() // it ends with Close
	return nil
}

// SetMetadataDown makes the metadata service answer 503, or ends that.
func (h *Host) SetMetadataDown(down bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.metadataDown = down
}

func (h *Host) answer(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	down := h.metadataDown
	h.mu.Unlock()
	w.Header().Set("Metadata-Flavor", "Google")
	switch value := h.value(strings.TrimPrefix(r.URL.Path, "/computeMetadata/v1/")); {
	case down:
		http.Error(w, "<html>try again</html>", http.StatusServiceUnavailable)
	case r.Header.Get("Metadata-Flavor") != "Google":
		http.Error(w, "<html>no Metadata-Flavor header</html>", http.StatusForbidden)
	case value == "":
		http.Error(w, "<html>not set</html>", http.StatusNotFound)
	default:
		fmt.Fprint(w, value)
	}
}

func (h *Host) value(key string) string {
	s := h.slice
	switch key {
	case "instance/id":
		return h.InstanceID
	case "instance/zone":
		return "projects/100000000000/zones/" + s.Zone
	case "project/project-id":
		if s.Dialect == CloudTPUAPI {
			return "tenant-of-" + project
		}
		return project
	case "instance/attributes/accelerator-type":
		return s.AcceleratorType
	case "instance/attributes/agent-worker-number":
		return fmt.Sprint(h.Worker)
	case "instance/attributes/instance-id":
		// The one public capture from Compute Engine has no such attribute.
		if s.Dialect == CloudTPUAPI {
			return s.Name
		}
	case "instance/attributes/worker-network-endpoints":
		endpoints := make([]string, s.Geometry.Hosts())
		for worker := range endpoints {
			if endpoints[worker] = s.hostName(worker); s.Dialect == CloudTPUAPI {
				endpoints[worker] += fmt.Sprintf(":%d:127.1.%d.%d", worker, worker/256, worker%256)
			}
		}
		return strings.Join(endpoints, ",")
	case "instance/attributes/tpu-env":
		return h.tpuEnv()
	}
	return ""
}

func (h *Host) tpuEnv() string {
	s, g := h.slice, h.slice.Geometry
	var text strings.Builder
	set := func(key string, value any) { fmt.Fprintf(&text, "%s: '%v'\n", key, value) }
	commas := func(v grid.Vector) string { return fmt.Sprintf("%d,%d,%d", v[0], v[1], v[2]) }
	wrap := fmt.Sprintf("%t,%t,%t", g.Wrap[0], g.Wrap[1], g.Wrap[2])

	if s.Dialect == CloudTPUAPI {
		set("ACCELERATOR_TYPE", s.AcceleratorType)
		set("AGENT_BOOTSTRAP_IMAGE", "registry.example/agent:stable")
		set("NODE_ID", s.Name)
		set("TPU_CHIPS_PER_PROCESS_BOUNDS", commas(g.Block))
		set("TPU_PROCESS_BOUNDS", commas(g.Shape.Div(g.Block)))
		set("TPU_TOPOLOGY_ALT", g.Twisted)
		set("WORKER_ID", h.Worker)
	} else {
		set("TPU_WORKER_ID", h.Worker)
		set("NODE_ID", 0)
		set("TPU_ACCELERATOR_TYPE", s.AcceleratorType)
	}
	set("CONSUMER_PROJECT_ID", project)
	set("ZONE", s.Zone)
	set("INJECT_SLICE_BUILDER_FAULT", "")
	set("TOPOLOGY", g.Shape.Shape())
	if g.WrapKnown {
		set("WRAP", wrap)
	}
	set("ALT", g.Twisted)
	set("HOST_BOUNDS", commas(g.Shape.Div(g.Block)))
	set("CHIPS_PER_HOST_BOUNDS", commas(g.Block))
	return text.String()
}
