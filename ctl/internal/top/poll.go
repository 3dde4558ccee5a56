package top

import (
	"context"
	"maps"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
)

// poll is the state of a request that is on the screen.
type poll struct {
	// cancel is set while a call is in flight.
	cancel context.CancelFunc
	// startedAt is when the latest call began, and dueAt when the next one may.
	startedAt, dueAt time.Time
}

// fetched is the result of a poll's call.
type fetched struct {
	request request
	poll    *poll
	answer  answer
}

// keepHiddenList is how long the list of another view is kept, so that going back shows it at once. An older one would
// be mistaken for a current one until its next reply.
const keepHiddenList = 30 * time.Second

// pollInterval returns how long a reply stays fresh. The usage is recorded by the hour, and slow to sum.
func pollInterval(r request) time.Duration {
	if r.kind == listUsage {
		return time.Minute
	}
	return 2 * time.Second
}

// poll starts the calls that are due, and ends those that the screen no longer needs.
func (m *model) poll() (calls []tea.Cmd) {
	s := &m.screen
	wanted := s.requests(m.drawn)
	for r, p := range m.polls {
		if !slices.Contains(wanted, r) {
			if p.cancel != nil {
				p.cancel()
			}
			delete(m.polls, r)
		}
	}
	maps.DeleteFunc(s.answers, func(r request, got answer) bool {
		isKept := r.isList() && r.at.Equal(s.shownAt()) && m.now().Sub(got.receivedAt) < keepHiddenList
		return m.polls[r] == nil && !isKept
	})
	for _, r := range wanted {
		p, known := m.polls[r]
		if !known {
			p = &poll{}
			m.polls[r] = p
		}
		// A list of the past does not change, and a paused screen must not.
		settled := known && s.answers[r].err == nil && (s.Paused || !r.at.IsZero())
		if p.cancel == nil && !settled && !m.now().Before(p.dueAt) {
			calls = append(calls, m.call(r, p))
		}
	}
	return calls
}

func (m *model) call(r request, p *poll) tea.Cmd {
	ctx, cancel := context.WithCancel(m.ctx)
	p.cancel, p.startedAt = cancel, m.now()
	cluster, log, delay := m.feeds[r.cluster].api, m.screen.answers[r].log, m.callDelay
	now := m.screen.present()
	if c := &m.screen.Clusters[r.cluster]; c.Snapshot != nil {
		now = c.present()
	}
	return func() tea.Msg {
		defer cancel()
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return nil
		}
		return fetched{r, p, fetch(ctx, cluster, r, log, now, m.options.ZoneName)}
	}
}

// store keeps the result of a call, unless the screen has stopped waiting for it.
func (m *model) store(result fetched) {
	r, p := result.request, result.poll
	if m.polls[r] != p {
		return
	}
	// A slow aggregator is asked less often, so that top takes only a tenth of one query's time.
	wait := max(pollInterval(r), 10*m.now().Sub(p.startedAt))
	got := result.answer
	got.receivedAt = m.now()
	if err := got.err; err != nil {
		got, wait = m.screen.answers[r], 2*time.Second
		got.err = err
	}
	p.cancel, p.dueAt = nil, m.now().Add(wait)
	m.screen.answers[r] = got
}

// pollSoon makes every call due, as after a change.
func (m *model) pollSoon() {
	for _, p := range m.polls {
		p.dueAt = time.Time{}
	}
}
