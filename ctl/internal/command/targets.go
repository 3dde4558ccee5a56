package command

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/internal/config/settings"
)

const (
	defaultPort = "7420"
	contextsKey = "contexts"
	// allContexts is the value of --context that chooses every context.
	allContexts = "all"
)

// contextName matches the names that need no quotes in a shell, and have no comma.
var contextName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// target is a cluster as the settings describe it: a context, or --server with --creds.
type target struct {
	client.Cluster
	credsDir string
	// credsSetting names the setting that gave credsDir, as settings.Origins does.
	credsSetting string
	// keys are those of the context's entry in the config file.
	keys *pflag.FlagSet
}

// targets holds the settings that say which clusters to ask.
type targets struct {
	// direct is the unnamed cluster of --server and --creds.
	direct target
	// contexts are those of the config file, in its order.
	contexts []*target
	// contextNames is the value of --context.
	contextNames []string
	// chosen are the clusters to ask. There is at least one.
	chosen []*target
	// serverSetting names what set the server, for messages.
	serverSetting string
	// origins says where each setting was given.
	origins settings.Origins
}

func (t *targets) addTargetFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&t.direct.Addrs, "server", []string{"127.0.0.1:" + defaultPort},
		"ask the first of these aggregators that answers within 5s (`ADDR[,ADDR]`)")
	flags.StringVar(&t.direct.credsDir, "creds", "", "use mutual TLS, with this `directory` from fleetctl creds")
	settings.MarkPaths(flags, "creds")
	flags.StringSliceVar(&t.contextNames, "context", nil,
		"ask only these clusters of the config file (`NAME[,NAME]`), or all")
}

func (t *targets) contextsSection() settings.Section {
	return settings.Section{Key: contextsKey, Add: func(keys *pflag.FlagSet) {
		entry := &target{keys: keys}
		keys.StringVar(&entry.Name, "name", "",
			"The cluster's name, for `--context` and the column `CLUSTER`. (required)")
		keys.StringSliceVar(&entry.Addrs, "server", nil,
			"The addresses of its aggregators. The first that answers is asked. (required)")
		keys.StringVar(&entry.credsDir, "creds", "",
			"The directory with your credential for it. An empty value, `\"\"`, turns TLS off. (default: the file's "+
				"own creds key)")
		settings.MarkPaths(keys, "creds")
		t.contexts = append(t.contexts, entry)
	}}
}

// clusters returns the clusters to ask, in the order of the config file. Without contexts there is one, with no name.
func (t *targets) clusters() []client.Cluster {
	clusters := make([]client.Cluster, len(t.chosen))
	for i, chosen := range t.chosen {
		clusters[i] = chosen.Cluster
	}
	return clusters
}

func (t *targets) chosenNames() []string {
	return namesOf(t.chosen, func(chosen *target) string { return chosen.Name })
}

// onlyTarget is for the commands that work on this host. It returns the chosen cluster, or that of --server and
// --creds if several are chosen.
func (t *targets) onlyTarget() *target {
	if len(t.chosen) == 1 {
		return t.chosen[0]
	}
	return &t.direct
}

// choose checks the settings, and decides which clusters to ask. Of --server and --context, the one that was given in
// the stronger way decides. If neither was given, all contexts are asked.
func (t *targets) choose(flags *pflag.FlagSet, origins settings.Origins) error {
	if err := completeAddrs(t.direct.Addrs); err != nil {
		return fmt.Errorf("--server: %w", err)
	}
	if err := t.checkContexts(); err != nil {
		return err
	}
	t.assignCreds(origins.Source(flags.Lookup("creds")))

	server, context := origins.Source(flags.Lookup("server")), origins.Source(flags.Lookup("context"))
	t.origins, t.serverSetting = origins, cmp.Or(origins["--server"], "--server")
	if server == settings.FromFile {
		t.serverSetting = "the key server"
	}
	switch {
	case server > context, context == settings.Default && len(t.contexts) == 0:
		t.chosen = []*target{&t.direct}
	case context == settings.Default:
		t.chosen = t.contexts
	case server == context:
		return fmt.Errorf("--context: %s is set too, and both say which cluster to ask; give only one", t.serverSetting)
	default:
		if err := t.chooseByName(settings.File(flags)); err != nil {
			return fmt.Errorf("--context: %w", err)
		}
	}
	return nil
}

