package main

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/fleetmon/fleetmon/aggregator"
	"github.com/fleetmon/fleetmon/internal/testutil"
)

const beTheProgram = "BE_FLEET_AGGREGATOR=1"

func TestMain(m *testing.M) {
	if os.Getenv("BE_FLEET_AGGREGATOR") != "" {
		main()
	}
	os.Exit(m.Run())
}

// check runs --check-config on a file that has secrets beside it, none of which may show.
func check(t *testing.T, file string, env ...string) (int, string) {
	t.Helper()
	dir := t.TempDir()
	testutil.Must(t, os.Mkdir(filepath.Join(dir, "secrets"), 0o700))
	for name, content := range map[string]string{
		"f.yaml":                file,
		"secrets/pagerduty-key": "SECRET\n",
		"secrets/tickets-token": "SECRET\r\n",
		"secrets/slack-url":     "https://slack.example/SECRET\n",
		"secrets/heartbeat-url": "https://u:SECRET@beat.example/SECRET\n",
	} {
		testutil.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "--check-config", "--config", filepath.Join(dir, "f.yaml"))
	cmd.Env = append([]string{beTheProgram, "GORACE=atexit_sleep_ms=0"}, env...)
	out, _ := cmd.CombinedOutput() // the exit code tells
	if strings.Contains(string(out), "SECRET") {
		t.Errorf("a secret shows: %s", out)
	}
	return cmd.ProcessState.ExitCode(), strings.ReplaceAll(string(out), dir+"/", "")
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../..", path))
	testutil.Must(t, err)
	return string(data)
}

func TestTheExample(t *testing.T) {
	example := read(t, "deploy/fleet-aggregator.yaml")
	switchedOn := regexp.MustCompile(`(?m)^#([a-z]|  - |    [a-z])`).ReplaceAllString(example, "$1")
	for golden, files := range map[string][]string{
		"example.golden":    {example},
		"example-on.golden": {switchedOn, "\ufeff" + strings.ReplaceAll(switchedOn, "\n", "\r\n")},
	} {
		for _, file := range files {
			code, out := check(t, file)
			testutil.Equal(t, out, code, 0)
			testutil.Golden(t, golden, out)
		}
	}
}

