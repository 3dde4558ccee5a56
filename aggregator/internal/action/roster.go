package action

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/present/vocab"
)

// This file decides who votes.
//
// The roster lists the members of which a majority is needed. Unlike the cluster's own list it keeps a member that
// has left or expired, until an operator forgets it: such a member may come back, with another, on the far side of a
// partition.
//
// A vote is worth only as much as the disk behind it. So a member with a new disk, whether it is new itself or has
// lost its data, does not vote until it is admitted. For that, every other member must have put it on its roster, and
// handed it all the claims that it holds.

// Cluster is what the protocol knows of the other aggregators. Its zero value is for a lone aggregator.
type Cluster struct {
	// Members has the members on record, also those that have left. It is false for a release without actions.
	Members map[string]bool
	// Forgotten reports whether an operator has removed a member. It may be nil.
	Forgotten func(name string) bool
	// Connected has the name of each peer that answers, by its process.
	Connected map[uint64]string
	// HasSeeds says that the operator named peers to look for.
	HasSeeds bool
	// CatchingUp says that the peers may know what this aggregator does not know yet.
	CatchingUp bool
	// Ahead counts the peers that should act before this one does.
	Ahead int
}

// self is what a member stores about itself. Its JSON is part of the stored format.
type self struct {
	// Disk is random for each data directory.
	Disk     uint64 `json:"disk,string"`
	Admitted bool   `json:"admitted,omitempty"`
	// Roster has the other members. It is false for those of a release without actions.
	Roster map[string]bool   `json:"roster,omitempty"`
	Armed  map[string]arming `json:"armed,omitempty"`
}

// voter is what a member tells the others, once all that it rests on is on its disk.
// Its JSON is exchanged between releases.
type voter struct {
	Disk uint64 `json:"disk,string"`
	// Votes says that it is admitted and has a disk. Applies says that it waits to be admitted.
	Votes   bool `json:"votes,omitempty"`
	Applies bool `json:"applies,omitempty"`
	// Grants lists the claims that it grants.
	Grants []string `json:"grants,omitempty"`
	// Welcomes lists the disks of the members that apply, and are on its roster.
	// While there is one, Roster is its own, and Holds lists its runs that may have started.
	Welcomes []uint64 `json:"welcomes,omitempty"`
	Roster   []string `json:"roster,omitempty"`
	Holds    []string `json:"holds,omitempty"`
}

type stampedVoter struct {
	voter
	record Record
}

// aloneAfter is how long an aggregator with a new disk and no --join waits for a cluster that it may have belonged to.
const aloneAfter = 5 * time.Second

func (m *Machine) mergeVoter(name string, r Record) error {
	v := stampedVoter{record: r}
	if err := json.Unmarshal(r.Value, &v.voter); err != nil {
		return err
	}
	if r.Stamp >= m.voters[name].record.Stamp {
		m.voters[name] = v
	}
	return nil
}

func (m *Machine) connected(name string) bool {
	return slices.Contains(slices.Collect(maps.Values(m.world.Cluster.Connected)), name)
}

func (m *Machine) forgotten(name string) bool {
	return m.world.Cluster.Forgotten != nil && m.world.Cluster.Forgotten(name) && !m.connected(name)
}

func (m *Machine) others() []string { return slices.Sorted(maps.Keys(m.self.Roster)) }

// OnRoster reports whether another member counts towards the majority.
func (m *Machine) OnRoster(name string) bool {
	_, listed := m.self.Roster[name]
	return listed
}

func (m *Machine) majority() int { return (len(m.self.Roster)+1)/2 + 1 }

func (m *Machine) updateRoster() {
	// Until there is an action, a member that left long ago need not stand in the way of the first.
	if len(m.specs) == 0 || m.self.Roster == nil {
		m.self.Roster = map[string]bool{}
	}
	roster := m.self.Roster
	for _, name := range m.world.Cluster.Connected {
		roster[name] = true
	}
	for name, votes := range m.world.Cluster.Members {
		_, hasVoted := m.voters[name]
		roster[name] = votes || hasVoted
	}
	maps.DeleteFunc(roster, func(name string, _ bool) bool { return name == m.Name || m.forgotten(name) })
}

