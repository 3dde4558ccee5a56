package simhost

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
)

const (
	devicesDir = "sys/devices/pci0000:00/"
	// The boot disk has Google's vendor id too, and must not be mistaken for a chip.
	diskAddress = "0000:00:01.0"
)

// function is one PCI function of a chip.
type function struct {
	address string
	// dir is its folder under sys/devices.
	dir string
	// number is both its IOMMU group and its node's number.
	number int
}

func (h *Host) functions(chip int) (all []function) {
	n := h.slice.model.functions
	parent := devicesDir
	if h.slice.HealthFiles {
		// AER needs a root port, so each chip gets its own. The chip's address stays that of a slice without them.
		parent += fmt.Sprintf("0000:00:%02x.0/", 0x10+chip)
	}
	for i := range n {
		address := strings.TrimSuffix(h.Chips[chip].Address, "0") + fmt.Sprint(i)
		all = append(all, function{address: address, dir: parent + address, number: chip*n + i})
	}
	return all
}

func (h *Host) vfio() bool { return h.slice.model.driver == "vfio-pci" }

func (h *Host) node(fn function) string {
	if h.vfio() {
		return fmt.Sprint("/dev/vfio/", fn.number)
	}
	return fmt.Sprint("/dev/accel", fn.number)
}

// DeviceNode is the first device node of a chip.
func (h *Host) DeviceNode(chip int) string { return h.node(h.functions(chip)[0]) }

func (h *Host) edit(change func(*files)) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := &files{root: h.Root}
	change(f)
	return f.err
}

func (h *Host) editChip(chip int, changes ...func(*files, function)) error {
	if chip < 0 || chip >= len(h.Chips) {
		return fmt.Errorf("%s has chips 0 to %d, and no chip %d", h.Name, len(h.Chips)-1, chip)
	}
	return h.edit(func(f *files) {
		for _, change := range changes {
			for _, fn := range h.functions(chip) {
				change(f, fn)
			}
		}
	})
}

func (h *Host) writeTree() error {
	err := h.edit(func(f *files) {
		writeSystem(f, h.Name, h.slice.address(h.Worker))
		if h.vfio() {
			f.create("dev/vfio/vfio", "")
		}
		addDevice(f, devicesDir+"0000:00:00.0", 0x8086, 0x1237, 0x1100)
		addDevice(f, devicesDir+diskAddress, 0x1ae0, 0x001f, 0)
		addDevice(f, devicesDir+"0000:00:02.0", 0x1ae0, 0x0042, 0x0058)
	})
	for chip := 0; chip < len(h.Chips) && err == nil; chip++ {
		err = h.RestoreChip(chip)
	}
	if err != nil {
		return err
	}
	return h.Reboot(time.Hour)
}

// toSysfs is the relative path from a folder under sys back up to sys.
func toSysfs(dir string) string { return strings.Repeat("../", strings.Count(dir, "/")) }

func (h *Host) plug(f *files, fn function) {
	f.link(fn.dir+"/iommu_group", fmt.Sprint(toSysfs(fn.dir), "kernel/iommu_groups/", fn.number))
	if h.slice.HealthFiles {
		writeHealth(f, fn.dir)
		f.replace(rootPortFatalFile(fn.dir), "0")
	}
	addDevice(f, fn.dir, 0x1ae0, h.slice.model.device, h.slice.model.subsystem)
}

func (h *Host) bind(f *files, fn function) {
	f.link(fn.dir+"/driver", toSysfs(fn.dir)+"bus/pci/drivers/"+h.slice.model.driver)
	if !h.vfio() {
		f.link(fmt.Sprintf("sys/class/accel/accel%d/%s", fn.number, fn.address),
			"../../../"+strings.TrimPrefix(fn.dir, "sys/"))
		f.replace(fmt.Sprintf("sys/class/accel/accel%d/status", fn.number), "ALIVE")
	}
	f.create(h.node(fn), "")
}

func (h *Host) unbind(f *files, fn function) {
	f.remove(fn.dir + "/driver")
	if !h.vfio() {
		f.remove(fmt.Sprint("sys/class/accel/accel", fn.number))
	}
	f.remove(h.node(fn))
}

