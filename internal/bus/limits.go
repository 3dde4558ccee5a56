package bus

import "time"

// The limits of a report. Agents keep within them, so that a healthy host is
// never refused, and aggregators drop what exceeds them.
const (
	MaxReportBytes = 256 << 10
	MaxNameBytes   = 253 // the longest DNS name
	MaxDetailBytes = 512
	MaxChips       = 256
	MaxFunctions   = 8 // of one PCI slot
	MaxDevices     = 2 * MaxChips
	MaxHolders     = 256
	MaxSources     = 64

	// MaxMemoryBytes is far above any device, and keeps sums from overflowing.
	MaxMemoryBytes = 1 << 44

	MinInterval = 50 * time.Millisecond
	MaxInterval = time.Minute
)
