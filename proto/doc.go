// Package proto holds the schemas: fleet/v1 is fleetmon's own, and tpu is the
// part of libtpu's service that the agent calls.
//
// The generated code is committed. After a change, run go generate ./proto.
package proto

//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.75.0 generate
