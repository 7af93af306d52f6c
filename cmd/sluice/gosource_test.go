package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	// Bytes outside words separate them, so CRs and byte-order marks make no difference.
	wordMapper  = `tr -cs 'A-Za-z0-9_' '\n' | grep .`
	wordReducer = `uniq -c`
	// Unlike cat, awk ends a file's last line. Sluice skips the names that find prunes here.
	serialWordCount = `find . -mindepth 1 -name '.*' -prune -o -name '*.go' ! -type d -print0 | xargs -0 awk 1 | ` +
		wordMapper + ` | sort | ` + wordReducer
)

func TestWordCountOverGoSource(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	source := filepath.Join(strings.TrimSpace(output(t, exec.Command("go", "env", "GOROOT"))), "src")
	job := filepath.Join(t.TempDir(), "job.toml")
	settings := "reducers = 3\nmapper = '''" + wordMapper + "'''\nreducer = '" + wordReducer + "'\n"
	if err := os.WriteFile(job, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	sluice := exec.Command("sluice", "run", job, "--input", "**/*.go", "--output", "-", "--memory", "64MiB")
	serial := exec.Command("bash", "-o", "pipefail", "-c", serialWordCount)
	sluice.Dir, serial.Dir, serial.Env = source, source, append(os.Environ(), "LC_ALL=C")

	got, want := slices.Sorted(strings.Lines(output(t, sluice))), slices.Sorted(strings.Lines(output(t, serial)))
	if len(want) < 100_000 {
		t.Fatalf("the pipeline found only %d words in %s", len(want), source)
	}
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d is %q, want %q", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Errorf("got %d words, want %d", len(got), len(want))
	}
}
