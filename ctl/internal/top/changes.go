package top

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/fleetmon/fleetmon/internal/present/handling"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/text/timespec"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// change is something that the user has asked an aggregator to do. Its target is fixed when it is made, so it does not
// follow the selection.
type change struct {
	// question names the target, and verb is what Enter does.
	question, verb string
	// facts are what to know before answering.
	facts  []string
	fields []field
	// apply makes the call, with a checked value for each field. It returns the result in sentences.
	apply func(ctx context.Context, c api, author string, values []string) ([]string, error)
	// A change that depends on more than the snapshots starts with only a question and these two. Once the request that
	// it needs is answered, complete returns the whole change.
	needs    request
	complete func(Screen) (change, error)
}

// field is a line to fill in.
type field struct {
	label string
	// ifEmpty says what leaving it empty means.
	ifEmpty string
	// check may be nil.
	check func(string) error
}

// pressChangeKey opens the dialog for a key that changes something, and ignores any other key.
func (s *Screen) pressChangeKey(key string) {
	prepare, isChange := map[string]func(Screen) (change, error){
		"a": Screen.acknowledge,
		"u": Screen.unacknowledge,
		"S": Screen.silence,
		"E": Screen.unsilence,
		"C": Screen.cordon,
		"U": Screen.uncordon,
	}[key]
	if !isChange {
		return
	}
	s.message = s.whyNoChanges()
	if s.message != "" {
		return
	}
	s.openDialog(s.subject.cluster, prepare)
}

// whyNoChanges says why the keys that change something are off. It is empty if they are on.
func (s Screen) whyNoChanges() string {
	switch c := &s.Clusters[s.subject.cluster]; {
	case c.ReadOnly:
		return s.about(c, "Changes are off, because of --read-only or a credential that may only view")
	case s.inPast():
		return "Nothing can be changed while the past is shown; n returns to now"
	default:
		return ""
	}
}

func incidentName(in incident) string { return in.GetKind() + " " + in.GetId() }

func isAcknowledged(in incident) bool { return in.GetAcknowledgedAt() != nil }

// withWarning adds an aggregator's warning to a result, if it gave one.
func withWarning(warning string, result ...string) []string {
	return withoutEmpty(append(result, labelled("Warning:", warning))...)
}

func (s Screen) acknowledge() (change, error) {
	open := s.openIncidents()
	if len(open) == 0 {
		return change{}, errors.New("the selection has no open incident")
	}
	// Of several, take the most severe that nobody has acknowledged yet.
	in := open[max(0, slices.IndexFunc(open, func(in incident) bool { return !isAcknowledged(in) }))]
	c := change{
		question: "Acknowledge " + incidentName(in) + "?",
		verb:     "acknowledge",
		facts:    []string{in.GetSummary(), "This says that you are handling it, and stops its reminders and actions."},
		fields:   []field{{label: "Note", ifEmpty: "none"}},
	}
	if isAcknowledged(in) {
		c.facts = append(c.facts, "It is already acknowledged "+handling.Acknowledgement(in))
	}
	c.apply = func(ctx context.Context, c api, author string, values []string) ([]string, error) {
		done, err := c.Acknowledge(ctx, &fleetv1.AcknowledgeRequest{Id: in.GetId(), Author: author, Note: values[0]})
		result := incidentName(in) + " is acknowledged by " + done.GetIncident().GetAcknowledgedBy() + "."
		if from := done.GetTakenFrom(); from != "" {
			result += " It was taken over from " + from + "."
		}
		return withWarning(done.GetWarning(), result), err
	}
	return c, nil
}

func (s Screen) unacknowledge() (change, error) {
	open := s.openIncidents()
	i := slices.IndexFunc(open, isAcknowledged)
	if i < 0 {
		return change{}, errors.New("the selection has no acknowledged incident")
	}
	in := open[i]
	return change{
		question: "End the acknowledgement of " + incidentName(in) + "?",
		verb:     "end it",
		facts: []string{
			in.GetSummary(),
			"Acknowledged " + handling.Acknowledgement(in),
			"It will page again, and its reminders resume.",
		},
		apply: func(ctx context.Context, c api, author string, _ []string) ([]string, error) {
			done, err := c.Unacknowledge(ctx, in.GetId(), author)
			result := incidentName(in) + " is no longer acknowledged by " + done.GetTakenFrom() + "."
			return withWarning(done.GetWarning(), result), err
		},
	}, nil
}

// machines is a slice, or one of its hosts.
type machines struct{ slice, host string }

// selectedMachines returns the subject's host if it has exactly one, and else its slice.
func (s Screen) selectedMachines() (machines, error) {
	if s.subject.slice == "" {
		return machines{}, errors.New("the selection is not about a slice or a host")
	}
	return machines{s.subject.slice, s.subject.host()}, nil
}

func (m machines) String() string {
	if m.host == "" {
		return "the whole slice " + m.slice
	}
	return "host " + m.host + " of slice " + m.slice
}

func (m machines) cordonTarget() *fleetv1.CordonTarget {
	if m.host == "" {
		return &fleetv1.CordonTarget{Target: &fleetv1.CordonTarget_Slice{Slice: m.slice}}
	}
	// With its slice, as another slice may have a host of that name.
	return &fleetv1.CordonTarget{Target: &fleetv1.CordonTarget_Host{Host: m.slice + "/" + m.host}}
}

