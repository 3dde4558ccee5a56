package command

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// errSeveral is wrapped by the error for a name or id that several clusters have.
var errSeveral = errors.New("is in several clusters")

// findOne asks all chosen clusters about one thing, and returns the answer of the one that has it. what names the
// thing, as in `slice "train"`. missing lists the clusters that did not say whether they have it too.
func findOne[R any](
	ctx context.Context, a *app, what string, ask question[R],
) (found client.Answer[R], missing failures, err error) {
	answers, missing, err := splitAnswers(client.AskAll(ctx, a.clusters(), ask))
	if err != nil {
		return found, nil, err
	}
	if names := namesOf(answers, clusterName); len(names) > 1 {
		const format = "%s %w: %s; choose one, as in --context %s"
		return found, nil, fmt.Errorf(format, what, errSeveral, strings.Join(names, ", "), names[0])
	}
	return answers[0], missing, nil
}

// readOne is findOne for a command that only prints the answer.
func readOne[R any](ctx context.Context, a *app, what string, ask question[R]) (R, error) {
	found, missing, err := findOne(ctx, a, what, ask)
	if err == nil {
		a.missing = missing
		a.useCluster(found.Name)
	}
	return found.Reply, err
}

// acceptWholeID counts an answer as complete if the user gave the whole id, because no other cluster can have that id.
func (a *app) acceptWholeID(given, found string) {
	if strings.EqualFold(given, found) {
		a.missing = nil
	}
}

// useCluster says that the output is about this one cluster.
func (a *app) useCluster(name string) {
	a.cluster, a.hintContext, a.answered = name, name, []string{name}
	if len(a.chosen) > 1 {
		fmt.Fprintln(a.messages, "fleetctl: using cluster", name)
	}
}

// subject is what a change is made to.
type subject struct {
	// what names it, as in `slice "train"`.
	what string
	// search fails with an error for which client.IsNotFound is true if a cluster does not have it. Otherwise it says
	// whether the subject is named by a whole id, which no other cluster can have.
	search question[bool]
}

// owner returns the client of the one cluster that has the subject of a change. It fails if that is not certain.
func (a *app) owner(ctx context.Context, s subject) (client.Client, error) {
	if len(a.chosen) == 1 {
		return a.onlyCluster(s.what)
	}
	found, missing, err := findOne(ctx, a, s.what, s.search)
	if err != nil {
		return client.Client{}, err
	}
	if isWholeID := found.Reply; len(missing) > 0 && !isWholeID {
		const format = "%w\nfleetctl: nothing was done: %s is in cluster %s, but may also be in %s; " +
			"add --context %[3]s to go ahead"
		return client.Client{}, fmt.Errorf(format, missing, s.what, found.Name, nameClusters(missing.clusters()))
	}
	a.useCluster(found.Name)
	return found.Client, nil
}

// onlyCluster returns the client for a change that names nothing to search for. It fails if several clusters are
// chosen. what names the change.
func (a *app) onlyCluster(what string) (client.Client, error) {
	if len(a.chosen) > 1 {
		const format = "%s goes to one cluster; choose one of %s with --context"
		return client.Client{}, usageError(format, what, strings.Join(a.chosenNames(), ", "))
	}
	a.useCluster(a.chosen[0].Name)
	return a.chosen[0].Client, nil
}

func named(noun, name string) string { return fmt.Sprintf("%s %q", noun, name) }

func sliceSubject(name string) subject {
	return subject{named("slice", name), func(c client.Client, ctx context.Context) (bool, error) {
		_, err := c.Slices(ctx, name)
		return false, err
	}}
}

// hostSubject is a host, of any slice if slice is empty.
func hostSubject(slice, name string) subject {
	return subject{named("host", name), func(c client.Client, ctx context.Context) (bool, error) {
		host := name
		if slice != "" {
			found, err := c.Slices(ctx, slice)
			if len(found) == 0 {
				return false, err
			}
			label := found[0].GetName() + "/"
			host = label + strings.TrimPrefix(name, label)
		}
		_, err := c.Metrics(ctx, host)
		return false, err
	}}
}

func incidentSubject(id string) subject {
	return subject{named("incident", id), func(c client.Client, ctx context.Context) (bool, error) {
		details, err := c.Incident(ctx, id)
		return strings.EqualFold(details.GetIncident().GetId(), id), err
	}}
}

func silenceSubject(id string) subject {
	return subject{named("silence", id), func(c client.Client, ctx context.Context) (bool, error) {
		silences, err := c.Silences(ctx)
		if err != nil {
			return false, err
		}
		for _, s := range silences {
			if strings.HasPrefix(s.GetId(), strings.ToLower(id)) {
				return strings.EqualFold(s.GetId(), id), nil
			}
		}
		return false, client.NotFound(fmt.Sprintf("no silence has the id %q", id))
	}}
}

// listedSubject is a thing whose name is in a list that an aggregator gives.
func listedSubject(noun, name string, list lookup) subject {
	return subject{named(noun, name), func(c client.Client, ctx context.Context) (bool, error) {
		names, err := list(ctx, c, nil, nil)
		if err == nil && !slices.Contains(names, name) {
			err = client.NotFound(fmt.Sprintf("no %s is named %q", noun, name))
		}
		return false, err
	}}
}

// cordonSubject is the slice or host of a cordon.
func cordonSubject(target *fleetv1.CordonTarget) subject {
	if target.GetHost() != "" {
		return hostSubject("", target.GetHost())
	}
	return sliceSubject(target.GetSlice())
}

// uncordonSubject is cordonSubject for a slice or host that may have left the fleet, and left its cordon behind.
func uncordonSubject(target *fleetv1.CordonTarget) subject {
	present := cordonSubject(target)
	isTarget := func(c *fleetv1.Cordon) bool {
		if host := target.GetHost(); host != "" {
			return c.GetHost() == path.Base(host)
		}
		return c.GetHost() == "" && path.Base(c.GetSlice()) == path.Base(target.GetSlice())
	}
	return subject{present.what, func(c client.Client, ctx context.Context) (bool, error) {
		_, absent := present.search(c, ctx)
		if !client.IsNotFound(absent) {
			return false, absent
		}
		cordons, err := c.Cordons(ctx)
		if err == nil && !slices.ContainsFunc(cordons, isTarget) {
			err = absent
		}
		return false, err
	}}
}
