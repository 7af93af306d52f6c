package splitter

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"sluice/internal/data/input"
	"sluice/internal/plan"
)

var anyMapper = &plan.Command{Script: "cat"}

// packWhole packs files of these sizes without cutting any, and returns the sizes of each split's files.
func packWhole(splitting plan.Splitting, mapper *plan.Command, work workload, sizes []int64) (splits [][]int64) {
	set := sized(splitting, "", sizes...)
	set.Mapper = mapper
	var files []input.FileSplit
	for _, file := range set.files {
		files = append(files, input.FileSplit{File: file, Pieces: []plan.Piece{{File: file, End: file.Size}}})
	}
	for _, split := range set.pack(files, set.rule(work.measure([]fileSet{set}))) {
		var packed []int64
		for _, piece := range split.Pieces {
			packed = append(packed, piece.End)
		}
		splits = append(splits, packed)
	}
	return splits
}

func TestSmallFilesAreSpread(t *testing.T) {
	pack, small := plan.Splitting{Pack: true}, slices.Repeat([]int64{500}, 200)
	for name, test := range map[string]struct {
		splitting       plan.Splitting
		mapper          *plan.Command
		slots, mapSlots int
		sizes           []int64
		want            int
	}{
		"over every slot":             {pack, anyMapper, 64, 0, small, 64},
		"over the maps that can run":  {pack, anyMapper, 64, 2, small, 2},
		"over slots that are to come": {pack, anyMapper, 2, 64, small, 64},
		"fewer files than slots":      {pack, anyMapper, 64, 0, []int64{10, 10, 500_000, 10}, 4},
		"empty files":                 {pack, anyMapper, 64, 0, []int64{0, 10, 0, 0, 10, 0}, 2},
		"only empty files":            {pack, anyMapper, 64, 0, []int64{0, 0}, 1},
		"beside a large file":         {pack, anyMapper, 8, 0, append([]int64{100 << 20}, small[:63]...), 5},
		"no mapper":                   {pack, nil, 64, 0, small, 1},
		"split_size":                  {plan.Splitting{Pack: true, Size: 1 << 20}, anyMapper, 64, 0, small, 1},
	} {
		if got := packWhole(test.splitting, test.mapper, newWorkload(test.slots, test.mapSlots), test.sizes); len(got) != test.want {
			t.Errorf("%s: %d splits, want %d", name, len(got), test.want)
		}
	}
}

func TestSpreadFillsTheSlotsAndKeepsTheOrder(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		slots, sizes := 2+random.IntN(80), make([]int64, 1+random.IntN(300))
		for i := range sizes {
			sizes[i] = 1 + random.Int64N(1<<random.IntN(13))
		}
		splits := packWhole(plan.Splitting{Pack: true}, anyMapper, newWorkload(slots, 0), sizes)
		describe := fmt.Sprintf("seed %d: %d files on %d slots", seed, len(sizes), slots)
		if !slices.Equal(slices.Concat(splits...), sizes) {
			t.Fatalf("%s: the splits do not hold the files in order", describe)
		}
		if least := min(len(sizes), slots); len(splits) < least || len(splits) > 2*least {
			t.Fatalf("%s: %d splits", describe, len(splits))
		}
		for _, split := range splits {
			if int64(len(split)) > ceilDiv(int64(len(sizes)), int64(slots)) {
				t.Fatalf("%s: a split has %d files", describe, len(split))
			}
		}
	}
}
