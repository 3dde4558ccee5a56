// Package handling describes acknowledgements, silences and cordons in words.
package handling

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func utc(t *timestamppb.Timestamp) string { return readout.Instant(t) + " UTC" }

// Cordon says who cordoned something, until when and why, as in "cordoned by ada: the fan is loud".
func Cordon(c *fleetv1.Cordon) string {
	text := "cordoned by " + c.GetAuthor()
	if c.GetEndsAt() != nil {
		text += " until " + utc(c.GetEndsAt())
	}
	return text + ": " + c.GetReason()
}

// Target names what a cordon is on, as in "host w-3".
func Target(c *fleetv1.Cordon) string {
	if c.GetHost() != "" {
		return "host " + c.GetHost()
	}
	return "slice " + c.GetSlice()
}

// TargetAndCordon is Cordon as a whole clause, as in "host w-3 is cordoned by ada: the fan is loud".
func TargetAndCordon(c *fleetv1.Cordon) string { return Target(c) + " is " + Cordon(c) }

// SliceMark is "cordoned" or "2 hosts cordoned". It is empty if no cordon keeps jobs off the slice.
func SliceMark(s *fleetv1.Slice) string {
	switch {
	case s.GetCordon() != nil:
		return "cordoned"
	case s.GetHostsCordoned() > 0:
		return vocab.Count(int(s.GetHostsCordoned()), "host") + " cordoned"
	default:
		return ""
	}
}

// Silence says who added a silence, until when and why, and what it is for, as in "by ada until
// 2026-01-02 03:04:05 UTC: new fans (silence 1f2e3d4c, for every ChipDead on slice train)".
func Silence(s *fleetv1.Silence) string {
	of := "every " + cmp.Or(s.GetKind(), "incident")
	switch {
	case s.GetIncident() != "":
		of = "this incident alone"
	case s.GetHost() != "":
		of += " on host " + s.GetHost()
	case s.GetSlice() != "":
		of += " on slice " + s.GetSlice()
	}
	text := "by " + cmp.Or(s.GetAuthor(), "an operator") + " until " + utc(s.GetEndsAt())
	return text + strings.TrimSuffix(": "+s.GetComment(), ": ") + " (silence " + s.GetId() + ", for " + of + ")"
}

// Acknowledgement says who took an incident and when, with their note, as in "by ada at 2026-01-02 03:04:05 UTC:
// on it". It is empty if nobody has.
func Acknowledgement(in *fleetv1.Incident) string {
	if in.GetAcknowledgedAt() == nil {
		return ""
	}
	text := "by " + in.GetAcknowledgedBy() + " at " + utc(in.GetAcknowledgedAt())
	return text + strings.TrimSuffix(": "+in.GetNote(), ": ")
}
