package conf

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// outline gives each step as its name and what it reads. A star marks what a loop feeds.
func outline(job *Job) string {
	star := map[bool]string{true: "*"}
	var lines []string
	for _, step := range job.Steps {
		line := step.Name + ":"
		for _, source := range step.Sources {
			line += fmt.Sprintf(" %v%s", source.Input, star[source.Fed])
		}
		for _, side := range step.Sides {
			line += fmt.Sprintf(" %s=%v%s", side.Name, side.Input, star[side.Fed])
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

// expand writes "; " for a line's end, and "@a" for the start of a step named a.
func expand(short string) string {
	var lines []string
	for line := range strings.SplitSeq(short, "; ") {
		if name, isStep := strings.CutPrefix(line, "@"); isStep {
			line = fmt.Sprintf("[[step]]\nname = %q", name)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func TestSamplePipeline(t *testing.T) {
	job, err := Load("steps.toml")
	if err != nil {
		t.Fatal(err)
	}
	want := "clean: [orders/*.csv]; join: [users] [step:clean] rates=[rates/*.tsv.gz]; settle: [step:join]*; report: [step:settle]"
	if got := outline(job); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if first, second := job.Steps[0].Sources[0], job.Steps[1].Sources[0]; first.Header != "skip" || second.Header != "" {
		t.Errorf("the job's header setting reached %q and %q", first.Header, second.Header)
	}
}

func TestWhatStepsRead(t *testing.T) {
	for content, want := range map[string]string{
		"input = 'in'; [[source]]; [[source]]; input = 'b'":                                                   "job: [in] [b]",
		"source = [{ input = 'a' }, { input = ['b', 'c'] }]":                                                  "job: [a] [b c]",
		"step = [{ name = 'a', input = 'in' }, { name = 'b', side.x = 'step:a' }]":                            "a: [in]; b: [step:a] x=[step:a]",
		"input = 'in'; repeat.max = 2":                                                                        "job: [in]*",
		"input = 'in'; repeat.max = 2; [[source]]; input = 'b'; [[source]]":                                   "job: [b] [in]*",
		"@a; input = 'in'; @b; input = 'x'; @c; input = ['step:b', 'step:a']":                                 "a: [in]; b: [x]; c: [step:b step:a]",
		"@a; side.m = 'x'; @b; side.m = 'x'; repeat = { max = 2, from = 'a', feeds = 'm' }; @c; side.m = 'x'": "a: [] m=[x]*; b: [step:a] m=[x]*; c: [step:b] m=[x]",
		"@a; @b; repeat = { max = 2, from = 'step:a' }; @c; input = 'step:a'":                                 "a: []*; b: [step:a]; c: [step:a]",
	} {
		if got := outline(mustLoad(t, expand(content))); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", content, got, want)
		}
	}
}

func TestSourcesInheritHowInputIsRead(t *testing.T) {
	job := mustLoad(t, expand("format = 'csv'; compress = 'gzip'; @a; pack = false; [[step.source]]; [[step.source]]; format = 'lines'; @b"))
	var got []string
	for _, step := range job.Steps {
		for _, source := range step.Sources {
			got = append(got, fmt.Sprint(source.Format, " ", source.Pack, " ", step.Compress))
		}
	}
	if want := []string{"csv false ", "lines false ", "lines true gzip"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestStepRefusals(t *testing.T) {
	for _, c := range []struct {
		content string
		line    int
		message string
	}{
		{"mapper = 'cat'; @a", 1, "mapper cannot be beside [[step]]"},
		{"reducer = 'cat'; @a", 1, "move it into the step"},
		{"[[source]]; @a", 1, "source cannot be beside [[step]]"},
		{"[step]; name = 'a'", 1, "write [[step]]"},
		{"[[steps]]; name = 'a'", 1, `did you mean "step"?`},
		{"step = 'a'", 1, "must be a [[step]] table"},
		{"step = []", 1, "step is empty"},
		{"@a; [[step]]; mapper = 'cat'; @c", 3, "has no name"},
		{"@a; @b; @a; @c", 6, `two steps are named "a"`},
		{"@a/b", 2, "letters, digits"},
		{"@a; reducers = 'x'; @b; reducers = 2", 3, "reducers must be"},
		{"@a; mapper = '''; [[step]]; x = 1'''; zzz = 1; @b; zzz = 2", 6, `unknown key "zzz"`},
		{"step = [; { name = 'a', pack = 1 },; { name = 'b', pack = true }]", 2, "pack must be"},
		{"@a; [step.env]; A = 1.5; @b; [step.env]; A = 1", 4, "env.A must be"},
		{"@a; output = 'out'", 3, "move it above the first [[step]]"},
		{"pass_env = 'A'; @a; env.A = 'a'", 1, "both env and pass_env"},
		{"input = 'a'; @a; input = 'b'", 1, "would never be read"},
		{"header = 'skip'; @a; format = 'paths'", 1, "header has no effect"},
		{"@a; @b; encoding = 'latin1'", 5, "no effect on a step's result"},
		{strings.Repeat("[[step]]; ", 1001), 1001, "at most 1000 steps"},

		{"mapper = 'cat'; [[source]]", 1, "give each source its own"},
		{"input = 'a'; [[source]]; input = 'b'", 1, "would never be read"},
		{"[[source]]; reducer = 'cat'", 2, "move it above the first [[source]]"},
		{"@a; [[step.source]]; pack = 1; [[step.source]]; pack = true; @b; [[step.source]]; pack = true", 4, "pack must be"},

		{"@count; @b; input = 'step:cuont'; @c; input = 'step:b'", 5, `no step is named "cuont"; did you mean "count"?`},
		{"@a; @b; side = { x = 'step:zzz' }", 5, "the steps are a, b"},
		{"@a; input = 'step:a'", 3, "cycle: a reads a; to loop, use repeat"},
		{"@a; input = 'step:c'; @b; @c", 3, "cycle: a reads c, which reads b, which reads a"},
		{"@a; input = 'step:b'; @b; input = 'in'", 3, `step "b" comes later than "a"`},
		{"@a; @b; input = 'in'", 2, `no later step reads step "a"`},

		{"side = 'lookup'", 1, "a table such as"},
		{"side = { '../x' = 'a' }", 1, "names a folder"},
		{"side = { x = [] }", 1, "side.x is empty"},
		{"[side]; x = 'a'; reducer = 'cat'", 3, "reducer is below [side]"},

		{"repeat = 5", 1, "such as { max = 20 }"},
		{"repeat = { until_zero = 'a.b' }", 1, "needs max"},
		{"[repeat]; max = 0", 2, "at least 1"},
		{"repeat = { rounds = 2 }", 1, `did you mean "max"?`},
		{"repeat = { max = 2, until_zero = 'a,b' }", 1, "GROUP.NAME"},
		{"repeat = { max = 2, keep = true }", 1, `"last" or "all"`},
		{"side.centroids = 'a'; repeat = { max = 2, feeds = 'centroid' }", 2, `did you mean "centroids"?`},
		{"repeat = { max = 2, feeds = 'model' }", 1, "names no side input in the loop"},
		{"repeat.max = 2; [[source]]; input = 'a'; [[source]]; input = 'b'", 1, "none is the one that the loop feeds"},
		{"@a; repeat = { max = 2, from = 'zzz' }", 3, "no step is named"},
		{"@a; repeat = { max = 2, from = 'b' }; @b", 3, "comes later"},
		{"@a; repeat.max = 2; @b; repeat = { max = 2, from = 'a' }", 6, "cannot nest"},
		{"@a; @b; input = 'in'; repeat = { max = 2, from = 'a' }", 6, "make no loop"},

		{"reducers = 0; total_order = true", 2, "total_order would never be used"},
		{"@a; output_by_first_field = true; @b", 3, "only the last step"},
		{"repeat.max = 2; output_by_first_field = true", 2, "after the loop"},
	} {
		t.Run(c.message, func(t *testing.T) { checkRefusal(t, expand(c.content), c.line, c.message) })
	}
}
