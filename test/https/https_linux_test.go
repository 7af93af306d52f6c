package https

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/internal/protocol"
	"sluice/internal/storage/storagetest"
	"sluice/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// numbers returns 20,000 lines, whose sum is numbersSum.
func numbers() string {
	var text strings.Builder
	for n := range 20_000 {
		fmt.Fprintf(&text, "n\t%d\n", n)
	}
	return text.String()
}

const numbersSum = "n\t199990000\n"

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	storagetest.Must(t, err)
	return string(text)
}

func TestAJobGivesOneAnswerFromAnyServer(t *testing.T) {
	t.Parallel()
	c := testbed.New(t)
	for name, test := range map[string]struct {
		storagetest.WebQuirks
		splits bool
	}{
		"plain":      {splits: true},
		"breaking":   {storagetest.WebQuirks{BreakAfter: 20_000, NoETag: true}, true},
		"no-ranges":  {WebQuirks: storagetest.WebQuirks{NoRanges: true}},
		"compressed": {WebQuirks: storagetest.WebQuirks{Gzip: true}},
	} {
		server := storagetest.NewWebServer(t, test.WebQuirks)
		server.Put("/n.tsv", numbers())
		server.Put("/last.txt", "n\t0\n")
		var requests atomic.Int32
		server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			throttled := requests.Add(1)%4 == 2
			if throttled {
				w.WriteHeader(http.StatusTooManyRequests)
			}
			return throttled
		})
		c.Write("job.toml", fmt.Sprintf(`input = "%s/n.tsv"
			side = { extra = "%[1]s/last.txt" }
			split_size = "64KiB"
			mapper = "cat - extra/last.txt"
			reducer = "builtin:sum"
			single_file = true
			output = %q`, server.URL, name))
		var status protocol.Status
		if !c.Ask(&status, "run", "job.toml") {
			t.Fatalf("%s: %s", name, c.Must("run", "job.toml"))
		}
		if got, tasks := read(t, c.Path(name)), status.Counters.Flat()["map.tasks"]; got != numbersSum || (tasks > 1) != test.splits {
			t.Errorf("%s: got %q from %d maps", name, got, tasks)
		}
	}
}

func TestAFileThatChangesFailsTheJobAndIsReadAgainWhenIncremental(t *testing.T) {
	t.Parallel()
	c, server := testbed.New(t), storagetest.NewWebServer(t, storagetest.WebQuirks{})
	server.Put("/a", "a\t1\n")
	server.Put("/b", "b\t1\n")
	c.Write("job.toml", `input_list = "list"
		input_base = "`+server.URL+`/?X-Amz-Signature={{signature}}"
		params = { signature = "first" }
		pack = false
		incremental = true
		mapper = "cat"
		reducer = "builtin:sum"
		single_file = true
		if_exists = "replace"
		output = "sums"`)
	c.Write("list", "a\nb\n")
	c.Must("run", "job.toml")
	server.Put("/b", "b\t2\n")
	var status protocol.Status
	if !c.Ask(&status, "run", "job.toml", "--set", "signature=renewed") || read(t, c.Path("sums")) != "a\t1\nb\t2\n" || status.Counters.Flat()["map.reused"] != 1 {
		t.Errorf("got %q with %v", read(t, c.Path("sums")), status.Counters)
	}

	var version atomic.Int32
	server.Intercept(func(http.ResponseWriter, *http.Request) bool {
		server.Put("/b", fmt.Sprintf("b\t%d\n", 10+version.Add(1)))
		return false
	})
	run := c.Client("run", "job.toml").Start()
	if run.Wait() != 1 || !strings.Contains(run.Stderr(), server.URL+"/b was replaced after the job was planned") || read(t, c.Path("sums")) != "a\t1\nb\t2\n" {
		t.Errorf("the job said: %s", run.Stderr())
	}
}

