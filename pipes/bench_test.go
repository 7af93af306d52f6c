package pipes

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
)

func BenchmarkStart(b *testing.B) {
	pool := testPool(b)
	for name, command := range map[string]Command{
		"argv": {Argv: []string{"cat"}}, "script": {Script: "cat"}, "pipeline": {Script: "cat | cat"},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := pool.Run(b.Context(), command, feedText("line\n"), discard); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	b.Run("argv without a pool", func(b *testing.B) {
		for b.Loop() {
			if _, err := Run(b.Context(), Command{Argv: []string{"cat"}}, feedText("line\n"), discard); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkThroughput also reports the processor time of the caller and of the command.
func BenchmarkThroughput(b *testing.B) {
	pool := testPool(b)
	block := []byte(strings.Repeat("one line of about the length of a record in a log\n", 5000))
	const blocks = 400
	feed := func(stdin io.Writer) (err error) {
		for i := 0; i < blocks && err == nil; i++ {
			_, err = stdin.Write(block)
		}
		return err
	}
	for name, script := range map[string]string{
		"cat": "cat", "cut": "cut -c2-", "python": "python3 -c 'import sys\nfor line in sys.stdin: sys.stdout.write(line)'",
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(blocks * len(block)))
			before, commandSeconds := ownSeconds(b), 0.0
			for b.Loop() {
				result, err := pool.Run(b.Context(), Command{Script: script, Env: []string{"PATH=" + os.Getenv("PATH")}}, feed, discard)
				if err != nil {
					b.Fatal(err)
				}
				commandSeconds += result.CPU.Seconds()
			}
			b.ReportMetric(1000*(ownSeconds(b)-before)/float64(b.N), "own-cpu-ms/op")
			b.ReportMetric(1000*commandSeconds/float64(b.N), "command-cpu-ms/op")
		})
	}
}

func discard(stdout io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, stdout, make([]byte, pipeSize))
	return err
}

func ownSeconds(b *testing.B) float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}
