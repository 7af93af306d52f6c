package pipes

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

func TestStrictMessagesAreReadAsHadoopDoes(t *testing.T) {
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
			Strict:   true,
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

func readCounters(stderr io.Reader) (counters, log string, err error) {
	var said, logged strings.Builder
	err = newStderrReader(&Command{Log: &logged, OnCounter: func(group, name string, n int64) error {
		fmt.Fprintf(&said, "%s.%s=%d ", group, name, n)
		return nil
	}}).consume(stderr)
	return strings.TrimSpace(said.String()), logged.String(), err
}

func TestACounterIsUnderstoodOrFails(t *testing.T) {
	const c = "reporter:counter:"
	for _, tc := range []struct{ text, counters, failure string }{
		{c + " g , n , 5 \r\n" + c + "g,n,+5,\n", "g.n=5 g.n=5", ""},
		{c + "g,n,32.0\n" + c + "g,n,1e3\n" + c + "g,n,-2.5E+1", "g.n=32 g.n=1000 g.n=-25", ""},
		{c + "g,n,9007199254740993.0\n", "g.n=9007199254740993", ""},
		{"reporter: Counter g,n,1\n", "g.n=1", ""},
		{"10%\r" + c + "g,n,1\n\r20%" + c + "g,n,2\nloading... " + c + "g,n,3\n", "g.n=1 g.n=2 g.n=3", ""},
		{c + "g,n,1" + c + "g,n,2reporter:status:x" + c + "g,n,3", "g.n=1 g.n=2 g.n=3", ""},
		{"+ echo " + c + "g,n,1\n" + c + "g,n,1\n", "g.n=1", ""},
		{`    print("` + c + `g,n,1", file=sys.stderr)` + "\nprints " + c + "GROUP,NAME,N\n", "", ""},
		{c + "g,n,0.5\n", "", "whole number"},
		{"loading" + c + "g,n,0.5\n", "", "whole number"},
		{c + "g,n,nan\n", "", "whole number"},
		{c + "g,n,0x10\n", "", "whole number"},
		{c + "g,n,\n", "", "GROUP,NAME,N"},
		{c + "g,n 5\n", "", "GROUP,NAME,N"},
		{c + "g,n,1,000\n", "", "GROUP,NAME,N"},
		{c + "g,n,9223372036854775808\n", "", "2^63"},
		{c + "g,n,1e999\n", "", "2^63"},
		{c + "g," + strings.Repeat("n", maxLine) + ",1\n", "", "32 KiB"},
	} {
		counters, _, err := readCounters(iotest.HalfReader(strings.NewReader(tc.text)))
		if counters != tc.counters || (err == nil) != (tc.failure == "") || err != nil && !strings.Contains(err.Error(), tc.failure) {
			t.Errorf("%.80q: got %q, %v", tc.text, counters, err)
		}
	}
}

func TestCountersAreFoundAnywhereInALog(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var text, wantLog, wantCounters strings.Builder
	for n := range 300 {
		noise := strings.Repeat(".", []int{0, random.IntN(9), maxLine - random.IntN(40), random.IntN(3 * maxLine)}[random.IntN(4)])
		noise += []string{"", "\r", "\n", "\r\n"}[random.IntN(4)]
		fmt.Fprintf(&text, "%sreporter:counter:g,n,%d\n", noise, n)
		fmt.Fprintf(&wantCounters, "g.n=%d ", n)
		wantLog.WriteString(noise)
	}
	counters, log, err := readCounters(iotest.HalfReader(strings.NewReader(text.String())))
	if err != nil || counters+" " != wantCounters.String() || log != wantLog.String() {
		t.Errorf("got %v, %d bytes of log for %d, and %s", err, len(log), wantLog.Len(), counters)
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
