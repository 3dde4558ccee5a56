// Package disk finds out whether the file systems that every job writes to are full.
package disk

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// A file system is full if it has less space or fewer inodes left than these. For a small one,
// the limit is a twentieth of its size.
const (
	minBytes  = 1 << 30
	minInodes = 1000
	minShare  = 20
)

// These types of file system are from linux/magic.h.
const (
	squashfs  = 0x73717368
	erofs     = 0xe0f5e1e2
	overlayfs = 0x794c7630
)

// usage is what statfs says of a file system.
type usage struct {
	kind uint32
	// availableBytes leaves out the space that is reserved for root.
	totalBytes, availableBytes uint64
	totalInodes, freeInodes    uint64
}

// Read lists those of a host's root file system and /tmp that are full.
func Read(root string) ([]*fleetv1.FullDisk, error) { return read(root, statfs) }

func read(root string, usageOf func(path string) (usage, error)) (full []*fleetv1.FullDisk, _ error) {
	paths := []string{"/"}
	if hasOwnTmp(root) {
		paths = append(paths, "/tmp")
	}
	var errs []error
	for _, path := range paths {
		u, err := usageOf(filepath.Join(root, path))
		if err != nil {
			errs = append(errs, err)
		} else if disk := u.shortage(path); disk != nil {
			full = append(full, disk)
		}
	}
	return full, errors.Join(errs...)
}

// hasOwnTmp reports whether /tmp is a file system of its own.
func hasOwnTmp(root string) bool {
	var top, tmp syscall.Stat_t
	return syscall.Stat(root, &top) == nil && syscall.Stat(filepath.Join(root, "tmp"), &tmp) == nil &&
		top.Dev != tmp.Dev
}

func statfs(path string) (usage, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return usage{}, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	block := uint64(stat.Bsize)
	return usage{
		kind:           uint32(stat.Type),
		totalBytes:     stat.Blocks * block,
		availableBytes: stat.Bavail * block,
		totalInodes:    stat.Files,
		freeInodes:     stat.Ffree,
	}, nil
}

// shortage says what a file system lacks, or returns nil. One that does not count its inodes gives 0 as their total.
func (u usage) shortage(path string) *fleetv1.FullDisk {
	if u.isImage() {
		return nil
	}
	disk := &fleetv1.FullDisk{Path: path}
	if limit := limitFor(u.totalBytes, minBytes); u.availableBytes < limit {
		disk.BytesBelow = limit
	}
	if limit := limitFor(u.totalInodes, minInodes); u.freeInodes < limit {
		disk.InodesBelow = limit
	}
	if disk.BytesBelow == 0 && disk.InodesBelow == 0 {
		return nil
	}
	return disk
}

// limitFor returns the usual limit, or a share of a small total, rounded up.
func limitFor(total, usual uint64) uint64 {
	return (min(total, usual*minShare) + minShare - 1) / minShare
}

// isImage reports whether the file system is a read-only image of an operating system, which is always full. composefs
// is such an image, and shows as a small overlay. The mount's read-only flag cannot tell:
// the agent's sandbox sets it on all.
func (u usage) isImage() bool {
	return u.kind == squashfs || u.kind == erofs ||
		u.kind == overlayfs && u.availableBytes == 0 && u.totalBytes < minBytes
}
