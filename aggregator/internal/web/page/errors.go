package page

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/fleetmon/fleetmon/aggregator/internal/history/db"
	"github.com/fleetmon/fleetmon/aggregator/internal/history/part"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/pagelink"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
)

// errorBody says why a page cannot be shown, and where to go instead.
type errorBody struct {
	Why, Hint string
	// OtherTimes lead to this page at another time, and Choices to other pages.
	OtherTimes, Choices []namedLink
}

const maxChoices = 24

var hints = map[string]string{
	"slice": "A slice appears once one of its hosts has reported. " +
		"It is removed 24 hours after it stopped, was preempted or was lost.",
	"host": "A host appears once it has reported. It is removed when it is replaced or forgotten, or with its slice.",
	"run": "Jobs are kept for 400 days by default. " +
		"An aggregator without --data-dir or peers forgets them when it restarts.",
	"incident": "Incidents are kept for 400 days by default. " +
		"An aggregator without --data-dir or peers forgets them when it restarts.",
}

// unknownPathError is the error for a path that is not a page.
type unknownPathError string

func (e unknownPathError) Error() string {
	return fmt.Sprintf("there is no page at %q", "/"+plaintext.Clip(string(e), 100))
}

func (*site) unknownPath(p *pageData) error { return unknownPathError(p.Here.Path) }

// describe returns the title and the status of the page for an error.
func describe(err error) (title string, status int) {
	name, isName := errors.AsType[*query.NameError](err)
	switch {
	case errors.Is(err, errCatchingUp):
		return "Starting", http.StatusServiceUnavailable
	case isName && name.Ambiguous:
		return "Which one?", http.StatusNotFound
	case isName, is[unknownPathError](err):
		return "Not found", http.StatusNotFound
	case is[notThereError](err):
		return "Not there at that time", http.StatusNotFound
	case is[gapError](err):
		return "A gap in the history", http.StatusNotFound
	case is[part.NotKeptError](err):
		return "Not in the history", http.StatusNotFound
	case is[*db.Error](err), errors.Is(err, db.ErrTooSlow):
		return "The history cannot be read", http.StatusInternalServerError
	default:
		return "Something is wrong with this link", http.StatusBadRequest
	}
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// showError turns p into an error page, with links to what the user may have meant.
func (s *site) showError(p *pageData, err error) {
	body := &errorBody{Why: sentence(err.Error())}
	p.template, p.Body, p.Crumbs = "error", body, nil
	p.Title, p.status = describe(err)
	if p.status == http.StatusInternalServerError {
		body.Hint = "Live pages and notifications still work."
	}
	switch {
	case errors.Is(err, errCatchingUp):
	case p.Past != nil:
		s.offerInPast(p, body, err)
	case s.read(p, noScreen) == nil: // or else the viewer has left
		s.offerInPresent(p, body, err)
	}
}

func (b *errorBody) offer(name string, link pagelink.Address) {
	if len(b.Choices) < maxChoices {
		b.Choices = append(b.Choices, namedLink{name, link})
	}
}

func (b *errorBody) offerSlices(p *pageData) {
	for _, line := range p.Snapshot.GetSlices() {
		link := pagelink.Slice(line.GetSlice().GetName())
		if p.Past != nil {
			link = link.AtTimeOf(p.Here)
		}
		b.offer(line.GetSlice().GetName(), link)
	}
}

func (s *site) offerInPresent(p *pageData, body *errorBody, err error) {
	if p.rewinding && p.status == http.StatusBadRequest {
		body.OtherTimes = []namedLink{{"Back to now", p.Present()}}
		// This keeps the field in which the time was typed. An address that is bad in other ways too goes without.
		_, _ = s.addTimeline(p, subject{})
	}
	name, isName := errors.AsType[*query.NameError](err)
	if isName && name.Ambiguous {
		summaries := s.summarize(p, name)
		for _, choice := range name.Choices {
			body.offer(cmp.Or(summaries[choice], choice), linkTo(name.Noun, choice))
		}
		return
	}
	var found suggestions
	if isName {
		body.Hint, found = hints[name.Noun], s.findSuggestions(p)
	}
	// A machine that was replaced has its successor's name, which is still in the fleet.
	if !found.lastSeen.IsZero() && name.Hint == "" {
		p.Title, body.Why = "Removed", p.subject().name()+" was removed from the fleet."
		body.OtherTimes = append(body.OtherTimes, lastSeenLink(p.Here, found.lastSeen))
	}
	switch {
	case len(found.runs) > 0:
		for _, r := range found.runs {
			body.offer(runLine(r), pagelink.Run(r.GetId()))
		}
	case p.Here.Path == "incident":
		for _, in := range slices.Concat(p.Snapshot.GetIncidents(), found.incidents) {
			body.offer(incidentLine(in), pagelink.Incident(in.GetId()))
		}
	default:
		body.offerSlices(p)
	}
}

func (s *site) offerInPast(p *pageData, body *errorBody, err error) {
	if gap, isGap := errors.AsType[gapError](err); isGap {
		body.Hint = "This aggregator was not running, or could not write its history."
		body.OtherTimes = []namedLink{{"The last view before the gap", p.Here.At(gap.before)}}
		if !gap.after.IsZero() {
			body.OtherTimes = append(body.OtherTimes, namedLink{"The first view after it", p.Here.At(gap.after)})
		}
	}
	if is[notThereError](err) {
		if at := s.findSuggestions(p).lastSeen; !at.IsZero() && at.Before(p.Past.At) {
			body.OtherTimes = []namedLink{lastSeenLink(p.Here, at)}
		}
		body.offerSlices(p)
	}
	if name, isName := errors.AsType[*query.NameError](err); isName && name.Ambiguous {
		for _, choice := range name.Choices {
			body.offer(choice, linkTo(name.Noun, choice).AtTimeOf(p.Here))
		}
	}
}

func linkTo(noun, name string) pagelink.Address {
	switch noun {
	case "slice":
		return pagelink.Slice(name)
	case "host":
		return pagelink.Host("", name, "")
	case "run":
		return pagelink.Run(name)
	default:
		return pagelink.Incident(name)
	}
}
