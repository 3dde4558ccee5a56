package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/fleetmon/fleetmon/aggregator"
	"github.com/fleetmon/fleetmon/aggregator/simweek"
	"github.com/fleetmon/fleetmon/ctl"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/sim/simfleet"
)

const aggregatorName = "SIMULATED fleet"

type simulation struct {
	options
	fleet   *simfleet.Fleet
	streams ctl.Streams
	// week is zero if there is no simulated one.
	week simweek.Week
}

func simulate(ctx context.Context, o options, streams ctl.Streams) (err error) {
	fleet, err := simfleet.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fleet.Close()) }()
	s := simulation{options: o, fleet: fleet, streams: streams}
	if err := s.start(ctx); err != nil {
		return err
	}

	scenario := newScenario(s)
	if !o.serve && !o.shell && !onTerminal(streams) {
		return s.report(ctx, scenario)
	}
	ctx, cancel := context.WithTimeout(ctx, o.lifetime)
	defer cancel()
	if o.shell {
		return s.openShell(ctx, scenario)
	}
	if o.serve {
		commands := []string{"top"}
		if len(o.faults) > 0 {
			commands = append(commands, "why "+o.faults[0].sliceName)
		}
		fmt.Fprintf(streams.Out, "Serving for %s, or until Ctrl-C. In another terminal, try:\n",
			readout.RoughAge(o.lifetime))
		s.suggest(append(commands, s.suggestions()...))
		return scenario.play(ctx, never)
	}
	if !o.noWeek {
		fmt.Fprintln(streams.Out, "In top, [ goes back to the last incident. While it runs, try in another terminal:")
		s.suggest(s.suggestions())
	}
	return scenario.playInBackground(ctx, func(ctx context.Context) error {
		return s.fleetctl(ctx, streams, "top", "--once=false")
	})
}

func (s simulation) suggest(commands []string) {
	for _, command := range commands {
		fmt.Fprintf(s.streams.Out, "  go run ./ctl/cmd/fleetctl --server %s %s\n", s.fleet.Addrs.GRPC, command)
	}
}

func never() bool { return false }

func onTerminal(streams ctl.Streams) bool {
	in, _ := streams.In.(*os.File)
	out, _ := streams.Out.(*os.File)
	return in != nil && out != nil && term.IsTerminal(int(in.Fd())) && term.IsTerminal(int(out.Fd())) &&
		os.Getenv("TERM") != "dumb"
}

// start starts the aggregator and the agents, and waits until the aggregator has seen every chip and job.
func (s *simulation) start(ctx context.Context) error {
	hosts, chips := 0, 0
	for _, slice := range s.slices {
		hosts += slice.hosts
		chips += slice.hosts * slice.chips
	}
	fmt.Fprintf(s.streams.Out, "Real agents on SIMULATED hardware: %s, %s, %s.\n",
		vocab.Count(len(s.slices), "slice"), vocab.Count(hosts, "host"), vocab.Count(chips, "chip"))

	var members []member
	for _, spec := range s.slices {
		m, err := s.build(ctx, spec)
		if err != nil {
			return err
		}
		members = append(members, m)
	}
	config := s.delays
	if !s.noWeek {
		dir, err := s.writeWeek(ctx, members)
		if err != nil {
			return err
		}
		config.DataDir, config.Prices, config.Currency = dir, prices(), currency
	}
	if err := s.startAggregator(config); err != nil {
		return err
	}
	fmt.Fprintf(s.streams.Out, "The web page is at http://%s/\n", s.fleet.Addrs.HTTP)
	for _, m := range members {
		if err := s.startAgents(ctx, m); err != nil {
			return err
		}
	}

	waiting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	formed := poll(waiting, func() bool { return s.formed(waiting) && s.runsAreRecorded(waiting) })
	if !formed {
		return fmt.Errorf("not all hosts reported: %w", context.Cause(waiting))
	}
	return nil
}

