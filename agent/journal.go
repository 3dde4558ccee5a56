package agent

import (
	"context"
	"log/slog"
	"time"

	"github.com/fleetmon/fleetmon/internal/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// journal logs what changes from one report to the next.
type journal struct {
	log     *slog.Logger
	host    hostNote
	sources map[fleetv1.Source]sourceNote
}

type hostNote struct {
	name, slice string
	chips       int
}

type sourceNote struct {
	state fleetv1.SourceState
	at    time.Time
}

// quietTime keeps a flapping source from filling the log.
const quietTime = 30 * time.Second

func (j *journal) note(report *fleetv1.Report) {
	if j.sources == nil {
		j.sources = map[fleetv1.Source]sourceNote{}
	}
	host := hostNote{report.GetMachine().GetName(), report.GetMembership().GetName(), j.host.chips}
	for _, status := range report.GetSources() {
		ok := status.GetState() == fleetv1.SourceState_SOURCE_STATE_OK
		if ok && status.GetSource() == fleetv1.Source_SOURCE_PCI {
			host.chips = len(report.GetChips())
		}
		last, known := j.sources[status.GetSource()]
		if ok && !known || last.state == status.GetState() || known && time.Since(last.at) < quietTime {
			continue
		}
		j.sources[status.GetSource()] = sourceNote{status.GetState(), time.Now()}
		level := slog.LevelWarn
		if ok || status.GetState() == fleetv1.SourceState_SOURCE_STATE_ABSENT {
			level = slog.LevelInfo
		}
		j.log.Log(context.Background(), level, "source "+vocab.Word(status.GetState()),
			"source", vocab.Word(status.GetSource()), "detail", status.GetDetail())
	}
	if host != j.host {
		j.host = host
		j.log.Info("reporting", "host", host.name, "slice", host.slice, "chips", host.chips)
	}
}
