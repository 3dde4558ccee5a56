// Package top is fleetctl's live screen. A frame is a pure function of a Screen, which holds the aggregators' replies,
// the controls, the size and the time, and so is the effect of a key or a click. The Bubble Tea model supplies those
// inputs, and turns what the Screen asks for into calls.
package top

import (
	"time"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Screen is all that a frame is drawn from.
type Screen struct {
	// Clusters has at least one entry.
	Clusters []Cluster
	Controls
	Width, Height int
	Terminal      theme.Terminal
	// Zone is that of the times of the past. It is UTC if nil.
	Zone *time.Location

	// answers holds the replies to the requests that a view, a pane or a reader needs besides the snapshots.
	answers map[request]answer
	// focus and subject follow from the fields above. refocus sets them after each change.
	focus   focus
	subject subject
	// printed is set when drawing for a pipe or a file, where there is no cursor and no limit on the height.
	printed bool
}

// Cluster is what the screen knows of one cluster.
type Cluster struct {
	// Name is that of its context. It may be empty if it is the only cluster.
	Name string
	// ReadOnly turns off the keys that change something in it.
	ReadOnly bool
	// Snapshot is nil until the first one arrives.
	Snapshot *viewmodel.Snapshot
	// SnapshotAt is the time that the snapshot was asked for. It is zero for a live one.
	SnapshotAt time.Time
	// Age is how long ago the snapshot arrived.
	Age time.Duration
	// StreamErr is why no newer snapshot has arrived.
	StreamErr error
}

// staleAfter is the age from which a live snapshot is out of date.
const staleAfter = 3 * time.Second

// frame returns the snapshot's message, or nil.
func (c *Cluster) frame() *fleetv1.WatchScreenResponse {
	if c.Snapshot == nil {
		return nil
	}
	return c.Snapshot.WatchScreenResponse
}

// now returns the snapshot's time. It is by the aggregator's clock, which need not agree with ours.
func (c *Cluster) now() time.Time { return c.frame().GetOverview().GetTime().AsTime() }

// past describes the snapshot's past time. It is nil for a live snapshot.
func (c *Cluster) past() *fleetv1.Past { return c.frame().GetOverview().GetPast() }

// inGap reports whether nothing was recorded at the time that was asked for. The snapshot is empty then.
func (c *Cluster) inGap() bool { return c.past().GetGapStart() != nil }

// slice returns the line of the slice with this name, or nil.
func (c *Cluster) slice(name string) *fleetv1.ScreenSlice {
	for _, line := range c.frame().GetSlices() {
		if line.GetSlice().GetName() == name {
			return line
		}
	}
	return nil
}

func (s Screen) severalClusters() bool { return len(s.Clusters) > 1 }

// focused returns the cluster of the slice that the screen has open, or shows below a list.
func (s Screen) focused() *Cluster { return &s.Clusters[s.focus.cluster] }

// snapshot returns the snapshot of the focused cluster.
func (s Screen) snapshot() *viewmodel.Snapshot { return s.focused().Snapshot }

// timeSource returns the cluster whose clock the screen uses: the first that answers for the time to show, or else the
// one that comes closest to that. So a cluster that is down does not keep the others from showing another time.
func (s Screen) timeSource() *Cluster {
	chosen, best := &s.Clusters[0], -1
	for i := range s.Clusters {
		c, score := &s.Clusters[i], 0
		for _, good := range []bool{c.Snapshot != nil, c.SnapshotAt.Equal(s.At), !s.isSilent(c), !c.inGap()} {
			score *= 2
			if good {
				score++
			}
		}
		if score > best {
			chosen, best = c, score
		}
	}
	return chosen
}

// connected reports whether any cluster has sent a snapshot.
func (s Screen) connected() bool { return s.timeSource().Snapshot != nil }

// isSilent reports whether a cluster has failed to send the snapshot that is due.
func (s Screen) isSilent(c *Cluster) bool {
	streaming := c.past() == nil && s.At.IsZero() && !s.Paused
	return c.StreamErr != nil || streaming && c.Age >= staleAfter
}

// isOutOfDate reports whether a cluster's snapshot is not of the time that the screen shows.
func (s Screen) isOutOfDate(c *Cluster) bool {
	return c.Snapshot == nil || !c.SnapshotAt.Equal(s.timeSource().SnapshotAt) || c.past() == nil && s.isSilent(c)
}

// about starts a message with the name of its cluster, if there are several.
func (s Screen) about(c *Cluster, message string) string {
	if !s.severalClusters() {
		return message
	}
	return c.Name + ": " + message
}

// withContext adds --context to the fleetctl commands that some lines suggest, so that they reach the right cluster.
func (s Screen) withContext(cluster int, lines []string) []string {
	added := make([]string, len(lines))
	for i, line := range lines {
		added[i] = listing.AddContext(line, s.Clusters[cluster].Name)
	}
	return added
}
