package podmap

import (
	"github.com/fleetmon/fleetmon/ctl/internal/look"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// mark is what a cell shows. Where one cell stands for many, the highest wins,
// so a single dead chip stays visible at any scale.
type mark int

const (
	busy mark = iota
	held
	free
	well
	stopped
	preempted
	hole
	unknown
	degraded
	lost
	dead
)

// Each mark has a glyph of its own, so that none rests on colour alone.
var marks = [...]struct{ glyph, meaning string }{
	busy:      {look.Good("●"), "busy"},
	held:      {look.Calm("◐"), "held"},
	free:      {"○", "free"},
	well:      {"◇", "ok, use unknown"},
	stopped:   {look.Faint("-"), "stopped"},
	preempted: {look.Notice("⊘"), "preempted"},
	hole:      {look.Faint("·"), "hole"},
	unknown:   {look.Warning("?"), "unknown"},
	degraded:  {look.Warning("▲"), "degraded"},
	lost:      {look.Fault("!"), "host lost"},
	dead:      {look.Fault("✗"), "dead"},
}

func (c Cell) mark() mark {
	switch health, state := c.Chip.GetHealth(), c.Host.GetState(); {
	case c.Host == nil:
		return hole
	case health == fleetv1.Health_HEALTH_DEAD:
		return dead
	case state == fleetv1.HostState_HOST_STATE_LOST:
		return lost
	case state == fleetv1.HostState_HOST_STATE_STOPPED:
		return stopped
	case state == fleetv1.HostState_HOST_STATE_PREEMPTED:
		return preempted
	case health == fleetv1.Health_HEALTH_DEGRADED:
		return degraded
	case health != fleetv1.Health_HEALTH_OK:
		return unknown
	}
	switch c.Chip.GetActivity() {
	case fleetv1.Activity_ACTIVITY_BUSY:
		return busy
	case fleetv1.Activity_ACTIVITY_HELD:
		return held
	case fleetv1.Activity_ACTIVITY_FREE:
		return free
	default:
		return well
	}
}
