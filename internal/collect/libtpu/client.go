// Package libtpu reads the metrics service that libtpu runs inside a job.
package libtpu

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/fleetmon/fleetmon/internal/collect/hostio/rpc"
	"github.com/fleetmon/fleetmon/internal/collect/source"
	libtpupb "github.com/fleetmon/fleetmon/proto/tpu/monitoring/runtime"
)

// DefaultPort is where libtpu listens.
const DefaultPort = "8431"

// relistEvery is how often the runtime is asked what it supports. Some metrics
// appear only once the job has used what they measure.
const relistEvery = 10 * time.Second

// Client reads one libtpu server. ReadUsage, ReadDetail and a CoreWatcher may use it at the same time.
type Client struct {
	addr string
	dial source.Dialer

	mu        sync.Mutex
	conn      *grpc.ClientConn
	closed    bool
	supported map[string]bool // nil if the runtime does not say
	listed    time.Time

	// sizes has the size of each device's memory, as of sizesAt. Only ReadUsage uses the two.
	sizes   map[uint32]float64
	sizesAt time.Time
}

// NewClient returns a client for host:port. It dials when it is first read.
func NewClient(addr string, dial source.Dialer) *Client { return &Client{addr: addr, dial: dial} }

// Close drops the connection for good, and so ends any read.
func (c *Client) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.disconnect()
}

func (c *Client) disconnect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		_ = c.conn.Close() // fails only if it is closed already
		c.conn, c.supported, c.listed = nil, nil, time.Time{}
	}
}

// connect returns the connection. Only ReadUsage may dial, since only it disconnects after a failure. A
// connection that another read opened between two jobs would be in gRPC's backoff when the next job starts.
func (c *Client) connect(dial bool) (_ *grpc.ClientConn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn == nil && (!dial || c.closed) {
		return nil, source.Absent("no runtime answers at " + c.addr)
	}
	if c.conn == nil {
		c.conn, err = rpc.Dial(c.addr, c.dial)
	}
	return c.conn, err
}

func (c *Client) sourceError(err error) error { return rpc.SourceError(err, "runtime", c.addr) }

// ReadUsage reads memory and duty cycle. It returns partial results with an error.
func (c *Client) ReadUsage(ctx context.Context) (Readings, error) {
	conn, err := c.connect(true)
	if err != nil {
		return nil, err
	}
	readings := Readings{}
	err = c.fetchEach(ctx, conn, []string{memoryUsed, dutyCycle}, readings.add)
	if !source.IsAbsent(err) && ctx.Err() == nil {
		err = cmp.Or(c.addSizes(ctx, conn, readings), err)
	}
	if source.IsAbsent(err) || errors.Is(err, context.DeadlineExceeded) {
		// Dial anew next time: gRPC's own backoff would grow to two minutes, and
		// hide the next job for that long.
		c.disconnect()
		c.sizes = nil
	}
	return readings, err
}

// addSizes adds the size of each device's memory. That does not change, so it is
// fetched only every relistEvery, for as long as the same devices give their use of memory.
func (c *Client) addSizes(ctx context.Context, conn *grpc.ClientConn, readings Readings) error {
	anySize := func(float64, float64) bool { return true }
	if len(c.sizes) > 0 && maps.EqualFunc(c.sizes, readings[memoryUsed], anySize) &&
		time.Since(c.sizesAt) < relistEvery {
		readings[memoryTotal] = c.sizes
		return nil
	}
	err := c.fetchEach(ctx, conn, []string{memoryTotal}, readings.add)
	c.sizes, c.sizesAt = readings[memoryTotal], time.Now()
	return err
}

// fetchEach asks for the metrics all at once. One that fails does not stop the others, unless the runtime is gone.
func (c *Client) fetchEach(
	ctx context.Context, conn *grpc.ClientConn, names []string, take func(string, *libtpupb.Family),
) (failure error) {
	calls := make([]rpc.Call, len(names))
	for i, name := range names {
		request := &libtpupb.GetRuntimeMetricRequest{MetricName: name}
		calls[i] = rpc.Start(ctx, conn, libtpupb.RuntimeMetricService_GetRuntimeMetric_FullMethodName, request)
	}
	for i, name := range names {
		reply := &libtpupb.GetRuntimeMetricResponse{}
		err := calls[i].Wait(reply)
		switch explained := c.sourceError(err); {
		case err == nil:
			take(name, reply.GetMetric())
		case rpc.IsUnsupported(err):
			// This libtpu lacks the metric, or the job is still starting.
		case source.IsAbsent(explained) || ctx.Err() != nil:
			return explained
		default:
			failure = cmp.Or(failure, explained)
		}
	}
	return failure
}

// supportedOf returns those of the names that the runtime supports, or all if it is too old to say.
func (c *Client) supportedOf(ctx context.Context, conn *grpc.ClientConn, names []string) (kept []string) {
	c.mu.Lock()
	supported, due := c.supported, time.Since(c.listed) >= relistEvery
	c.mu.Unlock()
	if due {
		supported = nil
		service := libtpupb.NewRuntimeMetricServiceClient(conn)
		if reply, err := service.ListSupportedMetrics(ctx, &libtpupb.ListSupportedMetricsRequest{}); err == nil {
			supported = map[string]bool{}
			for _, m := range reply.GetSupportedMetric() {
				supported[m.GetMetricName()] = true
			}
		}
		c.mu.Lock()
		c.supported, c.listed = supported, time.Now()
		c.mu.Unlock()
	}
	for _, name := range names {
		if supported == nil || supported[name] {
			kept = append(kept, name)
		}
	}
	return kept
}

// Merge joins the usage that several ports gave.
func Merge(ports []source.Result[Readings]) Readings {
	merged := Readings{}
	for _, port := range ports {
		for metric, points := range port.Value {
			for id, value := range points {
				merged.put(metric, id, value)
			}
		}
	}
	return merged
}
