package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fleetmon/fleetmon/internal/sim/heldport"
	"github.com/fleetmon/fleetmon/internal/sim/simfleet"
	"github.com/fleetmon/fleetmon/internal/sim/simhost"
	"github.com/fleetmon/fleetmon/internal/testutil"
)

var aggregators = []string{"a", "b", "c"}

// compared has the JSON keys that awaitAgreement compares, by fleetctl command.
var compared = map[string][]string{
	"members":      {"name", "version", "state", "ready", "hosts_heard"},
	"hosts":        {"name", "agent_version", "state"},
	"slices":       {"name", "hosts_up", "chips_dead"},
	"alerts":       {"hosts", "kind", "id", "silenced"},
	"silence list": {"id", "host", "ends_at"},
	"jobs":         {"id", "name", "outcome", "host_count"},
}

// fleet is three aggregators and the agents of one slice, as processes on loopback.
type fleet struct {
	t     *testing.T
	dir   string
	hosts []*simhost.Host
	pager *simfleet.Pager
	ctl   release             // whose fleetctl is in use
	addrs map[string][]string // by listener, in the order of aggregators
	stops map[string]func()   // by the name of an aggregator or host

	want      map[string][]string // the rows that every aggregator must show, by fleetctl command
	wantPages []string            // all that the webhook must have received
	incidents map[string]incident // the open ones, by host
}

type incident struct {
	id       string
	silenced bool
}

// newFleet makes credentials with ctl, and a slice of four hosts with a running job. It starts no program.
func newFleet(t *testing.T, ctl release) *fleet {
	t.Helper()
	f := &fleet{
		t: t, dir: t.TempDir(), pager: simfleet.NewPager(), ctl: ctl,
		addrs: map[string][]string{}, stops: map[string]func(){}, incidents: map[string]incident{},
		want: map[string][]string{"members": make([]string, len(aggregators))},
	}
	t.Cleanup(f.pager.Close)
	_, err := ctl.fleetctl("creds", "init", f.dir+"/creds")
	testutil.Must(t, err)
	for _, listener := range []string{"nats", "grpc", "http", "gossip", "route"} {
		for range aggregators {
			port, err := heldport.New()
			testutil.Must(t, err)
			t.Cleanup(port.Release)
			f.addrs[listener] = append(f.addrs[listener], port.Addr)
		}
	}
	slice, err := simhost.NewSlice(t.TempDir(), simhost.Spec{Name: "train", AcceleratorType: "v5p-32"})
	testutil.Must(t, err)
	t.Cleanup(slice.Close)
	testutil.Must(t, slice.StartJob())
	f.hosts = slice.Hosts
	return f
}

// replace stops the daemon of this name, if it runs, and starts it from r.
func (f *fleet) replace(r release, name, program string, args ...string) {
	if stop := f.stops[name]; stop != nil {
		stop()
	}
	f.stops[name] = r.start(f.t, name, program, args...)
}

func (f *fleet) runAggregator(r release, name string) {
	i := slices.Index(aggregators, name)
	args := []string{
		"--name", name, "--data-dir", filepath.Join(f.dir, name), "--creds", f.dir + "/creds/aggregator",
		"--join", strings.Join(f.addrs["gossip"], ","), "--webhook", f.pager.URL(),
		// A busy machine stalls processes for seconds, and a host that goes stale restarts the wait to resolve.
		"--stale-after", "10s",
		// Resolving takes longer than settle-time and lost-after, so a false HostLost has time to show.
		"--settle-time", "10s", "--resolve-after", "12s",
	}
	for listener, addrs := range f.addrs {
		args = append(args, "--"+listener+"-listen", addrs[i])
	}
	f.replace(r, name, "fleet-aggregator", args...)
	f.want["members"][i] = fmt.Sprintf("%s %s alive true %d", name, r.version, len(f.hosts))
}