func durationField(ifEmpty string) field {
	return field{label: "For", ifEmpty: ifEmpty + "; or type 30m, 2h, 7d", check: func(text string) error {
		if text == "" {
			return nil
		}
		duration, err := timespec.ParseDuration(text)
		if err == nil && duration <= 0 {
			return errors.New("it must be longer than 0")
		}
		return err
	}}
}

// durationOf converts the checked value of a durationField. It returns nil for an empty one.
func durationOf(text string) *durationpb.Duration {
	duration, err := timespec.ParseDuration(text)
	if text == "" || err != nil {
		return nil
	}
	return durationpb.New(duration)
}

func (s Screen) silence() (change, error) {
	c := change{verb: "silence"}
	var id, defaultDuration string
	var target machines
	var err error
	switch open := s.openIncidents(); {
	case s.subject.isIncident && len(open) == 0:
		return c, errors.New("that incident is over")
	case s.subject.isIncident:
		id, c.question = open[0].GetId(), "Silence "+incidentName(open[0])+"?"
		c.facts = []string{open[0].GetSummary(), "Nobody is notified of this one incident while it is silenced."}
		c.fields = []field{durationField("until it ends")}
	default:
		target, err = s.selectedMachines()
		defaultDuration, c.question = "1h", "Silence "+target.String()+"?"
		c.facts = []string{"Nobody is notified of its incidents, open or new. Jobs can still start on it."}
		c.fields = []field{durationField(defaultDuration)}
	}
	c.fields = append(c.fields, field{label: "Reason", ifEmpty: "none"})
	c.apply = func(ctx context.Context, c api, author string, values []string) ([]string, error) {
		added, err := c.AddSilence(ctx, &fleetv1.AddSilenceRequest{
			Incident: id, Slice: target.slice, Host: target.host,
			Duration: durationOf(cmp.Or(values[0], defaultDuration)), Comment: values[1], Author: author,
		})
		until := s.timeInFull(added.GetSilence().GetEndsAt().AsTime())
		if id != "" {
			until = "the incident ends, and at most until " + until
		}
		covered := vocab.Count(len(added.GetIncidents()), "open incident")
		return withWarning(added.GetWarning(),
			fmt.Sprintf("Silenced until %s. That covers %s.", until, covered),
			"To end it sooner, press E, or run fleetctl silence rm "+added.GetSilence().GetId(),
		), err
	}
	return c, err
}

func (s Screen) cordon() (change, error) {
	target, err := s.selectedMachines()
	reason := field{label: "Reason", ifEmpty: "required", check: func(text string) error {
		if text == "" {
			return errors.New("say why, for example with a ticket's number")
		}
		return nil
	}}
	c := change{
		question: "Cordon " + target.String() + "?",
		verb:     "cordon",
		facts:    []string{"fleetctl check then refuses the slice for new jobs. No running job is stopped."},
		fields:   []field{reason, durationField("no end")},
	}
	c.apply = func(ctx context.Context, c api, author string, values []string) ([]string, error) {
		added, err := c.AddCordon(ctx, &fleetv1.AddCordonRequest{
			Target: target.cordonTarget(), Reason: values[0], Duration: durationOf(values[1]), Author: author,
		})
		result := []string{"Now " + handling.TargetAndCordon(added.GetCordon())}
		for _, old := range added.GetReplaced() {
			result = append(result, "Until now it was "+handling.Cordon(old))
		}
		if users := added.GetUsers(); len(users) > 0 {
			result = append(result, "Jobs of "+readout.Names(users, 8)+" still run there. A cordon stops none.")
		}
		return withWarning(added.GetWarning(), result...), err
	}
	return c, err
}

func (s Screen) uncordon() (change, error) {
	target, err := s.selectedMachines()
	slice := s.Clusters[s.subject.cluster].slice(target.slice).GetSlice()
	switch {
	case err != nil:
		return change{}, err
	case slice.GetCordon() == nil && slice.GetHostsCordoned() == 0:
		return change{}, errors.New("neither slice " + target.slice + " nor any of its hosts is cordoned")
	case slice.GetHostsCordoned() == 0:
		target.host = ""
	case slice.GetCordon() == nil && target.host == "":
		target.host = s.sshHost()
		if target.host == "" || slice.GetHostsExpected() > 1 {
			return change{}, errors.New("the cordon is on a host of this slice; select that host")
		}
	}
	c := change{question: "End the cordon of " + target.String() + "?", verb: "uncordon"}
	if target.host == "" {
		c.facts = []string{"It is " + handling.Cordon(slice.GetCordon())}
	}
	c.facts = append(c.facts, "New jobs may then be started on it.")
	c.apply = func(ctx context.Context, c api, author string, _ []string) ([]string, error) {
		removed, err := c.RemoveCordon(ctx, &fleetv1.RemoveCordonRequest{Target: target.cordonTarget(), Author: author})
		result := []string{"Ended the cordon of " + handling.Target(removed.GetCordon()) + "."}
		for _, other := range removed.GetRemaining() {
			result = append(result, "But "+handling.TargetAndCordon(other))
		}
		return withWarning(removed.GetWarning(), result...), err
	}
	return c, nil
}