func (t *targets) chooseByName(configFile string) error {
	if len(t.contextNames) == 0 {
		return errors.New("the value is empty; want a context's name, or all")
	}
	known := namesOf(t.contexts, func(entry *target) string { return entry.Name })
	wanted := map[string]bool{}
	for _, name := range t.contextNames {
		name = strings.TrimSpace(name)
		switch {
		case name == "":
			return errors.New("a name is empty")
		case len(known) == 0 && configFile == "":
			return errors.New("there is no config file; list the contexts in ~/.config/" + configName)
		case len(known) == 0:
			return fmt.Errorf("%s lists no contexts", configFile)
		case name != allContexts && !slices.Contains(known, name):
			advice := settings.Suggest(name, append(known, allContexts))
			return fmt.Errorf("no context is named %s; %s", settings.Quote(name), advice)
		}
		wanted[name] = true
	}
	t.chosen = slices.DeleteFunc(slices.Clone(t.contexts), func(entry *target) bool {
		return !wanted[allContexts] && !wanted[entry.Name]
	})
	return nil
}

// checkContexts checks the entries of the config file. Its errors start with a name that settings.Origins can locate.
func (t *targets) checkContexts() error {
	for i, entry := range t.contexts {
		at := fmt.Sprintf("%s[%d]", contextsKey, i)
		sameName := func(other *target) bool { return strings.EqualFold(other.Name, entry.Name) }
		switch {
		case entry.Name == "":
			return fmt.Errorf("%s: this context has no name", at)
		case strings.EqualFold(entry.Name, allContexts):
			return fmt.Errorf("%s.name: %q stands for every context; choose another name", at, allContexts)
		case !contextName.MatchString(entry.Name):
			const rule = "use only a-z, A-Z, 0-9, dots, underscores and dashes, and start with a letter or digit"
			return fmt.Errorf("%s.name: %s", at, rule)
		case slices.ContainsFunc(t.contexts[:i], sameName):
			return fmt.Errorf("%s.name: an earlier context is named %q too", at, entry.Name)
		case len(entry.Addrs) == 0:
			return fmt.Errorf("%s: the context %q has no server", at, entry.Name)
		}
		if err := completeAddrs(entry.Addrs); err != nil {
			return fmt.Errorf("%s.server: %w", at, err)
		}
	}
	return nil
}

// assignCreds decides on each context's credential. --creds and its variable beat a context's own key, and that beats
// the key at the top of the file.
func (t *targets) assignCreds(given settings.Source) {
	t.direct.credsSetting = "--creds"
	for i, entry := range t.contexts {
		entry.credsSetting = fmt.Sprintf("%s[%d].creds", contextsKey, i)
		if given > settings.FromFile || !entry.keys.Changed("creds") {
			entry.credsDir, entry.credsSetting = t.direct.credsDir, t.direct.credsSetting
		}
	}
}

// completeAddrs checks a list of aggregators, and adds the default port where there is none.
func completeAddrs(addrs []string) error {
	if len(addrs) == 0 {
		return errors.New("no address")
	}
	for i, addr := range addrs {
		addr = strings.TrimSpace(addr)
		if !strings.Contains(addr, ":") {
			addr += ":" + defaultPort
		}
		host, port, _ := net.SplitHostPort(addr)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
			return fmt.Errorf("%q is not an address such as 127.0.0.1:%s", addrs[i], defaultPort)
		}
		addrs[i] = addr
	}
	return nil
}
