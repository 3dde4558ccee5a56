package command

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/internal/present/timeline"
	"github.com/fleetmon/fleetmon/internal/text/timespec"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// clockSkew is how far the aggregator's clock may be ahead of ours before one of its times counts as the future.
const clockSkew = time.Minute

// atFlag gives cmd the flag --at. No variable or config file can set it, so that nobody sees the past without asking.
func atFlag(cmd *cobra.Command, value *string) {
	timeFlag(cmd.Flags(), value, "at", "show the fleet as it was at this `time`: "+timeSpellings)
	cmd.Annotations = map[string]string{commandLineOnly: "at " + cmd.Annotations[commandLineOnly]}
}

// at reads --at, in the user's time zone. It returns nil if the flag was not given.
func (o output) at(text string) (*timestamppb.Timestamp, error) {
	if text == "" {
		return nil, nil
	}
	now := time.Now()
	at, err := timespec.Parse(text, now)
	switch {
	case err != nil:
		return nil, usageError("--at: %w", err)
	case at.After(now.Add(clockSkew)):
		return nil, usageError("--at: %s is in the future", at.Text())
	case at.Unix() < 0:
		return nil, usageError("--at: %s is too long ago", at.Text())
	case at.ZoneAssumed:
		fmt.Fprintln(o.messages, "fleetctl: --at is taken as", at.Text())
	}
	return timestamppb.New(at.Time), nil
}

// explainAtError rewrites the error of a command that takes --at. It names the flag if the aggregator knows the
// command, but has no history.
func explainAtError(at *timestamppb.Timestamp, err error) error {
	if at != nil && errors.Is(err, client.ErrTooOld) {
		return fmt.Errorf("--at: %w", err)
	}
	return withLocalTimes(err)
}

// describePast says which time is shown, unless past is nil. It writes to standard error, so that the output is the
// same as for the present.
func (o output) describePast(past *fleetv1.Past) {
	if past != nil {
		fmt.Fprintln(o.messages, "fleetctl: showing the fleet as it was at", timeline.NewBanner(past, time.Local))
		o.printNotes(past.GetNotes(), time.Local)
	}
}

// describePasts is describePast for the lists of several clusters, whose views may be of slightly different times.
func describePasts[T any](o output, answers []client.Answer[client.Rows[T]]) {
	banners := notesOf(answers, func(list client.Rows[T]) []string {
		if list.Past == nil {
			return nil
		}
		return []string{fmt.Sprint("showing the fleet as it was at ", timeline.NewBanner(list.Past, time.Local))}
	})
	for _, banner := range banners {
		o.say("fleetctl:", banner)
	}
	o.printNotes(notesOf(answers, func(list client.Rows[T]) []string { return list.Past.GetNotes() }), time.Local)
}

// printNotes prints the aggregator's notes. zone is that in which the command prints times.
func (o output) printNotes(notes []string, zone *time.Location) {
	for _, note := range notes {
		o.say("fleetctl: note:", timespec.Localize(note, zone))
	}
}

// emptyViewMessage returns the message for an empty view: ifEmpty, unless the view is of the past.
func emptyViewMessage(ifEmpty string, past *fleetv1.Past) string {
	if past != nil {
		return "Nothing was known at that time."
	}
	return ifEmpty
}
