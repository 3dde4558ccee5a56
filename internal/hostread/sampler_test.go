package hostread

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/hostread/machine"
	"github.com/fleetmon/fleetmon/internal/simhost"
	"github.com/fleetmon/fleetmon/internal/testkit"
	"github.com/fleetmon/fleetmon/internal/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// ample is a patience that only a hung source uses up.
const ample = time.Minute

func newSampler(t *testing.T, tweak func(*Config)) (*simhost.Host, *Sampler) {
	t.Helper()
	slice, err := simhost.NewSlice(t.TempDir(), simhost.Spec{Name: "s", AcceleratorType: "v6e-16"})
	testkit.Must(t, err)
	t.Cleanup(slice.Close)
	host := slice.Hosts[1]
	config := Config{Root: host.Root, MetadataURL: host.MetadataURL, LibtpuAddrs: []string{host.LibtpuAddr}, Discover: DiscoverAuto}
	tweak(&config)
	sampler, err := NewSampler(config)
	testkit.Must(t, err)
	t.Cleanup(sampler.Close)
	return host, sampler
}

func asIs(*Config) {}

func states(report *fleetv1.Report) string {
	var words []string
	for _, s := range report.GetSources() {
		words = append(words, vocab.Word(s.GetSource())+" "+vocab.Word(s.GetState()))
	}
	return strings.Join(words, ", ")
}

func TestDiscoveryNeedsARealAccelerator(t *testing.T) {
	for _, c := range []struct {
		mode, root string
		chips      int
		want       bool
	}{
		{"auto", "/", 4, true}, {"auto", "/", 0, false}, {"auto", "/host", 4, false}, {"off", "/", 4, false}, {"on", "/host", 0, true},
	} {
		testkit.Equal(t, fmt.Sprint(c), Config{Discover: c.mode, Root: c.root}.discovers(c.chips), c.want)
	}
}

func TestWithoutAddressesNothingIsDialled(t *testing.T) {
	host, sampler := newSampler(t, func(c *Config) { c.MetadataURL, c.LibtpuAddrs = "", nil })
	report := sampler.Sample(t.Context(), ample)
	testkit.Equal(t, "sources", states(report), "machine ok, pci ok, holders ok, libtpu absent, metadata absent")
	testkit.Equal(t, "clients", len(sampler.clients) == 0 && sampler.identity.poller == nil, true)
	testkit.Equal(t, "identity", report.Machine.Name+" "+report.Machine.InstanceId, "s-w-1 "+machine.ID(host.Root))
}

func TestTheVeryNextSampleSeesANewJob(t *testing.T) {
	host, sampler := newSampler(t, asIs)
	// Enough failures for gRPC's own backoff to have grown long.
	for range 300 {
		testkit.Equal(t, "devices", len(sampler.Sample(t.Context(), ample).Devices), 0)
	}
	for range 10 {
		testkit.Must(t, host.StartJob())
		testkit.Equal(t, "devices with a job", len(sampler.Sample(t.Context(), ample).Devices), 4)
		testkit.Must(t, host.StopJob())
		testkit.Equal(t, "devices without", len(sampler.Sample(t.Context(), ample).Devices), 0)
	}
}

func TestIdentityWaitsForMetadataAndOutlastsIt(t *testing.T) {
	host, sampler := newSampler(t, asIs)
	identity := func() string {
		report := sampler.Sample(t.Context(), ample)
		return fmt.Sprintf("%q %q %s", report.Machine.InstanceId, report.Membership.GetName(), vocab.Word(report.Sources[4].State))
	}
	host.SetMetadataDown(true)
	testkit.Equal(t, "before the first answer", identity(), `"" "" failed`)
	host.SetMetadataDown(false)
	testkit.Equal(t, "after it", identity(), fmt.Sprintf(`%q "s" ok`, host.InstanceID))
	host.SetMetadataDown(true)
	testkit.Equal(t, "until a refresh is due", identity(), fmt.Sprintf(`%q "s" ok`, host.InstanceID))
	sampler.identity.due = time.Now()
	testkit.Equal(t, "when that fails", identity(), fmt.Sprintf(`%q "s" failed`, host.InstanceID))
}

func TestHungSourcesPileNothingUp(t *testing.T) {
	host, sampler := newSampler(t, asIs)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	testkit.Must(t, host.StartJob())
	sampler.Sample(ctx, ample)
	before := runtime.NumGoroutine()

	release, err := host.HangSysfs()
	testkit.Must(t, err)
	host.SetRuntimeFault(simhost.Hang)
	await := func(want string) {
		testkit.Eventually(t, func() error {
			if got := states(sampler.Sample(ctx, 50*time.Millisecond)); got != want {
				return fmt.Errorf("got %s", got)
			}
			return nil
		})
	}
	for range 500 {
		sampler.Sample(ctx, time.Millisecond)
	}
	await("machine ok, pci timed out, holders ok, libtpu timed out, metadata ok")
	if grown := runtime.NumGoroutine() - before; grown > 20 {
		t.Errorf("%d more goroutines after 500 samples", grown)
	}

	testkit.Must(t, release())
	host.SetRuntimeFault(simhost.NoFault)
	await("machine ok, pci ok, holders ok, libtpu ok, metadata ok")
}
