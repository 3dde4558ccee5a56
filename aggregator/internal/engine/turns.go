package engine

import (
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/internal/fleet"
)

// Between its turns, a reader pauses again while this many messages wait, as the report of a fault may be among them.
// The number of pauses is limited, so that readers are still served during a flood.
const (
	longQueue = 50
	maxPauses = 10
)

// ReadInTurns is Read with a view that has query.Turns. It calls pause whenever it has released the lock.
func (e *Engine) ReadInTurns(pause func(), read func(query.View)) {
	tx := e.lock()
	defer e.mu.Unlock()
	tx.settleForReader()
	t := &turns{engine: e, pause: pause, settledAt: e.reports.Load()}
	t.renewView()
	read(t.view)
}

// turns implements query.Turns.
type turns struct {
	engine *Engine
	pause  func()
	view   query.View
	// hosts counts those that were looked at in this hold of the lock.
	hosts int
	// settledAt is the engine's count of reports when the whole fleet was settled.
	settledAt uint64
}

func (t *turns) renewView() {
	t.view = t.engine.tx.View()
	t.view.Turns = t
}

func (t *turns) Next(hosts int, settle ...*fleet.Slice) query.View {
	e := t.engine
	if hosts > 0 && t.hosts > 0 && t.hosts+hosts > query.HostsPerTurn {
		intake := e.tx.options.Ingest
		e.mu.Unlock()
		t.pause()
		for pauses := 1; pauses < maxPauses && intake.Waiting() >= longQueue; pauses++ {
			t.pause()
		}
		e.lock()
		t.hosts = 0
		t.renewView()
	}
	t.hosts += hosts
	if e.reports.Load() != t.settledAt {
		for _, s := range settle {
			if e.tx.Inventory.Slice(s.Key) == s {
				e.tx.Inventory.SettleSlice(s, e.tx.Clock.Now, e.tx.Clock.Host)
			}
		}
	}
	return t.view
}
