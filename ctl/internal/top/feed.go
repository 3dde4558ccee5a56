package top

import (
	"errors"
	"fmt"
	"time"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
)

// feed is the model's connection to one cluster. Each has a stream of its own, so none waits for another.
type feed struct {
	api api
	// follow makes the stream serve another query.
	follow func(Query)
	query  Query
	// shown is the snapshot on the screen. It differs from latest only while paused.
	shown, latest arrival
	// failedAt is the time of the query that failed last.
	failedAt time.Time
}

type arrival struct {
	snapshot *viewmodel.Snapshot
	at       time.Time
	query    Query
}

// receive stores an update of a cluster's stream.
func (m *model) receive(n streamUpdate) {
	f, c := &m.feeds[n.cluster], &m.screen.Clusters[n.cluster]
	if n.query != f.query {
		// While a key is held down, each view of the past is out of date when it arrives. Show it anyway, as progress.
		if n.snapshot != nil && !n.query.At.IsZero() && !f.query.At.IsZero() {
			f.latest = arrival{n.snapshot, m.now(), n.query}
		}
		return
	}
	c.StreamErr = n.err
	switch {
	case n.err != nil:
		f.failedAt = n.query.At
	case !m.screen.connected() && n.snapshot.GetNotFound() != "" &&
		n.snapshot.GetOverview().GetPast().GetGapStart() == nil:
		c.StreamErr = client.RequestError(n.snapshot.GetNotFound())
	default:
		f.latest = arrival{n.snapshot, m.now(), n.query}
	}
	if n.err != nil && m.cannotShowTime() {
		m.screen.cancelTimeChange(n.err)
		for i := range m.screen.Clusters {
			m.screen.Clusters[i].StreamErr = nil
		}
	}
}

// isRefusal reports whether an aggregator has answered that it will not serve a request.
func isRefusal(err error) bool {
	_, refused := errors.AsType[client.RequestError](err)
	return refused || errors.Is(err, client.ErrTooOld)
}

// isRefusedEverywhere reports whether top can never start, because each cluster is too old or refuses, for example an
// unknown slice. Once it has shown something, top waits for the slice or aggregator to come back.
func (m *model) isRefusedEverywhere() bool {
	for _, c := range m.screen.Clusters {
		if c.Snapshot != nil || !isRefusal(c.StreamErr) {
			return false
		}
	}
	return true
}

// startError returns why top never had anything to show, or nil.
func (m *model) startError() error {
	if m.screen.connected() {
		return nil
	}
	s := m.screen
	if !s.severalClusters() {
		return s.Clusters[0].StreamErr
	}
	var all []error
	for _, c := range s.Clusters {
		if c.StreamErr != nil {
			all = append(all, fmt.Errorf("%s: %w", c.Name, c.StreamErr))
		}
	}
	return errors.Join(all...)
}

// cannotShowTime reports whether every cluster has failed to show the time that is wanted. From the live view any error
// counts, so that the view does not stay frozen.
func (m *model) cannotShowTime() bool {
	s := m.screen
	if !s.connected() || s.At.IsZero() || !s.changingTime() {
		return false
	}
	anyRefuses := false
	for i, c := range s.Clusters {
		if c.StreamErr == nil || !m.feeds[i].failedAt.Equal(s.At) {
			return false
		}
		anyRefuses = anyRefuses || isRefusal(c.StreamErr)
	}
	return anyRefuses || s.past() == nil
}

// advance shows the latest snapshots, and asks the streams for what the screen needs.
func (m *model) advance() {
	s := &m.screen
	for i := range m.feeds {
		if !s.Paused || s.Clusters[i].Snapshot == nil {
			m.show(i)
		}
	}
	if !s.connected() {
		return
	}
	s.refocus()
	if s.Paused && m.pauseLacksFocus() {
		m.show(s.focus.cluster)
	}
	s.finishJump()
	m.adjustLevel()
	s.refocus()
	for i := range m.feeds {
		f, query := &m.feeds[i], s.query(i)
		// If there is only one slice, the stream for the worst slice already covers it.
		frame := s.Clusters[i].frame()
		served := f.query == Query{At: s.At} && len(frame.GetSlices()) == 1 &&
			query == Query{Slice: frame.GetFocus(), At: s.At}
		if query != f.query && !served {
			f.query = query
			f.follow(query)
		}
	}
}

// show puts a cluster's latest snapshot on the screen.
func (m *model) show(cluster int) {
	f, c := &m.feeds[cluster], &m.screen.Clusters[cluster]
	f.shown, c.Snapshot, c.SnapshotAt = f.latest, f.latest.snapshot, f.latest.query.At
	m.updateAges()
}

// pauseLacksFocus reports whether the user has moved to a slice or host that the paused snapshot does not have, and the
// latest one either has it or says that it is gone.
func (m *model) pauseLacksFocus() bool {
	s := m.screen
	f := &m.feeds[s.focus.cluster]
	gone := f.latest.query == s.query(s.focus.cluster) && f.latest.snapshot != nil &&
		f.latest.snapshot.GetNotFound() != "" && f.shown.query != f.latest.query
	return !s.canShow(f.shown.snapshot) && (s.canShow(f.latest.snapshot) || gone)
}

// adjustLevel opens the slice that was asked for, or the only one, and leaves a host that can no longer be shown.
func (m *model) adjustLevel() {
	s := &m.screen
	frame := s.focused().frame()
	if count := len(frame.GetSlices()); !m.levelChosen && count > 0 {
		m.levelChosen = true
		if count == 1 || m.options.Slice != "" {
			s.openFocus()
		}
	}
	// The only host of a slice is not requested by name, so its sheet is no longer sent once the slice gains a second
	// host.
	if s.Level >= HostLevel && s.hostName() == "" && frame.GetFocus() == s.sliceName() && len(frame.GetHosts()) > 1 {
		s.Level = SliceLevel
	}
}

func (m *model) updateAges() {
	// Use the wall clock too, because the monotonic clock stands still while a laptop sleeps.
	now := m.now()
	for i, f := range m.feeds {
		m.screen.Clusters[i].Age = max(now.Sub(f.shown.at), now.Round(0).Sub(f.shown.at))
	}
}
