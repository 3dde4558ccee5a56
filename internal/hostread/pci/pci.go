// Package pci finds the TPU chips and Spyre cards on a host's PCI bus, and their device nodes.
//
// It never opens a node: that can make a starting job fail, and closing an accel
// node can reset the chip.
package pci

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/fleetmon/fleetmon/internal/bus"
	"github.com/fleetmon/fleetmon/internal/hostread/sysfile"
	"github.com/fleetmon/fleetmon/internal/natural"
	"github.com/fleetmon/fleetmon/internal/plaintext"
	"github.com/fleetmon/fleetmon/internal/spyre"
	"github.com/fleetmon/fleetmon/internal/tpu"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const devicesDir = "sys/bus/pci/devices"

// Read lists the chips of the host whose files are under root, TPUs in the order of
// their nodes, which is tpu-info's, and cards by address. It gives the whole list
// or an error: a chip left out because a read failed would look dead.
func Read(root string) ([]*fleetv1.BusChip, error) {
	entries, err := os.ReadDir(filepath.Join(root, devicesDir))
	if err != nil {
		return nil, err
	}
	var chips []*fleetv1.BusChip
	for _, entry := range entries {
		chip, err := readFunction(root, entry.Name())
		if err != nil {
			return nil, err
		}
		if chip == nil {
			continue
		}
		// The entries are sorted, so the functions of a slot come in a row.
		if last := len(chips) - 1; last >= 0 && chips[last].PciAddress == chip.PciAddress {
			chips[last].Functions = append(chips[last].Functions, chip.Functions...)
		} else {
			chips = append(chips, chip)
		}
	}
	if len(chips) > bus.MaxChips {
		return nil, fmt.Errorf("%d chips on the bus; the limit is %d", len(chips), bus.MaxChips)
	}
	if !slices.ContainsFunc(chips, func(c *fleetv1.BusChip) bool { return c.Functions[0].Node == "" || c.Kind == spyre.Kind }) {
		slices.SortStableFunc(chips, func(a, b *fleetv1.BusChip) int {
			return natural.Compare(a.Functions[0].Node, b.Functions[0].Node)
		})
	}
	return chips, nil
}

// readFunction returns a chip with this one function, or nil if the function is
// no accelerator or has just left the bus.
func readFunction(root, address string) (*fleetv1.BusChip, error) {
	dir := filepath.Join(root, devicesDir, address)
	chip, gen, err := identify(dir, address)
	if chip == nil {
		return nil, unlessGone(err)
	}
	driver, err := sysfile.LinkName(dir, "driver")
	if unlessGone(err) != nil {
		return nil, err
	}
	function := &fleetv1.BusFunction{PciAddress: address, Driver: plaintext.Clip(driver, bus.MaxNameBytes)}
	switch {
	case driver == "vfio-pci" || gen != nil && gen.VFIO:
		function.Node, err = vfioNode(dir)
	case gen != nil:
		function.Node, err = accelNode(root, address)
	}
	if err == nil && function.Node != "" {
		_, err = os.Lstat(filepath.Join(root, function.Node))
		function.NodePresent = err == nil
	}
	chip.Functions, chip.NumaNode, chip.PcieSwitch = []*fleetv1.BusFunction{function}, number(dir, "numa_node"), upstreamPort(dir)
	return chip, unlessGone(err)
}

// identify gives the generation of a TPU, and none for a Spyre card.
func identify(dir, address string) (*fleetv1.BusChip, *tpu.Generation, error) {
	vendor, err := readID(dir, "vendor")
	if err != nil || vendor != tpu.PCIVendor && vendor != spyre.Vendor {
		return nil, nil, err
	}
	device, err := readID(dir, "device")
	if err != nil {
		return nil, nil, err
	}
	if vendor == spyre.Vendor {
		if device != spyre.PhysicalFunction && device != spyre.VirtualFunction {
			return nil, nil, nil
		}
		return &fleetv1.BusChip{PciAddress: address, Kind: spyre.Kind, Virtual: device == spyre.VirtualFunction}, nil, nil
	}

	subsystem, err := readID(dir, "subsystem_device")
	gen, physical := tpu.ByPCI(device, subsystem)
	if err != nil || gen == nil {
		return nil, nil, err
	}
	chip := &fleetv1.BusChip{PciAddress: address, Kind: gen.Kind}
	if gen.Functions > 1 {
		slot, _, _ := strings.Cut(address, ".")
		chip.PciAddress = slot + ".0"
	}
	if !physical {
		chip.FunctionsExpected = uint32(gen.Functions)
	} else if exists(filepath.Join(dir, "virtfn0")) {
		return nil, nil, nil // its virtual functions stand for the chip
	}
	return chip, gen, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func readID(dir, name string) (uint16, error) {
	text, err := sysfile.Read(dir, name)
	if err != nil {
		return 0, err
	}
	id, err := strconv.ParseUint(text, 0, 16)
	if err != nil {
		return 0, fmt.Errorf("%s holds %q, not a PCI id", filepath.Join(dir, name), text)
	}
	return uint16(id), nil
}

func vfioNode(dir string) (string, error) {
	group, err := sysfile.LinkName(dir, "iommu_group")
	if err != nil {
		return "", err
	}
	return "/dev/vfio/" + group, nil
}

// accelNode finds the accel device that links to a PCI address: Google's driver
// adds a link of that name, beside the kernel's usual "device".
func accelNode(root, address string) (string, error) {
	class := filepath.Join(root, "sys/class/accel")
	entries, err := os.ReadDir(class)
	for _, entry := range entries {
		if parent, _ := sysfile.LinkName(class, entry.Name(), "device"); parent == address || exists(filepath.Join(class, entry.Name(), address)) {
			return "/dev/" + entry.Name(), nil
		}
	}
	return "", err
}

// unlessGone drops the errors that only say that a file is not, or no longer, there.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV) {
		return nil
	}
	return err
}
