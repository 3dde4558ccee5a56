// Package podlog follows the logs of the pods that hold Spyre cards, for the RAS records in which the
// card's runtime tells of an error. The runtime writes them only to the job's own output.
package podlog

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/collect/faultlist"
	"github.com/fleetmon/fleetmon/internal/collect/source"
	"github.com/fleetmon/fleetmon/internal/signature"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Dir is where the kubelet keeps the logs, below the host's root.
const Dir = "var/log/pods"

const (
	// followFor is how long a pod's log is read after its last holder has gone. A record is written as the job dies.
	followFor = 2 * time.Minute
	// maxPods limits the pods that are remembered, so that one whose container restarts is read on from where it was.
	maxPods = 2 * transport.MaxHolders

	// readBudget is the most that one Read takes from all logs together.
	readBudget = 16 << 20
	// maxBacklog is the most of one file that waits to be read. By default the kubelet rotates a file at 10 MiB.
	maxBacklog = 32 << 20
)

// Name identifies a pod.
type Name struct{ Namespace, Pod string }

// Card is a card that a pod holds.
type Card struct{ Address, Node string }

// Follower reads the logs incrementally. It is for one goroutine.
type Follower struct {
	dir     string
	matcher *signature.Matcher
	faults  faultlist.List
	pods    map[Name]*pod
}

// NewFollower returns a follower of the host whose files are under root.
func NewFollower(root string, custom []signature.Custom) *Follower {
	return &Follower{
		dir:     filepath.Join(root, Dir),
		matcher: signature.NewMatcher(signature.Pod, custom),
		pods:    map[Name]*pod{},
	}
}

// Read reads what is new in the logs of the pods that hold cards now, or lately did, and lists the
// recent faults. The list is valid even with an error, which means that there may be more faults.
func (f *Follower) Read(now faultlist.Now, holders map[Name][]Card) ([]*fleetv1.LogFault, error) {
	followed := f.follow(holders, now.Monotonic)
	var err error = source.Absent("no pod holds a card")
	if len(followed) > 0 {
		err = f.readAll(followed, now)
	}
	return f.faults.Report(now), err
}

// follow brings the set of pods up to date, and returns those whose logs are to be read, in a fixed order.
func (f *Follower) follow(holders map[Name][]Card, now time.Time) (followed []*pod) {
	for name, cards := range holders {
		if f.pods[name] == nil {
			f.pods[name] = newPod(name)
		}
		f.pods[name].noteHeld(cards, now)
	}
	maps.DeleteFunc(f.pods, func(_ Name, p *pod) bool { return now.Sub(p.heldAt) > faultlist.ListFor })
	for len(f.pods) > maxPods {
		pods := slices.Collect(maps.Values(f.pods))
		oldest := slices.MinFunc(pods, func(a, b *pod) int { return a.heldAt.Compare(b.heldAt) })
		delete(f.pods, oldest.name)
	}
	for _, p := range f.pods {
		if now.Sub(p.heldAt) <= followFor {
			followed = append(followed, p)
		} else {
			p.files.ReleaseBuffer()
		}
	}
	slices.SortFunc(followed, func(a, b *pod) int { return cmp.Compare(a.label, b.label) })
	return followed
}

func (f *Follower) readAll(pods []*pod, now faultlist.Now) (err error) {
	var changed []*pod
	for _, p := range pods {
		if p.mayHaveNewLines(f.dir, now.Monotonic) {
			changed = append(changed, p)
		} else {
			p.caughtUpAt = now.Monotonic
		}
	}
	if len(changed) == 0 {
		return nil
	}
	root, err := os.OpenRoot(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return source.Absent("there is no /" + Dir)
	} else if err != nil {
		return err
	}
	defer root.Close()
	folders, err := listFolders(root)
	if err != nil {
		return err
	}
	// Each pod gets an equal share, so that a flood in one log does not hold up the others.
	for _, p := range changed {
		add := func(m faultlist.Message) { f.faults.Add(m, now.Monotonic) }
		err = cmp.Or(err, p.read(root, folders, readBudget/int64(len(changed)), scanner{p, f.matcher, now, add}))
	}
	return err
}
