package creds

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The files of a directory. The first three are named as in a Kubernetes TLS secret.
const (
	CAFile     = "ca.crt"
	CertFile   = "tls.crt"
	KeyFile    = "tls.key"
	CRLFile    = "crl.pem"
	GossipFile = "gossip.key"
	TokenFile  = "token"
	// CAKeyFile is only in the CA's own directory.
	CAKeyFile = "ca.key"
)

// GossipKeyBytes selects AES-256.
const GossipKeyBytes = 32

// maxFileBytes is room for about 300,000 revocations.
const maxFileBytes = 16 << 20

// Files reads from the directory at this path. Its errors name the file, and never quote it.
type Files string

// Path is where a file is.
func (f Files) Path(name string) string { return filepath.Join(string(f), name) }

// margins matches the white space that editors, mail and YAML add around lines.
var margins = regexp.MustCompile(`[\s\x{a0}\x{feff}]*[\r\n][\s\x{a0}\x{feff}]*`)

// Text reads a file of text, in whichever encoding and line endings it was copied.
func (f Files) Text(name string) ([]byte, error) {
	path := f.Path(name)
	info, err := os.Stat(path)
	var data []byte
	if err == nil {
		// Opening a pipe would block.
		if !info.Mode().IsRegular() || info.Size() > maxFileBytes {
			return nil, fmt.Errorf("%s is not a small, regular file", path)
		}
		data, err = os.ReadFile(path)
	}
	if wrapper, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", path, wrapper.Err)
	}
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	data = bytes.TrimSpace(margins.ReplaceAll(data, []byte("\n")))
	if len(data) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	return data, nil
}

// blocks parses each PEM block of one kind. One that is cut short is an error, and not passed over.
func blocks[T any](f Files, name, kind string, parse func([]byte) (T, error)) (all []T, err error) {
	text, err := f.Text(name)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == kind {
			value, err := parse(block.Bytes)
			if err != nil {
				return nil, fmt.Errorf("%s is damaged: %w", f.Path(name), err)
			}
			all = append(all, value)
		}
	}
	switch begun := bytes.Count(text, []byte("-----BEGIN "+kind+"-----")); {
	case begun > len(all):
		return nil, fmt.Errorf("%s is cut short or damaged; copy it again", f.Path(name))
	case len(all) == 0:
		return nil, fmt.Errorf("%s holds no PEM block of the type %s", f.Path(name), kind)
	}
	return all, nil
}

// Certificates reads all the certificates in a file.
func (f Files) Certificates(name string) ([]*x509.Certificate, error) {
	return blocks(f, name, "CERTIFICATE", x509.ParseCertificate)
}

// Certificate reads the first certificate of a file.
func (f Files) Certificate(name string) (*x509.Certificate, error) {
	certs, err := f.Certificates(name)
	if err != nil {
		return nil, err
	}
	return certs[0], nil
}

// Pair reads a certificate and its private key.
func (f Files) Pair(certName, keyName string) (*tls.Certificate, error) {
	cert, err := f.Certificate(certName)
	if err != nil {
		return nil, err
	}
	keys, err := blocks(f, keyName, "PRIVATE KEY", x509.ParsePKCS8PrivateKey)
	if err != nil {
		return nil, err
	}
	public, _ := cert.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
	if signer, ok := keys[0].(crypto.Signer); !ok || public == nil || !public.Equal(signer.Public()) {
		return nil, fmt.Errorf("%s is not the key of %s; each renewal changes both", f.Path(keyName), certName)
	}
	return &tls.Certificate{Certificate: [][]byte{cert.Raw}, PrivateKey: keys[0], Leaf: cert}, nil
}

// Revoked reads the serials in the revocation list, which ca must have signed.
func (f Files) Revoked(ca *x509.Certificate) (map[string]bool, error) {
	// There are several if a new one was appended to the old.
	lists, err := blocks(f, CRLFile, "X509 CRL", x509.ParseRevocationList)
	if err != nil {
		return nil, err
	}
	serials := map[string]bool{}
	for _, list := range lists {
		if list.CheckSignatureFrom(ca) != nil {
			return nil, fmt.Errorf("%s was not signed by the CA in %s", f.Path(CRLFile), CAFile)
		}
		for _, entry := range list.RevokedCertificateEntries {
			serials[fmt.Sprintf("%032x", entry.SerialNumber)] = true
		}
	}
	return serials, nil
}

// GossipKeys reads one key in base64 from each line.
func (f Files) GossipKeys() (keys [][]byte, err error) {
	text, err := f.Text(GossipFile)
	if err != nil {
		return nil, err
	}
	for line := range strings.SplitSeq(string(text), "\n") {
		if strings.HasPrefix(line, "#") {
			continue
		}
		key, err := base64.StdEncoding.DecodeString(line)
		if err != nil || len(key) != GossipKeyBytes {
			return nil, fmt.Errorf("key %d in %s is not %d bytes in base64",
				len(keys)+1, f.Path(GossipFile), GossipKeyBytes)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no key", f.Path(GossipFile))
	}
	return keys, nil
}
