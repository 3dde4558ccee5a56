package hostread

import (
	"cmp"
	"context"
	"time"

	"github.com/fleetmon/fleetmon/internal/bus"
	"github.com/fleetmon/fleetmon/internal/hostread/membership"
	"github.com/fleetmon/fleetmon/internal/hostread/metadata"
	"github.com/fleetmon/fleetmon/internal/hostread/source"
	"github.com/fleetmon/fleetmon/internal/plaintext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

const metadataRefresh = time.Minute

// identity follows who the host is. Metadata rarely changes, so it is read
// rarely, and its last good values outlast a failure.
type identity struct {
	overrides membership.Overrides
	machineID string

	poller *source.Poller[metadata.Instance] // nil while there is no service to ask
	asking bool
	due    time.Time

	instance metadata.Instance
	readErr  error

	resolved     membership.Result
	resolveErr   error
	resolvedWith *resolveInput
}

type resolveInput struct {
	instance  metadata.Instance
	chipsSeen int
}

func (id *identity) ask(url string) {
	id.poller = source.NewPoller(metadata.NewClient(url).Read)
}

func (id *identity) start(ctx context.Context) {
	id.asking = id.poller != nil && !time.Now().Before(id.due)
	if id.asking {
		id.poller.Start(ctx)
	}
}

func (id *identity) collect(deadline <-chan struct{}) {
	if !id.asking {
		return
	}
	result := id.poller.Collect(deadline)
	id.readErr = result.Err
	if result.Err == nil {
		id.instance = result.Value
	}
	if result.Err == nil || source.IsAbsent(result.Err) {
		id.due = time.Now().Add(metadataRefresh)
	}
}

// fill adds the host's identity to a report, and returns the source's error.
func (id *identity) fill(report *fleetv1.Report, chipsSeen int) error {
	if input := (resolveInput{id.instance, chipsSeen}); id.resolvedWith == nil || *id.resolvedWith != input {
		id.resolved, id.resolveErr = membership.Resolve(id.instance, id.overrides, chipsSeen)
		id.resolvedWith = &input
	}
	report.Membership = id.resolved.Membership
	report.ChipsExpected = uint32(id.resolved.ChipsExpected)

	instanceID := id.instance.ID
	// While the service only fails to answer, the machine id must not stand in:
	// the host would pass for a new machine under its old name.
	if id.instance != (metadata.Instance{}) || source.IsAbsent(id.readErr) {
		instanceID = cmp.Or(instanceID, id.machineID)
	}
	report.Machine.InstanceId = plaintext.Clip(instanceID, bus.MaxNameBytes)
	return cmp.Or(id.readErr, id.resolveErr)
}
