package command

import (
	"context"
	"slices"
	"strings"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
)

// question is what is asked of each cluster.
type question[R any] func(client.Client, context.Context) (R, error)

// withArgument makes a question of a client's method and its one argument.
func withArgument[A, R any](call func(client.Client, context.Context, A) (R, error), argument A) question[R] {
	return func(c client.Client, ctx context.Context) (R, error) { return call(c, ctx, argument) }
}

// gather asks all chosen clusters at once, and returns the answers of those that gave one. It fails only if none did.
// The clusters that failed are reported once the command has printed the rest.
func gather[R any](ctx context.Context, a *app, ask question[R]) ([]client.Answer[R], error) {
	answers, missing, err := splitAnswers(client.AskAll(ctx, a.clusters(), ask))
	a.missing = missing
	a.answered = namesOf(answers, clusterName)
	return answers, err
}

func clusterName[R any](answer client.Answer[R]) string { return answer.Name }

// splitAnswers separates the good answers from the failures. A cluster that does not have the slice, host or other
// thing that was named is in neither. If there is no good answer, the error has what every cluster said.
func splitAnswers[R any](all []client.Answer[R]) (good []client.Answer[R], missing failures, err error) {
	var failed failures
	for _, answer := range all {
		if answer.Err == nil {
			good = append(good, answer)
			continue
		}
		failed = append(failed, failure{answer.Name, answer.Err})
	}
	if len(good) == 0 {
		return nil, nil, failed
	}
	return good, slices.DeleteFunc(failed, func(f failure) bool { return client.IsNotFound(f.err) }), nil
}

// failure is the error of one cluster.
type failure struct {
	cluster string
	err     error
}

// failures is the errors of several clusters, as one error with a line for each different message.
type failures []failure

func (f failures) Error() string {
	var all messages
	for _, one := range f {
		all.add(one.cluster, one.err.Error())
	}
	return strings.Join(all.lines(), "\nfleetctl: ")
}

func (f failures) Unwrap() (errs []error) {
	for _, one := range f {
		errs = append(errs, one.err)
	}
	return errs
}

func (f failures) clusters() []string {
	return namesOf(f, func(one failure) string { return one.cluster })
}

// messages collects what clusters say, so that what several say is printed once.
type messages struct {
	texts  []string
	saidBy map[string][]string
}

func (m *messages) add(cluster, text string) {
	if m.saidBy == nil {
		m.saidBy = map[string][]string{}
	}
	if m.saidBy[text] == nil {
		m.texts = append(m.texts, text)
	}
	m.saidBy[text] = append(m.saidBy[text], cluster)
}

func (m *messages) lines() (lines []string) {
	for _, text := range m.texts {
		lines = append(lines, saidBy(text, slices.Compact(m.saidBy[text])...))
	}
	return lines
}

// saidBy puts the names of some clusters before their message. It leaves the message of the unnamed cluster as it is.
func saidBy(text string, clusters ...string) string {
	if clusters[0] == "" {
		return text
	}
	return nameClusters(clusters) + ": " + listing.AddContext(text, strings.Join(clusters, ","))
}

// nameClusters returns "cluster us" or "clusters us, eu".
func nameClusters(names []string) string {
	if len(names) == 1 {
		return "cluster " + names[0]
	}
	return "clusters " + strings.Join(names, ", ")
}

// notesOf returns the notes or warnings of all answers, each with the clusters that gave it.
func notesOf[R any](answers []client.Answer[R], notes func(R) []string) []string {
	var all messages
	for _, answer := range answers {
		for _, note := range notes(answer.Reply) {
			all.add(answer.Name, note)
		}
	}
	return all.lines()
}
