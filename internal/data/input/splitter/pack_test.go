package splitter

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// sized makes a data set of files that need not exist.
func sized(splitting plan.Splitting, suffix string, sizes ...int64) fileSet {
	var files []storage.Info
	for i, size := range sizes {
		files = append(files, storage.Info{File: plan.File{Location: fmt.Sprint("/", i, suffix), Size: size}})
	}
	set := fileSet{Source: plan.Source{Splitting: splitting, Format: plan.Format{Codecs: []plan.Codec{plan.Gzip}}}}
	set.addInput(files)
	return set
}

func TestReducersFollowSizeAndSlots(t *testing.T) {
	for _, c := range []struct {
		size        int64
		slots, want int
	}{{0, 8, 1}, {5 << 20, 8, 1}, {10 << 20, 8, 2}, {40 << 20, 8, 8}, {1 << 30, 2, 2}, {5 << 30, 2, 6}, {1 << 50, 64, plan.MaxReducers}} {
		if got := newWorkload(c.slots, 0).measure([]fileSet{sized(plan.Splitting{}, "", c.size)}).reducers(0); got != c.want {
			t.Errorf("%d bytes, %d slots: %d reducers, want %d", c.size, c.slots, got, c.want)
		}
	}
}

func TestSmallCompressedFilesAreSharedEvenly(t *testing.T) {
	sizes := make([]int64, 5000)
	for i := range sizes {
		sizes[i] = 7000
	}
	set := sized(plan.Splitting{Pack: true}, ".gz", sizes...)
	splits, err := set.split(t.Context(), newWorkload(2, 0).measure([]fileSet{set}), nil)
	must(t, err)
	if len(splits) != 4 || len(splits[0].Pieces) != 1250 || len(splits[3].Pieces) != 1250 {
		t.Errorf("%d splits, the first of %d files", len(splits), len(splits[0].Pieces))
	}
}

func TestDefaultSplitsAreEqualAndFillTheSlots(t *testing.T) {
	line := strings.Repeat("x", 99) + "\n"
	megabytes := func(n int) string { return strings.Repeat(line, n*10_000) }
	dir := tree(t, map[string]string{"tiny/a": line, "tiny/b": line, "one/a": megabytes(5), "three/a": megabytes(2), "three/b": megabytes(3), "three/c": megabytes(2)})
	for _, c := range []struct {
		folder      string
		pack        bool
		slots, want int
	}{{"tiny", true, 8, 1}, {"one", true, 3, 3}, {"one", false, 3, 3}, {"one", true, 64, 4}, {"three", true, 2, 2}, {"three", true, 4, 4}} {
		layout := planLayout(t, jobOver(dir, plan.Source{Splitting: plan.Splitting{Pack: c.pack}}, c.folder), c.slots)
		if len(layout.Splits) != c.want {
			t.Fatalf("%+v: %d splits", c, len(layout.Splits))
		}
		for _, split := range layout.Splits {
			if share := float64(split.Size()) * float64(c.want) / float64(layout.Bytes); share < 0.9 || share > 1.1 {
				t.Errorf("%+v: a split has %.2f of an even share", c, share)
			}
		}
	}
}

func TestSplitRules(t *testing.T) {
	dir := tree(t, map[string]string{"ten": strings.Repeat("line-0000\n", 9) + "z\n", "s/a": "1\n", "s/b": "", "s/c": "22\n22\n", "s/d": "3\n"})
	hadoop := plan.Splitting{Size: 30, TargetTasks: 1, Slop: 0.1, InclusiveEnd: true}
	largest, goal := hadoop, hadoop
	largest.LargestFirst = true
	goal.Size, goal.TargetTasks, goal.MinSize = 1000, 9, 50
	for _, c := range []struct {
		pattern   string
		splitting plan.Splitting
		want      string // Each split's start+length:lines.
	}{
		{"ten", plan.Splitting{Size: 30}, "0+30:3 30+30:3 60+30:3 90+2:1"},
		{"ten", hadoop, "0+30:4 30+30:3 60+32:3"},
		{"ten", largest, "60+32:3 0+30:4 30+30:3"},
		{"ten", goal, "0+50:6 50+42:4"},
		{"ten", plan.Splitting{Lines: 4}, "0+40:4 40+40:4 80+12:2"},
		{"ten", plan.Splitting{Lines: 4, InclusiveEnd: true}, "0+39:4 39+40:4 79+12:2"},
		{"s", hadoop, "0+2:1 0+0:0 0+6:2 0+2:1"},
		{"s", plan.Splitting{Lines: 2}, "0+2:1 0+6:2 0+2:1"},
		{"s", plan.Splitting{Size: 7, Pack: true}, "0+2:1 0+6:2 0+2:1"},
		{"s", plan.Splitting{Size: 7, Pack: true, InclusiveEnd: true}, "0+8:3 0+2:1"},
		{"s", plan.Splitting{Size: 1<<63 - 1, Pack: true}, "0+10:4"},
	} {
		job := jobOver(dir, plan.Source{Splitting: c.splitting}, c.pattern)
		layout := planLayout(t, job, 2)
		fed, _, err := feedAll(t, job, layout)
		must(t, err)
		var got []string
		for i, split := range layout.Splits {
			got = append(got, fmt.Sprintf("%d+%d:%d", split.Pieces[0].Start, split.Size(), strings.Count(fed[i], "\n")))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s %+v: got %q, want %q", c.pattern, c.splitting, got, c.want)
		}
	}
}

func TestTooManySplitsAreRefused(t *testing.T) {
	dir := tree(t, map[string]string{"a": ""})
	must(t, os.Truncate(filepath.Join(dir, "a"), 1<<30))
	_, err := (Planner{}).Plan(t.Context(), jobOver(dir, plan.Source{Splitting: plan.Splitting{Size: 64}}), 0, 1)
	wantFault(t, err, fault.Refused, "split_size")
}
