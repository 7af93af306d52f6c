package conf

import (
	"fmt"
	"strings"
	"testing"
)

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		content string
		line    int
		message string
	}{
		{"\n\nreducer_count = 3", 3, `unknown key "reducer_count"; did you mean "reducers"?`},
		{"maper = 'cat'\nzzz = 1", 1, `did you mean "mapper"?`},
		{"Input = 'in'", 1, `unknown key "Input"; did you mean "input"?`},
		{"ouptut = 'out'", 1, `did you mean "output"?`},
		{"if-exists = 'skip'", 1, `did you mean "if_exists"?`},
		{"input_path = 'in'", 1, `did you mean "input"?`},
		{"compression = 'gzip'", 1, `did you mean "compress"?`},
		{"retries = 3", 1, `did you mean "attempts"?`},
		{"zzz = '''\n\n'''", 1, `unknown key "zzz"; see docs/reference/job-file.md`},
		{"\nzzz = [\n1,\n2]", 2, `unknown key "zzz"`},
		{"\nzzz.y.x = 1", 2, `unknown key "zzz"`},
		{"\n[job]\ninput = 'in'", 2, `unknown key "job"`},

		{"\nincremental = 1", 2, "incremental"},

		{"reducers = '4'", 1, `reducers must be a whole number, not "4"; write it without quotes`},
		{"reducers = 2.0", 1, "a whole number, not the decimal 2"},
		{"reducers = -1", 1, "at least 0"},
		{"reducers = 10001", 1, "at most 10000"},
		{"attempts = 0", 1, "at least 1"},
		{"pack = 'no'", 1, "true or false"},
		{"header = true", 1, `must be "skip" or "repeat", not true`},
		{"compress = 'gz'", 1, `did you mean "gzip"?`},
		{"format = 'CSV'", 1, `did you mean "csv"?`},
		{"timeout = 90", 1, `a duration such as "90s"`},
		{"split_size = 0", 1, "a size above zero"},
		{"spill_at = 80", 1, "such as 0.8"},
		{"spill_at = nan", 1, "such as 0.8"},
		{"ok_exit_codes = [0, 256]", 1, "entry 2 must be at most 255"},
		{"input = []", 1, "input is empty"},
		{"output = 2026-12-24", 1, "text in quotes, not a date"},
		{"output = ['a']", 1, "not a list"},
		{"mapper = ' '", 1, "mapper is empty"},
		{"mapper = ['']", 1, "a program's name"},
		{"mapper = ['head', 1]", 1, "entry 2 must be text"},
		{`mapper = "a\u0000"`, 1, "NUL"},
		{`separator = '\t'`, 1, `write "\t", with double quotes`},
		{`separator = "\n"`, 1, "cannot hold a newline"},
		{"csv_delimiter = '::'", 1, "one character"},
		{"separator = 'TAB'", 1, `not its name; write "\t"`},
		{"record_delimiter = 'crlf'", 1, `write "\r\n"`},
		{`{\rtf1\ansi input = 'in'}`, 1, "not rich text"},
		{"memory = '1G'", 1, `did you mean "task_memory"?`},
		{"workers = 4", 1, `did you mean "max_running"?`},
		{"skip_rows = 2", 1, `did you mean "title_lines"?`},
		{"env = ['A=1']", 1, "a table such as"},
		{"\nenv = { V = 1.10 }", 2, "env.V must be text in quotes"},
		{"pass_env = '$HOME'", 1, "name alone"},
		{"pass_env = 'SLUICE_TOKEN'", 1, "secret"},

		{"reducers = 0\nreducer = 'cat'", 2, "reducer would never be used"},
		{"reducers = 0\nsort = '-r'", 2, "sort would never be used"},
		{"combiner = 'cat'", 1, "needs a reducer"},
		{"reducer = 'builtin:summ'", 1, `did you mean "sum"?`},
		{"mapper = 'builtin:sum'", 1, "only be the reducer or the combiner"},
		{"reducer = 'builtin:count'\ncombiner = 'uniq'", 2, "remove the combiner"},
		{"max_running = 0", 1, "at least 1"},
		{"mapper = 'cat'\ntask_cpus = 0", 2, "at least 1"},
		{"task_cpus = 0.5", 1, "a whole number"},
		{"task_gpus = -1", 1, "at least 0"},
		{"task_gpus = '0,1'", 1, "a whole number"},
		{"task_memory = 512", 1, "without a unit is bytes"},
		{"needs = ['ssd', '']", 1, "entry 2 is empty"},
		{"needs = 'ssd, gpu'", 1, "one word"},
		{"pool = 'two words'", 1, "one word"},
		{"reducer = 'builtin:sum'\ntask_gpus = 1", 2, "runs no command"},
		{"[[step]]\nname = 'a'\npool = 'ads'", 3, "belongs to the whole job"},
		{"[[step]]\nname = 'a'\nmax_running = 0", 3, "at least 1"},
		{"[[source]]\ntask_cpus = 2", 2, "not a source's setting"},
		{"mapper = 'cat'\ntask_gpus = 1\nsandbox = true", 2, "no GPU"},
		{"gpus = 1", 1, `did you mean "task_gpus"?`},
		{"pass_env = '?HOME'", 1, "one ? after it"},
		{"pass_env = 'SLUICE_TOKEN?'", 1, "secret"},
		{"env.A = 'a'\npass_env = 'A?'", 2, "both env and pass_env"},
		{"key_fields = 2", 1, "no effect on a map-only job"},
		{"csv_delimiter = ';'", 1, `needs format = "csv"`},
		{"format = 'paths'\nheader = 'skip'", 2, "header has no effect"},
		{"split_size = 9\nlines_per_task = 1", 2, "keep one"},
		{"env.A = 'a'\npass_env = 'A'", 2, "both env and pass_env"},
		{"[env]\nA = 'a'\nreducer = 'cat'", 3, "reducer is below [env]"},

		{"stop_early = 'yes'", 1, "true or false"},
		{"reducer = 'builtin:sum'\nstop_early = true", 2, "runs no command"},
		{"exclude = ['a', 1]", 1, "entry 2 must be text"},
		{"encoding = 'latin1'\nraw = true", 2, "encoding converts them"},
		{"format = 'paths'\nlive = true", 2, "live has no effect"},
		{"[[step]]\nname = 'a'\n[[step]]\nname = 'b'\nlive = true", 5, "live has no effect on a step's result"},
		{"[[step]]\nname = 'a'\n[[step]]\nname = 'b'\nexclude = '*.png'", 5, "exclude has no effect on a step's result"},
		{"side = { m = { raw = true } }", 1, `add path = "PATH"`},
		{"side = { m = { path = 'm', raw = 1 } }", 1, "true or false"},
		{"side = { m = { pth = 'm' } }", 1, `did you mean "path"?`},
		{"[side.m]\npath = 'm'\nreducer = 'cat'", 3, "reducer is not a setting of a side"},
		{"[repeat]\nmax = 2\nreducer = 'cat'", 3, "reducer is not a setting of repeat"},
		{`separator = "“,”"`, 1, "curly quotes"},
		{"[env]\nA = 'a'\nlive = true", 3, "live is below [env]"},

		{`mapper = "grep '\bcat\b'"`, 1, "is a backspace"},
		{"mapper = \"\"\"\ncat |\ngrep 'cat\\b'\n\"\"\"", 3, "is a backspace"},
		{`output = "out\new"`, 1, "a backslash starts an escape"},
		{`output = 'C:\out'`, 1, "Windows path"},
		{`output = "out/$(date +%F)"`, 1, "no shell will expand"},
		{"output = 'out\u00a0'", 1, "invisible character"},
		{`exclude = 'old\a.log'`, 1, "Windows path"},
		{"allow_missing = true\n" + `input = "logs\today"`, 2, "a backslash starts an escape"},
		{"mapper = 'grep “not found”'", 1, "curly quotes"},
		{"mapper = 'cut -d‘,’ -f1'", 1, "curly quotes"},
		{"mapper = 'grep ERROR\u00a0| sort'", 1, "U+00A0"},
		{"reducer = 'uniq –c'", 1, "long dash"},

		{"input = 'a'\ninput = 'b'", 2, "keep only one"},
		{"\ninput = “in”\n", 2, "curly quotes"},
		{"input\u00a0= 'in'", 1, "U+00A0"},
		{"```toml\ninput = 'in'\n```", 1, "Markdown fence"},
		{"input = in\n", 1, "text goes between quotes"},
		{"pack = True\n", 1, "true, false"},
		{"timeout = 10m\n", 1, "text goes between quotes"},
		{"input: in\n", 1, `key = "value"`},
		{"input\noutput = 'o'", 1, `key = "value"`},
		{"\ninput = \"in\noutput = 'o'", 2, "close the quote"},
		{`mapper = "grep '\d'"`, 1, `write \\ for a backslash`},
		{`mapper = "awk '{print "a"}'"`, 1, "between ''' and '''"},
		{"\n# caf\xe9\n", 2, "save the file as UTF-8"},
		{"\na = " + strings.Repeat("{a=", 20), 2, "at most 8 deep"},
		{"\n" + strings.Repeat("'a'.", 20) + "a = 1", 2, "at most 8 deep"},
		{"[" + strings.Repeat("a.", 20) + "a]", 1, "at most 8 deep"},
		{"i\x00n\x00", 1, "UTF-16"},
	} {
		t.Run(c.content, func(t *testing.T) {
			checkRefusal(t, c.content, c.line, c.message)
		})
	}
}

