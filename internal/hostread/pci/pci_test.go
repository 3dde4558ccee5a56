package pci

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleetmon/fleetmon/internal/simhost"
	"github.com/fleetmon/fleetmon/internal/testkit"
)

func newHost(t *testing.T, acceleratorType string) *simhost.Host {
	t.Helper()
	slice, err := simhost.NewSlice(t.TempDir(), simhost.Spec{Name: "s", AcceleratorType: acceleratorType})
	testkit.Must(t, err)
	t.Cleanup(slice.Close)
	return slice.Hosts[0]
}

func list(t *testing.T, host *simhost.Host) (lines []string) {
	t.Helper()
	chips, err := Read(host.Root)
	testkit.Must(t, err)
	for _, chip := range chips {
		line := fmt.Sprintf("%s %s %d/%d", chip.PciAddress, chip.Kind, len(chip.Functions), chip.FunctionsExpected)
		for _, f := range chip.Functions {
			line += fmt.Sprintf(" %s:%t", f.Node, f.NodePresent)
		}
		lines = append(lines, line)
	}
	return lines
}

func device(host *simhost.Host, chip int, file string) string {
	return filepath.Join(host.Root, devicesDir, host.Chips[chip].Address, file)
}

func TestEachGeneration(t *testing.T) {
	for acceleratorType, want := range map[string]string{
		"v2-8":        "tpu-v2 1/1 /dev/accel3:true",
		"v3-8":        "tpu-v3 1/1 /dev/accel3:true",
		"v4-8":        "tpu-v4 1/1 /dev/accel3:true",
		"v5litepod-4": "tpu-v5e 1/1 /dev/vfio/3:true",
		"v5p-8":       "tpu-v5p 1/1 /dev/vfio/3:true",
		"v6e-4":       "tpu-v6e 1/1 /dev/vfio/3:true",
		"tpu7x-8":     "tpu-7x 2/2 /dev/vfio/6:true /dev/vfio/7:true",
	} {
		testkit.Equal(t, acceleratorType, list(t, newHost(t, acceleratorType))[3:], []string{"0000:00:07.0 " + want})
	}
}

func TestFaults(t *testing.T) {
	host := newHost(t, "tpu7x-8")
	testkit.Must(t, host.RemoveChip(0))
	testkit.Must(t, host.RemoveFunction(1))
	testkit.Must(t, host.RemoveNode(2))
	testkit.Must(t, os.Remove(filepath.Join(host.Root, devicesDir, host.Chips[3].Address)))
	testkit.Equal(t, "chips", list(t, host), []string{
		"0000:00:05.0 tpu-7x 1/2 /dev/vfio/2:true",
		"0000:00:06.0 tpu-7x 2/2 /dev/vfio/4:false /dev/vfio/5:false",
		"0000:00:07.0 tpu-7x 1/2 /dev/vfio/7:true",
	})
}

func TestChipsComeInTheOrderOfTheirNodes(t *testing.T) {
	host := newHost(t, "v6e-4")
	testkit.Must(t, os.Remove(device(host, 0, "iommu_group")))
	testkit.Equal(t, "a chip with no group", list(t, host)[0], "0000:00:04.0 tpu-v6e 1/1 :false")
	testkit.Must(t, os.Symlink("../10", device(host, 0, "iommu_group")))
	testkit.Equal(t, "the chip of group 10", list(t, host)[3], "0000:00:04.0 tpu-v6e 1/1 /dev/vfio/10:false")
}

func TestAPhysicalFunctionCountsOnlyWithoutVirtualOnes(t *testing.T) {
	host := newHost(t, "v6e-1")
	testkit.Must(t, os.WriteFile(device(host, 0, "device"), []byte("0x006e\n"), 0o600))
	testkit.Equal(t, "alone", list(t, host), []string{"0000:00:04.0 tpu-v6e 1/0 /dev/vfio/0:true"})
	testkit.Must(t, os.Symlink("../0000:00:04.1", device(host, 0, "virtfn0")))
	testkit.Equal(t, "with a virtual function", list(t, host), nil)
}

func TestAFailedReadIsNoShorterList(t *testing.T) {
	host := newHost(t, "v4-8")
	testkit.Must(t, os.WriteFile(device(host, 2, "vendor"), []byte("garbage"), 0o600))
	if chips, err := Read(host.Root); chips != nil || err == nil || !strings.Contains(err.Error(), `vendor holds "garbage"`) {
		t.Errorf("got %v and %v", chips, err)
	}
}
