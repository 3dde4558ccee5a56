package top

import (
	"slices"

	prometheus "github.com/prometheus/common/model"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
)

func hint(key, meaning string) string { return theme.Strong(key) + " " + theme.Faint(meaning) }

// footer draws the hints for the keys. A tall screen has one line for the selection's keys, and one for the rest.
func (s Screen) footer() []string {
	var line string
	switch {
	case s.dialog != nil:
		return []string{s.dialog.hints()}
	case s.reader != nil:
		return []string{widget.Fit(s.Width, hint("esc", "close"), hint("↑ ↓ PgUp PgDn", "scroll"), hint("y", "copy"))}
	case s.prompt.kind != noPrompt:
		line = s.promptLine()
	case s.Height >= tallScreen:
		line = s.withHelpAndQuit(slices.Concat(s.timeHints(), listHints()))
	case s.past() != nil:
		line = s.withHelpAndQuit(slices.Concat(s.timeHints(), s.subjectHints(), listHints()))
	default:
		line = s.withHelpAndQuit(slices.Concat(s.subjectHints(), listHints(), s.timeHints()))
	}
	if s.Height >= tallScreen {
		return []string{widget.Fit(s.Width, s.subjectHints()...), line}
	}
	return []string{line}
}

// withHelpAndQuit draws as many hints as fit. Those for help and quit are kept at any width.
func (s Screen) withHelpAndQuit(hints []string) string {
	always := widget.Join(hint("?", "help"), hint("q", "quit"))
	rest := widget.Fit(s.Width-widget.LineWidth(always)-2, hints...)
	if line := widget.LeftRight(rest, always, s.Width); line != rest {
		return line
	}
	return always
}

// subjectHints returns the hints for the keys that would do something with the selection, the most useful first.
func (s Screen) subjectHints() (hints []string) {
	add := func(applies bool, key, meaning string) {
		if applies {
			hints = append(hints, hint(key, meaning))
		}
	}
	sub, open := s.subject, s.openIncidents()
	mayChange, hasSlice := s.whyNoChanges() == "", sub.slice != ""
	isUnacknowledged := func(in incident) bool { return !isAcknowledged(in) }

	add(s.View == UsageView, "b", "group by")
	add(hasSlice, "enter", s.enterHint())
	add(hasSlice, "w", "why")
	add(mayChange && slices.ContainsFunc(open, isUnacknowledged), "a", "ack")
	add(mayChange && slices.ContainsFunc(open, isAcknowledged), "u", "unack")
	add(mayChange && slices.ContainsFunc(open, incident.GetSilenced), "E", "end silence")
	add(mayChange && (sub.isIncident && len(open) > 0 || !sub.isIncident && hasSlice), "S", "silence")
	add(mayChange && s.Clusters[sub.cluster].slice(sub.slice).GetSlice().GetCordoned(), "U", "uncordon")
	add(mayChange && hasSlice, "C", "cordon")
	add(s.sshHost() != "", "x", "ssh")
	add(len(sub.incidents) > 0, "y", "ticket")
	add(s.View != SlicesView, "d", "details")
	add(s.Level > FleetLevel || len(s.backStack) > 0, "esc", "back")
	return hints
}

func (s Screen) enterHint() string {
	switch {
	case s.View == SlicesView:
		return [levels]string{"slice", "host", "chip", "go"}[s.Level]
	case s.subject.host() != "":
		return "host"
	default:
		return "slice"
	}
}

func listHints() []string {
	return []string{
		hint("/", "filter"), hint("s", "sort"), hint("f", "faults"), hint("v", "lower pane"), hint("c", "colour"),
		hint("z", "zoom"), hint("r", "reverse"),
	}
}

func (s Screen) timeHints() []string {
	if s.past() == nil {
		return []string{hint(",", "rewind"), hint("[", "last incident"), hint("p", "pause")}
	}
	return []string{
		hint("n", "now"), hint(", .", prometheus.Duration(s.recordStep()).String()), hint("[ ]", "incident"),
		hint("< >", "5m"), hint("{ }", "1h"), hint("t", "time"),
	}
}
