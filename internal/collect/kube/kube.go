// Package kube follows the agent's own Kubernetes Node: its labels, and the signs that it is
// about to be removed. It makes a single kind of GET request, so it does not use client-go.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"
	"time"

	"github.com/fleetmon/fleetmon/internal/collect/source"
	"github.com/fleetmon/fleetmon/internal/transport/kubeapi"
)

// ErrNotFound says that the API has no such Node.
var ErrNotFound = errors.New("the server answered 404 Not Found")

// RetryLater is a failure that the server answered with, such as 429.
type RetryLater struct {
	Err error
	// After is how long the server asked to be left alone, or 0.
	After time.Duration
}

func (e RetryLater) Error() string { return e.Err.Error() }

func (e RetryLater) Unwrap() error { return e.Err }

// Client says which Node to read, and how.
type Client struct {
	URL, Creds, Name string
	Dial             source.Dialer
}

// Get fetches the Node.
func (c Client) Get(ctx context.Context) (*Node, error) {
	server := kubeapi.Server{URL: c.URL, Creds: c.Creds, Dial: c.Dial}
	// Version 0 lets the server answer from its cache, which a pod's thousands of agents need.
	reply, err := server.Get(ctx, kubeapi.NodePath(c.Name)+"?resourceVersion=0")
	switch {
	case err != nil:
		return nil, err
	case reply.Status == http.StatusUnauthorized || reply.Status == http.StatusForbidden:
		return nil, fmt.Errorf("the service account may not get nodes (%d): %w", reply.Status, fs.ErrPermission)
	case reply.Status == http.StatusNotFound:
		return nil, fmt.Errorf("node %s: %w", c.Name, ErrNotFound)
	case reply.Status != http.StatusOK:
		return nil, RetryLater{
			Err: fmt.Errorf("node %s: %w", c.Name, reply.Unexpected()), After: retryAfter(reply.Header),
		}
	}
	var node Node
	if json.Unmarshal(reply.Body, &node) != nil || node.Metadata.Name != c.Name {
		return nil, fmt.Errorf("the reply is not node %s", c.Name)
	}
	return &node, nil
}

// retryAfter reads the header Retry-After, which holds seconds or a date. It gives 0 if there is none.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(text); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}
