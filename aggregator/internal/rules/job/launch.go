package job

import (
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/fleet"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Launch tells one launch of a job from the next, by the oldest process on its first host.
// It is zero if no process can be seen. Its JSON is part of the stored format.
type Launch struct {
	Host string `json:"host"`
	PID  uint32 `json:"pid"`
}

// Launch identifies the job's present launch.
func (j *Job) Launch() Launch {
	for _, host := range j.Hosts {
		var oldest *fleetv1.Holder
		var oldestAge time.Duration
		for _, holder := range host.Report.GetHolders() {
			age, _ := ageOf(host, holder)
			if host.JobOf(holder) == j.Key.JobName && (oldest == nil || age > oldestAge) {
				oldest, oldestAge = holder, age
			}
		}
		if oldest != nil {
			return Launch{host.Name, oldest.GetPid()}
		}
	}
	return Launch{}
}

// RelaunchedSince reports whether another process has taken the place of that of an earlier launch.
// It is false while that cannot be seen.
func (j *Job) RelaunchedSince(earlier Launch) bool {
	i := slices.IndexFunc(j.Hosts, func(h *fleet.Host) bool { return h.Name == earlier.Host })
	if i < 0 {
		return false
	}
	holders := j.Hosts[i].Report.GetHolders()
	return len(holders) > 0 &&
		!slices.ContainsFunc(holders, func(h *fleetv1.Holder) bool { return h.GetPid() == earlier.PID })
}
