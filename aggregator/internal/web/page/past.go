package page

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/aggregator/internal/web/pagelink"
	"github.com/fleetmon/fleetmon/internal/present/timeline"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/text/timespec"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// pastView marks a page that was asked for a time in the past.
type pastView struct {
	// Past is nil if the history has no view of that time.
	*fleetv1.Past
	// At is the time that was asked for, and Now the aggregator's.
	At, Now time.Time
	Banner  timeline.Banner
	// MapOnly says that the rest of the page is not about one time.
	MapOnly bool
}

// warnings lists the problems that the aggregator had then.
func (v *pastView) warnings(overview *fleetv1.Overview) []string {
	if v.Past == nil || v.GetGapStart() != nil || overview.GetHearing() {
		return nil
	}
	return []string{viewmodel.PastNoNATSWarning}
}

// redirect is the error of a page that has a better address.
type redirect struct{ to pagelink.Address }

func (r redirect) Error() string { return "see " + r.to.String() }

// send keeps the address relative, which http.Redirect would not.
func (r redirect) send(w http.ResponseWriter) {
	w.Header().Set("Location", r.to.String())
	w.WriteHeader(http.StatusFound)
}

// Present is the address of this page as it is now.
func (p *pageData) Present() pagelink.Address { return p.Here.With("at", "").With("until", "") }

// now is the aggregator's time.
func (p *pageData) now() time.Time {
	if p.Past != nil {
		return p.Past.Now
	}
	return p.Snapshot.GetOverview().GetTime().AsTime()
}

// at is the time that the page is about.
func (p *pageData) at() time.Time {
	if p.Past != nil {
		return p.Past.At
	}
	return p.now()
}

// rewindable serves a page by live, or by past if its address has a time.
func (s *site) rewindable(live, past func(*pageData) error) func(*pageData) error {
	return func(p *pageData) error {
		if p.param("at") == "" {
			return live(p)
		}
		p.rewinding = true
		if err := s.enterPast(p); err != nil {
			return err
		}
		return past(p)
	}
}

// enterPast sets p.Past. It redirects any other spelling of the time to the one that means the same tomorrow, so that
// the address can be shared.
func (s *site) enterPast(p *pageData) error {
	p.Refresh = 0
	text := p.param("at")
	if text == "now" {
		return redirect{p.Present()}
	}
	if text == lastSeen {
		return s.redirectToLastSeen(p)
	}
	now := s.Frames.Now().UTC()
	at, err := timespec.Parse(text, now)
	if err != nil {
		return fmt.Errorf("the time %w", err)
	}
	if at.After(now) {
		return fmt.Errorf("%s is in the future: it is now %s", utc(at.Time), utc(now))
	}
	if exact := p.Here.At(at.Time); exact.Query.Get("at") != text {
		return redirect{exact}
	}
	asked := &fleetv1.Past{Time: timestamppb.New(at.Time), Now: timestamppb.New(now)}
	p.Past = &pastView{At: at.UTC(), Now: now, Banner: timeline.NewBanner(asked, time.UTC)}
	return nil
}

// notThereError says that a slice or host was not in the fleet at the time that a page shows.
type notThereError string

func (e notThereError) Error() string { return string(e) }

// gapError says that nothing was recorded at the time that a page shows. It holds the times of the views on either
// side. after is zero if the gap lasts until now.
type gapError struct{ before, after time.Time }

func (e gapError) Error() string {
	if e.after.IsZero() {
		return "nothing has been recorded since " + utc(e.before)
	}
	return fmt.Sprintf("nothing was recorded between %s and %s", utc(e.before), utc(e.after))
}

// readPast is read for a page of the past.
func (s *site) readPast(p *pageData, request *fleetv1.WatchScreenRequest) error {
	request.At = timestamppb.New(p.Past.At)
	frame, err := s.History.Screen(p.ctx, request)
	if err != nil {
		return err
	}
	p.Snapshot = viewmodel.New(frame)
	p.Past.Past = frame.GetOverview().GetPast()
	p.Past.Banner = timeline.NewBanner(p.Past.Past, time.UTC)
	if start := p.Past.GetGapStart(); start != nil {
		return gapError{shownAt(start), shownAt(p.Past.GetGapEnd())}
	}
	p.Notes = append(p.Notes, p.Past.GetNotes()...)
	if why := frame.GetNotFound(); why != "" {
		return notThereError(why)
	}
	return nil
}

// readPastWithTimeline is readPast for a page with a slider. The page gets its slider also if there is no view, so
// that the reader can move on to a time that has one.
func (s *site) readPastWithTimeline(p *pageData, of subject, instance string) error {
	err := s.readPast(p, &fleetv1.WatchScreenRequest{Slice: of.slice, Host: of.host, InstanceId: instance})
	_, timelineErr := s.addTimeline(p, of)
	return cmp.Or(err, timelineErr)
}

func (s *site) pastFleet(p *pageData) error {
	if err := s.readPastWithTimeline(p, subject{}, ""); err != nil {
		return err
	}
	return p.showFleet(nil, s.pastRuns(p, ""))
}

func (s *site) pastHost(p *pageData) error {
	of := p.subject()
	if of.host == "" {
		return errNoHostName
	}
	if of.slice == "" {
		request := &fleetv1.GetSeriesRequest{Name: of.host, Host: true, Until: timestamppb.New(p.Past.At)}
		series, err := s.History.Series(p.ctx, request)
		if err != nil {
			return err
		}
		of = subject{series.GetSlice(), series.GetHost()}
	}
	if err := s.readPastWithTimeline(p, of, p.param("instance")); err != nil {
		return err
	}
	if p.Snapshot.SheetHost() == nil {
		return notThereError("the history has nothing of " + of.host)
	}
	return p.showHost(hostAccess{})
}
