package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/fleetmon/fleetmon/aggregator"
	"github.com/fleetmon/fleetmon/internal/config/loopback"
	"github.com/fleetmon/fleetmon/internal/daemon/version"
	"github.com/fleetmon/fleetmon/internal/sim/simhost"
)

const usage = `fleet-sim runs a real aggregator and real agents on simulated TPU and Spyre hosts,
opens fleetctl top, serves the web page, and kills a chip. The fleet starts with a simulated week
behind it, for top --at, history, incidents, usage and reliability. Without a terminal it prints the
alerts, the view and what fleetctl why says, and fails if fleetmon misjudges a fault. It uses only
loopback, and cleans up after itself.

Usage:
  go run ./deploy/fleet-sim [flags]

Flags:
%s
Faults, and what fleetmon must make of them:
%s
Examples:
  go run ./deploy/fleet-sim --shell --fault hang
  go run ./deploy/fleet-sim --fault ici | cat
  go run ./deploy/fleet-sim --slice big=v5p-256:4x4x8:twisted --slice spare=v6e-8:idle
  go run ./deploy/fleet-sim --fault chip:sim-serve-w-1:3@2s --fault host@10s --heal 20s
  go run ./deploy/fleet-sim --slice box=spyre-16 --slice spare=spyre-4:idle
  go run ./deploy/fleet-sim --serve --fault none
`

// maxHosts keeps a typing error from filling the disk and using up the file descriptors.
const maxHosts = 1024

type options struct {
	slices     []slice
	faults     []fault
	heal       time.Duration
	serve      bool
	shell      bool
	lifetime   time.Duration
	timeout    time.Duration
	grpcListen string
	httpListen string
	webhooks   []string
	seed       uint64
	noWeek     bool
	// delays holds the aggregator's delays that are not its defaults. No flag sets them.
	delays aggregator.Config
}

type slice struct {
	simhost.Spec
	idle  bool
	spyre bool // it is one host with Spyre cards, named as the slice is
	hosts int
	chips int // on each host
}

func parseOptions(args []string, help io.Writer) (o options, err error) {
	flags := pflag.NewFlagSet("fleet-sim", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() { fmt.Fprintf(help, usage, flags.FlagUsagesWrapped(110), kindsHelp()) }
	sliceTexts := flags.StringSlice("slice", []string{"sim-train=v5p-128", "sim-serve=v6e-16", "sim-spare=v4-8:idle"},
		"simulate a slice: `NAME=TYPE[:SHAPE]`, then :twisted or :idle if wanted; spyre-8 is a host with 8 cards; repeatable")
	faultTexts := flags.StringSlice(
		"fault",
		[]string{"chip"},
		"inject a fault: `KIND[:HOST[:CHIP]]`, then @DELAY if not 3s; repeatable",
	)
	flags.DurationVar(&o.heal, "heal", 0,
		"undo each fault after this long, and launch a job that it ended again (default never)")
	flags.BoolVar(&o.serve, "serve", false, "stay up for fleetctl and the web page, and print alerts as they come")
	flags.BoolVar(&o.shell, "shell", false, "open a shell in which fleetctl talks to the simulated fleet")
	flags.DurationVar(&o.lifetime, "for", time.Hour, "stop top, --shell or --serve after this long")
	flags.DurationVar(&o.timeout, "timeout", time.Minute,
		"without a terminal, how long after the last fault its outcome may take")
	flags.StringVar(
		&o.grpcListen,
		"grpc-listen",
		"127.0.0.1:7420",
		"the `host:port` for fleetctl; if it is taken, a free one is used",
	)
	flags.StringVar(
		&o.httpListen,
		"http-listen",
		"127.0.0.1:7421",
		"the `host:port` of the web page and /metrics; if it is taken, a free one is used",
	)
	flags.StringArrayVar(&o.webhooks, "webhook", nil, "also post alerts to this `URL`; repeatable")
	flags.Uint64Var(&o.seed, "seed", 1, "shuffles worker numbers against positions, and picks the week's ordinary jobs")
	flags.BoolVar(&o.noWeek, "no-week", false, "start with no history, and not with a simulated week")
	showVersion := flags.Bool("version", false, "print the version and exit")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if *showVersion {
		fmt.Fprintln(help, "fleet-sim", version.String())
		return o, pflag.ErrHelp // there is nothing more to do
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if o.heal < 0 || o.lifetime <= 0 || o.timeout <= 0 {
		return o, errors.New("--heal, --for and --timeout must be positive")
	}
	if o.shell && o.serve {
		return o, errors.New("give --shell or --serve, not both; --shell serves the web page too")
	}

	if host, _, err := net.SplitHostPort(o.httpListen); err != nil || !loopback.Is(host) {
		return o, fmt.Errorf("--http-listen: %q is not an address on loopback, such as 127.0.0.1:7421", o.httpListen)
	}

	if !flags.Changed("slice") && slices.ContainsFunc(*faultTexts, needsSpyre) {
		*sliceTexts = append(*sliceTexts, "sim-spyre=spyre-4")
	}
	hosts := 0
	for _, text := range *sliceTexts {
		s, err := parseSlice(text, o.seed)
		if err == nil && slices.ContainsFunc(o.slices, func(other slice) bool { return other.Name == s.Name }) {
			err = errors.New("another slice has that name")
		}
		if err != nil {
			return o, fmt.Errorf("--slice %s: %w", text, err)
		}
		o.slices = append(o.slices, s)
		hosts += s.hosts
	}
	if hosts == 0 || hosts > maxHosts {
		return o, fmt.Errorf("--slice: that makes %d hosts; one machine simulates 1 to %d", hosts, maxHosts)
	}
	for _, text := range *faultTexts {
		if text == "none" {
			continue
		}
		f, err := parseFault(text, o.slices, o.faults)
		if err != nil {
			return o, fmt.Errorf("--fault %s: %w", text, err)
		}
		if f.kind.prepare != nil {
			f.kind.prepare(&o, &o.slices[f.slice])
		}
		o.faults = append(o.faults, f)
	}
	return o, nil
}

func (s slice) hostName(worker int) string {
	if s.spyre {
		return s.Name
	}
	return fmt.Sprintf("%s-w-%d", s.Name, worker)
}

var sliceName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,62}$`)

func parseSlice(text string, seed uint64) (slice, error) {
	name, rest, named := strings.Cut(text, "=")
	if !named {
		rest = text
	}
	parts := strings.Split(rest, ":")
	if !named {
		name = "sim-" + parts[0]
	}
	// Only this dialect gives a slice the name that the user chose.
	s := slice{Spec: simhost.Spec{
		Name:            name,
		AcceleratorType: parts[0],
		Seed:            seed,
		Lively:          true,
		Dialect:         simhost.CloudTPUAPI,
	}}
	for _, part := range parts[1:] {
		switch {
		case part == "twisted":
			s.Twisted = true
		case part == "idle":
			s.idle = true
		case s.Topology == "" && strings.ContainsAny(part, "0123456789"):
			s.Topology = part
		default:
			return s, fmt.Errorf("%q is not a shape, twisted or idle", part)
		}
	}
	if !sliceName.MatchString(name) {
		return s, errors.New("want a name of at most 63 letters, digits, dots and dashes")
	}
	if cards, isSpyre := strings.CutPrefix(s.AcceleratorType, spyreType); isSpyre {
		return s.asSpyre(cards)
	}
	geometry, err := s.Geometry()
	if err != nil {
		return s, err
	}
	s.hosts, s.chips = geometry.Hosts(), geometry.Block.Volume()
	return s, nil
}
