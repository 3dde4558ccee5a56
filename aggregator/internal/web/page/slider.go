package page

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/history/part"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/drawing"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/pagelink"
	"github.com/fleetmon/fleetmon/internal/present/timeline"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// sliderStops is how many links make up the slider for a browser without JavaScript.
const sliderStops = 24

// slider is the control that moves a page through time.
type slider struct {
	// Min, Max, Value and Notch are in Unix seconds.
	Min, Max, Value, Notch int64
	// ValueText is the value in words.
	ValueText string
	// Base is the address to which the script adds the time. Present is the live page.
	Base, Present pagelink.Address
	// EndsNow says that the slider's right end is the live page.
	EndsNow bool

	Thumb drawing.Percent
	// NotKept is the part of the slider before the history begins.
	NotKept drawing.Percent
	Ticks   []tick
	Marks   []bar
	Stops   []stop
	Buttons []stepButton
	Spans   []filterLink
}

// tick is a label on a time axis. A minor one is left out on a narrow screen.
type tick struct {
	X     drawing.Percent
	Label string
	Minor bool
}

// stop is a part of a time axis that links to its time.
type stop struct {
	drawing.Extent
	URL, Details string
}

// stepButton leads to another time. Its URL is empty if there is no such time.
type stepButton struct{ ID, Text, Title, URL string }

func newTicks(axis drawing.Axis) (ticks []tick) {
	all := timeline.Ticks(axis.Since, axis.Until, 10, time.UTC)
	// Where there are times of day, keep the dates among them.
	first := max(0, slices.IndexFunc(all, func(t timeline.Tick) bool { return t.Time.Equal(t.Time.Truncate(day)) }))
	for i, t := range all {
		// A label is centred on its tick, and would be cut off at either end.
		if x := axis.X(t.Time); x > 5 && x < 95 {
			ticks = append(ticks, tick{x, t.Label, len(all) > 5 && (i-first)%2 != 0})
		}
	}
	return ticks
}

func (p *pageData) newSlider(w window, r record) *slider {
	now := p.now()
	s := &slider{
		Min: w.Since.Unix(), Max: w.Until.Unix(), Value: w.Until.Unix(), Notch: int64(w.notch.Seconds()),
		ValueText: "now", Thumb: 100, EndsNow: w.endsNow,
		Base: p.pinned(w), Present: p.Present(), Ticks: newTicks(w.Axis), Spans: p.spanLinks(w.span),
	}
	at := p.at()
	if p.Past != nil {
		s.Value, s.ValueText, s.Thumb = at.Unix(), p.Past.Banner.Time, w.X(at)
		if earliest := p.Past.GetEarliest(); earliest != nil {
			s.NotKept = w.X(earliest.AsTime())
		}
	}
	for _, in := range worstLast(r.incidents) {
		start, end := in.GetStartedAt().AsTime(), endOf(in, now)
		// A mere notice can stay open for weeks, and would hide the track.
		if isNotice(in) {
			end = start
		}
		if !end.Before(w.Since) {
			s.Marks = append(s.Marks, bar{Extent: w.Extent(start, end, thinnestBar), swatch: severitySwatch(in)})
		}
	}
	width := w.length / sliderStops
	for from := w.Since; from.Before(w.Until); from = from.Add(width) {
		middle := from.Add(width / 2).Truncate(w.notch)
		s.Stops = append(s.Stops, stop{w.Extent(from, from.Add(width), 0), s.linkTo(middle, now), utc(middle)})
	}
	s.addButtons(p, at, slices.Concat(r.incidents, r.nearby))
	return s
}

func isNotice(in *fleetv1.Incident) bool { return in.GetSeverity() < fleetv1.Severity_SEVERITY_WARNING }

// worstLast chooses the incidents to mark, and sorts them so that the most severe are drawn on top.
func worstLast(incidents []*fleetv1.Incident) []*fleetv1.Incident {
	if len(incidents) > maxMarks { // to mark only some of the notices would suggest that there were no others
		incidents = slices.DeleteFunc(slices.Clone(incidents), isNotice)
	}
	sorted := slices.SortedStableFunc(slices.Values(incidents), func(a, b *fleetv1.Incident) int {
		return cmp.Compare(a.GetSeverity(), b.GetSeverity())
	})
	return sorted[max(0, len(sorted)-maxMarks):]
}

// linkTo returns the address of a time, which is the live page from the present on. It returns "" for the zero time.
func (s *slider) linkTo(t, now time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case t.Before(now):
		return s.Base.At(t).String()
	default:
		return s.Present.String()
	}
}

func (s *slider) addButtons(p *pageData, at time.Time, incidents []*fleetv1.Incident) {
	now := p.now()
	smallest, smallestName := part.SampleInterval, "10s"
	if p.Past != nil && time.Duration(p.Past.GetStepSeconds())*time.Second > smallest {
		smallest, smallestName = time.Minute, "1m"
	}
	step := func(by time.Duration) time.Time {
		if p.Past == nil && by > 0 {
			return time.Time{}
		}
		return at.Add(by)
	}
	previous, next := p.nearestIncidents(at, incidents)
	s.Buttons = []stepButton{
		{"previous-incident", "‹ incident", "Previous incident", s.linkTo(previous, now)},
		{"back-long", "−1h", "Back 1h", s.linkTo(step(-time.Hour), now)},
		{"back-medium", "−5m", "Back 5m", s.linkTo(step(-5*time.Minute), now)},
		{"back-short", "−" + smallestName, "Back " + smallestName, s.linkTo(step(-smallest), now)},
		{"forward-short", "+" + smallestName, "Forward " + smallestName, s.linkTo(step(smallest), now)},
		{"forward-medium", "+5m", "Forward 5m", s.linkTo(step(5*time.Minute), now)},
		{"forward-long", "+1h", "Forward 1h", s.linkTo(step(time.Hour), now)},
		{"next-incident", "incident ›", "Next incident", s.linkTo(next, now)},
	}
}

// nearestIncidents returns the times before and after at that show an incident as it opened. Either is zero if there
// is none. On the page of a slice or host, only its own count.
func (p *pageData) nearestIncidents(at time.Time, known []*fleetv1.Incident) (previous, next time.Time) {
	if p.subject() == (subject{}) && p.Past != nil && p.Past.Past != nil {
		return shownAt(p.Past.GetPreviousIncident()), shownAt(p.Past.GetNextIncident())
	}
	for _, in := range known {
		switch t := justAfter(in.GetStartedAt()); {
		case t.Before(at) && t.After(previous):
			previous = t
		case t.After(at) && p.Past != nil && (next.IsZero() || t.Before(next)):
			next = t
		}
	}
	return previous, next
}
