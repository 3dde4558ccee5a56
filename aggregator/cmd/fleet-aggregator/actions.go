package main

import (
	"github.com/spf13/pflag"

	"github.com/fleetmon/fleetmon/aggregator"
	"github.com/fleetmon/fleetmon/internal/config/settings"
)

func kubernetesFlags(f *pflag.FlagSet, c *aggregator.Config) {
	f.StringVar(&c.KubeURL, "kube-url", "", "reach the Kubernetes API at this `URL` (default: the pod's own cluster)")
	f.StringVar(&c.KubeCreds, "kube-creds", "",
		"read that API's ca.crt and token from this `directory` (default: the pod's service account)")
	settings.MarkPaths(f, "kube-creds")
}

func actionKeys(keys *pflag.FlagSet, a *aggregator.Action) {
	keys.StringVar(&a.Name, "name", "",
		"Up to 63 letters and digits, with `-`, `_` or `.` between them. The action's runs are recorded and "+
			"counted under it. (required)")
	keys.StringSliceVar(&a.Kinds, "kinds", nil,
		"The kinds of incident to act on, at any severity. `MonitorBlind`, `ActionFailed` and `ActionSuspended` "+
			"are not allowed. (required)")
	keys.StringSliceVar(&a.Slices, "slices", nil,
		"Patterns, as in a route. Each slice with a faulty host must match. A slice that only shares the job does "+
			"not count. (default: all)")
	keys.StringVar(&a.On, "on", "",
		"When to run: `opened`, `gone` (all the incident's hosts have stopped reporting) or `resolved`. A "+
			"`kubernetes` action takes only `opened`. (default opened)")
	keys.StringArrayVar(&a.Command, "command", nil,
		"The program and its arguments, as a list. The program must exist. Give its whole path, unless it is in "+
			"one of the system's directories.")
	keys.StringVar(&a.Kubernetes, "kubernetes", "",
		"Set a `taint` or a `condition` on the hosts' Nodes, in place of a command.")
	keys.DurationVar(&a.Timeout, "timeout", 0, "How long a run may take, at most `24h`. (default 10m)")
	keys.IntVar(&a.Limit, "limit", 0,
		"How many runs may start within `per`, at most 1,000. One more suspends the action. (default 3)")
	keys.DurationVar(&a.Per, "per", 0, "The period in which `limit` counts runs, at most `168h`. (default 1h)")
	keys.BoolVar(&a.DryRun, "dry-run", false, "With `true`, record what would run, and run nothing. (default false)")
	// Taken for its default, an empty or zero value would make the action do more than the writer meant.
	settings.RequireValues(keys, "slices", "on", "command", "timeout", "limit", "per", "dry-run")
}
