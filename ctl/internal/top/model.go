package top

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Run shows the fleet until the user quits or ctx ends. It outlasts the
// aggregator's absence, and fails only if it never had anything to show.
func Run(ctx context.Context, c client.Client, slice string, in io.Reader, out io.Writer) error {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	m := &model{now: time.Now, chosen: slice}
	program := tea.NewProgram(m, tea.WithInput(in), tea.WithOutput(out), tea.WithoutSignalHandler(), tea.WithFPS(20))
	defer context.AfterFunc(ctx, program.Quit)()

	stopFeed := func() {}
	m.follow = func(slice string) {
		stopFeed()
		var feeding context.Context
		feeding, stopFeed = context.WithCancel(watching)
		go feed(feeding, c, slice, program.Send)
	}
	if _, err := program.Run(); err != nil {
		return err
	}
	if m.screen.View == nil {
		return m.screen.Trouble
	}
	return nil
}

// news is a view of the slice that was asked for, or why there is none.
type news struct {
	slice string
	view  *fleetv1.WatchResponse
	err   error
}

func feed(ctx context.Context, c client.Client, slice string, send func(tea.Msg)) {
	for {
		err := c.Watch(ctx, slice, func(view *fleetv1.WatchResponse) bool {
			send(news{slice: slice, view: view})
			return true
		})
		if ctx.Err() != nil {
			return
		}
		send(news{slice: slice, err: err})
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
	}
}

type model struct {
	now    func() time.Time
	follow func(slice string)

	screen   Screen
	received time.Time
	// chosen is empty while the screen follows the worst slice.
	chosen string
}

type tick struct{}

func nextTick() tea.Cmd { return tea.Tick(time.Second, func(time.Time) tea.Msg { return tick{} }) }

func (m *model) Init() tea.Cmd {
	m.follow(m.chosen)
	return nextTick()
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.screen.Width, m.screen.Height = msg.Width, msg.Height
	case tick:
		return m, nextTick()
	case news:
		if msg.slice != m.chosen {
			break
		}
		if m.screen.Trouble = msg.err; msg.view != nil {
			m.screen.View, m.received = msg.view, m.now()
		}
		// A slice that was never there is a typing error; one that goes may come back.
		if _, refused := errors.AsType[client.Refusal](msg.err); refused && m.screen.View == nil {
			return m, tea.Quit
		}
	case tea.KeyPressMsg:
		switch msg.String() {
		case "q", "ctrl+c":
			return m, tea.Quit
		case "ctrl+z":
			return m, tea.Suspend
		case "up", "k":
			m.move(-1)
		case "down", "j":
			m.move(+1)
		case "esc":
			m.choose("")
		}
	}
	return m, nil
}

func (m *model) move(by int) {
	all := m.screen.View.GetSlices()
	if len(all) == 0 {
		return
	}
	// Keys can come faster than views, so go from the last choice if there is one.
	at := slices.IndexFunc(all, func(s *fleetv1.Slice) bool { return s.GetName() == m.chosen })
	if at < 0 {
		at = m.screen.focus()
	}
	m.choose(all[min(max(at+by, 0), len(all)-1)].GetName())
}

func (m *model) choose(slice string) {
	if slice != m.chosen {
		m.chosen = slice
		m.follow(slice)
	}
}

func (m *model) View() tea.View {
	m.screen.Age = m.now().Sub(m.received)
	view := tea.NewView(m.screen.Frame())
	view.AltScreen = true
	return view
}
