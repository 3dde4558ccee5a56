package machine

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/fleetmon/fleetmon/internal/collect/netaddr"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// ReadFacts reads the host's kernel, addresses, disk, load and memory. It returns partial results with an error.
func ReadFacts(root string) (*fleetv1.HostFacts, error) {
	facts := &fleetv1.HostFacts{
		Kernel: plaintext.Clip(firstOf(root, "proc/sys/kernel/osrelease"), transport.MaxNameBytes),
	}
	// Process 1 has the host's network even if the agent has its own.
	addrs := netaddr.Read(filepath.Join(root, "proc/1/net"))
	if len(addrs) == 0 {
		addrs = netaddr.Read(filepath.Join(root, "proc/net"))
	}
	for _, addr := range addrs[:min(len(addrs), transport.MaxAddresses)] {
		facts.Addresses = append(facts.Addresses, addr.String())
	}

	var disk syscall.Statfs_t
	diskErr := syscall.Statfs(root, &disk)
	if diskErr == nil {
		block := uint64(disk.Bsize)
		facts.DiskTotalBytes, facts.DiskAvailableBytes = new(disk.Blocks*block), new(disk.Bavail*block)
	}

	proc, err := procfs.NewFS(filepath.Join(root, "proc"))
	if err != nil {
		return facts, err
	}
	load, loadErr := proc.LoadAvg()
	if loadErr == nil {
		facts.Load = []float64{load.Load1, load.Load5, load.Load15}
		// An aggregator would refuse the whole message.
		if possible := slices.Min(facts.Load) >= 0 && slices.Max(facts.Load) <= math.MaxFloat32; !possible {
			facts.Load, loadErr = nil, errors.New("/proc/loadavg holds an impossible load")
		}
	}
	memory, memoryErr := proc.Meminfo()
	facts.MemoryTotalBytes, facts.MemoryAvailableBytes = memory.MemTotalBytes, memory.MemAvailableBytes
	return facts, errors.Join(diskErr, loadErr, memoryErr)
}
