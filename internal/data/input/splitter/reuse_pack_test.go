package splitter

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/data/input"
	"sluice/internal/plan"
)

type memoryCache map[int][]byte

func (memoryCache) ReuseResult(context.Context, [][]plan.File, [][]plan.SideFile) bool { return false }
func (m memoryCache) LoadLayout(_ context.Context, source int) []byte                  { return m[source] }
func (m memoryCache) SaveLayout(source int, packs []byte)                              { m[source] = packs }

func TestAnIncrementalJobKeepsItsSplitsAndReducers(t *testing.T) {
	files := map[string]string{"large/file": strings.Repeat("0123456789abcde\n", 1<<20)}
	for i := range 640 {
		files[fmt.Sprintf("small/%03d", i)] = fmt.Sprintln(i)
	}
	dir := tree(t, files)
	job, memory := jobOver(dir, plan.Source{Splitting: plan.Splitting{Pack: true}}), memoryCache{}
	job.Incremental = true
	var last []string
	// replan gives the splits that the run before did not have.
	replan := func(slots int) (fresh []string) {
		t.Helper()
		layout, err := Planner{Cache: memory}.Plan(t.Context(), job, 0, slots)
		must(t, err)
		var all []string
		var covered int64
		for _, split := range layout.Splits {
			all, covered = append(all, input.Describe(split, dir)), covered+split.Size()
		}
		if layout.Reducers != 3 || covered != layout.Bytes {
			t.Errorf("%d reducers, for %d of %d bytes", layout.Reducers, covered, layout.Bytes)
		}
		fresh = slices.DeleteFunc(slices.Clone(all), func(split string) bool { return slices.Contains(last, split) })
		last = all
		return fresh
	}
	if first := replan(3); len(first) != 3+59 || first[3] != "11 files, from small/000 to small/010" {
		t.Fatalf("the first run has the splits %q", first)
	}
	write(t, filepath.Join(dir, "small/640"), "new\n")
	if fresh := replan(1); !slices.Equal(fresh, []string{"small/640"}) {
		t.Errorf("with one more file, and other slots, %q are new", fresh)
	}
	must(t, os.Remove(filepath.Join(dir, "small/012")))
	if fresh := replan(16); len(fresh) != 10 || fresh[0] != "small/011" || fresh[9] != "small/021" {
		t.Errorf("with one file less, %q are new", fresh)
	}
}
