package faultlist

import "github.com/fleetmon/fleetmon/internal/signature"

// floodSize is the size past which a group gives up an entry even for a less important fault.
const floodSize = 8

// importance orders the faults that compete for a place in a full list.
type importance int

const (
	note importance = iota
	unknownFault
	knownFault
	infrastructureFault
	hardwareError
)

func importanceOf(meaning signature.Meaning) importance {
	switch {
	case meaning.OpensHardwareError:
		return hardwareError
	case meaning.Role == signature.Note:
		return note
	case meaning.Blame == signature.Infrastructure:
		return infrastructureFault
	case meaning.Class == signature.Unknown:
		return unknownFault
	default:
		return knownFault
	}
}

// group counts the entries that differ only in their chip, peer, source line or file.
type group struct{ size int }

// groupOf returns the group that a message belongs in, which may be a new one.
func (l *List) groupOf(m *Message) *group {
	for _, e := range l.entries {
		if e.Kind == m.Kind && e.Errors == m.Errors && e.Owner == m.Owner {
			return e.group
		}
	}
	return &group{}
}

// toDrop picks the entry of a full list that makes room for a new one. It returns -1 if the new one is to be dropped.
// A flood thus hides neither other faults nor its own first lines.
func (l *List) toDrop(added *entry) int {
	// largest is the largest group, and largestLesser is that among the entries that are
	// no more important than the new one.
	var none group
	largest, largestLesser := &none, &none
	leastImportant := -1
	for i, e := range l.entries {
		if e.group.size > largest.size {
			largest = e.group
		}
		if e.importance > added.importance {
			continue
		}
		if e.group.size > largestLesser.size {
			largestLesser = e.group
		}
		if leastImportant < 0 || e.importance < l.entries[leastImportant].importance {
			leastImportant = i
		}
	}
	switch {
	case largestLesser.size > 1:
		return l.leastUsefulEntry(largestLesser, added.FileID)
	case largest.size > floodSize && added.group.size == 0:
		return l.leastUsefulEntry(largest, added.FileID)
	default:
		return leastImportant
	}
}

// leastUsefulEntry picks the entry of a group to drop: the oldest that is from another file, and so likely from an
// earlier run, or else the newest.
func (l *List) leastUsefulEntry(g *group, fileID uint64) (index int) {
	for i, e := range l.entries {
		if e.group != g {
			continue
		}
		if e.FileID != fileID {
			return i
		}
		index = i
	}
	return index
}
