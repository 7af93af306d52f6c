package settings

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// clearEnvironment hides the variables of whoever runs the tests.
func clearEnvironment(t *testing.T) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "SLUICE_") {
			t.Setenv(name, "")
			check(t, os.Unsetenv(name))
		}
	}
}

func resolve(role Role, args ...string) (*Settings, error) {
	var s Settings
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	s.AddFlags(flags, role)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	return &s, s.Resolve()
}

func TestAFlagBeatsAVariableWhichBeatsATableWhichBeatsTheTop(t *testing.T) {
	clearEnvironment(t)
	config := write(t, "sluice.toml", "\ufeffrack = 'top'\r\nname = 'top'\nslots = 1\nmemory = 2097152\ntoken-file = 'secret'\n"+
		"[executor]\nname = 'table'\nslots = 2\nadvertise = 'table'\ndata = ['a', '/b']\nshare = 'one'\n[coordinator]\ndata = 'c'\n")
	t.Setenv("SLUICE_SLOTS", "3")
	t.Setenv("SLUICE_ADVERTISE", "variable")
	t.Setenv("SLUICE_SHARE", "x:y")
	s, err := resolve(Executor, "--config", config, "--advertise", "flag")
	check(t, err)
	folder := filepath.Dir(config)
	if s.Rack != "top" || s.Name != "table" || s.Slots != 3 || s.Advertise != "flag" || s.Memory != 2<<20 || s.TokenFile != folder+"/secret" ||
		!slices.Equal(s.Data, []string{folder + "/a", "/b"}) || !slices.Equal(s.Share, []string{"x", "y"}) {
		t.Errorf("got %+v", s)
	}

	t.Setenv("SLUICE_TOKEN", "variable")
	s, err = resolve(Client, "--config", config)
	check(t, err)
	if token, err := s.Token(); token != "variable" {
		t.Errorf("the token is %q, with %v", token, err)
	}
}

func TestTheUsersFileIsFoundAndAnEmptyClusterOverridesIt(t *testing.T) {
	clearEnvironment(t)
	home := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", home)
	check(t, os.Mkdir(home+"/sluice", 0o700))
	check(t, os.WriteFile(home+"/sluice/sluice.toml", []byte("cluster = 'head:4222'"), 0o600))
	expect := func(want string, args ...string) {
		t.Helper()
		if s, err := resolve(Runner, args...); err != nil || s.Cluster != want {
			t.Errorf("got %+v, %v; want %q", s, err, want)
		}
	}
	expect("head:4222")
	expect("", "--cluster", "")
	t.Setenv("SLUICE_CLUSTER", "")
	expect("")
}

func TestAMistakeInTheFileIsRefusedWithItsLine(t *testing.T) {
	clearEnvironment(t)
	for text, want := range map[string]string{
		"\nclustr = 'a'":                    `:2: unknown key "clustr"; did you mean "cluster"`,
		"token = 'secret'":                  `:1: unknown key "token"; did you mean "token_file"`,
		"[coordinator]\n\nslots = 2":        `:3: unknown key "slots"`,
		"\n[executors]\nslots = 2":          `:2: unknown table [executors]`,
		"[executor]\nslots = 0":             `:2: slots: expected a whole number`,
		"memory = 512":                      `:1: memory: expected at least 1MiB`,
		"name = ['a', 'b']":                 `:1: name: expected one value`,
		"name = 'a/b'":                      `:1: name: expected up to 100 letters`,
		"listen = 4223":                     `:1: listen: expected HOST:PORT`,
		"cluster = 'http://head'":           `:1: cluster: expected nats://`,
		"rack = true":                       `:1: rack must be text`,
		"tls_ca = 'a'\ntls-ca = 'b'":        `:1: tls_ca is also set as tls-ca`,
		"\n\ncluster = nats://head:4222\n ": `:3: `,
	} {
		config := write(t, "sluice.toml", text)
		if _, err := resolve(Executor, "--config", config); err == nil || !strings.HasPrefix(err.Error(), config+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestPoolsComeFromAFlagOrATable(t *testing.T) {
	clearEnvironment(t)
	for _, args := range [][]string{
		{"--pools", "ads=3, research = 0.5"},
		{"--pools", "ads=3", "--pools", "research=0.5"},
		{"--config", write(t, "sluice.toml", "[coordinator]\npools = { ads = 3, research = 0.5 }")},
		{"--config", write(t, "sluice.toml", "[coordinator.pools]\r\nads = 3\r\nresearch = 0.5\r\n")},
	} {
		if s, err := resolve(Coordinator, args...); err != nil || !maps.Equal(s.Pools, map[string]float64{"ads": 3, "research": 0.5}) {
			t.Errorf("%q: got %+v, %v", args, s, err)
		}
	}
	for text, want := range map[string]string{
		"[coordinator.pools]\nads = 3\nlogs = 0":     `:3: pools: the weight of logs must be a number`,
		"[coordinator]\npools = { ads = nan }":       `:2: pools: the weight of ads must be a number`,
		"[coordinator]\npools = { 'two words' = 1 }": `:2: pools: a pool's name must be one word`,
		"[coordinator]\npools = 'ads'":               `:2: pools: expected NAME=WEIGHT`,
		"[coordinator]\npools = 'ads=1,ads=2'":       `:2: pools: the pool ads is listed twice`,
	} {
		config := write(t, "sluice.toml", text)
		if _, err := resolve(Coordinator, "--config", config); err == nil || !strings.HasPrefix(err.Error(), config+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestATokenFileAsEditorsSaveIt(t *testing.T) {
	for text, want := range map[string]string{
		"s3": "s3", "s3\n": "s3", "\ufeffs3\r\n\r\n": "s3", "\xff\xfes\x003\x00\r\x00\n\x00": "s3",
		"\n": "", "s3\nmore": "", strings.Repeat("s3", maxTokenBytes): "",
	} {
		got, err := ReadToken(write(t, "token", text))
		if want == "" && (err == nil || strings.Contains(err.Error(), "s3")) || want != "" && (err != nil || got != want) {
			t.Errorf("%.20q: got %q, %v", text, got, err)
		}
	}
}

// The sample must hold as it is, and with every line that it offers.
func TestTheSamplesStartTheirDaemons(t *testing.T) {
	clearEnvironment(t)
	sample, err := os.ReadFile("../../../conf/sluice.toml")
	check(t, err)
	everything := write(t, "sluice.toml", regexp.MustCompile(`(?m)^# (\w+ = )`).ReplaceAllString(string(sample), "$1"))
	for role, name := range tables {
		unit, err := os.ReadFile("../../../conf/sluice-" + name + ".service")
		check(t, err)
		field := func(key string) string {
			_, rest, _ := strings.Cut(string(unit), "\n"+key+"=")
			value, _, _ := strings.Cut(rest, "\n")
			return value
		}
		words := strings.Fields(field("ExecStart"))
		if words[1] != name || field("Restart") == "" {
			t.Errorf("the unit of the %s runs %q, and restarts %q", name, words, field("Restart"))
		}
		for _, config := range []string{"../../../conf/sluice.toml", everything} {
			s, err := resolve(role, append(words[2:], "--config", config)...)
			check(t, err)
			if want := "/var/lib/" + field("StateDirectory"); !slices.Equal(s.Data, []string{want}) {
				t.Errorf("the %s keeps its data in %q, and its unit makes %s", name, s.Data, want)
			}
		}
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/settings.md")
	check(t, err)
	for _, name := range new(Settings).names(everyRole) {
		if !strings.Contains(string(page), "`--"+name+" ") {
			t.Errorf("docs/reference/settings.md lacks --%s", name)
		}
	}
}
