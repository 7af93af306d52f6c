package task

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"sluice/internal/plan"
)

func TestFilterDropsItsExtentsHoweverTheyAreWritten(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var all, want []byte
		var bad skipped
		for i := range 20 {
			line := bytes.Repeat([]byte{byte(i)}, 1+random.IntN(9))
			if random.IntN(3) == 0 {
				bad.extents = append(bad.extents, plan.Extent{Start: int64(len(all)), End: int64(len(all) + len(line))})
			} else {
				want = append(want, line...)
			}
			all = append(all, line...)
		}
		var got bytes.Buffer
		for w := bad.filter(&got, 0); len(all) > 0; {
			n, err := w.Write(all[:min(len(all), 1+random.IntN(30))])
			if err != nil {
				t.Fatal(err)
			}
			all = all[n:]
		}
		if !bytes.Equal(got.Bytes(), want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got.Bytes(), want)
		}
	}
}
