package incident

import (
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/fleet/health"
)

const (
	// A mass silence needs at least minSilentSlices, and over half of all slices,
	// to fall silent within massSilenceWindow.
	massSilenceWindow = 10 * time.Second
	minSilentSlices   = 3
)

// massSilence describes most of the fleet falling silent at once, which points to a
// fault near the monitor and not in the slices. Its zero value means that there is none.
type massSilence struct {
	// slices counts the slices that fell silent, and total those that were reporting until then.
	slices, total int
	// silent lists the slices that fell silent.
	silent []*fleet.Slice
	// from and until are when the first and the last of them were last heard.
	from, until time.Time
	// fresh says that the first of them has only just been declared silent.
	fresh bool
}

// silentSlice is a slice that has stopped reporting, with no goodbye or notice to explain it.
type silentSlice struct {
	*fleet.Slice
	began time.Time
}

// findMassSilence slides a window over the times at which slices fell silent. Of windows
// that overlap it picks the one with the most slices, and otherwise the latest.
func findMassSilence(all []*fleet.Slice, c health.Clock) (found massSilence) {
	silences, lastHeard := findSilentSlices(all, c)
	if len(silences) < minSilentSlices {
		return found
	}
	slices.SortFunc(silences, func(a, b silentSlice) int { return a.began.Compare(b.began) })
	slices.SortFunc(lastHeard, time.Time.Compare)
	var foundAt, end int
	for i, first := range silences {
		for end < len(silences) && silences[end].began.Sub(first.began) <= massSilenceWindow {
			end++
		}
		// Slices that were silent before the window do not count toward the total.
		silentBefore, _ := slices.BinarySearchFunc(lastHeard, first.began, time.Time.Compare)
		total := len(lastHeard) - silentBefore
		count := end - i
		qualifies := !first.Live() && count >= minSilentSlices && 2*count > total
		better := count > found.slices || first.began.After(found.until)
		if qualifies && better {
			foundAt = i
			found = massSilence{
				slices: count,
				total:  total,
				from:   first.began,
				until:  silences[end-1].began,
				fresh:  c.Now.Sub(first.WentSilentAt) < massSilenceWindow,
			}
		}
	}
	for _, s := range silences[foundAt:][:found.slices] {
		found.silent = append(found.silent, s.Slice)
	}
	return found
}

// findSilentSlices lists the slices whose silence is unexplained. It also
// returns when each slice that counts toward the total was last heard.
func findSilentSlices(all []*fleet.Slice, c health.Clock) (silences []silentSlice, lastHeard []time.Time) {
	anyHeard := slices.ContainsFunc(all, func(s *fleet.Slice) bool { return slices.ContainsFunc(s.Hosts, c.Heard) })
	for _, s := range all {
		heard := slices.ContainsFunc(s.Hosts, c.Heard)
		// The cloud preempts spot slices in waves. While others are heard,
		// their silence says nothing about the monitor.
		if anyHeard && s.Hosts[0].Preemptible && !heard {
			continue
		}
		last := s.LastHeard
		// If the aggregator was not listening for a time, the slices that went meanwhile count as having gone together.
		if last.Before(c.HeardSince) && (s.Live() || s.WentSilentAt.After(c.HeardSince)) {
			last = c.HeardSince
		}
		if heard {
			last = c.Now
		} else if !s.Stopped && !slices.ContainsFunc(s.Hosts, c.UnderNotice) {
			silences = append(silences, silentSlice{s, last})
		}
		lastHeard = append(lastHeard, last)
	}
	return silences, lastHeard
}
