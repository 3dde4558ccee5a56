package query

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/aggregator/internal/state/journal"
	"github.com/fleetmon/fleetmon/internal/fleet"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/text/spelling"
)

// NameError says that a name or an id matches nothing, or several things.
type NameError struct {
	Noun      string
	Name      string
	Ambiguous bool
	// Owner names the slice that the Choices are from. It is empty if they are from the whole fleet.
	Owner   string
	Choices []string
	// Hint, if set, is shown instead of the choices. It says what else has that name.
	Hint string
	isID bool
}

func (e *NameError) Error() string {
	switch name, choices := plaintext.Clip(e.Name, 100), vocab.Some(e.Choices, 8); {
	case e.isID && e.Ambiguous:
		return fmt.Sprintf("the ids of several %ss begin with %q; use one of %s", e.Noun, name, choices)
	case e.isID:
		return fmt.Sprintf("no %s has the id %q", e.Noun, name)
	case e.Ambiguous:
		return fmt.Sprintf("several %ss are named %q; use one of %s", e.Noun, name, choices)
	case e.Hint != "":
		return fmt.Sprintf("no %s is named %q; %s", e.Noun, name, e.Hint)
	case choices == "" && e.Owner == "":
		return fmt.Sprintf("no %s is named %q; no host has reported yet", e.Noun, name)
	default:
		if meant := spelling.Meant(name, e.Choices); meant != "" && e.Owner == "" {
			return fmt.Sprintf("no %s is named %q; did you mean %q?", e.Noun, name, meant)
		}
		return fmt.Sprintf("no %s is named %q; %s has %s",
			e.Noun, name, cmp.Or(e.Owner, "the fleet"), cmp.Or(choices, "none"))
	}
}

// nameMatches reports whether name is one of the ways to write a slice's key.
func nameMatches(name string, key fleet.SliceKey) bool {
	if !strings.HasSuffix(name, key.Name) {
		return false
	}
	forms := key.Forms()
	return slices.Contains(forms[:], name)
}

// Select returns the one slice that has a name, or all slices if the name is empty.
func (v View) Select(name string) ([]*fleet.Slice, error) {
	all := v.Inventory.AllSlices()
	if name == "" {
		return all, nil
	}
	var matches []*fleet.Slice
	for _, s := range all {
		if nameMatches(name, s.Key) {
			matches = append(matches, s)
		}
	}
	if len(matches) == 1 {
		return matches, nil
	}
	err := &NameError{Noun: "slice", Name: name, Ambiguous: len(matches) > 1}
	if !err.Ambiguous {
		matches = all
		err.Hint = v.hostHint(name)
	}
	for _, s := range matches {
		err.Choices = append(err.Choices, s.Label)
	}
	return nil, err
}

// Slice returns the one slice that has a name.
func (v View) Slice(name string) (*fleet.Slice, error) {
	if name == "" {
		return nil, errors.New("a slice must be named")
	}
	selected, err := v.Select(name)
	if err != nil {
		return nil, err
	}
	return selected[0], nil
}

// Host returns the one host that has a name, which may be written as slice/name. If two machines in one slice have
// that name, it returns the one that has been silent for longer.
func (v View) Host(name string) (*fleet.Host, error) {
	var found *fleet.Host
	var all, matches []string
	for _, s := range v.Inventory.AllSlices() {
		for _, host := range s.Hosts {
			all = append(all, host.Name)
			if full := s.Label + "/" + host.Name; name == host.Name || name == full {
				matches = append(matches, full)
				if found == nil || host.LastHeard.Before(found.LastHeard) {
					found = host
				}
			}
		}
	}
	matches = slices.Compact(matches)
	switch len(matches) {
	case 0:
		hint := v.hostHint(path.Base(name))
		hasName := func(s *fleet.Slice) bool { return nameMatches(name, s.Key) }
		if hint == "" && slices.ContainsFunc(v.Inventory.AllSlices(), hasName) {
			hint = "that is a slice; fleetctl hosts lists its hosts"
		}
		return nil, &NameError{Noun: "host", Name: name, Choices: all, Hint: hint}
	case 1:
		return found, nil
	default:
		return nil, &NameError{Noun: "host", Name: name, Ambiguous: true, Choices: matches}
	}
}

// hostHint says which slice a host is in, or is empty if no host has that name.
func (v View) hostHint(host string) string {
	if named := v.Inventory.Named(host); len(named) > 0 {
		return fmt.Sprintf("%s is a host of slice %s", host, named[0].Slice.Label)
	}
	return ""
}

// ByID finds the one thing whose id begins with a prefix.
func ByID[T any](noun, prefix string, all []T, id func(T) string) (found T, err error) {
	var matches []string
	for _, one := range all {
		if prefix != "" && strings.HasPrefix(id(one), strings.ToLower(prefix)) {
			found = one
			matches = append(matches, id(one))
		}
	}
	if len(matches) != 1 {
		err = &NameError{Noun: noun, Name: prefix, Ambiguous: len(matches) > 1, Choices: matches, isID: true}
	}
	return found, err
}

// Record finds an open or past incident by the start of its id.
func (v View) Record(prefix string) (*journal.IncidentRecord, error) {
	return ByID("incident", prefix, v.AllRecords, func(f *journal.IncidentRecord) string { return f.ID })
}

// sliceLabel returns the present label of a slice, or its bare name if it has left the fleet.
func (v View) sliceLabel(key fleet.SliceKey) string {
	if s := v.Inventory.Slice(key); s != nil {
		return s.Label
	}
	return key.Name
}