// The defaults are written in the help and the example too. The summary lists each
// delay that is not at its default, so it tells whether they are right.
func TestEveryDelayIsDocumentedWithItsDefault(t *testing.T) {
	example := read(t, "deploy/fleet-aggregator.yaml")
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	define(flags, new(aggregator.Config))
	var defaults strings.Builder
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Value.Type() != "duration" {
			return
		}
		value := regexp.MustCompile(`\(default (\w+)\)`).FindStringSubmatch(flag.Usage)[1]
		if !strings.Contains(example, flag.Name+": "+value) {
			t.Errorf("the example lacks %s at %s", flag.Name, value)
		}
		defaults.WriteString(flag.Name + ": " + value + "\n")
		if _, out := check(t, flag.Name+": 7s"); !strings.Contains(out, flag.Name+" 7s (default "+value+")") {
			t.Errorf("%s sets another field, or has another default: %s", flag.Name, out)
		}
	})
	if code, out := check(t, defaults.String()); code != 0 || strings.Contains(out, "changed") {
		t.Error(out)
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	const (
		entry = "receivers:\n  - name: a\n"
		hook  = entry + "    type: webhook\n"
		pager = entry + "    type: pagerduty\n"
		route = hook + "    url: http://a.example/SECRET\nroutes:\n  - receiver: a\n"
	)
	for _, c := range []struct{ file, want string }{
		{"\nreceiver:", `2: unknown key "receiver"; did you mean "receivers"?`},
		{"check-config: true", `1: unknown key "check-config"`},
		{"routes:\nroutes:", "2: routes is already set on line 1"},
		{"\nblind-after: 15", `2: blind-after: "15" is not a duration with a unit`},
		{"\nblind_after: -1s", "2: blind-after: -1s is negative"},
		{"prices:\n  v5p: 4.2", "2: prices: want a list"},
		{"prices:\n  - per-chip-hour: 1", "2: prices: this entry needs a type"},
		{"prices:\n  - type: v5p", "2: prices: this entry needs a per-chip-hour"},
		{"prices:\n  - type: v5", `2: type: "v5" is neither a kind of chip`},
		{"prices:\n  - type: v5p\n    per-chip-hour: 4,20", `3: per-chip-hour: "4,20" is not a plain number`},
		{"prices:\n  - type: v5p\n    per-chip-hour: $4.20", `3: per-chip-hour: "$4.20" is not a plain number`},
		{"prices:\n  - type: v5p\n    preemptible: NaN", `3: preemptible: "NaN" is not a plain number`},
		{"prices:\n  - type: v5p\n    preemptible: -1", "3: preemptible: -1 is not from 0 to"},
		{"prices:\n  - {type: v5e, preemptible: 1}\n  - {type: v5litepod, preemptible: 2}", "3: type: v5litepod has a price already, as v5e"},
		{"currency: 4.20", `1: currency: "4.20" is not a short name`},
		{"currency: thirteenchars", `1: currency: "thirteenchars" is not a short name`},
		{"max-temperature: 85C", `1: max-temperature: "85C" is not a plain number`},
		{"max-temperature: 85000", "1: max-temperature: 85000 is not from 0 to 200"},
		{"max-temperature: NaN", "1: max-temperature: NaN is not from 0 to 200"},
		{"grpc-listen: 7420", `1: grpc-listen: "7420" is not an address`},
		{"webhook: a.example/SECRET", "1: webhook: want a URL"},
		{"alertmanager: http://a.example/,http://b.example/", "1: alertmanager: want one URL"},
		{"alertmanager: http://a.example:90930", "1: alertmanager: the URL's port"},
		{"runbook-url: http://a.example/#b", "1: runbook-url: leave out the #"},
		{"heartbeat-url-file: secrets/pagerduty-key", "1: heartbeat-url-file: want a URL"},
		{"receivers:\n  name: a", "2: receivers: want a list"},
		{"receivers:\n  - http://a.example/SECRET", `2: want lines of the form "key: value"`},
		{"receivers:\n  - {url:http://a.example/SECRET}", "2: unknown key (not shown"},
		{"receivers:\n  - type: slack", "2: receivers: this entry needs a name"},
		{"receivers:\n  - name: http://a.example/SECRET", "2: name: want up to 63"},
		{"receivers:\n  - name: " + strings.Repeat("é", 64), "2: name: want up to 63"},
		{entry, "2: receivers: a needs a type"},
		{entry + "\ttype: slack", "3: not valid YAML: found a tab character"},
		{entry + "    type: slak", `3: type: unknown type "slak"; did you mean "slack"?`},
		{entry + "    type: http://a.example/SECRET", "3: type: unknown type (not shown"},
		{entry + "    type: slack\n    url: http://a.example\n    token: SECRET", "2: receivers: a takes no token"},
		{hook, "2: receivers: a needs a url"},
		{hook + "    channel: b", `4: unknown key "channel"; want one of name, type, url,`},
		{hook + "    url: http://a.example/%SECRET", "4: url: want a URL"},
		{hook + "    url-file: http://a.example/SECRET", "4: url-file: cannot read the file: no such file"},
		{hook + "    url: http://a.example\n    url-file: secrets/slack-url", "5: url-file: the value is also given in place"},
		{hook + "    token: Bearer SECRET", "4: token: want the token alone"},
		{hook + "    token: *SECRET", "4: not valid YAML: unknown anchor\n"},
		{pager, "2: receivers: a needs a routing-key"},
		{pager + "    routing_key: ${SECRET}", "4: routing-key: variables are not expanded"},
		{pager + "    routing-key-file: SECRET", "4: routing-key-file: cannot read"},
		{pager + "    token: SECRET\n    routing-key: SECRET", "5: routing-key is already set on line 4"},
		{pager + "    token: SECRET\n  - {name: a, type: pagerduty, token: SECRET}", `5: name: another receiver is also named "a"`},
		{route + "    kinds: [JobEndde]", `7: kinds: unknown kind "JobEndde"; did you mean "JobEnded"?`},
		{route + "    user: ada", `7: unknown key "user"; did you mean "users"?`},
		{route + "    users: [ada bo]", `7: users: "ada bo" has a space`},
		{route + "    users: ['[']", `7: users: "[" is not a user's name`},
		{route + "    kinds: [MonitorBlind]\n    users: [ada]", "7: kinds: MonitorBlind has no user"},
		{route + "  - severity: info", "7: routes: this entry needs a receiver"},
		{route + "  - receiver: b", `7: receiver: unknown receiver "b"; want one of a`},
		{route + "    severity: error", `7: severity: unknown severity "error"; want one of`},
		{route + "    kinds: HostLost, ChipDaed", `7: kinds: unknown kind "ChipDaed"; did you mean "ChipDead"?`},
		{route + "    kinds: SlicePreempted", "7: kinds: SlicePreempted is never "},
		{"data-dir: ~/fleetmon", "1: data-dir: only a shell expands ~"},
		{"data-dir: f.yaml", "1: data-dir: f.yaml is not a directory"},
		{"http-listen: 127.0.0.1:7420", "1: http-listen: 127.0.0.1:7420 is the address of"},
		{route + "    slice: a", `7: unknown key "slice"; did you mean "slices"?`},
		{route + "    slices: ['a-[']", `7: slices: "a-[" is not a pattern`},
		{route + "    slices: [*]", "7: not valid YAML: did not find expected alphabetic or numeric character"},
		{route + "    repeat: 60", `7: repeat: "60" is not a duration with a unit`},
		{route + "    repeat: -1h", "7: repeat: -1h0m0s is negative"},
	} {
		if code, out := check(t, c.file); code != 2 || !strings.HasPrefix(out, "fleet-aggregator: f.yaml:"+c.want) {
			t.Errorf("%q: exit %d, %swant %s", c.file, code, out, c.want)
		}
	}
}

func TestVariables(t *testing.T) {
	for _, c := range []struct{ file, variable, want string }{
		{"blind-after: 1s", "FLEET_BLIND_AFTER=-2s", "fleet-aggregator: FLEET_BLIND_AFTER: -2s is negative"},
		{"", "FLEET_WEBHOOKS=http://a.example/SECRET", "did you mean FLEET_WEBHOOK?"},
		{"", "STATE_DIRECTORY=/a:/b", " /a\n"},
		{"data-dir: /c", "STATE_DIRECTORY=/a", " /c\n"},
		{"data-dir: ''", "STATE_DIRECTORY=/a", "in memory only"},
	} {
		if _, out := check(t, c.file, c.variable); !strings.Contains(out, c.want) {
			t.Errorf("%s: got %s, want %s", c.variable, out, c.want)
		}
	}
}

func TestACheckCanRunBesideTheService(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	testutil.Must(t, err)
	defer taken.Close()
	dataDir := filepath.Join(t.TempDir(), "data")
	code, out := check(t, "grpc-listen: "+taken.Addr().String()+"\ndata-dir: "+dataDir)
	testutil.Equal(t, out, code, 0)
	_, err = os.Stat(dataDir)
	testutil.Equal(t, "the data directory is absent", os.IsNotExist(err), true)
}
