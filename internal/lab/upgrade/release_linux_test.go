package upgrade

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/lab/peer"
	"github.com/fleetmon/fleetmon/internal/testutil"
)

// releasedCommit is the last release. .ci/lab names it too.
const releasedCommit = "6ed22bd"

// release is one build of the three programs.
type release struct{ version, bin string }

// buildReleases builds releasedCommit and the working tree, with the versions "old" and "new".
func buildReleases(t *testing.T) (oldRelease, newRelease release) {
	t.Helper()
	root, source := testutil.CheckoutRoot(t), t.TempDir()
	git := peer.Find(t, "git")
	if out, err := exec.Command(git, "-C", root, "cat-file", "-e", releasedCommit+"^{commit}").CombinedOutput(); err != nil {
		t.Skipf("this clone lacks the released commit %s; try git fetch --unshallow: %s", releasedCommit, out)
	}
	run := func(command ...string) {
		if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v: %s", command, err, out)
		}
	}
	build := func(version, dir, versionPackage string) release {
		r := release{version: version, bin: t.TempDir()}
		run("env", "GOWORK=off", "go", "build", "-C", dir, "-trimpath", "-o", r.bin,
			"-ldflags", "-X github.com/fleetmon/fleetmon/"+versionPackage+".packaged="+version,
			"./aggregator/cmd/fleet-aggregator", "./agent/cmd/fleet-agent", "./ctl/cmd/fleetctl")
		return r
	}
	archive := filepath.Join(t.TempDir(), "source.tar")
	run(git, "-C", root, "archive", "-o", archive, releasedCommit)
	run("tar", "-xf", archive, "-C", source)
	return build("old", source, "internal/version"), build("new", root, "internal/daemon/version")
}

func (r release) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(r.bin, program), args...)
	// This keeps out the user's FLEET_* variables and config file.
	cmd.Env = []string{}
	// A test that times out runs no cleanup.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// fleetctl runs a command, and returns its standard output.
func (r release) fleetctl(args ...string) ([]byte, error) {
	var messages bytes.Buffer
	cmd := r.command("fleetctl", args...)
	cmd.Stderr = &messages
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("the %s fleetctl %v: %w: %s", r.version, args, err, &messages)
	}
	return out, nil
}

// start runs a daemon until stop is called or the test ends. The test fails unless the daemon stops cleanly.
func (r release) start(t *testing.T, name, program string, args ...string) (stop func()) {
	t.Helper()
	var log testutil.SyncBuffer
	cmd := r.command(program, args...)
	cmd.Stdout, cmd.Stderr = &log, &log
	testutil.Must(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // if it has crashed, Wait says so
		kill := time.AfterFunc(30*time.Second, func() { _ = cmd.Process.Kill() })
		defer kill.Stop()
		if err := cmd.Wait(); err != nil {
			t.Errorf("the %s %s %s did not stop cleanly: %v", r.version, program, name, err)
		}
	})
	t.Cleanup(func() {
		stop()
		if t.Failed() {
			t.Logf("the log of the %s %s %s:\n%s", r.version, program, name, log.String())
		}
	})
	return stop
}
