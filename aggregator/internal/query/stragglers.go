package query

import (
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/fleet"
)

// stragglersTTL is how long the result of a search is used. A chip's history gains a reading only this often.
const stragglersTTL = 5 * time.Second

// StragglerCache keeps the result of the last search for stragglers, as that reads every chip's history. All views
// share one, so that they name the same hosts. Its zero value is ready to use. It may be used only while a View is
// valid.
type StragglerCache struct {
	searchedAt time.Time
	byJob      map[job.Key]stragglers
}

// stragglers are the hosts that are out of step with one job.
type stragglers struct {
	job      *job.Job
	hosts    []*fleet.Host
	evidence []string
}

// stragglersByJob returns the stragglers of each job that has any. The caller must check that the job is still
// working.
func (v View) stragglersByJob() map[job.Key]stragglers {
	v.Turns = nil
	return v.searchStragglers()
}

// searchStragglers is stragglersByJob, and may release the lock (see Turns).
func (v View) searchStragglers() map[job.Key]stragglers {
	cache := v.Stragglers
	if cache == nil {
		cache = &StragglerCache{}
	}
	if v.Clock.Now.Sub(cache.searchedAt) < stragglersTTL {
		return cache.byJob
	}
	byJob := map[job.Key]stragglers{}
	v = v.beforeWholeFleet()
	for _, j := range job.Find(v.Clock, v.Inventory.AllSlices()).Jobs {
		v = v.next(len(j.Hosts))
		if hosts, evidence := j.Stragglers(v.Clock); len(hosts) > 0 {
			byJob[j.Key] = stragglers{j, hosts, evidence}
		}
	}
	cache.searchedAt, cache.byJob = v.Clock.Now, byJob
	return byJob
}

// addStragglers notes the stragglers of the jobs that work, and the slices of those jobs.
func (v View) addStragglers(probs *problems) {
	for _, found := range v.stragglersByJob() {
		if !isWorking(v.jobMessage(found.job)) {
			continue
		}
		for _, s := range found.job.Slices {
			probs.withStragglers[s] = true
		}
		for _, host := range found.hosts {
			probs.stragglers[host] = true
		}
	}
}
