package ticket

import (
	"testing"

	"github.com/fleetmon/fleetmon/internal/testutil"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func TestSSHCommand(t *testing.T) {
	type location = fleetv1.Location
	command := func(change func(*location)) string {
		l := &location{
			Host: &fleetv1.Host{Name: "w-0", Worker: new(uint32(0))}, SliceName: "train", Project: "example.com:p", Zone: "z",
			Platform: fleetv1.Platform_PLATFORM_CLOUD_TPU, Addresses: []string{"10.0.0.7"},
		}
		change(l)
		return SSHCommand(l)
	}
	testutil.Equal(t, "a TPU VM", command(func(*location) {}), "gcloud compute tpus tpu-vm ssh train --worker=0 --zone=z --project=example.com:p")
	testutil.Equal(t, "GKE", command(func(l *location) { l.Platform = fleetv1.Platform_PLATFORM_COMPUTE_ENGINE }), "gcloud compute ssh w-0 --zone=z --project=example.com:p")
	testutil.Equal(t, "an unknown worker is not 0", command(func(l *location) { l.Host.Worker = nil }), "ssh w-0")
	testutil.Equal(t, "off the cloud", command(func(l *location) { l.Platform = 0 }), "ssh w-0")

	for _, bad := range []string{"", "-oProxyCommand=x", "a;b", "$(x)", "`x`", "a b", "a\n", "a'", "~a", "a*", "root@a", "!a", "=a", `a\x1b`} {
		testutil.Equal(t, "slice "+bad, command(func(l *location) { l.SliceName = bad }), "ssh w-0")
		testutil.Equal(t, "zone "+bad, command(func(l *location) { l.Zone = bad }), "ssh w-0")
		testutil.Equal(t, "host "+bad, command(func(l *location) { l.Host.Name, l.Platform = bad, fleetv1.Platform_PLATFORM_COMPUTE_ENGINE }), "ssh 10.0.0.7")
		testutil.Equal(t, "all "+bad, command(func(l *location) { l.Host.Name, l.Project, l.Addresses[0] = bad, bad, bad }), "")
	}
}

func TestWhyCommandLeavesOutAnUnsafeName(t *testing.T) {
	testutil.Equal(t, "a safe name", WhyCommand("us-east5-a/train"), "fleetctl why us-east5-a/train")
	for _, name := range []string{"", "--help", "a b", "$(date)"} {
		testutil.Equal(t, name, WhyCommand(name), "fleetctl why SLICE")
	}
}
