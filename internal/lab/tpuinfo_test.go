package lab

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/fleetmon/fleetmon/internal/simhost"
	"github.com/fleetmon/fleetmon/internal/testkit"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// agentVariable carries the agent's path into the namespace, and so also tells
// the test that it is inside.
const agentVariable = "LAB_AGENT"

// tpu-info has no flags for its paths or its port. So the test runs itself again
// in a network namespace, where the simulated runtime has port 8431, and both
// programs find the simulated tree at /sys, /proc and /dev.
func TestTPUInfoAndTheAgentAgree(t *testing.T) {
	tpuInfo := peer(t, "tpu-info")
	agent := os.Getenv(agentVariable)
	if agent == "" {
		t.Parallel()
		rerunInNamespace(t)
		return
	}
	for acceleratorType, chipName := range map[string]string{
		"v2-32": "TPU v2 chip", "v3-32": "TPU v3 chip", "v4-32": "TPU v4 chip", "v5litepod-8": "TPU v5e chip",
		"v5p-16": "TPU v5p chip", "v6e-16": "TPU v6e chip", "tpu7x-32": "TPU7x chip",
	} {
		t.Run(acceleratorType, func(t *testing.T) {
			slice, err := simhost.NewSlice(t.TempDir(), simhost.Spec{Name: "s", AcceleratorType: acceleratorType, Seed: 2})
			testkit.Must(t, err)
			defer slice.Close()
			// Away from the origin, where there is a choice, so that the ids are slice-wide.
			host := slices.MaxFunc(slice.Hosts, func(a, b *simhost.Host) int { return a.Chips[0].DeviceIDs[0] - b.Chips[0].DeviceIDs[0] })
			host.LibtpuAddr = "127.0.0.1:8431"
			testkit.Must(t, host.StartJob())

			theirs := tables(on(t, host, tpuInfo))
			// The agent finds libtpu as it would on a TPU VM, with no flag.
			var ours fleetv1.Report
			testkit.Must(t, protojson.Unmarshal([]byte(on(t, host, agent, "--once", "--metadata-url", host.MetadataURL)), &ours))
			testkit.Equal(t, "chips", len(ours.Chips), len(host.Chips))
			testkit.Equal(t, "kind", ours.Chips[0].Kind, strings.NewReplacer("TPU ", "tpu-", "TPU", "tpu-", " chip", "").Replace(chipName))
			compare(t, &ours, chipName, theirs)
			compareHolders(t, &ours, tables(on(t, host, tpuInfo, "--process")))
		})
	}
}

func compare(t *testing.T, ours *fleetv1.Report, chipName string, theirs map[string][][]string) {
	t.Helper()
	var usage, chips [][]string
	for _, d := range ours.Devices {
		usage = append(usage, []string{
			fmt.Sprint(d.Id),
			fmt.Sprintf("%.2f GiB / %.2f GiB", float64(d.GetMemoryUsedBytes())/(1<<30), float64(d.GetMemoryTotalBytes())/(1<<30)),
			fmt.Sprintf("%.2f%%", d.GetDutyPercent()),
		})
	}
	testkit.Equal(t, "ids, HBM and duty cycle", usage, theirs["TPU Runtime Utilization"])

	// tpu-info lists any of Google's devices that has an IOMMU group, by a /dev/vfio path.
	for _, chip := range ours.Chips {
		row := []string{chip.Functions[0].Node, chipName, fmt.Sprint(len(ours.Devices) / len(ours.Chips)), fmt.Sprint(ours.Holders[0].Pid)}
		if number, accel := strings.CutPrefix(row[0], "/dev/accel"); accel {
			// So it misnames accel nodes, and finds no holder for them. Its --process table has both right.
			row[0], row[3] = "/dev/vfio/"+number, "N/A"
		}
		chips = append(chips, row)
	}
	testkit.Equal(t, "chips", chips, theirs["TPU Chips"])
}

func compareHolders(t *testing.T, ours *fleetv1.Report, theirs map[string][][]string) {
	t.Helper()
	var rows [][]string
	for _, holder := range ours.Holders {
		for _, node := range holder.Nodes {
			rows = append(rows, []string{node, fmt.Sprint(holder.Pid), holder.Program})
		}
	}
	testkit.Equal(t, "holders", rows, theirs["TPU Process Info"])
}

func rerunInNamespace(t *testing.T) {
	t.Helper()
	unshare := []string{"--net", "--mount"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "--map-root-user")
	}
	if out, err := exec.Command("unshare", append(unshare, "ip", "link", "set", "lo", "up")...).CombinedOutput(); err != nil {
		missing(t, "tpu-info", fmt.Errorf("no namespace for it (this takes unshare and ip): %w: %s", err, out))
	}
	cmd := exec.CommandContext(t.Context(), "unshare", append(unshare,
		"sh", "-c", `ip link set lo up && exec "$@"`, "sh", os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")...)
	cmd.Env = append(os.Environ(), agentVariable+"="+build(t, "agent/cmd/fleet-agent"))
	out, err := cmd.CombinedOutput()
	if err != nil || bytes.Count(out, []byte("--- PASS: "+t.Name()+"/")) != 7 {
		t.Fatalf("%v\n%s", err, out)
	}
}

// on runs a program that sees the host's tree as its own.
func on(t *testing.T, host *simhost.Host, command ...string) string {
	t.Helper()
	const script = `set -e
		cd "$0"
		for node in null urandom; do touch dev/$node; mount --bind /dev/$node dev/$node; done
		for dir in sys dev proc; do mount --rbind $dir /$dir; done
		exec "$@"`
	cmd := exec.CommandContext(t.Context(), "unshare", append([]string{"--mount", "sh", "-c", script, host.Root}, command...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "COLUMNS=200", "PYTHONUTF8=1"}
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	testkit.Must(t, err)
	return string(out)
}

// tables reads the rows of tpu-info's Markdown tables, by the line above each.
func tables(text string) map[string][][]string {
	found := map[string][][]string{}
	title, inBody := "", false
	for line := range strings.Lines(text) {
		switch line = strings.TrimSpace(line); {
		case line == "":
		case !strings.HasPrefix(line, "|"):
			title, inBody = line, false
		case strings.HasPrefix(line, "|-"):
			inBody = true
		case inBody:
			cells := strings.Split(line[1:len(line)-1], "|")
			for i := range cells {
				cells[i] = strings.TrimSpace(cells[i])
			}
			found[title] = append(found[title], cells)
		}
	}
	return found
}
