package notify

import (
	"cmp"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// pagerDuty posts to the Events API v2, which takes about 120 events a minute for each key.
var pagerDuty = service{
	body: pagerDutyBody, defaultURL: "https://events.pagerduty.com/v2/enqueue", tokenInBody: true,
	severity: fleetv1.Severity_SEVERITY_CRITICAL, rate: 100.0 / 60, burst: 20, keepsAlerts: true,
	eventRate: 16.0 / 60, eventBurst: 10, takesAcknowledgements: true,
}

// An event may have 512 KB. These keep it below that even if JSON spends six bytes on each.
const (
	pagerDutyName    = 255
	pagerDutySummary = 1024
	pagerDutyList    = 32 << 10
)

type pagerDutyEvent struct {
	RoutingKey string            `json:"routing_key"`
	Action     string            `json:"event_action"`
	DedupKey   string            `json:"dedup_key"`
	Client     string            `json:"client,omitempty"`
	ClientURL  string            `json:"client_url,omitempty"`
	Payload    *pagerDutyPayload `json:"payload,omitempty"`
	Links      []pagerDutyLink   `json:"links,omitempty"`
}

type pagerDutyPayload struct {
	Summary   string           `json:"summary"`
	Source    string           `json:"source"`
	Severity  string           `json:"severity"`
	Timestamp time.Time        `json:"timestamp"`
	Group     string           `json:"group,omitempty"`
	Class     string           `json:"class"`
	Details   pagerDutyDetails `json:"custom_details"`
}

type pagerDutyDetails struct {
	Evidence []string `json:"evidence,omitempty"`
	Hosts    string   `json:"hosts,omitempty"`
	Project  string   `json:"project,omitempty"`
	Zone     string   `json:"zone,omitempty"`
	User     string   `json:"user,omitempty"`
	Job      string   `json:"job,omitempty"`
	NextStep string   `json:"next_step,omitempty"`
	runDetails
}

type pagerDutyLink struct {
	Href string `json:"href"`
	Text string `json:"text"`
}

func pagerDutyBody(n notification, routingKey string) any {
	name := func(text string) string { return plaintext.Clip(text, pagerDutyName) }
	event := pagerDutyEvent{RoutingKey: routingKey, Action: "resolve", DedupKey: name(n.ID)}
	if link := n.link(); link != "" {
		event.Client, event.ClientURL = "fleetmon", link
		event.Links = []pagerDutyLink{{Href: link, Text: "Open in fleetmon"}}
	}
	if n.resolved() {
		return event
	}
	if n.kind == acknowledge {
		event.Action = "acknowledge"
		return event
	}
	source := cmp.Or(n.Slice.Name, "fleetmon")
	if len(n.Hosts) == 1 {
		source = n.Hosts[0]
	}
	event.Action, event.Client = "trigger", "fleetmon"
	event.Payload = &pagerDutyPayload{
		Summary:   plaintext.Clip(title(n.Incident)+": "+n.Summary, pagerDutySummary),
		Source:    name(source),
		Severity:  vocab.Word(n.Severity),
		Timestamp: n.Started.UTC().Truncate(time.Millisecond),
		Group:     name(n.Slice.Name),
		Class:     name(n.Kind),
		Details: pagerDutyDetails{
			Evidence:   firstLines(n.Evidence, pagerDutyList, plaintext.Clip),
			Hosts:      plaintext.Clip(strings.Join(n.Hosts, ", "), pagerDutyList),
			Project:    name(n.Slice.Project),
			Zone:       name(n.Slice.Zone),
			User:       name(n.User),
			Job:        name(n.Job),
			NextStep:   plaintext.Clip(n.NextStep, pagerDutySummary),
			runDetails: n.runDetails(),
		},
	}
	if n.Runbook != "" {
		event.Links = append(event.Links, pagerDutyLink{Href: n.Runbook, Text: "Runbook"})
	}
	return event
}
