// Package lab tests fleetmon against programs that other people wrote. A test is
// skipped when its peer is missing, unless LAB_REQUIRE names that peer.
package lab
