package input_test

import (
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"sluice/internal/data/input"
	"sluice/internal/data/input/splitter"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/node"
	"sluice/internal/storage/storagetest"
)

func onTwoNodes(t *testing.T, dir string) context.Context {
	nodes := []node.Executor{storagetest.Serve(t, "a", dir), storagetest.Serve(t, "b", dir)}
	nodes[1].Rack = "east"
	return node.WithDirectory(t.Context(), &node.Directory{List: func(context.Context) ([]node.Executor, error) { return nodes, nil }})
}

func TestEachNodesFilesArePackedApartAndMadeLocalAsPaths(t *testing.T) {
	dir := tree(t, map[string]string{"1.log": "one\n", "2.log": "two\n"})
	ctx := onTwoNodes(t, dir)
	layout, err := (splitter.Planner{}).Plan(ctx, jobOver(dir, plan.Source{Splitting: plan.Splitting{Pack: true}}, "node://*"+dir+"/*.log"), 0, 1)
	must(t, err)
	if s := layout.Splits; len(s) != 2 || len(s[0].Pieces) != 2 || !slices.Equal(slices.Concat(s[0].Hosts, s[0].Racks, s[1].Hosts, s[1].Racks), []string{"a", "b", "east"}) {
		t.Fatalf("got %+v", s)
	}
	settings := plan.Format{Kind: plan.PathsFormat}
	split, err := input.Localize(ctx, settings, layout.Splits[1], t.TempDir())
	must(t, err)
	var paths strings.Builder
	_, err = input.Feed(ctx, &paths, settings, split, nil)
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
		remote, err := (splitter.Planner{}).Plan(onTwoNodes(t, dir), jobOver(dir, source, "node://a"+dir+"/a"), 0, 2)
		must(t, err)
		if !slices.EqualFunc(remote.Splits, planLayout(t, jobOver(dir, source), 2).Splits, func(a, b plan.Split) bool {
			p, q := a.Pieces[0], b.Pieces[0]
			return p.Start == q.Start && p.End == q.End && (p.Exact == nil || *p.Exact == *q.Exact)
		}) {
			t.Fatalf("seed %d: got %+v", seed, remote.Splits)
		}
	}
}
