package fleet

import (
	"hash/maphash"
	"time"
)

// recordDigest is a hash of everything whose change should cause a host to be saved and shared. It is valid only in
// this process.
type recordDigest struct {
	// jobs covers what changes when a job starts or ends on a healthy host, and follows from the reports alone.
	jobs uint64
	// rest covers all else.
	rest uint64
}

var seed = maphash.MakeSeed()

const digestMix = 31

func addToDigest[T comparable](digest *uint64, value T) {
	*digest = *digest*digestMix + maphash.Comparable(seed, value)
}

// slotDigests caches, for each rank, the last slot record that was hashed. The next host's slot of that rank is nearly
// always the same apart from its chip number, and comparing takes a tenth of the time of hashing.
type slotDigests [8]struct {
	record slotRecord
	digest uint64
}

func (d *slotDigests) of(slots []*Slot) (digest recordDigest) {
	for rank, slot := range slots {
		last, record := &d[rank%len(d)], slot.record()
		addToDigest(&digest.jobs, record.Number)
		addToDigest(&digest.jobs, record.Listed)
		record.Number, record.Listed = 0, false
		if last.digest == 0 || record != last.record {
			last.record, last.digest = record, maphash.Comparable(seed, record)
		}
		digest.rest = digest.rest*digestMix + last.digest
	}
	return digest
}

func (h *Host) digest(summary hostSummary, slots *slotDigests) recordDigest {
	if !h.fastPath.enabled || h.fastPath.slotsDigest == (recordDigest{}) {
		h.fastPath.slotsDigest = slots.of(h.Slots)
	}
	digest := h.fastPath.slotsDigest
	addToDigest(&digest.jobs, h.signsDigest.jobs)
	addToDigest(&digest.jobs, h.idleSummary())
	addToDigest(&digest.jobs, len(h.Numbers) > 0)
	for _, job := range h.Jobs {
		addToDigest(&digest.jobs, job)
	}
	addToDigest(&digest.jobs, summary.JobsEnded)
	addToDigest(&digest.jobs, summary.Numbering)
	addToDigest(&digest.jobs, summary.Remembered)
	summary.JobsEnded, summary.Numbering, summary.Remembered = time.Time{}, NumberingUnknown, 0

	addToDigest(&digest.rest, summary)
	addToDigest(&digest.rest, h.signsDigest.rest)
	addToDigest(&digest.rest, h.SaidGoodbye)
	for _, offset := range h.offsets {
		addToDigest(&digest.rest, offset)
	}
	return digest
}
