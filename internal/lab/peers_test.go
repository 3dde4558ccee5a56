package lab

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// missing skips the test, or fails it where the peer was promised.
func missing(t *testing.T, peer string, why error) {
	t.Helper()
	if slices.Contains(strings.Fields(os.Getenv("LAB_REQUIRE")), peer) {
		t.Fatalf("%s is required, and cannot be used: %v", peer, why)
	}
	t.Skipf("%s cannot be used: %v", peer, why)
}

// peer finds a program on the PATH.
func peer(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name, err)
	}
	return path
}
