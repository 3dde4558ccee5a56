// Package command is fleetctl's command line.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/charmbracelet/colorprofile"
	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/internal/collect"
	"github.com/fleetmon/fleetmon/internal/config/settings"
	"github.com/fleetmon/fleetmon/internal/daemon/version"
)

// app is what all commands share.
type app struct {
	targets
	// defaultConfig is the config file to read if no other is named. It may be empty.
	defaultConfig string
	// hostSources has the settings of each command that reads this host.
	hostSources map[*cobra.Command]*collect.Config
	output
	// running is set once the settings are accepted. It distinguishes a failed command from a wrong command line.
	running bool
	// exitCode is set by a command that succeeds and gives its answer as an exit code, as check does.
	exitCode int
}

// closedPipe is the exit code that a shell shows for a program that SIGPIPE ended.
const closedPipe = 128 + int(syscall.SIGPIPE)

// exitPartial is the exit code of a command that printed its answer without that of some cluster.
const exitPartial = 3

// Run runs one command line, and returns its exit code. It reads defaultConfig if that exists and no other file is
// named.
func Run(ctx context.Context, args []string, defaultConfig string, in io.Reader, out, errOut io.Writer) int {
	a := &app{
		defaultConfig: defaultConfig,
		output:        output{in: in, out: out, messages: errOut, colours: colorprofile.Detect(out, os.Environ())},
	}
	root := a.root()
	// Register completions only on request: cobra keeps them for the life of the process, which may run many command
	// lines.
	if slices.Contains(args, cobra.ShellCompRequestCmd) || slices.Contains(args, cobra.ShellCompNoDescRequestCmd) {
		a.addCompletions(root)
	}
	addCobraCommands(root)
	root.SetArgs(append([]string{}, args...)) // given nil, cobra would read os.Args

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil && len(a.missing) > 0:
		fmt.Fprintln(errOut, "fleetctl:", a.missing)
		fmt.Fprintln(errOut, "fleetctl: this answer is incomplete: it leaves out", nameClusters(a.missing.clusters()))
		return exitPartial
	case err == nil:
		return a.exitCode
	case errors.Is(err, syscall.EPIPE): // the reader, such as head, has closed the pipe
		return closedPipe
	}
	if len(a.missing) > 0 {
		fmt.Fprintln(errOut, "fleetctl:", a.missing)
	}
	fmt.Fprintln(errOut, "fleetctl:", listing.AddContext(strings.TrimSpace(err.Error()), a.cluster))
	if cmd.Name() == "check" {
		return checkUnknown // 1 and 2 are verdicts there
	}
	// A cluster's failure may wrap a settings.Invalid, for its credential, though the command line is right.
	_, ofClusters := errors.AsType[failures](err)
	if _, invalid := errors.AsType[settings.Invalid](err); a.running && (ofClusters || !invalid) {
		return 1
	}
	return 2
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "fleetctl",
		Long:          about,
		Example:       rootExample,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          onlySubcommands,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if needsNoSettings(cmd) {
				return nil
			}
			err := a.prepare(cmd)
			a.running = err == nil
			return err
		},
	}
	root.SetOut(a.out)
	root.SetErr(a.messages)
	root.SetVersionTemplate("fleetctl {{.Version}}\n")
	root.SetFlagErrorFunc(unknownFlag)
	flags := root.PersistentFlags()
	a.addTargetFlags(flags)
	flags.StringVarP(&a.format, "output", "o", "table", "the `format`: "+strings.Join(formats, ", "))
	settings.AddConfigFlag(flags)

	addGroup(root, "Look at the fleet", a.top(), a.slices(), a.hosts(), a.chips(), a.podMap(), a.metrics(), a.history())
	addGroup(root, "Daily questions", a.why(), a.jobs(), a.job(), a.ps(), a.check(), a.idle(), a.usage(), a.locate())
	addGroup(root, "On call",
		a.alerts(), a.incidents(), a.events(), a.incident(), a.reliability(), a.silence(), a.forget())
	addGroup(root, "Acknowledge and cordon", a.ack(), a.unack(), a.cordon(), a.uncordon())
	addGroup(root, "On this host", a.local(), a.doctor())
	addGroup(root, "Run the monitor", a.contextList(), a.members(), a.actions(), a.creds())
	return root
}

// needsNoSettings reports whether cmd must work even if the settings are wrong.
func needsNoSettings(cmd *cobra.Command) bool {
	path := strings.Fields(cmd.CommandPath())
	return len(path) == 1 || slices.Contains([]string{"help", "completion", cobra.ShellCompRequestCmd}, path[1])
}

func (a *app) checkFormat() error {
	a.format = strings.ToLower(a.format)
	if !slices.Contains(formats, a.format) {
		return fmt.Errorf("--output: %q is not one of %s", a.format, strings.Join(formats, ", "))
	}
	return nil
}
