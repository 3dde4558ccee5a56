package transport

import (
	"strings"

	"github.com/nats-io/nats.go"
)

// Scope is what an aggregator knows of the credential that published a message. The subject has the
// names: a credential that is limited to a slice or a host can publish under no other.
// The zero value is a credential for the whole fleet. Its JSON is part of the stored format.
type Scope struct {
	LimitedToHost  bool `json:"limited_to_host,omitempty"`
	LimitedToSlice bool `json:"limited_to_slice,omitempty"`
	// ScopeUnknown is set for a message from an existing NATS, which tells nothing of its users' permissions.
	ScopeUnknown bool `json:"scope_unknown,omitempty"`
}

// Limited reports whether the credential is known to be limited to a host or to a slice.
func (s Scope) Limited() bool { return s.LimitedToHost || s.LimitedToSlice }

// ScopeAccounts names the NATS account in which the embedded server puts each kind of limited credential.
// The server adds the account's name to each message that leaves it, in a header that also crosses routes.
// Aggregators of different versions must agree on these names.
var ScopeAccounts = map[Scope]string{
	{LimitedToHost: true}:                       "host",
	{LimitedToSlice: true}:                      "slice",
	{LimitedToHost: true, LimitedToSlice: true}: "host-of-slice",
}

const (
	// accountHeader is the header that nats-server adds. Its value is JSON that begins with accountField.
	accountHeader = "Nats-Request-Info"
	accountField  = `{"acc":"`
	// accountHeaderBytes is the size of a header block with only that header, less its value.
	accountHeaderBytes = len("NATS/1.0\r\n" + accountHeader + ": \r\n\r\n")
)

// scopeOf reads the scope of a message from an embedded server. Agents send no headers. Those that a
// client does send could hide or imitate the server's, so such a message gets the narrowest scope.
func scopeOf(m *nats.Msg) Scope {
	size := headerBytes(m)
	if size == 0 {
		return Scope{}
	}
	narrowest := Scope{LimitedToHost: true, LimitedToSlice: true}
	value := m.Header.Get(accountHeader)
	// The server appends its header to the client's, so an unfinished line of the client's would come first.
	if size != accountHeaderBytes+len(value) || strings.LastIndex(value, accountField) != 0 {
		return narrowest
	}
	account, _, _ := strings.Cut(value[len(accountField):], `"`)
	for scope, name := range ScopeAccounts {
		if name == account {
			return scope
		}
	}
	return narrowest
}

// headerBytes is the size of a received message's headers, whether or not they could be parsed.
func headerBytes(m *nats.Msg) int { return m.Size() - len(m.Subject) - len(m.Reply) - len(m.Data) }
