// Package pci finds the TPU chips on a host's PCI bus, and their device nodes.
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
	"github.com/fleetmon/fleetmon/internal/tpu"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const devicesDir = "sys/bus/pci/devices"

// Read lists the chips of the host whose files are under root, in the order of
// their nodes, which is tpu-info's. It gives the whole list or an error: a chip
// left out because a read failed would look dead.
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
	if !slices.ContainsFunc(chips, func(c *fleetv1.BusChip) bool { return c.Functions[0].Node == "" }) {
		slices.SortStableFunc(chips, func(a, b *fleetv1.BusChip) int {
			return natural.Compare(a.Functions[0].Node, b.Functions[0].Node)
		})
	}
	return chips, nil
}

// readFunction returns a chip with this one function, or nil if the function is
// no TPU or has just left the bus.
func readFunction(root, address string) (*fleetv1.BusChip, error) {
	dir := filepath.Join(root, devicesDir, address)
	gen, physical, err := identify(dir)
	if gen == nil {
		return nil, unlessGone(err)
	}
	if _, err := os.Lstat(filepath.Join(dir, "virtfn0")); physical && err == nil {
		return nil, nil // its virtual functions stand for the chip
	}

	driver, err := sysfile.LinkName(dir, "driver")
	if unlessGone(err) != nil {
		return nil, err
	}
	function := &fleetv1.BusFunction{Driver: plaintext.Clip(driver, bus.MaxNameBytes)}
	if gen.VFIO || driver == "vfio-pci" {
		function.Node, err = vfioNode(dir)
	} else {
		function.Node, err = accelNode(root, address)
	}
	if err == nil && function.Node != "" {
		_, err = os.Lstat(filepath.Join(root, function.Node))
		function.NodePresent = err == nil
	}

	chip := &fleetv1.BusChip{PciAddress: address, Kind: gen.Kind, Functions: []*fleetv1.BusFunction{function}}
	if gen.Functions > 1 {
		slot, _, _ := strings.Cut(address, ".")
		chip.PciAddress = slot + ".0"
	}
	if !physical {
		chip.FunctionsExpected = uint32(gen.Functions)
	}
	return chip, unlessGone(err)
}

func identify(dir string) (gen *tpu.Generation, physical bool, err error) {
	vendor, err := readID(dir, "vendor")
	if err != nil || vendor != tpu.PCIVendor {
		return nil, false, err
	}
	device, err := readID(dir, "device")
	if err != nil {
		return nil, false, err
	}
	subsystem, err := readID(dir, "subsystem_device")
	if err != nil {
		return nil, false, err
	}
	gen, physical = tpu.ByPCI(device, subsystem)
	return gen, physical, nil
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
		_, named := os.Lstat(filepath.Join(class, entry.Name(), address))
		if parent, _ := sysfile.LinkName(class, entry.Name(), "device"); named == nil || parent == address {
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
