package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

// An api reads a site's JSON with the token.
type api struct {
	t       *testing.T
	cluster *testbed.Cluster
	base    string
}

func (a api) text(path string) (code int, body string) {
	return fetch(a.t, a.base+"/api/v1"+path, testbed.Token)
}

// await waits until the answer to a request holds all the texts.
func (a api) await(path string, texts ...string) {
	a.t.Helper()
	a.cluster.Await(fmt.Sprintf("%s to hold %q", path, texts), func() bool {
		_, body := a.text(path)
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(body, text) })
	})
}

func (a api) decode(path string, into any) {
	a.t.Helper()
	if code, body := a.text(path); code != http.StatusOK || json.Unmarshal([]byte(body), into) != nil {
		a.t.Fatalf("%s: status %d: %s", path, code, body)
	}
}

func localAPI(t *testing.T) api {
	c := testbed.New(t)
	_, base := signInLink(c, c.Client("ui").Start())
	return api{t, c, base}
}

func TestAStuckReducersHeavyKeyIsNamedWhileItRunsAndAfterItsRunDied(t *testing.T) {
	t.Parallel()
	a := localAPI(t)
	c := a.cluster
	var lines strings.Builder
	for i := range 100_000 {
		key := "heavy"
		if i%100 >= 82 {
			key = fmt.Sprint("light-", i%10)
		}
		fmt.Fprintf(&lines, "%s\t%d\n", key, i)
	}
	c.Write("in", lines.String())
	c.Write("job.toml", "input = 'in'\noutput = 'out'\nreducers = 2\nreducer = 'sleep 1000; cat'\n")
	run := c.Client("run", "job.toml", "--slots", "2").Start()
	const warning, key = `the key \"heavy\" has about 82% of the lines`, `"heaviest":{"key":"heavy","records":82000},"measured":true,"estimated":true`
	a.await("/jobs/last", warning)
	a.await("/jobs/last/steps", key)
	var job struct{ Steps []protocol.StepStatus }
	if a.decode("/jobs/last", &job); job.Steps[0].Reduce.Progress != 0 {
		t.Errorf("reducers that have read nothing are at %v", job.Steps[0].Reduce.Progress)
	}

	run.Kill()
	a.await("/jobs/last", `"died":true`, warning)
	a.await("/jobs/last/steps", key)
	if listing := c.Must("jobs"); !strings.Contains(listing, " died ") {
		t.Errorf("sluice jobs prints:\n%s", listing)
	}
}

func TestASmallJobNamesOnlyItsHeavyKeyAndHasATrueMedian(t *testing.T) {
	t.Parallel()
	a := localAPI(t)
	c := a.cluster
	var lines strings.Builder
	for i := range 20 {
		fmt.Fprintf(&lines, "light-%d\n%s", i, strings.Repeat("big\n", 6))
	}
	c.Write("in", lines.String())
	for reducers, median := range map[int]float64{1: 140, 2: 70} {
		c.Write("job.toml", fmt.Sprintf("input = 'in'\noutput = 'out-%d'\nreducers = %[1]d\nreducer = 'cat'\n", reducers))
		c.Must("run", "job.toml")
		var steps []struct {
			Partitions struct {
				Median   float64 `json:"median_lines"`
				Heaviest []struct{ Heaviest protocol.KeyCount }
			}
		}
		a.decode("/jobs/last/steps", &steps)
		if p := steps[0].Partitions; p.Median != median || len(p.Heaviest) != 1 || p.Heaviest[0].Heaviest != (protocol.KeyCount{Key: "big", Records: 120}) {
			t.Errorf("with %d reducers the partitions are %+v", reducers, p)
		}
	}
}

func TestAnIdleAttemptSaysThatItWasIdle(t *testing.T) {
	t.Parallel()
	a := localAPI(t)
	c := a.cluster
	c.Write("in", "x\n")
	c.Write("job.toml", "input = 'in'\noutput = 'out'\nattempts = 1\nidle_timeout = '1s'\nmapper = 'sleep 1000; cat'\n")
	c.Client("run", "job.toml").Start()
	a.await("/jobs/last/attempts?state=failed", "the mapper failed: idle timeout")
}

