package podmap

import (
	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
)

// glyphs gives each status its own symbol, so that none is told apart by colour alone.
var glyphs = [viewmodel.StatusCount]string{
	viewmodel.Busy:      theme.Good("●"),
	viewmodel.Held:      theme.Accent("◐"),
	viewmodel.Free:      "○",
	viewmodel.OK:        "◇",
	viewmodel.Stopped:   theme.Faint("-"),
	viewmodel.Preempted: theme.Notice("⊘"),
	viewmodel.Hole:      theme.Faint("·"),
	viewmodel.Unknown:   theme.Warning("?"),
	viewmodel.Suspect:   theme.Warning("◆"),
	viewmodel.Degraded:  theme.Warning("▲"),
	viewmodel.Lost:      theme.Fault("!"),
	viewmodel.Dead:      theme.Fault("✗"),
}

// Glyph returns the coloured symbol of a status. It is one column wide.
func Glyph(m viewmodel.Status) string { return glyphs[m] }

// worstOf combines two cells, taking the highest status, the lowest duty and the fullest memory. A reading is known
// only if it is known for both, so that a silent chip never hides behind its neighbours.
func worstOf(s, other viewmodel.Cell) viewmodel.Cell {
	return viewmodel.Cell{
		Status: max(s.Status, other.Status), Guessed: s.Guessed || other.Guessed,
		Duty: readout.Reading{Value: min(s.Duty.Value, other.Duty.Value), Known: s.Duty.Known && other.Duty.Known},
		Memory: readout.Reading{
			Value: max(s.Memory.Value, other.Memory.Value), Known: s.Memory.Known && other.Memory.Known,
		},
	}
}

// ramp holds the symbols for readings from 0 to 100%. They differ in height as well as in colour. None is red, because
// a busy chip is not a fault.
var ramp = [...]string{
	theme.Secondary("▁"),
	theme.Secondary("▂"),
	theme.Secondary("▃"),
	theme.Accent("▄"),
	theme.Accent("▅"),
	theme.Good("▆"),
	theme.Good("▇"),
}

// CellGlyph returns the symbol of a cell in a colour mode. It is one column wide.
func CellGlyph(p viewmodel.ColourMode, s viewmodel.Cell) string {
	if r := p.Reading(s); r.Known {
		return ramp[min(int(r.Value)*len(ramp)/100, len(ramp)-1)]
	}
	return Glyph(s.Status)
}
