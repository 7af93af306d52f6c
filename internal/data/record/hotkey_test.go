package record

import (
	"fmt"
	"math/rand"
	"slices"
	"strconv"
	"testing"

	"sluice/internal/plan"
)

func TestHotKeyCounterFindsTheKeyWithMostLines(t *testing.T) {
	for seed := range int64(200) {
		r := rand.New(rand.NewSource(seed))
		var text []byte
		keys, scale := 1+r.Intn(200), 1+r.Intn(10)
		hot, lines := r.Intn(keys), 1<<scale+r.Intn(5<<scale)
		for key := range keys {
			count := 1 + r.Intn(1<<r.Intn(scale))
			if key == hot {
				count = lines
			}
			for range count {
				text = fmt.Appendf(text, "%d\t%d\n", key, r.Intn(1<<r.Intn(30)))
			}
		}
		counter, _ := NewHotKeyCounter(&plan.Shuffle{}, plan.Framing{})
		for block := range slices.Chunk(text, 1+r.Intn(100_000)) {
			if _, err := counter.Write(block); err != nil {
				t.Fatal(err)
			}
		}
		if key, n := counter.HotKey(); string(key) != strconv.Itoa(hot) || n != int64(lines) {
			t.Errorf("seed %d: key %s has %d lines, want %d with %d", seed, key, n, hot, lines)
		}
	}
}
