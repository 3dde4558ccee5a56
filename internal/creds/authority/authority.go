// Package authority is a fleet's CA: a directory that issues and revokes credentials.
package authority

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/fleetmon/fleetmon/internal/creds"
)

const (
	caYears = 20
	// clockSkew lets a machine whose clock is behind use a new credential.
	clockSkew = 24 * time.Hour
	// issuedDir holds <serial>.crt for each certificate, and <serial>.revoked beside some.
	issuedDir = "issued"
)

// CA is an open CA directory.
type CA struct {
	files creds.Files
	cert  *x509.Certificate
	key   crypto.Signer
}

// Init creates a CA in dir. It fails if dir already holds a CA or a credential.
func Init(dir string) (*CA, error) {
	files := creds.Files(dir)
	for _, name := range []string{creds.CAKeyFile, creds.CAFile} {
		if _, err := os.Lstat(files.Path(name)); err == nil {
			return nil, fmt.Errorf(
				"%s exists, and a new CA would shut out all that trust the old one; "+
					"fleetctl creds issue adds or renews a credential",
				files.Path(name),
			)
		}
	}
	key, keyPEM, err := newKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		// The suffix tells two fleets' CAs apart in a browser's store.
		Subject:   pkix.Name{CommonName: "fleetmon CA " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().AddDate(caYears, 0, 0),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	ca := &CA{files: files, cert: template, key: key}
	ca.cert, err = ca.sign(template, key.Public())
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(files.Path(issuedDir), 0o700); err != nil {
		return nil, err
	}
	if err := create(files.Path(creds.CAKeyFile), keyPEM); err != nil {
		return nil, err
	}
	if err := write(files, file{creds.CAFile, certPEM(ca.cert)}, gossipFile([][]byte{newGossipKey()})); err != nil {
		return nil, err
	}
	return ca, ca.writeCRL()
}

// Open reads the CA in dir.
func Open(dir string) (*CA, error) {
	files := creds.Files(dir)
	if _, err := os.Stat(files.Path(creds.CAKeyFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no %s; want the directory that fleetctl creds init made", dir, creds.CAKeyFile)
	}
	pair, err := files.Pair(creds.CAFile, creds.CAKeyFile)
	if err != nil {
		return nil, err
	}
	return &CA{files: files, cert: pair.Leaf, key: pair.PrivateKey.(crypto.Signer)}, nil // Pair checked the type
}

// newKey returns a new private key, also as PEM. It uses P-256, since browsers do not accept Ed25519.
func newKey() (crypto.Signer, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, encode("PRIVATE KEY", der), err
}

func (ca *CA) sign(template *x509.Certificate, key crypto.PublicKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, ca.cert, key, ca.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// distribute writes a file to the CA's directory, and to each of its credential directories directly below that
// already has a file of that name.
func (ca *CA) distribute(f file) error {
	if err := write(ca.files, f); err != nil {
		return err
	}
	entries, err := os.ReadDir(string(ca.files))
	for _, entry := range entries {
		dir := creds.Files(ca.files.Path(entry.Name()))
		_, statErr := os.Stat(dir.Path(f.name))
		cert, _ := dir.Certificate(creds.CertFile)
		if statErr == nil && cert != nil && cert.CheckSignatureFrom(ca.cert) == nil {
			err = errors.Join(err, write(dir, f))
		}
	}
	return err
}
