package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/aggregator/internal/action"
	"github.com/fleetmon/fleetmon/aggregator/internal/action/command"
	"github.com/fleetmon/fleetmon/aggregator/internal/action/nodemark"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
)

// maxNodeLines is how many Nodes the output of a Kubernetes action lists.
const maxNodeLines = 10

// home is the working directory of commands, and their HOME.
func (r *Runner) home() string {
	home, _ := filepath.Abs(filepath.Join(r.DataDir, "actions")) // if that fails, so does the command
	return home
}

func (r *Runner) marker(name string, mark action.Mark) nodemark.Marker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return nodemark.Marker{Server: r.settings.Kubernetes, Action: name, Mark: mark}
}

func (r *Runner) execute(ctx context.Context, start action.Start) action.Result {
	if start.Expired(r.now()) {
		return action.Result{State: action.Withdrawn, Reason: "the aggregator was paused for too long " +
			"before the action could start"}
	}
	if start.Spec.Mark != "" {
		return r.markNodes(ctx, start)
	}
	return command.For(start.Spec, start.Case, start.Run.Hosts, r.home()).Run(ctx)
}

// markNodes marks the Node of each host. It goes on after a failure, and its output lists the failures first.
func (r *Runner) markNodes(ctx context.Context, start action.Start) action.Result {
	timedOut := fmt.Errorf("it timed out after %s", vocab.Duration(start.Spec.Timeout))
	ctx, cancel := context.WithTimeoutCause(ctx, start.Spec.Timeout, timedOut)
	defer cancel()
	marker := r.marker(start.Spec.Name, start.Spec.Mark)
	why := nodemark.Cause{Incident: start.Case.ID, Kind: start.Case.Kind, Summary: start.Case.Summary}
	var failures, done []string
	for _, t := range r.targets(start.Run) {
		err := t.err
		if err == nil {
			err = marker.Set(ctx, t.Host, why)
		}
		switch {
		case err == nil:
			done = append(done, marker.Describe(t.Name, why.Incident))
		case errors.Is(err, nodemark.ErrNoNode) && !t.reports:
			done = append(done, fmt.Sprintf("Node %s is gone, like its host", t.Name))
		default:
			failures = append(failures, plaintext.Clip(fmt.Sprintf("Node %s: %v", t.Name, err), 500))
		}
	}
	lines := slices.Concat(failures, done)
	result := action.Result{State: action.Succeeded, Output: strings.Join(lines[:min(len(lines), maxNodeLines)], "\n")}
	if len(failures) > 0 {
		result.State = action.Failed
		all := vocab.Count(len(lines), "Node")
		result.Reason = fmt.Sprintf("%d of %s did not get the %s", len(failures), all, marker.Mark)
	}
	return result
}

// target is a host whose Node is to be marked, or the reason why it must not be.
type target struct {
	nodemark.Host
	reports bool
	err     error
}

func (r *Runner) targets(run action.Run) (targets []target) {
	inRun := func(key fleet.SliceKey) bool { return slices.Contains(run.Slices, key) }
	r.Engine.Read(func(v query.View) {
		for _, name := range run.Hosts {
			t := target{Host: nodemark.Host{Name: name}}
			hosts := hostsNamed(v, name, inRun)
			isRival := func(h *fleet.Host) bool { return h != hosts[0] && v.Clock.Heard(h) }
			switch {
			case len(hosts) == 0:
				t.err = errors.New("its host is no longer in the fleet, so the Node's identity cannot be checked")
			case slices.ContainsFunc(v.Inventory.Named(name), isRival):
				t.err = errors.New("another host reports under that name")
			default:
				t.Host = identityOf(hosts[0])
				t.reports = v.Clock.Heard(hosts[0])
			}
			targets = append(targets, t)
		}
	})
	return targets
}

func identityOf(h *fleet.Host) nodemark.Host {
	return nodemark.Host{Name: h.Name, BootID: h.BootID(), InstanceID: h.InstanceID}
}
