package aggregator

import (
	"cmp"
	"fmt"
	"time"
)

type delay struct {
	flag     string
	value    *time.Duration
	fallback time.Duration
}

func (c *Config) delays() []delay {
	return []delay{
		{"--stale-after", &c.StaleAfter, 3 * time.Second},
		{"--lost-after", &c.LostAfter, 10 * time.Second},
		{"--resolve-after", &c.ResolveAfter, 30 * time.Second},
		{"--settle-time", &c.SettleTime, 20 * time.Second},
		{"--group-chips", &c.GroupChips, 200 * time.Millisecond},
		{"--group-hosts", &c.GroupHosts, 2 * time.Second},
		{"--stopped-after", &c.StoppedAfter, 2 * time.Minute},
		{"--incomplete-after", &c.IncompleteAfter, 15 * time.Minute},
		{"--stalled-after", &c.StalledAfter, 10 * time.Minute},
		{"--error-memory", &c.ErrorMemory, 30 * time.Minute},
		{"--preemption-window", &c.PreemptionWindow, 15 * time.Minute},
		{"--absent-after", &c.AbsentAfter, time.Hour},
		{"--blind-after", &c.BlindAfter, 15 * time.Second},
		{"--repeat-interval", &c.RepeatInterval, 4 * time.Hour},
		{"--heartbeat-interval", &c.HeartbeatInterval, time.Minute},
	}
}

func (c *Config) completeDelays() error {
	lostIsGiven := c.LostAfter != 0
	for _, d := range c.delays() {
		if *d.value = cmp.Or(*d.value, d.fallback); *d.value < 0 {
			return fmt.Errorf("%s: %s is negative", d.flag, *d.value)
		}
	}
	switch {
	case c.LostAfter >= c.StaleAfter:
		return nil
	case lostIsGiven:
		return fmt.Errorf("--lost-after: %s is less than --stale-after, %s", c.LostAfter, c.StaleAfter)
	}
	return fmt.Errorf("--stale-after: %s is more than --lost-after, %s", c.StaleAfter, c.LostAfter)
}
