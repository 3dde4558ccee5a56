// The lab is a module of its own, so that nothing it needs ever ships. It finds
// the product through go.work.
module github.com/fleetmon/fleetmon/internal/lab

go 1.26.0
