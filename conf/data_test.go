package conf

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

func TestDataKeyRefusals(t *testing.T) {
	const csv = "output_format = 'csv'\noutput_columns = 'a'\n"
	for _, test := range []struct {
		content string
		line    int
		want    string
	}{
		{"format = 'parqet'", 1, `did you mean "parquet"?`},
		{"format = 'parquet'\nheader = 'skip'", 2, `header has no effect with format = "parquet"`},
		{"format = 'fastq'\ncolumns = 'id'", 2, `columns has no effect with format = "fastq"`},
		{"format = 'csv'\nlines_per_record = 2", 2, "lines_per_record has no effect"},
		{"lines_per_record = 0", 1, "at least 1"},
		{"columns = []", 1, "is empty"},
		{"columns = ['a', '']", 1, "entry 2 is empty"},
		{"columns = 'a'\nraw = true", 2, "raw cannot be used with columns"},
		{"columns = 'a'\nheader = 'repeat'", 2, "gets no header"},
		{"columns = 'a'\nformat = 'jsonl'\ncsv_delimiter = ';'", 3, `needs format = "csv"`},
		{"input = 'a'\ninput_base = 'b'", 2, "input_base needs input_list"},
		{"input_list = 'a'\n[[step]]\nname = 's'\ninput = 'b'", 1, "input_list would never be read"},
		{"[[step]]\nname = 'a'\n[[step]]\nname = 'b'\ncolumns = 'x'", 5, `add format = "jsonl"`},
		{"columns = ['a', 'b']\nreducer = 'builtin:count'\nseparator = ','", 3, "remove separator"},
		{"reducers = 1\nformat = 'fastq'", 2, "add a mapper"},
		{"sort = '-k1'\nlines_per_record = 3", 2, "a record of its own"},
		{"separator = ','\nreducer = 'builtin:sum'\noutput_format = 'csv'\noutput_columns = ['a', 'n:int']", 1, "needs tabs"},
		{"output_format = 'xlsx'", 1, `must be "csv", "jsonl" or "parquet"`},
		{"output_format = 'csv'", 1, "needs the names of the columns"},
		{"output_columns = 'a'", 1, "needs output_format"},
		{"output_format = 'csv'\noutput_columns = ['a', 'n:integer']", 2, `did you mean "int"?`},
		{"output_format = 'csv'\noutput_columns = ['a', ':int']", 2, "a name and a type"},
		{"output_format = 'csv'\noutput_columns = ['id', 'ID:int']", 2, `names "ID" twice`},
		{"output_format = 'jsonl'\ncsv_exact = true", 2, `csv_exact needs output_format = "csv"`},
		{"[[step]]\nname = 'a'\n" + csv + "[[step]]\nname = 'b'", 3, `add publish = "NAME"`},
		{csv + "repeat = { max = 2, keep = 'all' }", 1, "in a step after the loop"},
		{"publish = '../up'", 1, "must be at most 60 letters"},
		{"publish = '_SUCCESS'", 1, "Sluice's own files"},
		{"[[step]]\nname = 'a'\npublish = 'x'\n[[step]]\nname = 'b'\npublish = 'X'", 6, `step "a" already publishes`},
		{"single_file = true\npublish = 'x'", 2, "needs an output folder"},
		{"single_file = true\noutput_by_first_field = true", 1, "makes folders"},
		{"single_file = true\noutput = 'out/'", 2, "cannot end in /"},
	} {
		t.Run(test.want, func(t *testing.T) { checkRefusal(t, test.content, test.line, test.want) })
	}
}

func TestOutputKeysAboveAPipelineAreTheLastSteps(t *testing.T) {
	job, err := load(t, `input = "in"
output_format = "csv"
output_columns = ["dc:title:string", " n : int "]
[[step]]
name = "rejects"
publish = "rejects"
[[step]]
name = "kept"
input_list = "paths.txt"`)
	if err != nil {
		t.Fatal(err)
	}
	first, last := job.Steps[0], job.Steps[1]
	if want := []Column{{"dc:title", "string"}, {"n", "int"}}; first.OutputFormat != "" || !reflect.DeepEqual(last.OutputColumns, want) {
		t.Errorf("the first step has %q, and the last %v", first.OutputFormat, last.OutputColumns)
	}
	if last.Sources[0].Input != nil {
		t.Errorf("a step with input_list also reads %q", last.Sources[0].Input)
	}
}

func TestParametersAreExpandedBeforeKeysAreChecked(t *testing.T) {
	t.Chdir(t.TempDir())
	const content = `params = { kind = "jsonl", n = 2, one = true }
single_file = "{{one}}"
[[step]]
name = "only"
output_format = "{{kind}}"
output_columns = ["c{{n}}:int"]
[[step.source]]
lines_per_record = "{{n}}"`
	if err := os.WriteFile("job.toml", []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	job, err := LoadExpanded("job.toml", func(params []Param, text string) ([]string, error) {
		for _, param := range params {
			text = strings.ReplaceAll(text, "{{"+param.Name+"}}", param.Value)
		}
		return []string{text}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if step := job.Steps[0]; !job.SingleFile || step.OutputFormat != "jsonl" || step.OutputColumns[0].Name != "c2" || step.Sources[0].LinesPerRecord != 2 {
		t.Errorf("got %+v", job)
	}
}
