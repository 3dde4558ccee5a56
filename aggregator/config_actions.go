package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/action"
	"github.com/fleetmon/fleetmon/aggregator/internal/action/command"
	"github.com/fleetmon/fleetmon/aggregator/internal/action/runner"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/internal/config/settings"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/transport/kubeapi"
)

// Action is something that the aggregator does about an incident, at most once.
type Action struct {
	Name string
	// Kinds lists kinds of incident, and must not be empty.
	Kinds []string
	// Slices lists patterns for a slice's name, as path.Match reads them. Without any, all slices match.
	Slices []string
	// On is opened (the default), gone or resolved.
	On string
	// Command is a program and its arguments. Kubernetes is taint or condition. One of the two must be set.
	Command    []string
	Kubernetes string
	// Timeout is 10 minutes by default.
	Timeout time.Duration
	// Limit runs may start within Per, by default 3 within an hour. One more trips the breaker.
	Limit int
	Per   time.Duration
	// DryRun records what would run, and runs nothing.
	DryRun bool
}

// actionName also admits only what may follow the slash in the key of a Kubernetes taint.
var actionName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$`)

func (c *Config) completeActions() error {
	c.KubeURL = cmp.Or(strings.TrimSpace(c.KubeURL), kubeapi.URLInPod())
	c.KubeCreds = cmp.Or(c.KubeCreds, kubeapi.DefaultCreds)
	c.Actions = slices.Clone(c.Actions)
	for i := range c.Actions {
		a := &c.Actions[i]
		at := fmt.Sprintf("actions[%d]", i)
		err := cmp.Or(a.checkName(at, c.Actions[:i]), a.completeTrigger(at), a.completeEffect(at), a.completeLimits(at))
		if err != nil {
			return err
		}
		isHTTPS := checkURL(c.KubeURL) == nil && strings.HasPrefix(c.KubeURL, "https://")
		if a.Kubernetes != "" && c.KubeURL != "" && !isHTTPS {
			return errors.New("--kube-url: want a URL that starts with https://")
		}
	}
	return nil
}

func (a *Action) checkName(at string, earlier []Action) error {
	switch {
	case a.Name == "":
		return fmt.Errorf("%s: this entry needs a name", at)
	case !actionName.MatchString(a.Name):
		const format = "%s.name: %s is not up to 63 letters and digits, with - _ or . between them"
		return fmt.Errorf(format, at, settings.Quote(a.Name))
	case slices.ContainsFunc(earlier, func(other Action) bool { return strings.EqualFold(other.Name, a.Name) }):
		return fmt.Errorf("%s.name: another action is already named %s", at, a.Name)
	default:
		return nil
	}
}

// completeTrigger checks the keys that say when the action is due.
func (a *Action) completeTrigger(at string) error {
	a.Kinds = trimmed(a.Kinds)
	a.Slices = trimmed(a.Slices)
	if len(a.Kinds) == 0 {
		return fmt.Errorf("%s: this entry needs kinds, such as [SlicePreempted]", at)
	}
	kinds := incident.KindNames()
	for i, kind := range a.Kinds {
		known := slices.IndexFunc(kinds, func(name string) bool { return strings.EqualFold(name, kind) })
		if known < 0 {
			allowed := slices.DeleteFunc(kinds, func(name string) bool { return !action.CanActOn(name) })
			const format = "%s.kinds: %s is not a kind of incident; %s"
			return fmt.Errorf(format, at, settings.Quote(kind), settings.Suggest(kind, allowed))
		}
		a.Kinds[i] = kinds[known]
		if !action.CanActOn(kinds[known]) {
			return fmt.Errorf("%s.kinds: %s is about the monitor itself, and can only be sent to a receiver",
				at, kinds[known])
		}
	}
	a.On = cmp.Or(strings.ToLower(a.On), string(action.Opened))
	phases := []string{string(action.Opened), string(action.Gone), string(action.Resolved)}
	if !slices.Contains(phases, a.On) {
		return fmt.Errorf("%s.on: unknown phase %s; %s", at, settings.Quote(a.On), settings.Suggest(a.On, phases))
	}
	return checkSlicePatterns(at, a.Slices)
}

// completeEffect checks the keys that say what the action does.
func (a *Action) completeEffect(at string) error {
	a.Kubernetes = strings.ToLower(a.Kubernetes)
	marks := []string{string(action.Taint), string(action.Condition)}
	switch {
	case len(a.Command) == 0 && a.Kubernetes == "":
		return fmt.Errorf("%s: this entry needs a command, or kubernetes: taint or condition", at)
	case len(a.Command) > 0 && a.Kubernetes != "":
		return fmt.Errorf("%s.kubernetes: an action has either this or a command; write two actions", at)
	case len(a.Command) > 0:
		return a.completeCommand(at)
	case !slices.Contains(marks, a.Kubernetes):
		const format = "%s.kubernetes: unknown mark %s; %s"
		return fmt.Errorf(format, at, settings.Quote(a.Kubernetes), settings.Suggest(a.Kubernetes, marks))
	case a.On != string(action.Opened):
		const format = "%s.on: a %s is set when the incident opens, and comes off by itself; leave this out"
		return fmt.Errorf(format, at, a.Kubernetes)
	default:
		return nil
	}
}

// completeCommand finds the program. Its errors show no argument, as one may be a secret.
func (a *Action) completeCommand(at string) error {
	program, err := command.Find(a.Command[0])
	switch {
	case a.Command[0] == "":
		return fmt.Errorf("%s.command: the program's name is empty", at)
	case err != nil && strings.ContainsAny(a.Command[0], " \t\n"):
		return fmt.Errorf("%s.command: no shell splits this into words; write a list, such as [/usr/bin/tool, --flag]",
			at)
	case err != nil:
		return fmt.Errorf("%s.command: cannot run %q: %w", at, a.Command[0], err)
	}
	// As a script's text, after sh -c, a variable does get expanded.
	unexpanded := regexp.MustCompile(`\$\{?FLEET_ACTION_`).MatchString
	isScriptFlag := func(arg string) bool { return strings.HasPrefix(arg, "-") && strings.HasSuffix(arg, "c") }
	if i := slices.IndexFunc(a.Command, unexpanded); i > 0 && !slices.ContainsFunc(a.Command[:i], isScriptFlag) {
		return fmt.Errorf("%s.command: no shell expands a variable in an argument; read it in a script instead", at)
	}
	a.Command = append([]string{program}, a.Command[1:]...)
	return nil
}

func (a *Action) completeLimits(at string) error {
	a.Timeout = cmp.Or(a.Timeout, 10*time.Minute)
	a.Limit = cmp.Or(a.Limit, 3)
	a.Per = cmp.Or(a.Per, time.Hour)
	switch {
	case a.Timeout < 0 || a.Timeout > action.MaxTimeout:
		return fmt.Errorf("%s.timeout: want more than 0, and at most %s", at, vocab.Duration(action.MaxTimeout))
	case a.Limit < 0 || a.Limit > action.MaxLimit:
		return fmt.Errorf("%s.limit: want from 1 to %d; to run nothing, set dry-run: true", at, action.MaxLimit)
	case a.Per < time.Second || a.Per > action.MaxPer:
		return fmt.Errorf("%s.per: want from 1s to %s", at, vocab.Duration(action.MaxPer))
	default:
		return nil
	}
}

func (a Action) spec() action.Spec {
	return action.Spec{
		Name: a.Name, Kinds: a.Kinds, Slices: a.Slices, On: action.Phase(a.On), Command: a.Command,
		Mark: action.Mark(a.Kubernetes), Timeout: a.Timeout, Limit: a.Limit, Per: a.Per, DryRun: a.DryRun,
	}
}

func (c Config) actionSettings() runner.Settings {
	s := runner.Settings{Kubernetes: kubeapi.Server{URL: c.KubeURL, Creds: c.KubeCreds}}
	for _, a := range c.Actions {
		s.Actions = append(s.Actions, a.spec())
	}
	return s
}

// describe sums up a complete action in a line.
func (a Action) describe() string {
	limit := fmt.Sprintf("at most %d in %s", a.Limit, vocab.Duration(a.Per))
	if a.DryRun {
		limit = "as a dry run"
	}
	where := cmp.Or(strings.Join(a.Slices, ", "), "all slices")
	kinds := strings.Join(a.Kinds, " or ")
	return fmt.Sprintf("%s: %s, when %s is %s on %s, %s", a.Name, a.spec().Does(), kinds, a.On, where, limit)
}

// actionWarnings says what the actions lack. These are not errors, as a file is often checked apart from the unit or
// the pod that supplies them.
func (c Config) actionWarnings() (warnings []string) {
	acting := slices.DeleteFunc(slices.Clone(c.Actions), func(a Action) bool { return a.DryRun })
	if len(acting) > 0 && c.DataDir == "" {
		warnings = append(warnings, "no action can run without a --data-dir, in which it is recorded before it starts")
	}
	if c.KubeURL == "" && slices.ContainsFunc(acting, func(a Action) bool { return a.Kubernetes != "" }) {
		warnings = append(warnings, "outside a pod, a kubernetes action fails without a --kube-url")
	}
	return warnings
}

func (c Config) logActions() {
	for _, a := range c.Actions {
		c.Log.Info("an action is configured", "action", a.describe())
	}
	for _, warning := range c.actionWarnings() {
		c.Log.Warn(warning)
	}
}
