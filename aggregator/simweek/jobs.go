package simweek

import (
	"slices"
	"time"
)

// job is what a user runs on a whole slice.
type job struct {
	user, script string
	// duty and memory are shares of the readings in the real agent's report.
	duty, memory float64
	// shortest and longest bound the length of an ordinary run.
	shortest, longest time.Duration
	// servesIn is set for a job whose load follows the day in that time zone.
	servesIn *time.Location
	// present marks the job that runs at the end of the week. Its processes are those of the real agent's report.
	present bool
}

var (
	pretraining = &job{
		user: "ada", script: "pretrain.py", duty: 0.96, memory: 1,
		shortest: 9 * time.Hour, longest: 20 * time.Hour,
	}
	finetuning = &job{
		user: "grace", script: "finetune.py", duty: 0.8, memory: 0.7,
		shortest: 3 * time.Hour, longest: 8 * time.Hour,
	}
	evaluation = &job{
		user: "linus", script: "evaluate.py", duty: 0.55, memory: 0.4,
		shortest: time.Hour, longest: 3 * time.Hour,
	}
	sweep = &job{
		user: "ken", script: "sweep.py", duty: 0.7, memory: 0.55,
		shortest: 4 * time.Hour, longest: 9 * time.Hour,
	}
	notebook   = &job{user: "linus", script: "ipykernel_launcher", duty: 0.45, memory: 0.8}
	presentJob = &job{memory: 1, present: true}
)

func serving(zone *time.Location) *job {
	return &job{
		user: "margaret", script: "serve.py", duty: 0.9, memory: 0.9, shortest: 20 * time.Hour, longest: 40 * time.Hour,
		servesIn: zone,
	}
}

// shortestRun is the shortest free time that gets an ordinary job.
const shortestRun = 40 * time.Minute

// addOrdinaryJobs fills the time that the episodes have left free on a slice.
func (s *story) addOrdinaryJobs(on *slice, within period) {
	slices.SortFunc(on.reserved, func(a, b period) int { return a.from.Compare(b.from) })
	from := within.from
	for _, next := range append(on.reserved, period{within.to, within.to}) {
		s.fill(on, period{from, next.from.Add(-5 * time.Minute)})
		from = next.to.Add(5 * time.Minute)
	}
}

func (s *story) fill(on *slice, free period) {
	for t := free.from; ; {
		j := on.jobs[s.random.IntN(len(on.jobs))]
		if j.servesIn == nil {
			t = s.nextWorkingHour(t)
		}
		t = s.afterGap(t)
		length := min(s.afterGap(t.Add(s.between(j.shortest, j.longest))).Sub(t), free.to.Sub(t))
		if length < shortestRun {
			return
		}
		s.launch(t, on, j)
		s.routine(t.Add(length), on.hosts, (*host).endJob)
		t = t.Add(length + s.between(5*time.Minute, on.longestBreak))
	}
}

// afterGap puts a run's start or end off until the aggregator is there to see it.
func (s *story) afterGap(t time.Time) time.Time {
	if s.gap.has(t) {
		return s.gap.to
	}
	return t
}

// nextWorkingHour puts a launch at night off until the morning.
func (s *story) nextWorkingHour(t time.Time) time.Time {
	for t.In(s.night.Location()).Hour() < 8 {
		t = t.Add(s.between(30*time.Minute, time.Hour))
	}
	return t
}

// between picks a time in whole steps of 5 min.
func (s *story) between(shortest, longest time.Duration) time.Duration {
	return (shortest + time.Duration(s.random.Int64N(int64(longest-shortest)))).Round(5 * time.Minute)
}
