package display

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/protocol"
)

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestFailure(t *testing.T) {
	var out strings.Builder
	Failure(&out, &fault.Error{
		Message: "job hits failed: map-00007 failed 4 times", Command: "python3 map.py: exit status 1",
		Input: "logs/web3.log", Stderr: "File \"map.py\", line 6\r\n\nValueError\x1b[2J\n", Next: "mend it",
	})
	expect(t, out.String(), `sluice: job hits failed: map-00007 failed 4 times
  command  python3 map.py: exit status 1
  input    logs/web3.log
  stderr   File "map.py", line 6

           ValueError\x1b[2J
  next     mend it
`)
}

func TestALongCommandIsElided(t *testing.T) {
	expect(t, elideMiddle("1\n2\n3\n4\n5\n6\n7\n8: exit status 1"), "1\n2\n3\n...\n6\n7\n8: exit status 1")
	if got := elideMiddle("awk " + strings.Repeat("x", 9999) + ": exit status 1"); len(got) > 500 || !strings.HasSuffix(got, "status 1") {
		t.Error(got)
	}
}

func running(elapsed time.Duration, progress float64) protocol.Status {
	return protocol.Status{Name: "hits", State: protocol.Running, Elapsed: elapsed, Progress: progress, Steps: []protocol.StepStatus{{
		Map:     protocol.PhaseStatus{Done: 5, Running: 2, Total: 12, Progress: 0.5},
		Copy:    protocol.PhaseStatus{Total: 2, Progress: 0.25},
		Reduce:  protocol.PhaseStatus{Total: 2},
		Retries: 1,
	}}}
}

func TestSummary(t *testing.T) {
	status := running(1234*time.Millisecond, 1)
	status.State, status.Output, status.Warnings = protocol.Succeeded, "out", []string{"input was left unread"}
	status.Counters = counter.Set{
		counter.InputFiles: 1, counter.InputLines: 1234567, counter.InputBytes: 1<<20 - 1,
		counter.OutputLines: 1, counter.OutputBytes: 9, "parse,bad": -1000, "a,b": 100,
	}
	var out strings.Builder
	Summary(&out, status)
	expect(t, out.String(), `sluice: job hits succeeded in 1.2s
  input    1 file, 1,234,567 lines, 1.0 MiB
  tasks    12 maps, 2 reducers, 1 failed attempt
  output   out: 1 line, 9 bytes
  counters a.b = 100
           parse.bad = -1,000
  warning  input was left unread
`)
}

func TestSummaryStaysShort(t *testing.T) {
	status := protocol.Status{Counters: counter.Set{}}
	for i := range counter.Max {
		status.Counters[counter.UserKey("group", fmt.Sprint(i))] = 1
	}
	var out strings.Builder
	Summary(&out, status)
	if text := out.String(); strings.Count(text, "\n") > 40 || !strings.Contains(text, "and 970 more") {
		t.Error(text)
	}
}

func TestPlainProgressIsAFewLines(t *testing.T) {
	for length, want := range map[time.Duration]int{time.Second: 1, 10 * time.Hour: 10} {
		var out strings.Builder
		progress := NewProgress(&out)
		for i := range 1000 {
			progress.Update(running(length*time.Duration(i)/1000, float64(i)/1000))
		}
		if got := strings.Count(out.String(), "\n"); got != want {
			t.Errorf("a job of %v printed\n%s", length, &out)
		}
	}
}

func TestFrame(t *testing.T) {
	expect(t, strings.Join(frame(running(3*time.Second, 0.3), 40), "\n"), ` 30%  3s  hits
  map    [########.........]  50%   5/12
  copy   [####.............]  25%   0/2 
  reduce [.................]   0%   0/2 
  1 failed attempt`)
}

func TestFrameFitsAnyWidth(t *testing.T) {
	status := running(time.Hour, 0.3)
	status.Name, status.Steps[0].Message = strings.Repeat("é", 200), "a\n\x1b[Hb\t"+strings.Repeat("x", 200)
	for columns := 1; columns < 120; columns++ {
		for _, line := range frame(status, columns) {
			if utf8.RuneCountInString(line) > columns || strings.ContainsAny(line, "\x1b\n\t") {
				t.Fatalf("in %d columns: %q", columns, line)
			}
		}
	}
}

func TestClipCountsWideCharacters(t *testing.T) {
	expect(t, clip("a日本語", 4), "a日")
	expect(t, clip("a日本語", 7), "a日本語")
}

func TestBarsEraseWhatTheyDrew(t *testing.T) {
	for _, rows := range []int{3, 24} {
		var out strings.Builder
		b := &bars{w: &out, size: func() (int, int) { return 80, rows }}
		b.Update(running(time.Millisecond, 0))
		expect(t, out.String(), "")
		b.Update(running(time.Second, 0.1))
		if first := out.String(); strings.Count(first, "\n") != strings.Count(first, cursorUp) {
			t.Errorf("the cursor does not wait at the top, where a resize cannot lose it: %q", first)
		}
		b.Update(running(2*time.Second, 0.2))
		b.Close()
		down, up := strings.Count(out.String(), "\n"), strings.Count(out.String(), cursorUp)
		if down != 2*min(5, rows-1) || up != down || !strings.HasSuffix(out.String(), eraseBelow) {
			t.Errorf("in %d rows: %q", rows, &out)
		}
	}
}
