//go:build launch

package ssh

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"strings"
	"testing"
)

const pipeline = `
input = "logs"
setup = "echo made >by-setup"
pass_env = ["API_KEY"]

[[step]]
name = "tag"
pack = false
side = { names = "names.txt" }
mapper = '''
sed "s|^|$SLUICE_INPUT_FILE $(cat names/* by-setup | tr -d '\n') $API_KEY |"
echo "the key is $API_KEY" >&2
echo "$SLUICE_INPUT_FILE" >"$SLUICE_OUTPUT_DIR/$(basename "$SLUICE_INPUT_FILE").seen"
'''
publish = "tagged"

[[step]]
name = "grow"
input = "step:tag"
mapper = "sed 's/$/+/'"
repeat = { max = 2 }

[[step]]
name = "sort"
input = "step:grow"
reducer = "cat"
reducers = 2
total_order = true
`

// writeLogs makes an input with a compressed file and a link that leads out of it. The hosts get
// other files at the same paths.
func (s *site) writeLogs() {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte("three\nfour\n")) // Writing to memory cannot fail.
	_ = w.Close()
	for name, text := range map[string]string{"logs/a.log": "one\ntwo\n", "logs/b.log.gz": packed.String(), "elsewhere/c": "five\n", "names.txt": "ann\n"} {
		s.Write(name, text)
		for _, host := range s.hosts {
			host.Write(s.Path(name), strings.Repeat("x", len(text)-1)+"\n")
			host.Write(s.Path("logs/only-on-the-host"), "wrong\n")
		}
	}
	if err := os.Symlink("../elsewhere/c", s.Path("logs/c.log")); err != nil {
		s.Fatal(err)
	}
}

// result returns an output's files, and what its manifest says about them and about the input.
func (s *site) result(output string) (files map[string]string, manifest any) {
	files = filesIn(s.Path(output))
	var kept struct {
		Files  any
		Origin struct{ Settings, Inputs any }
	}
	if err := json.Unmarshal([]byte(files["/_SUCCESS"]), &kept); err != nil || kept.Files == nil {
		s.Fatalf("%v in the manifest of %q", err, files)
	}
	delete(files, "/_SUCCESS")
	return files, kept
}

func TestAPipelineGivesWhatALocalRunGives(t *testing.T) {
	s := newSite(t, "a", "b")
	s.Env = append(s.Env, "API_KEY=only-on-the-launcher")
	s.writeLogs()
	s.Write("job.toml", pipeline)
	s.run("job.toml", "--output", "out", "--slots", "2")
	want, wantManifest := s.result("out")
	launched := s.run("job.toml", "--output", "out", "--if-exists", "replace", "--ssh", "a,user@b", "--slots", "1")
	if got, manifest := s.result("out"); !maps.Equal(got, want) || !reflect.DeepEqual(manifest, wantManifest) || len(got) < 6 {
		t.Errorf("got %q\n%v\nwant %q\n%v", got, manifest, want, wantManifest)
	}
	s.awaitClean()
	for _, host := range s.hosts {
		for name, content := range filesIn(host.Path()) {
			if strings.HasPrefix(name, s.Path("out")) || strings.Contains(content, "only-on-the-launcher") {
				t.Errorf("%s has %s", host.Name, name)
			}
		}
	}

	if logs := s.Must("logs", launched.ID); !strings.Contains(logs, "the key is [masked]") {
		t.Errorf("the logs are %q", logs)
	}
	if replayed := s.Must("replay", launched.ID, "--step", "tag", "map-00000"); !strings.Contains(replayed, "annmade") {
		t.Errorf("replay printed %q", replayed)
	}
}

func TestOtherWaysToReadAndWrite(t *testing.T) {
	s := newSite(t, "a")
	s.writeLogs()
	s.Write("list", "elsewhere/c\nlogs/a.log\n")
	for _, job := range []string{
		"input_list = 'list'\nmapper = 'cat'\nreducer = 'builtin:count'\noutput_format = 'csv'\noutput_columns = ['word', 'n:int']\nsingle_file = true",
		"input = 'logs/*.log'\nformat = 'paths'\nmapper = 'while read -r f; do echo $f $(cat $f); done'\nreducers = 1",
		"input = 'logs'\nskip_bad_lines = 1\nmapper = \"awk '/two/ { exit 1 } 1'\"\nreducers = 1\ncompress = 'zstd'",
	} {
		s.Write("job.toml", job)
		results := func(output string, args ...string) map[string]string {
			s.run(append([]string{"job.toml", "--output", output, "--slots", "1"}, args...)...)
			files := filesIn(s.Path(output))
			delete(files, "/_SUCCESS")
			return files
		}
		if want, got := results("results/here"), results("results/there", "--ssh", "a"); !maps.Equal(got, want) || len(got) == 0 {
			t.Errorf("%s\ngot %q\nwant %q", job, got, want)
		}
		if err := os.RemoveAll(s.Path("results")); err != nil {
			t.Fatal(err)
		}
	}
}

