package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetmon/fleetmon/internal/config/settings"
)

// firstArg returns the optional first argument, which for most commands is a slice's name.
func firstArg(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

// exactArgs requires exactly these arguments. It refuses an empty one, as from an unset shell variable, because the
// aggregator could take that to mean all or any.
func exactArgs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != len(names) || slices.Contains(args, "") {
			return fmt.Errorf("want %s %s", cmd.CommandPath(), cmp.Or(strings.Join(names, " "), "with flags only"))
		}
		return nil
	}
}

// onlySubcommands refuses any argument, as a mistyped subcommand.
func onlySubcommands(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return unknownCommand(cmd, args[0])
	}
	return nil
}

// group makes cmd the parent of these commands, and makes a missing or mistyped subcommand an error. By default, cobra
// would print the help and exit 0.
func group(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(children...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return unknownCommand(cmd, firstArg(args)) }
	return cmd
}

// usageError returns an error for a wrong command line that is detected only once the command runs.
func usageError(format string, args ...any) error {
	return settings.Invalid{Err: fmt.Errorf(format, args...)}
}

func hasFlag(cmd *cobra.Command, name string) bool {
	return cmd.Flags().Lookup(name) != nil || cmd.PersistentFlags().Lookup(name) != nil ||
		slices.ContainsFunc(cmd.Commands(), func(child *cobra.Command) bool { return hasFlag(child, name) })
}

// commandLineOnly is an annotation that lists, separated by spaces, the flags of a command that no environment variable
// or config file may set.
const commandLineOnly = "command-line-only"

// configurableFlags returns the flags of cmd that an environment variable or config file may set.
func configurableFlags(cmd *cobra.Command) *pflag.FlagSet {
	flags := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(strings.Fields(cmd.Annotations[commandLineOnly]), flag.Name) {
			flags.AddFlag(flag)
		}
	})
	return flags
}
