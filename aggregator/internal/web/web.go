// Package web serves the aggregator's HTTP routes.
package web

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/cluster"
	"github.com/fleetmon/fleetmon/internal/config/loopback"
)

// Serve answers on listener until ctx ends.
func Serve(
	ctx context.Context,
	listener net.Listener,
	hearsNATS func() bool,
	node *cluster.Node,
	metrics http.Handler,
	site *Site,
	access Access,
) error {
	say := func(w http.ResponseWriter, code int, text string) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(code)
		fmt.Fprintln(w, text)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { say(w, http.StatusOK, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case !node.Ready():
			say(w, http.StatusServiceUnavailable, "catching up with the other aggregators")
		case !hearsNATS():
			say(w, http.StatusServiceUnavailable, "cannot reach NATS")
		default:
			say(w, http.StatusOK, "ready")
		}
	})
	mux.Handle("GET /metrics", metrics)
	mux.Handle("GET /", site.handler())

	server := &http.Server{
		Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	// With credentials, the token and the certificate keep other sites out.
	if host, _, _ := net.SplitHostPort(listener.Addr().String()); access.Creds == nil && loopback.Is(host) {
		server.Handler = site.checkHostHeader(mux)
	}
	listener = access.secure(server, listener)
	server.Handler = withSecurityHeaders(server.Handler)
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}
