package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetmon/fleetmon/internal/config/settings"
	"github.com/fleetmon/fleetmon/internal/text/spelling"
)

var about = `fleetctl shows the slices, hosts, chips and incidents that a fleet-aggregator knows.

` + settings.Help("server", "10.0.0.5") + `
The file is ~/.config/` + configName + ` unless --config names another.
It can list several clusters, which are then asked together: see fleetctl contexts --help.`

const rootExample = `  fleetctl top                                  # is anything wrong, and where?
  fleetctl why train                            # why is this job stuck, slow or dead?
  fleetctl check train --free --wait 2m && ./launch.sh
  fleetctl locate 10.130.0.11                   # which host is this, and how do I log in?
  source <(fleetctl completion bash)            # complete slices and hosts with Tab`

// examples are for the commands that have none of their own.
var examples = map[string]string{
	"top": "  fleetctl top\n  fleetctl top train --once",
	"map": "  fleetctl map train\n  fleetctl map train --at 02:14\n  fleetctl map train -o json | jq .holes",
	"completion": `  source <(fleetctl completion bash)
  fleetctl completion zsh > "${fpath[1]}/_fleetctl"
  fleetctl completion fish > ~/.config/fish/completions/fleetctl.fish`,
}

// addGroup lists commands under a heading of the help.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		if cmd.Example == "" {
			cmd.Example = examples[cmd.Name()]
		}
	}
	root.AddCommand(commands...)
}

// synonyms maps the commands that people know from other tools to ours, for suggestions.
var synonyms = map[string]string{
	"status": "top", "watch": "top", "list": "slices", "ls": "slices", "nodes": "hosts", "workers": "hosts",
	"devices": "chips", "runs": "jobs", "run": "job", "who": "ps", "ssh": "locate", "find": "locate",
	"context": "contexts", "clusters": "contexts", "config": "contexts", "explain": "why", "logs": "events",
	"version": "--version", "remove": "rm", "delete": "rm",
}

// unknownCommand returns an error that suggests the command that was probably meant.
func unknownCommand(parent *cobra.Command, word string) error {
	var names []string
	for _, child := range parent.Commands() {
		if child.IsAvailableCommand() {
			names = append(names, child.Name())
		}
	}
	meant := synonyms[word]
	if !slices.Contains(names, meant) && (parent.HasParent() || meant != "--version") {
		meant = spelling.Meant(word, names)
	}
	if word == "ls" && slices.Contains(names, "list") {
		meant = "list"
	}
	switch {
	case meant != "":
		return usageError("unknown command %q; did you mean %s %s?", word, parent.CommandPath(), meant)
	case parent.HasParent():
		return usageError("want %s %s", parent.CommandPath(), strings.Join(names, "|"))
	default:
		return usageError("unknown command %q; fleetctl --help lists them", word)
	}
}

// unknownFlag adds a suggestion to the error for an unknown flag.
func unknownFlag(cmd *cobra.Command, err error) error {
	missing, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	// Flags are parsed first, so a mistyped command shows up as an unknown flag. Report the command instead.
	if words := cmd.Flags().Args(); len(words) > 0 && cmd.HasSubCommands() && !strings.Contains(cmd.Use, " ") {
		return unknownCommand(cmd, words[0])
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	name := missing.GetSpecifiedName()
	switch meant := spelling.Meant(name, names); {
	case slices.Contains(formats, name):
		return fmt.Errorf("%w; did you mean -o %s?", err, name)
	case name == "slice" && strings.Contains(cmd.Use, "SLICE"):
		return fmt.Errorf("%w; write %s SLICE", err, cmd.CommandPath())
	case meant != "":
		return fmt.Errorf("%w; did you mean --%s?", err, meant)
	default:
		return err
	}
}

// addCobraCommands adds cobra's help and completion commands, and makes a mistyped topic or shell an error. By default,
// cobra would print the help and exit 0.
func addCobraCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  fleetctl help silence add"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				if found, rest, _ := root.Find(args); len(rest) > 0 && found.HasSubCommands() {
					return unknownCommand(found, rest[0])
				}
				return nil
			}
		case "completion":
			group(cmd).Example = examples["completion"]
			cmd.Args = cobra.ArbitraryArgs
		}
	}
}
