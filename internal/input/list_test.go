package input

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/store"
)

func TestListing(t *testing.T) {
	dir := tree(t, map[string]string{
		"in/b": "", "in/a.txt": "", "in/a/z": "", "in/_SUCCESS": "", "in/.git/x": "", "none/_SUCCESS": "",
		"links/file": "->../in/b", "links/folder": "->../in/a", "links/self": "->.",
		"pair/a/1": "", "pair/a/tob": "->../b", "pair/b/2": "", "pair/b/toa": "->../a",
		"dated/2026/x": "", "dated/latest": "->2026", "broken/a": "", "broken/b": "->gone", "circle/a": "->a", "piped/a": "",
		"packed/a.gz": "", "packed/b.GZ": "", "packed/c.tar.gz": "",
	})
	must(t, syscall.Mkfifo(filepath.Join(dir, "piped/fifo"), 0o666))
	for _, c := range []struct {
		patterns, want, refusal string
		listing                 plan.Listing
		warnings                int
	}{
		{patterns: "in", want: "in/a.txt in/a/z in/b"},
		{patterns: "in/b in/a* in/b", want: "in/b in/a.txt in/a/z"},
{patterns: "in/b in/a* in/b", listing: plan.Listing{AsMatched: true}, want: "in/b in/a.txt in/a/z in/b"},
		{patterns: "in/**/*", want: "in/a.txt in/a/z in/b"},
		{patterns: "{in/b,in/a.txt,in/?}", want: "in/a.txt in/a/z in/b"},
		{patterns: "in/_SUCCESS in/.git", want: "in/_SUCCESS in/.git/x"},
		{patterns: "in", listing: plan.Listing{Subfolders: plan.IgnoreSubfolders}, want: "in/a.txt in/b"},
		{patterns: "in", listing: plan.Listing{Subfolders: plan.RefuseSubfolders}, refusal: "in/a is a folder"},
		{patterns: "links", want: "links/file links/folder/z"},
		{patterns: "pair", want: "pair/a/1 pair/a/tob/2"},
		{patterns: "dated/*/x", want: "dated/2026/x"},
		{patterns: "dated/latest", want: "dated/latest/x"},
		{patterns: "in nowhere/*", refusal: `"nowhere/*" matches nothing`},
		{patterns: "in/b nowhere", listing: plan.Listing{AllowMissing: true}, want: "in/b", warnings: 1},
		{patterns: "none", refusal: "holds no files"},
		{patterns: "none", listing: plan.Listing{AllowEmptyFolders: true}},
		{patterns: "none/*", listing: plan.Listing{AllowEmptyFolders: true}, refusal: "matches nothing"},
		{patterns: "broken", refusal: "broken/b is a link that leads nowhere"},
		{patterns: "circle", refusal: "leads nowhere"},
		{patterns: "piped", refusal: "piped/fifo is a pipe"},
		{patterns: "packed/a*", want: "packed/a.gz"},
		{patterns: "packed/b*", want: "packed/b.GZ"},
		{patterns: "packed/c*", want: "packed/c.tar.gz"},
		{patterns: "piped/fifo", refusal: "is a pipe"},
	} {
		t.Run(c.patterns, func(t *testing.T) {
			job := jobOver(dir, plan.Source{Listing: c.listing}, strings.Fields(c.patterns)...)
			layout, err := (Earlier{}).Lay(t.Context(), job, 0, 2)
			if c.refusal != "" {
				wantFault(t, err, fault.Refused, c.refusal)
				return
			}
			must(t, err)
			must(t, Check(t.Context(), job))
			var got []string
			for _, split := range layout.Splits {
				got = append(got, Describe(split, dir))
			}
			if strings.Join(got, " ") != c.want || len(layout.Warnings) != c.warnings || layout.Files != len(got) {
				t.Errorf("got %q with warnings %q, want %q", got, layout.Warnings, c.want)
			}
		})
	}
}

func TestCheckRefuses(t *testing.T) {
	dir := tree(t, map[string]string{"a": ""})
	wantFault(t, Check(t.Context(), jobOver(dir, plan.Source{}, "a", "b")), fault.Refused, `"b" matches nothing`)
	wantFault(t, Check(t.Context(), jobOver(dir, plan.Source{Format: plan.Format{Encoding: "klingon"}})), fault.Refused, "klingon")
}

