package agent

import (
	"fmt"
	"strings"

	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// statusOf is the line that systemctl status shows. It holds nothing that changes with each report.
func statusOf(report *fleetv1.Report, unsent error) string {
	chips := "unknown"
	var failing []string
	for _, status := range report.GetSources() {
		state := status.GetState()
		if vocab.Failing(state) {
			failing = append(failing, vocab.Word(status.GetSource())+" "+vocab.Word(state))
		} else if status.GetSource() == fleetv1.Source_SOURCE_PCI && state == fleetv1.SourceState_SOURCE_STATE_OK {
			chips = fmt.Sprint(len(report.GetChips()))
		}
	}
	line := "reporting"
	if unsent != nil {
		line = "not reporting: " + unsent.Error()
	}
	line += "; chips: " + chips
	if slice := report.GetMembership().GetName(); slice != "" {
		line += "; slice: " + slice
	}
	if len(failing) > 0 {
		line += "; sources: " + strings.Join(failing, ", ")
	}
	return line
}
