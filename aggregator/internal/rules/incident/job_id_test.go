package incident

import (
	"testing"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/job"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/testutil"
)

func TestAJobsNameInAnIDIsThatOfEarlierReleases(t *testing.T) {
	named := fleet.JobName{User: "ada", Name: "train.py", Link: "job big"}
	for want, key := range map[string]job.Key{
		"train.py of ada":      {JobName: named},
		"train.py of adas-w-1": {JobName: named, Solo: "s-w-1"},
		"an unnamed job":       {},
	} {
		testutil.Equal(t, "name", jobNameInID(key), want)
	}
}
