// Package libtpu reads HBM use and duty cycle from the metrics service that
// libtpu runs inside a job.
package libtpu

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/fleetmon/fleetmon/internal/hostread/source"
	libtpupb "github.com/fleetmon/fleetmon/proto/tpu/monitoring/runtime"
)

// DefaultAddr is where libtpu listens.
const DefaultAddr = "localhost:8431"

const maxReplyBytes = 1 << 20

// Client reads one port.
type Client struct {
	addr string

	mu   sync.Mutex
	conn *grpc.ClientConn
}

// NewClient returns a client for host:port. It dials when it is first read.
func NewClient(addr string) *Client { return &Client{addr: addr} }

// Close drops the connection, once any Read has returned.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hangUp()
}

func (c *Client) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close() // fails only if it is closed already
		c.conn = nil
	}
}

// Read asks for each metric. It returns what it got, also beside an error.
func (c *Client) Read(ctx context.Context) (Readings, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn == nil {
		conn, err := grpc.NewClient("passthrough:///"+c.addr,
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithNoProxy(),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)))
		if err != nil {
			return nil, err
		}
		c.conn = conn
	}

	service := libtpupb.NewRuntimeMetricServiceClient(c.conn)
	readings := Readings{}
	var failure error
	for _, name := range metricNames {
		reply, err := service.GetRuntimeMetric(ctx, &libtpupb.GetRuntimeMetricRequest{MetricName: name})
		switch status.Code(err) {
		case codes.OK:
			readings.add(name, reply.GetMetric())
		case codes.NotFound:
			// This libtpu lacks the metric, or the job is still starting.
		case codes.Unavailable:
			// Dial anew next time: gRPC's own backoff would grow to two minutes,
			// and hide the next job for that long.
			c.hangUp()
			return readings, source.Absent("no runtime answers at " + c.addr)
		case codes.DeadlineExceeded:
			c.hangUp()
			return readings, fmt.Errorf("%s: %w", c.addr, context.DeadlineExceeded)
		default:
			failure = cmp.Or(failure, fmt.Errorf("%s: %s: %w", c.addr, name, err))
		}
	}
	return readings, failure
}

// Merge joins what several ports gave. Ports without a server are normal, and
// count only if all are so.
func Merge(results []source.Result[Readings]) (Readings, error) {
	merged := Readings{}
	var failure, absence error = nil, source.Absent("no --libtpu-addr, and discovery is off")
	for i, result := range results {
		for metric, points := range result.Value {
			for id, value := range points {
				merged.put(metric, id, value)
			}
		}
		if !source.IsAbsent(result.Err) {
			failure, absence = cmp.Or(failure, result.Err), nil
		} else if i == 0 {
			absence = result.Err
		}
	}
	return merged, cmp.Or(failure, absence)
}
