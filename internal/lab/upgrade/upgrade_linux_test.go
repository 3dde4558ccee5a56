package upgrade

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/fleetmon/fleetmon/internal/testutil"
)

// TestUpgrade follows docs/guides/upgrading.md while a job runs and chips die. Each wait also checks that the webhook
// has received exactly the expected notifications.
func TestUpgrade(t *testing.T) {
	oldRelease, newRelease := buildReleases(t)
	f := newFleet(t, oldRelease)
	hosts := f.hosts

	t.Log("the old release pages for a chip, and takes a silence")
	for _, name := range aggregators {
		f.runAggregator(oldRelease, name)
	}
	f.runAgents(oldRelease)
	f.awaitAgreement()
	first := f.killChip(hosts[0], false)
	var silence row
	testutil.Must(t, f.ask(oldRelease, "a", "silence add --for 1h --author ada --host "+hosts[3].Name, &silence))
	f.want["silence list"] = []string{silence.cells("id", "host", "ends_at")}
	f.awaitAgreement()

	upgrade := func(name string) {
		t.Logf("upgrade aggregator %s", name)
		f.runAggregator(newRelease, name)
		f.awaitAgreement()
		// The old release does not share its events with peers. So for the first to be upgraded, this one is from disk.
		events, err := f.list(newRelease, name, "events", "id", "change")
		testutil.Must(t, err)
		if !slices.Contains(events, first+" opened") {
			t.Fatalf("%s has lost the opening of incident %s: %q", name, first, events)
		}
		var top row
		testutil.Must(t, f.ask(newRelease, name, "top --once", &top))
		testutil.Equal(t, "problems", top.cells("storage_problem", "history_problem", "paging_problem"), "<nil> <nil> <nil>")
	}
	upgrade("a")
	f.killChip(hosts[1], false)
	upgrade("b")
	f.killChip(hosts[2], false)
	f.restoreChips(hosts[2])
	upgrade("c")
	f.killChip(hosts[3], true)

	t.Log("both fleetctls read the new aggregators")
	for _, command := range []string{"slices", "hosts", "chips", "alerts"} {
		var oldOutput, newOutput any
		testutil.Must(t, f.ask(oldRelease, "a", command, &oldOutput))
		testutil.Must(t, f.ask(newRelease, "a", command, &newOutput))
		oldKeys, newKeys := keyPaths(oldOutput), keyPaths(newOutput)
		if len(oldKeys) == 0 {
			t.Errorf("the old fleetctl %s printed no rows", command)
		}
		maps.DeleteFunc(oldKeys, func(key string, _ bool) bool { return newKeys[key] })
		testutil.Equal(t, "the keys that "+command+" has lost", slices.Sorted(maps.Keys(oldKeys)), nil)
	}
	f.ctl = newRelease
	runs, err := f.list(newRelease, "a", "jobs", "id")
	testutil.Must(t, err)
	testutil.Equal(t, "the number of runs", len(runs), 1)
	f.want["jobs"] = []string{runs[0] + " train.py running 4"}
	f.awaitAgreement()

	t.Log("upgrade the agents, and restore the chips")
	f.runAgents(newRelease)
	f.awaitAgreement()
	f.restoreChips(hosts[0], hosts[1], hosts[3])
}

// row is an object in fleetctl's JSON.
type row map[string]any

// cells returns the values of some keys, separated by spaces.
func (r row) cells(keys ...string) string {
	var cells []string
	for _, key := range keys {
		value, ok := r[key]
		if !ok {
			value = "(no " + key + ")"
		}
		cells = append(cells, fmt.Sprint(value))
	}
	return strings.Join(cells, " ")
}

// keyPaths returns the keys of decoded JSON at any depth, such as "sources.pci.state".
func keyPaths(value any) map[string]bool {
	paths := map[string]bool{}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			maps.Copy(paths, keyPaths(item))
		}
	case map[string]any:
		for key, item := range value {
			paths[key] = true
			for path := range keyPaths(item) {
				paths[key+"."+path] = true
			}
		}
	}
	return paths
}
