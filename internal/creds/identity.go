// Package creds loads a credential directory, keeps it current, and verifies peers. A fleet has one CA, and each of
// its certificates has one role.
package creds

import (
	"crypto/x509"
	"fmt"
	"net/url"
	"slices"
	"time"
)

// Role is what the holder of a credential may do.
type Role string

// The roles.
const (
	Agent      Role = "agent"
	Viewer     Role = "viewer"
	Operator   Role = "operator"
	Aggregator Role = "aggregator"
)

// Roles lists them all.
var Roles = []Role{Agent, Viewer, Operator, Aggregator}

// ServerName is in every aggregator's certificate, and in no other. Clients check
// it in place of the address, which changes with a move or a tunnel.
const ServerName = "fleet-aggregator"

const uriScheme = "fleetmon"

// Identity is what a certificate says of its holder.
type Identity struct {
	Name string
	Role Role
	// Slice and Host, where set, are the only ones that an agent may report for.
	Slice, Host string
	// Serial, in hex, is new with each renewal.
	Serial  string
	Expires time.Time

	issuer string // the CA's key id
}

// URI returns the URI in which a certificate stores the role and the scope.
func (id Identity) URI() *url.URL {
	scope := url.Values{}
	if id.Slice != "" {
		scope.Set("slice", id.Slice)
	}
	if id.Host != "" {
		scope.Set("host", id.Host)
	}
	return &url.URL{Scheme: uriScheme, Opaque: string(id.Role), RawQuery: scope.Encode()}
}

// IdentityOf reads a certificate, and does not verify it.
func IdentityOf(cert *x509.Certificate) (Identity, error) {
	for _, uri := range cert.URIs {
		if role := Role(uri.Opaque); uri.Scheme == uriScheme && slices.Contains(Roles, role) {
			return Identity{
				Name:    cert.Subject.CommonName,
				Role:    role,
				Slice:   uri.Query().Get("slice"),
				Host:    uri.Query().Get("host"),
				Serial:  fmt.Sprintf("%032x", cert.SerialNumber),
				Expires: cert.NotAfter,
				issuer:  string(cert.AuthorityKeyId),
			}, nil
		}
	}
	return Identity{}, refusal("the certificate has no role, so fleetctl creds did not issue it")
}

// Scope says what an agent may report for. It is empty for other roles.
func (id Identity) Scope() string {
	switch {
	case id.Role != Agent:
		return ""
	case id.Slice != "" && id.Host != "":
		return "host " + id.Host + " of slice " + id.Slice
	case id.Slice != "":
		return "slice " + id.Slice
	case id.Host != "":
		return "host " + id.Host
	}
	return "the whole fleet"
}

// Covers reports whether the scope includes a host. A host that knows no slice is taken to be in the credential's.
func (id Identity) Covers(slice, host string) bool {
	return (id.Slice == "" || slice == "" || id.Slice == slice) && (id.Host == "" || id.Host == host)
}

// ExpiresSoon reports whether a credential that expires at end is due for renewal.
func ExpiresSoon(end time.Time) bool { return time.Until(end) < 30*24*time.Hour }

// Date formats an expiry time for messages.
func Date(t time.Time) string { return t.UTC().Format(time.RFC3339) }
