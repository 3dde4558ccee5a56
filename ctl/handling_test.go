package ctl

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/fleetmon/fleetmon/ctl/internal/ctltest"
	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// handledDay is badDay after operators have taken an incident and cordoned a slice and a host.
func handledDay() replies {
	r := badDay()
	ofHost := &fleetv1.Cordon{Slice: "train", Host: "w-2", Reason: "slow link", Author: "bo", CreatedAt: at(0)}
	ofSlice := &fleetv1.Cordon{Slice: "spare", Reason: "for the demo", Author: "ada", CreatedAt: at(0), EndsAt: at(7200)}
	absent := &fleetv1.Cordon{Slice: "old", Reason: "in repair", Author: "ada", CreatedAt: at(-200000), Absent: true}

	view := r["Watch"].(*fleetv1.WatchResponse)
	in := view.Incidents[0]
	in.Silenced, in.AcknowledgedBy, in.AcknowledgedAt, in.Note = false, "ada", at(30), "ticket 4711"
	for _, s := range view.Slices {
		s.Ready, s.Cordoned, s.Preemptible = new(false), new(true), new(s.Name == "spare")
	}
	view.Slices[0].HostsCordoned, view.Slices[0].Users = 1, []string{"ada"}
	view.Slices[1].Cordon = ofSlice
	view.Hosts[1].Cordoned, view.Hosts[1].Cordon = new(true), ofHost
	screen := ctltest.Screen(view, nil)
	screen.Hosts[1].Cordoned = true
	r["WatchScreen"] = screen
	r["ExplainSlice"].(*fleetv1.ExplainSliceResponse).Cordons = []*fleetv1.Cordon{ofHost}
	idle := r["ListIdle"].(*fleetv1.ListIdleResponse).Slices[1]
	idle.Usable, idle.Cordoned, idle.Reasons = false, true, []string{"the slice is cordoned by ada: for the demo"}

	r["Acknowledge"] = &fleetv1.AcknowledgeResponse{Incident: in, TakenFrom: "bo", Warning: "c did not answer"}
	r["Unacknowledge"] = &fleetv1.UnacknowledgeResponse{Incident: view.Incidents[1], TakenFrom: "ada"}
	r["ListCordons"] = &fleetv1.ListCordonsResponse{Cordons: []*fleetv1.Cordon{absent, ofSlice, ofHost}}
	r["AddCordon"] = &fleetv1.AddCordonResponse{
		Cordon: ofSlice, Replaced: []*fleetv1.Cordon{absent}, Users: []string{"bo"}, Warning: "c did not answer",
	}
	r["RemoveCordon"] = &fleetv1.RemoveCordonResponse{Cordon: ofSlice, Remaining: []*fleetv1.Cordon{ofHost}}
	return r
}

func TestAcknowledgementsAndCordonsShowInEveryView(t *testing.T) {
	server := replying(t, handledDay()).addr
	var transcript strings.Builder
	for _, line := range []string{
		"ack 0123", "ack 0123 -o json", "unack fedc", "unack fedc -o json",
		"cordon slice spare --reason demo", "cordon slice spare --reason demo -o json",
		"cordon list", "cordon list -o json", "cordon list -o csv", "uncordon slice spare", "uncordon slice spare -o json",
		"alerts", "alerts -o wide", "incident 0123", "why train", "slices", "slices -o json", "hosts", "idle", "top",
	} {
		transcript.WriteString(run(t, server, line).transcript(line))
	}
	testutil.Golden(t, "handling.txt", transcript.String())
}

func TestHandlingRequests(t *testing.T) {
	f := replying(t, handledDay())
	t.Setenv("SUDO_USER", "ada")
	// None of these may come from anywhere but the command line.
	for _, name := range []string{"FLEET_NOTE", "FLEET_INCIDENT", "FLEET_SLICE"} {
		t.Setenv(name, "1h")
	}
	slice := &fleetv1.CordonTarget{Target: &fleetv1.CordonTarget_Slice{Slice: "s"}}
	host := &fleetv1.CordonTarget{Target: &fleetv1.CordonTarget_Host{Host: "s/w-1"}}
	day := durationpb.New(24 * time.Hour)
	for line, want := range map[string]proto.Message{
		"ack 01":                       &fleetv1.AcknowledgeRequest{Id: "01", Author: "ada"},
		"ack 01 --note on --author bo": &fleetv1.AcknowledgeRequest{Id: "01", Author: "bo", Note: "on"},
		"unack 01":                     &fleetv1.UnacknowledgeRequest{Id: "01", Author: "ada"},
		"cordon slice s --reason x":    &fleetv1.AddCordonRequest{Target: slice, Reason: "x", Author: "ada"},
		"cordon host s/w-1 --reason x --for 1d": &fleetv1.AddCordonRequest{
			Target: host, Reason: "x", Author: "ada", Duration: day,
		},
		"uncordon host s/w-1":                &fleetv1.RemoveCordonRequest{Target: host, Author: "ada"},
		"silence add --incident 01":          &fleetv1.AddSilenceRequest{Incident: "01", Author: "ada"},
		"silence add --incident 01 --for 1d": &fleetv1.AddSilenceRequest{Incident: "01", Author: "ada", Duration: day},
	} {
		got := run(t, f.addr, line)
		if requests := f.take(); got.Code != 0 || len(requests) != 1 || !proto.Equal(requests[0], want) {
			t.Errorf("%s: sent %v, want %v\n%s", line, requests, want, got.Err)
		}
	}
}