// startAggregator starts the aggregator. If a requested port is taken, it uses the one that the simulated fleet
// reserved.
func (s simulation) startAggregator(config aggregator.Config) error {
	config.Name, config.Webhooks = aggregatorName, s.webhooks
	config.GRPCListen, config.HTTPListen = s.grpcListen, s.httpListen
	// Alerts link to the page, so its port has to be known beforehand.
	if strings.HasSuffix(config.HTTPListen, ":0") {
		config.HTTPListen = ""
	}
	for {
		config.ExternalURL = "http://" + cmp.Or(config.HTTPListen, s.fleet.Addrs.HTTP)
		err := s.fleet.StartAggregator(config)
		if !errors.Is(err, syscall.EADDRINUSE) {
			return err
		}
		wanted, free := &config.GRPCListen, s.fleet.Addrs.GRPC
		if strings.HasPrefix(err.Error(), "--http-listen:") {
			wanted, free = &config.HTTPListen, s.fleet.Addrs.HTTP
		}
		if *wanted == "" {
			return err
		}
		fmt.Fprintf(s.streams.Out, "%s is taken; using %s.\n", *wanted, free)
		*wanted = ""
	}
}

// formed reports whether the aggregator shows all chips as ok, and as busy where a job runs.
func (s simulation) formed(ctx context.Context) bool {
	var rows []struct {
		Name string `json:"name"`
		OK   int    `json:"chips_ok"`
		Busy int    `json:"chips_busy"`
	}
	if err := s.read(ctx, &rows, "slices"); err != nil {
		return false
	}
	formed := 0
	for _, row := range rows {
		for _, spec := range s.slices {
			// A card is seen to be busy only where aiu-smi runs, which is on Linux.
			if chips := spec.hosts * spec.chips; row.Name == spec.Name && row.OK == chips &&
				(spec.idle || spec.spyre && runtime.GOOS != "linux" || row.Busy == chips) {
				formed++
			}
		}
	}
	return formed == len(s.slices)
}

// runsAreRecorded reports whether every chip of a job is in a run. A job that fails before that leaves no record.
func (s simulation) runsAreRecorded(ctx context.Context) bool {
	runs, err := s.liveRuns(ctx)
	if err != nil {
		return false
	}
	missing := 0
	for _, spec := range s.slices {
		if !spec.idle {
			missing += spec.hosts * spec.chips
		}
	}
	for _, r := range runs {
		missing -= r.Chips
	}
	return missing <= 0
}

// fleetctl runs a command against the simulated aggregator. It overrides the user's settings, which could point to a
// real fleet.
func (s simulation) fleetctl(ctx context.Context, streams ctl.Streams, args ...string) error {
	overrides := []string{"--server", s.fleet.Addrs.GRPC, "--output", "table", "--config", ""}
	code := ctl.Run(ctx, append(overrides, args...), streams)
	if code != 0 {
		return fmt.Errorf("fleetctl %s failed", args[0])
	}
	return nil
}

// read decodes the JSON that a command of fleetctl prints.
func (s simulation) read(ctx context.Context, into any, args ...string) error {
	var out bytes.Buffer
	err := s.fleetctl(ctx, ctl.Streams{Out: &out, Err: io.Discard}, append(args, "--output", "json")...)
	if err != nil {
		return err
	}
	return json.Unmarshal(out.Bytes(), into)
}

// report waits for the outcome of every fault, and then prints one frame of top, and why for each slice with a fault.
func (s simulation) report(ctx context.Context, scenario *scenario) error {
	err := scenario.play(ctx, scenario.over)
	err = errors.Join(err, context.Cause(ctx))
	if err != nil {
		return err
	}
	commands := []string{"top --once"}
	for _, f := range s.faults {
		name := s.slices[f.slice].Name
		commands = appendNew(commands, "why "+name)
		if f.kind.want.leftover {
			commands = appendNew(commands, "ps "+name)
		}
	}
	for _, command := range commands {
		fmt.Fprintf(s.streams.Out, "\n$ fleetctl %s\n", command)
		if err := s.fleetctl(ctx, s.streams, strings.Fields(command)...); err != nil {
			return err
		}
	}
	return scenario.verdict()
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
