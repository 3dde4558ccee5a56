package notify

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/rules/event"
	"github.com/fleetmon/fleetmon/aggregator/internal/rules/incident"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/testutil"
)

func jobEnded(key string, users ...string) event.Event {
	return event.Event{
		Key: key, Time: time.Now(), Window: time.Minute, Kind: fleet.JobEnded, Slice: fleet.SliceKey{Name: "train"},
		Summary: key + " ended", Users: users,
	}
}

// withEvents returns settings whose receivers get HostLost and JobEnded.
func withEvents(types ...string) Settings {
	s := to(types...)
	for _, name := range types {
		s.Routes = append(s.Routes, Route{Receiver: name, Kinds: []string{incident.HostLost, fleet.JobEnded}})
	}
	return s
}

func (r *rig) announce(events ...event.Event) {
	for _, e := range events {
		r.Announce(e)
	}
	synctest.Wait()
}

func TestRoutesMatchUsersAndKindsOfEvent(t *testing.T) {
	of := func(user string, users ...string) incident.Incident {
		in := opened("a", critical)
		in.User, in.Users = user, users
		return in
	}
	ada := Route{Severity: info, Users: []string{"ada", "ml-*"}}
	for name, c := range map[string]struct {
		in   incident.Incident
		want bool
	}{
		"hers":                 {of("ada"), true},
		"a pattern":            {of("ml-bot"), true},
		"a longer name":        {of("adam"), false},
		"nobody's":             {of(""), false},
		"one of many":          {of("a, aa, ab, ac, ad and 1 more", "a", "aa", "ab", "ac", "ad", "ada"), true},
		"of an earlier record": {of("abe, ada"), true},
		"of the monitor":       {incident.Incident{Kind: incident.MonitorBlind, Severity: critical}, false},
	} {
		testutil.Equal(t, name, ada.matches(c.in), c.want)
	}

	ends := []string{fleet.JobEnded}
	for name, c := range map[string]struct {
		route Route
		want  bool
	}{
		"no kinds":        {Route{Severity: info}, false},
		"another kind":    {Route{Kinds: []string{fleet.JobStarted}}, false},
		"at any severity": {Route{Severity: critical, Kinds: ends}, true},
		"one of its user": {Route{Kinds: ends, Users: []string{"bo"}}, true},
		"another user":    {Route{Kinds: ends, Users: []string{"cy"}}, false},
		"another slice":   {Route{Kinds: ends, Slices: []string{"serve"}}, false},
	} {
		testutil.Equal(t, name, c.route.matchesEvent(jobEnded("a", "ada", "bo")), c.want)
	}
}

func TestEachServiceGetsAnEventOnceAndKeepsNothingOpen(t *testing.T) {
	for service, want := range map[string][]string{
		TypeWebhook:      {"0s webhook firing ID info"},
		TypeAlertmanager: {"0s alertmanager firing ID info"},
		TypeSlack:        {"0s slack JobEnded in train: a ended"},
		TypePagerDuty:    {"0s pagerduty trigger ID", "0s pagerduty resolve ID"},
	} {
		simulate(t, withEvents(service), func(r *rig) {
			e := jobEnded("a", "ada")
			r.announce(e, e)
			r.pass(30 * time.Second)
			r.announce(jobEnded("a", "ada"))
			r.pass(time.Hour)
			testutil.Equal(t, service, strings.ReplaceAll(strings.Join(r.take(), ";"), e.ID(), "ID"), strings.Join(want, ";"))
			r.expectSettled()
			r.announce(jobEnded("a", "ada"))
			testutil.Equal(t, "messages when it happens again", len(r.take()), len(want))
		})
	}
}