func TestOutputMayNotHoldAnInput(t *testing.T) {
	dir := tree(t, map[string]string{"out/part-00000": "", "outer/a": "", "in/a": "", "in/b": "->../out/part-00000", "alias": "->out"})
	for _, pattern := range []string{".", "out", "alias", "in", "in/b"} {
		_, err := (Earlier{}).Lay(t.Context(), jobOver(dir, plan.Source{}, "in/a", pattern), 0, 1)
		wantFault(t, err, fault.Refused, "may not hold an input")
	}
	wantFault(t, Check(t.Context(), jobOver(dir, plan.Source{}, "alias")), fault.Refused, "may not hold an input")
	lay(t, jobOver(dir, plan.Source{}, "outer", "in/a"), 1)
}

func TestFileLimitCoversAllInputs(t *testing.T) {
	dir := tree(t, map[string]string{"a/1": "", "a/2": "", "b/1": ""})
	source := jobOver(dir, plan.Source{}, "a", "b").Stages[0].Sources[0]
	listIn := func(room int) error {
		l := stageLister{lister: lister{room: room}, job: jobOver(dir, source)}
		_, err := l.resolve(t.Context(), source.Inputs, false, rulesOfSource(&source))
		return err
	}
	must(t, listIn(3))
	wantFault(t, listIn(2), fault.Refused, "limit of 1000000 files")
}

// sized makes a data set of files that need not exist.
func sized(splitting plan.Splitting, suffix string, sizes ...int64) dataSet {
	var files []store.Info
	for i, size := range sizes {
		files = append(files, store.Info{File: plan.File{Location: fmt.Sprint("/", i, suffix), Size: size}})
	}
	return newDataSet(plan.Source{Splitting: splitting, Format: plan.Format{Codecs: []plan.Codec{plan.Gzip}}}, files)
}

func TestReducersFollowSizeAndSlots(t *testing.T) {
	for _, c := range []struct {
		size        int64
		slots, want int
	}{{0, 8, 1}, {5 << 20, 8, 1}, {10 << 20, 8, 2}, {40 << 20, 8, 8}, {1 << 30, 2, 2}, {5 << 30, 2, 6}, {1 << 50, 64, plan.MaxReducers}} {
		if got := measure([]dataSet{sized(plan.Splitting{}, "", c.size)}, c.slots).reducers(0); got != c.want {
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
	splits, err := set.split(t.Context(), measure([]dataSet{set}, 2))
	must(t, err)
	if len(splits) != 4 || len(splits[0]) != 1250 || len(splits[3]) != 1250 {
		t.Errorf("%d splits, the first of %d files", len(splits), len(splits[0]))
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
		layout := lay(t, jobOver(dir, plan.Source{Splitting: plan.Splitting{Pack: c.pack}}, c.folder), c.slots)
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
	hadoop := plan.Splitting{Size: 30, Goal: 1, Slack: 0.1, BoundaryGoesBack: true}
	largest, goal := hadoop, hadoop
	largest.LargestFirst = true
	goal.Size, goal.Goal, goal.MinSize = 1000, 9, 50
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
		{"ten", plan.Splitting{Lines: 4, BoundaryGoesBack: true}, "0+39:4 39+40:4 79+12:2"},
		{"s", hadoop, "0+2:1 0+0:0 0+6:2 0+2:1"},
		{"s", plan.Splitting{Lines: 2}, "0+2:1 0+6:2 0+2:1"},
		{"s", plan.Splitting{Size: 7, Pack: true}, "0+2:1 0+6:2 0+2:1"},
		{"s", plan.Splitting{Size: 7, Pack: true, BoundaryGoesBack: true}, "0+8:3 0+2:1"},
		{"s", plan.Splitting{Size: 1<<63 - 1, Pack: true}, "0+10:4"},
	} {
		job := jobOver(dir, plan.Source{Splitting: c.splitting}, c.pattern)
		layout := lay(t, job, 2)
		fed, _, err := feedAll(t, job, layout, feedBytes)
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
	_, err := (Earlier{}).Lay(t.Context(), jobOver(dir, plan.Source{Splitting: plan.Splitting{Size: 64}}), 0, 1)
	wantFault(t, err, fault.Refused, "split_size")
}

func TestAMissingInputNamesASimilarFile(t *testing.T) {
	dir := tree(t, map[string]string{"logs/cafe\u0301.txt": "a\n"})
	for pattern, want := range map[string]string{
		"logs/caf\u00e9.txt": `there is "logs/cafe\u0301.txt"`, "Logs/*.txt": `there is "logs"`, `logs\*.txt`: `there is "logs"`,
		"logs ": `there is "logs"`, "logs/*.csv": "check the path", "other": "check the path",
	} {
		if err := Check(t.Context(), jobOver(dir, plan.Source{}, pattern)); err == nil || !strings.Contains(fault.From(err).Next, want) {
			t.Errorf("%q: got %+v, want %q", pattern, fault.From(err), want)
		}
	}
}
