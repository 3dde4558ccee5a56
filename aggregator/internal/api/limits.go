package api

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// The limits of the API. Watchers are counted apart, so that screens left open keep nobody from adding a silence.
const (
	MaxWatchers     = 1024
	MaxCalls        = 256
	MaxRequestBytes = 1 << 20
	maxHeaderBytes  = 64 << 10
)

// watchMethods lists the methods that last until their callers end them.
var watchMethods = []string{
	fleetv1.FleetService_Watch_FullMethodName,
	fleetv1.FleetService_WatchScreen_FullMethodName,
	fleetv1.FleetService_ListEvents_FullMethodName,
	healthpb.Health_Watch_FullMethodName,
}

// callLimit limits the number of calls under way.
type callLimit struct {
	// active holds a value for each call, and its capacity is the limit.
	active chan struct{}
	// what names the calls in an error.
	what    string
	refused *atomic.Uint64
}

// limitError is the error of a call that is over a limit.
type limitError struct{ limit callLimit }

func (e limitError) Error() string {
	const format = "the aggregator is serving %d %s, which is the most; end some, or use another aggregator"
	return fmt.Sprintf(format, cap(e.limit.active), e.limit.what)
}

func (e limitError) GRPCStatus() *status.Status {
	return status.New(codes.ResourceExhausted, e.Error())
}

// run makes a call, unless the limit is reached.
func (l callLimit) run(call func() error) error {
	select {
	case l.active <- struct{}{}:
		defer func() { <-l.active }()
		return call()
	default:
		return limitError{l}
	}
}

// limitOptions enforces the API's limits. The options must come after
// those that check a caller's role, so that a denied call does not count.
func limitOptions(refused *Refusals) []grpc.ServerOption {
	watchers := callLimit{make(chan struct{}, MaxWatchers), "screens and streams of events", &refused.watchers}
	calls := callLimit{make(chan struct{}, MaxCalls), "calls", &refused.calls}
	unary := func(
		ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
	) (reply any, err error) {
		err = calls.run(func() error {
			reply, err = handler(ctx, request)
			return err
		})
		return reply, err
	}
	streaming := func(
		server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler,
	) error {
		limit := calls
		if slices.Contains(watchMethods, info.FullMethod) {
			limit = watchers
		}
		return limit.run(func() error { return handler(server, stream) })
	}
	return []grpc.ServerOption{
		grpc.StatsHandler(refusalCounter{refused}),
		grpc.MaxRecvMsgSize(MaxRequestBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ChainUnaryInterceptor(unary),
		grpc.ChainStreamInterceptor(streaming),
	}
}
