package listing_test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/data/input"
	"sluice/internal/data/input/inputtest"
	"sluice/internal/data/input/listing"
	"sluice/internal/data/input/splitter"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

var (
	must      = inputtest.Must
	tree      = inputtest.Tree
	jobOver   = inputtest.JobOver
	wantFault = inputtest.WantFault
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
		{patterns: "in/b in/a* in/b", listing: plan.Listing{KeepAllMatches: true}, want: "in/b in/a.txt in/a/z in/b"},
		{patterns: "in/*/[xz]", listing: plan.Listing{KeepAllMatches: true}, want: "in/.git/x in/a/z"},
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
			layout, err := (splitter.Planner{}).Plan(t.Context(), job, 0, 2)
			if c.refusal != "" {
				wantFault(t, err, fault.Refused, c.refusal)
				return
			}
			must(t, err)
			must(t, splitter.CheckInputs(t.Context(), job))
			var got []string
			for _, split := range layout.Splits {
				got = append(got, input.Describe(split, dir))
			}
			if strings.Join(got, " ") != c.want || len(layout.Warnings) != c.warnings || layout.Files != len(got) {
				t.Errorf("got %q with warnings %q, want %q", got, layout.Warnings, c.want)
			}
		})
	}
}

func TestCheckRefuses(t *testing.T) {
	dir := tree(t, map[string]string{"a": ""})
	wantFault(t, splitter.CheckInputs(t.Context(), jobOver(dir, plan.Source{}, "a", "b")), fault.Refused, `"b" matches nothing`)
	wantFault(t, splitter.CheckInputs(t.Context(), jobOver(dir, plan.Source{Format: plan.Format{Encoding: "klingon"}})), fault.Refused, "klingon")
}

func TestOutputMayNotHoldAnInput(t *testing.T) {
	dir := tree(t, map[string]string{"out/part-00000": "", "outer/a": "", "in/a": "", "in/b": "->../out/part-00000", "alias": "->out"})
	for _, pattern := range []string{".", "out", "alias", "in", "in/b"} {
		_, err := (splitter.Planner{}).Plan(t.Context(), jobOver(dir, plan.Source{}, "in/a", pattern), 0, 1)
		wantFault(t, err, fault.Refused, "may not hold an input")
	}
	wantFault(t, splitter.CheckInputs(t.Context(), jobOver(dir, plan.Source{}, "alias")), fault.Refused, "may not hold an input")
	_, err := splitter.Planner{}.Plan(t.Context(), jobOver(dir, plan.Source{}, "outer", "in/a"), 0, 1)
	must(t, err)
}

func TestFileLimitCoversAllInputs(t *testing.T) {
	dir := tree(t, map[string]string{"a/1": "", "a/2": "", "b/1": ""})
	source := jobOver(dir, plan.Source{}, "a", "b").Stages[0].Sources[0]
	listIn := func(room int) error {
		l := listing.NewLister(jobOver(dir, source))
		l.SetFileLimit(room)
		_, err := l.List(t.Context(), source.Inputs, listing.SourceRules(&source), nil)
		return err
	}
	must(t, listIn(3))
	wantFault(t, listIn(2), fault.Refused, "limit of 1000000 files")
}

func TestAMissingInputNamesASimilarFile(t *testing.T) {
	dir := tree(t, map[string]string{"logs/cafe\u0301.txt": "a\n"})
	for pattern, want := range map[string]string{
		"logs/caf\u00e9.txt": `there is "logs/cafe\u0301.txt"`, "Logs/*.txt": `there is "logs"`, `logs\*.txt`: `there is "logs"`,
		"logs ": `there is "logs"`, "logs/*.csv": "check the path", "other": "check the path",
	} {
		if err := splitter.CheckInputs(t.Context(), jobOver(dir, plan.Source{}, pattern)); err == nil || !strings.Contains(fault.From(err).Next, want) {
			t.Errorf("%q: got %+v, want %q", pattern, fault.From(err), want)
		}
	}
}
