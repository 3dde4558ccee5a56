package notify

import (
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"golang.org/x/time/rate"

	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// webhook posts incidents in the form of Alertmanager's webhook, version 4, so
// that what was written for that works here.
var webhook = service{
	body: webhookBody, severity: fleetv1.Severity_SEVERITY_WARNING, rate: rate.Inf, eventRate: 2, eventBurst: 200,
}

type webhookMessage struct {
	Version           string         `json:"version"`
	GroupKey          string         `json:"groupKey"`
	TruncatedAlerts   int            `json:"truncatedAlerts"`
	Status            string         `json:"status"`
	Receiver          string         `json:"receiver"`
	GroupLabels       model.LabelSet `json:"groupLabels"`
	CommonLabels      model.LabelSet `json:"commonLabels"`
	CommonAnnotations annotations    `json:"commonAnnotations"`
	ExternalURL       string         `json:"externalURL"`
	Alerts            []webhookAlert `json:"alerts"`
}

type webhookAlert struct {
	Status       string         `json:"status"`
	Labels       model.LabelSet `json:"labels"`
	Annotations  annotations    `json:"annotations"`
	StartsAt     time.Time      `json:"startsAt"`
	EndsAt       time.Time      `json:"endsAt"`
	GeneratorURL string         `json:"generatorURL"`
	Fingerprint  string         `json:"fingerprint"`
}

type annotations struct {
	Summary     string `json:"summary"`
	Description string `json:"description"`
	Hosts       string `json:"hosts"`
	Project     string `json:"project,omitempty"`
	Zone        string `json:"zone,omitempty"`
	User        string `json:"user,omitempty"`
	Job         string `json:"job,omitempty"`
	NextStep    string `json:"next_step"`
	RunbookURL  string `json:"runbook_url,omitempty"`
	Resolution  string `json:"resolution,omitempty"`
	runDetails
	ackDetails
}

func labelsOf(in notification) model.LabelSet {
	labels := model.LabelSet{
		"alertname": model.LabelValue(in.Kind),
		"severity":  model.LabelValue(vocab.Word(in.Severity)),
		"slice":     model.LabelValue(in.Slice.Name),
		"incident":  model.LabelValue(in.ID),
	}
	if in.event != nil {
		labels["event"] = "true"
	}
	return labels
}

func annotationsOf(in notification) annotations {
	return annotations{
		Summary: in.Summary, Description: strings.Join(in.Evidence, "\n"), Hosts: strings.Join(in.Hosts, ","),
		Project: in.Slice.Project, Zone: in.Slice.Zone, User: in.User, Job: in.Job,
		NextStep: in.NextStep, RunbookURL: in.Runbook, Resolution: in.Resolution, runDetails: in.runDetails(),
		ackDetails: ackDetailsOf(in.Incident),
	}
}

func webhookBody(n notification, _ string) any {
	labels := labelsOf(n)
	a := webhookAlert{
		Status: "firing", Labels: labels, Annotations: annotationsOf(n),
		StartsAt: n.Started.UTC(), EndsAt: n.Ended.UTC(), GeneratorURL: n.link(),
		Fingerprint: labels.Fingerprint().String(),
	}
	if n.resolved() {
		a.Status = "resolved"
	}
	if n.event != nil {
		a.EndsAt = n.now.Add(eventTTL).UTC()
	}
	return webhookMessage{
		Version: "4", GroupKey: fmt.Sprintf("{}:{incident=%q}", n.ID), Status: a.Status, Receiver: "fleetmon",
		GroupLabels: model.LabelSet{"incident": labels["incident"]}, CommonLabels: labels, CommonAnnotations: a.Annotations,
		ExternalURL: n.externalURL, Alerts: []webhookAlert{a},
	}
}
