package query

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fleetmon/fleetmon/internal/metric"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/transport"
	"github.com/fleetmon/fleetmon/internal/transport/tables"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Metrics lists every metric of the named host.
func (v View) Metrics(name string) ([]*fleetv1.Metric, error) {
	host, err := v.Host(name)
	if err != nil {
		return nil, err
	}
	known := metric.Host{Report: host.Report}
	if !v.Clock.Up(host) {
		known.StaleNote = fmt.Sprintf(
			"the host is %s; its last report was %s ago",
			vocab.Word(v.Clock.Host(host)),
			v.Clock.Now.Sub(host.LastHeard).Round(time.Second),
		)
	}
	// Two detail messages may go missing before the last one is too old.
	if host.Detail != nil &&
		host.LastHeard.Sub(host.DetailHeard) <= 3*transport.DetailEvery*host.Interval()+5*time.Second {
		known.Detail = &fleetv1.Detail{}
		if err := proto.Unmarshal(host.Detail, known.Detail); err != nil {
			return nil, err
		}
		if err := tables.Decompress(known.Detail); err != nil {
			note := "the host sent bad tables: " + err.Error()
			known.Detail.Metrics = append(known.Detail.Metrics, &fleetv1.Metric{Name: "other_metrics", Note: note})
		}
	}
	return metric.All(known), nil
}
