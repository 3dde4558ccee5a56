package notify

import (
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/internal/present/vocab"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// slack posts to an incoming webhook, which takes one message a second.
var slack = service{
	body: slackBody, severity: fleetv1.Severity_SEVERITY_WARNING, rate: 1, burst: 1, eventRate: 0.5, eventBurst: 1,
	takesAcknowledgements: true,
}

const (
	slackTextLimit = 3000 // of one text object
	slackNameLimit = 300
)

type slackMessage struct {
	// Text is what a phone's notification shows.
	Text        string       `json:"text"`
	Markup      bool         `json:"mrkdwn"`
	UnfurlLinks bool         `json:"unfurl_links"`
	Blocks      []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type     string      `json:"type"`
	Text     *slackText  `json:"text,omitempty"`
	Elements []slackText `json:"elements,omitempty"`
}

type slackText struct {
	Type string `json:"type"`
	Text string `json:"text"`
	// Verbatim keeps Slack from making a mention of a bare @channel.
	Verbatim bool `json:"verbatim,omitempty"`
}

func slackBody(n notification, _ string) any {
	headline := slackState(n) + slackClip(title(n.Incident), slackNameLimit)
	heading := "*" + headline + "*"
	if link := n.link(); link != "" {
		heading += " | <" + slackClip(link, slackTextLimit/2) + "|Open in fleetmon>"
	}
	gist := n.Summary
	if n.kind == acknowledge {
		gist = acknowledgedBy(n.Incident)
	}
	message := slackMessage{
		Text:   headline + ": " + slackClip(gist, slackTextLimit/2),
		Blocks: []slackBlock{{Type: "section", Text: &slackText{Type: "mrkdwn", Text: heading, Verbatim: true}}},
	}
	// What hosts wrote goes in plain text, where a name such as __main__ is no markup.
	for _, lines := range slackSections(n) {
		// Slack refuses a whole message for one empty text.
		if text := strings.TrimSpace(strings.Join(firstLines(lines, slackTextLimit, slackClip), "\n")); text != "" {
			message.Blocks = append(message.Blocks, slackBlock{
				Type: "section", Text: &slackText{Type: "plain_text", Text: text},
			})
		}
	}
	footer := "Incident " + slackClip(n.ID, slackNameLimit) + ", since " + n.Started.UTC().Format(time.DateTime) + " UTC"
	if n.event != nil {
		footer = "Event " + n.ID + ", at " + n.Started.UTC().Format(time.DateTime) + " UTC"
	}
	if n.Runbook != "" {
		footer += " | <" + slackClip(n.Runbook, slackTextLimit/2) + "|Runbook>"
	}
	message.Blocks = append(
		message.Blocks,
		slackBlock{Type: "context", Elements: []slackText{{Type: "mrkdwn", Text: footer, Verbatim: true}}},
	)
	return message
}

// slackState is what a headline starts with. An event has no state.
func slackState(n notification) string {
	severity := strings.ToUpper(vocab.Word(n.Severity))
	switch {
	case n.event != nil:
		return ""
	case n.resolved():
		return "RESOLVED: "
	case n.kind == acknowledge:
		return "ACKNOWLEDGED: "
	case n.kind == unacknowledge:
		return "UNACKNOWLEDGED " + severity + ": "
	case n.kind == remind:
		return "STILL " + severity + ": "
	default:
		return severity + ": "
	}
}

func slackSections(n notification) [][]string {
	if n.resolved() {
		ended := "Ended after " + n.Ended.Sub(n.Started).Round(time.Second).String() + ": " + n.Resolution
		return [][]string{{n.Summary}, {ended}, {acknowledgedBy(n.Incident)}}
	}
	if n.kind == acknowledge {
		return [][]string{{acknowledgedBy(n.Incident)}, {n.Summary}}
	}
	labelled := func(pairs ...string) (lines []string) {
		for ; len(pairs) > 0; pairs = pairs[2:] {
			if pairs[1] != "" {
				lines = append(lines, pairs[0]+": "+pairs[1])
			}
		}
		return lines
	}
	return [][]string{
		{n.Summary}, n.Evidence,
		labelled(
			"Project", n.Slice.Project, "Zone", n.Slice.Zone, "User", n.User, "Job", n.Job,
			"Run", n.runDetails().Run, "Blame", n.runDetails().Blame, "Hosts", strings.Join(n.Hosts, ", "),
		),
		labelled("Next", n.NextStep),
	}
}

var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackClip escapes text and shortens it to at most limit bytes, without cutting an escape in two.
func slackClip(text string, limit int) string {
	escaped := slackEscaper.Replace(plaintext.Clean(text))
	clipped := plaintext.Clip(escaped, limit)
	if i := strings.LastIndexByte(clipped, '&'); i >= 0 && !strings.Contains(clipped[i:], ";") {
		return clipped[:i] + "..."
	}
	return clipped
}
