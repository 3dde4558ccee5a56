package creds

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"
)

// snapshot is the contents of a directory at one time, checked to fit together. It never changes.
type snapshot struct {
	ca      *x509.Certificate
	roots   *x509.CertPool
	pair    *tls.Certificate
	self    Identity
	revoked map[string]bool
	gossip  [][]byte
}

// readSnapshot reads a directory, and accepts an expired or revoked credential. With no roles, any role is accepted.
func readSnapshot(f Files, roles []Role) (s *snapshot, err error) {
	if err := checkDirectory(f); err != nil {
		return nil, err
	}
	s = &snapshot{roots: x509.NewCertPool()}
	s.ca, err = f.Certificate(CAFile)
	if err != nil {
		return nil, err
	}
	s.roots.AddCert(s.ca)
	s.pair, err = f.Pair(CertFile, KeyFile)
	if err != nil {
		return nil, err
	}
	s.self, err = IdentityOf(s.pair.Leaf)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path(CertFile), err)
	}
	if s.pair.Leaf.CheckSignatureFrom(s.ca) != nil {
		return nil, fmt.Errorf("%s was not signed by the CA in %s", f.Path(CertFile), CAFile)
	}
	if len(roles) > 0 && !slices.Contains(roles, s.self.Role) {
		return nil, fmt.Errorf("%s holds a credential with the role %s; this program needs the role %s",
			f, s.self.Role, joinRoles(roles))
	}
	// An aggregator must have the revocation list, or it would accept every revoked credential.
	s.revoked, err = f.Revoked(s.ca)
	if err != nil && (s.self.Role == Aggregator || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	if s.self.Role == Aggregator {
		s.gossip, err = f.GossipKeys()
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func checkDirectory(f Files) error {
	switch info, err := os.Stat(string(f)); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no directory %s; fleetctl creds issue writes one", f)
	case err == nil && !info.IsDir():
		return fmt.Errorf("%s is a file; want the directory that fleetctl creds issue wrote", f)
	}
	if _, err := os.Stat(f.Path(CAKeyFile)); err == nil {
		return fmt.Errorf("%s is the CA's own directory; want one that it issued, such as %s", f, f.Path("<role>"))
	}
	return nil
}

func joinRoles(roles []Role) (text string) {
	for _, role := range roles {
		text += " or " + string(role)
	}
	return text[len(" or "):]
}

// checkValid returns an error if a credential that was once verified is no longer valid.
func (s *snapshot) checkValid(id Identity) error {
	switch {
	case id.issuer != string(s.ca.SubjectKeyId):
		return refusal(fmt.Sprintf("the credential %s is from another CA", id.Name))
	case s.revoked[id.Serial]:
		return refusal(fmt.Sprintf("the credential %s has been revoked", id.Name))
	case time.Now().After(id.Expires):
		return refusal(fmt.Sprintf("the credential %s expired at %s; renew it with fleetctl creds issue",
			id.Name, Date(id.Expires)))
	}
	return nil
}

// usable returns an error if peers would refuse the snapshot's own credential.
func (s *snapshot) usable() error {
	if start := s.pair.Leaf.NotBefore; time.Now().Before(start) {
		return refusal(fmt.Sprintf("the credential %s is not valid until %s; check this machine's clock",
			s.self.Name, Date(start)))
	}
	return s.checkValid(s.self)
}
