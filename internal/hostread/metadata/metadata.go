// Package metadata reads a host's identity from Google Cloud's metadata service.
//
// Google's own client takes its address from the process's environment, so it
// cannot serve several hosts in one process.
package metadata

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/fleetmon/fleetmon/internal/hostread/source"
)

// DefaultURL is where the service answers on every Google Cloud VM.
const DefaultURL = "http://metadata.google.internal"

// maxValueBytes is the service's own limit for one value.
const maxValueBytes = 256 << 10

// Instance holds the values that the agent uses, as text. Unset ones are empty.
type Instance struct {
	ID, Project, Zone string
	AcceleratorType   string
	Worker            string
	// SliceName is the attribute instance-id, which is no instance's id.
	SliceName string
	// Endpoints lists the slice's hosts.
	Endpoints string
	TPUEnv    string
}

// Client reads one metadata service.
type Client struct {
	base string
	http *http.Client
}

// NewClient returns a client for a base URL, without /computeMetadata/v1.
func NewClient(baseURL string) *Client {
	return &Client{
		base: strings.TrimRight(baseURL, "/") + "/computeMetadata/v1/",
		http: &http.Client{
			Transport:     &http.Transport{}, // never through a proxy
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// Read gives all values or an error, since half an identity would be a wrong one.
// It asks key by key: a recursive read would also fetch ssh keys and startup scripts.
func (c *Client) Read(ctx context.Context) (Instance, error) {
	defer c.http.CloseIdleConnections()
	var in Instance
	for _, key := range []struct {
		path string
		into *string
	}{
		{"instance/id", &in.ID},
		{"instance/zone", &in.Zone},
		{"project/project-id", &in.Project},
		{"instance/attributes/accelerator-type", &in.AcceleratorType},
		{"instance/attributes/agent-worker-number", &in.Worker},
		{"instance/attributes/worker-id", &in.Worker},
		{"instance/attributes/instance-id", &in.SliceName},
		{"instance/attributes/worker-network-endpoints", &in.Endpoints},
		{"instance/attributes/tpu-env", &in.TPUEnv},
	} {
		if *key.into != "" {
			continue
		}
		value, err := c.get(ctx, key.path)
		if err != nil {
			return Instance{}, err
		}
		*key.into = value
	}
	if in == (Instance{}) {
		return in, source.Absent("nothing is set under " + c.base)
	}
	if in.Zone != "" {
		in.Zone = path.Base(in.Zone) // projects/NUMBER/zones/ZONE
	}
	return in, nil
}

func (c *Client) get(ctx context.Context, key string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+key, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Metadata-Flavor", "Google")
	response, err := c.http.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxValueBytes+1))
	switch {
	case response.StatusCode == http.StatusNotFound:
		return "", nil
	case response.StatusCode != http.StatusOK:
		return "", fmt.Errorf("%s: the metadata service answered %s", key, response.Status)
	case err != nil:
		return "", fmt.Errorf("%s: %w", key, err)
	case len(body) > maxValueBytes:
		return "", fmt.Errorf("%s: larger than 256 KiB", key)
	}
	return strings.TrimSpace(string(body)), nil
}
