package collect

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fleetmon/fleetmon/internal/collect/aiusmi"
	"github.com/fleetmon/fleetmon/internal/collect/membership"
	"github.com/fleetmon/fleetmon/internal/config/settings"
	"github.com/fleetmon/fleetmon/internal/signature"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/transport"
	"github.com/fleetmon/fleetmon/internal/transport/kubeapi"
)

// Config says where a host's sources are. Each field is the fleet-agent flag of
// that name, and its zero value means that flag's default.
type Config struct {
	// These override what the host and its metadata say.
	HostName        string
	Slice           string
	AcceleratorType string
	Topology        string
	ExpectChips     int
	CoordsFile      string
	// Job joins the slices that share it into one job.
	Job string

	// HostRoot holds the host's sys, proc, dev, etc, tmp and var.
	HostRoot string
	// Discover is "auto", "on" or "off": whether to try well-known addresses where
	// none is given. Auto does so only if HostRoot is / and an accelerator is on its PCI bus.
	Discover string
	// MetadataURL is the metadata service, without /computeMetadata/v1.
	MetadataURL string
	// LibtpuAddrs and Scrape take the host "pod" for the address of each holder's pod.
	LibtpuAddrs    []string
	Scrape         []string
	ScrapeFamilies []string
	TPUDriverAddr  string

	// NodeName turns on reading that Node from the Kubernetes API.
	NodeName  string
	KubeURL   string
	KubeCreds string

	AIUSMI       string
	SpyreMetrics []string

	// Signatures are the operator's own log messages. They have a key in the config file, and no flag.
	Signatures []signature.Custom
}

// AddFlags adds the flags that fleet-agent shares with fleetctl local and doctor.
func AddFlags(f *pflag.FlagSet, c *Config) {
	f.StringVar(&c.HostName, "host-name", "", "report under this host `name` (default: the kernel's host name)")
	f.StringVar(&c.Slice, "slice", "", "report as part of the slice with this `name` (default: from metadata)")
	f.StringVar(&c.AcceleratorType, "accelerator-type", "",
		"set the slice's `type`, such as v5p-128 (default: from metadata)")
	f.StringVar(&c.Topology, "topology", "",
		"set the slice's `shape`, such as 4x4x8 (default: from metadata or the type)")
	f.StringVar(&c.Job, "job", "",
		"join the slices that have this `name` into one job (default: those that share a megascale coordinator)")
	f.IntVar(&c.ExpectChips, "expect-chips", 0,
		"expect this `number` of chips or cards on this host; lower it to accept the loss of a chip (default: "+
			"from GKE's label, or the shape)")
	f.StringVar(&c.CoordsFile, "coords-file", "",
		"read the chips' positions from this JSON `file`, which a job writes; a file from before this boot is not "+
			"used")
	f.StringVar(&c.HostRoot, "host-root", "/",
		"read the host's sys, proc, dev, etc, tmp and var under this `directory`")
	f.StringVar(&c.Discover, "discover", "auto",
		"look for sources at their usual addresses: `auto|on|off`; auto does so if the host root is / and has an "+
			"accelerator")
	f.StringVar(&c.MetadataURL, "metadata-url", "",
		"read the metadata service at this base `URL`, without /computeMetadata/v1 (default: discovered)")
	f.StringSliceVar(&c.LibtpuAddrs, "libtpu-addr", nil,
		"read libtpu's metrics at this `host:port`; repeat it for a job with one port for each process (default: "+
			"discovered)")
	f.StringArrayVar(&c.Scrape, "scrape", nil,
		"read the Prometheus endpoint at this `URL`, besides the discovered ones; repeatable")
	f.StringSliceVar(&c.ScrapeFamilies, "scrape-family", nil,
		"also pass the scraped metrics that match this `pattern`, such as ici_*, on to fleetctl metrics; "+
			"repeatable")
	f.StringVar(&c.TPUDriverAddr, "tpu-driver-addr", "",
		"read a TPU Node's tpu_driver at this `host:port`, usually port 8470")
	f.StringVar(&c.NodeName, "node-name", "", "follow the labels and taints of the Kubernetes Node with this `name`")
	f.StringVar(&c.KubeURL, "kube-url", "", "reach the Kubernetes API at this `URL` (default: the pod's own cluster)")
	f.StringVar(&c.KubeCreds, "kube-creds", "",
		"read that API's ca.crt and token from this `directory` (default: the pod's service account)")
	f.StringVar(&c.AIUSMI, "aiu-smi", "", "run IBM's aiu-smi from this `path` (default: discovered on the PATH)")
	f.StringArrayVar(&c.SpyreMetrics, "spyre-metrics", nil,
		"also look for a card's metrics file at this `pattern`, such as /data/*/metrics.%BUSID; repeatable")
}

// SignaturesKey is the key of the config file that lists the operator's signatures.
const SignaturesKey = "signatures"

