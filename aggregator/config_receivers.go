package aggregator

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fleetmon/fleetmon/aggregator/internal/notify"
	"github.com/fleetmon/fleetmon/internal/config/settings"
)

// Receiver is a service that is notified of incidents.
type Receiver struct {
	// Name is unique, and shows in logs. Undelivered notifications are kept under it.
	Name string
	// Type is webhook, slack, pagerduty or alertmanager.
	Type string
	// URL, or the content of URLFile, is where to post. It is a base URL for
	// Alertmanager, and optional for PagerDuty.
	URL     string
	URLFile string
	// Token, or the content of TokenFile, is PagerDuty's routing key, or an optional
	// bearer token for a webhook or Alertmanager.
	Token     string
	TokenFile string
}

var (
	receiverTypes = []string{notify.TypeWebhook, notify.TypeSlack, notify.TypePagerDuty, notify.TypeAlertmanager}
	// The length is checked apart, as a bound on these classes would take megabytes to compile.
	receiverName = regexp.MustCompile(`^[\pL\pN][\pL\pN ._-]*$`)
)

func (c *Config) completeReceivers() error {
	if err := cmp.Or(checkURLs("--webhook", c.Webhooks), checkURLs("--alertmanager", c.Alertmanagers)); err != nil {
		return err
	}
	taken := namesOf(c.flagReceivers())
	c.Receivers = slices.Clone(c.Receivers) // a copy, so that the secrets do not end up in the caller's slice
	for i := range c.Receivers {
		r := &c.Receivers[i]
		at := fmt.Sprintf("receivers[%d]", i)
		if err := r.complete(at); err != nil {
			return err
		}
		if slices.Contains(taken, r.Name) {
			return fmt.Errorf("%s.name: another receiver is also named %q", at, r.Name)
		}
		taken = append(taken, r.Name)
	}
	return nil
}

func checkURLs(flag string, urls []string) error {
	for i, text := range urls {
		err := checkURL(strings.TrimSpace(text))
		if err != nil && len(urls) > 1 {
			return fmt.Errorf("%s: number %d: %w", flag, i+1, err)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", flag, err)
		}
	}
	return nil
}

func (r *Receiver) complete(at string) error {
	r.Type = strings.ToLower(r.Type)
	switch {
	case r.Name == "":
		return fmt.Errorf("%s: this entry needs a name", at)
	case !receiverName.MatchString(r.Name), utf8.RuneCountInString(r.Name) > 63:
		return fmt.Errorf(
			"%s.name: want up to 63 letters, digits, spaces, dots, dashes and underscores, starting with a letter or digit",
			at,
		)
	case r.Type == "":
		return fmt.Errorf("%s: %s needs a type; %s", at, r.Name, settings.Suggest("", receiverTypes))
	case !slices.Contains(receiverTypes, r.Type):
		return fmt.Errorf("%s.type: unknown type %s; %s",
			at, settings.Quote(r.Type), settings.Suggest(r.Type, receiverTypes))
	}
	err := cmp.Or(
		completeSecret(at+".url", &r.URL, &r.URLFile, checkURL),
		completeSecret(at+".token", &r.Token, &r.TokenFile, checkToken),
	)
	switch {
	case err != nil:
		return err
	case r.Type != notify.TypePagerDuty && r.URL == "":
		return fmt.Errorf("%s: %s needs a url or a url-file", at, r.Name)
	case r.Type == notify.TypePagerDuty && r.Token == "":
		return fmt.Errorf("%s: %s needs a routing-key or a routing-key-file", at, r.Name)
	case r.Type == notify.TypeSlack && r.Token != "":
		return fmt.Errorf("%s: %s takes no token; the URL of Slack's incoming webhook is the secret", at, r.Name)
	}
	r.URL = normalizeURL(r.Type, r.URL)
	return nil
}

// normalizeURL trims a URL, and turns that of Alertmanager's alerts endpoint into its base URL.
func normalizeURL(receiverType, text string) string {
	text = strings.TrimSpace(text)
	if receiverType == notify.TypeAlertmanager {
		return strings.TrimSuffix(strings.TrimRight(text, "/"), "/api/v2/alerts")
	}
	return text
}

func (c *Config) allReceivers() []Receiver { return append(c.flagReceivers(), c.Receivers...) }

// flagReceivers makes a receiver of each distinct --webhook and --alertmanager.
func (c *Config) flagReceivers() []Receiver {
	var all []Receiver
	uses := map[string]int{}
	add := func(receiverType string, urls []string) {
		for _, text := range urls {
			r := Receiver{Type: receiverType, URL: normalizeURL(receiverType, text)}
			// The name leaves the password out. A weak one could be guessed
			// from the hash, and a change of password should not rename the receiver.
			if parsed, err := url.Parse(r.URL); err == nil {
				r.Name = derivedName(r, parsed.Redacted())
			}
			if !slices.Contains(all, r) {
				all = append(all, r)
				uses[r.Name]++
			}
		}
	}
	add(notify.TypeWebhook, c.Webhooks)
	add(notify.TypeAlertmanager, c.Alertmanagers)
	for i, r := range all {
		if uses[r.Name] > 1 { // only their passwords tell them apart
			all[i].Name = derivedName(r, r.URL)
		}
	}
	return all
}

// derivedName names a receiver that was given by a flag. The name does not depend on the
// order of the flags, as a receiver's undelivered notifications are stored under it.
func derivedName(r Receiver, identity string) string {
	sum := sha256.Sum256([]byte(identity))
	host := strings.Join(strings.FieldsFunc(hostOf(r.URL), func(r rune) bool {
		return strings.ContainsRune("[]:%", r)
	}), "-")
	return fmt.Sprintf("%s-%s-%x", r.Type, host, sum[:4])
}

func namesOf(receivers []Receiver) []string {
	names := make([]string, len(receivers))
	for i, r := range receivers {
		names[i] = r.Name
	}
	return names
}

// notifySettings returns the dispatcher's settings. c must have been completed.
func (c Config) notifySettings() notify.Settings {
	s := notify.Settings{
		Repeat:            c.RepeatInterval,
		ExternalURL:       c.ExternalURL,
		HeartbeatURL:      c.HeartbeatURL,
		HeartbeatInterval: c.HeartbeatInterval,
	}
	for _, r := range c.allReceivers() {
		s.Receivers = append(s.Receivers, notify.ReceiverSettings{
			Name: r.Name, Type: r.Type, URL: r.URL, Token: r.Token,
		})
	}
	for _, r := range c.Routes {
		s.Routes = append(s.Routes, notify.Route{
			Receiver: r.Receiver, Severity: severities[r.Severity], Repeat: r.Repeat,
			Kinds: r.Kinds, Users: r.Users, Slices: r.Slices,
		})
	}
	return s
}