// seekAdmission admits this member's disk, once every other member has welcomed it.
func (m *Machine) seekAdmission() {
	if m.self.Admitted || m.world.NoDisk || m.world.Cluster.CatchingUp || len(m.self.Roster) == 0 {
		return
	}
	for _, name := range m.others() {
		for _, known := range m.voters[name].Roster {
			if !m.OnRoster(known) && known != m.Name && !m.forgotten(known) {
				m.self.Roster[known] = true
			}
		}
	}
	m.self.Admitted = len(m.awaitedWelcomes()) == 0
}

// awaitedWelcomes names the members that have yet to welcome this one, or whose runs have yet to arrive.
func (m *Machine) awaitedWelcomes() []string {
	return slices.DeleteFunc(m.others(), func(name string) bool {
		v := m.voters[name]
		hasAll := !slices.ContainsFunc(v.Holds, func(id string) bool { return m.runs[id] == nil })
		return !m.self.Roster[name] || slices.Contains(v.Welcomes, m.self.Disk) && hasAll
	})
}

// vote tells the peers which claims this member grants, and whom it welcomes.
func (m *Machine) vote() {
	if len(m.self.Roster) == 0 || m.connected(m.Name) {
		return
	}
	v := voter{Disk: m.self.Disk, Votes: m.self.Admitted, Applies: !m.self.Admitted && !m.world.NoDisk}
	if v.Votes {
		for _, claim := range find(m.runs, func(r *Run) bool { return r.State == Claimed && len(m.rivals(r)) == 0 }) {
			v.Grants = append(v.Grants, claim.ID)
		}
	}
	for _, name := range m.others() {
		if other := m.voters[name]; other.Applies {
			v.Welcomes = append(v.Welcomes, other.Disk)
		}
	}
	if len(v.Welcomes) > 0 {
		v.Roster = m.others()
		for _, r := range find(m.runs, func(r *Run) bool { return r.State.mayHaveRun() }) {
			v.Holds = append(v.Holds, r.ID)
		}
	}
	// The last record is known only once it has come back through Merge, so one that was never shared is made again.
	last := m.voters[m.Name].record
	if record := encode(voterKeys+m.Name, last.Stamp+1, v); !bytes.Equal(record.Value, last.Value) {
		m.out.OnceSaved.Share = append(m.out.OnceSaved.Share, record)
	}
}

// Doubt says why this aggregator may lack what others know, and so decides nothing. It is empty if it may decide.
func (m *Machine) Doubt() string {
	c := m.world.Cluster
	absent := slices.DeleteFunc(m.others(), m.connected)
	switch {
	case c.CatchingUp:
		return "it is catching up with the other aggregators"
	case m.connected(m.Name):
		return "two aggregators are named " + m.Name
	case len(m.self.Roster)+1-len(absent) < m.majority():
		const format = "it cannot reach a majority of the aggregators; " +
			"if %s will not be back, run fleetctl forget member"
		return fmt.Sprintf(format, vocab.Some(absent, 5))
	case len(m.self.Roster) == 0 && c.HasSeeds && !m.self.Admitted:
		return "no aggregator has answered at an address of --join"
	default:
		return m.world.Blind
	}
}

// obstacle says why this aggregator cannot start an action now. It is empty if it can.
func (m *Machine) obstacle() string {
	if doubt := m.Doubt(); doubt != "" {
		return doubt
	}
	alone := len(m.self.Roster) == 0
	nonVoters := slices.DeleteFunc(m.others(), func(name string) bool {
		return m.connected(name) && m.voters[name].Votes
	})
	switch {
	case m.world.NoDisk:
		return "it has no --data-dir, in which to record a run before it starts"
	case m.world.DiskProblem != "":
		return "it cannot record a run: " + m.world.DiskProblem
	case alone && m.newDisk && m.world.Now.Uptime < aloneAfter:
		return "it has only just started"
	case !alone && !m.self.Admitted:
		const format = "its data directory is new, and it has yet to learn which actions have run from %s; " +
			"if one will not be back, run fleetctl forget member"
		return fmt.Sprintf(format, vocab.Some(m.awaitedWelcomes(), 5))
	case len(m.self.Roster)+1-len(nonVoters) < m.majority():
		const format = "no majority can record a run without %s; each must be up, upgraded, and have a --data-dir"
		return fmt.Sprintf(format, vocab.Some(nonVoters, 5))
	default:
		return ""
	}
}
