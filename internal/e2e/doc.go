// Package e2e tests the whole system: real agents on simulated hosts, NATS, the
// aggregator, fleetctl and a webhook. It needs only Go.
package e2e
