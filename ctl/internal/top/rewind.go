package top

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/internal/text/timespec"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Rewind is the state that the keys for moving through time change.
type Rewind struct {
	// At is the time to show, in UTC. It is zero for the live view.
	At time.Time
	// jump is the direction of a jump to an incident that waits for the view of At: -1, +1, or 0 for none.
	jump int
	// refused is a time that could not be reached from the live view. It waits for the view of At, which says where the
	// history starts.
	refused time.Time
	// fromLive says that the jump began in the live view, so that an incident in the view of At counts too.
	fromLive bool
}

// The steps through time. Where records are further apart than a step, it goes to the next record.
const (
	smallStep  = 10 * time.Second
	mediumStep = 5 * time.Minute
	largeStep  = time.Hour
)

var timeSteps = map[string]time.Duration{
	",": -smallStep, ".": smallStep,
	"<": -mediumStep, ">": mediumStep,
	"{": -largeStep, "}": largeStep,
}

// past describes the past time that the screen shows. It is nil for the live view. Use it, and not At, to tell which
// time is on the screen: At changes at once, and the snapshots only when they have loaded.
func (s Screen) past() *fleetv1.Past { return s.timeSource().past() }

// now returns the time that the screen shows.
func (s Screen) now() time.Time { return s.timeSource().now() }

// inPast reports whether the screen shows the past, or is on its way there.
func (s Screen) inPast() bool { return !s.At.IsZero() || s.past() != nil }

// changingTime reports whether the user has asked for another time, whose snapshot has not arrived yet.
func (s Screen) changingTime() bool { return !s.At.Equal(s.timeSource().SnapshotAt) }

// present returns the time now, by the aggregator's clock.
func (s Screen) present() time.Time { return s.timeSource().present() }

// present returns the time now by the cluster's clock, also while its snapshot is one of the past.
func (c *Cluster) present() time.Time {
	if past := c.past(); past != nil {
		return past.GetNow().AsTime().Add(c.Age)
	}
	return c.now().Add(c.Age)
}

// recordStep is the time between the records around the snapshot.
func (s Screen) recordStep() time.Duration {
	return max(smallStep, time.Duration(s.past().GetStepSeconds())*time.Second)
}

// inGap reports whether no cluster recorded anything at the time that was asked for.
func (s Screen) inGap() bool { return s.timeSource().inGap() }

// pressTimeKey handles a key that moves through time, and ignores any other.
func (s *Screen) pressTimeKey(key string) {
	switch key {
	case "[":
		s.jumpToIncident(-1)
	case "]":
		s.jumpToIncident(+1)
	case "t":
		s.prompt = prompt{kind: timePrompt}
	case "n":
		s.goTo(time.Time{})
	default:
		if by, isStep := timeSteps[key]; isStep {
			s.step(by)
		}
	}
}

func (s *Screen) step(by time.Duration) {
	from := s.At
	switch {
	case from.IsZero() && by > 0 && !s.Paused:
		return
	case from.IsZero() && s.past() != nil: // on the way back to now
		from = s.present()
	case from.IsZero():
		from = s.now()
	}
	if by < 0 {
		by = min(by, -s.recordStep())
	} else {
		by = max(by, s.recordStep())
	}
	// Without a cursor, the selection would move to whichever row is the worst at the new time.
	if r, ok := s.selected(); ok && s.list().Cursor == "" && s.View != EventsView {
		s.list().Cursor = r.key
	}
	s.goTo(s.outsideGap(from.Add(by), by))
}

// outsideGap returns at, or if that is in the gap on the screen, the view at the gap's end in this direction.
func (s Screen) outsideGap(at time.Time, direction time.Duration) time.Time {
	start, end := s.past().GetGapStart(), s.past().GetGapEnd()
	switch {
	case start == nil || !at.After(start.AsTime()) || end != nil && !at.Before(end.AsTime()):
		return at
	case direction < 0:
		return start.AsTime()
	case end == nil:
		return s.present()
	default:
		return end.AsTime()
	}
}

