package aiusmi

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/fleetmon/fleetmon/internal/collect/hostio/confine"
)

// BusID stands for a card's PCI address in a pattern, as it does for aiu-smi.
const BusID = "%BUSID"

// DefaultPatterns is where IBM's runtime writes, and where IBM's operator puts that on the host.
var DefaultPatterns = []string{
	"/tmp/metrics." + BusID,
	"/usr/local/etc/device-plugins/spyre-metrics/*/metrics." + BusID,
}

// staleAfter is the age at which a file that no known process holds is ignored. It is aiu-smi's own limit.
const staleAfter = 35 * time.Second

// Card is one function that may have a workload.
type Card struct {
	Address string
	Virtual bool
	// Holder is the pid that has it open, or 0.
	Holder int
}

// metricsFile is what a workload's runtime writes, and aiu-smi reads.
type metricsFile struct {
	Card
	root, name string
	info       fs.FileInfo
}

// locate returns the card's newest metrics file, or nil if it has none. It also looks
// in the holder's own file system, since each container has its own /tmp.
func locate(hostRoot string, patterns []string, card Card, now time.Time) (*metricsFile, error) {
	roots := []string{hostRoot}
	if card.Holder != 0 {
		roots = []string{filepath.Join(hostRoot, "proc", strconv.Itoa(card.Holder), "root"), hostRoot}
	}
	var found *metricsFile
	var rootErr error
	for _, root := range roots {
		file, err := newest(root, patterns, card)
		if os.IsPermission(err) {
			rootErr = err
		}
		if file != nil && (found == nil || file.info.ModTime().After(found.info.ModTime())) {
			found = file
		}
	}
	switch {
	case found == nil || card.Holder == 0 && now.Sub(found.info.ModTime()) > staleAfter:
		return nil, rootErr
	case !readableWithoutCapabilities(found.info):
		return nil, fmt.Errorf("aiu-smi runs unprivileged, and may not read /%s: %w", found.name, fs.ErrPermission)
	default:
		return found, nil
	}
}

func newest(dir string, patterns []string, card Card) (found *metricsFile, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, pattern := range patterns {
		pattern = strings.TrimLeft(strings.ReplaceAll(pattern, BusID, card.Address), "/")
		for _, name := range confine.Glob(root, pattern) {
			info, err := root.Lstat(name)
			// aiu-smi never retries a file that it finds shorter than its header.
			usable := err == nil && info.Mode().IsRegular() && info.Size() >= 32
			if usable && (found == nil || info.ModTime().After(found.info.ModTime())) {
				found = &metricsFile{card, dir, name, info}
			}
		}
	}
	return found, nil
}

// readableWithoutCapabilities reports whether aiu-smi could read the file. One unreadable file ends it for all cards.
func readableWithoutCapabilities(info fs.FileInfo) bool {
	owner, ok := info.Sys().(*syscall.Stat_t)
	groups, _ := os.Getgroups()
	switch mode := info.Mode().Perm(); {
	case ok && int(owner.Uid) == os.Geteuid():
		return mode&0o400 != 0
	case ok && slices.Contains(append(groups, os.Getegid()), int(owner.Gid)):
		return mode&0o040 != 0
	default:
		return mode&0o004 != 0
	}
}

func (m *metricsFile) open() (*os.File, error) {
	root, err := os.OpenRoot(m.root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, _, err := confine.Open(root, m.name)
	return file, err
}

// same reports whether a running aiu-smi can go on using the file. It maps a file once, so the size must not change.
func (m *metricsFile) same(other *metricsFile) bool {
	return m.Address == other.Address && os.SameFile(m.info, other.info) && m.info.Size() == other.info.Size()
}
