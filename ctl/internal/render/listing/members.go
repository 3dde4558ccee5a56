package listing

import (
	"fmt"

	"github.com/fleetmon/fleetmon/ctl/internal/render/theme"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

type member = *fleetv1.Member

// Members lists aggregators. hostsLive gives the number of hosts that should report to each.
func Members(hostsLive map[member]uint32) Listing[member] {
	return Listing[member]{
		Columns: []Column[member]{
			{"NAME", 0, memberName},
			{"STATE", 0, memberState},
			{"ADDRESS", 0, func(m member) string { return readout.Text(m.GetAddress()) }},
			{"VERSION", 0, func(m member) string { return readout.Text(m.GetVersion()) }},
			{"HOSTS", Right, func(m member) string { return hostsHeard(m, hostsLive[m]) }},
			{"SENDS TO", 0, func(m member) string { return readout.Names(m.GetSendsTo(), 3) }},
			{"SLICE", WideOnly, func(m member) string { return readout.Text(m.GetSlice()) }},
			{"LAST SEEN (UTC)", WideOnly, func(m member) string { return readout.Instant(m.GetLastSeen()) }},
			{"NOTE", UnlessEmpty, memberNote},
		},
		Fields: []Field[member]{
			{"name", "The aggregator's name.", func(m member) any { return m.GetName() }},
			{"state", "One of `alive`, `failed` (it does not answer) and `left` (it shut down cleanly).",
				func(m member) any { return vocab.Word(m.GetState()) }},
			{"self", "True for the aggregator that answered.", func(m member) any { return m.GetSelf() }},
			{"address", "Its gossip address.", func(m member) any { return text(m.GetAddress()) }},
			{"version", "Its version.", func(m member) any { return text(m.GetVersion()) }},
			{"last_seen", "When it last answered.", func(m member) any { return instant(m.GetLastSeen()) }},
			{"ready", "Whether it has caught up with its peers. Null unless it is alive.",
				func(m member) any { return m.Ready }},
			{"hearing", "Whether it can reach NATS. Null unless it is alive.", func(m member) any { return m.Hearing }},
			{"hosts_heard", "The number of hosts whose reports reach it. Null unless it is alive.",
				func(m member) any { return m.HostsHeard }},
			{"hosts_live", "The number of hosts that should report.", func(m member) any { return hostsLive[m] }},
			{"slice", "The watched slice that it runs on, or null.", func(m member) any { return text(m.GetSlice()) }},
			{"sends_to", "The receivers whose notifications it sends. Null unless it is alive.", sendsTo},
		},
	}
}

// MemberTotals returns a line that says how many of the expected aggregators are alive.
func MemberTotals(members []member) string {
	count := map[fleetv1.MemberState]int{}
	for _, m := range members {
		count[m.GetState()]++
	}
	left := count[fleetv1.MemberState_MEMBER_STATE_LEFT]
	line := fmt.Sprintf(
		"%d of %s alive",
		count[fleetv1.MemberState_MEMBER_STATE_ALIVE],
		vocab.Count(len(members)-left, "aggregator"),
	)
	if left > 0 {
		line += fmt.Sprintf(", and %d stopped cleanly", left)
	}
	return line
}

func memberName(m member) string {
	if m.GetSelf() {
		return m.GetName() + "*"
	}
	return m.GetName()
}

func memberState(m member) string {
	if m.GetState() == fleetv1.MemberState_MEMBER_STATE_FAILED {
		return theme.Fault(vocab.Word(m.GetState()))
	}
	return vocab.Word(m.GetState())
}

func hostsHeard(m member, hostsLive uint32) string {
	if m.HostsHeard == nil {
		return readout.Missing
	}
	share := fmt.Sprintf("%d/%d", m.GetHostsHeard(), hostsLive)
	if m.GetHostsHeard() < hostsLive {
		return theme.Warning(share)
	}
	return share
}

func memberNote(m member) string {
	switch {
	case m.Hearing != nil && !m.GetHearing():
		return theme.Warning("cannot reach NATS")
	case m.Ready != nil && !m.GetReady():
		return theme.Warning("catching up")
	default:
		return ""
	}
}

// sendsTo is null for an aggregator that is not alive. If it is only cut off by a partition, it may still be sending.
func sendsTo(m member) any {
	if m.GetState() != fleetv1.MemberState_MEMBER_STATE_ALIVE {
		return nil
	}
	return array(m.GetSendsTo())
}
