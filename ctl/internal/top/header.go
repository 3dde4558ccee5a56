package top

import (
	"fmt"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/ctl/internal/render/widget"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// connecting stands in for the whole screen until a cluster has answered.
func (s Screen) connecting() []string {
	lines := []string{theme.Strong("fleetmon") + "  connecting"}
	for i := range s.Clusters {
		if c := &s.Clusters[i]; c.StreamErr != nil {
			lines[0] = theme.Strong("fleetmon") + "  " + theme.Warning("cannot connect, still trying")
			lines = append(lines, widget.Wrap("", s.about(c, c.StreamErr.Error()), s.Width, 4)...)
		}
	}
	return lines
}

// header draws the fleet's totals, its load, the time and the tabs. A low screen has the load in short, or not at all.
func (s Screen) header() (p panel) {
	t, counted := s.totals()
	var dead, source string
	if t.Dead > 0 {
		dead = theme.Fault(fmt.Sprintf("%d dead", t.Dead))
	}
	hosts, chips := fmt.Sprintf("%d/%d hosts up", t.HostsUp, t.Hosts), fmt.Sprintf("%d/%d chips ok", t.OK, t.Chips)
	totals := widget.Join(s.badge(), hosts, chips, dead, s.coverage(counted))
	busy := fmt.Sprintf("%d busy", t.Busy)
	if !s.severalClusters() {
		source = theme.Faint(s.timeSource().frame().GetOverview().GetAggregator())
	}
	if s.Height < tallScreen {
		totals = widget.Fit(s.Width-widget.LineWidth(source)-2, totals, busy, fact("duty", t.Duty.In("%")))
	}
	p.add(widget.LeftRight(totals, source, s.Width))

	when := s.now().Format("15:04:05Z")
	switch {
	case s.Height >= tallScreen:
		if !s.printed && s.past() == nil {
			when += ", " + readout.Age(s.timeSource().Age) + " old"
		}
		load := widget.Fit(s.Width-len(when)-2, s.load(t.Duty, t.Memory), busy)
		p.add(widget.LeftRight(load, theme.Faint(when), s.Width))
		if !s.printed {
			p.addPanel(s.tabs(""))
		}
	case s.Height >= 12:
		p.addPanel(s.tabs(theme.Faint(when)))
	}
	return p
}

// badge starts the header with the program's name, or with why the screen is not updating.
func (s Screen) badge() string {
	switch c := s.timeSource(); {
	case s.past() != nil: // the banner stands in for it
		return ""
	case s.changingTime():
		return theme.Selected(" REWINDING ")
	case s.Paused:
		return theme.Selected(" PAUSED " + readout.Age(c.Age) + " ")
	case s.isSilent(c):
		return theme.Selected(" " + readout.Age(c.Age) + " OLD ")
	default:
		return theme.Strong("fleetmon")
	}
}

// totals sums the clusters that are up to date, and counts them. If none is, it sums what was last heard.
func (s Screen) totals() (totals viewmodel.Totals, counted int) {
	var current, all []*fleetv1.ScreenSlice
	for i := range s.Clusters {
		c := &s.Clusters[i]
		all = append(all, c.frame().GetSlices()...)
		if !s.isOutOfDate(c) && !c.inGap() {
			current = append(current, c.frame().GetSlices()...)
			counted++
		}
	}
	if counted == 0 {
		current = all
	}
	return viewmodel.New(&fleetv1.WatchScreenResponse{Slices: current}).Totals, counted
}

// coverage says how many clusters the totals are of, or how many aggregators of the only cluster are alive.
func (s Screen) coverage(counted int) string {
	overview := s.timeSource().frame().GetOverview()
	clusters := fmt.Sprintf("%d/%d clusters", counted, len(s.Clusters))
	switch {
	case s.severalClusters() && counted < len(s.Clusters):
		return theme.Warning(clusters)
	case s.severalClusters():
		return clusters
	case overview.GetMembersExpected() > 1:
		return fmt.Sprintf("%d/%d aggregators", overview.GetMembersAlive(), overview.GetMembersExpected())
	default:
		return ""
	}
}

func (s Screen) load(duty, memory readout.Reading) string {
	bar := func(r readout.Reading, style widget.Style) string {
		if !r.Known {
			return readout.Missing
		}
		return widget.Bar(r, s.barWidth(), style)
	}
	return widget.Join(fact("duty", bar(duty, theme.Good)), fact("memory", bar(memory, theme.Secondary)))
}

// tabs draws a tab for each view, with a note at the right. On a narrow screen only the current tab has its name.
func (s Screen) tabs(note string) (p panel) {
	const widthOfAll = 63
	var line string
	for view := range views {
		key, name := fmt.Sprintf(" %d ", int(view)+1), view.String()+" "
		var tab string
		switch {
		case view == s.View:
			tab = theme.Selected(key + name)
		case s.Width < widthOfAll:
			tab = theme.Strong(key)
		default:
			tab = theme.Strong(key) + name
		}
		click := func(s *Screen, _, _ int) {
			s.reader = nil
			s.switchTo(view)
		}
		p.clickAreas = append(p.clickAreas, clickArea{
			left:   widget.LineWidth(line),
			width:  widget.LineWidth(tab),
			height: 1,
			click:  click,
		})
		line += tab
	}
	p.add(widget.LeftRight(line, note, s.Width))
	return p
}
