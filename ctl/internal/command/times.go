package command

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/internal/text/timespec"
)

func durationFlag(flags *pflag.FlagSet, duration *time.Duration, name, usage string) {
	flags.Func(name, usage, func(text string) (err error) {
		*duration, err = timespec.ParseDuration(text)
		return err
	})
}

// timeSpellings is the part of a flag's help that says how a time may be written.
const timeSpellings = "a time ago (90m, 7d), a time of day (02:00), a date, or a date and time"

// timeFlag declares a flag that takes a time. It only checks the text, which period reads once all flags are known.
func timeFlag(flags *pflag.FlagSet, value *string, name, usage string) {
	flags.Func(name, usage, func(text string) error {
		*value = text
		_, err := timespec.Parse(text, time.Now())
		return err
	})
}

// periodFlags declares --since and --until. sinceHelp ends the help of --since, and gives its default.
func periodFlags(flags *pflag.FlagSet, since, until *string, sinceHelp string) {
	timeFlag(flags, since, "since", "start at this `time`: "+timeSpellings+sinceHelp)
	timeFlag(flags, until, "until", "end at this `time`, written as for --since (default now)")
}

// period reads --since and --until. zone is that in which the command prints times. If a time is assumed to be in that
// zone, period says so on standard error, so that it works with every format.
func (o output) period(since, until string, zone *time.Location) (timespec.Period, error) {
	period, err := timespec.ParsePeriod(since, until, time.Now().In(zone))
	if err != nil {
		return period, usageError("%w", err)
	}
	if period.Since.ZoneAssumed {
		fmt.Fprintln(o.messages, "fleetctl: --since is taken as", period.Since.Text())
	}
	if period.Until.ZoneAssumed {
		fmt.Fprintln(o.messages, "fleetctl: --until is taken as", period.Until.Text())
	}
	assumed := period.Since.ZoneAssumed || period.Until.ZoneAssumed
	if now := time.Now(); assumed && now.In(zone).Format("-07:00") != now.Format("-07:00") {
		const format = "fleetctl: this command reads times in %s; for a time in %s, write %s after it\n"
		fmt.Fprintf(o.messages, format, zone, now.Format("MST"), now.Format("-07:00"))
	}
	if assumed && period.Until.Equal(period.Since.Time) {
		o.say("fleetctl: --since and --until are the same time; for a whole day, give the next day as --until")
	}
	return period, nil
}

// localError is an error of the aggregator, with its times in the user's zone.
type localError struct{ error }

func (e localError) Error() string { return timespec.Localize(e.error.Error(), time.Local) }
func (e localError) Unwrap() error { return e.error }

func withLocalTimes(err error) error {
	if err == nil {
		return nil
	}
	return localError{err}
}

func timestampOrNil(t timespec.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t.Time)
}
