package top

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/fleetmon/fleetmon/internal/present/handling"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// maxSilencesOffered is how many silences the dialog offers.
const maxSilencesOffered = 5

// unsilence ends a silence of the selection. A snapshot does not list the silences, so they are fetched first.
func (s Screen) unsilence() (change, error) {
	sub := s.subject
	if sub.isIncident {
		needs := incidentRequest(sub.cluster, sub.incidents[0])
		return change{question: "End a silence?", needs: needs, complete: func(s Screen) (change, error) {
			details, _ := replyTo[*fleetv1.GetIncidentResponse](s, needs)
			if details.GetIncident().GetSilenced() && len(details.GetSilences()) == 0 {
				return change{}, errors.New("the aggregator does not say which silence; see fleetctl silence list")
			}
			return endOneOf(details.GetSilences(), "incident "+sub.incidents[0])
		}}, nil
	}
	target, err := s.selectedMachines()
	needs := request{kind: getSilences, cluster: sub.cluster}
	return change{question: "End a silence?", needs: needs, complete: func(s Screen) (change, error) {
		all, _ := replyTo[*fleetv1.ListSilencesResponse](s, needs)
		isOfOthers := func(silence *fleetv1.Silence) bool { return !sub.isNamedBy(silence) }
		return endOneOf(slices.DeleteFunc(slices.Clone(all.GetSilences()), isOfOthers), target.String())
	}}, err
}

// isNamedBy reports whether a silence is for the subject's slice, host or incidents. One for a kind in the whole fleet
// is not.
func (sub subject) isNamedBy(silence *fleetv1.Silence) bool {
	slice, host := silence.GetSlice(), silence.GetHost()
	switch {
	case silence.GetIncident() != "":
		return slices.Contains(sub.incidents, silence.GetIncident())
	case slice == "":
		return slices.Contains(sub.hosts, host)
	default:
		// A list puts the zone before a name only while two slices share it.
		isSlice := slice == sub.slice || slice == path.Base(sub.slice) || path.Base(slice) == sub.slice
		return isSlice && (host == "" || sub.host() == "" || host == sub.host())
	}
}

// breadth is higher the more a silence covers.
func breadth(silence *fleetv1.Silence) int {
	return slices.IndexFunc(
		[]string{silence.GetIncident(), silence.GetHost(), silence.GetSlice(), "the fleet"},
		func(name string) bool { return name != "" },
	)
}

// endOneOf returns the change that ends one of the silences of a target. The narrowest is the default.
func endOneOf(silences []*fleetv1.Silence, target string) (change, error) {
	if len(silences) == 0 {
		return change{}, errors.New(target + " has no silence")
	}
	narrowestFirst := func(a, b *fleetv1.Silence) int { return breadth(a) - breadth(b) }
	offered := slices.SortedStableFunc(slices.Values(silences), narrowestFirst)[:min(len(silences), maxSilencesOffered)]
	c := change{question: "End a silence of " + target + "?", verb: "end it"}
	for i, silence := range offered {
		what := "Silenced "
		if id := silence.GetIncident(); id != "" {
			what = "Incident " + id + " is silenced "
		}
		c.facts = append(c.facts, fmt.Sprint(i+1, ". ", what, handling.Silence(silence)))
	}
	if more := len(silences) - len(offered); more > 0 {
		c.facts = append(c.facts, fmt.Sprint("and ", more, " more"))
	}
	c.facts = append(c.facts, "The open incidents that no other silence covers are then notified.")

	chosen := func(text string) (*fleetv1.Silence, error) {
		number, err := strconv.Atoi(cmp.Or(text, "1"))
		if err != nil || number < 1 || number > len(offered) {
			return nil, fmt.Errorf("type a number from 1 to %d", len(offered))
		}
		return offered[number-1], nil
	}
	if len(offered) > 1 {
		c.fields = []field{{label: "Which", ifEmpty: "1", check: func(text string) error {
			_, err := chosen(text)
			return err
		}}}
	}
	c.apply = func(ctx context.Context, c api, author string, values []string) ([]string, error) {
		silence, err := chosen(cmp.Or(values...))
		if err != nil {
			return nil, err
		}
		removed, err := c.RemoveSilence(ctx, silence.GetId(), author)
		return withWarning(removed.GetWarning(), "Ended silence "+silence.GetId()+"."), err
	}
	return c, nil
}
