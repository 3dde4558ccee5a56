package authority

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/config/settings"
	"github.com/fleetmon/fleetmon/internal/creds"
)

// Request holds the flags of fleetctl creds issue. In a renewal, what is left out,
// other than For, stays as it was.
type Request struct {
	Role        creds.Role
	Name        string
	Slice, Host string
	// Addresses are further names of an aggregator, for clients that check the one in their URL.
	Addresses []string
	For       time.Duration
	Out       string
}

const maxNameBytes = 64 // of a common name

var (
	notInNames = regexp.MustCompile(`[^\pL\pN._@-]+`)
	dnsName    = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)
	// Every aggregator has these. The loopback ones are for a browser behind a tunnel.
	standardAddresses = []string{creds.ServerName, "localhost", "127.0.0.1", "::1"}
)

// complete fills in the defaults, and finds the serial that r would replace.
func (ca *CA) complete(r Request) (_ Request, replaced string, err error) {
	if r.Name != asName(r.Name) {
		return r, "", settings.Invalid{
			Err: fmt.Errorf("--name: want at most %d letters, digits and . _ @ -, starting with a letter or digit",
				maxNameBytes),
		}
	}
	if r.Out == "" {
		// The name is not clipped here, or two long host names would share a directory.
		parts := slices.DeleteFunc([]string{string(r.Role), r.Slice, r.Host}, isEmpty)
		defaultName := notInNames.ReplaceAllString(strings.Join(parts, "-"), "-")
		r.Out = ca.files.Path(cmp.Or(r.Name, defaultName))
	}
	out := creds.Files(r.Out)
	if _, err := os.Stat(out.Path(creds.CAKeyFile)); err == nil && r.Role != "" {
		return r, "", settings.Invalid{
			Err: fmt.Errorf("--out: %s is a CA's own directory; give the credential one to itself", r.Out),
		}
	}
	if cert, _ := out.Certificate(creds.CertFile); cert != nil {
		old, err := creds.IdentityOf(cert)
		if err != nil {
			return r, "", fmt.Errorf("--out: will not overwrite %s: %w", out.Path(creds.CertFile), err)
		}
		r.Role = cmp.Or(r.Role, old.Role)
		if r.Role != old.Role {
			return r, "", fmt.Errorf(
				"--out: %s holds a credential with the role %s; renew that, or choose another directory",
				r.Out,
				old.Role,
			)
		}
		replaced = old.Serial
		r.Name = cmp.Or(r.Name, old.Name)
		r.Slice, r.Host = cmp.Or(r.Slice, old.Slice), cmp.Or(r.Host, old.Host)
		if len(r.Addresses) == 0 {
			r.Addresses = cert.DNSNames
			for _, ip := range cert.IPAddresses {
				r.Addresses = append(r.Addresses, ip.String())
			}
		}
	}
	if err := r.check(); err != nil {
		return r, "", settings.Invalid{Err: err}
	}
	r.Addresses = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Addresses, standardAddresses))))
	if r.Name == "" {
		r.Name, err = ca.unusedName(cmp.Or(asName(filepath.Base(r.Out)), string(r.Role)))
	}
	return r, replaced, err
}

func isEmpty(text string) bool { return text == "" }

func (r Request) check() error {
	switch {
	case !slices.Contains(creds.Roles, r.Role):
		return errors.New("--role: want agent, viewer, operator or aggregator")
	case r.Role != creds.Agent && r.Slice+r.Host != "":
		return errors.New("--slice and --host: only an agent has a scope")
	case r.Role != creds.Aggregator && len(r.Addresses) > 0:
		return errors.New("--address: only an aggregator has addresses")
	case strings.ContainsAny(r.Slice+r.Host, "*,"):
		return errors.New("--slice and --host: want one exact name, not a pattern or a list")
	}
	for _, address := range r.Addresses {
		if net.ParseIP(address) == nil && !dnsName.MatchString(address) {
			return fmt.Errorf("--address: %q is not a DNS name or an IP address, without a port", address)
		}
	}
	return nil
}

// asName makes a name that is safe as a directory, in a terminal and as an author.
func asName(text string) string {
	text = strings.TrimLeft(notInNames.ReplaceAllString(text, "-"), "._@-")
	return strings.ToValidUTF8(text[:min(len(text), maxNameBytes)], "")
}

// unusedName returns base, with a number added if it is taken. Two holders must not share a name by chance, since
// revoking it would revoke both.
func (ca *CA) unusedName(base string) (string, error) {
	records, err := ca.List()
	taken := map[string]bool{}
	for _, record := range records {
		taken[record.Name] = true
	}
	name := base
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", strings.ToValidUTF8(base[:min(len(base), maxNameBytes-8)], ""), n)
	}
	return name, err
}