func TestALogOutlivesItsExecutorAndEachAttemptHasItsReason(t *testing.T) {
	t.Parallel()
	c := testbed.New(t)
	_, base := signInLink(c, c.Coordinator("main").Start())
	a, executor := api{t, c, base}, c.Executor("a", "--slots", "1").Start()
	c.Write("in", "x\n")
	c.Write("job.toml", `input = 'in'
output = 'out'
env = { GATE = '`+c.Path("gate")+`' }
mapper = '''
case $SLUICE_ATTEMPT in 1) exit 7 ;; 2) kill -KILL $$ ;; esac
seq 500000 >&2; printf 'no end of line' >&2
until [ -e "$GATE" ]; do sleep 0.1; done
printf ', later' >&2; sleep 1000; cat'''
`)
	c.Must("submit", "job.toml")
	const log = "/jobs/last/logs/0.map-00000.3.log"
	a.await(log, "bytes left out", "500000\nno end of line")
	var job struct{ Progress float64 }
	if a.decode("/jobs/last", &job); job.Progress != 0 {
		t.Errorf("a mapper that has read nothing is at %v", job.Progress)
	}
	a.await("/pools", `"jobs":1,"waiting":0,"reserved":{"cpus":1,`)
	a.await("/jobs/last/attempts", "the mapper failed: exit status 7", "the mapper failed: killed by SIGKILL")

	// The executor shows the end of a long log and then copies it to the history, so a later end shows that the copy is made.
	c.Write("gate", "")
	a.await(log, ", later")
	executor.Kill()
	if code, text := a.text(log); code != http.StatusOK || !strings.Contains(text, "no end of line") {
		t.Errorf("just after its executor died, the log gives status %d: %.200s", code, text)
	}
	a.await("/jobs/last/attempts?state=lost", "executor a stopped answering")
	a.await(log, "500000\nno end of line")
	a.await("/jobs/last", `"retries":3,"lost":1`, `"waiting_for":"an executor`)
	if status := c.Must("status", "last"); !strings.Contains(status, ": waiting\n") || !strings.Contains(status, "2 failed attempts, 1 lost attempt") {
		t.Errorf("sluice status prints:\n%s", status)
	}
}

func TestAResultOnAnExecutorsDiskIsShown(t *testing.T) {
	t.Parallel()
	c := testbed.New(t)
	_, base := signInLink(c, c.Coordinator("main").Start())
	c.Write("shared/in", "x\t1\n")
	c.Executor("a", "--share", c.Path("shared")).Start()
	c.AwaitNode("a", protocol.Live)
	c.Write("job.toml", fmt.Sprintf("input = 'shared/in'\noutput = 'node://a%s'\n", c.Path("shared", "out")))
	c.Must("run", "job.toml")
	if _, body := (api{t, c, base}).text("/jobs/last/result"); !strings.Contains(body, `"rows":[["x","1"]]`) {
		t.Errorf("the result is %s", body)
	}
}

func TestAResultIsShownInEveryFormAndOnlyAsItsOwnJobs(t *testing.T) {
	t.Parallel()
	a := localAPI(t)
	c := a.cluster
	c.Write("in", "a \"b\", c\t9007199254740993\nd\t2\ne\t3\n")
	const columns = "output_columns = ['name', 'n:int']\n"
	const rows, names = `"rows":[["a \"b\", c","9007199254740993"],["d","2"]],"more":true`, `"columns":["name","n"],`
	for i, form := range []struct{ keys, query, want string }{
		{"reducers = 1\ncompress = 'gzip'\n", "", `"columns":[],` + rows},
		{columns + "output_format = 'csv'\ncompress = 'zstd'\nsingle_file = true\n", "", names + rows},
		{columns + "output_format = 'jsonl'\n", "", names + rows},
		{columns + "output_format = 'parquet'\n", "", names + rows},
		{"[[step]]\nname = 'kept'\npublish = 'kept'\n" + columns + "output_format = 'csv'\n[[step]]\nname = 'last'\nmapper = 'wc -l'\n", "&section=kept", names + rows},
		{`mapper = '''cat >"$SLUICE_OUTPUT_DIR/notes.txt"'''` + "\n", "", rows + `,"section":"notes.txt"`},
		{"mapper = 'tail -n 2'\noutput_by_first_field = true\n", "", `"rows":[["d","2"],["e","3"]],"more":false`},
	} {
		c.Write("job.toml", fmt.Sprintf("input = 'in'\noutput = 'out-%d'\nif_exists = 'replace'\n%s", i, form.keys))
		c.Must("run", "job.toml")
		if _, body := a.text("/jobs/last/result?limit=2" + form.query); !strings.Contains(body, form.want) {
			t.Errorf("with\n%sthe result is %s", form.keys, body)
		}
	}

	var first struct{ ID string }
	a.decode("/jobs/last", &first)
	c.Must("run", "job.toml")
	if code, body := a.text("/jobs/last/result/file?name=d/part-00000"); code != http.StatusOK || body != "2\n" {
		t.Errorf("a download has the status %d and the text %q", code, body)
	}
	c.Write("out-6/d/part-00000", "7\n")
	for path, want := range map[string]string{
		"/jobs/" + first.ID + "/result": "has since replaced", "/jobs/last/result": "was altered", "/jobs/last/result/file?name=../in": "has no file",
	} {
		if code, body := a.text(path); code == http.StatusOK || !strings.Contains(body, want) {
			t.Errorf("%s: status %d: %s", path, code, body)
		}
	}
}
