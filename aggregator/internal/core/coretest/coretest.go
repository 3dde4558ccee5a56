// Package coretest gives tests a real core without a network or a disk.
package coretest

import (
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/cluster/replica"
	"github.com/fleetmon/fleetmon/aggregator/internal/core"
	"github.com/fleetmon/fleetmon/aggregator/internal/engine"
	"github.com/fleetmon/fleetmon/aggregator/internal/ingest"
	"github.com/fleetmon/fleetmon/aggregator/internal/ops"
	"github.com/fleetmon/fleetmon/aggregator/internal/state"
	"github.com/fleetmon/fleetmon/aggregator/internal/state/store"
	"github.com/fleetmon/fleetmon/internal/transport"
)

// Aggregator has the methods of all the parts of a core.
type Aggregator struct {
	*engine.Engine
	*ingest.Pipeline
	*ops.Commands
	*state.ClusterFleet
	Replica *replica.Set
}

// New returns an aggregator that knows nothing, and stores to memory.
func New(name string, now func() time.Time, settings engine.Settings) *Aggregator {
	return Resume(core.Options{Name: name, Now: now, Settings: settings, Storage: &Disk{}}, nil)
}

// Resume returns an aggregator that knows what an earlier one stored.
func Resume(options core.Options, stored store.Tables) *Aggregator {
	c := core.New(options, stored)
	return &Aggregator{
		Engine: c.Engine, Pipeline: c.Ingest, Commands: c.Commands, ClusterFleet: c.Fleet, Replica: c.Replica,
	}
}

// Receive takes in a message as if it came over NATS, from a credential for the whole fleet.
func (a *Aggregator) Receive(subject string, data []byte) *ingest.Refusal {
	if refusal := a.Admit(subject, len(data)); refusal != nil {
		return refusal
	}
	return a.Deliver(transport.Message{Subject: subject, Data: data}, a.Engine)
}

// Disk is a state.Storage in memory. Its zero value is empty.
type Disk struct {
	Tables store.Tables
	// Writes counts the records that were saved or deleted.
	Writes int
	// Abandoned is the error with which Abandon was last called.
	Abandoned error
}

// Save stores the records, and deletes those that have no value.
func (d *Disk) Save(records ...store.Record) {
	if d.Tables == nil {
		d.Tables = store.Tables{}
	}
	for _, r := range records {
		if d.Tables[r.Table] == nil {
			d.Tables[r.Table] = map[string][]byte{}
		}
		d.Tables[r.Table][r.Key] = r.Value
		if r.Value == nil {
			delete(d.Tables[r.Table], r.Key)
		}
		d.Writes++
	}
}

// Abandon only records the error.
func (d *Disk) Abandon(err error) { d.Abandoned = err }

// Problem is always empty.
func (d *Disk) Problem() string { return "" }

// Size is the number of bytes in all keys and values.
func (d *Disk) Size() (bytes int) {
	for _, table := range d.Tables {
		for key, value := range table {
			bytes += len(key) + len(value)
		}
	}
	return bytes
}
