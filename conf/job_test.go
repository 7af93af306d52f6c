package conf

import (
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func load(t *testing.T, content string) (*Job, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("job.toml", []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load("job.toml")
}

func mustLoad(t *testing.T, content string) *Job {
	t.Helper()
	job, err := load(t, content)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// sameSettings compares the exported fields, which leaves out where they came from.
func sameSettings(t *testing.T, got, want *Job) {
	t.Helper()
	gotJSON, _ := json.Marshal(got)
	wantJSON, _ := json.Marshal(want)
	if len(gotJSON) == 0 || string(gotJSON) != string(wantJSON) {
		t.Errorf("got\n%s\nwant\n%s", gotJSON, wantJSON)
	}
}

func TestSampleFile(t *testing.T) {
	job, err := Load("job.toml")
	if err != nil {
		t.Fatal(err)
	}
	sum := &Command{Argv: []string{"python3", "sum.py"}}
	sameSettings(t, job, &Job{
		Name: "daily-hits", Output: "reports/hits", IfExists: "replace",
		Files: []string{"tables/*.tsv", "models/v7.bin#model.bin"}, Archives: []string{"geo.tgz#geo"},
		Requirements: "requirements.txt", Setup: &Command{Script: "make -C tools"},
		Env: map[string]string{"REGION": "north"}, PassEnv: []string{"API_KEY", "HF_HOME"}, OptionalEnv: []string{"HF_HOME"},
		Speculate: true, Observe: true, TaskMemory: 2 << 30, MaxRunning: 8,
		Attempts: 4, RetryWait: 30 * time.Second, IdleTimeout: 10 * time.Minute, Timeout: 2 * time.Hour, OKExitCodes: []int{0},
		SortBuffer: 64 << 20, SpillAt: 0.8,
		Steps: []Step{{
			Name: "daily-hits", Reducer: sum, Combiner: sum, Reducers: 4, Separator: "\t", KeyFields: 1, Sort: "-k1,1 -k2,2nr", Compress: "gzip",
			Resources: Resources{TaskCPUs: 2, Preemptible: true},
			Sources: []Source{{
				Input: []string{"logs/*.csv.gz", "late"}, Inherits: true, AllowMissing: true, Exclude: []string{"*.png"}, Mapper: &Command{Script: "python3 map.py"},
				Format: "csv", CSVDelimiter: ";", Header: "skip", TitleLines: 2, Encoding: "windows-1252",
				SplitSize: 32 << 20, Pack: true,
			}},
		}},
	})
}

func TestDefaults(t *testing.T) {
	sameSettings(t, mustLoad(t, ""), &Job{
		Name: "job", IfExists: "fail", Attempts: 4, Speculate: true, Observe: true, IdleTimeout: 10 * time.Minute, OKExitCodes: []int{0},
		Steps: []Step{{Name: "job", Separator: "\t", KeyFields: 1, Resources: Resources{Preemptible: true}, Sources: []Source{{Inherits: true, Format: "lines", CSVDelimiter: ",", Pack: true}}}},
	})
}

func TestEveryKeyIsDocumented(t *testing.T) {
	read := func(paths ...string) (text []byte) {
		for _, path := range paths {
			page, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			text = append(text, page...)
		}
		return text
	}
	for form, page := range map[string][]byte{
		"(?m)^\\| `(\\[\\[)?KEY(]])?` \\|":    read("../docs/reference/job-file.md"),
		`(?m)^((# )?KEY = |\[+(step\.)?KEY])`: read("job.toml", "steps.toml", "nightly.toml"),
	} {
		for _, s := range append(new(Job).plainSettings(new(Step)), new(Repeat).settings()...) {
			if !regexp.MustCompile(strings.ReplaceAll(form, "KEY", s.key)).Match(page) {
				t.Errorf("%s: key %s is not listed", form, s.key)
			}
		}
	}
	page := string(read("../docs/reference/notifications.md", "../docs/reference/schedules.md"))
	for _, s := range append(new(Notify).settings(), new(Schedule).settings()...) {
		if !strings.Contains(page, "\n| `"+s.key+"` |") {
			t.Errorf("the manual does not list the key %s", s.key)
		}
	}
}

func TestMapOnly(t *testing.T) {
	for content, want := range map[string]bool{
		"": true, "reducers = 0": true, "drop_key = true": true,
		"reducers = 2": false, `reducer = "cat"`: false, `sort = "-k1,1r"`: false,
	} {
		if got := mustLoad(t, content).Steps[0].MapOnly(); got != want {
			t.Errorf("%q: map-only is %v", content, got)
		}
	}
}

func TestFileAsSaved(t *testing.T) {
	const clean = "# Zählt\ninput = \"données\"\nmapper = '''\ncut -f1 |\n  sort\n'''\nrecord_delimiter = \"\\r\\n\"\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		return text
	}
	want := mustLoad(t, clean)
	if source := want.Steps[0].Sources[0]; source.Mapper.Script != "cut -f1 |\n  sort\n" || source.RecordDelimiter != "\r\n" {
		t.Fatalf("the clean file gave %+v", source)
	}
	for name, content := range map[string]string{
		"CRLF": crlf, "CR": strings.ReplaceAll(clean, "\n", "\r"), "BOM": "\ufeff" + crlf,
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"no final newline": strings.TrimSpace(clean), "blank lines": "\n \n" + clean + "\n\t\n",
	} {
		t.Run(name, func(t *testing.T) { sameSettings(t, mustLoad(t, content), want) })
	}
}

func TestWaysToWriteEnv(t *testing.T) {
	want := map[string]string{"N": "5", "ON": "true", "EMPTY": ""}
	for _, content := range []string{
		`env = { N = 5, ON = true, EMPTY = "" }`,
		"env.N = '5'\nenv.ON = 'true'\nenv.EMPTY = ''",
		"[env]\nN = 5\nON = true\nEMPTY = ''",
	} {
		if got := mustLoad(t, content).Env; !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %v", content, got)
		}
	}
	if got := mustLoad(t, `env = { timeout = "5" }`).Env["timeout"]; got != "5" {
		t.Errorf("a variable named like a key is %q", got)
	}
}

func TestBracesThatAreNotTemplates(t *testing.T) {
	source := mustLoad(t, "input = '{{a,b},c}/*'\nmapper = \"awk '{{print}}'\"").Steps[0].Sources[0]
	if source.Input[0] != "{{a,b},c}/*" || source.Mapper.Script != "awk '{{print}}'" {
		t.Errorf("got %v and %v", source.Input, source.Mapper)
	}
}

func TestBracketsInTextAreNotNesting(t *testing.T) {
	for _, form := range []string{`# X`, `mapper = 'X'`, `mapper = "\"X"`, "mapper = '''it's\nX''''", `mapper = """"\"""X\\"""`} {
		mustLoad(t, strings.Replace(form, "X", strings.Repeat("[{.", 20)+"=", 1))
	}
}

func TestSizeLimit(t *testing.T) {
	mustLoad(t, strings.Repeat("#", maxFileBytes))
	if _, err := Load("/dev/zero"); err == nil || !strings.Contains(err.Error(), "at most 1 MiB") {
		t.Errorf("an endless file gave %v", err)
	}
}
