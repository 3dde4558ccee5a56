package runner

import (
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/action"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/internal/testutil"
)

func TestTheExampleMatchesTheActionsSlices(t *testing.T) {
	for _, c := range []struct {
		patterns []string
		name     string
		matches  bool
	}{
		{nil, "example", true},
		{[]string{"spot-*"}, "spot-example", true},
		{[]string{"us-*/train-?"}, "train-0", true},
		{[]string{"lab/*/train"}, "train", true},
		{[]string{"lab/*/gke/*"}, "example", true},
		{[]string{"pod-[0-9]", "spot-*"}, "spot-example", true},
		{[]string{"pod-[0-9]"}, "example", false},
	} {
		spec := action.Spec{Kinds: []string{incident.ChipDead}, Slices: c.patterns}
		in := example(spec, time.Now()).Incident
		testutil.Equal(t, "name, first host and match",
			[]any{in.Slice.Name, in.Hosts[0], spec.Matches(in)}, []any{c.name, c.name + "-w-0", c.matches})
	}
}
