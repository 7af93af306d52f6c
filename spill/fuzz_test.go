package spill

import (
	"errors"
	"math/rand"
	"os"
	"strings"
	"testing"
)

// Reading a run returns its records in stable order, or reports corruption if any of its bytes was overwritten.
func FuzzRuns(f *testing.F) {
	f.Add("b=1\na=2\nb=1\nb=1\n=\nc", uint16(0), "")
	f.Add(strings.Repeat("a-key-longer-than-two-words\x00=value\n\xff=\n", 60), uint16(9), "\xff\xff")
	f.Add("a=1\n", uint16(0), "\x00\x00\x00\x00")
	buffer := newBuffer(f, minBuffer)
	config := Config{Partitions: 1, Partition: partitioner(1), FanIn: 2}
	f.Fuzz(func(t *testing.T, text string, offset uint16, damage string) {
		var pairs []pair
		for line := range strings.Lines(text) {
			key, value, _ := strings.Cut(line, "=")
			pairs = append(pairs, pair{key, value})
		}
		path, _ := sortMap(t, rand.New(rand.NewSource(1)), buffer, config, pairs)
		run, err := os.ReadFile(path)
		must(t, err)
		whole := string(run)
		copy(run[int(offset)%(len(run)+1):], damage)
		must(t, os.WriteFile(path, run, 0o600))

		segment, err := Locate(path, 0)
		must(t, err)
		inbox := NewInbox(t.Context(), t.TempDir(), 0)
		inbox.Refer(segment)
		var got strings.Builder
		_, _, err = inbox.Merge(&got, buffer, config)
		want, _, _ := sortInMemory(config, pairs, 0)
		if intact := string(run) == whole; intact && (err != nil || got.String() != want) || !intact && !errors.Is(err, errCorrupt) {
			t.Errorf("the run %x, stored as %x, gave %q and %v; want %q", whole, run, &got, err, want)
		}
	})
}
