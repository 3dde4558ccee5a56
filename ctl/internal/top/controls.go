package top

import (
	"github.com/fleetmon/fleetmon/ctl/internal/render/podmap"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
)

// Level is how far the user has drilled down in the view of the slices.
type Level int

// The levels. Each lists the items that the next one shows, and ChipLevel lists the chip's neighbours.
const (
	FleetLevel Level = iota
	SliceLevel
	HostLevel
	ChipLevel
	levels
)

// Controls is the state that keys and clicks change.
type Controls struct {
	place
	// backStack holds the places that Esc returns to, the latest last.
	backStack []backStackEntry
	// Records holds the list state of each view but that of the slices.
	Records [views]List
	// usageBy is an index into usageGroupings.
	usageBy    int
	ColourMode viewmodel.ColourMode
	Zoom       podmap.Zoom
	Panes      [views]paneChoice

	FaultsOnly, Paused bool
	// mouseOff leaves the mouse to the terminal, for selecting text.
	mouseOff bool
	// message says why the last key did not do what it should. The next key clears it.
	message string
	// quit is set once the user has asked to leave.
	quit bool

	// At most one of these three is open. It gets the keys.
	prompt prompt
	reader *reader
	dialog *dialog
	Rewind
}

// place is where in the views the user is.
type place struct {
	View View
	// Level is FleetLevel in every view but that of the slices.
	Level Level
	// Lists holds the list state of each level. The cursors of the levels above the current one are the path to it.
	Lists [levels]List
}

// List is how one list is shown.
type List struct {
	// Cursor is the key of the selected row and not its index, so that the selection follows a row that moves. If it is
	// empty, the first row is selected.
	Cursor string
	// First is the index of the row at the top of the screen.
	First int
	// Order is an index into the list's orders.
	Order   int
	Reverse bool
	Filter  string
}

// paneChoice says whether the pane below the list is shown.
type paneChoice int

const (
	paneIfRoom paneChoice = iota
	paneHidden
	paneShown
)

func (c *Controls) pane() paneChoice { return c.Panes[c.View] }

// list returns the state of the list on the screen.
func (c *Controls) list() *List {
	if c.View == SlicesView {
		return &c.Lists[c.Level]
	}
	return &c.Records[c.View]
}

// Press handles a key. text is what the key would type.
func (s *Screen) Press(key, text string) {
	s.message = ""
	switch {
	case s.dialog != nil:
		s.pressInDialog(key, text)
	case s.reader != nil:
		s.pressInReader(key)
	case s.prompt.kind != noPrompt:
		s.pressInPrompt(key, text)
	case key == "q":
		s.quit = true
	case key == "?":
		s.openHelp()
	case s.connected():
		// Each of these ignores the keys that are not its own.
		s.pressListKey(key)
		s.pressViewKey(key)
		s.pressDisplayKey(key)
		s.pressSubjectKey(key)
		s.pressTimeKey(key)
	}
}

// Paste adds text to what is being typed. Anywhere else it is dropped, so that it cannot act as keys.
func (s *Screen) Paste(text string) {
	if s.prompt.kind != noPrompt || s.dialog != nil && s.dialog.state == asking {
		s.Press("", text)
	}
}

// endOfList is a move that is longer than any list.
const endOfList = 1 << 30

// moveOf returns by how many rows a key moves, or 0 for any other key.
func moveOf(key string, page func() int) int {
	switch key {
	case "up", "k":
		return -1
	case "down", "j":
		return +1
	case "pgup", "ctrl+b":
		return -page()
	case "pgdown", "ctrl+f":
		return page()
	case "home", "g":
		return -endOfList
	case "end", "G":
		return endOfList
	default:
		return 0
	}
}

func (s *Screen) pressListKey(key string) {
	list := s.list()
	switch key {
	case "home", "g":
		list.Cursor = ""
	case "enter", "right", "l":
		s.enter()
	case "esc", "left", "h", "backspace":
		s.leave()
	case "/":
		s.prompt = prompt{kind: filterPrompt, text: list.Filter}
	case "s":
		list.Order, list.Cursor = (list.Order+1)%len(s.orders()), ""
	case "r":
		list.Reverse, list.Cursor = !list.Reverse, ""
	case "f":
		s.FaultsOnly = !s.FaultsOnly
	default:
		if by := moveOf(key, s.pageSize); by != 0 {
			s.move(by)
		}
	}
}

func (s *Screen) pressViewKey(key string) {
	switch key {
	case "1", "2", "3", "4", "5", "6":
		s.switchTo(View(key[0] - '1'))
	case "tab":
		s.switchTo((s.View + 1) % views)
	case "shift+tab":
		s.switchTo((s.View + views - 1) % views)
	case ":":
		s.prompt = prompt{kind: viewPrompt}
	}
}

func (s *Screen) pressDisplayKey(key string) {
	switch key {
	case "c":
		s.ColourMode = (s.ColourMode + 1) % viewmodel.ColourModeCount
	case "z":
		if snap := s.snapshot(); snap != nil {
			s.Zoom = s.Zoom.Next(snap.Grid.Geometry)
		}
	case "v":
		if s.pane() == paneHidden || s.pane() == paneIfRoom && s.draw().paneLeftOut {
			s.Panes[s.View] = paneShown
		} else {
			s.Panes[s.View] = paneHidden
		}
	case "b":
		if s.View == UsageView {
			s.usageBy = (s.usageBy + 1) % len(usageGroupings)
		}
	case "M":
		s.mouseOff = !s.mouseOff
	case "p", "space":
		s.Paused = !s.Paused && !s.inPast()
	}
}

func (s *Screen) pressSubjectKey(key string) {
	switch key {
	case "w":
		s.openWhy()
	case "d":
		s.openDetails()
	case "y":
		s.copyTicket()
	case "x":
		s.copySSHCommand()
	default:
		s.pressChangeKey(key)
	}
}

func (s *Screen) pageSize() int { return max(1, s.draw().visibleRows) }

func (s *Screen) move(by int) {
	if rows, cursor := s.rows(); len(rows) > 0 {
		s.list().Cursor = rows[min(max(cursor+by, 0), len(rows)-1)].key
	}
}