// pathsJob takes its paths apart, hashes them, and needs the locale that the files' text calls for.
const pathsJob = `
input = "logs"
format = "paths"
reducers = 1
skip_bad_lines = 1
mapper = '''
cat >paths
if grep -q 'bad$' paths; then exit 1; fi
cut -d/ -f2,3,5- paths
head -n 4 paths | while read -r path; do echo "$path" | md5sum; done
tr '\n' '\0' <paths | xargs -0 wc -m | sed 's/^ *//' | grep -v ' total$'
tr '\n' '\0' <paths | xargs -0 stat -c '%a %Y %n'
'''
`

func TestAMapperSeesCopiesAtTheirOriginalPaths(t *testing.T) {
	s := newSite(t, "stale", "bare")
	s.Write("logs/a b/é", "é\n")
	s.Write("logs/bad", "bad\n")
	s.Write("logs/one", "one\n")
	s.hosts[0].Write(s.Path("logs/one"), "another text\n")
	s.hosts[0].Write(s.Path("logs/only-on-the-host"), "wrong\n")
	s.Write("job.toml", pathsJob)
	s.Write("sandboxed.toml", "sandbox = true\n"+pathsJob)
	results := func(job string, args ...string) map[string]string {
		s.run(append([]string{job, "--output", "out", "--if-exists", "replace", "--slots", "1"}, args...)...)
		files, _ := s.result("out")
		return files
	}
	want := results("job.toml")
	if !strings.Contains(want["/part-00000"], "2 "+s.Path("logs/a b/é")) || len(want) != 2 {
		t.Fatalf("a local run gives %q", want)
	}
	for _, run := range [][2]string{{"job.toml", "stale"}, {"job.toml", "bare"}, {"sandboxed.toml", "stale"}} {
		if got := results(run[0], "--ssh", run[1]); !maps.Equal(got, want) {
			t.Errorf("%s: got %q\nwant %q", run, got, want)
		}
	}
	s.awaitClean()
	if left := filesIn(s.hosts[0].Path(s.Path("logs"))); len(left) != 2 || left["/one"] != "another text\n" || len(matches(s.hosts[1], s.Path("logs"))) > 0 {
		t.Errorf("a host's disk has changed; the first has %q", left)
	}
}

func TestRunsThatRepeat(t *testing.T) {
	s := newSite(t, "a", "b")
	s.Write("in/1", "one\n")
	s.Write("job.toml", "input = 'in'\noutput = 'out'\nincremental = true\nif_exists = 'update'\npack = false\nmapper = 'cat -'\nreducers = 1\n")
	s.run("job.toml", "--ssh", "a,b")
	if again := s.run("job.toml", "--ssh", "a,b"); again.State != "skipped" {
		t.Errorf("a run with nothing new %s", again.State)
	}
	s.Write("in/2", "two\n")
	if grown := s.run("job.toml", "--ssh", "b,a"); grown.Counters["map.reused"] != 1 {
		t.Errorf("a run with one new file has %v", grown.Counters)
	}

	watch := s.Client("run", "job.toml", "--watch", "--min-interval", "0s", "--ssh", "a,b").Start()
	s.Write("in/3", "zero\n")
	s.Await("the watch to see a new file", func() bool { return filesIn(s.Path("out"))["/part-00000"] == "one\ntwo\nzero\n" })
	watch.Stop()

	s.Write("days/2026-01-01", "first\n")
	s.Write("days/2026-01-02", "second\n")
	s.Write("daily.toml", "input = 'days/{{date}}'\noutput = 'daily/{{date}}'\nmapper = 'cat -'\n")
	s.Must("backfill", "daily.toml", "--from", "2026-01-01", "--to", "2026-01-02", "--parallel", "2", "--ssh", "a,b")
	if got := filesIn(s.Path("daily")); got["/2026-01-01/part-00000"] != "first\n" || got["/2026-01-02/part-00000"] != "second\n" {
		t.Errorf("the backfill wrote %q", got)
	}
	s.awaitClean()
}
