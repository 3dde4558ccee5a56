package action

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Time is one instant by two clocks.
type Time struct {
	// Wall may be stepped. Uptime never is, but stands still while the machine is suspended.
	Wall   time.Time
	Uptime time.Duration
}

// Since returns the time since an earlier instant, by whichever clock has gone further.
func (t Time) Since(earlier Time) time.Duration {
	return max(t.Uptime-earlier.Uptime, t.Wall.Round(0).Sub(earlier.Wall.Round(0)))
}

// World is all that a step knows beside the records.
type World struct {
	Now Time
	// Cases has every incident on record whose kind an action names.
	Cases []Case
	// Blind says why this aggregator's view of the fleet cannot be trusted now. It is empty if it can.
	Blind string
	// DiskProblem says why nothing can be saved. NoDisk says that this is because there is no data directory.
	DiskProblem string
	NoDisk      bool
	Cluster     Cluster
}

// Output is what the caller of a Machine must do, in the order of the fields.
type Output struct {
	// Save goes to the disk, as one transaction.
	Save []Record
	// Share goes to the peers. Drop lists the keys to forget, without telling the peers.
	Share []Record
	Drop  []string
	// Changes lists the runs whose state has changed, here or at a peer.
	Changes []Change
	// Resumed has a line on each breaker that an operator has reset, here or at a peer.
	Resumed []string
	// OnceSaved must wait until all that was ever in Save is on disk.
	OnceSaved AfterSave
}

// AfterSave is the part of an Output that a crash must not be able to take back.
type AfterSave struct {
	Share []Record
	// Each of Start must be followed by a call of Finish. If it is not started, that has the state Withdrawn.
	Start []Start
}

// Change is a run in a new state.
type Change struct {
	Run
	// ForTimeline says that it belongs on its incident's timeline.
	ForTimeline bool
}

// Identity says which aggregator a Machine is.
type Identity struct {
	Name string
	// Process is random for each start, and is what the cluster knows it by.
	Process uint64
}

// Machine is one aggregator's side of the protocol. It is not safe for concurrent use.
type Machine struct {
	Identity
	ledger
	specs []Spec
	self  self
	// savedSelf is the JSON that was last handed to the disk.
	savedSelf []byte
	// newDisk says that nothing had been stored before this process started.
	newDisk bool
	voters  map[string]stampedVoter

	world   World
	cases   map[string]Case
	waiting map[occasion]*wait
	// claims has the time of each claim of this process that is not yet started or withdrawn.
	claims map[string]Time
	serial int
	// claimPending has the actions with a claim, by any member, that is undecided. A second would only be its rival.
	claimPending map[string]bool
	// watched has the runs in progress of other processes.
	watched map[string]*watch
	// expendable has the uptime since which each record could have been dropped.
	expendable  map[string]time.Duration
	lastPruneAt time.Duration

	out Output
	// ignoreRivals takes out the protocol's guard, for the test that shows that it is needed.
	ignoreRivals bool
}

// Load returns a machine that knows what an earlier process stored. A run that this process had started is now
// Unknown, and one that it had only claimed is Withdrawn.
//
// If a record cannot be read, Load returns an error, and a machine that votes like one with an empty disk.
func Load(id Identity, stored map[string][]byte, now Time) (*Machine, error) {
	m := &Machine{
		Identity: id, ledger: newLedger(), world: World{Now: now, Blind: "it has only just started"},
		voters: map[string]stampedVoter{}, waiting: map[occasion]*wait{}, claims: map[string]Time{},
		watched: map[string]*watch{}, expendable: map[string]time.Duration{}, claimPending: map[string]bool{},
	}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		if err := m.load(key, stored[key]); err != nil {
			errs = append(errs, fmt.Errorf("the actions' record %q: %w", key, err))
		}
	}
	if m.self.Disk == 0 || len(errs) > 0 {
		m.self = self{Disk: id.Process}
		m.newDisk = true
	}
	for _, r := range find(m.runs, func(r *Run) bool { return r.Claim.Disk == m.self.Disk && r.State.inProgress() }) {
		if r.State == Claimed {
			m.end(*r, Result{State: Withdrawn})
		} else {
			m.end(*r, Result{State: Unknown, Reason: "the aggregator was killed, or crashed, before it saw the end"})
		}
	}
	return m, errors.Join(errs...)
}

