package command

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/internal/present/runtext"
	"github.com/fleetmon/fleetmon/internal/present/ticket"
	"github.com/fleetmon/fleetmon/internal/text/natural"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// completionTimeout is how long a shell may be kept waiting.
const completionTimeout = time.Second

// incidentKinds is listed here to save an RPC. A test compares it with the aggregator's kinds.
var incidentKinds = []string{
	"ActionFailed", "ActionSuspended", "ChipDead", "ChipDegraded", "HardwareError", "HostConflict", "HostLost",
	"HostUnreliable", "JobFailed", "JobIdle", "JobSlow", "JobStalled",
	"MonitorBlind", "RuntimeError", "SliceIncomplete", "SliceLost", "SlicePreempted",
}

// eventKinds are the kinds of the events that are about no incident. A test compares them too.
var eventKinds = []string{
	"ActionResumed", "AgentStarted", "AgentStopped", "ChipForgotten", "CordonAdded", "CordonEnded",
	"HardwareErrorCleared", "HostJoined", "HostRebooted", "HostRetired", "IncidentAcknowledged",
	"IncidentUnacknowledged", "JobEnded", "JobStarted", "LimitReached", "LogLineIgnored", "MaintenanceAnnounced",
	"SilenceAdded", "SilenceEnded", "SliceRetired",
}

// lookup asks an aggregator for the words that can come next.
type lookup func(ctx context.Context, c client.Client, cmd *cobra.Command, args []string) ([]string, error)

func namesOf[T any](rows []T, name func(T) string) (names []string) {
	for _, row := range rows {
		names = append(names, name(row))
	}
	return names
}

func sliceNames(ctx context.Context, c client.Client, _ *cobra.Command, _ []string) ([]string, error) {
	rows, err := c.Slices(ctx, "")
	return namesOf(rows, (*fleetv1.Slice).GetName), err
}

func sliceTypes(ctx context.Context, c client.Client, _ *cobra.Command, _ []string) ([]string, error) {
	rows, err := c.Slices(ctx, "")
	return namesOf(rows, (*fleetv1.Slice).GetAcceleratorType), err
}

// hostNames lists the hosts, only those of --slice if it is given. It writes slice/name where two hosts share a name.
func hostNames(ctx context.Context, c client.Client, cmd *cobra.Command, _ []string) ([]string, error) {
	var slice string
	if flag := cmd.Flags().Lookup("slice"); flag != nil {
		slice = flag.Value.String()
	}
	rows, err := c.Hosts(ctx, slice)
	count := map[string]int{}
	for _, host := range rows {
		count[host.GetName()]++
	}
	return namesOf(rows, func(host *fleetv1.Host) string {
		if name := host.GetName(); name == "" || count[name] == 1 {
			return name
		}
		return host.GetSlice() + "/" + host.GetName()
	}), err
}

func sliceAndHostNames(ctx context.Context, c client.Client, cmd *cobra.Command, args []string) ([]string, error) {
	names, err := sliceNames(ctx, c, cmd, args)
	if err != nil {
		return nil, err
	}
	hosts, err := hostNames(ctx, c, cmd, args)
	return append(names, hosts...), err
}

// chipAddresses lists the PCI addresses of the host named by the first argument.
func chipAddresses(ctx context.Context, c client.Client, _ *cobra.Command, args []string) ([]string, error) {
	hosts, err := c.Hosts(ctx, "")
	i := slices.IndexFunc(hosts, func(h *fleetv1.Host) bool {
		return args[0] == h.GetName() || args[0] == h.GetSlice()+"/"+h.GetName()
	})
	if i < 0 {
		return nil, err
	}
	chips, err := c.Chips(ctx, hosts[i].GetSlice())
	chips = slices.DeleteFunc(chips, func(chip *fleetv1.Chip) bool { return chip.GetHost() != hosts[i].GetName() })
	return namesOf(chips, (*fleetv1.Chip).GetPciAddress), err
}

func metricNames(ctx context.Context, c client.Client, _ *cobra.Command, args []string) ([]string, error) {
	rows, err := c.Metrics(ctx, firstArg(args))
	return namesOf(rows, (*fleetv1.Metric).GetName), err
}

