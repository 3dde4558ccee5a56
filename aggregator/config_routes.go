package aggregator

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/fleetmon/fleetmon/aggregator/internal/notify"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/event"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/internal/config/settings"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Route sends a receiver the incidents and events that match all its fields that are set. A receiver
// that no route names gets every incident of its default severity or above.
type Route struct {
	// Receiver is a receiver's name.
	Receiver string
	// Severity is the lowest that matches: info, warning or critical. The default is
	// critical for PagerDuty, and warning for the others.
	Severity string
	// Kinds lists kinds of incident, such as ChipDead, and of event, such as JobEnded. An event is
	// sent only if its kind is listed, and whatever Severity says.
	Kinds []string
	// Users lists the names of users, or patterns for them. An incident or event matches if it concerns any of them.
	Users []string
	// Slices lists patterns for a slice's name, as path.Match reads them.
	Slices []string
	// Repeat takes the place of Config.RepeatInterval.
	Repeat time.Duration
}

var severities = map[string]fleetv1.Severity{
	"info":     fleetv1.Severity_SEVERITY_INFO,
	"warning":  fleetv1.Severity_SEVERITY_WARNING,
	"critical": fleetv1.Severity_SEVERITY_CRITICAL,
}

func (c *Config) completeRoutes() error {
	all := c.allReceivers()
	receivers := namesOf(all)
	c.Routes = slices.Clone(c.Routes)
	for i := range c.Routes {
		r := &c.Routes[i]
		at := fmt.Sprintf("routes[%d]", i)
		if err := r.complete(at, receivers); err != nil {
			return err
		}
		lowest := cmp.Or(r.Severity, defaultSeverity(all[slices.Index(receivers, r.Receiver)]))
		for _, kind := range r.Kinds {
			if highest := incident.TraitsOf(kind).Severity; highest < severities[lowest] && !event.IsKind(kind) {
				return fmt.Errorf(
					"%s.kinds: %s is never %s, so this route would not send it; set severity: %s",
					at,
					kind,
					lowest,
					vocab.Word(highest),
				)
			}
		}
	}
	return nil
}

func defaultSeverity(r Receiver) string { return vocab.Word(notify.DefaultSeverity(r.Type)) }

func (r *Route) complete(at string, receivers []string) error {
	r.Severity = strings.ToLower(r.Severity)
	r.Kinds = trimmed(r.Kinds)
	r.Slices = trimmed(r.Slices)
	r.Users = trimmed(r.Users)
	_, isSeverity := severities[r.Severity]
	switch {
	case r.Receiver == "":
		return fmt.Errorf("%s: this entry needs a receiver", at)
	case len(receivers) == 0:
		return fmt.Errorf("%s.receiver: there are no receivers", at)
	case !slices.Contains(receivers, r.Receiver):
		return fmt.Errorf(
			"%s.receiver: unknown receiver %s; %s",
			at,
			settings.Quote(r.Receiver),
			settings.Suggest(r.Receiver, receivers),
		)
	case r.Severity != "" && !isSeverity:
		return fmt.Errorf(
			"%s.severity: unknown severity %s; %s",
			at,
			settings.Quote(r.Severity),
			settings.Suggest(r.Severity, slices.Sorted(maps.Keys(severities))),
		)
	case r.Repeat < 0:
		return fmt.Errorf("%s.repeat: %s is negative", at, r.Repeat)
	}
	kinds := slices.Concat(incident.KindNames(), event.KindNames())
	for i, kind := range r.Kinds {
		known := slices.IndexFunc(kinds, func(name string) bool { return strings.EqualFold(name, kind) })
		if known < 0 {
			return fmt.Errorf("%s.kinds: unknown kind %s; %s", at, settings.Quote(kind), settings.Suggest(kind, kinds))
		}
		r.Kinds[i] = kinds[known]
	}
	return cmp.Or(checkSlicePatterns(at, r.Slices), r.checkUsers(at))
}

func checkSlicePatterns(at string, patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return fmt.Errorf("%s.slices: %s is not a pattern such as train-* or pod-[0-3]",
				at, settings.Quote(pattern))
		}
	}
	return nil
}

// kindsWithoutUsers are those that concern no job.
var kindsWithoutUsers = []string{
	incident.MonitorBlind, incident.ActionSuspended, incident.ActionFailed, event.LimitReached, event.ActionResumed,
}

func (r *Route) checkUsers(at string) error {
	for _, pattern := range r.Users {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return fmt.Errorf("%s.users: %s is not a user's name, or a pattern such as ml-*",
				at, settings.Quote(pattern))
		}
		if strings.ContainsFunc(pattern, unicode.IsSpace) {
			return fmt.Errorf("%s.users: %s has a space; put commas between users, as in [ada, bo]",
				at, settings.Quote(pattern))
		}
	}
	for _, kind := range r.Kinds {
		if len(r.Users) > 0 && slices.Contains(kindsWithoutUsers, kind) {
			const format = "%s.kinds: %s has no user, so a route with users would not send it; give it a route of its own"
			return fmt.Errorf(format, at, kind)
		}
	}
	return nil
}

// trimmed returns a copy without the spaces that "a, b" leaves.
func trimmed(list []string) []string {
	list = slices.Clone(list)
	for i := range list {
		list[i] = strings.TrimSpace(list[i])
	}
	return list
}
