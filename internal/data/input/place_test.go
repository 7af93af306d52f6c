package input

import (
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/node"
	"sluice/internal/storage/storagetest"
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
		if placeSplit(&split, blocks); strings.Join(append(split.Hosts, split.Racks...), " ") != want {
			t.Errorf("%v: got %+v, want %s", extent, split, want)
		}
	}
}

func onTwoNodes(t *testing.T, dir string) context.Context {
	nodes := []node.Executor{storagetest.Serve(t, "a", dir), storagetest.Serve(t, "b", dir)}
	nodes[1].Rack = "east"
	return node.WithDirectory(t.Context(), &node.Directory{List: func(context.Context) ([]node.Executor, error) { return nodes, nil }})
}

func TestEachNodesFilesArePackedApartAndMadeLocalAsPaths(t *testing.T) {
	dir := tree(t, map[string]string{"1.log": "one\n", "2.log": "two\n"})
	ctx := onTwoNodes(t, dir)
	layout, err := (Earlier{}).Plan(ctx, jobOver(dir, plan.Source{Splitting: plan.Splitting{Pack: true}}, "node://*"+dir+"/*.log"), 0, 1)
	must(t, err)
	if s := layout.Splits; len(s) != 2 || len(s[0].Pieces) != 2 || !slices.Equal(slices.Concat(s[0].Hosts, s[0].Racks, s[1].Hosts, s[1].Racks), []string{"a", "b", "east"}) {
		t.Fatalf("got %+v", s)
	}
	format := plan.Format{Kind: plan.PathsFormat}
	split, err := Localize(ctx, format, layout.Splits[1], t.TempDir())
	must(t, err)
	var paths strings.Builder
	_, err = Feed(ctx, &paths, format, split, nil)
	must(t, err)
	last := strings.Fields(paths.String())[1]
	if text, err := os.ReadFile(last); string(text) != "two\n" || storage.Name(last) != "2.log" {
		t.Errorf("%s holds %q, %v", last, text, err)
	}
}

func TestARemoteFileIsCutWhereALocalOneIs(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 4))
		source := plan.Source{Format: plan.Format{Delimiter: pick(r, "", "<>"), CREndsLine: r.IntN(2) == 0, TitleLines: r.IntN(3)}}
		source.Splitting = plan.Splitting{Size: 3000 + r.Int64N(20_000), InclusiveEnd: r.IntN(2) == 0}
		unit := randomText(r, source.Format) + "a" + strings.Repeat("x", pick(r, 0, 0, 30_000))
		dir := tree(t, map[string]string{"a": strings.Repeat(unit, 1+80_000/len(unit))})
		remote, err := (Earlier{}).Plan(onTwoNodes(t, dir), jobOver(dir, source, "node://a"+dir+"/a"), 0, 2)
		must(t, err)
		if !slices.EqualFunc(remote.Splits, lay(t, jobOver(dir, source), 2).Splits, func(a, b plan.Split) bool {
			p, q := a.Pieces[0], b.Pieces[0]
			return p.Start == q.Start && p.End == q.End && (p.Exact == nil || *p.Exact == *q.Exact)
		}) {
			t.Fatalf("seed %d: got %+v", seed, remote.Splits)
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
		var l lister
		if l.warnOfIdleSlots(splits, sources, c.slots); len(l.warnings) > 0 != c.warns {
			t.Errorf("%+v: got %q", c, l.warnings)
		}
	}
}
