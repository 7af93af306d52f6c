package notify

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/frontend/terminal"
	"sluice/internal/protocol"
)

// The most characters that each part of a message may take, once escaped. With the fixed words they stay under Discord's
// limit of 2,000, which is the lowest: Slack splits a message at 4,000.
const (
	maxName    = 100
	maxPath    = 200
	maxCause   = 450
	maxCommand = 150
	maxStderr  = 350
	maxAdvice  = 250
	maxResume  = 300
)

// payload returns the JSON of a notification: the job's status, and the fields that chat services read.
func payload(status protocol.Status) ([]byte, error) {
	object, err := json.Marshal(status)
	if err != nil {
		return nil, err
	}
	chat, err := json.Marshal(struct {
		At time.Time `json:"at,omitzero"`
		// Slack and Mattermost read these.
		Text        string `json:"text"`
		UnfurlLinks bool   `json:"unfurl_links"`
		// Discord reads these. An empty list lets the message mention nobody.
		Content         string              `json:"content"`
		AllowedMentions map[string][]string `json:"allowed_mentions"`
	}{
		At: status.RunTime, Text: slack.message(status),
		Content: discord.message(status), AllowedMentions: map[string][]string{"parse": {}},
	})
	return slices.Concat(object[:len(object)-1], []byte(","), chat[1:]), err
}

// A dialect is one chat service's way of writing text.
type dialect struct{ *strings.Replacer }

var (
	// Slack makes links and mentions of <...>, even in code.
	slack   = dialect{strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")}
	discord = dialect{strings.NewReplacer()}
)

// message describes a job's end. Everything that comes from the job, its data or its commands is set as code, so that the
// service interprets none of it.
func (d dialect) message(status protocol.Status) string {
	text := fmt.Sprintf("Sluice job %s %s", d.inline(status.Name, maxName), outcome(status))
	if !status.RunTime.IsZero() {
		text += ", for " + strings.Replace(status.RunTime.Format("2006-01-02 15:04 MST"), " 00:00 ", " ", 1)
	}
	text += "."
	if status.Output != "" {
		text += "\nOutput: " + d.inline(status.Output, maxPath)
	}
	failure := status.Error
	if failure == nil {
		if status.State == protocol.Succeeded {
			text += fmt.Sprintf(" (lines: %d)", status.Counters[counter.OutputLines])
		}
		return text + d.block("Warnings:", d.head(strings.Join(status.Warnings, "\n"), maxCause))
	}
	text += d.block("Cause:", d.head(strings.Join(nonEmpty(failure.Message, failure.Cause, failure.Input), "\n"), maxCause),
		d.ends(failure.Command, maxCommand), d.tail(failure.Stderr, maxStderr))
	resume := d.escape(failure.Resume)
	if length(resume) > maxResume { // Leave out a resume command that is too long: a truncated one would be wrong.
		resume = ""
	}
	next := failure.Next
	if next == "" && status.ID != "" {
		next = fmt.Sprintf("sluice status %.8s", status.ID)
	}
	return text + d.block("Next:", d.head(next, maxAdvice)) + d.block("To resume:", resume)
}

func outcome(status protocol.Status) string {
	switch {
	case status.State == protocol.Killed:
		return "was killed, by sluice kill or a signal"
	case status.State == protocol.Skipped:
		return "was skipped, as its output is already finished"
	case status.Error != nil && status.Error.Class == fault.Locked:
		return "failed to start, as another run is still writing its output"
	default:
		return string(status.State)
	}
}

func nonEmpty(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// block returns a labelled code block of escaped texts, or "" if all are empty.
func (d dialect) block(label string, texts ...string) string {
	texts = nonEmpty(texts...)
	if len(texts) == 0 {
		return ""
	}
	return "\n" + label + "\n```\n" + strings.Join(texts, "\n") + "\n```"
}

func (d dialect) inline(text string, limit int) string {
	return "`" + d.ends(strings.ReplaceAll(terminal.Escape(text), "`", "'"), limit) + "`"
}

// mention matches an @ that could start a mention. An address such as ops@example.com stays as it is.
var mention = regexp.MustCompile(`(?i)\B@[\w!&]|@(?:everyone|here|channel|all)`)

// escape makes text harmless inside a code block. A zero-width space breaks each run of backticks, which would end the
// block, and each mention, which Mattermost has no field to turn off.
func (d dialect) escape(text string) string {
	const zeroWidthSpace = "\u200b"
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = terminal.Escape(strings.TrimSuffix(line, "\r"))
	}
	text = mention.ReplaceAllStringFunc(strings.Join(lines, "\n"), func(found string) string { return "@" + zeroWidthSpace + found[1:] })
	for strings.Contains(text, "``") {
		text = strings.ReplaceAll(text, "``", "`"+zeroWidthSpace+"`")
	}
	return d.Replace(text)
}

// head, tail and ends escape a text, and keep its start, its end or both if it is longer than limit.
func (d dialect) head(text string, limit int) string {
	return d.fit(text, limit, func(r []rune, n int) string { return string(r[:n]) + "…" })
}

func (d dialect) tail(text string, limit int) string {
	return d.fit(text, limit, func(r []rune, n int) string { return "…" + string(r[len(r)-n:]) })
}

func (d dialect) ends(text string, limit int) string {
	return d.fit(text, limit, func(r []rune, n int) string { return string(r[:n/2]) + "…" + string(r[len(r)-n/2:]) })
}

// fit cuts a text before escaping it, so that no escape is cut in half. cut keeps n characters.
func (d dialect) fit(text string, limit int, cut func(runes []rune, n int) string) string {
	escaped, runes := d.escape(text), []rune(text)
	for n := min(limit, len(runes)); length(escaped) > limit; n = n * 9 / 10 {
		escaped = d.escape(cut(runes, n))
	}
	return escaped
}

// length counts UTF-16 code units, the strictest way in which a service may count characters.
func length(text string) int { return len(utf16.Encode([]rune(text))) }
