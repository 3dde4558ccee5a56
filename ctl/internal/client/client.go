// Package client reads an aggregator's API, and puts its failures in one plain line.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/fleetmon/fleetmon/internal/plaintext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// patience is how long an aggregator may be silent, before or within a reply.
const patience = 5 * time.Second

var errSilent = fmt.Errorf("no answer in %s", patience)

// Client asks the first of its aggregators that answers.
type Client struct {
	// Addrs lists host:port addresses.
	Addrs []string
}

// Refusal is an aggregator's answer that the request is wrong, as for an unknown slice.
type Refusal string

func (r Refusal) Error() string { return string(r) }

type opener[R any] func(context.Context, fleetv1.FleetServiceClient) (grpc.ServerStreamingClient[R], error)

// stream gives each message of a reply to receive, until that returns false.
// It calls restart before it tries each address.
func stream[R any](ctx context.Context, c Client, open opener[R], restart func(), receive func(*R) bool) error {
	var failures []string
	for _, addr := range c.Addrs {
		restart()
		err := streamFrom(ctx, addr, open, receive)
		if _, refused := errors.AsType[Refusal](err); err == nil || refused {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		failures = append(failures, fmt.Sprintf("%s (%v)", addr, err))
	}
	return fmt.Errorf("cannot reach an aggregator at %s", strings.Join(failures, " or "))
}

func streamFrom[R any](ctx context.Context, addr string, open opener[R], receive func(*R) bool) error {
	// gRPC buries the cause of a failed dial in several layers of text.
	var dialErr atomic.Pointer[error]
	conn, err := grpc.NewClient("passthrough:///"+addr,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
			dialErr.Store(&err)
			return conn, err
		}))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(errSilent) })
	defer watchdog.Stop()

	replies, err := open(ctx, fleetv1.NewFleetServiceClient(conn))
	answered := err == nil
	for err == nil {
		var reply *R
		if reply, err = replies.Recv(); err == nil && !receive(reply) {
			return nil
		}
		watchdog.Reset(patience)
	}

	switch dialed := dialErr.Load(); {
	case errors.Is(err, io.EOF):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case dialed != nil && *dialed != nil:
		return innermost(*dialed)
	}
	switch s := status.Convert(err); {
	case s.Code() == codes.NotFound || s.Code() == codes.InvalidArgument:
		return Refusal(plaintext.Clean(s.Message()))
	case !answered || s.Code() == codes.Unimplemented:
		return errors.New("what listens there is not an aggregator's gRPC port")
	case s.Code() == codes.Unavailable:
		return errors.New("the connection broke")
	default:
		return errors.New(plaintext.Clean(s.Message()))
	}
}

func innermost(err error) error {
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New(lookup.Err)
	}
	return err
}
