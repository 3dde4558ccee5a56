package creds

import (
	"crypto/tls"
	"errors"
	"net"
	"slices"
)

// refusal is an error in plain words, which Explain extracts from a library's wrapping.
type refusal string

func (r refusal) Error() string { return string(r) }

// ErrNoTLS is for a client that has a credential, and a server that wants none.
const ErrNoTLS = refusal(
	"it does not speak TLS; check the port, and start the aggregator with --creds too, or leave --creds out here",
)

// ErrNeeded is for a client that has no credential, and a server that needs one.
const ErrNeeded = refusal("it needs a credential; pass --creds with a directory from fleetctl creds issue")

// Explain puts a client's failure to set up TLS in plain words. It returns nil for any other error.
func Explain(err error) error {
	if plain, ok := errors.AsType[refusal](err); ok {
		return plain
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return ErrNoTLS
	}
	// Only a client without ClientTLS leaves the verifying to the standard library.
	failure, ok := errors.AsType[*tls.CertificateVerificationError](err)
	if ok && len(failure.UnverifiedCertificates) > 0 &&
		slices.Contains(failure.UnverifiedCertificates[0].DNSNames, ServerName) {
		return ErrNeeded
	}
	// The type of an alert is not exported.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		switch alert.Err.Error() {
		case "tls: expired certificate":
			return refusal("by its clock, this credential has expired or is not valid yet")
		case "tls: unknown certificate authority":
			return refusal("it does not trust the CA of this credential")
		case "tls: certificate required":
			return ErrNeeded
		}
	}
	return nil
}
