package spill

import (
	"math/rand"
	"testing"
)

// Executors of different releases fetch each other's runs, so a change that breaks this test needs a new protocol
// version.
func TestARunOfVersion1CanBeRead(t *testing.T) {
	const want = "a\t1\na\t1\na\t1\na\t2\nb\t3\n"
	got, records, keys := reduce(t, rand.New(rand.NewSource(1)), newBuffer(t, 1<<20), Config{Partitions: 1}, []string{"testdata/run-1"}, 0)
	if got != want || records != 5 || keys != 2 {
		t.Errorf("got %q, %d records, %d keys", got, records, keys)
	}
}
