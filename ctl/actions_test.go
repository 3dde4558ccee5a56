package ctl

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// The JSON and CSV in this golden file are a public interface too.
func TestActionsOutput(t *testing.T) {
	hour := durationpb.New(time.Hour)
	recreate := &fleetv1.Action{
		Name: "recreate", Kinds: []string{"SlicePreempted"}, Slices: []string{"spot-*"}, On: "gone", Does: "/etc/recreate.sh",
		State: "suspended", Reason: "it was triggered more than " +
			"3 times within 1h", Limit: 3, Per: hour, RecentRuns: 3, SuspendedAt: at(60),
	}
	server := replying(t, replies{
		"ListActions": &fleetv1.ListActionsResponse{
			Actions: []*fleetv1.Action{recreate, {
				Name: "off", Kinds: []string{"ChipDead"}, On: "opened", Does: "kubernetes taint", State: "ready", Limit: 3, Per: hour,
				MarkedNodes: []string{"w-1"},
			}},
			Runs: []*fleetv1.ActionRun{
				{
					Id: "r2", Time: at(60), EndedAt: at(60), Action: "recreate", Incident: "ba9876543210", Kind: "SlicePreempted",
					On: "gone", Slice: "spot-b", State: "skipped", Reason: "it is suspended, " +
						"because it reached its limit", Aggregator: "a",
				},
				{
					Id: "r1", Time: at(0), EndedAt: at(9), Action: "recreate", Incident: "0123456789ab", Kind: "SlicePreempted",
					On: "gone", Slice: "spot-a", Hosts: []string{"w-0"}, State: "failed", ExitCode: new(int32(3)),
					Output: "no quota", Aggregator: "a",
				},
			},
		},
		"TestAction": &fleetv1.TestActionResponse{Action: recreate, Previews: []*fleetv1.ActionPreview{{
			Incident: "0123456789ab", Reason: "it is suspended, " +
				"because it reached its limit", Command: []string{"/etc/recreate.sh", "a b"},
			Environment: []string{"FLEET_ACTION_SLICE=spot-a", "FLEET_ACTION_ZONE=z"}, Input: `{"id":"0123456789ab"}`,
		}}},
		"ResumeAction": &fleetv1.ResumeActionResponse{
			Summary: "Resumed action recreate.", SkippedIncidents: []string{"ba9876543210"}, Warning: "c did not answer",
		},
	}).addr
	var transcript strings.Builder
	for _, line := range []string{"actions", "actions status", "actions test recreate", "actions resume recreate"} {
		for _, format := range formats {
			transcript.WriteString(run(t, server, line+" -o "+format).transcript(line + " -o " + format))
		}
	}
	none := replying(t, replies{"ListActions": &fleetv1.ListActionsResponse{}}).addr
	for _, line := range []string{"actions", "actions -o json", "actions resum x"} {
		transcript.WriteString(run(t, none, line).transcript(line))
	}
	testutil.Golden(t, "actions.txt", transcript.String())
}

func TestActionsThatHaveNotRun(t *testing.T) {
	addr := replying(t, replies{"ListActions": &fleetv1.ListActionsResponse{Actions: []*fleetv1.Action{{Name: "recreate"}}}}).addr
	for line, want := range map[string]string{
		"actions":            "No action ran in the last 7 days. --since looks further back.\n",
		"actions --since 2h": "No action ran in that period. --since looks further back.\n",
		"actions --until 2h": "No action ran in that period. --since looks further back.\n",
	} {
		testutil.Equal(t, line, run(t, addr, line).Err, want)
	}
}