func incidentIDs(ctx context.Context, c client.Client, _ *cobra.Command, _ []string) ([]string, error) {
	rows, err := c.Incidents(ctx, "")
	return namesOf(rows, func(in *fleetv1.Incident) string {
		return cobra.CompletionWithDesc(in.GetId(), strings.TrimSpace(in.GetKind()+" "+in.GetSlice()))
	}), err
}

// completedRuns is how many of the latest runs are offered.
const completedRuns = 100

func runIDs(ctx context.Context, c client.Client, _ *cobra.Command, _ []string) ([]string, error) {
	reply, err := c.Runs(ctx, &fleetv1.ListRunsRequest{Limit: completedRuns})
	rows := reply.GetRuns()
	return namesOf(rows, func(r *fleetv1.Run) string {
		return cobra.CompletionWithDesc(r.GetId(), r.GetName()+" "+r.GetUser()+" "+r.GetOutcome())
	}), err
}

func runUsers(ctx context.Context, c client.Client, _ *cobra.Command, _ []string) ([]string, error) {
	reply, err := c.Runs(ctx, &fleetv1.ListRunsRequest{Limit: completedRuns})
	rows := reply.GetRuns()
	return namesOf(rows, (*fleetv1.Run).GetUser), err
}

func silenceIDs(ctx context.Context, c client.Client, _ *cobra.Command, _ []string) ([]string, error) {
	rows, err := c.Silences(ctx)
	return namesOf(rows, func(s *fleetv1.Silence) string {
		return cobra.CompletionWithDesc(s.GetId(), s.GetSlice()+" "+s.GetHost()+" "+s.GetKind())
	}), err
}

func memberNames(ctx context.Context, c client.Client, _ *cobra.Command, _ []string) ([]string, error) {
	reply, err := c.Members(ctx)
	return namesOf(reply.GetMembers(), (*fleetv1.Member).GetName), err
}

func receiverNames(ctx context.Context, c client.Client, _ *cobra.Command, _ []string) (names []string, err error) {
	reply, err := c.Members(ctx)
	for _, member := range reply.GetMembers() {
		names = append(names, member.GetSendsTo()...)
	}
	return names, err
}

// addCompletions sets up shell completion for cmd and its subcommands. It goes by the placeholders in each usage line,
// such as SLICE, so a new command needs no code here.
func (a *app) addCompletions(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		a.addCompletions(child)
	}
	usage := strings.Fields(cmd.Use)
	var lookups []lookup
	names := memberNames
	if cmd.HasParent() && cmd.Parent().Name() == "actions" {
		names = actionNames
	}
	for _, word := range usage[1:] {
		lookups = append(lookups, map[string]lookup{
			"SLICE": sliceNames, "HOST": hostNames, "TEXT...": hostNames, "CHIP": chipAddresses,
			"RECEIVER": receiverNames, "NAME": names, "SLICE|HOST": sliceAndHostNames,
			"ID": map[string]lookup{
				"incident": incidentIDs, "ack": incidentIDs, "unack": incidentIDs, "job": runIDs, "rm": silenceIDs,
			}[cmd.Name()],
		}[strings.Trim(word, "[]")])
	}
	cmd.ValidArgsFunction = func(
		cmd *cobra.Command, args []string, typed string,
	) ([]cobra.Completion, cobra.ShellCompDirective) {
		switch {
		case slices.Contains(usage, "[DIR]") && len(args) == 0:
			return nil, cobra.ShellCompDirectiveFilterDirs
		case len(args) >= len(lookups) || lookups[len(args)] == nil:
			return nil, cobra.ShellCompDirectiveNoFileComp
		default:
			return a.completing(lookups[len(args)])(cmd, args, typed)
		}
	}

	fixed := func(words ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	}
	directories := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	byFlag := map[string]cobra.CompletionFunc{
		"output": fixed(formats...),
		"kind":   fixed(incidentKinds...),
		"role":   fixed("agent", "viewer", "operator", "aggregator"),
		"creds":  directories, "ca": directories, "out": directories, "host-root": directories,
		"server": fixed(), "for": fixed(), "wait": fixed(), "since": fixed(), "comment": fixed(), "author": fixed(),
		"until": fixed(), "outcome": fixed(runtext.Outcomes...), "by": fixed(usageGroupings...),
	}
	byFlag["at"], byFlag["step"] = fixed(), fixed("10s", "1m", "5m", "1h", "1d")
	if cmd.Name() == "events" {
		byFlag["kind"] = fixed(slices.Concat(incidentKinds, eventKinds)...)
	}
	byFlag["context"] = a.completeContexts
	byFlag["note"], byFlag["reason"] = fixed(), fixed()
	// Offline commands work on this host alone, and must not dial an aggregator.
	if !offline(cmd) {
		byFlag["slice"] = a.completing(sliceNames)
		byFlag["host"] = a.completing(hostNames)
		byFlag["incident"] = a.completing(incidentIDs)
		byFlag["type"] = a.completing(sliceTypes)
		byFlag["user"] = a.completing(runUsers)
		byFlag["metric"] = a.completing(metricNames)
	}
	for name, complete := range byFlag {
		// Registering fails harmlessly for a flag that the command lacks, or that its parent has already registered.
		_ = cmd.RegisterFlagCompletionFunc(name, complete)
	}
}

