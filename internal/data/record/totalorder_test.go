package record

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sluice/internal/data/record/sortkey"
	"sluice/internal/plan"
	"sluice/spill"
)

// totalShuffle samples lines, a quarter at a time, and gives a shuffle with the bounds that result.
func totalShuffle(t *testing.T, shuffle plan.Shuffle, parts, keyBytes int, lines []string) *Shuffle {
	t.Helper()
	stage := &plan.Stage{Sources: []plan.Source{{}}, Shuffle: &shuffle}
	var samples []byte
	for quarter := range slices.Chunk(lines, len(lines)/4+1) {
		sampler, err := NewSampler(stage, 250*parts, keyBytes, uint64(len(samples)))
		if err != nil {
			t.Fatal(err)
		}
		writeLines(t, sampler.Writer(plan.Framing{}), quarter)
		samples = append(samples, sampler.Sample(1)...)
	}
	bounds, err := Bounds(samples, parts)
	if err != nil {
		t.Fatal(err)
	}
	s, err := NewShuffle(stage, parts)
	if err != nil {
		t.Fatal(err)
	}
	s.SetBounds(&plan.Layout{Bounds: bounds})
	return s
}

func writeLines(t *testing.T, w Writer, lines []string) {
	t.Helper()
	if _, err := w.Write([]byte(strings.Join(lines, "\n") + "\n")); err != nil || w.Close() != nil {
		t.Fatal(err, w.Close())
	}
}

type routedLine struct {
	key, line string
	part      int
}

func route(t *testing.T, s *Shuffle, lines []string) (routed []routedLine) {
	writeLines(t, s.Batcher(plan.Framing{}, func(batch spill.Batch) error {
		for _, r := range batch.Records {
			key := batch.Data[r.Key:r.Value]
			routed = append(routed, routedLine{string(key), lines[len(routed)], s.Partition(key, nil)})
		}
		return nil
	}), lines)
	return routed
}

func TestTotalOrderNeverDividesAKeyOrGoesBack(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		lines := make([]string, 1+random.IntN(300))
		for i := range lines {
			for range random.IntN(14) {
				lines[i] += string("\t\t\x00\x01-.0011aaaaaaaA\xff"[random.IntN(19)])
			}
		}
		shuffle := plan.Shuffle{Key: plan.Key{Separator: "\t", Fields: 1}, Total: &plan.TotalOrder{}}
		if order := []string{"", "-k1,1 -k2,2nr", "-k1,1r -k2", "-k1,1nr -k2,2", "-k1,1f", "-k1,1g -k2,2"}[seed%6]; order != "" {
			shuffle.Order.Keys, _ = sortkey.Parse(order)
			shuffle.Total.Keys = 1
		}
		parts := 2 + random.IntN(40)
		routed := route(t, totalShuffle(t, shuffle, parts, 1+random.IntN(20), lines), lines)
		slices.SortFunc(routed, func(a, b routedLine) int { return strings.Compare(a.key, b.key) })
		partOf, last := map[string]int{}, 0
		for _, r := range routed {
			key, _, _ := strings.Cut(r.line, "\t")
			if before, met := partOf[key]; r.part < last || r.part >= parts || met && before != r.part {
				t.Fatalf("seed %d: %q is in part %d of %d, after part %d", seed, r.line, r.part, parts, last)
			}
			partOf[key], last = r.part, r.part
		}
	}
}

func TestPartsAreEvenInBytesBesideADominantKey(t *testing.T) {
	const parts = 8
	var lines []string
	for i := range 60_000 {
		lines = append(lines, fmt.Sprintf("a-long-shared-start-%06d\t%s", i, strings.Repeat("x", i/500)), "\t"+strings.Repeat("x", 99))
	}
	shuffle := plan.Shuffle{Key: plan.Key{Separator: "\t", Fields: 1}, Total: &plan.TotalOrder{}}
	var sizes [parts]int
	for _, r := range route(t, totalShuffle(t, shuffle, parts, 100, lines), lines) {
		sizes[r.part] += len(r.line) + 1
	}
	if least, most := slices.Min(sizes[1:]), slices.Max(sizes[1:]); sizes[0] > 60_000*102 || float64(most) > 1.25*float64(least) {
		t.Errorf("the parts have %v bytes", sizes)
	}
}

func TestChoosingARangeAllocatesNothing(t *testing.T) {
	s := &Shuffle{ranges: &ranges{}}
	s.SetBounds(&plan.Layout{Bounds: bytes.Fields([]byte("a abcdefghi b"))})
	keys, got := bytes.Fields([]byte("A ab abcdefghi c")), make([]int, 4)
	allocations := testing.AllocsPerRun(10, func() {
		for i, key := range keys {
			got[i] = s.Partition(key, nil)
		}
	})
	if allocations != 0 || !slices.Equal(got, []int{0, 1, 2, 3}) {
		t.Errorf("%v allocations gave %v", allocations, got)
	}
}

func TestDamagedSample(t *testing.T) {
	sample := appendSample(nil, weightedKey{[]byte("key"), 300})
	for cut := 1; cut < len(sample); cut++ {
		if _, err := Bounds(sample[:cut], 2); err == nil {
			t.Errorf("%d bytes of a sample were accepted", cut)
		}
	}
}
