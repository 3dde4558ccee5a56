package load

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetmon/fleetmon/internal/transport"
)

// detailLag is about how long the agent takes to read a detail message's sources. It
// matters because the message then costs the server a wake-up of its own.
const detailLag = 20 * time.Millisecond

// Agents publishes for hosts as their agents would, through the agent's own NATS client: a report on each
// wall-clock second, with the checks of the server and the detail messages that the agent's own schedule calls for.
type Agents struct {
	// Sent counts the reports that a connection took, and Unsent those that fell in an outage.
	Sent, Unsent atomic.Uint64

	options     transport.Options
	connections []*connection
	stop        context.CancelFunc
	running     sync.WaitGroup
}

// connection is a NATS connection, and the hosts that share it.
type connection struct {
	link  atomic.Pointer[transport.Link]
	hosts []*Host
	// reporting keeps Reconnect from closing the connection while reports are being published.
	reporting sync.Mutex
}

// Publish spreads hosts over so many connections. It must be ended with Stop or Vanish.
func Publish(url string, security transport.Security, hosts []*Host, connections int) *Agents {
	ctx, stop := context.WithCancel(context.Background())
	a := &Agents{
		stop:    stop,
		options: transport.Options{URLs: []string{url}, Security: security, Name: "fleet-agent", Log: slog.New(slog.DiscardHandler)},
	}
	for i := range min(connections, len(hosts)) {
		c := &connection{}
		for j := i; j < len(hosts); j += connections {
			c.hosts = append(c.hosts, hosts[j])
		}
		c.link.Store(transport.Open(a.options))
		a.connections = append(a.connections, c)
		a.running.Go(func() { a.run(ctx, c) })
	}
	return a
}

func (a *Agents) run(ctx context.Context, c *connection) {
	var checking atomic.Bool
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second - time.Duration(time.Now().UnixNano())%time.Second):
		}
		link, detailsDue, checkDue := a.report(c)
		if checkDue && checking.CompareAndSwap(false, true) {
			a.running.Go(func() {
				_ = link.CheckServer(ctx) // the link acts on a failure itself
				checking.Store(false)
			})
		}
		if len(detailsDue) > 0 {
			time.Sleep(detailLag)
		}
		for _, h := range detailsDue {
			_ = h.sendDetail(link) // as for the agent, the reports show what is wrong with the link
		}
	}
}

// sharing lets one shared connection report at a time. Otherwise those of ten pods would fill the scheduler's queue for
// so long that real agents in this process missed the deadline for their reads.
var sharing sync.Mutex

func (a *Agents) report(c *connection) (link *transport.Link, detailsDue []*Host, checkDue bool) {
	if len(c.hosts) > 1 {
		sharing.Lock()
		defer sharing.Unlock()
	}
	c.reporting.Lock()
	defer c.reporting.Unlock()
	link = c.link.Load()
	for _, h := range c.hosts {
		due, check, err := h.send(link)
		checkDue = checkDue || check
		if err != nil {
			a.Unsent.Add(1)
			continue
		}
		a.Sent.Add(1)
		if due {
			detailsDue = append(detailsDue, h)
		}
	}
	return link, detailsDue, checkDue
}

// Reconnect closes every connection, and dials them all in the same instant, without the
// jitter that an agent puts before a second try.
func (a *Agents) Reconnect() {
	a.each(func(c *connection) {
		c.reporting.Lock()
		defer c.reporting.Unlock()
		c.link.Load().Close()
	})
	for _, c := range a.connections {
		c.link.Store(transport.Open(a.options))
	}
}

// Stop has each host say goodbye.
func (a *Agents) Stop() {
	a.end(func(c *connection) {
		for _, h := range c.hosts {
			if h.sayGoodbye(c.link.Load()) == nil {
				a.Sent.Add(1)
			}
		}
	})
}

// Vanish stops the reports without a goodbye.
func (a *Agents) Vanish() { a.end(func(*connection) {}) }

func (a *Agents) end(last func(*connection)) {
	a.stop()
	a.running.Wait()
	a.each(func(c *connection) {
		last(c)
		_ = c.link.Load().Ping(context.Background()) // so that all was read before the close; a loss shows in the counts
		c.link.Load().Close()
	})
	a.connections = nil
}

func (a *Agents) each(do func(*connection)) {
	var all sync.WaitGroup
	for _, c := range a.connections {
		all.Go(func() { do(c) })
	}
	all.Wait()
}
