package simhost

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// AER is a class of PCIe errors that the kernel counts.
type AER int

// The classes, by severity.
const (
	AERCorrectable AER = iota
	AERNonFatal
	AERFatal
)

var aerCounters = map[AER]struct{ file, total string }{
	AERCorrectable: {"aer_dev_correctable", "TOTAL_ERR_COR"},
	AERNonFatal:    {"aer_dev_nonfatal", "TOTAL_ERR_NONFATAL"},
	AERFatal:       {"aer_dev_fatal", "TOTAL_ERR_FATAL"},
}

// editHealth changes the files of a chip's function 0. Without an earlier reading
// to compare with, the change would show nothing, so that is refused.
func (h *Host) editHealth(chip int, change func(f *files, dir string)) error {
	if !h.slice.HealthFiles {
		return errors.New("AER counts and links need a slice with HealthFiles")
	}
	return h.editChip(chip, func(f *files, fn function) {
		if fn.address == h.Chips[chip].Address {
			change(f, devicesDir+fn.address+"/")
		}
	})
}

// RaiseAER adds to a chip's count of PCIe errors. RestoreChip resets the counts.
func (h *Host) RaiseAER(chip int, class AER, by uint64) error {
	counter := aerCounters[class]
	return h.editHealth(chip, func(f *files, dir string) {
		var details string
		var count uint64
		f.do(dir+counter.file, func(full string) error {
			text, err := os.ReadFile(full)
			if err != nil {
				return err
			}
			before, total, _ := strings.Cut(string(text), counter.total)
			details = before
			count, err = strconv.ParseUint(strings.TrimSpace(total), 10, 64)
			return err
		})
		f.replace(dir+counter.file, fmt.Sprint(details, counter.total, " ", count+by))
	})
}

// SetLink retrains a chip's PCIe link. It starts at 16 GT/s on 8 lanes, and RestoreChip puts that back.
func (h *Host) SetLink(chip int, gigatransfers float64, lanes int) error {
	return h.editHealth(chip, func(f *files, dir string) {
		f.replace(dir+"current_link_speed", fmt.Sprintf("%.1f GT/s PCIe", gigatransfers))
		f.replace(dir+"current_link_width", fmt.Sprint(lanes))
	})
}
