package pipes

import (
	"fmt"
	"io"
	"math/big"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

var (
	stderrLine  = regexp.MustCompile(`[^\r\n]*(\r\n|\r|\n|$)`)
	counterLine = regexp.MustCompile(`^reporter:counter:[\x00- ]*([^,]*),([^,]*),([+-]?\d+),*[\x00- ]*$`)
)

// referenceStderr is a simple implementation that divides lines into counters, statuses and the log.
func referenceStderr(text string) (counters string, statuses int, log string) {
	for _, line := range stderrLine.FindAllString(text, -1) {
		if parts := counterLine.FindStringSubmatch(line); parts != nil {
			if n, _ := new(big.Int).SetString(parts[3], 10); n.IsInt64() {
				counters += fmt.Sprintf("[%s|%s|%d]", parts[1], parts[2], n)
				continue
			}
		}
		if strings.HasPrefix(line, "reporter:status:") {
			statuses++
		} else {
			log += line
		}
	}
	return counters, statuses, log
}

// Each line is a message or else reaches the log unchanged, however the stream is cut.
func FuzzStderr(f *testing.F) {
	f.Add("reporter:counter:g,n,5\nplain\r\nreporter:status: half \xff\n")
	f.Add("50%\rreporter:counter: g , n ,-5,, \r\nreporter:counter:g,n,9223372036854775808")
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) >= maxLine {
			return
		}
		wantCounters, wantStatuses, wantLog := referenceStderr(text)
		for _, stream := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			var log, counters strings.Builder
			statuses := 0
			reader := newStderrReader(&Command{
				Log: &log, Strict: true,
				OnStatus: func(status string) {
					statuses++
					if !utf8.ValidString(status) || strings.ContainsAny(status, "\r\n") {
						t.Errorf("the status %q is not one line of text", status)
					}
				},
				OnCounter: func(group, name string, n int64) error {
					_, err := fmt.Fprintf(&counters, "[%s|%s|%d]", group, name, n)
					return err
				},
			})
			if err := reader.consume(stream); err != nil || counters.String() != wantCounters || statuses != wantStatuses || log.String() != wantLog {
				t.Errorf("got %q, %d statuses, the log %q and %v; want %q, %d and %q", &counters, statuses, &log, err, wantCounters, wantStatuses, wantLog)
			}
			if tail := reader.tail(); !utf8.ValidString(tail) || strings.Count(tail, "\n") >= tailLines {
				t.Errorf("the tail is %q", tail)
			}
		}
	})
}
