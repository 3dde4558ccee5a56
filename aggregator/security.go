package aggregator

import (
	"errors"
	"fmt"

	"github.com/fleetmon/fleetmon/internal/creds"
	"github.com/fleetmon/fleetmon/internal/transport"
)

// mayLeaveLoopback reports whether listeners may use addresses other than loopback.
func (c *Config) mayLeaveLoopback() bool { return c.Creds != "" || c.Insecure }

// checkNATS checks the settings for NATS. It reads no file,
// so that a reload does not fail while credentials are being renewed.
func (c *Config) checkNATS() error {
	const needsNATS = "this is for an existing NATS, so give --nats too; the aggregator's own server takes --creds"
	switch {
	case len(c.NATS) == 0 && c.NATSCreds != "":
		return errors.New("--nats-creds: " + needsNATS)
	case len(c.NATS) == 0 && c.NATSCA != "":
		return errors.New("--nats-ca: " + needsNATS)
	}
	return transport.CheckURLs(c.NATS, c.mayLeaveLoopback() || c.NATSCreds != "" || c.NATSCA != "")
}

// security loads the credentials. Its Creds is nil without --creds.
func (c *Config) security() (transport.Security, error) {
	dir, err := creds.Load(c.Creds, c.Log, creds.Aggregator)
	if err != nil {
		return transport.Security{}, err
	}
	s := transport.Security{Creds: dir, UserFile: c.NATSCreds, CAFile: c.NATSCA, Insecure: c.Insecure}
	return s, s.Check(c.NATS)
}

func describeCreds(dir *creds.Dir) string {
	return fmt.Sprintf("%s, until %s", dir.Self().Name, creds.Date(dir.Self().Expires))
}
