// Package daemon is the start of a long-running program: its flags and settings,
// its log, its signals and its exit code.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/fleetmon/fleetmon/internal/settings"
	"github.com/fleetmon/fleetmon/internal/version"
)

// Program describes a daemon.
type Program struct {
	Name  string
	About string
	Flags func(*pflag.FlagSet)
	// Run works until ctx ends.
	Run func(ctx context.Context, log *slog.Logger) error
}

// Main runs the program and returns its exit code: 0 after a clean stop, 2 for a
// wrong flag, variable or file, and 1 for any other failure.
func (p Program) Main(args []string) int {
	flags := pflag.NewFlagSet(p.Name, pflag.ContinueOnError)
	flags.SortFlags = false
	p.Flags(flags)
	var level slog.Level
	flags.Func("log-level", "log from this `level` up: debug, info, warn or error (default info)", func(text string) error {
		if level.UnmarshalText([]byte(text)) != nil {
			return fmt.Errorf("%q is not debug, info, warn or error", text)
		}
		return nil
	})
	settings.AddConfigFlag(flags)
	showVersion := flags.Bool("version", false, "print the version and exit")
	flags.Usage = func() {
		fmt.Printf("%s\n\nUsage:\n  %s [flags]\n\nFlags:\n%s\n%s\n", p.About, p.Name, flags.FlagUsagesWrapped(100), settings.Help("log-level", "debug"))
	}

	err := flags.Parse(args)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return 0
	case err == nil && *showVersion:
		fmt.Println(p.Name, version.String())
		return 0
	case err == nil && flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case err == nil:
		err = settings.Load(flags, nil)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", p.Name, err)
		return 2
	}

	ctx, stop := SignalContext()
	defer stop()
	if err := p.Run(ctx, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", p.Name, err)
		if _, invalid := errors.AsType[settings.Invalid](err); invalid {
			return 2
		}
		return 1
	}
	return 0
}

// SignalContext ends on SIGINT, SIGTERM or any of the further signals given. Signals
// often come in pairs, so only one that comes ten seconds later kills the process.
func SignalContext(further ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), append(further, os.Interrupt, syscall.SIGTERM)...)
	context.AfterFunc(ctx, func() { time.AfterFunc(10*time.Second, stop) })
	return ctx, stop
}