func TestOddCharactersThatAreMeant(t *testing.T) {
	for _, content := range []string{
		`mapper = "grep '\\bcat\\b'"`, `mapper = '''grep '\bcat\b' '''`, `record_delimiter = "\b"`, `# \b`,
		`mapper = "sed 's/“/”/g'"`, "mapper = 'grep don’t # “why”'", "mapper = 'tr -d \"\u00a0\"'", "mapper = 'grep échec'",
		"mapper = '''\ncat - <<END\n“a” –b\nEND'''", `exclude = ['\[old\]*', 'a\\b']`, `output = 'US${{date}}'`,
	} {
		if _, err := load(t, content); err != nil {
			t.Errorf("%s: %v", content, err)
		}
	}
}

func TestKeysForOddInputAndCommands(t *testing.T) {
	job, err := load(t, `
mapper = "sed 1q"
stop_early = true
exclude = "*.png"
raw = true
live = true
allow_missing = true
side = { model = { path = ["a", "b"], raw = true }, table = "t.csv", other = { path = "o" } }`)
	if err != nil {
		t.Fatal(err)
	}
	step, source := job.Steps[0], job.Steps[0].Sources[0]
	got := fmt.Sprint(step.StopEarly, source.Exclude, source.Raw, source.Live)
	for _, side := range step.Sides {
		got += fmt.Sprintf("; %s %v %t %t", side.Name, side.Input, side.Raw, side.AllowMissing)
	}
	if want := "true [*.png] true true; model [a b] true true; table [t.csv] false true; other [o] false true"; got != want {
		t.Errorf("got %s", got)
	}
}

func checkRefusal(t *testing.T, content string, line int, message string) {
	t.Helper()
	_, err := load(t, content)
	position := fmt.Sprintf("job.toml:%d: ", line)
	if err == nil || !strings.HasPrefix(err.Error(), position) || !strings.Contains(err.Error(), message) {
		t.Errorf("got %v\nwant %s… %s", err, position, message)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("input = 'a'\n[env]\nA = 1\n")
	f.Add("\ufeff\ufeff[[env]]\n")
	f.Add("'' = 1\nenv = {'' = 2}")
	f.Add("[[step]]\nname = 'a'\nside.x = 'y'\n[[step.source]]\n[[ 'step' ]]\nname = 'b'\nrepeat = { max = 2, from = 'a' }")
	f.Add("step = [{ name = 'a', source = [{}, { input = ['step:a'] }] }, # ]\n{ name = 'b' }]")
	f.Fuzz(func(t *testing.T, content string) {
		if _, err := load(t, content); err != nil && !strings.HasPrefix(err.Error(), "job.toml:") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