// Sections declares the lists of the config file that fleet-agent shares with fleetctl local and doctor.
func Sections(c *Config) []settings.Section {
	add := func(keys *pflag.FlagSet) {
		c.Signatures = append(c.Signatures, signature.Custom{})
		s := &c.Signatures[len(c.Signatures)-1]
		keys.StringVar(&s.Name, "name", "", "The fault's kind: up to 64 letters, digits, `_`, `.` and `-`. (required)")
		keys.StringVar(&s.Pattern, "pattern", "",
			"A [regular expression](https://pkg.go.dev/regexp/syntax) of up to 1,024 bytes, in single quotes. It "+
				"is matched in any letter case against each line, without the log's prefix. (required)")
		keys.StringVar(&s.Log, "log", "",
			"One of `libtpu`, `kernel` and `pod`. Only the logs of pods that hold Spyre cards are read. (default "+
				"libtpu)")
		keys.StringVar(&s.Class, "class", "",
			"One of `hardware`, `network`, `power`, `corruption`, `halt`, `peer`, `hang`, `device_memory`, "+
				"`host_memory`, `start`, `program` and `unknown`. (default unknown)")
		keys.StringVar(&s.Blame, "blame", "", "One of `infrastructure`, `job` and `nobody`. (default nobody)")
		keys.StringVar(&s.Summary, "summary", "",
			"A phrase of up to 253 bytes, which is shown as the cause. (default: the name)")
		keys.StringVar(&s.Advice, "advice", "",
			"What to do, in up to 512 bytes. `{host}` stands for the suspects. (default: \"Read the log on "+
				"{host}.\")")
		keys.BoolVar(&s.InfoLines, "info-lines", false, "With `true`, match libtpu's INFO lines too. (default false)")
	}
	return []settings.Section{{Key: SignaturesKey, Add: add}}
}

// discovers reports whether to try well-known addresses. With "auto" that needs a real
// accelerator, so that a laptop or a test never dials an address that it was not given.
func (c Config) discovers(acceleratorSeen bool) bool {
	return c.Discover == "on" || c.Discover == "auto" && filepath.Clean(c.HostRoot) == "/" && acceleratorSeen
}

func (c Config) overrides() membership.Overrides {
	return membership.Overrides{
		Slice:           c.Slice,
		AcceleratorType: c.AcceleratorType,
		Topology:        c.Topology,
		Job:             c.Job,
		ExpectChips:     c.ExpectChips,
	}
}

// withDefaults checks c and fills in its defaults.
func (c Config) withDefaults() (Config, error) {
	c.HostRoot = cmp.Or(c.HostRoot, "/")
	c.Discover = cmp.Or(c.Discover, "auto")
	c.KubeCreds = cmp.Or(c.KubeCreds, kubeapi.DefaultCreds)
	c.KubeURL = cmp.Or(c.KubeURL, kubeapi.URLInPod())
	if c.AIUSMI != "" {
		program, err := findProgram(c.AIUSMI)
		if err != nil {
			return c, fmt.Errorf("--aiu-smi: %w", err)
		}
		c.AIUSMI = program
	}
	return c, cmp.Or(
		c.checkHost(), c.checkAddresses(), c.checkPatterns(), c.overrides().Check(),
		signature.CheckCustom(c.Signatures),
	)
}

// findAIUSMI returns the path of aiu-smi, or "" if there is none. It is called once a Spyre card has been seen.
func (c Config) findAIUSMI() string {
	if c.AIUSMI != "" || !c.discovers(true) {
		return c.AIUSMI
	}
	program, _ := findProgram("aiu-smi") // the source's status says that it is missing
	return program
}

func findProgram(name string) (string, error) {
	program, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(program)
}

func (c Config) checkHost() error {
	if info, err := os.Stat(c.HostRoot); err != nil {
		return fmt.Errorf("--host-root: %w", err)
	} else if !info.IsDir() {
		return fmt.Errorf("--host-root: %s is not a directory", c.HostRoot)
	}
	if !slices.Contains([]string{"auto", "on", "off"}, c.Discover) {
		return fmt.Errorf("--discover: %q is not auto, on or off", c.Discover)
	}
	for flag, name := range map[string]string{"--host-name": c.HostName, "--slice": c.Slice, "--job": c.Job} {
		if plaintext.Clip(name, transport.MaxNameBytes) != name {
			return fmt.Errorf("%s: want printable text of at most %d bytes", flag, transport.MaxNameBytes)
		}
	}
	return nil
}

func isURL(text string, schemes ...string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Host != "" && slices.Contains(schemes, parsed.Scheme)
}

func isHostPort(text string) bool {
	_, port, _ := net.SplitHostPort(text)
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}

func (c Config) checkAddresses() error {
	if c.MetadataURL != "" &&
		(!isURL(c.MetadataURL, "http", "https") || strings.Contains(c.MetadataURL, "computeMetadata")) {
		return fmt.Errorf("--metadata-url: %q is not a base URL such as http://127.0.0.1:8080, without /computeMetadata/v1",
			c.MetadataURL)
	}
	for _, addr := range c.LibtpuAddrs {
		if !isHostPort(addr) {
			return fmt.Errorf("--libtpu-addr: %q is not an address such as localhost:8431", addr)
		}
	}
	for _, endpoint := range c.Scrape {
		if !isURL(endpoint, "http", "https") {
			return errors.New("--scrape: want a URL such as http://localhost:8889/metrics")
		}
	}
	if c.TPUDriverAddr != "" && !isHostPort(c.TPUDriverAddr) {
		return fmt.Errorf("--tpu-driver-addr: %q is not an address such as localhost:8470", c.TPUDriverAddr)
	}
	if c.NodeName != "" && !isURL(c.KubeURL, "https") {
		return errors.New("--node-name: outside a pod, this needs a --kube-url that starts with https://")
	}
	return nil
}

func (c Config) checkPatterns() error {
	for _, pattern := range c.ScrapeFamilies {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("--scrape-family: %q is not a pattern such as ici_*", pattern)
		}
	}
	for _, pattern := range c.SpyreMetrics {
		_, err := path.Match(pattern, "")
		if err != nil || !path.IsAbs(pattern) || path.Clean(pattern) != pattern ||
			!strings.Contains(pattern, aiusmi.BusID) {
			return fmt.Errorf("--spyre-metrics: %q is not a pattern such as /data/*/metrics.%%BUSID", pattern)
		}
	}
	return nil
}

// Check returns the error for which NewSampler would refuse config. It reads no source.
func Check(config Config) error {
	_, err := config.withDefaults()
	return err
}
