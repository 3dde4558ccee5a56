package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetmon/fleetmon/internal/sim/simfleet"
	"github.com/fleetmon/fleetmon/internal/sim/simhost"
	"github.com/fleetmon/fleetmon/internal/testutil"
)

// faultGap is the time between two chips' deaths. It is three times the wait in which fleetmon groups faults.
// As a second divided by the golden ratio, it spreads the deaths evenly over the phases of a second.
const faultGap = 618 * time.Millisecond

// faults kills chips on some hosts in turn, and times their pages.
type faults struct {
	hosts   []*simhost.Host
	pager   *simfleet.Pager
	setDead func(host, chip int, dead bool)
	// pause is added to faultGap. Whole seconds keep the deaths spread as evenly.
	pause time.Duration
	// count is how many chips have died so far.
	count int
}

// faultsOn kills the chips of simulated hosts.
func faultsOn(t testing.TB, hosts []*simhost.Host, pager *simfleet.Pager) *faults {
	t.Helper()
	return &faults{hosts: hosts, pager: pager, setDead: func(host, chip int, dead bool) {
		if dead {
			testutil.Must(t, hosts[host].RemoveChip(chip))
		} else {
			testutil.Must(t, hosts[host].RestoreChip(chip))
		}
	}}
}

// death is a chip that has died, and is not paged yet.
type death struct {
	host, chip int
	at         time.Time
}

// time kills n chips, one each faultGap, without waiting for the pages in between. It revives each once it is paged.
// It fails the run unless each is paged once, and nothing else is.
func (f *faults) time(t testing.TB, n int) (times []time.Duration) {
	t.Helper()
	var unpaged []death
	read, began := len(f.pager.Pages()), time.Now()
	firings := 0
	for killed := 0; killed < n || len(unpaged) > 0; time.Sleep(10 * time.Millisecond) {
		if killed < n && time.Since(began) >= time.Duration(killed)*(faultGap+f.pause) {
			d := death{host: f.count % len(f.hosts), chip: f.count / len(f.hosts) % chipsPerHost, at: time.Now()}
			f.setDead(d.host, d.chip, true)
			unpaged = append(unpaged, d)
			f.count++
			killed++
		}
		for _, page := range f.pager.Pages()[read:] {
			read++
			if page.Status != "firing" {
				continue
			}
			firings++
			before := len(unpaged)
			unpaged = slices.DeleteFunc(unpaged, func(d death) bool {
				if !page.Is("firing", "ChipDead", f.hosts[d.host].Name) {
					return false
				}
				times = append(times, page.Received.Sub(d.at))
				f.setDead(d.host, d.chip, false)
				return true
			})
			if before-len(unpaged) != len(strings.Split(page.Annotations["hosts"], ",")) {
				t.Errorf("a false or repeated page: %s", describe(page))
			}
		}
		if len(unpaged) > 0 && time.Since(unpaged[0].at) > 30*time.Second {
			t.Fatalf("the dead chip of %s was not paged", f.hosts[unpaged[0].host].Name)
		}
	}
	// A monitor that has fallen behind by a whole gap sees two deaths at once. Each is still timed from its own start.
	if firings < n {
		results.note("faults that shared another's page", fmt.Sprint(n-firings, " of ", n))
	}
	return times
}

func describe(page simfleet.Page) string {
	return fmt.Sprintf("%s %s: %s (%.100s)",
		page.Status, page.Labels["alertname"], page.Annotations["summary"], page.Annotations["hosts"])
}
