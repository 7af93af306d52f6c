package jobfile

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
)

// writeJob saves a job file in a new folder, with more files given as name and content.
func writeJob(t *testing.T, settings string, files ...string) string {
	t.Helper()
	folder, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	files = append(files, "job.toml", settings)
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(folder, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(folder, "job.toml")
}

func mustCompile(t *testing.T, path string, overrides Overrides) *plan.Job {
	t.Helper()
	job, _, err := Compile(path, overrides)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

const places = "input = 'in'\noutput = 'out'\n"

func TestPlan(t *testing.T) {
	path := writeJob(t, places+`
		if_exists = "skip"
		format = "csv"
		header = "repeat"
		mapper = "cut -f1"
		reducer = ["uniq", "-c"]
		drop_key = true
		compress = "zstd"
		spill_at = 0.5
		timeout = "1d"
		pass_env = "KEY"`)
	folder, key := filepath.Dir(path), plan.Key{Separator: "\t", Fields: 1}
	want := &plan.Job{
		Version: plan.Version, Name: "job", Folder: folder, Unshipped: []string{"job.toml"},
		Output:      plan.Output{Location: filepath.Join(folder, "out"), IfExists: plan.Skip},
		Environment: plan.Environment{Pass: []string{"KEY"}},
		Attempts:    4, Speculate: true, IdleTimeout: 10 * time.Minute, Timeout: 24 * time.Hour, OKExitCodes: []int{0},
		Stages: []plan.Stage{{
			Name: "job", Bisect: true,
			Sources: []plan.Source{{
				Inputs: []plan.Input{{Base: folder, Pattern: "in"}},
				Format: plan.Format{
					Kind: plan.CSVFormat, CSVDelimiter: ",", Header: plan.RepeatHeader, CheckTables: true, OneLineRows: true,
					Codecs: []plan.Codec{plan.Gzip, plan.Bzip2, plan.Zstd, plan.XZ},
				},
				Splitting:  plan.Splitting{Pack: true},
				HeaderOnce: true,
				Mapper:     &plan.Command{Script: "cut -f1"},
			}},
			Shuffle: &plan.Shuffle{Key: key, Reducer: &plan.Command{Argv: []string{"uniq", "-c"}}, SpillAt: 0.5},
			Sink:    plan.Sink{DropKey: &key, Codec: plan.Zstd},
		}},
	}
	want.Unnamed, want.RunTime = true, time.Date(2026, 12, 24, 0, 0, 0, 0, time.UTC)
	if got := mustCompile(t, path, Overrides{At: "2026-12-24"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestParentOfALinkedFolder(t *testing.T) {
	folder := filepath.Dir(writeJob(t, "input = 'in'\noutput = '../out'"))
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(folder, link); err != nil {
		t.Fatal(err)
	}
	t.Chdir(link)
	want := filepath.Join(filepath.Dir(folder), "out")
	for _, overrides := range []Overrides{{}, {Output: "../out"}} {
		if got := mustCompile(t, "job.toml", overrides).Output.Location; got != want {
			t.Errorf("with %+v the output is %s, want %s", overrides, got, want)
		}
	}
}

func TestInputFileVariablesTurnPackingOff(t *testing.T) {
	for settings, want := range map[string]bool{
		"mapper = 'sh plain.sh'":                      true,
		"mapper = 'sh named.sh'":                      false,
		"mapper = 'python3 map.py'":                   false,
		"mapper = 'echo ${map_input_start}'":          false,
		"mapper = ['printenv', 'SLUICE_INPUT_FILE']":  false,
		"env.NAME = 'mapreduce_map_input_file'":       false,
		"mapper = 'sh plain.sh'\nfiles = 'named.sh'":  false,
		"mapper = 'sh plain.sh'\npack = false":        false,
		"reducer = 'cat'\ncombiner = 'sh ./named.sh'": false,
	} {
		path := writeJob(t, places+settings, "plain.sh", "cat", "named.sh", "echo $SLUICE_INPUT_FILE",
			"map.py", "import names", "names.py", "FILE = os.environ['map_input_file']")
		if got := mustCompile(t, path, Overrides{}).Stages[0].Sources[0].Splitting.Pack; got != want {
			t.Errorf("%s: pack is %v", settings, got)
		}
	}
}

func TestHashInAShippedName(t *testing.T) {
	path := writeJob(t, places+"files = ['take#2.txt', 'take#2.txt#take.txt']", "take#2.txt", "")
	if mustCompile(t, path, Overrides{}).Bundle == "" {
		t.Error("nothing is shipped")
	}
}

func TestRefusals(t *testing.T) {
	for settings, want := range map[string]string{
		"input = 'ftp://host/in'\noutput = 'out'":                         "job.toml:1: input ftp://host/in",
		"input = 'in'\noutput = 'step:job'":                               "job.toml:2: output step:job cannot be used here",
		places + "side.data = 'out/part-00000'":                           "may not hold an input",
		places + "files = 'job.toml#data'\nside.data = 'in'":              "job.toml:4: side data has the name of a file",
		places + "reducers = 1\nreducer = 'builtin:sum'\nsort = '-k2,2n'": "job.toml:5: sort = ",
		"input = 'in'\noutput = '-'":                                      "job.toml:2: output must be a folder",
		places + "files = 's3://b/model'":                                 "job.toml:3: files s3://b/model",
		places + "files = 'absent'":                                       "absent",
		places + "sort = 'k1'":                                            "job.toml:3: sort: ",
	} {
		_, _, err := Compile(writeJob(t, settings), Overrides{})
		if err == nil || fault.From(err).Class != fault.Refused || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a refusal with %q", settings, err, want)
		}
	}
}
