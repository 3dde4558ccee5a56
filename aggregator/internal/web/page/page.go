// Package page serves the read-only web pages of the fleet, a slice, a host, an incident and the runs of jobs,
// as they are now or were in the past, and the sums of a week.
//
// A page gets the API's messages from a query.View under the engine's lock, and is laid out and
// written outside the lock. All text goes through html/template, and none is exempt from escaping.
// A live page reads the history in the background, so that a slow or damaged one cannot hold it up.
package page

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/fleetmon/fleetmon/aggregator/internal/frames"
	"github.com/fleetmon/fleetmon/aggregator/internal/history"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/aggregator/internal/web/pagelink"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/viewmodel"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Sources are where the pages get their data.
type Sources struct {
	Frames *frames.Source
	// History has the past. It takes the engine's lock itself, so it must not be called while a query.View is valid.
	History *history.History
	Cluster interface {
		Ready() bool
		Count() (expected, alive int)
	}
	Receivers interface {
		Failing() []string
		PagingProblem(fleet []fleet.SliceKey) string
	}
}

type site struct {
	Sources
	historyCaches
}

// Handler serves the pages and their files.
func Handler(sources Sources) http.Handler { return newSite(sources).handler() }

func newSite(sources Sources) *site {
	s := &site{Sources: sources}
	s.grace, s.listWait = detailsGrace, listWait
	return s
}

func (s *site) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.serve(s.rewindable(s.fleet, s.pastFleet)))
	mux.Handle("GET /slice", s.serve(s.rewindable(s.slice, s.pastSlice)))
	mux.Handle("GET /host", s.serve(s.rewindable(s.host, s.pastHost)))
	mux.Handle("GET /incident", s.serve(s.incident))
	mux.Handle("GET /incidents", s.serve(s.searchIncidents))
	mux.Handle("GET /history", s.serve(s.chartPage))
	mux.Handle("GET /week", s.serve(s.week))
	mux.Handle("GET /jobs", s.serve(s.runs))
	mux.Handle("GET /job", s.serve(s.run))
	mux.Handle("GET /", s.serve(s.unknownPath))
	serveAssets(mux)
	return gzhttp.GzipHandler(mux)
}

// pageData is what every template is executed with.
type pageData struct {
	ctx      context.Context // of its request
	template string
	status   int

	Title  string
	Crumbs []namedLink
	// Here is this page's address. Root is the relative path from it to the home page.
	Here pagelink.Address
	Root string
	// All lifts the limits on the lengths of lists.
	All      bool
	Snapshot *viewmodel.Snapshot
	Body     any
	// Notes say what the page lacks, or that it is simulated.
	Notes []string

	// Refresh is how often the browser asks for the page again. It is 0 for never.
	Refresh time.Duration
	// rewinding says that a page with a slider was asked for a time, which may be a bad one.
	rewinding bool
	// Past is set on a page of the past. Slider, Chart and Ended are set on the pages that have them.
	Past   *pastView
	Slider *slider
	Chart  *chart
	Ended  endedIncidents
}

const (
	liveRefresh = 2 * time.Second
	// slowRefresh is for a page that reads the history.
	slowRefresh = time.Minute
)

func (p *pageData) query() url.Values { return p.Here.Query }

// param returns one value of the page's address, cut to a length that a message can repeat.
func (p *pageData) param(key string) string { return plaintext.Clip(p.query().Get(key), 1000) }

// word matches a run of letters and digits.
var word = regexp.MustCompile(`[\pL\pN]+`)

// id returns the id in the page's address, without the spaces, brackets and words that were pasted along with it. It
// is the longest word of hex digits, so that the 5 of a host's name is not taken for the start of another id.
func (p *pageData) id() string {
	pasted := strings.TrimSpace(p.param("id"))
	var id string
	for _, w := range word.FindAllString(pasted, -1) {
		if len(w) > len(id) && strings.Trim(w, "0123456789abcdefABCDEF") == "" {
			id = w
		}
	}
	return cmp.Or(id, pasted)
}

var errCatchingUp = errors.New("this aggregator has just started, and is catching up with the others")

// awaitReady waits up to 2 s for the aggregator to catch up with its peers, which is enough for most starts. Before
// that, a page could show a fleet without its incidents.
func (s *site) awaitReady() bool {
	for deadline := time.Now().Add(2 * time.Second); !s.Cluster.Ready(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// maxAddressBytes bounds a page's path and query, which many of its links repeat.
const maxAddressBytes = 8 << 10

func (s *site) serve(fill func(*pageData) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if len(r.URL.RequestURI()) > maxAddressBytes {
			http.Error(w, fmt.Sprintf("This address is longer than %d bytes.", maxAddressBytes), http.StatusRequestURITooLong)
			return
		}
		path := strings.TrimPrefix(r.URL.EscapedPath(), "/")
		p := &pageData{
			ctx: r.Context(), status: http.StatusOK, Here: pagelink.Address{Path: path, Query: r.URL.Query()},
			Root: "./" + strings.Repeat("../", strings.Count(path, "/")), All: r.URL.Query().Has("all"),
			Refresh: liveRefresh,
		}
		err := errCatchingUp
		ready := s.awaitReady()
		if ready {
			err = fill(p)
		}
		if better, ok := errors.AsType[redirect](err); ok {
			better.send(w)
			return
		}
		if err != nil {
			s.showError(p, err)
		}
		if p.ctx.Err() != nil {
			return
		}
		var html bytes.Buffer
		if err := p.render(&html); err != nil {
			http.Error(w, "fleetmon could not draw this page: "+err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(p.status)
		_, _ = html.WriteTo(w) // the viewer may have left
	}
}

// noScreen is what a page asks of read if it shows no slice or host.
func noScreen(query.View) (*fleetv1.WatchScreenRequest, error) { return nil, nil }

// read sets p.Snapshot. ask returns which slice or host to show, and may read whatever else the page needs from the
// same view.
func (s *site) read(p *pageData, ask func(query.View) (*fleetv1.WatchScreenRequest, error)) error {
	screen, err := s.Frames.ChooseScreen(p.ctx, ask)
	if err != nil {
		return err
	}
	frame := screen.Message()
	expected, alive := s.Cluster.Count()
	frame.Overview.MembersExpected, frame.Overview.MembersAlive = uint32(expected), uint32(alive)
	frame.Overview.FailingReceivers = s.Receivers.Failing()
	frame.Overview.PagingProblem = s.Receivers.PagingProblem(screen.SliceKeys)
	p.Snapshot = viewmodel.New(frame)
	return nil
}

// Warnings lists the aggregator's own problems.
func (p *pageData) Warnings() []string {
	if p.Snapshot == nil {
		return nil
	}
	if p.Past != nil {
		return p.Past.warnings(p.Snapshot.GetOverview())
	}
	warnings := viewmodel.Warnings(p.Snapshot.GetOverview())
	if !p.Snapshot.GetOverview().GetHearing() {
		return append([]string{viewmodel.NoNATSWarning}, warnings...)
	}
	return warnings
}

// truncatedList is the first rows of a list that may be longer.
type truncatedList[T any] struct {
	Rows  []T
	Total int
	// ShowAllURL is the page with the full list. It is empty if Rows is complete.
	ShowAllURL string
}

// truncate keeps the first rows of a list, unless the page was asked to show all.
func truncate[T any](p *pageData, most int, rows []T) truncatedList[T] {
	if p.All || len(rows) <= most {
		return truncatedList[T]{Rows: rows, Total: len(rows)}
	}
	return truncatedList[T]{rows[:most], len(rows), p.Here.With("all", "1").String()}
}
