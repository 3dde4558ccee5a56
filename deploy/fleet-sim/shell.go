package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fleetmon/fleetmon/internal/present/readout"
)

// fleetctlName is the name under which this program acts as fleetctl. The shell of --shell has such a link to it.
const fleetctlName = "fleetctl"

const shellPrompt = "(fleet-sim) $ "

// openShell waits for the first faults, and then runs a shell while the rest of the scenario plays.
func (s simulation) openShell(ctx context.Context, scenario *scenario) error {
	if err := scenario.play(ctx, scenario.firstFaultsShown); err != nil || ctx.Err() != nil {
		return err
	}
	env, err := s.shellEnvironment()
	if err != nil {
		return err
	}
	fmt.Fprintf(s.streams.Out, "\nIn this shell, fleetctl talks to the simulated fleet, for up to %s.\n"+
		"Start with fleetctl top. To stop, type exit.\n", readout.RoughAge(s.lifetime))
	return scenario.playInBackground(ctx, func(ctx context.Context) error { return s.runShell(ctx, env) })
}

// shellEnvironment puts fleetctl on the PATH, and points it at the simulated aggregator. It leaves out the user's own
// FLEET_* variables, which could point to a real fleet.
func (s simulation) shellEnvironment() ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	bin := s.fleet.Path("bin")
	if err := os.Mkdir(bin, 0o700); err != nil {
		return nil, err
	}
	if err := os.Symlink(self, filepath.Join(bin, fleetctlName)); err != nil {
		return nil, err
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "FLEET_") })
	return append(env,
		"PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"),
		"FLEET_SERVER="+s.fleet.Addrs.GRPC,
		"PS1="+shellPrompt,
		// The shell must not read or shorten the user's own history, and sh must read no start-up file.
		"HISTFILE="+s.fleet.Path("shell-history"),
		"ENV=",
	), nil
}

// runShell runs bash, or else sh, until it exits or ctx ends. It reads no start-up files, because they could set PATH
// or FLEET_SERVER again.
func (s simulation) runShell(ctx context.Context, env []string) error {
	shell := exec.CommandContext(ctx, "bash", "--norc")
	if shell.Err != nil {
		shell = exec.CommandContext(ctx, "sh")
	}
	shell.Env = env
	shell.Stdin, shell.Stdout, shell.Stderr = s.streams.In, s.streams.Out, s.streams.Err
	// An interactive shell ignores SIGTERM. On SIGHUP it ends its commands too.
	shell.Cancel = func() error { return shell.Process.Signal(syscall.SIGHUP) }
	shell.WaitDelay = 3 * time.Second
	if err := shell.Start(); err != nil {
		return fmt.Errorf("--shell: %w", err)
	}
	// The shell's exit code is that of the user's last command, and so no failure of the simulation.
	_ = shell.Wait()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		fmt.Fprintf(s.streams.Out, "\nThe simulation has stopped after %s. Use --for to keep it longer.\n",
			readout.RoughAge(s.lifetime))
	}
	return nil
}
