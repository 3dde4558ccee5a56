package hostread

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/fleetmon/fleetmon/internal/bus"
	"github.com/fleetmon/fleetmon/internal/hostread/membership"
	"github.com/fleetmon/fleetmon/internal/plaintext"
)

// The values of Config.Discover.
const (
	DiscoverAuto = "auto"
	DiscoverOn   = "on"
	DiscoverOff  = "off"
)

// Config says where a host's sources are. Errors name the settings by their flags.
type Config struct {
	Root        string
	HostName    string
	Overrides   membership.Overrides
	MetadataURL string
	LibtpuAddrs []string
	Discover    string
}

// discovers says whether to try well-known addresses. On auto that takes a real
// accelerator, so a laptop or a test never dials what it was not told to.
func (c Config) discovers(chipsSeen int) bool {
	return c.Discover == DiscoverOn || c.Discover == DiscoverAuto && filepath.Clean(c.Root) == "/" && chipsSeen > 0
}

func (c Config) check() error {
	if info, err := os.Stat(c.Root); err != nil {
		return fmt.Errorf("--host-root: %w", err)
	} else if !info.IsDir() {
		return fmt.Errorf("--host-root: %s is not a directory", c.Root)
	}
	if c.Discover != DiscoverAuto && c.Discover != DiscoverOn && c.Discover != DiscoverOff {
		return fmt.Errorf("--discover: %q is not auto, on or off", c.Discover)
	}
	for flag, name := range map[string]string{"--host-name": c.HostName, "--slice": c.Overrides.Slice} {
		if plaintext.Clip(name, bus.MaxNameBytes) != name {
			return fmt.Errorf("%s: want printable text of at most %d bytes", flag, bus.MaxNameBytes)
		}
	}
	if c.MetadataURL != "" {
		parsed, err := url.Parse(c.MetadataURL)
		if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" || strings.Contains(parsed.Path, "computeMetadata") {
			return fmt.Errorf("--metadata-url: %q is not a base URL such as http://127.0.0.1:8080, without /computeMetadata/v1", c.MetadataURL)
		}
	}
	for _, addr := range c.LibtpuAddrs {
		_, port, _ := net.SplitHostPort(addr)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return fmt.Errorf("--libtpu-addr: %q is not an address such as localhost:8431", addr)
		}
	}
	return c.Overrides.Check()
}
