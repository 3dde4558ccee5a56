package pci

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/internal/collect/hostio/sysfile"
	"github.com/fleetmon/fleetmon/internal/collect/source"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Health reads the health files of each PCI function. Each function has a poller of its
// own, since these files ask the device or wait for its driver, and so can hang.
type Health struct {
	Root string
	// OpenConfig opens a function's config file. It defaults to sysfile.Open.
	OpenConfig Opener

	pollers map[functionKey]*source.Poller[*fleetv1.BusFunction]
}

// Opener opens a file for reading.
type Opener func(path string) (io.ReadCloser, error)

type functionKey struct{ address, node string }

// Add fills in the chips' health facts. A function whose read misses the deadline
// is marked HealthUnread, and the error names one such function.
func (h *Health) Add(ctx context.Context, chips []*fleetv1.BusChip, deadline <-chan struct{}) (err error) {
	if h.pollers == nil {
		h.pollers = map[functionKey]*source.Poller[*fleetv1.BusFunction]{}
	}
	if h.OpenConfig == nil {
		h.OpenConfig = func(path string) (io.ReadCloser, error) { return sysfile.Open(path) }
	}
	functions := map[functionKey]*fleetv1.BusFunction{}
	for _, chip := range chips {
		for _, f := range chip.Functions {
			at := functionKey{f.PciAddress, f.Node}
			functions[at] = f
			if h.pollers[at] == nil {
				reader := &healthReader{root: h.Root, at: at, openConfig: h.OpenConfig}
				h.pollers[at] = source.NewPoller(reader.read)
			}
			h.pollers[at].Start(ctx)
		}
	}
	maps.DeleteFunc(h.pollers, func(at functionKey, _ *source.Poller[*fleetv1.BusFunction]) bool {
		return functions[at] == nil
	})
	for at, f := range functions {
		if facts := h.pollers[at].Collect(deadline); facts.Err != nil {
			f.HealthUnread = true
			err = cmp.Or(err, fmt.Errorf("%s: %w", at.address, facts.Err))
		} else {
			proto.Merge(f, facts.Value)
		}
	}
	return err
}

// healthReader reads one function, and remembers what does not change while it is on the bus.
type healthReader struct {
	root       string
	at         functionKey
	openConfig Opener

	port         *rootPort // nil until it has been looked up
	maxLinkSpeed *float32
	maxLinkWidth *uint32
}

// read returns the function's state from sysfs. A VM may offer none of these files, so
// a value that cannot be read is left unset.
func (r *healthReader) read(context.Context) (*fleetv1.BusFunction, error) {
	f := &fleetv1.BusFunction{}
	dir := sysfile.OpenDir(filepath.Join(r.root, devicesDir, r.at.address))
	defer dir.Close()
	if !suspended(dir) {
		f.Answers = r.answers(dir.Path)
		f.LinkSpeed, f.LinkWidth = speed(dir, "current_link_speed"), width(dir, "current_link_width")
		if r.maxLinkSpeed == nil || r.maxLinkWidth == nil {
			r.maxLinkSpeed, r.maxLinkWidth = speed(dir, "max_link_speed"), width(dir, "max_link_width")
		}
	}
	f.MaxLinkSpeed, f.MaxLinkWidth = r.maxLinkSpeed, r.maxLinkWidth

	// The kernel keeps these counts itself, so reading them wakes nothing.
	f.AerCorrectable = total(dir, "aer_dev_correctable", "TOTAL_ERR_COR")
	f.AerNonfatal = total(dir, "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL")
	if r.port == nil {
		r.port = findRootPort(dir.Path)
	}
	if r.port != nil {
		f.AerFatal, f.SharedPortAerFatal = r.port.fatalErrors(dir)
	}

	if name, accel := strings.CutPrefix(r.at.node, "/dev/accel"); accel {
		status, _ := sysfile.Read(r.root, "sys/class/accel", "accel"+name, "status")
		f.DriverStatus = plaintext.Clip(status, 32)
	}
	return f, nil
}

// suspended reports whether runtime power management has put the function to sleep, or is doing so.
// Reading its config or link files would then wake its port, and from D3cold the function too.
func suspended(dir sysfile.Dir) bool {
	status, _ := dir.Read("power/runtime_status")
	return status == "suspended" || status == "suspending"
}

// answers reports whether the function responds to reads of its config space, or nil if that
// is unknown. It checks the whole header, since a healthy virtual function's ids read as all
// ones. The files vendor and device are cached by the kernel, so they cannot be used for this.
func (r *healthReader) answers(dir string) *bool {
	file, err := r.openConfig(filepath.Join(dir, "config"))
	if err != nil {
		return nil
	}
	defer file.Close()
	// Every four bytes cost a trap into the hypervisor, so the rest is read only if the ids are all ones.
	var header [64]byte
	for _, part := range [][]byte{header[:4], header[4:]} {
		if _, err := io.ReadFull(file, part); err != nil {
			return nil
		}
		if bytes.Count(part, []byte{0xff}) < len(part) {
			return new(true)
		}
	}
	return new(false)
}

func total(dir sysfile.Dir, file, name string) *uint64 {
	text, _ := dir.Read(file)
	for line := range strings.Lines(text) {
		if count, ok := strings.CutPrefix(line, name+" "); ok {
			if n, err := strconv.ParseUint(strings.TrimSpace(count), 10, 64); err == nil {
				return &n
			}
		}
	}
	return nil
}

// speed reads "16.0 GT/s PCIe". A virtual function says "Unknown".
func speed(dir sysfile.Dir, file string) *float32 {
	text, _ := dir.Read(file)
	first, _, _ := strings.Cut(text, " ")
	if n, err := strconv.ParseFloat(first, 32); err == nil && n > 0 && !math.IsInf(n, 0) {
		return new(float32(n))
	}
	return nil
}

// width leaves out 0 and 255, which the kernel gives for a link that it cannot see.
func width(dir sysfile.Dir, file string) *uint32 {
	text, _ := dir.Read(file)
	if n := number(text); n != nil && *n >= 1 && *n <= 32 {
		return n
	}
	return nil
}

func number(text string) *uint32 {
	if n, err := strconv.ParseUint(text, 10, 32); err == nil {
		return new(uint32(n))
	}
	return nil
}