// completing adapts a lookup to cobra. It prints no errors, as they would appear in the middle of the line being typed.
func (a *app) completing(find lookup) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		a.messages = io.Discard
		if err := a.prepare(cmd); err != nil {
			return nil, directive
		}
		for _, found := range a.wordsOfAllClusters(cmd, args, find) {
			// Shells expand the completions that they are offered, so leave out names with special characters.
			word, about, _ := strings.Cut(found, "\t")
			if !ticket.ShellSafe(word) || !strings.HasPrefix(word, typed) {
				continue
			}
			if parts := strings.Fields(about); len(parts) > 0 && ticket.ShellSafe(parts...) {
				word = cobra.CompletionWithDesc(word, strings.Join(parts, " "))
			}
			words = append(words, word)
		}
		slices.SortFunc(words, natural.Compare)
		return slices.Compact(words), directive
	}
}

// completeContexts offers the contexts of the config file, also after a comma.
func (a *app) completeContexts(
	cmd *cobra.Command, _ []string, typed string,
) ([]cobra.Completion, cobra.ShellCompDirective) {
	a.messages = io.Discard
	_ = a.prepare(cmd) // a wrong setting does not keep the names from being read
	before := typed[:strings.LastIndex(typed, ",")+1]
	var words []cobra.Completion
	for _, entry := range a.contexts {
		if contextName.MatchString(entry.Name) && !slices.Contains(strings.Split(before, ","), entry.Name) {
			words = append(words, before+entry.Name)
		}
	}
	if before == "" && len(words) > 0 {
		words = append(words, allContexts)
	}
	words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, typed) })
	return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// wordsOfAllClusters returns the words of every cluster that answers in time.
func (a *app) wordsOfAllClusters(cmd *cobra.Command, args []string, find lookup) []string {
	ctx, cancel := context.WithTimeout(cmd.Root().Context(), completionTimeout)
	defer cancel()
	clusters := a.clusters()
	words := make([][]string, len(clusters))
	var asking sync.WaitGroup
	for i, cluster := range clusters {
		asking.Go(func() {
			words[i] = firstAnswer(ctx, cluster.Client, func(c client.Client, ctx context.Context) ([]string, error) {
				return find(ctx, c, cmd, args)
			})
		})
	}
	asking.Wait()
	return slices.Concat(words...)
}

// firstAnswer asks all aggregators of a cluster at once, as there is no time to wait for one that hangs.
func firstAnswer(ctx context.Context, cluster client.Client, ask question[[]string]) (words []string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var asking sync.WaitGroup
	var first sync.Once
	for _, addr := range slices.Compact(slices.Sorted(slices.Values(cluster.Addrs))) {
		asking.Go(func() {
			one := cluster
			one.Addrs = []string{addr}
			if found, err := ask(one, ctx); err == nil {
				first.Do(func() { words = found })
				cancel()
			}
		})
	}
	asking.Wait()
	return words
}
