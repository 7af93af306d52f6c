package pipes

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/iotest"
)

func TestMessagesAreTakenOutOfTheLog(t *testing.T) {
	long := strings.Repeat("x", maxLine) + "reporter:counter:g,n,1\n"
	for text, want := range map[string]string{
		"reporter:counter:g,n,5\n":                    "[g|n|5]",
		"reporter:counter: g , n ,-5 \r\n":            "[g | n |-5]",
		"reporter:counter:g,n,+5,,":                   "[g|n|5]",
		"reporter:counter:,,1\n":                      "[||1]",
		"reporter:status: half, or so\r\n":            "(half, or so)",
		"reporter:counter:g,n, 5\n":                   "",
		"reporter:counter:g,n,1.0\n":                  "",
		"reporter:counter:g,n,9223372036854775808\n":  "",
		"reporter:counter:g,n\n":                      "",
		"reporter:counter:g,a,b,1\n":                  "",
		"reporter:other:x\n":                          "",
		" reporter:status:x\nplain\n\nno end of line": "",
		long: "",
	} {
		var log, messages strings.Builder
		reader := newStderrReader(&Command{
			Log:      &log,
			OnStatus: func(status string) { fmt.Fprintf(&messages, "(%s)", status) },
			OnCounter: func(group, name string, n int64) error {
				fmt.Fprintf(&messages, "[%s|%s|%d]", group, name, n)
				return nil
			},
		})
		wantLog := ""
		if want == "" {
			wantLog = text
		}
		if err := reader.consume(iotest.HalfReader(strings.NewReader(text))); err != nil || messages.String() != want || log.String() != wantLog {
			t.Errorf("%.60q: messages %q, log %.60q, %v", text, &messages, &log, err)
		}
	}
}

func TestFailureCarriesTheEndOfTheLog(t *testing.T) {
	t.Parallel()
	script := `head -c 3000000 /dev/zero >&2; seq 100 >&2; echo my:status:x >&2; printf 'bad \377\n' >&2; exit 1`
	_, _, err := filter(t, testPool(t), Command{Script: script, ReporterPrefix: "my:"}, "")
	failure, _ := errors.AsType[*Error](err)
	if want := "90\n91\n92\n93\n94\n95\n96\n97\n98\n99\n100\nbad \uFFFD"; failure == nil || failure.Stderr != want {
		t.Errorf("%#v", err)
	}
}

func TestRefusedCounterEndsTheCommand(t *testing.T) {
	t.Parallel()
	command := Command{Script: "yes reporter:counter:g,n,1 >&2", OnCounter: func(string, string, int64) error { return errInjected }}
	if _, _, err := filter(t, testPool(t), command, ""); !errors.Is(err, errInjected) {
		t.Error(err)
	}
}

func TestStdoutJoinsTheLogWithoutADrain(t *testing.T) {
	var log strings.Builder
	if _, err := Run(t.Context(), Command{Script: "echo a; echo b >&2; echo c", Log: &log}, nil, nil); err != nil || log.String() != "a\nb\nc\n" {
		t.Errorf("%q, %v", &log, err)
	}
}
