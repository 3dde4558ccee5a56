package top

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/timeline"
)

// banner draws the bar above a view of the past. On a narrow screen it takes more lines, and leaves nothing out.
func (s Screen) banner() []string {
	if s.past() == nil {
		return nil
	}
	past := proto.CloneOf(s.past())
	past.Now = timestamppb.New(s.present())
	words := timeline.NewBanner(past, s.zone())
	if s.printed {
		return []string{theme.Selected("PAST  " + words.String())}
	}
	lines := widget.Flow(s.Width, "PAST", words.Time, words.Ago, words.Simulated)
	last := len(lines) - 1
	lines[last] = widget.LeftRight(lines[last], s.destination(), s.Width)
	for i, line := range lines {
		lines[i] = theme.Notice(theme.Selected(widget.Pad(line, s.Width)))
	}
	return lines
}

// destination says which time is loading, or else how to leave the past.
func (s Screen) destination() string {
	switch {
	case !s.changingTime():
		return "n returns to now"
	case s.At.IsZero():
		return "returning to now…"
	default:
		return "going to " + s.At.In(s.zone()).Format("Jan 2 "+time.TimeOnly) + "…"
	}
}

// gap stands in for the fleet at a time of which nothing was recorded.
func (s Screen) gap() []string {
	until := "now"
	if end := s.past().GetGapEnd(); end != nil {
		until = s.timeInFull(end.AsTime())
	}
	text := "Nothing was recorded from " + s.timeInFull(s.past().GetGapStart().AsTime()) + " until " + until
	lines := append([]string{""}, s.sentence(theme.Warning, text)...)
	if s.printed {
		return lines
	}
	return append(lines, widget.Flow(s.Width, hint(",", "goes to before the gap"), hint(".", "goes to after it"))...)
}

// sentence wraps a text to the screen's width, and colours it.
func (s Screen) sentence(style widget.Style, text string) []string {
	if text == "" {
		return nil
	}
	if s.printed {
		return []string{style(text)}
	}
	lines := widget.Wrap("", text, s.Width, min(3, s.Height/6))
	for i, line := range lines {
		lines[i] = style(line)
	}
	return lines
}
