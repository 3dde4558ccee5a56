// Package scrape reads Prometheus endpoints on the host: GKE's TPU plugin, a job's
// Orbax and Pygrain, and any other that the operator names.
package scrape

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"syscall"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/fleetmon/fleetmon/internal/hostread/fetch"
	"github.com/fleetmon/fleetmon/internal/hostread/source"
)

const maxPageBytes = 2 << 20

// Families holds a page's families by name.
type Families map[string]*dto.MetricFamily

// Read fetches and parses one endpoint.
func Read(ctx context.Context, endpoint *url.URL) (Families, error) {
	reply, err := fetch.Get(ctx, fetch.Request{URL: endpoint.String(), Header: http.Header{"Accept": {"text/plain;version=0.0.4"}}, Limit: maxPageBytes})
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, source.Absent("nothing listens at " + endpoint.Host)
	}
	if err == nil && reply.Status != http.StatusOK {
		err = reply.Unexpected()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", endpoint.Host, err)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(reply.Body))
	if bad, ok := errors.AsType[expfmt.ParseError](err); ok {
		// The parser's message would quote the page.
		return nil, fmt.Errorf("%s: line %d is not Prometheus text", endpoint.Host, bad.Line)
	}
	return families, err
}
