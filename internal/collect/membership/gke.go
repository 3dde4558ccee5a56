package membership

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/fleetmon/fleetmon/internal/accel/tpu"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	"github.com/fleetmon/fleetmon/internal/transport"
)

// GKE is what a node's labels say about its slice. The zero value is a host outside GKE.
type GKE struct {
	Accelerator, Topology, Chips, Pool, Slice string
	Preemptible                               bool
}

// GKEOf picks those labels out of all of a node's.
func GKEOf(labels map[string]string) GKE {
	label := func(name string) string { return labels["cloud.google.com/"+name] }
	return GKE{
		Accelerator: label("gke-tpu-accelerator"),
		Topology:    label("gke-tpu-topology"),
		Chips:       label("gke-accelerator-count"),
		Pool:        label("gke-nodepool"),
		Slice:       label("gke-tpu-slice"),
		Preemptible: isTrue(label("gke-spot")) || isTrue(label("gke-preemptible")),
	}
}

// parseKubeLabels reads the attribute kube-labels, which holds the labels that the node was created with.
func parseKubeLabels(text string) GKE {
	labels := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(pair, "=")
		labels[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return GKEOf(labels)
}

// chipCount is the number of chips on the node, or 0 if its label is missing or makes no sense.
func (k GKE) chipCount() int {
	count, err := strconv.Atoi(k.Chips)
	if err != nil || count < 0 || count > transport.MaxChips {
		return 0
	}
	return count
}

var blocksByChips = map[string]string{"1": "1x1", "4": "2x2", "8": "2x4"}

// describe returns the slice's name, and the labels converted to tpu-env's keys. A node's
// own tpu-env dates from its creation, and a 7x node can join another slice later.
func (k GKE) describe() (name string, env tpuEnv) {
	env = tpuEnv{"TOPOLOGY": k.Topology, "CHIPS_PER_HOST_BOUNDS": blocksByChips[k.Chips]}
	shape, err := grid.ParseShape(k.Topology)
	if gen := tpu.ByGKELabel(k.Accelerator); gen != nil && err == nil {
		env["ACCELERATOR_TYPE"] = gen.Type(shape.Volume())
	}
	// In a pool of single hosts, each node is a slice of its own.
	block, _ := grid.ParseShape(cmp.Or(env["CHIPS_PER_HOST_BOUNDS"], "2x2"))
	if err == nil && shape.Volume() > block.Volume() {
		name = k.Pool
	}
	return cmp.Or(k.Slice, name), env
}
