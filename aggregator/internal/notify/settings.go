package notify

import (
	"time"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// The services that a receiver can be.
const (
	TypeWebhook      = "webhook"
	TypeSlack        = "slack"
	TypePagerDuty    = "pagerduty"
	TypeAlertmanager = "alertmanager"
)

// Settings configure the receivers and routes. The caller has validated them, and read their secrets.
type Settings struct {
	Receivers []ReceiverSettings
	Routes    []Route
	// Repeat is the time between reminders of an open incident, where its route sets none.
	Repeat time.Duration
	// ExternalURL, if set, is where people reach the web page. It does not end in a slash.
	ExternalURL string
	// HeartbeatURL, if set, is called every HeartbeatInterval while the monitor works.
	HeartbeatURL      string
	HeartbeatInterval time.Duration
}

// ReceiverSettings describe one receiver.
type ReceiverSettings struct {
	// Name is unique, and not secret. A receiver's pending messages are stored under it.
	Name string
	Type string
	// URL may be a secret. It is a base URL for Alertmanager, and may be empty for PagerDuty.
	URL string
	// Token is PagerDuty's routing key, or a bearer token for a webhook or Alertmanager.
	Token string
}

// Route sends the incidents and events that match all that it sets to a receiver. A receiver
// that no route names gets every incident of its default severity or above.
type Route struct {
	Receiver string
	// Severity is the lowest that matches. Unset, it is the receiver's default:
	// critical for PagerDuty, and warning for the others.
	Severity fleetv1.Severity
	// Kinds holds kinds of incident and of event. An event matches only if its kind is named,
	// and whatever Severity says.
	Kinds []string
	// Users holds patterns as path.Match reads them, for any of the users concerned.
	Users []string
	// Slices holds patterns as path.Match reads them, for any form of a slice's name.
	Slices []string
	Repeat time.Duration
}
