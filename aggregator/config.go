package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/transport"
)

// Config configures an aggregator. Each field but Log, OnListening, OnAlive and Reload is the
// fleet-aggregator setting of that name, and its zero value means its default.
type Config struct {
	// Name tells viewers and peers which aggregator this is.
	Name string
	// DataDir holds what must survive a restart. Without it, all is kept in memory.
	DataDir string
	// HistorySize caps the history file, in bytes.
	HistorySize int64
	// These three are for how long the history keeps each chip's readings, each slice's, and all else.
	HistoryChips   time.Duration
	HistorySlices  time.Duration
	HistoryRecords time.Duration
	// Prices say what a chip-hour costs, in the Currency.
	Prices   []Price
	Currency string

	// NATS lists the servers of an existing NATS. Without any, the aggregator runs
	// its own on NATSListen.
	NATS []string
	// The listeners are host:port, where port 0 takes any that is free.
	NATSListen string
	GRPCListen string
	HTTPListen string
	// GossipListen and RouteListen are for other aggregators. If a default port is taken, and
	// neither these nor Join nor Advertise are set, the aggregator runs without the two listeners.
	GossipListen string
	RouteListen  string
	// Listen is the IP address of each listener that is not given its own.
	Listen string
	// Advertise is the IP address at which other aggregators reach this one, if it listens on another.
	Advertise string
	// Join lists the gossip addresses of other aggregators, as host or host:port.
	Join []string
	// Creds is an aggregator's directory from fleetctl creds issue. It puts all listeners under TLS.
	Creds string
	// NATSCreds and NATSCA are the user's file and the CA of an existing NATS.
	NATSCreds string
	NATSCA    string
	// Insecure allows listeners and NATS servers that are not on loopback, without TLS.
	Insecure bool
	// NoChipMetrics leaves the series of single chips out of /metrics.
	NoChipMetrics bool

	// Webhooks lists the URLs that incidents are posted to.
	Webhooks []string
	// Alertmanagers lists the base URLs of Alertmanagers that incidents are sent to.
	Alertmanagers []string
	// Receivers lists further receivers, with names. Routes say which incidents each receiver gets.
	Receivers []Receiver
	Routes    []Route
	// NoReceivers is the file's "receivers: []". Only with it may a reload remove the last receiver.
	NoReceivers bool
	// RepeatInterval is the time between reminders of an open incident.
	RepeatInterval time.Duration
	// HeartbeatURL, or the URL in HeartbeatURLFile, is called every HeartbeatInterval
	// while the aggregator would notice a fault.
	HeartbeatURL      string
	HeartbeatURLFile  string
	HeartbeatInterval time.Duration
	// RunbookURL is the page that notifications link to, with the kind as its fragment.
	RunbookURL string
	// ExternalURL is where people reach the web page. Notifications link to their incidents below it.
	ExternalURL string

	// Actions lists what the aggregator does about incidents. Only the config file can set it.
	Actions []Action
	// KubeURL and KubeCreds are the API server for Kubernetes actions, and the directory with its ca.crt and token.
	KubeURL   string
	KubeCreds string

	// MaxTemperature, in degrees Celsius, is where a chip becomes degraded. 0 is no limit.
	MaxTemperature float64

	// StaleAfter and LostAfter are how long a host may be silent.
	StaleAfter time.Duration
	LostAfter  time.Duration
	// ResolveAfter is how long a fault must be gone before its incident ends.
	ResolveAfter time.Duration
	// SettleTime is how long no host becomes lost after the aggregator starts,
	// resumes, reconnects or loses a peer.
	SettleTime time.Duration
	// GroupChips and GroupHosts are how long faults are gathered into one incident.
	GroupChips time.Duration
	GroupHosts time.Duration
	// StoppedAfter is when a host that said goodbye, while its slice runs on, is lost.
	StoppedAfter time.Duration
	// IncompleteAfter is how long a new slice may wait for its hosts.
	IncompleteAfter time.Duration
	// StalledAfter is how long a job with queued programs may stand still.
	StalledAfter time.Duration
	// JobBaseline is how long a job must work before it can count as idle, and the time over
	// which its usual duty cycle is taken.
	JobBaseline time.Duration
	// JobIdleAfter is how long a job may do nothing, and JobSlowAfter how long it may stay below its usual duty cycle.
	JobIdleAfter time.Duration
	JobSlowAfter time.Duration
	// ErrorMemory is how long an incident for a past error stays open.
	ErrorMemory time.Duration
	// PreemptionWindow is how long after a notice of preemption a lost host counts as preempted.
	PreemptionWindow time.Duration
	// AbsentAfter is when preempted on-demand hosts that are still absent are lost.
	AbsentAfter time.Duration
	// BlindAfter is how long NATS may be unheard before that is an incident.
	BlindAfter time.Duration

	// Log defaults to no logging.
	Log *slog.Logger
	// OnListening, if set, is called once, when all listeners are open.
	OnListening func(Addrs)
	// OnAlive, if set, is called with a line of status for people: at the start, and then
	// every two seconds unless one of the main loops hangs. It must not block.
	// A reload leaves it as it is.
	OnAlive func(status string)
	// Reload delivers whole new configurations. A bad one is logged and ignored. Name, DataDir, NATS, the
	// listeners, Advertise, Join, the credentials' paths, Insecure and NoChipMetrics change only with a restart.
	Reload <-chan Config

	// clusterOptional says that no setting asks for a cluster,
	// so the aggregator may run without the listeners for peers.
	clusterOptional bool
}