func (f *fleet) runAgents(r release) {
	f.want["hosts"] = nil
	for _, host := range f.hosts {
		f.replace(r, host.Name, "fleet-agent",
			"--nats", "nats://"+strings.Join(f.addrs["nats"], ",nats://"), "--creds", f.dir+"/creds/agent",
			"--discover", "off", "--host-root", host.Root, "--metadata-url", host.MetadataURL, "--libtpu-addr", host.LibtpuAddr)
		f.want["hosts"] = append(f.want["hosts"], host.Name+" "+r.version+" up")
	}
}

// ask runs r's fleetctl against one aggregator, and decodes its answer.
func (f *fleet) ask(r release, aggregator, command string, answer any) error {
	server := f.addrs["grpc"][slices.Index(aggregators, aggregator)]
	out, err := r.fleetctl(append(strings.Fields(command), "--server", server, "--creds", f.dir+"/creds/operator", "-o", "json")...)
	if err != nil {
		return err
	}
	return json.Unmarshal(out, answer)
}

// list returns the cells of each row of an answer, sorted.
func (f *fleet) list(r release, aggregator, command string, keys ...string) (lines []string, err error) {
	var rows []row
	err = f.ask(r, aggregator, command, &rows)
	for _, row := range rows {
		lines = append(lines, row.cells(keys...))
	}
	slices.Sort(lines)
	return lines, err
}

// killChip returns the id of the new incident, once every aggregator shows it and any page has arrived.
func (f *fleet) killChip(host *simhost.Host, silenced bool) (id string) {
	f.t.Helper()
	testutil.Must(f.t, host.RemoveChip(0))
	testutil.Eventually(f.t, func() error {
		alerts, err := f.list(f.ctl, "a", "alerts", "hosts", "kind", "id")
		for _, alert := range alerts {
			var found bool
			if id, found = strings.CutPrefix(alert, "["+host.Name+"] ChipDead "); found {
				return nil
			}
		}
		return fmt.Errorf("no ChipDead on %s in %q; fleetctl's error: %w", host.Name, alerts, err)
	})
	f.incidents[host.Name] = incident{id, silenced}
	f.expectPage("firing", host)
	f.awaitAgreement()
	return id
}

// restoreChips returns once the incidents of these hosts have resolved.
func (f *fleet) restoreChips(hosts ...*simhost.Host) {
	f.t.Helper()
	for _, host := range hosts {
		testutil.Must(f.t, host.RestoreChip(0))
		f.expectPage("resolved", host)
		delete(f.incidents, host.Name)
	}
	f.awaitAgreement()
}

func (f *fleet) expectPage(status string, host *simhost.Host) {
	if in := f.incidents[host.Name]; !in.silenced {
		f.wantPages = append(f.wantPages, status+" ChipDead "+host.Name+" "+in.id)
	}
}

// awaitAgreement waits until the webhook has just the expected pages, and each aggregator shows the expected rows.
func (f *fleet) awaitAgreement() {
	f.t.Helper()
	f.want["slices"] = []string{fmt.Sprintf("train %d %d", len(f.hosts), len(f.incidents))}
	f.want["alerts"] = nil
	for _, host := range slices.Sorted(maps.Keys(f.incidents)) {
		in := f.incidents[host]
		f.want["alerts"] = append(f.want["alerts"], fmt.Sprintf("[%s] ChipDead %s %t", host, in.id, in.silenced))
	}
	testutil.Eventually(f.t, f.checkPages)
	for _, name := range aggregators {
		for command, want := range f.want {
			testutil.Eventually(f.t, func() error {
				got, err := f.list(f.ctl, name, command, compared[command]...)
				if err == nil && !slices.Equal(got, want) {
					return fmt.Errorf("%s on %s shows %q, want %q", command, name, got, want)
				}
				return err
			})
		}
	}
	testutil.Must(f.t, f.checkPages())
}

func (f *fleet) checkPages() error {
	var got []string
	for _, p := range f.pager.Pages() {
		got = append(got, strings.Join([]string{p.Status, p.Labels["alertname"], p.Annotations["hosts"], p.Labels["incident"]}, " "))
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(f.wantPages))) {
		return fmt.Errorf("the webhook received %q, want %q", got, f.wantPages)
	}
	return nil
}
