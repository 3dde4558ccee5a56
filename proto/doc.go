// Package proto holds the schemas: fleet/v1 is fleetmon's own, and tpu and
// tpu_driver are the parts of Google's services that the agent calls.
//
// The generated code is committed. After a change, run go generate ./proto.
package proto

//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.75.0 generate
