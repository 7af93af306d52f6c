package notify

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A chatPost holds the fields that the services read. They ignore any others.
type chatPost struct {
	Text, Content   string
	AllowedMentions *struct{ Parse, Users, Roles []string } `json:"allowed_mentions"`
}

var (
	// Slack interprets whatever is between angle brackets, and decodes just three entities.
	slackControl = regexp.MustCompile(`[<>]`)
	slackEntity  = regexp.MustCompile(`&(amp|lt|gt);`)
	// Mattermost turns every @name into a mention, whatever the post asks for.
	atName         = regexp.MustCompile(`(^|\W)@\w`)
	discordMention = regexp.MustCompile(`@everyone|@here|<@[!&]?\d+>`)
	code           = regexp.MustCompile("(?s)```\n.*?\n```|`[^`\n]+`")
	// fixedWords are all that may stand outside code.
	fixedWords = regexp.MustCompile(`^Sluice job  [a-z ,]+(, for [\d:+ A-Z-]+)?\.(\nOutput: ( \(lines: \d+\))?)?(\n[A-Za-z ]+:\n)*$`)
)

// services are stand-ins that apply each service's documented rules to a post, and return why it is refused or harmful.
var services = map[string]func(chatPost) string{
	"slack": func(post chatPost) string {
		switch {
		case post.Text == "":
			return "no_text"
		case utf8.RuneCountInString(post.Text) > 4000:
			return "the message would be split"
		case slackControl.MatchString(post.Text) || strings.Contains(slackEntity.ReplaceAllString(post.Text, ""), "&"):
			return "a control character is not escaped"
		}
		return checkMarkup(post.Text)
	},
	"mattermost": func(post chatPost) string {
		if post.Text == "" || utf8.RuneCountInString(post.Text) > 16383 || atName.MatchString(post.Text) {
			return "the text is empty or too long, or mentions someone"
		}
		return checkMarkup(post.Text)
	},
	"discord": func(post chatPost) string {
		switch allowed := post.AllowedMentions; {
		case post.Content == "":
			return "cannot send an empty message"
		case len(utf16.Encode([]rune(post.Content))) > 2000:
			return "content must be 2000 or fewer in length"
		case allowed == nil || allowed.Parse == nil || len(allowed.Parse)+len(allowed.Users)+len(allowed.Roles) > 0:
			return "mentions are allowed"
		case discordMention.MatchString(post.Content):
			return "it looks like a mention"
		}
		return checkMarkup(post.Content)
	},
}

func checkMarkup(message string) string {
	if outside := code.ReplaceAllString(message, ""); !fixedWords.MatchString(outside) || strings.Count(message, "```")%2 != 0 {
		return fmt.Sprintf("text escapes from its code block: %q", outside)
	}
	return ""
}

// startChat returns a webhook that all the services stand behind, and the last post that it accepted.
func startChat(t *testing.T) (*plan.Notify, *chatPost) {
	var last chatPost
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		last = chatPost{}
		if err != nil || !utf8.Valid(body) || json.Unmarshal(body, &last) != nil {
			http.Error(w, "invalid_payload", http.StatusBadRequest)
		}
		for name, check := range services {
			if problem := check(last); problem != "" {
				t.Errorf("%s: %s\n%s", name, problem, last.Text)
			}
		}
	}))
	t.Cleanup(server.Close)
	return &plan.Notify{URL: server.URL, OnFailure: true, OnSuccess: true}, &last
}

func TestAFailureReadsWell(t *testing.T) {
	to, post := startChat(t)
	status := protocol.Status{
		ID: "7d1c0b9e-0000", Name: "report", State: protocol.Failed, Output: "/srv/reports/2026-12-24",
		RunTime: time.Date(2026, 12, 25, 2, 15, 0, 0, time.UTC),
		Error: &fault.Error{
			Message: "map-00003 failed 4 times (a)", Command: "python3 map.py: exit status 1", Stderr: "KeyError: 'ops@example.com' < 3\n",
			Next: "sluice replay 7d1c0b9e map-00003", Resume: "sluice run job.toml --resume",
		},
	}
	if err := hasty.send(t.Context(), to, status); err != nil {
		t.Fatal(err)
	}
	want := strings.ReplaceAll(`Sluice job ^report^ failed, for 2026-12-25 02:15 UTC.
Output: ^/srv/reports/2026-12-24^
Cause:
^^^
map-00003 failed 4 times (a)
python3 map.py: exit status 1
KeyError: 'ops@example.com' < 3
^^^
Next:
^^^
sluice replay 7d1c0b9e map-00003
^^^
To resume:
^^^
sluice run job.toml --resume
^^^`, "^", "`")
	if post.Content != want || post.Text != strings.ReplaceAll(want, "<", "&lt;") {
		t.Errorf("got\n%s\nand\n%s\nwant\n%s", post.Content, post.Text, want)
	}
}

func TestNoTextBreaksTheRulesOfAChat(t *testing.T) {
	pieces := []string{
		"@everyone", "@here", "@channel", "@ada", "@", "<!channel>", "<@123>", "<@&9>", "<https://example.com|x>", "&amp;", "&", "<", "`", "``", "```",
		"\n```\n", "**", "_", "[a](b)", "\n", "\r", "\x1b[31m", "\xff", "\u202e", "😀", "日本", "word", " ", "\\",
	}
	to, _ := startChat(t)
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		some := pieces[random.IntN(len(pieces)):]
		some = some[:1+random.IntN(len(some))]
		text := "x"
		for range []int{0, 5, 40, 600}[random.IntN(4)] {
			text += some[random.IntN(len(some))]
		}
		return text[random.IntN(min(2, len(text))):] + "y"
	}
	statuses := 150
	if testing.Short() {
		statuses = 10
	}
	for i := range statuses {
		status := protocol.Status{ID: "1", Name: text(), State: protocol.Succeeded, Output: text(), Warnings: []string{text()}, RunTime: time.Now()}
		if i%5 > 0 {
			status.State = protocol.Failed
			status.Error = &fault.Error{Message: text(), Command: text(), Cause: text(), Input: text(), Stderr: text(), Next: text(), Resume: text()}
		}
		if err := hasty.send(t.Context(), to, status); err != nil {
			t.Fatal(err)
		}
	}
}

func TestALongLogKeepsItsEnd(t *testing.T) {
	to, post := startChat(t)
	long := strings.Repeat("😀", 5000)
	failure := &fault.Error{Message: "first" + long, Command: long, Stderr: long + "last", Next: long, Resume: strings.Repeat("r", maxResume)}
	err := hasty.send(t.Context(), to, protocol.Status{Name: long, Output: long, State: protocol.Killed, Error: failure, RunTime: time.Now()})
	if err != nil || !strings.Contains(post.Content, "first") || !strings.Contains(post.Content, "last\n") {
		t.Errorf("got %v and\n%s", err, post.Content)
	}
}