// RemoveChip takes a chip off the bus. What a real runtime reports then is not
// known; this one drops the chip's ids and goes on.
func (h *Host) RemoveChip(chip int) error {
	return h.editChip(chip, func(f *files, fn function) {
		h.offBus[chip] = true
		f.remove(busDir + fn.address)
	}, h.unbind)
}

// RemoveFunction takes only the last PCI function of a chip off the bus.
func (h *Host) RemoveFunction(chip int) error {
	return h.editChip(chip, func(f *files, fn function) {
		if (fn.number+1)%h.slice.model.functions == 0 {
			f.remove(busDir + fn.address)
			h.unbind(f, fn)
		}
	})
}

// RemoveNode deletes a chip's device nodes, and leaves it on the bus with its driver.
func (h *Host) RemoveNode(chip int) error {
	return h.editChip(chip, func(f *files, fn function) { f.remove(h.node(fn)) })
}

// MuteChip leaves a chip on the bus, with its config space all ones. RestoreChip undoes that only on a slice with
// HealthFiles.
func (h *Host) MuteChip(chip int) error {
	return h.editChip(chip, func(f *files, fn function) { makeUnresponsive(f, fn.dir) })
}

// SuspendChip lets runtime power management put a chip to sleep, until RestoreChip. Its config and link files then
// read as those of a dead chip, so that a test notices if the agent reads them.
func (h *Host) SuspendChip(chip int) error {
	return h.editChip(chip, func(f *files, fn function) {
		f.replace(fn.dir+"/power/runtime_status", "suspended")
		f.replace(fn.dir+"/current_link_width", "1")
		makeUnresponsive(f, fn.dir)
	})
}

// SetDriverStatus changes what the accel driver of v2 to v4 says of a chip.
func (h *Host) SetDriverStatus(chip int, status string) error {
	return h.editChip(chip, func(f *files, fn function) {
		f.replace(fmt.Sprintf("sys/class/accel/accel%d/status", fn.number), status)
	})
}

// UnbindDriver leaves a chip on the bus with no driver and no node.
func (h *Host) UnbindDriver(chip int) error { return h.editChip(chip, h.unbind) }

// RestoreChip undoes any fault of a chip.
func (h *Host) RestoreChip(chip int) error {
	return h.editChip(chip, func(*files, function) { delete(h.offBus, chip) }, h.plug, h.bind)
}

// Reboot gives the host a new boot id, and says that it has been up this long.
func (h *Host) Reboot(uptime time.Duration) error {
	if err := h.SetUptime(uptime); err != nil {
		return err
	}
	return h.edit(func(f *files) {
		f.replace("proc/sys/kernel/random/boot_id", randomID())
		h.bootKernel(f)
	})
}

// SetUptime changes /proc/uptime, which does not advance by itself.
func (h *Host) SetUptime(uptime time.Duration) error {
	return h.edit(func(f *files) { f.replace("proc/uptime", fmt.Sprintf("%.2f 0.00", uptime.Seconds())) })
}

// HangSysfs makes the next read of one sysfs file block in the kernel, until
// release is called. A named pipe with a silent writer does that.
func (h *Host) HangSysfs() (release func() error, err error) {
	const path = devicesDir + diskAddress + "/vendor"
	var pipe *os.File
	err = h.edit(func(f *files) {
		f.do("pipe", func(staged string) (err error) {
			err = syscall.Mkfifo(staged, 0o644)
			if err != nil {
				return err
			}
			pipe, err = os.OpenFile(staged, os.O_RDWR, 0)
			if err != nil {
				return err
			}
			return os.Rename(staged, h.Root+"/"+path)
		})
	})
	return func() error {
		defer pipe.Close()
		return h.edit(func(f *files) { f.replace(path, "0x1ae0") })
	}, err
}

// nodes lists the device nodes of a range of chips.
func (h *Host) nodes(from, to int) (nodes []string) {
	for chip := from; chip < to; chip++ {
		for _, fn := range h.functions(chip) {
			if !h.offBus[chip] {
				nodes = append(nodes, h.node(fn))
			}
		}
	}
	return nodes
}

func (h *Host) pid() int { return 4000 + 10*h.Worker + h.jobs }

// PID is the pid of the first process of the host's latest job.
func (h *Host) PID() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.pid()
}
