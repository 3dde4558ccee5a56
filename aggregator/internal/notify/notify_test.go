package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/incident"
	"github.com/fleetmon/fleetmon/internal/heldport"
	"github.com/fleetmon/fleetmon/internal/inventory"
	"github.com/fleetmon/fleetmon/internal/testkit"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func post(t *testing.T, in incident.Incident, answer http.HandlerFunc) error {
	t.Helper()
	server := httptest.NewServer(answer)
	defer server.Close()
	webhook, err := NewWebhook(server.URL + "/secret")
	testkit.Must(t, err)
	return webhook.Send(t.Context(), in)
}

func TestWebhookBody(t *testing.T) {
	in := incident.Incident{
		ID: "0123456789ab", Kind: "ChipDead", Severity: fleetv1.Severity_SEVERITY_CRITICAL, Slice: inventory.SliceKey{Name: "train", Zone: "z", Project: "p"}, Hosts: []string{"w-1", "w-2"},
		Summary: "summary", Evidence: []string{"one", "two"}, NextStep: "next", Started: time.Date(2026, 1, 2, 4, 4, 5, 0, time.FixedZone("", 3600)),
	}
	resolved := in
	resolved.Ended, resolved.Resolution = in.Started.Add(time.Minute), "recovered"
	for name, in := range map[string]incident.Incident{"firing.json": in, "resolved.json": resolved} {
		var contentType string
		var body []byte
		testkit.Must(t, post(t, in, func(_ http.ResponseWriter, r *http.Request) {
			contentType = r.Header.Get("Content-Type")
			body, _ = io.ReadAll(r.Body)
		}))
		var indented bytes.Buffer
		testkit.Must(t, json.Indent(&indented, body, "", "  "))
		testkit.Equal(t, "content type", contentType, "application/json")
		testkit.Golden(t, name, indented.String()+"\n")
	}
}

func TestWebhookFailures(t *testing.T) {
	err := post(t, incident.Incident{}, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/secret" {
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	})
	testkit.Equal(t, "redirect", fmt.Sprint(err), "the receiver answered 302 Found")

	err = post(t, incident.Incident{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "40")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	if r, ok := errors.AsType[*refused](err); !ok || r.wait != 40*time.Second {
		t.Errorf("got %#v", err)
	}

	port, err := heldport.New()
	testkit.Must(t, err)
	defer port.Release()
	closed, err := NewWebhook("http://user:secret@" + port.Addr + "/secret?secret")
	testkit.Must(t, err)
	_, malformed := NewWebhook("hooks.example/secret")
	for _, err := range []error{closed.Send(t.Context(), incident.Incident{}), malformed} {
		if err == nil || strings.Contains(err.Error()+closed.Name(), "secret") {
			t.Errorf("got %v", err)
		}
	}
}

type receiverFunc func(context.Context, incident.Incident) error

func (receiverFunc) Name() string { return "test" }

func (f receiverFunc) Send(ctx context.Context, in incident.Incident) error { return f(ctx, in) }

// deliveries queues "a" firing, "a" resolved and "b" firing, runs the queue for
// a time, and tells when the receiver took which.
func deliveries(t *testing.T, runFor time.Duration, answer func(ctx context.Context, id string, at time.Duration) error) (got []string, dropped uint64) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var counts Counts
		q := NewQueue(receiverFunc(func(ctx context.Context, in incident.Incident) error {
			err := answer(ctx, in.ID, time.Since(began))
			if err == nil {
				got = append(got, fmt.Sprint(in.ID, in.Resolution, " ", time.Since(began)))
			}
			return err
		}), &counts, slog.New(slog.DiscardHandler))
		q.Add(incident.Incident{ID: "a"})
		q.Add(incident.Incident{ID: "a", Resolution: " resolved"})
		q.Add(incident.Incident{ID: "b"})
		ctx, cancel := context.WithTimeout(t.Context(), runFor)
		defer cancel()
		q.Run(ctx)
		dropped = counts.Dropped.Load()
		testkit.Equal(t, "sent", int(counts.Sent.Load()), len(got))
		testkit.Equal(t, "queued", int(counts.Queued.Load()), 3-len(got)-int(dropped))
	})
	return got, dropped
}

func TestQueue(t *testing.T) {
	type answer = func(context.Context, string, time.Duration) error
	failing := func(only string, until time.Duration, err error) answer {
		return func(_ context.Context, id string, at time.Duration) error {
			if at < until && strings.Contains(only, id) {
				return err
			}
			return nil
		}
	}
	for name, c := range map[string]struct {
		runFor  time.Duration
		answer  answer
		want    []string
		dropped uint64
	}{
		"500 for a minute":   {time.Hour, failing("ab", time.Minute, &refused{status: 500}), []string{"a 1m0.5s", "a resolved 1m0.5s", "b 1m0.5s"}, 0},
		"asked to wait":      {time.Hour, failing("a", time.Second, &refused{429, 40 * time.Second}), []string{"b 0s", "a 40s", "a resolved 40s"}, 0},
		"one is never taken": {25 * time.Hour, failing("a", 99*time.Hour, &refused{status: 400}), []string{"b 0s"}, 2},
		"the first try hangs": {time.Hour, func(ctx context.Context, _ string, at time.Duration) error {
			if at == 0 {
				<-ctx.Done()
			}
			return ctx.Err()
		}, []string{"b 10s", "a 10.5s", "a resolved 10.5s"}, 0},
		"a stop goes on for a moment": {0, func(ctx context.Context, _ string, _ time.Duration) error {
			time.Sleep(800 * time.Millisecond)
			return ctx.Err()
		}, []string{"a 800ms", "a resolved 1.6s"}, 0},
	} {
		got, dropped := deliveries(t, c.runFor, c.answer)
		testkit.Equal(t, name, got, c.want)
		testkit.Equal(t, name+": dropped", dropped, c.dropped)
	}
}
