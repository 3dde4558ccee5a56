package authority

import (
	"cmp"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/creds"
)

// Record is a credential as the CA knows it.
type Record struct {
	creds.Identity
	Revoked bool
}

// List returns all that the CA has issued, by name and then by expiry.
func (ca *CA) List() (records []Record, err error) {
	serials, err := ca.serials(".crt")
	if err != nil {
		return nil, err
	}
	revoked, err := ca.revoked()
	if err != nil {
		return nil, err
	}
	for _, serial := range serials {
		cert, err := ca.files.Certificate(filepath.Join(issuedDir, serial+".crt"))
		if err != nil {
			return nil, err
		}
		id, err := creds.IdentityOf(cert)
		if err != nil {
			return nil, err
		}
		records = append(records, Record{id, revoked[id.Serial]})
	}
	slices.SortFunc(records, func(a, b Record) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), a.Expires.Compare(b.Expires))
	})
	return records, nil
}

func (ca *CA) serials(suffix string) (serials []string, err error) {
	entries, err := os.ReadDir(ca.files.Path(issuedDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		serial, ok := strings.CutSuffix(entry.Name(), suffix)
		if ok && strings.Trim(serial, "0123456789abcdef") == "" && serial != "" {
			serials = append(serials, serial)
		}
	}
	return serials, err
}

// revoked returns the serials in the revocation list and those with a .revoked file. It reads both, so that losing
// either undoes no revocation.
func (ca *CA) revoked() (map[string]bool, error) {
	revoked, err := ca.files.Revoked(ca.cert)
	if errors.Is(err, fs.ErrNotExist) {
		revoked = map[string]bool{}
	} else if err != nil {
		return nil, err
	}
	marks, err := ca.serials(".revoked")
	for _, serial := range marks {
		revoked[serial] = true
	}
	return revoked, err
}

// Revoke revokes every credential with the given name, or else the one with the given serial. The first eight digits
// of a serial are enough.
func (ca *CA) Revoke(nameOrSerial string) (revoked []Record, err error) {
	records, err := ca.List()
	if err != nil {
		return nil, err
	}
	revoked = slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return r.Name != nameOrSerial })
	if digits := strings.ToLower(strings.ReplaceAll(nameOrSerial, ":", "")); len(revoked) == 0 && len(digits) >= 8 {
		revoked = slices.DeleteFunc(records, func(r Record) bool { return !strings.HasPrefix(r.Serial, digits) })
		if len(revoked) > 1 {
			return nil, fmt.Errorf("several serials start with %s; fleetctl creds list -o wide shows them whole",
				digits)
		}
	}
	if len(revoked) == 0 {
		return nil, fmt.Errorf("this CA issued nothing with the name or serial %q; see fleetctl creds list",
			nameOrSerial)
	}
	for i := range revoked {
		revoked[i].Revoked = true
		if err := write(ca.files, file{name: filepath.Join(issuedDir, revoked[i].Serial+".revoked")}); err != nil {
			return nil, err
		}
	}
	return revoked, ca.writeCRL()
}

// writeCRL writes and distributes the revocation list. It repeats if another process revoked something meanwhile, as
// it may have overwritten that list.
func (ca *CA) writeCRL() error {
	for {
		crl, written, err := ca.crl()
		if err != nil {
			return err
		}
		if err := ca.distribute(crl); err != nil {
			return err
		}
		if now, err := ca.revoked(); err != nil || maps.Equal(now, written) {
			return err
		}
	}
}

func (ca *CA) crl() (file, map[string]bool, error) {
	revoked, err := ca.revoked()
	if err != nil {
		return file{}, nil, err
	}
	// The list lasts as long as the CA: monitoring must not stop because nobody had anything to revoke.
	list := &x509.RevocationList{
		Number:     big.NewInt(int64(len(revoked) + 1)),
		ThisUpdate: time.Now().Add(-clockSkew),
		NextUpdate: ca.cert.NotAfter,
	}
	for _, serial := range slices.Sorted(maps.Keys(revoked)) {
		number, _ := new(big.Int).SetString(serial, 16)
		list.RevokedCertificateEntries = append(
			list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: number, RevocationTime: list.ThisUpdate},
		)
	}
	der, err := x509.CreateRevocationList(rand.Reader, list, ca.cert, ca.key)
	return file{creds.CRLFile, encode("X509 CRL", der)}, revoked, err
}
