package notify

import (
	"time"

	"github.com/prometheus/common/model"
	"golang.org/x/time/rate"

	"github.com/fleetmon/fleetmon/aggregator/internal/incident"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// alertmanager posts to API v2 as Prometheus does. Reminders are Alertmanager's own business.
var alertmanager = service{
	body: alertmanagerBody, path: "/api/v2/alerts", severity: fleetv1.Severity_SEVERITY_WARNING,
	rate: rate.Inf, keepsAlerts: true, leases: true,
}

type postedAlert struct {
	Labels      model.LabelSet `json:"labels"`
	Annotations annotations    `json:"annotations"`
	StartsAt    time.Time      `json:"startsAt"`
	EndsAt      time.Time      `json:"endsAt"`
}

func alertmanagerBody(n notice, _ string) any {
	ends := n.Ended
	if !n.resolved() {
		ends = n.now.Add(leaseTime)
	}
	alerts := []postedAlert{posted(n.Incident, ends)}
	// Labels are an alert's identity there, so each severity is an alert of its own.
	for _, severity := range n.superseded {
		old := n.Incident
		old.Severity, old.Resolution = severity, "its severity rose"
		alerts = append(alerts, posted(old, n.supersededAt))
	}
	return alerts
}

func posted(in incident.Incident, ends time.Time) postedAlert {
	// A clock that was set back must not make the alert invalid, nor put off its end.
	starts := in.Started
	if ends.Round(0).Before(starts) {
		starts = ends
	}
	return postedAlert{Labels: labelsOf(in), Annotations: annotationsOf(in), StartsAt: starts.UTC(), EndsAt: ends.UTC()}
}
