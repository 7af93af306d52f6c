package pipes

import (
	"io"
	"os"
	"strings"
	"testing"
)

func testPool(t testing.TB) *Pool {
	pool := NewPool()
	t.Cleanup(pool.Close)
	return pool
}

func feedText(text string) func(io.Writer) error {
	return func(stdin io.Writer) error {
		_, err := io.WriteString(stdin, text)
		return err
	}
}

// filter runs a command over input, in a new folder unless it has one, and returns its output.
func filter(t testing.TB, pool *Pool, command Command, input string) (string, Result, error) {
	if command.Dir == "" {
		command.Dir = t.TempDir()
	}
	if command.Env == nil {
		command.Env = []string{"PATH=" + os.Getenv("PATH"), "LANG=C"}
	}
	var output strings.Builder
	result, err := pool.Run(t.Context(), command, feedText(input), func(stdout io.Reader) error {
		_, err := io.Copy(&output, stdout)
		return err
	})
	return output.String(), result, err
}

func TestDataPassesThroughWhole(t *testing.T) {
	pool := testPool(t)
	input := strings.Repeat("a line\x00 with\xff any bytes\r\n", 200_000)
	for _, command := range []Command{{Argv: []string{"cat"}}, {Script: "cat | dd bs=1k status=none"}} {
		output, result, err := filter(t, pool, command, input)
		if err != nil || output != input || result.LeftInput || result.CPU <= 0 {
			t.Errorf("%s: %d of %d bytes, %+v, %v", command, len(output), len(input), result, err)
		}
	}
}
