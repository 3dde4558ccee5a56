package listing

import (
	"fmt"
	"math"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type trial = *fleetv1.Trial

// Trials lists the results of test notifications.
var Trials = Listing[trial]{
	Columns: []Column[trial]{
		{"RECEIVER", 0, trial.GetReceiver},
		{"TYPE", 0, trial.GetType},
		{"RESULT", 0, func(t trial) string {
			if t.GetDelivered() {
				return "delivered"
			}
			return theme.Fault("failed")
		}},
		{"TOOK", Right, func(t trial) string { return fmt.Sprintf("%.2fs", t.GetSeconds()) }},
		{"ANSWER", 0, func(t trial) string { return readout.Text(t.GetAnswer()) }},
	},
	Fields: []Field[trial]{
		{"receiver", "The receiver's name.", func(t trial) any { return t.GetReceiver() }},
		{"type", "The receiver's type.", func(t trial) any { return t.GetType() }},
		{"delivered", "Whether it accepted the notification.", func(t trial) any { return t.GetDelivered() }},
		{"answer", "Its answer, or the error.", func(t trial) any { return text(t.GetAnswer()) }},
		{"seconds", "How long the attempt took.", func(t trial) any { return math.Round(t.GetSeconds()*1000) / 1000 }},
	},
}
