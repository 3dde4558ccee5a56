package page

import (
	"github.com/fleetmon/fleetmon/internal/present/ticket"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// hostAccess says how to get to a host.
type hostAccess struct {
	*fleetv1.Location
	// SSH is empty if no command would be safe to paste.
	SSH string
}

func newHostAccess(l *fleetv1.Location) hostAccess { return hostAccess{l, ticket.SSHCommand(l)} }
