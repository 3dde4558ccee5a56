package pci

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/fleetmon/fleetmon/internal/collect/hostio/sysfile"
)

// VFIO gives a function a node for its IOMMU group, /dev/vfio/N or /dev/vfio/noiommu-N, or
// one for the device itself, /dev/vfio/devices/vfioN, or both. It depends on the kernel's build.
const (
	vfioGroupDir  = "/dev/vfio/"
	vfioDeviceDir = "/dev/vfio/devices/"
)

// vfioNode names the node that the function at dir should have: its group's, unless the kernel offers only the
// device's.
func vfioNode(root, dir string) (string, error) {
	group, err := sysfile.LinkName(dir, "iommu_group")
	if err != nil {
		return "", err
	}
	for _, name := range []string{group, "noiommu-" + group} {
		// A node that the kernel offers and /dev lacks is missing, and no other stands in for it.
		if exists(filepath.Join(root, vfioGroupDir, name)) || exists(filepath.Join(root, "sys/class/vfio", name)) {
			return vfioGroupDir + name, nil
		}
	}
	devices, _ := os.ReadDir(filepath.Join(dir, "vfio-dev")) // absent on older kernels, and without the driver
	for _, device := range devices {
		name := device.Name()
		if exists(filepath.Join(root, vfioDeviceDir, name)) || exists(filepath.Join(dir, "vfio-dev", name, "dev")) {
			return vfioDeviceDir + name, nil
		}
	}
	return vfioGroupDir + group, nil
}

// ChipNode gives the name under which Bus lists a node that a process has open.
// They differ for /dev/vfio/devices/vfioN, if that function has a group's node too.
func ChipNode(root, opened string) string {
	name, isDevice := strings.CutPrefix(opened, vfioDeviceDir)
	if !isDevice {
		return opened
	}
	address, err := sysfile.LinkName(root, "sys/class/vfio-dev", name, "device")
	if err != nil {
		return opened
	}
	node, err := vfioNode(root, filepath.Join(root, devicesDir, address))
	if err != nil {
		return opened
	}
	return node
}
