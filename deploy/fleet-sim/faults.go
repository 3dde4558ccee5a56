package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/text/spelling"
)

const defaultDelay = 3 * time.Second

// fault is one --fault: a kind, and where and when it strikes.
type fault struct {
	kind      *kind
	slice     int // an index into options.slices
	sliceName string
	worker    int
	host      string
	chip      int
	after     time.Duration
}

// parseFault parses a --fault. Faults that name no host go to the first slice that can have them,
// and are spread over its hosts.
func parseFault(text string, fleet []slice, earlier []fault) (fault, error) {
	place, delay, delayed := strings.Cut(text, "@")
	parts := strings.Split(place, ":")
	f := fault{kind: kindNamed(parts[0]), after: defaultDelay}
	switch {
	case f.kind == nil:
		return f, unknownKind(parts[0])
	case len(parts) > strings.Count(f.kind.syntax(), ":")+1:
		return f, fmt.Errorf("want %s", f.kind.syntax())
	}
	var err error
	if delayed {
		f.after, err = time.ParseDuration(delay)
		if err != nil || f.after < 0 {
			return f, fmt.Errorf("%q is not a delay such as 5s", delay)
		}
	}

	if len(parts) > 1 {
		f.slice, f.worker, err = findHost(parts[1], fleet)
		if err != nil {
			return f, err
		}
	} else {
		f.slice = max(0, slices.IndexFunc(fleet, func(s slice) bool { return f.kind.suits(s) == nil }))
		f.worker = (fleet[f.slice].hosts/3 + len(earlier)) % fleet[f.slice].hosts
	}
	s := fleet[f.slice]
	if err := f.kind.suits(s); err != nil {
		return f, err
	}
	f.sliceName, f.host = s.Name, s.hostName(f.worker)

	f.chip = (s.chips/2 + len(earlier)/s.hosts) % s.chips
	if len(parts) > 2 {
		f.chip, err = strconv.Atoi(parts[2])
		if err != nil || f.chip < 0 || f.chip >= s.chips {
			return f, fmt.Errorf("%s has chips 0 to %d", f.host, s.chips-1)
		}
	}
	return f, f.checkSharedSlice(earlier)
}

func unknownKind(name string) error {
	var names []string
	for _, k := range kinds {
		names = append(names, k.name)
	}
	names = append(names, "none")
	if meant := spelling.Closest(name, names); meant != "" {
		return fmt.Errorf("no such kind of fault; did you mean %s?", meant)
	}
	return errors.New("want KIND[:HOST[:CHIP]][@DELAY], where KIND is one of " + strings.Join(names, ", "))
}

func findHost(name string, fleet []slice) (index, worker int, err error) {
	number, _ := strconv.Atoi(name[strings.LastIndex(name, "-")+1:]) // a name without a number matches no TPU host
	for i, s := range fleet {
		switch {
		case s.spyre && s.Name == name:
			return i, 0, nil
		case !s.spyre && number < s.hosts && s.hostName(number) == name:
			return i, number, nil
		}
	}
	first := fleet[0]
	return 0, 0, fmt.Errorf("no host is named %q; names run like %s to %s",
		name, first.hostName(0), first.hostName(first.hosts-1))
}

// checkSharedSlice refuses a fault whose outcome another on its slice would change.
func (f fault) checkSharedSlice(others []fault) error {
	for _, other := range others {
		for _, k := range []*kind{f.kind, other.kind} {
			if other.slice == f.slice && !k.sharesSlice {
				return fmt.Errorf("%s needs a slice to itself, as another fault would hide it; name a host of another slice",
					k.name)
			}
		}
	}
	return nil
}

// needsSpyre reports whether a --fault is of a kind that only a Spyre host can have.
func needsSpyre(text string) bool {
	name, _, _ := strings.Cut(strings.ReplaceAll(text, "@", ":"), ":")
	k := kindNamed(name)
	return k != nil && k.family == spyreOnly
}

// stages lists what happens on a slice. If heal is not 0, the last stage undoes the fault so long after the one before.
func (f fault) stages(s slice, heal time.Duration) []stage {
	stages := slices.DeleteFunc(slices.Clone(f.kind.stages), func(st stage) bool {
		return st.onOtherHosts && s.hosts == 1
	})
	stages[0].after = f.after
	if heal > 0 {
		healing := f.kind.healing
		healing.after, healing.heals = heal, true
		stages = append(stages, healing)
	}
	return stages
}

// describe fills in the names in a stage's text.
func (f fault) describe(text string) string {
	chip := fmt.Sprintf("chip %d of %s", f.chip, f.host)
	return strings.NewReplacer("{chip}", chip, "{host}", f.host, "{slice}", f.sliceName).Replace(text)
}
