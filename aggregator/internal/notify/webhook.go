package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/fleetmon/fleetmon/aggregator/internal/incident"
	"github.com/fleetmon/fleetmon/internal/version"
	"github.com/fleetmon/fleetmon/internal/vocab"
)

// Webhook posts incidents in the form of Alertmanager's webhook, version 4, so
// that what was written for that works here.
type Webhook struct {
	url    *url.URL
	client *http.Client
}

// NewWebhook returns a receiver for a URL. The URL may be a secret, so no error
// or log line holds more of it than the host.
func NewWebhook(address string) (*Webhook, error) {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("want a URL that starts with http:// or https://")
	}
	return &Webhook{url: parsed, client: &http.Client{
		// A followed redirect turns the POST into a GET, which would pass for a delivery.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Name identifies the receiver in logs.
func (w *Webhook) Name() string { return "webhook " + w.url.Host }

// Send posts one notification.
func (w *Webhook) Send(ctx context.Context, in incident.Incident) error {
	body, err := json.Marshal(messageFor(in))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url.String(), bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	// Pages are rare, and an idle connection may have died unnoticed since the last.
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "fleetmon/"+version.String())
	response, err := w.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 1<<16)) // let the receiver finish; only its status counts
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return &refused{status: response.StatusCode, wait: time.Duration(seconds) * time.Second}
}

func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

type message struct {
	Version           string         `json:"version"`
	GroupKey          string         `json:"groupKey"`
	TruncatedAlerts   int            `json:"truncatedAlerts"`
	Status            string         `json:"status"`
	Receiver          string         `json:"receiver"`
	GroupLabels       model.LabelSet `json:"groupLabels"`
	CommonLabels      model.LabelSet `json:"commonLabels"`
	CommonAnnotations annotations    `json:"commonAnnotations"`
	ExternalURL       string         `json:"externalURL"`
	Alerts            []alert        `json:"alerts"`
}

type alert struct {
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
	NextStep    string `json:"next_step"`
	Resolution  string `json:"resolution,omitempty"`
}

func messageFor(in incident.Incident) message {
	labels := model.LabelSet{
		"alertname": model.LabelValue(in.Kind),
		"severity":  model.LabelValue(vocab.Word(in.Severity)),
		"slice":     model.LabelValue(in.Slice.Name),
		"incident":  model.LabelValue(in.ID),
	}
	a := alert{
		Status: "firing",
		Labels: labels,
		Annotations: annotations{
			Summary: in.Summary, Description: strings.Join(in.Evidence, "\n"), Hosts: strings.Join(in.Hosts, ","),
			Project: in.Slice.Project, Zone: in.Slice.Zone, NextStep: in.NextStep, Resolution: in.Resolution,
		},
		StartsAt:    in.Started.UTC(),
		EndsAt:      in.Ended.UTC(),
		Fingerprint: labels.Fingerprint().String(),
	}
	if !in.Ended.IsZero() {
		a.Status = "resolved"
	}
	return message{
		Version: "4", GroupKey: fmt.Sprintf("{}:{incident=%q}", in.ID), Status: a.Status, Receiver: "fleetmon",
		GroupLabels: model.LabelSet{"incident": labels["incident"]}, CommonLabels: labels, CommonAnnotations: a.Annotations,
		Alerts: []alert{a},
	}
}
