package simfleet

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// Page is one alert that reached the webhook.
type Page struct {
	Status      string            `json:"status"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	Link        string            `json:"generatorURL"`
	Received    time.Time         `json:"-"`
}

// Is reports whether the page has this status and kind, and names this host.
func (p Page) Is(status, kind, host string) bool {
	return p.Status == status && p.Labels["alertname"] == kind &&
		slices.Contains(strings.Split(p.Annotations["hosts"], ","), host)
}

// Pager is a webhook receiver on loopback.
type Pager struct {
	server *httptest.Server

	mu      sync.Mutex
	pages   []Page
	down    bool
	refused []Page
}

// NewPager starts a Pager, which must be closed.
func NewPager() *Pager {
	p := &Pager{}
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			Alerts []Page `json:"alerts"`
		}
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.down {
			p.refused = append(p.refused, body.Alerts...)
			http.Error(w, "down", http.StatusInternalServerError)
			return
		}
		for _, page := range body.Alerts {
			page.Received = time.Now()
			p.pages = append(p.pages, page)
		}
	}))
	return p
}

// Close stops it.
func (p *Pager) Close() { p.server.Close() }

// URL is where to post.
func (p *Pager) URL() string { return p.server.URL }

// Pages lists what has arrived, in order.
func (p *Pager) Pages() []Page {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.pages)
}

// SetDown has the webhook answer 500, or work again.
func (p *Pager) SetDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = down
}

// Refused lists what was tried while it was down.
func (p *Pager) Refused() []Page {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.refused)
}
