package splitter

import (
	"slices"
	"strings"
	"testing"

	"sluice/internal/data/input/listing"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

func TestCutsKeepWithinBlocks(t *testing.T) {
	for _, c := range []struct {
		splitting    plan.Splitting
		weight, file int64
		want         []int64
	}{
		{plan.Splitting{Pack: true}, 5000, 2500, []int64{1000, 2000}},
		{plan.Splitting{Pack: true}, 5000, 2010, []int64{1000}},
		{plan.Splitting{Pack: true}, 600, 1700, []int64{500, 1000, 1350}},
		{plan.Splitting{Size: 400}, 400, 1500, []int64{400, 800, 1000, 1400}},
		{plan.Splitting{Size: 2000}, 2000, 4500, []int64{2000, 4000}},
		{plan.Splitting{Size: 300, TargetTasks: 1, InclusiveEnd: true}, 300, 2500, []int64{1000, 2000}},
	} {
		rule := splitRule{Splitting: c.splitting, size: c.weight, ratio: 1, goalSize: c.file}
		if got := rule.forFile(1000, false).cuts(c.file, 77); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestASplitIsWhereMostOfItsBytesAre(t *testing.T) {
	blocks := map[string][]storage.Block{"f": {
		{End: 100, Hosts: []string{"a", "b"}, Racks: []string{"/1"}},
		{Start: 100, End: 200, Hosts: []string{"b", "c"}, Racks: []string{"/1", "/2"}},
	}}
	for want, extent := range map[string][2]int64{"b a /1": {0, 104}, "b c /1 /2": {104, 200}} {
		split := plan.Split{Pieces: []plan.Piece{{File: plan.File{Location: "f"}, Start: extent[0], End: extent[1]}}}
		if setLocality(&split, blocks); strings.Join(append(split.Hosts, split.Racks...), " ") != want {
			t.Errorf("%v: got %+v, want %s", extent, split, want)
		}
	}
}

func TestOnlyAFileThatLeavesSlotsIdleDrawsAWarning(t *testing.T) {
	sources := []plan.Source{{Format: plan.Format{Codecs: []plan.Codec{plan.Gzip}}}}
	for _, c := range []struct {
		sizes []int64
		slots int
		warns bool
	}{{[]int64{1 << 10, 1 << 30}, 2, true}, {[]int64{1 << 30}, 1, false}, {[]int64{1 << 30, 1 << 30}, 2, false}, {[]int64{1 << 20}, 8, false}} {
		var splits []plan.Split
		for _, size := range c.sizes {
			splits = append(splits, plan.Split{Pieces: []plan.Piece{{File: plan.File{Location: "/a.gz", Size: size}, End: size}}})
		}
		l := stagePlanner{Lister: new(listing.Lister), job: &plan.Job{}}
		if l.warnOfIdleSlots(splits, sources, c.slots); len(l.Warnings) > 0 != c.warns {
			t.Errorf("%+v: got %q", c, l.Warnings)
		}
	}
}
