//go:build !linux

package daemon

import "time"

func setTimerSlack(time.Duration) bool { return false }