func TestTheBodiesOfAnEvent(t *testing.T) {
	e := event.Event{
		Key: "0123456789ab", Time: example().Started, Window: time.Minute, Kind: fleet.JobEnded, Slice: example().Slice,
		Hosts: []string{"w-1", "w-2"}, Summary: "train.py (user ada) failed after 6h12m on 2 hosts: out of HBM", Users: []string{"ada"},
		Run: "5d1c0e7a92b4", Job: "train.py", Outcome: "failed", Blame: "job", NextStep: "Use a smaller batch.",
	}
	for name, s := range services {
		body, err := json.Marshal(s.body(eventNotification(e, false, e.Time), "t0ken"))
		testutil.Must(t, err)
		testutil.Golden(t, name+"-event.json", indented(t, body))
	}
}

func TestAnEventIsRetriedThroughACrash(t *testing.T) {
	settings := withEvents(TypePagerDuty)
	simulate(t, settings, func(r *rig) {
		e := jobEnded("a")
		r.answer(failing("", http.StatusBadGateway))
		r.announce(e)
		r.pass(time.Minute)
		r.answer(failing("resolve", http.StatusBadGateway))
		r.pass(time.Minute)
		testutil.Equal(t, "triggers", len(r.take()), 1)
		// Not even the removal of its route leaves the alert open.
		r.crash(to(TypePagerDuty))
		r.expect("2m0s pagerduty resolve " + e.ID())
		r.expectSettled()
	})
}

func TestAnEventIsGivenUpOn(t *testing.T) {
	simulate(t, withEvents(TypeWebhook), func(r *rig) {
		r.answer(failing("", http.StatusBadRequest))
		r.announce(jobEnded("a"))
		r.pass(event.MaxAge + sweepInterval)
		testutil.Equal(t, "dropped", r.counts.Dropped.Load(), 1)
		r.expectSettled()
	})
}

func TestEventsNeverHoldUpAPage(t *testing.T) {
	simulate(t, withEvents(TypeSlack), func(r *rig) {
		r.answer(slow("JobEnded", 9*time.Second))
		for i := range 100 {
			r.announce(jobEnded(fmt.Sprint(i)))
		}
		r.pass(time.Second)
		r.tell(opened("a", critical))
		r.expect("1s slack CRITICAL: HostLost in train: summary")
	})
	simulate(t, withEvents(TypeSlack), func(r *rig) {
		r.tell(opened("a", critical), opened("b", critical), opened("c", critical))
		r.announce(jobEnded("e"))
		r.pass(5 * time.Second)
		if got := r.take(); len(got) != 4 || !strings.Contains(got[3], "JobEnded") {
			t.Errorf("got %q, want the event after three pages", got)
		}
	})
}

func TestAFloodOfOneUsersEventsDropsNoOthers(t *testing.T) {
	simulate(t, withEvents(TypeSlack), func(r *rig) {
		r.answer(failing("", http.StatusTooManyRequests))
		r.announce(jobEnded("hers", "ada"))
		for i := range maxEvents + 9 {
			r.Announce(jobEnded(fmt.Sprint(i), "bo"))
		}
		testutil.Equal(t, "dropped", r.counts.Dropped.Load(), 10)
		testutil.Equal(t, "the oldest", r.queues[TypeSlack].events.pending[0].Event.Key, "hers")
	})
}

func TestAClusterSendsAnEventOnce(t *testing.T) {
	simulateTrio(t, withEvents(TypeSlack), func(c *trio, a, b, last *peer) {
		announceToAll := func(key string) {
			for i, p := range c.members {
				e := jobEnded(key)
				e.Time = e.Time.Add(time.Duration(i) * time.Second)
				p.announce(e)
			}
		}
		announceToAll("first")
		last.announce(jobEnded("grouped otherwise"))
		a.pass(standbyRetention + 2*sweepInterval)
		testutil.Equal(t, "sent", [3]int{len(a.take()), len(b.take()), len(last.take())}, [3]int{1, 0, 0})

		announceToAll("second")
		a.pass(time.Second)
		c.set(&a.frozen, true)
		b.announce(jobEnded("third"))
		last.announce(jobEnded("third"))
		a.pass(2 * time.Minute)
		testutil.Equal(t, "sent", [3]int{len(a.take()), len(b.take()), len(last.take())}, [3]int{1, 1, 0})
		b.expectSettled()
		last.expectSettled()
	})
}