func (m *Machine) load(key string, value []byte) error {
	var stored storedRecord
	if err := json.Unmarshal(value, &stored); err != nil {
		return err
	}
	if key == selfKey {
		m.savedSelf = stored.Value
		return json.Unmarshal(stored.Value, &m.self)
	}
	record := Record{Key: key, Stamp: stored.Stamp, Value: stored.Value}
	if _, err := m.set(record); err != nil {
		return err
	}
	m.out.Share = append(m.out.Share, record)
	return nil
}

// Merge takes in a record from a peer, or one of its own that has come back.
func (m *Machine) Merge(r Record) (err error) {
	switch name, isVoter := strings.CutPrefix(r.Key, voterKeys); {
	case !json.Valid(r.Value):
		err = errors.New("it is not JSON")
	case isVoter:
		err = m.mergeVoter(name, r)
	case r.Key != selfKey:
		err = m.apply(r)
	}
	if err != nil {
		return fmt.Errorf("the actions' record %q: %w", r.Key, err)
	}
	return nil
}

// apply puts a record in the ledger and on the disk, unless the ledger has a better one.
func (m *Machine) apply(r Record) error {
	if !m.replaces(r) {
		return nil
	}
	var before State
	if old := m.runs[strings.TrimPrefix(r.Key, runKeys)]; old != nil {
		before = old.State
	}
	name := strings.TrimPrefix(r.Key, breakerKeys)
	breaker := m.breakers[name]
	run, err := m.set(r)
	if err != nil {
		return err
	}
	m.out.Save = append(m.out.Save, r)
	if now := m.breakers[name]; breaker.Tripped() && now.Resumes > breaker.Resumes {
		m.out.Resumed = append(m.out.Resumed, fmt.Sprintf("action %s was resumed %s", name, now.ResumedBy))
	}
	if run != nil && run.State != before {
		m.out.Changes = append(m.out.Changes, Change{Run: *run, ForTimeline: m.forTimeline(run, before)})
	}
	return nil
}

func (m *Machine) forTimeline(r *Run, before State) bool {
	switch {
	case r.State == Claimed, m.world.Now.Wall.Sub(r.At) > lookBack+r.Claim.Timeout:
		return false
	case r.State == Withdrawn:
		return before == Running || before == Unknown
	default:
		return m.shown(r)
	}
}

// write applies and shares a record that was made here.
func (m *Machine) write(r Record) {
	if m.apply(r) == nil {
		m.out.Share = append(m.out.Share, r)
	}
}

func (m *Machine) writeRun(r Run) { m.write(encode(runKeys+r.ID, r.State.rank(), r)) }

// end gives a claim or a run its last state.
func (m *Machine) end(r Run, result Result) {
	r.Result = result
	r.Ended = m.world.Now.Wall.UTC()
	r.Claim.Seen = nil
	delete(m.claims, r.ID)
	m.writeRun(r)
}

// Finish records how something in AfterSave.Start has ended.
func (m *Machine) Finish(id string, result Result, now Time) {
	m.world.Now = now
	if r := m.runs[id]; r != nil {
		m.end(*r, result)
	}
}

// Step does all that is due. TakeOutput returns the results.
func (m *Machine) Step(w World) {
	m.world = w
	m.cases = make(map[string]Case, len(w.Cases))
	for _, c := range w.Cases {
		m.cases[c.ID] = c
	}
	m.updateRoster()
	m.seekAdmission()
	m.watchOthers()
	m.decide()
	m.advanceClaims()
	m.vote()
	m.prune()
}

// TakeOutput returns what the calls since the last one have left to do.
func (m *Machine) TakeOutput() Output {
	if record := encode(selfKey, 0, m.self); !slices.Equal(record.Value, m.savedSelf) {
		m.savedSelf = record.Value
		m.out.Save = append(m.out.Save, record)
	}
	out := m.out
	m.out = Output{}
	return out
}

// Runs lists all the runs that it holds, in no order.
func (m *Machine) Runs() []Run {
	runs := make([]Run, 0, len(m.runs))
	for _, r := range m.runs {
		runs = append(runs, *r)
	}
	return runs
}