// goTo sets the time to show. It stops at the start of the history, and goes live for the zero time or the future.
func (s *Screen) goTo(at time.Time) {
	earliest := s.earliest()
	switch {
	case at.IsZero() || !at.Before(s.present()):
		at = time.Time{}
	case at.Before(earliest):
		at = earliest
	}
	s.At, s.jump, s.refused, s.Paused = at.UTC(), 0, time.Time{}, false
}

// earliest returns when the oldest of the clusters' histories starts. It is zero if that is not known.
func (s Screen) earliest() (earliest time.Time) {
	for i := range s.Clusters {
		if at := s.Clusters[i].past().GetEarliest(); at != nil && (earliest.IsZero() || at.AsTime().Before(earliest)) {
			earliest = at.AsTime()
		}
	}
	return earliest
}

// jumpToIncident goes to the previous or next incident. Only a view of the past says when those were, so the jump may
// have to wait for one. No more than one jump waits.
func (s *Screen) jumpToIncident(direction int) {
	s.fromLive = s.At.IsZero() || s.jump != 0 && s.fromLive
	switch {
	case s.At.IsZero() && direction > 0 && !s.Paused:
		return
	case s.At.IsZero() && s.past() != nil: // on the way back to now
		s.At = s.present()
	case s.At.IsZero():
		s.At = s.now()
	}
	s.jump, s.Paused = direction, false
	s.finishJump()
}

// finishJump makes the jump that waits, if the view that it waits for has come.
func (s *Screen) finishJump() {
	if !s.refused.IsZero() && !s.changingTime() {
		s.goTo(s.refused)
	}
	isDue := func(c Cluster) bool { return !c.SnapshotAt.Equal(s.At) && c.StreamErr == nil }
	if s.jump == 0 || s.changingTime() || slices.ContainsFunc(s.Clusters, isDue) {
		return
	}
	times := s.incidentTimes()
	switch {
	case len(times) == 0 && s.jump < 0:
		s.message = "No earlier incident is on record"
	case len(times) == 0:
		s.message = "No later incident is on record; n returns to now"
	case s.jump < 0:
		s.At = slices.MaxFunc(times, time.Time.Compare)
	default:
		s.At = slices.MinFunc(times, time.Time.Compare)
	}
	s.jump = 0
}

// incidentTimes returns, for each cluster that has one, the time of the nearest incident in the jump's direction.
func (s Screen) incidentTimes() (times []time.Time) {
	for i := range s.Clusters {
		past := s.Clusters[i].past()
		to := past.GetPreviousIncident()
		switch {
		case s.jump > 0:
			to = past.GetNextIncident()
		case s.fromLive && past.GetIncidentOpened():
			to = past.GetTime()
		}
		if to != nil && s.Clusters[i].SnapshotAt.Equal(s.At) {
			times = append(times, to.AsTime())
		}
	}
	return times
}

// goToTyped goes to a time that the user has typed.
func (s *Screen) goToTyped(text string) {
	at, err := timespec.Parse(text, s.present().In(s.zone()))
	switch {
	case err != nil:
		s.message = err.Error()
	case at.After(s.present()):
		s.message = at.Text() + " is in the future"
	case at.Unix() < 0:
		s.message = at.Text() + " is too long ago"
	default:
		s.goTo(at.Time)
	}
}

// cancelTimeChange goes back to the time of the snapshot, because At cannot be shown. The live view does not know where
// the history starts, so from there it first fetches the latest record, and tries once more.
func (s *Screen) cancelTimeChange(err error) {
	_, isRequestError := errors.AsType[client.RequestError](err)
	if isRequestError && s.past() == nil && s.At.Before(s.now()) {
		s.refused, s.At = s.At, s.now()
		return
	}
	s.message = "Cannot show " + s.timeInFull(cmp.Or(s.refused, s.At)) + ": " + timespec.Localize(err.Error(), s.zone())
	s.At, s.jump, s.refused = s.timeSource().SnapshotAt, 0, time.Time{}
}

func (s Screen) zone() *time.Location {
	if s.Zone == nil {
		return time.UTC
	}
	return s.Zone
}

func (s Screen) timeInFull(t time.Time) string { return timespec.Time{Time: t.In(s.zone())}.Text() }
