package jobfile

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"sluice/internal/plan"
)

func TestExportStages(t *testing.T) {
	const csv, a, b = "output_format = 'csv'\noutput_columns = 'c'\n", "[[step]]\nname = 'a'\n", "[[step]]\nname = 'b'\n"
	for _, test := range []struct{ settings, output, want string }{
		{a + csv + "compress = 'gzip'", "", "a.csv.gz"},
		{a + csv, Stdout, "a a:output.csv"},
		{a + csv + "reducers = 1", Stdout, "a.csv"},
		{a + "output_format = 'parquet'\noutput_columns = 'c'\ncompress = 'zstd'", "", "a.parquet"},
		{a + "output_format = 'parquet'\noutput_columns = 'c'", Stdout, "a.jsonl"},
		{"single_file = true\n" + a + "compress = 'zstd'", "", "a a:output.zst"},
		{"single_file = true\n" + a + csv + "reducers = 1", "", "a.csv"},
		{a + csv + "repeat = { max = 2 }", "", "a a:output.csv"},
		{a + "publish = 'p'\n" + b, "", "a>p b"},
		{a + "publish = 'p'\n" + b, Stdout, "a b"},
		{a + csv + "publish = 'p'\n" + b, "", "a a:publish.csv>p b"},
		{a + csv + "publish = 'p'\n" + b + "input = 'in'", "", "a.csv>p b"},
		{a + csv + "publish = 'p'", "", "a a:publish.csv>p a:output.csv"},
		{a + "publish = 'p'\n" + b + "repeat = { max = 2, from = 'a' }", "", "a b a:publish>p b:output"},
	} {
		var stages []string
		for _, stage := range mustCompile(t, writeJob(t, places+test.settings), Overrides{Output: test.output}).Stages {
			stages = append(stages, strings.TrimSuffix(stage.Name+stage.Sink.Suffix()+">"+stage.Publish, ">"))
		}
		if got := strings.Join(stages, " "); got != test.want {
			t.Errorf("%s\nwith --output %q gives %q, want %q", test.settings, test.output, got, test.want)
		}
	}
}

func TestInputListsTakeTemplatesAndYieldToTheInputFlag(t *testing.T) {
	path := writeJob(t, `output = "out"
		params = { field = "url" }
		columns = "{{field}}"
		input_list = "lists/{{date}}.txt"
		input_base = "crawl/{{date:%Y}}/"`)
	folder := filepath.Dir(path)
	source := mustCompile(t, path, Overrides{At: "2026-12-24", Set: []string{"field=id"}}).Stages[0].Sources[0]
	want := []plan.Input{{Base: folder, Pattern: "lists/2026-12-24.txt", List: true, ListBase: folder + "/crawl/2026"}}
	if !reflect.DeepEqual(source.Inputs, want) || source.Format.Columns[0] != "id" {
		t.Errorf("got %+v", source)
	}
	if inputs := mustCompile(t, path, Overrides{Input: []string{"/sample"}}).Stages[0].Sources[0].Inputs; len(inputs) != 1 || inputs[0].List {
		t.Errorf("with --input: %+v", inputs)
	}
}

func TestASingleFilesNameMustFitItsFormat(t *testing.T) {
	const settings = "input = 'in'\nsingle_file = true\noutput_format = 'csv'\noutput_columns = 'c'"
	if _, _, err := Compile(writeJob(t, "input = 'in'\nsingle_file = true"), Overrides{Output: "a.parquet"}); !strings.Contains(fmt.Sprint(err), "named as Parquet") {
		t.Errorf("without output_format: got %v", err)
	}
	for output, want := range map[string]string{"a.csv.gz": `set compress = "gzip"`, "a.Parquet": `output_format is "csv"`, "a.CSV": "", "a.txt": ""} {
		if _, _, err := Compile(writeJob(t, settings), Overrides{Output: output}); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", output, err, want)
		}
	}
}