func TestAWrongHandlingCommandSendsNothing(t *testing.T) {
	f := replying(t, handledDay())
	for line, want := range map[string]string{
		"ack":                                 "want fleetctl ack ID",
		"cordon slice s":                      "--reason is required",
		"cordon slice s --reason x --for 0s":  "--for",
		"cordon train":                        "want fleetctl cordon host|list|slice",
		"uncordon host":                       "want fleetctl uncordon host HOST",
		"silence add --incident=":             "--incident is empty",
		"silence add --incident 01 --for 0s":  "for",
		"silence add --incident 01 --slice s": "--incident cannot be used with",
		"slices --ready --at 1h":              "--ready is only for the present",
		"slices --ready --type=":              "--type is empty",
	} {
		if got := run(t, f.addr, line); got.Code != 2 || !strings.Contains(got.Err, want) || len(f.take()) > 0 {
			t.Errorf("%s: exit %d, %s", line, got.Code, got.Err)
		}
	}
}

func TestReadySlicesByType(t *testing.T) {
	slice := func(name, acceleratorType string, ready bool) *fleetv1.Slice {
		return &fleetv1.Slice{Name: name, AcceleratorType: acceleratorType, Ready: &ready}
	}
	server := replying(t, replies{"ListSlices": &fleetv1.ListSlicesResponse{Slices: []*fleetv1.Slice{
		slice("a", "v5p-8", true), slice("b", "v5p-128", false), slice("c", "v5litepod-16", true), slice("d", "", true),
	}}}).addr
	for flags, want := range map[string][]struct{ Name string }{
		"--ready":                {{"a"}, {"c"}, {"d"}},
		"--type v5p":             {{"a"}, {"b"}},
		"--ready --type v5p":     {{"a"}},
		"--ready --type v5e-16":  {{"c"}},
		"--ready --type v5p-128": {},
	} {
		var got []struct{ Name string }
		testutil.Must(t, json.Unmarshal([]byte(run(t, server, "slices -o json "+flags).Out), &got))
		testutil.Equal(t, flags, got, want)
	}
	testutil.Equal(t, "a mistyped type", run(t, server, "slices --ready --type v5").Err,
		"No slice has the type \"v5\". The types are: no type, v5litepod-16, v5p-8, v5p-128.\n")
	testutil.Equal(t, "the only candidate", run(t, server, "slices --ready --type v5p-128").Err,
		"No slice is ready (1 checked). fleetctl check b --free says why.\n")
}

func TestAnOlderAggregatorListsNoReadySlices(t *testing.T) {
	old := replying(t, badDay()).addr
	got := run(t, old, "slices --ready -o json")
	testutil.Equal(t, "answer", got, result{
		Code: 1,
		Err:  "fleetctl: --ready: the aggregator at " + old + " is too old for this command; upgrade fleet-aggregator\n",
	})
	const unknown = `"ready":null,"cordoned":null,"preemptible":null,"users":null`
	if out := strings.Join(strings.Fields(run(t, old, "slices -o json").Out), ""); !strings.Contains(out, unknown) {
		t.Errorf("no %s in %s", unknown, out)
	}
	upgraded := replying(t, handledDay()).addr
	testutil.Equal(t, "exit code with an upgraded peer", run(t, old+","+upgraded, "slices --ready").Code, 0)

	refusing := failing(t, status.Error(codes.InvalidArgument, "a silence needs a slice, a host or a kind")).addr
	testutil.Equal(t, "silence", run(t, refusing, "silence add --incident 01").Err,
		"fleetctl: --incident: the aggregator is too old for this command; upgrade fleet-aggregator\n")
}
