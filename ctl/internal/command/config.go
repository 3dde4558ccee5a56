package command

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/internal/collect"
	"github.com/fleetmon/fleetmon/internal/config/settings"
	"github.com/fleetmon/fleetmon/internal/signature"
)

const configName = "fleetmon/fleetctl.yaml"

// UserConfig returns the path of the user's config file, or "" if they have no home directory. It is below ~/.config on
// macOS too, so that the same dotfiles work everywhere.
func UserConfig() string {
	if dir := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, configName)
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".config", configName)
	}
	return ""
}

// addSourceFlags gives a command that reads this host the agent's flags, and the lists of the agent's config file.
func (a *app) addSourceFlags(cmd *cobra.Command, sources *collect.Config) {
	collect.AddFlags(cmd.Flags(), sources)
	if a.hostSources == nil {
		a.hostSources = map[*cobra.Command]*collect.Config{}
	}
	a.hostSources[cmd] = sources
}

// prepare fills in a command's settings, and checks them.
func (a *app) prepare(cmd *cobra.Command) error {
	flags := configurableFlags(cmd)
	// Use the default file if it exists, unless --config or its variable names another. A file that exists and cannot
	// be read is an error.
	if config := flags.Lookup("config"); !config.Changed && a.defaultConfig != "" {
		if _, err := os.Lstat(a.defaultConfig); err == nil {
			_ = config.Value.Set(a.defaultConfig) // any string will do
		}
	}
	// Tolerate the keys of other commands, as they all share one file, and the agent's keys, as local and doctor can
	// read its file.
	elsewhere := func(key string) bool {
		return key == "interval" || key == "log-level" || key == collect.SignaturesKey || hasFlag(cmd.Root(), key)
	}
	sections := []settings.Section{a.contextsSection()}
	sources := a.hostSources[cmd]
	if sources != nil {
		sections = append(sections, collect.Sections(sources)...)
	}
	origins, err := settings.Load(flags, elsewhere, sections...)
	if err == nil && sources != nil {
		err = origins.Locate(signature.CheckCustom(sources.Signatures))
	}
	if err != nil {
		return err
	}
	if err := origins.Locate(a.checkFormat()); err != nil {
		return err
	}
	if err := origins.Locate(a.choose(flags, origins)); err != nil {
		return err
	}
	if origins.Source(flags.Lookup("context")) == settings.FromFlag {
		a.hintContext = strings.Join(a.chosenNames(), ",")
	}
	if !offline(cmd) {
		err = a.loadCreds()
	}
	return err
}