func TestCredentialsReachOnlyTheServer(t *testing.T) {
	const password, signature, listed = "SECRET-password", "SECRET-signature", "SECRET-in-the-list"
	for _, onCluster := range []bool{false, true} {
		t.Run(fmt.Sprint("on a cluster: ", onCluster), func(t *testing.T) {
			t.Parallel()
			c, server := testbed.New(t), storagetest.NewUnstartedWebServer(t, storagetest.WebQuirks{})
			server.StartTLS()
			c.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
			c.Env = append(c.Env, "SSL_CERT_FILE="+c.Path("ca.pem"), "SLUICE_LOG_LEVEL=debug",
				"XDG_STATE_HOME="+c.Path("kept/state"), "XDG_CACHE_HOME="+c.Path("kept/cache"))
			server.Put("/a.txt?day=2026-12-24&sig="+signature, "a\n")
			server.Put("/b.txt?sig="+listed, "b\n")
			server.Put("/side.txt", "side\n")
			server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				_, given, _ := r.BasicAuth()
				refused := r.URL.Path == "/side.txt" && given != password
				if refused {
					w.WriteHeader(http.StatusUnauthorized)
				}
				return refused
			})
			shown, folders := "", []string{c.Path("kept")}
			var daemons []*testbed.Process
			if onCluster {
				daemons = append(daemons, c.Coordinator("main").Start(), c.Executor("a", "--slots", "1").Start())
				c.AwaitNode("a", protocol.Live)
				folders = append(folders, c.Data("main"), c.Data("a"))
			}
			c.Write("list", server.URL+"/b.txt?sig="+listed+"\n")
			c.Write("job/map.sh", "cat - s/side.txt job.toml; env | grep -e 'SECRE[T]' -e ^SLUICE_INPUT_FILE; echo \"$SLUICE_INPUT_FILE\" >&2; [ \"$FAIL\" = no ]\n")
			c.Write("job/job.toml", fmt.Sprintf(`input = "%s/a.txt?day={{date}}&sig={{sig}}"
				input_list = "../list"
				side = { s = "%s/side.txt" }
				params = { sig = "", fail = "no" }
				env = { FAIL = "{{fail}}" }
				files = ["job.toml"]
				attempts = 1
				incremental = true
				mapper = "sh map.sh"
				if_exists = "replace"
				output = "../kept/out"`, server.URL, strings.Replace(server.URL, "//", "//ann:"+password+"@", 1)))
			run := func(wantCode int, args ...string) string {
				t.Helper()
				p := c.Client(args...).Start()
				if code := p.Wait(); code != wantCode {
					t.Fatalf("%q exited with %d: %s", args, code, p.Stderr())
				}
				shown += p.Stdout() + p.Stderr()
				return p.Stdout()
			}
			job := []string{"job/job.toml", "--at", "2026-12-24", "--set", "sig=" + signature}
			run(0, append([]string{"plan", "--json"}, job...)...)
			run(0, append([]string{"check"}, job...)...)
			run(1, append([]string{"run", "--set", "fail=yes"}, job...)...)
			run(2, append([]string{"run", "--input", server.URL + "/gone?sig=" + signature}, job...)...)
			var status protocol.Status
			storagetest.Must(t, json.Unmarshal([]byte(run(0, append([]string{"run", "--json"}, job...)...)), &status))
			if got := read(t, c.Path("kept/out/part-00000")); !strings.HasPrefix(got, "a\nside\n") || !strings.Contains(got, "SLUICE_INPUT_FILE="+server.URL+"/a.txt\n") {
				t.Errorf("got %q", got)
			}
			if got := run(0, "replay", status.ID, "map-00001"); !strings.HasPrefix(got, "b\nside\n") {
				t.Errorf("the replay gave %q", got)
			}
			run(0, "jobs", "--json")
			run(0, "logs", status.ID)
			for _, daemon := range daemons {
				shown += daemon.Stderr()
			}
			for line := range strings.Lines(shown) {
				if strings.Contains(line, "SECRET") {
					t.Errorf("a secret was shown: %s", line)
				}
			}
			for _, folder := range folders {
				storagetest.Must(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
					if text, _ := os.ReadFile(path); strings.Contains(string(text), "SECRET") { // A daemon's files come and go.
						t.Errorf("%s holds a secret", path)
					}
					return nil
				}))
			}
		})
	}
}

// The coordinator fills in the date between the sealed parts of the query, and itself polls the server.
func TestAScheduleAndABackfillReadASignedURL(t *testing.T) {
	t.Parallel()
	c, server := testbed.New(t), storagetest.NewWebServer(t, storagetest.WebQuirks{})
	for year := 2020; year <= time.Now().Year()+1; year++ {
		server.Put(fmt.Sprintf("/data?year=%d&sig=SECRET", year), fmt.Sprintln(year))
	}
	c.Coordinator("main").Start()
	c.Executor("a", "--slots", "1").Start()
	c.AwaitNode("a", protocol.Live)
	c.Write("job.toml", `input = "`+server.URL+`/data?year={{date:%Y}}&sig=SECRET"
		output = "out/{{date}}.txt"
		single_file = true
		[schedule]
		on_input = true`)
	c.Must("backfill", "job.toml", "--from", "2020-12-31", "--to", "2021-01-01")
	if got := read(t, c.Path("out/2020-12-31.txt")) + read(t, c.Path("out/2021-01-01.txt")); got != "2020\n2021\n" {
		t.Errorf("the backfill gave %q", got)
	}
	c.Must("schedule", "add", "job.toml")
	c.Await("the scheduled run", func() bool {
		outputs, _ := filepath.Glob(c.Path("out/2*.txt"))
		return len(outputs) > 2
	})
	if shown := c.Must("schedule", "list", "--json"); strings.Contains(shown, "SECRET") {
		t.Error(shown)
	}
}