// Addrs gives the host:port of each listener.
type Addrs struct {
	// NATS is empty when an existing NATS is used.
	NATS string
	GRPC string
	HTTP string
	// Gossip is what other aggregators give in Join. It is empty if the aggregator runs without gossip.
	Gossip string
}

// completed checks c, fills in its defaults and reads its secret files. Each error
// starts with the setting's name and a colon, by which the command finds its line.
func (c Config) completed() (Config, error) {
	if c.Name == "" {
		c.Name, _ = os.Hostname()
	}
	c.Name = cmp.Or(plaintext.Clip(c.Name, transport.MaxNameBytes), "unnamed")
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	if len(c.NATS) > 0 && c.NATSListen != "" {
		return c, errors.New("--nats-listen: this starts a NATS server, and --nats uses an existing one; give only one of them")
	}
	err := cmp.Or(
		c.checkNATS(),
		c.completeListeners(),
		c.completeJoin(),
		c.completeDelays(),
		c.completeHistory(),
		c.completePrices(),
		c.checkTemperature(),
		c.checkDataDir(),
		c.completeReceivers(),
		c.completeRoutes(),
		c.completeActions(),
		c.completeHeartbeat(),
		c.completeRunbook(),
		c.completeExternalURL(),
	)
	return c, err
}

func (c *Config) checkTemperature() error {
	// The upper bound catches kelvins and sysfs's millidegrees, which would never be reached.
	if c.MaxTemperature >= 0 && c.MaxTemperature <= 200 {
		return nil
	}
	return fmt.Errorf("--max-temperature: %v is not from 0 to 200 degrees Celsius", c.MaxTemperature)
}

func (c *Config) checkDataDir() error {
	if info, err := os.Stat(c.DataDir); err == nil && !info.IsDir() {
		return fmt.Errorf("--data-dir: %s is not a directory", c.DataDir)
	}
	return nil
}

func (c *Config) completeRunbook() error {
	c.RunbookURL = cmp.Or(strings.TrimSpace(c.RunbookURL), incident.DefaultRunbook)
	if err := checkURL(c.RunbookURL); err != nil {
		return fmt.Errorf("--runbook-url: %w", err)
	}
	if strings.Contains(c.RunbookURL, "#") {
		return errors.New("--runbook-url: leave out the # and what follows; each incident puts its kind there")
	}
	return nil
}
